/* A job that names its GPU leaves the calling thread as it was, and starts no other GPU. */
#include <thread>

#include <cuda.h>
#include <dlfcn.h>

#include "gpu_test.cuh"

#define DRIVER(function)                                                                                     \
    reinterpret_cast<decltype(&function)>(dlsym(dlopen("libcuda.so.1", RTLD_LAZY), #function))

/* Must come before any other use of a GPU. With a single one, the thread's lack of a context stands for GPU
 * 0: the same step would have started that. */
void test_named_gpu() {
    int count = 0;
    require(cudaGetDeviceCount(&count));
    require(cudaSetDevice(count - 1));
    {
        const Buffer<int32_t> keys({3, 1, 2});
        GpuJob sort(ROWSORT_INT32, keys.data(), 1, 3, nullptr);
        sort.job.gpu = ROWSORT_GPU_NUMBER(count - 1);
        std::thread([&] {
            require(rowsort_sort(&sort.job));
            CUcontext context = nullptr;
            require(DRIVER(cuCtxGetCurrent)(&context) == CUDA_SUCCESS && context == nullptr,
                    "a job left a context in a thread that had none");
        }).join();
        require(keys.download() == std::vector<int32_t>{1, 2, 3}, "a job on a named GPU is wrong");
    }
    unsigned flags = 0;
    int is_active = 0;
    require(DRIVER(cuDevicePrimaryCtxGetState)(0, &flags, &is_active) == CUDA_SUCCESS &&
                is_active == (count == 1),
            "a job for another GPU started GPU 0");
    require(cudaSetDevice(0));
}

void test_missing_gpu() {
    int count = 0, current = -1;
    require(cudaGetDeviceCount(&count));
    const Buffer<int32_t> keys(2);
    GpuJob sort(ROWSORT_INT32, keys.data(), 1, 2, nullptr);
    sort.job.gpu = ROWSORT_GPU_NUMBER(count);
    require(rowsort_sort(&sort.job) == ROWSORT_NO_GPU, "a job for a GPU that is not there was not refused");
    require(cudaGetLastError());
    require(cudaGetDevice(&current));
    require(current == 0, "a refused job changed the current device");
}
