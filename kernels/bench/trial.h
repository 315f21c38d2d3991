/* One sort to be timed: its buffers, how its keys are drawn, and how a result is checked. The functions work
 * on one element, so that the host and the GPU share them. They share nothing with the library. */
#ifndef ROWSORT_BENCH_TRIAL_H
#define ROWSORT_BENCH_TRIAL_H

#include <math.h>
#include <stdbool.h>
#include <string.h>

#include <rowsort.h>

#ifdef __CUDACC__
#define TRIAL_INLINE __host__ __device__ inline
#else
#define TRIAL_INLINE static inline
#endif

typedef struct key_format {
    rowsort_type type;
    unsigned bits;
    bool is_signed;
    unsigned fraction_bits; /* 0 for integers */
} key_format;

typedef enum key_pattern {
    KEYS_UNIFORM,
    KEYS_NORMAL,
    KEYS_FEW,
    KEYS_SORTED,
    KEYS_REVERSED,
    KEYS_CONSTANT
} key_pattern;

/* All pointers are to the memory of the device that sorts. */
typedef struct trial {
    rowsort_device device;
    int threads;
    size_t row_count;
    size_t row_length; /* 0 if uneven */
    size_t element_count;
    int64_t *offsets;        /* NULL if even */
    int32_t *narrow_offsets; /* of even rows too, for the peers */

    key_format format;
    key_pattern pattern;
    bool descending;
    void *input;
    int32_t *columns; /* each element's place in its row, which the peers carry to make indices */
    int32_t *records; /* for comparing layouts: each key followed by its column */

    void *output;
    int32_t *indices;     /* NULL when only keys are sorted */
    size_t output_stride; /* 2 when each key is followed by its index, and otherwise 1 */
    unsigned index_bits;  /* 32, or 64 if each index takes two of `indices` */

    /* Once the rows are sorted, a trial can go on to another operation, which has these buffers. */
    rowsort_operation operation;
    size_t k;
    void *transposed; /* the input with its rows along the first axis, or NULL */
    void *results, *result_indices;
    size_t result_count;
    int64_t *result_offsets;
} trial;

typedef struct row_bounds {
    size_t number, begin, end;
} row_bounds;

TRIAL_INLINE uint64_t scramble(uint64_t bits) {
    bits = (bits + 1) * UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 32) * UINT64_C(0xd6e8feb86659fd93);
    bits = (bits ^ bits >> 32) * UINT64_C(0xd6e8feb86659fd93);
    return bits ^ bits >> 32;
}

/* Within (0, 1]. */
TRIAL_INLINE double draw_uniform(uint64_t seed) {
    return (double)((scramble(seed) >> 11) + 1) * 0x1p-53;
}

TRIAL_INLINE double draw_normal(uint64_t seed) {
    return sqrt(-2 * log(draw_uniform(seed))) * cos(2 * M_PI * draw_uniform(~seed));
}

TRIAL_INLINE row_bounds row_around(const trial *sort, size_t element) {
    row_bounds row;
    if (sort->offsets == NULL) {
        row.number = element / sort->row_length;
        row.begin = row.number * sort->row_length;
        row.end = row.begin + sort->row_length;
        return row;
    }
    size_t at_or_before = 0, after = sort->row_count;
    while (after - at_or_before > 1) {
        const size_t middle = (at_or_before + after) / 2;
        if ((size_t)sort->offsets[middle] <= element)
            at_or_before = middle;
        else
            after = middle;
    }
    row.number = at_or_before;
    row.begin = (size_t)sort->offsets[at_or_before];
    row.end = (size_t)sort->offsets[after];
    return row;
}

TRIAL_INLINE uint64_t read_key(const void *keys, unsigned bits, size_t position) {
    return bits == 64   ? ((const uint64_t *)keys)[position]
           : bits == 32 ? ((const uint32_t *)keys)[position]
           : bits == 16 ? ((const uint16_t *)keys)[position]
                        : ((const uint8_t *)keys)[position];
}

TRIAL_INLINE size_t read_index(const trial *sort, size_t position) {
    return read_key(sort->indices, sort->index_bits, position);
}

