#include "measure.h"

#include <stdlib.h>

#include "operation_check.h"

/* Slow contestants get fewer repeats, or none. */
static const double SECONDS_PER_CONTESTANT = 0.25;

enum { LONGEST_POWER_LAW_ROW = 65536, POISON = 0xa5 };

static bool has_failed(benchmark *bench) {
    if (bench->failure == NULL)
        bench->failure = bench->device->failure();
    return bench->failure != NULL;
}

static void *allocate(benchmark *bench, void *allocator(size_t), size_t size) {
    void *memory = allocator(size != 0 ? size : 1);
    if (memory == NULL && bench->failure == NULL)
        bench->failure = "out of memory; try fewer --elements";
    return memory;
}

static size_t length_of_row(const shape *rows, size_t row) {
    const uint64_t seed = scramble(row);
    switch (rows->pattern) {
    case ROWS_POWER_LAW:
        return (size_t)fmin(1 / draw_uniform(seed), LONGEST_POWER_LAW_ROW);
    case ROWS_LOG_NORMAL:
        return (size_t)(1500 * exp(0.6 * draw_normal(seed)));
    default:
        return rows->row_length;
    }
}

/* The last uneven row is cut short to give exactly that many elements. */
static void count_rows(const shape *rows, size_t elements, trial *sort) {
    if (rows->pattern == ROWS_EVEN) {
        const size_t that_fit = elements > rows->row_length ? elements / rows->row_length : 1;
        sort->row_count = rows->row_count != 0 ? rows->row_count : that_fit;
        sort->element_count = sort->row_count * rows->row_length;
        return;
    }
    sort->element_count = elements;
    for (size_t covered = 0; covered < elements; sort->row_count++)
        covered += length_of_row(rows, sort->row_count);
}

/* Returns the rows' offsets on the device, as integers of this size. */
static void *make_offsets(benchmark *bench, const shape *rows, const trial *sort, size_t size) {
    const size_t bytes = (sort->row_count + 1) * size;
    void *on_host = allocate(bench, malloc, bytes),
         *on_device = allocate(bench, bench->device->allocate, bytes);
    if (on_host != NULL && on_device != NULL) {
        for (size_t row = 0, offset = 0; row <= sort->row_count; offset += length_of_row(rows, row++)) {
            offset = offset < sort->element_count ? offset : sort->element_count;
            if (size == sizeof(int64_t))
                ((int64_t *)on_host)[row] = (int64_t)offset;
            else
                ((int32_t *)on_host)[row] = (int32_t)offset;
        }
        bench->device->copy(on_device, on_host, bytes);
        has_failed(bench); /* waits for the copy */
    }
    free(on_host);
    return on_device;
}

bool open_trial(benchmark *bench, const shape *rows, rowsort_type type, key_pattern pattern, trial *sort) {
    const bench_options *options = bench->options;
    const bench_device *device = bench->device;
    *sort = (trial){.device = device->kind,
                    .threads = (int)options->threads,
                    .row_length = rows->row_length,
                    .format = format_of(type),
                    .pattern = pattern,
                    .descending = rows->operation == ROWSORT_TOP_K ||
                                  (options->descending && rows->operation != ROWSORT_QUANTILES),
                    .index_bits = options->wide_indices ? 64 : 32,
                    .output_stride = 1};
    const size_t default_elements = (size_t)1 << (device->kind == ROWSORT_GPU ? 27 : 24);
    count_rows(rows, options->elements != 0 ? options->elements : default_elements, sort);

    if (rows->pattern != ROWS_EVEN)
        sort->offsets = make_offsets(bench, rows, sort, sizeof(int64_t));
    if (options->with_peers && device->kind == ROWSORT_GPU)
        sort->narrow_offsets = make_offsets(bench, rows, sort, sizeof(int32_t));
    sort->input = allocate(bench, device->allocate, sort->element_count * rowsort_type_size(type));
    sort->output = allocate(bench, device->allocate, sort->element_count * sizeof(uint64_t));
    sort->columns = allocate(bench, device->allocate, sort->element_count * sizeof(int32_t));
    sort->indices = allocate(bench, device->allocate, sort->element_count * (sort->index_bits / 8));
    if (rows->along_first_axis)
        sort->transposed = allocate(bench, device->allocate, sort->element_count * rowsort_type_size(type));
    if (!has_failed(bench))
        device->generate(sort);
    return !has_failed(bench);
}

