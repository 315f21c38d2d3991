/* What an output says of its uneven rows beside their own offsets: the counts, and --write-offsets. It also
 * removes the offsets that --pad leaves without a use. */
#include "hdf5/scale.h"
#include "plan/moves/neighbours.h"
#include "plan/rows/offsets.h"
#include "target/target.h"

/* Without --only, the rows' starts are found by their values. */
static status check_other_members(sort_plan *plan) {
    const node *list = plan->spec.top ? plan_find(plan, &plan->counts.data.place) : NULL;
    for (size_t m = 0; list && plan->spec.only && !plan_leaves(plan, list, NULL) && m < list->member_count;
         m++)
        if (name_has_word(list->members[m].name, "start first begin end stop last offset index idx"))
            return fail(
                STATUS_BAD_INPUT,
                "--top rewrites %s, and the member %s beside it would be false; %s keeps that as it is",
                plan->counts.path, list->members[m].name, plan_option(plan, "--leave", list->place.path));
    return list && list->member_count > 0
               ? plan_warn(plan, "--top rewrites %s, but not the other members of its dataset",
                           plan->counts.path)
               : STATUS_OK;
}

static status compute_counts(const array *self, const box *part, char *data, chunk_space *space) {
    const sort_plan *plan = self->compute_context;
    const selection *counts = &plan->counts;
    TRY(array_read(&counts->data, part, data, space));
    for (char *entry = data + counts->offset; entry < data + part->count[0] * self->element_size;
         entry += self->element_size) {
        const ordinal count = number_ordinal(&counts->format, entry);
        if (count > plan->top && !gap_test_matches(&plan->missing_counts, count))
            number_store(&counts->format, (long double)plan->top, entry);
    }
    return STATUS_OK;
}

static status add_counts(sort_plan *plan) {
    const sort_spec *spec = &plan->spec;
    const array *counts = &plan->counts.data;
    if (!spec->counts || spec->quantiles.count || !(spec->only || spec->top))
        return STATUS_OK;
    TRY(check_other_members(plan));
    return rows_add_list(plan, &(output_target){*counts, TARGET_RECREATED, counts, false}, &count_targets,
                         compute_counts);
}

const target_kind count_targets = {.add = add_counts, .write_whole = target_write_copy};

static bool removes_offsets(const sort_plan *plan) {
    return plan->spec.offsets && plan->spec.pad.count && !plan->spec.only;
}

static status compute_offsets(const array *self, const box *part, char *data, chunk_space *space) {
    (void)space;
    SCOPED_ROW_CURSOR(rows, self->compute_context);
    for (uint64_t i = 0; i < part->count[0]; i++) {
        TRY(row_cursor_pass(&rows, part->start[0] + i + rows.plan->survey.leading_zero));
        memcpy(data + i * sizeof rows.kept_end, &rows.kept_end, sizeof rows.kept_end);
    }
    return STATUS_OK;
}

static status add_offsets(sort_plan *plan) {
    const array *old = &plan->offsets.data;
    if (removes_offsets(plan) && (old->type->class == TYPE_COMPOUND || array_is_scale(old)))
        return fail(STATUS_BAD_INPUT, "--pad removes the offsets %s, but they are %s; add --only",
                    plan->offsets.path, array_is_scale(old) ? "a dimension scale" : "a member of a compound");
    if (!plan->spec.write_offsets || plan->spec.describes_result)
        return STATUS_OK;
    output_target target = {.layout = {.type = standard_type("int64"),
                                       .element_size = sizeof(int64_t),
                                       .extent = {1, {0}, {plan->survey.rows + 1}}},
                            .fate = TARGET_ADDED};
    TRY(plan_place_new(plan, "--write-offsets", plan->spec.write_offsets, &target.layout.place));
    return rows_add_list(plan, &target, &new_offsets_targets, compute_offsets);
}

static status remove_offsets(const sort_plan *plan, output *file) {
    /* Another match of --key may have removed them. */
    return removes_offsets(plan) && H5Lexists(file->id, plan->offsets.data.place.link, H5P_DEFAULT) > 0
               ? output_remove_dataset(file, plan->input, &plan->offsets.data)
               : STATUS_OK;
}

const target_kind new_offsets_targets = {
    .add = add_offsets, .write_whole = target_write_copy, .finish_layout = remove_offsets};
