#include "route/heaps.h"

#include <fcntl.h>
#include <stdlib.h>

#include "base/stage.h"
#include "hdf5/chunk_index.h"
#include "hdf5/heap.h"
#include "hdf5/variable.h"
#include "records/destinations.h"
#include "runtime/nodes.h"
#include "target/merged.h"

enum { TILE_BYTES = 1 << 20, PACKED_BYTES = 1 << 20, SMALLEST_STRETCH = 64 << 10, THREAD_BYTES = 8 << 20 };

typedef struct placed_chunk {
    uint64_t number, address, size;
} placed_chunk;

typedef struct heap_target {
    left_target left;
    const char *link;
    variable_slice slice;
    stored_form form;
    box extent;
    array stored; /* its elements as the file has them, up to the ends of its last chunks */
    uint32_t skipped_filters;
    const char *fill; /* packed, for what lies past the extent */
    size_t fill_size;
    uint64_t stretches;
    placed_chunk *chunks; /* this rank's, and at last on the root rank all */
    size_t chunk_count;
} heap_target;

typedef struct heap_job {
    output_build *build;
    pool *owner;
    heap_target *targets, *current;
    size_t count;
    uint64_t base;
    raw_file output;
    leased_space space;
    lease_table leases;
    pthread_mutex_t lock; /* for the list of chunks */
} heap_job;

/* One thread's. Its tile is a stretch of the stored elements, and whole chunks if there are any. */
typedef struct tile_writer {
    heap_job *job;
    sorted_elements elements;
    buffer packed, heap, tile, chunks, places;
    size_t packed_size, chunks_size, place_count;
    uint64_t added, stored; /* elements of the tile */
    chunk_space space;
} tile_writer;

static void tile_writer_free(tile_writer *writer) {
    sorted_elements_free(&writer->elements);
    buffer_free(&writer->packed);
    buffer_free(&writer->heap);
    buffer_free(&writer->tile);
    buffer_free(&writer->chunks);
    buffer_free(&writer->places);
    chunk_space_free(&writer->space);
}

static status write_collections(tile_writer *writer) {
    IN_STAGE(STAGE_WRITE);
    heap_job *job = writer->job;
    const stored_form *form = &job->current->form;
    const uint64_t count = writer->added - writer->stored;
    const size_t size = heap_build(form, writer->packed.data, count, 0, NULL, NULL);
    uint64_t address = job->base;
    TRY(stop_check());
    TRY(buffer_reserve(&writer->heap, size));
    TRY(size ? lease_take(&job->leases, 0, size, &address) : STATUS_OK);
    heap_build(form, writer->packed.data, count, address - job->base, writer->heap.data,
               writer->tile.data + writer->stored * form->size);
    writer->stored = writer->added;
    writer->packed_size = 0;
    return size ? raw_write(&job->output, address, writer->heap.data, size) : STATUS_OK;
}

static status add_element(tile_writer *writer, const char *packed, size_t size) {
    TRY(variable_append(&writer->packed, &writer->packed_size, packed, size));
    writer->added++;
    return writer->packed_size >= PACKED_BYTES ? write_collections(writer) : STATUS_OK;
}

/* Each gets a copy of its own, since HDF5 frees the object of an element that it overwrites. */
static status fill_until(tile_writer *writer, uint64_t place) {
    const heap_target *target = writer->job->current;
    while (writer->added < place)
        TRY(add_element(writer, target->fill, target->fill_size));
    return STATUS_OK;
}

static status make_tile(tile_writer *writer, const box *tile) {
    const heap_target *target = writer->job->current;
    const box part = box_intersect(tile, &target->extent);
    line_walk walk;
    TRY(buffer_reserve(&writer->tile, box_volume(tile) * target->form.size));
    writer->added = writer->stored = 0;
    line_walk_start(&walk, &part, tile, &target->extent);
    while (line_walk_next(&walk)) {
        TRY(fill_until(writer, walk.offset[0]));
        for (uint64_t i = 0; i < walk.length; i++) {
            char *packed;
            size_t size;
            TRY(sorted_element(&writer->elements, walk.offset[1] + i, &packed, &size));
            TRY(add_element(writer, packed, size));
        }
    }
    TRY(fill_until(writer, box_volume(tile)));
    return write_collections(writer);
}

