#include "contract.h"

#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "reference.h"

enum { ROWS = 2, LENGTH = 3, ELEMENTS = ROWS * LENGTH };

/* All of a small job's buffers, side by side, so that one comparison shows any stray write. */
typedef struct buffers {
    int64_t offsets[ROWS + 1], places[LENGTH];
    int32_t keys[ELEMENTS], sorted_keys[ELEMENTS];
    int32_t values[ELEMENTS], sorted_values[ELEMENTS];
    int32_t indices[ELEMENTS];
} buffers;

static const buffers unsorted = {
    .offsets = {0, 3, 6}, .keys = {5, -1, 2, 7, 7, 0}, .values = {10, 11, 12, 13, 14, 15}};

typedef struct fixture {
    const test_device *device;
    mirror memory, workspace;
    buffers *host, *on_device;
    rowsort_key key;
    rowsort_field field;
    rowsort_job job;
    size_t failures;
} fixture;

#define EXPECT(condition) expect(f, condition, #condition, __LINE__)

/* Makes one change to a good job, and expects a message that holds the words. */
#define EXPECT_REFUSAL(function, words, ...)                                                                 \
    do {                                                                                                     \
        reset(f);                                                                                            \
        __VA_ARGS__;                                                                                         \
        expect(f, refuses(f, function, ROWSORT_INVALID_ARGUMENT, words), #__VA_ARGS__, __LINE__);            \
    } while (0)

static void expect(fixture *f, bool holds, const char *text, int line) {
    if (holds)
        return;
    printf("FAIL contract.c:%d: %s (last error: %s)\n", line, text, rowsort_last_error());
    f->failures++;
}

static void reset(fixture *f) {
    *f->host = unsorted;
    f->key = (rowsort_key){
        .struct_size = sizeof f->key, .input = f->on_device->keys, .output = f->on_device->sorted_keys};
    f->field =
        (rowsort_field){sizeof f->field, f->on_device->values, f->on_device->sorted_values, sizeof(int32_t)};
    f->job = (rowsort_job){.struct_size = sizeof f->job,
                           .device = f->device->kind,
                           .row_count = ROWS,
                           .row_length = LENGTH,
                           .keys = &f->key,
                           .key_count = 1,
                           .fields = &f->field,
                           .field_count = 1,
                           .indices = f->on_device->indices,
                           .stream = f->device->stream,
                           .workspace = f->workspace.device,
                           .workspace_size = f->workspace.size};
    mirror_upload(f->device, &f->memory);
}

static void use_offsets(fixture *f, int64_t first, int64_t middle, int64_t last) {
    memcpy(f->host->offsets, (int64_t[]){first, middle, last}, sizeof f->host->offsets);
    f->job.row_length = 0;
    f->job.offsets = f->on_device->offsets;
    f->job.element_count = ELEMENTS;
    mirror_upload(f->device, &f->memory);
}

static bool as_expected(const fixture *f) {
    ptrdiff_t byte;
    return device_wait(f->device) && !mirror_differs(f->device, &f->memory, &byte);
}

static bool refuses(const fixture *f, rowsort_status (*function)(const rowsort_job *), rowsort_status status,
                    const char *words) {
    return function(&f->job) == status && strstr(rowsort_last_error(), words) != NULL && as_expected(f);
}

static bool sorts(fixture *f, const rowsort_job *job) {
    memcpy(f->host->sorted_keys, (int32_t[]){-1, 2, 5, 0, 7, 7}, sizeof unsorted.keys);
    memcpy(f->host->sorted_values, (int32_t[]){11, 12, 10, 15, 13, 14}, sizeof unsorted.keys);
    memcpy(f->host->indices, (int32_t[]){1, 2, 0, 2, 0, 1}, sizeof unsorted.keys);
    return rowsort_sort(job) == ROWSORT_OK && as_expected(f);
}

static void test_bad_jobs(fixture *f) {
    size_t size;
    EXPECT(rowsort_sort(NULL) == ROWSORT_INVALID_ARGUMENT);
    EXPECT(rowsort_gather(NULL) == ROWSORT_INVALID_ARGUMENT);
    EXPECT(rowsort_workspace_size(NULL, &size) == ROWSORT_INVALID_ARGUMENT);
    EXPECT(rowsort_workspace_size(&f->job, NULL) == ROWSORT_INVALID_ARGUMENT);
    EXPECT(rowsort_method(&f->job, NULL) == ROWSORT_INVALID_ARGUMENT);
    EXPECT_REFUSAL(rowsort_sort, "device", f->job.device = (rowsort_device)7);
    EXPECT_REFUSAL(rowsort_sort, "threads", f->job.threads = -1);
    EXPECT_REFUSAL(rowsort_sort, "too large", f->job.row_count = SIZE_MAX / LENGTH + 1);
    EXPECT_REFUSAL(rowsort_sort, "too large", f->field.element_size = SIZE_MAX / 2);
    EXPECT_REFUSAL(rowsort_sort, "too large", use_offsets(f, 0, 3, 6), f->job.row_count = SIZE_MAX);
    EXPECT_REFUSAL(rowsort_sort, "element_count", f->job.element_count = ELEMENTS + 1);
    EXPECT_REFUSAL(rowsort_sort, "row_length", use_offsets(f, 0, 3, 6), f->job.row_length = LENGTH);
    EXPECT_REFUSAL(rowsort_sort, "key_count", f->job.key_count = 0);
    EXPECT_REFUSAL(rowsort_sort, "key_count", f->job.key_count = ROWSORT_MAX_KEYS + 1);
    EXPECT_REFUSAL(rowsort_sort, "NULL", f->job.keys = NULL);
    EXPECT_REFUSAL(rowsort_sort, "NULL", f->job.fields = NULL);
    EXPECT_REFUSAL(rowsort_sort, "unknown type", f->key.type = (rowsort_type)TYPE_COUNT);
    EXPECT_REFUSAL(rowsort_sort, "NULL", f->key.gap_count = 1);
    EXPECT_REFUSAL(rowsort_sort, "limit", f->key.gaps = &unsorted, f->key.gap_count = ROWSORT_MAX_GAPS + 1);
    EXPECT_REFUSAL(rowsort_sort, "element_size", f->field.element_size = 0);
    EXPECT_REFUSAL(rowsort_sort, "index_type", f->job.index_type = ROWSORT_FLOAT32);
    EXPECT_REFUSAL(rowsort_sort, "narrow", f->job.index_type = ROWSORT_UINT8, f->job.row_length = 257);
    EXPECT_REFUSAL(rowsort_sort, "narrow", f->job.index_type = ROWSORT_UINT16, f->job.row_length = 65537);
    EXPECT_REFUSAL(rowsort_gather, "narrow", f->job.row_length = ((size_t)1 << 31) + 1);
}

static void test_bad_buffers(fixture *f) {
    buffers *at = f->on_device;
    EXPECT_REFUSAL(rowsort_sort, "input of key 0", f->key.input = NULL);
    EXPECT_REFUSAL(rowsort_sort, "input of field 0", f->field.input = NULL);
    EXPECT_REFUSAL(rowsort_sort, "output of field 0", f->field.output = NULL);
    EXPECT_REFUSAL(rowsort_sort, "workspace", f->job.workspace = NULL);
    EXPECT_REFUSAL(rowsort_sort, "no output", f->key.output = f->job.indices = NULL, f->job.field_count = 0);
    EXPECT_REFUSAL(rowsort_sort, "aligned", f->key.input = (char *)at->keys + 2);
    EXPECT_REFUSAL(rowsort_sort, "aligned", f->key.output = (char *)at->sorted_keys + 1);
    EXPECT_REFUSAL(rowsort_sort, "aligned", f->job.indices = (char *)at->indices + 2);
    EXPECT_REFUSAL(rowsort_sort, "aligned", use_offsets(f, 0, 3, 6), f->job.offsets = (void *)(at->keys + 1));
    EXPECT_REFUSAL(rowsort_sort, "last address", f->job.workspace_size = SIZE_MAX);
    EXPECT_REFUSAL(rowsort_sort, "overlap", f->key.output = at->keys + ELEMENTS - 1);
    EXPECT_REFUSAL(rowsort_sort, "overlap", f->key.output = at->sorted_keys + 1);
    EXPECT_REFUSAL(rowsort_sort, "overlap", f->field.output = at->sorted_keys);
    EXPECT_REFUSAL(rowsort_sort, "overlap", f->job.indices = at->keys);
    EXPECT_REFUSAL(rowsort_sort, "overlap", f->job.workspace = at->values);
    EXPECT_REFUSAL(rowsort_sort, "overlap", f->key.output = at->keys, f->field.input = at->keys);
    EXPECT_REFUSAL(rowsort_sort, "overlap", use_offsets(f, 0, 3, 6), f->job.indices = at->offsets);
    EXPECT_REFUSAL(rowsort_gather, "overlap", f->field.output = at->values);
    EXPECT_REFUSAL(rowsort_gather, "indices", f->job.indices = NULL);

    reset(f);
    EXPECT(rowsort_workspace_size(&f->job, &f->job.workspace_size) == ROWSORT_OK);
    if (f->job.workspace_size-- != 0)
        EXPECT(refuses(f, rowsort_sort, ROWSORT_WORKSPACE_TOO_SMALL, "needs"));
}

static void use_top_k(fixture *f, size_t k) {
    f->job.operation = ROWSORT_TOP_K;
    f->job.k = k;
}

static void use_results(fixture *f, rowsort_operation operation) {
    static const double median = 0.5;
    f->key.output = f->job.indices = NULL;
    f->job.field_count = 0;
    f->job.operation = operation;
    f->job.results = f->on_device->sorted_keys;
    f->job.result_type = ROWSORT_FLOAT32;
    f->job.quantile_count = operation == ROWSORT_QUANTILES;
    f->job.quantiles = operation == ROWSORT_QUANTILES ? &median : NULL;
}

static void test_bad_operations(fixture *f) {
    static const double too_large = 1.5, not_a_number = NAN;
    buffers *at = f->on_device;
    EXPECT_REFUSAL(rowsort_sort, "operation 4", f->job.operation = (rowsort_operation)4);
    EXPECT_REFUSAL(rowsort_sort, "gpu is", f->job.gpu = -1);
    EXPECT_REFUSAL(rowsort_sort, "multiple of inner", f->job.inner = ROWS + 1);
    EXPECT_REFUSAL(rowsort_sort, "inner", use_offsets(f, 0, 3, 6), f->job.inner = ROWS);
    EXPECT_REFUSAL(rowsort_gather, "inner", f->job.inner = ROWS);
    EXPECT_REFUSAL(rowsort_gather, "operation", use_top_k(f, 1));

    EXPECT_REFUSAL(rowsort_sort, "k is set", f->job.k = 1);
    EXPECT_REFUSAL(rowsort_sort, "only 3", use_top_k(f, LENGTH + 1));
    EXPECT_REFUSAL(rowsort_sort, "too large", use_offsets(f, 0, 3, 6), use_top_k(f, SIZE_MAX));
    EXPECT_REFUSAL(rowsort_sort, "no offsets", use_top_k(f, 1), f->job.output_offsets = at->offsets);
    EXPECT_REFUSAL(rowsort_sort, "overlap", use_top_k(f, 1), f->key.output = at->keys);
    EXPECT_REFUSAL(rowsort_sort, "overlap", use_offsets(f, 0, 3, 6), use_top_k(f, 1),
                   f->job.output_offsets = at->offsets);

    EXPECT_REFUSAL(rowsort_sort, "from 0 to 1", use_results(f, ROWSORT_QUANTILES),
                   f->job.quantiles = &too_large);
    EXPECT_REFUSAL(rowsort_sort, "from 0 to 1", use_results(f, ROWSORT_QUANTILES),
                   f->job.quantiles = &not_a_number);
    EXPECT_REFUSAL(rowsort_sort, "NULL", use_results(f, ROWSORT_QUANTILES), f->job.quantiles = NULL);
    EXPECT_REFUSAL(rowsort_sort, "descending", use_results(f, ROWSORT_QUANTILES), f->key.descending = 1);
    EXPECT_REFUSAL(rowsort_sort, "quantile_method", use_results(f, ROWSORT_QUANTILES),
                   f->job.quantile_method = (rowsort_quantile_method)13);
    EXPECT_REFUSAL(rowsort_sort, "result_type", use_results(f, ROWSORT_QUANTILES),
                   f->job.result_type = ROWSORT_INT64);
    EXPECT_REFUSAL(rowsort_sort, "propagate_gaps is set", f->job.propagate_gaps = 1);
    EXPECT_REFUSAL(rowsort_sort, "ties", use_results(f, ROWSORT_RANKS), f->job.ties = (rowsort_ties)5);
    EXPECT_REFUSAL(rowsort_sort, "result_type", use_results(f, ROWSORT_RANKS),
                   f->job.result_type = ROWSORT_INT32);
    EXPECT_REFUSAL(rowsort_sort, "results", use_results(f, ROWSORT_RANKS), f->job.results = NULL);
    EXPECT_REFUSAL(rowsort_sort, "overlap", use_results(f, ROWSORT_RANKS), f->job.results = at->keys);
    EXPECT_REFUSAL(rowsort_sort, "indices is set", use_results(f, ROWSORT_RANKS),
                   f->job.indices = at->indices);
}

static void use_groups(fixture *f, int64_t middle, int64_t last, int64_t last_place) {
    use_results(f, ROWSORT_QUANTILES);
    memcpy(f->host->offsets, (int64_t[]){0, middle, last}, sizeof f->host->offsets);
    memcpy(f->host->places, (int64_t[]){0, 2, last_place}, sizeof f->host->places);
    f->job.group_count = f->job.longest_group = 2;
    f->job.group_offsets = f->on_device->offsets;
    f->job.group_places = f->on_device->places;
    mirror_upload(f->device, &f->memory);
}

static void test_bad_groups(fixture *f) {
    EXPECT_REFUSAL(rowsort_sort, "group_count is set", f->job.group_count = 1);
    EXPECT_REFUSAL(rowsort_sort, "need a group_count", use_results(f, ROWSORT_QUANTILES), f->job.window = 3);
    EXPECT_REFUSAL(rowsort_sort, "must be odd", use_groups(f, 2, 3, 1), f->job.window = 2);
    EXPECT_REFUSAL(rowsort_sort, "window is set", use_groups(f, 2, 3, 1), use_results(f, ROWSORT_RANKS),
                   f->job.window = 3);
    EXPECT_REFUSAL(rowsort_sort, "not offsets", use_groups(f, 2, 3, 1), use_offsets(f, 0, 3, 6));
    EXPECT_REFUSAL(rowsort_sort, "longest_group", use_groups(f, 2, 3, 1), f->job.longest_group = 0);
    EXPECT_REFUSAL(rowsort_sort, "too large", use_groups(f, 2, 3, 1), f->job.group_count = SIZE_MAX / 2 + 1);
    EXPECT_REFUSAL(rowsort_sort, "group_places is NULL", use_groups(f, 2, 3, 1), f->job.group_places = NULL);
    EXPECT_REFUSAL(rowsort_sort, "overlap", use_groups(f, 2, 3, 1), f->job.results = f->on_device->places);
    if (f->device->kind != ROWSORT_CPU)
        return;
    EXPECT_REFUSAL(rowsort_sort, "not from 0 to row_length", use_groups(f, 2, 4, 1));
    EXPECT_REFUSAL(rowsort_sort, "decrease", use_groups(f, -1, 3, 1));
    EXPECT_REFUSAL(rowsort_sort, "more places", use_groups(f, 3, 3, 1));
    EXPECT_REFUSAL(rowsort_sort, "outside", use_groups(f, 2, 3, -1));
    EXPECT_REFUSAL(rowsort_sort, "twice", use_groups(f, 2, 3, 2));
}

static void test_bad_offsets_on_cpu(fixture *f) {
    EXPECT_REFUSAL(rowsort_sort, "below 0", use_offsets(f, -1, 3, 6));
    EXPECT_REFUSAL(rowsort_sort, "row 1", use_offsets(f, 0, 4, 3));
    EXPECT_REFUSAL(rowsort_gather, "row 0", use_offsets(f, 0, INT64_MIN, 3));
    EXPECT_REFUSAL(rowsort_sort, "past element_count", use_offsets(f, 0, 3, 7));
    EXPECT_REFUSAL(rowsort_sort, "past element_count", use_offsets(f, 0, 3, 6), f->job.element_count = 0);

    int8_t keys[257] = {0};
    uint8_t indices[257];
    EXPECT_REFUSAL(rowsort_sort, "narrow", use_offsets(f, 0, 0, 257), f->job.element_count = 257,
                   f->key = (rowsort_key){.struct_size = sizeof f->key, .input = keys, .type = ROWSORT_INT8},
                   f->job.field_count = 0, f->job.indices = indices, f->job.index_type = ROWSORT_UINT8);
}

/* The result is unspecified, but only the outputs may change. */
static void test_bad_offsets_on_gpu(fixture *f) {
    static const int64_t bad[][3] = {{-4, 3, 6}, {0, 5, 2}, {0, 3, 40}, {6, 0, 6}, {INT64_MIN, INT64_MAX, 0}};
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++) {
        reset(f);
        use_offsets(f, bad[i][0], bad[i][1], bad[i][2]);
        const buffers before = *f->host;
        EXPECT(rowsort_sort(&f->job) == ROWSORT_OK && rowsort_gather(&f->job) == ROWSORT_OK);
        mirror_download(f->device, &f->memory);
        EXPECT(as_expected(f) && memcmp(f->host->keys, before.keys, sizeof before.keys) == 0 &&
               memcmp(f->host->values, before.values, sizeof before.values) == 0);
    }
}

