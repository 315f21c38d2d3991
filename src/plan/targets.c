/* The datasets that get written, and how each is stored. */
#include "plan/plan.h"
#include "runtime/progress.h"

enum { NEW_CHUNK_BYTES = 1 << 20, LARGEST_COMPACT = 60000 };

size_t plan_target_item_size(const sort_plan *plan, size_t target) {
    const array *layout = &plan->targets[target].layout;
    return product(layout->extent.count, plan->shape.dims, layout->extent.dims) * layout->element_size;
}

size_t plan_key_target(const sort_plan *plan, const key *wanted, size_t *offset) {
    const size_t element_size = wanted->value.data.element_size;
    const size_t element = wanted->value.offset / element_size, within = wanted->value.offset % element_size;
    size_t t = 0;
    while (plan->sources[t].column != wanted->column || within < plan->sources[t].offset ||
           within >= plan->sources[t].offset + plan->targets[t].layout.element_size)
        t++;
    *offset = element * plan->targets[t].layout.element_size + within - plan->sources[t].offset;
    return t;
}

static status apply_compression(sort_plan *plan, array *layout) {
    const compression *wanted = &plan->options->compress;
    layout->filters = (filter_list){0};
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

static status design_storage(sort_plan *plan, array *layout, bool new_type, bool is_offsets) {
    if (layout->storage != STORAGE_CHUNKED) {
        const bool compact = layout->storage == STORAGE_COMPACT && array_bytes(layout) <= LARGEST_COMPACT;
        layout->storage = compact ? STORAGE_COMPACT : STORAGE_CONTIGUOUS;
        memcpy(layout->max_sides, layout->extent.count, sizeof layout->max_sides);
    }
    if (plan->options->compress.changed && !is_offsets)
        TRY(apply_compression(plan, layout));
    if (layout->storage == STORAGE_CHUNKED)
        clamp_chunks(layout);
    const filter_list old = layout->filters;
    TRY(filter_list_adapt(plan->owner, &old, new_type, layout->element_size, array_chunk_bytes(layout),
                          &layout->filters));
    layout->direct_chunks = filter_list_is_ours(&layout->filters);
    return STATUS_OK;
}

static status warn_of_lossy_filters(sort_plan *plan, const array *origin, bool *any) {
    *any = false;
    for (size_t i = 0; i < origin->filters.count; i++) {
        const filter *step = &origin->filters.items[i];
        *any |= filter_is_lossy(step);
        if (filter_is_lossy(step) && !plan->options->compress.changed)
            TRY(plan_warn(plan, "the lossy filter %s is not applied to %s again; --compress names another",
                          step->name, origin->place.path));
    }
    return STATUS_OK;
}

/* Keeping the object keeps all that refers to it, at no cost. */
static bool can_keep(const sort_plan *plan, const output_target *target, bool is_offsets) {
    const array *origin = target->origin;
    const bool stored_here = origin->storage == STORAGE_CHUNKED || origin->storage == STORAGE_COMPACT ||
                             origin->address != NO_ADDRESS;
    return stored_here && !origin->place.external && !plan->options->only && !target->sharded &&
           (is_offsets || !plan->options->compress.changed) &&
           memcmp(origin->extent.count, target->layout.extent.count, sizeof origin->extent.count) == 0;
}

status plan_add_target(sort_plan *plan, const output_target *target, target_source source, bool new_type) {
    TRY(POOL_EXTEND(plan->owner, plan->targets, plan->target_count));
    TRY(POOL_EXTEND(plan->owner, plan->sources, plan->target_count));
    plan->sources[plan->target_count] = source;
    output_target *added = &plan->targets[plan->target_count++];
    *added = *target;
    const bool is_offsets = added->origin == &plan->offsets.data;
    added->layout.dataset = 0;
    added->layout.address = NO_ADDRESS;
    added->sharded = plan->options->shards && !is_offsets && box_volume(&added->layout.extent) > 0;
    if (!is_offsets)
        plan->data_target_count = plan->target_count;
    if (added->fate == TARGET_RECREATED) {
        bool lossy;
        TRY(warn_of_lossy_filters(plan, added->origin, &lossy));
        if (!lossy && can_keep(plan, added, is_offsets)) {
            added->fate = TARGET_KEPT;
            return STATUS_OK;
        }
    }
    return design_storage(plan, &added->layout, new_type, is_offsets);
}

/* A column's description with the output's shape. */
static array cut_like(const sort_plan *plan, const array *origin) {
    array layout = *origin;
    const uint64_t length = plan->out_shape.count[plan->axis];
    if (length == origin->extent.count[plan->axis])
        return layout;
    if (layout.max_sides[plan->axis] == origin->extent.count[plan->axis])
        layout.max_sides[plan->axis] = length;
    layout.extent.count[plan->axis] = length;
    layout.chunk[plan->axis] = max_u64(1, min_u64(layout.chunk[plan->axis], length));
    return layout;
}

static status name_member(sort_plan *plan, const array *origin, const char *name, location *place) {
    TRY_ALLOC(name);
    if (strchr(name, '/') || strcmp(name, ".") == 0)
        return fail(STATUS_BAD_INPUT, "--to-soa cannot name a dataset after the member \"%s\" of %s", name,
                    origin->place.path);
    TRY_ALLOC(place->path = pool_format(plan->owner, "%s/%s", origin->place.path, name));
    TRY_ALLOC(place->link = pool_format(plan->owner, "%s/%s", origin->place.link, name));
    return STATUS_OK;
}

static status add_member(sort_plan *plan, size_t c, unsigned member) {
    const array *origin = &plan->columns[c].data;
    output_target target = {cut_like(plan, origin), TARGET_MEMBER, origin, false};
    char *name = H5Tget_member_name(origin->type, member);
    const status named = name_member(plan, origin, name, &target.layout.place);
    H5free_memory(name);
    TRY(named);
    const size_t offset = H5Tget_member_offset(origin->type, member);
    H5_READ(target.layout.type = H5Tget_member_type(origin->type, member), origin->place.path);
    TRY(pool_adopt(plan->owner, h5_release, target.layout.type));
    target.layout.element_size = H5Tget_size(target.layout.type);
    target.layout.fill = origin->fill ? origin->fill + offset : NULL;
    return plan_add_target(plan, &target, (target_source){c, offset}, true);
}

static status add_sorted(sort_plan *plan, size_t c, bool *split) {
    const array *origin = &plan->columns[c].data;
    if (!plan->options->to_soa || H5Tget_class(origin->type) != H5T_COMPOUND)
        return plan_add_target(plan,
                               &(output_target){cut_like(plan, origin), TARGET_RECREATED, origin, false},
                               (target_source){c, 0}, false);
    *split = true;
    for (int member = 0; member < H5Tget_nmembers(origin->type); member++)
        TRY(add_member(plan, c, (unsigned)member));
    return STATUS_OK;
}

static status choose_index_type(sort_plan *plan) {
    const uint64_t longest = plan->survey.longest;
    const char *enough = longest <= (uint64_t)INT32_MAX + 1 ? "int32" : "int64";
    number_named(plan->options->index_type ? plan->options->index_type : enough, &plan->index_format);
    long double last = longest ? (long double)(longest - 1) : 0;
    if (!number_fit(&plan->index_format, &last))
        return fail(STATUS_BAD_INPUT, "--index-type %s is too narrow for a row of %s elements; %s would do",
                    plan->options->index_type, format_count(longest).text,
                    longest <= 1 << 16 ? "uint16" : enough);
    return STATUS_OK;
}

static bool is_within(const char *path, const char *other) {
    const size_t length = strlen(other);
    return strncmp(path, other, length) == 0 && (!path[length] || path[length] == '/');
}

/* With --only, just what is written can be in the way. */
static status place_indices(sort_plan *plan, location *place) {
    TRY(input_locate(plan->input, plan->options->indices, place));
    bool taken = !plan->options->only && place->kind != OBJECT_ABSENT;
    for (size_t t = 0; t <= plan->target_count; t++) {
        const char *other =
            t < plan->target_count ? plan->targets[t].layout.place.path : plan->offsets.data.place.path;
        taken |= other && (is_within(place->path, other) || is_within(other, place->path));
    }
    if (taken || strcmp(place->path, "/") == 0)
        return fail(STATUS_BAD_INPUT, "--indices %s: %s; choose a new name", place->path,
                    place->kind == OBJECT_BLOCKED ? "its path leads through something that is not a group"
                                                  : "that name already exists");
    return STATUS_OK;
}

static status add_indices(sort_plan *plan) {
    const array *origin = &plan->columns[0].data;
    output_target target = {cut_like(plan, origin), TARGET_ADDED, origin, false};
    array *layout = &target.layout;
    TRY(choose_index_type(plan));
    TRY(place_indices(plan, &layout->place));
    H5_WRITE(layout->type = number_create_type(&plan->index_format), layout->place.path);
    TRY(pool_adopt(plan->owner, h5_release, layout->type));
    layout->extent.dims = plan->shape.dims;
    layout->element_size = plan->index_format.size;
    layout->fill = NULL;
    return plan_add_target(plan, &target, (target_source){NO_COLUMN, 0}, true);
}

status plan_complete(sort_plan *plan) {
    H5_LOCKED;
    const command_options *options = plan->options;
    plan->out_shape = plan->shape;
    plan->out_shape.count[plan->axis] =
        plan->uneven ? plan->survey.kept_elements : min_u64(plan->survey.longest, plan->top);
    bool split = false;
    for (size_t c = 0; c < plan->column_count; c++)
        TRY(add_sorted(plan, c, &split));
    if (options->to_soa && !split)
        TRY(plan_warn(plan, "--to-soa has nothing to do: no sorted dataset is a compound"));
    if (options->indices)
        TRY(add_indices(plan));
    const array *offsets = &plan->offsets.data;
    if (plan->uneven && (options->only || options->top)) {
        TRY(plan_add_target(plan, &(output_target){*offsets, TARGET_RECREATED, offsets, false},
                            (target_source){NO_COLUMN, 0}, false));
    }
    size_t offset;
    plan->stamped_target = plan_key_target(plan, &plan->keys[0], &offset);
    return STATUS_OK;
}
