#include "hdf5/repack_dataset.h"

#include "hdf5/variable.h"

enum { ELEMENTS_AT_ONCE = 1 << 12 };

status repack_copy_fill_value(const array *from, hid_t old, hid_t creation) {
    const char *path = from->place.path;
    H5D_fill_value_t kind;
    H5_READ(H5Pfill_value_defined(old, &kind), path);
    if (kind == H5D_FILL_VALUE_UNDEFINED)
        H5_WRITE(H5Pset_fill_value(creation, h5_type(from->type), NULL), path);
    if (kind != H5D_FILL_VALUE_USER_DEFINED)
        return STATUS_OK;
    if (type_holds(from->type, TYPE_REFERENCE))
        return fail(STATUS_BAD_INPUT, "the fill value of %s is a reference", path);
    SCOPED_BUFFER(fill);
    TRY(buffer_reserve(&fill, from->element_size));
    memset(fill.data, 0, from->element_size);
    H5_SCOPED type = h5_new_type(from->type);
    H5_SCOPED one = H5Screate(H5S_SCALAR);
    H5_READ(H5Pget_fill_value(old, type, fill.data), path);
    const status outcome =
        H5Pset_fill_value(creation, type, fill.data) < 0 ? h5_fail(H5_WRITING, "write", path) : STATUS_OK;
    H5Dvlen_reclaim(type, one, H5P_DEFAULT, fill.data);
    return outcome;
}

static status copy_layout(const array *from, hid_t old, hid_t creation) {
    const char *path = from->place.path;
    if (from->storage == STORAGE_VIRTUAL || from->storage == STORAGE_EXTERNAL)
        return fail(STATUS_BAD_INPUT, "%s keeps references or variable-length data in other files", path);
    H5_WRITE(H5Pset_layout(creation, H5Pget_layout(old)), path);
    if (from->storage != STORAGE_CHUNKED)
        return STATUS_OK;
    hsize_t chunk[MAX_DIMS];
    H5_WRITE(H5Pset_chunk(creation, H5Pget_chunk(old, MAX_DIMS, chunk), chunk), path);
    for (size_t i = 0; i < from->filters.count; i++) {
        const filter *coder = &from->filters.items[i];
        H5_WRITE(H5Pset_filter(creation, coder->id, coder->flags & H5Z_FLAG_OPTIONAL, coder->value_count,
                               coder->values),
                 path);
    }
    return STATUS_OK;
}

/* The old property list cannot be used, since it may name shared messages of the old file. */
status repack_create_dataset(const array *from, hid_t file, hid_t type, hid_t *dataset) {
    const char *path = from->place.path;
    H5_SCOPED old = H5Dget_create_plist(from->dataset);
    H5_SCOPED creation = H5Pcreate(H5P_DATASET_CREATE);
    H5D_alloc_time_t allocation_time;
    H5D_fill_time_t fill_time;
    TRY(h5_copy_object_settings(old, creation, path));
    TRY(copy_layout(from, old, creation));
    TRY(repack_copy_fill_value(from, old, creation));
    H5_READ(H5Pget_alloc_time(old, &allocation_time), path);
    H5_READ(H5Pget_fill_time(old, &fill_time), path);
    H5_WRITE(H5Pset_alloc_time(creation, allocation_time), path);
    H5_WRITE(H5Pset_fill_time(creation, fill_time), path);
    H5_SCOPED old_space = H5Dget_space(from->dataset);
    H5_SCOPED space = h5_copy_space(old_space);
    H5_TRY(H5_WRITING, *dataset = H5Dcreate_anon(file, type, space, creation, H5P_DEFAULT), "copy", path);
    return STATUS_OK;
}

static status copy_part(variable_reader *reader, const box *part, hid_t dataset, reference_map *references) {
    const array *from = reader->data;
    for (uint64_t done = 0; done < box_volume(part); done += box_volume(&reader->part)) {
        TRY(variable_read(reader, part, done));
        if (references)
            TRY(references_translate(references, from->type, reader->values.data, box_volume(&reader->part)));
        H5_SCOPED in_file = h5_select(&from->extent, &reader->part);
        H5_SCOPED in_memory = h5_select(&reader->part, &reader->part);
        H5_TRY(H5_WRITING,
               H5Dwrite(dataset, h5_type(from->type), in_memory, in_file, H5P_DEFAULT, reader->values.data),
               "copy", from->place.path);
    }
    return STATUS_OK;
}

static status is_written(const array *from, const box *tile, bool *written) {
    hsize_t corner[MAX_DIMS], size = 1;
    for (int d = 0; d < tile->dims; d++)
        corner[d] = tile->start[d];
    *written = from->storage != STORAGE_CHUNKED ||
               (H5Dget_chunk_storage_size(from->dataset, corner, &size) >= 0 && size > 0);
    return *written || size == 0 ? STATUS_OK : h5_tolerate_failure(from->place.path);
}

status repack_copy_elements(const array *from, hid_t dataset, reference_map *references) {
    SCOPED_VARIABLE_READER(reader, from);
    H5D_space_status_t allocation;
    H5_READ(H5Dget_space_status(from->dataset, &allocation), from->place.path);
    H5_SCOPED space = H5Dget_space(from->dataset);
    if (allocation == H5D_SPACE_STATUS_NOT_ALLOCATED || H5Sget_simple_extent_npoints(space) == 0)
        return STATUS_OK;
    uint64_t tile[MAX_DIMS];
    for (int d = 0; d < from->extent.dims; d++)
        tile[d] = max_u64(1, from->chunk[d]);
    if (from->storage != STORAGE_CHUNKED)
        tile_grow(tile, &from->extent, ELEMENTS_AT_ONCE);
    const box tiles = box_tiles(&from->extent, tile);
    for (uint64_t n = 0; n < box_volume(&tiles); n++) {
        const box whole = box_tile(&tiles, tile, n), part = box_intersect(&whole, &from->extent);
        bool written;
        TRY(stop_check());
        TRY(is_written(from, &whole, &written));
        if (written)
            TRY(copy_part(&reader, &part, dataset, references));
    }
    return STATUS_OK;
}
