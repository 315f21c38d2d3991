/* Surveys the rows of --counts and --group-by with all threads of all ranks, and fills plan->row_index.
 *
 * The columns are cut into shares. A first sweep counts the rows that end in each. That tells every share the
 * number of its first row and where that begins, so a second sweep can index and mark them. It reads the file
 * again only for a share that has too many rows to remember. */
#include <inttypes.h>

#include "base/stage.h"
#include "plan/moves/records.h"
#include "plan/rows/offsets.h"
#include "plan/rows/row_scan.h"
#include "runtime/threads.h"

enum { MOST_KEPT_OFFSETS = 1 << 20, SHARES_PER_THREAD = 4, LENGTHS_AT_ONCE = 1024 };

/* Some rows, and the end of the last. A share of the counts adds them up from 0. */
typedef struct row_tally {
    uint64_t rows, end;
} row_tally;

typedef struct row_surveyor {
    sort_plan *plan;
    const survey_crew *crew;
    uint64_t shares, span; /* which counts rows of the counts, or else elements */
    uint64_t thread_bytes;
    bool stops_if_unordered;

    row_tally *found, *before;     /* of each share, and of all before it */
    uint64_t *broken;              /* for each share and column: see row_scan */
    uint64_t *remembered, room;    /* the first ends in each of this rank's shares */
    _Atomic uint64_t first_faulty; /* a share that has a wrong count, or a group out of order */
    row_lengths lengths;           /* of the offsets' entries, so the first is 0 */
} row_surveyor;

/* One thread's way through a share. */
typedef struct share_walk {
    row_surveyor *all;
    uint64_t share, limit; /* the rows that end past that element are the next share's */
    row_tally here;
    uint64_t waiting, lengths[LENGTHS_AT_ONCE];
} share_walk;

static uint64_t *remembered_ends(const row_surveyor *all, uint64_t share) {
    return all->remembered + share / (uint64_t)all->crew->ranks->size * all->room;
}

static uint64_t *broken_orders(const row_surveyor *all, uint64_t share) {
    return all->broken + share * all->plan->group_by_count;
}

static share_walk begin_walk(row_surveyor *all, uint64_t share, row_tally here) {
    const uint64_t elements = all->plan->shape.count[0];
    return (share_walk){all, share,
                        all->plan->spec.counts ? elements : min_u64(elements, (share + 1) * all->span),
                        .here = here};
}

/* Only the next share's first element tells whether a group ends with this one. */
static row_scan scan_of(share_walk *walk, status (*take)(void *context, uint64_t end),
                        offsets_reader *reader) {
    const row_surveyor *all = walk->all;
    const bool counts = all->plan->spec.counts;
    const uint64_t first = walk->share * all->span;
    return (row_scan){.first_row = counts ? first : 0,
                      .first_element = counts ? walk->here.end : first,
                      .end_row = counts ? first + all->span : UINT64_MAX,
                      .end_element = min_u64(walk->limit + 1, all->plan->shape.count[0]),
                      .take = take,
                      .context = walk,
                      .chunks = &reader->chunks};
}

static status count_row(void *context, uint64_t end) {
    share_walk *walk = context;
    if (end > walk->limit)
        return STATUS_OK;
    if (walk->here.rows < walk->all->room)
        remembered_ends(walk->all, walk->share)[walk->here.rows] = end;
    walk->here = (row_tally){walk->here.rows + 1, end};
    return STATUS_OK;
}

/* A message about a count needs the sum before it, so that waits for explain_fault. */
static status count_share(void *context, uint64_t share, offsets_reader *reader) {
    row_surveyor *all = context;
    if (share > all->first_faulty)
        return STATUS_OK;
    share_walk walk = begin_walk(all, share, (row_tally){0});
    row_scan scan = scan_of(&walk, count_row, reader);
    scan.broken = broken_orders(all, share);
    scan.stops_if_unordered = all->stops_if_unordered;
    const status outcome = scan_rows(all->plan, &scan);
    const bool is_wrong = all->plan->spec.counts && outcome == STATUS_BAD_INPUT;
    all->found[share] = is_wrong ? (row_tally){.end = walk.limit + 1} : walk.here;
    if (is_wrong || (scan.unordered && scan.stops_if_unordered))
        all->first_faulty = share;
    return is_wrong ? STATUS_OK : outcome;
}

