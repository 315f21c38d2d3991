/* Uneven rows that a table gives by their lengths, and the columns that say where each row starts. */
#include "formats/integers.h"
#include "plan/keys/computed.h"
#include "plan/moves/neighbours.h"
#include "plan/moves/records.h"
#include "plan/rows/offsets.h"

status plan_add_counted_level(sort_plan *plan, const node *counts, uint64_t length, uneven_level **level) {
    record_plan *records = plan->records;
    for (size_t l = 0; l < records->level_count; l++)
        if (location_same(&(*level = records->levels[l])->offsets.data.place, &counts->place))
            return STATUS_OK;
    if (plan->spec.concat || plan->spec.pad.count)
        return fail(STATUS_BAD_INPUT, "%s needs offsets, and its rows are given by the counts %s",
                    plan->spec.concat ? "--concat" : "--pad", counts->place.path);
    key read = {0};
    TRY(select_number(plan->input, counts->place.path, &read.value));
    TRY(array_check_readable(plan->input, &read.value.data));
    TRY(plan_read_meaning(plan, &read, false));
    TRY(plan_carry_dataset(plan, counts));
    TRY_ALLOC(*level = pool_alloc(plan->owner, 1, sizeof **level));
    **level = (uneven_level){.offsets = read.value,
                             .are_counts = true,
                             .gaps = gap_test_for(&read.meaning, &read.value.format),
                             .rows = plan->shape.count[0],
                             .length = length};
    TRY(pool_extend(plan->owner, &records->levels, records->level_count, sizeof(uneven_level *)));
    records->levels[records->level_count++] = *level;
    return STATUS_OK;
}

typedef struct ends_scan {
    const uneven_level *level;
    offsets_visitor visit;
    void *context;
    int64_t end;
} ends_scan;

/* A negative count gives an end that decreases, which the survey refuses. */
static status add_up(void *context, uint64_t first, uint64_t count, const int64_t *counts) {
    ends_scan *scan = context;
    for (uint64_t i = 0; i < count; i++) {
        if (!gap_test_matches(&scan->level->gaps, counts[i]) &&
            __builtin_add_overflow(scan->end, counts[i], &scan->end))
            scan->end = INT64_MAX;
        TRY(scan->visit(scan->context, first + i, 1, &scan->end));
    }
    return STATUS_OK;
}

static status read_counts(const void *context, uint64_t first, uint64_t count, int64_t *lengths,
                          offsets_reader *reader) {
    const uneven_level *level = context;
    TRY(offsets_read(&level->offsets, first, count, lengths, &reader->stored, &reader->chunks));
    for (uint64_t i = 0; i < count; i++)
        lengths[i] = gap_test_matches(&level->gaps, lengths[i]) ? 0 : lengths[i];
    return STATUS_OK;
}

row_lengths level_lengths(const uneven_level *level) {
    row_lengths lengths = lengths_between(&level->offsets, level->length);
    if (level->are_counts) {
        lengths.read = read_counts;
        lengths.context = level;
    }
    return lengths;
}

status level_scan_ends(const uneven_level *level, offsets_visitor visit, void *context) {
    SCOPED_OFFSETS_READER(reader);
    return level->are_counts
               ? offsets_scan(&level->offsets, &reader, add_up, &(ends_scan){level, visit, context, 0})
               : offsets_scan(&level->offsets, &reader, visit, context);
}

typedef struct row_comparison {
    const uneven_level *level;
    integer_reader *column;
    int64_t start, base; /* the base is -1 until a row has elements */
    bool starts, lengths;
    bool uneven; /* so that a column that rises in equal steps cannot pass for their starts */
} row_comparison;

/* An empty row may start anywhere. It ends the scan with STATUS_BAD_INPUT once nothing matches. */
static status compare_rows(void *context, uint64_t first, uint64_t count, const int64_t *ends) {
    row_comparison *state = context;
    const uint64_t zero = state->level->leading_zero;
    for (uint64_t i = first < zero; i < count; state->start = ends[i++]) {
        int64_t value;
        TRY(integer_reader_get(state->column, first + i - zero, &value));
        state->lengths &= (value < 0 ? 0 : value) == ends[i] - state->start;
        if (ends[i] > state->start && state->base < 0)
            state->base = value == 1;
        state->starts &= ends[i] <= state->start || value - state->base == state->start;
        state->uneven |= first + i - zero + 1 < state->level->rows &&
                         ends[i] != (int64_t)(first + i - zero + 1) * (ends[i] - state->start);
        if (!state->starts && !state->lengths)
            return STATUS_BAD_INPUT;
    }
    return STATUS_OK;
}

