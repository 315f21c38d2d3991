#include "batch/batch.h"

#include "base/stage.h"
#include "batch/keys.h"
#include "batch/library.h"
#include "runtime/threads.h"
#include "task/offsets.h"

size_t arena_column_offset(const sort_task *task, uint64_t count, size_t c) {
    const size_t before = c < task->column_count ? task->columns[c].bytes_before : task->item_bytes;
    return round_up(count * before, ARENA_ALIGNMENT) + c * ARENA_ALIGNMENT;
}

static bool cuts_rows(const sort_task *task) {
    return task->top < task->longest;
}

arena_map batch_lay_out(const sort_task *task, uint64_t elements, uint64_t rows, uint64_t kept) {
    arena_map map = {.elements = elements, .rows = rows, .kept = kept};
    const size_t bounds = task->offsets ? round_up((rows + 1) * sizeof(int64_t), ARENA_ALIGNMENT) : 0;
    map.columns = bounds + round_up(axis_groups_bytes(&task->groups), ARENA_ALIGNMENT);
    for (size_t k = 0; k < task->key_count; k++) {
        map.keys[k] = map.columns;
        if (!key_is_plain(task, &task->keys[k]))
            map.columns += round_up(elements * key_library_size(&task->keys[k]), ARENA_ALIGNMENT);
    }
    for (size_t k = 0; k < task->key_count; k++)
        if (key_is_plain(task, &task->keys[k]))
            map.keys[k] = map.columns + arena_column_offset(task, elements, task->keys[k].column);
    map.columns_end = map.columns + arena_column_offset(task, elements, task->column_count);
    map.sorted_columns =
        cuts_rows(task) || task->row_width || !task_sorts(task) ? map.columns_end : map.columns;
    map.indices =
        map.sorted_columns + (task_sorts(task) ? arena_column_offset(task, kept, task->column_count) : 0);
    map.results = map.indices + round_up(kept * task->index_format.size, ARENA_ALIGNMENT);
    map.kept_bounds = map.results + round_up(kept * task->result_format.size, ARENA_ALIGNMENT);
    map.end = map.kept_bounds + (cuts_rows(task) ? bounds : 0);
    return map;
}

char *batch_column(const sorted_batch *batch, size_t c) {
    return batch->buffers->arena + batch->map.sorted_columns +
           arena_column_offset(batch->task, batch->map.kept, c);
}

char *batch_indices(const sorted_batch *batch) {
    return batch->buffers->arena + batch->map.indices;
}

char *batch_results(const sorted_batch *batch) {
    return batch->buffers->arena + batch->map.results;
}

status batch_read_bounds(const selection *offsets, const batch_extent *rows, uint64_t first_element,
                         int64_t *bounds, buffer *stored, chunk_space *chunks) {
    bounds[0] = 0;
    TRY(offsets_read(offsets, rows->first_row, rows->rows, bounds + 1, stored, chunks));
    for (uint64_t r = 1; r <= rows->rows; r++)
        bounds[r] = (int64_t)((uint64_t)bounds[r] - first_element);
    return STATUS_OK;
}

/* The GPU cannot check them, and the file may have changed since it was surveyed. */
static status check_bounds(const sort_task *task, const batch_extent *rows, const int64_t *bounds) {
    bool sound = bounds[rows->rows] == (int64_t)rows->in.count[0];
    uint64_t kept = 0;
    for (uint64_t r = 0; sound && r < rows->rows; r++) {
        sound = bounds[r] <= bounds[r + 1];
        kept += min_u64((uint64_t)bounds[r + 1] - (uint64_t)bounds[r], task->top);
    }
    if (!sound || (!task->row_width && kept != rows->out.count[0]))
        return fail(STATUS_BAD_INPUT, "the offsets %s changed while they were being read",
                    task->offsets->path);
    return STATUS_OK;
}

static column_items loaded_items(const sort_task *task, const arena_map *map, const thread_buffers *buffers,
                                 size_t c) {
    return (column_items){buffers->arena + map->columns + arena_column_offset(task, map->elements, c),
                          task->columns[c].item_size};
}

typedef struct shared_read {
    const array *from;
    const box *frame;
    char *data;
} shared_read;

static status read_contiguous(void *context, const box *part) {
    const shared_read *shared = context;
    return array_read_into(shared->from, part, shared->frame, shared->data, NULL);
}

