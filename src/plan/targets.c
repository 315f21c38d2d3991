/* How each dataset that gets written is named and stored. src/target says which there are. */
#include "plan/moves/neighbours.h"
#include "plan/rows/axis_groups.h"
#include "plan/rows/offsets.h"

enum { NEW_CHUNK_BYTES = 1 << 20, LARGEST_COMPACT = 60000 };

size_t plan_target_item_size(const sort_plan *plan, size_t target) {
    const array *layout = &plan->targets[target].layout;
    return product(layout->extent.count, plan->out_shape.dims, layout->extent.dims) * layout->element_size;
}

uint64_t plan_largest_chunk(const sort_plan *plan) {
    uint64_t largest = plan->uneven ? array_chunk_bytes(&plan->offsets.data) : 0;
    largest = max_u64(largest, array_chunk_bytes(&plan->counts.data));
    for (size_t g = 0; g < plan->group_by_count; g++)
        largest = max_u64(largest, array_chunk_bytes(&plan->group_by[g].value.data));
    for (size_t c = 0; c < plan->column_count; c++) {
        const array *data = &plan->columns[c].data;
        largest = max_u64(largest, max_u64(data->source_chunk_bytes, array_chunk_bytes(data)));
    }
    for (size_t t = 0; t < plan->target_count; t++)
        largest = max_u64(largest, array_chunk_bytes(&plan->targets[t].layout));
    return largest;
}

size_t plan_key_target(const sort_plan *plan, const key *wanted, size_t *offset) {
    const size_t element_size = wanted->value.data.element_size;
    const size_t element = wanted->value.offset / element_size, within = wanted->value.offset % element_size;
    size_t t = 0;
    while (!plan->sources[t].is_column || plan->sources[t].column != wanted->column ||
           within < plan->sources[t].offset ||
           within >= plan->sources[t].offset + plan->targets[t].layout.element_size)
        t++;
    *offset = element * plan->targets[t].layout.element_size + within - plan->sources[t].offset;
    return t;
}

size_t plan_mask_target(const sort_plan *plan, const key *wanted) {
    size_t t = 0;
    while (!plan->sources[t].is_column || plan->sources[t].column != wanted->mask_column)
        t++;
    return t;
}

static status apply_compression(sort_plan *plan, array *layout) {
    const compression *wanted = &plan->spec.compress;
    layout->filters = (filter_list){0};
    /* Uncompressed, what a chunk has past the dataset's edge takes room too. */
    const bool trims = !wanted->filter && !plan->spec.older && array_chunk_bytes(layout) > NEW_CHUNK_BYTES;
    for (int d = 0; trims && d < layout->extent.dims; d++)
        layout->chunk[d] = min_u64(layout->chunk[d], max_u64(1, layout->extent.count[d]));
    if (!wanted->filter)
        return STATUS_OK;
    if (layout->storage != STORAGE_CHUNKED) {
        layout->storage = STORAGE_CHUNKED;
        for (int d = 0; d < layout->extent.dims; d++)
            layout->chunk[d] = 1;
        tile_grow(layout->chunk, &layout->extent, NEW_CHUNK_BYTES / layout->element_size);
    }
    TRY(filter_list_add(plan->owner, &layout->filters, FILTER_SHUFFLE, 0));
    return filter_list_add(plan->owner, &layout->filters, wanted->filter, wanted->level);
}

/* HDF5 wants chunks no larger than a fixed shape, and under 4 GiB. */
static void clamp_chunks(array *layout) {
    for (int d = 0; d < layout->extent.dims; d++)
        layout->chunk[d] = max_u64(1, min_u64(layout->chunk[d], layout->max_sides[d]));
    for (int d = 0; d < layout->extent.dims; d++)
        while (layout->chunk[d] > 1 && array_chunk_bytes(layout) > INT32_MAX)
            layout->chunk[d] = divide_up(layout->chunk[d], 2);
}

