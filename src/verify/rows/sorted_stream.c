/* Checks a sorted row of any length: neighbours are in order, and the records' hashes have the same sum in
 * the input and the output.
 *
 * Those two facts leave open the order of equal keys. Indices settle it, since they must rise among equal
 * keys and are part of the hash. Otherwise the keys that repeat become pivots, and an element that equals a
 * pivot has the place where it belongs in its hash. The last key that --top keeps is a pivot in the same way.
 * Keys that are not in the output have no order to check there, so a sample of them become the pivots. */
#include "verify/rows/sorted.h"

enum { BLOCK = 256 };

/* What a part remembers of the place before its next block. */
typedef struct part_end {
    uint64_t code[WIDEST_CODE], index;
    bool known, in_tie, ends_row;
} part_end;

typedef struct streamed_sort {
    long_row *row;
    const verifier *check;
    size_t indices; /* their array, or 0 */
    bool lone, samples_ties;
    part_end *ends;
    key_sample *samples;
    pivot_set pivots;

    /* For each part: the sum after each of the output's arrays has joined the hash, and then the sum of a
     * lone key's own bits. The input adds to them, and the output takes away. */
    uint64_t *sums;
    size_t sum_count;
} streamed_sort;

static uint64_t index_at(const streamed_sort *sort, const row_block *block, uint64_t i) {
    return sort->indices ? block->spare[i] : 0;
}

static status check_neighbours(void *context, const row_block *block) {
    streamed_sort *sort = context;
    const number_format *format = &sort->check->index_format;
    const size_t width = sort->check->in_keys.width;
    part_end *end = &sort->ends[block->part];
    if (sort->indices)
        integers_load(format, block->items[sort->indices], format->size, block->count, block->spare);
    bool in_tie = end->in_tie;
    for (uint64_t i = !end->known; i < block->count; i++) {
        const uint64_t *code = block->codes + i * width;
        const int order = codes_compare(i ? code - width : end->code, code, width);
        if (order > 0)
            return fail(STATUS_WRONG_RESULT, "is out of order at position %" PRIu64, block->first + i);
        if (sort->indices && order == 0 && (i ? block->spare[i - 1] : end->index) >= block->spare[i])
            return fail(STATUS_WRONG_RESULT,
                        "is wrong at position %" PRIu64 ": %s should rise among equal keys", block->first + i,
                        sort->check->arrays[sort->indices].data.place.path);
        if (sort->samples_ties && order == 0 && !in_tie)
            sample_add(&sort->samples[block->part], code);
        in_tie = order == 0;
    }
    *end = (part_end){.index = index_at(sort, block, block->count - 1),
                      .known = true,
                      .in_tie = in_tie,
                      .ends_row = block->first + block->count == sort->row->kept};
    memcpy(end->code, block->codes + (block->count - 1) * width, width * sizeof *end->code);
    return STATUS_OK;
}

static status choose_pivots_in_output(streamed_sort *sort) {
    const long_row *row = sort->row;
    sort->samples_ties = !sort->indices && !sort->lone && ties_may_differ(sort->check);
    TRY(row_alloc(row, (uint64_t)row->parts, sizeof *sort->ends, &sort->ends));
    TRY(samples_begin(row, &sort->samples));
    TRY(stream_row(row, &(stream_pass){0, row->kept, READ_OUT_KEYS, true, check_neighbours, sort, NULL}));
    /* The last key is where --top cuts, or else where the gaps are. */
    const uint64_t *last = NULL;
    for (const part_end *end = sort->ends; end < sort->ends + row->parts; end++) {
        const bool has_gaps = sort->lone ? sort->check->in_keys.keys[0].has_gaps : sort->samples_ties;
        if (end->ends_row && (row->kept < row->length || (has_gaps && end->in_tie)))
            last = end->code;
    }
    TRY(pivots_add(row, sort->samples, last, &sort->pivots));
    if (sort->pivots.thinned)
        row_doubt(row, DOUBT_STABILITY);
    TRY(pivots_count(row, &sort->pivots));
    const uint64_t bucket = bucket_at(&sort->pivots, row->kept - 1);
    if (row->kept < row->length && bucket != bucket_count(&sort->pivots) - 2)
        return fail(STATUS_WRONG_RESULT, "is wrong at position %" PRIu64 ": its key is not the input's",
                    row->kept - 1);
    return STATUS_OK;
}

