/* Between a file's order of elements, (outer, place in the row, inner), and the library's, row after row. */
#include "plan/offsets.h"
#include "base/stage.h"
#include "batch/buffers.h"

enum { BLOCK = 32 }; /* rows whose cache lines a transposition keeps at hand */

static uint64_t inner_count(const sort_plan *plan, const box *area) {
    return product(area->count, plan->axis + 1, area->dims);
}

bool batch_needs_spare(const sort_plan *plan) {
    return inner_count(plan, &plan->shape) > 1 || plan->options->top || plan->options->to_soa;
}

status batch_read_bounds(const selection *offsets, const batch_extent *rows, uint64_t first_element, int64_t *bounds,
                         buffer *stored, chunk_space *chunks) {
    bounds[0] = 0;
    TRY(offsets_read(offsets, rows->first_row, rows->rows, bounds + 1, stored, chunks));
    for (uint64_t r = 1; r <= rows->rows; r++)
        bounds[r] = (int64_t)((uint64_t)bounds[r] - first_element);
    return STATUS_OK;
}

/* The GPU cannot check them, and the file may have changed since it was surveyed. */
static status check_bounds(const sort_plan *plan, const batch_extent *rows, const int64_t *bounds) {
    bool sound = bounds[rows->rows] == (int64_t)rows->in.count[0];
    uint64_t kept = 0;
    for (uint64_t r = 0; sound && r < rows->rows; r++) {
        sound = bounds[r] <= bounds[r + 1];
        kept += min_u64((uint64_t)bounds[r + 1] - (uint64_t)bounds[r], plan->top);
    }
    if (!sound || kept != rows->out.count[0])
        return fail(STATUS_BAD_INPUT, "the offsets %s changed while they were being read",
                    plan->offsets.path);
    return STATUS_OK;
}

static void gather_rows(const sort_plan *plan, const box *area, size_t size, char *to, const char *from) {
    IN_STAGE(STAGE_ARRANGE);
    const uint64_t outer = product(area->count, 0, plan->axis), length = area->count[plan->axis];
    const uint64_t inner = inner_count(plan, area);
    for (uint64_t o = 0; o < outer; o++)
        for (uint64_t i = 0; i < inner; i += BLOCK)
            for (uint64_t place = 0; place < length; place++)
                copy_items(to + ((o * inner + i) * length + place) * size, length * size,
                           from + ((o * length + place) * inner + i) * size, size, min_u64(BLOCK, inner - i),
                           size);
}

status batch_load(const sort_plan *plan, const batch_extent *rows, const array *sources, const arena_map *map,
                  thread_buffers *buffers) {
    if (plan->uneven) {
        int64_t *bounds = (int64_t *)buffers->arena;
        TRY(batch_read_bounds(&plan->offsets, rows, rows->in.start[0], bounds, &buffers->spare, &buffers->chunks));
        TRY(check_bounds(plan, rows, bounds));
    }
    const bool strided = inner_count(plan, &rows->in) > 1;
    char *place = buffers->arena + map->columns;
    for (size_t c = 0; c < plan->column_count; place += arena_column_size(plan, map, c++)) {
        const box part = box_complete(&rows->in, &sources[c].extent);
        if (strided)
            TRY(buffer_reserve(&buffers->spare, arena_column_size(plan, map, c)));
        TRY(array_read(&sources[c], &part, strided ? buffers->spare.data : place, &buffers->chunks));
        if (strided)
            gather_rows(plan, &rows->in, plan->columns[c].item_size, place, buffers->spare.data);
    }
    return STATUS_OK;
}

/* How a target's items are picked from the sorted ones: whole, or one member of each of their elements. */
typedef struct picker {
    const char *from;
    char *to;
    size_t from_item, to_item;
    size_t parts, from_part, to_part;
} picker;

/* Positions and the step count items. */
static void pick(const picker *items, uint64_t to, uint64_t from, uint64_t from_step, uint64_t count) {
    char *out = items->to + to * items->to_item;
    const char *in = items->from + from * items->from_item;
    if (from_step == 1 && items->from_item == items->to_item) {
        memcpy(out, in, count * items->to_item);
        return;
    }
    for (size_t part = 0; part < items->parts; part++)
        copy_items(out + part * items->to_part, items->to_item, in + part * items->from_part,
                   from_step * items->from_item, count, items->to_part);
}

static void pick_even_rows(const sort_plan *plan, const batch_extent *rows, const picker *items) {
    const uint64_t outer = product(rows->in.count, 0, plan->axis), inner = inner_count(plan, &rows->in);
    const uint64_t length = rows->in.count[plan->axis], kept = rows->out.count[plan->axis];
    for (uint64_t o = 0; o < outer; o++) {
        if (inner == 1)
            pick(items, o * kept, o * length, 1, kept);
        for (uint64_t i = 0; inner > 1 && i < inner; i += BLOCK)
            for (uint64_t place = 0; place < kept; place++)
                pick(items, (o * kept + place) * inner + i, (o * inner + i) * length + place, length,
                     min_u64(BLOCK, inner - i));
    }
}

static void pick_uneven_rows(const sort_plan *plan, const batch_extent *rows, const int64_t *bounds,
                             const picker *items) {
    for (uint64_t r = 0, done = 0; r < rows->rows; r++) {
        const uint64_t kept = min_u64((uint64_t)(bounds[r + 1] - bounds[r]), plan->top);
        pick(items, done, (uint64_t)bounds[r], 1, kept);
        done += kept;
    }
}

status batch_arrange(const sort_plan *plan, const batch_extent *rows, size_t target, const char *sorted, thread_buffers *buffers,
                     const char **arranged) {
    const target_source *source = &plan->sources[target];
    const size_t size = plan_target_item_size(plan, target);
    picker items = {sorted + source->offset, NULL, size, size, 1, size, size};
    if (source->column != NO_COLUMN && plan->columns[source->column].item_size != size) {
        items.from_item = plan->columns[source->column].item_size;
        items.from_part = plan->columns[source->column].data.element_size;
        items.to_part = plan->targets[target].layout.element_size;
        items.parts = size / items.to_part;
    }
    *arranged = sorted;
    if (items.from_item == size && inner_count(plan, &rows->in) == 1 &&
        box_volume(&rows->in) == box_volume(&rows->out))
        return STATUS_OK;
    IN_STAGE(STAGE_ARRANGE);
    TRY(buffer_reserve(&buffers->spare, box_volume(&rows->out) * size));
    *arranged = items.to = buffers->spare.data;
    if (plan->uneven)
        pick_uneven_rows(plan, rows, (const int64_t *)buffers->arena, &items);
    else
        pick_even_rows(plan, rows, &items);
    return STATUS_OK;
}
