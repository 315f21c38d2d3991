/* Bad offsets may give any result, but the call must end, and stay within its buffers. The guards show
 * stray writes nearby; run under compute-sanitizer, this shows the other stray accesses too. */
#include "gpu_test.cuh"

namespace {

constexpr size_t ELEMENTS = 150001, ROWS = 60;

enum Fault { OVERLAPPING, EACH_ROW_IS_ALL, OUT_OF_RANGE, ANY_BITS, FAULT_COUNT };

int64_t draw_offset(Fault fault, size_t row, uint64_t *random) {
    switch (fault) {
    case OVERLAPPING:
        return int64_t(random_below(random, ELEMENTS >> row / 6));
    case EACH_ROW_IS_ALL:
        return row % 2 == 0 ? int64_t(row) : int64_t(ELEMENTS);
    case OUT_OF_RANGE:
        return int64_t(row * (ELEMENTS + 8000) / ROWS) - 4000;
    default:
        return one_in(random, 2) ? int64_t(random_bits(random)) : one_in(random, 2) ? INT64_MIN : INT64_MAX;
    }
}

template <class Key>
void sort_with_fault(rowsort_type type, Fault fault, bool with_more) {
    uint64_t random = fault;
    std::vector<int64_t> bounds(ROWS + 1);
    std::vector<Key> input(ELEMENTS);
    for (size_t row = 0; row <= ROWS; row++)
        bounds[row] = draw_offset(fault, row, &random);
    for (Key &key : input)
        key = Key(random_bits(&random));

    const Buffer<Key> keys(input);
    const Buffer<int64_t> offsets(bounds);
    const Buffer<int32_t> indices(ELEMENTS);
    const Buffer<char> triples(3 * ELEMENTS);
    const rowsort_field field = {sizeof field, triples.data(), triples.data(), 3};
    GpuJob sort(type, keys.data(), ROWS, ELEMENTS, offsets.data());
    if (with_more) {
        sort.job.indices = indices.data();
        sort.job.fields = &field;
        sort.job.field_count = 1;
    }
    sort.sort();

    constexpr size_t K = 100;
    const Buffer<Key> first_keys(ROWS * K);
    const Buffer<int32_t> first_indices(ROWS * K);
    const Buffer<int64_t> output_offsets(ROWS + 1);
    GpuJob top(type, keys.data(), ROWS, ELEMENTS, offsets.data());
    top.job.operation = ROWSORT_TOP_K;
    top.job.k = K;
    top.key.output = first_keys.data();
    top.job.indices = with_more ? first_indices.data() : nullptr;
    top.job.output_offsets = with_more ? output_offsets.data() : nullptr;
    top.sort();

    const double median = 0.5;
    const Buffer<float> results(with_more ? ELEMENTS : ROWS);
    GpuJob statistic(type, keys.data(), ROWS, ELEMENTS, offsets.data());
    statistic.key.output = nullptr;
    statistic.job.operation = with_more ? ROWSORT_RANKS : ROWSORT_QUANTILES;
    statistic.job.quantiles = with_more ? nullptr : &median;
    statistic.job.quantile_count = !with_more;
    statistic.job.results = results.data();
    statistic.job.result_type = ROWSORT_FLOAT32;
    statistic.sort();
}

/* The same for groups, by the kernel for short ones and by copies. */
void group_with_fault(Fault fault, rowsort_operation operation, size_t longest_group) {
    constexpr size_t ROW_COUNT = 20;
    uint64_t random = fault;
    std::vector<int64_t> bounds(ROWS + 1), places(ELEMENTS);
    for (size_t group = 0; group <= ROWS; group++)
        bounds[group] = draw_offset(fault, group, &random);
    for (int64_t &place : places)
        place = draw_offset(fault, random_below(&random, ROWS + 1), &random);
    const Buffer<int64_t> group_offsets(bounds), group_places(places);
    const Buffer<float> keys(std::vector<float>(ROW_COUNT * ELEMENTS, 1));
    const bool has_ranks = operation == ROWSORT_RANKS;
    const Buffer<float> results(ROW_COUNT * (has_ranks ? ELEMENTS : ROWS));
    const double median = 0.5;
    GpuJob run(ROWSORT_FLOAT32, keys.data(), ROW_COUNT, ROW_COUNT * ELEMENTS, nullptr);
    run.key.output = nullptr;
    run.job.operation = operation;
    run.job.quantiles = has_ranks ? nullptr : &median;
    run.job.quantile_count = !has_ranks;
    run.job.results = results.data();
    run.job.result_type = ROWSORT_FLOAT32;
    run.job.group_count = ROWS;
    run.job.group_offsets = group_offsets.data();
    run.job.group_places = group_places.data();
    run.job.longest_group = longest_group;
    run.job.window = has_ranks ? 0 : 3;
    run.sort();
}

} // namespace

void test_bad_offsets() {
    for (int fault = 0; fault < FAULT_COUNT; fault++)
        for (bool with_more : {false, true}) {
            sort_with_fault<uint32_t>(ROWSORT_FLOAT32, Fault(fault), with_more);
            sort_with_fault<uint64_t>(ROWSORT_INT64, Fault(fault), with_more);
            group_with_fault(Fault(fault), ROWSORT_QUANTILES, with_more ? ELEMENTS : 10);
            group_with_fault(Fault(fault), ROWSORT_RANKS, with_more ? ELEMENTS : 10);
        }
}