/* Samples again inside the bucket that --top cuts, until the cut is among equal keys or between buckets. */
static status choose_pivots_in_input(streamed_sort *sort) {
    const long_row *row = sort->row;
    pivot_set *pivots = &sort->pivots;
    for (uint64_t bucket = 0, size = UINT64_MAX;;) {
        TRY(pivots_sample_input(row, bucket, pivots));
        TRY(pivots_count(row, pivots));
        bucket = bucket_at(pivots, row->kept - 1);
        if (bucket_is_tie(bucket) || pivots->starts[bucket + 1] == row->kept)
            break;
        if (pivots->starts[bucket + 1] - pivots->starts[bucket] >= size)
            return fail(STATUS_BAD_INPUT, "the keys changed while they were being read");
        size = pivots->starts[bucket + 1] - pivots->starts[bucket];
        pivots->count = min_u64(pivots->count, bucket / 2 + 1);
    }
    if (pivots_leave_doubt(pivots, row->kept))
        row_doubt(row, DOUBT_ORDER);
    return STATUS_OK;
}

/* A tag says where a record belongs: twice its own place plus 1, or twice the first place of its bucket. */
static bool is_kept(const streamed_sort *sort, uint64_t tag) {
    return tag / 2 < sort->row->kept;
}

static void join_hashes(const streamed_sort *sort, const row_block *block, uint64_t first, uint64_t count,
                        bool in_output, size_t a, uint64_t *hashes) {
    const verifier *check = sort->check;
    const size_t size = check->arrays[a].item_size;
    if (source_of_array(check, a)->is_column) {
        hash_array(check, a, in_output, block->items, first, count, hashes);
    } else if (a == sort->indices) {
        uint64_t indices[BLOCK];
        if (in_output)
            integers_load(&check->index_format, block->items[a] + first * size, size, count, indices);
        for (uint64_t i = 0; i < count; i++)
            hashes[i] = mix(hashes[i] + (in_output ? indices[i] : block->first + first + i));
    }
}

/* Where a lone key has its place in its hash, all zeros and all NaNs count alike. Its bits then count apart.
 */
static uint64_t forget_bits(const streamed_sort *sort, const char *items, const uint64_t *tags,
                            uint64_t count, uint64_t *hashes) {
    const number_format *format = &sort->check->plan->keys[0].value.format;
    uint64_t sum = 0, word;
    for (uint64_t i = 0; i < count; i++) {
        if (tags[i] % 2 == 0)
            continue;
        hashes[i] = mix(mix(tags[i]) + canonical_bits(format, items + i * format->size));
        words_load(format, items + i * format->size, 0, 1, &word);
        sum += mix(word);
    }
    return sort->row->kept == sort->row->length ? sum : 0;
}

/* block->spare has the tags. */
static void add_hashes(const streamed_sort *sort, const row_block *block, bool in_output) {
    const verifier *check = sort->check;
    const size_t columns = check->plan->column_count;
    const uint64_t sign = in_output ? UINT64_MAX : 1;
    uint64_t *sums = sort->sums + (size_t)block->part * sort->sum_count, hashes[BLOCK];
    for (uint64_t first = 0; first < block->count; first += BLOCK) {
        const uint64_t count = min_u64(BLOCK, block->count - first), *tags = block->spare + first;
        uint64_t kept = 0;
        for (uint64_t i = 0; i < count; i++) {
            hashes[i] = mix(tags[i]);
            kept += is_kept(sort, tags[i]);
        }
        for (size_t a = columns; kept > 0 && a < check->array_count; a++) {
            join_hashes(sort, block, first, count, in_output, a, hashes);
            if (sort->lone && a == columns && sort->pivots.count > 0)
                sums[check->array_count - columns] +=
                    sign * forget_bits(sort, block->items[in_output] + first * check->arrays[a].item_size,
                                       tags, count, hashes);
            uint64_t sum = 0;
            for (uint64_t i = 0; i < count; i++)
                sum += kept == count || is_kept(sort, tags[i]) ? hashes[i] : 0;
            sums[a - columns] += sign * sum;
        }
    }
}

