#include "hdf5/encoder.h"

#include "base/stage.h"

/* Leaves room for one chunk. When HDF5 replaces a chunk by one of the same size, it keeps the old one's
 * record of skipped filters. */
static status empty_copy(array *copy) {
    hsize_t sides[MAX_DIMS];
    for (int d = 0; d < copy->extent.dims; d++)
        sides[d] = copy->extent.count[d] = min_u64(copy->extent.count[d], copy->chunk[d]);
    sides[0] = 0;
    H5_WRITE(H5Dset_extent(copy->dataset, sides), copy->place.path);
    sides[0] = copy->extent.count[0];
    H5_WRITE(H5Dset_extent(copy->dataset, sides), copy->place.path);
    return STATUS_OK;
}

/* A chunk that reaches past the extent, or that a filter declines, stays plain. */
static status encode(const array *to, const box *chunk, chunk_space *space, array_block *item) {
    IN_STAGE(STAGE_COMPRESS);
    array *copy = to->encode_context;
    if (box_volume(&item->part) != box_volume(chunk))
        return STATUS_OK;
    TRY(buffer_reserve(&space->back, array_chunk_bytes(to)));
    box_copy(chunk, to->element_size, space->back.data, chunk, item->data, item->frame);
    H5_LOCKED;
    size_t size;
    uint32_t skipped = 0;
    TRY(empty_copy(copy));
    const box *first = &copy->extent;
    TRY(array_store(copy, &(array_block){.part = *first, .frame = first, .data = space->back.data}));
    TRY(copy->kind->fetch_chunk(copy, first, &space->front, &size, &skipped));
    if (size > 0 && !skipped)
        *item = (array_block){.is_chunk = true, .part = *chunk, .data = space->front.data, .size = size};
    return STATUS_OK;
}

status encoder_attach(pool *owner, const input *file, const char *link, array *layout) {
    enum { GROWTH = 64 << 10 };
    H5_LOCKED;
    array *copy = pool_alloc(owner, 1, sizeof *copy);
    TRY_ALLOC(copy);
    /* No file has a name below /dev/null. */
    const char *path = layout->place.path, *name = pool_format(owner, "/dev/null/%p", (void *)copy);
    TRY_ALLOC(name);
    H5_SCOPED access = h5_output_access();
    H5_SCOPED copying = H5Pcreate(H5P_OBJECT_COPY);
    H5_WRITE(H5Pset_fapl_core(access, GROWTH, false), path);
    H5_WRITE(H5Pset_copy_object(copying, H5O_COPY_WITHOUT_ATTR_FLAG), path);
    H5_SCOPED memory = H5Fcreate(name, H5F_ACC_TRUNC, H5P_DEFAULT, access);
    H5_WRITE(memory, path);
    H5_WRITE(H5Ocopy(file->id, link, memory, "copy", copying, H5P_DEFAULT), path);
    copy->place = layout->place;
    H5_WRITE(copy->dataset = H5Dopen2(memory, "copy", H5P_DEFAULT), path);
    TRY(pool_adopt(owner, h5_release, copy->dataset));
    layout->encode = encode;
    layout->encode_context = copy;
    return array_describe(owner, NULL, copy);
}