static status read_column(const array *from, const box *part, char *items, thread_buffers *buffers) {
    if (from->compute || from->address == NO_ADDRESS || box_volume(part) == 0)
        return array_read(from, part, items, &buffers->chunks);
    IN_STAGE(STAGE_READ);
    return threads_share_box(buffers->batch_threads, part, from->element_size, read_contiguous,
                             &(shared_read){from, part, items});
}

static status load(const sort_task *task, const batch_extent *rows, const arena_map *map,
                   thread_buffers *buffers) {
    if (task->offsets) {
        int64_t *bounds = (int64_t *)buffers->arena;
        TRY(batch_read_bounds(task->offsets, rows, rows->in.start[0], bounds, &buffers->spare,
                              &buffers->chunks));
        TRY(check_bounds(task, rows, bounds));
    } else if (task->groups.count) {
        memcpy(buffers->arena, task->groups.offsets, axis_groups_bytes(&task->groups));
    }
    for (size_t c = 0; c < task->column_count; c++) {
        char *items = buffers->arena + map->columns + arena_column_offset(task, map->elements, c);
        const box part = box_complete(&rows->in, &task->columns[c].data.extent);
        TRY(read_column(&task->columns[c].data, &part, items, buffers));
    }
    for (size_t k = 0; k < task->key_count; k++) {
        const key *wanted = &task->keys[k];
        if (!key_is_plain(task, wanted))
            TRY(key_extract(wanted, buffers->arena + map->keys[k],
                            loaded_items(task, map, buffers, wanted->column),
                            loaded_items(task, map, buffers, wanted->mask_column), map->elements));
    }
    return STATUS_OK;
}

static rowsort_type index_type(const number_format *format) {
    if (format->size <= 2 && format->size > 0)
        return format->size == 1 ? ROWSORT_UINT8 : ROWSORT_UINT16;
    return format->size == 8 ? ROWSORT_INT64 : ROWSORT_INT32;
}

rowsort_type batch_result_type(const sort_task *task) {
    const number_format *format = &task->result_format;
    if (format->kind != NUMBER_FLOAT)
        return format->kind == NUMBER_SIGNED ? ROWSORT_INT64 : ROWSORT_UINT64;
    return format->size == sizeof(float) ? ROWSORT_FLOAT32 : ROWSORT_FLOAT64;
}

static void describe_results(const sort_task *task, const arena_map *map, library_call *call) {
    rowsort_job *job = &call->job;
    for (size_t k = 0; k < task->key_count; k++)
        library_add_key(call, &task->keys[k], call->arena + map->keys[k], NULL);
    job->results = call->arena + map->results;
    job->result_type = batch_result_type(task);
    if (task->groups.count) {
        job->group_count = task->groups.count;
        job->group_offsets = (const int64_t *)call->arena;
        job->group_places = job->group_offsets + job->group_count + 1;
        job->longest_group = task->groups.longest;
        job->window = task->quantile_count ? task->groups.window : 0;
    }
    if (task->operation == ROWSORT_RANKS) {
        job->operation = ROWSORT_RANKS;
        job->ties = task->ties;
    } else {
        library_ask_quantiles(call, task);
    }
}

void batch_describe(const sort_task *task, const arena_map *map, uint64_t length, uint64_t inner,
                    library_call *call) {
    char *base = call->arena;
    rowsort_job *job = &call->job;
    call->traffic = (gpu_traffic){map->columns_end, map->sorted_columns, map->kept_bounds};
    job->row_count = map->rows - map->skipped_rows;
    if (task->offsets) {
        job->offsets = (const int64_t *)base + map->skipped_rows;
        job->element_count = map->elements;
    } else {
        job->row_length = length;
        job->inner = inner;
    }
    if (!task_sorts(task)) {
        describe_results(task, map, call);
        return;
    }
    if (cuts_rows(task)) {
        job->operation = ROWSORT_TOP_K;
        job->k = task->offsets ? task->top : min_u64(task->top, length);
        job->output_offsets = task->offsets ? (int64_t *)(base + map->kept_bounds) : NULL;
    }
    job->indices = task->index_format.size ? base + map->indices : NULL;
    job->index_type = index_type(&task->index_format);
    for (size_t k = 0; k < task->key_count; k++) {
        const key *wanted = &task->keys[k];
        char *sorted = base + map->sorted_columns + arena_column_offset(task, map->kept, wanted->column);
        library_add_key(call, wanted, base + map->keys[k], key_is_plain(task, wanted) ? sorted : NULL);
    }
    for (size_t c = 0; c < task->column_count; c++) {
        char *sorted = base + map->sorted_columns + arena_column_offset(task, map->kept, c);
        bool is_field = task->columns[c].item_size > 0;
        for (size_t k = 0; k < task->key_count; k++)
            is_field &= call->keys[k].output != sorted;
        if (is_field)
            library_add_field(call, base + map->columns + arena_column_offset(task, map->elements, c), sorted,
                              task->columns[c].item_size);
    }
}

