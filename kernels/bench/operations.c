#include "operations.h"

#include "operation_check.h"

static const char *run_operation(const trial *sort, void *workspace, size_t *workspace_size) {
    const double quantiles[QUANTILE_COUNT] = {quantile_at(0), quantile_at(1), quantile_at(2)};
    rowsort_key key;
    rowsort_job job = job_for(sort, &key);
    job.operation = sort->operation;
    job.k = sort->k;
    job.indices = sort->result_indices;
    job.output_offsets = sort->result_offsets;
    key.output = sort->results;
    if (sort->transposed != NULL) {
        key.input = sort->transposed;
        job.inner = sort->row_count;
    }
    if (sort->operation == ROWSORT_QUANTILES || sort->operation == ROWSORT_RANKS) {
        key.output = NULL;
        job.results = sort->results;
        job.result_type = ROWSORT_FLOAT32;
    }
    if (sort->operation == ROWSORT_QUANTILES) {
        job.quantiles = quantiles;
        job.quantile_count = QUANTILE_COUNT;
    }
    return run_job(&job, workspace, workspace_size);
}

/* The whole sort goes first, since the operation is checked against it. */
static void print_row(benchmark *bench, const shape *rows, trial *sort) {
    printf("%-28s", rows->name);
    const bool is_sorted =
        print_rate(bench, rows, sort, (contestant){"whole sort", sort_rows, bench->device->is_sorted});
    if (is_sorted && add_operation(bench, rows, sort))
        print_rate(bench, rows, sort,
                   (contestant){"rowsort", run_operation, bench->device->has_right_results});
    printf("\n");
}

void print_operations(benchmark *bench, const shape_list *shapes, rowsort_type type, key_pattern pattern) {
    bool has_heading = false;
    for (const shape *rows = shapes->items; rows < shapes->items + shapes->count && bench->failure == NULL;
         rows++) {
        if (is_plain_sort(rows))
            continue;
        if (!has_heading)
            printf("\n%s, %s keys, in Gkeys/s, beside a whole sort with indices\n%-28s %9s %9s\n",
                   type_name(type), pattern_name(pattern), "shape", "sort", "rowsort");
        has_heading = true;
        trial sort;
        if (open_trial(bench, rows, type, pattern, &sort))
            print_row(bench, rows, &sort);
        close_trial(bench, &sort);
    }
}