static status design_storage(sort_plan *plan, array *layout, bool new_type, bool at_layout) {
    if (layout->storage != STORAGE_CHUNKED) {
        const bool compact = layout->storage == STORAGE_COMPACT && array_bytes(layout) <= LARGEST_COMPACT;
        layout->storage = compact ? STORAGE_COMPACT : STORAGE_CONTIGUOUS;
        memcpy(layout->max_sides, layout->extent.count, sizeof layout->max_sides);
    }
    if (plan->spec.compress.changed && !at_layout)
        TRY(apply_compression(plan, layout));
    if (layout->storage == STORAGE_CHUNKED)
        clamp_chunks(layout);
    const filter_list old = layout->filters;
    TRY(filter_list_adapt(plan->owner, &old, new_type, layout->element_size, array_chunk_bytes(layout),
                          &layout->filters));
    text_list unfit;
    TRY(array_drop_unfit_filters(plan->owner, layout, &unfit));
    for (size_t i = 0; !new_type && i < unfit.count; i++)
        TRY(plan_warn(
            plan, "the filter %s cannot take the new chunks of %s, and is left out; --compress names another",
            unfit.items[i], layout->place.path));
    layout->direct_chunks = filter_list_is_ours(&layout->filters);
    return STATUS_OK;
}

static status warn_of_lossy_filters(sort_plan *plan, const array *origin, bool *any) {
    *any = false;
    for (size_t i = 0; i < origin->filters.count; i++) {
        const filter *coder = &origin->filters.items[i];
        *any |= filter_is_lossy(coder);
        if (filter_is_lossy(coder) && !plan->spec.compress.changed)
            TRY(plan_warn(plan, "the lossy filter %s is not applied to %s again; --compress names another",
                          coder->name, origin->place.path));
    }
    return STATUS_OK;
}

/* Keeping the object keeps all that refers to it, at no cost. */
static bool can_keep(const sort_plan *plan, const output_target *target, bool at_layout) {
    const array *origin = target->origin;
    if (origin->type->has_pointers) /* HDF5 is slow to free elements that are overwritten */
        return false;
    const bool stored_here = origin->storage == STORAGE_CHUNKED || origin->storage == STORAGE_COMPACT ||
                             origin->address != NO_ADDRESS;
    /* One in another file, or a view of --concat, has no file here. */
    return stored_here && origin->file && !plan->spec.only && !plan->spec.split && !target->sharded &&
           (at_layout || !plan->spec.compress.changed) && origin->extent.dims == target->layout.extent.dims &&
           memcmp(origin->extent.count, target->layout.extent.count, sizeof origin->extent.count) == 0;
}

status plan_add_target(sort_plan *plan, const output_target *target, target_source source, bool new_type) {
    TRY(POOL_EXTEND(plan->owner, plan->targets, plan->target_count));
    TRY(POOL_EXTEND(plan->owner, plan->sources, plan->target_count));
    TRY(POOL_EXTEND(plan->owner, plan->edits, plan->target_count));
    plan->sources[plan->target_count] = source;
    plan->edits[plan->target_count] = (target_edits){0};
    output_target *added = &plan->targets[plan->target_count++];
    *added = *target;
    const bool at_layout = source.timing == AT_LAYOUT;
    added->layout.dataset = 0;
    added->layout.address = NO_ADDRESS;
    added->sharded = plan->spec.shards && !at_layout && added->layout.extent.dims > 0 &&
                     box_volume(&added->layout.extent) > 0;
    if (!at_layout)
        plan->data_target_count = plan->target_count;
    if (added->origin)
        TRY(array_is_sparse(added->origin, &added->layout.sparse));
    if (added->fate == TARGET_RECREATED) {
        bool lossy, rewritable;
        TRY(warn_of_lossy_filters(plan, added->origin, &lossy));
        TRY(output_can_keep(added, &rewritable));
        if (!lossy && !new_type && !source.may_resize && rewritable && can_keep(plan, added, at_layout)) {
            added->fate = TARGET_KEPT;
            return STATUS_OK;
        }
    }
    return design_storage(plan, &added->layout, new_type, at_layout);
}

status plan_resize_target(sort_plan *plan, size_t target, uint64_t length) {
    return plan_resize_along(plan, target, 0, length);
}

status plan_resize_along(sort_plan *plan, size_t target, int axis, uint64_t length) {
    H5_LOCKED;
    output_target *resized = &plan->targets[target];
    array_resize(&resized->layout, axis, length);
    resized->sharded = plan->spec.shards && plan->sources[target].timing != AT_LAYOUT &&
                       box_volume(&resized->layout.extent) > 0;
    return design_storage(plan, &resized->layout, false, plan->sources[target].timing == AT_LAYOUT);
}

