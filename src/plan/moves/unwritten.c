/* netCDF shows a variable at the full length of an unlimited dimension, with fill values after the last place
 * that was written. HDF5 has only the places up to there, so such a variable does not fit the others. */
#include "plan/moves/neighbours.h"
#include "runtime/progress.h"

static status refuse(const node *shorter, int axis, uint64_t length) {
    return fail(
        STATUS_BAD_INPUT,
        "%s is written for only %s of the %s places of an unlimited dimension, and rowsort needs them "
        "all; `nccopy IN OUT` makes a copy that has the rest as fill values",
        shorter->place.path, format_count(shorter->sides[axis]).text, format_count(length).text);
}

static bool has_scale(const node *dataset) {
    return dataset->scales || node_says(dataset, "CLASS", "DIMENSION_SCALE");
}

status plan_check_written(const sort_plan *plan, node *dataset) {
    node *key_node = plan_places(plan).key;
    if (!node_is_dataset(dataset) || !key_node || !has_scale(key_node) || !has_scale(dataset))
        return STATUS_OK;
    for (int ours = 0; ours < key_node->dims; ours++)
        for (int theirs = 0; theirs < dataset->dims; theirs++) {
            const uint64_t length = key_node->sides[ours], other = dataset->sides[theirs];
            if (length != other &&
                dimension_same(formats_dimension(key_node, ours), formats_dimension(dataset, theirs)))
                return length < other ? refuse(key_node, ours, other) : refuse(dataset, theirs, length);
        }
    return STATUS_OK;
}
