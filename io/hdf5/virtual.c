#include "hdf5/virtual.h"

#include "hdf5/outside.h"

typedef struct mapping {
    box place, source; /* the block in the virtual dataset, and that in the source */
    bool whole_source; /* whatever its shape, so `source` says nothing */
    char object[PATH_MAX], path[PATH_MAX];
} mapping;

static bool is_one_block(hid_t space, box *block) {
    hsize_t first[MAX_DIMS], last[MAX_DIMS];
    *block = (box){.dims = H5Sget_simple_extent_ndims(space)};
    const hssize_t points = H5Sget_select_npoints(space);
    if (block->dims <= 0 || points <= 0 || H5Sget_select_bounds(space, first, last) < 0)
        return false;
    for (int d = 0; d < block->dims; d++) {
        block->start[d] = first[d];
        block->count[d] = last[d] - first[d] + 1;
    }
    return box_volume(block) == (uint64_t)points;
}

/* Leaves found->path empty for a mapping of any other sort. */
static status read_mapping(const array *data, hid_t creation, size_t number, mapping *found) {
    char holder[PATH_MAX], file[PATH_MAX];
    *found->path = 0;
    H5_READ(H5Fget_name(data->dataset, holder, sizeof holder), data->place.path);
    H5_READ(H5Pget_virtual_filename(creation, number, file, sizeof file), data->place.path);
    H5_READ(H5Pget_virtual_dsetname(creation, number, found->object, PATH_MAX), data->place.path);
    if (strcmp(file, ".") == 0 || strchr(file, '%') || strchr(found->object, '%'))
        return STATUS_OK;
    H5_SCOPED place = H5Pget_virtual_vspace(creation, number);
    H5_SCOPED source = H5Pget_virtual_srcspace(creation, number);
    found->whole_source = source >= 0 && H5Sget_select_type(source) == H5S_SEL_ALL;
    if (place < 0 || source < 0 || !is_one_block(place, &found->place) ||
        !(found->whole_source || is_one_block(source, &found->source)))
        return STATUS_OK;
    return outside_find(holder, &(outside_use){OUTSIDE_SOURCE, data->place.path, file, found->object},
                        found->path);
}

static bool same_box(const box *a, const box *b) {
    const size_t size = (size_t)a->dims * sizeof *a->count;
    return a->dims == b->dims && memcmp(a->start, b->start, size) == 0 &&
           memcmp(a->count, b->count, size) == 0;
}

/* Lists the files, if the mappings follow one another along an axis and name the same dataset in each. */
static status list_sources(const array *data, hid_t creation, pool *owner, text_list *paths,
                           const char **object, int *axis) {
    size_t count;
    mapping next;
    H5_READ(H5Pget_virtual_count(creation, &count), data->place.path);
    text_list listed = {0};
    box expected = data->extent;
    for (size_t i = 0; i < count; i++) {
        TRY(read_mapping(data, creation, i, &next));
        if (!*next.path)
            return STATUS_OK;
        if (i == 0) {
            TRY_ALLOC(*object = pool_format(owner, "%s", next.object));
            while (*axis + 1 < data->extent.dims && next.place.count[*axis] == data->extent.count[*axis])
                ++*axis;
        }
        expected.count[*axis] = next.place.count[*axis];
        if (!same_box(&next.place, &expected) || strcmp(next.object, *object) != 0)
            return STATUS_OK;
        expected.start[*axis] += expected.count[*axis];
        TRY(text_list_add(owner, &listed, pool_format(owner, "%s", next.path)));
    }
    if (expected.start[*axis] == data->extent.count[*axis])
        *paths = listed;
    return STATUS_OK;
}

static status append_source(const virtual_sources *sources, const array *data, hid_t creation, size_t number,
                            array *joined, bool *fits) {
    SCOPED_POOL(scope);
    mapping next;
    input file;
    array part;
    TRY(read_mapping(data, creation, number, &next));
    TRY(joined_files_open(sources->files, number, &scope, &file));
    TRY(array_open_path(&file, next.object, &part));
    memset(next.place.start, 0, sizeof next.place.start);
    *fits = same_box(&next.place, &part.extent) &&
            (next.whole_source || same_box(&next.source, &part.extent)) && same_type(part.type, data->type) &&
            !part.place.external && part.storage != STORAGE_VIRTUAL;
    return *fits ? joined_append(joined, number, &part) : STATUS_OK;
}

status virtual_join(virtual_sources *sources, array *data) {
    H5_LOCKED;
    if (data->storage != STORAGE_VIRTUAL || data->compute || data->extent.dims == 0)
        return STATUS_OK;
    H5_SCOPED creation = H5Dget_create_plist(data->dataset);
    H5_READ(creation, data->place.path);
    text_list paths = {0};
    array model = *data, joined;
    int axis = 0;
    TRY(list_sources(data, creation, sources->owner, &paths, &model.place.path, &axis));
    if (paths.count > 0 && !sources->files) {
        sources->paths = paths;
        TRY(joined_files_create(sources->owner, &paths, &sources->files));
    }
    bool fits = paths.count > 0 && paths.count == sources->paths.count;
    for (size_t i = 0; fits && i < paths.count; i++)
        fits = strcmp(paths.items[i], sources->paths.items[i]) == 0;
    if (!fits)
        return STATUS_OK;
    model.storage = STORAGE_CONTIGUOUS;
    TRY(joined_begin(sources->files, &model, axis, &joined));
    for (size_t i = 0; fits && i < paths.count; i++)
        TRY(append_source(sources, data, creation, i, &joined, &fits));
    joined.place = data->place;
    *data = fits ? joined : *data;
    return STATUS_OK;
}
