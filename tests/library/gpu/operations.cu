/* Takes every operation through each of its kernels, in a CUDA graph that is replayed on new keys. The
 * results must have the bits of the CPU's, which the other tests compare with the reference. */
#include <algorithm>
#include <cstring>

#include "gpu_test.cuh"

namespace {

using Bytes = std::vector<char>;

struct Case {
    rowsort_operation operation;
    size_t row_count, length;
    size_t k = 0; /* or the number of quantiles */
    size_t inner = 1;
    bool is_uneven = false;
};

/* Half of the keys are among a few, which as floats are both zeros, NaNs of both signs and an infinity. */
Bytes draw_keys(size_t count, size_t width, uint64_t *random) {
    const uint64_t infinity = width == 8 ? 0x7ffull << 52 : 0xffull << 55, sign = 1ull << 63;
    const uint64_t few[] = {0, sign, ~sign, ~0ull, infinity | sign};
    Bytes keys(count * width);
    for (size_t i = 0; i < count; i++) {
        const uint64_t bits = one_in(random, 2) ? few[random_below(random, 5)] : random_bits(random);
        const uint64_t key = bits >> (64 - 8 * width);
        memcpy(&keys[i * width], &key, width);
    }
    return keys;
}

std::vector<int64_t> draw_offsets(size_t row_count, size_t element_count, uint64_t *random) {
    std::vector<int64_t> offsets(row_count + 1);
    for (size_t row = 1; row < row_count; row++)
        offsets[row] = random_below(random, element_count >> row % 16);
    offsets[row_count] = element_count;
    std::sort(offsets.begin(), offsets.end());
    return offsets;
}

void compare_with_cpu(const Case &shape, rowsort_type type, bool with_indices) {
    static const double quantiles[] = {0.5, 0.1, 0.9, 1, 0, 0.3};
    const size_t width = rowsort_type_size(type), count = shape.row_count * shape.length;
    const size_t output_count = shape.k != 0 ? shape.row_count * shape.k : count;
    const bool has_results = shape.operation == ROWSORT_QUANTILES || shape.operation == ROWSORT_RANKS;
    if (has_results && with_indices)
        return;
    Bytes output(output_count * (has_results ? sizeof(float) : width));
    std::vector<int64_t> indices(with_indices ? output_count : 0);
    Buffer<char> gpu_keys(count * width), gpu_output(output.size());
    Buffer<int64_t> gpu_offsets(shape.row_count + 1), gpu_indices(indices.size());

    GpuJob run(type, gpu_keys.data(), shape.row_count, count, shape.is_uneven ? gpu_offsets.data() : nullptr);
    const auto set_outputs = [&](void *values, void *places) {
        run.key.output = has_results ? nullptr : values;
        run.job.results = has_results ? values : nullptr;
        run.job.indices = with_indices ? places : nullptr;
    };
    run.job.operation = shape.operation;
    run.job.inner = shape.inner;
    run.job.index_type = ROWSORT_INT64;
    run.job.result_type = ROWSORT_FLOAT32;
    run.job.gpu = ROWSORT_GPU_NUMBER(0);
    if (shape.operation == ROWSORT_QUANTILES) {
        run.job.quantiles = quantiles;
        run.job.quantile_count = shape.k;
    } else {
        run.job.k = shape.k;
        run.key.descending = run.key.nan_is_largest = shape.length % 2;
    }
    set_outputs(gpu_output.data(), gpu_indices.data());

    run.with_workspace([&] {
        const cudaGraphExec_t graph = capture(run.job);
        for (uint64_t round = 0; round < 2; round++) {
            uint64_t random = round + count;
            const Bytes keys = draw_keys(count, width, &random);
            const std::vector<int64_t> offsets = draw_offsets(shape.row_count, count, &random);
            gpu_keys.upload(keys);
            gpu_offsets.upload(offsets);
            require(cudaGraphLaunch(graph, nullptr));

            run.job.device = ROWSORT_CPU;
            run.job.threads = 8;
            run.job.offsets = shape.is_uneven ? offsets.data() : nullptr;
            run.key.input = keys.data();
            set_outputs(output.data(), indices.data());
            require(rowsort_workspace_size(&run.job, &run.job.workspace_size));
            Bytes workspace(run.job.workspace_size);
            run.job.workspace = workspace.data();
            require(rowsort_sort(&run.job));

            char failure[200];
            snprintf(failure, sizeof failure,
                     "operation %d on %zu rows of %zu keys of type %d differs from the CPU's",
                     shape.operation, shape.row_count, shape.length, type);
            require(gpu_output.download() == output && gpu_indices.download() == indices, failure);
        }
        require(cudaGraphExecDestroy(graph));
    });
}

void compare_each_width(const Case &shape) {
    for (rowsort_type type : {ROWSORT_INT8, ROWSORT_BFLOAT16, ROWSORT_FLOAT32, ROWSORT_FLOAT64})
        for (bool with_indices : {false, true})
            compare_with_cpu(shape, type, with_indices);
}

} // namespace

