/* Slices of an array, and the arithmetic of offsets that are cut or joined. */
#include "hdf5/joined.h"

status array_retype(pool *owner, const datatype *type, array *layout) {
    const filter_list old = layout->filters;
    layout->type = type;
    layout->element_size = type->size;
    layout->fill = NULL;
    return filter_list_adapt(owner, &old, true, layout->element_size, array_chunk_bytes(layout),
                             &layout->filters);
}

status offsets_format(const array *offsets, number_format *format) {
    *format = offsets->type->number;
    if (!offsets->type->is_number || format->kind == NUMBER_FLOAT)
        return fail(STATUS_BAD_INPUT, "the offsets %s are not integers", offsets->place.path);
    return STATUS_OK;
}

status offsets_make_room(pool *owner, uint64_t last, array *layout) {
    number_format format;
    TRY(offsets_format(layout, &format));
    return number_fit(&format, &(long double){last}) ? STATUS_OK
                                                     : array_retype(owner, standard_type("int64"), layout);
}

status offsets_shift(const char *path, const number_format *from, const char *values, uint64_t count,
                     int64_t shift, const number_format *to, char *shifted) {
    memset(shifted, 0, count * to->size);
    for (uint64_t i = 0; i < count; i++) {
        long double end = number_load(from, values + i * from->size) + shift;
        if (!number_fit(to, &end))
            return fail(STATUS_BAD_INPUT, "the offsets %s are negative or pass their last entry", path);
        number_store(to, end, shifted + i * to->size);
    }
    return STATUS_OK;
}

status offsets_read_shifted(const array *from, const box *part, int64_t shift, const array *as, char *data,
                            chunk_space *space) {
    SCOPED_BUFFER(stored);
    number_format stored_format, format;
    TRY(offsets_format(from, &stored_format));
    TRY(offsets_format(as, &format));
    TRY(buffer_reserve(&stored, box_volume(part) * from->element_size));
    TRY(array_read(from, part, stored.data, space));
    return offsets_shift(as->place.path, &stored_format, stored.data, box_volume(part), shift, &format, data);
}

typedef struct slice_source {
    const array *whole;
    int axis;
    uint64_t start;
} slice_source;

static box in_whole(const slice_source *source, const box *wanted) {
    box part = *wanted;
    part.start[source->axis] += source->start;
    return part;
}

static status read_slice(const array *slice, const box *wanted, char *data, chunk_space *space) {
    const slice_source *source = slice->compute_context;
    const box part = in_whole(source, wanted);
    return array_read(source->whole, &part, data, space);
}

status array_slice(pool *owner, const array *whole, int axis, uint64_t start, uint64_t length, array *slice) {
    slice_source *source = pool_alloc(owner, 1, sizeof *source);
    TRY_ALLOC(source);
    *source = (slice_source){whole, axis, start};
    *slice = array_as_bytes(whole, NULL, NO_ADDRESS);
    slice->extent.count[axis] = length;
    slice->compute = read_slice;
    slice->compute_context = source;
    return STATUS_OK;
}

status array_read_datasets(const array *from, const box *wanted, char *data, dataset_reader read,
                           void *context) { /* NOLINT(misc-no-recursion) */
    if (!from->compute)
        return read(context, from, wanted, wanted, data);
    if (aligned_view_of(from))
        return aligned_read_datasets(from, wanted, wanted, data, read, context);
    if (from->compute != read_slice)
        return joined_read_datasets(from, wanted, data, read, context);
    const slice_source *source = from->compute_context;
    const box part = in_whole(source, wanted);
    return array_read_datasets(source->whole, &part, data, read, context);
}
