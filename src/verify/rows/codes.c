#include "verify/rows/codes.h"

#include <endian.h>
#include <math.h>

#include "base/xxh3.h"

enum { BLOCK = 256 };
#define MIDDLE_CODE ((uint64_t)1 << 63)

static uint64_t low_bits(size_t count) {
    return count >= 64 ? UINT64_MAX : ((uint64_t)1 << count) - 1;
}

#define LOAD_AS(type, step)                                                                                  \
    for (uint64_t i = 0; i < count; i++) {                                                                   \
        type word;                                                                                           \
        memcpy(&word, from + i * (step), sizeof word);                                                       \
        words[i] = word;                                                                                     \
    }

void words_load(const number_format *format, const char *restrict from, size_t stride, uint64_t count,
                uint64_t *restrict words) {
    const size_t size = format->size;
    if (size == 4 && stride == 4) {
        LOAD_AS(uint32_t, 4)
    } else if (size == 4) {
        LOAD_AS(uint32_t, stride)
    } else if (size == 8) {
        LOAD_AS(uint64_t, stride)
    } else if (size == 2) {
        LOAD_AS(uint16_t, stride)
    } else if (size == 1) {
        LOAD_AS(uint8_t, stride)
    } else {
        memset(words, 0, count * sizeof *words);
        for (uint64_t i = 0; i < count; i++)
            for (size_t byte = 0; byte < size; byte++)
                words[i] |= (uint64_t)(uint8_t)from[i * stride + byte]
                            << 8 * (format->big_endian ? size - 1 - byte : byte);
        return;
    }
    if (number_is_swapped(format))
        for (uint64_t i = 0; i < count; i++)
            words[i] = __builtin_bswap64(words[i]) >> (64 - 8 * size);
}

void integers_load(const number_format *format, const char *from, size_t stride, uint64_t count,
                   uint64_t *values) {
    const uint64_t mask = low_bits(format->bit_count), first_bit = format->first_bit;
    const uint64_t sign = format->kind == NUMBER_SIGNED ? mask ^ mask >> 1 : 0;
    words_load(format, from, stride, count, values);
    for (uint64_t i = 0; i < count; i++)
        values[i] = ((values[i] >> first_bit & mask) ^ sign) - sign;
}

/* Turns words into ascending codes. A NaN keeps GAP_CODE. */
static void encode(const number_format *stored, uint64_t *words, uint64_t count) {
    const number_format format = *stored;
    if (format.kind != NUMBER_FLOAT) {
        const uint64_t mask = low_bits(format.bit_count);
        const uint64_t sign = format.kind == NUMBER_SIGNED ? mask ^ mask >> 1 : 0;
        for (uint64_t i = 0; i < count; i++)
            words[i] = (words[i] >> format.first_bit & mask) ^ sign;
        return;
    }
    const uint64_t exponents = low_bits(format.exponent_bits), mantissas = low_bits(format.mantissa_bits);
    const uint64_t infinity = exponents << format.mantissa_bits;
    /* Nearly every format has its exponent just above its mantissa already. */
    const bool scattered = format.mantissa_bit != 0 || format.exponent_bit != format.mantissa_bits;
    for (uint64_t i = 0; i < count; i++) {
        const uint64_t magnitude = scattered ? (words[i] >> format.exponent_bit & exponents)
                                                       << format.mantissa_bits |
                                                   (words[i] >> format.mantissa_bit & mantissas)
                                             : words[i] & (infinity | mantissas);
        const uint64_t negative = -(words[i] >> format.sign_bit & 1),
                       is_nan = -((infinity - magnitude) >> 63);
        words[i] = (MIDDLE_CODE + ((magnitude ^ negative) - negative)) | is_nan;
    }
}

static uint64_t code_of(const number_format *format, long double value) {
    char stored[sizeof(uint64_t)];
    uint64_t code;
    number_store(format, value, stored);
    words_load(format, stored, 0, 1, &code);
    encode(format, &code, 1);
    return code;
}

uint64_t canonical_bits(const number_format *format, const char *stored) {
    uint64_t code;
    words_load(format, stored, 0, 1, &code);
    if (format->kind == NUMBER_FLOAT)
        encode(format, &code, 1);
    return code;
}

void coder_add(key_coder *coder, const key *wanted, key_place place) {
    const value_meaning *meaning = &wanted->meaning;
    const number_format *format = &wanted->value.format;
    coded_key *added = &coder->keys[coder->count++];
    *added = (coded_key){wanted, place, meaning->gap_count || meaning->has_range || meaning->mask,
                         .highest = UINT64_MAX};
    for (size_t g = 0; g < meaning->gap_count; g++)
        added->gaps[g] = code_of(format, meaning->gaps[g]);
    if (meaning->has_range && meaning->lowest > -INFINITY)
        added->lowest = code_of(format, meaning->lowest);
    if (meaning->has_range && meaning->highest < INFINITY)
        added->highest = code_of(format, meaning->highest);
    added->width = added->has_gaps && format->kind != NUMBER_FLOAT && format->bit_count == 64 ? 2 : 1;
    coder->width += added->width;
}

