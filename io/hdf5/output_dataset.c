#include "hdf5/output.h"
#include "hdf5/repack_dataset.h"

static hid_t create_space(const array *layout, bool may_grow) {
    hsize_t sides[MAX_DIMS], max_sides[MAX_DIMS];
    for (int d = 0; d < layout->extent.dims; d++) {
        sides[d] = layout->extent.count[d];
        max_sides[d] = may_grow ? layout->max_sides[d] : sides[d];
    }
    return H5Screate_simple(layout->extent.dims, sides, max_sides);
}

/* What belongs to the object rather than to its storage. */
static status inherit_settings(const array *origin, hid_t creation, bool chunked) {
    const char *path = origin->place.path;
    H5_SCOPED old = H5Dget_create_plist(origin->dataset);
    unsigned order = 0;
    H5D_fill_time_t fill_time;
    H5_READ(H5Pget_attr_creation_order(old, &order), path);
    /* Tracking brings the newer object header, which another file's large attributes may need. */
    order |= origin->place.external ? H5P_CRT_ORDER_TRACKED : 0;
    H5_WRITE(H5Pset_attr_creation_order(creation, order), path);
    H5_READ(H5Pget_fill_time(old, &fill_time), path);
    if (chunked && origin->storage == STORAGE_CHUNKED && fill_time == H5D_FILL_TIME_NEVER)
        H5_WRITE(H5Pset_fill_time(creation, fill_time), path);
    return STATUS_OK;
}

static status set_storage(const array *layout, hid_t creation) {
    const char *path = layout->place.path;
    if (layout->storage == STORAGE_COMPACT) {
        H5_WRITE(H5Pset_layout(creation, H5D_COMPACT), path);
    } else if (layout->storage == STORAGE_CONTIGUOUS) {
        if (!layout->type->has_pointers) { /* HDF5 insists on filling those, so they get their space late */
            H5_WRITE(H5Pset_alloc_time(creation, H5D_ALLOC_TIME_EARLY), path);
            H5_WRITE(H5Pset_fill_time(creation, H5D_FILL_TIME_NEVER), path);
        }
    } else {
        hsize_t chunk[MAX_DIMS];
        for (int d = 0; d < layout->extent.dims; d++)
            chunk[d] = layout->chunk[d];
        H5_WRITE(H5Pset_chunk(creation, layout->extent.dims, chunk), path);
    }
    for (size_t i = 0; i < layout->filters.count; i++) {
        const filter *coder = &layout->filters.items[i];
        H5_WRITE(H5Pset_filter(creation, coder->id, coder->flags & H5Z_FLAG_OPTIONAL, coder->value_count,
                               coder->values),
                 path);
    }
    return STATUS_OK;
}

/* In the names of a virtual dataset's sources, % starts a pattern. */
static char *escape_percent(pool *owner, const char *name) {
    char *escaped = pool_alloc(owner, 2 * strlen(name) + 1, 1);
    for (char *out = escaped; out && *name; name++) {
        *out++ = *name;
        if (*name == '%')
            *out++ = '%';
    }
    return escaped;
}

static status map_shards(const output_design *design, size_t target, hid_t creation) {
    const array *layout = &design->targets[target].layout;
    shard_source source;
    for (uint64_t n = 0; design->shard(design->context, target, n, &source); n++) {
        if (box_volume(&source.part) == 0)
            continue;
        SCOPED_POOL(scope);
        const char *file = escape_percent(&scope, source.name),
                   *name = escape_percent(&scope, layout->place.path);
        TRY_ALLOC(file);
        TRY_ALLOC(name);
        H5_SCOPED in_whole = h5_select(&layout->extent, &source.part);
        H5_SCOPED in_shard = h5_select(&source.part, &source.part);
        H5_WRITE(H5Pset_virtual(creation, in_whole, file, name, in_shard), layout->place.path);
    }
    return STATUS_OK;
}

status output_create_dataset(const output_design *design, size_t target, hid_t file, hid_t type,
                             hid_t *dataset) {
    const output_target *wanted = &design->targets[target];
    const array *layout = &wanted->layout;
    const char *link = design->original ? layout->place.link : layout->place.path;
    const bool chunked = layout->storage == STORAGE_CHUNKED && !wanted->sharded;
    H5_SCOPED creation = H5Pcreate(H5P_DATASET_CREATE);
    H5_WRITE(H5Pset_obj_track_times(creation, false), link);
    if (wanted->origin)
        TRY(inherit_settings(wanted->origin, creation, chunked));
    if (layout->fill)
        H5_WRITE(H5Pset_fill_value(creation, h5_type(layout->type), layout->fill), link);
    /* A layout cannot hold a fill value of variable length. Only a dataset that can grow needs one. */
    if (chunked && wanted->origin && wanted->fate == TARGET_RECREATED && layout->type->has_pointers &&
        !type_holds(layout->type, TYPE_REFERENCE)) {
        H5_SCOPED old = H5Dget_create_plist(wanted->origin->dataset);
        TRY(repack_copy_fill_value(wanted->origin, old, creation));
    }
    TRY(wanted->sharded ? map_shards(design, target, creation) : set_storage(layout, creation));
    H5_SCOPED space = create_space(layout, chunked);
    H5_SCOPED naming = h5_link_creation(link);
    H5_TRY(H5_WRITING, *dataset = H5Dcreate2(file, link, type, space, naming, creation, H5P_DEFAULT),
           "create", link);
    return STATUS_OK;
}
