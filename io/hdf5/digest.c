#include "hdf5/digest.h"

#include <math.h>
#include <xxhash.h>

#include "hdf5/attribute.h"
#include "hdf5/number.h"
#include "hdf5/variable.h"

enum { BLOCK_BYTES = 16 << 20 };

typedef enum piece_kind {
    PIECE_NUMBER,
    PIECE_FIXED_TEXT,
    PIECE_TEXT,
    PIECE_SEQUENCE,
    PIECE_MEMBERS,
    PIECE_BYTES
} piece_kind;

/* A type, taken apart once so that no element needs HDF5. An array type is a piece with a count. */
typedef struct piece {
    piece_kind kind;
    size_t offset, size, count;
    number_format format;
    struct piece *inner; /* the members, or a sequence's items */
    size_t inner_count;
} piece;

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

static status describe(pool *owner, hid_t type, piece *made) { /* NOLINT(misc-no-recursion) */
    H5_LOCKED;
    const H5T_class_t class = H5Tget_class(type);
    *made = (piece){.kind = PIECE_BYTES, .size = H5Tget_size(type), .count = class != H5T_REFERENCE};
    if (!number_describe(type, &made->format))
        made->kind = PIECE_NUMBER;
    else if (class == H5T_STRING)
        made->kind = H5Tis_variable_str(type) > 0 ? PIECE_TEXT : PIECE_FIXED_TEXT;
    if (class != H5T_COMPOUND && class != H5T_ARRAY && class != H5T_VLEN)
        return STATUS_OK;
    made->kind = class == H5T_VLEN ? PIECE_SEQUENCE : PIECE_MEMBERS;
    made->inner_count = class == H5T_COMPOUND ? (size_t)H5Tget_nmembers(type) : 1;
    TRY_ALLOC(made->inner = pool_alloc(owner, made->inner_count, sizeof *made->inner));
    for (unsigned m = 0; m < made->inner_count; m++) {
        H5_SCOPED inner = class == H5T_COMPOUND ? H5Tget_member_type(type, m) : H5Tget_super(type);
        H5_READ(inner, "a type");
        TRY(describe(owner, inner, &made->inner[m]));
        made->inner[m].offset = class == H5T_COMPOUND ? H5Tget_member_offset(type, m) : 0;
    }
    if (class == H5T_ARRAY)
        made->inner->count *= made->size / made->inner->size;
    return STATUS_OK;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static uint64_t digest_piece(const piece *type, const char *element, uint64_t digest) {
    const char *value = element + type->offset, *text;
    hvl_t sequence;
    for (size_t n = 0; n < type->count; n++, value += type->size)
        switch (type->kind) {
        case PIECE_NUMBER:
            digest = digest_number(number_load(&type->format, value), digest);
            break;
        case PIECE_FIXED_TEXT:
            digest = digest_fixed_text(value, type->size, digest);
            break;
        case PIECE_TEXT:
            memcpy((void *)&text, value, sizeof text);
            digest = digest_text(text, digest);
            break;
        case PIECE_SEQUENCE:
            memcpy(&sequence, value, sizeof sequence);
            for (size_t i = 0; i < sequence.len; i++)
                digest = digest_piece(type->inner, (const char *)sequence.p + i * type->inner->size, digest);
            digest++;
            break;
        case PIECE_MEMBERS:
            for (size_t m = 0; m < type->inner_count; m++)
                digest = digest_piece(&type->inner[m], value, digest);
            break;
        default:
            digest = XXH3_64bits_withSeed(value, type->size, digest);
        }
    return digest;
}

status digest_attribute(hid_t object, const char *name, uint64_t *digest) {
    SCOPED_POOL(scope);
    SCOPED_ATTRIBUTE(value);
    piece type;
    *digest = 0;
    TRY(attribute_open(object, name, &value));
    if (value.count == 0)
        return STATUS_OK;
    TRY(attribute_load(name, &value));
    TRY(describe(&scope, value.type, &type));
    for (size_t i = 0; i < value.count; i++)
        *digest = digest_piece(&type, value.values.data + i * type.size, *digest);
    return STATUS_OK;
}

typedef struct element_scan {
    piece type;
    digest_visitor visit;
    void *context;
} element_scan;

static status visit_element(void *context, uint64_t element, const char *value) {
    const element_scan *scan = context;
    if (scan->type.kind != PIECE_NUMBER)
        return scan->visit(scan->context, element, digest_piece(&scan->type, value, 0), NAN);
    const long double number = number_load(&scan->type.format, value);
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
    H5_READ(H5Dread(data->dataset, data->type, H5S_ALL, H5S_ALL, H5P_DEFAULT, value), data->place.path);
    const status outcome = visit_element(scan, 0, value);
    H5Dvlen_reclaim(data->type, space, H5P_DEFAULT, value);
    return outcome;
}

status digest_each(const array *data, digest_visitor visit, void *context) {
    SCOPED_POOL(scope);
    element_scan scan = {.visit = visit, .context = context};
    TRY(describe(&scope, data->type, &scan.type));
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
    number_format format = {0};
    H5_LOCKED;
    if (number_describe(data->type, &format) || !number_name(&format) || data->extent.dims == 0)
        return digest_values(data, digest);
    *digest = digest_text(number_name(&format), format.big_endian);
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
