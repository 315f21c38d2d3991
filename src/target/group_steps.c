/* The steps of a table with --group-by. record_steps.h lists them.
 *
 * Example: the groups b a b a a with the keys 7 9 5 8 6, and --top 2.
 *
 *     `groups` sorts by group:      a a a b b, with the keys 9 8 6 7 5 and the origins 1 3 4 0 2
 *     `group-order` sorts the rows: the origins 4 3 1 2 0
 *     `places` numbers those kept:              0 1 4 2 3, as 4 are kept
 *     `inverse` sorts by origin:    the new positions 3 4 2 1 0 */
#include "plan/rows/offsets.h"
#include "records/integers.h"
#include "target/record_steps.h"

static bool same_contents(const array *a, const array *b) {
    return a->compute == b->compute && a->compute_context == b->compute_context &&
           a->element_size == b->element_size && location_same(&a->place, &b->place);
}

/* The keys and the group columns may be members of one compound, which then moves once. */
static status add_column_once(plan_step *step, const array *data, array *sorted, size_t *index) {
    for (size_t r = 0; r < step->result_count; r++) {
        const target_source *source = &step->results[r]->source;
        if (source->is_column && same_contents(&step->plan.columns[source->column].data, data)) {
            *index = source->column;
            *sorted = step_read_result(step->results[r]);
            return STATUS_OK;
        }
    }
    array whole = *data;
    whole.last_chunk = NULL; /* the step does not read it in order */
    *index = step->plan.column_count;
    return step_add_column(step, &whole, sorted);
}

/* A stable sort by the group columns. It has indices, so that verify proves it in full. */
static status add_group_sort(sort_plan *plan, const char *name, plan_step **step, key *sorted,
                             array *origins) {
    const key *by = plan->records->groups.keys;
    TRY(step_add_table(plan, name, plan->shape.count[0], NULL, step));
    sort_plan *sort = &(*step)->plan;
    for (size_t g = 0; g < plan->group_by_count; g++) {
        key *added = &sort->keys[sort->key_count++];
        *added = sorted[g] = by[g];
        TRY(add_column_once(*step, &by[g].value.data, &sorted[g].value.data, &added->column));
        added->mask_column = added->meaning.mask ? added[-1].column : added->column;
    }
    return step_indices(*step, origins);
}

static status rank_strings(sort_plan *plan, size_t g, key *by) {
    string_key *strings = pool_alloc(plan->owner, 1, sizeof *strings);
    TRY_ALLOC(strings);
    *strings =
        (string_key){.is_of_groups = true, .text = by->value, .gaps = plan->records->groups.gap_texts[g]};
    TRY(string_key_describe(plan, strings, by, &by->value.data));
    return string_ranking_add_steps(plan, pool_format(plan->owner, "group-%zu", g), strings);
}

static bool is_key_column(const sort_plan *plan, size_t c) {
    bool found = false;
    for (const key *wanted = plan->keys; wanted < plan->keys + plan->key_count; wanted++)
        found |= wanted->column == c || wanted->mask_column == c;
    return found;
}

static bool changes_later(const sort_plan *plan, size_t c) {
    const record_dataset *dataset = records_find(plan, &plan->columns[c].data.place);
    return dataset && record_is_column(dataset);
}

status groups_add_steps(sort_plan *plan) {
    H5_LOCKED;
    group_order *groups = &plan->records->groups;
    const size_t count = plan->group_by_count;
    if (count > ROWSORT_MAX_KEYS)
        return fail(STATUS_BAD_INPUT,
                    "groups that are out of order can have %d --group-by columns at most, and a nullable one "
                    "counts twice",
                    ROWSORT_MAX_KEYS);
    TRY(string_keys_add_steps(plan));
    for (size_t g = 0; g < count; g++) {
        groups->keys[g] = plan->group_by[g];
        if (groups->keys[g].value.type->class == TYPE_STRING)
            TRY(rank_strings(plan, g, &groups->keys[g]));
    }
    plan_step *step;
    size_t index;
    TRY(add_group_sort(plan, "groups", &step, groups->sorted_keys, &groups->origins));
    TRY_ALLOC(groups->columns = pool_alloc(plan->owner, plan->column_count, sizeof *groups->columns));
    groups->column_count = plan->column_count;
    for (size_t c = 0; c < plan->column_count; c++)
        if (is_key_column(plan, c) || !changes_later(plan, c))
            TRY(add_column_once(step, &plan->columns[c].data, &groups->columns[c], &index));
    for (size_t l = 0; plan->spec.quantiles.count && l < groups->label_count; l++)
        if (!type_is_variable_string(groups->labels[l].value.type))
            TRY(add_column_once(step, &groups->labels[l].value.data, &groups->labels[l].sorted, &index));
    return STATUS_OK;
}

