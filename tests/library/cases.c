/* The cases of plain sorts and gathers, and the list of all cases. */
#include "case_list.h"

static test_case even_case(job_kind kind, size_t length, uint64_t *random) {
    const size_t row_count = rows_for(length, random);
    return random_case(kind, ROWS_EVEN, row_count, length, random);
}

static void add_length(case_list *list, size_t length) {
    for (job_kind kind = 0; kind < JOB_KIND_COUNT; kind++)
        add_case(list, even_case(kind, length, &list->random));
}

/* Every short length, then both sides of whatever could be the edge of a size class. */
static void add_size_classes(case_list *list) {
    for (size_t length = 1; length <= 257; length++)
        add_length(list, length);
    for (size_t power = 256; power < 1 << 20; power *= 2) {
        const size_t steps = power < 1 << 15 ? 8 : power < 1 << 17 ? 4 : 2;
        for (size_t step = 1; step <= steps; step++)
            for (size_t neighbour = 0; neighbour < 3; neighbour++)
                add_length(list, power + power / steps * step + neighbour - 1);
    }
    add_length(list, (1 << 21) + 1);
    add_case(list, random_case(JOB_LONE_32, ROWS_EVEN, 1, (1 << 24) + 1, &list->random));
    add_case(list, random_case(JOB_STABLE_32, ROWS_EVEN, 1, 5000011, &list->random));
}

static const size_t typical_lengths[] = {7, 32, 100, 256, 1000, 4096, 12345, 70001};

static void add_types(case_list *list) {
    for (rowsort_type type = 0; (int)type < TYPE_COUNT; type++)
        for (size_t i = 0; i < COUNT_OF(typical_lengths); i++)
            for (size_t variant = 0; variant < 6; variant++) {
                const bool stable = variant / 2 == 1, with_gaps = variant / 2 == 2;
                test_case sort =
                    even_case(stable ? JOB_STABLE_32 : JOB_LONE_32, typical_lengths[i], &list->random);
                sort.keys[0].type = type;
                sort.keys[0].descending = variant % 2;
                sort.keys[0].pattern = one_in(&list->random, 3) ? KEYS_EXTREMES : KEYS_SPRINKLED;
                sort.keys[0].gap_count = with_gaps ? random_gap_count(&list->random) : 0;
                add_case(list, sort);
            }
}

static void add_patterns(case_list *list) {
    for (size_t length = 8; length <= 16; length *= 2) {
        test_case sort = random_case(JOB_LONE_32, ROWS_EVEN, 65536, length, &list->random);
        sort.keys[0].pattern = KEYS_BINARY_COUNTER;
        keep_case(list, sort);
    }
    for (key_pattern pattern = 0; pattern < KEY_PATTERN_COUNT; pattern++)
        for (job_kind kind = 0; kind < JOB_KIND_COUNT; kind++)
            for (size_t i = 0; i <= COUNT_OF(typical_lengths); i++) {
                const size_t length = i < COUNT_OF(typical_lengths) ? typical_lengths[i] : 300007;
                test_case sort = even_case(kind, length, &list->random);
                sort.keys[0].pattern = pattern;
                add_case(list, sort);
            }
}

/* The CPU has shortcuts for these patterns, by the key's size and the row's length. The longer rows reach
 * two digits, threads, and runs too long to insert at once. */
static void add_shortcuts(case_list *list) {
    static const rowsort_type types[] = {ROWSORT_INT8, ROWSORT_FLOAT16, ROWSORT_FLOAT32, ROWSORT_INT64};
    static const size_t lengths[] = {60, 700, 5000, 70001, 150001};
    for (key_pattern pattern = KEYS_MONOTONE_ROWS; pattern <= KEYS_SOME_VALUES; pattern++)
        for (size_t i = 0; i < COUNT_OF(lengths); i++)
            for (size_t variant = 0; variant < 4 * COUNT_OF(types); variant++) {
                test_case sort =
                    even_case(variant % 2 ? JOB_STABLE_32 : JOB_LONE_32, lengths[i], &list->random);
                sort.keys[0].type = types[variant / 4];
                sort.keys[0].pattern = pattern;
                add_case(list, sort);
            }
    for (size_t i = 0; i < 8; i++) {
        test_case shared = random_case(i % JOB_ANY, ROWS_EVEN, 1, 140001 + 999 * i, &list->random);
        shared.keys[0].pattern = KEYS_RUNS;
        shared.threads = 4;
        keep_case(list, shared);
    }
}

