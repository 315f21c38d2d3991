/* The offsets that --counts and --group-by imply, as a computed array of int64 with a leading 0.
 *
 * The survey, in row_survey.c, keeps every `step`th offset in memory. The step is 1 unless there are too many
 * rows for that. The offsets between those that are kept are found again in the file. */
#include "plan/keys/computed.h"
#include "plan/moves/records.h"
#include "plan/rows/offsets.h"
#include "plan/rows/row_scan.h"

typedef struct collector {
    uint64_t *offsets;
    uint64_t first, next; /* the numbers of the first offset that is wanted, and of the next to come */
} collector;

static status collect(void *context, uint64_t end) {
    collector *state = context;
    if (state->next >= state->first)
        state->offsets[state->next - state->first] = end;
    state->next++;
    return STATUS_OK;
}

static status compute_offsets(const array *self, const box *part, char *data, chunk_space *chunks) {
    const sort_plan *plan = self->compute_context;
    const uint64_t step = plan->survey.index_stride, first = part->start[0],
                   last = first + part->count[0] - 1;
    if (step == 1) {
        memcpy(data, plan->row_index + first, part->count[0] * sizeof(uint64_t));
        return STATUS_OK;
    }
    const uint64_t before = first / step, after = divide_up(last, step);
    collector state = {(uint64_t *)data, first, before * step};
    row_scan scan = {.first_row = before * step,
                     .first_element = plan->row_index[before],
                     .end_row = last,
                     .end_element =
                         after * step <= plan->survey.rows ? plan->row_index[after] : plan->shape.count[0],
                     .take = collect,
                     .context = &state,
                     .chunks = chunks};
    TRY(collect(&state, scan.first_element));
    if (scan.first_row < last)
        TRY(scan_rows(plan, &scan));
    if (state.next != last + 1)
        return fail(STATUS_BAD_INPUT, "%s changed while it was being read", plan->offsets.path);
    return STATUS_OK;
}

static bool is_stretch(const selection *value) {
    const computed *call = computed_of(&value->data);
    return call && strcmp(call->name, "stretch") == 0;
}

static status find_gap_texts(sort_plan *plan) {
    text_list *gaps = pool_alloc(plan->owner, plan->group_by_count, sizeof *gaps);
    TRY_ALLOC(plan->records->groups.gap_texts = gaps);
    for (size_t g = 0; g < plan->group_by_count; g++)
        if (plan->group_by[g].value.type->class == TYPE_STRING)
            TRY(plan_read_text_meaning(plan, &plan->group_by[g].value, &gaps[g]));
    return STATUS_OK;
}

static status add_labels(sort_plan *plan, const selection *value) {
    group_order *groups = &plan->records->groups;
    const computed *call = computed_of(&value->data);
    size_t count = 1;
    if (is_stretch(value) && call->operands->call)
        return add_labels(plan, &call->operands->source.value);
    for (value = is_stretch(value) ? computed_reads(value, &count) : value; count > 0; count--, value++) {
        TRY(POOL_EXTEND(plan->owner, groups->labels, groups->label_count));
        group_label *added = &groups->labels[groups->label_count++];
        added->value = *value;
        /* The operand knows how to read a number beside strings. */
        if (call && location_same(&value->data.place, &call->operands->source.value.data.place))
            added->value = call->operands->source.value;
    }
    return STATUS_OK;
}

/* These functions depend on all the records and their order, which the sort may have changed. */
static status check_result_has_groups(const sort_plan *plan) {
    bool all_stretches = true, any_surveyed = false;
    for (const key *by = plan->group_by; by < plan->group_by + plan->group_by_count; by++) {
        const computed *call = computed_of(&by->value.data);
        all_stretches &= is_stretch(&by->value) && computed_survives(call->operands->call, true, true);
        any_surveyed |= !computed_survives(call, true, true);
    }
    if (plan->spec.describes_result && plan_sorts(plan) && any_surveyed && !all_stretches)
        return fail(
            STATUS_BAD_INPUT,
            "its groups cannot be computed again from the result, so it can be verified only with --against");
    return STATUS_OK;
}

status row_index_begin(sort_plan *plan) {
    selection *offsets = &plan->offsets;
    /* The counts take the place of stored offsets in every rule about what may move. */
    const location nowhere = {.link = "", .address = HADDR_UNDEF};
    *offsets = (selection){.path = plan->spec.counts ? plan->counts.path : plan->group_by[0].value.path,
                           .data = {.place = plan->spec.counts ? plan->counts.data.place : nowhere,
                                    .type = standard_type("int64"),
                                    .element_size = sizeof(int64_t),
                                    .extent = {1, {0}, {1}},
                                    .address = NO_ADDRESS,
                                    .compute = compute_offsets,
                                    .compute_context = plan},
                           .dims = 1,
                           .type = standard_type("int64")};
    number_named("int64", &offsets->format);
    for (size_t g = 0; g < plan->group_by_count; g++)
        TRY(add_labels(plan, &plan->group_by[g].value));
    TRY(check_result_has_groups(plan));
    return find_gap_texts(plan);
}
