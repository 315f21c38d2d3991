/* Finds the first element of a row's stable order, for top-k with a k of 1.
 *
 * One pass finds the least code of each block, in the key's own width. Only the best block is read again. */
#include "parallel.h"
#include "variant.h"

/* For one key width, defines:
 *   least_key   Without gap values, the least exact code is that of a least key, and it is cheaper than the
 *               stable code. Flipping its top bit makes it signed, as AVX2 wants. An integer's rule
 *               comes with constant zeros, which cost nothing.
 *   place_of    The first place of a key that is there.
 *   find_first  Equal keys have equal bits, unless they are zeros or NaNs. */
#define DEFINE_FIND_FIRST(bits)                                                                              \
    ALWAYS_INLINE uint##bits##_t least_key##bits(key_rule rule, const uint##bits##_t *keys, size_t count) {  \
        rule.nan_shift ^= (uint##bits##_t)INT##bits##_MIN;                                                   \
        int##bits##_t least = INT##bits##_MAX;                                                               \
        _Pragma("GCC unroll 4") for (size_t i = 0; i < count; i++) {                                         \
            const int##bits##_t code = (int##bits##_t)key_exact_code##bits(&rule, keys[i]);                  \
            least = code < least ? code : least;                                                             \
        }                                                                                                    \
        return key_exact_bits##bits(&rule, (uint##bits##_t)least);                                           \
    }                                                                                                        \
    ALWAYS_INLINE size_t place_of##bits(uint##bits##_t wanted, const uint##bits##_t *keys, size_t count) {   \
        uint##bits##_t v __attribute__((vector_size(sizeof(vector))));                                       \
        size_t i = 0;                                                                                        \
        _Pragma("GCC unroll 4") for (; i + sizeof v / sizeof *keys <= count; i += sizeof v / sizeof *keys) { \
            memcpy(&v, keys + i, sizeof v);                                                                  \
            const unsigned found = greater_lanes((vector)((v == wanted) & 1), broadcast(0));                 \
            if (found != 0) {                                                                                \
                i += (size_t)__builtin_ctz(found) * (WORD_BITS / (bits));                                    \
                break;                                                                                       \
            }                                                                                                \
        }                                                                                                    \
        while (keys[i] != wanted)                                                                            \
            i++;                                                                                             \
        return i;                                                                                            \
    }                                                                                                        \
    static size_t find_first##bits(const sort_key *key, size_t first, size_t length) {                       \
        enum { BLOCK = FIRST_BLOCK_BYTES / ((bits) / 8) };                                                   \
        const key_rule *rule = &key->rule;                                                                   \
        const uint##bits##_t *keys = (const uint##bits##_t *)key->input + first;                             \
        uint##bits##_t best_key = 0, best_code = 0;                                                          \
        size_t best = 0;                                                                                     \
        for (size_t start = 0; start < length; start += BLOCK) {                                             \
            const size_t count = smaller(length - start, BLOCK);                                             \
            const uint##bits##_t least =                                                                     \
                rule->negative_flip != 0                                                                     \
                    ? least_key##bits(*rule, keys + start, count)                                            \
                    : least_key##bits((key_rule){.flip = rule->flip}, keys + start, count);                  \
            const uint##bits##_t code = key_stable_code##bits(rule, least);                                  \
            if (start == 0 || code < best_code)                                                              \
                best = start, best_key = least, best_code = code;                                            \
        }                                                                                                    \
        const uint##bits##_t magnitude = best_key & INT##bits##_MAX;                                         \
        if (rule->infinity == 0 || (magnitude != 0 && magnitude <= rule->infinity))                          \
            return best + place_of##bits(best_key, keys + best, length - best);                              \
        while (key_stable_code##bits(rule, keys[best]) != best_code)                                         \
            best++;                                                                                          \
        return best;                                                                                         \
    }

#if WORD_BITS == 32
DEFINE_FIND_FIRST(8)
DEFINE_FIND_FIRST(16)
DEFINE_FIND_FIRST(32)
#else
DEFINE_FIND_FIRST(64)
#endif

/* A row, whose parts each put their first element in `firsts`. */
typedef struct searched_row {
    const sort_key *key;
    size_t first, length, threads;
    uint64_t *firsts;
} searched_row;

static void search_part(void *context, size_t part) {
    const searched_row *row = context;
    const size_t start = part_start(row->length, part, row->threads);
    const size_t length = part_start(row->length, part + 1, row->threads) - start;
    row->firsts[part] = start + FOR_WIDTH(find_first, row->key->width, row->key, row->first + start, length);
}

static size_t search_with_threads(searched_row row) {
    rowsort_cpu_run_parts(row.threads, search_part, &row);
    size_t best = row.firsts[0];
    for (size_t part = 1; part < row.threads; part++)
        if (code_at(row.key, row.key->width, row.first + row.firsts[part]) <
            code_at(row.key, row.key->width, row.first + best))
            best = row.firsts[part];
    return best;
}

void VARIANT(find_firsts)(const row_batch *batch) {
    const rowsort_job *job = &batch->task->job;
    const sort_key *key = &batch->task->keys[0];
    uint64_t *firsts = batch->words;
    for (size_t row = batch->first_row; row < batch->end_row; row++) {
        const size_t first = row_start(job, row), length = row_length(job, row);
        const size_t threads = threads_for(length, batch->threads);
        if (threads > 1)
            *firsts = search_with_threads((searched_row){key, first, length, threads, firsts});
        else if (length != 0)
            *firsts = FOR_WIDTH(find_first, key->width, key, first, length);
        firsts += length != 0;
    }
}
