/* The chunked route. A unit encodes its chunks, leases just that much space past the end of the laid-out
 * output, and writes them there. Its piece says where. At the end, the root rank has HDF5 index them all.
 *
 * Contiguous targets go as on the direct route. What only HDF5 can encode or place travels in the piece. */
#include <fcntl.h>

#include "base/stage.h"
#include "hdf5/chunk_index.h"
#include "hdf5/encoder.h"
#include "route/route.h"
#include "store/undo.h"

/* A unit writes its chunks early once they take this much, as those far larger than their datasets do. */
enum { ENOUGH_CHUNKS = 16 << 20 };

static status attach_encoders(const output_build *build, pool *owner, route_files *files) {
    SCOPED_POOL(scope);
    const sort_plan *plan = build->plan;
    input laid_out;
    for (size_t t = 0; t < plan->data_target_count; t++) {
        const array *layout = &plan->targets[t].layout;
        if (layout->storage != STORAGE_CHUNKED || layout->direct_chunks || array_bytes(layout) == 0)
            continue;
        if (!files->layouts) {
            TRY_ALLOC(files->layouts = pool_alloc(owner, plan->data_target_count, sizeof *files->layouts));
            TRY(input_open(&scope, build->partial->unfinished, &laid_out));
        }
        files->layouts[t] = *layout;
        TRY(encoder_attach(owner, &laid_out, target_link(plan, t), &files->layouts[t]));
    }
    return STATUS_OK;
}

static status open_files(const output_build *build, int threads, pool *scope, route_files *files) {
    files->leases_space = true;
    if (build->plan->input && !build->plan->spec.only)
        TRY(chunk_index_can_adopt(build->plan->input, &files->leases_space));
    files->layouts = NULL;
    if (files->leases_space && build->schedule->unit_count > 1)
        TRY(attach_encoders(build, scope, files));
    return direct_route.open(build, threads, scope, files);
}

static status begin_unit(unit_writer *writer) {
    writer->buffers->packed.chunks_size = 0;
    return writer->files->leases_space ? piece_begin_chunks(&writer->buffers->packed) : STATUS_OK;
}

status unit_write_chunks(unit_writer *writer, size_t number, written_file written, raw_file *file) {
    piece *packed = &writer->buffers->packed;
    uint64_t address;
    if (packed->chunks_size == 0)
        return STATUS_OK;
    TRY(lease_take(writer->build->leases, number, packed->chunks_size, &address));
    piece_place_chunks(packed, address);
    const box bytes = {.dims = 1, .count = {packed->chunks_size}};
    const array like = {.element_size = 1, .extent = bytes};
    const array leased = array_as_bytes(&like, file, address);
    return unit_writer_write(writer, written, &leased, &bytes, &bytes, packed->chunks.data);
}

static status write_chunks(unit_writer *writer) {
    return unit_write_chunks(writer, 0, WRITTEN_OUTPUT, (raw_file *)&writer->files->output);
}

static status write_part(unit_writer *writer, size_t target, const box *part, const box *frame,
                         const char *data) {
    thread_buffers *buffers = writer->buffers;
    const array *layout = writer->files->layouts && writer->files->layouts[target].encode
                              ? &writer->files->layouts[target]
                              : &writer->build->plan->targets[target].layout;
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
} indexer;

static status index_piece(void *context, const journal_id *id, const journal_entry *entry,
                          const char *packed) {
    (void)id;
    indexer *state = context;
    return piece_unpack(packed, entry->size, state->targets, state->build->plan->data_target_count,
                        chunk_index_store, &state->index);
}

static status index_all(indexer *state, pool *scope, raw_file *bytes) {
    const output_build *build = state->build;
    const sort_plan *plan = build->plan;
    TRY_ALLOC(state->targets = pool_alloc(scope, plan->data_target_count, sizeof *state->targets));
    TRY(raw_resize(bytes, build->leases->spaces->end));
    TRY(chunk_index_open(scope, bytes, build->layout_size, build->leases->spaces->end, &state->index));
    for (size_t t = 0; t < plan->data_target_count; t++)
        TRY(chunk_index_open_array(&state->index, target_link(plan, t), &plan->targets[t].layout,
                                   &state->targets[t]));
    TRY(units_visit_pieces(build, index_piece, state));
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
    return outcome;
}

/* A unit holds whole chunks, so the padding of a chunk that reaches past its dataset's edge counts too. */
static void need_memory(const sort_task *task, uint64_t tile_bytes, memory_needs *needs) {
    double padding = 1;
    for (size_t t = 0; t < task->sink_count; t++) {
        const array *layout = task->sinks[t].layout;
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
