/* Finds the few elements of a row that can be among its first k, while reading most of the row only once.
 *
 * The row is cut into chunks of several vectors, and each lane of a chunk is a group. One pass notes every
 * group's minimum. At least k elements reach the k-th smallest of these minima, so none of the first k is
 * above that threshold. Only chunks with a minimum that is not above it are read again.
 *
 * For example, 1,000,000 keys give 31,250 minima of 32 keys. With k = 100, about 100 of the 1,954 chunks of
 * 512 keys are read again, and about 100 candidates remain. On any input, fewer than k groups lie below the
 * threshold. With one key only the first k elements that equal it matter, so there are at most 33 k. */
#include "parallel.h"
#include "word_sort.h"

enum { LARGEST_CHUNK = LARGEST_GROUP * LANES };

typedef struct filtered_row {
    const sort_key *key;
    size_t first, length;
    size_t chunk_size, chunk_count; /* no chunks if all elements are candidates */
    word *minima;                   /* a vector for each chunk */
    size_t threads;
} filtered_row;

static filtered_row plan_row(const row_batch *batch, size_t row, word *minima) {
    const rowsort_job *job = &batch->task->job;
    filtered_row plan = {.key = &batch->task->keys[0],
                         .first = row_start(job, row),
                         .length = row_length(job, row),
                         .minima = minima};
    if (!is_worth_filtering(plan.length, 1, job->k))
        return plan;
    /* With three groups for each element kept, there are about a fifth more candidates than k. */
    plan.chunk_size = LANES * smaller(plan.length / larger(3 * job->k, LANES), LARGEST_GROUP);
    plan.chunk_count = (plan.length + plan.chunk_size - 1) / plan.chunk_size;
    plan.threads = threads_for(plan.length, batch->threads);
    return plan;
}

/* Returns the chunk's length. Its last vector is filled up with the largest word. */
ALWAYS_INLINE size_t encode_chunk(const filtered_row *row, size_t chunk, word *words) {
    const size_t start = chunk * row->chunk_size, length = smaller(row->chunk_size, row->length - start);
    VARIANT(encode_stable)(row->key, row->first + start, length, words);
    store(words + length, broadcast(LARGEST_WORD));
    return length;
}

static void find_minima(void *context, size_t part) {
    const filtered_row *row = context;
    const size_t end = part_start(row->chunk_count, part + 1, row->threads);
    _Alignas(vector) word words[LARGEST_CHUNK + LANES];
    for (size_t chunk = part_start(row->chunk_count, part, row->threads); chunk < end; chunk++) {
        const size_t length = encode_chunk(row, chunk, words);
        vector least = load(words);
        for (size_t i = LANES; i < length; i += LANES) {
            vector next = load(words + i);
            order_lanes(&least, &next);
        }
        store(row->minima + chunk * LANES, least);
    }
}

/* Takes every element below the threshold, and the first `ties` that equal it. Returns their count. */
static size_t collect(const filtered_row *row, word threshold, size_t ties, uint64_t *candidates) {
    const vector limit = broadcast(threshold);
    const unsigned all_lanes = (1u << LANES) - 1;
    _Alignas(vector) word words[LARGEST_CHUNK + LANES];
    size_t count = 0;
    for (size_t chunk = 0; chunk < row->chunk_count; chunk++) {
        const vector least = load(row->minima + chunk * LANES);
        if (ties != 0 ? greater_lanes(least, limit) == all_lanes : greater_lanes(limit, least) == 0)
            continue;
        const size_t length = encode_chunk(row, chunk, words);
        /* Gathering 64 comparisons into one mask leaves fewer branches to mispredict. */
        for (size_t start = 0; start < length; start += 64) {
            const size_t span = smaller(length - start, 64);
            uint64_t above = 0;
            for (size_t i = 0; i < span; i += LANES)
                above |= (uint64_t)greater_lanes(load(words + start + i), limit) << i;
            for (uint64_t passed = ~above & UINT64_MAX >> (64 - span); passed != 0; passed &= passed - 1) {
                const size_t place = start + (size_t)__builtin_ctzll(passed);
                const bool is_tie = words[place] == threshold;
                if (is_tie && ties == 0)
                    continue;
                ties -= is_tie;
                candidates[count++] = chunk * row->chunk_size + place;
            }
        }
    }
    return count;
}

void VARIANT(find_candidates)(const row_batch *batch, size_t *counts) {
    const rowsort_job *job = &batch->task->job;
    const size_t row_count = batch->end_row - batch->first_row;
    filtered_row rows[FILTERED_ROWS];
    const word *kth_minima[FILTERED_ROWS];
    word thresholds[FILTERED_ROWS];

    /* The selection reorders a copy of the minima, where the candidates will later go. */
    word *minima = batch->scratch, *copies = batch->words;
    segment_queue queue;
    start_queue(&queue, 1);
    wanted_places wanted = {.count = 1};
    for (size_t i = 0; i < row_count; i++) {
        rows[i] = plan_row(batch, batch->first_row + i, minima);
        kth_minima[i] = NULL;
        const size_t count = rows[i].chunk_count * LANES;
        if (count == 0)
            continue;
        rowsort_cpu_run_parts(rows[i].threads, find_minima, &rows[i]);
        memcpy(copies, minima, count * sizeof(word));
        wanted.places[0] = kth_minima[i] = copies + job->k - 1;
        queue_selection(&queue, copies, count, &wanted);
        minima += count;
        copies += count;
    }
    finish_queue(&queue);
    /* These words are about to be overwritten by ones of another type, so they are read as bytes. */
    for (size_t i = 0; i < row_count; i++)
        if (kth_minima[i] != NULL)
            memcpy(&thresholds[i], kth_minima[i], sizeof(word));

    /* A later key may put any element that ties in the first key before the others. */
    const size_t ties = job->key_count == 1 ? job->k : SIZE_MAX;
    uint64_t *candidates = batch->words;
    for (size_t i = 0; i < row_count; i++) {
        if (kth_minima[i] != NULL)
            counts[i] = collect(&rows[i], thresholds[i], ties, candidates);
        else
            for (counts[i] = 0; counts[i] < rows[i].length; counts[i]++)
                candidates[counts[i]] = counts[i];
        candidates += counts[i];
    }
}
