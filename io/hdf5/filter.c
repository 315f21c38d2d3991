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
static bool is_reversible_zfp(const filter *step) {
    enum { REVERSIBLE = 0x880 };
    return step->id == FILTER_ZFP && step->value_count == 4 && step->values[3] >> 20 == REVERSIBLE;
}

bool filter_is_lossy(const filter *step) {
    if (is_reversible_zfp(step))
        return false;
    if (step->id == H5Z_FILTER_SCALEOFFSET) /* a fixed bit count cuts values that meet in a new chunk */
        return step->value_count < 2 || step->values[0] != H5Z_SO_INT ||
               step->values[1] != H5Z_SO_INT_MINBITS_DEFAULT;
    return find_known(step->id) && find_known(step->id)->lossy;
}

bool filter_may_be_lossy(const filter *step) {
    return !find_known(step->id) || find_known(step->id)->lossy;
}

bool filter_list_is_ours(const filter_list *list) {
    for (size_t i = 0; i < list->count; i++)
        if (!codec_find(list->items[i].id))
            return false;
    return true;
}

static status append(pool *owner, filter_list *list, const filter *step, unsigned **values) {
    TRY(POOL_EXTEND(owner, list->items, list->count));
    TRY_ALLOC(*values = pool_alloc(owner, step->value_count, sizeof **values));
    memcpy(*values, step->values, step->value_count * sizeof **values);
    list->items[list->count] = *step;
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
        filter step = {.values = values, .value_count = MOST_VALUES};
        step.id =
            H5Pget_filter2(creation, i, &step.flags, &step.value_count, values, sizeof name, name, NULL);
        H5_READ(step.id, path);
        step.value_count = min_u64(step.value_count, MOST_VALUES);
        TRY_ALLOC(step.name =
                      pool_format(owner, "%s", find_known(step.id) || !*name ? filter_name(step.id) : name));
        TRY(append(owner, list, &step, &kept));
    }
    return STATUS_OK;
}

status filter_list_add(pool *owner, filter_list *list, int id, unsigned value) {
    unsigned *kept;
    return append(owner, list, &(filter){id, H5Z_FLAG_OPTIONAL, filter_name(id), &value, 1}, &kept);
}

/* When a dataset is created, some plugins turn the user's parameters into those that the file stores. */
static void restore_user_parameters(filter *step) {
    static const unsigned zfp_reversible[] = {5, 0, 0, 0, 0, 0};
    const size_t prepended = step->id == FILTER_BITSHUFFLE ? 3 : step->id == FILTER_JPEG_LS ? 4 : 0;
    if (is_reversible_zfp(step)) {
        step->values = zfp_reversible;
        step->value_count = sizeof zfp_reversible / sizeof *zfp_reversible;
    } else if (step->value_count >= prepended) {
        step->values += prepended;
        step->value_count -= prepended;
    }
}

static bool is_tied_to_type(int id) {
    return id == H5Z_FILTER_NBIT || id == H5Z_FILTER_SCALEOFFSET || id == FILTER_JPEG_LS;
}

status filter_list_adapt(pool *owner, const filter_list *old, bool new_type, size_t element_size,
                         size_t chunk_bytes, filter_list *list) {
    *list = (filter_list){0};
    for (size_t i = 0; i < old->count; i++) {
        filter step = old->items[i];
        if (filter_is_lossy(&step) || (new_type && is_tied_to_type(step.id)))
            continue;
        restore_user_parameters(&step);
        unsigned *values;
        TRY(append(owner, list, &step, &values));
        if (step.id == FILTER_SHUFFLE && step.value_count > 0)
            values[0] = (unsigned)element_size;
        if (step.id == FILTER_LZF && step.value_count > 2)
            values[2] = (unsigned)chunk_bytes;
        if (step.id == FILTER_BLOSC && step.value_count > 3) {
            values[2] = new_type ? (element_size > 255 ? 1 : (unsigned)element_size) : values[2];
            values[3] = (unsigned)chunk_bytes;
        }
    }
    return STATUS_OK;
}

void chunk_space_free(chunk_space *space) {
    buffer_free(&space->front);
    buffer_free(&space->back);
    codec_state_free(&space->codecs);
}

static status run_step(const filter *step, bool encoding, chunk_space *space, size_t capacity, size_t *size) {
    TRY(buffer_reserve(&space->back, capacity));
    const codec *coder = codec_find(step->id);
    const codec_step arguments = {&space->codecs,
                                  step->values,
                                  step->value_count,
                                  (unsigned char *)space->front.data,
                                  *size,
                                  (unsigned char *)space->back.data,
                                  capacity};
    *size = encoding ? coder->encode(&arguments) : coder->decode(&arguments);
    if (*size == 0 && space->codecs.out_of_memory)
        return fail(STATUS_FAILED, "out of memory for %s", step->name);
    if (*size == 0)
        return encoding ? fail(STATUS_FAILED, "%s cannot compress it; choose another filter with --compress",
                               step->name)
                        : fail(STATUS_DAMAGED, "%s rejects it", step->name);
    const buffer result = space->back;
    space->back = space->front;
    space->front = result;
    return STATUS_OK;
}

status filter_encode(const filter_list *list, chunk_space *space, size_t chunk_bytes, size_t *stored_size) {
    *stored_size = chunk_bytes;
    for (size_t i = 0; i < list->count; i++)
        TRY(run_step(&list->items[i], true, space, codec_bound(chunk_bytes), stored_size));
    return STATUS_OK;
}

status filter_decode(const filter_list *list, chunk_space *space, size_t stored_size, uint32_t skipped,
                     size_t chunk_bytes) {
    size_t size = stored_size;
    for (size_t i = list->count; i-- > 0;)
        if (!(skipped >> i & 1))
            TRY(run_step(&list->items[i], false, space, codec_bound(chunk_bytes), &size));
    if (size != chunk_bytes)
        return fail(STATUS_DAMAGED, "it holds %zu bytes instead of %zu", size, chunk_bytes);
    return STATUS_OK;
}
