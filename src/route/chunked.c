/* The chunked route. A unit encodes its chunks, leases just that much space past the end of the laid-out
 * output, and writes them there. Its piece says where. At the end, the root rank has HDF5 index them all.
 *
 * Contiguous targets go as on the direct route. What only HDF5 can encode or place travels in the piece. */
#include <fcntl.h>

#include "base/stage.h"
#include "hdf5/chunk_index.h"
#include "route/route.h"
#include "runtime/nodes.h"
#include "store/undo.h"

/* A unit writes its chunks early once they take this much, as those far larger than their datasets do. */
enum { ENOUGH_CHUNKS = 16 << 20 };

static status open_files(const output_build *build, int threads, pool *scope, route_files *files) {
    files->leases_space = true;
    if (build->plan->input && !build->plan->spec.only)
        TRY(chunk_index_can_adopt(build->plan->input, &files->leases_space));
    return direct_route.open(build, threads, scope, files);
}

static status begin_unit(unit_writer *writer) {
    writer->buffers->packed.chunks_size = 0;
    return writer->files->leases_space ? piece_begin_chunks(&writer->buffers->packed) : STATUS_OK;
}

static status write_chunks(unit_writer *writer) {
    piece *packed = &writer->buffers->packed;
    uint64_t address;
    if (packed->chunks_size == 0)
        return STATUS_OK;
    TRY(lease_take(writer->build->leases, packed->chunks_size, &address));
    piece_place_chunks(packed, address);
    const box bytes = {.dims = 1, .count = {packed->chunks_size}};
    const array like = {.element_size = 1, .extent = bytes};
    const array leased = array_as_bytes(&like, (raw_file *)&writer->files->output, address);
    return unit_writer_write(writer, WRITTEN_OUTPUT, &leased, &bytes, &bytes, packed->chunks.data);
}

static status write_part(unit_writer *writer, size_t target, const box *part, const box *frame,
                         const char *data) {
    thread_buffers *buffers = writer->buffers;
    const array *layout = &writer->build->plan->targets[target].layout;
    if (layout->storage == STORAGE_CONTIGUOUS)
        return direct_route.write(writer, target, part, frame, data);
    TRY(piece_add(&buffers->packed, target, layout, part, frame, data, writer->files->leases_space,
                  &buffers->chunks));
    if (buffers->packed.chunks_size < ENOUGH_CHUNKS)
        return STATUS_OK;
    TRY(write_chunks(writer));
    return piece_begin_chunks(&buffers->packed);
}

typedef struct indexer {
    const output_build *build;
    chunk_index index;
    array *targets;
    uint8_t *indexed;
    uint64_t indexed_count;
    buffer packed;
} indexer;

static status store_block(void *context, const array *to, const array_block *item) {
    indexer *state = context;
    return item->address ? chunk_index_add(&state->index, to, item) : array_store(to, item);
}

/* Of a unit that was done again, the latest attempt's entry comes first. */
static status index_entry(void *context, const journal_entry *entry, const char *packed) {
    indexer *state = context;
    const output_build *build = state->build;
    if (entry->unit >= build->schedule->unit_count || bit_is_set(state->indexed, entry->unit) ||
        !schedule_pass_of_unit(build->schedule, entry->unit)->writes_output)
        return STATUS_OK;
    TRY(piece_unpack(packed, entry->size, state->targets, build->plan->data_target_count, store_block,
                     state));
    set_bit(state->indexed, entry->unit);
    state->indexed_count++;
    return STATUS_OK;
}

static status index_this_attempt(indexer *state, pool *scope) {
    const output_build *build = state->build;
    const journal_visitor visitor = {index_entry,
                                     state,
                                     .trust_all = true,
                                     .growing = true,
                                     .from_afar = build->ranks->spans_nodes,
                                     .reads_pieces = true};
    journal_cursor *cursors = pool_alloc(scope, (size_t)build->ranks->size, sizeof *cursors);
    TRY_ALLOC(cursors);
    /* The ranks have said how many units they did, but this node may still know their journals as shorter. */
    patience left = {0};
    do {
        for (int r = 0; r < build->ranks->size; r++) {
            cursors[r].id = (journal_id){build->partial->folder, build->run, build->attempt, (unsigned)r};
            TRY(journal_read(&cursors[r], &visitor, &state->packed));
        }
    } while (state->indexed_count < build->fresh_units && nodes_look_again(build->ranks, &left));
    return stop_check();
}

static status index_earlier_attempts(indexer *state, pool *scope) {
    const output_build *build = state->build;
    const journal_visitor visitor = {index_entry, state, .boot = boot_identity(), .reads_pieces = true};
    journal_cursor *cursors = NULL;
    size_t count = 0;
    if (build->attempt > 0)
        TRY(journal_find(scope, build->partial->folder, build->run, &cursors, &count));
    for (size_t i = 0; i < count; i++)
        if (cursors[i].id.attempt < build->attempt)
            TRY(journal_read(&cursors[i], &visitor, &state->packed));
    return STATUS_OK;
}

static status index_all(indexer *state, pool *scope, raw_file *bytes) {
    const output_build *build = state->build;
    const sort_plan *plan = build->plan;
    TRY_ALLOC(state->indexed = pool_alloc(scope, divide_up(build->schedule->unit_count, 8), 1));
    TRY_ALLOC(state->targets = pool_alloc(scope, plan->data_target_count, sizeof *state->targets));
    TRY(raw_resize(bytes, build->leases->end));
    TRY(chunk_index_open(scope, bytes, build->layout_size, build->leases->end, &state->index));
    for (size_t t = 0; t < plan->data_target_count; t++)
        TRY(chunk_index_open_array(&state->index, target_link(plan, t), &plan->targets[t].layout,
                                   &state->targets[t]));
    TRY(index_this_attempt(state, scope));
    const bool has_fresh = state->indexed_count == build->fresh_units;
    TRY(index_earlier_attempts(state, scope));
    if (!has_fresh || state->indexed_count != count_written_units(build->schedule))
        return fail(STATUS_FAILED, "some finished work in %s did not read back whole; --resume redoes it",
                    build->partial->folder);
    TRY(chunk_index_close(&state->index));
    TRY(partial_check_claim(build->partial));
    return undo_apply(build->leases->record ? build->partial->undo : NULL, bytes, &state->index.held,
                      build->durable);
}

static status finish(const output_build *build) {
    IN_STAGE(STAGE_MERGE);
    SCOPED_POOL(scope);
    indexer state = {.build = build};
    raw_file bytes;
    TRY(raw_open(&scope, build->partial->unfinished, O_RDWR, &bytes));
    TRY(partial_check_claim(build->partial)); /* or that may be another run's file */
    TRY(raw_check_named(&build->partial->pinned));
    const status outcome = index_all(&state, &scope, &bytes);
    chunk_index_abandon(&state.index);
    buffer_free(&state.packed);
    return outcome;
}

/* A unit holds whole chunks, so the padding of a chunk that reaches past its dataset's edge counts too. */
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
    needs->shared += needs->route; /* a piece, while it is indexed */
}

const route_kind chunked_route = {.name = "chunked",
                                  .description =
                                      "every rank writes its chunks into the output, and rank 0 indexes them",
                                  .need_memory = need_memory,
                                  .open = open_files,
                                  .begin_unit = begin_unit,
                                  .write = write_part,
                                  .end_unit = write_chunks,
                                  .finish = finish};
