/* Hands the rows out to the threads of all ranks, and finds the first bad one. */
#include "plan/rows/offsets.h"
#include "verify/rows/stream.h"

enum {
    GROUP_PLACES = 2048, /* short rows are checked this many places at a time */
    UNITS_PER_THREAD = 64,
    ROW_WEIGHT = 2 /* the places that an uneven row counts for, beside its own */
};

/* A place between two uneven rows. */
typedef struct row_start {
    uint64_t row, in, out;
} row_start;

typedef struct row_walk {
    verifier *check;
    box tiles;         /* of even rows: each is a unit */
    row_start *starts; /* of the units of uneven rows, and then their end; a shared row is a unit alone */
    uint64_t unit_count;
    _Atomic uint64_t next_turn;
    progress meter;
} row_walk;

/* Whole rows that are read together, or one long row. */
typedef struct row_batch {
    box in, out;
    uint64_t first_row, count;
    const uint64_t *lengths; /* NULL for even rows */
} row_batch;

/* Even rows are numbered in the order of their other coordinates. */
static uint64_t row_number(const sort_plan *plan, const row_batch *batch, uint64_t r) {
    if (plan->uneven)
        return batch->first_row + r;
    box starts = batch->in;
    uint64_t point[MAX_DIMS], number = 0;
    starts.count[plan->axis] = 1;
    box_point(&starts, r, point);
    for (int d = 0; d < starts.dims; d++)
        number = d == plan->axis ? number : number * plan->shape.count[d] + point[d];
    return number;
}

/* Keeps the thread's message if this is the first bad row so far. */
static void note_fault(verifier *check, uint64_t row) {
    pthread_mutex_lock(&check->lock);
    if (row < check->bad_row) {
        check->bad_row = row;
        status_set_message("row %" PRIu64 " of %s %s", row, check->plan->keys[0].value.path,
                           status_message());
        check->fault = status_save_message();
    }
    pthread_mutex_unlock(&check->lock);
}

static status noting_fault(verifier *check, const row_batch *batch, uint64_t r, status outcome) {
    if (outcome != STATUS_WRONG_RESULT)
        return outcome;
    note_fault(check, row_number(check->plan, batch, r));
    return STATUS_OK;
}

static status check_whole(verifier *check, const row_batch *batch, check_buffers *buffers) {
    if (row_number(check->plan, batch, 0) > check->bad_row)
        return STATUS_OK;
    for (size_t a = 0; a < check->array_count; a++)
        TRY(read_rows(check, a, is_in_output(check, a) ? &batch->out : &batch->in, buffers));
    IN_STAGE(STAGE_VERIFY);
    uint64_t lengths[GROUP_PLACES];
    for (uint64_t r = 0; r < batch->count;) {
        row_group group = {buffers, lengths, 0, 0, 0, 0};
        for (uint64_t weight = 0; r + group.count < batch->count; group.count++) {
            const uint64_t length =
                batch->lengths ? batch->lengths[r + group.count] : batch->in.count[check->plan->axis];
            weight += max_u64(1, max_u64(length, row_places(check, length)));
            if (weight > GROUP_PLACES && group.count > 0)
                break;
            lengths[group.count] = length;
            group.in_places += length;
            group.out_places += row_places(check, length);
        }
        TRY(stop_check());
        const status outcome =
            check->plan->groups.count ? check_groups(check, &group) : check->rows->whole(check, &group);
        if (outcome != STATUS_OK)
            return noting_fault(check, batch, r + group.current, outcome);
        for (size_t a = 0; a < check->array_count; a++)
            buffers->items[a] +=
                (is_in_output(check, a) ? group.out_places : group.in_places) * check->arrays[a].item_size;
        r += group.count;
    }
    return STATUS_OK;
}

/* On this thread alone, or collectively if `buffers` is NULL. */
static status check_long(verifier *check, const row_batch *batch, check_buffers *buffers) {
    SCOPED_POOL(scope);
    const uint64_t length = batch->in.count[check->plan->axis];
    long_row row = {.check = check,
                    .owner = &scope,
                    .ranks = buffers ? &lone_thread : check->job->resources.ranks,
                    .parts = buffers ? 1 : check->threads,
                    .buffers = buffers ? buffers : check->buffers,
                    .in = batch->in,
                    .out = batch->out,
                    .length = length,
                    .kept = row_kept(check->plan, length)};
    if (row_number(check->plan, batch, 0) > ranks_min(row.ranks, check->bad_row))
        return STATUS_OK;
    /* Whole rows share the memory out differently. */
    for (int part = 0; check->plan->uneven && part < row.parts; part++)
        check_buffers_empty(check, &row.buffers[part]);
    return noting_fault(check, batch, 0, check->rows->streamed(&row));
}

