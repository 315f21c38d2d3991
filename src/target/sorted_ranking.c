/* A rank depends on where its tie begins and ends, and on how many ties come before it in its row. A tie is a
 * stretch of equal keys. So rows are cut into blocks, and three steps follow:
 *
 * 1. `tie-starts`: all threads note where rows and ties start in each block.
 * 2. `tie-context`: the root rank scans those notes, and finds what lies before and after each block.
 * 3. `sorted-ranks`: with that, any thread can rank any block.
 *
 * Example: the keys 5 7 | 7 7 | 7 9 in blocks of two. Ties start at the places 0 and 1, nowhere, and at 5. So
 * the middle block lies within the second tie, from 1 up to 5, and its average ranks are 3.5. */

/* First, since its parameters have the name of one of the plan's types. */
#include "statistics.h"

#include "target/sorted_ranking.h"

#include <math.h>

#include "batch/keys.h"
#include "target/target.h"
#include "task/offsets.h"

/* The lengths of blocks shape the steps' results, which --resume takes over by their names. */
enum { LONG_BLOCK = 1024, SHORT_BLOCK = 128, WIDEST_PATCH = 256, PATCH_BYTES = 1 << 20 };
enum { ENDS_AT_ONCE = 1 << 14, NOTES_AT_ONCE = 1 << 15 };
enum { STARTS_TIE = 1, STARTS_ROW = 2, IS_GAP = 4 };

/* Of one block of one row; uneven rows count as one. Places along the axis count from 1, and 0 is none. */
typedef struct tie_note {
    uint64_t row, tie; /* the last that start in the block; in its context, before it */
    uint64_t ties;     /* that start from `row` on */
    uint64_t next;     /* the first tie that starts in the block; in its context, after it */
} tie_note;

typedef struct sorted_keys {
    const sort_plan *plan;
    const array *columns;
    uint64_t block;
    array starts, contexts, ranks; /* the first and the last are views */
    array stored_starts;
} sorted_keys;

/* Reads whole blocks of some neighbouring rows: a patch. */
typedef struct patch_reader {
    const sorted_keys *sorted;
    chunk_space *space;
    buffer items, values, codes, flags, notes, results;
    uint8_t *patch_flags;

    offsets_reader offsets;
    bool has_row;
    uint64_t row, block_start, block_end; /* of the offsets: the next, and those that are in memory */
} patch_reader;

static void patch_reader_free(patch_reader *reader) {
    buffer *all[] = {&reader->items, &reader->values, &reader->codes,
                     &reader->flags, &reader->notes,  &reader->results};
    for (size_t i = 0; i < sizeof all / sizeof(buffer *); i++)
        buffer_free(all[i]);
    offsets_reader_free(&reader->offsets);
}

static uint64_t code_of(const key_rule *rule, size_t size, const char *value, bool *is_gap) {
#define CODE_OF(bits)                                                                                        \
    do {                                                                                                     \
        const uint##bits##_t code = key_stable_code##bits(rule, *(const uint##bits##_t *)value);             \
        *is_gap = key_is_gap##bits(rule, code);                                                              \
        return code;                                                                                         \
    } while (0)
    if (size == 1)
        CODE_OF(8);
    if (size == 2)
        CODE_OF(16);
    if (size == 4)
        CODE_OF(32);
    CODE_OF(64);
#undef CODE_OF
}

static column_items items_of(const patch_reader *reader, uint64_t count, size_t c) {
    const column *read = &reader->sorted->plan->columns[c];
    return (column_items){reader->items.data + count * read->bytes_before, read->item_size};
}

/* The codes are the library's own, so the same keys tie here as in a batch. The first key alone says what is
 * a gap. */
