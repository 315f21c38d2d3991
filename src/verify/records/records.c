#include "verify/records/records.h"

#include <stdlib.h>

#include "plan/steps.h"
#include "target/target.h"

struct chain_block {
    uint64_t first, count;
    offsets_reader reader;
};

status digests_compare(const record_digest *wanted, const record_digest *found, const char *path) {
    const uint64_t stretch = divide_up(max_u64(1, wanted->places), DIGEST_STRETCHES);
    for (uint64_t s = 0; s < DIGEST_STRETCHES; s++) {
        if (wanted->sums[s] == found->sums[s])
            continue;
        if (stretch == 1)
            return fail(STATUS_WRONG_RESULT, "%s is wrong in record %" PRIu64, path, s);
        return fail(STATUS_WRONG_RESULT, "%s is wrong in one of the records from %" PRIu64 " to %" PRIu64,
                    path, s * stretch, min_u64(wanted->places, (s + 1) * stretch) - 1);
    }
    return STATUS_OK;
}

status chain_open(pool *owner, const uneven_level *level, const input *sorted, offsets_chain *chain) {
    *chain = (offsets_chain){0};
    if (!level)
        return STATUS_OK;
    TRY(chain_open(owner, level->parent, sorted, chain));
    TRY(POOL_EXTEND(owner, chain->links, chain->depth));
    struct chain_link *link = &chain->links[chain->depth++];
    *link = (struct chain_link){level->offsets, level->leading_zero};
    if (level->are_counts) { /* they are checked as a column, so their sums are those that the steps found */
        *link = (struct chain_link){
            {.path = level->offsets.path, .data = sorted ? level->new_bounds : level->bounds}, true};
        number_named("int64", &link->offsets.format);
    }
    if (!sorted || level->are_counts)
        return STATUS_OK;
    input *view = pool_alloc(owner, 1, sizeof *view); /* the array will point into it */
    TRY_ALLOC(view);
    *view = input_view(sorted, owner);
    TRY(as_fault(select_number(view, level->offsets.path, &link->offsets)));
    return as_fault(array_check_readable(view, &link->offsets.data));
}

void chain_reader_free(chain_reader *reader) {
    for (size_t l = 0; reader->blocks && l < reader->chain->depth; l++)
        offsets_reader_free(&reader->blocks[l].reader);
    free(reader->blocks);
}

static status read_entry(const selection *offsets, struct chain_block *block, uint64_t entry,
                         uint64_t *value) {
    enum { BLOCK_ENTRIES = 1 << 13 };
    const uint64_t total = offsets->data.extent.count[0];
    offsets_reader *reader = &block->reader;
    if (entry >= total)
        return fail(STATUS_WRONG_RESULT, "the offsets %s lack an entry for row %" PRIu64, offsets->path,
                    entry);
    if (entry - block->first >= block->count) {
        const uint64_t length = round_up(BLOCK_ENTRIES, max_u64(1, offsets->data.chunk[0]));
        block->first = entry / length * length;
        block->count = min_u64(length, total - block->first);
        TRY(stop_check());
        TRY(buffer_reserve(&reader->ends, block->count * sizeof(int64_t)));
        TRY(offsets_read(offsets, block->first, block->count, (int64_t *)reader->ends.data, &reader->stored,
                         &reader->chunks));
    }
    *value = ((const uint64_t *)reader->ends.data)[entry - block->first];
    return STATUS_OK;
}

status chain_start(chain_reader *reader, uint64_t record, uint64_t *element) {
    const offsets_chain *chain = reader->chain;
    if (!reader->blocks)
        TRY_ALLOC(reader->blocks = calloc(chain->depth + 1, sizeof *reader->blocks));
    *element = record;
    for (size_t l = 0; l < chain->depth; l++) {
        const struct chain_link *link = &chain->links[l];
        if (*element > 0 || link->leading_zero)
            TRY(read_entry(&link->offsets, &reader->blocks[l], *element - !link->leading_zero, element));
    }
    if (record == 0 && *element != 0)
        return fail(STATUS_WRONG_RESULT, "the offsets %s do not begin with 0",
                    chain->links[chain->depth - 1].offsets.path);
    return STATUS_OK;
}

/* A step's results stand in for the targets of its plan. */
static status describe_results(pool *owner, const plan_step *step, sort_plan *plan) {
    *plan = step->plan;
    plan->out_shape = plan->shape;
    plan->data_target_count = plan->target_count = step->result_count;
    TRY_ALLOC(plan->targets = pool_alloc(owner, step->result_count, sizeof *plan->targets));
    TRY_ALLOC(plan->sources = pool_alloc(owner, step->result_count, sizeof *plan->sources));
    for (size_t r = 0; r < step->result_count; r++) {
        plan->targets[r].layout = step->results[r]->stored;
        plan->sources[r] = step->results[r]->source;
        plan->sources[r].kind = plan->sources[r].is_column ? &column_targets : &index_targets;
    }
    return STATUS_OK;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static status check_steps_of(const sort_plan *parent, const verification *job,
                             status (*check_sort)(const verification *, const input *, bool)) {
    for (size_t s = 0; s < parent->step_count; s++) {
        SCOPED_POOL(scope);
        const plan_step *step = parent->steps[s];
        sort_plan plan;
        if (step->only_for_writing || (parent != job->plan && !step->has_run))
            continue;
        TRY(check_steps_of(&step->plan, job, check_sort));
        if (step->plan.key_count == 0)
            continue;
        TOGETHER(job->resources.ranks, describe_results(&scope, step, &plan));
        verification check = *job;
        check.plan = &plan;
        check.is_step = true;
        const status outcome = check_sort(&check, parent->input, true);
        if (outcome == STATUS_WRONG_RESULT)
            return fail(outcome, "the step \"%s\" went wrong: %s", step->name, status_message());
        TRY(outcome);
    }
    return STATUS_OK;
}

status check_record_steps(const verification *job,
                          status (*check_sort)(const verification *, const input *, bool)) {
    return plan_checks_by_steps(job->plan) ? check_steps_of(job->plan, job, check_sort) : STATUS_OK;
}

status compare_small(const array *wanted, const array *found) {
    SCOPED_BUFFER(values);
    __attribute__((cleanup(chunk_space_free))) chunk_space chunks = {0};
    const size_t size = array_bytes(wanted);
    TRY(buffer_reserve(&values, 2 * size));
    memset(values.data, 0, 2 * size);
    TRY(array_read(wanted, &wanted->extent, values.data, &chunks));
    H5_LOCKED;
    if (H5Dread(found->dataset, h5_type(found->type), H5S_ALL, H5S_ALL, H5P_DEFAULT, values.data + size) <
            0 ||
        memcmp(values.data, values.data + size, size) != 0)
        return fail(STATUS_WRONG_RESULT, "%s does not hold what it should", found->place.path);
    return STATUS_OK;
}

status check_small_target(verifier *check, size_t target) {
    return ranks_agree(check->job->resources.ranks,
                       compare_small(check->plan->sources[target].from, &check->targets[target]));
}
