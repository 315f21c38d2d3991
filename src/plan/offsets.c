#include "plan/offsets.h"

#include <inttypes.h>

#include "hdf5/attribute.h"

enum { BLOCK_BYTES = 1 << 20 };

void offsets_reader_free(offsets_reader *reader) {
    buffer_free(&reader->stored);
    buffer_free(&reader->ends);
    chunk_space_free(&reader->chunks);
}

static void decode(const selection *offsets, const char *stored, uint64_t count, int64_t *ends) {
    const number_format *format = &offsets->format;
    const size_t stride = offsets->data.element_size;
    const bool plain = number_name(format) && !number_is_swapped(format) && format->kind == NUMBER_SIGNED;
    stored += offsets->offset;
    if (plain && format->size == sizeof *ends) {
        copy_items((char *)ends, sizeof *ends, stored, stride, count, sizeof *ends);
        return;
    }
    for (uint64_t i = 0; i < count; i++, stored += stride) {
        int32_t narrow;
        if (plain && format->size == sizeof narrow) {
            memcpy(&narrow, stored, sizeof narrow);
            ends[i] = narrow;
        } else {
            const long double value = number_load(format, stored);
            ends[i] = value > INT64_MAX ? INT64_MAX : (int64_t)value;
        }
    }
}

status offsets_read(const selection *offsets, uint64_t first, uint64_t count, int64_t *ends, buffer *stored,
                    chunk_space *chunks) {
    TRY(buffer_reserve(stored, count * offsets->data.element_size));
    TRY(array_read(&offsets->data, &(box){1, {first}, {count}}, stored->data, chunks));
    decode(offsets, stored->data, count, ends);
    return STATUS_OK;
}

status offsets_scan_for(const array *stored_as, const selection *offsets, offsets_reader *reader,
                        offsets_visitor visit, void *context) {
    const uint64_t total = offsets->data.extent.count[0];
    const uint64_t block =
        round_up(divide_up(BLOCK_BYTES, offsets->data.element_size), max_u64(1, stored_as->chunk[0]));
    for (uint64_t first = 0; first < total; first += block) {
        const uint64_t count = min_u64(block, total - first);
        TRY(stop_check());
        TRY(buffer_reserve(&reader->ends, count * sizeof(int64_t)));
        TRY(offsets_read(offsets, first, count, (int64_t *)reader->ends.data, &reader->stored,
                         &reader->chunks));
        TRY(visit(context, first, count, (int64_t *)reader->ends.data));
    }
    return STATUS_OK;
}

status offsets_scan(const selection *offsets, offsets_reader *reader, offsets_visitor visit, void *context) {
    return offsets_scan_for(&offsets->data, offsets, reader, visit, context);
}

void row_cursor_free(row_cursor *rows) {
    offsets_reader_free(&rows->reader);
}

static uint64_t entry_count(const sort_plan *plan) {
    return plan->uneven ? plan->offsets.data.extent.count[0] : 1;
}

status row_cursor_step(row_cursor *rows) {
    const sort_plan *plan = rows->plan;
    offsets_reader *reader = &rows->reader;
    if (plan->uneven && rows->next == rows->block_end) {
        const array *data = &plan->offsets.data;
        const uint64_t block =
            round_up(divide_up(BLOCK_BYTES, data->element_size), max_u64(1, data->chunk[0]));
        const uint64_t count = min_u64(block, entry_count(plan) - rows->next);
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
    rows->end = end;
    rows->next++;
    return STATUS_OK;
}

status row_cursor_seek(row_cursor *rows, int64_t position) {
    while (rows->end < position && rows->next < entry_count(rows->plan))
        TRY(row_cursor_step(rows));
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

status offsets_survey(sort_plan *plan) {
    if (plan->spec.counts || plan->spec.group_by.count)
        return row_index_survey(plan);
    SCOPED_OFFSETS_READER(reader);
    surveyor state = {.plan = plan};
    TRY(is_vector_index(plan->owner, &plan->offsets.data, &state.only_ends));
    plan->survey = (row_survey){0};
    TRY(offsets_scan(&plan->offsets, &reader, survey_block, &state));
    const uint64_t rows = plan->survey.rows = plan->offsets.data.extent.count[0] - plan->survey.leading_zero;
    if ((uint64_t)state.end != plan->shape.count[0])
        return fail(STATUS_BAD_INPUT,
                    "the offsets %s miss the end: the last row, row %" PRIu64 ", ends at %" PRId64
                    ", but %s has %" PRIu64 " elements",
                    plan->offsets.path, rows ? rows - 1 : 0, state.end, plan->keys[0].value.path,
                    plan->shape.count[0]);
    return STATUS_OK;
}
