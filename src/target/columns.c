/* The sorted datasets: each column as a whole, or under --to-soa each member of a compound. */
#include "base/stage.h"
#include "plan/moves/records.h"
#include "target/target.h"

static target_source source_of(size_t c, size_t offset) {
    return (target_source){
        .kind = &column_targets, .timing = FROM_BATCHES, .is_column = true, .column = c, .offset = offset};
}

static status name_member(sort_plan *plan, const array *origin, const char *name, location *place) {
    TRY_ALLOC(name);
    if (strchr(name, '/') || strcmp(name, ".") == 0)
        return fail(STATUS_BAD_INPUT, "--to-soa cannot name a dataset after the member \"%s\" of %s", name,
                    origin->place.path);
    TRY_ALLOC(place->path = pool_format(plan->owner, "%s/%s", origin->place.path, name));
    TRY_ALLOC(place->link = pool_format(plan->owner, "%s/%s", origin->place.link, name));
    return STATUS_OK;
}

status target_describe_member(sort_plan *plan, const type_member *member, output_target *target) {
    const array *origin = target->origin;
    array *layout = &target->layout;
    TRY(name_member(plan, origin, member->name, &layout->place));
    target->fate = TARGET_MEMBER;
    layout->type = member->type;
    layout->element_size = member->type->size;
    layout->fill = origin->fill ? origin->fill + member->offset : NULL;
    return STATUS_OK;
}

static status add_member(sort_plan *plan, size_t c, const type_member *member) {
    const array *origin = &plan->columns[c].data;
    output_target target = {plan_output_like(plan, origin), TARGET_MEMBER, origin, false};
    TRY(target_describe_member(plan, member, &target));
    return plan_add_target(plan, &target, source_of(c, member->offset), true);
}

static status add_sorted(sort_plan *plan, size_t c, bool *split) {
    const array *origin = &plan->columns[c].data;
    if (!plan->spec.to_soa || origin->type->class != TYPE_COMPOUND)
        return plan_add_target(
            plan, &(output_target){plan_output_like(plan, origin), TARGET_RECREATED, origin, false},
            source_of(c, 0), false);
    *split = true;
    for (size_t m = 0; m < origin->type->member_count; m++)
        TRY(add_member(plan, c, &origin->type->members[m]));
    return STATUS_OK;
}

status target_name_member(sort_plan *plan, const selection *member, output_target *target) {
    const char *rest;
    array data;
    TRY(select_dataset(plan->input, member->path, &data, &rest));
    target->fate = TARGET_MEMBER;
    return name_member(plan, target->origin, path_name(rest), &target->layout.place);
}

static status add(sort_plan *plan) {
    if (!plan_sorts(plan))
        return STATUS_OK;
    bool split = false;
    for (size_t c = 0; c < plan->column_count; c++)
        if (!plan->columns[c].internal)
            TRY(add_sorted(plan, c, &split));
    for (size_t d = 0; plan->records && d < plan->records->dataset_count; d++)
        split |= record_is_split(plan, plan->records->datasets[d]);
    if (plan->spec.to_soa && !split)
        TRY(plan_warn(plan, "--to-soa has nothing to do: no sorted dataset is a compound"));
    return STATUS_OK;
}

static status produce(const sorted_batch *batch, const task_sink *to, const char **data) {
    const char *items = *data = batch_column(batch, to->column);
    if (to->spare_bytes == 0)
        return STATUS_OK;
    IN_STAGE(STAGE_ARRANGE);
    buffer *members = &batch->buffers->spare;
    const size_t size = to->layout->element_size;
    const uint64_t bytes = box_volume(&batch->rows.out) * to->spare_bytes;
    TRY(buffer_reserve(members, bytes));
    copy_items(members->data, size, items + to->offset, batch->task->columns[to->column].data.element_size,
               bytes / size, size);
    *data = members->data;
    return STATUS_OK;
}

/* A member's items are taken out of their compounds. */
static uint64_t spare_bytes(const sort_plan *plan, size_t target) {
    const array *whole = &plan->columns[plan->sources[target].column].data;
    return plan->targets[target].layout.element_size != whole->element_size
               ? plan_target_item_size(plan, target)
               : 0;
}

const target_kind column_targets = {.add = add, .produce = produce, .spare_bytes = spare_bytes};
