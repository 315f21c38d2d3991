#include "plan/rows/row_scan.h"

#include <inttypes.h>

#include "plan/moves/records.h"
#include "plan/rows/offsets.h"
#include "plan/rows/string_numbers.h"

enum { BLOCK_BYTES = 256 << 10 };

/* Blocks are whole chunks and end where those do, so that one scan decodes each chunk once. */
static uint64_t block_end(uint64_t first, uint64_t block, uint64_t end) {
    return min_u64(end, first - first % block + block);
}

static size_t stored_item_size(const selection *value) {
    return product(value->data.extent.count, 1, value->data.extent.dims) * value->data.element_size;
}

static const key *group_key(const sort_plan *plan, size_t c) {
    const group_order *groups = &plan->records->groups;
    return groups->are_sorted ? &groups->sorted_keys[c] : &plan->group_by[c];
}

uint64_t scan_block(const sort_plan *plan, uint64_t *bytes) {
    enum { COPIES = 4, FOR_STRINGS = 4 << 20 }; /* a block is also held as stored, and while it is decoded */
    uint64_t widest = plan->spec.counts ? sizeof(int64_t) : 1, chunk = 1, sum = sizeof(int64_t);
    for (size_t c = 0; c < max_u64(1, plan->group_by_count); c++) {
        const selection *value = plan->spec.counts ? &plan->counts : &group_key(plan, c)->value;
        widest = max_u64(widest, stored_item_size(value));
        sum += stored_item_size(value);
        chunk = max_u64(chunk, value->data.chunk[0]);
    }
    const uint64_t block = round_up(divide_up(BLOCK_BYTES, widest), chunk);
    if (bytes)
        *bytes = COPIES * block * sum + FOR_STRINGS * plan->group_by_count;
    return block;
}

status skip_row(void *context, uint64_t end) {
    (void)context, (void)end;
    return STATUS_OK;
}

static status scan_counts(const sort_plan *plan, row_scan *scan) {
    SCOPED_OFFSETS_READER(reader);
    const selection *counts = &plan->counts;
    const uint64_t block = scan_block(plan, NULL);
    const uint64_t end_row = min_u64(scan->end_row, counts->data.extent.count[0]);
    uint64_t end = scan->first_element;
    for (uint64_t row = scan->first_row; row < end_row;) {
        const uint64_t count = block_end(row, block, end_row) - row;
        TRY(stop_check());
        TRY(buffer_reserve(&reader.ends, count * sizeof(int64_t)));
        int64_t *length = (int64_t *)reader.ends.data;
        TRY(offsets_read(counts, row, count, length, &reader.stored, scan->chunks));
        for (const int64_t *after = length + count; length < after; length++, row++) {
            if (gap_test_matches(&plan->missing_counts, *length))
                *length = 0;
            if (*length < 0)
                return fail(STATUS_BAD_INPUT, "the counts %s are negative at row %" PRIu64 ": %" PRId64,
                            counts->path, row, *length);
            end += (uint64_t)*length;
            if (end > plan->shape.count[0])
                return fail(STATUS_BAD_INPUT,
                            "the counts %s pass the end at row %" PRIu64 ": they add up to %" PRIu64
                            ", but %s has %" PRIu64 " elements",
                            counts->path, row, end, plan->keys[0].value.path, plan->shape.count[0]);
            TRY(scan->take(scan->context, end));
        }
    }
    return STATUS_OK;
}

typedef struct group_column {
    const selection *value;
    string_numbers *strings; /* NULL for a column of numbers */
    number_format format;
    gap_test gaps;
    bool is_nullable; /* the column before it is its mask */
    size_t item_size, offset;
    buffer *items;   /* the last item of the block before, and then the block */
    unsigned orders; /* those that it has kept so far */
} group_column;

static bool is_gap(const group_column *in, ordinal value) {
    return in->strings ? value % 2 != 0 : gap_test_matches(&in->gaps, value);
}

/* The orders in which `after` may follow `before`. Equal values give ANY_ORDER. */
static unsigned orders_of_pair(const group_column *in, const char *before, const char *after) {
    const ordinal left = number_ordinal(&in->format, before);
    const ordinal right = number_ordinal(&in->format, after);
    const bool from_gap = is_gap(in, left), to_gap = is_gap(in, right);
    if (from_gap == to_gap && (from_gap || left == right))
        return ANY_ORDER;
    const unsigned as_stored = left < right ? RISES_AS_STORED : FALLS_AS_STORED;
    if (from_gap || to_gap)
        return as_stored | (to_gap ? RISES_TO_GAPS | FALLS_TO_GAPS : RISES_FROM_GAPS | FALLS_FROM_GAPS);
    return as_stored | (left < right ? RISES_TO_GAPS | RISES_FROM_GAPS : FALLS_TO_GAPS | FALLS_FROM_GAPS);
}

static inline uint64_t skip_sized(const char *values, size_t stride, uint64_t i, uint64_t end, size_t size) {
    while (i < end && memcmp(values + i * stride, values + (i + 1) * stride, size) == 0)
        i++;
    return i;
}