static bool lacks_gap_value(const sort_task *task) {
    return task->result_format.size && task->result_format.kind != NUMBER_FLOAT &&
           !key_has_gap_value(&task->keys[0]);
}

static status refuse_empty_row(const sort_task *task) {
    return fail(STATUS_BAD_INPUT,
                "a row of %s has no values, and its type has no NaN to give as a quantile; use a "
                "--quantile-method that interpolates%s",
                task->keys[0].value.path, task->keys[0].meaning.mask ? "" : ", or name a gap with --missing");
}

static bool has_empty_row(const sorted_batch *batch) {
    const int64_t *bounds = (const int64_t *)batch->buffers->arena;
    for (uint64_t row = batch->map.skipped_rows; batch->task->offsets && row < batch->map.rows; row++)
        if (bounds[row] == bounds[row + 1])
            return true;
    return batch->map.elements == 0 && batch->map.kept > 0;
}

status batch_check_quantiles(const sorted_batch *batch) {
    const sort_task *task = batch->task;
    if (!lacks_gap_value(task) || !task->keys[0].meaning.mask)
        return STATUS_OK;
    uint64_t gaps[ROWSORT_MAX_GAPS];
    key_describe(&task->keys[0], gaps);
    const uint64_t *results = (const uint64_t *)batch_results(batch);
    for (uint64_t i = 0, count = box_volume(&batch->rows.out); i < count; i++)
        if (results[i] == gaps[0])
            return refuse_empty_row(task);
    return STATUS_OK;
}

static status run_library(const sorted_batch *batch) {
    const sort_task *task = batch->task;
    const box *in = &batch->rows.in;
    library_call *call;
    TRY(library_begin(&batch->buffers->library_call, batch->buffers->arena,
                      task->column_count + task->quantile_count, &call));
    batch_describe(task, &batch->map, task->shape.count[task->axis],
                   product(in->count, task->axis + 1, in->dims), call);
    return library_run(call, batch->buffers);
}

status batch_sort(const sort_task *task, const batch_extent *rows, thread_buffers *buffers,
                  sorted_batch *sorted) {
    const uint64_t elements = box_volume(&rows->in);
    /* The library wants room for packed rows without knowing their lengths, which it cannot on the GPU. */
    arena_map map = batch_lay_out(task, elements, rows->rows,
                                  kept_places(task->row_width, task->top, elements, rows->rows));
    map.skipped_rows = task->offsets && task->row_width ? rows->rows - rows->out.count[0] : 0;
    *sorted = (sorted_batch){task, *rows, map, buffers};
    TRY(load(task, rows, &map, buffers));
    if (lacks_gap_value(task) && has_empty_row(sorted))
        return refuse_empty_row(task);
    if (elements > 0)
        TRY(run_library(sorted));
    else if (task->quantile_count)
        copy_items(batch_results(sorted), task->result_format.size, task->no_quantile, 0, map.kept,
                   task->result_format.size);
    if (task->pads)
        batch_pad(sorted);
    return STATUS_OK;
}

status batch_memory(const sort_task *task, const sort_schedule *schedule, int batch_threads,
                    memory_needs *needs) {
    SCOPED_BUFFER(space);
    const uint64_t elements = schedule->most_elements, rows = schedule->most_rows;
    const arena_map map =
        batch_lay_out(task, elements, rows, kept_places(task->row_width, task->top, elements, rows));
    size_t workspace = 0;
    if (elements > 0) {
        library_call *call;
        TRY(library_begin(&space, NULL, task->column_count + task->quantile_count, &call));
        batch_describe(task, &map, task->shape.count[task->axis], schedule->most_inner, call);
        TRY(library_cpu_workspace(call, batch_threads, &workspace));
    }
    memory_need_arena(needs, map.end, elements, workspace);
    if (task->offsets)
        needs->spare = max_u64(needs->spare, rows * task->offsets->data.element_size);
    return STATUS_OK;
}
