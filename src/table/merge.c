/* Makes a slab from the blocks that its cuts name: as a segment of the next level, or as a batch of the
 * output. */
#include "base/stage.h"
#include "batch/keys.h"
#include "table/segment.h"
#include "table/table.h"

enum { RECORDS_IN_CACHE = 512 }; /* that all columns take their part of in turn */

/* One row of a slab, and the surplus around it. The records are in the spare buffer, and their keys in the
 * arena. */
typedef struct merged_row {
    key_order order;
    char *records;
    size_t record_size;
    sorted_row row; /* from the slab's first place on */
} merged_row;

/* The most records that a slab of runs at this level reads. */
static uint64_t most_records(const sort_task *task, const long_row_set *set, int level) {
    const row_class longest = {.length = task->longest};
    const uint64_t runs = merged_run_count(set, &longest, level, 0), block = set->geometry.block;
    /* Blocks of one record are cut exactly. */
    const uint64_t surplus = block > 1 ? 2 * (runs + 1) * block : 0;
    return min_u64(slab_reach(set, level) + surplus, runs * run_length(task, set, &longest, level, 0));
}

static key_order lay_out(const sort_task *task, uint64_t records) {
    return order_lay_out(task, 1, records, 1, records);
}

/* Adds the blocks from `first` up to `end` of one run, segment by segment. */
static status add_ranges(const run_store *store, int level, spill_place segment, uint64_t row, uint64_t first,
                         uint64_t end, buffer *ranges, size_t *count) {
    const long_row_set *set = store->set;
    const uint64_t per_segment = divide_up(segment_length(set, level), set->geometry.block);
    end = min_u64(end, divide_up(run_length(store->task, set, segment.bundle.rows, level, segment.run),
                                 set->geometry.block));
    while (first < end) {
        segment.number = first / per_segment;
        const uint64_t base = segment.number * per_segment, next = min_u64(end, base + per_segment);
        if ((*count + 1) * sizeof(block_range) > ranges->capacity)
            TRY(buffer_reserve(ranges, 2 * (*count + 1) * sizeof(block_range)));
        ((block_range *)ranges->data)[(*count)++] = (block_range){
            segment_layout(store->task, set, level, &segment, row).records, first - base, next - base};
        first = next;
    }
    return STATUS_OK;
}

/* Reads the slab's blocks into the spare buffer. `skipped` counts the records that lie before them. */
static status read_blocks(run_store *store, int level, const spill_place *cuts, uint64_t slab, buffer *spare,
                          uint64_t *records, uint64_t *skipped) {
    SCOPED_BUFFER(bounds);
    SCOPED_BUFFER(ranges);
    const long_row_set *set = store->set;
    const uint64_t within = slab % slabs_in_share(set);
    spill_place share = *cuts;
    share.number += slab / slabs_in_share(set) * set->width;
    const block_range both = {cuts_layout(store->task, set, level, &share), 2 * within, 2 * within + 2};
    uint64_t entries;
    TRY(buffer_reserve(&bounds, block_range_size(&both)));
    TRY(store_read(store, spill_area_of(SPILL_CUTS, level), &both, 1, bounds.data, &entries));
    const uint64_t runs = both.list.entry_size / sizeof(uint64_t), *first = (const uint64_t *)bounds.data,
                   *end = first + runs;
    size_t count = 0, bytes = 0;
    *skipped = 0;
    spill_place segment = *cuts;
    for (uint64_t run = 0; run < runs; run++) {
        *skipped += first[run] * set->geometry.block;
        segment.run = cuts->run * set->geometry.fan_in + run;
        TRY(add_ranges(store, level, segment, cuts->number, first[run], end[run], &ranges, &count));
    }
    for (size_t i = 0; i < count; i++)
        bytes += block_range_size((const block_range *)ranges.data + i);
    TRY(buffer_reserve(spare, bytes));
    return store_read(store, spill_area_of(SPILL_SEGMENTS, level), (const block_range *)ranges.data, count,
                      spare->data, records);
}

static column_items items_of(const sort_task *task, const merged_row *merged, size_t c) {
    return (column_items){merged->records + task->columns[c].bytes_before, merged->record_size};
}

/* Sorts what one row of a slab needs, of which the caller will take `wanted` places. */
static status merge_row(run_store *store, int level, const spill_place *cuts, uint64_t slab, uint64_t wanted,
                        thread_buffers *buffers, merged_row *merged) {
    const sort_task *task = store->task;
    uint64_t records, skipped;
    TRY(stop_check());
    TRY(read_blocks(store, level, cuts, slab, &buffers->spare, &records, &skipped));
    const uint64_t start = slab * store->set->geometry.slab;
    if (skipped > start || skipped + records < start + wanted ||
        records > most_records(task, store->set, level))
        return fail(STATUS_FAILED, "the cuts of the sorted runs do not fit them; this is a fault in rowsort");
    *merged = (merged_row){
        .order = lay_out(task, records), .records = buffers->spare.data, .record_size = record_size(task)};
    for (size_t k = 0; k < task->key_count; k++)
        TRY(key_extract(&task->keys[k], buffers->arena + merged->order.keys[k],
                        items_of(task, merged, task->keys[k].column),
                        items_of(task, merged, task->keys[k].mask_column), records));
    merged->row = order_row(task, &merged->order, buffers->arena, 0, start - skipped);
    return order_sort(task, &merged->order, buffers);
}

static void gather_records(const segment_source *source, uint64_t first, uint64_t count, char *records) {
    const merged_row *merged = source->context;
    const size_t size = merged->record_size;
    order_gather(&source->row, first, count, &(strided_items){merged->records, size, size}, records, size);
}

