/* Datasets of variable-length data or references. Only HDF5 can write those, so the root rank does it while
 * it lays out the output: it reads the elements in order, and sorts them by their destinations. */
#include "records/arrays.h"
#include "records/destinations.h"
#include "records/sorter.h"
#include "target/target.h"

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

typedef struct variable_mover {
    const record_dataset *dataset;
    const move_list *moves;
    size_t offset; /* of the target's member in an element */
    uint64_t item_elements;
    destination_reader destinations;
    item_sorter sorter;
    variable_writer writer;
    buffer packed;
} variable_mover;

static status take_element(void *context, uint64_t element, const char *value) {
    variable_mover *mover = context;
    uint64_t destination;
    size_t size = 0;
    TRY(destination_of(&mover->destinations, element / mover->item_elements, &destination));
    if (destination == NO_DESTINATION)
        return STATUS_OK;
    TRY(variable_pack(mover->writer.to->type, mover->moves, value + mover->offset, &mover->packed, &size));
    return sorter_add(&mover->sorter, destination, mover->packed.data, size);
}

/* Only --pad leaves places without an element. */
static status pad_until(variable_mover *mover, uint64_t element) {
    variable_writer *writer = &mover->writer;
    size_t size = 0;
    if (!mover->dataset->padding || writer->written + writer->waiting >= element)
        return STATUS_OK;
    TRY(variable_pack(mover->writer.to->type, mover->moves, mover->dataset->padding + mover->offset,
                      &mover->packed, &size));
    while (writer->written + writer->waiting < element)
        TRY(variable_write(writer, mover->packed.data, size));
    return STATUS_OK;
}

static status write_element(void *context, uint64_t destination, const char *packed, size_t size) {
    variable_mover *mover = context;
    TRY(pad_until(mover, destination * mover->item_elements));
    return variable_write(&mover->writer, packed, size);
}

static status move_elements(const sort_plan *plan, variable_mover *mover) {
    const array *to = mover->writer.to;
    TRY(remapped_scan(plan, mover->dataset, take_element, mover));
    TRY(sorter_drain(&mover->sorter, write_element, mover));
    TRY(pad_until(mover, box_volume(&to->extent)));
    TRY(variable_flush(&mover->writer));
    if (mover->writer.written != box_volume(&to->extent))
        return fail(STATUS_FAILED, "the scratch data of %s is damaged; run again without --resume",
                    to->place.path);
    return STATUS_OK;
}

static status write_in_file(const sort_plan *plan, size_t target, output *file) {
    const record_dataset *dataset = plan->sources[target].context;
    const uint64_t memory = records_sorter_bytes(plan);
    variable_mover mover = {.dataset = dataset,
                            .moves = &file->moves,
                            .offset = plan->sources[target].offset,
                            .item_elements = record_item_elements(plan, dataset),
                            .destinations = destinations_begin(plan, dataset->level),
                            .sorter = {.memory = memory / 4 * 3, .folder = plan->steps_folder},
                            .writer = {.to = &file->arrays[target], .memory = memory / 4}};
    const status outcome = move_elements(plan, &mover);
    destinations_free(&mover.destinations);
    sorter_free(&mover.sorter);
    variable_writer_free(&mover.writer);
    buffer_free(&mover.packed);
    return outcome;
}

const target_kind variable_targets = {.add = add, .write_in_file = write_in_file};
