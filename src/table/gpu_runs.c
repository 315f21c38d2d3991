/* Makes a run that is as long as the GPU holds. It is a resident batch, which all of a rank's threads fill,
 * and then turn into the run's records. */
#include "base/stage.h"
#include "batch/keys.h"
#include "batch/resident.h"
#include "runtime/threads.h"
#include "table/segment.h"
#include "table/table.h"

enum { LOADED_AT_ONCE = 4 << 20, RECORDS_IN_CACHE = 512 };

typedef struct run_maker {
    run_store *store;
    thread_buffers *buffers; /* of all the threads */
    size_t arena_size;
    resident_batch batch;
    segment_lists lists;
    _Atomic uint64_t next;
} run_maker;

/* In whole chunks, as far as the run begins with one. */
static uint64_t places_per_load(const sort_task *task, const long_row_set *set, size_t c) {
    const array *data = &task->columns[c].data;
    const uint64_t chunk =
        data->storage == STORAGE_CHUNKED ? min_u64(data->chunk[0], task->shape.count[0]) : 1;
    const uint64_t bytes = max_u64(min_u64(LOADED_AT_ONCE, set->geometry.slab * element_weight(task)),
                                   2 * data->source_chunk_bytes);
    return round_up(divide_up(bytes, max_u64(1, resident_load_bytes(task, c))), chunk);
}

/* A piece of the sorted run has the blocks of one block of samples. */
static uint64_t piece_records(const long_row_set *set) {
    return SAMPLES_PER_BLOCK * set->geometry.block;
}

/* A piece's columns and indices come first in the arena, and then its records, a few blocks at a time. */
static size_t records_offset(const sort_task *task, const long_row_set *set) {
    return arena_column_offset(task, piece_records(set), task->column_count) +
           round_up(piece_records(set) * task->index_format.size, ARENA_ALIGNMENT);
}

static size_t arena_size(const sort_task *task, const long_row_set *set) {
    size_t size = records_offset(task, set) + segment_write_bytes(task, set);
    for (size_t c = 0; c < task->column_count; c++)
        size = max_u64(size, places_per_load(task, set, c) * resident_load_bytes(task, c) + ARENA_ALIGNMENT);
    return size;
}

void table_gpu_run_memory(const sort_task *task, const long_row_set *set, memory_needs *needs) {
    needs->chunk_arena = max_u64(needs->chunk_arena, arena_size(task, set));
}

static status prepare_thread(const run_maker *maker, thread_buffers *buffers) {
    TRY(buffers_reserve(buffers, maker->arena_size));
    buffers_pin(buffers);
    return STATUS_OK;
}

static status load(void *context, int thread) {
    run_maker *maker = context;
    const sort_task *task = maker->store->task;
    const box *area = &maker->batch.area;
    TRY(prepare_thread(maker, &maker->buffers[thread]));
    uint64_t turn = maker->next++, first_turn = 0;
    for (size_t c = 0; c < task->column_count; c++) {
        const uint64_t places = places_per_load(task, maker->store->set, c);
        const box tiles = box_tiles(area, &places);
        for (; turn < first_turn + tiles.count[0]; turn = maker->next++) {
            const box tile = box_tile(&tiles, &places, turn - first_turn), part = box_intersect(&tile, area);
            TRY(stop_check());
            TRY(resident_load(&maker->batch, c, &part, &maker->buffers[thread]));
        }
        first_turn += tiles.count[0];
    }
    return STATUS_OK;
}

/* A piece of the sorted run, as columns in a thread's arena. */
typedef struct sorted_piece {
    const sort_task *task;
    char *arena;
    uint64_t first, capacity; /* its first place in the run, and the places that each column has room for */
    uint64_t first_position;
} sorted_piece;

static char *items_of(const sorted_piece *sorted, size_t c) {
    return sorted->arena + arena_column_offset(sorted->task, sorted->capacity, c);
}

