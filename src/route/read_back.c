/* The root rank lists the journals' entries, since it decides which are trusted. All threads check them. */
#include "route/read_back.h"

#include <fcntl.h>

#include "base/stage.h"
#include "route/divided.h"
#include "runtime/threads.h"

typedef struct listed_entry {
    journal_entry entry;
    unsigned attempt, rank; /* of its journal */
} listed_entry;

typedef struct read_back {
    const output_build *build;
    journal_choice choice;
    pool *scope;
    const journal_id *listing; /* the journal that is being listed */
    listed_entry *entries;
    uint64_t entry_count;
    uint8_t *listed; /* a bit for each unit */
    array *layouts;  /* of the targets */
    progress meter;

    pthread_mutex_t lock;
    uint64_t next_entry;
    uint8_t *found; /* a bit for each unit that this rank found whole */
} read_back;

/* One thread's check of one unit. */
typedef struct unit_check {
    const read_back *all;
    pool *scope;
    const char *paths[WRITTEN_PARTS];
    raw_file files[WRITTEN_PARTS]; /* opened when first needed */
    buffer *space;
} unit_check;

static status list_entry(void *context, const journal_entry *entry, const char *packed) {
    (void)packed;
    read_back *all = context;
    if (entry->unit >= all->build->schedule->unit_count)
        return STATUS_OK;
    if (all->choice == EARLIER_ATTEMPTS && all->listing->attempt < all->build->runs_since &&
        schedule_pass_of_unit(all->build->schedule, entry->unit)->spills)
        return STATUS_OK;
    if (bit_is_set(all->listed, entry->unit)) /* only the latest counts, as it will when chunks are indexed */
        return STATUS_OK;
    set_bit(all->listed, entry->unit);
    TRY(POOL_EXTEND(all->scope, all->entries, all->entry_count));
    all->entries[all->entry_count++] = (listed_entry){*entry, all->listing->attempt, all->listing->rank};
    return STATUS_OK;
}

static status list_entries(void *context, int thread) {
    (void)thread;
    SCOPED_BUFFER(unused);
    read_back *all = context;
    const output_build *build = all->build;
    const bool own = all->choice == THIS_ATTEMPT;
    const journal_visitor visitor = {list_entry, all, .boot = boot_identity(), .trust_all = own};
    journal_cursor *cursors;
    size_t count;
    TRY(journal_find(all->scope, build->partial->folder, build->identity, &cursors, &count));
    for (size_t i = 0; i < count; i++) {
        all->listing = &cursors[i].id;
        if ((cursors[i].id.attempt == build->attempt) == own)
            TRY(journal_read(&cursors[i], &visitor, &unused));
    }
    return STATUS_OK;
}

/* STATUS_DAMAGED when the block differs. */
static status check_block(void *context, const written_block *block) {
    SCOPED_POOL(scope);
    unit_check *check = context;
    const divided_output *parts = check->all->build->plan->parts;
    const bool is_part =
        block->file >= WRITTEN_PARTS; /* a unit may have written thousands, so none stays open */
    if (is_part && (!parts || block->file - WRITTEN_PARTS >= parts->division.count))
        return STATUS_DAMAGED;
    raw_file *file = is_part ? &(raw_file){0} : &check->files[block->file];
    const char *path = is_part ? parts->files[block->file - WRITTEN_PARTS].path : check->paths[block->file];
    if (!path || (block->file == WRITTEN_SCRATCH && check->all->choice == THIS_ATTEMPT))
        return STATUS_OK;
    if (!file->path && raw_open(is_part ? &scope : check->scope, path, O_RDONLY, file) != STATUS_OK)
        return errno == ENOENT ? STATUS_DAMAGED : STATUS_FAILED;
    checksum_state *checksum;
    line_walk walk;
    TRY(checksum_start(&scope, &checksum));
    line_walk_start(&walk, &block->part, &block->extent, &block->part);
    while (line_walk_next(&walk))
        TRY(raw_checksum(file, block->address + walk.offset[0] * block->element_size,
                         walk.length * block->element_size, check->space, checksum));
    return checksum_value(checksum) == block->checksum ? STATUS_OK : STATUS_DAMAGED;
}

