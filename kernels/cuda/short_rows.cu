/* Short rows along a middle axis, and their quantiles along any, in one kernel. */
#include "short_rows.cuh"

#include "sort.cuh"
#include "staged_rows.cuh"

namespace rowsort {
namespace {

template <class Key>
struct ShortRows {
    Codec<Key, false> codec; /* with no output for quantiles */
    size_t count, inner;
    int length;
    Quantiles quantiles;
};

template <class Key, int LANES, int COUNT>
__global__ void __launch_bounds__(STAGING_THREADS)
    sort_short_rows(const __grid_constant__ ShortRows<Key> rows) {
    using Staged = StagedRows<Key, LANES, COUNT>;
    __shared__ Staged staged;
    const key_rule &rule = rows.codec.sort.rule;
    const size_t inner = rows.inner;

    for (size_t first_row = size_t(blockIdx.x) * Staged::ROWS; first_row < rows.count;
         first_row += size_t(gridDim.x) * Staged::ROWS) {
        const int member = Staged::member();
        const size_t row = first_row + Staged::row(), outer = inner == 1 ? row : row / inner,
                     across = row - outer * inner;
        const int length = row < rows.count ? rows.length : 0;
        const size_t first_element = (outer * rows.length + member * COUNT) * inner + across;

        typename Staged::T items[COUNT];
        if (inner == 1) {
            const size_t own_row = first_row + threadIdx.x / LANES;
            rows.codec.template load<LANES>(items, own_row * rows.length,
                                            own_row < rows.count ? rows.length : 0, threadIdx.x % LANES);
        } else {
            const Key *source = static_cast<const Key *>(rows.codec.sort.input) + first_element;
            Key keys[COUNT];
#pragma unroll
            for (int i = 0; i < COUNT; i++, source += inner)
                keys[i] = i < length - member * COUNT ? *source : rows.codec.padding;
            staged.hand_over(items, keys, rule);
        }
        staged.sort(items);

        if (Key *target = static_cast<Key *>(rows.codec.sort.output); target != nullptr) {
            target += first_element;
#pragma unroll
            for (int i = 0; i < COUNT; i++, target += inner)
                if (i < length - member * COUNT)
                    *target = exact_bits(rule, staged.code(member, i));
        } else if (length != 0) {
            staged.store(rows.quantiles, length, outer * rows.quantiles.count * inner + across, inner);
        }
        __syncthreads();
    }
}

template <class Key>
void launch(Queue &queue, const sort_task &task, const sort_key &key) {
    using Lone = Codec<Key, false>;
    const ShortRows<Key> rows = {Lone({key.input, key.output, {}, key.rule}), task.job.row_count,
                                 task.job.inner, int(task.job.row_length),
                                 task.lone_key ? Quantiles{} : Quantiles(task, 0)};
    Tuning<typename Lone::TileItem>::WarpShapes::with_first_for(rows.length, [&](auto shape) {
        using Class = decltype(shape);
        queue.launch(sort_short_rows<Key, Class::LANES, Class::COUNT>,
                     divide_up(rows.count, STAGING_THREADS / Class::LANES), STAGING_THREADS, 0, rows);
    });
}

} // namespace

/* Narrower keys take the general path, which spares the build their kernels. */
bool suits_short_rows(const sort_task &task) {
    const rowsort_job &job = task.job;
    const size_t width = task.keys[0].width;
    const bool fits = job.operation == ROWSORT_SORT
                          ? task.lone_key
                          : job.operation == ROWSORT_QUANTILES && job.quantile_count <= Quantiles::MOST;
    return fits && job.group_count == 0 && width >= 4 && job.row_length != 0 &&
           job.row_length <= lone_warp_capacity(width);
}

void queue_short_rows(Queue &queue, const sort_task &task) {
    const sort_key key = without_gap_values(queue, task.keys[0], task.job.element_count);
    if (key.width == 4)
        launch<uint32_t>(queue, task, key);
    else
        launch<uint64_t>(queue, task, key);
}

} // namespace rowsort
