/* The keys are sorted alone, at twice the speed of a sort with indices. A block then holds some sorted rows,
 * and looks up each of their keys in the input's order, so nothing is scattered. */
#include "ranks_by_search.cuh"

#include "coder.cuh"
#include "sort.cuh"
#include "staging.cuh"
#include "statistics.h"

namespace rowsort {
namespace {

constexpr int MOST_THREADS = 512, BATCH = 4, BATCHES_PER_THREAD = 4;
constexpr size_t SHORT_TILE_LENGTH = 2048; /* or one longer row */

template <class Key>
constexpr int BLOCKS_PER_SM = blocks_that_fit(sizeof(Key) == 8 ? 2 : 3, MOST_THREADS);

template <class Key>
struct Search {
    const Key *keys, *sorted;
    Coder<Key> coder;
    bool largest_is_gap;
    size_t element_count;
    uint32_t row_length, tile_length;
    rowsort_ties ties;
    void *results;
    rowsort_type result_type;
};

/* Moves each address on to the first of the `length` codes from there that is not below its own code. If all
 * are below, it stops at the last. */
template <class Word, int COUNT>
DEVICE_INLINE void find_first(unsigned (&places)[COUNT], uint32_t length, const Word (&codes)[COUNT]) {
    while (length > 1) {
        /* Even steps would lead the lanes to the same banks. */
        const uint32_t step = length > 2 * WARP ? (length / 2 - 1) | 1 : length / 2;
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            if (at_shared_address<Word>(places[i] + step * unsigned(sizeof(Word)))[-1] < codes[i])
                places[i] += step * sizeof(Word);
        length -= step;
    }
}

template <class Key>
__global__ void __launch_bounds__(MOST_THREADS, BLOCKS_PER_SM<Key>)
    search_ranks(const __grid_constant__ Search<Key> search) {
    using Word = CodeWord<Key>;
    Word *const slots = shared_items<Word>();
    const uint32_t row_length = search.row_length;
    for (size_t begin = size_t(blockIdx.x) * search.tile_length; begin < search.element_count;
         begin += size_t(gridDim.x) * search.tile_length) {
        const uint32_t length = uint32_t(smaller(search.tile_length, search.element_count - begin));
        /* A batch that passes the tile's end repeats its last element. */
        const auto load = [&](Word(&codes)[BATCH], uint32_t(&elements)[BATCH], const Key *keys,
                              uint32_t first) {
#pragma unroll
            for (int i = 0; i < BATCH; i++) {
                elements[i] = min(first + i * blockDim.x, length - 1);
                codes[i] = search.coder((keys + begin)[elements[i]]);
            }
        };
        Word codes[BATCH];
        uint32_t elements[BATCH];
#pragma unroll 1
        for (uint32_t first = threadIdx.x; first < length; first += BATCH * blockDim.x) {
            load(codes, elements, search.sorted, first);
#pragma unroll
            for (int i = 0; i < BATCH; i++)
                if (first + i * blockDim.x < length)
                    slots[elements[i]] = codes[i];
        }
        __syncthreads();

#pragma unroll 1
        for (uint32_t first = threadIdx.x; first < length; first += BATCH * blockDim.x) {
            load(codes, elements, search.keys, first);
            unsigned rows[BATCH], places[BATCH];
#pragma unroll
            for (int i = 0; i < BATCH; i++)
                places[i] = rows[i] = shared_address(slots + elements[i] / row_length * row_length);
            find_first(places, row_length, codes);
#pragma unroll
            for (int i = 0; i < BATCH; i++) {
                const uint32_t smaller_count = (places[i] - rows[i]) / sizeof(Word);
                uint32_t end = smaller_count + 1;
                if (search.ties != ROWSORT_TIES_MIN && end < row_length &&
                    at_shared_address<Word>(places[i])[1] == codes[i]) {
                    unsigned larger[] = {rows[i]};
                    find_first(larger, row_length, {Word(codes[i] + 1)});
                    end = at_shared_address<Word>(rows[i])[row_length - 1] == codes[i]
                              ? row_length
                              : (larger[0] - rows[i]) / sizeof(Word);
                }
                const bool is_gap = search.largest_is_gap && codes[i] == Key(~Key(0));
                const double rank = rank_value(search.ties, 0, smaller_count, end, 0);
                if (first + i * blockDim.x < length)
                    store_result(search.results, search.result_type, begin + elements[i],
                                 is_gap ? no_result() : rank);
            }
        }
        __syncthreads();
    }
}

} // namespace

bool suits_ranks_by_search(const Queue &queue, const sort_task &task) {
    const rowsort_job &job = task.job;
    /* A row has one block, so the longest pay only where there are enough to fill the GPU. */
    const size_t longest = job.row_count >= queue.multiprocessors() ? SIZE_MAX : 12288;
    return job.key_count == 1 && job.offsets == nullptr && job.ties != ROWSORT_TIES_DENSE &&
           job.ties != ROWSORT_TIES_ORDINAL &&
           job.row_length <= smaller(longest, block_capacity(queue, task.keys[0].width, false));
}

void queue_ranks_by_search(Queue &queue, const sort_task &task) {
    const rowsort_job &job = task.job;
    const Rows rows = rows_of(job);
    const sort_key key = without_gap_values(queue, task.keys[0], rows.element_count);
    with_word(key.width, [&](auto word) {
        using Key = decltype(word);
        Key *const sorted = queue.take<Key>(rows.element_count);
        sort_by_key(queue, rows, key.width, {key.input, sorted, {}, key.rule});

        const size_t tile_length = std::max<size_t>(SHORT_TILE_LENGTH / rows.length, 1) * rows.length;
        const Search<Key> search = {static_cast<const Key *>(key.input),
                                    sorted,
                                    Coder<Key>(key.rule, false),
                                    is_gap(task.keys[0].rule, Key(~Key(0))) != 0,
                                    rows.element_count,
                                    uint32_t(rows.length),
                                    uint32_t(tile_length),
                                    job.ties,
                                    job.results,
                                    job.result_type};
        const size_t warps = divide_up(tile_length, BATCHES_PER_THREAD * BATCH * WARP);
        queue.launch(search_ranks<Key>, divide_up(rows.element_count, tile_length),
                     int(smaller(warps * WARP, MOST_THREADS)), tile_length * sizeof(CodeWord<Key>), search);
    });
}

} // namespace rowsort
