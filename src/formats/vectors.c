/* Whether a dataset's last axis holds the components of a vector, in a format that does not say. */
#include "formats/format.h"

static bool is_named_as_vectors(const char *name) {
    return name_has_word(
        name, "coordinate coordinates coord coords position positions pos xy xyz point points vertex "
              "vertices velocity velocities vel momentum momenta acceleration accelerations force forces "
              "normal normals direction directions vector vectors vec spin rgb rgba color colors colour "
              "colours quaternion quaternions faces triangles bounds bnds bbox boxes");
}

/* MATLAB's N x 3 matrix is stored as 3 x N, and a row of that is no vector. */
static uint64_t count_components(const node *dataset) {
    return node_is_dataset(dataset) && dataset->dims > 1 && !matlab_wrote(dataset)
               ? dataset->sides[dataset->dims - 1]
               : 0;
}

bool formats_is_named_vectors(node *dataset) {
    const uint64_t side = count_components(dataset);
    return side > 0 &&
           (formats_role(dataset) == ROLE_VECTORS ||
            (((side >= 2 && side <= 4) || side == 6 || side == 9) && is_named_as_vectors(dataset->name)));
}

bool formats_holds_vectors(node *dataset) {
    return formats_is_named_vectors(dataset) || (count_components(dataset) == 3 && dataset->dims == 2 &&
                                                 dataset->is_float && dataset->sides[0] > 3);
}
