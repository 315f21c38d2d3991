#include "tiles.h"

#include <string.h>

#include "groups.h"
#include "parallel.h"

/* Each worker takes a range of the tiles, and has an area of the workspace for one tile at a time. */
typedef struct tiling {
    const sort_task *task;
    const cpu_method *method;
    size_t rows; /* in a full tile */
    size_t tile_count;
    size_t workers, threads_per_worker;
    size_t area_size;
} tiling;

/* Hands out the parts of an area. With no area (NULL), it only adds up their sizes. */
typedef struct area_cursor {
    char *area;
    size_t used;
} area_cursor;

static void *take(area_cursor *cursor, size_t count, size_t size) {
    void *part = cursor->area != NULL ? cursor->area + cursor->used : NULL;
    cursor->used += round_up(count * size, SORT_WORKSPACE_ALIGNMENT);
    return part;
}

static void set_row_count(sort_task *tile, size_t rows) {
    tile->job.row_count = rows;
    tile->job.element_count = rows * tile->job.row_length;
    tile->output_count = rows * tile->output_length;
}

/* The task for a full tile, with its buffers in the area. The tile's own workspace follows them. */
static sort_task tile_task(const tiling *plan, area_cursor *cursor) {
    const sort_task *task = plan->task;
    sort_task tile = *task;
    rowsort_job *job = &tile.job;
    job->inner = 1;
    job->threads = (int)plan->threads_per_worker;
    set_row_count(&tile, plan->rows);
    for (sort_key *key = tile.keys; key < tile.keys + job->key_count; key++) {
        void *input = take(cursor, job->element_count, key->width);
        key->input = input;
        if (tile.lone_key && job->operation == ROWSORT_SORT)
            key->output = input;
        else if (key->output != NULL)
            key->output = take(cursor, tile.output_count, key->width);
    }
    rowsort_field *fields = take(cursor, job->field_count, sizeof *fields);
    for (size_t f = 0; f < job->field_count; f++) {
        const size_t size = task->job.fields[f].element_size;
        const void *input = take(cursor, job->element_count, size);
        void *output = take(cursor, tile.output_count, size);
        if (fields != NULL)
            fields[f] = (rowsort_field){sizeof *fields, input, output, size};
    }
    job->fields = fields;
    job->field_count = fields != NULL ? job->field_count : 0;
    if (job->indices != NULL)
        job->indices = take(cursor, tile.output_count, rowsort_type_size(job->index_type));
    if (job->operation == ROWSORT_QUANTILES || job->operation == ROWSORT_RANKS)
        job->results = take(cursor, tile.output_count, rowsort_type_size(job->result_type));
    job->workspace = take(cursor, 0, 0);
    return tile;
}

static size_t rows_of_tile(const sort_task *task) {
    const bool has_long_rows = task->job.row_length > LONGEST_ROW_OF_WIDE_TILE;
    size_t widest = 1;
    for (size_t c = 0; c < column_count(task); c++)
        widest = larger(widest, rowsort_task_column(task, c).element_size);
    const size_t neighbours = (has_long_rows ? CACHE_LINE : TILE_WIDTH) / widest;
    const size_t longest = larger(task->job.row_length, task->output_length);
    const size_t in_batch = BATCH_CAPACITY / longest / (1 + widest / WIDEST_SLICE);
    /* Rows that are not neighbours share no cache line, so nothing is gained by taking them together. */
    const size_t rows =
        larger(smaller(neighbours, task->job.inner), in_batch - in_batch % BATCH_ROW_MULTIPLE);
    return larger(smaller(rows, task->job.row_count), 1);
}

static tiling plan_tiles(const sort_task *task) {
    const rowsort_job *job = &task->job;
    const size_t threads = threads_for(job->element_count, (size_t)job->threads);
    tiling plan = {.task = task, .rows = rows_of_tile(task)};
    plan.tile_count = (job->row_count + plan.rows - 1) / plan.rows;
    /* Threads share a tile of long rows, so that the workspace for each thread does not grow with them. */
    const size_t threads_per_tile = threads_for(job->row_length, threads);
    plan.workers = larger(smaller(threads / threads_per_tile, plan.tile_count), 1);
    plan.threads_per_worker = threads / plan.workers;

    area_cursor cursor = {NULL, 0};
    const sort_task tile = tile_task(&plan, &cursor);
    plan.area_size = cursor.used + round_up(rowsort_cpu_rows_workspace(&tile), SORT_WORKSPACE_ALIGNMENT);
    return plan;
}

