#include "route/merged.h"

#include <fcntl.h>

#include "base/stage.h"

#define POLL_SECONDS 0.005
#define POLLS_BETWEEN_NETWORK_LOOKS 200

typedef struct merge_state {
    const file_job *job;
    output *file;
    uint8_t *merged;
    uint64_t merged_count;
    buffer packed;
} merge_state;

static status merge_entry(void *context, const journal_entry *entry, const char *packed) {
    merge_state *state = context;
    const file_job *job = state->job;
    if (entry->unit >= job->schedule.unit_count || bit_is_set(state->merged, entry->unit))
        return STATUS_OK;
    TRY(piece_unpack(packed, entry->size, state->file->arrays, job->plan.data_target_count, array_store));
    set_bit(state->merged, entry->unit);
    state->merged_count++;
    if (!job->process->options->no_sync)
        sync_file_range(state->file->bytes.descriptor, 0, 0, SYNC_FILE_RANGE_WRITE);
    return STATUS_OK;
}

static status merge_earlier_attempts(merge_state *state, pool *scope) {
    IN_STAGE(STAGE_MERGE);
    const file_job *job = state->job;
    const journal_visitor visitor = {merge_entry, state, .boot = boot_identity(),
                                     .longest_piece = job->longest_piece};
    journal_cursor *cursors;
    size_t count;
    TRY(journal_find(scope, job->partial.folder, job->run, &cursors, &count));
    for (size_t i = 0; i < count; i++)
        if (cursors[i].id.attempt < job->attempt)
            TRY(journal_read(&cursors[i], &visitor, &state->packed));
    return STATUS_OK;
}

static status follow_this_attempt(merge_state *state, pool *scope, const atomic_bool *all_written) {
    const file_job *job = state->job;
    journal_cursor *cursors = pool_alloc(scope, (size_t)job->ranks->size, sizeof *cursors);
    TRY_ALLOC(cursors);
    journal_visitor visitor = {merge_entry, state, .trust_all = true, .growing = true,
                               .longest_piece = job->longest_piece};
    for (unsigned poll = 0; visitor.growing; poll++) {
        TRY(stop_check());
        visitor.growing = !*all_written;
        const bool look =
            !visitor.growing || !job->ranks->spans_nodes || poll % POLLS_BETWEEN_NETWORK_LOOKS == 0;
        for (int r = 0; look && r < job->ranks->size; r++) {
            IN_STAGE(STAGE_MERGE);
            cursors[r].id = (journal_id){job->partial.folder, job->run, job->attempt, (unsigned)r};
            TRY(journal_read(&cursors[r], &visitor, &state->packed));
        }
        if (!*all_written)
            sleep_seconds(POLL_SECONDS);
    }
    return STATUS_OK;
}

static status merge_all(merge_state *state, const atomic_bool *all_written) {
    SCOPED_POOL(scope);
    const file_job *job = state->job;
    TRY_ALLOC(state->merged = pool_alloc(&scope, divide_up(job->schedule.unit_count, 8), 1));
    TRY(job_create_output(job, state->file));
    TRY(merge_earlier_attempts(state, &scope));
    TRY(follow_this_attempt(state, &scope, all_written));
    if (state->merged_count != job->schedule.unit_count)
        return fail(STATUS_FAILED, "some finished work in %s did not read back whole; --resume redoes it",
                    job->partial.folder);
    IN_STAGE(STAGE_MERGE);
    return output_close(state->file, false);
}

status merge_pieces(void *context, int member) {
    (void)member;
    merger *task_state = context;
    SCOPED_OUTPUT(file);
    merge_state state = {.job = task_state->job, .file = &file};
    const status outcome = merge_all(&state, &task_state->all_written);
    buffer_free(&state.packed);
    return outcome;
}
