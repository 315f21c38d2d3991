/* With --quantiles, each --group-by column is replaced by its groups' labels. A computed one is added. */
#include <math.h>

#include "hdf5/variable.h"
#include "plan/keys/computed.h"
#include "plan/moves/neighbours.h"
#include "plan/rows/categories.h"
#include "plan/rows/offsets.h"
#include "target/frame_summary.h"
#include "target/record_steps.h"

enum { BLOCK_BYTES = 256 << 10 };

typedef struct group_values {
    array values;
    const sort_plan *plan;
    const array *column;
    const selection *by;
    /* Where codes are replaced by what they stand for: that list, and its labels after that of the gaps. */
    selection categories;
    char *labels;
} group_values;

static status show_value(const group_values *source, const char *item, char *label) {
    const size_t size = source->values.element_size;
    const char *value = item + source->by->offset;
    if (source->labels) {
        const ordinal code = number_ordinal(&source->by->format, value);
        if (code < -1 || code >= (ordinal)source->categories.data.extent.count[0])
            return fail(STATUS_BAD_INPUT, "%s has a code that is none of the categories in %s",
                        source->by->path, source->categories.path);
        value = source->labels + (size_t)(code + 1) * size;
    }
    memcpy(label, value, size);
    return STATUS_OK;
}

/* Rows that begin near one another share a read. */
static status pick_values(const array *self, const box *part, char *data, chunk_space *chunks) {
    const group_values *source = self->compute_context;
    const array *from = source->column;
    const uint64_t rows = part->count[0];
    const size_t item_size = product(from->extent.count, 1, from->extent.dims) * from->element_size;
    const uint64_t block = round_up(divide_up(BLOCK_BYTES, item_size), max_u64(1, from->chunk[0]));
    SCOPED_OFFSETS_READER(reader);
    TRY(buffer_reserve(&reader.ends, rows * sizeof(int64_t)));
    const uint64_t *starts = (const uint64_t *)reader.ends.data;
    TRY(offsets_read(&source->plan->offsets, part->start[0], rows, (int64_t *)starts, &reader.stored,
                     chunks));
    for (uint64_t r = 0, end = 0; r < rows;) {
        const uint64_t first = starts[r];
        while (end < rows && starts[end] / block == first / block)
            end++;
        const box items = box_complete(&(box){1, {first}, {starts[end - 1] - first + 1}}, &from->extent);
        TRY(stop_check());
        TRY(buffer_reserve(&reader.stored, items.count[0] * item_size));
        TRY(array_read(from, &items, reader.stored.data, chunks));
        for (; r < end; r++)
            TRY(show_value(source, reader.stored.data + (starts[r] - first) * item_size,
                           data + r * self->element_size));
    }
    return STATUS_OK;
}

static bool is_member(const selection *by) {
    return by->data.type->class == TYPE_COMPOUND;
}

static bool is_written(const sort_plan *plan, const char *path) {
    for (size_t t = 0; t < plan->target_count; t++)
        if (strcmp(plan->targets[t].layout.place.path, path) == 0)
            return true;
    return false;
}

static bool replaces_dataset(const sort_plan *plan, const selection *by) {
    return !computed_of(&by->data) && !frame_summary_takes(plan, by) &&
           (is_member(by) || plan->spec.older || strcmp(by->path, by->data.place.path) == 0);
}

/* The others stand beside what they are made from: x[2] gives x_2, and year(t) gives year. */
static status place_beside(sort_plan *plan, const selection *by, location *place) {
    const computed *call = computed_of(&by->data);
    const char *beside = call ? call->reads->data.place.path : by->data.place.path;
    const char *wanted =
        call ? pool_format(plan->owner, "%.*s%s", (int)(path_name(beside) - beside), beside, call->name)
             : pool_format(plan->owner, "%s_%zu", beside, by->offset / by->type->size);
    const char *path;
    TRY(scales_find_free_path(plan, wanted, &path));
    return input_locate(plan->input, path, place);
}

