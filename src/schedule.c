/* What follows from a schedule's choices. A stored journal relies on all of it. */
#include "schedule.h"

const char *route_name(route way) {
    static const char *const names[] = {"direct", "merged", "sharded"};
    return names[way];
}

uint64_t place_weight(const plan *steps) {
    return plan_item_bytes(steps) + steps->index_format.size;
}

static bool column_is_staged(const plan *steps, const schedule *cuts, size_t c) {
    const storage_kind storage = steps->columns[c].data.storage;
    return cuts->staged && (storage == STORAGE_CHUNKED || storage == STORAGE_VIRTUAL);
}

static bool target_is_staged(const plan *steps, const schedule *cuts, size_t t) {
    return cuts->staged && steps->targets[t].layout.storage == STORAGE_CHUNKED;
}

bool sorted_into_chunks(const plan *steps, const schedule *cuts, size_t target) {
    return !cuts->for_reading && !cuts->staged && steps->targets[target].layout.storage == STORAGE_CHUNKED;
}

static status add_pass(const plan *steps, schedule *cuts, pass_kind kind, size_t subject, const box *shape) {
    TRY(POOL_EXTEND(steps->owner, cuts->passes, cuts->pass_count));
    pass *added = &cuts->passes[cuts->pass_count++];
    *added = (pass){.kind = kind, .subject = subject, .shape = *shape};
    for (int d = 0; d < shape->rank; d++)
        added->tile[d] = added->group[d] = 1;
    return STATUS_OK;
}

status schedule_list_passes(const plan *steps, schedule *cuts) {
    cuts->pass_count = 0;
    TRY_ALLOC(cuts->pass_of_target = pool_alloc(steps->owner, steps->data_target_count, sizeof(size_t)));
    for (size_t c = 0; c < steps->column_count; c++)
        if (column_is_staged(steps, cuts, c))
            TRY(add_pass(steps, cuts, PASS_UNPACK, c, &steps->columns[c].data.extent));
    const size_t sort_pass = cuts->pass_count;
    if (steps->input)
        TRY(add_pass(steps, cuts, PASS_SORT, 0, &steps->out_shape));
    cuts->route = ROUTE_DIRECT;
    for (size_t t = 0; t < steps->data_target_count; t++) {
        const output_target *target = &steps->targets[t];
        const bool packed = !steps->input || target_is_staged(steps, cuts, t);
        cuts->pass_of_target[t] = packed ? cuts->pass_count : sort_pass;
        if (packed)
            TRY(add_pass(steps, cuts, PASS_PACK, t, &target->layout.extent));
        cuts->passes[cuts->pass_of_target[t]].writes_output = true;
        if (target->sharded)
            cuts->route = ROUTE_SHARDED;
        else if (target->layout.storage != STORAGE_CONTIGUOUS && box_volume(&target->layout.extent) > 0)
            cuts->route = ROUTE_MERGED;
    }
    return STATUS_OK;
}

pass *schedule_sort_pass(const schedule *cuts) {
    for (size_t p = 0; p < cuts->pass_count; p++)
        if (cuts->passes[p].kind == PASS_SORT)
            return &cuts->passes[p];
    return NULL;
}

static bool has_spans(const schedule *cuts, const pass *step) {
    return step->kind == PASS_SORT && cuts->spans;
}

void schedule_count_cells(const schedule *cuts, pass *step) {
    step->cells =
        has_spans(cuts, step) ? (box){1, {0}, {cuts->span_count}} : box_tiles(&step->shape, step->tile);
}

const pass *schedule_pass_of_unit(const schedule *cuts, uint64_t unit) {
    size_t low = 0;
    for (size_t high = cuts->pass_count; high - low > 1;) {
        const size_t middle = (low + high) / 2;
        *(cuts->passes[middle].first_unit <= unit ? &low : &high) = middle;
    }
    return &cuts->passes[low];
}

box pass_unit_cells(const pass *step, uint64_t unit) {
    const box group = box_tile(&step->units, step->group, unit - step->first_unit);
    return box_intersect(&group, &step->cells);
}

box schedule_owned(const schedule *cuts, const pass *step, const box *cells) {
    box owned = *cells;
    if (has_spans(cuts, step)) {
        owned.start[0] = cuts->spans[cells->start[0]].begin.kept_element;
        owned.count[0] = cuts->spans[cells->start[0] + cells->count[0]].begin.kept_element - owned.start[0];
        return owned;
    }
    for (int d = 0; d < owned.rank; d++) {
        owned.start[d] *= step->tile[d];
        owned.count[d] *= step->tile[d];
    }
    return box_intersect(&owned, &step->shape);
}

box owned_part(const array *to, const box *owned) {
    box part = box_complete(owned, &to->extent);
    for (int d = 0; to->storage == STORAGE_CHUNKED && d < owned->rank; d++) {
        const uint64_t limit = to->extent.start[d] + to->extent.count[d];
        const uint64_t end = min_u64(limit, round_up(part.start[d] + part.count[d], to->chunk[d]));
        part.start[d] = min_u64(limit, round_up(part.start[d], to->chunk[d]));
        part.count[d] = end - part.start[d];
    }
    return part;
}