static status compare_column(const node *list, const uneven_level *level, row_comparison *found) {
    SCOPED_INTEGER_READER(reader);
    TRY(integer_reader_open(list, NULL, &reader));
    *found = (row_comparison){level, &reader, .base = -1, .starts = true, .lengths = true};
    const status outcome = level_scan_ends(level, compare_rows, found);
    found->column = NULL;
    return outcome;
}

bool level_has_lengths(const uneven_level *level, const node *list) {
    row_comparison found = {0};
    return list->dims == 1 && list->sides[0] == level->rows &&
           tree_note(list->tree, compare_column(list, level, &found)) && found.lengths;
}

static status add_if_starts(sort_plan *plan, const column *moved, uneven_level *level) {
    const node *dataset = moved->internal ? NULL : plan_find(plan, &moved->data.place);
    row_comparison found = {0};
    if (!dataset || !dataset->is_integer || dataset->dims != 1 ||
        location_same(&dataset->place, &level->offsets.data.place) || node_list_has(&plan->left, dataset) ||
        (!level->are_counts && plan_leaves_all(plan)) ||
        !tree_note(plan->tree, compare_column(dataset, level, &found)) || !found.starts || found.base < 0)
        return STATUS_OK;
    /* Without a telling name, the values must be proof enough. */
    if (!name_is_of_starts(dataset->name) &&
        !(found.uneven && level->rows > 3 && level->length > level->rows))
        return STATUS_OK;
    const bool is_asked_for = plan->spec.carry_all.count + plan->spec.carry_uneven.count > 0;
    if (!found.uneven && !is_asked_for)
        return fail(STATUS_BAD_INPUT,
                    "%s may hold the starts of the rows of %s; add --carry-all / to rewrite it, or %s %s to "
                    "move it as it is",
                    dataset->place.path, level->offsets.path,
                    plan_option(plan, "--carry", dataset->place.path),
                    plan_option(plan, "--leave", dataset->place.path));
    bool is_key = false;
    for (size_t k = 0; k < plan->key_count; k++)
        is_key |= &plan->columns[plan->keys[k].column] == moved ||
                  plan_key_reads(plan, k, &(selection){.path = moved->data.place.path, .data = moved->data});
    if (is_key || plan->spec.concat)
        return fail(STATUS_BAD_INPUT,
                    "%s holds the starts of the rows that move, but %s cannot rewrite it; add %s %s to move "
                    "it as it is",
                    dataset->place.path, is_key ? "a sort by it" : "--concat",
                    plan_option(plan, "--carry", dataset->place.path),
                    plan_option(plan, "--leave", dataset->place.path));
    record_dataset *added;
    TRY(records_add(plan, &moved->data, &added));
    added->starts_of = level;
    added->first_position = found.base;
    level->needs_new_bounds = true;
    return STATUS_OK;
}

static status lies_within(const node *list, uint64_t length, bool *within) {
    SCOPED_INTEGER_READER(reader);
    TRY(integer_reader_open(list, NULL, &reader));
    int64_t value = 0, highest = 0;
    for (uint64_t i = 0; value <= (int64_t)length && i < list->sides[0]; i++) {
        TRY(integer_reader_get(&reader, i, &value));
        highest = value > highest ? value : highest;
    }
    *within = highest > 1 && highest <= (int64_t)length;
    return STATUS_OK;
}

/* Counts that merely add up do not prove that the rows follow each other. */
static status check_no_other_starts(sort_plan *plan, const column *moved, uneven_level *level) {
    const node *dataset = plan_find(plan, &moved->data.place);
    bool within = false;
    if (!level->are_counts || !dataset || !dataset->is_integer || dataset->dims != 1 ||
        !name_is_of_starts(dataset->name) || node_list_has(&plan->left, dataset) ||
        formats_offsets(plan_find(plan, &level->offsets.data.place)).dataset ||
        !tree_note(plan->tree, lies_within(dataset, level->length, &within)) || !within)
        return STATUS_OK;
    return fail(STATUS_BAD_INPUT,
                "%s may say where the rows of %s start, and then they do not follow each other; --leave "
                "their data, or add %s %s if it does not",
                dataset->place.path, level->offsets.path, plan_option(plan, "--carry", dataset->place.path),
                plan_option(plan, "--leave", dataset->place.path));
}

static status for_other_columns(sort_plan *plan,
                                status (*visit)(sort_plan *, const column *, uneven_level *)) {
    const record_plan *records = plan->records;
    for (size_t l = 0; !plan->spec.describes_result && l < records->level_count; l++)
        for (size_t c = 0; !records->levels[l]->parent && c < plan->column_count; c++)
            if (!records_find(plan, &plan->columns[c].data.place))
                TRY(visit(plan, &plan->columns[c], records->levels[l]));
    return tree_status(plan->tree);
}

status plan_find_starts(sort_plan *plan) {
    TRY(for_other_columns(plan, add_if_starts));
    return for_other_columns(plan, check_no_other_starts);
}
