/* librowsort: sorts each row of a matrix, or finds its first k elements, its quantiles or its ranks. It
 * works on a GPU or on the CPU, with the same bits as the result on both.
 *
 * Every function is thread-safe, and none prints or exits. A failure returns a status, and
 * rowsort_last_error() then says why.
 *
 * Zero each struct, set its struct_size to its sizeof, then set what you need: zero is every
 * member's default. Another size is refused, since it comes from another release's header.
 *
 * Order: stable, also when descending. -0.0 equals +0.0. Gaps (NaNs of either sign, and a key's
 * listed gap values) go last in both directions and equal one another. No bit of a value changes.
 * One exception to stability: when a job has one key, and no gap values, fields or indices, the
 * zeros and the NaNs come in a fixed order of their bits. */
#ifndef ROWSORT_H
#define ROWSORT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define ROWSORT_API __attribute__((visibility("default")))

#define ROWSORT_MAX_KEYS 8
#define ROWSORT_MAX_GAPS 16

typedef enum rowsort_status {
    ROWSORT_OK = 0,
    ROWSORT_INVALID_ARGUMENT = 1,
    ROWSORT_WORKSPACE_TOO_SMALL = 2,
    ROWSORT_NO_GPU = 3,          /* no device, no driver, or a build without CUDA */
    ROWSORT_UNSUPPORTED_GPU = 4, /* this build has no code for the device */
    ROWSORT_GPU_FAILURE = 5
} rowsort_status;

typedef enum rowsort_device {
    ROWSORT_CPU = 0, /* buffers are host memory; a call returns when its work is done */
    ROWSORT_GPU = 1  /* buffers are memory of the job's CUDA device; a call only queues work */
} rowsort_device;

/* Values are in the machine's byte order. */
typedef enum rowsort_type {
    ROWSORT_INT32 = 0,
    ROWSORT_UINT32 = 1,
    ROWSORT_INT64 = 2,
    ROWSORT_UINT64 = 3,
    ROWSORT_INT16 = 4,
    ROWSORT_UINT16 = 5,
    ROWSORT_INT8 = 6,
    ROWSORT_UINT8 = 7,
    ROWSORT_FLOAT32 = 8,
    ROWSORT_FLOAT64 = 9,
    ROWSORT_FLOAT16 = 10,
    ROWSORT_BFLOAT16 = 11
} rowsort_type;

/* What a job writes of its sorted rows. */
typedef enum rowsort_operation {
    ROWSORT_SORT = 0,      /* all of them */
    ROWSORT_TOP_K = 1,     /* the first k elements of each */
    ROWSORT_QUANTILES = 2, /* quantiles of each, leaving out its gaps */
    ROWSORT_RANKS = 3      /* each element's rank in its row, from 1, in the input's order */
} rowsort_operation;

/* As in NumPy's quantile. LOWER, HIGHER, NEAREST, INVERTED_CDF and CLOSEST_OBSERVATION pick an element. */
typedef enum rowsort_quantile_method {
    ROWSORT_QUANTILE_LINEAR = 0,
    ROWSORT_QUANTILE_LOWER = 1,
    ROWSORT_QUANTILE_HIGHER = 2,
    ROWSORT_QUANTILE_NEAREST = 3,
    ROWSORT_QUANTILE_MIDPOINT = 4,
    ROWSORT_QUANTILE_INVERTED_CDF = 5,
    ROWSORT_QUANTILE_AVERAGED_INVERTED_CDF = 6,
    ROWSORT_QUANTILE_CLOSEST_OBSERVATION = 7,
    ROWSORT_QUANTILE_INTERPOLATED_INVERTED_CDF = 8,
    ROWSORT_QUANTILE_HAZEN = 9,
    ROWSORT_QUANTILE_WEIBULL = 10,
    ROWSORT_QUANTILE_MEDIAN_UNBIASED = 11,
    ROWSORT_QUANTILE_NORMAL_UNBIASED = 12
} rowsort_quantile_method;