static status flag_key(patch_reader *reader, size_t k, uint64_t count, uint64_t width) {
    const key *read = &reader->sorted->plan->keys[k];
    uint64_t gaps[ROWSORT_MAX_GAPS], *codes = (uint64_t *)reader->codes.data;
    uint8_t *flags = (uint8_t *)reader->flags.data;
    const rowsort_key described = key_describe(read, gaps);
    const key_rule rule = rowsort_key_rule(&described);
    const size_t size = key_library_size(read);
    TRY(key_extract(read, reader->values.data, items_of(reader, count, read->column),
                    items_of(reader, count, read->mask_column), count));
    for (uint64_t i = 0; i < count; i++) {
        bool is_gap;
        codes[i] = code_of(&rule, size, reader->values.data + i * size, &is_gap);
        flags[i] |= (k == 0 && is_gap ? IS_GAP : 0) | (i < width ? STARTS_ROW | STARTS_TIE
                                                       : codes[i] != codes[i - width] ? STARTS_TIE
                                                                                      : 0);
    }
    return STATUS_OK;
}

/* Comes close to the first uneven row that ends at this element or later. */
static status approach_row(patch_reader *reader, uint64_t element) {
    const sort_plan *plan = reader->sorted->plan;
    const row_marks *marks = &plan->marks;
    const uint64_t stride = marks->items ? marks->stride : ENDS_AT_ONCE;
    uint64_t low = 0;
    for (uint64_t high = divide_up(plan->offsets.data.extent.count[0], stride); high - low > 1;) {
        const uint64_t middle = (low + high) / 2;
        int64_t end = marks->items ? (int64_t)marks->items[middle].end : 0;
        if (!marks->items)
            TRY(offsets_read(&plan->offsets, middle * stride - 1, 1, &end, &reader->offsets.stored,
                             reader->space));
        *((uint64_t)end < element ? &low : &high) = middle;
    }
    reader->row = low * stride;
    reader->has_row = true;
    return STATUS_OK;
}

/* A reader's patchs of uneven rows follow each other. */
static status flag_uneven_rows(patch_reader *reader, uint64_t first, uint64_t count) {
    const selection *offsets = &reader->sorted->plan->offsets;
    const uint64_t rows = offsets->data.extent.count[0];
    buffer *ends = &reader->offsets.ends;
    if (!reader->has_row)
        TRY(approach_row(reader, first));
    for (; reader->row < rows; reader->row++) {
        if (reader->row >= reader->block_end) {
            const uint64_t block = round_up(ENDS_AT_ONCE, max_u64(1, offsets->data.chunk[0]));
            reader->block_start = reader->row;
            reader->block_end = min_u64(rows, round_up(reader->row + 1, block));
            TRY(buffer_reserve(ends, (reader->block_end - reader->row) * sizeof(int64_t)));
            TRY(offsets_read(offsets, reader->row, reader->block_end - reader->row, (int64_t *)ends->data,
                             &reader->offsets.stored, reader->space));
        }
        const uint64_t end = ((const uint64_t *)ends->data)[reader->row - reader->block_start];
        if (end >= first + count)
            break;
        if (end >= first)
            reader->patch_flags[end - first] |= STARTS_ROW | STARTS_TIE;
    }
    return STATUS_OK;
}

static uint64_t width_of(const sorted_keys *sorted, const box *patch) {
    return product(patch->count, sorted->plan->axis + 1, patch->dims);
}

/* Sets patch_flags. The places just before the patch tell whether it starts with a new tie. */
static status read_flags(patch_reader *reader, const box *patch) {
    const sort_plan *plan = reader->sorted->plan;
    const uint64_t before = patch->start[plan->axis] > 0, width = width_of(reader->sorted, patch);
    box longer = *patch;
    longer.start[plan->axis] -= before;
    longer.count[plan->axis] += before;
    const uint64_t count = box_volume(&longer);
    TRY(stop_check());
    TRY(buffer_reserve(&reader->items, count * plan_item_bytes(plan)));
    TRY(buffer_reserve(&reader->values, count * sizeof(uint64_t)));
    TRY(buffer_reserve(&reader->codes, count * sizeof(uint64_t)));
    TRY(buffer_reserve(&reader->flags, count));
    memset(reader->flags.data, 0, count);
    for (size_t c = 0; c < plan->column_count; c++) {
        const array *from = &reader->sorted->columns[c];
        const box part = box_complete(&longer, &from->extent);
        TRY(array_read(from, &part, reader->items.data + count * plan->columns[c].bytes_before,
                       reader->space));
    }
    for (size_t k = 0; k < plan->key_count; k++)
        TRY(flag_key(reader, k, count, width));
    reader->patch_flags = (uint8_t *)reader->flags.data + before * width;
    return plan->uneven ? flag_uneven_rows(reader, patch->start[0], patch->count[0]) : STATUS_OK;
}

