/* Jobs past 2^31 and 2^32 elements, and uneven ones whose lists are longer than the GPU is wide. The keys
 * are a function of their position, so the device can check a result without keeping the input. */
#include "gpu_test.cuh"

namespace {

constexpr int BLOCKS = 2048, THREADS = 256;

__device__ uint64_t scramble(uint64_t bits) {
    for (int round = 0; round < 2; round++)
        bits = (bits ^ bits >> 29) * 0xbf58476d1ce4e5b9 + 1;
    return bits ^ bits >> 32;
}

/* The rows repeat with this period, as the offsets of one period say. */
struct Pattern {
    static constexpr int MOST_ROWS = 16;
    int row_count = 0;
    size_t offsets[MOST_ROWS + 1] = {};

    explicit Pattern(std::initializer_list<size_t> lengths) {
        for (size_t length : lengths) {
            offsets[row_count + 1] = offsets[row_count] + length;
            row_count++;
        }
    }
    __host__ __device__ size_t period() const {
        return offsets[row_count];
    }
};

template <class Key>
__global__ void draw_keys(Key *keys, size_t count) {
    for (size_t i = blockIdx.x * THREADS + threadIdx.x; i < count; i += BLOCKS * THREADS)
        keys[i] = Key(scramble(i));
}

/* Sums the faults, and a checksum that is 0 if every row holds the keys that it held before. */
template <class Key>
__global__ void check(const Key *keys, const int32_t *indices, size_t count, const Pattern pattern,
                      unsigned long long *sums) {
    unsigned long long faults = 0, checksum = 0;
    for (size_t i = blockIdx.x * THREADS + threadIdx.x; i < count; i += BLOCKS * THREADS) {
        const size_t place = i % pattern.period();
        int row = 0;
        while (pattern.offsets[row + 1] <= place)
            row++;
        const size_t begin = i - place + pattern.offsets[row];
        checksum += scramble(scramble(begin) + keys[i]) - scramble(scramble(begin) + Key(scramble(i)));
        faults += i > begin && keys[i - 1] > keys[i];
        if (indices != nullptr) {
            faults += size_t(indices[i]) >= pattern.offsets[row + 1] - pattern.offsets[row];
            faults += keys[i] != Key(scramble(begin + indices[i]));
            faults += i > begin && keys[i - 1] == keys[i] && indices[i - 1] >= indices[i];
        }
    }
    atomicAdd(&sums[0], faults);
    atomicAdd(&sums[1], checksum);
}

/* Sums the faults in the first k of each row, of which the sorted keys are the judge. */
template <class Key>
__global__ void check_first(const Key *sorted, const Key *first, size_t row_count, const Pattern pattern,
                            size_t k, unsigned long long *faults) {
    for (size_t i = blockIdx.x * THREADS + threadIdx.x; i < row_count * k; i += BLOCKS * THREADS) {
        const size_t *bounds = pattern.offsets + i / k % pattern.row_count;
        const size_t place = bounds[0] + i % k;
        if (first[i] !=
            (place < bounds[1] ? sorted[i / k / pattern.row_count * pattern.period() + place] : 0))
            atomicAdd(faults, 1);
    }
}

template <class Key>
void sort_large(const char *name, rowsort_type type, size_t least_count, Pattern pattern, bool with_indices) {
    const size_t periods = (least_count + pattern.period() - 1) / pattern.period();
    const size_t count = periods * pattern.period(), row_count = periods * pattern.row_count;
    const bool even = pattern.row_count == 1;
    std::vector<int64_t> bounds(even ? 0 : row_count + 1);
    for (size_t row = 0; row < bounds.size(); row++)
        bounds[row] = row / pattern.row_count * pattern.period() + pattern.offsets[row % pattern.row_count];
    const Buffer<int64_t> offsets(bounds);

    /* Only which pointers are null matters to the size of the workspace. */
    Key any_key = 0;
    GpuJob sort(type, &any_key, row_count, count, even ? nullptr : offsets.data());
    sort.job.indices = with_indices ? &any_key : nullptr;
    size_t workspace_size = 0, free_bytes = 0, total_bytes = 0;
    require(rowsort_workspace_size(&sort.job, &workspace_size));
    require(cudaMemGetInfo(&free_bytes, &total_bytes));
    /* Top-k may need a copy of the keys too. */
    const size_t needed = workspace_size + count * (2 * sizeof(Key) + with_indices * sizeof(int32_t));
    if (needed > free_bytes / 10 * 9) {
        printf("%s: SKIPPED, since it needs %zu GB of GPU memory\n", name, needed / 1'000'000'000 + 1);
        return;
    }

    const Buffer<Key> keys(count);
    const Buffer<int32_t> indices(with_indices ? count : 0);
    const std::vector<unsigned long long> zeros(2);
    const Buffer<unsigned long long> sums(zeros);
    sort.key.input = sort.key.output = keys.data();
    sort.job.indices = with_indices ? indices.data() : nullptr;
    draw_keys<<<BLOCKS, THREADS>>>(keys.data(), count);
    require(cudaGetLastError());
    constexpr size_t K = 20;
    const Buffer<Key> first(row_count * K);
    GpuJob top(type, keys.data(), row_count, count, even ? nullptr : offsets.data());
    top.job.operation = ROWSORT_TOP_K;
    top.job.k = K;
    top.key.output = first.data();
    top.sort();
    sort.sort();
    check_first<<<BLOCKS, THREADS>>>(keys.data(), first.data(), row_count, pattern, K, sums.data());
    check<<<BLOCKS, THREADS>>>(keys.data(), static_cast<int32_t *>(sort.job.indices), count, pattern,
                               sums.data());
    require(cudaGetLastError());
    require(sums.download() == zeros, name);
    printf("%s: passed\n", name);
}

} // namespace

void test_large_jobs() {
    constexpr size_t PAST_31_BITS = (size_t(1) << 31) + 1'000'003, PAST_32_BITS = 2 * PAST_31_BITS;
    const Pattern every_class({0, 3, 13, 50, 200, 500, 900, 1500, 3000, 7000, 12000, 16384, 30000, 200000});
    sort_large<uint32_t>("long lists", ROWSORT_UINT32, 1 << 29, every_class, true);
    sort_large<uint64_t>("long lists of wide keys", ROWSORT_UINT64, 1 << 28, every_class, true);
    sort_large<uint16_t>("short rows past 2^32", ROWSORT_UINT16, PAST_32_BITS, Pattern({100}), true);
    sort_large<uint32_t>("rows of a block past 2^32", ROWSORT_UINT32, PAST_32_BITS, Pattern({5000}), false);
    sort_large<uint32_t>("one row past 2^32", ROWSORT_UINT32, 1, Pattern({PAST_32_BITS}), false);
    sort_large<uint32_t>("long rows past 2^31", ROWSORT_UINT32, PAST_31_BITS, Pattern({3'000'001}), true);
    sort_large<uint32_t>("uneven rows past 2^32", ROWSORT_UINT32, PAST_32_BITS, every_class, false);
}