batch schedule_batch(const plan *steps, const schedule *cuts, const pass *step, const box *cell) {
    batch rows = {.owned = schedule_owned(cuts, step, cell)};
    if (steps->uneven) {
        const row_mark *begin = &cuts->spans[cell->start[0]].begin,
                       *end = &cuts->spans[cell->start[0]].sorted_end;
        rows.in = (box){1, {begin->element}, {end->element - begin->element}};
        rows.out = (box){1, {begin->kept_element}, {end->kept_element - begin->kept_element}};
        rows.first_row = begin->row;
        rows.rows = end->row - begin->row;
        return rows;
    }
    rows.out = rows.owned;
    for (size_t t = 0; t < steps->data_target_count; t++) {
        if (!sorted_into_chunks(steps, cuts, t))
            continue;
        const box part = owned_part(&steps->targets[t].layout, &rows.owned);
        for (int d = 0; d < rows.out.rank; d++)
            rows.out.count[d] = max_u64(rows.out.count[d], part.start[d] + part.count[d] - rows.out.start[d]);
    }
    rows.in = rows.out;
    rows.in.count[steps->axis] = steps->shape.count[steps->axis];
    rows.rows = box_volume(&rows.in) / rows.in.count[steps->axis];
    return rows;
}

static void measure_batches(const plan *steps, schedule *cuts, const pass *step) {
    cuts->most_elements = cuts->most_rows = 0;
    for (uint64_t s = 0; s < cuts->span_count; s++) {
        const row_span *span = &cuts->spans[s];
        cuts->most_elements = max_u64(cuts->most_elements, span->sorted_end.element - span->begin.element);
        cuts->most_rows = max_u64(cuts->most_rows, span->sorted_end.row - span->begin.row);
    }
    if (steps->uneven || box_volume(&steps->shape) == 0)
        return;
    uint64_t sides[MAX_RANK];
    for (int d = 0; d < steps->shape.rank; d++) {
        uint64_t overhang = 0;
        for (size_t t = 0; t < steps->data_target_count; t++) {
            const uint64_t chunk = steps->targets[t].layout.chunk[d];
            if (sorted_into_chunks(steps, cuts, t) && step->tile[d] % chunk != 0)
                overhang = max_u64(overhang, chunk - 1);
        }
        sides[d] = min_u64(steps->shape.count[d], d == steps->axis ? UINT64_MAX : step->tile[d] + overhang);
    }
    cuts->most_elements = product(sides, 0, steps->shape.rank);
    cuts->most_rows = cuts->most_elements / steps->shape.count[steps->axis];
}

static uint64_t place_in_scratch(schedule *cuts, const array *data) {
    const uint64_t address = round_up(cuts->scratch_size, 4096);
    cuts->scratch_size = address + array_bytes(data);
    return address;
}

static status lay_out_scratch(const plan *steps, schedule *cuts) {
    TRY_ALLOC(cuts->column_scratch = pool_alloc(steps->owner, steps->column_count, sizeof(uint64_t)));
    TRY_ALLOC(cuts->target_scratch = pool_alloc(steps->owner, steps->data_target_count, sizeof(uint64_t)));
    cuts->scratch_size = 0;
    for (size_t c = 0; c < steps->column_count; c++)
        cuts->column_scratch[c] =
            column_is_staged(steps, cuts, c) ? place_in_scratch(cuts, &steps->columns[c].data) : NO_ADDRESS;
    for (size_t t = 0; t < steps->data_target_count; t++)
        cuts->target_scratch[t] =
            target_is_staged(steps, cuts, t) ? place_in_scratch(cuts, &steps->targets[t].layout) : NO_ADDRESS;
    return STATUS_OK;
}

status schedule_finish(const plan *steps, schedule *cuts) {
    cuts->unit_count = cuts->most_copy_bytes = 0;
    for (size_t p = 0; p < cuts->pass_count; p++) {
        pass *step = &cuts->passes[p];
        schedule_count_cells(cuts, step);
        step->units = box_tiles(&step->cells, step->group);
        step->first_unit = cuts->unit_count;
        cuts->unit_count += box_volume(&step->units);
        if (step->kind == PASS_SORT) {
            measure_batches(steps, cuts, step);
            continue;
        }
        const array *moved = step->kind == PASS_UNPACK ? &steps->columns[step->subject].data
                                                       : &steps->targets[step->subject].layout;
        cuts->most_copy_bytes =
            max_u64(cuts->most_copy_bytes, product(step->tile, 0, step->shape.rank) * moved->element_size);
    }
    cuts->most_chunk_bytes = steps->uneven ? array_chunk_bytes(&steps->offsets.data) : 0;
    for (size_t c = 0; c < steps->column_count; c++)
        cuts->most_chunk_bytes =
            max_u64(max_u64(cuts->most_chunk_bytes, steps->columns[c].data.source_chunk_bytes),
                    array_chunk_bytes(&steps->columns[c].data));
    for (size_t t = 0; t < steps->target_count; t++)
        cuts->most_chunk_bytes =
            max_u64(cuts->most_chunk_bytes, array_chunk_bytes(&steps->targets[t].layout));
    return lay_out_scratch(steps, cuts);
}