/* Each of `gaps` becomes all ones or zero. */
static void find_gaps(const coded_key *coded, const uint64_t *restrict codes, const char *mask,
                      uint64_t count, uint64_t *restrict gaps) {
    const value_meaning *meaning = &coded->wanted->meaning;
    memset(gaps, 0, count * sizeof *gaps);
    for (uint64_t i = 0; meaning->has_range && i < count; i++)
        gaps[i] = -(uint64_t)((codes[i] < coded->lowest) | (codes[i] > coded->highest));
    for (size_t g = 0; g < meaning->gap_count; g++) {
        for (uint64_t i = 0; i < count; i++) {
            const uint64_t difference = codes[i] ^ coded->gaps[g];
            gaps[i] |= ((difference | -difference) >> 63) - 1;
        }
    }
    for (uint64_t i = 0; mask && i < count; i++)
        gaps[i] |= -(uint64_t)(mask[i] != 0);
}

static void reverse(const number_format *format, uint64_t *codes, uint64_t count) {
    const uint64_t flip = low_bits(format->bit_count);
    if (format->kind != NUMBER_FLOAT) {
        for (uint64_t i = 0; i < count; i++)
            codes[i] ^= flip;
        return;
    }
    /* Only a NaN's code has 0 as its complement, and it keeps GAP_CODE. */
    for (uint64_t i = 0; i < count; i++)
        codes[i] = ~codes[i] - 1;
}

static void hash_indices(const coded_key *coded, const char *from, uint64_t count, uint64_t *codes) {
    integers_load(coded->indices, from, coded->place.stride, count, codes);
    for (uint64_t i = 0; i < count; i++)
        codes[i] = XXH3_64bits_withSeed(&(uint64_t){htole64(codes[i])}, sizeof *codes, coded->seed);
}

static void load_block(const coded_key *coded, char *const *items, uint64_t first, uint64_t count,
                       uint64_t *codes, size_t width) {
    const key *wanted = coded->wanted;
    const key_place *place = &coded->place;
    uint64_t apart[BLOCK], gaps[BLOCK];
    uint64_t *words = width == 1 ? codes : apart;
    const char *from = items[place->array] + first * place->stride + place->offset;
    if (coded->indices)
        hash_indices(coded, from, count, words);
    else
        words_load(&wanted->value.format, from, place->stride, count, words);
    encode(&wanted->value.format, words, count);
    if (coded->has_gaps)
        find_gaps(coded, words, wanted->meaning.mask ? items[place->mask_array] + first : NULL, count, gaps);
    if (wanted->descending)
        reverse(&wanted->value.format, words, count);
    for (uint64_t i = 0; coded->has_gaps && i < count; i++)
        words[i] |= gaps[i];
    for (uint64_t i = 0; coded->has_gaps && coded->width == 2 && i < count; i++)
        codes[i * width] = gaps[i];
    for (uint64_t i = 0; width > 1 && i < count; i++)
        codes[i * width + coded->width - 1] = words[i];
}

void codes_load(const key_coder *coder, char *const *items, uint64_t first, uint64_t count, uint64_t *codes) {
    for (uint64_t done = 0; done < count; done += BLOCK) {
        uint64_t *word = codes + done * coder->width;
        for (const coded_key *coded = coder->keys; coded < coder->keys + coder->count; word += coded++->width)
            load_block(coded, items, first + done, min_u64(BLOCK, count - done), word, coder->width);
    }
}

static void convert(const number_format *format, const uint64_t *words, uint64_t count, double *values) {
    const size_t unused = 64 - format->bit_count;
    if (format->kind == NUMBER_SIGNED) {
        for (uint64_t i = 0; i < count; i++)
            values[i] = (double)((int64_t)(words[i] >> format->first_bit << unused) >> unused);
    } else if (format->kind == NUMBER_UNSIGNED) {
        for (uint64_t i = 0; i < count; i++)
            values[i] = (double)(words[i] >> format->first_bit << unused >> unused);
    } else if (format->size == sizeof(double)) {
        memcpy(values, words, count * sizeof *values);
    } else {
        for (uint64_t i = 0; i < count; i++) {
            const union {
                uint32_t bits;
                float value;
            } narrow = {(uint32_t)words[i]};
            values[i] = narrow.value;
        }
    }
}

void values_load(const key_coder *coder, char *const *items, uint64_t first, uint64_t count, double *values) {
    const key *wanted = coder->keys[0].wanted;
    const key_place *place = &coder->keys[0].place;
    const number_format *format = &wanted->value.format;
    const char *from = items[place->array] + first * place->stride + place->offset;
    const bool is_c_type =
        format->kind != NUMBER_FLOAT || (format->size >= sizeof(float) && number_name(format));
    for (uint64_t done = 0; is_c_type && done < count; done += BLOCK) {
        uint64_t words[BLOCK];
        words_load(format, from + done * place->stride, place->stride, min_u64(BLOCK, count - done), words);
        convert(format, words, min_u64(BLOCK, count - done), values + done);
    }
    for (uint64_t i = 0; !is_c_type && i < count; i++)
        values[i] = (double)number_load(format, from + i * place->stride);
    for (uint64_t i = 0; wanted->meaning.packed && i < count; i++)
        values[i] = meaning_unpack(&wanted->meaning, values[i]);
}

uint64_t codes_find_descent(const uint64_t *codes, uint64_t count, size_t width) {
    uint64_t place = 1;
    if (width == 1)
        while (place < count && codes[place - 1] <= codes[place])
            place++;
    else
        while (place < count && codes_compare(codes + (place - 1) * width, codes + place * width, width) <= 0)
            place++;
    return min_u64(place, count);
}
