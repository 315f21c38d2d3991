/* Finds the first element of a row's stable order, for top-k with a k of 1.
 *
 * One pass, in the key's own width, notes each lane's least code and the chunk that it came from. Only the
 * best chunk is read again. That search has no branch on the keys, so the next row need not wait for it. */
#include "parallel.h"
#include "variant.h"

/* A chunk has no more words than a mask has bits, and a block no more chunks than any lane can number. */
enum { CHUNK_VECTORS = LANES > 8 ? 4 : 8, BLOCK_CHUNKS = INT8_MAX };

/* Left rolled, this loop is vectorised whole. */
#define EACH_LANE(bits) _Pragma("GCC unroll 1") for (size_t lane = 0; lane < VECTOR_BITS / (bits); lane++)

/* For one key width, defines:
 *   exact_code      As key_exact_code, but AVX2 is quicker at choosing one of two flips. Without gap values,
 *                   the least exact code is that of a least key, and it is cheaper than the stable code.
 *   matches         A bit for each word of a vector that holds a key whose masked bits lie in a range.
 *   search_chunks   The first place of the least exact code, among at least a chunk of keys. The last
 *                   chunk overlaps the one before it.
 *   search_block    The same for any count. The rule must give signed codes, as AVX2 wants.
 *   first_equal     Equal keys have equal bits, unless they are zeros or NaNs.
 *   find_first      An integer's rule gets constant zeros, which cost nothing. */
