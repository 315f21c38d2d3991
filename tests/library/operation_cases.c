/* The cases of top-k, quantiles, ranks, groups, middle axes and nan_is_largest. */
#include "case_list.h"

enum { OPERATION_COUNT = ROWSORT_RANKS + 1 };

static size_t smaller(size_t a, size_t b) {
    return a < b ? a : b;
}

/* Mostly a small part of the row, as people use it, but of every magnitude. */
static size_t random_k(size_t length, uint64_t *random) {
    return smaller(1 + random_below(random, length >> random_below(random, 12)), length);
}

static void make_top_k(test_case *sort, uint64_t *random) {
    const bool uneven = sort->rows != ROWS_EVEN;
    sort->k = random_k(sort->row_length, random);
    if (uneven && (sort->k == 0 || one_in(random, 8)))
        sort->k = sort->row_length + 1 + random_below(random, 3);
    /* Padding many short rows to a great length would only take time. */
    sort->is_packed = uneven && (one_in(random, 2) || sort->k * sort->row_count > 1 << 20);
    for (case_key *key = sort->keys; key < sort->keys + sort->key_count; key++)
        key->place = key->place == OUTPUT_NONE ? OUTPUT_NONE : OUTPUT_APART;
    for (case_field *field = sort->fields; field < sort->fields + sort->field_count; field++)
        field->place = OUTPUT_APART;
}

static void make_statistics(test_case *sort, uint64_t *random) {
    sort->has_indices = false;
    sort->field_count = 0;
    sort->result_type = one_in(random, 2) ? ROWSORT_FLOAT32 : ROWSORT_FLOAT64;
    for (case_key *key = sort->keys; key < sort->keys + sort->key_count; key++)
        key->place = OUTPUT_NONE;
    if (sort->operation == ROWSORT_RANKS) {
        sort->ties = (rowsort_ties)random_below(random, ROWSORT_TIES_ORDINAL + 1);
        return;
    }
    static const size_t counts[] = {1, 1, 2, 3, 3, 3, 5, 8, 9, 16, 17, 33, 101, 700};
    sort->key_count = 1;
    sort->keys[0].descending = sort->keys[0].nan_is_largest = false;
    sort->quantile_count = counts[random_below(random, sort->row_count > 1000 ? 7 : COUNT_OF(counts))];
    if (!one_in(random, 8))
        sort->quantile_method =
            (rowsort_quantile_method)random_below(random, ROWSORT_QUANTILE_NORMAL_UNBIASED + 1);
    sort->quantiles_are_float32 = one_in(random, 4);
    sort->propagate_gaps = one_in(random, 4);
    sort->keeps_integers = one_in(random, 2);
}

static test_case with_operation(test_case sort, rowsort_operation operation, uint64_t *random) {
    sort.operation = operation;
    for (case_key *key = sort.keys; key < sort.keys + sort.key_count; key++)
        key->nan_is_largest = one_in(random, 4);
    if (operation == ROWSORT_TOP_K)
        make_top_k(&sort, random);
    else if (operation != ROWSORT_SORT)
        make_statistics(&sort, random);
    return sort;
}

static test_case any_case(rowsort_operation operation, row_pattern rows, size_t row_count, size_t length,
                          uint64_t *random) {
    const job_kind kind = one_in(random, 3) ? JOB_ANY : (job_kind)random_below(random, JOB_KIND_COUNT);
    return with_operation(random_case(kind, rows, row_count, length, random), operation, random);
}

static test_case any_even_case(rowsort_operation operation, size_t length, uint64_t *random) {
    const size_t row_count = rows_for(length, random);
    return any_case(operation, ROWS_EVEN, row_count, length, random);
}

static const size_t typical_lengths[] = {7, 50, 128, 365, 1024, 4096, 10950, 40001, 131072};

/* Every short length, then both sides of whatever could be the edge of a size class. */
static void add_lengths(case_list *list, rowsort_operation operation) {
    for (size_t length = 0; length <= 257; length++)
        add_case(list, any_even_case(operation, length, &list->random));
    for (size_t power = 256; power < 1 << 20; power *= 2)
        for (size_t step = 1; step <= 2; step++)
            for (size_t neighbour = 0; neighbour < 3; neighbour++)
                add_case(list,
                         any_even_case(operation, power + power / 2 * step + neighbour - 1, &list->random));
    add_case(list, any_case(operation, ROWS_EVEN, 1, 3000017, &list->random));
}

static void add_k(case_list *list, size_t length, size_t k) {
    test_case sort = any_even_case(ROWSORT_TOP_K, length, &list->random);
    sort.k = k;
    if (k <= length)
        add_case(list, sort);
}

