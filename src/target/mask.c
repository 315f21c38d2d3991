/* --mask: true where a padded row has one of its own elements. */
#include "target/target.h"

static status add(sort_plan *plan) {
    if (plan->spec.pad.count)
        TRY(plan_choose_padding(plan));
    if (!plan->spec.mask || plan->spec.describes_result)
        return STATUS_OK;
    return plan_add_like_key(plan, "--mask", plan->spec.mask, standard_type("bool"),
                             (target_source){.kind = &mask_targets, .timing = FROM_BATCHES});
}

static status produce(const sorted_batch *batch, const task_sink *to, const char **data) {
    (void)to;
    const box *out = &batch->rows.out;
    const uint64_t block_size = product(out->count, batch->task->out_axis, out->dims);
    buffer *mask = &batch->buffers->spare;
    TRY(buffer_reserve(mask, box_volume(out)));
    memset(mask->data, 0, box_volume(out));
    for (uint64_t block = 0, count = batch_block_count(batch); block < count; block++)
        memset(mask->data + block * block_size, 1, batch_real_places(batch, block));
    *data = mask->data;
    return STATUS_OK;
}

static uint64_t spare_bytes(const sort_plan *plan, size_t target) {
    (void)plan, (void)target;
    return 1;
}

const target_kind mask_targets = {.add = add, .produce = produce, .spare_bytes = spare_bytes};
