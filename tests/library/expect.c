/* Works out, by the reference, what a case should leave in each buffer. */
#include <stdlib.h>
#include <string.h>

#include "trial.h"

/* A row of an array whose rows all have this length. */
static row_span even_row(const test_case *sort, size_t row, size_t length) {
    const size_t inner = sort->inner != 0 ? sort->inner : 1;
    return (row_span){row / inner * length * inner + row % inner, inner, length};
}

static row_span input_row(const trial *run, size_t row) {
    if (run->sort->rows == ROWS_EVEN)
        return even_row(run->sort, row, run->sort->row_length);
    return (row_span){row_start(run, row), 1, row_start(run, row + 1) - row_start(run, row)};
}

/* Rows must be asked for in order, since packed ones each set the next one's offset. */
static row_span output_row(const trial *run, size_t row) {
    const test_case *sort = run->sort;
    if (sort->operation == ROWSORT_QUANTILES)
        return even_row(sort, row, quantiles_per_row(sort));
    if (sort->operation != ROWSORT_TOP_K)
        return input_row(run, row);
    if (!sort->is_packed)
        return even_row(sort, row, sort->k);
    const size_t length = input_row(run, row).length, kept = length < sort->k ? length : sort->k;
    const size_t start = load_bits(run->output_offsets.host, sizeof(int64_t), row);
    store_bits(run->output_offsets.host, sizeof(int64_t), row + 1, start + kept);
    return (row_span){start, 1, kept};
}

static void expect_moved(const column *subject, row_span input, row_span output, const uint32_t *order) {
    const size_t size = subject->element_size;
    unsigned char *moved = allocate(output.length, size);
    for (size_t i = 0; i < output.length && i < input.length; i++)
        memcpy(moved + i * size, subject->input.host + element_of(input, order[i]) * size, size);
    unsigned char *after = subject->place == OUTPUT_IN_PLACE ? subject->input.host : subject->output.host;
    for (size_t i = 0; i < output.length; i++)
        memcpy(after + element_of(output, i) * size, moved + i * size, size);
    free(moved);
}

static void expect_sorted(const trial *run, row_span input, row_span output, const uint32_t *order) {
    const test_case *sort = run->sort;
    for (size_t i = 0; sort->has_indices && i < output.length; i++)
        store_bits(run->indices.host, facts_of[sort->index_type].size, element_of(output, i),
                   i < input.length ? order[i] : UINT64_MAX);
    for (size_t c = sort->gather_only ? sort->key_count : 0; c < column_count(run); c++)
        if (run->columns[c].place != OUTPUT_NONE)
            expect_moved(&run->columns[c], input, output, order);
}

static void expect_statistics(const trial *run, const rowsort_job *on_host, row_span input, row_span output,
                              const uint32_t *order) {
    if (on_host->operation == ROWSORT_QUANTILES) {
        reference_quantiles(on_host, input, order, run->results.host, output);
        return;
    }
    double *ranks = allocate(output.length, sizeof *ranks);
    reference_ranks(on_host, input, order, ranks);
    for (size_t i = 0; i < output.length; i++)
        reference_store(on_host, run->results.host, element_of(output, i), ranks[i]);
    free(ranks);
}

/* Copies what one group of a row brings, and takes that copy for a row. */
static void expect_group(const trial *run, const rowsort_job *on_host, row_span input, row_span output,
                         size_t group) {
    const int64_t *offsets = (const int64_t *)run->group_offsets.host,
                  *places = (const int64_t *)run->group_places.host;
    const size_t reach = on_host->window / 2, count = (size_t)(offsets[group + 1] - offsets[group]);
    const size_t most = count * (reach < input.length ? 2 * reach + 1 : input.length);
    size_t *brought = allocate(most, sizeof *brought), length = 0;
    for (int64_t i = offsets[group]; i < offsets[group + 1]; i++) {
        const size_t middle = (size_t)places[i];
        for (size_t place = middle > reach ? middle - reach : 0;
             place < input.length && place <= middle + reach; place++)
            brought[length++] = place;
    }
    rowsort_job job = *on_host;
    rowsort_key keys[ROWSORT_MAX_KEYS];
    job.keys = keys;
    for (size_t k = 0; k < run->sort->key_count; k++) {
        const size_t size = facts_of[on_host->keys[k].type].size;
        void *copy = allocate(length, size);
        for (size_t i = 0; i < length; i++)
            store_bits(copy, size, i, load_bits(on_host->keys[k].input, size, element_of(input, brought[i])));
        keys[k] = on_host->keys[k];
        keys[k].input = copy;
    }
    const row_span row = {0, 1, length};
    uint32_t *order = allocate(length, sizeof *order);
    double *ranks = allocate(length, sizeof *ranks);
    reference_order(keys, job.key_count, false, row, order);
    if (job.operation == ROWSORT_QUANTILES) {
        output.start = element_of(output, group * job.quantile_count);
        reference_quantiles(&job, row, order, run->results.host, output);
    } else {
        reference_ranks(&job, row, order, ranks);
        for (size_t i = 0; i < length; i++)
            reference_store(&job, run->results.host, element_of(output, brought[i]), ranks[i]);
    }
    for (size_t k = 0; k < run->sort->key_count; k++)
        free((void *)keys[k].input);
    free(ranks);
    free(order);
    free(brought);
}

void expect_result(trial *run) {
    const test_case *sort = run->sort;
    const bool has_results = sort->operation == ROWSORT_QUANTILES || sort->operation == ROWSORT_RANKS;
    const bool lone =
        column_count(run) == 1 && !sort->has_indices && sort->keys[0].gap_count == 0 && !has_results;
    rowsort_key keys[ROWSORT_MAX_KEYS];
    for (size_t k = 0; k < sort->key_count; k++) {
        keys[k] = run->keys[k];
        keys[k].input = run->columns[k].input.host;
    }
    rowsort_job on_host = run->job;
    on_host.keys = keys;
    if (sort->is_packed)
        store_bits(run->output_offsets.host, sizeof(int64_t), 0, 0);

    uint32_t *order = allocate(sort->row_length, sizeof *order);
    for (size_t row = 0; row < sort->row_count; row++) {
        const row_span input = input_row(run, row), output = output_row(run, row);
        for (size_t group = 0; group < sort->group_count; group++)
            expect_group(run, &on_host, input, output, group);
        if (sort->group_count != 0)
            continue;
        reference_order(keys, sort->key_count, lone, input, order);
        if (has_results)
            expect_statistics(run, &on_host, input, output, order);
        else
            expect_sorted(run, input, output, order);
    }
    free(order);
}
