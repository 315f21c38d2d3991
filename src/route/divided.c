#include "route/divided.h"

#include "hdf5/joined.h"

/* Beside those that threads are writing. */
enum { MOST_IDLE_FILES = 32 };

typedef struct open_part {
    pthread_mutex_t lock; /* for opening, syncing and closing */
    pool handles;
    raw_file file; /* it has no path while it is closed */
    bool is_unsynced;

    int users; /* these two belong to the lock of all parts */
    bool is_idle;
} open_part;

typedef struct open_parts {
    const output_build *build;
    open_part *items;
    size_t count;

    pthread_mutex_t lock;
    open_part *idle[MOST_IDLE_FILES + 1]; /* the oldest first; some may be in use again */
    size_t idle_count;
} open_parts;

static status open_files(const output_build *build, int threads, pool *scope, route_files *files) {
    (void)threads;
    const size_t count = build->plan->parts->division.count;
    open_parts *all = pool_alloc(scope, 1, sizeof *all);
    TRY_ALLOC(all);
    *all = (open_parts){build, pool_alloc(scope, count, sizeof *all->items), count,
                        .lock = PTHREAD_MUTEX_INITIALIZER};
    TRY_ALLOC(all->items);
    for (size_t i = 0; i < count; i++)
        all->items[i].lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    files->parts = all;
    files->leases_space = true;
    return STATUS_OK;
}

static status close_part(open_part *part) {
    part->is_unsynced &= !part->file.writer; /* MPI-IO syncs as it closes */
    const status outcome = shared_file_close(&part->file);
    pool_free(&part->handles);
    part->file = (raw_file){0};
    return outcome;
}

static status open_part_file(const output_build *build, size_t number, open_part *part) {
    const divided_output *parts = build->plan->parts;
    status outcome =
        output_build_open_shared(build, 0, &part->handles, parts->files[number].path, &part->file);
    if (outcome == STATUS_OK)
        outcome = part_file_check(&parts->files[number]);
    if (outcome != STATUS_OK) {
        KEEPING_MESSAGE;
        close_part(part);
        return STATUS_FAILED;
    }
    part->file.early_write_back = build->durable;
    for (size_t t = 0; t < build->task->sink_count; t++)
        part->file.keeps_holes |=
            parts->sinks[t].storage[number] && parts->sinks[t].storage[number]->layout.sparse;
    return STATUS_OK;
}

/* Call release_part whether or not this succeeds. */
static status take_part(open_parts *all, size_t number) {
    open_part *part = &all->items[number];
    pthread_mutex_lock(&all->lock);
    part->users++;
    pthread_mutex_unlock(&all->lock);
    pthread_mutex_lock(&part->lock);
    const status outcome = part->file.path ? STATUS_OK : open_part_file(all->build, number, part);
    pthread_mutex_unlock(&part->lock);
    return outcome;
}

static status close_if_unused(open_parts *all, open_part *part) {
    pthread_mutex_lock(&part->lock);
    pthread_mutex_lock(&all->lock);
    const bool is_unused = part->users == 0;
    pthread_mutex_unlock(&all->lock);
    const status outcome = is_unused ? close_part(part) : STATUS_OK;
    pthread_mutex_unlock(&part->lock);
    return outcome;
}

static status release_part(open_parts *all, size_t number) {
    open_part *part = &all->items[number], *oldest = NULL;
    pthread_mutex_lock(&part->lock);
    part->is_unsynced = true;
    pthread_mutex_unlock(&part->lock);
    pthread_mutex_lock(&all->lock);
    if (--part->users == 0 && !part->is_idle) {
        part->is_idle = true;
        all->idle[all->idle_count++] = part;
    }
    if (all->idle_count > MOST_IDLE_FILES) {
        oldest = all->idle[0];
        oldest->is_idle = false;
        memmove((void *)all->idle, (void *)(all->idle + 1), --all->idle_count * sizeof(open_part *));
    }
    pthread_mutex_unlock(&all->lock);
    return oldest ? close_if_unused(all, oldest) : STATUS_OK;
}

