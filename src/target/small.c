/* Datasets of a number or two, which are written whole: a scalar that holds a position, since a pass needs an
 * axis to cut, and the shape that 10x Genomics stores beside a sparse matrix. */
#include "plan/moves/neighbours.h"
#include "plan/moves/pruning.h"
#include "target/target.h"

static status add_target(sort_plan *plan, const array *origin, const array *from,
                         const record_dataset *dataset) {
    return plan_add_target(
        plan, &(output_target){*origin, TARGET_RECREATED, origin, false},
        (target_source){.kind = &small_targets, .timing = AT_LAYOUT, .from = from, .context = dataset},
        false);
}

typedef struct matrix_shape {
    selection stored;
    size_t axis;
    uint64_t length;
    array mended;
} matrix_shape;

static status mend_shape(const array *self, const box *part, char *data, chunk_space *space) {
    const matrix_shape *shape = self->compute_context;
    TRY(array_read(&shape->stored.data, part, data, space));
    number_store(&shape->stored.format, (long double)shape->length, data + shape->axis * self->element_size);
    return STATUS_OK;
}

/* It has the number of features, and then that of barcodes. */
static status add_shape(sort_plan *plan, const array *indptr, size_t axis) {
    const node *offsets = node_resolved(plan_find(plan, &indptr->place));
    const node *stored = node_sibling(offsets, "shape");
    if (!node_is_named(offsets, "indptr") || !stored || !stored->is_integer || stored->dims != 1 ||
        stored->sides[0] != 2 || !node_sibling(offsets, "barcodes") || !sparse_is_matrix(offsets->parent) ||
        plan_moves(plan, &stored->place))
        return tree_status(plan->tree);
    matrix_shape *shape = pool_alloc(plan->owner, 1, sizeof *shape);
    TRY_ALLOC(shape);
    TRY(select_number(plan->input, stored->place.path, &shape->stored));
    shape->axis = axis;
    shape->length = plan->out_shape.count[0];
    shape->mended = shape->stored.data;
    shape->mended.compute = mend_shape;
    shape->mended.compute_context = shape;
    return add_target(plan, &shape->stored.data, &shape->mended, NULL);
}

status small_cut_shape(sort_plan *part, size_t target) {
    matrix_shape *shape = pool_alloc(part->owner, 1, sizeof *shape);
    TRY_ALLOC(shape);
    *shape = *(const matrix_shape *)part->sources[target].from->compute_context;
    shape->length = part->out_shape.count[0];
    shape->mended.compute_context = shape;
    part->sources[target].from = &shape->mended;
    return STATUS_OK;
}

/* A format's reader would take any number in its place for another record, and does without it. */
static status add_position(sort_plan *plan, record_dataset *dataset) {
    const char *path = dataset->data.place.path;
    dataset->is_optional = (plan->top < plan->survey.longest || plan->spec.split) && !plan->spec.is_match &&
                           !plan_leaves_all(plan) && dataset->remapped_count == 1 &&
                           dataset->remapped->meaning.gap_count == 0 &&
                           formats_positions(plan_find(plan, &dataset->data.place)).name;
    if (dataset->is_optional)
        TRY(plan_warn(plan, "%s points at one record, and is omitted from an output that lacks that record",
                      path));
    return add_target(plan, &dataset->data, &dataset->result, dataset);
}

/* The position of a record that is cut reads as the number of those that are kept. */
static status points_at_nothing(const sort_plan *plan, const target_source *source, bool *is_cut) {
    const record_dataset *dataset = source->context;
    char stored[sizeof(uint64_t)];
    *is_cut = source->kind == &small_targets && dataset && dataset->is_optional;
    if (!*is_cut)
        return STATUS_OK;
    TRY(array_read(source->from, &source->from->extent, stored, NULL));
    const ordinal position = number_ordinal(&dataset->remapped->value.format, stored);
    *is_cut = position < 0 || position >= (ordinal)records_kept(plan);
    return STATUS_OK;
}

/* The parts of a split share their lists, so those that change are made anew. */
static status omit_target(sort_plan *plan, size_t t) {
    const node_list removed = plan->removed;
    plan->removed = (node_list){0};
    for (size_t i = 0; i < removed.count; i++)
        node_list_add(&plan->removed, removed.items[i]);
    if (!plan->spec.only)
        node_list_add(&plan->removed, plan_find(plan, &plan->targets[t].origin->place));
    const size_t later = --plan->target_count - t;
    target_edits *edits = pool_alloc(plan->owner, plan->target_count + 1, sizeof *edits);
    TRY_ALLOC(edits);
    memcpy(mempcpy(edits, plan->edits, t * sizeof *edits), plan->edits + t + 1, later * sizeof *edits);
    plan->edits = edits;
    memmove(plan->targets + t, plan->targets + t + 1, later * sizeof *plan->targets);
    memmove(plan->sources + t, plan->sources + t + 1, later * sizeof *plan->sources);
    return tree_status(plan->tree);
}

status small_omit_cut_positions(sort_plan *plan) {
    H5_LOCKED;
    for (size_t t = plan->target_count; t-- > plan->data_target_count;) {
        bool is_cut;
        TRY(points_at_nothing(plan, &plan->sources[t], &is_cut));
        TRY(is_cut ? omit_target(plan, t) : STATUS_OK);
    }
    return STATUS_OK;
}

static status add(sort_plan *plan) {
    const record_plan *records = plan->records;
    if (!records || plan->spec.describes_result)
        return STATUS_OK;
    for (size_t d = 0; d < records->dataset_count; d++)
        if (records->datasets[d]->data.extent.dims == 0)
            TRY(add_position(plan, records->datasets[d]));
    const bool is_joined = plan->input->substitutes && plan->input->stored_length != plan->shape.count[0] &&
                           !plan->is_divided && !plan->spec.older;
    for (size_t t = 0, count = plan->target_count;
         (plan_resizes_axis(plan) || is_joined || plan->spec.split) && t < count; t++)
        if (plan->sources[t].is_offsets ||
            (plan->sources[t].kind == &rewritten_targets && plan->targets[t].fate != TARGET_ADDED))
            TRY(add_shape(plan, plan->targets[t].origin, 1));
    for (size_t l = 0; l < records->pruned_count; l++)
        if (records->pruned[l]->offsets.path && !records->pruned[l]->level)
            TRY(add_shape(plan, &records->pruned[l]->offsets.data, 0));
    return STATUS_OK;
}

static status write_whole(const sort_plan *plan, size_t target, const array *to) {
    SCOPED_BUFFER(values);
    __attribute__((cleanup(chunk_space_free))) chunk_space chunks = {0};
    const array *from = plan->sources[target].from;
    TRY(buffer_reserve(&values, array_bytes(from)));
    TRY(array_read(from, &from->extent, values.data, &chunks));
    H5_LOCKED;
    H5_WRITE(H5Dwrite(to->dataset, h5_type(to->type), H5S_ALL, H5S_ALL, H5P_DEFAULT, values.data),
             to->place.path);
    return STATUS_OK;
}

const target_kind small_targets = {.add = add, .write_whole = write_whole};
