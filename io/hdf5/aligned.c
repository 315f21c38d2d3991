#include "hdf5/aligned.h"

#include "hdf5/view.h"

typedef struct aligned_reader {
    const array *shown;
    const aligned_array *source;
    chunk_space *space;
    dataset_reader read; /* or NULL */
    void *context;
} aligned_reader;

static void fill(char *data, const char *element, uint64_t count, size_t size) {
    if (element)
        copy_items(data, size, element, 0, count, size);
    else
        memset(data, 0, count * size);
}

static status look_up(const aligned_reader *how, const box *part, char *data) {
    SCOPED_BUFFER(codes);
    const aligned_array *source = how->source;
    const size_t size = how->shown->element_size, code_size = source->stored.element_size;
    TRY(buffer_reserve(&codes, box_volume(part) * code_size));
    TRY(array_read(&source->stored, part, codes.data, how->space));
    for (uint64_t i = 0, count = box_volume(part); i < count; i++) {
        const ordinal row = number_ordinal(&source->stored.type->number, codes.data + i * code_size) + 1;
        if (row < 0 || row >= source->view->table_length)
            return fail(STATUS_BAD_INPUT, "%s has a code without a category", source->view->path);
        memcpy(data + i * size, source->view->table + row * size, size);
    }
    return STATUS_OK;
}

static status apply_mask(const aligned_reader *how, const box *part, char *data) {
    SCOPED_BUFFER(mask);
    const size_t size = how->shown->element_size;
    TRY(buffer_reserve(&mask, box_volume(part)));
    TRY(array_read(&how->source->mask, part, mask.data, how->space));
    for (uint64_t i = 0, count = box_volume(part); i < count; i++)
        if (mask.data[i])
            fill(data + i * size, how->source->view->gap, 1, size);
    return STATUS_OK;
}

/* `part` has stored places, along the shown axes. */
static status read_stored(const aligned_reader *how, box part, char *data) {
    const aligned_view *view = how->source->view;
    if (!view->path) {
        fill(data, view->constant, box_volume(&part), how->shown->element_size);
        return STATUS_OK;
    }
    part.dims -= view->adds_axis;
    for (int d = 0; view->adds_axis && d < part.dims; d++) {
        part.start[d] = part.start[d + 1];
        part.count[d] = part.count[d + 1];
    }
    if (view->table)
        return look_up(how, &part, data);
    array stored = how->source->stored;
    if (how->read)
        return how->read(how->context, &stored, &part, &part, data);
    if (how->source->is_variable) { /* `shown` is from variable_leave_out, so HDF5 picks out its members */
        stored.type = how->shown->type;
        stored.direct_chunks = false;
    }
    TRY(view_read(&(array_view){.type = how->source->converted_from, .background = view->gap}, &stored,
                  how->shown, &part, &part, data, how->space));
    return view->mask ? apply_mask(how, &part, data) : STATUS_OK;
}

/* Items of the usual sizes are then moved without a call. */
static inline __attribute__((always_inline)) void scatter(char *to, const char *from,
                                                          const uint32_t *destinations, uint64_t stored,
                                                          uint64_t first, uint64_t count, size_t size) {
    for (uint64_t i = 0; i < stored; i++)
        if (destinations[i] - first < count)
            memcpy(to + (destinations[i] - first) * size, from + i * size, size);
}

/* `part` has stored places before the axis, and shown ones from there on. The wanted places may be stored
 * anywhere along it, so it is read in slabs that are not much larger than the part. */
static status read_from_axis(const aligned_reader *how, int axis, /* NOLINT(misc-no-recursion) */
                             const box *part, char *data) {
    SCOPED_BUFFER(values);
    const aligned_view *view = how->source->view;
    while (axis < part->dims && !(view->axes && view->axes[axis]))
        axis++;
    if (axis == part->dims)
        return read_stored(how, *part, data);
    const place_map *map = view->axes[axis];
    const uint64_t first = part->start[axis], count = part->count[axis],
                   outer = product(part->count, 0, axis);
    const uint64_t most = min_u64(map->count, 2 * count);
    const size_t size = product(part->count, axis + 1, part->dims) * how->shown->element_size;
    if (map->has_gaps)
        fill(data, view->gap, box_volume(part), how->shown->element_size);
    box slab = *part;
    for (uint64_t at = 0; at < map->count; at += slab.count[axis]) {
        const uint32_t *destinations = map->destinations + at;
        slab.start[axis] = at;
        slab.count[axis] = 1;
        if (*destinations - first >= count)
            continue;
        uint64_t length = min_u64(most, map->count - at);
        while (destinations[length - 1] - first >= count)
            length--;
        slab.count[axis] = length;
        TRY(buffer_reserve(&values, outer * length * size));
        TRY(read_from_axis(how, axis + 1, &slab, values.data));
        for (uint64_t row = 0; row < outer; row++) {
            char *to = data + row * count * size;
            const char *from = values.data + row * length * size;
            if (size == sizeof(float))
                scatter(to, from, destinations, length, first, count, sizeof(float));
            else if (size == sizeof(double))
                scatter(to, from, destinations, length, first, count, sizeof(double));
            else
                scatter(to, from, destinations, length, first, count, size);
        }
    }
    return STATUS_OK;
}