static status check_entry(const read_back *all, const listed_entry *listed, buffer *packed, buffer *space) {
    SCOPED_POOL(scope);
    const output_build *build = all->build;
    const journal_entry *entry = &listed->entry;
    unit_check check = {all, &scope, .space = space};
    check.paths[WRITTEN_OUTPUT] = build->partial->unfinished;
    check.paths[WRITTEN_SCRATCH] = build->partial->scratch;
    TRY_ALLOC(check.paths[WRITTEN_SHARD] = output_build_shard_path(&scope, build, entry->unit));
    if (entry->checksum == 0) { /* the unit wrote nothing, or release 1.0 noted at most its shard's size */
        struct stat shard = {0};
        if (entry->size > 0)
            TRY(path_stat(check.paths[WRITTEN_SHARD], &shard));
        return (uint64_t)shard.st_size == entry->size ? STATUS_OK : STATUS_DAMAGED;
    }
    const journal_id id = {build->partial->folder, build->identity, listed->attempt, listed->rank};
    TRY(journal_read_piece(&id, entry, packed));
    return piece_visit_checksums(packed->data, entry->size, all->layouts, build->plan->data_target_count,
                                 check_block, &check);
}

static const listed_entry *take_entry(read_back *all) {
    const rank_group *ranks = all->build->ranks;
    const listed_entry *taken = NULL;
    pthread_mutex_lock(&all->lock);
    for (; !taken && all->next_entry < all->entry_count; all->next_entry++)
        if (all->entries[all->next_entry].entry.unit % (uint64_t)ranks->size == (uint64_t)ranks->rank)
            taken = &all->entries[all->next_entry];
    pthread_mutex_unlock(&all->lock);
    return taken;
}

static status check_entries(void *context, int thread) {
    (void)thread;
    IN_STAGE(STAGE_VERIFY);
    SCOPED_BUFFER(packed);
    SCOPED_BUFFER(space);
    read_back *all = context;
    for (const listed_entry *listed; (listed = take_entry(all)); all->meter.done++) {
        TRY(stop_check());
        const status outcome = check_entry(all, listed, &packed, &space);
        if (outcome == STATUS_DAMAGED)
            continue;
        TRY(outcome);
        pthread_mutex_lock(&all->lock);
        set_bit(all->found, listed->entry.unit);
        pthread_mutex_unlock(&all->lock);
    }
    return STATUS_OK;
}

static status allocate(read_back *all, uint64_t words) {
    const sort_plan *plan = all->build->plan;
    TRY_ALLOC(all->found = pool_alloc(all->scope, words, sizeof(uint64_t)));
    TRY_ALLOC(all->listed = pool_alloc(all->scope, words, sizeof(uint64_t)));
    TRY_ALLOC(all->layouts = pool_alloc(all->scope, plan->data_target_count, sizeof *all->layouts));
    for (size_t t = 0; t < plan->data_target_count; t++)
        all->layouts[t] = plan->targets[t].layout;
    return STATUS_OK;
}

status units_find_intact(const output_build *build, journal_choice choice, int threads, uint8_t *done,
                         uint64_t *done_count) {
    SCOPED_POOL(scope);
    const rank_group *ranks = build->ranks;
    const uint64_t units = build->schedule->unit_count, words = divide_up(units, 64);
    read_back all = {.build = build, .choice = choice, .scope = &scope, .lock = PTHREAD_MUTEX_INITIALIZER};
    TOGETHER(ranks, allocate(&all, words));
    TRY(threads_run_on_root(ranks, list_entries, &all));
    void *entries = all.entries;
    uint64_t size = all.entry_count * sizeof *all.entries;
    TRY(ranks_share(ranks, &scope, &entries, &size));
    all.entries = entries;
    all.entry_count = size / sizeof *all.entries;
    all.meter = progress_begin("checking", all.entry_count, 0,
                               plan_bytes(build->plan) / max_u64(1, units) * all.entry_count);
    threads = (int)min_u64((uint64_t)threads, all.entry_count);
    TRY(threads_run(ranks, &(thread_task){check_entries, NULL, &all, threads, &all.meter}));
    ranks_sum(ranks, (uint64_t *)all.found, (int)words);
    *done_count = 0;
    for (uint64_t i = 0; i < words * sizeof(uint64_t); i++) {
        done[i] |= all.found[i];
        *done_count += (uint64_t)__builtin_popcount(done[i]);
    }
    return STATUS_OK;
}
