/* Lays out the unfinished output: all of it but the data of the targets that passes write. The root rank
 * edits a draft of the input, and repacks that if it has much unused space. All ranks then copy what does not
 * move, and write the variable-length data that does. */
#include <fcntl.h>

#include "base/stage.h"
#include "hdf5/file_format.h"
#include "hdf5/repack.h"
#include "route/heaps.h"
#include "runtime/nodes.h"
#include "runtime/threads.h"
#include "target/target.h"

enum { TOLERATED_PERCENT = 7, TOLERATED_BYTES = 8 << 10, COPIED_AT_ONCE = 4 << 20 };

typedef struct layout_state {
    output_build *build;
    pool *owner;
    text_list *warnings;
    output_draft edited;
    const raw_file *as_drafted; /* the output, unless it is new or was repacked */
    copy_list copies;
    left_targets left;
    copied_range left_range;   /* where the ranks have written those */
    uint64_t *share_addresses; /* of the targets that are written in shares */

    raw_file output;
    progress meter;
    pthread_mutex_t lock;
    uint64_t next_copy, next_offset, turn;
    _Atomic uint64_t sum;
} layout_state;

const char *target_link(const sort_plan *plan, size_t target) {
    const location *place = &plan->targets[target].layout.place;
    return plan->input && !plan->spec.only ? place->link : place->path;
}

static bool describe_shard(const void *context, size_t target, uint64_t n, shard_source *source) {
    const output_build *build = context;
    if (build->is_part) { /* it has one shard */
        source->part = build->plan->targets[target].layout.extent;
        partial_shard_name(build->partial, build->identity, 0, source->name);
        return n == 0;
    }
    const schedule_pass *pass = &build->schedule->passes[build->schedule->pass_of_sink[target]];
    if (n >= box_volume(&pass->units))
        return false;
    const box tiles = pass_unit_tiles(pass, pass->first_unit + n);
    const box owned = schedule_owned(build->schedule, pass, &tiles);
    source->part = owned_part(&build->plan->targets[target].layout, &owned);
    partial_shard_name(build->partial, build->identity, pass->first_unit + n, source->name);
    return true;
}

static bool has_address(const sort_plan *plan, size_t t) {
    const output_target *target = &plan->targets[t];
    return !target->sharded && plan->sources[t].timing != AT_LAYOUT &&
           target->layout.storage == STORAGE_CONTIGUOUS && array_bytes(&target->layout) > 0;
}

static status note_address(output_build *build, size_t t, const array *made) {
    build->addresses[t] = made->address;
    return made->address == NO_ADDRESS
               ? fail(STATUS_FAILED, "HDF5 gave %s no place in the file", made->place.path)
               : STATUS_OK;
}

static status create(layout_state *state) {
    SCOPED_OUTPUT(file);
    output_build *build = state->build;
    const sort_plan *plan = build->plan;
    const output_design design = {.original = plan->spec.only ? NULL : plan->input,
                                  .edited = &state->edited,
                                  .draft_owner = state->owner,
                                  .user_block_of = plan->kept_groups.count ? plan->input : NULL,
                                  .striped_like = plan->input ? &plan->input->bytes : NULL,
                                  .targets = plan->targets,
                                  .target_count = plan->target_count,
                                  .written_later = plan->data_target_count,
                                  .edits = plan->edits,
                                  .kept = plan->kept,
                                  .kept_count = plan->kept_count,
                                  .is_repacked = plan->spec.split,
                                  .stamp = build->stamp,
                                  .stamped_target = plan->stamped_target,
                                  .shard = describe_shard,
                                  .context = build};
    TRY(partial_check_claim(build->partial));
    TRY(output_create(&design, build->partial->unfinished, &file));
    file.left = &state->left;
    TRY(targets_lay_out(plan, &file));
    for (size_t t = 0; t < plan->data_target_count; t++)
        if (has_address(plan, t))
            TRY(note_address(build, t, &file.arrays[t]));
    for (size_t t = plan->data_target_count; t < plan->target_count; t++)
        state->share_addresses[t] = file.arrays[t].address;
    return output_close(&file, false);
}

/* A contiguous dataset that keeps its place frees nothing, and neither does a new one. */
static bool may_free_space(const output_build *build, bool *frees_heap) {
    const sort_plan *plan = build->plan;
    /* Padding, or another input's records, may take the place of those that go. */
    const bool replaces = plan->row_width || build->is_part;
    bool frees = false;
    *frees_heap = false;
    for (const output_target *target = plan->targets; target < plan->targets + plan->target_count; target++) {
        if (target->fate == TARGET_ADDED)
            continue;
        frees |= target->fate != TARGET_KEPT || target->layout.storage == STORAGE_CHUNKED;
        H5_LOCKED;
        *frees_heap |= target->layout.type->has_pointers && target->origin &&
                       (replaces || box_volume(&target->layout.extent) < box_volume(&target->origin->extent));
    }
    return frees;
}

