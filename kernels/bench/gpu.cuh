/* Shared by the benchmark's CUDA sources, which all use the default stream. */
#pragma once

#include "device.h"

/* Remembers the first error, for gpu_device.failure. */
void note(cudaError_t error);

/* Zeroed findings on the device, and whether they are still zero. */
findings *start_check();
bool check_passed();

inline const char *failure_of(cudaError_t error) {
    return error == cudaSuccess ? nullptr : cudaGetErrorString(error);
}

template <class Action>
__global__ void visit_elements(size_t count, Action action) {
    const size_t element = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (element < count)
        action(element);
}

template <class Action>
void for_each_element(const trial &sort, Action action) {
    constexpr int THREADS = 512;
    visit_elements<<<unsigned((sort.element_count + THREADS - 1) / THREADS), THREADS>>>(sort.element_count,
                                                                                        action);
    note(cudaGetLastError());
}

/* Whether is_right(element) holds for every element. */
template <class Predicate>
bool all_elements(const trial &sort, Predicate is_right) {
    findings *found = start_check();
    for_each_element(sort, [=] __device__(size_t element) {
        if (!is_right(element))
            atomicOr(&found->faults, 1);
    });
    return check_passed();
}
