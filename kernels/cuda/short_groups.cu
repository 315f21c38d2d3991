/* A block takes one group of some neighbouring rows. It reads their windows where they lie, sorts them as the
 * warp tier does, and picks the quantiles from shared memory. Neighbouring blocks take neighbouring groups,
 * so that the cache serves the windows that they share. */
#include "groups.cuh"
#include "sort.cuh"
#include "staged_rows.cuh"

namespace rowsort {
namespace {

constexpr int THREADS = STAGING_THREADS;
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

template <class Key, int LANES, int COUNT>
__global__ void __launch_bounds__(THREADS) sort_short_groups(const __grid_constant__ ShortGroups<Key> work) {
    using Staged = StagedRows<Key, LANES, COUNT>;
    constexpr int ROWS = Staged::ROWS, CAPACITY = LANES * COUNT;
    __shared__ Staged staged;
    __shared__ uint32_t places[CAPACITY];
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

        const size_t own_row = tile / groups.count * ROWS + Staged::row(),
                     row = smaller(own_row, work.row_count - 1);
        const size_t outer = row / work.inner, across = row - outer * work.inner;
        const Key *source = work.keys + outer * groups.row_length * work.inner + across;
        Key keys[COUNT];
#pragma unroll
        for (int i = 0; i < COUNT; i++) {
            const uint32_t place = places[i * LANES + Staged::member()];
            keys[i] = place != NO_PLACE ? source[size_t(place) * uint32_t(work.inner)] : padding;
        }
        typename Staged::T items[COUNT];
        staged.hand_over(items, keys, work.rule);
        staged.sort(items);
        if (own_row == row)
            staged.store(quantiles, length,
                         quantiles.element(outer * groups.count + group, 0) * work.inner + across,
                         work.inner);
        __syncthreads();
    }
}

template <class Key>
void launch(Queue &queue, const sort_task &task, const sort_key &key) {
    const rowsort_job &job = task.job;
    const ShortGroups<Key> work = {Groups(job), static_cast<const Key *>(key.input),
                                   key.rule,    job.row_count,
                                   job.inner,   Quantiles(task, 0)};
    using Classes = typename Tuning<typename Codec<Key, false>::TileItem>::WarpShapes;
    Classes::with_first_for(job.longest_group * job.window, [&](auto shape) {
        using Class = decltype(shape);
        queue.launch(sort_short_groups<Key, Class::LANES, Class::COUNT>,
                     divide_up(work.row_count, THREADS / Class::LANES) * work.groups.count, THREADS, 0, work);
    });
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