static box blocks_of(const sorted_keys *sorted, const box *places) {
    const int axis = sorted->plan->axis;
    box blocks = *places;
    blocks.start[axis] /= sorted->block;
    blocks.count[axis] =
        divide_up(places->start[axis] + places->count[axis], sorted->block) - blocks.start[axis];
    return blocks;
}

static box places_of(const sorted_keys *sorted, const box *blocks) {
    box places = *blocks;
    places.start[sorted->plan->axis] *= sorted->block;
    places.count[sorted->plan->axis] *= sorted->block;
    return box_intersect(&places, &sorted->plan->shape);
}

/* Sides that reach across neighbouring rows first, and then along them, for about this many places. */
static void choose_sides(const box *area, int axis, uint64_t places, uint64_t *sides) {
    box room = *area;
    for (int d = 0; d < room.dims; d++) {
        sides[d] = 1;
        room.count[d] = d <= axis ? 1 : room.count[d];
    }
    tile_grow(sides, &room, min_u64(places, WIDEST_PATCH));
    sides[axis] = max_u64(1, places / product(sides, 0, room.dims));
}

/* The nth tile of an area, counted from the area's own corner. */
static box tile_within(const box *area, const uint64_t *sides, uint64_t n, uint64_t *count) {
    box from_zero = *area;
    memset(from_zero.start, 0, sizeof from_zero.start);
    const box tiles = box_tiles(&from_zero, sides);
    box tile = box_tile(&tiles, sides, n);
    for (int d = 0; d < tile.dims; d++)
        tile.start[d] += area->start[d];
    *count = box_volume(&tiles);
    return box_intersect(&tile, area);
}

/* It leaves its results in the reader, and says what box they fill. */
typedef status (*patch_function)(patch_reader *reader, const box *patch, box *filled);

static status compute_patchs(const array *self, const box *blocks, patch_function run, const box *part,
                             char *data, chunk_space *space) {
    const sorted_keys *sorted = self->compute_context;
    __attribute__((cleanup(patch_reader_free))) patch_reader reader = {.sorted = sorted, .space = space};
    const uint64_t place_bytes = plan_item_bytes(sorted->plan) + 3 * sizeof(uint64_t);
    uint64_t sides[MAX_DIMS];
    choose_sides(blocks, sorted->plan->axis, divide_up(PATCH_BYTES, place_bytes * sorted->block), sides);
    for (uint64_t n = 0, count = 1; n < count; n++) {
        const box tile = tile_within(blocks, sides, n, &count), patch = places_of(sorted, &tile);
        box filled;
        TRY(read_flags(&reader, &patch));
        TRY(run(&reader, &patch, &filled));
        const box wanted = box_intersect(&filled, part);
        box_copy(&wanted, self->element_size, data, part, reader.results.data, &filled);
    }
    return STATUS_OK;
}

static void pass_place(tie_note *note, uint8_t flags, uint64_t place) {
    if (flags & STARTS_ROW)
        *note = (tie_note){.row = place + 1, .next = note->next};
    if (flags & STARTS_TIE)
        *note = (tie_note){note->row, place + 1, note->ties + 1, note->next ? note->next : place + 1};
}

