/* The datasets that get written, and how each is stored. */
#include "plan.h"
#include "progress.h"

enum { NEW_CHUNK_BYTES = 1 << 20, LARGEST_COMPACT = 60000 };

size_t plan_target_item_size(const plan *steps, size_t target) {
    const array *layout = &steps->targets[target].layout;
    return product(layout->extent.count, steps->shape.rank, layout->extent.rank) * layout->element_size;
}

size_t plan_key_target(const plan *steps, const key *wanted, size_t *offset) {
    const size_t element_size = wanted->value.data.element_size;
    const size_t element = wanted->value.offset / element_size, within = wanted->value.offset % element_size;
    size_t t = 0;
    while (steps->sources[t].column != wanted->column || within < steps->sources[t].offset ||
           within >= steps->sources[t].offset + steps->targets[t].layout.element_size)
        t++;
    *offset = element * steps->targets[t].layout.element_size + within - steps->sources[t].offset;
    return t;
}

static status apply_compression(plan *steps, array *layout) {
    const compression *wanted = &steps->given->compress;
    layout->filters = (filter_list){0};
    if (!wanted->filter)
        return STATUS_OK;
    if (layout->storage != STORAGE_CHUNKED) {
        layout->storage = STORAGE_CHUNKED;
        for (int d = 0; d < layout->extent.rank; d++)
            layout->chunk[d] = 1;
        tile_grow(layout->chunk, &layout->extent, NEW_CHUNK_BYTES / layout->element_size);
    }
    TRY(filter_list_add(steps->owner, &layout->filters, FILTER_SHUFFLE, 0));
    return filter_list_add(steps->owner, &layout->filters, wanted->filter, wanted->level);
}

/* HDF5 wants chunks no larger than a fixed shape, and under 4 GiB. */
static void clamp_chunks(array *layout) {
    for (int d = 0; d < layout->extent.rank; d++)
        layout->chunk[d] = max_u64(1, min_u64(layout->chunk[d], layout->max_sides[d]));
    for (int d = 0; d < layout->extent.rank; d++)
        while (layout->chunk[d] > 1 && array_chunk_bytes(layout) > INT32_MAX)
            layout->chunk[d] = divide_up(layout->chunk[d], 2);
}

static status design_storage(plan *steps, array *layout, bool new_type, bool is_offsets) {
    if (layout->storage != STORAGE_CHUNKED) {
        const bool compact = layout->storage == STORAGE_COMPACT && array_bytes(layout) <= LARGEST_COMPACT;
        layout->storage = compact ? STORAGE_COMPACT : STORAGE_CONTIGUOUS;
        memcpy(layout->max_sides, layout->extent.count, sizeof layout->max_sides);
    }
    if (steps->given->compress.changed && !is_offsets)
        TRY(apply_compression(steps, layout));
    if (layout->storage == STORAGE_CHUNKED)
        clamp_chunks(layout);
    const filter_list old = layout->filters;
    TRY(filter_list_adapt(steps->owner, &old, new_type, layout->element_size, array_chunk_bytes(layout),
                          &layout->filters));
    layout->direct_chunks = filter_list_is_ours(&layout->filters);
    return STATUS_OK;
}

static status warn_of_lossy_filters(plan *steps, const array *origin, bool *any) {
    *any = false;
    for (size_t i = 0; i < origin->filters.count; i++) {
        const filter *step = &origin->filters.items[i];
        *any |= filter_is_lossy(step);
        if (filter_is_lossy(step) && !steps->given->compress.changed)
            TRY(plan_warn(steps, "the lossy filter %s is not applied to %s again; --compress names another",
                          step->name, origin->place.path));
    }
    return STATUS_OK;
}

/* Keeping the object keeps all that refers to it, at no cost. */
static bool can_keep(const plan *steps, const output_target *target, bool is_offsets) {
    const array *origin = target->origin;
    const bool stored_here = origin->storage == STORAGE_CHUNKED || origin->storage == STORAGE_COMPACT ||
                             origin->address != NO_ADDRESS;
    return stored_here && !origin->place.external && !steps->given->only && !target->sharded &&
           (is_offsets || !steps->given->compress.changed) &&
           memcmp(origin->extent.count, target->layout.extent.count, sizeof origin->extent.count) == 0;
}

status plan_add_target(plan *steps, const output_target *target, target_source source, bool new_type) {
    TRY(POOL_EXTEND(steps->owner, steps->targets, steps->target_count));
    TRY(POOL_EXTEND(steps->owner, steps->sources, steps->target_count));
    steps->sources[steps->target_count] = source;
    output_target *added = &steps->targets[steps->target_count++];
    *added = *target;
    const bool is_offsets = added->origin == &steps->offsets.data;
    added->layout.dataset = 0;
    added->layout.address = NO_ADDRESS;
    added->sharded = steps->given->shards && !is_offsets && box_volume(&added->layout.extent) > 0;
    if (!is_offsets)
        steps->data_target_count = steps->target_count;
    if (added->fate == TARGET_RECREATED) {
        bool lossy;
        TRY(warn_of_lossy_filters(steps, added->origin, &lossy));
        if (!lossy && can_keep(steps, added, is_offsets)) {
            added->fate = TARGET_KEPT;
            return STATUS_OK;
        }
    }
    return design_storage(steps, &added->layout, new_type, is_offsets);
}

