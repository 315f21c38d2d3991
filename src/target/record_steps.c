#include "target/record_steps.h"

#include "records/arrays.h"

static status hold_positions(void *context) {
    sort_plan *plan = context;
    const array *positions = &plan->records->new_positions;
    char *held = pool_alloc(plan->owner, box_volume(&positions->extent), positions->element_size);
    TRY_ALLOC(plan->records->held_positions = held);
    TRY(array_read(positions, &positions->extent, held, NULL));
    return plan->spec.split ? STATUS_OK : small_omit_cut_positions(plan); /* each part has its own */
}

static status add_row_positions(sort_plan *plan, plan_step **order, plan_step **inverse) {
    record_plan *records = plan->records;
    array for_verify;
    TRY(step_add(plan, "order", order));
    TRY(step_copy_keys(*order, plan));
    TRY(step_indices(*order, &records->old_positions));
    TRY(step_add(plan, "inverse", inverse));
    TRY(step_add_key(*inverse, &records->old_positions, &for_verify));
    (*order)->only_for_checking = (*inverse)->only_for_checking = records->dataset_count == 0;
    return step_indices(*inverse, &records->new_positions);
}

/* Only uneven rows need the records in their new order. */
static status add_group_positions(sort_plan *plan, plan_step **order, plan_step **inverse) {
    record_plan *records = plan->records;
    array for_verify;
    TRY(groups_add_positions(plan, inverse));
    if (records->level_count == 0)
        return STATUS_OK;
    TRY(step_add_table(plan, "order", plan->shape.count[0], NULL, order));
    TRY(step_add_key(*order, &records->new_positions, &for_verify));
    return step_indices(*order, &records->old_positions);
}

static status add_positions(sort_plan *plan, plan_step **order) {
    plan_step *inverse;
    TRY(plan->records->spans_groups ? add_group_positions(plan, order, &inverse)
                                    : add_row_positions(plan, order, &inverse));
    inverse->context = plan;
    inverse->finish = records_hold_positions(plan) ? hold_positions : NULL;
    return STATUS_OK;
}

/* The table's new positions along the last axis, again and again. */
static status repeat_positions(const array *self, const box *part, char *data, chunk_space *space) {
    const int last = part->dims - 1;
    const size_t size = part->count[last] * self->element_size;
    TRY(array_read(self->compute_context, &(box){1, {part->start[last]}, {part->count[last]}}, data, space));
    copy_items(data + size, size, data, 0, product(part->count, 0, last) - 1, size);
    return STATUS_OK;
}

static status add_axis_step(sort_plan *plan, const char *name, int axis, array *contents) {
    const array *positions = &plan->records->new_positions, unsorted = *contents;
    plan_step *step;
    array keys;
    TRY(step_add_table(plan, name, plan->shape.count[0], NULL, &step));
    sort_plan *sort = &step->plan;
    sort->shape = unsorted.extent;
    sort->shape.dims = axis + 1;
    sort->axis = axis;
    sort->survey.rows = product(sort->shape.count, 0, axis);
    sort->survey.kept_elements = box_volume(&sort->shape);
    keys = computed_numbers(name, positions->element_size == sizeof(int32_t) ? "int32" : "int64",
                            &sort->shape, repeat_positions, positions);
    TRY(step_add_key(step, &keys, NULL));
    return step_add_column(step, &unsorted, contents);
}

/* Those axes are in order already, so the records that --top keeps come first along them. */
static void cut_other_axes(sort_plan *plan, column *moved, uint32_t axes) {
    const box *shape = &moved->data.extent;
    const size_t whole = moved->item_size;
    for (int axis = 1; axis < shape->dims; axis++)
        if (axes >> axis & 1 && records_kept(plan) < shape->count[axis])
            array_resize(&moved->data, axis, records_kept(plan));
    moved->item_size = product(shape->count, plan->shape.dims, shape->dims) * moved->data.element_size;
    for (column *later = moved + 1; later < plan->columns + plan->column_count; later++)
        later->bytes_before -= whole - moved->item_size;
}

static status describe_changes(sort_plan *plan, size_t number) {
    record_dataset *dataset = plan->records->datasets[number];
    dataset->changed = dataset->data;
    if (dataset->remapped_count > 0)
        TRY(remapped_array(plan, dataset, &dataset->changed));
    if (dataset->starts_of)
        TRY(new_starts_array(plan, dataset, &dataset->changed));
    for (int axis = 1; axis < dataset->data.extent.dims; axis++)
        if (dataset->other_axes >> axis & 1)
            TRY(add_axis_step(plan, pool_format(plan->owner, "axis-%zu-%d", number, axis), axis,
                              &dataset->changed));
    dataset->result = dataset->changed;
    /* A column keeps its description, since that is also its target's. */
    for (column *moved = plan->columns; moved < plan->columns + plan->column_count; moved++)
        if (record_is_column(dataset) && location_same(&moved->data.place, &dataset->data.place)) {
            moved->data.compute = array_forward;
            moved->data.compute_context = &dataset->changed;
            cut_other_axes(plan, moved, dataset->other_axes);
            moved->internal |= plan->spec.split && dataset->other_axes; /* each part takes its own block */
        }
    return STATUS_OK;
}

status records_add_steps(sort_plan *plan) {
    record_plan *records = plan->records;
    if (!groups_lie_apart(plan))
        TRY(string_keys_add_steps(plan));
    if (!plan_has_records(plan) || !plan_sorts(plan) || plan->spec.describes_result ||
        (records->spans_groups && records->dataset_count == 0))
        return STATUS_OK;
    plan_step *order = NULL;
    TRY(levels_add_bounds(plan));
    TRY(add_positions(plan, &order));
    for (size_t d = 0; d < records->dataset_count; d++)
        TRY(describe_changes(plan, d));
    return levels_add_steps(plan, order);
}