bool plan_resizes_axis(const sort_plan *plan) {
    if (plan->spec.quantiles.count || (plan->uneven && plan->spec.top))
        return true;
    const uint64_t length = plan->shape.count[plan->axis];
    if (plan->spec.split) /* its shares may cut records too, but each part keeps the dimension */
        return plan->spec.top && plan->spec.top < length;
    return plan->row_width ? plan->row_width != length : plan->top < length;
}

/* Whether the rest of the file still makes sense to its reader once the key's axis holds something else. */
static status check_reader_allows(sort_plan *plan) {
    const sort_spec *spec = &plan->spec;
    if (spec->only || spec->describes_result || !(plan->uneven || spec->quantiles.count))
        return STATUS_OK;
    const char *option = spec->top ? "--pad" : "--quantiles";
    const location *place = &plan->keys[0].value.data.place;
    node *offsets =
        spec->offsets ? node_resolved(tree_find(plan->tree, plan->offsets.data.place.path)) : NULL;
    node *key_node = node_resolved(tree_find(plan->tree, place->path));
    bool needs_offsets;
    TRY(is_vector_index(plan->owner, &plan->offsets.data, &needs_offsets));
    needs_offsets |= offsets && formats_offsets(offsets).dataset;
    const dimension sorted = key_node ? formats_dimension(key_node, plan->axis) : (dimension){0};
    TRY(tree_status(plan->tree));
    if (needs_offsets)
        return fail(
            STATUS_BAD_INPUT,
            "%s gives %s an axis of rows, but its format's reader needs the uneven rows of %s; add --only",
            option, place->path, plan->offsets.path);
    if (sorted.home)
        return fail(STATUS_BAD_INPUT,
                    "%s replaces an axis of %s, along which its format's reader expects the %s; add --only",
                    option, place->path, sorted.name);
    return STATUS_OK;
}

status plan_shape_output(sort_plan *plan) {
    const row_survey *survey = &plan->survey;
    box *shape = &plan->out_shape;
    *shape = plan->shape;
    if (plan_groups_axis(plan))
        TRY(axis_groups_find(plan));
    if (!plan->row_width) {
        shape->count[plan->axis] = plan->uneven ? survey->kept_elements : min_u64(survey->longest, plan->top);
        return STATUS_OK;
    }
    TRY(check_reader_allows(plan));
    if (plan->uneven)
        *shape = (box){2, {0}, {survey->rows}};
    shape->count[plan_out_axis(plan)] = plan->row_width;
    if (plan_adds_group_axis(plan) && shape->dims < MAX_DIMS) {
        shape->dims++;
        shape->count[plan->axis] = plan->groups.count;
        shape->count[plan->axis + 1] = plan->spec.quantiles.count;
        *shape = same_rows_in(shape, &plan->shape, plan->axis);
    }
    const uint64_t places = max_u64(box_volume(shape), plan->row_width);
    for (const column *moved = plan->columns; moved < plan->columns + plan->column_count; moved++) {
        const array *data = &moved->data;
        if (product((uint64_t[]){places, max_u64(1, moved->item_size)}, 0, 2) / data->element_size >
                MAX_ELEMENTS ||
            product((uint64_t[]){places, moved->item_size}, 0, 2) > INT64_MAX)
            return fail(STATUS_BAD_INPUT, "%s would give %s over 2^48 elements, which is the limit",
                        plan->spec.top ? "--top with --pad" : "--quantiles", data->place.path);
        if ((plan->uneven || plan_groups_axis(plan)) && data->extent.dims == MAX_DIMS)
            return fail(STATUS_BAD_INPUT, "%s has %d axes, so it cannot get one for the %s", data->place.path,
                        MAX_DIMS, plan->uneven ? "rows" : "groups");
    }
    return STATUS_OK;
}

