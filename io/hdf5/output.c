#include "hdf5/output.h"

#include <fcntl.h>

#include "base/striping.h"
#include "hdf5/attribute.h"
#include "hdf5/file_format.h"
#include "hdf5/relink.h"
#include "hdf5/scale.h"

typedef struct builder {
    const output_design *design;
    output *file;
    relinker links;
    hid_t *types; /* for each target */
} builder;

/* A copy of the bytes keeps references, links, creation order and the user block, as H5Ocopy does not. */
static status begin_draft(const output_design *design, const char *path, output *file) {
    byte_range *replaced = pool_alloc(&file->handles, design->target_count, sizeof *replaced);
    TRY_ALLOC(replaced);
    size_t count = 0;
    for (size_t t = 0; t < design->target_count; t++) {
        const array *origin = design->targets[t].origin;
        if (design->targets[t].fate != TARGET_ADDED && origin->address != NO_ADDRESS)
            replaced[count++] = (byte_range){origin->address, origin->address + array_bytes(origin)};
    }
    TRY(draft_create(design->draft_owner, design->original, path, design->edited));
    file->bytes = design->edited->bytes;
    return draft_leave_out(design->edited, replaced, count);
}

/* HDF5 writes "none" and "unlimited" as lengths of all ones, and misreads them if they are under 8 bytes. */
static status check_narrow_lengths(const output_design *design) {
    file_format format;
    TRY(file_format_read(design->original->id, design->original->path, &format));
    if (format.length_size >= sizeof(uint64_t))
        return STATUS_OK;
    const char *feature = format.keeps_free_space ? "persistent free space" : NULL;
    const uint64_t all_ones = ((uint64_t)1 << 8 * format.length_size) - 1;
    for (size_t t = 0; format.superblock_version >= 3 && t < design->target_count; t++) {
        const array *layout = &design->targets[t].layout;
        for (int d = 0; design->targets[t].fate != TARGET_KEPT && d < layout->extent.dims; d++)
            feature = layout->max_sides[d] >= all_ones ? "an unlimited axis" : feature;
    }
    if (!feature)
        return STATUS_OK;
    return fail(STATUS_BAD_INPUT,
                "HDF5 %s cannot safely write a file with %zu-byte lengths and %s; add --only", h5_version(),
                format.length_size, feature);
}

static status open_copy(const output_design *design, const char *path, output *file) {
    TRY(check_narrow_lengths(design));
    TRY(begin_draft(design, path, file));
    H5_LOCKED;
    H5_SCOPED access = driver_access(&design->edited->driver);
    H5_WRITE(file->id = H5Fopen(path, H5F_ACC_RDWR, access), path);
    return STATUS_OK;
}

/* HDF5 must be the one to create it: ext4 writes a file out on closing if it was truncated. */
static status create_empty(const output_design *design, const char *path, output *file) {
    H5_LOCKED;
    H5_SCOPED access = h5_output_access();
    /* The format of 1.8 is the first with attributes of any size. */
    H5_WRITE(H5Pset_libver_bounds(access, H5F_LIBVER_V18, H5F_LIBVER_V110), path);
    H5_SCOPED creation = H5Pcreate(H5P_FILE_CREATE); /* netCDF writes only to files that track order */
    H5_WRITE(H5Pset_link_creation_order(creation, H5P_CRT_ORDER_TRACKED | H5P_CRT_ORDER_INDEXED), path);
    H5_WRITE(H5Pset_attr_creation_order(creation, H5P_CRT_ORDER_TRACKED | H5P_CRT_ORDER_INDEXED), path);
    hsize_t block_size = 0;
    if (design->user_block_of) {
        H5_SCOPED old = H5Fget_create_plist(design->user_block_of->id);
        H5_READ(H5Pget_userblock(old, &block_size), design->user_block_of->path);
        H5_WRITE(H5Pset_userblock(creation, block_size), path);
    }
    H5_WRITE(file->id = H5Fcreate(path, H5F_ACC_TRUNC, creation, access), path);
    TRY(raw_open(&file->handles, path, O_RDWR, &file->bytes));
    return block_size ? raw_copy(&design->user_block_of->bytes, 0, &file->bytes, 0, block_size) : STATUS_OK;
}

