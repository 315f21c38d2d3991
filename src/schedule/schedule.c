/* What follows from a schedule's choices. A stored journal relies on all of it. */
#include "schedule/schedule.h"

const char *route_name(route_id way) {
    static const char *const names[] = {"direct", "merged", "sharded"};
    return names[way];
}

uint64_t element_weight(const sort_plan *plan) {
    return plan_item_bytes(plan) + plan->index_format.size;
}

static bool column_is_staged(const sort_plan *plan, const sort_schedule *schedule, size_t c) {
    const storage_kind storage = plan->columns[c].data.storage;
    return schedule->staged && (storage == STORAGE_CHUNKED || storage == STORAGE_VIRTUAL);
}

static bool target_is_staged(const sort_plan *plan, const sort_schedule *schedule, size_t t) {
    return schedule->staged && plan->targets[t].layout.storage == STORAGE_CHUNKED;
}

bool sorted_into_chunks(const sort_plan *plan, const sort_schedule *schedule, size_t target) {
    return !schedule->for_reading && !schedule->staged && plan->targets[target].layout.storage == STORAGE_CHUNKED;
}

static status add_pass(const sort_plan *plan, sort_schedule *schedule, pass_kind kind, size_t subject, const box *shape) {
    TRY(POOL_EXTEND(plan->owner, schedule->passes, schedule->pass_count));
    schedule_pass *added = &schedule->passes[schedule->pass_count++];
    *added = (schedule_pass){.kind = kind, .subject = subject, .shape = *shape};
    for (int d = 0; d < shape->dims; d++)
        added->tile[d] = added->group[d] = 1;
    return STATUS_OK;
}

status schedule_list_passes(const sort_plan *plan, sort_schedule *schedule) {
    schedule->pass_count = 0;
    TRY_ALLOC(schedule->pass_of_target = pool_alloc(plan->owner, plan->data_target_count, sizeof(size_t)));
    for (size_t c = 0; c < plan->column_count; c++)
        if (column_is_staged(plan, schedule, c))
            TRY(add_pass(plan, schedule, PASS_UNPACK, c, &plan->columns[c].data.extent));
    const size_t sort_pass = schedule->pass_count;
    if (plan->input)
        TRY(add_pass(plan, schedule, PASS_SORT, 0, &plan->out_shape));
    schedule->route = ROUTE_DIRECT;
    for (size_t t = 0; t < plan->data_target_count; t++) {
        const output_target *target = &plan->targets[t];
        const bool packed = !plan->input || target_is_staged(plan, schedule, t);
        schedule->pass_of_target[t] = packed ? schedule->pass_count : sort_pass;
        if (packed)
            TRY(add_pass(plan, schedule, PASS_PACK, t, &target->layout.extent));
        schedule->passes[schedule->pass_of_target[t]].writes_output = true;
        if (target->sharded)
            schedule->route = ROUTE_SHARDED;
        else if (target->layout.storage != STORAGE_CONTIGUOUS && box_volume(&target->layout.extent) > 0)
            schedule->route = ROUTE_MERGED;
    }
    return STATUS_OK;
}

schedule_pass *schedule_sort_pass(const sort_schedule *schedule) {
    for (size_t p = 0; p < schedule->pass_count; p++)
        if (schedule->passes[p].kind == PASS_SORT)
            return &schedule->passes[p];
    return NULL;
}

static bool has_spans(const sort_schedule *schedule, const schedule_pass *pass) {
    return pass->kind == PASS_SORT && schedule->uneven_batches;
}

void schedule_count_cells(const sort_schedule *schedule, schedule_pass *pass) {
    pass->tiles =
        has_spans(schedule, pass) ? (box){1, {0}, {schedule->uneven_batch_count}} : box_tiles(&pass->shape, pass->tile);
}

const schedule_pass *schedule_pass_of_unit(const sort_schedule *schedule, uint64_t unit) {
    size_t low = 0;
    for (size_t high = schedule->pass_count; high - low > 1;) {
        const size_t middle = (low + high) / 2;
        *(schedule->passes[middle].first_unit <= unit ? &low : &high) = middle;
    }
    return &schedule->passes[low];
}

box pass_unit_cells(const schedule_pass *pass, uint64_t unit) {
    const box group = box_tile(&pass->units, pass->group, unit - pass->first_unit);
    return box_intersect(&group, &pass->tiles);
}

box schedule_owned(const sort_schedule *schedule, const schedule_pass *pass, const box *tiles) {
    box owned = *tiles;
    if (has_spans(schedule, pass)) {
        owned.start[0] = schedule->uneven_batches[tiles->start[0]].begin.kept_element;
        owned.count[0] = schedule->uneven_batches[tiles->start[0] + tiles->count[0]].begin.kept_element - owned.start[0];
        return owned;
    }
    for (int d = 0; d < owned.dims; d++) {
        owned.start[d] *= pass->tile[d];
        owned.count[d] *= pass->tile[d];
    }
    return box_intersect(&owned, &pass->shape);
}

box owned_part(const array *to, const box *owned) {
    box part = box_complete(owned, &to->extent);
    for (int d = 0; to->storage == STORAGE_CHUNKED && d < owned->dims; d++) {
        const uint64_t limit = to->extent.start[d] + to->extent.count[d];
        const uint64_t end = min_u64(limit, round_up(part.start[d] + part.count[d], to->chunk[d]));
        part.start[d] = min_u64(limit, round_up(part.start[d], to->chunk[d]));
        part.count[d] = end - part.start[d];
    }
    return part;
}

