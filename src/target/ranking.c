/* --write-ranks: each element's rank in its row, in the input's order. */
#include "target/target.h"

/* float32 holds every half rank of a row up to this long. */
#define LONGEST_FLOAT32_ROW ((uint64_t)1 << 23)

static status add(sort_plan *plan) {
    if (!plan->spec.write_ranks)
        return STATUS_OK;
    const datatype *type = standard_type(plan->survey.longest > LONGEST_FLOAT32_ROW ? "float64" : "float32");
    plan->result_format = type->number;
    plan->stamped_target = plan->target_count;
    return plan_add_like_key(plan, "--write-ranks", plan->spec.write_ranks, type,
                             (target_source){.kind = &ranking_targets, .timing = FROM_BATCHES});
}

static status produce(const sorted_batch *batch, const task_sink *to, const char **data) {
    (void)to;
    *data = batch_results(batch);
    return STATUS_OK;
}

const target_kind ranking_targets = {.add = add, .produce = produce};
