/* Capture fails if a call allocates or waits. Replays on new keys and rows show that a call leaves no state
 * behind, and that the host decided nothing by the buffers' contents. */
#include <algorithm>
#include <numeric>

#include "gpu_test.cuh"

namespace {

constexpr size_t ROW_COUNT = 12;

std::vector<int64_t> draw_offsets(size_t element_count, bool even, uint64_t *random) {
    std::vector<int64_t> offsets(ROW_COUNT + 1, int64_t(element_count));
    for (size_t row = 0; row < ROW_COUNT; row++)
        offsets[row] = even ? row * (element_count / ROW_COUNT) : random_below(random, element_count >> row);
    std::sort(offsets.begin(), offsets.end());
    offsets[0] = 0;
    return offsets;
}

/* The position that each element comes from. */
std::vector<int32_t> stable_order(const std::vector<int32_t> &keys, const std::vector<int64_t> &offsets) {
    std::vector<int32_t> order(keys.size());
    std::iota(order.begin(), order.end(), 0);
    for (size_t row = 0; row < ROW_COUNT; row++)
        std::stable_sort(order.begin() + offsets[row], order.begin() + offsets[row + 1],
                         [&](int32_t a, int32_t b) { return keys[a] < keys[b]; });
    return order;
}

void replay(size_t row_length, bool even, bool with_field) {
    const size_t count = ROW_COUNT * row_length;
    Buffer<int32_t> keys(count), positions(count);
    Buffer<int64_t> offsets(ROW_COUNT + 1);
    GpuJob sort(ROWSORT_INT32, keys.data(), ROW_COUNT, count, even ? nullptr : offsets.data());
    const rowsort_field field = {sizeof field, positions.data(), positions.data(), sizeof(int32_t)};
    sort.job.fields = &field;
    sort.job.field_count = with_field;

    sort.with_workspace([&] {
        const cudaGraphExec_t graph = capture(sort.job);
        for (uint64_t round = 0; round < 2; round++) {
            uint64_t random = round + row_length;
            std::vector<int32_t> input(count), expected(count), identity(count);
            for (int32_t &key : input)
                key = int32_t(random_below(&random, count)) - 1000;
            std::iota(identity.begin(), identity.end(), 0);
            const std::vector<int64_t> bounds = draw_offsets(count, even, &random);
            keys.upload(input);
            positions.upload(identity);
            offsets.upload(bounds);
            require(cudaGraphLaunch(graph, nullptr));

            const std::vector<int32_t> order = stable_order(input, bounds);
            for (size_t i = 0; i < count; i++)
                expected[i] = input[order[i]];
            require(keys.download() == expected, "a graph's keys are wrong");
            require(positions.download() == (with_field ? order : identity), "a graph's field is wrong");
        }
        require(cudaGraphExecDestroy(graph));
    });
}

} // namespace

void test_graph_capture() {
    for (size_t row_length : {1, 100, 5000, 20001})
        for (bool even : {true, false})
            for (bool with_field : {false, true})
                replay(row_length, even, with_field);
}
