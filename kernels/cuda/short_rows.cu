/* Sorts codes as the warp tier does, but leaves them in the block's shared memory. From there, the block
 * picks quantiles, or stores along a middle axis with neighbouring threads on neighbouring rows. */
#include "short_rows.cuh"

#include "networks.cuh"
#include "quantiles.cuh"
#include "sort.cuh"

namespace rowsort {
namespace {

constexpr int THREADS = 256;

template <class Key>
struct ShortRows {
    Codec<Key, false> codec; /* with no output for quantiles */
    size_t count, inner;
    int length;
    Quantiles quantiles;
};

template <class Key, int LANES, int COUNT>
__global__ void __launch_bounds__(THREADS) sort_short_rows(const __grid_constant__ ShortRows<Key> rows) {
    using T = typename Codec<Key, false>::TileItem;
    constexpr int ROWS = THREADS / LANES;
    /* A column for each sorting thread. The spare ones keep the threads of different rows on different banks.
     */
    __shared__ T slots[COUNT][THREADS + THREADS / WARP];
    const auto column_of = [](unsigned thread) { return thread + thread / WARP; };
    const key_rule &rule = rows.codec.sort.rule;
    const size_t inner = rows.inner;

    for (size_t first_row = size_t(blockIdx.x) * ROWS; first_row < rows.count;
         first_row += size_t(gridDim.x) * ROWS) {
        /* To load and store, this thread stands in for lane `member` of the row. */
        const int local_row = threadIdx.x % ROWS, member = threadIdx.x / ROWS;
        const unsigned column = column_of(local_row * LANES + member);
        const size_t row = first_row + local_row, outer = inner == 1 ? row : row / inner,
                     across = row - outer * inner;
        const int length = row < rows.count ? rows.length : 0;
        const size_t first_element = (outer * rows.length + member * COUNT) * inner + across;

        T items[COUNT];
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
#pragma unroll
            for (int i = 0; i < COUNT; i++)
                slots[i][column] = T::make(exact_code(rule, keys[i]), 0);
            __syncthreads();
#pragma unroll
            for (int i = 0; i < COUNT; i++)
                items[i] = slots[i][column_of(threadIdx.x)];
            __syncwarp();
        }
        const int place = threadIdx.x - lane_id() + sort_lanes<LANES>(items);
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            slots[i][column_of(place)] = items[i];
        __syncthreads();

        if (Key *target = static_cast<Key *>(rows.codec.sort.output); target != nullptr) {
            target += first_element;
#pragma unroll
            for (int i = 0; i < COUNT; i++, target += inner)
                if (i < length - member * COUNT)
                    *target = exact_bits(rule, Key(slots[i][column].code()));
        } else if (const Quantiles &quantiles = rows.quantiles; length != 0 && member < quantiles.count) {
            const auto code_at = [&](unsigned at, bool = false) {
                return Key(slots[at % COUNT][column_of(local_row * LANES + at / COUNT)].code());
            };
            const unsigned value_count = quantiles.count_values(unsigned(length), code_at);
#pragma unroll 1
            for (int which = member; which < quantiles.count; which += LANES)
                quantiles.store((outer * quantiles.count + which) * inner + across, which, value_count,
                                unsigned(length), code_at);
        }
        __syncthreads();
    }
}

template <class Key, class... Classes>
void launch_first_shape(Queue &queue, const ShortRows<Key> &rows, Shapes<Classes...>) {
    (void)((rows.length <= Classes::CAPACITY &&
            (queue.launch(sort_short_rows<Key, Classes::LANES, Classes::COUNT>,
                          divide_up(rows.count, THREADS / Classes::LANES), THREADS, 0, rows),
             true)) ||
           ...);
}

template <class Key>
void launch(Queue &queue, const sort_task &task, const sort_key &key) {
    using Lone = Codec<Key, false>;
    const ShortRows<Key> rows = {Lone({key.input, key.output, {}, key.rule}), task.job.row_count,
                                 task.job.inner, int(task.job.row_length),
                                 task.lone_key ? Quantiles{} : Quantiles(task, 0)};
    launch_first_shape(queue, rows, typename Tuning<typename Lone::TileItem>::WarpShapes());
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
