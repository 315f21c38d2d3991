/* Datasets of variable-length data or references. Only HDF5 can read and write those. So the root rank lists
 * their elements, a step sorts them all by their destinations, and the root writes them while it lays out the
 * output. */
#include "records/arrays.h"
#include "records/destinations.h"
#include "target/cells.h"
#include "target/record_steps.h"

static status add_target(sort_plan *plan, const record_dataset *dataset, output_target *target,
                         size_t offset) {
    const target_source source = {.kind = &variable_targets,
                                  .timing = AT_LAYOUT,
                                  .offset = offset,
                                  .context = dataset,
                                  .level = dataset->level,
                                  .follows_key = !dataset->level,
                                  .may_resize = dataset->level && records_may_resize(plan)};
    return plan_add_target(plan, target, source, target->fate == TARGET_MEMBER);
}

static status add_dataset(sort_plan *plan, const record_dataset *dataset) {
    const array *origin = &dataset->data;
    const output_target whole = {dataset->level ? *origin : plan_output_like(plan, origin), TARGET_RECREATED,
                                 origin, false};
    output_target target = whole;
    if (!record_is_split(plan, dataset))
        return add_target(plan, dataset, &target, 0);
    for (size_t m = 0; m < origin->type->member_count; m++) {
        target = whole;
        TRY(target_describe_member(plan, &origin->type->members[m], &target));
        TRY(add_target(plan, dataset, &target, origin->type->members[m].offset));
    }
    return STATUS_OK;
}

static status add(sort_plan *plan) {
    const record_plan *records = plan->records;
    for (size_t d = 0; records && !plan->spec.describes_result && d < records->dataset_count; d++)
        if (records->datasets[d]->is_variable)
            TRY(add_dataset(plan, records->datasets[d]));
    return STATUS_OK;
}

typedef struct variable_sort {
    item_cells source;
    array sorted;
} variable_sort;

/* An element's label is its destination, after those of all earlier targets. */
static uint64_t first_label(const sort_plan *plan, size_t target) {
    uint64_t label = 0;
    for (size_t t = plan->data_target_count; t < target; t++)
        if (plan->sources[t].kind == &variable_targets)
            label += max_u64(box_volume(&plan->shape), box_volume(&plan->out_shape));
    return label;
}

typedef struct element_lister {
    item_cells *cells;
    const datatype *type;
    size_t offset; /* of the target's member in an element */
    uint64_t item_elements, first_label;
    destination_reader destinations;
    buffer packed;
} element_lister;

static status list_element(void *context, uint64_t element, const char *value) {
    element_lister *lister = context;
    uint64_t destination;
    size_t size = 0;
    TRY(destination_of(&lister->destinations, element / lister->item_elements, &destination));
    if (destination == NO_DESTINATION)
        return STATUS_OK;
    TRY(variable_pack(lister->type, &(move_list){0}, value + lister->offset, &lister->packed, &size));
    return cells_add_item(lister->cells, lister->first_label + destination, lister->packed.data, size);
}

static status list_elements(item_cells *cells) {
    const sort_plan *plan = cells->plan;
    for (size_t t = 0; t < plan->target_count; t++) {
        if (plan->sources[t].kind != &variable_targets)
            continue;
        const record_dataset *dataset = plan->sources[t].context;
        element_lister lister = {cells,
                                 plan->targets[t].layout.type,
                                 plan->sources[t].offset,
                                 record_item_elements(plan, dataset),
                                 first_label(plan, t),
                                 .destinations = destinations_begin(plan, dataset->level)};
        const status outcome = remapped_scan(plan, dataset, list_element, &lister);
        destinations_free(&lister.destinations);
        buffer_free(&lister.packed);
        TRY(outcome);
    }
    return STATUS_OK;
}

static status add_sort(item_cells *cells, plan_step *user) {
    plan_step *sort;
    TRY(step_add_table(&user->plan, pool_format(user->plan.owner, "%s-sorted", cells->name),
                       cells->cells.extent.count[0], NULL, &sort));
    return step_add_key(sort, &cells->cells, &cells->plan->records->variable->sorted);
}

status variable_add_steps(sort_plan *plan) {
    bool any = false;
    uint64_t count = 0;
    for (size_t t = 0; t < plan->target_count; t++)
        if (plan->sources[t].kind == &variable_targets) {
            any = true;
            count += box_volume(&plan->targets[t].layout.extent);
        }
    if (!any)
        return STATUS_OK;
    plan_step *step;
    variable_sort *sort = plan->records->variable = pool_alloc(plan->owner, 1, sizeof *sort);
    TRY_ALLOC(sort);
    sort->source = (item_cells){.plan = plan, .list = list_elements, .use = add_sort, .likely_items = count};
    TRY(step_add_table(plan, "variable", 0, NULL, &step));
    step->only_for_writing = true;
    return cells_add_steps(&sort->source, step);
}

typedef struct element_writer {
    variable_writer writer;
    const move_list *moves;
    const char *padding; /* or NULL */
    uint64_t item_elements, first_label;
    buffer packed;
} element_writer;

static status write_value(element_writer *state, const char *value) {
    size_t size = 0;
    TRY(variable_pack(state->writer.to->type, state->moves, value, &state->packed, &size));
    return variable_write(&state->writer, state->packed.data, size);
}

/* Only --pad leaves places without an element. */
static status pad_until(element_writer *state, uint64_t element) {
    while (state->padding && state->writer.written + state->writer.waiting < element)
        TRY(write_value(state, state->padding));
    return STATUS_OK;
}

static status write_element(void *context, uint64_t label, char *packed, size_t size) {
    element_writer *state = context;
    const datatype *type = state->writer.to->type;
    TRY(pad_until(state, (label - state->first_label) * state->item_elements));
    if (!type_holds(type, TYPE_REFERENCE))
        return variable_write(&state->writer, packed, size);
    variable_unpack(type, packed); /* only now is it known which objects have moved */
    return write_value(state, packed);
}

static status write_elements(const sort_plan *plan, size_t target, element_writer *state) {
    variable_sort *sort = plan->records->variable;
    const array *to = state->writer.to;
    TRY(cells_visit(&sort->source, &sort->sorted, state->first_label, first_label(plan, target + 1),
                    write_element, state));
    TRY(pad_until(state, box_volume(&to->extent)));
    TRY(variable_flush(&state->writer));
    if (state->writer.written != box_volume(&to->extent))
        return fail(STATUS_FAILED, "the scratch data of %s is damaged; run again without --resume",
                    to->place.path);
    return STATUS_OK;
}

static status write_in_file(const sort_plan *plan, size_t target, output *file) {
    const record_dataset *dataset = plan->sources[target].context;
    element_writer state = {.writer = {&file->arrays[target], .memory = records_writer_bytes(plan)},
                            .moves = &file->moves,
                            .padding =
                                dataset->padding ? dataset->padding + plan->sources[target].offset : NULL,
                            .item_elements = record_item_elements(plan, dataset),
                            .first_label = first_label(plan, target)};
    const status outcome = write_elements(plan, target, &state);
    variable_writer_free(&state.writer);
    buffer_free(&state.packed);
    return outcome;
}

const target_kind variable_targets = {.add = add, .write_in_file = write_in_file};