void test_operations() {
    const Case cases[] = {{ROWSORT_TOP_K, 37, 101, 7},
                          {ROWSORT_TOP_K, 37, 200, 16},
                          {ROWSORT_TOP_K, 70, 15, 2},
                          {ROWSORT_TOP_K, 19, 255, 20},
                          {ROWSORT_TOP_K, 3, 9001, 20},
                          {ROWSORT_TOP_K, 2, 30001, 4000},
                          {ROWSORT_TOP_K, 2, 40001, 5000},
                          {ROWSORT_TOP_K, 1, 150001, 70},
                          {ROWSORT_TOP_K, 2, 3000, 2500},
                          {ROWSORT_TOP_K, 3, 350001, 9000},
                          {ROWSORT_TOP_K, 2000, 9, 3, 1, true},
                          {ROWSORT_TOP_K, 30, 2001, 20, 1, true},
                          {ROWSORT_TOP_K, 5, 30001, 20000, 1, true},
                          {ROWSORT_TOP_K, 30, 333, 20, 15},
                          {ROWSORT_QUANTILES, 70, 50, 3},
                          {ROWSORT_QUANTILES, 40, 365, 3, 20},
                          {ROWSORT_QUANTILES, 3, 10950, 3},
                          {ROWSORT_QUANTILES, 1, 70001, 4},
                          {ROWSORT_QUANTILES, 20, 200, 6, 1, true},
                          {ROWSORT_RANKS, 20, 201},
                          {ROWSORT_RANKS, 2, 8001},
                          {ROWSORT_RANKS, 20, 200, 0, 1, true},
                          {ROWSORT_SORT, 70, 51, 0, 35},
                          {ROWSORT_SORT, 6, 1100, 0, 3},
                          {ROWSORT_SORT, 9, 513},
                          {ROWSORT_SORT, 3, 2049},
                          {ROWSORT_SORT, 3, 4500},
                          {ROWSORT_SORT, 3, 5500},
                          {ROWSORT_SORT, 2, 18431},
                          {ROWSORT_SORT, 2, 40001},
                          {ROWSORT_SORT, 1, 270001}};
    for (const Case &shape : cases)
        compare_each_width(shape);
}

/* Smaller jobs skip most selections and size classes, which would not earn back their kernels. */
void test_operations_that_fill_the_gpu() {
    const Case cases[] = {{ROWSORT_TOP_K, 9001, 255, 20},         {ROWSORT_TOP_K, 2201, 500, 50},
                          {ROWSORT_TOP_K, 1101, 1001, 100},       {ROWSORT_TOP_K, 1101, 1001, 10},
                          {ROWSORT_TOP_K, 401, 1500, 1},          {ROWSORT_TOP_K, 141, 4001, 20},
                          {ROWSORT_TOP_K, 55, 40001, 8000},       {ROWSORT_TOP_K, 13, 350001, 9000},
                          {ROWSORT_TOP_K, 2, 2200001, 1000000},   {ROWSORT_TOP_K, 20001, 1000, 100, 1, true},
                          {ROWSORT_SORT, 40001, 1000, 0, 1, true}};
    for (const Case &shape : cases)
        compare_each_width(shape);
}

/* Thousands of the radix sort's tiles wait for each other here. */
void test_very_long_rows() {
    constexpr size_t LENGTH = (1 << 25) + 1;
    for (bool with_indices : {false, true})
        compare_with_cpu({ROWSORT_SORT, 1, LENGTH + with_indices}, ROWSORT_FLOAT32, with_indices);
    compare_with_cpu({ROWSORT_SORT, 2, LENGTH / 2 + 1}, ROWSORT_FLOAT64, true);
    compare_with_cpu({ROWSORT_RANKS, 1, LENGTH}, ROWSORT_FLOAT32, false);
}