status groups_add_sort(sort_plan *plan, const char *name, plan_step **step) {
    key sorted[ROWSORT_MAX_KEYS];
    array origins;
    return add_group_sort(plan, name, step, sorted, &origins);
}

status groups_redirect_columns(sort_plan *plan) {
    const group_order *groups = &plan->records->groups;
    plan_step *step = NULL;
    for (size_t c = 0; c < plan->column_count; c++) {
        array *data = &plan->columns[c].data, *sorted = pool_alloc(plan->owner, 1, sizeof *sorted);
        TRY_ALLOC(sorted);
        if (c < groups->column_count && !changes_later(plan, c)) {
            *sorted = groups->columns[c];
        } else {
            if (!step)
                TRY(groups_add_sort(plan, "group-columns", &step));
            TRY(step_add_column(step, data, sorted));
        }
        /* A column keeps its description, since that is also its target's. */
        data->compute = array_forward;
        data->compute_context = sorted;
    }
    return STATUS_OK;
}

/* The places of the records. */

static status compute_places(const array *self, const box *part, char *data, chunk_space *space) {
    (void)space;
    const sort_plan *plan = self->compute_context;
    SCOPED_ROW_CURSOR(rows, plan);
    const uint64_t top = plan->spec.quantiles.count ? 1 : plan->top, cut = records_kept(plan);
    for (uint64_t i = 0, at = part->start[0]; i < part->count[0]; i++, at++) {
        if ((uint64_t)rows.end <= at)
            TRY(row_cursor_seek(&rows, (int64_t)at + 1));
        const uint64_t k = at - (uint64_t)rows.start, row = rows.next - 2; /* the offsets begin with a 0 */
        const uint64_t first =
            plan->row_width ? row * top
                            : (uint64_t)rows.kept_end - min_u64((uint64_t)(rows.end - rows.start), top);
        memcpy(data + i * sizeof k, &(uint64_t){k < top ? first + k : cut}, sizeof k);
    }
    return STATUS_OK;
}

static status count_up(const array *self, const box *part, char *data, chunk_space *space) {
    (void)self, (void)space;
    for (uint64_t i = 0; i < part->count[0]; i++)
        memcpy(data + i * sizeof i, &(uint64_t){part->start[0] + i}, sizeof i);
    return STATUS_OK;
}

static status add_row_sort(sort_plan *plan, const array *origins, array *sorted) {
    const group_order *groups = &plan->records->groups;
    sort_plan grouped = *plan;
    TRY_ALLOC(grouped.columns = pool_alloc(plan->owner, plan->column_count, sizeof *grouped.columns));
    for (size_t c = 0; c < plan->column_count; c++)
        grouped.columns[c].data = groups->lie_apart ? groups->columns[c] : plan->columns[c].data;
    plan_step *step;
    array for_verify;
    TRY(step_add(plan, "group-order", &step));
    TRY(step_copy_keys(step, &grouped));
    TRY(step_add_column(step, origins, sorted));
    return step_indices(step, &for_verify);
}

status groups_add_positions(sort_plan *plan, plan_step **inverse) {
    record_plan *records = plan->records;
    array *view = pool_alloc(plan->owner, 1, sizeof *view), places, for_verify;
    TRY_ALLOC(view);
    *view = computed_numbers("places", "int64", &plan->shape, compute_places, plan);
    array origins = records->groups.lie_apart
                        ? records->groups.origins
                        : computed_numbers("places", "int64", &plan->shape, count_up, NULL);
    if (plan_sorts(plan))
        TRY(add_row_sort(plan, &origins, &origins));
    plan_step *step;
    TRY(step_add_table(plan, "places", 0, NULL, &step));
    TRY(step_add_result(step, view, (target_source){.kind = &record_targets, .timing = COPIED, .from = view},
                        &places));
    TRY(step_add_table(plan, "inverse", plan->shape.count[0], NULL, inverse));
    TRY(step_add_key(*inverse, &origins, &for_verify));
    return step_add_column(*inverse, &places, &records->new_positions);
}
