/* Lends the calling thread a GPU, and leaves it as it was.
 *
 * cudaSetDevice cannot do that. A thread that has chosen no GPU is said to be on GPU 0, and "going back"
 * there would start a context, which takes time and hundreds of megabytes. The driver's stack of contexts
 * can go back to none. */
#pragma once

#include <cuda.h>
#include <cuda_runtime.h>
#include <dlfcn.h>

namespace rowsort {

class CurrentGpu {
  public:
    /* A negative number, or that of the current GPU, keeps the thread's own context. */
    explicit CurrentGpu(int ordinal) {
        int current = 0;
        CUcontext context = nullptr;
        if (ordinal < 0 || failed(cudaGetDevice(&current)) || failed(driver().get_current(&context)) ||
            (context != nullptr && current == ordinal))
            return;
        if (failed(cudaInitDevice(ordinal, 0, 0)) || failed(driver().get_device(&device, ordinal)))
            return;
        is_retained = !failed(driver().retain(&context, device));
        is_pushed = is_retained && !failed(driver().push(context));
    }
    CurrentGpu(const CurrentGpu &) = delete;
    ~CurrentGpu() {
        CUcontext popped;
        if (is_pushed)
            driver().pop(&popped);
        if (is_retained)
            driver().release(device);
    }

    cudaError_t error = cudaSuccess;

  private:
    /* Linking the driver would keep the library from loading without one. The runtime has loaded it by now.
     */
    struct Driver {
        void *library = dlopen("libcuda.so.1", RTLD_LAZY);
        decltype(&cuCtxGetCurrent) get_current = find(get_current, "cuCtxGetCurrent");
        decltype(&cuDeviceGet) get_device = find(get_device, "cuDeviceGet");
        decltype(&cuDevicePrimaryCtxRetain) retain = find(retain, "cuDevicePrimaryCtxRetain");
        decltype(&cuDevicePrimaryCtxRelease) release = find(release, "cuDevicePrimaryCtxRelease_v2");
        decltype(&cuCtxPushCurrent) push = find(push, "cuCtxPushCurrent_v2");
        decltype(&cuCtxPopCurrent) pop = find(pop, "cuCtxPopCurrent_v2");

        template <class Function>
        Function find(Function &, const char *name) const {
            return reinterpret_cast<Function>(dlsym(library, name));
        }
    };
    static const Driver &driver() {
        static const Driver functions;
        return functions;
    }

    /* The driver and the runtime number their errors alike. */
    bool failed(int result) {
        error = cudaError_t(result);
        return error != cudaSuccess;
    }

    CUdevice device = 0;
    bool is_retained = false, is_pushed = false;
};

} // namespace rowsort
