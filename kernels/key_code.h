/* The one mapping from a key's bits to an unsigned code whose ascending order is the wanted order.
 * Both back ends use it, so their sorts exist per key width and not per type or direction. */
#ifndef ROWSORT_KEY_CODE_H
#define ROWSORT_KEY_CODE_H

#include <stdint.h>

#include "rowsort.h"

#ifdef __CUDACC__
#define KEY_CODE_INLINE __host__ __device__ __forceinline__
#else
#define KEY_CODE_INLINE static inline
#endif

/* A type, a direction and a set of gaps. Every member fits the key's width. */
typedef struct key_rule {
    uint64_t flip; /* XORed into every key: the sign bit if signed or float, inverted if descending */
    uint64_t negative_flip; /* also XORed into a key whose top bit is set: a float's other bits */
    uint64_t nan_count;     /* NaNs of one sign */
    /* Subtracted from every code, so that the NaNs of both signs meet. With nan_count they wrap to the
     * highest 2 * nan_count codes. With its negative, when they come first, they wrap to the lowest. */
    uint64_t nan_shift;
    uint64_t nan_code; /* the stable code of every NaN: the largest, or next to +infinity's if it is no gap */
    uint64_t infinity; /* the bits of +infinity; 0 for integers */
    uint32_t gap_count;
    uint64_t gap_codes[ROWSORT_MAX_GAPS]; /* rising: each gap's stable code under a rule with no gaps */
} key_rule;

#ifdef __cplusplus
extern "C" {
#endif
/* The key's type must be known, and its gaps at most ROWSORT_MAX_GAPS. */
key_rule rowsort_key_rule(const rowsort_key *key);
#ifdef __cplusplus
}
#endif

/* For one unsigned type, defines:
 *   key_exact_code  one to one, so a lone key can be sorted as codes and restored. Ignores gaps.
 *   key_exact_bits  its inverse.
 *   key_stable_code equal for equal keys: both zeros share a code, and all gaps take the largest.
 *                   Each gap frees a code, so the codes above it move down to make room.
 *   key_stable_bits its inverse, for a code that is not a gap's. Of equal keys it gives one.
 *   key_is_gap      whether a stable code is a gap's. Without gaps, the largest code is an integer's. */
#define DEFINE_KEY_CODE(bits, word)                                                                          \
    KEY_CODE_INLINE word key_exact_code##bits(const key_rule *rule, word key) {                              \
        const word negative = (word)(0 - (key >> ((bits)-1)));                                               \
        return (word)((key ^ (word)rule->flip ^ (negative & (word)rule->negative_flip)) -                    \
                      (word)rule->nan_shift);                                                                \
    }                                                                                                        \
    KEY_CODE_INLINE word key_exact_bits##bits(const key_rule *rule, word code) {                             \
        const word key = (word)((word)(code + (word)rule->nan_shift) ^ (word)rule->flip);                    \
        const word negative = (word)(0 - (key >> ((bits)-1)));                                               \
        return (word)(key ^ (negative & (word)rule->negative_flip));                                         \
    }                                                                                                        \
    KEY_CODE_INLINE word key_stable_code##bits(const key_rule *rule, word key) {                             \
        const word last = (word) ~(word)0;                                                                   \
        if (rule->infinity != 0) {                                                                           \
            const word magnitude = (word)(key & (last >> 1));                                                \
            if (magnitude > (word)rule->infinity)                                                            \
                return (word)rule->nan_code;                                                                 \
            key = magnitude == 0 ? magnitude : key;                                                          \
        }                                                                                                    \
        const word code = key_exact_code##bits(rule, key);                                                   \
        word gaps_below = 0;                                                                                 \
        for (uint32_t i = 0; i < rule->gap_count; i++) {                                                     \
            if (code == (word)rule->gap_codes[i])                                                            \
                return last;                                                                                 \
            gaps_below = (word)(gaps_below + ((word)rule->gap_codes[i] < code));                             \
        }                                                                                                    \
        return (word)(code - gaps_below);                                                                    \
    }                                                                                                        \
    KEY_CODE_INLINE word key_stable_bits##bits(const key_rule *rule, word code) {                            \
        for (uint32_t i = 0; i < rule->gap_count; i++)                                                       \
            code = (word)(code + ((word)rule->gap_codes[i] <= code));                                        \
        return key_exact_bits##bits(rule, code);                                                             \
    }                                                                                                        \
    KEY_CODE_INLINE int key_is_gap##bits(const key_rule *rule, word code) {                                  \
        return code == (word) ~(word)0 && (rule->gap_count != 0 || (word)rule->nan_code == code);            \
    }

DEFINE_KEY_CODE(8, uint8_t)
DEFINE_KEY_CODE(16, uint16_t)
DEFINE_KEY_CODE(32, uint32_t)
DEFINE_KEY_CODE(64, uint64_t)

#endif