static status note_starts(patch_reader *reader, const box *patch, box *filled) {
    const sorted_keys *sorted = reader->sorted;
    const int axis = sorted->plan->axis;
    const uint64_t width = width_of(sorted, patch);
    *filled = blocks_of(sorted, patch);
    TRY(buffer_reserve(&reader->results, box_volume(filled) * sizeof(tie_note)));
    tie_note *notes = (tie_note *)reader->results.data;
    for (uint64_t n = 0; n < box_volume(filled); n++) {
        const uint64_t first = n / width * sorted->block,
                       end = min_u64(first + sorted->block, patch->count[axis]);
        tie_note note = {0};
        for (uint64_t i = first; i < end; i++)
            pass_place(&note, reader->patch_flags[i * width + n % width], patch->start[axis] + i);
        notes[n] = note;
    }
    return STATUS_OK;
}

static status compute_starts(const array *self, const box *part, char *data, chunk_space *space) {
    return compute_patchs(self, part, note_starts, part, data, space);
}

/* Ranks one of a patch's rows, tie by tie. `after` is where the tie that follows the patch starts. */
static void rank_row(const patch_reader *reader, const box *patch, uint64_t lane, tie_note note,
                     uint64_t after) {
    const sorted_keys *sorted = reader->sorted;
    const int axis = sorted->plan->axis;
    const uint64_t width = width_of(sorted, patch), start = patch->start[axis], length = patch->count[axis];
    const uint8_t *flags = reader->patch_flags + lane;
    const rowsort_ties ties = spec_ties(&sorted->plan->spec);
    const rowsort_type type = sorted->ranks.element_size == sizeof(float) ? ROWSORT_FLOAT32 : ROWSORT_FLOAT64;
    for (uint64_t i = 0, next; i < length;) {
        pass_place(&note, flags[i * width], start + i);
        for (next = i + 1; next < length && !(flags[next * width] & STARTS_TIE);)
            next++;
        const uint64_t row = note.row - 1, end = (next < length ? start + next : after) - row;
        for (; i < next; i++)
            store_result(reader->results.data, type, i * width + lane,
                         flags[i * width] & IS_GAP
                             ? NAN
                             : rank_value(ties, start + i - row, note.tie - note.row, end, note.ties - 1));
    }
}

static status rank_patch(patch_reader *reader, const box *patch, box *filled) {
    const sorted_keys *sorted = reader->sorted;
    const box blocks = blocks_of(sorted, patch);
    const uint64_t width = width_of(sorted, patch), count = box_volume(&blocks);
    *filled = *patch;
    TRY(buffer_reserve(&reader->results, box_volume(patch) * sorted->ranks.element_size));
    TRY(buffer_reserve(&reader->notes, count * sizeof(tie_note)));
    TRY(array_read(&sorted->contexts, &blocks, reader->notes.data, reader->space));
    const tie_note *first = (const tie_note *)reader->notes.data, *last = first + count - width;
    for (uint64_t lane = 0; lane < width; lane++)
        rank_row(reader, patch, lane, first[lane],
                 last[lane].next ? last[lane].next - 1 : sorted->plan->shape.count[sorted->plan->axis]);
    return STATUS_OK;
}

static status compute_ranks(const array *self, const box *part, char *data, chunk_space *space) {
    const box blocks = blocks_of(self->compute_context, part);
    return compute_patchs(self, &blocks, rank_patch, part, data, space);
}

/* Forwards, each note keeps its own `next`. Backwards, that becomes the next block's. */
static void scan_notes(tie_note *notes, uint64_t count, tie_note *rows, uint64_t width, bool forwards) {
    for (uint64_t n = 0; n < count; n++) {
        const uint64_t i = forwards ? n : count - 1 - n;
        const tie_note own = notes[i];
        tie_note *row = &rows[i % width];
        if (forwards) {
            notes[i] = (tie_note){row->row, row->tie, row->ties, own.next};
            *row =
                own.row ? own : (tie_note){row->row, own.tie ? own.tie : row->tie, row->ties + own.ties, 0};
            row->next = 0;
        } else {
            notes[i].next = row->next;
            row->next = own.next ? own.next : row->next;
        }
    }
}