/* Inlined with a constant size, each memcpy becomes a load and a store. */
static inline __attribute__((always_inline)) void copy_elements(tile_copy copy, size_t size) {
    enum { BLOCK = 8 }; /* few enough lines to stay in the cache, whatever the step between them */
    const size_t block = copy.array_step <= CACHE_LINE ? 32 * BLOCK : BLOCK;
    for (size_t first = 0; first < copy.length; first += block) {
        const size_t end = smaller(first + block, copy.length);
        for (size_t row = 0; row < copy.row_count; row++) {
            char *in_array = copy.array + row * size, *in_tile = copy.tile + row * copy.tile_step;
            if (copy.into_array)
                for (size_t i = first; i < end; i++)
                    memcpy(in_array + i * copy.array_step, in_tile + i * size, size);
            else
                for (size_t i = first; i < end; i++)
                    memcpy(in_tile + i * size, in_array + i * copy.array_step, size);
        }
    }
}

static void copy_neighbours(const cpu_method *method, tile_copy copy) {
    switch (copy.element_size) {
    case 1:
        copy_elements(copy, 1);
        break;
    case 2:
        copy_elements(copy, 2);
        break;
    case 4:
        if (!method->narrow->transpose_tile(&copy))
            copy_elements(copy, 4);
        break;
    case 8:
        if (!method->wide->transpose_tile(&copy))
            copy_elements(copy, 8);
        break;
    default:
        copy_elements(copy, copy.element_size);
    }
}

/* One buffer's copy for one tile. Threads take equal parts of the rows' length. */
typedef struct buffer_copy {
    const tiling *plan;
    size_t first_row, row_count;
    tile_copy whole; /* its array is the buffer's start, and its row_count is not set */
    size_t threads;
} buffer_copy;

static void copy_part(void *context, size_t part) {
    const buffer_copy *buffer = context;
    const tile_copy *whole = &buffer->whole;
    const size_t inner = buffer->plan->task->job.inner, size = whole->element_size;
    const size_t first = part_start(whole->length, part, buffer->threads);
    tile_copy copy = *whole;
    copy.length = part_start(whole->length, part + 1, buffer->threads) - first;
    /* A tile may span several places of the outer axis. */
    size_t outer = buffer->first_row / inner, neighbour = buffer->first_row % inner;
    for (size_t done = 0; done < buffer->row_count; done += copy.row_count, outer++, neighbour = 0) {
        copy.row_count = smaller(inner - neighbour, buffer->row_count - done);
        copy.array = whole->array + (outer * whole->length + first) * whole->array_step + neighbour * size;
        copy.tile = whole->tile + done * whole->tile_step + first * size;
        copy_neighbours(buffer->plan->method, copy);
    }
}

static void copy_buffer(buffer_copy buffer, const void *array, const void *tile, size_t size,
                        bool is_output) {
    const sort_task *task = buffer.plan->task;
    const size_t length = is_output ? task->output_length : task->job.row_length;
    if (array == NULL || length == 0)
        return;
    buffer.whole = (tile_copy){.array = (char *)array,
                               .tile = (char *)tile,
                               .array_step = task->job.inner * size,
                               .tile_step = length * size,
                               .length = length,
                               .element_size = size,
                               .into_array = is_output};
    buffer.threads = threads_for(buffer.row_count * length, buffer.plan->threads_per_worker);
    rowsort_cpu_run_parts(buffer.threads, copy_part, &buffer);
}

static void run_tile(const tiling *plan, const sort_task *tile, size_t first_row) {
    const sort_task *task = plan->task;
    const rowsort_job *job = &task->job;
    const buffer_copy rows = {.plan = plan, .first_row = first_row, .row_count = tile->job.row_count};
    for (size_t c = 0; c < column_count(task); c++) {
        const rowsort_field column = rowsort_task_column(task, c);
        copy_buffer(rows, column.input, rowsort_task_column(tile, c).input, column.element_size, false);
    }
    rowsort_cpu_run_rows(plan->method, tile);
    for (size_t c = 0; c < column_count(task); c++) {
        const rowsort_field column = rowsort_task_column(task, c);
        copy_buffer(rows, column.output, rowsort_task_column(tile, c).output, column.element_size, true);
    }
    copy_buffer(rows, job->indices, tile->job.indices, rowsort_type_size(job->index_type), true);
    copy_buffer(rows, job->results, tile->job.results, rowsort_type_size(job->result_type), true);
}

static void run_worker(void *context, size_t worker) {
    const tiling *plan = context;
    const rowsort_job *job = &plan->task->job;
    sort_task tile = tile_task(plan, &(area_cursor){(char *)job->workspace + worker * plan->area_size, 0});
    const size_t end = part_start(plan->tile_count, worker + 1, plan->workers);
    for (size_t number = part_start(plan->tile_count, worker, plan->workers); number < end; number++) {
        const size_t first_row = number * plan->rows;
        set_row_count(&tile, smaller(plan->rows, job->row_count - first_row));
        run_tile(plan, &tile, first_row);
    }
}

size_t rowsort_cpu_tiles_workspace(const sort_task *task) {
    const tiling plan = plan_tiles(task);
    return plan.workers * plan.area_size;
}

void rowsort_cpu_run_tiles(const cpu_method *method, const sort_task *task) {
    tiling plan = plan_tiles(task);
    plan.method = method;
    rowsort_cpu_run_parts(plan.workers, run_worker, &plan);
}
