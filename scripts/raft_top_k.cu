// RAFT's select_k behind a C function, for kernel_peers.py: RAFT has it only as a template. To build it:
//
//   pip install --no-deps --target build/raft 'libraft-cu13==26.10.*' 'librmm-cu13==26.10.*' \
//       'rapids-logger==0.3.*'
//   r=$PWD/build/raft
//   nvcc -std=c++20 -O3 -DNDEBUG -arch=sm_90 --expt-extended-lambda --expt-relaxed-constexpr \
//       -shared -Xcompiler -fPIC -I$r/libraft/include/rapids -I$r/{libraft,librmm,rapids_logger}/include \
//       -L$r/{librmm,rapids_logger}/lib64 -Xlinker=-rpath=$r/{librmm,rapids_logger}/lib64 \
//       -lrmm -lrapids_logger scripts/raft_top_k.cu -o build/raft_top_k.so
//   export ROWSORT_RAFT=$PWD/build/raft_top_k.so

#include <cstdint>
#include <cstdio>
#include <exception>

#include <raft/core/resource/cuda_stream.hpp>
#include <raft/core/resource/device_memory_resource.hpp>
#include <raft/matrix/select_k.cuh>

// Temporary memory comes from a pool, or cudaMalloc would be timed. Never freed, as CUDA may exit first.
static raft::resources *new_resources() {
    auto *resources = new raft::resources;
    raft::resource::set_workspace_to_pool_resource(*resources);
    return resources;
}

// Queues the search for the k largest keys of each row, in order. Returns 0, or 1 after it has said why not.
extern "C" int raft_top_k(const float *keys, int64_t rows, int64_t length, int64_t k, float *values,
                          uint32_t *indices, cudaStream_t stream) {
    try {
        static raft::resources &resources = *new_resources();
        raft::resource::set_cuda_stream(resources, stream);
        raft::matrix::select_k<float, uint32_t>(resources, raft::make_device_matrix_view(keys, rows, length),
                                                std::nullopt, raft::make_device_matrix_view(values, rows, k),
                                                raft::make_device_matrix_view(indices, rows, k),
                                                /*select_min=*/false, /*sorted=*/true);
        return 0;
    } catch (const std::exception &error) {
        std::fprintf(stderr, "%s\n", error.what());
        return 1;
    }
}