static status sync_files(route_files *files) {
    const open_parts *all = files->parts;
    status outcome = STATUS_OK;
    for (size_t i = 0; all && outcome == STATUS_OK && i < all->count; i++) {
        open_part *part = &all->items[i];
        pthread_mutex_lock(&part->lock);
        if (part->is_unsynced)
            outcome =
                part->file.path ? raw_sync(&part->file) : sync_path(all->build->plan->parts->files[i].path);
        part->is_unsynced = false;
        pthread_mutex_unlock(&part->lock);
    }
    return outcome;
}

static status close_files(route_files *files) {
    status outcome = STATUS_OK;
    for (size_t i = 0; files->parts && i < files->parts->count; i++)
        outcome = status_worse(outcome, close_part(&files->parts->items[i]));
    files->parts = NULL;
    return outcome;
}

/* `stretch` and `frame` count from the part's start. */
static status write_stretch(unit_writer *writer, size_t sink, size_t number, const box *stretch,
                            const box *frame, const char *data) {
    const divided_output *parts = writer->build->plan->parts;
    thread_buffers *buffers = writer->buffers;
    raw_file *file = &writer->files->parts->items[number].file;
    const array to = divided_layout(parts, sink, number, file);
    const written_file written = (written_file)(WRITTEN_PARTS + number);
    if (to.storage == STORAGE_CONTIGUOUS)
        return unit_writer_write(writer, written, &to, stretch, frame, data);
    TRY(piece_begin_part(&buffers->packed, number));
    TRY(piece_begin_chunks(&buffers->packed));
    TRY(piece_add(&buffers->packed, sink, &to, stretch, frame, data, parts->files[number].adopts_chunks,
                  &buffers->chunks));
    piece_end_part(&buffers->packed);
    return unit_write_chunks(writer, number, written, file);
}

/* Such a sink has one axis. */
static status write_counted(unit_writer *writer, size_t sink, size_t number, const box *stretch,
                            const box *frame, const char *data) {
    SCOPED_BUFFER(values);
    const divided_sink *all = &writer->build->plan->parts->sinks[sink];
    const number_format *format = &all->storage[number]->format;
    TRY(buffer_reserve(&values, stretch->count[0] * format->size));
    TRY(offsets_shift(all->layout.place.path, &all->format,
                      data + (stretch->start[0] - frame->start[0]) * all->format.size, stretch->count[0],
                      -(int64_t)all->target->origins[number], format, values.data));
    return write_stretch(writer, sink, number, stretch, stretch, values.data);
}

static status write_part(unit_writer *writer, size_t sink, const box *part, const box *frame,
                         const char *data) {
    const divided_output *parts = writer->build->plan->parts;
    const array_seams *seams = &parts->sinks[sink].seams;
    const int axis = seams->axis;
    const uint64_t begin = part->start[axis], end = begin + part->count[axis];
    for (size_t i = find_stretch(seams->bounds, seams->count, begin);
         i < seams->count && seams->bounds[i] < end; i++) {
        const uint64_t start = seams->bounds[i], first = max_u64(begin, start);
        box stretch = *part, around = *frame;
        stretch.start[axis] = first - start;
        stretch.count[axis] = min_u64(end, seams->bounds[i + 1]) - first;
        around.start[axis] -= start; /* it may wrap, as only its distance from the stretch counts */
        if (stretch.count[axis] == 0 || !parts->files[i].path)
            continue;
        status outcome = take_part(writer->files->parts, i);
        if (outcome == STATUS_OK)
            outcome = parts->sinks[sink].target->origins
                          ? write_counted(writer, sink, i, &stretch, &around, data)
                          : write_stretch(writer, sink, i, &stretch, &around, data);
        TRY(status_worse(outcome, release_part(writer->files->parts, i)));
    }
    return STATUS_OK;
}

static void need_memory(const sort_task *task, uint64_t tile_bytes, memory_needs *needs) {
    chunked_route.need_memory(task, tile_bytes, needs);
}

const route_kind divided_route = {.name = "divided",
                                  .description = "every rank writes straight into the outputs",
                                  .need_memory = need_memory,
                                  .open = open_files,
                                  .sync = sync_files,
                                  .close = close_files,
                                  .write = write_part,
                                  .finish = divided_finish};