/* Several keys, many fields, large fields, and gathers, on even and uneven rows. */
static void add_columns(case_list *list, size_t length, row_pattern rows) {
    static const size_t large_sizes[] = {31, 32, 33, 48, 100, 259};
    uint64_t *random = &list->random;
    const size_t row_count = rows_for(length, random);
    for (size_t key_count = 2; key_count <= ROWSORT_MAX_KEYS; key_count *= 2) {
        test_case sort = random_case(JOB_LONE_32 + one_in(random, 2), rows, row_count, length, random);
        add_keys(&sort, key_count, random);
        if (one_in(random, 2))
            add_indices(&sort, random);
        add_case(list, sort);
    }
    for (size_t variant = 0; variant < 6; variant++) {
        test_case sort = random_case(JOB_LONE_32, rows, row_count, length, random);
        sort.gather_only = variant % 2;
        if (sort.gather_only)
            add_indices(&sort, random);
        if (variant < 2)
            add_random_fields(&sort, 1 + random_below(random, MOST_CASE_FIELDS), random);
        else
            add_field(&sort, large_sizes[random_below(random, COUNT_OF(large_sizes))], random);
        add_case(list, sort);
    }
}

static void add_uneven_rows(case_list *list) {
    static const size_t lengths[] = {0, 1, 3, 16, 33, 100, 256, 700, 2049, 5000, 20000, 65536, 300000};
    for (row_pattern rows = ROWS_EQUAL; rows < ROW_PATTERN_COUNT; rows++)
        for (size_t i = 0; i < COUNT_OF(lengths); i++)
            for (size_t kind = 0; kind < JOB_KIND_COUNT + 2; kind++) {
                const size_t rows_per_long_one[ROW_PATTERN_COUNT] = {1, 1, 1, 40, 300, 8, 8};
                const size_t row_count = rows_for(lengths[i], &list->random) * rows_per_long_one[rows];
                add_case(list, random_case(kind < JOB_ANY ? (job_kind)kind : JOB_ANY, rows, row_count,
                                           lengths[i], &list->random));
            }
}

/* More rows than a grid is tall or wide, and enough work that a call really starts its threads. */
static void add_large_jobs(case_list *list) {
    static const size_t shapes[][2] = {{70001, 3}, {300007, 1}, {20011, 20}, {3001, 100},  {301, 1500},
                                       {37, 9001}, {3, 100003}, {1, 400009}, {150, 40000}, {66000, 65}};
    for (size_t i = 0; i < COUNT_OF(shapes); i++)
        for (job_kind kind = 0; kind < JOB_KIND_COUNT; kind++)
            for (row_pattern rows = ROWS_EVEN; rows <= ROWS_UNIFORM; rows += ROWS_UNIFORM) {
                test_case sort = random_case(kind, rows, shapes[i][0], shapes[i][1], &list->random);
                sort.threads = 2 + (int)random_below(&list->random, 7);
                sort.gather_only = sort.has_indices && one_in(&list->random, 4);
                if (sort.gather_only) {
                    sort.field_count = 0;
                    add_random_fields(&sort, 2, &list->random);
                }
                add_case(list, sort);
            }
}

test_case *list_cases(test_effort effort, size_t *count) {
    case_list list = {.cases = allocate(MOST_CASES, sizeof(test_case)), .effort = effort};
    add_large_jobs(&list);
    add_size_classes(&list);
    add_types(&list);
    add_patterns(&list);
    add_shortcuts(&list);
    for (size_t i = 0; i < COUNT_OF(typical_lengths); i++) {
        add_columns(&list, typical_lengths[i], ROWS_EVEN);
        add_columns(&list, typical_lengths[i], ROWS_UNIFORM);
        add_columns(&list, typical_lengths[i], ROWS_ANY_MAGNITUDE);
    }
    add_uneven_rows(&list);
    add_operation_cases(&list);
    *count = list.count;
    return list.cases;
}
