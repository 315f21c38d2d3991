#include "base/codec.h"

#include <blosc.h>
#include <libdeflate.h>
#include <limits.h>
#include <lz4.h>
#include <lzf.h>
#define ZSTD_STATIC_LINKING_ONLY /* for its estimates of memory, which the shared library exports too */
#include <zstd.h>
#if ROWSORT_HAS_ISAL
#include <isa-l/igzip_lib.h>
#endif

#include "base/box.h"

void codec_state_free(codec_state *state) {
    libdeflate_free_compressor(state->deflater);
    libdeflate_free_decompressor(state->inflater);
    buffer_free(&state->quick_deflater);
    ZSTD_freeCCtx(state->zstd_encoder);
    ZSTD_freeDCtx(state->zstd_decoder);
    *state = (codec_state){0};
}

size_t codec_bound(size_t size) {
    return size + size / 4 + 4096;
}

static unsigned parameter(const codec_call *step, size_t index, unsigned fallback) {
    return index < step->value_count ? step->values[index] : fallback;
}

static bool allocated(const codec_call *step, const void *context) {
    step->state->out_of_memory = context == NULL;
    return context != NULL;
}

static uint64_t load_big_endian(const unsigned char *bytes, int size) {
    uint64_t value = 0;
    for (int i = 0; i < size; i++)
        value = value << 8 | bytes[i];
    return value;
}

static void store_big_endian(unsigned char *bytes, int size, uint64_t value) {
    for (int i = size - 1; i >= 0; i--, value >>= 8)
        bytes[i] = (unsigned char)value;
}

static inline void transpose_bytes(unsigned char *restrict out, const unsigned char *restrict in,
                                   size_t count, size_t width, bool to_planes) {
    if (to_planes)
        for (size_t i = 0; i < count; i++)
            for (size_t byte = 0; byte < width; byte++)
                out[byte * count + i] = in[i * width + byte];
    else
        for (size_t i = 0; i < count; i++)
            for (size_t byte = 0; byte < width; byte++)
                out[i * width + byte] = in[byte * count + i];
}

static size_t shuffle(const codec_call *step, bool to_planes) {
    const size_t width = parameter(step, 0, 0);
    if (width == 0 || step->in_size > step->capacity)
        return 0;
    const size_t count = step->in_size / width;
    /* A constant width lets the compiler vectorise. */
    if (width == 2)
        transpose_bytes(step->out, step->in, count, 2, to_planes);
    else if (width == 4)
        transpose_bytes(step->out, step->in, count, 4, to_planes);
    else if (width == 8)
        transpose_bytes(step->out, step->in, count, 8, to_planes);
    else
        transpose_bytes(step->out, step->in, count, width, to_planes);
    memcpy(step->out + count * width, step->in + count * width, step->in_size % width);
    return step->in_size;
}

static size_t shuffle_encode(const codec_call *step) {
    return shuffle(step, true);
}

static size_t shuffle_decode(const codec_call *step) {
    return shuffle(step, false);
}

#if ROWSORT_HAS_ISAL
static size_t deflate_quickly(const codec_call *step, const unsigned char *in, size_t size) {
    struct isal_zstream stream;
    isal_deflate_stateless_init(&stream);
    stream.next_in = (unsigned char *)in;
    stream.avail_in = (uint32_t)size;
    stream.next_out = step->out;
    stream.avail_out = (uint32_t)min_u64(step->capacity, UINT32_MAX);
    stream.end_of_stream = 1;
    stream.gzip_flag = IGZIP_ZLIB;
    stream.level = 2;
    stream.level_buf = (unsigned char *)step->state->quick_deflater.data;
    stream.level_buf_size = ISAL_DEF_LVL2_DEFAULT;
    return isal_deflate_stateless(&stream) == COMP_OK ? stream.total_out : 0;
}

/* Levels 1 to 4 ask for speed. ISA-L has four times libdeflate's, and on noisy numbers nearly its ratio,
 * so it gets each chunk where samples show it to lose little. Returns 0 for the others. */
static size_t gzip_encode_quickly(const codec_call *step, int level) {
    enum { SAMPLES = 4, SAMPLE_SIZE = 12 << 10, SMALLEST_CHUNK = 256 << 10, TOLERATED_PERCENT = 7 };
    if (level < 1 || level > 4 || step->in_size < SMALLEST_CHUNK || step->in_size > UINT32_MAX ||
        buffer_reserve(&step->state->quick_deflater, ISAL_DEF_LVL2_DEFAULT) != STATUS_OK)
        return 0;
    size_t careful = 0, quick = 0;
    for (size_t i = 0; i < SAMPLES; i++) {
        const unsigned char *sample = step->in + step->in_size / SAMPLES * i + step->in_size / SAMPLES / 2;
        careful +=
            libdeflate_zlib_compress(step->state->deflater, sample, SAMPLE_SIZE, step->out, step->capacity);
        quick += deflate_quickly(step, sample, SAMPLE_SIZE);
    }
    if (100 * quick > (100 + TOLERATED_PERCENT) * careful)
        return 0;
    /* The samples cannot show matches far apart. If the whole shrinks much more than they did, it has some.
     */
    const size_t size = deflate_quickly(step, step->in, step->in_size);
    return 5 * size * SAMPLES * SAMPLE_SIZE < 4 * quick * step->in_size ? 0 : size;
}
#endif