/* Whether the target is its origin's replacement, or the first member of it. */
static bool begins_replacement(const output_design *design, size_t t) {
    const output_target *target = &design->targets[t];
    return target->fate == TARGET_RECREATED ||
           (target->fate == TARGET_MEMBER && (t == 0 || target[-1].origin != target->origin));
}

static bool shares_references(const builder *build, const array *origin) {
    return build->design->original && origin && !origin->place.external;
}

/* A group cannot have scales, so they must forget the dataset that becomes one. */
static status detach_scales(builder *build, const array *origin, hid_t dataset) {
    for (int axis = 0; axis < origin->extent.dims; axis++) {
        scale_list scales;
        TRY(array_scales(&build->file->handles, origin, axis, &scales));
        for (size_t i = 0; i < scales.count; i++)
            TRY(scale_detach(dataset, scales.addresses[i], axis));
    }
    return STATUS_OK;
}

status output_skip_freeing(output *file, const char *link) {
    H5_SCOPED old = H5Oopen(file->id, link, H5P_DEFAULT);
    H5_WRITE(H5Oincr_refcount(old), link);
    return STATUS_OK;
}

static status plan_removal(builder *build, size_t t) {
    const output_target *target = &build->design->targets[t];
    const array *origin = target->origin;
    if (!origin->place.external) {
        H5_SCOPED old = H5Dopen2(build->file->id, origin->place.link, H5P_DEFAULT);
        H5_WRITE(old, origin->place.path);
        if (build->design->is_repacked)
            TRY(output_skip_freeing(build->file, origin->place.link));
        /* A committed type stays the same object. */
        H5_SCOPED type = H5Dget_type(old);
        if (target->fate == TARGET_RECREATED && target->layout.type == origin->type &&
            H5Tcommitted(type) > 0 && H5Tequal(type, h5_type(origin->type)) > 0)
            H5_WRITE(build->types[t] = H5Dget_type(old), origin->place.path);
        if (target->fate == TARGET_MEMBER && origin->storage != STORAGE_VIRTUAL)
            TRY(detach_scales(build, origin, old));
    }
    return relink_plan_removal(&build->links, &origin->place);
}

static status choose_types_and_remove(builder *build) {
    const output_design *design = build->design;
    for (size_t t = 0; t < design->target_count; t++) {
        if (design->original && begins_replacement(design, t))
            TRY(plan_removal(build, t));
        if (build->types[t] == 0)
            H5_WRITE(build->types[t] = h5_new_type(design->targets[t].layout.type), "a type");
        TRY(pool_adopt(&build->file->handles, h5_release, build->types[t]));
    }
    return relink_remove(&build->links);
}

/* The new chunks get new places. */
static bool drops_old_chunks(const array *layout) {
    return layout->storage == STORAGE_CHUNKED && box_volume(&layout->extent) > 0;
}

status output_can_keep(const output_target *target, bool *can_keep) {
    const array *origin = target->origin;
    file_format format;
    H5D_alloc_time_t allocation;
    H5D_chunk_index_t index;
    *can_keep = !drops_old_chunks(&target->layout);
    if (*can_keep || origin->compute || origin->storage != STORAGE_CHUNKED)
        return STATUS_OK;
    H5_SCOPED creation = H5Dget_create_plist(origin->dataset);
    H5_READ(H5Pget_alloc_time(creation, &allocation), origin->place.path);
    H5_READ(H5Dget_chunk_index_type(origin->dataset, &index), origin->place.path);
    TRY(file_format_read(origin->dataset, origin->place.path, &format));
    /* HDF5 1.10 damages a shared dataspace whose extent changes twice. A dataset that is allocated at once
     * would get back all its chunks. A header that holds its only chunk's address keeps it when that is
     * freed. */
    *can_keep = !format.shares_messages && allocation == H5D_ALLOC_TIME_INCR && index != H5D_CHUNK_IDX_SINGLE;
    return STATUS_OK;
}

/* Shrinking a dataset to nothing frees its chunks. */
static status open_kept(builder *build, const array *layout, hid_t *dataset) {
    const char *path = layout->place.path;
    H5_WRITE(*dataset = H5Dopen2(build->file->id, layout->place.link, H5P_DEFAULT), path);
    hsize_t sides[MAX_DIMS] = {0};
    for (int d = 1; d < layout->extent.dims; d++)
        sides[d] = layout->extent.count[d];
    if (drops_old_chunks(layout)) {
        H5_WRITE(H5Dset_extent(*dataset, sides), path);
        sides[0] = layout->extent.count[0];
        H5_WRITE(H5Dset_extent(*dataset, sides), path);
    }
    return STATUS_OK;
}