batch_extent schedule_batch(const sort_plan *plan, const sort_schedule *schedule, const schedule_pass *pass, const box *tile) {
    batch_extent rows = {.owned = schedule_owned(schedule, pass, tile)};
    if (plan->uneven) {
        const row_boundary *begin = &schedule->uneven_batches[tile->start[0]].begin,
                       *end = &schedule->uneven_batches[tile->start[0]].sorted_end;
        rows.in = (box){1, {begin->element}, {end->element - begin->element}};
        rows.out = (box){1, {begin->kept_element}, {end->kept_element - begin->kept_element}};
        rows.first_row = begin->row;
        rows.rows = end->row - begin->row;
        return rows;
    }
    rows.out = rows.owned;
    for (size_t t = 0; t < plan->data_target_count; t++) {
        if (!sorted_into_chunks(plan, schedule, t))
            continue;
        const box part = owned_part(&plan->targets[t].layout, &rows.owned);
        for (int d = 0; d < rows.out.dims; d++)
            rows.out.count[d] = max_u64(rows.out.count[d], part.start[d] + part.count[d] - rows.out.start[d]);
    }
    rows.in = rows.out;
    rows.in.count[plan->axis] = plan->shape.count[plan->axis];
    rows.rows = box_volume(&rows.in) / rows.in.count[plan->axis];
    return rows;
}

static void measure_batches(const sort_plan *plan, sort_schedule *schedule, const schedule_pass *pass) {
    schedule->most_elements = schedule->most_rows = 0;
    for (uint64_t s = 0; s < schedule->uneven_batch_count; s++) {
        const uneven_batch *span = &schedule->uneven_batches[s];
        schedule->most_elements = max_u64(schedule->most_elements, span->sorted_end.element - span->begin.element);
        schedule->most_rows = max_u64(schedule->most_rows, span->sorted_end.row - span->begin.row);
    }
    if (plan->uneven || box_volume(&plan->shape) == 0)
        return;
    uint64_t sides[MAX_DIMS];
    for (int d = 0; d < plan->shape.dims; d++) {
        uint64_t overhang = 0;
        for (size_t t = 0; t < plan->data_target_count; t++) {
            const uint64_t chunk = plan->targets[t].layout.chunk[d];
            if (sorted_into_chunks(plan, schedule, t) && pass->tile[d] % chunk != 0)
                overhang = max_u64(overhang, chunk - 1);
        }
        sides[d] = min_u64(plan->shape.count[d], d == plan->axis ? UINT64_MAX : pass->tile[d] + overhang);
    }
    schedule->most_elements = product(sides, 0, plan->shape.dims);
    schedule->most_rows = schedule->most_elements / plan->shape.count[plan->axis];
}

static uint64_t place_in_scratch(sort_schedule *schedule, const array *data) {
    const uint64_t address = round_up(schedule->scratch_size, 4096);
    schedule->scratch_size = address + array_bytes(data);
    return address;
}

static status lay_out_scratch(const sort_plan *plan, sort_schedule *schedule) {
    TRY_ALLOC(schedule->column_scratch = pool_alloc(plan->owner, plan->column_count, sizeof(uint64_t)));
    TRY_ALLOC(schedule->target_scratch = pool_alloc(plan->owner, plan->data_target_count, sizeof(uint64_t)));
    schedule->scratch_size = 0;
    for (size_t c = 0; c < plan->column_count; c++)
        schedule->column_scratch[c] =
            column_is_staged(plan, schedule, c) ? place_in_scratch(schedule, &plan->columns[c].data) : NO_ADDRESS;
    for (size_t t = 0; t < plan->data_target_count; t++)
        schedule->target_scratch[t] =
            target_is_staged(plan, schedule, t) ? place_in_scratch(schedule, &plan->targets[t].layout) : NO_ADDRESS;
    return STATUS_OK;
}

status schedule_finish(const sort_plan *plan, sort_schedule *schedule) {
    schedule->unit_count = schedule->most_copy_bytes = 0;
    for (size_t p = 0; p < schedule->pass_count; p++) {
        schedule_pass *pass = &schedule->passes[p];
        schedule_count_cells(schedule, pass);
        pass->units = box_tiles(&pass->tiles, pass->group);
        pass->first_unit = schedule->unit_count;
        schedule->unit_count += box_volume(&pass->units);
        if (pass->kind == PASS_SORT) {
            measure_batches(plan, schedule, pass);
            continue;
        }
        const array *moved = pass->kind == PASS_UNPACK ? &plan->columns[pass->subject].data
                                                       : &plan->targets[pass->subject].layout;
        schedule->most_copy_bytes =
            max_u64(schedule->most_copy_bytes, product(pass->tile, 0, pass->shape.dims) * moved->element_size);
    }
    schedule->most_chunk_bytes = plan->uneven ? array_chunk_bytes(&plan->offsets.data) : 0;
    for (size_t c = 0; c < plan->column_count; c++)
        schedule->most_chunk_bytes =
            max_u64(max_u64(schedule->most_chunk_bytes, plan->columns[c].data.source_chunk_bytes),
                    array_chunk_bytes(&plan->columns[c].data));
    for (size_t t = 0; t < plan->target_count; t++)
        schedule->most_chunk_bytes =
            max_u64(schedule->most_chunk_bytes, array_chunk_bytes(&plan->targets[t].layout));
    return lay_out_scratch(plan, schedule);
}
