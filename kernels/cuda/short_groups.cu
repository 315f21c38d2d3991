/* A block takes one group of some neighbouring rows. It reads their windows where they lie, sorts them as the
 * warp tier does, and picks the quantiles from shared memory. Neighbouring blocks take neighbouring groups,
 * so that the cache serves the windows that they share. */
#include "groups.cuh"
#include "networks.cuh"
#include "quantiles.cuh"
#include "sort.cuh"
#include "tuning.cuh"

namespace rowsort {
namespace {

constexpr int THREADS = 256;
/* With fewer, most of a block would be idle. */
constexpr size_t FEWEST_ROWS = 16;
constexpr uint32_t NO_PLACE = UINT32_MAX;

template <class Key>
struct ShortGroups {
    Groups groups;
    const Key *keys;
    key_rule rule; /* without gap values */
    size_t row_count, inner;
    Quantiles quantiles;
};

template <class Key>
using ItemOf = typename Codec<Key, false>::TileItem;

template <class Key, int LANES, int COUNT>
__global__ void __launch_bounds__(THREADS) sort_short_groups(const __grid_constant__ ShortGroups<Key> work) {
    using T = ItemOf<Key>;
    constexpr int ROWS = THREADS / LANES, CAPACITY = LANES * COUNT;
    /* A column for each sorting thread. The spare ones keep different rows on different banks. */
    __shared__ T slots[COUNT][THREADS + THREADS / WARP];
    __shared__ uint32_t places[CAPACITY];
    const auto column_of = [](unsigned thread) { return thread + thread / WARP; };
    const Groups &groups = work.groups;
    const Quantiles &quantiles = work.quantiles;
    const Key padding = exact_bits(work.rule, Key(~Key(0)));

    for (size_t tile = blockIdx.x; tile < divide_up(work.row_count, ROWS) * groups.count; tile += gridDim.x) {
        const size_t group = tile % groups.count, start = groups.start(group), end = groups.start(group + 1);
        unsigned length = 0;
        for (unsigned slot = threadIdx.x; slot < threadIdx.x + CAPACITY; slot += THREADS) {
            const size_t index = start + slot / unsigned(groups.window);
            const unsigned within = slot % unsigned(groups.window);
            const Span window = slot < CAPACITY && index < end ? groups.window_of(index) : Span{0, 0};
            if (slot < CAPACITY)
                places[slot] = within < window.length ? uint32_t(window.begin + within) : NO_PLACE;
            length += __syncthreads_count(within < window.length);
        }

        /* To load and store, this thread stands in for lane `member` of a row. */
        const int local_row = threadIdx.x % ROWS, member = threadIdx.x / ROWS;
        const size_t own_row = tile / groups.count * ROWS + local_row,
                     row = smaller(own_row, work.row_count - 1);
        const size_t outer = row / work.inner, across = row - outer * work.inner;
        const Key *source = work.keys + outer * groups.row_length * work.inner + across;
        Key keys[COUNT];
#pragma unroll
        for (int i = 0; i < COUNT; i++) {
            const uint32_t place = places[i * LANES + member];
            keys[i] = place != NO_PLACE ? source[size_t(place) * uint32_t(work.inner)] : padding;
        }
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            slots[i][column_of(local_row * LANES + member)] = T::make(exact_code(work.rule, keys[i]), 0);
        __syncthreads();
        T items[COUNT];
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            items[i] = slots[i][column_of(threadIdx.x)];
        __syncwarp();
        const int place = threadIdx.x - lane_id() + sort_lanes<LANES>(items);
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            slots[i][column_of(place)] = items[i];
        __syncthreads();

        if (own_row == row && member < quantiles.count) {
            const auto code_at = [&](unsigned at, bool = false) {
                return Key(slots[at % COUNT][column_of(local_row * LANES + at / COUNT)].code());
            };
            const unsigned value_count = quantiles.count_values(length, code_at);
#pragma unroll 1
            for (int which = member; which < quantiles.count; which += LANES)
                quantiles.store(quantiles.element(outer * groups.count + group, which) * work.inner + across,
                                which, value_count, length, code_at);
        }
        __syncthreads();
    }
}

template <class Key, class... Classes>
void launch_first_shape(Queue &queue, const ShortGroups<Key> &work, size_t length, Shapes<Classes...>) {
    (void)((length <= Classes::CAPACITY &&
            (queue.launch(sort_short_groups<Key, Classes::LANES, Classes::COUNT>,
                          divide_up(work.row_count, THREADS / Classes::LANES) * work.groups.count, THREADS, 0,
                          work),
             true)) ||
           ...);
}

template <class Key>
void launch(Queue &queue, const sort_task &task, const sort_key &key) {
    const rowsort_job &job = task.job;
    const ShortGroups<Key> work = {Groups(job), static_cast<const Key *>(key.input),
                                   key.rule,    job.row_count,
                                   job.inner,   Quantiles(task, 0)};
    launch_first_shape(queue, work, job.longest_group * job.window,
                       typename Tuning<ItemOf<Key>>::WarpShapes());
}

} // namespace

/* Narrower keys take the general path, which spares the build their kernels. */
bool suits_short_groups(const sort_task &task) {
    const rowsort_job &job = task.job;
    const size_t width = task.keys[0].width;
    return job.group_count != 0 && job.operation == ROWSORT_QUANTILES &&
           job.quantile_count <= Quantiles::MOST && width >= 4 &&
           job.longest_group * job.window <= lone_warp_capacity(width) && job.row_count >= FEWEST_ROWS &&
           job.inner <= UINT32_MAX;
}

void queue_short_groups(Queue &queue, const sort_task &task) {
    const sort_key key = without_gap_values(queue, task.keys[0], task.job.element_count);
    if (key.width == 4)
        launch<uint32_t>(queue, task, key);
    else
        launch<uint64_t>(queue, task, key);
}

} // namespace rowsort
