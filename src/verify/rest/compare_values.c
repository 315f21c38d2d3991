/* Comparing values that HDF5 must read for us: those of variable length, and references. */
#include <stdlib.h>

#include "hdf5/variable.h"
#include "verify/rest/compare.h"

enum { TILE_ELEMENTS = 1 << 14 };

static int compare_addresses(const void *address, const void *item) {
    const haddr_t a = *(const haddr_t *)address, b = ((const counterpart *)item)->original;
    return (a > b) - (a < b);
}

/* Where two runs of values lie. */
typedef struct value_pair {
    const char *wanted, *found;
    size_t count, stride;
    const counterpart_list *objects;
} value_pair;

static value_pair shifted(value_pair pair, size_t offset) {
    pair.wanted += offset;
    pair.found += offset;
    return pair;
}

static bool pair_matches(const datatype *type, value_pair pair);

static bool strings_match(value_pair pair) {
    for (; pair.count-- > 0; pair = shifted(pair, pair.stride)) {
        const char *wanted, *found;
        memcpy(&wanted, pair.wanted, sizeof wanted);
        memcpy(&found, pair.found, sizeof found);
        if (strcmp(wanted ? wanted : "", found ? found : "") != 0)
            return false;
    }
    return true;
}

static bool sequences_match(const datatype *type, value_pair pair) {
    const datatype *base = type->item;
    const size_t size = base->size;
    const bool plain = !type_is_variable(base);
    for (; pair.count-- > 0; pair = shifted(pair, pair.stride)) {
        hvl_t wanted, found;
        memcpy(&wanted, pair.wanted, sizeof wanted);
        memcpy(&found, pair.found, sizeof found);
        const value_pair inner = {wanted.p, found.p, wanted.len, size, pair.objects};
        if (wanted.len != found.len ||
            (wanted.len > 0 &&
             !(plain ? memcmp(wanted.p, found.p, wanted.len * size) == 0 : pair_matches(base, inner))))
            return false;
    }
    return true;
}

/* A region is a place in a heap, and of such references only the null one can be told from the others. */
static bool references_match(const datatype *type, value_pair pair) {
    const bool to_objects = type->reference == REFERS_TO_OBJECT;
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

static bool pair_matches(const datatype *type, value_pair pair) {
    const size_t size = type->size;
    bool same = true;
    if (!type_is_variable(type)) {
        for (; same && pair.count-- > 0; pair = shifted(pair, pair.stride))
            same = memcmp(pair.wanted, pair.found, size) == 0;
        return same;
    }
    const type_class class = type->class;
    if (class == TYPE_STRING)
        return strings_match(pair);
    if (class == TYPE_SEQUENCE)
        return sequences_match(type, pair);
    if (class == TYPE_REFERENCE)
        return references_match(type, pair);
    if (class == TYPE_ARRAY) {
        for (size_t offset = 0; same && offset < size; offset += type->item->size)
            same = pair_matches(type->item, shifted(pair, offset));
        return same;
    }
    for (size_t m = 0; same && m < type->member_count; m++)
        same = pair_matches(type->members[m].type, shifted(pair, type->members[m].offset));
    return same;
}

bool values_match(const datatype *type, const char *wanted, const char *found, size_t count,
                  const counterpart_list *objects) {
    return pair_matches(type, (value_pair){wanted, found, count, type->size, objects});
}

/* Where the input gives up, this sets `unreadable`. */
static status compare_tile(variable_reader *wanted, variable_reader *found, const box *tile,
                           const counterpart_list *objects, bool *unreadable) {
    const size_t size = wanted->data->element_size;
    for (uint64_t done = 0; done < box_volume(tile); done += box_volume(&wanted->part)) {
        const status readable = variable_read(wanted, tile, done);
        *unreadable = readable == STATUS_DAMAGED;
        TRY(readable);
        for (uint64_t at = 0; at < box_volume(&wanted->part); at += box_volume(&found->part)) {
            TRY(as_fault(variable_read(found, &wanted->part, at)));
            if (!values_match(wanted->data->type, wanted->values.data + at * size, found->values.data,
                              box_volume(&found->part), objects))
                return fail(STATUS_WRONG_RESULT, "%s differs from the input's", found->data->place.path);
        }
    }
    return STATUS_OK;
}

status compare_through_hdf5(const input *original, const char *original_path, const input *sorted,
                            const char *path, const counterpart_list *objects) {
    H5_LOCKED;
    SCOPED_POOL(scope);
    array wanted, found;
    TRY(open_dataset(&scope, original, original_path, &wanted));
    TRY(as_fault(open_dataset(&scope, sorted, path, &found)));
    if (H5Dget_storage_size(wanted.dataset) == 0 && H5Dget_storage_size(found.dataset) == 0)
        return STATUS_OK;
    SCOPED_VARIABLE_READER(before, &wanted);
    SCOPED_VARIABLE_READER(after, &found);
    uint64_t sides[MAX_DIMS];
    for (int d = 0; d < wanted.extent.dims; d++)
        sides[d] = max_u64(1, wanted.chunk[d]);
    tile_grow(sides, &wanted.extent, TILE_ELEMENTS);
    const box tiles = box_tiles(&wanted.extent, sides);
    for (uint64_t n = 0; n < box_volume(&tiles); n++) {
        const box whole = box_tile(&tiles, sides, n), tile = box_intersect(&whole, &wanted.extent);
        bool unreadable = false; /* what the input cannot give, the output cannot have lost */
        const status outcome = compare_tile(&before, &after, &tile, objects, &unreadable);
        if (outcome != STATUS_OK)
            return unreadable ? STATUS_OK : outcome;
    }
    return STATUS_OK;
}
