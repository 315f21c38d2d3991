#include "table/store.h"

#include <endian.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/stage.h"
#include "runtime/nodes.h"

static uint64_t area_bytes(const sort_task *task, const long_row_set *set, spill_kind kind, int level,
                           uint64_t places) {
    return divide_up(set->item_count[kind][level], places) * spill_stride(task, set, kind, level);
}

uint64_t store_peak_bytes(const sort_task *task, const long_row_set *set, uint64_t places) {
    uint64_t peak = 0;
    for (int level = 0; level < set->levels; level++) {
        const uint64_t next =
            level + 1 < set->levels ? area_bytes(task, set, SPILL_SEGMENTS, level + 1, places) : 0;
        peak = max_u64(peak, area_bytes(task, set, SPILL_SEGMENTS, level, places) +
                                 area_bytes(task, set, SPILL_CUTS, level, places) + next);
    }
    return peak;
}

void store_prepare(run_store *store) {
    store->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    for (int level = 0; level < store->set->levels; level++) {
        for (spill_kind kind = 0; kind < SPILL_KINDS; kind++)
            store->areas[spill_area_of(kind, level)] = (spill_area){
                .items = store->set->item_count[kind][level],
                .stride = spill_stride(store->task, store->set, kind, level),
                .held_size = area_bytes(store->task, store->set, kind, level, (uint64_t)store->ranks->size)};
    }
}

void store_free(run_store *store) {
    for (size_t area = 0; area < MAX_SPILL_AREAS; area++)
        holding_free(&store->holdings[area]);
}

static uint64_t place_count(const run_store *store) {
    return store_is_held(store) ? (uint64_t)store->ranks->size : store->set->geometry.files;
}

static uint64_t address_of(const run_store *store, size_t area, const block_range *range) {
    const block_list *list = &range->list;
    return list->item / place_count(store) * store->areas[area].stride + list->offset +
           block_offset(list, range->first);
}

uint64_t block_range_size(const block_range *range) {
    return block_offset(&range->list, range->end) - block_offset(&range->list, range->first);
}

static char *file_path(pool *owner, const run_store *store, size_t area, uint64_t file) {
    return pool_format(owner, "%s/%s-%zu-%" PRIu64, store->partial->spill,
                       area % SPILL_KINDS == SPILL_CUTS ? "cuts" : "runs", area / SPILL_KINDS, file);
}

static status note_damage(run_store *store, const char *path) {
    store->damaged = true;
    return fail(STATUS_FAILED, "the sorted runs in %s are missing or damaged", path);
}

/* All of a rank's threads write one run from the GPU, and would otherwise wait for each other. */
static status share_among_threads(run_store *store, size_t area, uint64_t number, raw_file *file) {
    if (store->ranks->spans_nodes)
        return STATUS_OK;
    const spill_area *stored = &store->areas[area];
    TRY(raw_reserve(file, 0, divide_up(stored->items - number, place_count(store)) * stored->stride));
    return mapped_writes_create(&store->open_files, file->descriptor, store->ranks->size, UINT64_MAX,
                                &file->mapped);
}

static status open_file(run_store *store, size_t area, uint64_t number, bool writing, raw_file **file) {
    raw_file **files = &store->areas[area].files;
    if (!*files)
        TRY_ALLOC(*files = pool_alloc(&store->open_files, place_count(store), sizeof **files));
    *file = &(*files)[number];
    if ((*file)->path)
        return STATUS_OK;
    const char *path = file_path(&store->open_files, store, area, number);
    TRY_ALLOC(path);
    raw_file opened;
    if (raw_open(&store->open_files, path, writing ? O_RDWR | O_CREAT : O_RDONLY, &opened) != STATUS_OK)
        return !writing && errno == ENOENT ? note_damage(store, path) : STATUS_FAILED;
    if (!writing) /* neighbouring blocks belong to other threads' slabs, and often to other ranks' */
        posix_fadvise(opened.descriptor, 0, 0, POSIX_FADV_RANDOM);
    if (writing && store->set->geometry.on_gpu && area == spill_area_of(SPILL_SEGMENTS, 0))
        TRY(share_among_threads(store, area, number, &opened));
    **file = opened;
    return STATUS_OK;
}

