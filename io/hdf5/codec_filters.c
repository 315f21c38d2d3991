#include "hdf5/codec_filters.h"

#include "base/codec.h"

/* HDF5 does not say how large the result will be, so a decoder gets more room until it fits. */
static size_t run_for_hdf5(int id, unsigned flags, size_t value_count, const unsigned *values, size_t size,
                           size_t *capacity, void **data) {
    static codec_state state; /* guarded by the HDF5 lock */
    const bool decoding = flags & H5Z_FLAG_REVERSE;
    const size_t most = decoding ? (size_t)8 << 30 : codec_bound(size);
    for (size_t room = codec_bound(size); room <= most; room *= 4) {
        const codec_call step = {&state, values, value_count, *data, size, H5allocate_memory(room, false),
                                 room};
        if (!step.out)
            return 0;
        const size_t result = decoding ? codec_find(id)->decode(&step) : codec_find(id)->encode(&step);
        H5free_memory(result ? *data : step.out);
        if (result) {
            *data = step.out;
            *capacity = room;
            return result;
        }
    }
    return 0;
}

/* HDF5 does not tell a filter function its id either. */
#define DEFINE_FILTER_FUNCTION(name, id)                                                                     \
    static size_t name(unsigned flags, size_t count, const unsigned *values, size_t size, size_t *capacity,  \
                       void **data) {                                                                        \
        return run_for_hdf5(id, flags, count, values, size, capacity, data);                                 \
    }
DEFINE_FILTER_FUNCTION(run_lzf, FILTER_LZF)
DEFINE_FILTER_FUNCTION(run_blosc, FILTER_BLOSC)
DEFINE_FILTER_FUNCTION(run_lz4, FILTER_LZ4)
DEFINE_FILTER_FUNCTION(run_zstd, FILTER_ZSTD)

herr_t codec_filters_register(void) {
    static const H5Z_class2_t filters[] = {
        {H5Z_CLASS_T_VERS, FILTER_LZF, 1, 1, "lzf", NULL, NULL, run_lzf},
        {H5Z_CLASS_T_VERS, FILTER_BLOSC, 1, 1, "blosc", NULL, NULL, run_blosc},
        {H5Z_CLASS_T_VERS, FILTER_LZ4, 1, 1, "lz4", NULL, NULL, run_lz4},
        {H5Z_CLASS_T_VERS, FILTER_ZSTD, 1, 1, "zstd", NULL, NULL, run_zstd},
    };
    for (size_t i = 0; i < sizeof filters / sizeof *filters; i++)
        if (H5Zregister(&filters[i]) < 0)
            return -1;
    return 0;
}
