#include "array/array.h"

uint64_t array_next_chunk(const array *data, int axis, uint64_t place) {
    if (!array_has_seams(data, axis))
        return round_up(place, data->chunk[axis]);
    const array_seams *seams = data->seams;
    const size_t file = find_stretch(seams->bounds, seams->count, place);
    const uint64_t start = seams->bounds[file];
    return min_u64(start + round_up(place - start, seams->chunks[file]), seams->bounds[file + 1]);
}

uint64_t array_bytes(const array *data) {
    return product((uint64_t[]){box_volume(&data->extent), data->element_size}, 0, 2);
}

uint64_t array_chunk_bytes(const array *data) {
    if (data->storage != STORAGE_CHUNKED)
        return 0;
    return product(data->chunk, 0, data->extent.dims) * data->element_size;
}

void array_resize(array *layout, int axis, uint64_t length) {
    if (length == layout->extent.count[axis])
        return;
    if (layout->max_sides[axis] == layout->extent.count[axis] || layout->max_sides[axis] < length)
        layout->max_sides[axis] = length;
    layout->extent.count[axis] = length;
    layout->chunk[axis] = max_u64(1, min_u64(layout->chunk[axis], length));
}

const char *storage_name(storage_kind storage) {
    static const char *const names[] = {"contiguous", "chunked", "compact", "virtual", "external"};
    return names[storage];
}

array array_as_bytes(const array *like, raw_file *file, uint64_t address) {
    return (array){.place = like->place,
                   .type = like->type,
                   .element_size = like->element_size,
                   .extent = like->extent,
                   .storage = STORAGE_CONTIGUOUS,
                   .file = file,
                   .address = address};
}