static status find_file(run_store *store, size_t area, uint64_t item, bool writing, raw_file **file) {
    pthread_mutex_lock(&store->lock);
    const status outcome = open_file(store, area, item % place_count(store), writing, file);
    pthread_mutex_unlock(&store->lock);
    return outcome;
}

static status find_holding(run_store *store, size_t area, holding **held) {
    *held = &store->holdings[area];
    pthread_mutex_lock(&store->lock);
    const status outcome = (*held)->place ? STATUS_OK
                                          : holding_create(store->place, store->areas[area].held_size,
                                                           store->local_scratch, *held);
    pthread_mutex_unlock(&store->lock);
    return outcome;
}

/* Checksums guard the files against a crash, so they need a sync only for other nodes to see them. */
static status flush_files(run_store *store) {
    for (size_t area = 0; area < MAX_SPILL_AREAS; area++)
        for (uint64_t f = 0; store->areas[area].files && f < place_count(store); f++)
            if (store->areas[area].files[f].path)
                TRY((store->ranks->spans_nodes ? raw_sync : raw_flush)(&store->areas[area].files[f]));
    return STATUS_OK;
}

status store_end_pass(run_store *store, status outcome) {
    if (outcome == STATUS_OK)
        outcome = flush_files(store);
    pool_free(&store->open_files);
    for (size_t area = 0; area < MAX_SPILL_AREAS; area++)
        store->areas[area].files = NULL;
    return ranks_agree(store->ranks, outcome);
}

typedef struct discarder {
    run_store *store;
    int level;
    _Atomic uint64_t next;
} discarder;

static status remove_files(void *context, int thread) {
    (void)thread;
    discarder *state = context;
    const run_store *store = state->store;
    const rank_group *ranks = store->ranks;
    for (uint64_t f;
         (f = state->next++ * (uint64_t)ranks->size + (uint64_t)ranks->rank) < place_count(store);) {
        for (spill_kind kind = 0; kind < SPILL_KINDS; kind++) {
            SCOPED_POOL(scope);
            const char *path = file_path(&scope, store, spill_area_of(kind, state->level), f);
            TRY_ALLOC(path);
            if (unlink(path) != 0 && errno != ENOENT)
                return fail_errno(STATUS_FAILED, "remove", path);
        }
    }
    return STATUS_OK;
}

status store_discard_level(run_store *store, int level, int threads) {
    for (spill_kind kind = 0; kind < SPILL_KINDS; kind++)
        holding_free(&store->holdings[spill_area_of(kind, level)]);
    discarder state = {store, level, 0};
    return store_is_held(store)
               ? STATUS_OK
               : threads_run(store->ranks,
                             &(thread_task){.run = remove_files, .context = &state, .thread_count = threads});
}

/* The seed ties a block to its job and its place, so that one that is whole but misplaced fails too. */
static uint64_t checksum(const run_store *store, size_t area, const block_list *list, uint64_t block,
                         const char *data, size_t size) {
    const uint64_t place = (list->item * MAX_SPILL_AREAS + area) * 0x9e3779b97f4a7c15 + list->offset + block;
    return htole64(XXH3_64bits(data, size) ^ store->seed ^ place);
}

static size_t block_data_size(const block_list *list, uint64_t block) {
    return min_u64(list->entries_per_block, list->entries - block * list->entries_per_block) *
           list->entry_size;
}

status store_write(run_store *store, size_t area, const block_range *range, char *data) {
    IN_STAGE(STAGE_WRITE);
    char *end = data;
    for (uint64_t block = range->first; block < range->end; block++) {
        const size_t size = block_data_size(&range->list, block);
        const uint64_t sum = checksum(store, area, &range->list, block, end, size);
        end = mempcpy(end + size, &sum, sizeof sum);
    }
    const size_t size = (size_t)(end - data);
    if (size == 0)
        return STATUS_OK;
    store->spilled_bytes += store->place >= WAITS_IN_LOCAL_SCRATCH ? size : 0;
    if (store_is_held(store)) {
        holding *held;
        TRY(find_holding(store, area, &held));
        return holding_write(held, address_of(store, area, range), data, size);
    }
    raw_file *file;
    TRY(find_file(store, area, range->list.item, true, &file));
    return raw_write(file, address_of(store, area, range), data, size);
}

