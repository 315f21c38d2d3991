/* The values of the new dimension scales. scales.c adds these targets. */
#include "plan/rows/offsets.h"
#include "target/target.h"

enum { BLOCK = 1 << 16 };

/* Writes a list of integers in order, a block at a time. */
typedef struct list_writer {
    const array *to;
    uint64_t top;
    char *block;
    box waiting;
    int64_t row_end;
    uint64_t before, after; /* the entries still to pass before this list, and up to its end */
    chunk_space *chunks;
} list_writer;

static status append_counting(list_writer *writer, int64_t first, uint64_t count) {
    box *waiting = &writer->waiting;
    for (int64_t value = first; value < first + (int64_t)count; value++) {
        if (writer->to->element_size == sizeof(int32_t))
            ((int32_t *)writer->block)[waiting->count[0]++] = (int32_t)value;
        else
            ((int64_t *)writer->block)[waiting->count[0]++] = value;
        const uint64_t end = waiting->start[0] + waiting->count[0];
        if (end > writer->to->extent.count[0])
            return fail(STATUS_BAD_INPUT, "the rows changed while they were being read");
        if (waiting->count[0] == BLOCK || end == writer->to->extent.count[0]) {
            TRY(stop_check());
            TRY(array_write(writer->to, waiting, waiting, writer->block, writer->chunks));
            *waiting = (box){1, {end}, {0}};
        }
    }
    return STATUS_OK;
}

static status append_rows(void *context, uint64_t first, uint64_t count, const int64_t *ends) {
    (void)first;
    list_writer *writer = context;
    for (uint64_t i = 0; i < count; writer->row_end = ends[i++]) {
        const uint64_t kept = min_u64((uint64_t)(ends[i] - writer->row_end), writer->top);
        const uint64_t begin = min_u64(kept, writer->before), end = min_u64(kept, writer->after);
        TRY(append_counting(writer, 1 + (int64_t)begin, end - begin));
        writer->before -= begin;
        writer->after -= end;
    }
    return STATUS_OK;
}

/* Rows count from 0 and ranks from 1. Along uneven rows, the ranks begin again in each. */
static status write_counting(const sort_plan *plan, size_t target, const array *to) {
    SCOPED_POOL(scope);
    SCOPED_OFFSETS_READER(reader);
    const uint64_t before = plan->cuts.count ? plan->cuts.bounds[0] : 0; /* in a part of a split */
    list_writer writer = {to,
                          plan->top,
                          pool_alloc(&scope, BLOCK, to->element_size),
                          {.dims = 1},
                          .before = before,
                          .after = before + to->extent.count[0],
                          .chunks = &reader.chunks};
    TRY_ALLOC(writer.block);
    if (plan->uneven && !plan->row_width)
        return offsets_scan(&plan->offsets, &reader, append_rows, &writer);
    return append_counting(&writer, (plan->sources[target].kind == &rank_scale_targets) + (int64_t)before,
                           to->extent.count[0]);
}

static status write_quantiles(const sort_plan *plan, size_t target, const array *to) {
    (void)target;
    SCOPED_OFFSETS_READER(reader);
    return array_write(to, &to->extent, &to->extent, (const char *)plan->spec.quantiles.values,
                       &reader.chunks);
}

const target_kind rank_scale_targets = {.write_whole = write_counting};
const target_kind row_scale_targets = {.write_whole = write_counting};
const target_kind quantile_scale_targets = {.write_whole = write_quantiles};
