#include "batch/resident.h"

#include "base/stage.h"
#include "batch/keys.h"
#include "batch/library.h"

int resident_strip_axis(const sort_task *task, int ranks) {
    /* The first axis that the ranks can share fairly gives the longest runs. */
    enum { FAIR_PLACES = 4 };
    int longest = -1;
    for (int d = 0; d < task->shape.dims; d++) {
        const uint64_t places = d == task->axis ? 0 : task->shape.count[d];
        if (places >= FAIR_PLACES * (uint64_t)ranks)
            return d;
        if (places >= (uint64_t)ranks && (longest < 0 || places > task->shape.count[longest]))
            longest = d;
    }
    return longest;
}

box resident_strip(const sort_task *task, const box *area, int rank, int ranks) {
    box strip = *area;
    if (ranks == 1)
        return strip;
    const int d = resident_strip_axis(task, ranks);
    const uint64_t places = area->count[d], first = places * (uint64_t)rank / (uint64_t)ranks;
    strip.start[d] += first;
    strip.count[d] = places * (uint64_t)(rank + 1) / (uint64_t)ranks - first;
    return strip;
}

/* The sorted places of a strip. Those of a stretch of longer rows count from 0. */
static box sorted_places(const sort_task *task, const box *strip) {
    if (task->groups.count)
        return same_rows_in(&task->out_shape, strip, task->axis);
    box out = *strip;
    out.start[task->axis] = 0;
    out.count[task->axis] = kept_places(task->row_width, task->top, strip->count[task->axis], 1);
    return out;
}

static arena_map lay_out(const sort_task *task, const box *strip) {
    const box out = sorted_places(task, strip);
    const uint64_t elements = box_volume(strip);
    return batch_lay_out(task, elements, elements / strip->count[task->axis], box_volume(&out));
}

static status describe(const sort_task *task, const box *strip, char *arena, buffer *space,
                       library_call **call) {
    const arena_map map = lay_out(task, strip);
    TRY(library_begin(space, arena, task->column_count + task->quantile_count, call));
    batch_describe(task, &map, strip->count[task->axis], product(strip->count, task->axis + 1, strip->dims),
                   *call);
    return STATUS_OK;
}

static status measure_workspace(const sort_task *task, const box *strip, waiting_place place, int threads,
                                size_t *size) {
    SCOPED_BUFFER(space);
    library_call *call;
    TRY(describe(task, strip, NULL, &space, &call));
    return place == WAITS_IN_GPU ? gpu_workspace_size(&call->job, size)
                                 : library_cpu_workspace(call, threads, size);
}

status resident_measure(const sort_task *task, const box *strip, waiting_place place, int threads,
                        uint64_t *bytes) {
    size_t workspace;
    TRY(measure_workspace(task, strip, place, threads, &workspace));
    *bytes = lay_out(task, strip).end + workspace;
    return STATUS_OK;
}

static box own_strip(const resident_batch *batch) {
    return resident_strip(batch->task, &batch->area, batch->rank, batch->ranks);
}

status resident_create(resident_batch *batch, waiting_place place) {
    const box strip = own_strip(batch);
    TRY(measure_workspace(batch->task, &strip, place, batch->threads, &batch->workspace_size));
    return holding_create(place, lay_out(batch->task, &strip).end + batch->workspace_size, NULL,
                          &batch->held);
}

size_t resident_item_size(const sort_task *task, size_t number) {
    return number == RESIDENT_INDICES(task)   ? task->index_format.size
           : number == RESIDENT_RESULTS(task) ? task->result_format.size
                                              : task->columns[number].item_size;
}

/* One of a batch's arrays, and a box of it in a thread's memory. */
typedef struct transfer {
    enum { KEY, COLUMN, SORTED } kind;
    size_t number, item_size;
    const box *part;
    char *items;
} transfer;

static uint64_t array_offset(const sort_task *task, const box *strip, const transfer *moved) {
    const arena_map map = lay_out(task, strip);
    if (moved->kind != SORTED)
        return moved->kind == KEY ? map.keys[moved->number]
                                  : map.columns + arena_column_offset(task, map.elements, moved->number);
    return moved->number == RESIDENT_INDICES(task) ? map.indices
           : moved->number == RESIDENT_RESULTS(task)
               ? map.results
               : map.sorted_columns + arena_column_offset(task, map.kept, moved->number);
}

/* Packing never pays within a node. */
static item_pattern pattern_of(const resident_batch *batch, const transfer *moved, const box *within) {
    const sort_task *task = batch->task;
    const bool is_sorted = moved->kind == SORTED && moved->number == task->keys[0].column;
    return (item_pattern){batch->spans_nodes ? moved->item_size : 0,
                          is_sorted ? product(within->count, task->axis + 1, within->dims) : 0};
}

