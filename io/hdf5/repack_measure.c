#include "hdf5/datatype.h"
#include "hdf5/repack.h"

typedef struct space_walk {
    uint64_t used;
    bool has_heap_data;
    status outcome;
} space_walk;

static status add_data(hid_t root, const char *name, space_walk *walk) {
    H5_SCOPED dataset = H5Dopen2(root, name, H5P_DEFAULT);
    H5_READ(dataset, name);
    const datatype *type;
    TRY(type_adopt(H5Dget_type(dataset), name, &type));
    H5_SCOPED creation = H5Dget_create_plist(dataset);
    H5_READ(creation, name);
    walk->has_heap_data |= type->has_pointers;
    if (H5Pget_layout(creation) != H5D_COMPACT && H5Pget_external_count(creation) == 0)
        walk->used += H5Dget_storage_size(dataset);
    return stop_check();
}

static herr_t add_object(hid_t root, const char *name, const H5O_info_t *info, void *context) {
    space_walk *walk = context;
    walk->used += info->hdr.space.total + info->meta_size.obj.index_size + info->meta_size.obj.heap_size +
                  info->meta_size.attr.index_size + info->meta_size.attr.heap_size;
    walk->outcome = info->type == H5O_TYPE_DATASET ? add_data(root, name, walk) : STATUS_OK;
    return walk->outcome != STATUS_OK;
}

status repack_measure(const input *file, file_space *space) {
    H5_LOCKED;
    H5_SCOPED creation = H5Fget_create_plist(file->id);
    hsize_t user_block_size = 0;
    H5_READ(H5Pget_userblock(creation, &user_block_size), file->path);
    space_walk walk = {.used = user_block_size};
    const unsigned fields = H5O_INFO_BASIC | H5O_INFO_HDR | H5O_INFO_META_SIZE;
    H5_READ(H5Ovisit2(file->id, H5_INDEX_NAME, H5_ITER_NATIVE, add_object, &walk, fields), file->path);
    const uint64_t size = (uint64_t)file->facts.st_size;
    *space = (file_space){size - min_u64(size, walk.used), walk.has_heap_data};
    return walk.outcome;
}
