/* Builds one case's buffers, runs it, and compares every byte of every buffer with the reference. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cases.h"
#include "random.h"

/* A key or a field. In place, or with no output, it has only an input. */
typedef struct column {
    mirror input;
    mirror output;
    size_t element_size;
    output_place place;
} column;

typedef struct trial {
    const test_device *device;
    const test_case *sort;
    uint64_t random;
    bool aligned; /* as allocated, and unguarded, so that a sanitizer sees even a stray read */
    size_t element_count;
    mirror offsets; /* also for even rows, where the library does not get it */
    mirror indices;
    mirror workspace;
    column columns[ROWSORT_MAX_KEYS + MOST_CASE_FIELDS];
    uint64_t gaps[ROWSORT_MAX_KEYS][ROWSORT_MAX_GAPS];
    rowsort_key keys[ROWSORT_MAX_KEYS];
    rowsort_field fields[MOST_CASE_FIELDS];
    uint32_t *order;
    rowsort_job job;
} trial;

static size_t column_count(const trial *run) {
    return run->sort->key_count + run->sort->field_count;
}

static size_t row_start(const trial *run, size_t row) {
    return load_bits(run->offsets.host, sizeof(int64_t), row);
}

static mirror create_buffer(trial *run, size_t size, size_t alignment) {
    if (run->aligned)
        return mirror_create(run->device, size, 0, 0);
    return mirror_create(run->device, size, 256 + alignment * random_below(&run->random, 8), 256);
}

static void create_rows(trial *run) {
    const test_case *sort = run->sort;
    const bool has_margins = sort->rows != ROWS_EVEN && one_in(&run->random, 2);
    const size_t first = has_margins ? random_below(&run->random, 300) : 0;
    run->offsets = create_buffer(run, (sort->row_count + 1) * sizeof(int64_t), sizeof(int64_t));
    fill_offsets((int64_t *)run->offsets.host, sort->row_count, first, sort->row_length, sort->rows,
                 &run->random);
    mirror_upload(run->device, &run->offsets);
    run->element_count =
        row_start(run, sort->row_count) + (has_margins ? random_below(&run->random, 300) : 0);
}

static column create_column(trial *run, size_t element_size, size_t alignment, output_place place) {
    column made = {.element_size = element_size, .place = place};
    made.input = create_buffer(run, run->element_count * element_size, alignment);
    if (place == OUTPUT_APART) {
        made.output = create_buffer(run, made.input.size, alignment);
        mirror_upload(run->device, &made.output);
    }
    return made;
}

static void *device_output(const column *subject) {
    return subject->place == OUTPUT_IN_PLACE ? subject->input.device : subject->output.device;
}

static void create_key(trial *run, size_t k) {
    const case_key *wanted = &run->sort->keys[k];
    const type_facts *type = &facts_of[wanted->type];
    column *key = &run->columns[k];
    *key = create_column(run, type->size, type->size, wanted->place);
    fill_keys(key->input.host, run->element_count, type, wanted->pattern, &run->random);
    for (size_t i = 0; i < wanted->gap_count; i++) {
        uint64_t gap = extreme_value(type, &run->random);
        if (run->element_count != 0 && one_in(&run->random, 2))
            gap = load_bits(key->input.host, type->size, random_below(&run->random, run->element_count));
        store_bits(run->gaps[k], type->size, i, gap);
        for (size_t planted = 0; planted < run->element_count / 100; planted++)
            store_bits(key->input.host, type->size, random_below(&run->random, run->element_count), gap);
    }
    mirror_upload(run->device, &key->input);
    run->keys[k] = (rowsort_key){sizeof(rowsort_key), key->input.device, device_output(key), wanted->type,
                                 wanted->descending,  run->gaps[k],      wanted->gap_count,  0};
}