static status wastes_space(const layout_state *state, const input *edited, bool *wastes) {
    const sort_plan *plan = state->build->plan;
    uint64_t to_come = 0;
    for (size_t t = 0; t < state->left.count; t++)
        to_come += state->left.items[t].bytes;
    file_space now, before = {0};
    TRY(repack_measure(edited, &now));
    /* The variable-length data is taken to be what could not be accounted for in the input either. */
    if (now.has_heap_data)
        TRY(repack_measure(plan->input, &before));
    const uint64_t unused =
        now.unaccounted + to_come - min_u64(now.unaccounted + to_come, before.unaccounted);
    const uint64_t used = (uint64_t)edited->facts.st_size + to_come - unused;
    *wastes = unused > TOLERATED_BYTES && unused > used / 100 * TOLERATED_PERCENT;
    return STATUS_OK;
}

static status adopt_repacked(layout_state *state) {
    SCOPED_POOL(scope);
    output_build *build = state->build;
    input file;
    TRY(raw_check_named(&state->edited.stored));
    TRY(partial_replace_output(build->partial));
    TRY(input_open(&scope, build->partial->unfinished, &file));
    for (size_t t = 0; t < build->plan->data_target_count; t++) {
        array made;
        if (!has_address(build->plan, t))
            continue;
        TRY(array_open_path(&file, target_link(build->plan, t), &made));
        TRY(note_address(build, t, &made));
    }
    return STATUS_OK;
}

static status warn_of_size(layout_state *state) {
    const sort_plan *plan = state->build->plan;
    const char *warning = pool_format(
        plan->owner, "the output keeps unused space, since it cannot be repacked: %s", status_message());
    TRY(text_list_add(plan->owner, state->warnings, warning));
    say("warning: %s: %s", plan->input->path, warning);
    return path_remove(state->build->partial->repacked);
}

static status repack_if_needed(layout_state *state, bool *repacked) {
    SCOPED_POOL(scope);
    const sort_plan *plan = state->build->plan;
    file_format format;
    input edited;
    bool frees_heap;
    TRY(file_format_read(plan->input->id, plan->input->path, &format));
    /* When HDF5 edits a header that has shared messages, it can leave flags in it that newer versions reject.
     * A repacked file's headers were never edited. */
    bool needed = format.shares_messages;
    needed |= plan->spec.split != NULL;   /* measuring would take each part as long as the whole input */
    needed |= plan->input->edits != NULL; /* what the edits have removed still takes room */
    if (!may_free_space(state->build, &frees_heap) && !needed)
        return STATUS_OK;
    needed |= frees_heap; /* or the strings of the records that are cut would stay in the file */
    TRY(draft_open(&scope, &state->edited, &edited));
    const status measured = needed ? STATUS_OK : wastes_space(state, &edited, &needed);
    if (!needed) /* a file that cannot be measured holds something that could not be copied either */
        return measured == STATUS_DAMAGED ? STATUS_OK : measured;
    TRY(partial_check_claim(state->build->partial));
    const status outcome =
        repack_file(&state->edited, &edited, state->build->partial->repacked, &state->copies);
    *repacked = outcome == STATUS_OK;
    if (status_severity(outcome) != STATUS_BAD_INPUT)
        return outcome;
    if (!format.shares_messages)
        return warn_of_size(state);
    return fail(
        STATUS_BAD_INPUT,
        "HDF5 %s cannot safely write this file, which has shared object header messages: %s; add --only",
        h5_version(), status_message());
}

static status finish_draft(layout_state *state) {
    const output_build *build = state->build;
    bool repacked = false;
    byte_range *arrays;
    size_t count;
    TRY(output_build_list_arrays(build, state->owner, &arrays, &count));
    TRY(draft_leave_out(&state->edited, arrays, count));
    TRY(repack_if_needed(state, &repacked));
    if (repacked)
        return adopt_repacked(state);
    state->as_drafted = &state->edited.stored;
    state->copies = (copy_list){0};
    return draft_list_missing(&state->edited, &state->copies);
}

static status reserve_arrays(const layout_state *state) {
    SCOPED_POOL(scope);
    output_build *build = state->build;
    const sort_plan *plan = build->plan;
    raw_file bytes = state->as_drafted ? *state->as_drafted : (raw_file){0};
    if (!state->as_drafted)
        TRY(raw_open(&scope, build->partial->unfinished, O_WRONLY, &bytes));
    TRY(raw_size(&bytes, &build->layout_size));
    for (size_t t = 0; build->schedule->unit_count > 1 && t < plan->data_target_count; t++)
        if (build->addresses[t] && !plan->targets[t].layout.sparse)
            TRY(raw_reserve(&bytes, build->addresses[t], array_bytes(&plan->targets[t].layout)));
    return build->ranks->spans_nodes ? raw_sync(&bytes) : STATUS_OK;
}

