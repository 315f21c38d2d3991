/* Counting a row's keys among a few pivots tells exactly where in the sorted row every element that equals a
 * pivot belongs, and between which two places each of the others does. */
#include <stdlib.h>

#include "verify/rows/stream.h"

enum {
    MOST_PIVOTS = 1 << 16, /* more would not stay in a core's cache */
    FEWEST_PIVOTS = 64,
    MOST_STRETCHES = 1 << 18,
    BLOCK = 256,
    WORDS_PER_PIVOT = 8 /* for its buckets, beside its code */
};

/* Sampling may be repeated, so one sample gets an eighth of a thread's memory. */
static uint64_t sample_room(const verifier *check) {
    const uint64_t fitting =
        check->share / 8 / sizeof(uint64_t) / (2 * check->in_keys.width + WORDS_PER_PIVOT);
    return max_u64(FEWEST_PIVOTS, min_u64(MOST_PIVOTS, fitting)) & ~(uint64_t)1;
}

status samples_begin(const long_row *row, key_sample **samples) {
    const uint64_t room = sample_room(row->check);
    const size_t width = row->check->in_keys.width;
    uint64_t *codes;
    TRY(row_alloc(row, (uint64_t)row->parts, sizeof **samples, samples));
    TRY(row_alloc(row, (uint64_t)row->parts * room * width, sizeof *codes, &codes));
    for (int part = 0; part < row->parts; part++, codes += room * width)
        (*samples)[part] = (key_sample){.codes = codes, .room = room, .stride = 1, .width = width};
    return STATUS_OK;
}

void sample_add(key_sample *sample, const uint64_t *code) {
    const size_t width = sample->width, size = width * sizeof *code;
    if (++sample->skipped < sample->stride)
        return;
    sample->skipped = 0;
    if (sample->count == sample->room) {
        sample->count /= 2;
        sample->stride *= 2;
        for (uint64_t i = 1; i < sample->count; i++)
            memcpy(sample->codes + i * width, sample->codes + 2 * i * width, size);
    }
    memcpy(sample->codes + sample->count++ * width, code, size);
}

static int compare_codes(const void *a, const void *b, void *width) {
    return codes_compare(a, b, *(const size_t *)width);
}

static uint64_t sort_distinct(uint64_t *codes, uint64_t count, size_t width) {
    uint64_t kept = 0;
    qsort_r(codes, count, width * sizeof *codes, compare_codes, &width);
    for (uint64_t i = 0; i < count; i++)
        if (kept == 0 || codes_compare(codes + (kept - 1) * width, codes + i * width, width) != 0)
            memmove(codes + kept++ * width, codes + i * width, width * sizeof *codes);
    return kept;
}

status pivots_add(const long_row *row, const key_sample *samples, const uint64_t *extra, pivot_set *pivots) {
    enum { KEYS, THINNED, EXTRA, TOTALS };
    const size_t width = pivots->width = samples->width, size = width * sizeof(uint64_t);
    uint64_t mine = 0, thinned = 0;
    for (int part = 0; part < row->parts; part++) {
        mine += samples[part].count;
        thinned |= samples[part].stride > 1;
    }
    uint64_t totals[TOTALS] = {mine, thinned, extra != NULL}, before[TOTALS] = {mine, 0, extra != NULL};
    ranks_sum(row->ranks, totals, TOTALS);
    ranks_sum_before(row->ranks, before, TOTALS);
    const uint64_t stride = max_u64(1, divide_up(totals[KEYS], samples->room));
    const uint64_t taken = divide_up(totals[KEYS], stride), added = taken + totals[EXTRA];
    pivots->thinned |= totals[THINNED] || stride > 1;

    /* Each rank fills its own slots, and leaves zeros in the others. */
    uint64_t *codes, number = before[KEYS];
    TRY(row_alloc(row, added + pivots->count, size, &codes));
    for (const key_sample *sample = samples; sample < samples + row->parts; sample++)
        for (uint64_t i = 0; i < sample->count; i++, number++)
            if (number % stride == 0)
                memcpy(codes + number / stride * width, sample->codes + i * width, size);
    if (extra)
        memcpy(codes + (taken + before[EXTRA]) * width, extra, size);
    ranks_sum(row->ranks, codes, (int)(added * width));
    if (pivots->count > 0)
        memcpy(codes + added * width, pivots->codes, pivots->count * size);
    pivots->codes = codes;
    pivots->count = sort_distinct(codes, added + pivots->count, width);
    return STATUS_OK;
}

static status make_guide(const long_row *row, pivot_set *pivots) {
    const uint64_t *codes = pivots->codes;
    const uint64_t span = codes[(pivots->count - 1) * pivots->width] - codes[0];
    for (pivots->guide_shift = 0; span >> pivots->guide_shift > 2 * pivots->count;)
        pivots->guide_shift++;
    pivots->guide_count = (span >> pivots->guide_shift) + 1;
    TRY(row_alloc(row, pivots->guide_count + 1, sizeof *pivots->guide, &pivots->guide));
    for (uint64_t range = 0, p = 0; range <= pivots->guide_count; range++) {
        while (p < pivots->count && (codes[p * pivots->width] - codes[0]) >> pivots->guide_shift < range)
            p++;
        pivots->guide[range] = (uint32_t)p;
    }
    return STATUS_OK;
}

