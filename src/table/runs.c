/* Sorts one stretch of a bundle's rows, and stores it as a run of level 0. */
#include "base/stage.h"
#include "batch/keys.h"
#include "table/segment.h"
#include "table/table.h"

enum { BYTES_IN_CACHE = 16 << 10 };

/* The arena holds the keys and their order, then the columns that are not keys already, then room for
 * writing. */
typedef struct run_map {
    const sort_task *task;
    char *arena;
    key_order order;
    uint64_t elements;
    size_t columns, space, end;
} run_map;

static run_map lay_out(const sort_task *task, const long_row_set *set, uint64_t outer, uint64_t length,
                       uint64_t inner) {
    run_map map = {.task = task,
                   .order = order_lay_out(task, outer, length, inner, min_u64(length, task->top)),
                   .elements = outer * length * inner};
    map.columns = map.order.end;
    const size_t skipped = task->keys[0].column == 0 && key_is_plain(task, &task->keys[0])
                               ? arena_column_offset(task, map.elements, 1)
                               : 0;
    map.space = map.columns + arena_column_offset(task, map.elements, task->column_count) - skipped;
    map.end = map.space + segment_write_bytes(task, set);
    return map;
}

/* Counted back from the end, since a first column that is a plain key is read straight into the keys. */
static char *column_start(const run_map *map, size_t c) {
    const sort_task *task = map->task;
    if (c == 0 && task->keys[0].column == 0 && key_is_plain(task, &task->keys[0]))
        return map->arena + map->order.keys[0];
    return map->arena + map->space - arena_column_offset(task, map->elements, task->column_count) +
           arena_column_offset(task, map->elements, c);
}

static column_items items_of(const run_map *map, size_t c) {
    return (column_items){column_start(map, c), map->task->columns[c].item_size};
}

static status load(const run_map *map, const box *area, chunk_space *chunks) {
    const sort_task *task = map->task;
    for (size_t c = 0; c < task->column_count; c++) {
        const box part = box_complete(area, &task->columns[c].data.extent);
        TRY(array_read(&task->columns[c].data, &part, column_start(map, c), chunks));
    }
    for (size_t k = 0; k < task->key_count; k++) {
        const size_t c = task->keys[k].column;
        char *values = map->arena + map->order.keys[k];
        if (values != column_start(map, c))
            TRY(key_extract(&task->keys[k], values, items_of(map, c),
                            items_of(map, task->keys[k].mask_column), map->elements));
    }
    return STATUS_OK;
}

/* Puts each place's items side by side, since fetching one record costs fewer cache misses than fetching each
 * of its items. */
static status join_columns(const run_map *map, buffer *spare, strided_items *joined) {
    IN_STAGE(STAGE_ARRANGE);
    const sort_task *task = map->task;
    const size_t size = task->item_bytes;
    *joined = (strided_items){column_start(map, 0), size, size};
    if (task->column_count == 1)
        return STATUS_OK;
    TRY(buffer_reserve(spare, map->elements * size));
    joined->data = spare->data;
    const uint64_t at_once = divide_up(BYTES_IN_CACHE, size);
    for (uint64_t first = 0; first < map->elements; first += at_once) {
        for (size_t c = 0; c < task->column_count; c++) {
            const size_t item = task->columns[c].item_size;
            copy_items(joined->data + first * size + task->columns[c].bytes_before, size,
                       column_start(map, c) + first * item, item, min_u64(at_once, map->elements - first),
                       item);
        }
    }
    return STATUS_OK;
}

typedef struct run_source {
    const sort_task *task;
    strided_items items;
    uint64_t first_position;
} run_source;

static void gather_records(const segment_source *source, uint64_t first, uint64_t count, char *records) {
    const run_source *run = source->context;
    const size_t size = record_size(run->task), index_size = run->task->index_format.size;
    order_gather(&source->row, first, count, &run->items, records, size);
    if (index_size)
        order_positions(&source->row, first, count, run->first_position,
                        &(strided_items){records + size - index_size, size, index_size});
}

status table_make_run(run_store *store, uint64_t item, thread_buffers *buffers) {
    const sort_task *task = store->task;
    const spill_place place = spill_place_of(task, store->set, SPILL_SEGMENTS, 0, item);
    const row_bundle *bundle = &place.bundle;
    const uint64_t first = place.run * store->set->geometry.run;
    box area = bundle->area;
    area.start[task->axis] += first;
    area.count[task->axis] = min_u64(store->set->geometry.run, bundle->rows->length - first);
    run_map map = lay_out(task, store->set, bundle->outer, area.count[task->axis], bundle->inner);
    map.arena = buffers->arena;
    TRY(load(&map, &area, &buffers->chunks));
    TRY(order_sort(task, &map.order, buffers));

    run_source run = {.task = task, .first_position = first};
    TRY(join_columns(&map, &buffers->spare, &run.items));
    for (uint64_t row = 0; row < bundle->outer * bundle->inner; row++) {
        TRY(stop_check());
        const segment_lists lists = segment_layout(task, store->set, 0, &place, row);
        const segment_source source = {&map.order, order_row(task, &map.order, map.arena, row, 0),
                                       gather_records, &run};
        TRY(segment_write(store, 0, &lists, &source, map.arena, map.arena + map.space));
    }
    return STATUS_OK;
}

status table_run_memory(const sort_task *task, const long_row_set *set, int batch_threads,
                        memory_needs *needs) {
    const uint64_t outer = product(set->geometry.sides, 0, task->axis);
    const run_map map =
        lay_out(task, set, outer, min_u64(set->geometry.run, task->longest), set->width / outer);
    size_t workspace;
    TRY(order_cpu_workspace(task, &map.order, batch_threads, &workspace));
    memory_need_arena(needs, map.end, map.elements, workspace);
    if (task->column_count > 1)
        needs->spare = max_u64(needs->spare, map.elements * task->item_bytes);
    return STATUS_OK;
}