/* Both sides of each power of two, and of each such fraction of the row. */
static void add_k_boundaries(case_list *list) {
    for (size_t i = 0; i < COUNT_OF(typical_lengths); i++) {
        const size_t length = typical_lengths[i];
        for (size_t power = 1; power <= length; power *= 2)
            for (size_t neighbour = 0; neighbour < 3; neighbour++) {
                add_k(list, length, power + neighbour - 1);
                add_k(list, length, length / power + neighbour - 1);
            }
    }
    for (size_t k = 1; k <= 130; k++)
        add_k(list, 300 + random_below(&list->random, 6000), k);
}

/* Top 1 finds the first of equal keys, which may be zeros or NaNs of either sign, in any thread's part. */
static void add_top_1(case_list *list) {
    static const key_pattern patterns[] = {KEYS_RANDOM, KEYS_SPRINKLED, KEYS_SOME_VALUES, KEYS_MOSTLY_GAPS};
    static const size_t lengths[] = {50, 365, 5000, 70001};
    for (rowsort_type type = 0; (int)type < TYPE_COUNT; type++)
        for (size_t i = 0; i < COUNT_OF(patterns) * COUNT_OF(lengths); i++) {
            const size_t length = lengths[i % COUNT_OF(lengths)];
            const row_pattern rows = one_in(&list->random, 3) ? ROWS_UNIFORM : ROWS_EVEN;
            test_case sort = any_case(ROWSORT_TOP_K, rows, length > 5000 ? 1 : 9, length, &list->random);
            sort.keys[0].type = type;
            sort.keys[0].pattern = patterns[i / COUNT_OF(lengths)];
            sort.k = 1;
            sort.threads = 2;
            (length > 5000 && type == ROWSORT_FLOAT64 ? keep_case : add_case)(list, sort);
        }
}

/* These give ties across the k-th place, rows of only gaps, and rising or constant rows that defeat a
 * threshold. */
static void add_patterns(case_list *list, rowsort_operation operation) {
    uint64_t *random = &list->random;
    for (key_pattern pattern = 0; pattern < KEY_PATTERN_COUNT; pattern++)
        for (size_t i = 0; i < COUNT_OF(typical_lengths); i++)
            for (size_t repeat = 0; repeat < (operation == ROWSORT_TOP_K ? 3 : 1); repeat++) {
                test_case sort = any_even_case(operation, typical_lengths[i], random);
                sort.keys[0].pattern = pattern;
                if (pattern == KEYS_MOSTLY_GAPS &&
                    (facts_of[sort.keys[0].type].infinity == 0 || one_in(random, 3)))
                    sort.keys[0].gap_count = random_gap_count(random);
                add_case(list, sort);
            }
}

/* A k that is too large for a GPU's block, though still a small part of the row. */
static void add_large_k(case_list *list) {
    for (key_pattern pattern = 0; pattern < KEY_PATTERN_COUNT; pattern++)
        for (size_t row_count = 1; row_count < 10; row_count *= 3) {
            test_case sort =
                any_case(ROWSORT_TOP_K, ROWS_EVEN, row_count, 4200001 / row_count, &list->random);
            sort.keys[0].pattern = pattern;
            sort.k = 8193 + random_below(&list->random, 30000);
            add_case(list, sort);
        }
}

static void add_types(case_list *list, rowsort_operation operation) {
    uint64_t *random = &list->random;
    for (rowsort_type type = 0; (int)type < TYPE_COUNT; type++)
        for (size_t i = 0; i < COUNT_OF(typical_lengths); i++)
            for (size_t variant = 0; variant < 2; variant++) {
                test_case sort = any_even_case(operation, typical_lengths[i], random);
                case_key *key = &sort.keys[0];
                key->type = type;
                key->pattern = one_in(random, 3) ? KEYS_EXTREMES : KEYS_SPRINKLED;
                key->gap_count = one_in(random, 3) ? random_gap_count(random) : 0;
                key->nan_is_largest = variant == 1 && operation != ROWSORT_QUANTILES;
                add_case(list, sort);
            }
}

static void add_columns(case_list *list, rowsort_operation operation, size_t length) {
    uint64_t *random = &list->random;
    for (size_t variant = 0; variant < 9; variant++) {
        const size_t row_count = rows_for(length, random), inner = variant % 3 == 2 ? 2 + row_count / 3 : 0;
        test_case sort =
            random_case(JOB_LONE_32 + one_in(random, 2), variant % 3 == 1 ? ROWS_UNIFORM : ROWS_EVEN,
                        inner != 0 ? 2 * inner : row_count, length, random);
        sort.inner = inner;
        if (variant < 6)
            add_keys(&sort, variant < 3 ? 2 : 3 + random_below(random, ROWSORT_MAX_KEYS - 2), random);
        add_random_fields(&sort, random_below(random, variant < 6 ? 2 : MOST_CASE_FIELDS - 1), random);
        if (variant >= 6 && length < 5000)
            sort.fields[sort.field_count++] = (case_field){33 + random_below(random, 100), OUTPUT_IN_PLACE};
        add_case(list, with_operation(sort, operation, random));
    }
}