static status lay_out_on_root(void *context, int thread) {
    (void)thread;
    IN_STAGE(STAGE_LAYOUT);
    layout_state *state = context;
    TRY(create(state));
    if (state->edited.original)
        TRY(finish_draft(state));
    return reserve_arrays(state);
}

/* The ranks take turns of about COPIED_AT_ONCE bytes. */
static bool take_copy(layout_state *state, copied_range *taken) {
    const rank_group *ranks = state->build->ranks;
    bool mine = false;
    pthread_mutex_lock(&state->lock);
    while (!mine && state->next_copy < state->copies.count) {
        const copied_range *whole = &state->copies.items[state->next_copy];
        const uint64_t done = state->next_offset,
                       size = min_u64(whole->size - done, COPIED_AT_ONCE - (whole->to + done) % SPARSE_BLOCK);
        *taken = (copied_range){whole->from + done, whole->to + done, size};
        mine = state->turn / COPIED_AT_ONCE % (uint64_t)ranks->size == (uint64_t)ranks->rank;
        state->turn += size;
        state->next_offset = done + size < whole->size ? done + size : 0;
        state->next_copy += state->next_offset == 0;
    }
    pthread_mutex_unlock(&state->lock);
    return mine;
}

/* The blocks of the layout's checksum that lie wholly in a copy. Only a resumable job has that checksum, and
 * that of a part with a shard covers two files. */
static byte_range summed_part(const layout_state *state, const copied_range *copy) {
    const output_build *build = state->build;
    const uint64_t settled = state->left.count ? state->left.base + 1 : 0; /* the superblock will change */
    const uint64_t begin = round_up(max_u64(copy->to, settled), SPARSE_BLOCK),
                   end = (copy->to + copy->size) / SPARSE_BLOCK * SPARSE_BLOCK;
    return (byte_range){begin, (build->is_part && build->plan->spec.shards) || build->schedule->unit_count < 2
                                   ? begin
                                   : max_u64(begin, end)};
}

static status list_summed(layout_state *state) {
    output_build *build = state->build;
    for (size_t i = 0; i < state->copies.count; i++) {
        const byte_range part = summed_part(state, &state->copies.items[i]);
        if (part.end == part.begin)
            continue;
        TRY(POOL_EXTEND(build->plan->owner, build->summed, build->summed_count));
        build->summed[build->summed_count++] = part;
    }
    return STATUS_OK;
}

/* Collective. */
static status finish_sum(layout_state *state) {
    output_build *build = state->build;
    build->copied_sum = state->sum;
    ranks_sum(build->ranks, &build->copied_sum, 1);
    return ranks_agree(build->ranks, is_root(build->ranks) ? list_summed(state) : STATUS_OK);
}

static status copy_ranges(void *context, int thread) {
    (void)thread;
    IN_STAGE(STAGE_LAYOUT);
    layout_state *state = context;
    SCOPED_BUFFER(space);
    for (copied_range range; take_copy(state, &range); state->meter.done += range.size) {
        const raw_file *from = &state->build->plan->input->bytes;
        const byte_range part = summed_part(state, &range);
        uint64_t sum = 0;
        TRY(raw_copy(from, range.from, &state->output, range.to, range.size));
        TRY(raw_checksum_sparse(from, range.from + (part.begin - range.to), part.begin, part.end - part.begin,
                                &space, &sum));
        state->sum += sum;
    }
    return STATUS_OK;
}

/* Collective. Runs threads that write the output, which this rank opens only if it has any. */
static status write_together(layout_state *state, const thread_task *task) {
    output_build *build = state->build;
    TOGETHER(build->ranks, task->thread_count
                               ? output_build_open_shared(build, 1, state->owner, build->partial->unfinished,
                                                          &state->output)
                               : STATUS_OK);
    const status outcome = threads_run(build->ranks, task);
    const saved_message first = status_save_message();
    const status closed = shared_file_close(&state->output);
    state->output = (raw_file){0};
    return ranks_agree(build->ranks, outcome == STATUS_OK ? closed : fail(outcome, "%s", first.text));
}

