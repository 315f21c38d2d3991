/* The steps that move uneven rows with their records. */
#include "plan/offsets.h"
#include "records/arrays.h"
#include "records/integers.h"
#include "target/record_steps.h"
#include "target/strips.h"

/* Rows of this many bytes are worth a read each, if the page cache is likely to hold them and if not. */
enum { CACHED_ROW = 256, UNCACHED_ROW = 256 << 10 };
#define UNCACHED_BYTES ((uint64_t)64 << 30)

typedef struct level_mover {
    sort_plan *plan;
    uneven_level *level;
    plan_step *sort; /* NULL if its rows are gathered */
} level_mover;

static status copy_ends(void *context, uint64_t first, uint64_t count, const int64_t *ends) {
    (void)first;
    for (uint64_t i = 0; i < count; i++)
        TRY(integer_write(context, (uint64_t)ends[i]));
    return STATUS_OK;
}

static status write_bounds(const sort_plan *step, size_t target, const array *to) {
    const uneven_level *level = step->sources[target].context;
    integer_writer writer = {.to = to};
    if (!level->leading_zero)
        TRY(integer_write(&writer, 0));
    TRY(level_scan_ends(level, copy_ends, &writer));
    return integer_flush(&writer);
}

static status write_new_bounds(const sort_plan *step, size_t target, const array *to) {
    const uneven_level *level = step->sources[target].context;
    SCOPED_INTEGER_CACHE(spans, &level->spans);
    integer_writer writer = {.to = to};
    const uint64_t rows = level->parent ? level->parent->kept_length : level->kept_rows;
    TRY(integer_write(&writer, 0));
    for (uint64_t row = 0, total = 0, start, end; row < rows; row++) {
        TRY(integer_cache_get(&spans, 2 * row, &start));
        TRY(integer_cache_get(&spans, 2 * row + 1, &end));
        TRY(integer_write(&writer, total += end - start));
    }
    return integer_flush(&writer);
}

static const target_kind plain_bounds = {.write_whole = write_bounds};
static const target_kind new_bounds = {.write_whole = write_new_bounds};

static status add_bounds_result(plan_step *step, const char *path, uint64_t rows, const target_kind *kind,
                                const void *context, array *result) {
    array like;
    TRY(computed_numbers(step->plan.owner, path, "int64", &(box){1, {0}, {rows + 1}}, NULL, NULL, &like));
    return step_add_result(step, &like,
                           (target_source){.kind = kind, .timing = AT_LAYOUT, .context = context}, result);
}

static status add_bounds(plan_step *step, const uneven_level *level, array *bounds) {
    return add_bounds_result(step, level->offsets.path,
                             level->offsets.data.extent.count[0] - level->leading_zero, &plain_bounds, level,
                             bounds);
}

status levels_add_bounds(sort_plan *plan) {
    record_parts *records = plan->records;
    plan_step *step;
    if (!plan->uneven && records->level_count == 0)
        return STATUS_OK;
    TRY(step_add_table(plan, "bounds", 0, NULL, &step));
    for (size_t l = 0; l < records->level_count; l++) {
        uneven_level *level = records->levels[l];
        TRY(add_bounds(step, level, &level->bounds));
    }
    if (!plan->uneven)
        return STATUS_OK;
    /* As everywhere, the leading 0 of the key's own offsets ends an empty row. */
    uneven_level *own = pool_alloc(plan->owner, 1, sizeof *own);
    TRY_ALLOC(own);
    own->offsets = plan->offsets;
    return add_bounds(step, own, &records->row_bounds);
}

uint64_t level_offsets_length(const sort_plan *plan, const uneven_level *level) {
    return (level->parent ? level->kept_rows : plan->out_shape.count[0]) + level->leading_zero;
}

/* Only now is it known how many elements --top keeps. */
static status shorten_level(void *context) {
    const level_mover *mover = context;
    sort_plan *plan = mover->plan;
    uneven_level *level = mover->level;
    SCOPED_INTEGER_CACHE(bounds, &level->new_bounds);
    level->kept_rows = level->parent ? level->parent->kept_length : level->kept_rows;
    TRY(integer_cache_get(&bounds, level->kept_rows, &level->kept_length));
    for (size_t t = 0; t < plan->target_count; t++)
        if (plan->sources[t].level == level)
            TRY(plan_resize_target(plan, t,
                                   plan->sources[t].is_offsets ? level_offsets_length(plan, level)
                                                               : level->kept_length));
    return STATUS_OK;
}

/* A read for each row beats sorting each element, unless the rows are short and most of them are kept. This
 * must not depend on how the job is run, since --resume takes steps over by their names. */
