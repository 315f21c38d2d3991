/* The targets whose axes or attributes differ from their origins', and the scales that they need. */
#include "hdf5/attribute.h"
#include "hdf5/dimension.h"
#include "hdf5/output.h"
#include "hdf5/relink.h"

static status detach_all(pool *scope, hid_t file, const array *origin) {
    /* Touching a virtual dataset's shape would open the files behind it for writing. */
    if (origin->place.external || origin->storage == STORAGE_VIRTUAL)
        return STATUS_OK;
    H5_SCOPED dataset = H5Dopen2(file, origin->place.link, H5P_DEFAULT);
    H5_WRITE(dataset, origin->place.path);
    for (int axis = 0; axis < origin->extent.dims; axis++) {
        scale_list scales;
        TRY(array_scales(scope, origin, axis, &scales));
        for (size_t i = 0; i < scales.count; i++)
            TRY(scale_detach(dataset, scales.addresses[i], axis));
    }
    return STATUS_OK;
}

status output_begin_edits(const output_design *design, output *file) {
    for (size_t t = 0; design->original && design->edits && t < design->target_count; t++) {
        const output_target *target = &design->targets[t];
        if (design->edits[t].axes && (target->fate == TARGET_KEPT || target->fate == TARGET_RECREATED))
            TRY(detach_all(&file->handles, file->id, target->origin));
    }
    return STATUS_OK;
}

static status drop_attribute(hid_t dataset, const char *name) {
    return attribute_set_text(dataset, name, NULL);
}

static status set_axes(const target_axis *axes, int count, hid_t dataset) {
    TRY(drop_attribute(dataset, "DIMENSION_LIST"));
    TRY(drop_attribute(dataset, "DIMENSION_LABELS"));
    TRY(drop_attribute(dataset, "_Netcdf4Coordinates"));
    for (int axis = 0; axis < count; axis++) {
        for (size_t i = 0; i < axes[axis].scales.count; i++)
            TRY(dimension_attach(dataset, axis, axes[axis].scales.items[i]));
        if (*axes[axis].label)
            TRY(dimension_set_label(dataset, axis, axes[axis].label));
    }
    return STATUS_OK;
}

static status find_highest_number(const input *original, int *highest) {
    SCOPED_POOL(scope);
    input view = input_view(original, &scope);
    text_list paths;
    TRY(input_list_datasets(&view, &paths));
    *highest = -1;
    for (size_t i = 0; i < paths.count; i++) {
        H5_SCOPED dataset = h5_open(original->id, paths.items[i]);
        int number = -1;
        TRY(dataset < 0 ? h5_tolerate_failure(paths.items[i]) : dimension_number(dataset, &number));
        *highest = number > *highest ? number : *highest;
    }
    return STATUS_OK;
}

/* netCDF would give a scale without a number one that a later group may already use. */
static status number_new_scales(const output_design *design, output *file) {
    int highest = -1;
    for (size_t t = 0; t < design->target_count; t++) {
        if (!design->edits[t].is_new_scale)
            continue;
        if (highest < 0)
            TRY(find_highest_number(design->original, &highest));
        if (highest >= 0)
            TRY(dimension_set_number(file->arrays[t].dataset, ++highest));
    }
    return STATUS_OK;
}

/* A scale in a file that has only some of the input's, with the number that it had there. */
typedef struct numbered_scale {
    const array *origin; /* or NULL */
    const char *path;
    int old_number;
} numbered_scale;

static status renumber(const numbered_scale *scales, int count, int n, hid_t file) {
    H5_SCOPED scale = H5Oopen(file, scales[n].path, H5P_DEFAULT);
    H5_WRITE(scale, scales[n].path);
    TRY(dimension_set_number(scale, n));
    const array *origin = scales[n].origin;
    if (!origin || origin->extent.dims < 2)
        return STATUS_OK;
    int numbers[MAX_DIMS];
    TRY(dimension_axis_numbers(origin, numbers));
    for (int axis = 0; axis < origin->extent.dims; axis++) {
        int found = 0;
        while (found < count && (numbers[axis] < 0 || scales[found].old_number != numbers[axis]))
            found++;
        if (found == count)
            return STATUS_OK;
        numbers[axis] = found;
    }
    return dimension_set_axis_numbers(scale, numbers, origin->extent.dims);
}