/* Sets `before` and `first_faulty`. Each share's broken orders become those of all before it too. */
static void add_up(row_surveyor *all) {
    const sort_plan *plan = all->plan;
    const size_t columns = plan->group_by_count;
    all->first_faulty = UINT64_MAX;
    for (uint64_t s = 0; s < all->shares; s++) {
        const row_tally before = all->before[s], found = all->found[s];
        all->before[s + 1] =
            (row_tally){before.rows + found.rows,
                        plan->spec.counts ? before.end + found.end : max_u64(before.end, found.end)};
        bool is_faulty = all->before[s + 1].end > plan->shape.count[0];
        uint64_t *broken = broken_orders(all, s);
        for (size_t c = 0; c < columns; c++) {
            broken[c] |= s > 0 ? broken_orders(all, s - 1)[c] : 0;
            is_faulty |= broken[c] == ANY_ORDER;
        }
        all->first_faulty = min_u64(all->first_faulty, is_faulty ? s : UINT64_MAX);
    }
}

static status changed(const sort_plan *plan) {
    return fail(STATUS_BAD_INPUT, "%s changed while it was being read", plan->offsets.path);
}

static status explain_fault(void *context, int thread) {
    (void)thread;
    IN_STAGE(STAGE_PLAN);
    SCOPED_OFFSETS_READER(reader);
    row_surveyor *all = context;
    const uint64_t share = all->first_faulty;
    share_walk walk = begin_walk(all, share, all->before[share]);
    row_scan scan = scan_of(&walk, skip_row, &reader);
    scan.broken = share > 0 ? broken_orders(all, share - 1) : NULL;
    scan.stops_if_unordered = true;
    TRY(scan_rows(all->plan, &scan));
    all->plan->records->groups.unordered = scan.unordered;
    return scan.unordered ? STATUS_OK : changed(all->plan);
}

static void mark_waiting(share_walk *walk) {
    marks_add(&walk->all->lengths, walk->here.rows + 1 - walk->waiting, walk->waiting, walk->lengths);
    walk->waiting = 0;
}

static status index_row(void *context, uint64_t end) {
    share_walk *walk = context;
    const sort_plan *plan = walk->all->plan;
    const uint64_t step = plan->survey.index_stride;
    if (end > walk->limit)
        return STATUS_OK;
    if (walk->here.rows == walk->all->before[walk->share + 1].rows)
        return changed(plan);
    walk->lengths[walk->waiting++] = end - walk->here.end;
    walk->here = (row_tally){walk->here.rows + 1, end};
    if ((walk->here.rows & (step - 1)) == 0)
        plan->row_index[walk->here.rows / step] = end;
    if (walk->waiting == LENGTHS_AT_ONCE)
        mark_waiting(walk);
    return STATUS_OK;
}

static status index_share(void *context, uint64_t share, offsets_reader *reader) {
    row_surveyor *all = context;
    const row_tally *before = &all->before[share];
    const uint64_t rows = all->found[share].rows, base = all->plan->spec.counts ? before->end : 0;
    share_walk walk = begin_walk(all, share, *before);
    row_scan scan = scan_of(&walk, index_row, reader);
    if (rows > all->room)
        TRY(scan_rows(all->plan, &scan));
    for (uint64_t i = 0; rows <= all->room && i < rows; i++)
        TRY(index_row(&walk, base + remembered_ends(all, share)[i]));
    mark_waiting(&walk);
    return walk.here.rows == before[1].rows && walk.here.end == before[1].end ? STATUS_OK
                                                                              : changed(all->plan);
}

static status cut_into_shares(pool *scope, row_surveyor *all) {
    const sort_plan *plan = all->plan;
    const uint64_t ranks = (uint64_t)all->crew->ranks->size, block = scan_block(plan, &all->thread_bytes);
    const uint64_t length = plan->spec.counts ? plan->counts.data.extent.count[0] : plan->shape.count[0];
    all->span = round_up(
        max_u64(2 * block, length / (SHARES_PER_THREAD * ranks * (uint64_t)all->crew->threads) + 1), block);
    all->shares = max_u64(1, divide_up(length, all->span));
    const uint64_t mine = divide_up(all->shares, ranks);
    all->room = min_u64(min_u64(length, all->span), MOST_KEPT_OFFSETS / mine);
    TRY_ALLOC(all->found = pool_alloc(scope, all->shares, sizeof *all->found));
    TRY_ALLOC(all->before = pool_alloc(scope, all->shares + 1, sizeof *all->before));
    TRY_ALLOC(all->broken = pool_alloc(scope, all->shares * plan->group_by_count, sizeof *all->broken));
    TRY_ALLOC(all->remembered = pool_alloc(scope, mine * all->room, sizeof *all->remembered));
    return STATUS_OK;
}

