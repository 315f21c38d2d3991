/* Turns a caller's job into a checked sort_task. */
#ifndef ROWSORT_TASK_H
#define ROWSORT_TASK_H

#include "backend.h"

#define RETURN_IF_FAILED(call)                                                                               \
    do {                                                                                                     \
        const rowsort_status call_status = (call);                                                           \
        if (call_status != ROWSORT_OK)                                                                       \
            return call_status;                                                                              \
    } while (0)

/* Leaves room to multiply by the bytes of workspace that an element can need. */
#define MOST_ELEMENTS (SIZE_MAX / 256)

typedef enum task_kind { TASK_SORT, TASK_GATHER } task_kind;

/* Checks all that the job itself says, and nothing about where its buffers lie or what they hold.
 * A gather's task has no keys. */
rowsort_status rowsort_build_task(const rowsort_job *job, task_kind kind, sort_task *task);

/* Checks the members that belong to operations, and sets the output's shape. The keys must have been read. */
rowsort_status rowsort_read_operation(sort_task *task);

/* Checks the members about groups, and narrows a window that is wider than it can matter. */
rowsort_status rowsort_read_groups(rowsort_job *job);

/* An empty task has nothing to write, and no back end may see it. */
static inline bool task_is_empty(const sort_task *task) {
    return task->output_count == 0 && task->job.output_offsets == NULL;
}

/* Checks that a task that is not empty has its buffers, aligned and apart from one another. */
rowsort_status rowsort_check_buffers(const sort_task *task, task_kind kind);

/* Checks offsets in host memory, and that the indices can count the longest row. */
rowsort_status rowsort_check_offsets(const rowsort_job *job);

/* Checks groups in host memory. */
rowsort_status rowsort_check_groups(const rowsort_job *job);

#endif