static size_t gzip_encode(const codec_call *step) {
    codec_state *state = step->state;
    const int level = (int)min_u64(parameter(step, 0, 6), 9);
    if (!state->deflater || state->deflater_level != level) {
        libdeflate_free_compressor(state->deflater);
        state->deflater = libdeflate_alloc_compressor(level);
        state->deflater_level = level;
    }
    if (!allocated(step, state->deflater))
        return 0;
#if ROWSORT_HAS_ISAL
    const size_t size = gzip_encode_quickly(step, level);
    if (size > 0)
        return size;
#endif
    return libdeflate_zlib_compress(state->deflater, step->in, step->in_size, step->out, step->capacity);
}

static size_t gzip_decode(const codec_call *step) {
    codec_state *state = step->state;
    size_t size = 0;
    if (!state->inflater)
        state->inflater = libdeflate_alloc_decompressor();
    if (!allocated(step, state->inflater) ||
        libdeflate_zlib_decompress(state->inflater, step->in, step->in_size, step->out, step->capacity,
                                   &size) != LIBDEFLATE_SUCCESS)
        return 0;
    return size;
}

static size_t zstd_encode(const codec_call *step) {
    codec_state *state = step->state;
    if (!state->zstd_encoder)
        state->zstd_encoder = ZSTD_createCCtx();
    if (!allocated(step, state->zstd_encoder))
        return 0;
    const size_t size = ZSTD_compressCCtx(state->zstd_encoder, step->out, step->capacity, step->in,
                                          step->in_size, (int)parameter(step, 0, ZSTD_CLEVEL_DEFAULT));
    return ZSTD_isError(size) ? 0 : size;
}

static size_t zstd_decode(const codec_call *step) {
    codec_state *state = step->state;
    if (!state->zstd_decoder)
        state->zstd_decoder = ZSTD_createDCtx();
    if (!allocated(step, state->zstd_decoder))
        return 0;
    const size_t size =
        ZSTD_decompressDCtx(state->zstd_decoder, step->out, step->capacity, step->in, step->in_size);
    return ZSTD_isError(size) ? 0 : size;
}

/* Modulo 65535, except that only a sum of zeros is 0. */
static uint64_t fold(uint64_t sum) {
    return sum == 0 ? 0 : (sum - 1) % 65535 + 1;
}

static uint32_t fletcher32(const unsigned char *data, size_t size) {
    const size_t fold_every = 1 << 16; /* long before 64 bits overflow */
    uint64_t low = 0, high = 0;
    for (size_t first = 0; first < size; first += fold_every) {
        const size_t end = min_u64(size, first + fold_every);
        for (size_t i = first; i < end; i += 2) {
            low += (unsigned)data[i] << 8 | (i + 1 < size ? data[i + 1] : 0U);
            high += low;
        }
        low = fold(low);
        high = fold(high);
    }
    return (uint32_t)(high << 16 | low);
}

static size_t fletcher32_encode(const codec_call *step) {
    if (step->in_size + 4 > step->capacity)
        return 0;
    memcpy(step->out, step->in, step->in_size);
    store_big_endian(step->out + step->in_size, 4, __builtin_bswap32(fletcher32(step->in, step->in_size)));
    return step->in_size + 4;
}

static size_t fletcher32_decode(const codec_call *step) {
    if (step->in_size < 4 || step->in_size - 4 > step->capacity)
        return 0;
    const size_t size = step->in_size - 4;
    const uint32_t stored = __builtin_bswap32((uint32_t)load_big_endian(step->in + size, 4));
    const uint32_t sum = fletcher32(step->in, size);
    const uint32_t sum_before_1_6_3 = (sum & 0x00ff00ff) << 8 | (sum >> 8 & 0x00ff00ff);
    if (stored != sum && stored != sum_before_1_6_3)
        return 0;
    memcpy(step->out, step->in, size);
    return size;
}

static size_t lzf_encode(const codec_call *step) {
    return lzf_compress(step->in, (unsigned)step->in_size, step->out,
                        (unsigned)min_u64(step->capacity, UINT_MAX));
}

static size_t lzf_decode(const codec_call *step) {
    if (step->in_size == 0 || step->in_size > UINT_MAX)
        return 0;
    return lzf_decompress(step->in, (unsigned)step->in_size, step->out,
                          (unsigned)min_u64(step->capacity, UINT_MAX));
}

/* An LZ4 chunk, all big-endian: its size (8 bytes), the block size (4), then each block's stored size (4)
 * and bytes. A block whose stored size is its full size is not compressed. */
enum { LZ4_HEADER = 12, LZ4_BLOCK_HEADER = 4, LZ4_LARGEST_BLOCK = 1 << 30, LZ4_SMALLEST_BLOCK = 64 };