static void test_index_outside_its_row(fixture *f, int32_t index) {
    reset(f);
    memcpy(f->host->indices, (int32_t[]){2, 2, 0, 1, index, 0}, sizeof unsorted.indices);
    mirror_upload(f->device, &f->memory);
    if (f->device->kind == ROWSORT_CPU) {
        EXPECT(rowsort_gather(&f->job) == ROWSORT_INVALID_ARGUMENT && strstr(rowsort_last_error(), "row 1"));
        return;
    }
    memcpy(f->host->sorted_values, (int32_t[]){12, 12, 10, 14, 0, 13}, sizeof unsorted.values);
    EXPECT(rowsort_gather(&f->job) == ROWSORT_OK && as_expected(f));
}

static void test_struct_sizes(fixture *f) {
    EXPECT_REFUSAL(rowsort_sort, "sizeof(rowsort_job)", f->job.struct_size = 0);
    EXPECT_REFUSAL(rowsort_sort, "sizeof(rowsort_job)", f->job.struct_size += 8);
    EXPECT_REFUSAL(rowsort_sort, "compile with the header", f->job.struct_size = offsetof(rowsort_job, gpu));
    EXPECT_REFUSAL(rowsort_sort, "sizeof(rowsort_key)",
                   f->key.struct_size = offsetof(rowsort_key, gap_count));
    EXPECT_REFUSAL(rowsort_gather, "sizeof(rowsort_field)", f->field.struct_size = 0);
    static rowsort_key unlike[2];
    EXPECT_REFUSAL(rowsort_sort, "sizeof(rowsort_key)", unlike[0] = unlike[1] = f->key,
                   unlike[1].struct_size += 8, f->job.keys = unlike, f->job.key_count = 2);
}

