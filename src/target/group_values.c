/* With --quantiles, a --group-by column gets one value for each row, where the output would otherwise lack
 * it: under --only, and when --to-soa splits the compound that holds it. */
#include "plan/offsets.h"
#include "target/target.h"

enum { BLOCK_BYTES = 256 << 10 };

typedef struct group_values {
    array values;
    const sort_plan *plan;
    const array *column;
    size_t offset; /* of a value in the column's items */
} group_values;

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
            memcpy(data + r * self->element_size,
                   reader.stored.data + (starts[r] - first) * item_size + source->offset, self->element_size);
    }
    return STATUS_OK;
}

static status add_values(sort_plan *plan, const selection *by, const array *origin, bool as_member) {
    if (H5Tis_variable_str(by->type) > 0)
        return plan_warn(
            plan, "the output will not name its groups, since the strings of %s are of variable length",
            by->path);
    output_target target = {*origin, TARGET_RECREATED, origin, false};
    array *layout = &target.layout;
    if (as_member)
        TRY(target_name_member(plan, by, &target));
    for (size_t t = 0; t < plan->target_count; t++)
        if (strcmp(plan->targets[t].layout.place.path, layout->place.path) == 0)
            return STATUS_OK;
    layout->extent = (box){1, {0}, {plan->survey.rows}};
    layout->max_sides[0] = plan->survey.rows;
    layout->type = by->type;
    layout->element_size = H5Tget_size(by->type);
    layout->fill = origin->fill ? origin->fill + by->offset % origin->element_size : NULL;
    group_values *source = pool_alloc(plan->owner, 1, sizeof *source);
    TRY_ALLOC(source);
    *source = (group_values){*layout, plan, origin, by->offset};
    source->values.compute = pick_values;
    source->values.compute_context = source;
    return plan_add_target(
        plan, &target,
        (target_source){.kind = &group_value_targets, .timing = COPIED, .from = &source->values}, true);
}

static status add(sort_plan *plan) {
    if (!plan->spec.quantiles.count || plan->spec.describes_result)
        return STATUS_OK;
    const array *keys = &plan->columns[plan->keys[0].column].data;
    /* One group's members must stand together in the list of targets, so the key's compound goes first. */
    const bool split = plan->targets[plan->stamped_target].fate == TARGET_MEMBER;
    for (size_t g = 0; split && g < plan->group_by_count; g++)
        if (location_same(&plan->group_by[g].value.data.place, &keys->place))
            TRY(add_values(plan, &plan->group_by[g].value, keys, true));
    /* The one output of --concat has no room for the whole column either. */
    for (size_t g = 0; (plan->spec.only || plan->spec.concat) && g < plan->group_by_count; g++) {
        const selection *by = &plan->group_by[g].value;
        if (!location_same(&by->data.place, &keys->place) && H5Tget_class(by->data.type) != H5T_COMPOUND)
            TRY(add_values(plan, by, &by->data, false));
    }
    return STATUS_OK;
}

const target_kind group_value_targets = {.add = add};