static status copy_the_rest(layout_state *state, int threads) {
    output_build *build = state->build;
    const rank_group *ranks = build->ranks;
    void *items = state->copies.items;
    uint64_t size = state->copies.count * sizeof *state->copies.items, bytes = 0;
    TRY(ranks_share(ranks, state->owner, &items, &size));
    state->copies = (copy_list){items, size / sizeof *state->copies.items};
    for (size_t i = 0; i < state->copies.count; i++)
        bytes += state->copies.items[i].size;
    /* A rank without a turn need not open the file. */
    const uint64_t turns = divide_up(bytes, COPIED_AT_ONCE);
    threads = (uint64_t)ranks->rank < turns ? (int)min_u64((uint64_t)threads, turns) : 0;
    state->meter = progress_begin("copying", bytes, 0, bytes);
    TRY(write_together(state, &(thread_task){copy_ranges, NULL, state, threads, &state->meter}));
    TRY(finish_sum(state));
    return turns > 1 ? nodes_publish(ranks, build->partial->unfinished) : STATUS_OK;
}

static status write_own_shares(void *context, int thread) {
    (void)thread;
    IN_STAGE(STAGE_LAYOUT);
    layout_state *state = context;
    const sort_plan *plan = state->build->plan;
    for (size_t t = 0; t < plan->target_count; t++) {
        const array to = array_as_bytes(&plan->targets[t].layout, &state->output, state->share_addresses[t]);
        TRY(plan->sources[t].kind->write_share(plan, t, &to));
    }
    return STATUS_OK;
}

/* A step has only such results, or none. */
static status write_shares(layout_state *state) {
    const output_build *build = state->build;
    const size_t count = build->plan->target_count;
    if (count == 0 || !target_is_written_in_shares(build->plan, 0))
        return STATUS_OK;
    ranks_broadcast(build->ranks, state->share_addresses, count * sizeof *state->share_addresses);
    TRY(write_together(state, &(thread_task){.run = write_own_shares, .context = state, .thread_count = 1}));
    return nodes_publish(build->ranks, build->partial->unfinished);
}

static status sum_written(void *context, int thread) {
    (void)thread;
    IN_STAGE(STAGE_LAYOUT);
    SCOPED_POOL(scope);
    SCOPED_BUFFER(space);
    layout_state *state = context;
    raw_file file;
    uint64_t sum = 0;
    TRY(raw_open(&scope, state->build->partial->unfinished, O_RDONLY, &file));
    for (copied_range range; take_copy(state, &range);) {
        const byte_range part = summed_part(state, &range);
        TRY(raw_checksum_sparse(&file, part.begin, part.begin, part.end - part.begin, &space, &sum));
    }
    state->sum += sum;
    return STATUS_OK;
}

/* The ranks share its checksum as they do that of a copy. */
static status write_left(layout_state *state, int threads) {
    byte_range written;
    if (state->left.count == 0)
        return STATUS_OK;
    TRY(heaps_write(state->build, threads, &state->left, &written));
    state->left_range = (copied_range){written.begin, written.begin, written.end - written.begin};
    state->copies = (copy_list){&state->left_range, 1};
    state->next_copy = state->next_offset = state->turn = 0;
    threads = (int)min_u64((uint64_t)threads, divide_up(state->left_range.size, COPIED_AT_ONCE));
    TRY(threads_run(state->build->ranks,
                    &(thread_task){.run = sum_written, .context = state, .thread_count = threads}));
    return finish_sum(state);
}

status output_build_lay_out(output_build *build, int threads, text_list *warnings) {
    SCOPED_POOL(scope);
    const rank_group *ranks = build->ranks;
    layout_state state = {build, &scope, warnings, .left.owner = &scope, .lock = PTHREAD_MUTEX_INITIALIZER};
    state.share_addresses = pool_alloc(&scope, build->plan->target_count, sizeof *state.share_addresses);
    TOGETHER(ranks, state.share_addresses ? STATUS_OK : fail(STATUS_FAILED, "out of memory"));
    TRY(threads_run_on_root(ranks, lay_out_on_root, &state));
    if (build->attempt > 0 || build->is_part) /* the nodes may remember an earlier file of that name */
        TRY(nodes_await_name(ranks, build->partial->unfinished));
    ranks_broadcast(ranks, &state.left.count, sizeof state.left.count);
    ranks_broadcast(ranks, &state.left.base, sizeof state.left.base);
    TRY(copy_the_rest(&state, threads));
    TRY(write_left(&state, threads));
    return write_shares(&state);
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

const char *output_build_shard_path(pool *owner, const output_build *build, uint64_t unit) {
    char name[PATH_MAX];
    partial_shard_name(build->partial, build->identity, unit, name);
    return pool_format(owner, "%s/%s", build->partial->folder, name);
}

uint64_t count_written_units(const sort_schedule *schedule) {
    uint64_t units = 0;
    for (size_t p = 0; p < schedule->pass_count; p++)
        units += schedule->passes[p].writes_output ? box_volume(&schedule->passes[p].units) : 0;
    return units;
}
