/* The classic model of netCDF stores strings as characters along a last axis, which each file makes as long
 * as its own longest string. Shorter ones are padded with NULs. */
#include <inttypes.h>

#include "align/aligning.h"
#include "formats/netcdf.h"
#include "hdf5/dimension.h"

void strings_survey(open_file *file, shared_entry *entry, node *values) {
    const int last = values->dims - 1;
    const shared_axis *axis = netcdf_has_string_axis(values) ? align_axis(file, values, last) : NULL;
    entry->has_string_axis = (entry->files == 1 || entry->has_string_axis) && file->is_netcdf &&
                             netcdf_has_string_axis(values) && values->dims == entry->dims &&
                             (!axis || axis != file->all->joined);
    if (!entry->has_string_axis)
        return;
    entry->is_padded |=
        entry->files > 1 && (values->sides[last] != entry->longest_string || axis != entry->axes[last]);
    entry->longest_string = max_u64(entry->longest_string, values->sides[last]);
}

status strings_settle(alignment *all, shared_entry *entry) {
    const uint64_t longest = entry->longest_string;
    entry->is_padded &= entry->has_string_axis && longest < INT32_MAX;
    if (!entry->is_padded)
        return STATUS_OK;
    all->changes_anything = true;
    uint32_t *places = pool_alloc(all->owner, longest + 1, sizeof *places);
    TRY_ALLOC(places);
    TRY_ALLOC(entry->paddings = pool_alloc(all->owner, longest + 1, sizeof *entry->paddings));
    for (uint32_t i = 0; i <= longest; i++) {
        places[i] = i;
        entry->paddings[i] = (place_map){places, i, .has_gaps = true};
    }
    return STATUS_OK;
}

const char *strings_dimension_path(const shared_entry *entry, const node *dataset) {
    const node *group = dataset->parent;
    return tree_format(dataset->tree, "%s/string%" PRIu64, group->parent ? group->place.path : "",
                       entry->longest_string);
}

status strings_find_dimension(const shared_entry *entry, const node *dataset, bool *is_there) {
    const node *found = tree_find(dataset->tree, strings_dimension_path(entry, dataset));
    *is_there = found;
    if (!found ||
        (netcdf_is_bare_dimension(found) && found->dims == 1 && found->sides[0] == entry->longest_string))
        return STATUS_OK;
    return fail(STATUS_BAD_INPUT,
                "the strings of %s need a longer dimension, but its name %s is taken; rename that",
                dataset->place.path, found->place.path);
}

status strings_renumber(const shared_entry *entry, const node *dataset, const array *written, hid_t file) {
    int numbers[2];
    H5_SCOPED scale = h5_open(file, strings_dimension_path(entry, dataset));
    H5_READ(scale, dataset->place.path);
    TRY(dimension_axis_numbers(written, numbers));
    TRY(dimension_number(scale, &numbers[1]));
    H5_WRITE(H5Adelete(written->dataset, "_Netcdf4Coordinates"), dataset->place.path);
    return dimension_set_axis_numbers(written->dataset, numbers, 2);
}
