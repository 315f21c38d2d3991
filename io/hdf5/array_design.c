/* Questions about how a dataset that does not exist yet can be stored. */
#include "hdf5/aligned.h"

/* Only the filter knows which types and chunks it takes, so we create such a dataset in memory. As a
 * mandatory filter it then refuses, where an optional one would silently store every chunk raw. */
static bool filter_accepts(hid_t file, const array *layout, const filter *coder) {
    hsize_t chunk[MAX_DIMS];
    for (int d = 0; d < layout->extent.dims; d++)
        chunk[d] = layout->chunk[d];
    H5_SCOPED creation = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_chunk(creation, layout->extent.dims, chunk);
    H5Pset_filter(creation, coder->id, H5Z_FLAG_MANDATORY, coder->value_count, coder->values);
    H5_SCOPED type = h5_new_type(layout->type);
    H5_SCOPED space = H5Screate_simple(layout->extent.dims, chunk, NULL);
    H5_SCOPED dataset = H5Dcreate_anon(file, type, space, creation, H5P_DEFAULT);
    return dataset >= 0;
}

status array_drop_unfit_filters(pool *owner, array *layout, text_list *dropped) {
    H5_LOCKED;
    filter_list *filters = &layout->filters;
    *dropped = (text_list){0};
    if (filter_list_is_ours(filters))
        return STATUS_OK;
    H5_SCOPED access = H5Pcreate(H5P_FILE_ACCESS);
    H5_WRITE(H5Pset_fapl_core(access, 4096, false), layout->place.path);
    /* HDF5 reads a file of this name if there is one, and no file has a name below /dev/null. */
    H5_SCOPED file = H5Fcreate("/dev/null/filters", H5F_ACC_TRUNC, H5P_DEFAULT, access);
    H5_WRITE(file, layout->place.path);
    size_t kept = 0;
    for (size_t i = 0; i < filters->count; i++) {
        const filter coder = filters->items[i];
        if (codec_find(coder.id) || filter_accepts(file, layout, &coder))
            filters->items[kept++] = coder;
        else
            TRY(text_list_add(owner, dropped, coder.name));
    }
    filters->count = kept;
    return STATUS_OK;
}

status array_is_sparse(const array *data, bool *sparse) {
    H5_LOCKED;
    const char *path = data->place.path;
    *sparse = false;
    if (aligned_view_of(data)) /* its dataset holds nothing */
        return STATUS_OK;
    if (data->address != NO_ADDRESS)
        *sparse = raw_has_holes(data->file, data->address, array_bytes(data));
    else if (data->storage == STORAGE_CONTIGUOUS)
        *sparse = H5Dget_storage_size(data->dataset) == 0;
    if (data->storage != STORAGE_CHUNKED)
        return STATUS_OK;
    /* An unwritten chunk must read as the fill value that we know. */
    H5_SCOPED creation = H5Dget_create_plist(data->dataset);
    H5_SCOPED space = H5Dget_space(data->dataset);
    H5D_fill_time_t fill_time;
    H5D_fill_value_t fill_kind;
    hsize_t written = 0;
    H5_READ(H5Pget_fill_time(creation, &fill_time), path);
    H5_READ(H5Pfill_value_defined(creation, &fill_kind), path);
    if (fill_time == H5D_FILL_TIME_NEVER || (fill_kind != H5D_FILL_VALUE_DEFAULT && !data->fill) ||
        data->type->has_pointers)
        return STATUS_OK;
    if (H5Dget_num_chunks(data->dataset, space, &written) < 0)
        return h5_tolerate_failure(path); /* reading the data names any damage better */
    const box chunks = box_tiles(&data->extent, data->chunk);
    *sparse = written < box_volume(&chunks);
    return STATUS_OK;
}
