/* The computed arrays of a level of uneven rows. */
#include "plan/steps.h"
#include "records/arrays.h"
#include "records/integers.h"

typedef struct level_view {
    const uneven_level *level;
    const array *source;
} level_view;

static status make_view(const sort_plan *plan, const uneven_level *level, const array *source, array *made) {
    level_view *view = pool_alloc(plan->owner, 1, sizeof *view);
    TRY_ALLOC(made->compute_context = view);
    *view = (level_view){level, source};
    return STATUS_OK;
}

static status compute_spans(const array *self, const box *part, char *data, chunk_space *space) {
    const uneven_level *level = self->compute_context;
    const uint64_t rows = part->count[0];
    /* Callers read whole spans. The bounds fit the same buffer, and are spread out from the back. */
    TRY(array_read(&level->bounds, &(box){1, {part->start[0]}, {rows + 1}}, data, space));
    for (uint64_t r = rows; r-- > 0;)
        memmove(data + 2 * r * sizeof(int64_t), data + r * sizeof(int64_t), 2 * sizeof(int64_t));
    return STATUS_OK;
}

array level_spans(const uneven_level *level) {
    return computed_numbers(level->offsets.path, "int64", &(box){2, {0}, {level->rows, 2}}, compute_spans,
                            level);
}

static status compute_owners(const array *self, const box *part, char *data, chunk_space *space) {
    (void)space;
    const level_view *view = self->compute_context;
    SCOPED_INTEGER_CACHE(bounds, &view->level->bounds);
    SCOPED_INTEGER_CACHE(row_owners, view->source);
    const uint64_t first = part->start[0], last = first + part->count[0];
    uint64_t row, end, owner;
    TRY(integer_cache_find_row(&bounds, view->level->rows, first, &row));
    for (uint64_t at = first; at < last; row++) {
        TRY(integer_cache_get(&bounds, row + 1, &end));
        TRY(integer_cache_get(&row_owners, row, &owner));
        end = min_u64(end, last);
        const uint32_t narrow = (uint32_t)owner;
        for (; at < end && self->element_size == sizeof narrow; at++)
            memcpy(data + (at - first) * sizeof narrow, &narrow, sizeof narrow);
        for (; at < end; at++)
            memcpy(data + (at - first) * sizeof owner, &owner, sizeof owner);
    }
    return STATUS_OK;
}

status level_describe_owners(const sort_plan *plan, uneven_level *level) {
    const array *row_owners = level->parent ? &level->parent->owners : &plan->records->new_positions;
    level->owners =
        computed_numbers(level->offsets.path, row_owners->element_size == sizeof(int32_t) ? "int32" : "int64",
                         &(box){1, {0}, {level->length}}, compute_owners, NULL);
    return make_view(plan, level, row_owners, &level->owners);
}

static status compute_gathered(const array *self, const box *part, char *data, chunk_space *space) {
    const level_view *view = self->compute_context;
    SCOPED_INTEGER_CACHE(bounds, &view->level->new_bounds);
    SCOPED_INTEGER_CACHE(spans, &view->level->spans);
    /* A reader of whole blocks may reach past the elements that --top keeps. */
    const uint64_t first = part->start[0], last = min_u64(first + part->count[0], view->level->kept_length);
    const uint64_t item_size = product(part->count, 1, part->dims) * self->element_size;
    uint64_t row, end, old_end;
    box piece = *part;
    TRY(integer_cache_find_row(&bounds, view->level->kept_rows, first, &row));
    for (uint64_t at = first; at < last; at += piece.count[0], row++) {
        TRY(integer_cache_get(&bounds, row + 1, &end));
        TRY(integer_cache_get(&spans, 2 * row + 1, &old_end));
        piece.start[0] = old_end - (end - at);
        piece.count[0] = min_u64(end, last) - at;
        TRY(array_read(view->source, &piece, data + (at - first) * item_size, space));
    }
    return STATUS_OK;
}

status level_gather(const sort_plan *plan, const uneven_level *level, const array *source, array *made) {
    *made = array_as_bytes(source, NULL, NO_ADDRESS);
    made->compute = compute_gathered;
    return make_view(plan, level, source, made);
}

/* The records that --pad adds own empty rows. */
static status compute_new_offsets(const array *self, const box *part, char *data, chunk_space *space) {
    (void)space;
    const uneven_level *level = self->compute_context;
    SCOPED_INTEGER_CACHE(bounds, &level->new_bounds);
    memset(data, 0, part->count[0] * self->element_size);
    for (uint64_t i = 0, end; i < part->count[0]; i++) {
        TRY(integer_cache_get(&bounds, min_u64(part->start[0] + i + !level->leading_zero, level->kept_rows),
                              &end));
        number_store(&level->offsets.format, (long double)end, data + i * self->element_size);
    }
    return STATUS_OK;
}

array level_new_offsets(const uneven_level *level) {
    array made = array_as_bytes(&level->offsets.data, NULL, NO_ADDRESS);
    made.compute = compute_new_offsets;
    made.compute_context = level;
    return made;
}
