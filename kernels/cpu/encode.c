/* Turns keys into words that hold their stable codes. */
#include "variant.h"

/* The rule is a copy with a constant count of gaps, which lets the compiler vectorise the loop. */
#define DEFINE_ENCODE(bits)                                                                                  \
    ALWAYS_INLINE void encode_with_gaps##bits(const key_rule *given, uint32_t gap_count,                     \
                                              const uint##bits##_t *keys, size_t count, word *words) {       \
        key_rule rule = *given;                                                                              \
        rule.gap_count = gap_count;                                                                          \
        ELEMENTWISE for (size_t i = 0; i < count; i++) {                                                     \
            words[i] = word_of_code(key_stable_code##bits(&rule, keys[i]));                                  \
        }                                                                                                    \
    }                                                                                                        \
    static void encode##bits(const sort_key *key, size_t first, size_t count, word *words) {                 \
        const uint##bits##_t *keys = (const uint##bits##_t *)key->input + first;                             \
        if (key->rule.gap_count == 0)                                                                        \
            encode_with_gaps##bits(&key->rule, 0, keys, count, words);                                       \
        else if (key->rule.gap_count == 1)                                                                   \
            encode_with_gaps##bits(&key->rule, 1, keys, count, words);                                       \
        else                                                                                                 \
            encode_with_gaps##bits(&key->rule, key->rule.gap_count, keys, count, words);                     \
    }

#if WORD_BITS == 32
DEFINE_ENCODE(8)
DEFINE_ENCODE(16)
DEFINE_ENCODE(32)
#else
DEFINE_ENCODE(64)
#endif

void VARIANT(encode_stable)(const sort_key *key, size_t first, size_t count, word *words) {
    FOR_WIDTH(encode, key->width, key, first, count, words);
}
