/* The parts of records that are copied from computed arrays: uneven rows with their offsets, and datasets
 * that do not move with the key but hold its positions or have them along a later axis. */
#include "hdf5/attribute.h"
#include "records/arrays.h"
#include "target/record_steps.h"

static bool cuts_records(const sort_plan *plan) {
    return plan->top < plan->survey.longest;
}

static status add_dataset(sort_plan *plan, const record_dataset *dataset) {
    output_target target = {dataset->data, TARGET_RECREATED, &dataset->data, false};
    for (int axis = 1; cuts_records(plan) && axis < target.layout.extent.dims; axis++)
        if (dataset->other_axes >> axis & 1)
            array_resize(&target.layout, axis, plan->top);
    const target_source source = {.kind = &record_targets,
                                  .timing = COPIED,
                                  .from = &dataset->result,
                                  .context = dataset,
                                  .may_resize = dataset->level && (cuts_records(plan) || plan->spec.concat)};
    return plan_add_target(plan, &target, source, false);
}

static status add_datasets(sort_plan *plan) {
    const record_parts *records = plan->records;
    for (size_t d = 0; records && !plan->spec.describes_result && d < records->dataset_count; d++)
        if (!record_is_column(records->datasets[d]) && !records->datasets[d]->is_variable)
            TRY(add_dataset(plan, records->datasets[d]));
    return STATUS_OK;
}

static status add_offsets(sort_plan *plan) {
    const record_parts *records = plan->records;
    for (size_t l = 0; records && !plan->spec.describes_result && l < records->level_count; l++) {
        const uneven_level *level = records->levels[l];
        const array *origin = &level->offsets.data;
        output_target target = {*origin, TARGET_RECREATED, origin, false};
        array *offsets = pool_alloc(plan->owner, 1, sizeof *offsets);
        TRY_ALLOC(offsets);
        *offsets = level_new_offsets(level);
        array_resize(&target.layout, 0, level_offsets_length(plan, level));
        const target_source source = {.kind = &level_offsets_targets,
                                      .timing = COPIED,
                                      .from = offsets,
                                      .context = level,
                                      .may_resize = cuts_records(plan) || plan->spec.concat};
        TRY(plan_add_target(plan, &target, source, false));
    }
    return STATUS_OK;
}

/* AnnData gives a sparse matrix's shape in an attribute of its group. */
static status mend_shape(hid_t group, const char *name, int axis, uint64_t length) {
    SCOPED_ATTRIBUTE(shape);
    number_format format;
    TRY(attribute_open(group, name, &shape));
    if (shape.count != 2 || number_describe(shape.type, &format))
        return STATUS_OK;
    TRY(attribute_load(name, &shape));
    number_store(&format, (long double)length, shape.values.data + (size_t)axis * format.size);
    H5_WRITE(H5Awrite(shape.id, shape.type, shape.values.data), name);
    return STATUS_OK;
}

/* 10x Genomics gives it in a dataset, with the rows of the offsets last. */
static status mend_shape_dataset(hid_t group, uint64_t length) {
    int64_t sides[2];
    H5_SCOPED shape = H5Dopen2(group, "shape", H5P_DEFAULT);
    H5_WRITE(H5Dread(shape, H5T_NATIVE_INT64, H5S_ALL, H5S_ALL, H5P_DEFAULT, sides), "shape");
    sides[1] = (int64_t)length;
    H5_WRITE(H5Dwrite(shape, H5T_NATIVE_INT64, H5S_ALL, H5S_ALL, H5P_DEFAULT, sides), "shape");
    return STATUS_OK;
}

static status mend_sparse_matrices(const sort_plan *plan, output *file) {
    const record_parts *records = plan->records;
    if (!records || plan->spec.only || !plan_resizes_axis(plan))
        return STATUS_OK;
    for (size_t l = 0; l < records->level_count; l++) {
        const node *offsets = node_resolved(tree_find(plan->tree, records->levels[l]->offsets.path));
        if (!offsets || offsets->place.external || !sparse_is_matrix(offsets->parent))
            continue;
        const node *matrix = offsets->parent, *shape = node_child(matrix, "shape");
        H5_SCOPED group = H5Gopen2(file->id, matrix->place.link, H5P_DEFAULT);
        H5_WRITE(group, matrix->place.path);
        TRY(mend_shape(group, "shape", sparse_major_axis(matrix), plan->out_shape.count[0]));
        TRY(mend_shape(group, "h5sparse_shape", sparse_major_axis(matrix), plan->out_shape.count[0]));
        if (node_child(matrix, "barcodes") && shape && shape->is_integer && shape->dims == 1 &&
            shape->sides[0] == 2)
            TRY(mend_shape_dataset(group, plan->out_shape.count[0]));
    }
    return tree_status(plan->tree);
}

const target_kind record_targets = {.add = add_datasets};
const target_kind level_offsets_targets = {.add = add_offsets, .finish_layout = mend_sparse_matrices};