/* The block's first element from i on whose bytes differ from those before it, or `end`. */
static uint64_t skip_same(const group_column *in, uint64_t i, uint64_t end) {
    const char *values = in->items->data + in->offset;
    const size_t size = in->format.size;
    /* A constant size turns each memcmp into one comparison. */
    if (size == 4)
        return skip_sized(values, in->item_size, i, end, 4);
    if (size == 8)
        return skip_sized(values, in->item_size, i, end, 8);
    return skip_sized(values, in->item_size, i, end, size);
}

static const char *value_before(const group_column *in, uint64_t i) {
    return in->items->data + i * in->item_size + in->offset;
}

/* Whether element i of the block begins a row. The first column that differs there decides the order. */
static bool begins_row(group_column *columns, size_t count, uint64_t i, bool *ordered) {
    for (group_column *in = columns; in < columns + count; in++) {
        /* The mask is the same at both elements, and the values that it hides are arbitrary. */
        if (in->is_nullable && number_ordinal(&in[-1].format, value_before(in - 1, i)) != 0)
            continue;
        const char *before = value_before(in, i);
        const unsigned orders = orders_of_pair(in, before, before + in->item_size);
        if (orders != ANY_ORDER) {
            *ordered = (in->orders &= orders) != 0;
            return true;
        }
    }
    return false;
}

static status read_block(group_column *in, uint64_t first, uint64_t count, uint64_t count_before,
                         chunk_space *chunks) {
    const array *data = &in->value->data;
    const box part = box_complete(&(box){1, {first}, {count}}, &data->extent);
    TRY(buffer_reserve(in->items, (count + 1) * in->item_size));
    memmove(in->items->data, in->items->data + count_before * in->item_size, in->item_size);
    if (in->strings)
        return string_numbers_read(in->strings, &part, (int64_t *)in->items->data + 1);
    return array_read(data, &part, in->items->data + in->item_size, chunks);
}

static status scan_columns(group_column *columns, size_t column_count, uint64_t block, uint64_t *changes,
                           row_scan *scan) {
    uint64_t row = scan->first_row, count = 0;
    for (uint64_t first = scan->first_element; first < scan->end_element; first += count) {
        const uint64_t count_before = count;
        count = block_end(first, block, scan->end_element) - first;
        TRY(stop_check());
        for (size_t c = 0; c < column_count; c++) {
            TRY(read_block(&columns[c], first, count, count_before, scan->chunks));
            changes[c] = skip_same(&columns[c], first == scan->first_element, count);
        }
        for (;;) {
            uint64_t i = count;
            for (size_t c = 0; c < column_count; c++)
                i = min_u64(i, changes[c]);
            if (i == count)
                break;
            for (size_t c = 0; c < column_count; c++)
                changes[c] = changes[c] == i ? skip_same(&columns[c], i + 1, count) : changes[c];
            bool ordered;
            if (!begins_row(columns, column_count, i, &ordered))
                continue;
            if (!ordered && !scan->unordered)
                scan->unordered = first + i;
            if (!ordered && scan->stops_if_unordered)
                return scan->take(scan->context, scan->end_element);
            TRY(scan->take(scan->context, first + i));
            if (++row == scan->end_row)
                return STATUS_OK;
        }
    }
    return scan->first_element < scan->end_element ? scan->take(scan->context, scan->end_element) : STATUS_OK;
}

static status scan_groups(const sort_plan *plan, row_scan *scan) {
    SCOPED_POOL(scope);
    const group_order *groups = &plan->records->groups;
    const size_t count = plan->group_by_count;
    group_column *columns = pool_alloc(&scope, count, sizeof *columns);
    buffer *spaces = pool_alloc(&scope, count, sizeof *spaces);
    uint64_t *changes = pool_alloc(&scope, count, sizeof *changes);
    string_numbers *strings = pool_alloc(&scope, count, sizeof *strings);
    TRY_ALLOC(strings);
    TRY_ALLOC(columns);
    TRY_ALLOC(spaces);
    TRY_ALLOC(changes);
    for (size_t c = 0; c < count; c++) {
        const key *by = group_key(plan, c);
        group_column *in = &columns[c];
        *in = (group_column){.value = &by->value,
                             .format = by->value.format,
                             .is_nullable = by->meaning.mask != NULL,
                             .item_size = stored_item_size(&by->value),
                             .offset = by->value.offset,
                             .items = &spaces[c],
                             .orders = ANY_ORDER & ~(scan->broken ? (unsigned)scan->broken[c] : 0)};
        if (string_numbers_begin(&by->value, &groups->gap_texts[c], &strings[c])) {
            in->strings = &strings[c];
            number_named("int64", &in->format);
            in->item_size = sizeof(int64_t);
            in->offset = 0;
        }
        in->gaps = gap_test_for(&by->meaning, &in->format);
    }
    const status outcome = scan_columns(columns, count, scan_block(plan, NULL), changes, scan);
    for (size_t c = 0; c < count; c++) {
        if (scan->broken)
            scan->broken[c] = ANY_ORDER & ~columns[c].orders;
        buffer_free(&spaces[c]);
        string_numbers_free(&strings[c]);
    }
    return outcome;
}

status scan_rows(const sort_plan *plan, row_scan *scan) {
    return plan->spec.counts ? scan_counts(plan, scan) : scan_groups(plan, scan);
}
