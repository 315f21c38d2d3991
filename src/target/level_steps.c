/* The steps that move uneven rows with their records. */
#include "plan/rows/offsets.h"
#include "records/arrays.h"
#include "records/integers.h"
#include "target/record_steps.h"
#include "target/strips.h"

/* Rows of this many bytes are worth a read each, if the page cache is likely to hold them and if not. */
enum { CACHED_ROW = 256, UNCACHED_ROW = 256 << 10 };
enum { SPANS_AT_ONCE = 1 << 15 };
#define UNCACHED_BYTES ((uint64_t)64 << 30)

typedef struct level_mover {
    sort_plan *plan;
    uneven_level *level;
    plan_step *sort; /* NULL if its rows are gathered */
} level_mover;

static status compute_plain_bounds(const array *self, const box *part, char *data, chunk_space *space) {
    SCOPED_BUFFER(stored);
    const uneven_level *level = self->compute_context;
    const uint64_t added = !level->leading_zero && part->start[0] == 0;
    memset(data, 0, sizeof(int64_t));
    return offsets_read(&level->offsets, part->start[0] + added - !level->leading_zero,
                        part->count[0] - added, (int64_t *)data + added, &stored, space);
}

/* Under --top, an inner level turns out to have fewer rows than it may have had. The rest count as empty. */
static status read_new_lengths(const void *context, uint64_t first, uint64_t count, int64_t *lengths,
                               offsets_reader *reader) {
    const uneven_level *level = context;
    const uint64_t rows = level->parent ? level->parent->kept_length : level->kept_rows;
    const uint64_t kept = min_u64(count, rows - min_u64(rows, first));
    TRY(buffer_reserve(&reader->stored, 2 * count * sizeof *lengths));
    TRY(integers_read(&level->spans, 2 * first, 2 * kept, reader->stored.data));
    const int64_t *spans = (const int64_t *)reader->stored.data;
    for (uint64_t i = 0; i < count; i++)
        lengths[i] = i < kept ? spans[2 * i + 1] - spans[2 * i] : 0;
    return STATUS_OK;
}

/* The bounds are the sums of `lengths` or, without those, the level's own offsets. */
static status add_bounds_result(plan_step *step, const uneven_level *level, const row_lengths *lengths,
                                array *result) {
    pool *owner = step->plan.owner;
    array *view = pool_alloc(owner, 1, sizeof *view);
    row_lengths *marked = lengths ? pool_alloc(owner, 1, sizeof *marked) : NULL;
    TRY_ALLOC(view);
    const uint64_t rows =
        lengths ? lengths->count : level->offsets.data.extent.count[0] - level->leading_zero;
    *view = computed_numbers(level->offsets.path, "int64", &(box){1, {0}, {rows + 1}}, compute_plain_bounds,
                             level);
    view->source_bytes = 4 * sizeof(int64_t);
    if (lengths) {
        TRY_ALLOC(view->compute_context = marked);
        *marked = *lengths;
        view->compute = marks_compute_bounds;
    }
    TRY(step_add_result(step, view, (target_source){.kind = &record_targets, .timing = COPIED, .from = view},
                        result));
    step->results[step->result_count - 1]->lengths = marked;
    return STATUS_OK;
}

static status add_bounds(plan_step *step, const uneven_level *level, array *bounds) {
    const row_lengths counts = level_lengths(level);
    return add_bounds_result(step, level, level->are_counts ? &counts : NULL, bounds);
}

status levels_add_bounds(sort_plan *plan) {
    record_plan *records = plan->records;
    plan_step *step;
    if (!records_count_by_rows(plan) && records->level_count == 0)
        return STATUS_OK;
    TRY(step_add_table(plan, "bounds", 0, NULL, &step));
    for (size_t l = 0; l < records->level_count; l++) {
        uneven_level *level = records->levels[l];
        TRY(add_bounds(step, level, &level->bounds));
    }
    if (!records_count_by_rows(plan))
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

bool worth_a_read_each(double reads, double bytes) {
    return reads * (bytes > (double)UNCACHED_BYTES ? UNCACHED_ROW : CACHED_ROW) <= bytes;
}

/* A read for each row beats sorting each element, unless the rows are short and most of them are kept. Since
 * --resume takes steps over by their names, how the job is run may decide only for all levels at once. */
static bool gathers(const sort_plan *plan, const uneven_level *level) {
    const record_plan *records = plan->records;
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
    return worth_a_read_each((double)level->rows * kept * datasets, bytes);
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
    *spans = level_spans(level);
    TRY(outer ? move_rows(outer, spans, &level->spans) : step_add_column(order, spans, &level->spans));
    TRY(step_add_table(plan, pool_format(plan->owner, "ends-%zu", number), 0, NULL, &ends));
    const row_lengths lengths = {read_new_lengths, level, level->kept_rows, SPANS_AT_ONCE,
                                 .limit = level->length};
    TRY(add_bounds_result(ends, level, &lengths, &level->new_bounds));
    ends->only_for_writing = !level->are_counts && !level->needs_new_bounds;
    ends->context = mover;
    ends->finish = records_kept(plan) < plan->shape.count[0] ? shorten_level : NULL;
    if (!plan->records->sorts_levels && gathers(plan, level))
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
    (*unpack)->only_for_writing = (*unpack)->is_read_at_random = true;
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
    const record_plan *records = plan->records;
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
