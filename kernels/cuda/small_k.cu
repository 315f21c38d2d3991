/* Top-k for a small k: each lane keeps the first items that it has seen, sorted, in its registers. */
#include "networks.cuh"
#include "select.cuh"

namespace rowsort {
namespace {

constexpr int THREADS = 128, LANES = 4, BATCH = 16;

/* Both are sorted. The smaller of each item and its opposite are the first K of all, in bitonic order. */
template <class T, int K>
DEVICE_INLINE void keep_first(T (&first)[K], const T (&others)[K]) {
#pragma unroll
    for (int i = 0; i < K; i++)
        first[i] = precedes(others[K - 1 - i], first[i]) ? others[K - 1 - i] : first[i];
    sort_registers<Input::BITONIC>(first);
}

template <class Codec, int K>
__global__ void __launch_bounds__(THREADS) find_first(const Codec codec, const Rows rows) {
    using T = typename Codec::TileItem;
    const int member = lane_id() % LANES, k = int(codec.sort.kept.count);
    for (size_t first_row = size_t(blockIdx.x) * (THREADS / LANES); first_row < rows.count;
         first_row += size_t(gridDim.x) * (THREADS / LANES)) {
        const size_t row = first_row + threadIdx.x / LANES;
        const int length = row < rows.count ? int(rows.length) : 0;
        T first[K], others[K];
#pragma unroll
        for (T &item : first)
            item = T::make(typename Codec::Key(~0ull), (1 << 20) - 1);
#pragma unroll 1
        for (int done = 0; done < int(rows.length); done += LANES * BATCH) {
            T batch[BATCH];
            codec.template load<LANES>(batch, row * rows.length, length, done + member);
#pragma unroll
            for (int part = 0; part < BATCH; part += K) {
#pragma unroll
                for (int i = 0; i < K; i++)
                    others[i] = batch[part + i];
                sort_registers<Input::ANY>(others);
                keep_first(first, others);
            }
        }
#pragma unroll 1
        for (int mask = 1; mask < LANES; mask *= 2) {
#pragma unroll
            for (int i = 0; i < K; i++)
                others[i] = shuffle_xor(first[i], mask);
            keep_first(first, others);
        }

        /* Every lane of the row has the result now, and stores each LANES-th item of it. */
        T mine[K / LANES];
        typename Codec::RunItem decoded[K / LANES];
#pragma unroll
        for (int i = 0; i < K; i++)
            mine[i / LANES] = i % LANES == 0 || i % LANES == member ? first[i] : mine[i / LANES];
        codec.decode(decoded, mine);
#pragma unroll
        for (int i = 0; i < K / LANES; i++) {
            const size_t target = row * k + i * LANES + member;
            if (length == 0 || i * LANES + member >= k)
                break;
            if (codec.sort.output != nullptr)
                static_cast<typename Codec::Key *>(codec.sort.output)[target] = decoded[i].code();
            if (codec.sort.indices.data != nullptr)
                with_word(codec.sort.indices.width, [&](auto word) {
                    static_cast<decltype(word) *>(codec.sort.indices.data)[target] = decoded[i].index();
                });
        }
    }
}

} // namespace

bool suits_small_k(const Rows &rows, size_t k) {
    return rows.offsets == nullptr && k <= 16 && rows.length > 40 && rows.length <= 1024;
}

void sort_small_k(Queue &queue, const Rows &rows, size_t width, const KeySort &key_sort) {
    with_word(width, [&](auto word) {
        using Indexed = Codec<decltype(word), true>;
        Indexed codec(key_sort);
        /* A lone key's order is that of its exact codes, so its zeros and NaNs must not be tied. */
        if (key_sort.indices.data == nullptr)
            codec.sort.rule.infinity = 0;
        queue.launch(key_sort.kept.count <= 8 ? find_first<Indexed, 8> : find_first<Indexed, 16>,
                     divide_up(rows.count, THREADS / LANES), THREADS, 0, codec, rows);
    });
}

} // namespace rowsort