/* The rank of equal elements, as in SciPy's rankdata. */
typedef enum rowsort_ties {
    ROWSORT_TIES_AVERAGE = 0,
    ROWSORT_TIES_MIN = 1,
    ROWSORT_TIES_MAX = 2,
    ROWSORT_TIES_DENSE = 3,
    ROWSORT_TIES_ORDINAL = 4
} rowsort_ties;

/* For rowsort_job.gpu: the CUDA device of this number. */
#define ROWSORT_GPU_NUMBER(ordinal) ((ordinal) + 1)

/* In keys and fields alike, an output is either its own input (in place) or overlaps no other buffer. */

/* Values to sort by, aligned to the size of one. */
typedef struct rowsort_key {
    size_t struct_size;
    const void *input;
    void *output; /* NULL when the sorted keys are not wanted */
    rowsort_type type;
    int descending;
    const void *gaps; /* values of this type that sort last; always host memory */
    size_t gap_count; /* at most ROWSORT_MAX_GAPS */
    /* PyTorch's order: a NaN is no gap but the largest value, so it comes first when descending. It
     * stays a gap if `gaps` lists one. Not for quantiles. */
    int nan_is_largest;
} rowsort_key;

/* Elements of any size and alignment that move with the keys. */
typedef struct rowsort_field {
    size_t struct_size;
    const void *input;
    void *output;
    size_t element_size;
} rowsort_field;

/* One operation on many rows. The job and its arrays of keys, fields and quantiles are host memory, read
 * only during the call. Members that belong to another operation must stay zero. */
typedef struct rowsort_job {
    size_t struct_size;
    rowsort_device device;
    int threads; /* on the CPU; 0 means 1 */

    size_t row_count;
    /* Rows of one length, stored one after the other unless `inner` is set. Leave it 0 with offsets. */
    size_t row_length;
    /* Uneven rows: row r is elements offsets[r] to offsets[r + 1] - 1. The row_count + 1 offsets lie
     * on the job's device, never decrease, and stay within 0..element_count. Elements outside every
     * row are not written. The CPU checks the offsets. The GPU cannot answer without waiting, so there
     * bad ones give an unspecified result, though no access outside the buffers. */
    const int64_t *offsets;
    size_t element_count; /* with offsets: the length of each buffer */

    const rowsort_key *keys; /* later keys break ties */
    size_t key_count;
    const rowsort_field *fields;
    size_t field_count;

    /* Optional: within each row, output[i] = input[indices[i]]. */
    void *indices;
    /* INT32, INT64, UINT8 or UINT16, wide enough for the longest row. The GPU does not know the longest
     * uneven row, so there this is the caller's promise. */
    rowsort_type index_type;

    void *stream;    /* a cudaStream_t; NULL is the default stream */
    void *workspace; /* on the job's device, of any alignment; one call at a time may use it */
    size_t workspace_size;

    int gpu; /* 0 for the thread's current CUDA device, or ROWSORT_GPU_NUMBER(ordinal) */
    rowsort_operation operation;

    /* Rows along the middle axis of a C array of shape (row_count / inner, row_length, inner), so that a
     * row's elements lie `inner` apart. Every output has that layout too, with its own length in the middle.
     * 0 means 1. Not with offsets. */
    size_t inner;

    /* ROWSORT_TOP_K: exactly the first k elements that the same job would sort into each row. The outputs of
     * keys and fields, and the indices, have k elements a row and are never in place. With rows of one
     * length, k is at most that length. A shorter uneven row is padded with zero bytes, and with indices of
     * all ones (-1). */
    size_t k;
    /* Optional, with offsets: packs the output rows instead of padding them. The library writes these
     * row_count + 1 offsets, from 0, on the job's device. The outputs need room for the smaller of
     * element_count and row_count * k elements. */
    int64_t *output_offsets;

    /* ROWSORT_QUANTILES, of one ascending key: each from 0 to 1, in any order; always host memory. They are
     * computed in float64 and rounded once. A row with nothing but gaps gives NaN. Between an infinity and
     * a number lies that infinity, and a zero is always +0.0. */
    const double *quantiles;
    size_t quantile_count;
    rowsort_quantile_method quantile_method;

    /* ROWSORT_RANKS. Elements tie when all their keys are equal. A gap in the first key gets NaN. */
    rowsort_ties ties;

    /* The only output of ROWSORT_QUANTILES (quantile_count values a row) and of ROWSORT_RANKS (one for each
     * element). Those jobs have no key outputs, fields or indices. */
    void *results;
    /* FLOAT32 or FLOAT64. The quantiles of an INT64 or UINT64 key may also have its type, which keeps a
     * picked element exact. Between two elements, the step from the nearer one is then rounded down, and in
     * place of NaN stands the key's first gap value, or 0 if it has none. */
    rowsort_type result_type;

    /* ROWSORT_QUANTILES: finds their places in float32, as NumPy and PyTorch do for quantiles of that type.
     */
    int quantiles_are_float32;
    /* ROWSORT_QUANTILES: a row with a gap gives NaN, as in NumPy's quantile rather than its nanquantile. */
    int propagate_gaps;

    /* Optional, for the quantiles or ranks of rows of one length: parts the places of every row into the same
     * groups. Group g has group_places[group_offsets[g]] to group_places[group_offsets[g + 1] - 1]. An output
     * row then holds each group's quantiles in turn, or each element's rank within its group.
     *
     * The group_count + 1 offsets run from 0 to row_length, and group_places holds each place once. Both lie
     * on the job's device, and are checked as `offsets` are. */
    size_t group_count;
    const int64_t *group_offsets;
    const int64_t *group_places;
    size_t longest_group; /* no group has more places */
    /* ROWSORT_QUANTILES of groups: each place brings this odd number of nearest places, itself in the middle,
     * cut off at the row's ends. A value counts as often as it is brought. 0 means 1. */
    size_t window;
} rowsort_job;

