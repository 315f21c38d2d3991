#include "shares.h"

#include <stdatomic.h>

#include "move.h"
#include "parallel.h"
#include "ranks.h"
#include "top_k.h"

_Static_assert(BATCH_CAPACITY <= UINT16_MAX, "row_starts holds 16-bit positions");

/* The workspace has an area for each thread's batches, and then one for rows too long for a batch. Each
 * holds all its words and then all its scratch. A batch area ends with its row starts. */
typedef struct workspace_layout {
    size_t word_size, scratch_size; /* bytes per element */
    size_t batch_capacity;
    size_t batch_area_size;
    size_t long_capacity;
    size_t long_row_capacity; /* what one of the even rows takes of long_capacity */
    bool has_row_starts;
} workspace_layout;

typedef struct shared_work {
    const sort_task *task;
    size_t first, count; /* the elements that lie in rows */
    size_t threads;
    const cpu_method *method;
    workspace_layout layout;
    atomic_size_t bad_row;
} shared_work;

static workspace_layout plan_workspace(const sort_task *task, size_t threads) {
    const rowsort_job *job = &task->job;
    const size_t key_width = task->keys[0].width;
    workspace_layout layout = {0};
    if (job->operation == ROWSORT_QUANTILES) {
        layout.word_size = larger(key_width, sizeof(int32_t));
    } else if (job->operation == ROWSORT_TOP_K) {
        layout.word_size = sizeof(int64_t);
        layout.scratch_size = larger(key_width, sizeof(int32_t));
    } else if (task->lone_key) {
        layout.word_size = key_width < sizeof(int32_t) ? sizeof(int32_t) : 0;
    } else {
        layout.word_size = sizeof(int64_t);
        layout.scratch_size = round_up(larger(key_width, rowsort_cpu_move_scratch(task)), key_width);
    }
    layout.has_row_starts = layout.scratch_size != 0;
    if (job->row_length <= BATCH_CAPACITY) {
        layout.batch_capacity =
            round_up(smaller(job->element_count, BATCH_CAPACITY), SORT_WORKSPACE_ALIGNMENT);
        layout.batch_area_size = layout.batch_capacity * (layout.word_size + layout.scratch_size);
        if (layout.has_row_starts)
            layout.batch_area_size += round_up((layout.batch_capacity + ROW_STARTS_SLACK) * sizeof(uint16_t),
                                               SORT_WORKSPACE_ALIGNMENT);
    }
    /* Without reading the offsets we must allow for one row that holds everything. */
    const size_t longest = job->offsets != NULL ? job->element_count : job->row_length;
    if (longest <= BATCH_CAPACITY)
        return layout;
    layout.long_row_capacity =
        job->operation == ROWSORT_TOP_K ? rowsort_cpu_top_k_capacity(task) : job->row_length;
    layout.long_capacity =
        job->offsets != NULL ? longest : layout.long_row_capacity * smaller(threads, job->row_count);
    return layout;
}

static size_t planned_threads(const sort_task *task) {
    return threads_for(task->job.element_count, (size_t)task->job.threads);
}

static void start_work(shared_work *work, const sort_task *task) {
    work->task = task;
    work->first = row_start(&task->job, 0);
    work->count = row_start(&task->job, task->job.row_count) - work->first;
    work->threads = threads_for(work->count, planned_threads(task));
}

/* A thread's share is the rows that start in its part of the elements. The last also has any empty rows at
 * the end. */