static status count_rows(row_surveyor *all) {
    const rank_group *ranks = all->crew->ranks;
    sort_plan *plan = all->plan;
    group_order *groups = &plan->records->groups;
    TRY(survey_run(all->crew, all->shares, all->thread_bytes, count_share, all));
    ranks_sum(ranks, &all->found->rows, 2 * (int)all->shares);
    ranks_sum(ranks, all->broken, (int)(all->shares * plan->group_by_count));
    add_up(all);
    const bool is_faulty = all->first_faulty < all->shares;
    const uint64_t end = all->before[all->shares].end;
    if (is_faulty)
        TRY(threads_run_on_root(ranks, explain_fault, all));
    else if (end != plan->shape.count[0])
        return fail(STATUS_BAD_INPUT,
                    "the counts %s miss the end: they add up to %" PRIu64 ", but %s has %" PRIu64 " elements",
                    plan->offsets.path, end, plan->keys[0].value.path, plan->shape.count[0]);
    if (is_faulty && groups->are_sorted)
        return fail(STATUS_FAILED, "the scratch data of %s did not read back in order", plan->offsets.path);
    groups->lie_apart |= is_faulty && !plan->spec.older; /* release 1.1 had a row for each stretch */
    return STATUS_OK;
}

static status begin_index(sort_plan *plan, uint64_t rows) {
    uint64_t step = 1;
    while (rows / step >= MOST_KEPT_OFFSETS)
        step *= 2;
    plan->survey = (row_survey){.rows = rows, .leading_zero = 1, .index_stride = step};
    plan->offsets.data.extent.count[0] = rows + 1;
    TRY_ALLOC(plan->row_index = pool_alloc(plan->owner, rows / step + 1, sizeof *plan->row_index));
    return STATUS_OK;
}

/* Until groups that lie apart have been sorted, they count as one row. */
static status index_as_one_row(sort_plan *plan) {
    TRY(begin_index(plan, 1));
    plan->row_index[1] = plan->shape.count[0];
    survey_add_row(plan, plan->shape.count[0]);
    return STATUS_OK;
}

static status index_rows(row_surveyor *all) {
    const rank_group *ranks = all->crew->ranks;
    sort_plan *plan = all->plan;
    row_survey *survey = &plan->survey;
    TOGETHER(ranks, begin_index(plan, all->before[all->shares].rows));
    /* Close marks spare the choice of batches a scan for the offsets that the index lacks. */
    all->lengths = (row_lengths){
        .count = survey->rows + 1, .limit = plan->shape.count[0], .marks_closely = survey->index_stride > 1};
    TOGETHER(ranks, marks_begin(plan->owner, plan->top, &all->lengths));
    TRY(survey_run(all->crew, all->shares, all->thread_bytes, index_share, all));
    ranks_sum(ranks, plan->row_index, (int)(survey->rows / survey->index_stride + 1));
    marks_finish(ranks, &all->lengths);
    plan->marks = all->lengths.marks;
    survey->longest = plan->marks.longest;
    survey->kept_elements = plan->marks.items[plan->marks.count - 1].kept_end;
    return STATUS_OK;
}

status row_index_survey(sort_plan *plan, const survey_crew *crew) {
    SCOPED_POOL(scope);
    row_surveyor all = {plan, crew,
                        .stops_if_unordered = !plan->records->groups.counts_stretches && !plan->spec.older,
                        .first_faulty = UINT64_MAX};
    TOGETHER(crew->ranks, cut_into_shares(&scope, &all));
    TRY(count_rows(&all));
    return all.first_faulty < all.shares && all.stops_if_unordered
               ? ranks_agree(crew->ranks, index_as_one_row(plan))
               : index_rows(&all);
}
