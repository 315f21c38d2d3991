#include "hdf5/variable.h"

#include <stdalign.h>

#include "base/stage.h"
#include "hdf5/joined.h"

enum { USUAL_BLOCK = 1 << 14, FIRST_ARENA = 1 << 20, USUAL_ARENA = 4 << 20 };

/* A block is whole chunks if it can be, since each call decodes or encodes every chunk that it touches. */
static uint64_t block_elements(const array *data, uint64_t memory) {
    const uint64_t slab = product(data->extent.count, 1, data->extent.dims) *
                          (data->storage == STORAGE_CHUNKED ? data->chunk[0] : 1);
    const uint64_t fitting = max_u64(1, memory / 4 / data->element_size);
    return min_u64(fitting, round_up(USUAL_BLOCK, max_u64(1, slab)));
}

static void *arena_take(size_t size, void *context) {
    variable_arena *from = context;
    from->full |= size > from->space.capacity - from->used;
    if (from->full)
        return NULL;
    char *taken = from->space.data + from->used;
    from->used = min_u64(from->space.capacity, round_up(from->used + size, alignof(hvl_t)));
    return taken;
}

static void arena_ignore(void *memory, void *context) {
    (void)memory, (void)context;
}

static hid_t arena_transfer(variable_arena *space) {
    const hid_t transfer = H5Pcreate(H5P_DATASET_XFER);
    H5Pset_vlen_mem_manager(transfer, arena_take, space, arena_ignore, NULL);
    return transfer;
}

/* Leaves space->full set if the block did not fit. */
static status read_part(variable_arena *space, const array *data, const box *part, const box *frame,
                        char *values) {
    H5_SCOPED transfer = arena_transfer(space);
    H5_SCOPED in_file = h5_select(&data->extent, part);
    H5_SCOPED in_memory = h5_select(frame, part);
    if (H5Dread(data->dataset, h5_type(data->type), in_memory, in_file, transfer, values) < 0 && !space->full)
        return h5_fail(H5_READING, "read", data->place.path);
    return STATUS_OK;
}

status variable_pack_fill(const array *data, buffer *packed, size_t *size) {
    H5_LOCKED;
    SCOPED_POOL(scope);
    H5D_fill_value_t kind;
    char *value = pool_alloc(&scope, 1, data->element_size);
    TRY_ALLOC(value);
    TRY(variable_check(data));
    H5_SCOPED creation = H5Dget_create_plist(data->dataset);
    H5_SCOPED copy = h5_new_type(data->type);
    H5_SCOPED one = H5Screate(H5S_SCALAR);
    H5_READ(H5Pfill_value_defined(creation, &kind), data->place.path);
    if (kind == H5D_FILL_VALUE_USER_DEFINED)
        H5_READ(H5Pget_fill_value(creation, copy, value), data->place.path);
    *size = 0;
    const status outcome = variable_pack(data->type, &(move_list){0}, value, packed, size);
    H5Dvlen_reclaim(copy, one, H5P_DEFAULT, value);
    return outcome;
}

/* Copies the dataset's fill value into the arena. It gives NULL if that is full. */
static status load_fill_value(variable_arena *space, const array *data, char **fill) {
    SCOPED_BUFFER(packed);
    size_t size;
    TRY(variable_pack_fill(data, &packed, &size));
    *fill = arena_take(size, space);
    if (*fill)
        variable_unpack(data->type, memcpy(*fill, packed.data, size));
    return STATUS_OK;
}

static bool is_written(const array *data, const box *chunk) {
    hsize_t corner[MAX_DIMS], size = 0;
    for (int d = 0; d < chunk->dims; d++)
        corner[d] = chunk->start[d];
    if (H5Dget_chunk_storage_size(data->dataset, corner, &size) >= 0)
        return size > 0;
    /* That call fails for some unwritten chunks, but also for damage. This slower one tells them apart. */
    haddr_t address = 0;
    return H5Dget_chunk_info_by_coord(data->dataset, corner, NULL, &address, &size) < 0 ||
           address != HADDR_UNDEF;
}

