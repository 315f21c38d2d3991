/* Without its input, a sorted file can only be read and checked for order. */
#include "plan/keys/computed.h"
#include "plan/moves/records.h"
#include "verify/rows/stream.h"

static bool is_padding_text(const sort_plan *plan, size_t k, const char *item) {
    const selection *rank = &plan->keys[k].value;
    for (size_t s = 0; plan->spec.pad.count && s < plan->records->string_count; s++)
        if (plan->records->strings[s].key == k)
            return (int64_t)number_load(&rank->format, item + rank->offset) % 2 != 0;
    return false;
}

static bool holds_padding(const column *padded, const char *items, uint64_t place) {
    const size_t size = padded->data.element_size;
    return padded->padding &&
           items_are_all(items + place * padded->item_size, padded->item_size / size, padded->padding, size);
}

/* A computed key has no padding of its own, but all that it reads has. */
static bool reads_padding(const sort_plan *plan, const computed *call, char *const *items, uint64_t place) {
    bool all = plan->spec.pad.count;
    for (size_t c = 0; all && c < plan->column_count; c++)
        for (size_t r = 0; r < call->read_count; r++)
            if (location_same(&plan->columns[c].data.place, &call->reads[r].data.place))
                all &= holds_padding(&plan->columns[c], items[c], place);
    return all;
}

/* Nothing but its value tells padding from an element, so a row may end in any number of such places. */
static bool looks_padded(const verifier *check, char *const *items, uint64_t place) {
    for (size_t k = 0; k < check->plan->key_count; k++) {
        const size_t c = check->plan->keys[k].column;
        const column *padded = &check->plan->columns[c];
        const computed *call = plan_key_call(check->plan, k);
        if (call              ? !reads_padding(check->plan, call, items, place)
            : padded->padding ? !holds_padding(padded, items[c], place)
                              : !is_padding_text(check->plan, k, items[c] + place * padded->item_size))
            return false;
    }
    return true;
}

static status out_of_order(uint64_t place) {
    return fail(STATUS_WRONG_RESULT, "is out of order at position %" PRIu64, place);
}

static status check_whole_order(verifier *check, row_group *group) {
    check_buffers *buffers = group->buffers;
    const size_t width = check->in_keys.width;
    TRY(buffer_reserve(&buffers->codes, group->in_places * width * sizeof(uint64_t)));
    uint64_t *codes = (uint64_t *)buffers->codes.data, first = 0;
    codes_load(&check->in_keys, buffers->items, 0, group->in_places, codes);
    for (group->current = 0; group->current < group->count; first += group->lengths[group->current++]) {
        const uint64_t length = group->lengths[group->current];
        const uint64_t descent = codes_find_descent(codes + first * width, length, width);
        for (uint64_t place = descent; place < length; place++)
            if (!looks_padded(check, buffers->items, first + place))
                return out_of_order(descent);
    }
    return STATUS_OK;
}

typedef struct part_order {
    uint64_t code[WIDEST_CODE]; /* the last so far */
    bool known;
    uint64_t descent;    /* the first, or 0 */
    uint64_t real_until; /* the end of the last place that is no padding */
} part_order;

typedef struct streamed_order {
    const verifier *check;
    part_order *parts;
} streamed_order;

static status check_block(void *context, const row_block *block) {
    const streamed_order *order = context;
    const size_t width = order->check->in_keys.width;
    part_order *part = &order->parts[block->part];
    const bool falls = part->known && codes_compare(part->code, block->codes, width) > 0;
    const uint64_t descent = falls ? 0 : codes_find_descent(block->codes, block->count, width);
    if (descent < block->count && !part->descent)
        part->descent = block->first + descent;
    uint64_t real = block->count;
    while (real > 0 && looks_padded(order->check, block->items, real - 1))
        real--;
    part->real_until = real ? block->first + real : part->real_until;
    part->known = true;
    memcpy(part->code, block->codes + (block->count - 1) * width, width * sizeof *part->code);
    return STATUS_OK;
}

static status check_streamed_order(long_row *row) {
    streamed_order order = {row->check, NULL};
    TRY(row_alloc(row, (uint64_t)row->parts, sizeof *order.parts, &order.parts));
    TRY(stream_row(
        row, &(stream_pass){0, row->length, READ_INPUT | READ_IN_KEYS, true, check_block, &order, NULL}));
    uint64_t descent = UINT64_MAX, real_until = 0;
    for (const part_order *part = order.parts; part < order.parts + row->parts; part++) {
        descent = min_u64(descent, part->descent ? part->descent : UINT64_MAX);
        real_until = max_u64(real_until, part->real_until);
    }
    descent = ranks_min(row->ranks, descent);
    return descent < ~ranks_min(row->ranks, ~real_until) ? out_of_order(descent) : STATUS_OK;
}

const row_check order_check = {check_whole_order, check_streamed_order};

static status accept_group(verifier *check, row_group *group) {
    (void)check, (void)group;
    return STATUS_OK;
}

static status accept_block(void *context, const row_block *block) {
    (void)context, (void)block;
    return STATUS_OK;
}

static status read_streamed(long_row *row) {
    return stream_row(row, &(stream_pass){0, row->length, READ_INPUT, false, accept_block, NULL, NULL});
}

/* For rows with no order: reading them finds a missing shard or a corrupt chunk. */
const row_check read_check = {accept_group, read_streamed};