/* A column's description with the output's shape. */
static array cut_like(const plan *steps, const array *origin) {
    array layout = *origin;
    const uint64_t length = steps->out_shape.count[steps->axis];
    if (length == origin->extent.count[steps->axis])
        return layout;
    if (layout.max_sides[steps->axis] == origin->extent.count[steps->axis])
        layout.max_sides[steps->axis] = length;
    layout.extent.count[steps->axis] = length;
    layout.chunk[steps->axis] = max_u64(1, min_u64(layout.chunk[steps->axis], length));
    return layout;
}

static status name_member(plan *steps, const array *origin, const char *name, location *place) {
    TRY_ALLOC(name);
    if (strchr(name, '/') || strcmp(name, ".") == 0)
        return fail(STATUS_BAD_INPUT, "--to-soa cannot name a dataset after the member \"%s\" of %s", name,
                    origin->place.path);
    TRY_ALLOC(place->path = pool_format(steps->owner, "%s/%s", origin->place.path, name));
    TRY_ALLOC(place->link = pool_format(steps->owner, "%s/%s", origin->place.link, name));
    return STATUS_OK;
}

static status add_member(plan *steps, size_t c, unsigned member) {
    const array *origin = &steps->columns[c].data;
    output_target target = {cut_like(steps, origin), TARGET_MEMBER, origin, false};
    char *name = H5Tget_member_name(origin->type, member);
    const status named = name_member(steps, origin, name, &target.layout.place);
    H5free_memory(name);
    TRY(named);
    const size_t offset = H5Tget_member_offset(origin->type, member);
    H5_READ(target.layout.type = H5Tget_member_type(origin->type, member), origin->place.path);
    TRY(pool_adopt(steps->owner, h5_release, target.layout.type));
    target.layout.element_size = H5Tget_size(target.layout.type);
    target.layout.fill = origin->fill ? origin->fill + offset : NULL;
    return plan_add_target(steps, &target, (target_source){c, offset}, true);
}

static status add_sorted(plan *steps, size_t c, bool *split) {
    const array *origin = &steps->columns[c].data;
    if (!steps->given->to_soa || H5Tget_class(origin->type) != H5T_COMPOUND)
        return plan_add_target(steps,
                               &(output_target){cut_like(steps, origin), TARGET_RECREATED, origin, false},
                               (target_source){c, 0}, false);
    *split = true;
    for (int member = 0; member < H5Tget_nmembers(origin->type); member++)
        TRY(add_member(steps, c, (unsigned)member));
    return STATUS_OK;
}

static status choose_index_type(plan *steps) {
    const uint64_t longest = steps->survey.longest;
    const char *enough = longest <= (uint64_t)INT32_MAX + 1 ? "int32" : "int64";
    number_named(steps->given->index_type ? steps->given->index_type : enough, &steps->index_format);
    long double last = longest ? (long double)(longest - 1) : 0;
    if (!number_fit(&steps->index_format, &last))
        return fail(STATUS_BAD_INPUT, "--index-type %s is too narrow for a row of %s elements; %s would do",
                    steps->given->index_type, format_count(longest).text,
                    longest <= 1 << 16 ? "uint16" : enough);
    return STATUS_OK;
}

static bool is_within(const char *path, const char *other) {
    const size_t length = strlen(other);
    return strncmp(path, other, length) == 0 && (!path[length] || path[length] == '/');
}

/* With --only, just what is written can be in the way. */
static status place_indices(plan *steps, location *place) {
    TRY(input_locate(steps->input, steps->given->indices, place));
    bool taken = !steps->given->only && place->kind != OBJECT_ABSENT;
    for (size_t t = 0; t <= steps->target_count; t++) {
        const char *other =
            t < steps->target_count ? steps->targets[t].layout.place.path : steps->offsets.data.place.path;
        taken |= other && (is_within(place->path, other) || is_within(other, place->path));
    }
    if (taken || strcmp(place->path, "/") == 0)
        return fail(STATUS_BAD_INPUT, "--indices %s: %s; choose a new name", place->path,
                    place->kind == OBJECT_BLOCKED ? "its path leads through something that is not a group"
                                                  : "that name already exists");
    return STATUS_OK;
}

static status add_indices(plan *steps) {
    const array *origin = &steps->columns[0].data;
    output_target target = {cut_like(steps, origin), TARGET_ADDED, origin, false};
    array *layout = &target.layout;
    TRY(choose_index_type(steps));
    TRY(place_indices(steps, &layout->place));
    H5_WRITE(layout->type = number_create_type(&steps->index_format), layout->place.path);
    TRY(pool_adopt(steps->owner, h5_release, layout->type));
    layout->extent.rank = steps->shape.rank;
    layout->element_size = steps->index_format.size;
    layout->fill = NULL;
    return plan_add_target(steps, &target, (target_source){NO_COLUMN, 0}, true);
}

status plan_complete(plan *steps) {
    H5_LOCKED;
    const options *given = steps->given;
    steps->out_shape = steps->shape;
    steps->out_shape.count[steps->axis] =
        steps->uneven ? steps->survey.kept_elements : min_u64(steps->survey.longest, steps->top);
    bool split = false;
    for (size_t c = 0; c < steps->column_count; c++)
        TRY(add_sorted(steps, c, &split));
    if (given->to_soa && !split)
        TRY(plan_warn(steps, "--to-soa has nothing to do: no sorted dataset is a compound"));
    if (given->indices)
        TRY(add_indices(steps));
    const array *offsets = &steps->offsets.data;
    if (steps->uneven && (given->only || given->top)) {
        TRY(plan_add_target(steps, &(output_target){*offsets, TARGET_RECREATED, offsets, false},
                            (target_source){NO_COLUMN, 0}, false));
    }
    size_t offset;
    steps->stamped_target = plan_key_target(steps, &steps->keys[0], &offset);
    return STATUS_OK;
}
