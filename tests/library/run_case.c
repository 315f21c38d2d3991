/* Builds one case's buffers, runs it, and compares every byte of every buffer with the reference. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "random.h"
#include "trial.h"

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

static mirror create_output(trial *run, size_t count, size_t element_size, size_t alignment) {
    const mirror output = create_buffer(run, count * element_size, alignment);
    mirror_upload(run->device, &output);
    return output;
}

static size_t count_outputs(const trial *run) {
    const test_case *sort = run->sort;
    const size_t padded = sort->row_count * sort->k;
    if (sort->operation == ROWSORT_TOP_K)
        return sort->is_packed && run->element_count < padded ? run->element_count : padded;
    return sort->operation == ROWSORT_QUANTILES ? sort->row_count * quantiles_per_row(sort)
                                                : run->element_count;
}

static column create_column(trial *run, size_t element_size, size_t alignment, output_place place) {
    column made = {.element_size = element_size, .place = place};
    made.input = create_buffer(run, run->element_count * element_size, alignment);
    if (place == OUTPUT_APART)
        made.output = create_output(run, run->output_count, element_size, alignment);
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
    fill_keys(key->input.host, run->element_count, run->sort->row_length, type, wanted->pattern,
              &run->random);
    for (size_t i = 0; i < wanted->gap_count; i++) {
        uint64_t gap = extreme_value(type, &run->random);
        if (run->element_count != 0 && one_in(&run->random, 2))
            gap = load_bits(key->input.host, type->size, random_below(&run->random, run->element_count));
        if (i == 0 && (wanted->lists_usual_gap || wanted->pattern == KEYS_MOSTLY_GAPS))
            gap = usual_gap(type);
        store_bits(run->gaps[k], type->size, i, gap);
        for (size_t planted = 0; planted < run->element_count / 100; planted++)
            store_bits(key->input.host, type->size, random_below(&run->random, run->element_count), gap);
    }
    mirror_upload(run->device, &key->input);
    run->keys[k] =
        (rowsort_key){sizeof(rowsort_key), key->input.device, device_output(key), wanted->type,
                      wanted->descending,  run->gaps[k],      wanted->gap_count,  wanted->nan_is_largest};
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

/* The ends, exact places and places halfway between two are the likeliest to go wrong. */
static void create_quantiles(trial *run) {
    const test_case *sort = run->sort;
    run->quantiles = allocate(sort->quantile_count, sizeof(double));
    for (size_t i = 0; i < sort->quantile_count; i++) {
        const size_t half_places = sort->row_length > 1 ? 2 * (sort->row_length - 1) : 2;
        const size_t step_counts[] = {1, 4, 10, half_places, 1 << 30};
        const size_t steps = step_counts[random_below(&run->random, COUNT_OF(step_counts))];
        run->quantiles[i] = (double)random_below(&run->random, steps + 1) / (double)steps;
    }
}

/* Recurring groups start anywhere in their cycle, and now and then a cycle lacks its last. Returns the
 * longest. */
static size_t create_groups(trial *run) {
    const size_t count = run->sort->group_count, length = run->sort->row_length;
    run->group_offsets = create_buffer(run, (count + 1) * sizeof(int64_t), sizeof(int64_t));
    run->group_places = create_buffer(run, length * sizeof(int64_t), sizeof(int64_t));
    int64_t *offsets = (int64_t *)run->group_offsets.host, *places = (int64_t *)run->group_places.host;
    size_t *labels = allocate(length, sizeof *labels), longest = 0;
    memset(offsets, 0, (count + 1) * sizeof *offsets);
    for (size_t place = 0, label = 0; place < length; place++) {
        if (place == 0 || !run->sort->groups_recur)
            label = random_below(&run->random, count) >> random_below(&run->random, 3);
        else
            label = (label + 1 + (label + 2 == count && one_in(&run->random, 2))) % count;
        labels[place] = label;
        offsets[label]++;
        longest = (size_t)offsets[label] > longest ? (size_t)offsets[label] : longest;
    }
    for (size_t group = 0; group < count; group++)
        offsets[group + 1] += offsets[group];
    for (size_t place = length; place-- > 0;)
        places[--offsets[labels[place]]] = (int64_t)place;
    free(labels);
    mirror_upload(run->device, &run->group_offsets);
    mirror_upload(run->device, &run->group_places);
    return longest;
}

