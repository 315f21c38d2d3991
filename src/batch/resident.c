#include "batch/resident.h"

#include "base/stage.h"
#include "batch/keys.h"
#include "batch/library.h"

int resident_strip_axis(const sort_plan *plan, int ranks) {
    /* The first axis that the ranks can share fairly gives the longest runs. */
    enum { FAIR_PLACES = 4 };
    int longest = -1;
    for (int d = 0; d < plan->shape.dims; d++) {
        const uint64_t places = d == plan->axis ? 0 : plan->shape.count[d];
        if (places >= FAIR_PLACES * (uint64_t)ranks)
            return d;
        if (places >= (uint64_t)ranks && (longest < 0 || places > plan->shape.count[longest]))
            longest = d;
    }
    return longest;
}

box resident_strip(const sort_plan *plan, const box *area, int rank, int ranks) {
    box strip = *area;
    if (ranks == 1)
        return strip;
    const int d = resident_strip_axis(plan, ranks);
    const uint64_t places = area->count[d], first = divide_up(places * (uint64_t)rank, (uint64_t)ranks);
    strip.start[d] += first;
    strip.count[d] = divide_up(places * (uint64_t)(rank + 1), (uint64_t)ranks) - first;
    return strip;
}

/* The sorted places of a strip. Those of a stretch of longer rows count from 0. */
static box sorted_places(const sort_plan *plan, const box *strip) {
    box out = *strip;
    out.start[plan->axis] = 0;
    out.count[plan->axis] = plan_out_places(plan, strip->count[plan->axis], 1);
    return out;
}

static arena_map lay_out(const sort_plan *plan, const box *strip) {
    const box out = sorted_places(plan, strip);
    const uint64_t elements = box_volume(strip);
    return batch_lay_out(plan, elements, elements / strip->count[plan->axis], box_volume(&out));
}

static status describe(const sort_plan *plan, const box *strip, char *arena, buffer *space,
                       library_call **call) {
    const arena_map map = lay_out(plan, strip);
    TRY(library_begin(space, arena, plan->column_count + plan->spec.quantiles.count, call));
    batch_describe(plan, &map, strip->count[plan->axis], product(strip->count, plan->axis + 1, strip->dims),
                   *call);
    return STATUS_OK;
}

static status measure_workspace(const sort_plan *plan, const box *strip, waiting_place place, int threads,
                                size_t *size) {
    SCOPED_BUFFER(space);
    library_call *call;
    TRY(describe(plan, strip, NULL, &space, &call));
    return place == WAITS_IN_GPU ? gpu_workspace_size(&call->job, size)
                                 : library_cpu_workspace(call, threads, size);
}

status resident_measure(const sort_plan *plan, const box *strip, waiting_place place, int threads,
                        uint64_t *bytes) {
    size_t workspace;
    TRY(measure_workspace(plan, strip, place, threads, &workspace));
    *bytes = lay_out(plan, strip).end + workspace;
    return STATUS_OK;
}

static box own_strip(const resident_batch *batch) {
    return resident_strip(batch->plan, &batch->area, batch->rank, batch->ranks);
}

status resident_create(resident_batch *batch, waiting_place place) {
    const box strip = own_strip(batch);
    TRY(measure_workspace(batch->plan, &strip, place, batch->threads, &batch->workspace_size));
    return holding_create(place, lay_out(batch->plan, &strip).end + batch->workspace_size, NULL,
                          &batch->held);
}

size_t resident_item_size(const sort_plan *plan, size_t number) {
    return number == RESIDENT_INDICES(plan)   ? plan->index_format.size
           : number == RESIDENT_RESULTS(plan) ? plan->result_format.size
                                              : plan->columns[number].item_size;
}

/* One of a batch's arrays, and a box of it in a thread's memory. */
typedef struct transfer {
    enum { KEY, COLUMN, SORTED } kind;
    size_t number, item_size;
    const box *part;
    char *items;
} transfer;

static uint64_t array_offset(const sort_plan *plan, const box *strip, const transfer *moved) {
    const arena_map map = lay_out(plan, strip);
    if (moved->kind != SORTED)
        return moved->kind == KEY ? map.keys[moved->number]
                                  : map.columns + arena_column_offset(plan, map.elements, moved->number);
    return moved->number == RESIDENT_INDICES(plan) ? map.indices
           : moved->number == RESIDENT_RESULTS(plan)
               ? map.results
               : map.sorted_columns + arena_column_offset(plan, map.kept, moved->number);
}

