/* What an output says of its uneven rows beside their own offsets: the counts, and --write-offsets. It also
 * removes the offsets that --pad leaves without a use. */
#include "hdf5/scale.h"
#include "plan/moves/neighbours.h"
#include "plan/rows/offsets.h"
#include "target/target.h"

typedef struct rewriter {
    const sort_plan *plan;
    const array *to;
    offsets_reader *reader;
    int64_t end, kept_end;
} rewriter;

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

static status add_counts(sort_plan *plan) {
    const sort_spec *spec = &plan->spec;
    const array *counts = &plan->counts.data;
    if (!spec->counts || spec->quantiles.count || !(spec->only || spec->top))
        return STATUS_OK;
    TRY(check_other_members(plan));
    return plan_add_target(plan, &(output_target){*counts, TARGET_RECREATED, counts, false},
                           (target_source){.kind = &count_targets, .timing = AT_LAYOUT}, false);
}

static status cap_counts(void *context, uint64_t first, uint64_t count, const int64_t *lengths) {
    rewriter *state = context;
    const selection *counts = &state->plan->counts;
    char *stored = state->reader->stored.data;
    for (uint64_t i = 0; i < count; i++)
        if ((uint64_t)lengths[i] > state->plan->top)
            number_store(&counts->format, (long double)state->plan->top,
                         stored + i * counts->data.element_size + counts->offset);
    const box block = {1, {first}, {count}};
    return array_write(state->to, &block, &block, stored, &state->reader->chunks);
}

static status write_counts(const sort_plan *plan, size_t target, const array *to) {
    (void)target;
    SCOPED_OFFSETS_READER(reader);
    rewriter state = {plan, to, &reader, 0, 0};
    return offsets_scan_for(to, &plan->counts, &reader, cap_counts, &state);
}

const target_kind count_targets = {.add = add_counts, .write_whole = write_counts};

static bool removes_offsets(const sort_plan *plan) {
    return plan->spec.offsets && plan->spec.pad.count && !plan->spec.only;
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
    return plan_add_target(plan, &target, (target_source){.kind = &new_offsets_targets, .timing = AT_LAYOUT},
                           true);
}

static status write_ends(void *context, uint64_t first, uint64_t count, const int64_t *ends) {
    rewriter *state = context;
    int64_t *kept_ends = (int64_t *)state->reader->ends.data;
    for (uint64_t i = 0; i < count; i++) {
        state->kept_end += (int64_t)min_u64((uint64_t)(ends[i] - state->end), state->plan->top);
        state->end = ends[i];
        kept_ends[i] = state->kept_end;
    }
    const box block = {1, {first + 1 - state->plan->survey.leading_zero}, {count}};
    return array_write(state->to, &block, &block, (const char *)kept_ends, &state->reader->chunks);
}

static status write_offsets(const sort_plan *plan, size_t target, const array *to) {
    (void)target;
    SCOPED_OFFSETS_READER(reader);
    const box first = {1, {0}, {1}};
    TRY(array_write(to, &first, &first, (const char *)&(int64_t){0}, &reader.chunks));
    rewriter state = {plan, to, &reader, 0, 0};
    return offsets_scan(&plan->offsets, &reader, write_ends, &state);
}

static status remove_offsets(const sort_plan *plan, output *file) {
    /* Another match of --key may have removed them. */
    return removes_offsets(plan) && H5Lexists(file->id, plan->offsets.data.place.link, H5P_DEFAULT) > 0
               ? output_remove_dataset(file, plan->input, &plan->offsets.data)
               : STATUS_OK;
}

const target_kind new_offsets_targets = {
    .add = add_offsets, .write_whole = write_offsets, .finish_layout = remove_offsets};