/* One of the datasets behind an array of variable-length strings may have strings of a fixed length. */
static status read_fixed_strings(variable_reader *reader, const array *data, const box *part,
                                 const box *frame, char *values) {
    SCOPED_BUFFER(stored);
    const size_t size = data->element_size;
    TRY(buffer_reserve(&stored, box_volume(part) * size));
    TRY(array_read(data, part, stored.data, &reader->chunks));
    line_walk walk;
    line_walk_start(&walk, part, part, frame);
    while (line_walk_next(&walk))
        for (uint64_t i = 0; i < walk.length; i++) {
            size_t length;
            const char *text =
                string_load(data->type, false, stored.data + (walk.offset[0] + i) * size, &length);
            char *copy = arena_take(length + 1, &reader->heap);
            if (!copy)
                return STATUS_OK;
            *(char *)mempcpy(copy, text, length) = '\0';
            memcpy(values + (walk.offset[1] + i) * sizeof copy, (const void *)&copy, sizeof copy);
        }
    return STATUS_OK;
}

/* To read an unwritten chunk, HDF5 stores the fill value in the file's heap, which fails in a file that is
 * open only for reading. netCDF's strings all have a fill value. */
static status read_dataset(void *context, const array *data, const box *part, const box *frame,
                           char *values) {
    H5_LOCKED;
    variable_reader *reader = context;
    variable_arena *space = &reader->heap;
    if (type_is_variable_string(reader->data->type) && !type_is_variable(data->type))
        return read_fixed_strings(reader, data, part, frame, values);
    H5D_fill_value_t kind;
    H5_SCOPED creation = H5Dget_create_plist(data->dataset);
    H5_READ(H5Pfill_value_defined(creation, &kind), data->place.path);
    if (data->storage != STORAGE_CHUNKED || kind != H5D_FILL_VALUE_USER_DEFINED || !data->type->has_pointers)
        return read_part(space, data, part, frame, values);
    const box tiles = box_tiles(part, data->chunk);
    char *fill = NULL;
    for (uint64_t n = 0; n < box_volume(&tiles) && !space->full; n++) {
        const box chunk = box_tile(&tiles, data->chunk, n), wanted = box_intersect(&chunk, part);
        if (is_written(data, &chunk)) {
            TRY(read_part(space, data, &wanted, frame, values));
            continue;
        }
        if (!fill)
            TRY(load_fill_value(space, data, &fill));
        line_walk walk;
        line_walk_start(&walk, &wanted, frame, frame);
        while (fill && line_walk_next(&walk))
            copy_items(values + walk.offset[0] * data->element_size, data->element_size, fill, 0, walk.length,
                       data->element_size);
    }
    return STATUS_OK;
}

/* The references that HDF5 1.12 added own memory outside the arena. */
static void release_block(variable_reader *reader) {
    H5_LOCKED;
    if (!reader->values.data || !type_holds(reader->data->type, TYPE_REFERENCE))
        return;
    H5_SCOPED transfer = arena_transfer(&reader->heap);
    H5_SCOPED in_memory = h5_select(&reader->part, &reader->part);
    H5Dvlen_reclaim(h5_type(reader->data->type), in_memory, transfer, reader->values.data);
}

static status read_block(variable_reader *reader, const box *part) {
    IN_STAGE(STAGE_READ);
    const array *data = reader->data;
    const size_t bytes = box_volume(part) * data->element_size;
    TRY(stop_check());
    release_block(reader);
    if (bytes > reader->values.capacity)
        buffer_free(&reader->values);
    TRY(buffer_reserve(&reader->values, bytes));
    reader->part = *part;
    reader->heap.used = 0;
    reader->heap.full = false;
    if (!type_is_variable(data->type) && part->dims > 0)
        return array_read(data, part, reader->values.data, &reader->chunks);
    memset(reader->values.data, 0, bytes);
    return array_read_datasets(data, part, reader->values.data, read_dataset, reader);
}

status variable_read(variable_reader *reader, const box *within, uint64_t first) {
    variable_arena *heap = &reader->heap;
    /* Each block decodes its chunks anew, so it must hold much more than their bytes. */
    const uint64_t memory =
        reader->memory ? reader->memory : max_u64(USUAL_ARENA, 8 * array_chunk_bytes(reader->data));
    const uint64_t most = block_elements(reader->data, memory);
    TRY(buffer_reserve(&heap->space, min_u64(memory, FIRST_ARENA)));
    for (uint64_t block = reader->block ? reader->block : most;;) {
        const uint64_t end = reader->end ? reader->end : box_volume(within);
        const box part = box_of_range(within, first, min_u64(block, end - first));
        const status outcome = read_block(reader, &part);
        reader->block = heap->used < memory / 4 ? min_u64(most, 2 * block) : block;
        if (outcome != STATUS_OK || !heap->full)
            return outcome;
        const uint64_t capacity = heap->space.capacity;
        if (capacity >= memory && box_volume(&part) > 1) {
            block = box_volume(&part) / 2;
        } else if (capacity >= memory && reader->memory) {
            return fail(STATUS_BAD_INPUT, "an element of %s is too large", reader->data->place.path);
        } else {
            buffer_free(&heap->space);
            TRY(buffer_reserve(&heap->space,
                               capacity < memory ? min_u64(memory, 8 * capacity) : 2 * capacity));
        }
    }
}

