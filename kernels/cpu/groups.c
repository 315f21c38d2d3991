/* The groups of all rows are numbered through, and each worker takes a range of them. It copies the windows
 * of a few groups at a time into the cache, and runs the operation on those as uneven rows. Wide windows
 * would be sorted many times over, so where they can, they go to windows.c instead. */
#include "groups.h"

#include <string.h>

#include "parallel.h"
#include "shares.h"
#include "streak.h"

enum {
    GROUPS_PER_BATCH = 1024,
    COPY_STEP = 32, /* bytes; a window's copy may run this far past its end */
};

/* Each worker has an area of the workspace. These are the offsets of its parts, after the rows' offsets. */
typedef struct grouping {
    const sort_task *task;
    const cpu_method *method;
    size_t workers, threads_per_worker;
    size_t capacity; /* the elements in a batch */
    size_t keys[ROWSORT_MAX_KEYS], ranks, workspace, area_size;
} grouping;

/* The task for `count` groups that have been copied. */
static sort_task batch_task(const grouping *plan, size_t count, size_t element_count) {
    static const int64_t any_offsets;
    sort_task batch = *plan->task;
    rowsort_job *job = &batch.job;
    job->group_count = job->row_length = 0;
    job->threads = (int)plan->threads_per_worker;
    job->row_count = count;
    job->offsets = &any_offsets;
    job->element_count = element_count;
    batch.output_length = job->quantile_count;
    batch.output_count = job->operation == ROWSORT_RANKS ? element_count : count * job->quantile_count;
    return batch;
}

static size_t take(size_t *used, size_t size) {
    const size_t start = *used;
    *used += round_up(size, SORT_WORKSPACE_ALIGNMENT);
    return start;
}

static grouping plan_groups(const sort_task *task) {
    const rowsort_job *job = &task->job;
    const size_t brought = job->element_count * widest_window(job);
    const size_t threads = threads_for(brought, (size_t)job->threads);
    grouping plan = {.task = task};
    plan.capacity = larger(smaller(brought, BATCH_CAPACITY), job->longest_group * widest_window(job));
    /* Threads share a long group, so that the workspace for each thread does not grow with it. */
    plan.workers = larger(smaller(threads, brought / larger(plan.capacity, 1)), 1);
    plan.threads_per_worker = threads / plan.workers;

    take(&plan.area_size, (GROUPS_PER_BATCH + 1) * sizeof(int64_t));
    for (size_t k = 0; k < job->key_count; k++)
        plan.keys[k] = take(&plan.area_size, plan.capacity * task->keys[k].width + COPY_STEP);
    if (job->operation == ROWSORT_RANKS)
        plan.ranks = take(&plan.area_size, plan.capacity * rowsort_type_size(job->result_type));
    sort_task batch = batch_task(&plan, GROUPS_PER_BATCH, plan.capacity);
    batch.job.threads = (int)threads; /* so that fewer rows never need more, as a last tile has */
    /* Batches and streaks take turns in this part. */
    plan.workspace =
        take(&plan.area_size, larger(rowsort_cpu_shares_workspace(&batch), streak_workspace(task)));
    return plan;
}

/* Returns the end of the copy. */
static char *copy_windows(const rowsort_job *job, const sort_key *key, size_t row, size_t group, char *to) {
    const size_t width = key->width, length = job->row_length, reach = job->window / 2;
    const size_t size = job->window * width, steps = round_up(size, COPY_STEP);
    const char *keys = (const char *)key->input + row * length * width;
    const int64_t *end = job->group_places + job->group_offsets[group + 1];
    for (const int64_t *place = job->group_places + job->group_offsets[group]; place < end; place++) {
        const size_t middle = (size_t)*place, first = middle - smaller(middle, reach);
        if (middle >= reach && first * width + steps <= length * width) {
            for (size_t done = 0; done < steps; done += COPY_STEP)
                memcpy(to + done, keys + first * width + done, COPY_STEP);
            to += size;
        } else {
            const size_t cut_size = (smaller(middle + reach + 1, length) - first) * width;
            memcpy(to, keys + first * width, cut_size);
            to += cut_size;
        }
    }
    return to;
}

