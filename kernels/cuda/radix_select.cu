/* Quantiles of long rows. Each quantile needs the codes at two places of the sorted row. A pass over the row
 * counts the next digit of the codes that start as those are known to, which reveals that digit of each. */
#include "radix_select.cuh"

#include "coder.cuh"
#include "collectives.cuh"

namespace rowsort {
namespace {

constexpr int THREADS = 256, COUNT = 16, STEP = THREADS * COUNT, BLOCKS_PER_SM = 4;
constexpr int MOST_PLACES = THREADS / WARP; /* since a warp follows each */
constexpr int FIRST_DIGIT_BITS = 12, DIGIT_BITS = 10, BINS = MOST_PLACES << DIGIT_BITS;

/* What is known of a row after some passes. Places whose codes start alike share a histogram. */
template <class Word>
struct Search {
    uint32_t value_count; /* not counting gaps */
    int prefix_count;
    Word prefixes[MOST_PLACES];  /* the different starts, one for each histogram */
    Word codes[MOST_PLACES];     /* the start of each place's code */
    uint32_t ranks[MOST_PLACES]; /* of each place among the codes that start like its own */
    int histograms[MOST_PLACES];
};

/* Blocks that share a row add up their counts here. It starts as zeros. */
template <class Word>
struct SharedRow {
    Search<Word> search;
    uint32_t value_count, finished_blocks;
    uint32_t bins[BINS];
};

template <class Key>
struct Pass {
    static constexpr int KEY_BITS = 8 * sizeof(Key);
    static constexpr int TOTAL = (KEY_BITS - FIRST_DIGIT_BITS + DIGIT_BITS - 1) / DIGIT_BITS + 1;
    int shift, bits; /* of its digit */