/* `shown` has the labels' type. */
static status describe_labels(sort_plan *plan, const selection *by, const selection *shown,
                              const array *origin, output_target *target) {
    *target = (output_target){*origin, TARGET_RECREATED, origin, false};
    array *layout = &target->layout;
    if (frame_summary_takes(plan, by)) {
        TRY(frame_summary_place(plan, by, shown, target));
    } else if (!replaces_dataset(plan, by)) {
        target->fate = TARGET_ADDED;
        TRY(place_beside(plan, by, &layout->place));
    } else if (is_member(by)) {
        TRY(target_name_member(plan, by, target));
    }
    layout->extent = (box){1, {0}, {plan->survey.rows}};
    layout->max_sides[0] = plan->survey.rows;
    layout->type = by->type;
    layout->element_size = by->type->size;
    layout->fill =
        origin->fill && !computed_of(&by->data) ? origin->fill + by->offset % origin->element_size : NULL;
    return STATUS_OK;
}

/* Only an attribute can tell which number marks the group of the gaps. */
static status mark_gap(sort_plan *plan, const array *layout) {
    edit_list *edits = &plan->attribute_edits;
    TRY(POOL_EXTEND(plan->owner, edits->items, edits->count));
    edits->items[edits->count++] = (attribute_edit){EDIT_ELEMENT, .output_path = layout->place.path,
                                                    .name = "_FillValue", .text = layout->fill};
    return STATUS_OK;
}

static status take_category(void *context, uint64_t code, const char *element) {
    const group_values *source = context;
    const selection *list = &source->categories;
    const datatype *type = source->values.type;
    char *label = source->labels + (code + 1) * type->size;
    if (type->is_number)
        number_store(&type->number, number_load(&list->format, element + list->offset), label);
    else
        memcpy(label, element + list->offset, type->size);
    return STATUS_OK;
}

/* Integers and bools get 64 bits, to have room for a gap. That of strings is an empty one. */
static status hold_categories(sort_plan *plan, group_values *source) {
    const selection *list = &source->categories;
    const bool is_whole = list->type->is_number && list->type->class != TYPE_FLOAT;
    array *layout = &source->values;
    const datatype *type = layout->type =
        is_whole && list->type->size < sizeof(int64_t) ? standard_type("int64") : list->type;
    layout->element_size = type->size;
    TRY_ALLOC(layout->fill = source->labels =
                  pool_alloc(plan->owner, list->data.extent.count[0] + 1, type->size));
    if (type->is_number) {
        const long double gap =
            type->number.kind == NUMBER_SIGNED ? (long double)INT64_MIN : (long double)UINT64_MAX;
        number_store(&type->number, is_whole ? gap : NAN, source->labels);
        TRY(mark_gap(plan, layout));
    }
    return variable_scan(&list->data, take_category, source);
}

/* AnnData's codes stay beside their categories, and its reader shows those. pandas' would not. */
static status add_values(sort_plan *plan, const group_label *label, const array *origin) {
    const selection *by = &label->value;
    group_values *source = pool_alloc(plan->owner, 1, sizeof *source);
    TRY_ALLOC(source);
    *source =
        (group_values){.plan = plan, .column = groups_lie_apart(plan) ? &label->sorted : &by->data, .by = by};
    if (frame_summary_takes(plan, by))
        TRY(categories_select(plan, by, plan->owner, &source->categories));
    const bool has_codes = source->categories.path && !type_is_variable(source->categories.type);
    output_target target;
    TRY(describe_labels(plan, by, has_codes ? &source->categories : by, origin, &target));
    if (is_written(plan, target.layout.place.path))
        return STATUS_OK;
    source->values = target.layout;
    if (has_codes)
        TRY(hold_categories(plan, source));
    target.layout = source->values;
    source->values.compute = pick_values;
    source->values.compute_context = source;
    return plan_add_target(
        plan, &target,
        (target_source){.kind = &group_value_targets, .timing = COPIED, .from = &source->values}, true);
}

/* They move as the strings of any table do, but only the first record of each group is kept. */
static status add_variable_values(sort_plan *plan, const selection *by, const array *origin) {
    output_target target;
    plan_step *inverse;
    TRY(describe_labels(plan, by, by, origin, &target));
    if (is_written(plan, target.layout.place.path))
        return STATUS_OK;
    if (!plan->records->new_positions.compute)
        TRY(groups_add_positions(plan, &inverse));
    record_dataset *dataset = pool_alloc(plan->owner, 1, sizeof *dataset);
    TRY_ALLOC(dataset);
    *dataset = (record_dataset){.data = *origin, .moves = true, .is_variable = true};
    const target_source source = {
        .kind = &variable_targets, .timing = AT_LAYOUT, .offset = by->offset, .context = dataset};
    return plan_add_target(plan, &target, source, true);
}

