/* Rewrites a finished output whose copy of the input's bytes has left much unused space in it. */
#include "hdf5/repack.h"

#include "hdf5/file_format.h"
#include "job/job.h"
#include "runtime/nodes.h"

enum { TOLERATED_PERCENT = 7, TOLERATED_BYTES = 8 << 10 };

/* A contiguous dataset that keeps its place frees nothing, and neither does a new one. */
static bool may_free_space(const sort_plan *plan, bool *frees_heap) {
    bool frees = false;
    *frees_heap = false;
    for (const output_target *target = plan->targets; target < plan->targets + plan->target_count; target++) {
        if (target->fate == TARGET_ADDED)
            continue;
        frees |= target->fate != TARGET_KEPT || target->layout.storage == STORAGE_CHUNKED;
        H5_LOCKED;
        *frees_heap |= h5_type_holds(target->layout.type, H5T_VLEN) && target->origin &&
                       box_volume(&target->layout.extent) < box_volume(&target->origin->extent);
    }
    return frees;
}

static status wastes_space(const file_job *job, const input *unfinished, bool frees_heap, bool *wastes) {
    file_space now, before = {0};
    TRY(repack_measure(unfinished, &now));
    /* The variable-length data is taken to be what could not be accounted for in the input either. */
    if (now.has_heap_data && !frees_heap)
        TRY(repack_measure(&job->input, &before));
    const uint64_t unused = now.unaccounted - min_u64(now.unaccounted, before.unaccounted);
    const uint64_t used = (uint64_t)unfinished->facts.st_size - unused;
    *wastes = unused > TOLERATED_BYTES && unused > used / 100 * TOLERATED_PERCENT;
    return STATUS_OK;
}

static status warn_of_size(file_job *job) {
    TRY(plan_warn(&job->plan, "the output keeps unused space, since it cannot be repacked: %s",
                  status_message()));
    say("warning: %s: %s", job->input_path, job->plan.warnings.items[job->plan.warnings.count - 1]);
    return STATUS_OK;
}

static status repack_if_needed(void *context, int thread) {
    (void)thread;
    IN_STAGE(STAGE_LAYOUT);
    SCOPED_POOL(scope);
    file_job *job = context;
    file_format format;
    input unfinished;
    bool frees_heap;
    TRY(file_format_read(job->input.id, job->input_path, &format));
    /* When HDF5 edits a header that has shared messages, it can leave flags in it that newer versions reject.
     * A repacked file's headers were never edited. */
    bool needed = format.shares_messages;
    if (!may_free_space(&job->plan, &frees_heap) && !needed)
        return STATUS_OK;
    TRY(input_open(&scope, job->partial.unfinished, &unfinished));
    const status measured = needed ? STATUS_OK : wastes_space(job, &unfinished, frees_heap, &needed);
    if (!needed) /* a file that cannot be measured holds something that could not be copied either */
        return measured == STATUS_DAMAGED ? STATUS_OK : measured;
    TRY(partial_check_claim(&job->partial));
    TRY(raw_check_named(&job->partial.pinned));
    const status outcome = repack_file(&unfinished, job->partial.repacked);
    if (status_severity(outcome) == STATUS_BAD_INPUT && format.shares_messages)
        return fail(
            STATUS_BAD_INPUT,
            "HDF5 %s cannot safely write this file, which has shared object header messages: %s; add --only",
            h5_version(), status_message());
    if (outcome != STATUS_OK)
        return status_severity(outcome) == STATUS_BAD_INPUT ? warn_of_size(job) : outcome;
    job->partial.unfinished = job->partial.repacked;
    return partial_pin_output(&job->owner, &job->partial);
}

status job_repack(file_job *job) {
    if (!job->input_path || job->plan.spec.only)
        return STATUS_OK;
    TRY(threads_run_on_root(job->resources.ranks, repack_if_needed, job));
    bool repacked = job->partial.unfinished == job->partial.repacked;
    ranks_broadcast(job->resources.ranks, &repacked, sizeof repacked);
    job->partial.unfinished = repacked ? job->partial.repacked : job->partial.unfinished;
    return repacked ? nodes_publish(job->resources.ranks, job->partial.unfinished) : STATUS_OK;
}