    DEVICE_INLINE explicit Pass(int number) {
        const int known = number == 0 ? 0 : FIRST_DIGIT_BITS + (number - 1) * DIGIT_BITS;
        bits = min(number == 0 ? FIRST_DIGIT_BITS : DIGIT_BITS, KEY_BITS - known);
        shift = KEY_BITS - known - bits;
    }
};

template <class Key>
struct SelectWork {
    Rows rows;
    const Key *keys;
    Coder<Key> coder;
    uint32_t blocks_per_row;
    size_t block_length;
    SharedRow<CodeWord<Key>> *shared_rows; /* null if each row has one block, which does all the passes */
    int first_pass, end_pass;
    Key *found; /* if not null, gets the key at `place` instead of a quantile */
    uint32_t place;
};

/* The padding has the largest code, so it changes no code's place. */
template <class Key>
DEVICE_INLINE void load_codes(CodeWord<Key> (&codes)[COUNT], const SelectWork<Key> &work, Span span) {
    const Key *source = work.keys + span.begin + threadIdx.x;
    Key keys[COUNT];
    if (span.length == STEP) {
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            keys[i] = source[i * THREADS];
    } else {
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            keys[i] =
                i * THREADS + int(threadIdx.x) < int(span.length) ? source[i * THREADS] : work.coder.padding;
    }
#pragma unroll
    for (int i = 0; i < COUNT; i++)
        codes[i] = work.coder.exact(keys[i]);
}

/* Returns how many of this thread's codes are not gaps. */
template <class Key>
DEVICE_INLINE uint32_t count_first_digits(uint32_t *bins, const SelectWork<Key> &work, Span span,
                                          Key first_gap_code) {
    uint32_t values = 0;
    for (size_t done = 0; done < span.length; done += STEP) {
        CodeWord<Key> codes[COUNT];
        load_codes(codes, work, span.part(done, STEP));
#pragma unroll
        for (int i = 0; i < COUNT; i++) {
            atomicAdd(&bins[codes[i] >> Pass<Key>(0).shift], 1u);
            values += codes[i] < first_gap_code;
        }
    }
    return values;
}

template <class Key, class Word>
DEVICE_INLINE void count_digits(uint32_t *bins, const SelectWork<Key> &work, Span span, Pass<Key> pass,
                                const Search<Word> &search) {
    for (size_t done = 0; done < span.length; done += STEP) {
        Word codes[COUNT];
        load_codes(codes, work, span.part(done, STEP));
        int first_bins[COUNT];
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            first_bins[i] = -1;
#pragma unroll 1
        for (int histogram = 0; histogram < search.prefix_count; histogram++) {
            const Word prefix = search.prefixes[histogram];
#pragma unroll
            for (int i = 0; i < COUNT; i++)
                first_bins[i] =
                    codes[i] >> (pass.shift + pass.bits) == prefix ? histogram << pass.bits : first_bins[i];
        }
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            if (first_bins[i] >= 0)
                atomicAdd(&bins[first_bins[i] | (uint32_t(codes[i] >> pass.shift) & ((1u << pass.bits) - 1))],
                          1u);
    }
}

/* Adds the block's counts to its row's. The last block to do so takes the sums, and returns true. */
template <class Word>
DEVICE_INLINE bool combine_counts(uint32_t *bins, int bin_count, uint32_t &value_count, SharedRow<Word> &row,
                                  uint32_t block_count) {
    for (int bin = threadIdx.x; bin < bin_count; bin += THREADS)
        if (bins[bin] != 0)
            atomicAdd(&row.bins[bin], bins[bin]);
    if (threadIdx.x == 0)
        atomicAdd(&row.value_count, value_count);
    __threadfence();
    __syncthreads();
    if (!__syncthreads_or(threadIdx.x == 0 &&
                          atomicInc(&row.finished_blocks, block_count - 1) == block_count - 1))
        return false;
    __threadfence();
#pragma unroll 4
    for (int bin = threadIdx.x; bin < bin_count; bin += THREADS)
        bins[bin] = atomicExch(&row.bins[bin], 0);
    if (threadIdx.x == 0)
        value_count = atomicExch(&row.value_count, 0);
    __syncthreads();
    return true;
}

/* A warp finds the bin that holds a rank, and makes the rank count from the start of that bin. */
DEVICE_INLINE int find_bin(const uint32_t *bins, int bin_count, uint32_t &rank) {
    int first = 0;
    for (int span = bin_count; span > 1;) {
        const int share = max(span / WARP, 1), start = lane_id() * share;
        uint32_t sum = 0;
        if (start < span) {
#pragma unroll 4
            for (int i = 0; i < share; i++) /* each lane starts on a bank of its own */
                sum += bins[first + start + ((i + lane_id()) & (share - 1))];
        }
        const uint32_t before = sum_before(sum);
        const int holder = __popc(__ballot_sync(WHOLE_WARP, before <= rank)) - 1;
        rank -= __shfl_sync(WHOLE_WARP, before, holder);
        first += holder * share;
        span = share;
    }
    return first;
}

/* The whole block must call it. */
template <class Key, class Word>
DEVICE_INLINE void narrow(Search<Word> &search, const uint32_t *bins, int bits, bool is_first_pass,
                          const SelectWork<Key> &work, const Quantiles &quantiles) {
    const int place = warp_id(), place_count = 2 * quantiles.count;
    if (place < place_count) {
        uint32_t rank = search.ranks[place];
        if (is_first_pass) {
            const quantile_place places = place_of_quantile(
                &quantiles.arithmetic, quantiles.values[place / 2], max(search.value_count, 1u));
            rank = work.found != nullptr ? work.place : uint32_t(place % 2 == 0 ? places.low : places.high);
        }
        const int digit = find_bin(bins + (search.histograms[place] << bits), 1 << bits, rank);
        __syncwarp();
        if (lane_id() == 0) {
            search.codes[place] = search.codes[place] << bits | Word(digit);
            search.ranks[place] = rank;
        }
    }
    __syncthreads();
    if (place == 0) {
        const int lane = lane_id();
        const Word code = search.codes[min(lane, place_count - 1)];
        const int leader = __ffs(int(__match_any_sync(WHOLE_WARP, code))) - 1;
        const uint32_t leaders = __ballot_sync(WHOLE_WARP, leader == lane);
        const int histogram = __popc(leaders & ((1u << leader) - 1));
        if (lane < place_count)
            search.histograms[lane] = histogram;
        if (lane == leader)
            search.prefixes[histogram] = code;
        if (lane == 0)
            search.prefix_count = __popc(leaders);
    }
    __syncthreads();
}

template <class Key>
__global__ void __launch_bounds__(THREADS, BLOCKS_PER_SM)
    select_by_digits(const __grid_constant__ SelectWork<Key> work,
                     const __grid_constant__ Quantiles quantiles) {
    using Word = CodeWord<Key>;
    __shared__ uint32_t bins[BINS];
    __shared__ Search<Word> search;
    for (size_t index = blockIdx.x; index < work.rows.count * work.blocks_per_row; index += gridDim.x) {
        const size_t row = index / work.blocks_per_row;
        const Span span =
            work.rows.at(row).part(index % work.blocks_per_row * work.block_length, work.block_length);
        __syncthreads();
        if (threadIdx.x == 0)
            search = work.first_pass == 0 ? Search<Word>{} : work.shared_rows[row].search;
        __syncthreads();

        bool has_row = true;
#pragma unroll 1
        for (int number = work.first_pass; number < work.end_pass; number++) {
            const Pass<Key> pass(number);
            const int bin_count = max(search.prefix_count, 1) << pass.bits;
            for (int bin = threadIdx.x; bin < bin_count; bin += THREADS)
                bins[bin] = 0;
            __syncthreads();
            if (number == 0) {
                const uint32_t values = reduce_lanes<Reduction::SUM>(
                    count_first_digits(bins, work, span, Key(quantiles.first_gap_code)));
                if (lane_id() == 0)
                    atomicAdd(&search.value_count, quantiles.has_gaps ? values
                                                   : threadIdx.x == 0 ? uint32_t(span.length)
                                                                      : 0);
            } else {
                count_digits(bins, work, span, pass, search);
            }
            __syncthreads();
            if (work.shared_rows != nullptr) {
                uint32_t unused = 0;
                has_row = combine_counts(bins, bin_count, number == 0 ? search.value_count : unused,
                                         work.shared_rows[row], work.blocks_per_row);
            }
            if (has_row)
                narrow(search, bins, pass.bits, number == 0, work, quantiles);
        }

        const int which = threadIdx.x;
        if (!has_row || which >= quantiles.count)
            continue;
        if (work.end_pass < Pass<Key>::TOTAL) {
            if (which == 0)
                work.shared_rows[row].search = search;
        } else if (work.found != nullptr) {
            work.found[row] = work.coder.bits(Key(search.codes[0]));
        } else {
            quantiles.store(quantiles.element(row, which), which, size_t(search.value_count),
                            work.rows.length,
                            [&](size_t, bool is_high) { return Key(search.codes[2 * which + is_high]); });
        }
    }
}

/* The fewest that keep the GPU nine tenths full over all its waves of blocks. */
size_t blocks_to_share_a_row(const Queue &queue, size_t row_count) {
    const size_t wave = BLOCKS_PER_SM * queue.multiprocessors();
    size_t blocks = max(wave / row_count, size_t(1));
    while (10 * row_count * blocks < 9 * divide_up(row_count * blocks, wave) * wave)
        blocks++;
    return blocks;
}

void queue_passes(Queue &queue, const Rows &rows, const sort_key &key, const Quantiles &quantiles,
                  size_t place, void *found) {
    const size_t steps =
        max(divide_up(rows.length, blocks_to_share_a_row(queue, rows.count) * STEP), size_t(4));
    with_word(key.width, [&](auto word) {
        using Key = decltype(word);
        SelectWork<Key> work = {rows,
                                static_cast<const Key *>(key.input),
                                Coder<Key>(key.rule, true),
                                uint32_t(divide_up(rows.length, steps * STEP)),
                                steps * STEP,
                                nullptr,
                                0,
                                Pass<Key>::TOTAL,
                                static_cast<Key *>(found),
                                uint32_t(place)};
        if (work.blocks_per_row > 1) {
            work.shared_rows = queue.take<SharedRow<CodeWord<Key>>>(rows.count);
            queue.zero(work.shared_rows, rows.count * sizeof *work.shared_rows);
            work.end_pass = 1;
        }
        for (; work.first_pass < Pass<Key>::TOTAL; work.first_pass = work.end_pass++)
            queue.launch(select_by_digits<Key>, rows.count * work.blocks_per_row, THREADS, 0, work,
                         quantiles);
    });
}

} // namespace

bool suits_radix_select(const sort_task &task) {
    const size_t least_length = task.keys[0].width == 8 ? 1 << 20 : 8193;
    return task.job.row_length >= least_length && 2 * task.job.quantile_count <= MOST_PLACES;
}

void radix_select(Queue &queue, const Rows &rows, const sort_key &key, const Quantiles &quantiles) {
    queue_passes(queue, rows, key, quantiles, 0, nullptr);
}

void find_key_at(Queue &queue, const Rows &rows, const sort_key &key, size_t place, void *found) {
    Quantiles one = {};
    one.count = 1;
    queue_passes(queue, rows, key, one, place, found);
}

} // namespace rowsort
