/* Comparing values that HDF5 must read for us: those of variable length, and references. */
#include <stdlib.h>

#include "verify/compare.h"

enum { BLOCK_BYTES = 1 << 20, CHUNK_CACHE_BYTES = 8 << 20 };

static int compare_addresses(const void *address, const void *item) {
    const haddr_t a = *(const haddr_t *)address, b = ((const counterpart *)item)->original;
    return (a > b) - (a < b);
}

/* Where two runs of values lie, and how many bytes outside them have been compared. */
typedef struct value_pair {
    const char *wanted, *found;
    size_t count, stride;
    const counterpart_list *objects;
    uint64_t *heap_bytes;
} value_pair;

static value_pair shifted(value_pair pair, size_t offset) {
    pair.wanted += offset;
    pair.found += offset;
    return pair;
}

static bool pair_matches(hid_t type, value_pair pair);

static bool strings_match(value_pair pair) {
    for (; pair.count-- > 0; pair = shifted(pair, pair.stride)) {
        const char *wanted, *found;
        memcpy(&wanted, pair.wanted, sizeof wanted);
        memcpy(&found, pair.found, sizeof found);
        if (strcmp(wanted ? wanted : "", found ? found : "") != 0)
            return false;
        *pair.heap_bytes += wanted ? strlen(wanted) : 0;
    }
    return true;
}

static bool sequences_match(hid_t type, value_pair pair) {
    H5_SCOPED base = H5Tget_super(type);
    const size_t size = H5Tget_size(base);
    const bool plain = !type_is_variable(base);
    for (; pair.count-- > 0; pair = shifted(pair, pair.stride)) {
        hvl_t wanted, found;
        memcpy(&wanted, pair.wanted, sizeof wanted);
        memcpy(&found, pair.found, sizeof found);
        *pair.heap_bytes += wanted.len * size;
        const value_pair inner = {wanted.p, found.p, wanted.len, size, pair.objects, pair.heap_bytes};
        if (wanted.len != found.len ||
            (wanted.len > 0 &&
             !(plain ? memcmp(wanted.p, found.p, wanted.len * size) == 0 : pair_matches(base, inner))))
            return false;
    }
    return true;
}

/* A region is a place in a heap, and of such references only the null one can be told from the others. */
static bool references_match(hid_t type, value_pair pair) {
    const bool to_objects = H5Tequal(type, H5T_STD_REF_OBJ) > 0;
    for (; pair.count-- > 0; pair = shifted(pair, pair.stride)) {
        haddr_t wanted, found;
        memcpy(&wanted, pair.wanted, sizeof wanted);
        memcpy(&found, pair.found, sizeof found);
        const counterpart *object = to_objects && pair.objects->count
                                        ? bsearch(&wanted, pair.objects->items, pair.objects->count,
                                                  sizeof *object, compare_addresses)
                                        : NULL;
        if (object ? found != object->sorted : wanted == 0 && found != 0)
            return false;
    }
    return true;
}

static bool pair_matches(hid_t type, value_pair pair) {
    const size_t size = H5Tget_size(type);
    bool same = true;
    if (!type_is_variable(type)) {
        for (; same && pair.count-- > 0; pair = shifted(pair, pair.stride))
            same = memcmp(pair.wanted, pair.found, size) == 0;
        return same;
    }
    const H5T_class_t class = H5Tget_class(type);
    if (class == H5T_STRING)
        return strings_match(pair);
    if (class == H5T_VLEN)
        return sequences_match(type, pair);
    if (class == H5T_REFERENCE)
        return references_match(type, pair);
    if (class == H5T_ARRAY) {
        H5_SCOPED base = H5Tget_super(type);
        for (size_t offset = 0; same && offset < size; offset += H5Tget_size(base))
            same = pair_matches(base, shifted(pair, offset));
        return same;
    }
    for (int m = 0; same && m < H5Tget_nmembers(type); m++) {
        H5_SCOPED member = H5Tget_member_type(type, (unsigned)m);
        same = pair_matches(member, shifted(pair, H5Tget_member_offset(type, (unsigned)m)));
    }
    return same;
}

