#include "case_list.h"

#include <stdlib.h>

void keep_case(case_list *list, test_case sort) {
    if (list->count == MOST_CASES)
        abort();
    sort.number = list->offered++;
    list->cases[list->count++] = sort;
}

/* Lower efforts keep a sample of the cases, which is thinner where cases are larger. */
void add_case(case_list *list, test_case sort) {
    const bool uneven = sort.rows > ROWS_EQUAL;
    const size_t elements = uneven ? 4 * sort.row_length + sort.row_count : sort.row_count * sort.row_length;
    const size_t odds[] = {[EFFORT_QUICK] = elements > 1 << 21 ? SIZE_MAX : 8 + elements / 16384,
                           [EFFORT_NORMAL] = 1 + elements / 24576,
                           [EFFORT_THOROUGH] = 1};
    uint64_t random = ~list->offered;
    if (one_in(&random, odds[list->effort]))
        keep_case(list, sort);
    else
        list->offered++;
}

static rowsort_type type_of_size(size_t size, uint64_t *random) {
    for (;;) {
        const rowsort_type type = (rowsort_type)random_below(random, TYPE_COUNT);
        if (size == 0 || facts_of[type].size == size)
            return type;
    }
}

static case_key random_key(size_t size, uint64_t *random) {
    case_key key = {.type = type_of_size(size, random)};
    key.descending = one_in(random, 2);
    key.pattern = one_in(random, 3) ? KEYS_SPRINKLED : (key_pattern)random_below(random, KEY_PATTERN_COUNT);
    key.place = one_in(random, 2) ? OUTPUT_IN_PLACE : OUTPUT_APART;
    return key;
}

size_t random_gap_count(uint64_t *random) {
    return one_in(random, 2) ? 1 : 1 + random_below(random, ROWSORT_MAX_GAPS);
}

void add_indices(test_case *sort, uint64_t *random) {
    static const rowsort_type types[] = {ROWSORT_INT32, ROWSORT_INT64, ROWSORT_UINT16, ROWSORT_UINT8};
    const size_t wide_enough = 2 + (sort->row_length <= 65536) + (sort->row_length <= 256);
    sort->has_indices = true;
    sort->index_type = types[one_in(random, 3) ? 0 : random_below(random, wide_enough)];
}

void add_field(test_case *sort, size_t element_size, uint64_t *random) {
    const bool in_place = !sort->gather_only && one_in(random, 2);
    sort->fields[sort->field_count++] = (case_field){element_size, in_place ? OUTPUT_IN_PLACE : OUTPUT_APART};
}

void add_random_fields(test_case *sort, size_t count, uint64_t *random) {
    static const size_t sizes[] = {1, 2, 3, 4, 4, 4, 5, 6, 8, 8, 12, 16, 17, 24};
    for (size_t i = 0; i < count; i++)
        add_field(sort, sizes[random_below(random, COUNT_OF(sizes))], random);
}

/* Only ties in the earlier keys let the later ones matter. */
void add_keys(test_case *sort, size_t key_count, uint64_t *random) {
    static const key_pattern with_ties[] = {KEYS_FEW_VALUES, KEYS_EXTREMES, KEYS_CONSTANT,
                                            KEYS_SHARED_PREFIX};
    for (; sort->key_count < key_count; sort->key_count++) {
        sort->keys[sort->key_count - 1].pattern = with_ties[random_below(random, COUNT_OF(with_ties))];
        case_key *key = &sort->keys[sort->key_count];
        *key = random_key(0, random);
        key->gap_count = one_in(random, 4) ? random_gap_count(random) : 0;
        key->place = one_in(random, 4) ? OUTPUT_NONE : key->place;
    }
}

test_case random_case(job_kind kind, row_pattern rows, size_t row_count, size_t length, uint64_t *random) {
    static const size_t key_sizes[JOB_KIND_COUNT] = {4, 8, 4, 8, 0};
    test_case sort = {.rows = rows, .row_count = row_count, .row_length = length, .key_count = 1};
    sort.threads = one_in(random, 4) ? (int)random_below(random, 8) : 1;
    sort.keys[0] = random_key(key_sizes[kind], random);
    if (kind == JOB_LONE_32 || kind == JOB_LONE_64)
        return sort;
    if (kind != JOB_ANY || one_in(random, 2))
        add_indices(&sort, random);
    if (one_in(random, 3))
        add_random_fields(&sort, 1 + random_below(random, 2), random);
    if (one_in(random, 5))
        sort.keys[0].gap_count = random_gap_count(random);
    if (kind == JOB_ANY && one_in(random, 3))
        add_keys(&sort, 2 + random_below(random, 2), random);
    if ((sort.has_indices || sort.field_count != 0) && one_in(random, 6))
        sort.keys[0].place = OUTPUT_NONE;
    return sort;
}

size_t rows_for(size_t length, uint64_t *random) {
    const size_t most = length <= 300 ? 200 : 2 + 40000 / length;
    return length > 1 << 18 ? 1 + (size_t)one_in(random, 4) : 1 + random_below(random, most);
}