static void create_job(trial *run) {
    const test_case *sort = run->sort;
    const bool even = sort->rows == ROWS_EVEN;
    create_rows(run);
    run->output_count = count_outputs(run);
    for (size_t k = 0; k < sort->key_count; k++)
        create_key(run, k);
    for (size_t f = 0; f < sort->field_count; f++)
        create_field(run, f);
    if (sort->has_indices) {
        const size_t size = facts_of[sort->index_type].size;
        run->indices = create_output(run, run->output_count, size, size);
    }
    if (sort->is_packed)
        run->output_offsets = create_output(run, sort->row_count + 1, sizeof(int64_t), sizeof(int64_t));
    if (sort->operation == ROWSORT_QUANTILES)
        create_quantiles(run);
    if (sort->operation == ROWSORT_QUANTILES || sort->operation == ROWSORT_RANKS) {
        const size_t size = facts_of[result_type_of(sort)].size;
        run->results = create_output(run, run->output_count, size, size);
    }
    const size_t longest_group = sort->group_count != 0 ? create_groups(run) : 0;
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
                             .stream = run->device->stream,
                             .operation = sort->operation,
                             .inner = sort->inner,
                             .k = sort->k,
                             .output_offsets = (int64_t *)run->output_offsets.device,
                             .quantiles = run->quantiles,
                             .quantile_count = sort->quantile_count,
                             .quantile_method = sort->quantile_method,
                             .quantiles_are_float32 = sort->quantiles_are_float32,
                             .propagate_gaps = sort->propagate_gaps,
                             .group_count = sort->group_count,
                             .group_offsets = (const int64_t *)run->group_offsets.device,
                             .group_places = (const int64_t *)run->group_places.device,
                             .longest_group = longest_group,
                             .window = sort->window,
                             .ties = sort->ties,
                             .results = run->results.device,
                             .result_type = result_type_of(sort)};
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
           method, fault, sort->gather_only ? "gather" : operation_name(sort->operation), sort->row_count,
           row_pattern_names[sort->rows], sort->row_length, run->aligned ? "aligned" : "unaligned",
           sort->threads, sort->has_indices ? facts_of[sort->index_type].name : "none");
    if (sort->inner != 0)
        printf(", inner %zu", sort->inner);
    if (sort->group_count != 0)
        printf(", %zu %s groups, window %zu", sort->group_count, sort->groups_recur ? "recurring" : "random",
               sort->window);
    if (sort->operation == ROWSORT_TOP_K)
        printf(", k %zu%s", sort->k, sort->is_packed ? " packed" : "");
    if (sort->operation == ROWSORT_QUANTILES)
        printf(", %zu quantiles by method %d", sort->quantile_count, (int)sort->quantile_method);
    if (sort->operation == ROWSORT_RANKS)
        printf(", ties %d", (int)sort->ties);
    for (const case_key *key = sort->keys; key < sort->keys + sort->key_count; key++)
        printf("; key %s%s%s %s, %zu gaps, %s", facts_of[key->type].name,
               key->descending ? " descending" : "", key->nan_is_largest ? " nan_is_largest" : "",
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
    } else if (run->sort->operation != ROWSORT_SORT || run->sort->inner != 0) {
        snprintf(fault, sizeof fault, "%s: wrong at element %zu of %zu", name, (size_t)byte / element_size,
                 buffer->size / element_size);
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
                  check_buffer(run, &run->output_offsets, sizeof(int64_t), "output_offsets") &&
                  check_buffer(run, &run->results, facts_of[result_type_of(run->sort)].size, "results") &&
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
    expect_result(&run);

    bool passed = false;
    if (call_library(&run) != ROWSORT_OK)
        print_failure(&run, rowsort_last_error());
    else if (!device_wait(device))
        print_failure(&run, "the GPU failed in this case or in one beside it");
    else
        passed = check_buffers(&run);

    free(run.quantiles);
    for (size_t c = 0; c < column_count(&run); c++) {
        mirror_destroy(device, &run.columns[c].input);
        mirror_destroy(device, &run.columns[c].output);
    }
    mirror_destroy(device, &run.offsets);
    mirror_destroy(device, &run.group_offsets);
    mirror_destroy(device, &run.group_places);
    mirror_destroy(device, &run.output_offsets);
    mirror_destroy(device, &run.indices);
    mirror_destroy(device, &run.results);
    mirror_destroy(device, &run.workspace);
    return passed;
}