static status list_remote(const resident_batch *batch, int rank, uint64_t offset, const box *frame,
                          const box *within, const transfer *moved, buffer *ranges, size_t *count) {
    const item_pattern pattern = pattern_of(batch, moved, within);
    line_walk walk;
    line_walk_start(&walk, within, frame, moved->part);
    TRY(buffer_reserve(ranges, (*count + box_volume(within) / walk.length) * sizeof(remote_range)));
    while (line_walk_next(&walk))
        ((remote_range *)ranges->data)[(*count)++] =
            (remote_range){rank, offset + walk.offset[0] * moved->item_size, walk.length * moved->item_size,
                           moved->items + walk.offset[1] * moved->item_size, pattern};
    return STATUS_OK;
}

static status move_items(resident_batch *batch, const transfer *moved) {
    IN_STAGE(batch->held.place == WAITS_IN_GPU ? STAGE_TRANSFER : STAGE_ARRANGE);
    SCOPED_BUFFER(ranges);
    const bool loads = moved->kind != SORTED;
    size_t count = 0;
    for (int rank = 0; rank < batch->ranks && moved->item_size > 0; rank++) {
        const box strip = resident_strip(batch->task, &batch->area, rank, batch->ranks);
        const box frame = loads ? strip : sorted_places(batch->task, &strip);
        const box within = box_intersect(&frame, moved->part);
        if (box_volume(&within) == 0)
            continue;
        const uint64_t offset = array_offset(batch->task, &strip, moved);
        if (rank == batch->rank) {
            TRY(holding_copy_box(&batch->held, offset, &frame, moved->items, moved->part, &within,
                                 moved->item_size, loads));
        } else {
            TRY(list_remote(batch, rank, offset, &frame, &within, moved, &ranges, &count));
            batch->exchanged_bytes += box_volume(&within) * moved->item_size;
        }
    }
    return count ? exchange_move(0, (remote_range *)ranges.data, count, loads) : STATUS_OK;
}

static bool derives_from(const sort_task *task, size_t k, size_t c) {
    return task->keys[k].column == c && !key_is_plain(task, &task->keys[k]);
}

size_t resident_load_bytes(const sort_task *task, size_t c) {
    size_t for_key = 0;
    for (size_t k = 0; k < task->key_count; k++)
        if (derives_from(task, k, c))
            for_key = max_u64(for_key, key_library_size(&task->keys[k]) +
                                           task->columns[task->keys[k].mask_column].item_size *
                                               (task->keys[k].mask_column != c));
    return task->columns[c].item_size + for_key;
}

static status read_items(const sort_task *task, size_t c, const box *part, char *items,
                         thread_buffers *buffers, column_items *read) {
    const box whole = box_complete(part, &task->columns[c].data.extent);
    *read = (column_items){items, task->columns[c].item_size};
    return array_read(&task->columns[c].data, &whole, items, &buffers->chunks);
}

status resident_load(resident_batch *batch, size_t c, const box *part, thread_buffers *buffers) {
    const sort_task *task = batch->task;
    const uint64_t places = box_volume(part);
    column_items items, mask;
    TRY(read_items(task, c, part, buffers->arena, buffers, &items));
    TRY(move_items(batch, &(transfer){COLUMN, c, items.stride, part, buffers->arena}));
    for (size_t k = 0; k < task->key_count; k++) {
        const key *wanted = &task->keys[k];
        if (!derives_from(task, k, c))
            continue;
        char *values = buffers->arena + round_up(places * items.stride, ARENA_ALIGNMENT);
        mask = items;
        if (wanted->mask_column != c)
            TRY(read_items(task, wanted->mask_column, part, values + places * key_library_size(wanted),
                           buffers, &mask));
        TRY(key_extract(wanted, values, items, mask, places));
        TRY(move_items(batch, &(transfer){KEY, k, key_library_size(wanted), part, values}));
    }
    return STATUS_OK;
}

status resident_sort(resident_batch *batch, thread_buffers *buffers) {
    const box strip = own_strip(batch);
    const axis_groups *groups = &batch->task->groups;
    library_call *call;
    if (groups->count)
        TRY(holding_write(&batch->held, 0, (const char *)groups->offsets, axis_groups_bytes(groups)));
    TRY(describe(batch->task, &strip, batch->held.bytes, &buffers->library_call, &call));
    call->job.workspace = batch->held.bytes + batch->held.size - batch->workspace_size;
    call->job.workspace_size = batch->workspace_size;
    call->job.threads = batch->threads;
    return library_run_in_place(call, batch->held.place == WAITS_IN_GPU, buffers);
}

status resident_unload(resident_batch *batch, size_t number, const box *part, char *items) {
    return move_items(batch,
                      &(transfer){SORTED, number, resident_item_size(batch->task, number), part, items});
}