static void test_empty_jobs(fixture *f) {
    for (size_t row_count = 0; row_count <= 5; row_count += 5) {
        const rowsort_key key = {.struct_size = sizeof key};
        const rowsort_job job = {.struct_size = sizeof job,
                                 .device = f->device->kind,
                                 .row_count = row_count,
                                 .row_length = 5 - row_count,
                                 .keys = &key,
                                 .key_count = 1};
        size_t size = 1;
        const char *name = NULL;
        EXPECT(rowsort_workspace_size(&job, &size) == ROWSORT_OK && size == 0);
        EXPECT(rowsort_method(&job, &name) == ROWSORT_OK && name != NULL);
        EXPECT(rowsort_sort(&job) == ROWSORT_OK && rowsort_gather(&job) == ROWSORT_OK);
    }
}

/* Thousands of fields share one input; then the last one's output strays into the first one's. */
static void test_many_fields(fixture *f) {
    enum { FIELD_COUNT = 4096 };
    const size_t size = sizeof unsorted.values;
    reset(f);
    const mirror outputs = mirror_create(f->device, (FIELD_COUNT - 1) * size, 64, 64);
    mirror_upload(f->device, &outputs);
    rowsort_field *fields = allocate(FIELD_COUNT, sizeof *fields);
    for (size_t i = 0; i < FIELD_COUNT; i++) {
        fields[i] = f->field;
        if (i != 0)
            fields[i].output = outputs.device + (i - 1) * size;
    }
    f->job.fields = fields;
    f->job.field_count = FIELD_COUNT;
    EXPECT(sorts(f, &f->job));
    for (size_t i = 0; i < FIELD_COUNT - 1; i++)
        memcpy(outputs.host + i * size, f->host->sorted_values, size);
    ptrdiff_t byte;
    EXPECT(!mirror_differs(f->device, &outputs, &byte));
    fields[FIELD_COUNT - 1].output = outputs.device + 1;
    EXPECT(refuses(f, rowsort_sort, ROWSORT_INVALID_ARGUMENT, "field 4095"));
    free(fields);
    mirror_destroy(f->device, &outputs);
}

