/* Ranks. The rows are sorted, and a bitmap marks the heads: the places whose keys differ from those before.
 * The heads around a place then bound the elements that tie with it. */
#include "coder.cuh"
#include "collectives.cuh"
#include "gather.cuh"
#include "ranks_by_search.cuh"
#include "scan.cuh"
#include "sort.cuh"
#include "statistics.h"

namespace rowsort {
namespace {

constexpr int THREADS = 256, ELEMENTS_PER_BLOCK = 4 * THREADS;

/* Bitmaps over the places of all rows and one more. The first place and that last one are always heads. A
 * row's first place need not be one, so ties are also cut at the row's ends. */
struct Marks {
    size_t word_count;
    uint32_t *heads;
    uint32_t *gaps;
    int64_t *heads_before; /* each word, and in all */

    /* The word that holds the head with this number, which is often near the given word. */
    DEVICE_INLINE size_t word_of(int64_t head, size_t near) const {
        size_t low = near > 0 ? near - 1 : 0, high = smaller(near + 1, word_count - 1);
        low = head < heads_before[low] ? 0 : low;
        high = head >= heads_before[high + 1] ? word_count - 1 : high;
        while (low < high) {
            const size_t middle = high - (high - low) / 2;
            if (heads_before[middle] <= head)
                low = middle;
            else
                high = middle - 1;
        }
        return low;
    }
    static DEVICE_INLINE uint32_t bits_through(size_t place) {
        return (2u << place % WARP) - 1;
    }
    DEVICE_INLINE size_t count_through(size_t place) const {
        return size_t(heads_before[place / WARP]) + __popc(heads[place / WARP] & bits_through(place));
    }
    DEVICE_INLINE size_t head_at_or_before(size_t place) const {
        size_t word = place / WARP;
        uint32_t bits = heads[word] & bits_through(place);
        if (bits == 0) {
            word = word_of(heads_before[word] - 1, word);
            bits = heads[word];
        }
        return word * WARP + (WARP - 1 - __clz(int(bits)));
    }
    DEVICE_INLINE size_t head_after(size_t place) const {
        size_t word = place / WARP;
        uint32_t bits = heads[word] & ~bits_through(place);
        if (bits == 0) {
            word = word_of(heads_before[word + 1], word);
            bits = heads[word];
        }
        return word * WARP + (__ffs(int(bits)) - 1);
    }
};

/* The first key starts the bitmaps, and each later one adds its heads. */
template <class Key>
__global__ void __launch_bounds__(THREADS)
    mark_heads(const Key *sorted, size_t count, const Coder<Key> coder, bool largest_is_gap,
               bool is_first_key, const Marks marks) {
    for (size_t place = grid_thread(); place < marks.word_count * WARP; place += grid_threads()) {
        const Key code = coder(sorted[smaller(place, count - 1)]);
        const Key before = coder(sorted[smaller(place - 1, count - 1)]);
        uint32_t heads = __ballot_sync(WHOLE_WARP, place == 0 || place == count || code != before);
        const uint32_t gaps = __ballot_sync(WHOLE_WARP, largest_is_gap && code == Key(~Key(0)));
        if (lane_id() == 0) {
            const size_t word = place / WARP;
            if (is_first_key)
                marks.gaps[word] = gaps;
            else
                heads |= marks.heads[word];
            marks.heads[word] = heads;
            marks.heads_before[word] = __popc(heads);
        }
    }
}

__global__ void __launch_bounds__(THREADS)
    write_ranks(const Rows rows, const uint32_t *order, const Marks marks, rowsort_ties ties, void *results,
                rowsort_type result_type) {
    for (size_t place = grid_thread(); place < rows.element_count; place += grid_threads()) {
        const Span row = rows.at(rows.find(place));
        if (place - row.begin >= row.length || order[place] >= row.length)
            continue;
        size_t first = place, end = place, distinct_before = 0;
        if (ties == ROWSORT_TIES_AVERAGE || ties == ROWSORT_TIES_MIN)
            first = max(marks.head_at_or_before(place), row.begin);
        if (ties == ROWSORT_TIES_AVERAGE || ties == ROWSORT_TIES_MAX)
            end = smaller(marks.head_after(place), row.begin + row.length);
        if (ties == ROWSORT_TIES_DENSE)
            distinct_before = marks.count_through(place) - marks.count_through(row.begin);
        const double rank =
            rank_value(ties, place - row.begin, first - row.begin, end - row.begin, distinct_before);
        const bool has_gap = marks.gaps[place / WARP] >> place % WARP & 1;
        store_result(results, result_type, row.begin + order[place], has_gap ? no_result() : rank);
    }
}

} // namespace

void queue_ranks(Queue &queue, const sort_task &task) {
    if (suits_ranks_by_search(queue, task))
        return queue_ranks_by_search(queue, task);
    const rowsort_job &job = task.job;
    const Rows rows = rows_of(job);
    const size_t word_count = rows.element_count / WARP + 1;
    const size_t blocks = divide_up(word_count * WARP, ELEMENTS_PER_BLOCK);
    const Marks marks = {word_count, queue.take<uint32_t>(word_count), queue.take<uint32_t>(word_count),
                         queue.take<int64_t>(word_count + 1)};
    uint32_t *const places = queue.take<uint32_t>(rows.element_count);
    const Indices order = {places, sizeof *places};

    const bool sort_gives_keys = job.key_count == 1 && task.keys[0].rule.gap_count == 0;
    if (!sort_gives_keys)
        find_order(queue, task, order);
    for (size_t k = 0; k < job.key_count; k++) {
        const sort_key &key = task.keys[k];
        const size_t taken = queue.taken;
        with_word(key.width, [&](auto word) {
            using Key = decltype(word);
            Key *sorted = queue.take<Key>(rows.element_count);
            if (sort_gives_keys)
                sort_by_key(queue, rows, key.width, {key.input, sorted, order, key.rule});
            else
                gather_codes(queue, rows, order, key, sorted);
            queue.launch(mark_heads<Key>, blocks, THREADS, 0, static_cast<const Key *>(sorted),
                         rows.element_count, Coder<Key>(sort_gives_keys ? key.rule : key_rule{}, false),
                         is_gap(key.rule, Key(~Key(0))), k == 0, marks);
        });
        queue.taken = taken;
    }
    sum_in_place(queue, marks.heads_before, word_count + 1);
    queue.launch(write_ranks, blocks, THREADS, 0, rows, static_cast<const uint32_t *>(places), marks,
                 job.ties, job.results, job.result_type);
}

} // namespace rowsort
