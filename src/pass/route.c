/* What all routes do to the unfinished output. */
#include "pass/route.h"
#include "base/stage.h"
#include "runtime/resources.h"
#include "runtime/threads.h"

enum { FEWEST_THREADS_FOR_MAPPING = 4 };

bool pass_writes_sink(const sort_schedule *schedule, const schedule_pass *pass, size_t sink) {
    return &schedule->passes[schedule->pass_of_sink[sink]] == pass;
}

typedef struct shared_write {
    unit_writer *writer;
    written_file file;
    const array *to;
    const box *frame;
    const char *data;
    pthread_mutex_t journal_lock;
} shared_write;

static status write_contiguous(void *context, const box *part) {
    SCOPED_POOL(scope);
    shared_write *shared = context;
    const array *to = shared->to;
    TRY(array_write(to, part, shared->frame, shared->data, NULL));
    if (!shared->writer->journaled)
        return STATUS_OK;
    checksum_state *checksum;
    line_walk walk;
    TRY(checksum_start(&scope, &checksum));
    line_walk_start(&walk, part, shared->frame, shared->frame);
    while (line_walk_next(&walk))
        checksum_add(checksum, shared->data + walk.offset[0] * to->element_size,
                     walk.length * to->element_size);
    const written_block block = {shared->file, to->address, to->element_size,
                                 to->extent,   *part,       checksum_value(checksum)};
    pthread_mutex_lock(&shared->journal_lock);
    const status outcome = piece_add_checksum(&shared->writer->buffers->packed, &block);
    pthread_mutex_unlock(&shared->journal_lock);
    return outcome;
}

status unit_writer_write(unit_writer *writer, written_file file, const array *to, const box *part,
                         const box *frame, const char *data) {
    IN_STAGE(STAGE_WRITE);
    if (to->address == NO_ADDRESS || box_volume(part) == 0)
        return array_write(to, part, frame, data, &writer->buffers->chunks);
    shared_write shared = {writer, file, to, frame, data, PTHREAD_MUTEX_INITIALIZER};
    return threads_share_box(writer->buffers->batch_threads, part, to->element_size, write_contiguous,
                             &shared);
}

status output_build_open_shared(const output_build *build, int threads, pool *scope, const char *path,
                                raw_file *file) {
    TRY(shared_file_open(build->ranks, scope, path, file));
    TRY(partial_check_claim(build->partial)); /* or that may be another run's file */
    /* With few threads, none has time to spare; with syncing, the disk is the limit. */
    if (build->ranks->size * threads >= FEWEST_THREADS_FOR_MAPPING && !build->durable)
        TRY(mapped_writes_create(scope, file->descriptor, build->ranks->size, node_memory_bytes(),
                                 &file->mapped));
    return STATUS_OK;
}