static size_t result_bytes(const trial *sort) {
    const bool has_keys = sort->operation == ROWSORT_SORT || sort->operation == ROWSORT_TOP_K;
    return sort->result_count * (has_keys ? sort->format.bits / 8 : sizeof(float));
}

bool add_operation(benchmark *bench, const shape *rows, trial *sort) {
    void *(*const allocator)(size_t) = bench->device->allocate;
    sort->operation = rows->operation;
    sort->k = rows->k;
    sort->result_count =
        rows->operation == ROWSORT_QUANTILES ? sort->row_count * QUANTILE_COUNT : sort->element_count;
    if (rows->operation == ROWSORT_TOP_K) {
        if (sort->row_count * sort->k < sort->result_count)
            sort->result_count = sort->row_count * sort->k;
        sort->result_indices = allocate(bench, allocator, sort->result_count * (sort->index_bits / 8));
        if (sort->offsets != NULL)
            sort->result_offsets = allocate(bench, allocator, (sort->row_count + 1) * sizeof(int64_t));
    }
    sort->results = allocate(bench, allocator, result_bytes(sort));
    return !has_failed(bench);
}

void close_trial(const benchmark *bench, const trial *sort) {
    void *const buffers[] = {sort->offsets, sort->narrow_offsets, sort->input,         sort->output,
                             sort->columns, sort->indices,        sort->records,       sort->transposed,
                             sort->results, sort->result_indices, sort->result_offsets};
    for (size_t i = 0; i < sizeof buffers / sizeof *buffers; i++)
        bench->device->release(buffers[i]);
}

rowsort_job job_for(const trial *sort, rowsort_key *key) {
    *key = (rowsort_key){.struct_size = sizeof *key,
                         .input = sort->input,
                         .output = sort->output,
                         .type = sort->format.type,
                         .descending = sort->descending};
    return (rowsort_job){.struct_size = sizeof(rowsort_job),
                         .device = sort->device,
                         .threads = sort->threads,
                         .row_count = sort->row_count,
                         .row_length = sort->row_length,
                         .offsets = sort->offsets,
                         .element_count = sort->offsets != NULL ? sort->element_count : 0,
                         .keys = key,
                         .key_count = 1,
                         .indices = sort->indices,
                         .index_type = sort->index_bits == 64 ? ROWSORT_INT64 : ROWSORT_INT32};
}

const char *run_job(rowsort_job *job, void *workspace, size_t *workspace_size) {
    job->workspace = workspace;
    job->workspace_size = *workspace_size;
    const rowsort_status status =
        workspace == NULL ? rowsort_workspace_size(job, workspace_size) : rowsort_sort(job);
    return status == ROWSORT_OK ? NULL : rowsort_last_error();
}

const char *sort_rows(const trial *sort, void *workspace, size_t *workspace_size) {
    rowsort_key key;
    rowsort_job job = job_for(sort, &key);
    return run_job(&job, workspace, workspace_size);
}

const char *method_of(const trial *sort) {
    rowsort_key key;
    const rowsort_job job = job_for(sort, &key);
    const char *method = "unknown";
    rowsort_method(&job, &method);
    return method;
}

