/* Sorts a key that nothing travels with: encodes it, sorts the codes, and decodes them. */
#include "word_sort.h"

/* The rule is a copy, so that the compiler knows that the loop's stores leave it alone. */
#define DEFINE_CONVERSIONS(bits)                                                                             \
    static void encode##bits(key_rule rule, const uint##bits##_t *keys, word *words, size_t count) {         \
        if (rule.negative_flip == 0) { /* an integer needs only the flip */                                  \
            ELEMENTWISE for (size_t i = 0; i < count; i++) {                                                 \
                words[i] = word_of_code(keys[i] ^ (uint##bits##_t)rule.flip);                                \
            }                                                                                                \
            return;                                                                                          \
        }                                                                                                    \
        ELEMENTWISE for (size_t i = 0; i < count; i++) {                                                     \
            words[i] = word_of_code(key_exact_code##bits(&rule, keys[i]));                                   \
        }                                                                                                    \
    }                                                                                                        \
    static void decode##bits(key_rule rule, const word *words, uint##bits##_t *keys, size_t count) {         \
        ELEMENTWISE for (size_t i = 0; i < count; i++) {                                                     \
            keys[i] = key_exact_bits##bits(&rule, (uint##bits##_t)code_of_word(words[i]));                   \
        }                                                                                                    \
    }

#if WORD_BITS == 32
DEFINE_CONVERSIONS(8)
DEFINE_CONVERSIONS(16)
DEFINE_CONVERSIONS(32)
#else
DEFINE_CONVERSIONS(64)
#endif

void VARIANT(lone)(const row_batch *batch) {
    const sort_key *key = &batch->task->keys[0];
    const void *input = (const char *)key->input + batch->first * key->width;
    void *output = (char *)key->output + batch->first * key->width;
    word *words = key->width == sizeof(word) ? output : batch->words;
    const bool keys_are_words = key->width == sizeof(word) && key->rule.negative_flip == 0 &&
                                key->rule.flip == (unsigned_word)SMALLEST_WORD;

    /* As a copy, this beats memcpy, which on AMD's Zen 3 is 5 times slower at some pairs of addresses. */
    if (!keys_are_words || input != output)
        FOR_WIDTH(encode, key->width, key->rule, input, words, batch->count);
    sort_rows(batch, words, word_of_code((unsigned_word)last_code_of(key)));
    if (!keys_are_words)
        FOR_WIDTH(decode, key->width, key->rule, words, output, batch->count);
}

void VARIANT(lone_top_k)(const row_batch *batch) {
    const rowsort_job *job = &batch->task->job;
    const sort_key *key = &batch->task->keys[0];
    const void *input = (const char *)key->input + batch->first * key->width;
    word *words = batch->words;
    FOR_WIDTH(encode, key->width, key->rule, input, words, batch->count);
    sort_rows(batch, words, word_of_code((unsigned_word)last_code_of(key)));
    size_t count = 0;
    for (size_t row = batch->first_row; row < batch->end_row; row++) {
        const word *sorted = words + (row_start(job, row) - batch->first);
        for (size_t i = 0, kept = kept_length(job, row); i < kept; i++)
            words[count++] = sorted[i];
    }
    void *output = (char *)key->output + output_start(job, batch->first_row) * key->width;
    FOR_WIDTH(decode, key->width, key->rule, words, output, count);
}
