/* Moves elements within their rows by a permutation. Null indices stand for the order that they are in.
 * Elements outside every row, and those whose index is outside their row, are not written. */
#pragma once

#include "codec.cuh"
#include "queue.cuh"

namespace rowsort {

/* Even rows of the input may be longer than `rows`, by `left_out` elements each. */
void gather(Queue &queue, const Rows &rows, Indices order, const void *input, void *output,
            size_t element_size, size_t left_out = 0);

/* Writes the key's stable codes in place of its values. */
void gather_codes(Queue &queue, const Rows &rows, Indices order, const sort_key &key, void *codes);

} // namespace rowsort
