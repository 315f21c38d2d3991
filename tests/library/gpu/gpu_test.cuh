/* What the tests that only a GPU can run have in common. */
#pragma once

#include <cstdio>
#include <cstdlib>
#include <vector>

#include <cuda_runtime.h>
#include <rowsort.h>

#include "../random.h"

/* Ends the program, since after a CUDA failure no later result could be trusted. */
inline void require(bool holds, const char *failure) {
    if (holds)
        return;
    printf("FAIL: %s\n", failure);
    exit(EXIT_FAILURE);
}

inline void require(cudaError_t error) {
    require(error == cudaSuccess, cudaGetErrorString(error));
}

inline void require(rowsort_status status) {
    require(status == ROWSORT_OK, rowsort_last_error());
}

/* Device memory between guards, which must be intact when it is freed. */
template <class T>
class Buffer {
  public:
    explicit Buffer(size_t count) : bytes(count * sizeof(T)) {
        require(cudaMalloc(&memory, bytes + 2 * GUARD));
        require(cudaMemset(memory, GUARD_BYTE, bytes + 2 * GUARD));
        require(cudaDeviceSynchronize());
    }
    explicit Buffer(const std::vector<T> &values) : Buffer(values.size()) {
        upload(values);
    }
    Buffer(const Buffer &) = delete;
    ~Buffer() {
        for (const unsigned char *guard : {memory, memory + GUARD + bytes}) {
            std::vector<unsigned char> found(GUARD);
            require(cudaMemcpy(found.data(), guard, GUARD, cudaMemcpyDefault));
            require(found == std::vector<unsigned char>(GUARD, GUARD_BYTE), "a write outside a buffer");
        }
        require(cudaFree(memory));
    }

    T *data() const {
        return reinterpret_cast<T *>(memory + GUARD);
    }
    void upload(const std::vector<T> &values) {
        require(cudaMemcpy(data(), values.data(), bytes, cudaMemcpyDefault));
        require(cudaDeviceSynchronize());
    }
    std::vector<T> download() const {
        std::vector<T> values(bytes / sizeof(T));
        require(cudaDeviceSynchronize());
        require(cudaMemcpy(values.data(), data(), bytes, cudaMemcpyDefault));
        return values;
    }

  private:
    static constexpr size_t GUARD = 1 << 16;
    static constexpr unsigned char GUARD_BYTE = 0xa5;
    size_t bytes;
    unsigned char *memory = nullptr;
};

/* A job with one key, in place. Its rows are uneven if it has offsets. */
struct GpuJob {
    rowsort_key key = {};
    rowsort_job job = {};

    GpuJob(rowsort_type type, void *keys, size_t row_count, size_t element_count, const int64_t *offsets) {
        key.struct_size = sizeof key;
        key.input = key.output = keys;
        key.type = type;
        job.struct_size = sizeof job;
        job.device = ROWSORT_GPU;
        job.row_count = row_count;
        job.row_length = offsets != nullptr ? 0 : element_count / row_count;
        job.offsets = offsets;
        job.element_count = offsets != nullptr ? element_count : 0;
        job.keys = &key;
        job.key_count = 1;
    }
    GpuJob(const GpuJob &) = delete;

    /* Calls use() while the job has a workspace. */
    template <class Use>
    void with_workspace(Use use) {
        require(rowsort_workspace_size(&job, &job.workspace_size));
        const Buffer<char> workspace(job.workspace_size);
        job.workspace = workspace.data();
        use();
        require(cudaDeviceSynchronize());
    }
    void sort() {
        with_workspace([&] { require(rowsort_sort(&job)); });
    }
};

inline cudaGraphExec_t capture(rowsort_job &job) {
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t ready;
    require(cudaStreamCreate(&stream));
    job.stream = stream;
    require(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    require(rowsort_sort(&job));
    require(cudaStreamEndCapture(stream, &graph));
    require(cudaGraphInstantiateWithFlags(&ready, graph, 0));
    require(cudaGraphDestroy(graph));
    require(cudaStreamDestroy(stream));
    return ready;
}

void test_graph_capture();
void test_operations();
void test_operations_that_fill_the_gpu();
void test_very_long_rows();
void test_named_gpu();
void test_missing_gpu();
void test_bad_offsets();
void test_large_jobs();
