#include "schedule/schedule.h"

uint64_t element_weight(const sort_task *task) {
    return task->item_bytes + task->index_format.size +
           (task->operation == ROWSORT_RANKS ? task->result_format.size : 0) +
           (task->keys[0].unpacked ? sizeof(double) : 0);
}

uint64_t task_weight(const sort_task *task) {
    return box_volume(&task->shape) * element_weight(task);
}

uint64_t row_weight(const sort_task *task) {
    return task->row_width * (task_sorts(task) ? element_weight(task) : task->result_format.size);
}

uint64_t longest_span(const sort_task *task) {
    return max_u64(task->longest, task->pads && !task->offsets ? task->row_width : 0);
}

uint64_t most_output_rows(const sort_task *task, const sort_schedule *schedule) {
    const bool whole = has_long_rows(schedule) && (task->offsets || task->quantile_count);
    return max_u64(schedule->most_rows, whole ? schedule->long_rows.width : 0);
}

uint64_t largest_batch_weight(const sort_task *task, const sort_schedule *schedule) {
    return max_u64(largest_batch(schedule) * element_weight(task),
                   most_output_rows(task, schedule) * row_weight(task));
}

bool schedule_is_staged(const sort_schedule *schedule) {
    return schedule->staged_columns || schedule->staged_sinks;
}

bool column_is_staged(const sort_task *task, const sort_schedule *schedule, size_t c) {
    const storage_kind storage = task->columns[c].data.storage;
    return schedule->staged_columns && (storage == STORAGE_CHUNKED || storage == STORAGE_VIRTUAL);
}

static bool is_sorted_and_chunked(const sort_task *task, size_t t) {
    return !task->sinks[t].from && task->sinks[t].layout->storage == STORAGE_CHUNKED;
}

bool sink_is_staged(const sort_task *task, const sort_schedule *schedule, size_t t) {
    return schedule->staged_sinks && is_sorted_and_chunked(task, t);
}

bool everything_is_staged(const sort_task *task, const sort_schedule *schedule) {
    bool all = schedule_is_staged(schedule);
    for (size_t c = 0; c < task->column_count; c++)
        all &= column_is_staged(task, schedule, c);
    for (size_t t = 0; t < task->sink_count; t++)
        all &= task->sinks[t].from || sink_is_staged(task, schedule, t);
    return all;
}

bool has_chunked_columns(const sort_task *task) {
    bool any = false;
    for (size_t c = 0; c < task->column_count; c++)
        any |= column_is_staged(task, &(sort_schedule){.staged_columns = true}, c);
    return any;
}

bool has_chunked_sinks(const sort_task *task) {
    bool any = false;
    for (size_t t = 0; t < task->sink_count; t++)
        any |= is_sorted_and_chunked(task, t);
    return any;
}

uint64_t largest_batch(const sort_schedule *schedule) {
    return max_u64(schedule->most_elements, schedule->long_rows.last_reach * schedule->long_rows.width);
}

uint64_t rows_per_read(const sort_task *task, uint64_t bytes) {
    const uint64_t average_item = divide_up(task->item_bytes, max_u64(1, task->column_count));
    return max_u64(1, min_u64(product(task->shape.count, task->axis + 1, task->shape.dims),
                              bytes / max_u64(1, average_item)));
}

bool sorted_into_chunks(const sort_task *task, const sort_schedule *schedule, size_t sink) {
    return !schedule->staged_sinks && is_sorted_and_chunked(task, sink);
}

/* We cannot see the chunks behind a virtual dataset, and guess that they cross the axes after the sorted one.
 */
static void cover_chunks_of(const sort_task *task, const array *data, uint64_t *tile) {
    for (int d = 0; d < task->shape.dims; d++) {
        if (data->storage == STORAGE_CHUNKED)
            tile[d] = max_u64(tile[d], min_u64(data->chunk[d], task->shape.count[d]));
        else if (data->storage == STORAGE_VIRTUAL && d > task->axis)
            tile[d] = max_u64(tile[d], task->shape.count[d]);
    }
}