static status read_aligned(const array *shown, const box *part, char *data, chunk_space *space) {
    const aligned_array *source = shown->compute_context;
    return source->view->entries
               ? entries_read(shown, part, data, space)
               : read_from_axis(&(aligned_reader){shown, source, space, NULL, NULL}, 0, part, data);
}

status aligned_read_datasets(const array *from, const box *part, const box *frame, char *data,
                             dataset_reader read, void *context) {
    SCOPED_BUFFER(values);
    __attribute__((cleanup(chunk_space_free))) chunk_space space = {0};
    /* Strings of a fixed length are read as pointers too. */
    array shown = *from;
    shown.element_size = from->type->class == TYPE_STRING ? sizeof(char *) : from->element_size;
    aligned_view view = *aligned_view_of(from);
    aligned_array source = *(const aligned_array *)from->compute_context;
    view.gap = view.constant = NULL;
    source.view = &view;
    const size_t bytes = box_volume(part) * shown.element_size;
    TRY(buffer_reserve(&values, bytes));
    memset(values.data, 0, bytes);
    TRY(read_from_axis(&(aligned_reader){&shown, &source, &space, read, context}, 0, part, values.data));
    box_copy(part, shown.element_size, data, frame, values.data, part);
    return STATUS_OK;
}

/* HDF5 makes no float of a bitfield, which is how PyTables stores a boolean. */
static status as_convertible(const datatype *stored, const datatype *shown, /* NOLINT(misc-no-recursion) */
                             const datatype **taken) {
    SCOPED_POOL(scope);
    const bool is_flag = stored->class == TYPE_BITFIELD && stored->size == 1 && shown->class == TYPE_FLOAT;
    *taken = is_flag ? standard_type("uint8") : stored;
    if (stored->class != TYPE_COMPOUND || shown->class != TYPE_COMPOUND || !type_holds(stored, TYPE_BITFIELD))
        return STATUS_OK;
    type_member *members = pool_alloc(&scope, stored->member_count, sizeof *members);
    TRY_ALLOC(members);
    for (size_t m = 0; m < stored->member_count; m++) {
        members[m] = stored->members[m];
        const type_member *other = type_find_member(shown, members[m].name);
        if (other)
            TRY(as_convertible(members[m].type, other->type, &members[m].type));
    }
    return compound_type(members, stored->member_count, stored->size, taken);
}

static status open_stored(input *file, const char *path, array *data) {
    TRY(array_open_path(file, path, data));
    return array_check_readable(file, data);
}

status aligned_open(input *file, const aligned_view *view, array *shown) {
    H5_LOCKED;
    aligned_array *source = pool_alloc(file->owner, 1, sizeof *source);
    TRY_ALLOC(source);
    source->view = view;
    if (view->path)
        TRY(open_stored(file, view->path, &source->stored));
    if (view->mask)
        TRY(open_stored(file, view->mask, &source->mask));
    if (view->entries)
        TRY(open_stored(file, view->entries->indices, &source->indices));
    if (view->path && view->type)
        TRY(as_convertible(source->stored.type, view->type, &source->converted_from));
    shown->type = view->type ? view->type : source->stored.type;
    shown->element_size = shown->type->size;
    source->is_variable = type_is_variable(shown->type);
    shown->source_chunk_bytes = source->stored.source_chunk_bytes;
    shown->file = NULL;
    shown->address = NO_ADDRESS;
    shown->compute = read_aligned;
    shown->compute_context = source;
    return STATUS_OK;
}

const aligned_view *aligned_view_of(const array *data) {
    return data->compute == read_aligned ? ((const aligned_array *)data->compute_context)->view : NULL;
}

uint64_t aligned_address(const array *data) {
    const aligned_array *source = data->compute_context;
    const aligned_view *view = source->view;
    return view->path && !view->type && !view->axes && !view->entries ? source->stored.address : NO_ADDRESS;
}
