/* Lays out what several matches write: each does its own, and sees the output as if it had only its targets.
 */
#include "hdf5/attribute.h"
#include "target/merged.h"
#include "target/target.h"

static status view_output(pool *scope, const merged_part *part, const output *file, output *view) {
    *view = (output){.id = file->id,
                     .bytes = file->bytes,
                     .moves = file->moves,
                     .left = file->left,
                     .array_count = part->plan->target_count};
    TRY_ALLOC(view->arrays = pool_alloc(scope, view->array_count, sizeof *view->arrays));
    for (size_t t = 0; t < view->array_count; t++)
        view->arrays[t] = file->arrays[part->places[t]];
    return STATUS_OK;
}

/* They were created as new datasets. */
static status copy_foreign_attributes(const sort_plan *plan, const output *view) {
    for (size_t t = 0; t < plan->target_count; t++) {
        const text_list *dropped = &plan->edits[t].dropped_attributes;
        if (plan->targets[t].fate != TARGET_KEPT && plan->targets[t].fate != TARGET_RECREATED)
            continue;
        TRY(attributes_copy(plan->targets[t].origin->dataset, view->arrays[t].dataset, false,
                            (const char *[]){STAMP_ATTRIBUTE, NULL}));
        for (size_t i = 0; i < dropped->count; i++)
            TRY(attribute_set_text(view->arrays[t].dataset, dropped->items[i], NULL));
    }
    return STATUS_OK;
}

/* By its stamp, verify knows a match from what was passed over. */
static status mark_targets(const merged_part *part, const output *view, const char *stamp) {
    H5_LOCKED;
    TRY(part->is_foreign ? copy_foreign_attributes(part->plan, view) : STATUS_OK);
    const char *path = view->arrays[part->plan->stamped_target].place.path;
    H5_SCOPED stamped = H5Oopen(view->id, path, H5P_DEFAULT);
    H5_WRITE(stamped, path);
    return attribute_set_text(stamped, STAMP_ATTRIBUTE, stamp);
}

static status write_part(const merged_part *part, const output *file, const char *stamp) {
    SCOPED_POOL(scope);
    sort_plan plan = *part->plan;
    output view;
    plan.kept_groups = part->kept_groups;
    plan.removed = (node_list){0};
    plan.attribute_edits = (edit_list){0};
    TRY(view_output(&scope, part, file, &view));
    TRY(mark_targets(part, &view, stamp));
    const status outcome = targets_lay_out_some(&plan, part->is_first, &view);
    pool_free(&view.handles);
    return outcome;
}

static status read_stamp(pool *scope, const sort_plan *whole, const output *file, const char **stamp) {
    H5_LOCKED;
    const char *path = whole->targets[whole->stamped_target].layout.place.path;
    H5_SCOPED stamped = H5Oopen(file->id, path, H5P_DEFAULT);
    H5_WRITE(stamped, path);
    return attribute_text(scope, stamped, STAMP_ATTRIBUTE, stamp);
}

status merged_lay_out(const sort_plan *whole, output *file) {
    SCOPED_POOL(scope);
    const merged_plans *merged = whole->merged;
    const char *stamp;
    TRY(read_stamp(&scope, whole, file, &stamp));
    for (const merged_part *part = merged->parts; part < merged->parts + merged->count; part++)
        TRY(write_part(part, file, stamp));
    H5_LOCKED;
    TRY(attribute_targets.finish_layout(whole, file));
    return removed_targets.finish_layout(whole, file);
}
