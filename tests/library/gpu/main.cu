#include <cstring>

#include "gpu_test.cuh"

int main(int argc, char **argv) {
    const bool quick = argc == 2 && strcmp(argv[1], "--quick") == 0;
    if (argc > 1 && !quick) {
        fputs("usage: rowsort-gpu-tests [--quick]\n  --quick  leave out the large cases, for sanitizers\n",
              stderr);
        return 2;
    }
    int count = 0;
    if (const cudaError_t error = cudaGetDeviceCount(&count); error != cudaSuccess) {
        const bool skips = !getenv("ROWSORT_REQUIRE_GPU");
        printf("%s: %s\n", skips ? "SKIPPED" : "FAIL", cudaGetErrorString(error));
        return skips ? 77 : EXIT_FAILURE;
    }
    test_named_gpu();
    puts("named GPU: passed");
    test_graph_capture();
    puts("graph capture: passed");
    test_operations();
    puts("operations: passed");
    test_bad_offsets();
    puts("bad offsets: passed");
    if (quick)
        return EXIT_SUCCESS;
    /* Sanitizers would report the CUDA error that this one provokes. */
    test_missing_gpu();
    puts("missing GPU: passed");
    test_operations_that_fill_the_gpu();
    puts("operations that fill the GPU: passed");
    test_very_long_rows();
    puts("very long rows: passed");
    test_large_jobs();
    return EXIT_SUCCESS;
}