/* The workspace that rowsort_sort needs for this job, which may be none. Reads no buffer, but notes
 * which pointers are NULL and which outputs are their inputs. */
ROWSORT_API rowsort_status rowsort_workspace_size(const rowsort_job *job, size_t *size);

/* Does the job's operation on every row. On the GPU it allocates nothing and never waits, so a CUDA graph can
 * capture it. There, only a lone key may have a row, or uneven rows in all, of over 4,000,000,000 elements.
 */
ROWSORT_API rowsort_status rowsort_sort(const rowsort_job *job);

/* Moves the job's fields by the indices that it already holds, such as those of an earlier sort.
 * Ignores the keys and needs no workspace. Not in place, nor with an operation or inner. An index outside its
 * row is an error on the CPU, and leaves that element unwritten on the GPU. */
ROWSORT_API rowsort_status rowsort_gather(const rowsort_job *job);

/* Names how rowsort_sort would sort this job. On the GPU: "warp", "block", "grid" (several blocks per
 * row) or "binned" (uneven rows). On the CPU: "avx512", "avx2" or "portable". */
ROWSORT_API rowsort_status rowsort_method(const rowsort_job *job, const char **name);

/* Whether this build can sort on the device; for ROWSORT_GPU, the thread's current one. */
ROWSORT_API rowsort_status rowsort_check_device(rowsort_device device);

/* The size of one value in bytes, or 0 for an unknown type. */
ROWSORT_API size_t rowsort_type_size(rowsort_type type);

/* Why this thread's latest failed call failed. Valid until its next call. */
ROWSORT_API const char *rowsort_last_error(void);

/* The library's version, as "MAJOR.MINOR.PATCH". */
ROWSORT_API const char *rowsort_version(void);

#ifdef __cplusplus
}
#endif

#endif