static status keep_chunk(void *context, const array_block *chunk) {
    tile_writer *writer = context;
    const array *stored = &writer->job->current->stored;
    placed_chunk place = {0, writer->chunks_size, chunk->size};
    for (int d = 0; d < stored->extent.dims; d++)
        place.number = (place.number * stored->extent.count[d] + chunk->part.start[d]) / stored->chunk[d];
    size_t size = writer->place_count++ * sizeof place;
    TRY(variable_append(&writer->places, &size, &place, sizeof place));
    return variable_append(&writer->chunks, &writer->chunks_size, chunk->data, chunk->size);
}

static status note_chunks(const tile_writer *writer, uint64_t address) {
    heap_target *target = writer->job->current;
    for (size_t i = 0; i < writer->place_count; i++) {
        TRY(POOL_EXTEND(writer->job->owner, target->chunks, target->chunk_count));
        target->chunks[target->chunk_count] = ((const placed_chunk *)writer->places.data)[i];
        target->chunks[target->chunk_count++].address += address;
    }
    return STATUS_OK;
}

static status write_tile(tile_writer *writer, const box *tile) {
    IN_STAGE(STAGE_WRITE);
    heap_job *job = writer->job;
    const array *stored = &job->current->stored;
    uint64_t address;
    if (stored->storage != STORAGE_CHUNKED)
        return array_write(stored, tile, tile, writer->tile.data, NULL);
    writer->chunks_size = writer->place_count = 0;
    TRY(array_encode(stored, tile, tile, writer->tile.data, &writer->space, keep_chunk, writer));
    TRY(lease_take(&job->leases, 0, writer->chunks_size, &address));
    TRY(raw_write(&job->output, address, writer->chunks.data, writer->chunks_size));
    pthread_mutex_lock(&job->lock);
    const status outcome = note_chunks(writer, address);
    pthread_mutex_unlock(&job->lock);
    return outcome;
}

static status write_stretch(void *context, uint64_t number, offsets_reader *unused) {
    (void)unused;
    IN_STAGE(STAGE_ARRANGE);
    heap_job *job = context;
    const heap_target *target = job->current;
    const array *stored = &target->stored;
    __attribute__((cleanup(tile_writer_free)))
    tile_writer writer = {job, .elements = sorted_elements_begin(&target->slice, &target->extent)};
    const element_range range = element_share(stored, number, target->stretches);
    const uint64_t most = round_up(divide_up(TILE_BYTES, stored->element_size), slab_elements(stored));
    for (uint64_t at = range.first; at < range.end;) {
        const box tile = box_of_range(&stored->extent, at, min_u64(most, range.end - at));
        TRY(make_tile(&writer, &tile));
        TRY(write_tile(&writer, &tile));
        at += box_volume(&tile);
    }
    return STATUS_OK;
}

/* HDF5 gives the shuffle of variable-length data no element size, and then skips it in every chunk. */
static status choose_filters(pool *owner, const filter_list *all, heap_target *target) {
    filter_list *used = &target->stored.filters;
    TRY(filter_list_copy(owner, all, used));
    used->count = 0;
    for (size_t i = 0; i < all->count; i++)
        if (all->items[i].id == FILTER_SHUFFLE &&
            (all->items[i].value_count == 0 || !all->items[i].values[0]))
            target->skipped_filters |= 1U << i;
        else
            used->items[used->count++] = used->items[i];
    return STATUS_OK;
}