static status create_group(builder *build, const array *origin) {
    /* These would have readers take the group for a dataset. */
    static const char *const skipped[] = {"CLASS", "DIMENSION_LIST", "REFERENCE_LIST", STAMP_ATTRIBUTE, NULL};
    const char *link = build->design->original ? origin->place.link : origin->place.path;
    H5_SCOPED naming = h5_link_creation(link);
    H5_SCOPED creation = H5Pcreate(H5P_GROUP_CREATE);
    H5_WRITE(H5Pset_link_creation_order(creation, H5P_CRT_ORDER_TRACKED | H5P_CRT_ORDER_INDEXED), link);
    H5_WRITE(H5Pset_attr_creation_order(creation, H5P_CRT_ORDER_TRACKED | H5P_CRT_ORDER_INDEXED), link);
    H5_SCOPED group = H5Gcreate2(build->file->id, link, naming, creation, H5P_DEFAULT);
    H5_WRITE(group, link);
    relink_note_new(&build->links, &origin->place, group);
    return attributes_copy(origin->dataset, group, shares_references(build, origin), skipped);
}

static status open_or_create(builder *build, size_t t) {
    const output_target *target = &build->design->targets[t];
    hid_t *dataset = &build->file->arrays[t].dataset;
    if (target->fate == TARGET_KEPT)
        return open_kept(build, &target->layout, dataset);
    if (target->fate == TARGET_MEMBER && begins_replacement(build->design, t))
        TRY(create_group(build, target->origin));
    if (target->fate == TARGET_ADDED && build->design->original)
        TRY(relink_make_local(&build->links, target->layout.place.link));
    TRY(output_create_dataset(build->design, t, build->file->id, build->types[t], dataset));
    if (target->fate != TARGET_RECREATED)
        return STATUS_OK;
    relink_note_new(&build->links, &target->origin->place, *dataset);
    if (shares_references(build, target->origin))
        return attributes_copy(target->origin->dataset, *dataset, true,
                               (const char *[]){STAMP_ATTRIBUTE, NULL});
    /* netCDF's numbers for the dimensions are references in all but type. */
    return attributes_copy(target->origin->dataset, *dataset, false,
                           (const char *[]){STAMP_ATTRIBUTE, "_Netcdf4Coordinates", "_Netcdf4Dimid", NULL});
}

static status attach_scale(builder *build, hid_t dataset, haddr_t scale, int axis) {
    const move *moved = move_find(&build->links.moves, scale);
    return scale_attach(dataset, moved ? moved->to : scale, axis);
}

static status attach_scales(builder *build, const output_target *target, hid_t dataset) {
    const array *origin = target->origin;
    /* A netCDF coordinate is the scale of its own axis. */
    if (origin->extent.dims == 1 && origin->type->class != TYPE_COMPOUND && array_is_scale(origin))
        return attach_scale(build, dataset, origin->place.address, 0);
    for (int axis = 0; axis < target->layout.extent.dims; axis++) {
        scale_list scales;
        TRY(array_scales(&build->file->handles, origin, axis, &scales));
        for (size_t i = 0; i < scales.count; i++)
            TRY(attach_scale(build, dataset, scales.addresses[i], axis));
    }
    return STATUS_OK;
}

/* Chunks are encoded by the design, perhaps before the dataset exists, so the two must agree. Those of
 * variable-length data follow the dataset itself, whose stored elements are larger than the design's. */
static bool encodes_alike(const array *designed, const array *actual) {
    if (designed->storage != actual->storage || array_chunk_bytes(designed) != array_chunk_bytes(actual) ||
        designed->filters.count != actual->filters.count)
        return false;
    for (size_t i = 0; i < designed->filters.count; i++) {
        const filter *a = &designed->filters.items[i], *b = &actual->filters.items[i];
        const bool has_width = a->id == FILTER_SHUFFLE && a->value_count && b->value_count;
        if (a->id != b->id || (has_width && !designed->type->has_pointers && a->values[0] != b->values[0]))
            return false;
    }
    return true;
}

