#include "hdf5/heap.h"

#include <endian.h>

/* The format demands the smallest size. HDF5 reads a collection whole, and makes its own no larger than the
 * usual one, whose objects are always few enough for their 16-bit numbers. */
enum {
    DESCRIPTOR = 16,
    HEADER = 16,
    ALIGNMENT = 8,
    SMALLEST_COLLECTION = 4 << 10,
    USUAL_COLLECTION = 64 << 10
};

/* NOLINTNEXTLINE(misc-no-recursion) */
status stored_form_describe(pool *owner, const datatype *type, stored_form *form) {
    *form = (stored_form){.type = type, .size = type->size};
    if (!type->has_pointers)
        return STATUS_OK;
    if (type->class != TYPE_COMPOUND) {
        TRY_ALLOC(form->parts = pool_alloc(owner, 1, sizeof *form->parts));
        TRY(type->class == TYPE_STRING ? STATUS_OK : stored_form_describe(owner, type->item, form->parts));
        form->size = type->class == TYPE_ARRAY ? box_volume(&type->sides) * form->parts->size : DESCRIPTOR;
        return STATUS_OK;
    }
    TRY_ALLOC(form->parts = pool_alloc(owner, type->member_count, sizeof *form->parts));
    for (size_t m = 0; m < type->member_count; m++) {
        TRY(stored_form_describe(owner, type->members[m].type, &form->parts[m]));
        form->parts[m].offset = type->members[m].offset;
    }
    for (size_t m = 0; m < type->member_count; m++) {
        const size_t growth = form->parts[m].size - type->members[m].type->size;
        form->size += growth;
        for (size_t other = 0; growth && other < type->member_count; other++)
            form->parts[other].offset += type->members[other].offset > type->members[m].offset ? growth : 0;
    }
    return STATUS_OK;
}

status heap_examine_file(const input *file, bool *is_usual, uint64_t *base) {
    H5_LOCKED;
    size_t address_size, length_size;
    hsize_t user_block;
    H5_SCOPED creation = H5Fget_create_plist(file->id);
    H5_READ(H5Pget_sizes(creation, &address_size, &length_size), file->path);
    H5_READ(H5Pget_userblock(creation, &user_block), file->path);
    *is_usual = address_size == sizeof(uint64_t) && length_size == sizeof(uint64_t);
    *base = user_block;
    return STATUS_OK;
}

typedef struct heap_builder {
    char *bytes; /* NULL while it only measures */
    uint64_t address;
    size_t size, begin; /* the latter of the open collection */
    uint32_t objects;   /* in that one */
} heap_builder;

static void store_header(char *to, uint64_t first_word, uint64_t size) {
    memcpy(to, (uint64_t[]){htole64(first_word), htole64(size)}, HEADER);
}

/* Object 0 is the free space, whose size includes its header. Some readers stop only there. */
static void close_collection(heap_builder *heap) {
    if (heap->objects == 0)
        return;
    const size_t end = max_u64(heap->size + HEADER, heap->begin + SMALLEST_COLLECTION);
    if (heap->bytes) {
        memset(heap->bytes + heap->size, 0, end - heap->size);
        store_header(heap->bytes + heap->size, 0, end - heap->size);
        store_header(heap->bytes + heap->begin, 0, end - heap->begin);
        memcpy(heap->bytes + heap->begin, (char[]){'G', 'C', 'O', 'L', 1}, 5); /* 1 is its version */
    }
    heap->size = heap->begin = end;
    heap->objects = 0;
}

/* Gives the place of the object's bytes, which are zeros so far. */
static char *add_object(heap_builder *heap, size_t length, size_t size, char *descriptor) {
    const size_t room = HEADER + round_up(size, ALIGNMENT), used = heap->size - heap->begin;
    if (used >= SMALLEST_COLLECTION && used + room + HEADER > USUAL_COLLECTION)
        close_collection(heap);
    const size_t at = heap->size + (heap->objects++ == 0 ? HEADER : 0);
    heap->size = at + room;
    if (!heap->bytes || !descriptor)
        return NULL;
    descriptor = mempcpy(descriptor, &(uint32_t){htole32((uint32_t)length)}, sizeof(uint32_t));
    descriptor = mempcpy(descriptor, &(uint64_t){htole64(heap->address + heap->begin)}, sizeof(uint64_t));
    memcpy(descriptor, &(uint32_t){htole32(heap->objects)}, sizeof(uint32_t));
    memset(heap->bytes + at, 0, room);
    store_header(heap->bytes + at, heap->objects, size);
    return heap->bytes + at + HEADER;
}

static char *advance(char *place, size_t bytes) {
    return place ? place + bytes : NULL;
}

/* All that the items point to begins at `next`, and ends at the result. NOLINTNEXTLINE(misc-no-recursion) */
static const char *store_items(heap_builder *heap, const stored_form *form, const char *items, size_t count,
                               const char *next, char *to) {
    const datatype *type = form->type;
    if (!type->has_pointers && to)
        memcpy(to, items, count * type->size);
    for (; type->has_pointers && count-- > 0; items += type->size, to = advance(to, form->size)) {
        size_t length; /* of a string, with its NUL, or of a sequence */
        memcpy(&length, items, sizeof length);
        if (type->class == TYPE_STRING && length > 0) {
            char *text = add_object(heap, length - 1, length - 1, to);
            if (text)
                memcpy(text, next, length - 1);
            next += length;
        } else if (type->class == TYPE_SEQUENCE && length > 0) {
            char *values = add_object(heap, length, length * form->parts->size, to);
            next = store_items(heap, form->parts, next, length, next + length * type->item->size, values);
        } else if (type->class == TYPE_ARRAY) {
            next = store_items(heap, form->parts, items, box_volume(&type->sides), next, to);
        }
        for (size_t m = 0; m < type->member_count; m++)
            next = store_items(heap, &form->parts[m], items + type->members[m].offset, 1, next,
                               advance(to, form->parts[m].offset));
    }
    return next;
}

size_t heap_build(const stored_form *form, const char *packed, uint64_t count, uint64_t address,
                  char *collections, char *elements) {
    heap_builder heap = {.address = address};
    heap.bytes = collections;
    if (elements)
        memset(elements, 0, count * form->size);
    for (; count-- > 0; elements = advance(elements, form->size))
        packed = store_items(&heap, form, packed, 1, packed + form->type->size, elements);
    close_collection(&heap);
    return heap.size;
}