static bool gathers(const sort_plan *plan, const uneven_level *level) {
    const record_parts *records = plan->records;
    double bytes = 0, datasets = 0;
    for (size_t d = 0; d < records->dataset_count; d++) {
        const record_dataset *dataset = records->datasets[d];
        if (dataset->level == level && !dataset->is_variable) {
            bytes += (double)array_bytes(&dataset->data);
            datasets++;
        }
    }
    for (size_t l = 0; l < records->level_count; l++) {
        if (records->levels[l]->parent == level) {
            bytes += (double)level->length * 2 * sizeof(int64_t);
            datasets++;
        }
    }
    const double kept = (double)plan->survey.kept_elements / (double)max_u64(1, plan->shape.count[0]);
    const double reads = (double)level->rows * kept * datasets;
    return reads * (bytes > (double)UNCACHED_BYTES ? UNCACHED_ROW : CACHED_ROW) <= bytes;
}

/* `source` must stay where it is. */
static status move_rows(const level_mover *mover, const array *source, array *moved) {
    return mover->sort ? step_add_column(mover->sort, source, moved)
                       : level_gather(mover->plan, mover->level, source, moved);
}

static status add_level(level_mover *mover, size_t number, const level_mover *outer, plan_step *order) {
    sort_plan *plan = mover->plan;
    uneven_level *level = mover->level;
    array *spans = pool_alloc(plan->owner, 1, sizeof *spans);
    plan_step *ends;
    TRY_ALLOC(spans);
    level->kept_rows = outer ? level->rows : plan->survey.kept_elements;
    level->kept_length = level->length;
    TRY(level_describe_owners(plan, level));
    TRY(level_spans(plan, level, spans));
    TRY(outer ? move_rows(outer, spans, &level->spans) : step_add_column(order, spans, &level->spans));
    TRY(step_add_table(plan, pool_format(plan->owner, "ends-%zu", number), 0, NULL, &ends));
    TRY(add_bounds_result(ends, level->offsets.path, level->kept_rows, &new_bounds, level,
                          &level->new_bounds));
    ends->only_for_writing = !level->are_counts && !level->needs_new_bounds;
    ends->context = mover;
    ends->finish = plan->top < plan->shape.count[0] ? shorten_level : NULL;
    if (gathers(plan, level))
        return STATUS_OK;
    TRY(step_add_table(plan, pool_format(plan->owner, "rows-%zu", number), level->length, NULL,
                       &mover->sort));
    mover->sort->only_for_writing = true;
    return step_add_key(mover->sort, &level->owners, NULL);
}

static status move_dataset(const level_mover *mover, record_dataset *dataset, plan_step **unpack) {
    sort_plan *plan = mover->plan;
    array *source = pool_alloc(plan->owner, 1, sizeof *source);
    TRY_ALLOC(source);
    *source = dataset->result;
    if (mover->sort || (source->address != NO_ADDRESS && !source->compute))
        return move_rows(mover, source, &dataset->result);
    array *plain = pool_alloc(plan->owner, 1, sizeof *plain);
    TRY_ALLOC(plain);
    if (!*unpack)
        TRY(step_add_table(plan, "unpack", 0, NULL, unpack));
    (*unpack)->only_for_writing = true;
    TRY(step_add_result(*unpack, source,
                        (target_source){.kind = &record_targets, .timing = COPIED, .from = source}, plain));
    return move_rows(mover, plain, &dataset->result);
}

static const level_mover *find_mover(const level_mover *movers, const uneven_level *level) {
    while (level && movers->level != level)
        movers++;
    return level ? movers : NULL;
}

status levels_add_steps(sort_plan *plan, plan_step *order) {
    const record_parts *records = plan->records;
    level_mover *movers = pool_alloc(plan->owner, records->level_count, sizeof *movers);
    plan_step *unpack = NULL;
    TRY_ALLOC(movers);
    for (size_t l = 0; l < records->level_count; l++) {
        movers[l] = (level_mover){plan, records->levels[l], NULL};
        TRY(add_level(&movers[l], l, find_mover(movers, records->levels[l]->parent), order));
    }
    for (size_t d = 0; d < records->dataset_count; d++) {
        record_dataset *dataset = records->datasets[d];
        const bool is_gathered = dataset->level && !find_mover(movers, dataset->level)->sort;
        if (is_gathered && !dataset->is_variable && has_tall_chunks(plan, &dataset->result))
            TRY(strips_add_step(plan, pool_format(plan->owner, "old-strips-%zu", d), &dataset->data,
                                &dataset->result));
    }
    for (size_t d = 0; d < records->dataset_count; d++) {
        record_dataset *dataset = records->datasets[d];
        if (dataset->level && !dataset->is_variable)
            TRY(move_dataset(find_mover(movers, dataset->level), dataset, &unpack));
    }
    for (size_t d = 0; d < records->dataset_count; d++) {
        record_dataset *dataset = records->datasets[d];
        if ((dataset->level || (dataset->other_axes && !dataset->moves)) && !dataset->is_variable &&
            has_tall_chunks(plan, &dataset->data))
            TRY(strips_add_step(plan, pool_format(plan->owner, "new-strips-%zu", d), &dataset->data,
                                &dataset->result));
    }
    return STATUS_OK;
}