static void add_uneven_rows(case_list *list, rowsort_operation operation) {
    static const size_t lengths[] = {0, 1, 3, 16, 33, 100, 256, 700, 2049, 5000, 20000, 65536, 300000};
    static const size_t rows_per_long_one[ROW_PATTERN_COUNT] = {1, 1, 1, 40, 300, 8, 8};
    for (row_pattern rows = ROWS_EQUAL; rows < ROW_PATTERN_COUNT; rows++)
        for (size_t i = 0; i < COUNT_OF(lengths); i++)
            for (size_t repeat = 0; repeat < (operation == ROWSORT_TOP_K ? 4 : 2); repeat++) {
                const size_t row_count = rows_for(lengths[i], &list->random) * rows_per_long_one[rows];
                add_case(list, any_case(operation, rows, row_count, lengths[i], &list->random));
            }
    test_case nothing_kept = any_case(operation, ROWS_UNIFORM, 100, 40, &list->random);
    nothing_kept.k = 0;
    nothing_kept.is_packed = operation == ROWSORT_TOP_K;
    add_case(list, nothing_kept);
}

static void add_middle_axis(case_list *list, rowsort_operation operation, size_t outer, size_t length,
                            size_t inner) {
    test_case sort = any_case(operation, ROWS_EVEN, outer * inner, length, &list->random);
    sort.inner = inner;
    add_case(list, sort);
}

static void add_middle_axes(case_list *list, rowsort_operation operation) {
    static const size_t inners[] = {1, 2, 3, 7, 8, 15, 16, 17, 32, 33, 64, 65, 130, 1000};
    static const size_t lengths[] = {0,   1,   2,   5,    16,   17,    32,    50,   64,
                                     129, 256, 365, 1025, 3650, 10950, 16385, 70001};
    for (size_t i = 0; i < COUNT_OF(inners); i++)
        for (size_t j = 0; j < COUNT_OF(lengths); j++) {
            const size_t slab = inners[i] * lengths[j];
            if (slab < 1 << 21)
                add_middle_axis(list, operation, 1 + random_below(&list->random, 1 + 20000 / (slab + 100)),
                                lengths[j], inners[i]);
        }
    add_middle_axis(list, operation, 1, 700001, 3);
    add_middle_axis(list, operation, 1, 3, 100003);
    add_middle_axis(list, operation, 70001, 4, 2);
}

/* More rows than a grid is tall or wide, and enough work that a call really starts its threads. */
static void add_large_jobs(case_list *list, rowsort_operation operation) {
    static const size_t shapes[][2] = {{70002, 3},  {3003, 100}, {303, 1500}, {39, 9001},
                                       {3, 100003}, {6, 40000},  {66000, 65}};
    for (size_t i = 0; i < COUNT_OF(shapes); i++)
        for (size_t layout = 0; layout < 4; layout++) {
            const size_t inners[] = {0, 0, 3, shapes[i][0]};
            test_case sort = any_case(operation, layout == 0 ? ROWS_UNIFORM : ROWS_EVEN, shapes[i][0],
                                      shapes[i][1], &list->random);
            sort.inner = inners[layout];
            sort.threads = 2 + (int)random_below(&list->random, 7);
            add_case(list, sort);
        }
    test_case one_row = any_case(operation, ROWS_EVEN, 1, 200003, &list->random);
    one_row.threads = 5;
    keep_case(list, one_row);
}

/* A key whose only gap value is a NaN is not lone, so its zeros and its NaNs keep their order. */
static void add_nan_as_only_gap(case_list *list, rowsort_operation operation, size_t length) {
    static const rowsort_type types[] = {ROWSORT_FLOAT16, ROWSORT_FLOAT32, ROWSORT_FLOAT64};
    for (size_t i = 0; i < COUNT_OF(types); i++)
        for (size_t layout = 0; layout < 3; layout++) {
            test_case sort = {.operation = operation,
                              .rows = layout == 0 ? ROWS_UNIFORM : ROWS_EVEN,
                              .row_count = 6,
                              .row_length = length,
                              .inner = layout == 2 ? 3 : 0,
                              .key_count = 1,
                              .k = operation == ROWSORT_TOP_K ? length - 1 : 0};
            sort.keys[0] = (case_key){
                .type = types[i], .gap_count = 1, .lists_usual_gap = true, .pattern = KEYS_EXTREMES};
            keep_case(list, sort);
        }
}

