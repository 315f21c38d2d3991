/* The HDF5 filters that run on our own threads, as functions from bytes to bytes. */
#ifndef BASE_CODEC_H
#define BASE_CODEC_H

#include "base/pool.h"

enum {
    FILTER_GZIP = 1,
    FILTER_SHUFFLE = 2,
    FILTER_FLETCHER32 = 3,
    FILTER_LZF = 32000,
    FILTER_BLOSC = 32001,
    FILTER_LZ4 = 32004,
    FILTER_ZSTD = 32015
};

/* One thread's compressor contexts, made when first needed. Zero it to start. */
typedef struct codec_state {
    struct libdeflate_compressor *deflater;
    int deflater_level;
    buffer quick_deflater;
    struct libdeflate_decompressor *inflater;
    struct ZSTD_CCtx_s *zstd_encoder;
    struct ZSTD_DCtx_s *zstd_decoder;
    bool out_of_memory; /* why a step failed */
} codec_state;

void codec_state_free(codec_state *state);

typedef struct codec_call {
    codec_state *state;
    const unsigned *values; /* the filter's parameters */
    size_t value_count;
    const unsigned char *in;
    size_t in_size;
    unsigned char *out;
    size_t capacity;
} codec_call;

/* Each returns the size of its result, or 0 when the input is corrupt or the result does not fit. */
typedef struct codec {
    int id;
    size_t (*encode)(const codec_call *step);
    size_t (*decode)(const codec_call *step);
} codec;

/* NULL for a filter that only HDF5 or a plugin can run. */
const codec *codec_find(int id);
/* The memory that a filter with these parameters keeps for compressing chunks of this size. */
size_t codec_encoder_bytes(int id, const unsigned *values, size_t value_count, size_t chunk_bytes);
/* Room for this many bytes at any point of a pipeline of codecs. */
size_t codec_bound(size_t size);

#endif