static void join_records(const void *context, uint64_t first, uint64_t count, char *records) {
    const sorted_piece *sorted = context;
    const sort_task *task = sorted->task;
    const size_t size = record_size(task), index_size = task->index_format.size;
    first -= sorted->first;
    for (uint64_t done = 0; done < count; done += RECORDS_IN_CACHE)
        for (size_t c = 0; c < task->column_count; c++) {
            const size_t item = task->columns[c].item_size;
            copy_items(records + done * size + task->columns[c].bytes_before, size,
                       items_of(sorted, c) + (first + done) * item, item,
                       min_u64(RECORDS_IN_CACHE, count - done), item);
        }
    for (uint64_t i = 0; index_size && i < count; i++) { /* little-endian, as in order_positions */
        uint64_t position = 0;
        memcpy(&position, items_of(sorted, RESIDENT_INDICES(task)) + (first + i) * index_size, index_size);
        position += sorted->first_position;
        memcpy(records + (i + 1) * size - index_size, &position, index_size);
    }
}

static status sample_piece(const sorted_piece *sorted, uint64_t block, uint64_t count, uint64_t *codes) {
    const sort_task *task = sorted->task;
    for (size_t k = 0; k < task->key_count; k++) {
        const key *wanted = &task->keys[k];
        const size_t size = task->columns[wanted->column].item_size,
                     mask_size = task->columns[wanted->mask_column].item_size;
        uint64_t values[SAMPLES_PER_BLOCK];
        TRY(key_extract(wanted, (char *)values,
                        (column_items){items_of(sorted, wanted->column) + (block - 1) * size, block * size},
                        (column_items){items_of(sorted, wanted->mask_column) + (block - 1) * mask_size,
                                       block * mask_size},
                        count));
        segment_code_samples(task, k, (const char *)values, count, codes);
    }
    return STATUS_OK;
}

static status store_piece(run_maker *maker, uint64_t number, char *arena) {
    const sort_task *task = maker->store->task;
    const long_row_set *set = maker->store->set;
    const sorted_piece sorted = {task, arena, number * piece_records(set), piece_records(set),
                                 maker->batch.area.start[0]};
    const box part = {
        1, {sorted.first}, {min_u64(sorted.capacity, maker->lists.records.entries - sorted.first)}};
    uint64_t codes[SAMPLES_PER_BLOCK * ROWSORT_MAX_KEYS + 1]; /* the last is for their checksum */
    for (size_t c = 0; c <= RESIDENT_INDICES(task); c++)
        TRY(resident_unload(&maker->batch, c, &part, items_of(&sorted, c)));
    const uint64_t first_block = number * SAMPLES_PER_BLOCK;
    const block_range blocks = {maker->lists.records, first_block,
                                first_block + divide_up(part.count[0], set->geometry.block)};
    TRY(segment_write_blocks(maker->store, 0, &blocks, join_records, &sorted,
                             arena + records_offset(task, set)));
    if (number >= block_count(&maker->lists.samples))
        return STATUS_OK;
    TRY(sample_piece(&sorted, set->geometry.block,
                     min_u64(SAMPLES_PER_BLOCK, maker->lists.samples.entries - first_block), codes));
    return store_write(maker->store, spill_area_of(SPILL_SEGMENTS, 0),
                       &(block_range){maker->lists.samples, number, number + 1}, (char *)codes);
}

static status store_pieces(void *context, int thread) {
    run_maker *maker = context;
    TRY(prepare_thread(maker, &maker->buffers[thread]));
    for (uint64_t number;
         (number = maker->next++) * piece_records(maker->store->set) < maker->lists.records.entries;) {
        TRY(stop_check());
        TRY(store_piece(maker, number, maker->buffers[thread].arena));
    }
    return STATUS_OK;
}

static status make_run(run_maker *maker, int threads) {
    TRY(resident_create(&maker->batch, WAITS_IN_GPU));
    TRY(threads_share(threads, load, maker));
    TRY(resident_sort(&maker->batch, maker->buffers));
    maker->next = 0;
    return threads_share(threads, store_pieces, maker);
}

status table_make_gpu_run(run_store *store, uint64_t item, thread_buffers *buffers, int threads) {
    const sort_task *task = store->task;
    const spill_place place = spill_place_of(task, store->set, SPILL_SEGMENTS, 0, item);
    const uint64_t first = place.run * store->set->geometry.run;
    const box area = {1, {first}, {min_u64(store->set->geometry.run, task->shape.count[0] - first)}};
    run_maker maker = {store,
                       buffers,
                       arena_size(task, store->set),
                       {task, area, .ranks = 1},
                       .lists = segment_layout(task, store->set, 0, &place, 0)};
    const status outcome = make_run(&maker, threads);
    holding_free(&maker.batch.held);
    return outcome;
}
