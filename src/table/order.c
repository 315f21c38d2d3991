#include "table/order.h"

#include "batch/batch.h"
#include "batch/keys.h"

bool key_is_lone(const sort_task *task) {
    const key *only = &task->keys[0];
    return task->key_count == 1 && key_is_plain(task, only) && only->meaning.gap_count == 0 &&
           element_weight(task) == key_library_size(only);
}

static size_t place_size(const sort_task *task) {
    return key_is_lone(task) ? key_library_size(&task->keys[0]) : sizeof(int32_t);
}

key_order order_lay_out(const sort_task *task, uint64_t outer, uint64_t length, uint64_t inner,
                        uint64_t kept) {
    key_order order = {.outer = outer, .length = length, .inner = inner, .kept = kept};
    for (size_t k = 0; k < task->key_count; k++) {
        order.keys[k] = order.order;
        order.order += round_up(outer * length * inner * key_library_size(&task->keys[k]), ARENA_ALIGNMENT);
    }
    order.end = order.order + round_up(outer * kept * inner * place_size(task), ARENA_ALIGNMENT);
    return order;
}

static void describe(const sort_task *task, const key_order *order, library_call *call) {
    rowsort_job *job = &call->job;
    char *sorted = call->arena + order->order;
    call->traffic = (gpu_traffic){order->order, order->order, order->end};
    job->row_count = order->outer * order->inner;
    job->row_length = order->length;
    job->inner = order->inner;
    if (order->kept < order->length) {
        job->operation = ROWSORT_TOP_K;
        job->k = order->kept;
    }
    job->indices = key_is_lone(task) ? NULL : sorted;
    for (size_t k = 0; k < task->key_count; k++)
        library_add_key(call, &task->keys[k], call->arena + order->keys[k], job->indices ? NULL : sorted);
}

status order_sort(const sort_task *task, const key_order *order, thread_buffers *buffers) {
    library_call *call;
    TRY(library_begin(&buffers->library_call, buffers->arena, 0, &call));
    describe(task, order, call);
    return library_run(call, buffers);
}

status order_cpu_workspace(const sort_task *task, const key_order *order, int threads, size_t *size) {
    SCOPED_BUFFER(space);
    library_call *call;
    TRY(library_begin(&space, NULL, 0, &call));
    describe(task, order, call);
    return library_cpu_workspace(call, threads, size);
}

sorted_row order_row(const sort_task *task, const key_order *order, const char *arena, uint64_t row,
                     uint64_t first_place) {
    const uint64_t outer = row / order->inner, inner = row % order->inner;
    const uint64_t place = (outer * order->kept + first_place) * order->inner + inner;
    return (sorted_row){arena + order->order + place * place_size(task), order->inner,
                        order->kept - first_place, outer * order->length * order->inner + inner,
                        key_is_lone(task) ? place_size(task) : 0};
}

/* It is inlined with constant sizes, which makes each copy a move or two. There are `places` positions, and
 * those past `count` serve only to fetch the next call's items early. */
static inline __attribute__((always_inline)) void gather(const int32_t *positions, size_t spacing,
                                                         uint64_t places, uint64_t count, const char *from,
                                                         size_t from_stride, char *to, size_t to_stride,
                                                         size_t size) {
    enum { AHEAD = 48, CACHE_LINE = 64 };
    /* The other items of a small record are wanted next. */
    const size_t reach = from_stride <= CACHE_LINE ? from_stride : size;
    for (uint64_t i = 0; i < count; i++) {
        if (i + AHEAD < places) {
            const char *later = from + (size_t)positions[(i + AHEAD) * spacing] * from_stride;
            __builtin_prefetch(later);
            __builtin_prefetch(later + reach - 1);
        }
        copy_item(to + i * to_stride, from + (size_t)positions[i * spacing] * from_stride, size);
    }
}

void order_gather(const sorted_row *row, uint64_t first, uint64_t count, const strided_items *from, char *to,
                  size_t to_stride) {
    if (row->value_size) {
        copy_items(to, to_stride, row->order + first * row->spacing * row->value_size,
                   row->spacing * row->value_size, count, from->size);
        return;
    }
    const int32_t *positions = (const int32_t *)row->order + first * row->spacing;
    const char *items = from->data + row->start * from->stride;
    const size_t stride = row->spacing * from->stride;
#define GATHER(size)                                                                                         \
    gather(positions, row->spacing, row->places - first, count, items, stride, to, to_stride, size)
    switch (from->size) {
    case 1:
        GATHER(1);
        break;
    case 2:
        GATHER(2);
        break;
    case 4:
        GATHER(4);
        break;
    case 8:
        GATHER(8);
        break;
    case 12: /* a vector in space */
        GATHER(12);
        break;
    default:
        GATHER(from->size);
    }
#undef GATHER
}

void order_positions(const sorted_row *row, uint64_t first, uint64_t count, uint64_t base,
                     const strided_items *to) {
    _Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
                   "a narrower integer is the first bytes of a wider");
    const int32_t *positions = (const int32_t *)row->order + first * row->spacing;
    for (uint64_t i = 0; i < count; i++) {
        const uint64_t position = base + (uint64_t)positions[i * row->spacing];
        if (to->size == sizeof(uint32_t))
            memcpy(to->data + i * to->stride, &position, sizeof(uint32_t));
        else
            memcpy(to->data + i * to->stride, &position, to->size);
    }
}