/* A chunk takes the rows that one of the origin's had on average, but is no larger than that was. */
static array with_row_axis(const sort_plan *plan, const array *origin) {
    array layout = *origin;
    for (int d = layout.extent.dims++; d > 1; d--) {
        layout.extent.count[d] = origin->extent.count[d - 1];
        layout.max_sides[d] = origin->max_sides[d - 1];
        layout.chunk[d] = origin->chunk[d - 1];
    }
    const uint64_t rows = plan->survey.rows, width = plan->row_width;
    layout.extent.count[0] = rows;
    layout.max_sides[0] = origin->max_sides[0] == UNLIMITED ? UNLIMITED : rows;
    layout.extent.count[1] = layout.max_sides[1] = width;
    layout.chunk[0] =
        max_u64(1, min_u64(rows, origin->chunk[0] / max_u64(width, plan->shape.count[0] / max_u64(1, rows))));
    layout.chunk[1] = width;
    return layout;
}

/* A chunk takes as many groups and quantiles as one of the origin's had places. CDO reads a variable of four
 * axes only if the first is unlimited, so in a netCDF file the groups are, which takes chunks. */
static array with_group_axis(const sort_plan *plan, const array *origin) {
    enum { CHUNK_ROWS = 1024, CHUNK_PLACES = 32 };
    const int axis = plan->axis;
    const node *variable = plan_places(plan).key;
    array layout = *origin;
    layout.extent = plan->out_shape;
    for (int d = 0; d < layout.extent.dims; d++) {
        const bool is_new = d == axis || d == axis + 1;
        layout.max_sides[d] = is_new ? layout.extent.count[d] : origin->max_sides[d - (d > axis)];
        layout.chunk[d] = is_new ? 1 : max_u64(1, origin->chunk[d - (d > axis)]);
    }
    const bool is_unlimited = variable && variable->scales;
    if (is_unlimited)
        layout.max_sides[axis] = UNLIMITED;
    if (is_unlimited && origin->storage != STORAGE_CHUNKED) {
        box rows = layout.extent;
        rows.count[axis] = rows.count[axis + 1] = 1;
        layout.storage = STORAGE_CHUNKED;
        tile_grow(layout.chunk, &rows, CHUNK_ROWS);
    }
    tile_grow(layout.chunk + axis, &(box){2, {0}, {plan->groups.count, plan->spec.quantiles.count}},
              origin->storage == STORAGE_CHUNKED ? origin->chunk[axis] : CHUNK_PLACES);
    return layout;
}

array plan_output_like(const sort_plan *plan, const array *origin) {
    if (plan->uneven && plan->row_width)
        return with_row_axis(plan, origin);
    if (plan_adds_group_axis(plan))
        return with_group_axis(plan, origin);
    array layout = *origin;
    array_resize(&layout, plan->axis, plan->out_shape.count[plan->axis]);
    return layout;
}

/* With --only, just what is written can be in the way. */
status plan_place_new(sort_plan *plan, const char *option, const char *path, location *place) {
    TRY(input_locate(plan->input, path, place));
    bool taken = !plan->spec.only && !plan->spec.describes_result && place->kind != OBJECT_ABSENT;
    for (size_t t = 0; t <= plan->target_count; t++) {
        const char *other =
            t < plan->target_count ? plan->targets[t].layout.place.path : plan->offsets.data.place.path;
        taken |=
            other && (normal_path_is_within(place->path, other) || normal_path_is_within(other, place->path));
    }
    if (taken || strcmp(place->path, "/") == 0)
        return fail(STATUS_BAD_INPUT, "%s %s: %s; choose a new name", option, place->path,
                    place->kind == OBJECT_BLOCKED ? "its path leads through something that is not a group"
                                                  : "that name already exists");
    return STATUS_OK;
}

bool plan_name_is_taken(sort_plan *plan, const char *path) {
    KEEPING_MESSAGE;
    location place;
    bool taken = !tree_note(plan->tree, plan_place_new(plan, "", path, &place));
    for (size_t i = 0; i < plan->kept_count; i++)
        taken |= strcmp(plan->kept[i].path, path) == 0;
    return taken;
}

status plan_add_like_key(sort_plan *plan, const char *option, const char *path, const datatype *type,
                         target_source source) {
    const array *origin = &plan->keys[0].value.data;
    output_target target = {plan_output_like(plan, origin), TARGET_ADDED, origin, false};
    array *layout = &target.layout;
    TRY(plan_place_new(plan, option, path, &layout->place));
    layout->type = type;
    layout->element_size = type->size;
    layout->extent.dims = plan->out_shape.dims;
    layout->fill = NULL;
    return plan_add_target(plan, &target, source, true);
}
