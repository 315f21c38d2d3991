/* What all routes do to the unfinished output. */
#include "base/stage.h"
#include "route/route.h"
#include "runtime/resources.h"
#include "runtime/threads.h"

enum { FEWEST_THREADS_FOR_MAPPING = 6 };

bool pass_writes_target(const sort_schedule *schedule, const schedule_pass *pass, size_t target) {
    return &schedule->passes[schedule->pass_of_target[target]] == pass;
}

void unit_writer_free(unit_writer *writer) {
    output_abandon(&writer->shard);
    pool_free(&writer->scope);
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
    run_walk runs;
    TRY(checksum_start(&scope, &checksum));
    run_walk_start(&runs, part, shared->frame, shared->frame);
    while (run_walk_next(&runs))
        checksum_add(checksum, shared->data + runs.offset[0] * to->element_size,
                     runs.length * to->element_size);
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

status output_build_list_arrays(const output_build *build, pool *owner, byte_range **arrays, size_t *count) {
    const sort_plan *plan = build->plan;
    TRY_ALLOC(*arrays = pool_alloc(owner, plan->data_target_count + 1, sizeof **arrays));
    *count = 0;
    for (size_t t = 0; t < plan->data_target_count; t++) {
        const uint64_t address = build->addresses[t];
        if (address)
            (*arrays)[(*count)++] = (byte_range){address, address + array_bytes(&plan->targets[t].layout)};
    }
    return STATUS_OK;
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

const char *output_build_shard_path(pool *owner, const output_build *build, uint64_t unit) {
    char name[PATH_MAX];
    partial_shard_name(build->partial, build->run, unit, name);
    return pool_format(owner, "%s/%s", build->partial->folder, name);
}

uint64_t count_written_units(const sort_schedule *schedule) {
    uint64_t units = 0;
    for (size_t p = 0; p < schedule->pass_count; p++)
        units += schedule->passes[p].writes_output ? box_volume(&schedule->passes[p].units) : 0;
    return units;
}