/* The dataset as a column of variable-length strings has it, if there is one in it. */
static const array *find_variable(const sort_plan *plan, const array *data) {
    const group_order *groups = &plan->records->groups;
    for (const group_label *by = groups->labels; by < groups->labels + groups->label_count; by++)
        if (location_same(&by->value.data.place, &data->place) && type_is_variable_string(by->value.type))
            return &by->value.data;
    return NULL;
}

/* The members of one compound must stand together in the list of targets. */
static status add_labels_in(sort_plan *plan, const array *data, bool at_layout) {
    const array *variable = find_variable(plan, data);
    const size_t before = plan->target_count;
    const group_order *groups = &plan->records->groups;
    for (const group_label *by = groups->labels; by < groups->labels + groups->label_count; by++)
        if ((variable != NULL) == at_layout && replaces_dataset(plan, &by->value) &&
            location_same(&by->value.data.place, &data->place))
            TRY(variable ? add_variable_values(plan, &by->value, variable) : add_values(plan, by, data));
    if (plan->target_count == before || plan->spec.only || plan->spec.older ||
        location_same(&data->place, &plan->keys[0].value.data.place))
        return STATUS_OK;
    const dimension along = formats_dimension(node_resolved(plan_find(plan, &data->place)), 0);
    if (along.home)
        return fail(STATUS_BAD_INPUT,
                    "--quantiles replaces %s by a label for each group, but its format's reader expects the "
                    "%s; add --only",
                    data->place.path, along.name);
    return plan->targets[before].fate == TARGET_MEMBER
               ? plan_warn(plan, "the labels of the groups replace all of %s", data->place.path)
               : STATUS_OK;
}

/* Such labels are stored like the key. */
static status add_new_labels(sort_plan *plan, const group_label *label) {
    const computed *call = computed_of(&label->value.data);
    if (type_is_variable_string(label->value.type))
        return fail(STATUS_BAD_INPUT, "--quantiles cannot label its groups by %s, a component of strings",
                    label->value.path);
    TRY(add_values(plan, label, call ? &plan->keys[0].value.data : &label->value.data));
    if (!call || call->result.meaning.gap_count == 0)
        return STATUS_OK;
    array *layout = &plan->targets[plan->target_count - 1].layout;
    char *gap = pool_alloc(plan->owner, 1, layout->element_size);
    TRY_ALLOC(layout->fill = gap);
    number_store(&label->value.format, call->result.meaning.gaps[0], gap);
    return mark_gap(plan, layout);
}

static bool has_labels(const sort_plan *plan) {
    return plan->spec.quantiles.count && plan->uneven && !plan->spec.describes_result;
}

/* Release 1.1 wrote labels only beside split quantiles, or where the output had no room for the column. */
static bool older_wrote(const sort_plan *plan, const selection *by) {
    return (plan->spec.only || plan->spec.concat) && !is_member(by) &&
           !location_same(&by->data.place, &plan->keys[0].value.data.place);
}

static status add(sort_plan *plan) {
    if (!has_labels(plan))
        return STATUS_OK;
    if (plan->targets[plan->stamped_target].fate == TARGET_MEMBER)
        TRY(add_labels_in(plan, &plan->columns[plan->keys[0].column].data, false));
    const group_order *groups = &plan->records->groups;
    for (const group_label *by = groups->labels; by < groups->labels + groups->label_count; by++)
        if (!replaces_dataset(plan, &by->value))
            TRY(add_new_labels(plan, by));
        else if (!plan->spec.older || older_wrote(plan, &by->value))
            TRY(add_labels_in(plan, &by->value.data, false));
    return STATUS_OK;
}

static status add_variable(sort_plan *plan) {
    for (size_t l = 0; has_labels(plan) && !plan->spec.older && l < plan->records->groups.label_count; l++)
        TRY(add_labels_in(plan, &plan->records->groups.labels[l].value.data, true));
    return STATUS_OK;
}

bool group_labels_are_variable(const sort_plan *plan, const array *data) {
    return has_labels(plan) && !plan->spec.older && find_variable(plan, data);
}

bool target_holds_labels(const sort_plan *plan, size_t target) {
    const target_kind *kind = plan->sources[target].kind;
    return kind == &group_value_targets || (kind == &variable_targets && plan->spec.quantiles.count);
}

const target_kind group_value_targets = {.add = add};
const target_kind variable_group_value_targets = {.add = add_variable};
