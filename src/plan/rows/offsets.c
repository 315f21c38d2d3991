#include "plan/rows/offsets.h"

#include <inttypes.h>

#include "base/stage.h"
#include "hdf5/attribute.h"
#include "runtime/threads.h"

void row_cursor_free(row_cursor *rows) {
    offsets_reader_free(&rows->reader);
}

static uint64_t entry_count(const sort_plan *plan) {
    return plan->uneven ? plan->offsets.data.extent.count[0] : 1;
}

status row_cursor_advance(row_cursor *rows) {
    const sort_plan *plan = rows->plan;
    offsets_reader *reader = &rows->reader;
    if (plan->uneven && rows->next == rows->block_end) {
        const uint64_t block = offsets_block(&plan->offsets);
        /* A cursor may be needed for only a few rows, and computed ones are costly. */
        const uint64_t wanted = max_u64(SHORTEST_STRIDE, 2 * (rows->block_end - rows->block_start));
        const uint64_t count =
            min_u64(min_u64(wanted, block - rows->next % block), entry_count(plan) - rows->next);
        TRY(stop_check());
        TRY(buffer_reserve(&reader->ends, count * sizeof(int64_t)));
        TRY(offsets_read(&plan->offsets, rows->next, count, (int64_t *)reader->ends.data, &reader->stored,
                         &reader->chunks));
        rows->block_start = rows->next;
        rows->block_end = rows->next + count;
    }
    const int64_t end = plan->uneven ? ((const int64_t *)reader->ends.data)[rows->next - rows->block_start]
                                     : (int64_t)plan->shape.count[plan->axis];
    rows->kept_end += (int64_t)min_u64((uint64_t)(end - rows->end), plan->top);
    rows->start = rows->end;
    rows->end = end;
    rows->next++;
    return STATUS_OK;
}

static void skip_to_mark(row_cursor *rows, uint64_t m) {
    const row_marks *marks = &rows->plan->marks;
    const uint64_t entry = min_u64(m * marks->stride, entry_count(rows->plan));
    rows->next = rows->block_start = rows->block_end = entry;
    rows->end = (int64_t)marks->items[m].end;
    rows->kept_end = (int64_t)marks->items[m].kept_end;
}

status row_cursor_pass(row_cursor *rows, uint64_t entries) {
    if (rows->plan->marks.items && rows->next == 0)
        skip_to_mark(rows, entries / rows->plan->marks.stride);
    while (rows->next < entries)
        TRY(row_cursor_advance(rows));
    return STATUS_OK;
}

status row_cursor_seek(row_cursor *rows, int64_t position) {
    const row_marks *marks = &rows->plan->marks;
    if (marks->items && rows->next == 0) {
        uint64_t low = 0;
        for (uint64_t high = marks->count; high - low > 1;) {
            const uint64_t middle = (low + high) / 2;
            *((int64_t)marks->items[middle].end < position ? &low : &high) = middle;
        }
        skip_to_mark(rows, low);
    }
    while (rows->end < position && rows->next < entry_count(rows->plan))
        TRY(row_cursor_advance(rows));
    return STATUS_OK;
}

typedef struct surveyor {
    sort_plan *plan;
    int64_t end;
    bool only_ends; /* so that a first entry of 0 is an empty row */
} surveyor;

void survey_add_row(sort_plan *plan, uint64_t length) {
    plan->survey.longest = max_u64(plan->survey.longest, length);
    plan->survey.kept_elements += min_u64(length, plan->top);
}

static status survey_block(void *context, uint64_t first, uint64_t count, const int64_t *ends) {
    surveyor *state = context;
    const sort_plan *plan = state->plan;
    row_survey *survey = &state->plan->survey;
    if (first == 0)
        survey->leading_zero = ends[0] == 0 && !state->only_ends;
    for (uint64_t i = 0; i < count; i++) {
        const uint64_t row = first + i - survey->leading_zero;
        if (ends[i] < state->end)
            return fail(STATUS_BAD_INPUT,
                        "the offsets %s decrease at row %" PRIu64 ": it begins at %" PRId64
                        " and ends at %" PRId64,
                        plan->offsets.path, row, state->end, ends[i]);
        if ((uint64_t)ends[i] > plan->shape.count[0])
            return fail(STATUS_BAD_INPUT,
                        "the offsets %s pass the end at row %" PRIu64 ": it ends at %" PRId64
                        ", but %s has %" PRIu64 " elements",
                        plan->offsets.path, row, ends[i], plan->keys[0].value.path, plan->shape.count[0]);
        survey_add_row(state->plan, (uint64_t)(ends[i] - state->end));
        state->end = ends[i];
    }
    return STATUS_OK;
}

status is_vector_index(pool *owner, const array *offsets, bool *answer) {
    static const char *const names[] = {"neurodata_type", "data_type"}; /* the second is plain HDMF's */
    *answer = false;
    for (size_t i = 0; offsets->dataset > 0 && i < sizeof names / sizeof *names; i++) {
        const char *type;
        TRY(attribute_text(owner, offsets->dataset, names[i], &type));
        *answer |= type && strcmp(type, "VectorIndex") == 0;
    }
    return STATUS_OK;
}

static status survey_marks(surveyor *state, offsets_reader *reader) {
    sort_plan *plan = state->plan;
    const row_mark *last = &plan->marks.items[plan->marks.count - 1];
    TRY(offsets_read(&plan->offsets, 0, 1, &state->end, &reader->stored, &reader->chunks));
    plan->survey = (row_survey){.longest = plan->marks.longest,
                                .kept_elements = last->kept_end,
                                .leading_zero = state->end == 0 && !state->only_ends};
    state->end = (int64_t)last->end;
    return STATUS_OK;
}

/* Marks spare it the scan, which only has to tell what is wrong. */
static status survey_stored(void *context, int thread) {
    (void)thread;
    IN_STAGE(STAGE_PLAN);
    sort_plan *plan = context;
    SCOPED_OFFSETS_READER(reader);
    surveyor state = {.plan = plan};
    TRY(is_vector_index(plan->owner, &plan->offsets.data, &state.only_ends));
    plan->survey = (row_survey){0};
    TRY(plan->marks.items && plan->marks.count > 1
            ? survey_marks(&state, &reader)
            : offsets_scan(&plan->offsets, &reader, survey_block, &state));
    const uint64_t rows = plan->survey.rows = plan->offsets.data.extent.count[0] - plan->survey.leading_zero;
    if ((uint64_t)state.end != plan->shape.count[0])
        return fail(STATUS_BAD_INPUT,
                    "the offsets %s miss the end: the last row, row %" PRIu64 ", ends at %" PRId64
                    ", but %s has %" PRIu64 " elements",
                    plan->offsets.path, rows ? rows - 1 : 0, state.end, plan->keys[0].value.path,
                    plan->shape.count[0]);
    return STATUS_OK;
}

status offsets_survey(sort_plan *plan, const survey_crew *crew) {
    if (plan->spec.counts || plan->spec.group_by.count)
        return row_index_survey(plan, crew);
    row_lengths lengths = lengths_between(&plan->offsets, plan->shape.count[0]);
    TRY(marks_take(crew, plan->owner, plan->top, &lengths));
    plan->marks = lengths.marks;
    TRY(threads_run_on_root(crew->ranks, survey_stored, plan));
    ranks_broadcast(crew->ranks, &plan->survey, sizeof plan->survey);
    return STATUS_OK;
}
