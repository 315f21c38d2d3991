/* The offsets of uneven rows, when --top changes them or --only starts from an empty file. */
#include "plan/offsets.h"
#include "target/target.h"

static status add(sort_plan *plan) {
    const array *offsets = &plan->offsets.data;
    if (!plan->spec.offsets || plan->row_width || !(plan->spec.only || plan->spec.top))
        return STATUS_OK;
    return plan_add_target(plan, &(output_target){*offsets, TARGET_RECREATED, offsets, false},
                           (target_source){.kind = &offsets_targets, .timing = AT_LAYOUT}, false);
}

typedef struct rewriter {
    const sort_plan *plan;
    const array *to;
    offsets_reader *reader;
    int64_t end;
    uint64_t kept_end;
} rewriter;

static status rewrite_block(void *context, uint64_t first, uint64_t count, const int64_t *ends) {
    rewriter *state = context;
    const selection *offsets = &state->plan->offsets;
    char *stored = state->reader->stored.data;
    for (uint64_t i = 0; i < count; i++) {
        state->kept_end += min_u64((uint64_t)(ends[i] - state->end), state->plan->top);
        state->end = ends[i];
        if (state->kept_end != (uint64_t)ends[i])
            number_store(&offsets->format, (long double)state->kept_end,
                         stored + i * offsets->data.element_size + offsets->offset);
    }
    const box block = {1, {first}, {count}};
    return array_write(state->to, &block, &block, stored, &state->reader->chunks);
}

static status write_whole(const sort_plan *plan, size_t target, const array *to) {
    (void)target;
    SCOPED_OFFSETS_READER(reader);
    rewriter state = {plan, to, &reader, 0, 0};
    return offsets_scan_for(to, &plan->offsets, &reader, rewrite_block, &state);
}

const target_kind offsets_targets = {.add = add, .write_whole = write_whole};
