#include "hdf5/chunk_index.h"

status chunk_index_can_adopt(const input *like, bool *can) {
    H5_LOCKED;
    H5F_fspace_strategy_t strategy;
    hbool_t persists;
    H5_SCOPED creation = H5Fget_create_plist(like->id);
    H5_READ(H5Pget_file_space_strategy(creation, &strategy, &persists, NULL), like->path);
    *can =
        strategy != H5F_FSPACE_STRATEGY_PAGE && !persists; /* those have free space of their own to offer */
    return STATUS_OK;
}

static status read_for_hdf5(file_driver *self, bool is_data, uint64_t offset, void *data, size_t size) {
    const chunk_index *index = (chunk_index *)self;
    if (is_data && index->places_array) { /* or HDF5 would free the strings that it takes to be overwritten */
        memset(data, 0, size);
        return STATUS_OK;
    }
    TRY(raw_read(index->bytes, offset, data, size));
    for (size_t i = 0; offset < index->layout_size && i < index->held.count; i++) {
        const held_write *write = &index->held.items[i];
        const uint64_t begin = max_u64(offset, write->offset),
                       end = min_u64(offset + size, write->offset + write->size);
        if (begin < end)
            memcpy((char *)data + (begin - offset), write->data + (begin - write->offset), end - begin);
    }
    return STATUS_OK;
}

static status write_for_hdf5(file_driver *self, bool is_data, uint64_t offset, const void *data,
                             size_t size) {
    chunk_index *index = (chunk_index *)self;
    if (is_data && self->next_data) {
        errno = EINVAL;
        return offset == self->next_data || (index->places_array && offset > self->next_data) ? STATUS_OK
                                                                                              : STATUS_FAILED;
    }
    const size_t held = is_data ? 0 : min_u64(size, index->layout_size - min_u64(index->layout_size, offset));
    if (held > 0) {
        char *copy = pool_alloc(index->owner, held, 1);
        TRY_ALLOC(copy);
        TRY(POOL_EXTEND(index->owner, index->held.items, index->held.count));
        index->held.items[index->held.count++] = (held_write){offset, held, memcpy(copy, data, held)};
    }
    return raw_write(index->bytes, offset + held, (const char *)data + held, size - held);
}

static status resize(file_driver *self, uint64_t size) {
    return raw_resize(((chunk_index *)self)->bytes, size);
}

status chunk_index_open(pool *owner, raw_file *bytes, uint64_t layout_size, uint64_t end,
                        chunk_index *index) {
    *index = (chunk_index){.driver = {read_for_hdf5, write_for_hdf5, resize, .size = end, .floor = end},
                           .owner = owner,
                           .bytes = bytes,
                           .layout_size = layout_size};
    H5_LOCKED;
    H5_SCOPED access = driver_access(&index->driver);
    H5_WRITE(index->id = H5Fopen(bytes->path, H5F_ACC_RDWR, access), bytes->path);
    return STATUS_OK;
}

status chunk_index_open_array(chunk_index *index, const char *link, const array *layout, array *opened) {
    H5_LOCKED;
    *opened = (array){.place = layout->place};
    H5_WRITE(opened->dataset = H5Dopen2(index->id, link, H5P_DEFAULT), layout->place.path);
    TRY(pool_adopt(&index->handles, h5_release, opened->dataset));
    return array_describe(&index->handles, index->bytes, opened);
}

status chunk_index_store(void *context, const array *to, const array_block *chunk) {
    chunk_index *index = context;
    if (!chunk->address)
        return array_store(to, chunk);
    array_block unwritten = *chunk;
    unwritten.data = ""; /* HDF5 hands it to the driver unread */
    index->driver.next_data = chunk->address;
    const status outcome = array_store(to, &unwritten);
    index->driver.next_data = 0;
    return outcome;
}

/* Writing one element makes HDF5 ask for the space. */
status chunk_index_place_array(chunk_index *index, const array *opened, uint64_t address, uint64_t size) {
    H5_LOCKED;
    const box first = box_of_range(&opened->extent, 0, 1);
    const char *zeros = pool_alloc(index->owner, 1, opened->element_size);
    TRY_ALLOC(zeros);
    index->driver.next_data = address;
    index->places_array = true;
    const status outcome = array_store(opened, &(array_block){.part = first, .frame = &first, .data = zeros});
    index->driver.next_data = 0;
    index->places_array = false;
    TRY(outcome);
    if (H5Dget_offset(opened->dataset) != address || H5Dget_storage_size(opened->dataset) != size)
        return fail(STATUS_FAILED, "HDF5 did not store %s as planned", opened->place.path);
    return STATUS_OK;
}

status chunk_index_close(chunk_index *index) {
    H5_LOCKED;
    pool_free(&index->handles);
    const hid_t id = index->id;
    index->id = 0;
    H5_WRITE(H5Fclose(id), index->bytes->path);
    return STATUS_OK;
}

void chunk_index_abandon(chunk_index *index) {
    pool_free(&index->handles);
    h5_release(index->id);
    index->id = 0;
}