static row_batch even_batch(const row_walk *walk, uint64_t unit) {
    const verifier *check = walk->check;
    const sort_plan *plan = check->plan;
    box starts = plan->shape;
    starts.count[plan->axis] = 1;
    const box tile = box_tile(&walk->tiles, check->tile, unit);
    row_batch batch = {.in = box_intersect(&tile, &starts)};
    batch.count = box_volume(&batch.in);
    batch.out = batch.in;
    batch.in.count[plan->axis] = plan->shape.count[plan->axis];
    batch.out.count[plan->axis] = row_places(check, plan->shape.count[plan->axis]);
    if (plan_adds_group_axis(plan))
        batch.out = same_rows_in(&plan->out_shape, &batch.in, plan->axis);
    return batch;
}

static row_start after_row(const verifier *check, row_start start, uint64_t length) {
    return (row_start){start.row + 1, start.in + length, start.out + row_places(check, length)};
}

static row_batch batch_between(const verifier *check, row_start begin, row_start end,
                               const uint64_t *lengths) {
    const uint64_t count = end.row - begin.row, width = check->plan->row_width;
    return (row_batch){{1, {begin.in}, {end.in - begin.in}},
                       width ? (box){2, {begin.row}, {count, width}}
                             : (box){1, {begin.out}, {end.out - begin.out}},
                       begin.row,
                       count,
                       lengths};
}

static uint64_t weight_between(row_start begin, row_start end) {
    return max_u64(end.in - begin.in, end.out - begin.out) + (end.row - begin.row) * ROW_WEIGHT;
}

static status offsets_changed(const sort_plan *plan) {
    return fail(STATUS_BAD_INPUT, "the offsets %s changed while they were being read", plan->offsets.path);
}

/* Checks the rows with these lengths, and moves `here` past them. */
static status check_lengths(verifier *check, row_start *here, const uint64_t *lengths, uint64_t count,
                            check_buffers *buffers) {
    for (const uint64_t *after = lengths + count; lengths < after;) {
        row_start end = after_row(check, *here, *lengths);
        uint64_t taken = 1;
        for (; lengths + taken < after; taken++) {
            const row_start next = after_row(check, end, lengths[taken]);
            if (weight_between(*here, next) > check->block)
                break;
            end = next;
        }
        const row_batch batch = batch_between(check, *here, end, lengths);
        TRY(taken > 1 || row_is_whole(check, *lengths) ? check_whole(check, &batch, buffers)
                                                       : check_long(check, &batch, buffers));
        lengths += taken;
        *here = end;
    }
    return STATUS_OK;
}

static bool is_shared_unit(const verifier *check, const row_start *start) {
    return start[1].row == start->row + 1 && row_is_shared(check, start[1].in - start->in);
}

static status check_uneven_unit(verifier *check, const row_start *start, check_buffers *buffers) {
    SCOPED_BUFFER(stored);
    SCOPED_BUFFER(ends);
    const sort_plan *plan = check->plan;
    const row_start *end = start + 1;
    row_start here = is_shared_unit(check, start) ? *end : *start;
    while (here.row < end->row) {
        const uint64_t count = min_u64(end->row - here.row, divide_up(check->block, ROW_WEIGHT));
        TRY(buffer_reserve(&ends, count * sizeof(int64_t)));
        uint64_t *lengths = (uint64_t *)ends.data, before = here.in;
        TRY(offsets_read(&plan->offsets, here.row + plan->survey.leading_zero, count, (int64_t *)lengths,
                         &stored, &buffers->chunks));
        for (uint64_t r = 0; r < count; before += lengths[r++]) {
            if (lengths[r] < before || lengths[r] > end->in)
                return offsets_changed(plan);
            lengths[r] -= before;
        }
        TRY(check_lengths(check, &here, lengths, count, buffers));
    }
    return here.in == end->in && here.out == end->out ? STATUS_OK : offsets_changed(plan);
}

static status serve(void *context, int thread) {
    row_walk *walk = context;
    verifier *check = walk->check;
    const sort_plan *plan = check->plan;
    const rank_group *ranks = check->job->resources.ranks;
    check_buffers *buffers = &check->buffers[thread];
    for (;; walk->meter.done++) {
        const uint64_t unit = walk->next_turn++ * (uint64_t)ranks->size + (uint64_t)ranks->rank;
        if (unit >= walk->unit_count)
            return STATUS_OK;
        if (plan->uneven) {
            TRY(check_uneven_unit(check, &walk->starts[unit], buffers));
            continue;
        }
        const row_batch batch = even_batch(walk, unit);
        TRY(row_is_whole(check, plan->shape.count[plan->axis]) ? check_whole(check, &batch, buffers)
                                                               : check_long(check, &batch, buffers));
    }
}