static status finish_target(builder *build, size_t t) {
    const output_design *design = build->design;
    const output_target *target = &design->targets[t];
    array *made = &build->file->arrays[t];
    if ((target->fate == TARGET_MEMBER || target->fate == TARGET_ADDED) &&
        shares_references(build, target->origin) && !(design->edits && design->edits[t].axes))
        TRY(attach_scales(build, target, made->dataset));
    /* An earlier sort's stamp no longer describes the data. */
    TRY(attribute_set_text(made->dataset, STAMP_ATTRIBUTE,
                           t == design->stamped_target ? design->stamp : NULL));
    made->place = target->layout.place;
    made->address = NO_ADDRESS;
    if (target->sharded)
        return STATUS_OK;
    TRY(array_describe(&build->file->handles, &build->file->bytes, made));
    made->extent = target->layout.extent;
    made->sparse = target->layout.sparse;
    build->file->bytes.keeps_holes |= made->sparse;
    if (!encodes_alike(&target->layout, made))
        return fail(STATUS_FAILED, "HDF5 did not store %s as planned; try --compress", made->place.path);
    return STATUS_OK;
}

/* An open dataset takes 15 kB, and a table may have thousands. */
static bool closes_at_once(const output_design *design, size_t t) {
    const target_edits *edits = design->edits ? &design->edits[t] : &(target_edits){0};
    return t < design->written_later && design->targets[t].fate == TARGET_KEPT &&
           edits->dropped_attributes.count == 0 && !edits->axes && !edits->is_new_scale;
}

static status create_targets(builder *build, bool added) {
    for (size_t t = 0; t < build->design->target_count; t++) {
        if ((build->design->targets[t].fate == TARGET_ADDED) != added)
            continue;
        const status outcome = open_or_create(build, t);
        TRY(pool_adopt(&build->file->handles, h5_release, build->file->arrays[t].dataset));
        TRY(outcome);
        if (!closes_at_once(build->design, t))
            continue;
        TRY(finish_target(build, t));
        pool_release(&build->file->handles, build->file->arrays[t].dataset);
        build->file->arrays[t].dataset = H5I_INVALID_HID;
    }
    return STATUS_OK;
}

status output_create(const output_design *design, const char *path, output *file) {
    builder build = {design, file, {.owner = &file->handles, .original = design->original}, NULL};
    TRY_ALLOC(file->arrays = pool_alloc(&file->handles, design->target_count, sizeof *file->arrays));
    file->array_count = design->target_count;
    TRY_ALLOC(build.types = pool_alloc(&file->handles, design->target_count, sizeof *build.types));
    TRY(design->in_memory ? STATUS_OK : striping_prepare_file(path, design->striped_like));
    TRY(design->original ? open_copy(design, path, file) : create_empty(design, path, file));
    H5_LOCKED;
    build.links.output = file->id;
    TRY(output_begin_edits(design, file));
    TRY(choose_types_and_remove(&build));
    TRY(create_targets(&build, false));
    if (design->original)
        TRY(relink_finish(&build.links));
    file->moves = build.links.moves;
    TRY(create_targets(&build, true));
    TRY(output_finish_edits(design, file));
    for (size_t t = 0; t < design->target_count; t++)
        TRY(closes_at_once(design, t) ? STATUS_OK : finish_target(&build, t));
    return STATUS_OK;
}

static status close_hdf5(output *file, const char *path) {
    H5_LOCKED;
    /* Nothing may be flushed first. H5Fflush of HDF5 1.10 corrupts free space that is persisted, and H5Dflush
     * of HDF5 2 fails on shared object header messages. */
    pool_free(&file->handles);
    const hid_t id = file->id;
    *file = (output){0};
    H5_WRITE(H5Fclose(id), path);
    return STATUS_OK;
}

status output_close(output *file, bool sync) {
    SCOPED_POOL(scope);
    raw_file bytes = {.path = file->bytes.path, .descriptor = file->bytes.descriptor};
    if (!file->bytes.writer) /* unlike a draft's, that descriptor is about to be closed */
        TRY(raw_open(&scope, bytes.path, O_RDWR, &bytes));
    TRY(raw_check_named(&file->bytes));
    TRY(close_hdf5(file, bytes.path));
    return sync ? raw_sync(&bytes) : raw_flush(&bytes);
}

void output_abandon(output *file) {
    pool_free(&file->handles);
    h5_release(file->id);
    *file = (output){0};
}