static void add_groups(case_list *list, rowsort_operation operation) {
    /* The rows' length, their groups, and the window. */
    static const size_t shapes[][3] = {
        {0, 3, 3},      {1, 1, 1},       {5, 9, 3},    {7, 2, 99},      {24, 12, 0},     {200, 200, 71},
        {90, 30, 5},    {300, 10, 5},    {400, 20, 9}, {700, 23, 31},   {1100, 366, 31}, {900, 12, 1},
        {2000, 70, 15}, {1200, 100, 81}, {3000, 2, 3}, {9000, 3000, 3}, {40000, 2, 1},   {24000, 800, 7}};
    uint64_t *random = &list->random;
    for (size_t i = 0; i < 12 * COUNT_OF(shapes); i++) {
        const size_t *shape = shapes[i % COUNT_OF(shapes)],
                     window = operation == ROWSORT_RANKS ? 0 : shape[2];
        const size_t most_rows = smaller(1 + 100000 / (1 + shape[0] * (window + 1)), 300);
        const size_t inner = 1 + random_below(random, most_rows) * one_in(random, 2);
        const size_t row_count = inner * (1 + random_below(random, most_rows / inner));
        test_case sort = any_case(operation, ROWS_EVEN, row_count, shape[0], random);
        sort.inner = inner;
        sort.group_count = shape[1];
        sort.window = window;
        sort.groups_recur = !one_in(random, 4);
        sort.quantile_count = smaller(sort.quantile_count, one_in(random, 8) ? 70 : 3);
        sort.threads = 1 + (int)random_below(random, 4);
        add_case(list, sort);
    }
}

/* Enough rows for a block of every size class. */
static void add_groups_of_many_rows(case_list *list) {
    for (size_t length = 1; length <= 400; length += 1 + length / 5)
        for (job_kind kind = JOB_STABLE_32; kind <= JOB_STABLE_64; kind++) {
            test_case sort = with_operation(random_case(kind, ROWS_EVEN, 42, 2 * length, &list->random),
                                            ROWSORT_QUANTILES, &list->random);
            sort.inner = one_in(&list->random, 2) ? 21 : 1;
            sort.group_count = 2 + one_in(&list->random, 2);
            sort.window = 3;
            sort.groups_recur = true;
            add_case(list, sort);
        }
}

/* On the CPU, top 1 may be in any chunk of any block, or in the last one that overlaps another. */
static void add_top_1_places(case_list *list) {
    static const key_pattern patterns[] = {KEYS_EXTREMES, KEYS_MONOTONE_ROWS, KEYS_RUNS, KEYS_CLUSTERED};
    for (rowsort_type type = 0; (int)type < TYPE_COUNT; type++)
        for (size_t length = 48; length < 100000; length += length + random_below(&list->random, length)) {
            test_case sort = with_operation(random_case(JOB_STABLE_32, ROWS_EVEN, 3, length, &list->random),
                                            ROWSORT_TOP_K, &list->random);
            sort.keys[0].type = type;
            sort.keys[0].pattern = patterns[random_below(&list->random, COUNT_OF(patterns))];
            sort.keys[0].gap_count = 0;
            sort.k = 1;
            add_case(list, sort);
        }
}

/* The CPU cuts a single row into shorter pieces than it does several. */
static void add_single_rows(case_list *list, rowsort_operation operation) {
    for (size_t length = 63; length < 1100; length += 1 + length / 48)
        add_case(list, any_case(operation, ROWS_EVEN, 1, length, &list->random));
}

void add_operation_cases(case_list *list) {
    add_k_boundaries(list);
    add_top_1(list);
    for (rowsort_operation operation = 0; (int)operation < OPERATION_COUNT; operation++) {
        add_types(list, operation);
        add_middle_axes(list, operation);
        add_large_jobs(list, operation);
        for (size_t i = 0; i < COUNT_OF(typical_lengths); i++)
            add_columns(list, operation, typical_lengths[i]);
        if (operation == ROWSORT_SORT)
            continue;
        add_lengths(list, operation);
        add_patterns(list, operation);
        add_uneven_rows(list, operation);
    }
    add_large_k(list);
    add_nan_as_only_gap(list, ROWSORT_SORT, 100);
    add_nan_as_only_gap(list, ROWSORT_TOP_K, 100);
    add_nan_as_only_gap(list, ROWSORT_TOP_K, 2000);
    add_groups(list, ROWSORT_QUANTILES);
    add_groups(list, ROWSORT_RANKS);
    add_groups_of_many_rows(list);
    add_top_1_places(list);
    add_single_rows(list, ROWSORT_SORT);
    add_single_rows(list, ROWSORT_QUANTILES);
}