#define DEFINE_FIND_FIRST(bits)                                                                              \
    typedef uint##bits##_t raw##bits;                                                                        \
    typedef int##bits##_t code##bits;                                                                        \
    enum { LANES##bits = VECTOR_BITS / (bits), CHUNK##bits = CHUNK_VECTORS * LANES##bits };                  \
    ALWAYS_INLINE raw##bits exact_code##bits(const key_rule *rule, raw##bits key) {                          \
        if (VECTOR_BITS != 256)                                                                              \
            return key_exact_code##bits(rule, key);                                                          \
        const raw##bits flip = (raw##bits)rule->flip, other = (raw##bits)(flip ^ rule->negative_flip);       \
        return (raw##bits)((key ^ ((code##bits)key < 0 ? other : flip)) - (raw##bits)rule->nan_shift);       \
    }                                                                                                        \
    ALWAYS_INLINE code##bits lesser##bits(code##bits a, code##bits b) {                                      \
        return a < b ? a : b;                                                                                \
    }                                                                                                        \
    ALWAYS_INLINE unsigned matches##bits(const raw##bits *keys, raw##bits mask, raw##bits lowest,            \
                                         raw##bits span) {                                                   \
        raw##bits v __attribute__((vector_size(sizeof(vector))));                                            \
        memcpy(&v, keys, sizeof v);                                                                          \
        const vector hits = (vector)((v & mask) - lowest <= span);                                           \
        return greater_lanes(broadcast(0), (bits) == WORD_BITS ? hits : hits != 0);                          \
    }                                                                                                        \
    ALWAYS_INLINE size_t search_chunks##bits(const key_rule *rule, const raw##bits *keys, size_t count,      \
                                             size_t vectors) {                                               \
        const size_t size = vectors * LANES##bits, last = count - size;                                      \
        code##bits codes[LANES##bits], chunks[LANES##bits];                                                  \
        EACH_LANE(bits) {                                                                                    \
            codes[lane] = INT##bits##_MAX;                                                                   \
            chunks[lane] = 0;                                                                                \
        }                                                                                                    \
        for (size_t chunk = 0; chunk * size < count; chunk++) {                                              \
            const raw##bits *next = keys + smaller(chunk * size, last);                                      \
            fetch_beyond(next, vectors * sizeof(vector));                                                    \
            EACH_LANE(bits) {                                                                                \
                code##bits code = INT##bits##_MAX;                                                           \
                UNROLLED for (size_t i = 0; i < vectors; i++) {                                              \
                    code = lesser##bits(code,                                                                \
                                        (code##bits)exact_code##bits(rule, next[i * LANES##bits + lane]));   \
                }                                                                                            \
                chunks[lane] = code < codes[lane] ? (code##bits)chunk : chunks[lane];                        \
                codes[lane] = lesser##bits(code, codes[lane]);                                               \
            }                                                                                                \
        }                                                                                                    \
        code##bits least = INT##bits##_MAX, first = BLOCK_CHUNKS;                                            \
        EACH_LANE(bits) {                                                                                    \
            least = lesser##bits(least, codes[lane]);                                                        \
        }                                                                                                    \
        EACH_LANE(bits) {                                                                                    \
            first = lesser##bits(first, chunks[lane] | (codes[lane] == least ? 0 : BLOCK_CHUNKS));           \
        }                                                                                                    \
        const raw##bits key = key_exact_bits##bits(rule, (raw##bits)least);                                  \
        size_t place = smaller((size_t)first * size, last);                                                  \
        uint64_t found = 0;                                                                                  \
        UNROLLED for (size_t i = 0; i < vectors; i++) {                                                      \
            found |= (uint64_t)matches##bits(keys + place + i * LANES##bits, UINT##bits##_MAX, key, 0)       \
                     << i * LANES;                                                                           \
        }                                                                                                    \
        place += (size_t)__builtin_ctzll(found) * (WORD_BITS / (bits));                                      \
        UNROLLED for (size_t i = 1; i < WORD_BITS / (bits); i++) {                                           \
            place += keys[place] != key;                                                                     \
        }                                                                                                    \
        return place;                                                                                        \
    }                                                                                                        \
    ALWAYS_INLINE size_t search_block##bits(key_rule rule, const raw##bits *keys, size_t count) {            \
        if (count / 2 >= CHUNK##bits)                                                                        \
            return search_chunks##bits(&rule, keys, count, CHUNK_VECTORS);                                   \
        if (count >= LANES##bits)                                                                            \
            return search_chunks##bits(&rule, keys, count, 1);                                               \
        code##bits least = INT##bits##_MAX;                                                                  \
        for (size_t i = 0; i < count; i++)                                                                   \
            least = lesser##bits(least, (code##bits)exact_code##bits(&rule, keys[i]));                       \
        const raw##bits key = key_exact_bits##bits(&rule, (raw##bits)least);                                 \
        size_t place = 0;                                                                                    \
        while (keys[place] != key)                                                                           \
            place++;                                                                                         \
        return place;                                                                                        \
    }                                                                                                        \
    ALWAYS_INLINE size_t first_equal##bits(raw##bits infinity, const raw##bits *keys, size_t start,          \
                                           size_t place) {                                                   \
        const raw##bits mask = INT##bits##_MAX, magnitude = keys[place] & mask;                              \
        if (infinity == 0 || (magnitude != 0 && magnitude <= infinity))                                      \
            return place;                                                                                    \
        const raw##bits lowest = magnitude == 0 ? 0 : infinity + 1,                                          \
                        span = magnitude == 0 ? 0 : mask - lowest;                                           \
        while (start + LANES##bits <= place && matches##bits(keys + start, mask, lowest, span) == 0)         \
            start += LANES##bits;                                                                            \
        while ((raw##bits)((keys[start] & mask) - lowest) > span)                                            \
            start++;                                                                                         \
        return start;                                                                                        \
    }                                                                                                        \
    static size_t find_first##bits(const sort_key *key, size_t first, size_t length) {                       \
        enum { BLOCK = BLOCK_CHUNKS * CHUNK##bits };                                                         \
        const key_rule *rule = &key->rule;                                                                   \
        const raw##bits *keys = (const raw##bits *)key->input + first, sign = (raw##bits)INT##bits##_MIN;    \
        const key_rule of_integers = {.flip = rule->flip ^ sign},                                            \
                       of_floats = {.flip = rule->flip,                                                      \
                                    .negative_flip = rule->negative_flip,                                    \
                                    .nan_shift = rule->nan_shift ^ sign};                                    \
        size_t best = 0, best_start = 0;                                                                     \
        for (size_t start = 0; start < length; start += BLOCK) {                                             \
            const size_t count = smaller(length - start, BLOCK);                                             \
            const size_t place =                                                                             \
                start + (rule->negative_flip != 0 ? search_block##bits(of_floats, keys + start, count)       \
                                                  : search_block##bits(of_integers, keys + start, count));   \
            if (start == 0 ||                                                                                \
                key_stable_code##bits(rule, keys[place]) < key_stable_code##bits(rule, keys[best]))          \
                best = place, best_start = start;                                                            \
        }                                                                                                    \
        return first_equal##bits((raw##bits)rule->infinity, keys, best_start, best);                         \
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
