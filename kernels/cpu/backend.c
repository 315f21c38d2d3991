/* The CPU back end: deals the rows out to threads, and cuts each thread's share into batches. */
#include <stdatomic.h>

#include "method.h"
#include "move.h"
#include "parallel.h"

_Static_assert(BATCH_CAPACITY <= UINT16_MAX, "row_starts holds 16-bit positions");

/* The workspace has an area for each thread's batches, and then one for rows too long for a batch. Each
 * holds all its words and then all its scratch. A batch area ends with its row starts. */
typedef struct workspace_layout {
    size_t word_size, scratch_size; /* bytes per element */
    size_t batch_capacity;
    size_t batch_area_size;
    size_t long_capacity;
} workspace_layout;

typedef struct shared_work {
    const sort_task *task;
    size_t first, count; /* the elements that lie in rows */
    size_t threads;
    const cpu_method *method;
    workspace_layout layout;
    atomic_size_t bad_row;
} shared_work;

static size_t round_up(size_t size, size_t multiple) {
    return (size + multiple - 1) / multiple * multiple;
}

static workspace_layout plan_workspace(const sort_task *task, size_t threads) {
    const rowsort_job *job = &task->job;
    const size_t key_width = task->keys[0].width;
    workspace_layout layout = {0};
    if (task->lone_key) {
        layout.word_size = key_width < sizeof(int32_t) ? sizeof(int32_t) : 0;
    } else {
        layout.word_size = sizeof(int64_t);
        layout.scratch_size = round_up(larger(key_width, rowsort_cpu_move_scratch(task)), key_width);
    }
    if (job->row_length <= BATCH_CAPACITY) {
        layout.batch_capacity =
            round_up(smaller(job->element_count, BATCH_CAPACITY), SORT_WORKSPACE_ALIGNMENT);
        layout.batch_area_size = layout.batch_capacity * (layout.word_size + layout.scratch_size);
        if (!task->lone_key)
            layout.batch_area_size += round_up((layout.batch_capacity + ROW_STARTS_SLACK) * sizeof(uint16_t),
                                               SORT_WORKSPACE_ALIGNMENT);
    }
    /* Without reading the offsets we must allow for one row that holds everything. */
    const size_t longest = job->offsets != NULL ? job->element_count : job->row_length;
    if (longest > BATCH_CAPACITY)
        layout.long_capacity = job->offsets != NULL ? longest : longest * smaller(threads, job->row_count);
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

/* A thread's share is the rows that start in its part of the elements. */
static size_t first_row_of_share(const shared_work *work, size_t share) {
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
        size_t rows = larger(BATCH_CAPACITY / job->row_length, 1);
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
    if (layout->word_size == 0)
        return;
    const bool is_long = batch->count > BATCH_CAPACITY;
    const size_t capacity = is_long ? layout->long_capacity : layout->batch_capacity;
    const size_t place = is_long ? long_place : 0;
    char *area =
        (char *)work->task->job.workspace + (is_long ? work->threads : share) * layout->batch_area_size;
    batch->words = area + place * layout->word_size;
    batch->scratch = area + capacity * layout->word_size + place * layout->scratch_size;
    if (batch->end_row - batch->first_row > 1)
        batch->row_starts = (uint16_t *)(area + capacity * (layout->word_size + layout->scratch_size));
}

static batch_sort *choose_sort(const cpu_method *method, const row_batch *batch) {
    const bool wide_key = batch->task->keys[0].width == sizeof(int64_t);
    if (batch->task->lone_key)
        return wide_key ? method->lone64 : method->lone32;
    const size_t limit = wide_key ? LONGEST_NARROW_ROW_OF_64_BIT_KEYS : LONGEST_NARROW_ROW;
    return batch->longest <= limit ? method->stable32 : method->stable64;
}

static void sort_share(void *context, size_t share) {
    const shared_work *work = context;
    const rowsort_job *job = &work->task->job;
    const size_t first_row = first_row_of_share(work, share), end_row = first_row_of_share(work, share + 1);
    /* Either count of what precedes this share leaves room for a long row of each earlier one. */
    const size_t long_place =
        job->offsets != NULL ? row_start(job, first_row) : smaller(share, first_row) * job->row_length;
    for (size_t row = first_row; row < end_row;) {
        row_batch batch = next_batch(work->task, row, end_row);
        row = batch.end_row;
        if (batch.count == 0)
            continue;
        /* A row that spans several shares leaves their threads idle, so it takes as many. */
        const size_t share_size = work->count / work->threads;
        batch.threads = larger((batch.count + share_size / 2) / share_size, 1);
        assign_workspace(work, share, long_place, &batch);
        choose_sort(work->method, &batch)(&batch);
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

static rowsort_status check_device(void) {
    const cpu_method *method;
    return rowsort_cpu_choose_method(&method);
}

static rowsort_status workspace_size(const sort_task *task, size_t *size) {
    const size_t threads = planned_threads(task);
    const workspace_layout layout = plan_workspace(task, threads);
    *size =
        threads * layout.batch_area_size + layout.long_capacity * (layout.word_size + layout.scratch_size);
    return ROWSORT_OK;
}

static rowsort_status method_name(const sort_task *task, const char **name) {
    (void)task;
    const cpu_method *method;
    const rowsort_status status = rowsort_cpu_choose_method(&method);
    if (status == ROWSORT_OK)
        *name = method->name;
    return status;
}

static rowsort_status sort(const sort_task *task) {
    shared_work work = {.layout = plan_workspace(task, planned_threads(task))};
    start_work(&work, task);
    const rowsort_status status = rowsort_cpu_choose_method(&work.method);
    if (status == ROWSORT_OK)
        rowsort_cpu_run_parts(work.threads, sort_share, &work);
    return status;
}

static rowsort_status gather(const sort_task *task) {
    shared_work work = {.bad_row = SIZE_MAX};
    start_work(&work, task);
    rowsort_cpu_run_parts(work.threads, gather_share, &work);
    if (work.bad_row != SIZE_MAX)
        return rowsort_fail(ROWSORT_INVALID_ARGUMENT, "row %zu has an index outside it",
                            (size_t)work.bad_row);
    return ROWSORT_OK;
}

const sort_backend rowsort_cpu_backend = {check_device, workspace_size, method_name, sort, gather};