void variable_reader_free(variable_reader *reader) {
    release_block(reader);
    buffer_free(&reader->values);
    buffer_free(&reader->heap.space);
    chunk_space_free(&reader->chunks);
}

status variable_scan(const array *data, variable_visitor visit, void *context) {
    SCOPED_VARIABLE_READER(reader, data);
    for (uint64_t element = 0, total = box_volume(&data->extent); element < total;) {
        TRY(variable_read(&reader, &data->extent, element));
        for (uint64_t i = 0, count = box_volume(&reader.part); i < count; i++)
            TRY(visit(context, element++, reader.values.data + i * data->element_size));
    }
    return STATUS_OK;
}

status variable_append(buffer *packed, size_t *size, const void *bytes, size_t count) {
    if (*size + count > packed->capacity)
        TRY(buffer_reserve(packed, *size + count + *size / 2));
    if (count > 0)
        memcpy(packed->data + *size, bytes, count);
    *size += count;
    return STATUS_OK;
}

/* NOLINTBEGIN(misc-no-recursion) */
static status pack_items(const datatype *type, const move_list *moves, const char *values, size_t count,
                         buffer *packed, size_t *size);

/* `value` is as HDF5 gave it, and `at` is the offset of its packed copy, which is zeros so far. */
static status pack_part(const datatype *type, const move_list *moves, const char *value, size_t at,
                        buffer *packed, size_t *size) {
    if (type->class == TYPE_COMPOUND) {
        for (const type_member *member = type->members; member < type->members + type->member_count; member++)
            TRY(pack_part(member->type, moves, value + member->offset, at + member->offset, packed, size));
    } else if (!type_is_variable(type)) {
        memcpy(packed->data + at, value, type->size);
    } else if (type->class == TYPE_ARRAY) {
        for (size_t offset = 0; offset < type->size; offset += type->item->size)
            TRY(pack_part(type->item, moves, value + offset, at + offset, packed, size));
    } else if (type->class == TYPE_REFERENCE) {
        hobj_ref_t address;
        memcpy(&address, value, sizeof address);
        const move *moved = move_find(moves, address);
        memcpy(packed->data + at, moved ? &moved->to : &address, sizeof address);
    } else if (type->class == TYPE_STRING) {
        const char *text;
        memcpy((void *)&text, value, sizeof text);
        const size_t length = text ? strlen(text) + 1 : 0;
        memcpy(packed->data + at, &length, sizeof length);
        return variable_append(packed, size, text, length);
    } else {
        hvl_t sequence;
        memcpy(&sequence, value, sizeof sequence);
        memcpy(packed->data + at, &sequence.len, sizeof sequence.len);
        return pack_items(type->item, moves, sequence.p, sequence.len, packed, size);
    }
    return STATUS_OK;
}

static status pack_items(const datatype *type, const move_list *moves, const char *values, size_t count,
                         buffer *packed, size_t *size) {
    const size_t start = *size, bytes = count * type->size;
    TRY(variable_append(packed, size, values, bytes));
    if (!type_is_variable(type) || count == 0)
        return STATUS_OK;
    memset(packed->data + start, 0, bytes);
    for (size_t offset = 0; offset < bytes; offset += type->size)
        TRY(pack_part(type, moves, values + offset, start + offset, packed, size));
    return STATUS_OK;
}

status variable_pack(const datatype *type, const move_list *moves, const char *value, buffer *packed,
                     size_t *size) {
    return pack_items(type, moves, value, 1, packed, size);
}

/* Turns the lengths back into pointers, in place. All that they point to begins at `next`, and ends at the
 * result. */
