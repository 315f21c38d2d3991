#include "job/checksums.h"

#include <endian.h>
#include <fcntl.h>

#include "base/stage.h"
#include "runtime/threads.h"
#include "store/shards.h"

enum { BLOCK_SIZE = 16 << 20 };

typedef struct file_block {
    uint64_t path; /* where it begins among the paths */
    uint64_t offset, size;
} file_block;

/* A file, and then any shards of it. */
typedef struct block_list {
    pool *owner;
    char *paths; /* each with its NUL */
    uint64_t paths_size;
    file_block *blocks;
    uint64_t count;

    const rank_group *ranks;
    progress meter;
    atomic_uint_fast64_t taken, sum; /* by this rank */
} block_list;

static status list_blocks(block_list *list, const char *path, uint64_t size) {
    for (uint64_t offset = 0; offset == 0 || offset < size; offset += BLOCK_SIZE) {
        TRY(POOL_EXTEND(list->owner, list->blocks, list->count));
        list->blocks[list->count++] =
            (file_block){list->paths_size, offset, min_u64(size - offset, BLOCK_SIZE)};
    }
    for (size_t i = 0; i == 0 || path[i - 1]; i++) {
        TRY(POOL_EXTEND(list->owner, list->paths, list->paths_size));
        list->paths[list->paths_size++] = path[i];
    }
    return STATUS_OK;
}

static status list_file(block_list *list, const char *path) {
    struct stat facts;
    TRY(path_stat(path, &facts));
    return S_ISREG(facts.st_mode) ? list_blocks(list, path, (uint64_t)facts.st_size) : STATUS_OK;
}

static status list_shards(block_list *list, const char *folder, uint64_t run) {
    text_list shards;
    TRY(shards_list(list->owner, folder, run, &shards));
    for (size_t i = 0; i < shards.count; i++)
        TRY(list_file(list, shards.items[i]));
    return STATUS_OK;
}

/* A commit that was interrupted has moved some of the shards. */
static status list_unfinished(block_list *list, const partial *work, uint64_t shard_set) {
    TRY(list_file(list, work->unfinished));
    if (list->count == 0 || !shard_set)
        return STATUS_OK;
    TRY(list_shards(list, work->shards, shard_set));
    return list_shards(list, work->final_shards, shard_set);
}

static status add_block(block_list *list, const file_block *block, buffer *space) {
    SCOPED_POOL(scope);
    const char *path = list->paths + block->path, *shard_name = block->path ? path_name(path) : "";
    const uint64_t offset = htole64(block->offset);
    raw_file file;
    checksum_state *checksum;
    TRY(raw_open(&scope, path, O_RDONLY, &file));
    TRY(checksum_start(&scope, &checksum));
    checksum_add(checksum, shard_name, strlen(shard_name));
    checksum_add(checksum, &offset, sizeof offset);
    TRY(raw_checksum(&file, block->offset, block->size, space, checksum));
    list->sum += checksum_value(checksum);
    return STATUS_OK;
}

static status add_blocks(void *context, int thread) {
    (void)thread;
    IN_STAGE(STAGE_VERIFY);
    SCOPED_BUFFER(space);
    block_list *list = context;
    const uint64_t rank = (uint64_t)list->ranks->rank, ranks = (uint64_t)list->ranks->size;
    for (uint64_t b; (b = list->taken++ * ranks + rank) < list->count; list->meter.done++) {
        const status outcome = add_block(list, &list->blocks[b], &space);
        TRY(outcome == STATUS_DAMAGED ? STATUS_FAILED : outcome); /* no input is at fault */
    }
    return STATUS_OK;
}

static status sum_blocks(const job_resources *workers, block_list *list, uint64_t *sum) {
    const rank_group *ranks = list->ranks = workers->ranks;
    void *paths = list->paths, *blocks = list->blocks;
    uint64_t size = list->count * sizeof *list->blocks, bytes = 0;
    *sum = 0;
    ranks_broadcast(ranks, &list->count, sizeof list->count);
    if (list->count == 0)
        return STATUS_OK;
    TRY(ranks_share(ranks, list->owner, &paths, &list->paths_size));
    TRY(ranks_share(ranks, list->owner, &blocks, &size));
    list->paths = paths;
    list->blocks = blocks;
    for (uint64_t b = 0; b < list->count; b++)
        bytes += list->blocks[b].size;
    list->meter = progress_begin("checking", list->count, 0, bytes);
    const int threads =
        (int)min_u64((uint64_t)workers->threads, divide_up(list->count, (uint64_t)ranks->size));
    TRY(threads_run(ranks, &(thread_task){add_blocks, NULL, list, threads, &list->meter}));
    *sum = list->sum;
    ranks_sum(ranks, sum, 1);
    return STATUS_OK;
}

status checksum_unfinished(const job_resources *workers, const partial *work, uint64_t shard_set,
                           uint64_t *checksum) {
    SCOPED_POOL(scope);
    block_list list = {.owner = &scope};
    ON_ROOT(workers->ranks, list_unfinished(&list, work, shard_set));
    return sum_blocks(workers, &list, checksum);
}

status checksum_own_view(int threads, const char *path, uint64_t *checksum) {
    SCOPED_POOL(scope);
    const rank_group alone = {.size = 1, .local_size = 1, .nodes = 1};
    block_list list = {.owner = &scope};
    TRY(list_file(&list, path));
    return sum_blocks(&(job_resources){.ranks = &alone, .threads = threads}, &list, checksum);
}

static const char *stored_path(pool *owner, const char *path) {
    return pool_format(owner, "%s.checksum", path);
}

static status write_stored(const partial *work, uint64_t checksum, bool sync) {
    SCOPED_POOL(scope);
    const char *path = stored_path(&scope, work->output);
    const uint64_t word = htole64(checksum);
    raw_file file;
    TRY_ALLOC(path);
    TRY(partial_check_claim(work));
    TRY(raw_open(&scope, path, O_WRONLY | O_CREAT | O_TRUNC, &file));
    TRY(raw_write(&file, 0, &word, sizeof word));
    return sync ? raw_sync(&file) : raw_flush(&file);
}

status checksum_store(const job_resources *workers, const partial *work, bool sync) {
    uint64_t checksum;
    TRY(checksum_unfinished(workers, work, 0, &checksum));
    ON_ROOT(workers->ranks, write_stored(work, checksum, sync));
    return STATUS_OK;
}

/* Lists nothing unless the file has a stored checksum. */
static status list_with_stored(block_list *list, const char *path, uint64_t *checksum) {
    const char *stored = stored_path(list->owner, path);
    struct stat facts;
    raw_file file;
    TRY_ALLOC(stored);
    TRY(path_stat(stored, &facts));
    if (!S_ISREG(facts.st_mode) || facts.st_size != sizeof *checksum)
        return STATUS_OK;
    TRY(raw_open(list->owner, stored, O_RDONLY, &file));
    TRY(raw_read(&file, 0, checksum, sizeof *checksum));
    *checksum = le64toh(*checksum);
    return list_file(list, path);
}

status checksum_keep_if_intact(const job_resources *workers, const char *path, bool *intact) {
    SCOPED_POOL(scope);
    block_list list = {.owner = &scope};
    uint64_t stored = 0, found;
    ON_ROOT(workers->ranks, list_with_stored(&list, path, &stored));
    TRY(sum_blocks(workers, &list, &found));
    ranks_broadcast(workers->ranks, &stored, sizeof stored);
    *intact = list.count > 0 && found == stored;
    ON_ROOT(workers->ranks, *intact ? STATUS_OK : path_remove(path));
    return STATUS_OK;
}