static inline void search(const pivot_set *pivots, const row_block *block, size_t width) {
    const uint64_t *codes = pivots->codes, highest = codes[(pivots->count - 1) * width];
    for (uint64_t i = 0; i < block->count; i++) {
        const uint64_t *code = block->codes + i * width;
        if (*code > highest) {
            block->spare[i] = 2 * pivots->count;
            continue;
        }
        const uint64_t range = (max_u64(*code, *codes) - *codes) >> pivots->guide_shift;
        /* The last pivot that is not above the key, if there is one, is among these. */
        uint64_t low = max_u64(1, pivots->guide[range]) - 1, count = pivots->guide[range + 1] - low;
        for (; count > 1; count -= count / 2)
            low += codes_compare(codes + (low + count / 2) * width, code, width) <= 0 ? count / 2 : 0;
        block->spare[i] = 2 * low + (uint64_t)(1 + codes_compare(code, codes + low * width, width));
    }
}

void find_buckets(const pivot_set *pivots, const row_block *block) {
    if (pivots->count == 0)
        memset(block->spare, 0, block->count * sizeof *block->spare);
    else if (pivots->width == 1)
        search(pivots, block, 1);
    else
        search(pivots, block, pivots->width);
}

typedef struct sampling {
    const pivot_set *pivots;
    uint64_t bucket;
    key_sample *samples;
} sampling;

static status sample_block(void *context, const row_block *block) {
    const sampling *state = context;
    find_buckets(state->pivots, block);
    for (uint64_t i = 0; i < block->count; i++)
        if (block->spare[i] == state->bucket)
            sample_add(&state->samples[block->part], block->codes + i * state->samples->width);
    return STATUS_OK;
}

status pivots_sample_input(const long_row *row, uint64_t bucket, pivot_set *pivots) {
    SCOPED_POOL(scope);
    long_row brief = *row;
    brief.owner = &scope;
    sampling state = {pivots, bucket, NULL};
    TRY(samples_begin(&brief, &state.samples));
    TRY(stream_row(row, &(stream_pass){0, row->length, READ_IN_KEYS, false, sample_block, &state, NULL}));
    return pivots_add(row, state.samples, NULL, pivots);
}

/* Under a small --top, nearly all keys lie beyond the last pivot. */
static status count_block(void *context, const row_block *block) {
    const pivot_set *pivots = context;
    const size_t width = pivots->width;
    uint64_t *counts = belonging_places(pivots, block->part);
    for (uint64_t done = 0; done < block->count; done += BLOCK) {
        const row_block few = {.count = min_u64(BLOCK, block->count - done),
                               .codes = block->codes + done * width,
                               .spare = block->spare};
        if (codes_all_above(few.codes, few.count, width, pivots->codes[(pivots->count - 1) * width])) {
            counts[bucket_count(pivots) - 1] += few.count;
            continue;
        }
        find_buckets(pivots, &few);
        for (uint64_t i = 0; i < few.count; i++)
            counts[few.spare[i]]++;
        atomic_bool *reached = &pivots->reached[(block->first + done) / pivots->stretch];
        if (!*reached)
            *reached = true;
    }
    return STATUS_OK;
}

bool pivots_reach(const pivot_set *pivots, uint64_t first, uint64_t count) {
    for (uint64_t s = first / pivots->stretch; s * pivots->stretch < first + count; s++)
        if (pivots->reached[s])
            return true;
    return false;
}

status pivots_count(const long_row *row, pivot_set *pivots) {
    const uint64_t buckets = bucket_count(pivots);
    uint64_t *before;
    TRY(row_alloc(row, buckets + 1, sizeof *pivots->starts, &pivots->starts));
    TRY(row_alloc(row, buckets, sizeof *before, &before));
    TRY(row_alloc(row, (uint64_t)row->parts * part_stride(pivots), sizeof *pivots->next, &pivots->next));
    if (pivots->count == 0) {
        pivots->starts[1] = row->length;
        return STATUS_OK;
    }
    pivots->stretch = max_u64(BLOCK, divide_up(row->length, MOST_STRETCHES));
    TRY(row_alloc(row, row->length / pivots->stretch + 1, sizeof *pivots->reached, &pivots->reached));
    TRY(make_guide(row, pivots));
    TRY(stream_row(row, &(stream_pass){0, row->length, READ_IN_KEYS, false, count_block, pivots, NULL}));
    for (int part = 0; part < row->parts; part++)
        for (uint64_t b = 0; b < buckets; b++)
            pivots->starts[b + 1] = before[b] += belonging_places(pivots, part)[b];
    ranks_sum(row->ranks, pivots->starts + 1, (int)buckets);
    ranks_sum_before(row->ranks, before, (int)buckets);
    for (uint64_t b = 0; b < buckets; b++) {
        uint64_t place = pivots->starts[b] + before[b];
        pivots->starts[b + 1] += pivots->starts[b];
        for (int part = 0; part < row->parts; part++) {
            uint64_t *next = belonging_places(pivots, part) + b;
            const uint64_t count = *next;
            *next = place;
            place += count;
        }
    }
    return STATUS_OK;
}

uint64_t bucket_at(const pivot_set *pivots, uint64_t place) {
    uint64_t low = 0;
    for (uint64_t count = bucket_count(pivots); count > 1; count -= count / 2)
        low += pivots->starts[low + count / 2] <= place ? count / 2 : 0;
    return low;
}

bool pivots_leave_doubt(const pivot_set *pivots, uint64_t end) {
    for (uint64_t b = 0; b < bucket_count(pivots) && pivots->starts[b] < end; b += 2)
        if (pivots->starts[b + 1] - pivots->starts[b] > 1)
            return true;
    return false;
}