typedef struct unit_cutter {
    row_walk *walk;
    pool *owner;
    row_start here;
    uint64_t unit_weight;
} unit_cutter;

static status end_unit(unit_cutter *cutter) {
    row_walk *walk = cutter->walk;
    if (cutter->here.row == walk->starts[walk->unit_count].row)
        return STATUS_OK;
    TRY(POOL_EXTEND(cutter->owner, walk->starts, walk->unit_count + 1));
    walk->starts[++walk->unit_count] = cutter->here;
    return STATUS_OK;
}

static status cut_block(void *context, uint64_t first, uint64_t count, const int64_t *ends) {
    unit_cutter *cutter = context;
    const row_walk *walk = cutter->walk;
    const verifier *check = walk->check;
    for (uint64_t i = first == 0 ? check->plan->survey.leading_zero : 0; i < count; i++) {
        if ((uint64_t)ends[i] < cutter->here.in || (uint64_t)ends[i] > check->plan->shape.count[0])
            return offsets_changed(check->plan);
        const uint64_t length = (uint64_t)ends[i] - cutter->here.in;
        const bool shared = length > check->block && row_is_shared(check, length);
        if (shared)
            TRY(end_unit(cutter));
        cutter->here = after_row(check, cutter->here, length);
        if (shared || weight_between(walk->starts[walk->unit_count], cutter->here) >= cutter->unit_weight)
            TRY(end_unit(cutter));
    }
    return STATUS_OK;
}

static status cut_uneven_rows(void *context, int thread) {
    (void)thread;
    SCOPED_OFFSETS_READER(reader);
    unit_cutter *cutter = context;
    TRY(POOL_EXTEND(cutter->owner, cutter->walk->starts, 0));
    cutter->walk->starts[0] = cutter->here;
    TRY(offsets_scan(&cutter->walk->check->plan->offsets, &reader, cut_block, cutter));
    return end_unit(cutter);
}

static status list_uneven_units(row_walk *walk, pool *owner) {
    const verifier *check = walk->check;
    const sort_plan *plan = check->plan;
    const rank_group *ranks = check->job->resources.ranks;
    const uint64_t rows = plan->survey.rows, units = UNITS_PER_THREAD * (uint64_t)check->threads;
    const uint64_t weight =
        weight_between((row_start){0}, (row_start){rows, plan->shape.count[0], rows * plan->row_width});
    unit_cutter cutter = {walk, owner, {0}, max_u64(check->block, weight / units / (uint64_t)ranks->size)};
    TRY(threads_run_on_root(ranks, cut_uneven_rows, &cutter));
    void *starts = walk->starts;
    uint64_t size = (walk->unit_count + 1) * sizeof *walk->starts;
    TRY(ranks_share(ranks, owner, &starts, &size));
    walk->starts = starts;
    walk->unit_count = size / sizeof *walk->starts - 1;
    return STATUS_OK;
}

status check_rows(verifier *check) {
    SCOPED_POOL(scope);
    const sort_plan *plan = check->plan;
    const uint64_t length = plan->shape.count[plan->axis];
    row_walk walk = {.check = check};
    if (plan->uneven) {
        TRY(list_uneven_units(&walk, &scope));
    } else if (length > 0 || row_places(check, 0) > 0) {
        box starts = plan->shape;
        starts.count[plan->axis] = 1;
        walk.tiles = box_tiles(&starts, check->tile);
        walk.unit_count = box_volume(&walk.tiles);
    }
    const bool all_shared = !plan->uneven && row_is_shared(check, length);
    walk.meter = progress_begin("verifying", walk.unit_count, 0, plan_bytes(plan));
    const int threads = all_shared ? 0 : (int)min_u64((uint64_t)check->threads, walk.unit_count);
    TRY(threads_run(check->job->resources.ranks, &(thread_task){serve, NULL, &walk, threads, &walk.meter}));
    for (uint64_t unit = 0; (all_shared || plan->uneven) && unit < walk.unit_count; unit++) {
        if (plan->uneven && !is_shared_unit(check, &walk.starts[unit]))
            continue;
        const row_batch batch = plan->uneven
                                    ? batch_between(check, walk.starts[unit], walk.starts[unit + 1], NULL)
                                    : even_batch(&walk, unit);
        TRY(check_long(check, &batch, NULL));
    }
    return STATUS_OK;
}
