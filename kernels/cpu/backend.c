/* The CPU back end's entry points. */
#include "groups.h"
#include "shares.h"
#include "tiles.h"
#include "top_k.h"

static rowsort_status check_device(void) {
    const cpu_method *method;
    return rowsort_cpu_choose_method(&method);
}

static rowsort_status workspace_size(const sort_task *task, size_t *size) {
    *size = task->job.inner == 1 ? rowsort_cpu_rows_workspace(task) : rowsort_cpu_tiles_workspace(task);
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

static rowsort_status sort(const sort_task *given) {
    const cpu_method *method;
    const rowsort_status status = rowsort_cpu_choose_method(&method);
    if (status != ROWSORT_OK)
        return status;
    sort_task task = *given;
    if (task.job.operation == ROWSORT_TOP_K)
        rowsort_cpu_prepare_top_k(&task);
    if (task.output_count == 0)
        return ROWSORT_OK;
    if (task.job.inner == 1)
        rowsort_cpu_run_rows(method, &task);
    else
        rowsort_cpu_run_tiles(method, &task);
    return ROWSORT_OK;
}

static rowsort_status gather(const sort_task *task) {
    const size_t bad_row = rowsort_cpu_gather_shares(task);
    if (bad_row != task->job.row_count)
        return rowsort_fail(ROWSORT_INVALID_ARGUMENT, "row %zu has an index outside it", bad_row);
    return ROWSORT_OK;
}

const sort_backend rowsort_cpu_backend = {check_device, workspace_size, method_name, sort, gather};