static size_t lz4_encode(const codec_call *step) {
    const size_t asked = parameter(step, 0, 0);
    const size_t block = min_u64(min_u64(step->in_size, LZ4_LARGEST_BLOCK),
                                 asked ? max_u64(asked, LZ4_SMALLEST_BLOCK) : SIZE_MAX);
    if (block == 0 ||
        step->capacity < LZ4_HEADER + step->in_size + LZ4_BLOCK_HEADER * divide_up(step->in_size, block))
        return 0;
    store_big_endian(step->out, 8, step->in_size);
    store_big_endian(step->out + 8, 4, block);
    size_t used = LZ4_HEADER;
    for (size_t done = 0; done < step->in_size; done += block) {
        const int size = (int)min_u64(block, step->in_size - done);
        unsigned char *out = step->out + used + LZ4_BLOCK_HEADER;
        int stored = LZ4_compress_default((const char *)step->in + done, (char *)out, size, size - 1);
        if (stored <= 0) {
            memcpy(out, step->in + done, (size_t)size);
            stored = size;
        }
        store_big_endian(step->out + used, LZ4_BLOCK_HEADER, (uint64_t)stored);
        used += LZ4_BLOCK_HEADER + (size_t)stored;
    }
    return used;
}

static size_t lz4_decode(const codec_call *step) {
    if (step->in_size < LZ4_HEADER)
        return 0;
    const uint64_t total = load_big_endian(step->in, 8);
    const uint64_t block = min_u64(load_big_endian(step->in + 8, 4), total);
    if (total > step->capacity || block == 0 || block > INT_MAX)
        return 0;
    size_t used = LZ4_HEADER;
    for (size_t done = 0; done < total; done += block) {
        if (step->in_size - used < LZ4_BLOCK_HEADER)
            return 0;
        const uint64_t stored = load_big_endian(step->in + used, LZ4_BLOCK_HEADER);
        const uint64_t size = min_u64(block, total - done);
        used += LZ4_BLOCK_HEADER;
        if (stored > step->in_size - used || stored > INT_MAX)
            return 0;
        if (stored == size)
            memcpy(step->out + done, step->in + used, size);
        else if (LZ4_decompress_safe((const char *)step->in + used, (char *)step->out + done, (int)stored,
                                     (int)size) != (int)size)
            return 0;
        used += stored;
    }
    return total;
}

static size_t blosc_encode(const codec_call *step) {
    enum { ELEMENT_SIZE = 2, LEVEL = 4, SHUFFLE = 5, COMPRESSOR = 6 };
    const char *compressor = NULL;
    if (blosc_compcode_to_compname((int)parameter(step, COMPRESSOR, BLOSC_BLOSCLZ), &compressor) < 0)
        return 0;
    const int size = blosc_compress_ctx((int)parameter(step, LEVEL, 5), (int)parameter(step, SHUFFLE, 1),
                                        max_u64(1, parameter(step, ELEMENT_SIZE, 1)), step->in_size, step->in,
                                        step->out, min_u64(step->capacity, INT_MAX), compressor, 0, 1);
    return size > 0 ? (size_t)size : 0;
}

static size_t blosc_decode(const codec_call *step) {
    /* The header's stored size is the one to trust: some writers pad the chunk. */
    if (step->in_size < BLOSC_MIN_HEADER_LENGTH)
        return 0;
    const size_t stored = __builtin_bswap32((uint32_t)load_big_endian(step->in + 12, 4));
    size_t size = 0;
    if (stored > step->in_size || blosc_cbuffer_validate(step->in, stored, &size) != 0 ||
        size > step->capacity)
        return 0;
    return blosc_decompress_ctx(step->in, step->out, size, 1) == (int)size ? size : 0;
}

const codec *codec_find(int id) {
    static const codec codecs[] = {
        {FILTER_GZIP, gzip_encode, gzip_decode},
        {FILTER_SHUFFLE, shuffle_encode, shuffle_decode},
        {FILTER_FLETCHER32, fletcher32_encode, fletcher32_decode},
        {FILTER_LZF, lzf_encode, lzf_decode},
        {FILTER_BLOSC, blosc_encode, blosc_decode},
        {FILTER_LZ4, lz4_encode, lz4_decode},
        {FILTER_ZSTD, zstd_encode, zstd_decode},
    };
    for (size_t i = 0; i < sizeof codecs / sizeof *codecs; i++)
        if (codecs[i].id == id)
            return &codecs[i];
    return NULL;
}

size_t codec_encoder_bytes(int id, const unsigned *values, size_t value_count, size_t chunk_bytes) {
    enum { DEFLATE_BYTES = 2 << 20, BLOSC_BYTES = 8 << 20 };
    if (id != FILTER_ZSTD)
        return id == FILTER_GZIP ? DEFLATE_BYTES : id == FILTER_BLOSC ? BLOSC_BYTES : 0;
    const int level = value_count > 0 ? (int)values[0] : ZSTD_CLEVEL_DEFAULT;
    return ZSTD_estimateCCtxSize_usingCParams(ZSTD_getCParams(level, chunk_bytes, 0));
}
