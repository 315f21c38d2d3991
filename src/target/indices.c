/* --indices: where each element of a sorted row came from. */
#include "runtime/progress.h"
#include "target/target.h"

static status choose_index_type(sort_plan *plan) {
    const uint64_t longest = plan->survey.longest;
    const char *enough = longest <= (uint64_t)INT32_MAX + 1 ? "int32" : "int64";
    number_named(plan->spec.index_type ? plan->spec.index_type : enough, &plan->index_format);
    long double last = longest ? (long double)(longest - 1) : 0;
    if (!number_fit(&plan->index_format, &last))
        return fail(STATUS_BAD_INPUT, "--index-type %s is too narrow for a row of %s elements; %s would do",
                    plan->spec.index_type, format_count(longest).text,
                    longest <= 1 << 16 ? "uint16" : enough);
    return STATUS_OK;
}

static status add(sort_plan *plan) {
    if (!plan->spec.indices || plan->spec.describes_result)
        return STATUS_OK;
    TRY(choose_index_type(plan));
    return plan_add_like_key(plan, "--indices", plan->spec.indices,
                             standard_type(number_name(&plan->index_format)),
                             (target_source){.kind = &index_targets, .timing = FROM_BATCHES});
}

static status produce(const sorted_batch *batch, const task_sink *to, const char **data) {
    (void)to;
    *data = batch_indices(batch);
    return STATUS_OK;
}

const target_kind index_targets = {.add = add, .produce = produce};