/* Checks the blocks at `from` and moves their entries to *to, which is not after them. */
static bool unpack(const run_store *store, size_t area, const block_range *range, const char *from,
                   char **to) {
    for (uint64_t block = range->first; block < range->end; block++) {
        const size_t size = block_data_size(&range->list, block);
        const uint64_t sum = checksum(store, area, &range->list, block, from, size);
        if (memcmp(from + size, &sum, sizeof sum) != 0)
            return false;
        memmove(*to, from, size);
        *to += size;
        from += size + sizeof sum;
    }
    return true;
}

static status read_range(const run_store *store, size_t area, const block_range *range, const raw_file *file,
                         char **to) {
    char *end = *to;
    TRY(raw_read(file, address_of(store, area, range), end, block_range_size(range)));
    if (!unpack(store, area, range, end, &end))
        return STATUS_DAMAGED;
    *to = end;
    return STATUS_OK;
}

static status read_files(run_store *store, size_t area, const block_range *ranges, size_t count, char **to) {
    for (const block_range *range = ranges; range < ranges + count; range++) {
        raw_file *file;
        patience left = {0};
        status outcome;
        TRY(find_file(store, area, range->list.item, false, &file));
        /* After a resume a file may have writers on several nodes, each with its own idea of it. */
        while ((outcome = read_range(store, area, range, file, to)) == STATUS_DAMAGED &&
               nodes_look_again(store->ranks, &left))
            raw_forget_pages(file);
        TRY(outcome == STATUS_DAMAGED ? note_damage(store, file->path) : outcome);
    }
    return STATUS_OK;
}

static int holder_of(const run_store *store, const block_range *range) {
    return (int)(range->list.item % place_count(store));
}

/* Brings each range that another rank holds to the place that it would have if all came with their checksums.
 */
static status fetch_remote(run_store *store, size_t area, const block_range *ranges, size_t count, char *to) {
    SCOPED_BUFFER(space);
    TRY(buffer_reserve(&space, count * sizeof(remote_range)));
    remote_range *remote = (remote_range *)space.data;
    size_t remote_count = 0;
    uint64_t bytes = 0;
    for (const block_range *range = ranges; range < ranges + count; to += block_range_size(range++)) {
        if (holder_of(store, range) == store->ranks->rank)
            continue;
        remote[remote_count] = (remote_range){holder_of(store, range), address_of(store, area, range),
                                              block_range_size(range), .here = to};
        bytes += remote[remote_count++].size;
    }
    store->exchanged_bytes += bytes;
    return remote_count ? exchange_move(area, remote, remote_count, false) : STATUS_OK;
}

static status read_holdings(run_store *store, size_t area, const block_range *ranges, size_t count,
                            char **to) {
    const holding *held = &store->holdings[area];
    char *fetched = *to;
    if (store->ranks->size > 1)
        TRY(fetch_remote(store, area, ranges, count, *to));
    for (const block_range *range = ranges; range < ranges + count; fetched += block_range_size(range++)) {
        const bool is_here = holder_of(store, range) == store->ranks->rank;
        const bool in_reach = is_here && held->place == WAITS_IN_HOST;
        const uint64_t address = address_of(store, area, range);
        if (is_here && !in_reach)
            TRY(holding_read(held, address, fetched, block_range_size(range)));
        if (!unpack(store, area, range, in_reach ? held->bytes + address : fetched, to))
            return note_damage(store, waiting_place_name(store->place));
    }
    return STATUS_OK;
}

status store_read(run_store *store, size_t area, const block_range *ranges, size_t count, char *to,
                  uint64_t *entries) {
    IN_STAGE(STAGE_READ);
    *entries = 0;
    if (count == 0)
        return STATUS_OK;
    char *end = to;
    TRY(store_is_held(store) ? read_holdings(store, area, ranges, count, &end)
                             : read_files(store, area, ranges, count, &end));
    *entries = (uint64_t)(end - to) / ranges->list.entry_size;
    return STATUS_OK;
}
