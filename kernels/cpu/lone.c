/* Sorts a key that nothing travels with: encodes it, sorts the codes, and decodes them. */
#include "batch.h"
#include "word_sort.h"

/* The rule is a copy, so that the compiler knows that the loop's stores leave it alone. */
#define DEFINE_CONVERSIONS(bits)                                                                             \
    static void encode##bits(key_rule rule, const uint##bits##_t *keys, word *words, size_t count) {         \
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
#define FOR_WIDTH(function, width, ...)                                                                      \
    ((width) == 1   ? function##8(__VA_ARGS__)                                                               \
     : (width) == 2 ? function##16(__VA_ARGS__)                                                              \
                    : function##32(__VA_ARGS__))
#else
DEFINE_CONVERSIONS(64)
#define FOR_WIDTH(function, width, ...) function##64(__VA_ARGS__)
#endif

void VARIANT(lone)(const row_batch *batch) {
    const sort_key *key = &batch->task->keys[0];
    const void *input = (const char *)key->input + batch->first * key->width;
    void *output = (char *)key->output + batch->first * key->width;
    word *words = key->width == sizeof(word) ? output : batch->words;
    const bool keys_are_words = key->width == sizeof(word) && key->rule.infinity == 0 &&
                                key->rule.flip == (unsigned_word)SMALLEST_WORD;

    if (!keys_are_words)
        FOR_WIDTH(encode, key->width, key->rule, input, words, batch->count);
    else if (input != output)
        memcpy(words, input, batch->count * sizeof(word));
    sort_rows(batch, words);
    if (!keys_are_words)
        FOR_WIDTH(decode, key->width, key->rule, words, output, batch->count);
}