static int compare_doubles(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Queues the runs back to back, so that the time to launch one hides behind the one before. */
static double median_seconds(benchmark *bench, const trial *sort, contestant who, void *workspace,
                             size_t size, int runs) {
    double seconds[MAX_REPEATS];
    bench->device->mark(0);
    for (int run = 0; run < runs && bench->failure == NULL; run++) {
        bench->failure = who.run(sort, workspace, &size);
        bench->device->mark(run + 1);
    }
    if (has_failed(bench))
        return NAN;
    for (int run = 0; run < runs; run++)
        seconds[run] = bench->device->seconds_until_next_mark(run);
    qsort(seconds, (size_t)runs, sizeof *seconds, compare_doubles);
    return seconds[runs / 2];
}

static void poison_outputs(const benchmark *bench, const trial *sort) {
    if (sort->results != NULL) {
        bench->device->fill(sort->results, POISON, result_bytes(sort));
        if (sort->result_indices != NULL)
            bench->device->fill(sort->result_indices, POISON, sort->result_count * (sort->index_bits / 8));
        return;
    }
    bench->device->fill(sort->output, POISON,
                        sort->element_count * sort->output_stride * (sort->format.bits / 8));
    if (sort->indices != NULL && sort->output_stride == 1)
        bench->device->fill(sort->indices, POISON, sort->element_count * (sort->index_bits / 8));
}

static void record(benchmark *bench, const shape *rows, const trial *sort, const char *name, double seconds,
                   bool is_right) {
    if (!is_right) {
        bench->wrong_count++;
        fprintf(stderr, "rowsort bench: %s gave a wrong result for the shape %s\n", name, rows->name);
    }
    if (bench->json == NULL)
        return;
    const bool has_indices = (sort->results != NULL ? sort->result_indices : sort->indices) != NULL;
    fprintf(
        bench->json,
        "%s\n  {\"contestant\": \"%s\", \"shape\": \"%s\", \"rows\": %zu, \"elements\": %zu, \"type\": "
        "\"%s\", "
        "\"keys\": \"%s\", \"descending\": %s, \"indices\": %s, \"index_bits\": %u, \"milliseconds\": %.6g, "
        "\"gkeys_per_second\": %.6g, \"right\": %s}",
        bench->result_count++ != 0 ? "," : "", name, rows->name, sort->row_count, sort->element_count,
        type_name(sort->format.type), pattern_name(sort->pattern), sort->descending ? "true" : "false",
        has_indices ? "true" : "false", sort->index_bits, seconds * 1e3,
        (double)sort->element_count / seconds / 1e9, is_right ? "true" : "false");
}

double measure(benchmark *bench, const shape *rows, const trial *sort, contestant who) {
    size_t size = 0;
    if (bench->failure == NULL)
        bench->failure = who.run(sort, NULL, &size);
    if (has_failed(bench))
        return NAN;
    void *workspace = allocate(bench, bench->device->allocate, size);

    /* The first run warms up. It counts only if it is too slow for that to matter. */
    poison_outputs(bench, sort);
    double seconds = median_seconds(bench, sort, who, workspace, size, 1);
    if (seconds < SECONDS_PER_CONTESTANT) {
        poison_outputs(bench, sort);
        const double runs = fmin((double)bench->options->repeats, SECONDS_PER_CONTESTANT / seconds);
        seconds = median_seconds(bench, sort, who, workspace, size, (int)runs);
    }
    const bool is_right = !has_failed(bench) && who.is_right(sort);
    bench->device->release(workspace);
    if (has_failed(bench))
        return NAN;
    seconds = fmax(seconds, 1e-9); /* a clock may not tick during a tiny run */
    record(bench, rows, sort, who.name, seconds, is_right);
    return is_right ? seconds : NAN;
}

bool print_rate(benchmark *bench, const shape *rows, const trial *sort, contestant who) {
    const double rate = (double)sort->element_count / measure(bench, rows, sort, who) / 1e9;
    if (isnan(rate))
        printf(" %9s", bench->failure != NULL ? "failed" : "WRONG");
    else
        printf(" %9.*f", rate < 2 ? 3 : 1, rate);
    fflush(stdout);
    return !isnan(rate);
}
