/* Whether a dataset's last axis holds the components of a vector, in a format that does not say. */
#include "formats/format.h"

static bool is_named_as_vectors(const char *name) {
    return name_has_word(
        name, "coordinate coordinates coord coords position positions pos xy xyz point points vertex "
              "vertices velocity velocities vel momentum momenta acceleration accelerations force forces "
              "normal normals direction directions vector vectors vec spin rgb rgba color colors colour "
              "colours quaternion quaternions faces triangles bounds bnds bbox boxes");
}

bool formats_holds_vectors(node *dataset) {
    if (!node_is_dataset(dataset) || dataset->dims < 2)
        return false;
    if (formats_role(dataset) == ROLE_VECTORS)
        return true;
    /* MATLAB's N x 3 matrix is stored as 3 x N, and a row of that is no vector. */
    const uint64_t side = dataset->sides[dataset->dims - 1];
    if (side < 2 || side > 9 || matlab_wrote(dataset))
        return false;
    return (side <= 4 || side == 6 || side == 9) &&
           (is_named_as_vectors(dataset->name) ||
            (side == 3 && dataset->dims == 2 && dataset->is_float && dataset->sides[0] > 3));
}