/* What a slab writes lies in the arena after the largest order. */
static size_t output_start(const sort_task *task, const long_row_set *set, int level) {
    return lay_out(task, most_records(task, set, level)).end;
}

status table_make_merged(run_store *store, int level, uint64_t item, thread_buffers *buffers) {
    const sort_task *task = store->task;
    const spill_place segment = spill_place_of(task, store->set, SPILL_SEGMENTS, level, item);
    char *space = buffers->arena + output_start(task, store->set, level - 1);
    for (uint64_t row = 0; row < segment.bundle.outer * segment.bundle.inner; row++) {
        const spill_place cuts = {segment.bundle, segment.run, row};
        const segment_lists lists = segment_layout(task, store->set, level, &segment, row);
        merged_row merged;
        TRY(merge_row(store, level - 1, &cuts, segment.number, lists.records.entries, buffers, &merged));
        const segment_source source = {&merged.order, merged.row, gather_records, &merged};
        TRY(segment_write(store, level, &lists, &source, buffers->arena, space));
    }
    return STATUS_OK;
}

static arena_map lay_out_batch(const sort_task *task, const long_row_set *set, uint64_t elements) {
    arena_map map = {.kept = elements, .sorted_columns = output_start(task, set, set->levels - 1)};
    map.results = map.indices =
        map.sorted_columns + (task_sorts(task) ? arena_column_offset(task, elements, task->column_count) : 0);
    map.end = map.indices + elements * (task->index_format.size + task->result_format.size);
    return map;
}

/* Spreads a row's records over the batch's columns, where its places are `spacing` items apart from `start`
 * on.
 */
static void scatter_row(const sorted_batch *batch, const merged_row *merged, uint64_t length, uint64_t start,
                        uint64_t spacing) {
    IN_STAGE(STAGE_ARRANGE);
    const sort_task *task = batch->task;
    for (uint64_t first = 0; first < length; first += RECORDS_IN_CACHE) {
        for (size_t c = 0; c <= task->column_count; c++) {
            const bool is_indices = c == task->column_count;
            const size_t size = is_indices ? task->index_format.size : task->columns[c].item_size;
            const size_t offset = is_indices ? merged->record_size - size : task->columns[c].bytes_before;
            char *items = is_indices ? batch_indices(batch) : batch_column(batch, c);
            if (size > 0)
                order_gather(&merged->row, first, min_u64(RECORDS_IN_CACHE, length - first),
                             &(strided_items){merged->records + offset, merged->record_size, size},
                             items + (start + first * spacing) * size, spacing * size);
        }
    }
}

status table_sort_keys(run_store *store, const spill_place *cuts, uint64_t slab, thread_buffers *buffers,
                       sorted_row *row, strided_items *keys) {
    const uint64_t longest = store->set->geometry.slab, length = cuts->bundle.rows->length;
    const size_t size = key_library_size(&store->task->keys[0]);
    merged_row merged;
    TRY(merge_row(store, store->set->levels - 1, cuts, slab, min_u64(longest, length - slab * longest),
                  buffers, &merged));
    *row = merged.row;
    *keys = (strided_items){buffers->arena + merged.order.keys[0], size, size};
    return STATUS_OK;
}

status table_sort_slab(run_store *store, const batch_extent *rows, thread_buffers *buffers,
                       sorted_batch *sorted) {
    const sort_task *task = store->task;
    const long_row_set *set = store->set;
    const row_bundle bundle = long_rows_bundle(task, set, rows->long_rows, rows->bundle);
    *sorted = (sorted_batch){task, *rows, lay_out_batch(task, set, box_volume(&rows->out)), buffers};
    if (task->quantile_count)
        return table_find_quantiles(store, &bundle, sorted);
    const uint64_t length =
        task->row_width ? batch_real_places(sorted, 0) / bundle.inner : rows->out.count[task->axis];
    for (uint64_t row = 0; row < bundle.outer * bundle.inner; row++) {
        /* Only a padded uneven row takes more than one slab. */
        for (uint64_t done = 0, slab = rows->slab; done < length; done += set->last_reach, slab++) {
            const uint64_t count = min_u64(set->last_reach, length - done);
            merged_row merged;
            TRY(merge_row(store, set->levels - 1, &(spill_place){bundle, 0, row}, slab, count, buffers,
                          &merged));
            scatter_row(sorted, &merged, count,
                        (row / bundle.inner * length + done) * bundle.inner + row % bundle.inner,
                        bundle.inner);
        }
    }
    if (task->pads)
        batch_pad(sorted);
    return STATUS_OK;
}

status table_merge_memory(const sort_task *task, const long_row_set *set, int level, int batch_threads,
                          memory_needs *needs) {
    const uint64_t records = most_records(task, set, level);
    const key_order order = lay_out(task, records);
    const uint64_t places =
        task->row_width && (task->offsets || !task_sorts(task)) ? task->row_width : set->last_reach;
    const size_t end = level + 1 == set->levels ? lay_out_batch(task, set, places * set->width).end
                                                : order.end + segment_write_bytes(task, set);
    size_t workspace;
    TRY(order_cpu_workspace(task, &order, batch_threads, &workspace));
    memory_need_arena(needs, end, records, workspace);
    const uint64_t blocks = records / set->geometry.block + set->geometry.fan_in;
    needs->spare = max_u64(needs->spare, records * record_size(task) + blocks * CHECKSUM_SIZE);
    return STATUS_OK;
}