void cover_chunks(const sort_task *task, const sort_schedule *schedule, uint64_t *tile) {
    for (size_t c = 0; !schedule->staged_columns && c < task->column_count; c++)
        cover_chunks_of(task, &task->columns[c].data, tile);
    for (size_t t = 0; !schedule->staged_sinks && t < task->sink_count; t++)
        if (!task->sinks[t].from && task->out_shape.dims == task->shape.dims)
            cover_chunks_of(task, task->sinks[t].layout, tile);
}

bool grid_is_sound(const sort_task *task, const sort_schedule *schedule, const schedule_pass *pass) {
    (void)task, (void)schedule;
    for (int d = 0; d < pass->shape.dims; d++)
        if (max_u64(pass->tile[d], pass->group[d]) > max_u64(1, pass->shape.count[d]))
            return false;
    return true;
}

void grid_count(const sort_task *task, sort_schedule *schedule, schedule_pass *pass) {
    (void)task, (void)schedule;
    pass->tiles = box_tiles(&pass->shape, pass->tile);
}

box grid_owned(const sort_schedule *schedule, const schedule_pass *pass, const box *tiles) {
    (void)schedule;
    box owned = *tiles;
    for (int d = 0; d < owned.dims; d++) {
        owned.start[d] *= pass->tile[d];
        owned.count[d] *= pass->tile[d];
    }
    return box_intersect(&owned, &pass->shape);
}

status schedule_add_pass(const sort_task *task, sort_schedule *schedule, const schedule_pass *pass) {
    TRY(POOL_EXTEND(task->owner, schedule->passes, schedule->pass_count));
    schedule_pass *added = &schedule->passes[schedule->pass_count++];
    *added = *pass;
    for (int d = 0; d < pass->shape.dims; d++)
        added->tile[d] = added->group[d] = 1;
    return STATUS_OK;
}

schedule_pass *schedule_sort_pass(const sort_schedule *schedule) {
    return &schedule->passes[schedule->sort_pass];
}

const schedule_pass *schedule_pass_of_unit(const sort_schedule *schedule, uint64_t unit) {
    size_t low = 0;
    for (size_t high = schedule->pass_count; high - low > 1;) {
        const size_t middle = (low + high) / 2;
        *(schedule->passes[middle].first_unit <= unit ? &low : &high) = middle;
    }
    return &schedule->passes[low];
}

box pass_unit_tiles(const schedule_pass *pass, uint64_t unit) {
    const box group = box_tile(&pass->units, pass->group, unit - pass->first_unit);
    return box_intersect(&group, &pass->tiles);
}

box schedule_owned(const sort_schedule *schedule, const schedule_pass *pass, const box *tiles) {
    return pass->tiling->owned(schedule, pass, tiles);
}

box owned_part(const array *to, const box *owned) {
    box part = box_complete(owned, &to->extent);
    for (int d = 0; to->storage == STORAGE_CHUNKED && d < owned->dims; d++) {
        const uint64_t limit = to->extent.start[d] + to->extent.count[d];
        const uint64_t end = min_u64(limit, array_next_chunk(to, d, part.start[d] + part.count[d]));
        part.start[d] = min_u64(limit, array_next_chunk(to, d, part.start[d]));
        part.count[d] = end - part.start[d];
    }
    return part;
}

uint64_t tile_places(const schedule_pass *pass, const array *to) {
    uint64_t sides[MAX_DIMS];
    for (int d = 0; d < pass->shape.dims; d++)
        sides[d] = array_has_seams(to, d) ? min_u64(pass->tile[d] + to->chunk[d] - 1, pass->shape.count[d])
                                          : pass->tile[d];
    return product(sides, 0, pass->shape.dims);
}

box owned_reach(const sort_task *task, const sort_schedule *schedule, const box *owned) {
    box reach = *owned;
    for (size_t t = 0; t < task->sink_count; t++) {
        if (!sorted_into_chunks(task, schedule, t))
            continue;
        const box part = owned_part(task->sinks[t].layout, owned);
        for (int d = 0; d < reach.dims; d++)
            reach.count[d] = max_u64(reach.count[d], part.start[d] + part.count[d] - reach.start[d]);
    }
    return reach;
}