static status scan_rows(const sorted_keys *sorted, box area, const array *to, buffer *notes) {
    const int axis = sorted->plan->axis;
    const uint64_t length = area.count[axis], width = box_volume(&area) / length;
    const uint64_t step = NOTES_AT_ONCE / width, steps = divide_up(length, step);
    tie_note rows[WIDEST_PATCH] = {0};
    for (uint64_t n = 0; n < 2 * steps; n++) {
        area.start[axis] = (n < steps ? n : 2 * steps - 1 - n) * step;
        area.count[axis] = min_u64(step, length - area.start[axis]);
        TRY(stop_check());
        TRY(buffer_reserve(notes, box_volume(&area) * sizeof(tie_note)));
        TRY(array_read(n < steps ? &sorted->stored_starts : to, &area, notes->data, NULL));
        scan_notes((tie_note *)notes->data, box_volume(&area), rows, width, n < steps);
        TRY(array_write(to, &area, &area, notes->data, NULL));
    }
    return STATUS_OK;
}

static status write_contexts(const sort_plan *step, size_t target, const array *to) {
    SCOPED_BUFFER(notes);
    const sorted_keys *sorted = step->sources[target].context;
    const int axis = sorted->plan->axis;
    uint64_t sides[MAX_DIMS];
    choose_sides(&to->extent, axis, WIDEST_PATCH, sides);
    sides[axis] = to->extent.count[axis];
    for (uint64_t n = 0, count = box_volume(&to->extent); n < count; n++)
        TRY(scan_rows(sorted, tile_within(&to->extent, sides, n, &count), to, &notes));
    return STATUS_OK;
}

static const target_kind tie_contexts = {.write_whole = write_contexts};

static status add_step(sort_plan *parent, const char *name, const array *like, target_source source,
                       array *result) {
    plan_step *step;
    TRY(step_add_table(parent, name, 0, NULL, &step));
    return step_add_result(step, like, source, result);
}

status sorted_ranks_add_steps(sort_plan *parent, const sort_plan *plan, const array *columns, array *ranks) {
    sorted_keys *sorted = pool_alloc(parent->owner, 1, sizeof *sorted);
    TRY_ALLOC(sorted);
    const bool is_wide = product(plan->shape.count, plan->axis + 1, plan->shape.dims) > LONG_BLOCK / 64;
    *sorted = (sorted_keys){plan, columns, .block = is_wide ? SHORT_BLOCK : LONG_BLOCK};
    sorted->ranks = array_as_bytes(&plan->targets[plan->stamped_target].layout, NULL, NO_ADDRESS);
    sorted->ranks.compute = compute_ranks;
    sorted->ranks.compute_context = sorted;
    sorted->starts = sorted->ranks;
    sorted->starts.compute = compute_starts;
    sorted->starts.extent = blocks_of(sorted, &plan->shape);
    sorted->starts.element_size = sizeof(tie_note);
    sorted->starts.source_bytes = sorted->block * plan_item_bytes(plan);
    memcpy(sorted->starts.max_sides, sorted->starts.extent.count, sizeof sorted->starts.max_sides);
    sorted->ranks.storage = STORAGE_CHUNKED; /* so that it is read in whole blocks */
    for (int d = 0; d < plan->shape.dims; d++)
        sorted->ranks.chunk[d] = d == plan->axis ? sorted->block : 1;
    const target_source starts = {.kind = &record_targets, .timing = COPIED, .from = &sorted->starts},
                        contexts = {.kind = &tie_contexts, .timing = AT_LAYOUT, .context = sorted},
                        ranked = {.kind = &record_targets, .timing = COPIED, .from = &sorted->ranks};
    TRY(add_step(parent, "tie-starts", &sorted->starts, starts, &sorted->stored_starts));
    TRY(add_step(parent, "tie-context", &sorted->starts, contexts, &sorted->contexts));
    return add_step(parent, "sorted-ranks", &sorted->ranks, ranked, ranks);
}
