/* Short rows whose codes a block sorts as the warp tier does, but leaves in its shared memory. From there it
 * picks quantiles, or stores along a middle axis with neighbouring threads on neighbouring rows. */
#pragma once

#include "networks.cuh"
#include "quantiles.cuh"

namespace rowsort {

constexpr int STAGING_THREADS = 256;

template <class Key, int LANES, int COUNT>
class StagedRows {
  public:
    using T = typename Codec<Key, false>::TileItem;
    static constexpr int ROWS = STAGING_THREADS / LANES;

    /* To load and store, a thread stands in for lane `member` of one of the block's rows. */
    static DEVICE_INLINE int row() {
        return threadIdx.x % ROWS;
    }
    static DEVICE_INLINE int member() {
        return threadIdx.x / ROWS;
    }

    /* The whole block must call it. */
    DEVICE_INLINE void sort(T (&items)[COUNT]) {
        const int place = threadIdx.x - lane_id() + sort_lanes<LANES>(items);
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            slots[i][column_of(place)] = items[i];
        __syncthreads();
    }
    /* Turns the keys that the stand-ins have loaded into each lane's items. The whole block must call it. */
    DEVICE_INLINE void hand_over(T (&items)[COUNT], const Key (&keys)[COUNT], const key_rule &rule) {
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            slots[i][column_of(row() * LANES + member())] = T::make(exact_code(rule, keys[i]), 0);
        __syncthreads();
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            items[i] = slots[i][column_of(threadIdx.x)];
        __syncwarp();
    }

    /* The sorted row's code at place member * COUNT + i. */
    DEVICE_INLINE Key code(unsigned member, unsigned i) const {
        return Key(slots[i][column_of(row() * LANES + member)].code());
    }
    /* The row's threads share its quantiles, whose results lie `stride` apart. */
    DEVICE_INLINE void store(const Quantiles &quantiles, unsigned length, size_t first, size_t stride) const {
        if (member() >= quantiles.count)
            return;
        const auto code_at = [&](unsigned at, bool = false) { return code(at / COUNT, at % COUNT); };
        const unsigned value_count = quantiles.count_values(length, code_at);
#pragma unroll 1
        for (int which = member(); which < quantiles.count; which += LANES)
            quantiles.store(first + which * stride, which, value_count, length, code_at);
    }

  private:
    /* A column for each sorting thread. The spare ones keep different rows on different banks. */
    T slots[COUNT][STAGING_THREADS + STAGING_THREADS / WARP];

    static DEVICE_INLINE unsigned column_of(unsigned thread) {
        return thread + thread / WARP;
    }
};

} // namespace rowsort
