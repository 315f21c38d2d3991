#include "hdf5/view.h"

/* Other threads get the HDF5 lock between two blocks. */
enum { BLOCK_BYTES = 256 << 10 };

typedef struct view_reader {
    const array_view *view;
    const array *stored, *shown;
    chunk_space *space;
} view_reader;

static status convert(const datatype *from, const datatype *to, size_t count, char *values,
                      char *background) {
    H5_LOCKED;
    H5_READ(H5Tconvert(h5_type(from), h5_type(to), count, values, background, H5P_DEFAULT),
            "values of another type");
    return STATUS_OK;
}

static status convert_all(const view_reader *how, uint64_t total, const char *from, char *to) {
    SCOPED_BUFFER(block);
    const array_view *view = how->view;
    const size_t from_size = how->stored->element_size, to_size = how->shown->element_size;
    const size_t widest = max_u64(max_u64(from_size, to_size), view->map ? sizeof(long double) : 1);
    const uint64_t most = min_u64(total, divide_up(BLOCK_BYTES, widest));
    TRY(buffer_reserve(&block, most * (widest + to_size)));
    char *background = block.data + most * widest; /* it gives a compound's padding its bytes */
    memset(background, 0, most * to_size);
    if (view->background)
        copy_items(background, to_size, view->background, 0, most, to_size);
    for (uint64_t first = 0; first < total; first += most) {
        const size_t count = min_u64(most, total - first);
        memcpy(block.data, from + first * from_size, count * from_size);
        if (view->map) {
            TRY(convert(view->type, view->via, count, block.data, background));
            view->map(view->context, block.data, count);
        }
        TRY(convert(view->map ? view->via : view->type, how->shown->type, count, block.data, background));
        memcpy(to + first * to_size, block.data, count * to_size);
    }
    return STATUS_OK;
}

static status read_values(const view_reader *how, const box *part, char *data) {
    SCOPED_BUFFER(stored);
    if (!how->view->type)
        return array_read(how->stored, part, data, how->space);
    TRY(buffer_reserve(&stored, box_volume(part) * how->stored->element_size));
    TRY(array_read(how->stored, part, stored.data, how->space));
    return convert_all(how, box_volume(part), stored.data, data);
}

status view_read(const array_view *view, const array *stored, const array *shown, const box *part,
                 const box *frame, char *data, chunk_space *space) {
    SCOPED_BUFFER(values);
    const view_reader how = {view, stored, shown, space};
    if (box_volume(part) == box_volume(frame))
        return read_values(&how, part, data);
    TRY(buffer_reserve(&values, box_volume(part) * shown->element_size));
    TRY(read_values(&how, part, values.data));
    box_copy(part, shown->element_size, data, frame, values.data, part);
    return STATUS_OK;
}

static status create_memory_file(memory_file *file) {
    static unsigned long long made; /* HDF5 tells such files apart by their names */
    const char *name = pool_format(file->owner, "/dev/null/%llu", made++);
    TRY_ALLOC(name);
    H5_SCOPED access = H5Pcreate(H5P_FILE_ACCESS);
    H5_WRITE(H5Pset_fapl_core(access, BLOCK_BYTES, false), "a file in memory");
    H5_WRITE(file->id = H5Fcreate(name, H5F_ACC_TRUNC, H5P_DEFAULT, access), "a file in memory");
    return pool_adopt(file->owner, h5_release, file->id);
}

status array_in_memory(memory_file *file, const array *like, const void *values, array *held) {
    H5_LOCKED;
    pool *owner = file->owner;
    const char *path = like->place.path;
    if (file->id <= 0)
        TRY(create_memory_file(file));
    H5_SCOPED type = h5_new_type(like->type);
    H5_SCOPED space = h5_select(&like->extent, &like->extent);
    *held = (array){.place = like->place};
    H5_WRITE(held->dataset = H5Dcreate_anon(file->id, type, space, H5P_DEFAULT, H5P_DEFAULT), path);
    TRY(pool_adopt(owner, h5_release, held->dataset));
    if (box_volume(&like->extent) > 0)
        H5_WRITE(H5Dwrite(held->dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values), path);
    return array_describe(owner, NULL, held);
}
