/* Copies the elements that sort first in each row into shorter rows, and pads the rows that run out. */
#pragma once

#include "codec.cuh"
#include "queue.cuh"

namespace rowsort {

/* Says which element of an input row belongs at each place of an output row. */
struct Sources {
    Rows input, output;
    Rows sorted;           /* the rows of `order` */
    const uint32_t *order; /* null if the input is sorted already */
};

/* The output may be null. The indices can be written along with a key, but not with a field. */
void copy_first(Queue &queue, const Sources &sources, const void *input, void *output, size_t element_size,
                Indices indices = {});

} // namespace rowsort
