/* A call's stream and workspace. Sizing the workspace runs the same code as sorting, on a queue that only
 * counts, so the two cannot disagree. */
#pragma once

#include <cuda_runtime.h>

#include "backend.h"
#include "work.cuh"

namespace rowsort {

class Queue {
  public:
    enum class Mode { MEASURE, RUN };

    /* Bytes of the workspace that are taken now; setting it back frees what was taken since. */
    size_t taken = 0;

    Queue(const rowsort_job &job, Mode mode)
        : stream(static_cast<cudaStream_t>(job.stream)),
          workspace(reinterpret_cast<uintptr_t>(job.workspace)), measuring(mode == Mode::MEASURE) {
        /* Code that plans by whether a pointer is null must plan the same way when measuring. */
        if (measuring)
            workspace = SORT_WORKSPACE_ALIGNMENT;
        int device = 0;
        note(cudaGetDevice(&device));
        ask(sm_count, cudaDevAttrMultiProcessorCount, device);
        ask(threads_per_sm, cudaDevAttrMaxThreadsPerMultiProcessor, device);
        ask(shared_bytes_per_block, cudaDevAttrMaxSharedMemoryPerBlockOptin, device);
    }

    /* The first failure. Nothing is queued after it. */
    cudaError_t error() const {
        return first_error;
    }
    size_t most_taken() const {
        return peak;
    }
    size_t multiprocessors() const {
        return size_t(sm_count);
    }
    size_t dynamic_shared_limit() const {
        return size_t(shared_bytes_per_block) - STATIC_SHARED_BYTES;
    }

    template <class T>
    T *take(size_t count) {
        T *part = reinterpret_cast<T *>(workspace + taken);
        taken += divide_up(count * sizeof(T), SORT_WORKSPACE_ALIGNMENT) * SORT_WORKSPACE_ALIGNMENT;
        peak = taken > peak ? taken : peak;
        return part;
    }

    /* Only the device knows how long a list is, so a full GPU's worth of blocks loops over it. */
    size_t blocks_for(const Work &work, size_t tiles_per_block, int threads) const {
        const size_t blocks = divide_up(work.most_tiles(), tiles_per_block);
        return work.is_listed() ? smaller(blocks, size_t(sm_count) * (threads_per_sm / threads)) : blocks;
    }

    /* Launches at most INT32_MAX blocks, so a kernel that can be asked for more must loop over its work. */
    template <class... Arguments>
    void launch(void (*kernel)(Arguments...), size_t blocks, int threads, size_t shared_bytes,
                const Arguments &...arguments) {
        /* Always the same limit, since other threads launch this kernel with other sizes. */
        if (is_running() && shared_bytes + STATIC_SHARED_BYTES > DEFAULT_SHARED_BYTES)
            note(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                      int(dynamic_shared_limit())));
        const void *pointers[] = {&arguments...};
        if (is_running() && blocks != 0)
            note(cudaLaunchKernel(kernel, unsigned(smaller(blocks, INT32_MAX)), unsigned(threads),
                                  const_cast<void **>(pointers), shared_bytes, stream));
    }

    /* For a function that, like CUB's, takes a workspace, its size and a stream, and that only sets the size
     * if the workspace is null. */
    template <class Function>
    void call_with_workspace(Function function) {
        size_t bytes = 0;
        if (first_error == cudaSuccess)
            note(function(nullptr, bytes, stream));
        const size_t taken_before = taken;
        void *part = take<char>(bytes);
        if (is_running())
            note(function(part, bytes, stream));
        taken = taken_before;
    }

    void fill(void *target, int byte, size_t bytes) {
        if (is_running())
            note(cudaMemsetAsync(target, byte, bytes, stream));
    }
    void zero(void *target, size_t bytes) {
        fill(target, 0, bytes);
    }
    void copy(void *target, const void *source, size_t bytes) {
        if (is_running())
            note(cudaMemcpyAsync(target, source, bytes, cudaMemcpyDeviceToDevice, stream));
    }

  private:
    static constexpr size_t DEFAULT_SHARED_BYTES = 48 << 10;
    /* The most in a kernel that also has dynamic shared memory: a word for each thread of a block. */
    static constexpr size_t STATIC_SHARED_BYTES = 4 << 10;

    cudaStream_t stream;
    uintptr_t workspace;
    bool measuring;
    size_t peak = 0;
    cudaError_t first_error = cudaSuccess;
    int sm_count = 0, threads_per_sm = 0, shared_bytes_per_block = 0;

    bool is_running() const {
        return !measuring && first_error == cudaSuccess;
    }
    void note(cudaError_t error) {
        first_error = first_error == cudaSuccess ? error : first_error;
    }
    void ask(int &value, cudaDeviceAttr attribute, int device) {
        if (first_error == cudaSuccess)
            note(cudaDeviceGetAttribute(&value, attribute, device));
    }
};

} // namespace rowsort
