#include "plan/steps.h"

array computed_numbers(const char *path, const char *type_name, const box *shape,
                       status (*compute)(const array *, const box *, char *, chunk_space *),
                       const void *context) {
    const datatype *type = standard_type(type_name);
    array made = {.place = {.kind = OBJECT_DATASET, .path = path, .link = "", .address = HADDR_UNDEF},
                  .type = type,
                  .element_size = type->size,
                  .extent = *shape,
                  .storage = STORAGE_CONTIGUOUS,
                  .address = NO_ADDRESS,
                  .compute = compute,
                  .compute_context = context};
    memcpy(made.max_sides, shape->count, sizeof made.max_sides);
    return made;
}

status step_add_table(sort_plan *parent, const char *name, uint64_t length, const selection *offsets,
                      plan_step **step) {
    TRY_ALLOC(name);
    TRY_ALLOC(*step = pool_alloc(parent->owner, 1, sizeof **step));
    TRY(POOL_EXTEND(parent->owner, parent->steps, parent->step_count));
    parent->steps[parent->step_count++] = *step;
    (*step)->name = name;
    sort_plan *plan = &(*step)->plan;
    *plan = (sort_plan){.owner = parent->owner,
                        .spec = {.only = true},
                        .input = parent->input,
                        .shape = {1, {0}, {length}},
                        .top = UINT64_MAX,
                        .uneven = offsets != NULL,
                        .survey = {.rows = 1, .longest = length, .kept_elements = length}};
    if (offsets)
        plan->offsets = *offsets;
    return STATUS_OK;
}

status step_add(sort_plan *parent, const char *name, plan_step **step) {
    TRY(step_add_table(parent, name, 0, parent->uneven ? &parent->offsets : NULL, step));
    sort_plan *plan = &(*step)->plan;
    plan->shape = parent->shape;
    plan->axis = parent->axis;
    plan->marks = parent->marks;
    plan->survey = parent->survey;
    plan->survey.kept_elements = box_volume(&plan->shape);
    return STATUS_OK;
}

array step_read_result(const step_result *result) {
    array reader = array_as_bytes(&result->stored, NULL, NO_ADDRESS);
    reader.compute = array_forward;
    reader.compute_context = &result->stored;
    return reader;
}

status step_add_result(plan_step *step, const array *like, target_source source, array *result) {
    pool *owner = step->plan.owner;
    step_result *added = pool_alloc(owner, 1, sizeof *added);
    TRY_ALLOC(added);
    TRY(POOL_EXTEND(owner, step->results, step->result_count));
    step->results[step->result_count++] = added;
    *added = (step_result){source, .stored = array_as_bytes(like, NULL, NO_ADDRESS)};
    *result = step_read_result(added);
    return STATUS_OK;
}

status step_add_column(plan_step *step, const array *data, array *sorted) {
    sort_plan *plan = &step->plan;
    size_t c;
    TRY(plan_add_internal_column(plan, data, &c));
    plan->columns[c].internal = !sorted;
    const target_source source = {.timing = FROM_BATCHES, .is_column = true, .column = c};
    return sorted ? step_add_result(step, &plan->columns[c].data, source, sorted) : STATUS_OK;
}

status step_add_key(plan_step *step, const array *numbers, array *sorted) {
    sort_plan *plan = &step->plan;
    key *added = &plan->keys[plan->key_count++];
    *added = (key){.value = {.path = numbers->place.path,
                             .data = *numbers,
                             .dims = plan->shape.dims,
                             .type = numbers->type,
                             .format = numbers->type->number},
                   .column = plan->column_count,
                   .mask_column = plan->column_count};
    return step_add_column(step, numbers, sorted);
}

/* Keys may share a column. */
static status copy_column(plan_step *step, const array *data, size_t *index) {
    const sort_plan *plan = &step->plan;
    for (*index = 0; *index < plan->column_count; ++*index) {
        const array *earlier = &plan->columns[*index].data;
        if (earlier->place.path == data->place.path && earlier->compute_context == data->compute_context)
            return STATUS_OK;
    }
    array sorted;
    return step_add_column(step, data, &sorted);
}

status step_copy_keys(plan_step *step, const sort_plan *parent) {
    sort_plan *plan = &step->plan;
    for (size_t k = 0; k < parent->key_count; k++) {
        key *copy = &plan->keys[plan->key_count++];
        *copy = parent->keys[k];
        TRY(copy_column(step, &parent->columns[copy->column].data, &copy->column));
        TRY(copy_column(step, &parent->columns[copy->mask_column].data, &copy->mask_column));
        copy->value.data = plan->columns[copy->column].data;
    }
    return STATUS_OK;
}

status step_indices(plan_step *step, array *indices) {
    sort_plan *plan = &step->plan;
    const char *type_name = plan->survey.longest <= INT32_MAX ? "int32" : "int64";
    number_named(type_name, &plan->index_format);
    array like;
    like = computed_numbers(step->name, type_name, &plan->shape, NULL, NULL);
    return step_add_result(step, &like, (target_source){.timing = FROM_BATCHES}, indices);
}
