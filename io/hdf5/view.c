#include "hdf5/view.h"

/* Other threads get the HDF5 lock between two blocks. */
enum { BLOCK_BYTES = 256 << 10 };

typedef struct view_reader {
    const array_view *view;
    const array *stored, *shown;
    chunk_space *space;
} view_reader;

static status convert(hid_t from, hid_t to, size_t count, char *values, char *background) {
    H5_LOCKED;
    H5_READ(H5Tconvert(from, to, count, values, background, H5P_DEFAULT), "values of another type");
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
    for (uint64_t first = 0; first < total; first += most) {
        const size_t count = min_u64(most, total - first);
        memcpy(block.data, from + first * from_size, count * from_size);
        if (view->map) {
            TRY(convert(view->type, view->via, count, block.data, NULL));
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
        return array_read_into(how->stored, part, part, data, how->space);
    TRY(buffer_reserve(&stored, box_volume(part) * how->stored->element_size));
    TRY(array_read_into(how->stored, part, part, stored.data, how->space));
    return convert_all(how, box_volume(part), stored.data, data);
}

/* `part` has stored places before the axis, and shown ones from there on. The wanted places may be stored
 * anywhere along it, so it is read in slabs that are no larger than the part. */
static status read_from_axis(const view_reader *how, int axis,
                             const box *part, /* NOLINT(misc-no-recursion) */
                             char *data) {
    SCOPED_BUFFER(values);
    while (axis < part->dims && !how->view->destinations[axis])
        axis++;
    if (axis == part->dims)
        return read_values(how, part, data);
    const uint32_t *destinations = how->view->destinations[axis];
    const uint64_t first = part->start[axis], count = part->count[axis];
    const uint64_t length = how->stored->extent.count[axis], outer = product(part->count, 0, axis);
    const size_t size = product(part->count, axis + 1, part->dims) * how->shown->element_size;
    TRY(buffer_reserve(&values, outer * count * size));
    box slab = *part;
    for (uint64_t at = 0; at < length; at += slab.count[axis]) {
        slab.start[axis] = at;
        slab.count[axis] = 1;
        if (destinations[at] - first >= count)
            continue;
        slab.count[axis] = min_u64(count, length - at);
        TRY(read_from_axis(how, axis + 1, &slab, values.data));
        const char *from = values.data;
        for (uint64_t row = 0; row < outer; row++)
            for (uint64_t place = at; place < at + slab.count[axis]; place++, from += size)
                if (destinations[place] - first < count)
                    copy_item(data + (row * count + destinations[place] - first) * size, from, size);
    }
    return STATUS_OK;
}

status view_read(const array_view *view, const array *stored, const array *shown, const box *part,
                 const box *frame, char *data, chunk_space *space) {
    SCOPED_BUFFER(values);
    const view_reader how = {view, stored, shown, space};
    if (box_volume(part) == box_volume(frame))
        return read_from_axis(&how, 0, part, data);
    TRY(buffer_reserve(&values, box_volume(part) * shown->element_size));
    TRY(read_from_axis(&how, 0, part, values.data));
    box_copy(part, shown->element_size, data, frame, values.data, part);
    return STATUS_OK;
}

uint64_t view_destination(const array_view *view, const box *extent, uint64_t n) {
    uint64_t point[MAX_DIMS], destination = 0;
    box_point(extent, n, point);
    for (int d = 0; d < extent->dims; d++)
        destination = destination * extent->count[d] +
                      (view->destinations[d] ? view->destinations[d][point[d]] : point[d]);
    return destination;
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

hid_t h5_text_type(void) {
    H5_LOCKED;
    const hid_t type = H5Tcopy(H5T_C_S1);
    H5Tset_size(type, H5T_VARIABLE);
    H5Tset_cset(type, H5T_CSET_UTF8);
    return type;
}

status array_in_memory(memory_file *file, const array *like, const void *values, array *held) {
    H5_LOCKED;
    pool *owner = file->owner;
    const char *path = like->place.path;
    if (file->id <= 0)
        TRY(create_memory_file(file));
    H5_SCOPED type = h5_copy_type(like->type);
    H5_SCOPED space = h5_select(&like->extent, &like->extent);
    *held = (array){.place = like->place};
    H5_WRITE(held->dataset = H5Dcreate_anon(file->id, type, space, H5P_DEFAULT, H5P_DEFAULT), path);
    TRY(pool_adopt(owner, h5_release, held->dataset));
    if (box_volume(&like->extent) > 0)
        H5_WRITE(H5Dwrite(held->dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values), path);
    return array_describe(owner, NULL, held);
}

static status reorder_in_memory(memory_file *file, const array_view *view, const array *stored, array *held) {
    H5_LOCKED;
    SCOPED_POOL(scope);
    const uint64_t total = box_volume(&stored->extent);
    const size_t size = stored->element_size;
    char *values = pool_alloc(&scope, total + 1, size), *shown = pool_alloc(&scope, total + 1, size);
    TRY_ALLOC(values);
    TRY_ALLOC(shown);
    H5_SCOPED space = H5Dget_space(stored->dataset);
    H5_READ(H5Dread(stored->dataset, stored->type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values),
            stored->place.path);
    for (uint64_t n = 0; n < total; n++)
        memcpy(shown + view_destination(view, &stored->extent, n) * size, values + n * size, size);
    const status outcome = array_in_memory(file, stored, shown, held);
    H5Dvlen_reclaim(stored->type, space, H5P_DEFAULT, values);
    return outcome;
}

typedef struct reordering {
    array_view view;
    array stored;
} reordering;

static status read_reordered(const array *shown, const box *part, char *data, chunk_space *space) {
    const reordering *how = shown->compute_context;
    return view_read(&how->view, &how->stored, shown, part, part, data, space);
}

status array_reordered(memory_file *file, const array_view *view, const array *stored, array *shown) {
    if (type_is_variable(stored->type))
        return reorder_in_memory(file, view, stored, shown);
    reordering *how = pool_alloc(file->owner, 1, sizeof *how);
    TRY_ALLOC(how);
    *how = (reordering){*view, *stored};
    *shown = array_as_bytes(stored, NULL, NO_ADDRESS);
    shown->compute = read_reordered;
    shown->compute_context = how;
    return STATUS_OK;
}