/* A float holds a value within (-1, 1) as it is, and an integer stretches it over its whole range. */
TRIAL_INLINE uint64_t key_for_value(key_format format, double value) {
    const uint64_t sign = UINT64_C(1) << (format.bits - 1);
    if (format.fraction_bits == 0)
        return (uint64_t)(int64_t)(value * (double)sign) + (format.is_signed ? 0 : sign);
    uint64_t wide;
    const double magnitude = fabs(value);
    memcpy(&wide, &magnitude, sizeof wide);
    const uint64_t bias = (sign >> format.fraction_bits) / 2 - 1, excess_bias = (1023 - bias) << 52;
    const uint64_t narrow = wide > excess_bias ? (wide - excess_bias) >> (52 - format.fraction_bits) : 0;
    return narrow | (value < 0 ? sign : 0);
}

TRIAL_INLINE uint64_t draw_key(const trial *sort, size_t element, row_bounds row) {
    const double rising = (2 * (double)(element - row.begin) + 1) / (double)(row.end - row.begin) - 1;
    switch (sort->pattern) {
    case KEYS_UNIFORM:
        return sort->format.fraction_bits == 0 ? scramble(element)
                                               : key_for_value(sort->format, 2 * draw_uniform(element) - 1);
    case KEYS_NORMAL:
        return key_for_value(sort->format, draw_normal(element) / 10);
    case KEYS_FEW:
        return key_for_value(sort->format, (double)(scramble(element) % 8) / 8 - 0.5);
    case KEYS_SORTED:
        return key_for_value(sort->format, rising);
    case KEYS_REVERSED:
        return key_for_value(sort->format, -rising);
    default:
        return key_for_value(sort->format, 0.25);
    }
}

TRIAL_INLINE void generate_element(const trial *sort, size_t element) {
    const row_bounds row = row_around(sort, element);
    const uint64_t key = draw_key(sort, element, row);
    const size_t size = sort->format.bits / 8;
    const size_t across = (element - row.begin) * sort->row_count + row.number;
    for (size_t byte = 0; byte < size; byte++) {
        ((uint8_t *)sort->input)[element * size + byte] = (uint8_t)(key >> 8 * byte);
        if (sort->transposed != NULL)
            ((uint8_t *)sort->transposed)[across * size + byte] = (uint8_t)(key >> 8 * byte);
    }
    sort->columns[element] = (int32_t)(element - row.begin);
}

/* An integer that orders as the key does. No pattern draws a NaN. */
TRIAL_INLINE int64_t key_order(const trial *sort, uint64_t key) {
    const uint64_t sign = UINT64_C(1) << (sort->format.bits - 1);
    const int64_t magnitude = (int64_t)(key & (sign - 1));
    const bool negative = sort->format.is_signed == ((key & sign) != 0);
    const int64_t order = !negative                         ? magnitude
                          : sort->format.fraction_bits != 0 ? -magnitude
                                                            : magnitude - (int64_t)(sign - 1) - 1;
    return sort->descending ? ~order : order;
}

/* What checking finds. Both are 0 for a right result. */
typedef struct findings {
    unsigned long long faults;
    unsigned long long checksum; /* of the output's rows less the input's, whatever their order */
} findings;

/* Indices that lead to the output's keys, and rise where those are equal, are the stable permutation. */
TRIAL_INLINE void check_element(const trial *sort, size_t element, findings *found) {
    const row_bounds row = row_around(sort, element);
    const unsigned bits = sort->format.bits;
    const size_t here = element * sort->output_stride, before = here - sort->output_stride;
    const uint64_t key = read_key(sort->output, bits, here), salt = scramble(row.begin);
    found->checksum += scramble(salt + key) - scramble(salt + read_key(sort->input, bits, element));

    if (sort->indices != NULL) {
        const size_t index = read_index(sort, here);
        found->faults +=
            index >= row.end - row.begin || read_key(sort->input, bits, row.begin + index) != key;
    }
    if (element > row.begin) {
        const int64_t previous = key_order(sort, read_key(sort->output, bits, before));
        found->faults += previous > key_order(sort, key);
        if (sort->indices != NULL && previous == key_order(sort, key))
            found->faults += read_index(sort, before) >= read_index(sort, here);
    }
}

#endif
