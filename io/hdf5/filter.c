#include "hdf5/filter.h"

enum { FILTER_BZIP2 = 307, FILTER_BITSHUFFLE = 32008, FILTER_ZFP = 32013, FILTER_JPEG_LS = 32018 };
enum { MOST_VALUES = 256 }; /* what H5Pget_filter2 will return */

static const struct known_filter {
    int id;
    bool lossy;
    const char *name;
} known_filters[] = {
    {FILTER_GZIP, false, "gzip"},
    {FILTER_SHUFFLE, false, "shuffle"},
    {FILTER_FLETCHER32, false, "fletcher32"},
    {H5Z_FILTER_SZIP, false, "szip"},
    {H5Z_FILTER_NBIT, false, "n-bit"},
    {H5Z_FILTER_SCALEOFFSET, true, "scale-offset"},
    {FILTER_BZIP2, false, "bzip2"},
    {FILTER_LZF, false, "lzf"},
    {FILTER_BLOSC, false, "blosc"},
    {FILTER_LZ4, false, "lz4"},
    {FILTER_BITSHUFFLE, false, "bitshuffle"},
    {FILTER_ZSTD, false, "zstd"},
    {FILTER_ZFP, true, "zfp"},
    {32014, true, "fpzip"},
    {32017, true, "sz"},
    {32019, true, "jpeg"},
    {32022, true, "bitgroom"},
    {32023, true, "granular bitround"},
    {32024, true, "sz3"},
    {32028, true, "sperr"},
};

static const struct known_filter *find_known(int id) {
    for (size_t i = 0; i < sizeof known_filters / sizeof *known_filters; i++)
        if (known_filters[i].id == id)
            return &known_filters[i];
    return NULL;
}

const char *filter_name(int id) {
    return find_known(id) ? find_known(id)->name : "unnamed";
}

/* ZFP's parameters are a version and its header, whose bits 84 to 95 give the mode. */
static bool is_reversible_zfp(const filter *coder) {
    enum { REVERSIBLE = 0x880 };
    return coder->id == FILTER_ZFP && coder->value_count == 4 && coder->values[3] >> 20 == REVERSIBLE;
}

bool filter_is_lossy(const filter *coder) {
    if (is_reversible_zfp(coder))
        return false;
    if (coder->id == H5Z_FILTER_SCALEOFFSET) /* a fixed bit count cuts values that meet in a new chunk */
        return coder->value_count < 2 || coder->values[0] != H5Z_SO_INT ||
               coder->values[1] != H5Z_SO_INT_MINBITS_DEFAULT;
    return find_known(coder->id) && find_known(coder->id)->lossy;
}

bool filter_may_be_lossy(const filter *coder) {
    return !find_known(coder->id) || find_known(coder->id)->lossy;
}

bool filter_list_is_ours(const filter_list *list) {
    for (size_t i = 0; i < list->count; i++)
        if (!codec_find(list->items[i].id))
            return false;
    return true;
}

static status append(pool *owner, filter_list *list, const filter *coder, unsigned **values) {
    TRY(POOL_EXTEND(owner, list->items, list->count));
    TRY_ALLOC(*values = pool_alloc(owner, coder->value_count, sizeof **values));
    memcpy(*values, coder->values, coder->value_count * sizeof **values);
    list->items[list->count] = *coder;
    list->items[list->count++].values = *values;
    return STATUS_OK;
}

status filter_list_read(pool *owner, hid_t creation, const char *path, filter_list *list) {
    *list = (filter_list){0};
    const int count = H5Pget_nfilters(creation);
    H5_READ(count, path);
    for (unsigned i = 0; i < (unsigned)count; i++) {
        unsigned values[MOST_VALUES], *kept;
        char name[64] = "";
        filter coder = {.values = values, .value_count = MOST_VALUES};
        coder.id =
            H5Pget_filter2(creation, i, &coder.flags, &coder.value_count, values, sizeof name, name, NULL);
        H5_READ(coder.id, path);
        coder.value_count = min_u64(coder.value_count, MOST_VALUES);
        TRY_ALLOC(coder.name = pool_format(owner, "%s",
                                           find_known(coder.id) || !*name ? filter_name(coder.id) : name));
        TRY(append(owner, list, &coder, &kept));
    }
    return STATUS_OK;
}

status filter_list_add(pool *owner, filter_list *list, int id, unsigned value) {
    unsigned *kept;
    return append(owner, list, &(filter){id, H5Z_FLAG_OPTIONAL, filter_name(id), &value, 1}, &kept);
}

/* When a dataset is created, some plugins turn the user's parameters into those that the file stores. */
static void restore_user_parameters(filter *coder) {
    static const unsigned zfp_reversible[] = {5, 0, 0, 0, 0, 0};
    const size_t prepended = coder->id == FILTER_BITSHUFFLE ? 3 : coder->id == FILTER_JPEG_LS ? 4 : 0;
    if (is_reversible_zfp(coder)) {
        coder->values = zfp_reversible;
        coder->value_count = sizeof zfp_reversible / sizeof *zfp_reversible;
    } else if (coder->value_count >= prepended) {
        coder->values += prepended;
        coder->value_count -= prepended;
    }
}

static bool is_tied_to_type(int id) {
    return id == H5Z_FILTER_NBIT || id == H5Z_FILTER_SCALEOFFSET || id == FILTER_JPEG_LS;
}

status filter_list_adapt(pool *owner, const filter_list *old, bool new_type, size_t element_size,
                         size_t chunk_bytes, filter_list *list) {
    *list = (filter_list){0};
    for (size_t i = 0; i < old->count; i++) {
        filter coder = old->items[i];
        if (filter_is_lossy(&coder) || (new_type && is_tied_to_type(coder.id)))
            continue;
        restore_user_parameters(&coder);
        /* HDF5 gives the shuffle of variable-length data no element size. */
        static const unsigned no_size = 0;
        if (coder.id == FILTER_SHUFFLE && new_type)
            coder = (filter){coder.id, coder.flags, coder.name, &no_size, 1};
        unsigned *values;
        TRY(append(owner, list, &coder, &values));
        if (coder.id == FILTER_SHUFFLE && coder.value_count > 0)
            values[0] = (unsigned)element_size;
        if (coder.id == FILTER_LZF && coder.value_count > 2)
            values[2] = (unsigned)chunk_bytes;
        if (coder.id == FILTER_BLOSC && coder.value_count > 3) {
            values[2] = new_type ? (element_size > 255 ? 1 : (unsigned)element_size) : values[2];
            values[3] = (unsigned)chunk_bytes;
        }
    }
    return STATUS_OK;
}
