#include "copy_first.cuh"

#include "networks.cuh"

namespace rowsort {
namespace {

constexpr int THREADS = 256, UNITS_PER_THREAD = 4, UNITS_PER_BLOCK = THREADS * UNITS_PER_THREAD;

/* Gives what rows.find(element) would for uneven rows, in fewer steps. The whole warp must call it. */
DEVICE_INLINE size_t find_row_together(const Rows &rows, size_t element) {
    size_t low = 0;
    for (size_t count = rows.count; count > 1;) {
        const size_t step = divide_up(count, WARP), ahead = lane_id() * step;
        const bool starts_in_time =
            ahead == 0 || (ahead < count && rows.offsets[low + ahead] <= int64_t(element));
        const size_t skipped = (__popc(__ballot_sync(WHOLE_WARP, starts_in_time)) - 1) * step;
        low += skipped;
        count = smaller(step, count - skipped);
    }
    return low;
}

/* Copies a column, writes the indices, or both. An element is one or more units. */
template <class Unit>
__global__ void __launch_bounds__(THREADS)
    copy_units(const __grid_constant__ Sources sources, const Unit *input, Unit *output,
               size_t units_per_element, const Indices written_indices) {
    __shared__ size_t end_rows[2];
    constexpr size_t NOWHERE = ~size_t(0);
    const Rows &targets = sources.output;
    const size_t element_count = targets.offsets != nullptr
                                     ? smaller(size_t(targets.offsets[targets.count]), targets.element_count)
                                     : targets.element_count;
    const size_t unit_count = element_count * units_per_element;
    const auto element_of = [&](size_t unit) {
        unit = smaller(unit, unit_count - 1);
        return units_per_element == 1 ? unit : unit / units_per_element;
    };
    for (size_t start = size_t(blockIdx.x) * UNITS_PER_BLOCK; start < unit_count;
         start += size_t(gridDim.x) * UNITS_PER_BLOCK) {
        if (targets.offsets != nullptr) {
            __syncthreads();
            if (const int end = warp_id(); end < 2) {
                const size_t row =
                    find_row_together(targets, element_of(start + end * (UNITS_PER_BLOCK - 1)));
                if (lane_id() == 0)
                    end_rows[end] = row;
            }
            __syncthreads();
        }

        /* One step at a time for all of a thread's units, so that their loads are in flight together. */
        const size_t first = start + threadIdx.x;
        Span rows[UNITS_PER_THREAD], sorted[UNITS_PER_THREAD];
        size_t indices[UNITS_PER_THREAD], parts[UNITS_PER_THREAD];
#pragma unroll
        for (int i = 0; i < UNITS_PER_THREAD; i++) {
            const size_t element = element_of(first + i * THREADS);
            const size_t row = targets.offsets != nullptr ? targets.find(element, end_rows[0], end_rows[1])
                                                          : element / targets.length;
            parts[i] = smaller(first + i * THREADS, unit_count - 1) - element * units_per_element;
            indices[i] = element - (targets.offsets != nullptr ? targets.offsets[row] : row * targets.length);
            rows[i] = sources.input.at(row);
            sorted[i] = sources.sorted.at(row);
        }
        if (sources.order != nullptr) {
#pragma unroll
            for (int i = 0; i < UNITS_PER_THREAD; i++)
                indices[i] =
                    indices[i] < sorted[i].length ? sources.order[sorted[i].begin + indices[i]] : NOWHERE;
        }
        Unit units[UNITS_PER_THREAD] = {};
#pragma unroll
        for (int i = 0; i < UNITS_PER_THREAD; i++) {
            if (indices[i] >= rows[i].length)
                indices[i] = NOWHERE;
            else if (output != nullptr)
                units[i] = input[(rows[i].begin + indices[i]) * units_per_element + parts[i]];
        }
#pragma unroll
        for (int i = 0; i < UNITS_PER_THREAD; i++)
            if (output != nullptr && first + i * THREADS < unit_count)
                output[first + i * THREADS] = units[i];
        if (written_indices.data != nullptr)
            with_word(written_indices.width, [&](auto word) {
#pragma unroll
                for (int i = 0; i < UNITS_PER_THREAD; i++)
                    if (first + i * THREADS < unit_count)
                        static_cast<decltype(word) *>(written_indices.data)[first + i * THREADS] = indices[i];
            });
    }
}

} // namespace

void copy_first(Queue &queue, const Sources &sources, const void *input, void *output, size_t element_size,
                Indices indices) {
    if (output == nullptr && indices.data == nullptr)
        return;
    if (sources.input.element_count == 0) /* an empty input need not be aligned */
        input = nullptr;
    const uintptr_t bits = reinterpret_cast<uintptr_t>(input) | reinterpret_cast<uintptr_t>(output) |
                           element_size | sizeof(uint64_t);
    with_word(bits & (0 - bits), [&](auto unit) {
        using Unit = decltype(unit);
        const size_t units = element_size / sizeof(Unit);
        /* Packed rows may fill only a small part of their room. */
        const size_t blocks = smaller(divide_up(sources.output.element_count * units, UNITS_PER_BLOCK),
                                      64 * queue.multiprocessors());
        queue.launch(copy_units<Unit>, blocks, THREADS, 0, sources, static_cast<const Unit *>(input),
                     static_cast<Unit *>(output), units, indices);
    });
}

} // namespace rowsort
