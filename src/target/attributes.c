/* No datasets, but the attributes that a format needs changed once its data has moved. */
#include "hdf5/attribute.h"
#include "target/target.h"

static status add(sort_plan *plan) {
    return plan->spec.describes_result || plan->spec.write_ranks ? STATUS_OK
                                                                 : plan_find_stale_attributes(plan);
}

/* --only writes a dataset under the name that it was asked for by, which may have been a soft link. */
static const char *output_path(const sort_plan *plan, const attribute_edit *edit) {
    for (size_t c = 0; plan->spec.only && c < plan->column_count; c++)
        if (strcmp(plan->columns[c].data.place.link, edit->path) == 0)
            return plan->columns[c].data.place.path;
    return edit->path;
}

static status finish_layout(const sort_plan *plan, output *file) {
    const edit_list *edits = &plan->attribute_edits;
    for (size_t i = 0; i < edits->count; i++) {
        const attribute_edit *edit = &edits->items[i];
        H5_SCOPED holder = H5Oopen(file->id, output_path(plan, edit), H5P_DEFAULT);
        H5_WRITE(holder, edit->path);
        TRY(attribute_set_integer(holder, edit->name, edit->element, edit->value));
    }
    return STATUS_OK;
}

const target_kind attribute_targets = {.add = add, .finish_layout = finish_layout};
