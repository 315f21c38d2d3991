#include "hdf5/digest.h"

#include <math.h>
#include <xxhash.h>

#include "hdf5/attribute.h"
#include "hdf5/variable.h"

enum { BLOCK_BYTES = 16 << 20 };

uint64_t digest_number(long double value, uint64_t seed) {
    /* A long double has padding, so it is hashed as two doubles. Adding zero makes both zeros alike. */
    const double high = isnan(value) ? (double)NAN : (double)value + 0.0;
    const double halves[] = {high, isfinite(high) ? (double)(value - high) + 0.0 : 0};
    return XXH3_64bits_withSeed(halves, sizeof halves, seed);
}

uint64_t digest_text(const char *text, uint64_t seed) {
    return XXH3_64bits_withSeed(text, text ? strlen(text) : 0, seed + 1);
}

static uint64_t digest_fixed_text(const char *text, size_t size, uint64_t seed) {
    size_t length = strnlen(text, size);
    while (length > 0 && text[length - 1] == ' ')
        length--;
    return XXH3_64bits_withSeed(text, length, seed + 1);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static uint64_t digest_elements(const datatype *type, const char *value, size_t count, uint64_t digest) {
    size_t length;
    hvl_t sequence;
    for (; count > 0; count--, value += type->size) {
        if (type->is_number) {
            digest = digest_number(number_load(&type->number, value), digest);
        } else if (type->class == TYPE_STRING) {
            digest = type->has_pointers ? digest_text(string_load(type, false, value, &length), digest)
                                        : digest_fixed_text(value, type->size, digest);
        } else if (type->class == TYPE_SEQUENCE) {
            memcpy(&sequence, value, sizeof sequence);
            digest = digest_elements(type->item, sequence.p, sequence.len, digest) + 1;
        } else if (type->class == TYPE_ARRAY) {
            digest = digest_elements(type->item, value, box_volume(&type->sides), digest);
        } else if (type->class == TYPE_COMPOUND) {
            for (size_t m = 0; m < type->member_count; m++)
                digest = digest_elements(type->members[m].type, value + type->members[m].offset, 1, digest);
        } else if (type->class != TYPE_REFERENCE) {
            digest = XXH3_64bits_withSeed(value, type->size, digest);
        }
    }
    return digest;
}

status digest_attribute(hid_t object, const char *name, uint64_t *digest) {
    SCOPED_ATTRIBUTE(value);
    *digest = 0;
    TRY(attribute_open(object, name, &value));
    if (value.count == 0)
        return STATUS_OK;
    TRY(attribute_load(name, &value));
    *digest = digest_elements(value.type, value.values.data, value.count, 0);
    return STATUS_OK;
}

typedef struct element_scan {
    const datatype *type;
    digest_visitor visit;
    void *context;
} element_scan;

static status visit_element(void *context, uint64_t element, const char *value) {
    const element_scan *scan = context;
    if (!scan->type->is_number)
        return scan->visit(scan->context, element, digest_elements(scan->type, value, 1, 0), NAN);
    const long double number = number_load(&scan->type->number, value);
    return scan->visit(scan->context, element, digest_number(number, 0), number);
}

/* A null dataspace has no axes either, and no element. */
static status visit_scalar(const array *data, element_scan *scan) {
    H5_LOCKED;
    SCOPED_POOL(scope);
    H5_SCOPED space = H5Dget_space(data->dataset);
    if (H5Sget_simple_extent_npoints(space) <= 0)
        return STATUS_OK;
    char *value = pool_alloc(&scope, 1, data->element_size);
    TRY_ALLOC(value);
    H5_READ(H5Dread(data->dataset, h5_type(data->type), H5S_ALL, H5S_ALL, H5P_DEFAULT, value),
            data->place.path);
    const status outcome = visit_element(scan, 0, value);
    H5Dvlen_reclaim(h5_type(data->type), space, H5P_DEFAULT, value);
    return outcome;
}

status digest_each(const array *data, digest_visitor visit, void *context) {
    element_scan scan = {data->type, visit, context};
    return data->extent.dims ? variable_scan(data, visit_element, &scan) : visit_scalar(data, &scan);
}

static status chain(void *context, uint64_t element, uint64_t digest, long double number) {
    (void)element;
    (void)number;
    uint64_t *all = context;
    *all = XXH3_64bits_withSeed(&digest, sizeof digest, *all);
    return STATUS_OK;
}

status digest_values(const array *data, uint64_t *digest) {
    *digest = 0;
    return digest_each(data, chain, digest);
}

status digest_stored(const array *data, uint64_t *digest) {
    SCOPED_BUFFER(values);
    __attribute__((cleanup(chunk_space_free))) chunk_space chunks = {0};
    const number_format *format = &data->type->number;
    if (!data->type->is_number || !number_name(format) || data->extent.dims == 0)
        return digest_values(data, digest);
    *digest = digest_text(number_name(format), format->big_endian);
    const uint64_t total = box_volume(&data->extent), most = BLOCK_BYTES / data->element_size;
    TRY(buffer_reserve(&values, min_u64(total, most) * data->element_size));
    for (uint64_t first = 0; first < total;) {
        TRY(stop_check());
        const box part = box_of_range(&data->extent, first, min_u64(most, total - first));
        TRY(array_read(data, &part, values.data, &chunks));
        *digest = XXH3_64bits_withSeed(values.data, box_volume(&part) * data->element_size, *digest);
        first += box_volume(&part);
    }
    return STATUS_OK;
}
