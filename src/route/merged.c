/* The merged route, for chunked targets: each unit appends its encoded chunks to its rank's file as a piece,
 * and one thread of the root rank builds the output from the pieces as they appear. Every attempt starts the
 * output anew, since a file that HDF5 had open at a kill cannot be trusted. */
#include <fcntl.h>

#include "base/stage.h"
#include "route/route.h"
#include "runtime/nodes.h"

#define POLL_SECONDS 0.005
#define POLLS_BETWEEN_NETWORK_LOOKS 200

typedef struct merge_state {
    const output_build *build;
    output *file;
    uint8_t *merged;
    uint64_t merged_count;
    buffer packed;
} merge_state;

static status merge_entry(void *context, const journal_entry *entry, const char *packed) {
    merge_state *state = context;
    const output_build *build = state->build;
    if (entry->unit >= build->schedule->unit_count || bit_is_set(state->merged, entry->unit) ||
        !schedule_pass_of_unit(build->schedule, entry->unit)->writes_output)
        return STATUS_OK;
    TRY(piece_unpack(packed, entry->size, state->file->arrays, build->plan->data_target_count, array_store));
    set_bit(state->merged, entry->unit);
    state->merged_count++;
    if (build->sync)
        sync_file_range(state->file->bytes.descriptor, 0, 0, SYNC_FILE_RANGE_WRITE);
    return STATUS_OK;
}

static status merge_earlier_attempts(merge_state *state, pool *scope) {
    IN_STAGE(STAGE_MERGE);
    const output_build *build = state->build;
    const journal_visitor visitor = {merge_entry, state, .boot = boot_identity(), .reads_pieces = true};
    journal_cursor *cursors;
    size_t count;
    TRY(journal_find(scope, build->partial->folder, build->run, &cursors, &count));
    for (size_t i = 0; i < count; i++)
        if (cursors[i].id.attempt < build->attempt)
            TRY(journal_read(&cursors[i], &visitor, &state->packed));
    return STATUS_OK;
}

static status read_journals(merge_state *state, journal_cursor *cursors) {
    IN_STAGE(STAGE_MERGE);
    const output_build *build = state->build;
    for (int r = 0; r < build->ranks->size; r++) {
        const journal_visitor visitor = {merge_entry,
                                         state,
                                         .trust_all = true,
                                         .growing = true,
                                         .from_afar = build->ranks->spans_nodes && r > 0,
                                         .reads_pieces = true};
        cursors[r].id = (journal_id){build->partial->folder, build->run, build->attempt, (unsigned)r};
        TRY(journal_read(&cursors[r], &visitor, &state->packed));
    }
    return STATUS_OK;
}

static status follow_this_attempt(merge_state *state, pool *scope, const atomic_bool *all_written) {
    const output_build *build = state->build;
    journal_cursor *cursors = pool_alloc(scope, (size_t)build->ranks->size, sizeof *cursors);
    TRY_ALLOC(cursors);
    for (unsigned poll = 0; !*all_written; poll++) {
        TRY(stop_check());
        if (!build->ranks->spans_nodes || poll % POLLS_BETWEEN_NETWORK_LOOKS == 0)
            TRY(read_journals(state, cursors));
        if (!*all_written)
            sleep_seconds(POLL_SECONDS);
    }
    /* The ranks have said that every unit is there, but this node may still know the journals as shorter. */
    patience left = {0};
    do
        TRY(read_journals(state, cursors));
    while (state->merged_count < count_written_units(build->schedule) &&
           nodes_look_again(build->ranks, &left));
    return stop_check();
}

static status merge_all(merge_state *state, const atomic_bool *all_written) {
    SCOPED_POOL(scope);
    const output_build *build = state->build;
    TRY_ALLOC(state->merged = pool_alloc(&scope, divide_up(build->schedule->unit_count, 8), 1));
    TRY(output_build_create(build, state->file));
    TRY(merge_earlier_attempts(state, &scope));
    TRY(follow_this_attempt(state, &scope, all_written));
    if (state->merged_count != count_written_units(build->schedule))
        return fail(STATUS_FAILED, "some finished work in %s did not read back whole; --resume redoes it",
                    build->partial->folder);
    IN_STAGE(STAGE_MERGE);
    return output_close(state->file, false);
}

static status assemble(const output_build *build, const atomic_bool *all_written) {
    SCOPED_OUTPUT(file);
    merge_state state = {.build = build, .file = &file};
    const status outcome = merge_all(&state, all_written);
    buffer_free(&state.packed);
    return outcome;
}

/* A piece holds whole chunks, so the padding of a chunk that reaches past its dataset's edge counts too. */
static void need_memory(const sort_plan *plan, uint64_t tile_bytes, memory_needs *needs) {
    double padding = 1;
    for (size_t t = 0; t < plan->data_target_count; t++) {
        const array *layout = &plan->targets[t].layout;
        if (layout->storage != STORAGE_CHUNKED || layout->filters.count > 0 || array_bytes(layout) == 0)
            continue;
        const box chunks = box_tiles(&layout->extent, layout->chunk);
        const double stored = (double)box_volume(&chunks) * (double)array_chunk_bytes(layout);
        padding =
            stored > padding * (double)array_bytes(layout) ? stored / (double)array_bytes(layout) : padding;
    }
    needs->route = (uint64_t)((double)tile_bytes * padding);
    needs->shared += needs->route; /* the piece that is being merged */
}

static status write_part(unit_writer *writer, size_t target, const box *part, const box *frame,
                         const char *data) {
    thread_buffers *buffers = writer->buffers;
    return piece_add(&buffers->packed, target, &writer->build->plan->targets[target].layout, part, frame,
                     data, &buffers->chunks);
}

const route_kind merged_route = {.name = "merged",
                                 .description = "every rank writes pieces, which rank 0 merges",
                                 .need_memory = need_memory,
                                 .write = write_part,
                                 .assemble = assemble};