static status describe_target(heap_job *job, input *laid_out, heap_target *target) {
    const sort_plan *whole = job->build->is_part ? job->build->whole : job->build->plan;
    SCOPED_BUFFER(fill);
    array empty, *stored = &target->stored;
    size_t own = merged_find_target(whole, target->left.path);
    const sort_plan *writer = whole->merged ? merged_find_writer(whole, own, &own) : whole;
    target->slice = (variable_slice){writer, own, target->left.axis, target->left.start};
    TRY(array_open_path(laid_out, target->link, &empty));
    TRY(stored_form_describe(job->owner, empty.type, &target->form));
    TRY(variable_pack_fill(&empty, &fill, &target->fill_size));
    char *kept = pool_alloc(job->owner, target->fill_size, 1);
    TRY_ALLOC(kept);
    target->fill = memcpy(kept, fill.data, target->fill_size);
    target->extent = empty.extent;
    *stored = (array){.place.path = target->left.path,
                      .element_size = target->form.size,
                      .extent = empty.extent,
                      .storage = empty.storage,
                      .direct_chunks = true,
                      .file = &job->output};
    for (int d = 0; empty.storage == STORAGE_CHUNKED && d < empty.extent.dims; d++) {
        stored->chunk[d] = empty.chunk[d];
        stored->extent.count[d] = round_up(empty.extent.count[d], empty.chunk[d]);
    }
    if (is_root(job->build->ranks) && empty.storage == STORAGE_CONTIGUOUS)
        TRY(lease_take(&job->leases, 0, array_bytes(stored), &stored->address));
    return choose_filters(job->owner, &empty.filters, target);
}

static status describe_targets(heap_job *job) {
    IN_STAGE(STAGE_LAYOUT);
    SCOPED_POOL(scope);
    input laid_out;
    bool is_usual;
    TRY(input_open(&scope, job->build->partial->unfinished, &laid_out));
    TRY(heap_examine_file(&laid_out, &is_usual, &job->base));
    for (size_t t = 0; t < job->count; t++)
        TRY(describe_target(job, &laid_out, &job->targets[t]));
    return STATUS_OK;
}

static status share_text(const heap_job *job, const char **text) {
    void *bytes = (void *)*text;
    uint64_t size = is_root(job->build->ranks) ? strlen(*text) + 1 : 0;
    TRY(ranks_share(job->build->ranks, job->owner, &bytes, &size));
    *text = bytes;
    return STATUS_OK;
}

/* Only the root rank has the plan of one of several outputs. */
static status share_list(heap_job *job, const left_targets *left) {
    const rank_group *ranks = job->build->ranks;
    const sort_plan *plan = job->build->plan;
    job->targets = pool_alloc(job->owner, job->count, sizeof *job->targets);
    TOGETHER(ranks, job->targets ? STATUS_OK : fail(STATUS_FAILED, "out of memory"));
    for (size_t t = 0; t < job->count; t++) {
        heap_target *target = &job->targets[t];
        if (is_root(ranks)) {
            target->left = left->items[t];
            target->link = target_link(plan, merged_find_target(plan, target->left.path));
        }
        ranks_broadcast(ranks, &target->left, sizeof target->left);
        TRY(share_text(job, &target->left.path));
        TRY(share_text(job, &target->link));
    }
    return STATUS_OK;
}

static status write_target(heap_job *job, int threads) {
    const rank_group *ranks = job->build->ranks;
    heap_target *target = job->current;
    array *stored = &target->stored;
    const survey_crew crew = {ranks, threads, target->slice.plan->records->memory / 2};
    const uint64_t slab = slab_elements(stored);
    uint64_t thread_bytes = THREAD_BYTES + 4 * (slab * stored->element_size + target->left.longest);
    for (const filter *coder = stored->filters.items; coder < stored->filters.items + stored->filters.count;
         coder++)
        thread_bytes +=
            codec_encoder_bytes(coder->id, coder->values, coder->value_count, array_chunk_bytes(stored));
    /* Ranks may differ in their threads and memory. */
    const uint64_t each =
        ranks_min(ranks, min_u64((uint64_t)threads, max_u64(1, crew.memory / thread_bytes)));
    target->stretches =
        min_u64(each * (uint64_t)ranks->size,
                min_u64(box_volume(&stored->extent) / slab, divide_up(target->left.bytes, SMALLEST_STRETCH)));
    ranks_broadcast(ranks, &stored->address, sizeof stored->address);
    TRY(survey_run(&crew, target->stretches, thread_bytes, write_stretch, job));
    const void *chunks = target->chunks;
    uint64_t size = target->chunk_count * sizeof *target->chunks;
    TRY(stored->storage == STORAGE_CHUNKED ? ranks_gather(ranks, job->owner, &chunks, &size) : STATUS_OK);
    target->chunks = (placed_chunk *)chunks;
    target->chunk_count = size / sizeof *target->chunks;
    return STATUS_OK;
}

