#include "binning.cuh"

#include <algorithm>

namespace rowsort {
namespace {

constexpr int THREADS = 256, ROWS_PER_THREAD = 8, ROWS_PER_BLOCK = THREADS * ROWS_PER_THREAD;
constexpr int NO_CLASS = -1;

__device__ void list_tiles(const TileList &list, Span row, size_t row_number, size_t tile_count) {
    const size_t first = atomicAdd(list.count, static_cast<unsigned long long>(tile_count));
    for (size_t number = 0; number < tile_count && first + number < list.capacity; number++) {
        list.rows[first + number] = row;
        list.numbers[first + number] = uint32_t(number);
        if (list.row_numbers != nullptr)
            list.row_numbers[first + number] = row_number;
    }
}

/* A block counts its rows of each class, and then claims their places with one atomic addition. */
__global__ void __launch_bounds__(THREADS) fill_bins(const Rows rows, const __grid_constant__ Bins bins) {
    __shared__ unsigned counts[Bins::MAX_CLASSES];
    __shared__ Span *places[Bins::MAX_CLASSES];
    __shared__ size_t *row_numbers[Bins::MAX_CLASSES], room[Bins::MAX_CLASSES];
    const int thread = threadIdx.x;
    for (size_t first = size_t(blockIdx.x) * ROWS_PER_BLOCK; first < rows.count;
         first += size_t(gridDim.x) * ROWS_PER_BLOCK) {
        if (thread < bins.class_count)
            counts[thread] = 0;
        __syncthreads();

        Span spans[ROWS_PER_THREAD];
        int classes[ROWS_PER_THREAD];
        unsigned ranks[ROWS_PER_THREAD];
#pragma unroll
        for (int i = 0; i < ROWS_PER_THREAD; i++) {
            const size_t row = first + i * THREADS + thread;
            spans[i] = row < rows.count ? rows.at(row) : Span{0, 0};
        }
#pragma unroll
        for (int i = 0; i < ROWS_PER_THREAD; i++) {
            const size_t length = spans[i].length;
            classes[i] = NO_CLASS;
            if (length > bins.bounds[bins.class_count]) {
                if (bins.sort_tiles.capacity == 0)
                    continue;
                const size_t row = first + i * THREADS + thread;
                list_tiles(bins.sort_tiles, spans[i], row, bins.tiles.for_sorting(length));
                list_tiles(bins.merge_tiles, spans[i], row, bins.tiles.for_merging(length));
            } else if (length > bins.bounds[0]) {
                for (classes[i] = 0; length > bins.bounds[classes[i] + 1];)
                    classes[i]++;
                ranks[i] = atomicAdd(&counts[classes[i]], 1u);
            }
        }
        __syncthreads();

        if (thread < bins.class_count && counts[thread] > 0) {
            const TileList &list = bins.classes[thread];
            const size_t listed = atomicAdd(list.count, static_cast<unsigned long long>(counts[thread]));
            places[thread] = list.rows + listed;
            row_numbers[thread] = list.row_numbers + listed;
            room[thread] = list.capacity - smaller(listed, list.capacity);
        }
        __syncthreads();
#pragma unroll
        for (int i = 0; i < ROWS_PER_THREAD; i++) {
            if (classes[i] == NO_CLASS || ranks[i] >= room[classes[i]])
                continue;
            places[classes[i]][ranks[i]] = spans[i];
            if (bins.with_row_numbers)
                row_numbers[classes[i]][ranks[i]] = first + i * THREADS + thread;
        }
    }
}

/* A kernel costs some microseconds even for an empty list. So a class joins the next larger one, if its rows
 * cannot take longer than that there. */
void join_small_classes(const Rows &rows, Bins &bins) {
    constexpr size_t CHEAP_SLOTS = 1 << 25;
    for (int c = bins.class_count - 1; c > 0; c--)
        if (rows.most_longer_than(bins.bounds[c - 1]) <= CHEAP_SLOTS / bins.bounds[c + 1]) {
            std::copy(bins.bounds + c + 1, bins.bounds + bins.class_count + 1, bins.bounds + c);
            bins.class_count--;
        }
}

} // namespace

void bin_rows(Queue &queue, const Rows &rows, Bins &bins) {
    join_small_classes(rows, bins);
    const size_t list_count = bins.class_count + 2;
    unsigned long long *const counts = queue.take<unsigned long long>(list_count);
    unsigned long long *next_count = counts;
    const auto make_list = [&](size_t capacity, bool numbered) {
        return TileList{queue.take<Span>(capacity), numbered ? queue.take<uint32_t>(capacity) : nullptr,
                        next_count++, capacity,
                        bins.with_row_numbers ? queue.take<size_t>(capacity) : nullptr};
    };

    for (int c = 0; c < bins.class_count; c++)
        bins.classes[c] = make_list(rows.most_longer_than(bins.bounds[c]), false);
    /* Cutting the elements into rows adds at most one tile per row. */
    if (const size_t long_rows = rows.most_longer_than(bins.bounds[bins.class_count]);
        long_rows != 0 && bins.tiles.run_length != 0) {
        bins.sort_tiles = make_list(bins.tiles.for_sorting(rows.element_count) + long_rows, true);
        bins.merge_tiles = make_list(bins.tiles.for_merging(rows.element_count) + long_rows, true);
    }

    queue.zero(counts, list_count * sizeof *counts);
    queue.launch(fill_bins, divide_up(rows.count, ROWS_PER_BLOCK), THREADS, 0, rows, bins);
}

} // namespace rowsort
