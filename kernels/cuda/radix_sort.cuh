/* A radix sort for long even rows. It beats merging where the keys have few digits or a row is very long. */
#pragma once

#include "codec.cuh"
#include "queue.cuh"

namespace rowsort {

bool suits_radix_sort(const Queue &queue, const Rows &rows, size_t width, const KeySort &key_sort);
void radix_sort(Queue &queue, const Rows &rows, size_t width, const KeySort &key_sort);

} // namespace rowsort
