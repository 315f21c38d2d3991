#include "target/concat_outputs.h"

#include "formats/describing.h"
#include "plan/moves/neighbours.h"
#include "records/destinations.h"
#include "target/target.h"

status concat_cut_at_inputs(sort_plan *plan) {
    const concat_inputs *inputs = plan->input->joined;
    const size_t count = inputs->paths.count;
    plan->is_divided = true;
    plan->cuts = (table_cuts){count, .bounds = pool_alloc(plan->owner, count + 1, sizeof(uint64_t))};
    TRY_ALLOC(plan->cuts.bounds);
    for (size_t i = 0; i < count; i++)
        plan->cuts.bounds[i + 1] = inputs->parts[i].start + inputs->parts[i].length;
    return STATUS_OK;
}

typedef struct variable_copy {
    const move_list *moves;
    variable_writer writer;
    buffer packed;
} variable_copy;

static status copy_element(void *context, uint64_t element, const char *value) {
    (void)element;
    variable_copy *copy = context;
    size_t size = 0;
    TRY(variable_pack(copy->writer.to->type, copy->moves, value, &copy->packed, &size));
    return variable_write(&copy->writer, copy->packed.data, size);
}

static status copy_elements(const sort_plan *plan, const array *from, variable_copy *copy) {
    const uint64_t item_elements = product(from->extent.count, plan->shape.dims, from->extent.dims);
    TRY(record_scan(plan, from, item_elements, element_share(from, 0, 1), copy_element, copy));
    return variable_flush(&copy->writer);
}

status concat_copy_variable(const sort_plan *plan, size_t target, output *file) {
    variable_copy copy = {.moves = &file->moves,
                          .writer = {.to = &file->arrays[target],

                                     .memory = records_writer_bytes(plan)}};
    const status outcome = copy_elements(plan, plan->sources[target].from, &copy);
    variable_writer_free(&copy.writer);
    buffer_free(&copy.packed);
    return outcome;
}

static bool sorts_within(const sort_plan *plan, const char *group) {
    for (size_t t = 0; t < plan->target_count; t++)
        if (normal_path_is_within(plan->targets[t].layout.place.path, group))
            return true;
    return false;
}

static status clear_counts(const sort_plan *whole, const node *header, const char *name, output *file) {
    const node_attribute *counts = node_find_attribute(header, name);
    for (size_t type = 0; counts && counts->is_number && type < counts->count; type++) {
        const char *group = tree_format(header->tree, "/PartType%zu", type);
        const attribute_edit zero = {EDIT_INTEGER, .output_path = header->place.path, .name = name,
                                     .element = type};
        if (!sorts_within(whole, group))
            TRY(attribute_edit_apply(file->id, &zero));
    }
    return STATUS_OK;
}

status concat_copy_header(const sort_plan *whole, const input *file, output *empty) {
    static const char *const counts[] = {"NumPart_ThisFile", "NumPart_Total", "NumPart_Total_HighWord",
                                         "TotalNumberOfParticles"};
    H5_LOCKED;
    node_tree *tree;
    TRY(tree_open(file, &tree));
    const node_list header =
        plan_leaves_all(whole) ? (node_list){0} : describing_header(tree_find(tree, "/"));
    for (size_t i = 0; i < header.count; i++) {
        const char *path = header.items[i]->place.path;
        H5_WRITE(H5Ocopy(file->id, path, empty->id, path, H5P_DEFAULT, H5P_DEFAULT), path);
        for (size_t c = 0; c < sizeof counts / sizeof *counts; c++)
            TRY(clear_counts(whole, header.items[i], counts[c], empty));
    }
    return tree_status(tree);
}
