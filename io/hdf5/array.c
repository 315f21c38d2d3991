#include "hdf5/array.h"

#include "hdf5/draft.h"

static status describe_shape(array *data) {
    hsize_t sides[MAX_DIMS], max_sides[MAX_DIMS];
    H5_SCOPED space = H5Dget_space(data->dataset);
    H5_READ(space, data->place.path);
    H5_READ(data->extent.dims = H5Sget_simple_extent_dims(space, sides, max_sides), data->place.path);
    for (int d = 0; d < data->extent.dims; d++) {
        if (sides[d] > max_sides[d])
            return fail(STATUS_DAMAGED, "%s is damaged: it is larger than its own greatest size",
                        data->place.path);
        data->extent.count[d] = sides[d];
        data->max_sides[d] = max_sides[d];
    }
    return STATUS_OK;
}

static status describe_chunks(pool *owner, hid_t creation, array *data) {
    hsize_t chunk[MAX_DIMS] = {0};
    unsigned options = 0;
    H5_READ(H5Pget_chunk(creation, MAX_DIMS, chunk), data->place.path);
    H5_READ(H5Pget_chunk_opts(creation, &options), data->place.path);
    for (int d = 0; d < data->extent.dims; d++) {
        if (chunk[d] == 0)
            return fail(STATUS_DAMAGED, "%s has chunks with a side of 0", data->place.path);
        data->chunk[d] = chunk[d];
    }
    TRY(filter_list_read(owner, creation, data->place.path, &data->filters));
    data->direct_chunks =
        filter_list_is_ours(&data->filters) && !(options & H5D_CHUNK_DONT_FILTER_PARTIAL_CHUNKS);
    return STATUS_OK;
}

static status describe_fill(pool *owner, hid_t creation, array *data) {
    H5D_fill_value_t kind;
    if (H5Pfill_value_defined(creation, &kind) < 0 || kind != H5D_FILL_VALUE_USER_DEFINED ||
        data->type->has_pointers)
        return STATUS_OK;
    char *fill = pool_alloc(owner, 1, data->element_size);
    TRY_ALLOC(fill);
    /* This fails on files from HDF5 1.4, which then fill with zeros. */
    data->fill = H5Pget_fill_value(creation, h5_type(data->type), fill) < 0 ? NULL : fill;
    return STATUS_OK;
}

static status describe(pool *owner, raw_file *file, hid_t creation, array *data) {
    const char *path = data->place.path;
    H5_READ(creation, path);
    TRY(type_adopt(H5Dget_type(data->dataset), path, &data->type));
    data->element_size = data->type->size;
    data->kind = &dataset_kind;
    data->file = file;
    data->address = NO_ADDRESS;
    TRY(describe_shape(data));
    TRY(describe_fill(owner, creation, data));
    const H5D_layout_t layout = H5Pget_layout(creation);
    if (layout == H5D_CHUNKED) {
        data->storage = STORAGE_CHUNKED;
        return describe_chunks(owner, creation, data);
    }
    if (layout != H5D_CONTIGUOUS)
        data->storage = layout == H5D_COMPACT ? STORAGE_COMPACT : STORAGE_VIRTUAL;
    else
        data->storage = H5Pget_external_count(creation) > 0 ? STORAGE_EXTERNAL : STORAGE_CONTIGUOUS;
    /* Behind a user block, H5Dget_offset gives a plausible address even for unallocated data. */
    const uint64_t bytes = array_bytes(data);
    if (file && data->storage == STORAGE_CONTIGUOUS && bytes > 0 && !data->type->has_pointers &&
        H5Dget_storage_size(data->dataset) >= bytes)
        data->address = H5Dget_offset(data->dataset);
    return STATUS_OK;
}

status array_describe(pool *owner, raw_file *file, array *data) {
    H5_LOCKED;
    H5_SCOPED creation = H5Dget_create_plist(data->dataset);
    return describe(owner, file, creation, data);
}

status array_open(input *file, const location *place, array *opened) {
    H5_LOCKED;
    for (size_t i = 0; i < file->substitute_count; i++) {
        if (location_same(&file->substitutes[i].place, place)) {
            *opened = file->substitutes[i];
            opened->place = *place;
            return STATUS_OK;
        }
    }
    *opened = (array){.place = *place};
    H5_SCOPED creation = H5I_INVALID_HID;
    H5_READ(opened->dataset = h5_open_with_creation(file->id, place->link, &creation), place->path);
    TRY(pool_adopt(file->owner, h5_release, opened->dataset));
    TRY(describe(file->owner, place->external ? NULL : &file->bytes, creation, opened));
    if (file->edits && opened->address != NO_ADDRESS &&
        !draft_keeps(file->edits, (byte_range){opened->address, opened->address + array_bytes(opened)}))
        opened->address = NO_ADDRESS;
    return STATUS_OK;
}

status array_open_path(input *file, const char *path, array *opened) {
    location place;
    TRY(input_locate(file, path, &place));
    if (place.kind == OBJECT_DATASET)
        return array_open(file, &place, opened);
    if (place.kind == OBJECT_GROUP)
        return fail(STATUS_BAD_INPUT, "%s is a group, not a dataset; `rowsort inspect` lists the datasets",
                    place.path);
    if (place.dangling)
        return fail(STATUS_BAD_INPUT, "%s is behind a link to %s, which cannot be opened", place.path,
                    place.dangling);
    text_list datasets;
    TRY(input_list_datasets(file, &datasets));
    const char *nearest = nearest_name(place.path, &datasets);
    if (!nearest)
        return fail(STATUS_BAD_INPUT, "there is no dataset %s, nor any other", place.path);
    return fail(STATUS_BAD_INPUT, "there is no dataset %s; did you mean %s?", place.path, nearest);
}