static void return_ranks(const rowsort_job *job, size_t first, size_t end, const char *ranks) {
    const size_t size = rowsort_type_size(job->result_type);
    for (size_t number = first; number < end; number++) {
        const size_t group = number % job->group_count;
        char *row = (char *)job->results + number / job->group_count * job->row_length * size;
        for (int64_t i = job->group_offsets[group]; i < job->group_offsets[group + 1]; i++, ranks += size)
            if (size == sizeof(float))
                memcpy(row + (size_t)job->group_places[i] * size, ranks, sizeof(float));
            else
                memcpy(row + (size_t)job->group_places[i] * size, ranks, sizeof(double));
    }
}

/* Takes as many of the groups from `first` on as fit a batch, up to one that starts a streak. Returns their
 * end. */
static size_t run_batch(const grouping *plan, char *area, size_t first, size_t limit) {
    const sort_task *task = plan->task;
    const rowsort_job *job = &task->job;
    int64_t *offsets = (int64_t *)area;
    size_t count = 0, used = 0, row = first / job->group_count, group = first % job->group_count;
    offsets[0] = 0;
    while (count < smaller(limit - first, GROUPS_PER_BATCH) &&
           used + group_length(job, group) * widest_window(job) <= plan->capacity &&
           (count == 0 || streak_length(task, group, limit - first - count) == 0)) {
        const size_t start = used;
        for (size_t k = 0; k < job->key_count; k++) {
            const sort_key *key = &task->keys[k];
            char *keys = area + plan->keys[k];
            used =
                (size_t)(copy_windows(job, key, row, group, keys + start * key->width) - keys) / key->width;
        }
        offsets[++count] = (int64_t)used;
        group = group + 1 == job->group_count ? 0 : group + 1;
        row += group == 0;
    }

    const bool has_ranks = job->operation == ROWSORT_RANKS;
    sort_task batch = batch_task(plan, count, used);
    for (size_t k = 0; k < job->key_count; k++)
        batch.keys[k].input = area + plan->keys[k];
    batch.job.offsets = offsets;
    batch.job.workspace = area + plan->workspace;
    batch.job.results =
        has_ranks ? area + plan->ranks
                  : (char *)job->results + first * job->quantile_count * rowsort_type_size(job->result_type);
    rowsort_cpu_run_shares(plan->method, &batch);
    if (has_ranks)
        return_ranks(job, first, first + count, batch.job.results);
    return first + count;
}

static void run_worker(void *context, size_t worker) {
    const grouping *plan = context;
    const sort_task *task = plan->task;
    const size_t total = task->job.row_count * task->job.group_count;
    const word_routines *routines = routines_for_codes(plan->method, &(row_batch){.task = task});
    char *area = (char *)task->job.workspace + worker * plan->area_size;
    const size_t end = part_start(total, worker + 1, plan->workers);
    for (size_t number = part_start(total, worker, plan->workers); number < end;) {
        const size_t row = number / task->job.group_count, group = number % task->job.group_count;
        const size_t count = streak_length(task, group, end - number);
        if (count == 0) {
            number = run_batch(plan, area, number, end);
            continue;
        }
        routines->slide_windows(&(group_streak){task, row, group, count, area + plan->workspace});
        number += count;
    }
}

size_t rowsort_cpu_rows_workspace(const sort_task *task) {
    if (task->job.group_count == 0)
        return rowsort_cpu_shares_workspace(task);
    const grouping plan = plan_groups(task);
    return plan.workers * plan.area_size;
}

void rowsort_cpu_run_rows(const cpu_method *method, const sort_task *task) {
    if (task->job.group_count == 0) {
        rowsort_cpu_run_shares(method, task);
        return;
    }
    grouping plan = plan_groups(task);
    plan.method = method;
    rowsort_cpu_run_parts(plan.workers, run_worker, &plan);
}