/* netCDF's programs expect a file's dimensions to be numbered from 0, without holes. */
static status number_all_scales(const output_design *design, output *file) {
    numbered_scale *scales =
        pool_alloc(&file->handles, design->kept_count + design->target_count, sizeof *scales);
    TRY_ALLOC(scales);
    int count = 0;
    for (size_t i = 0; i < design->kept_count; i++)
        if (array_is_scale(&design->kept[i].data))
            scales[count++] = (numbered_scale){&design->kept[i].data, design->kept[i].path, -1};
    for (size_t t = 0; t < design->target_count; t++)
        if (array_is_scale(&file->arrays[t]))
            scales[count++] =
                (numbered_scale){design->targets[t].origin, design->targets[t].layout.place.path, -1};
    bool any = false;
    for (numbered_scale *scale = scales; scale && scale < scales + count; scale++) {
        if (scale->origin)
            TRY(dimension_number(scale->origin->dataset, &scale->old_number));
        any |= scale->old_number >= 0;
    }
    for (int n = 0; any && n < count; n++)
        TRY(renumber(scales, count, n, file->id));
    return STATUS_OK;
}

status output_finish_edits(const output_design *design, output *file) {
    if (!design->edits)
        return STATUS_OK;
    for (size_t i = 0; i < design->kept_count; i++)
        TRY(dimension_copy(&design->kept[i].data, file->id, design->kept[i].path));
    for (size_t t = 0; t < design->target_count; t++) {
        const target_edits *edits = &design->edits[t];
        for (size_t i = 0; i < edits->dropped_attributes.count; i++)
            TRY(drop_attribute(file->arrays[t].dataset, edits->dropped_attributes.items[i]));
        if (edits->is_new_scale)
            TRY(dimension_create(file->arrays[t].dataset, path_name(design->targets[t].layout.place.path)));
    }
    for (size_t t = 0; t < design->target_count; t++)
        if (design->edits[t].axes)
            TRY(set_axes(design->edits[t].axes, design->targets[t].layout.extent.dims,
                         file->arrays[t].dataset));
    for (const kept_dataset *kept = design->kept; kept && kept < design->kept + design->kept_count; kept++) {
        H5_SCOPED copy = H5Dopen2(file->id, kept->path, H5P_DEFAULT);
        H5_WRITE(copy, kept->path);
        TRY(drop_attribute(copy, STAMP_ATTRIBUTE)); /* that sort's other results are not here */
        if (kept->axes)
            TRY(set_axes(kept->axes, kept->data.extent.dims, copy));
    }
    return design->original ? number_new_scales(design, file) : number_all_scales(design, file);
}

status output_remove_group(output *file, const char *link) {
    H5_LOCKED;
    H5_WRITE(H5Ldelete(file->id, link, H5P_DEFAULT), link);
    return STATUS_OK;
}

status output_remove_dataset(output *file, const input *original, const array *removed) {
    H5_LOCKED;
    const location *place = &removed->place;
    relinker links = {.owner = &file->handles, .output = file->id, .original = original};
    TRY(detach_all(&file->handles, file->id, removed));
    TRY(relink_make_local(&links, place->link));
    /* The path may be a soft link to it, which would dangle. */
    H5L_info_t info;
    if (strcmp(place->path, place->link) != 0 && !place->external &&
        H5Lget_info(file->id, place->path, &info, H5P_DEFAULT) >= 0 && info.type == H5L_TYPE_SOFT)
        H5_WRITE(H5Ldelete(file->id, place->path, H5P_DEFAULT), place->path);
    H5_WRITE(H5Ldelete(file->id, place->link, H5P_DEFAULT), place->path);
    return STATUS_OK;
}
