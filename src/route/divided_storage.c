/* How each part stores each sink, in a few words each, since there may be thousands of both. */
#include "route/divided.h"

static status begin_sink(const output_division *division, size_t t, divided_sink *sink) {
    pool *owner = division->whole->owner;
    const divided_target *target = sink->target = &division->targets[t];
    TRY_ALLOC(sink->storage =
                  (const sink_storage **)pool_alloc(owner, division->count, sizeof(sink_storage *)));
    TRY_ALLOC(sink->chunks = pool_alloc(owner, division->count, sizeof *sink->chunks));
    for (size_t i = 0; i < division->count; i++)
        sink->chunks[i] = 1;
    sink->seams = (array_seams){target->how.axis, division->count, target->bounds, sink->chunks};
    sink->layout = array_as_bytes(&division->whole->targets[t].layout, NULL, NO_ADDRESS);
    sink->layout.seams = &sink->seams;
    sink->layout.extent.count[target->how.axis] = !target->how.is_divided ? 0
                                                  : target->how.is_offsets
                                                      ? target->bounds[division->count]
                                                      : sink->layout.extent.count[target->how.axis];
    for (int d = 0; d < sink->layout.extent.dims; d++)
        sink->layout.chunk[d] = 1;
    return target->origins ? offsets_format(&sink->layout, &sink->format) : STATUS_OK;
}

status divided_begin(divided_output *parts) {
    const sort_plan *whole = parts->division.whole;
    const size_t count = parts->division.count, sinks = whole->data_target_count;
    uint64_t *addresses = pool_alloc(whole->owner, count * sinks, sizeof *addresses);
    TRY_ALLOC(addresses);
    TRY_ALLOC(parts->sinks = pool_alloc(whole->owner, sinks, sizeof *parts->sinks));
    TRY_ALLOC(parts->files = pool_alloc(whole->owner, count, sizeof *parts->files));
    for (size_t i = 0; i < count; i++)
        parts->files[i].addresses = addresses + i * sinks;
    for (size_t t = 0; t < sinks; t++)
        TRY(begin_sink(&parts->division, t, &parts->sinks[t]));
    return STATUS_OK;
}

static bool same_filters(const filter_list *a, const filter_list *b) {
    bool same = a->count == b->count;
    for (size_t i = 0; same && i < a->count; i++) {
        const filter *x = &a->items[i], *y = &b->items[i];
        same = x->id == y->id && x->value_count == y->value_count &&
               (x->value_count == 0 || memcmp(x->values, y->values, x->value_count * sizeof *x->values) == 0);
    }
    return same;
}

static bool same_storage(const sink_storage *known, const sink_storage *found) {
    const array *a = &known->layout, *b = &found->layout;
    return a->storage == b->storage && a->element_size == b->element_size && a->sparse == b->sparse &&
           a->direct_chunks == b->direct_chunks && memcmp(a->chunk, b->chunk, sizeof a->chunk) == 0 &&
           (a->fill && b->fill ? memcmp(a->fill, b->fill, a->element_size) == 0 : a->fill == b->fill) &&
           same_filters(&a->filters, &b->filters) && known->format.kind == found->format.kind &&
           known->format.big_endian == found->format.big_endian &&
           known->format.first_bit == found->format.first_bit &&
           known->format.bit_count == found->format.bit_count;
}

static status keep_storage(pool *owner, const sink_storage *found, divided_sink *sink) {
    sink_storage *kept = pool_alloc(owner, 1, sizeof *kept);
    char *fill = pool_alloc(owner, 1, found->layout.element_size);
    TRY_ALLOC(kept);
    TRY_ALLOC(fill);
    *kept = *found;
    kept->layout.fill =
        found->layout.fill ? memcpy(fill, found->layout.fill, found->layout.element_size) : NULL;
    kept->next = sink->kinds;
    sink->kinds = kept;
    return filter_list_copy(owner, &found->layout.filters, &kept->layout.filters);
}

static void cover_chunk(divided_sink *sink, const array *part) {
    array *all = &sink->layout;
    all->storage = STORAGE_CHUNKED;
    for (int d = 0; d < all->extent.dims; d++) {
        const uint64_t longest = max_u64(all->chunk[d], part->chunk[d]);
        all->chunk[d] = d == sink->seams.axis ? longest
                                              : min_u64(common_multiple(all->chunk[d], part->chunk[d]),
                                                        max_u64(longest, all->extent.count[d]));
    }
}

static status add_storage(pool *owner, divided_sink *sink, size_t number, const array *part) {
    SCOPED_POOL(scope);
    const int axis = sink->seams.axis;
    sink_storage found = {.layout = array_as_bytes(&sink->layout, NULL, NO_ADDRESS)};
    array *layout = &found.layout;
    layout->element_size = part->element_size;
    layout->storage = part->storage;
    layout->sparse = part->sparse;
    if (part->storage == STORAGE_CHUNKED) {
        memcpy(layout->chunk, part->chunk, (size_t)part->extent.dims * sizeof *part->chunk);
        layout->chunk[axis] = 0;
        /* Some filters note the chunks' size, which their encoders do not read. */
        TRY(filter_list_adapt(&scope, &part->filters, false, part->element_size, 0, &layout->filters));
        layout->direct_chunks = part->direct_chunks;
        layout->fill = part->fill;
        sink->chunks[number] = part->chunk[axis];
        sink->largest_chunk = max_u64(sink->largest_chunk, array_chunk_bytes(part));
        cover_chunk(sink, part);
    }
    if (sink->target->origins)
        TRY(offsets_format(part, &found.format));
    const sink_storage *known = sink->kinds;
    while (known && !same_storage(known, &found))
        known = known->next;
    if (!known)
        TRY(keep_storage(owner, &found, sink));
    sink->storage[number] = known ? known : sink->kinds;
    if (layout->filters.count > sink->layout.filters.count) /* for the memory that they need */
        sink->layout.filters = sink->storage[number]->layout.filters;
    return STATUS_OK;
}

status divided_add_part(divided_output *parts, size_t number, const sort_plan *part, const size_t *own) {
    const sort_plan *whole = parts->division.whole;
    for (size_t t = 0; t < whole->data_target_count; t++)
        if (own[t] != SIZE_MAX)
            TRY(add_storage(whole->owner, &parts->sinks[t], number, &part->targets[own[t]].layout));
    return STATUS_OK;
}

array divided_layout(const divided_output *parts, size_t sink, size_t number, raw_file *file) {
    const divided_sink *all = &parts->sinks[sink];
    const uint64_t address = parts->files[number].addresses[sink];
    array layout = all->storage[number]->layout;
    layout.extent.count[all->seams.axis] = all->seams.bounds[number + 1] - all->seams.bounds[number];
    layout.chunk[all->seams.axis] = all->chunks[number];
    layout.file = file;
    layout.address = address ? address : NO_ADDRESS;
    return layout;
}

status part_file_check(const part_file *part) {
    bool is_ours;
    TRY(path_exists(part->marker, &is_ours));
    return is_ours ? STATUS_OK
                   : fail(STATUS_FAILED, "%s was removed, or another rowsort took it over", part->path);
}