static void create_field(trial *run, size_t f) {
    const case_field *wanted = &run->sort->fields[f];
    column *field = &run->columns[run->sort->key_count + f];
    *field = create_column(run, wanted->element_size, 1, wanted->place);
    for (size_t byte = 0; byte < field->input.size; byte += sizeof(uint64_t)) {
        const uint64_t bits = random_bits(&run->random);
        const size_t left = field->input.size - byte;
        memcpy(field->input.host + byte, &bits, left < sizeof bits ? left : sizeof bits);
    }
    mirror_upload(run->device, &field->input);
    run->fields[f] = (rowsort_field){sizeof(rowsort_field), field->input.device, device_output(field),
                                     wanted->element_size};
}

static void create_job(trial *run) {
    const test_case *sort = run->sort;
    const bool even = sort->rows == ROWS_EVEN;
    create_rows(run);
    for (size_t k = 0; k < sort->key_count; k++)
        create_key(run, k);
    for (size_t f = 0; f < sort->field_count; f++)
        create_field(run, f);
    if (sort->has_indices) {
        const size_t size = facts_of[sort->index_type].size;
        run->indices = create_buffer(run, run->element_count * size, size);
        mirror_upload(run->device, &run->indices);
    }
    run->job = (rowsort_job){.struct_size = sizeof run->job,
                             .device = run->device->kind,
                             .threads = sort->threads,
                             .row_count = sort->row_count,
                             .row_length = even ? sort->row_length : 0,
                             .offsets = even ? NULL : (const int64_t *)run->offsets.device,
                             .element_count = even ? 0 : run->element_count,
                             .keys = run->keys,
                             .key_count = sort->key_count,
                             .fields = run->fields,
                             .field_count = sort->field_count,
                             .indices = run->indices.device,
                             .index_type = sort->index_type,
                             .stream = run->device->stream};
}

static void expect_moved(const trial *run, column *subject) {
    const size_t size = subject->element_size;
    unsigned char *before = allocate(subject->input.size, 1);
    unsigned char *after = subject->place == OUTPUT_IN_PLACE ? subject->input.host : subject->output.host;
    memcpy(before, subject->input.host, subject->input.size);
    for (size_t row = 0; row < run->sort->row_count; row++) {
        const size_t start = row_start(run, row), end = row_start(run, row + 1);
        for (size_t i = start; i < end; i++)
            memcpy(after + i * size, before + (start + run->order[i]) * size, size);
    }
    free(before);
}

/* Turns the host's side of every buffer into what the device's side should become. */
static void expect_result(trial *run) {
    const test_case *sort = run->sort;
    const bool lone = column_count(run) == 1 && !sort->has_indices && sort->keys[0].gap_count == 0;
    rowsort_key on_host[ROWSORT_MAX_KEYS];
    for (size_t k = 0; k < sort->key_count; k++) {
        on_host[k] = run->keys[k];
        on_host[k].input = run->columns[k].input.host;
    }
    for (size_t row = 0; row < sort->row_count; row++) {
        const size_t start = row_start(run, row), end = row_start(run, row + 1);
        reference_order(on_host, sort->key_count, lone, start, end - start, run->order + start);
        for (size_t i = start; sort->has_indices && i < end; i++)
            store_bits(run->indices.host, facts_of[sort->index_type].size, i, run->order[i]);
    }
    for (size_t c = sort->gather_only ? sort->key_count : 0; c < column_count(run); c++)
        if (run->columns[c].place != OUTPUT_NONE)
            expect_moved(run, &run->columns[c]);
}

static rowsort_status call_library(trial *run) {
    if (run->sort->gather_only) {
        mirror_upload(run->device, &run->indices);
        return rowsort_gather(&run->job);
    }
    const rowsort_status status = rowsort_workspace_size(&run->job, &run->job.workspace_size);
    if (status != ROWSORT_OK)
        return status;
    if (run->job.workspace_size != 0) {
        run->workspace = create_buffer(run, run->job.workspace_size, 1);
        mirror_upload(run->device, &run->workspace);
        run->job.workspace = run->workspace.device;
    }
    return rowsort_sort(&run->job);
}