static char *unpack_items(const datatype *type, char *items, size_t count, char *next) {
    for (char *value = items; type->has_pointers && count-- > 0; value += type->size) {
        size_t length; /* it is also the first member of an hvl_t */
        memcpy(&length, value, sizeof length);
        char *pointer = length ? next : NULL;
        if (type->class == TYPE_STRING) {
            memcpy(value, (void *)&pointer, sizeof pointer);
            next += length;
        } else if (type->class == TYPE_SEQUENCE) {
            memcpy(value, &(hvl_t){length, pointer}, sizeof(hvl_t));
            next = unpack_items(type->item, next, length, next + length * type->item->size);
        } else if (type->class == TYPE_ARRAY) {
            next = unpack_items(type->item, value, box_volume(&type->sides), next);
        }
        for (size_t m = 0; m < type->member_count; m++)
            next = unpack_items(type->members[m].type, value + type->members[m].offset, 1, next);
    }
    return next;
}

char *variable_unpack(const datatype *type, char *packed) {
    return unpack_items(type, packed, 1, packed + type->size);
}

static bool has_other_references(const datatype *type) {
    bool has = type->class == TYPE_REFERENCE ? type->reference != REFERS_TO_OBJECT
                                             : type->item && has_other_references(type->item);
    for (size_t m = 0; type->class == TYPE_COMPOUND && m < type->member_count; m++)
        has |= has_other_references(type->members[m].type);
    return has;
}

/* Gives NULL if nothing is left of the type. */
static status fixed_part(const datatype *type, const datatype **fixed) {
    SCOPED_POOL(scope);
    const bool is_variable = type_is_variable(type);
    *fixed = is_variable ? NULL : type;
    if (!is_variable || type->class != TYPE_COMPOUND)
        return STATUS_OK;
    type_member *kept = pool_alloc(&scope, type->member_count, sizeof *kept);
    size_t count = 0;
    TRY_ALLOC(kept);
    for (size_t m = 0; m < type->member_count; m++) {
        kept[count] = type->members[m];
        TRY(fixed_part(type->members[m].type, &kept[count].type));
        count += kept[count].type != NULL;
    }
    return count ? compound_type(kept, count, type->size, fixed) : STATUS_OK;
}
/* NOLINTEND(misc-no-recursion) */

status variable_check(const array *data) {
    if (has_other_references(data->type))
        return fail(STATUS_BAD_INPUT,
                    "%s cannot move: it holds references to regions, or of the kind that HDF5 1.12 added; "
                    "--leave keeps it as it is",
                    data->place.path);
    return STATUS_OK;
}

status variable_leave_out(const array *data, array *fixed) {
    *fixed = *data;
    fixed->address = NO_ADDRESS;
    fixed->direct_chunks = false;
    fixed->fill = NULL;
    return fixed_part(fixed->type, &fixed->type);
}

status variable_flush(variable_writer *writer) {
    IN_STAGE(STAGE_WRITE);
    const array *to = writer->to;
    const size_t size = to->element_size;
    TRY(stop_check());
    TRY(buffer_reserve(&writer->values, writer->waiting * size));
    char *next = writer->packed.data;
    for (uint64_t i = 0; i < writer->waiting; i++) {
        char *element = next;
        next = variable_unpack(to->type, element);
        memcpy(writer->values.data + i * size, element, size);
    }
    H5_LOCKED;
    for (const char *values = writer->values.data; writer->waiting > 0;) {
        const box part = box_of_range(&to->extent, writer->written, writer->waiting);
        H5_SCOPED in_file = h5_select(&to->extent, &part);
        H5_SCOPED in_memory = h5_select(&part, &part);
        H5_WRITE(H5Dwrite(to->dataset, h5_type(to->type), in_memory, in_file, H5P_DEFAULT, values),
                 to->place.path);
        values += box_volume(&part) * size;
        writer->written += box_volume(&part);
        writer->waiting -= box_volume(&part);
    }
    writer->packed_size = 0;
    return STATUS_OK;
}

status variable_write(variable_writer *writer, const char *packed, size_t size) {
    TRY(variable_append(&writer->packed, &writer->packed_size, packed, size));
    writer->waiting++;
    const bool block_ends =
        (writer->written + writer->waiting) % block_elements(writer->to, writer->memory) == 0;
    return block_ends || writer->packed_size > writer->memory / 2 ? variable_flush(writer) : STATUS_OK;
}

void variable_writer_free(variable_writer *writer) {
    buffer_free(&writer->packed);
    buffer_free(&writer->values);
}