static status write_targets(heap_job *job, int threads) {
    const output_build *build = job->build;
    const rank_group *ranks = build->ranks;
    exchange_server server = {0};
    if (is_root(ranks))
        server.service = lease_service(&job->leases);
    status outcome = ranks_agree(
        ranks, output_build_open_shared(build, 1, job->owner, build->partial->unfinished, &job->output));
    job->output.early_write_back = build->durable;
    if (outcome == STATUS_OK)
        outcome = exchange_start(ranks, &server);
    for (job->current = job->targets; outcome == STATUS_OK && job->current < job->targets + job->count;
         job->current++)
        outcome = write_target(job, threads);
    const saved_message cause = status_save_message();
    const status served = exchange_stop(&server), closed = shared_file_close(&job->output);
    return ranks_agree(ranks, outcome != STATUS_OK  ? fail(outcome, "%s", cause.text)
                              : served != STATUS_OK ? served
                                                    : closed);
}

static int compare_chunks(const void *a, const void *b) {
    const uint64_t left = ((const placed_chunk *)a)->number, right = ((const placed_chunk *)b)->number;
    return (left > right) - (left < right);
}

static status index_target(chunk_index *index, heap_target *target) {
    const array *stored = &target->stored;
    array opened;
    TRY(chunk_index_open_array(index, target->link, stored, &opened));
    if (stored->storage != STORAGE_CHUNKED)
        return chunk_index_place_array(index, &opened, stored->address, array_bytes(stored));
    const box tiles = box_tiles(&stored->extent, stored->chunk);
    qsort(target->chunks, target->chunk_count, sizeof *target->chunks,
          compare_chunks); /* for a compact index */
    for (const placed_chunk *chunk = target->chunks; chunk < target->chunks + target->chunk_count; chunk++) {
        TRY(stop_check());
        TRY(chunk_index_store(index, &opened,
                              &(array_block){.is_chunk = true,
                                             .part = box_tile(&tiles, stored->chunk, chunk->number),
                                             .size = chunk->size,
                                             .address = chunk->address,
                                             .skipped_filters = target->skipped_filters}));
    }
    return STATUS_OK;
}

static status index_targets_of(heap_job *job, pool *scope, raw_file *bytes, chunk_index *index) {
    TRY(raw_resize(bytes, job->space.end));
    TRY(chunk_index_open(scope, bytes, 0, job->space.end, index));
    for (size_t t = 0; t < job->count; t++)
        TRY(index_target(index, &job->targets[t]));
    return chunk_index_close(index);
}

static status tell_hdf5(void *context, int thread) {
    (void)thread;
    IN_STAGE(STAGE_MERGE);
    SCOPED_POOL(scope);
    heap_job *job = context;
    output_build *build = job->build;
    chunk_index index = {0};
    raw_file bytes;
    TRY(raw_open(&scope, build->partial->unfinished, O_RDWR, &bytes));
    TRY(partial_check_claim(build->partial)); /* or that may be another run's file */
    const status outcome = index_targets_of(job, &scope, &bytes, &index);
    chunk_index_abandon(&index);
    TRY(outcome);
    build->layout_size = index.driver.size;
    return raw_flush(&bytes);
}

status heaps_write(output_build *build, int threads, const left_targets *left, byte_range *written) {
    SCOPED_POOL(scope);
    const rank_group *ranks = build->ranks;
    const char *path = build->partial->unfinished;
    heap_job job = {build, &scope, .count = left->count,
                    .space = {.begin = build->layout_size, .end = build->layout_size},
                    .lock = PTHREAD_MUTEX_INITIALIZER};
    job.leases = (lease_table){ranks, .count = 1, .spaces = &job.space, .lock = PTHREAD_MUTEX_INITIALIZER};
    TRY(nodes_publish(ranks, path));
    TRY(share_list(&job, left));
    TOGETHER(ranks, describe_targets(&job));
    TRY(write_targets(&job, threads));
    TRY(threads_run_on_root(ranks, tell_hdf5, &job));
    *written = (byte_range){job.space.begin, job.space.end};
    ranks_broadcast(ranks, written, sizeof *written);
    return nodes_publish(ranks, path);
}