static void print_failure(const trial *run, const char *fault) {
    static const char *const places[] = {"apart", "in place", "no output"};
    const test_case *sort = run->sort;
    const char *method = "no method";
    (void)rowsort_method(&run->job, &method);
    flockfile(stdout);
    printf("FAIL case %zu (%s): %s\n    %s, %zu %s rows of %zu, %s, %d threads, indices %s", sort->number,
           method, fault, sort->gather_only ? "gather" : "sort", sort->row_count,
           row_pattern_names[sort->rows], sort->row_length, run->aligned ? "aligned" : "unaligned",
           sort->threads, sort->has_indices ? facts_of[sort->index_type].name : "none");
    for (const case_key *key = sort->keys; key < sort->keys + sort->key_count; key++)
        printf("; key %s%s %s, %zu gaps, %s", facts_of[key->type].name, key->descending ? " descending" : "",
               key_pattern_names[key->pattern], key->gap_count, places[key->place]);
    for (const case_field *field = sort->fields; field < sort->fields + sort->field_count; field++)
        printf("; field of %zu, %s", field->element_size, places[field->place]);
    printf("\n");
    fflush(stdout);
    funlockfile(stdout);
}

static bool check_buffer(const trial *run, const mirror *buffer, size_t element_size, const char *name) {
    ptrdiff_t byte;
    if (!mirror_differs(run->device, buffer, &byte))
        return true;
    char fault[200];
    if (byte < 0 || (size_t)byte >= buffer->size) {
        snprintf(fault, sizeof fault, "%s of %zu bytes: written at byte %td", name, buffer->size, byte);
    } else {
        const size_t element = (size_t)byte / element_size;
        size_t row = 0;
        while (row + 1 < run->sort->row_count && row_start(run, row + 1) <= element)
            row++;
        snprintf(fault, sizeof fault, "%s: wrong in row %zu at %td of %zu", name, row,
                 (ptrdiff_t)(element - row_start(run, row)), row_start(run, row + 1) - row_start(run, row));
    }
    print_failure(run, fault);
    return false;
}

static bool check_buffers(const trial *run) {
    if (run->workspace.host != NULL) /* only its guards matter */
        mirror_download(run->device, &run->workspace);
    bool passed = check_buffer(run, &run->workspace, 1, "workspace") &&
                  check_buffer(run, &run->offsets, sizeof(int64_t), "offsets") &&
                  check_buffer(run, &run->indices, facts_of[run->sort->index_type].size, "indices");
    for (size_t c = 0; passed && c < column_count(run); c++) {
        const column *subject = &run->columns[c];
        const bool is_key = c < run->sort->key_count;
        passed =
            check_buffer(run, &subject->input, subject->element_size, is_key ? "key input" : "field input") &&
            check_buffer(run, &subject->output, subject->element_size,
                         is_key ? "key output" : "field output");
    }
    return passed;
}

bool run_case(const test_device *device, const test_case *sort) {
    trial run = {.device = device, .sort = sort, .random = sort->number};
    run.aligned = one_in(&run.random, 2);
    create_job(&run);
    run.order = allocate(run.element_count, sizeof *run.order);
    expect_result(&run);

    bool passed = false;
    if (call_library(&run) != ROWSORT_OK)
        print_failure(&run, rowsort_last_error());
    else if (!device_wait(device))
        print_failure(&run, "the GPU failed in this case or in one beside it");
    else
        passed = check_buffers(&run);

    free(run.order);
    for (size_t c = 0; c < column_count(&run); c++) {
        mirror_destroy(device, &run.columns[c].input);
        mirror_destroy(device, &run.columns[c].output);
    }
    mirror_destroy(device, &run.offsets);
    mirror_destroy(device, &run.indices);
    mirror_destroy(device, &run.workspace);
    return passed;
}