static status hash_input(void *context, const row_block *block) {
    const streamed_sort *sort = context;
    const pivot_set *pivots = &sort->pivots;
    uint64_t *next = belonging_places(pivots, block->part), *tags = block->spare;
    find_buckets(pivots, block);
    for (uint64_t i = 0; pivots->count > 0 && i < block->count; i++) {
        const uint64_t bucket = tags[i];
        tags[i] = bucket_is_tie(bucket) ? 2 * next[bucket]++ + 1 : 2 * pivots->starts[bucket];
    }
    add_hashes(sort, block, false);
    return STATUS_OK;
}

static status hash_output(void *context, const row_block *block) {
    const streamed_sort *sort = context;
    const uint64_t *starts = sort->pivots.starts, end = block->first + block->count;
    for (uint64_t place = block->first, bucket = bucket_at(&sort->pivots, place); place < end; bucket++)
        for (const uint64_t stop = min_u64(end, starts[bucket + 1]); place < stop; place++)
            block->spare[place - block->first] = bucket_is_tie(bucket) ? 2 * place + 1 : 2 * starts[bucket];
    add_hashes(sort, block, true);
    return check_mask(sort->check, block->items, 0, block->count, block->first, true);
}

static status compare_records(streamed_sort *sort) {
    const long_row *row = sort->row;
    const verifier *check = sort->check;
    const size_t columns = check->plan->column_count, targets = check->array_count - columns;
    sort->sum_count = targets + 16; /* the rest keeps the parts off one cache line */
    TRY(row_alloc(row, (uint64_t)row->parts * sort->sum_count, sizeof *sort->sums, &sort->sums));
    const unsigned reads = READ_INPUT | (sort->pivots.count ? READ_IN_KEYS : 0);
    const bool cuts_rest = sort->pivots.starts[bucket_count(&sort->pivots) - 1] >= row->kept;
    TRY(stream_row(row, &(stream_pass){0, row->length, reads, false, hash_input, sort,
                                       cuts_rest ? &sort->pivots : NULL}));
    TRY(stream_row(row, &(stream_pass){0, row->kept, READ_OUTPUT, false, hash_output, sort, NULL}));
    for (size_t i = sort->sum_count; i < (size_t)row->parts * sort->sum_count; i++)
        sort->sums[i % sort->sum_count] += sort->sums[i];
    ranks_sum(row->ranks, sort->sums, (int)sort->sum_count);
    for (size_t t = 0; t <= targets; t++)
        if (sort->sums[t] != 0)
            return fail(STATUS_WRONG_RESULT,
                        "is wrong in %s, which is not what a stable sort of the input gives",
                        check->arrays[columns + t % max_u64(1, targets)].data.place.path);
    return STATUS_OK;
}

static status check_padded_block(void *check, const row_block *block) {
    return check_padding(check, block->items, 0, block->count, block->first);
}

status check_streamed_sort(long_row *row) {
    verifier *check = row->check;
    streamed_sort sort = {.row = row, .check = check, .lone = sorts_lone_key(check)};
    sort.indices = array_of_indices(check);
    if (row->kept > 0) {
        TRY(check->out_keys.count ? choose_pivots_in_output(&sort) : choose_pivots_in_input(&sort));
        TRY(compare_records(&sort));
    }
    return stream_row(row, &(stream_pass){row->kept, row_places(check, row->length), READ_OUTPUT, false,
                                          check_padded_block, check, NULL});
}