static status list_remote(int rank, uint64_t offset, const box *frame, const box *within,
                          const transfer *moved, buffer *ranges, size_t *count) {
    run_walk runs;
    run_walk_start(&runs, within, frame, moved->part);
    TRY(buffer_reserve(ranges, (*count + box_volume(within) / runs.length) * sizeof(remote_range)));
    while (run_walk_next(&runs))
        ((remote_range *)ranges->data)[(*count)++] =
            (remote_range){rank, offset + runs.offset[0] * moved->item_size, runs.length * moved->item_size,
                           moved->items + runs.offset[1] * moved->item_size};
    return STATUS_OK;
}

static status move_items(resident_batch *batch, const transfer *moved) {
    IN_STAGE(batch->held.place == WAITS_IN_GPU ? STAGE_TRANSFER : STAGE_ARRANGE);
    SCOPED_BUFFER(ranges);
    const bool loads = moved->kind != SORTED;
    size_t count = 0;
    for (int rank = 0; rank < batch->ranks && moved->item_size > 0; rank++) {
        const box strip = resident_strip(batch->plan, &batch->area, rank, batch->ranks);
        const box frame = loads ? strip : sorted_places(batch->plan, &strip);
        const box within = box_intersect(&frame, moved->part);
        if (box_volume(&within) == 0)
            continue;
        const uint64_t offset = array_offset(batch->plan, &strip, moved);
        if (rank == batch->rank) {
            TRY(holding_copy_box(&batch->held, offset, &frame, moved->items, moved->part, &within,
                                 moved->item_size, loads));
        } else {
            TRY(list_remote(rank, offset, &frame, &within, moved, &ranges, &count));
            batch->exchanged_bytes += box_volume(&within) * moved->item_size;
        }
    }
    return count ? exchange_move(0, (remote_range *)ranges.data, count, loads) : STATUS_OK;
}

static bool derives_from(const sort_plan *plan, size_t k, size_t c) {
    return plan->keys[k].column == c && !key_is_plain(plan, &plan->keys[k]);
}

size_t resident_load_bytes(const sort_plan *plan, size_t c) {
    size_t for_key = 0;
    for (size_t k = 0; k < plan->key_count; k++)
        if (derives_from(plan, k, c))
            for_key = max_u64(for_key, key_library_size(&plan->keys[k]) +
                                           plan->columns[plan->keys[k].mask_column].item_size *
                                               (plan->keys[k].mask_column != c));
    return plan->columns[c].item_size + for_key;
}

static status read_items(const sort_plan *plan, size_t c, const array *sources, const box *part, char *items,
                         thread_buffers *buffers, column_items *read) {
    const box whole = box_complete(part, &sources[c].extent);
    *read = (column_items){items, plan->columns[c].item_size};
    return array_read(&sources[c], &whole, items, &buffers->chunks);
}

status resident_load(resident_batch *batch, size_t c, const array *sources, const box *part,
                     thread_buffers *buffers) {
    const sort_plan *plan = batch->plan;
    const uint64_t places = box_volume(part);
    column_items items, mask;
    TRY(read_items(plan, c, sources, part, buffers->arena, buffers, &items));
    TRY(move_items(batch, &(transfer){COLUMN, c, items.stride, part, buffers->arena}));
    for (size_t k = 0; k < plan->key_count; k++) {
        const key *wanted = &plan->keys[k];
        if (!derives_from(plan, k, c))
            continue;
        char *values = buffers->arena + round_up(places * items.stride, ARENA_ALIGNMENT);
        mask = items;
        if (wanted->mask_column != c)
            TRY(read_items(plan, wanted->mask_column, sources, part,
                           values + places * key_library_size(wanted), buffers, &mask));
        TRY(key_extract(wanted, values, items, mask, places));
        TRY(move_items(batch, &(transfer){KEY, k, key_library_size(wanted), part, values}));
    }
    return STATUS_OK;
}

status resident_sort(resident_batch *batch, thread_buffers *buffers) {
    const box strip = own_strip(batch);
    library_call *call;
    TRY(describe(batch->plan, &strip, batch->held.bytes, &buffers->library_call, &call));
    call->job.workspace = batch->held.bytes + batch->held.size - batch->workspace_size;
    call->job.workspace_size = batch->workspace_size;
    call->job.threads = batch->threads;
    return library_run_in_place(call, batch->held.place == WAITS_IN_GPU, buffers);
}

status resident_unload(resident_batch *batch, size_t number, const box *part, char *items) {
    return move_items(batch,
                      &(transfer){SORTED, number, resident_item_size(batch->plan, number), part, items});
}