uint64_t tile_reach(const sort_task *task, const sort_schedule *schedule, const schedule_pass *pass, int d) {
    uint64_t overhang = 0;
    for (size_t t = 0; t < task->sink_count; t++) {
        const array *to = task->sinks[t].layout;
        if (sorted_into_chunks(task, schedule, t) &&
            (pass->tile[d] % to->chunk[d] != 0 || array_has_seams(to, d)))
            overhang = max_u64(overhang, to->chunk[d] - 1);
    }
    return min_u64(pass->shape.count[d], pass->tile[d] + overhang);
}

batch_extent schedule_batch(const sort_task *task, const sort_schedule *schedule, const box *tile) {
    const schedule_pass *pass = schedule_sort_pass(schedule);
    batch_extent rows = {.owned = schedule_owned(schedule, pass, tile)};
    pass->tiling->batch(task, schedule, tile, &rows);
    return rows;
}

static uint64_t place_in_scratch(sort_schedule *schedule, const array *data) {
    const uint64_t address = round_up(schedule->scratch_size, 4096);
    schedule->scratch_size = address + array_bytes(data);
    return address;
}

static status lay_out_scratch(const sort_task *task, sort_schedule *schedule) {
    TRY_ALLOC(schedule->column_scratch = pool_alloc(task->owner, task->column_count, sizeof(uint64_t)));
    TRY_ALLOC(schedule->sink_scratch = pool_alloc(task->owner, task->sink_count, sizeof(uint64_t)));
    schedule->scratch_size = 0;
    for (size_t c = 0; c < task->column_count; c++)
        schedule->column_scratch[c] = column_is_staged(task, schedule, c)
                                          ? place_in_scratch(schedule, &task->columns[c].data)
                                          : NO_ADDRESS;
    for (size_t t = 0; t < task->sink_count; t++)
        schedule->sink_scratch[t] = sink_is_staged(task, schedule, t)
                                        ? place_in_scratch(schedule, task->sinks[t].layout)
                                        : NO_ADDRESS;
    return STATUS_OK;
}

static status add_class(const sort_task *task, long_row_set *set, row_class rows) {
    TRY(POOL_EXTEND(task->owner, set->classes, set->class_count));
    set->classes[set->class_count++] = rows;
    return STATUS_OK;
}

static status list_long_rows(const sort_task *task, sort_schedule *schedule) {
    long_row_set *set = &schedule->long_rows;
    set->class_count = 0;
    set->width = product(set->geometry.sides, 0, task->shape.dims);
    set->last_reach = min_u64(set->geometry.slab, task->top);
    for (uint64_t b = 0; b < schedule->uneven_batch_count; b++) {
        const uneven_batch *slab = &schedule->uneven_batches[b];
        if (slab->long_row > set->class_count)
            TRY(add_class(task, set,
                          (row_class){.length = slab->sorted_end.element - slab->begin.element,
                                      .bundles = 1,
                                      .first_element = slab->begin.element,
                                      .first_kept = slab->begin.kept_element}));
    }
    box starts = task->shape;
    starts.count[task->axis] = 1;
    const box bundles = box_tiles(&starts, set->geometry.sides);
    if (!task->offsets)
        TRY(add_class(task, set, (row_class){.length = task->longest, .bundles = box_volume(&bundles)}));
    long_rows_number_items(task, set);
    return STATUS_OK;
}

status schedule_finish(const sort_task *task, sort_schedule *schedule) {
    if (has_long_rows(schedule))
        TRY(list_long_rows(task, schedule));
    schedule->unit_count = schedule->most_elements = schedule->most_rows = schedule->most_inner = 0;
    for (size_t p = 0; p < schedule->pass_count; p++) {
        schedule_pass *pass = &schedule->passes[p];
        pass->tiling->count(task, schedule, pass);
        pass->units = box_tiles(&pass->tiles, pass->group);
        pass->first_unit = schedule->unit_count;
        schedule->unit_count += box_volume(&pass->units);
    }
    return lay_out_scratch(task, schedule);
}
