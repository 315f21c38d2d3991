/* Reads the pieces of all the units that wrote the output, from the journals of all ranks and attempts. */
#include "route/route.h"
#include "runtime/nodes.h"

typedef struct piece_walk {
    const output_build *build;
    piece_visitor visit;
    void *context;
    const journal_id *journal; /* that is being read */
    uint8_t *seen;
    uint64_t seen_count;
    buffer *packed;
} piece_walk;

/* Of a unit that was done again, the latest attempt's entry comes first. */
static status visit_entry(void *context, const journal_entry *entry, const char *packed) {
    piece_walk *walk = context;
    const sort_schedule *schedule = walk->build->schedule;
    if (entry->unit >= schedule->unit_count || bit_is_set(walk->seen, entry->unit) ||
        !schedule_pass_of_unit(schedule, entry->unit)->writes_output)
        return STATUS_OK;
    TRY(walk->visit(walk->context, walk->journal, entry, packed));
    set_bit(walk->seen, entry->unit);
    walk->seen_count++;
    return STATUS_OK;
}

static status visit_this_attempt(piece_walk *walk, pool *scope) {
    const output_build *build = walk->build;
    const journal_visitor visitor = {
        visit_entry,         walk, .trust_all = true, .growing = true, .from_afar = build->ranks->spans_nodes,
        .reads_pieces = true};
    journal_cursor *cursors = pool_alloc(scope, (size_t)build->ranks->size, sizeof *cursors);
    TRY_ALLOC(cursors);
    /* The ranks have said how many units they did, but this node may still know their journals as shorter. */
    patience left = {0};
    do {
        for (int r = 0; r < build->ranks->size; r++) {
            cursors[r].id =
                (journal_id){build->partial->folder, build->identity, build->attempt, (unsigned)r};
            walk->journal = &cursors[r].id;
            TRY(journal_read(&cursors[r], &visitor, walk->packed));
        }
    } while (walk->seen_count < build->fresh_units && nodes_look_again(build->ranks, &left));
    return stop_check();
}

static status visit_earlier_attempts(piece_walk *walk, pool *scope) {
    const output_build *build = walk->build;
    const journal_visitor visitor = {visit_entry, walk, .boot = boot_identity(), .reads_pieces = true};
    journal_cursor *cursors = NULL;
    size_t count = 0;
    if (build->attempt > 0)
        TRY(journal_find(scope, build->partial->folder, build->identity, &cursors, &count));
    for (size_t i = 0; i < count; i++) {
        walk->journal = &cursors[i].id;
        if (cursors[i].id.attempt < build->attempt)
            TRY(journal_read(&cursors[i], &visitor, walk->packed));
    }
    return STATUS_OK;
}

status units_visit_pieces(const output_build *build, piece_visitor visit, void *context) {
    SCOPED_POOL(scope);
    SCOPED_BUFFER(packed);
    piece_walk walk = {build, visit, context, .packed = &packed};
    TRY_ALLOC(walk.seen = pool_alloc(&scope, divide_up(build->schedule->unit_count, 8), 1));
    TRY(visit_this_attempt(&walk, &scope));
    const bool has_fresh = walk.seen_count == build->fresh_units;
    TRY(visit_earlier_attempts(&walk, &scope));
    if (!has_fresh || walk.seen_count != count_written_units(build->schedule))
        return fail(STATUS_FAILED, "some finished work in %s did not read back whole; --resume redoes it",
                    build->partial->folder);
    return STATUS_OK;
}
