/* Sorting by one key, which everything else is made of. */
#pragma once

#include "codec.cuh"
#include "queue.cuh"

namespace rowsort {

/* Defined in tiers.cuh, and compiled for each Codec in a translation unit of its own. */
template <class Codec>
struct KeySorter {
    static void sort(Queue &queue, const Rows &rows, const KeySort &key_sort);
    static void sort_listed(Queue &queue, const Work &work, size_t length, const KeySort &key_sort);
    static const char *method(const Queue &queue, const Rows &rows);
    static size_t block_capacity(const Queue &queue);
};

} // namespace rowsort
