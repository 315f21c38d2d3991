/* No targets, but taking out of the output what came with the copy of the input and would be false there. */
#include "hdf5/attribute.h"
#include "hdf5/dimension.h"
#include "target/target.h"

/* netCDF's programs expect no holes among the dimensions' numbers, so the last new scale takes the free one.
 */
static status reuse_number(const sort_plan *plan, output *file, int free_number) {
    hid_t last = H5I_INVALID_HID;
    int highest = free_number;
    for (size_t t = 0; free_number >= 0 && t < plan->target_count; t++) {
        int number = -1;
        if (plan->edits[t].is_new_scale)
            TRY(dimension_number(file->arrays[t].dataset, &number));
        last = number > highest ? file->arrays[t].dataset : last;
        highest = number > highest ? number : highest;
    }
    if (last < 0)
        return STATUS_OK;
    TRY(attribute_set_text(last, "_Netcdf4Dimid", NULL));
    return dimension_set_number(last, free_number);
}

static status remove_dataset(const sort_plan *plan, output *file, const node *dataset) {
    SCOPED_POOL(scope);
    input view = input_view(plan->input, &scope);
    array data;
    int number = -1;
    TRY(array_open(&view, &dataset->place, &data));
    if (array_is_scale(&data))
        TRY(dimension_number(data.dataset, &number));
    /* Its scales may have been replaced, so the output's copy knows them best. */
    H5_SCOPED copy = data.place.external ? H5I_INVALID_HID : H5Dopen2(file->id, data.place.link, H5P_DEFAULT);
    data.dataset = copy;
    TRY(output_remove_dataset(file, plan->input, &data));
    return reuse_number(plan, file, number);
}

/* Each part of a split is repacked anyway. */
static status skip_freeing(output *file, node *removed) {
    node_list all = node_descendants(removed);
    node_list_add(&all, removed);
    for (size_t i = 0; i < all.count; i++)
        if (all.items[i]->dims > 0 && node_is_hard_link(all.items[i]) && !all.items[i]->place.external)
            TRY(output_skip_freeing(file, all.items[i]->place.link));
    return STATUS_OK;
}

/* A scale goes after the datasets that use it. */
static status finish_layout(const sort_plan *plan, output *file) {
    for (size_t i = 0; plan->spec.split && i < plan->removed.count; i++)
        TRY(skip_freeing(file, plan->removed.items[i]));
    for (int scales = 0; scales < 2; scales++)
        for (size_t i = 0; i < plan->removed.count; i++) {
            const node *item = plan->removed.items[i];
            bool is_within_another = false;
            for (const node *above = item->parent; above; above = above->parent)
                is_within_another |= node_list_has(&plan->removed, above);
            if (!is_within_another && node_says(item, "CLASS", "DIMENSION_SCALE") == scales)
                TRY(node_is_dataset(item) ? remove_dataset(plan, file, item)
                                          : output_remove_group(file, item->place.link));
        }
    return STATUS_OK;
}

static status add(sort_plan *plan) {
    (void)plan;
    return STATUS_OK;
}

const target_kind removed_targets = {.add = add, .finish_layout = finish_layout};