static void *fail_on_another_thread(void *status) {
    *(rowsort_status *)status = rowsort_sort(NULL);
    return NULL;
}

static void test_queries(fixture *f) {
    EXPECT(strcmp(rowsort_version(), ROWSORT_VERSION) == 0);
    for (int type = 0; type < TYPE_COUNT; type++)
        EXPECT(rowsort_type_size((rowsort_type)type) == facts_of[type].size);
    EXPECT(rowsort_type_size((rowsort_type)TYPE_COUNT) == 0 && rowsort_type_size((rowsort_type)-1) == 0);

    pthread_t thread;
    rowsort_status status = ROWSORT_OK;
    EXPECT(rowsort_check_device((rowsort_device)7) == ROWSORT_INVALID_ARGUMENT);
    EXPECT(pthread_create(&thread, NULL, fail_on_another_thread, &status) == 0 &&
           pthread_join(thread, NULL) == 0);
    EXPECT(status == ROWSORT_INVALID_ARGUMENT && strstr(rowsort_last_error(), "device 7"));

    if (rowsort_check_device(ROWSORT_GPU) == ROWSORT_NO_GPU) {
        reset(f);
        f->job.device = ROWSORT_GPU;
        EXPECT(refuses(f, rowsort_sort, ROWSORT_NO_GPU, "GPU"));
        EXPECT(refuses(f, rowsort_gather, ROWSORT_NO_GPU, "GPU"));
    }
}

size_t test_contract(const test_device *device) {
    fixture state = {.device = device,
                     .memory = mirror_create(device, sizeof(buffers), 256, 256),
                     .workspace = mirror_create(device, 4 << 20, 0, 0)};
    fixture *f = &state;
    f->host = (buffers *)f->memory.host;
    f->on_device = (buffers *)f->memory.device;
    reset(f);
    EXPECT(sorts(f, &f->job));
    test_bad_jobs(f);
    test_bad_buffers(f);
    test_bad_operations(f);
    test_bad_groups(f);
    test_struct_sizes(f);
    test_empty_jobs(f);
    test_many_fields(f);
    test_queries(f);
    test_index_outside_its_row(f, LENGTH);
    test_index_outside_its_row(f, -1);
    if (device->kind == ROWSORT_CPU)
        test_bad_offsets_on_cpu(f);
    else
        test_bad_offsets_on_gpu(f);
    mirror_destroy(device, &f->memory);
    mirror_destroy(device, &f->workspace);
    return f->failures;
}