static size_t first_row_of_share(const shared_work *work, size_t share) {
    if (share == work->threads)
        return work->task->job.row_count;
    const size_t element = work->first + part_start(work->count, share, work->threads);
    size_t low = 0, high = work->task->job.row_count;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (row_start(&work->task->job, middle) < element)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static row_batch next_batch(const sort_task *task, size_t first_row, size_t end_of_share) {
    const rowsort_job *job = &task->job;
    row_batch batch = {
        .task = task, .first_row = first_row, .first = row_start(job, first_row), .threads = 1};
    batch.longest = row_length(job, first_row);
    if (job->offsets == NULL) {
        size_t rows = larger(BATCH_CAPACITY / larger(job->row_length, 1), 1);
        rows -= rows > BATCH_ROW_MULTIPLE ? rows % BATCH_ROW_MULTIPLE : 0;
        batch.end_row = smaller(first_row + rows, end_of_share);
    } else {
        size_t row = first_row + 1;
        for (; row < end_of_share && row_start(job, row + 1) - batch.first <= BATCH_CAPACITY; row++)
            batch.longest = larger(batch.longest, row_length(job, row));
        batch.end_row = row;
    }
    batch.count = row_start(job, batch.end_row) - batch.first;
    return batch;
}

static void assign_workspace(const shared_work *work, size_t share, size_t long_place, row_batch *batch) {
    const workspace_layout *layout = &work->layout;
    if (layout->word_size == 0 || batch->count == 0)
        return;
    const bool is_long = batch->count > BATCH_CAPACITY;
    const size_t capacity = is_long ? layout->long_capacity : layout->batch_capacity;
    const size_t place = is_long ? long_place : 0;
    char *area =
        (char *)work->task->job.workspace + (is_long ? work->threads : share) * layout->batch_area_size;
    batch->words = area + place * layout->word_size;
    batch->scratch = area + capacity * layout->word_size + place * layout->scratch_size;
    if (layout->has_row_starts && batch->end_row - batch->first_row > 1)
        batch->row_starts = (uint16_t *)(area + capacity * (layout->word_size + layout->scratch_size));
}

static void sort_stably(const cpu_method *method, const row_batch *batch) {
    const row_order order = rowsort_cpu_order(method, batch);
    (order.word_size == sizeof(int32_t) ? method->narrow : method->wide)->apply_order(batch, order);
}

/* Quantiles and padding are written even for a batch of empty rows. */
static void run_batch(const cpu_method *method, const row_batch *batch) {
    const rowsort_operation operation = batch->task->job.operation;
    if (operation == ROWSORT_TOP_K)
        rowsort_cpu_top_k(method, batch);
    else if (operation == ROWSORT_QUANTILES)
        routines_for_codes(method, batch)->quantiles(batch);
    else if (batch->count == 0)
        return;
    else if (operation == ROWSORT_RANKS)
        rowsort_cpu_write_ranks(batch, rowsort_cpu_order(method, batch));
    else if (batch->task->lone_key)
        routines_for_codes(method, batch)->lone(batch);
    else
        sort_stably(method, batch);
}

static void sort_share(void *context, size_t share) {
    const shared_work *work = context;
    const rowsort_job *job = &work->task->job;
    const size_t first_row = first_row_of_share(work, share), end_row = first_row_of_share(work, share + 1);
    /* Where this share's long rows go in the long area. Uneven ones start at the share's first element.
     * Even ones skip a row's room for each earlier share that can have a row. */
    const size_t long_place = job->offsets != NULL
                                  ? row_start(job, first_row)
                                  : smaller(share, first_row) * work->layout.long_row_capacity;
    for (size_t row = first_row; row < end_row;) {
        row_batch batch = next_batch(work->task, row, end_row);
        row = batch.end_row;
        /* A row that spans several shares leaves their threads idle, so it takes as many. */
        const size_t share_size = larger(work->count / work->threads, 1);
        batch.threads = larger((batch.count + share_size / 2) / share_size, 1);
        assign_workspace(work, share, long_place, &batch);
        run_batch(work->method, &batch);
    }
}

static void gather_share(void *context, size_t share) {
    shared_work *work = context;
    const size_t end_row = first_row_of_share(work, share + 1);
    const size_t row = rowsort_cpu_gather_rows(work->task, first_row_of_share(work, share), end_row);
    size_t earliest = work->bad_row;
    while (row != end_row && row < earliest && !atomic_compare_exchange_weak(&work->bad_row, &earliest, row))
        continue;
}

size_t rowsort_cpu_shares_workspace(const sort_task *task) {
    const size_t threads = planned_threads(task);
    const workspace_layout layout = plan_workspace(task, threads);
    return threads * layout.batch_area_size + layout.long_capacity * (layout.word_size + layout.scratch_size);
}

void rowsort_cpu_run_shares(const cpu_method *method, const sort_task *task) {
    shared_work work = {.method = method, .layout = plan_workspace(task, planned_threads(task))};
    start_work(&work, task);
    rowsort_cpu_run_parts(work.threads, sort_share, &work);
}

size_t rowsort_cpu_gather_shares(const sort_task *task) {
    shared_work work = {.bad_row = task->job.row_count};
    start_work(&work, task);
    rowsort_cpu_run_parts(work.threads, gather_share, &work);
    return work.bad_row;
}