bool values_match(hid_t type, const char *wanted, const char *found, size_t count,
                  const counterpart_list *objects) {
    H5_LOCKED;
    uint64_t heap_bytes = 0;
    return pair_matches(type, (value_pair){wanted, found, count, H5Tget_size(type), objects, &heap_bytes});
}

typedef struct read_block {
    const array *from;
    hid_t space;
    buffer values;
} read_block;

static void free_block(read_block *block) {
    if (block->space > 0)
        H5Dvlen_reclaim(block->from->type, block->space, H5P_DEFAULT, block->values.data);
    h5_release(block->space);
    buffer_free(&block->values);
}
#define SCOPED_BLOCK(name, of) __attribute__((cleanup(free_block))) read_block name = {.from = (of)}

static status read_values(const box *part, read_block *block) {
    const array *from = block->from;
    const uint64_t bytes = box_volume(part) * from->element_size;
    TRY(buffer_reserve(&block->values, bytes));
    memset(block->values.data, 0, bytes);
    H5_SCOPED in_file = part->dims ? h5_select(&from->extent, part) : H5Screate(H5S_SCALAR);
    H5_READ(block->space = part->dims ? h5_select(part, part) : H5Screate(H5S_SCALAR), from->place.path);
    H5_READ(H5Dread(from->dataset, from->type, block->space, in_file, H5P_DEFAULT, block->values.data),
            from->place.path);
    return STATUS_OK;
}

/* Blocks may be smaller than chunks, so this reader needs HDF5's chunk cache. */
static status open_cached(pool *owner, const input *file, const char *path, array *data) {
    TRY(open_dataset(owner, file, path, data));
    if (data->storage == STORAGE_EXTERNAL)
        return STATUS_OK;
    H5_SCOPED access = H5Pcreate(H5P_DATASET_ACCESS);
    /* An element takes up to twice as much in the file as in memory. */
    H5_READ(H5Pset_chunk_cache(access, H5D_CHUNK_CACHE_NSLOTS_DEFAULT,
                               max_u64(CHUNK_CACHE_BYTES, 2 * array_chunk_bytes(data)), 1),
            path);
    pool_release(owner, data->dataset);
    H5_READ(data->dataset = H5Dopen2(file->id, path, access), path);
    return pool_adopt(owner, h5_release, data->dataset);
}

status compare_through_hdf5(const input *original, const char *original_path, const input *sorted,
                            const char *path, const counterpart_list *objects) {
    H5_LOCKED;
    SCOPED_POOL(scope);
    array wanted, found;
    TRY(open_cached(&scope, original, original_path, &wanted));
    TRY(as_fault(open_cached(&scope, sorted, path, &found)));
    H5_SCOPED space = H5Dget_space(wanted.dataset);
    const bool unwritten =
        H5Dget_storage_size(wanted.dataset) == 0 && H5Dget_storage_size(found.dataset) == 0;
    const uint64_t total = unwritten ? 0 : (uint64_t)H5Sget_simple_extent_npoints(space);
    /* An element's size is unknown until it is read, so a block follows from the one before. */
    for (uint64_t done = 0, count = 1; done < total;) {
        const box part = box_of_range(&wanted.extent, done, count);
        const uint64_t taken = box_volume(&part);
        uint64_t bytes = taken * wanted.element_size;
        SCOPED_BLOCK(before, &wanted);
        SCOPED_BLOCK(after, &found);
        TRY(stop_check());
        const status readable = read_values(&part, &before);
        if (readable != STATUS_OK) /* what the input cannot give, the output cannot have lost */
            return readable == STATUS_DAMAGED ? STATUS_OK : readable;
        TRY(as_fault(read_values(&part, &after)));
        if (!pair_matches(wanted.type, (value_pair){before.values.data, after.values.data, taken,
                                                    wanted.element_size, objects, &bytes}))
            return fail(STATUS_WRONG_RESULT, "%s differs from the input's", path);
        done += taken;
        count = max_u64(1, min_u64(4 * count, taken * BLOCK_BYTES / max_u64(1, bytes)));
    }
    return STATUS_OK;
}
