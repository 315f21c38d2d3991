#include "hdf5/references.h"

#include "hdf5/array.h"
#include "hdf5/attribute.h"

enum { ELEMENTS_AT_ONCE = 1 << 16 };

typedef struct patcher {
    reference_map map;
    status outcome;
} patcher;

const move *move_find(const move_list *moves, haddr_t from) {
    for (size_t i = 0; i < moves->count; i++)
        if (moves->items[i].from == from)
            return &moves->items[i];
    return NULL;
}

static status translate_object_reference(reference_map *map, char *value) {
    hobj_ref_t address;
    haddr_t moved = HADDR_UNDEF;
    memcpy(&address, value, sizeof address);
    if (address != 0 && address != HADDR_UNDEF)
        TRY(map->locate(map->context, address, &moved));
    if (moved != HADDR_UNDEF) {
        address = moved;
        memcpy(value, &address, sizeof address);
        map->changed = true;
    }
    return STATUS_OK;
}

/* A region reference is a place in its file's heap, which holds the dataset's address and the region. */
static status translate_region_reference(reference_map *map, char *value) {
    if (items_are_all(value, sizeof(hdset_reg_ref_t), "", 1))
        return STATUS_OK;
    H5_SCOPED object = H5Rdereference2(map->from_file, H5P_DEFAULT, H5R_DATASET_REGION, value);
    if (object < 0)
        TRY(h5_tolerate_failure("a region reference"));
    haddr_t moved = HADDR_UNDEF;
    TRY(map->locate(map->context, object < 0 ? HADDR_UNDEF : h5_address(object), &moved));
    if (moved == HADDR_UNDEF)
        return STATUS_OK;
    H5_SCOPED region = H5Rget_region(map->from_file, H5R_DATASET_REGION, value);
    H5_SCOPED target = H5Oopen_by_addr(map->to_file, moved);
    H5_TRY(H5_WRITING, H5Rcreate(value, target, ".", H5R_DATASET_REGION, region), "update",
           "a region reference");
    map->changed = true;
    return STATUS_OK;
}

static status translate_references(reference_map *map, const datatype *type, char *values, size_t count,
                                   size_t stride) {
    const bool to_objects = type->reference == REFERS_TO_OBJECT;
    if (type->reference == REFERS_TO_OTHER)
        return fail(STATUS_BAD_INPUT,
                    "the file holds references of the kind that HDF5 1.12 added, or with short addresses, "
                    "which cannot follow a dataset whose shape or storage changes; add --only");
    for (size_t i = 0; i < count; i++)
        TRY(to_objects ? translate_object_reference(map, values + i * stride)
                       : translate_region_reference(map, values + i * stride));
    return STATUS_OK;
}

static status translate_values(reference_map *map, const datatype *type, char *values, size_t count,
                               size_t stride) {
    if (!type_holds(type, TYPE_REFERENCE))
        return STATUS_OK;
    if (type->class == TYPE_REFERENCE)
        return translate_references(map, type, values, count, stride);
    for (size_t m = 0; m < type->member_count; m++)
        TRY(translate_values(map, type->members[m].type, values + type->members[m].offset, count, stride));
    for (size_t i = 0; type->item && i < count; i++) {
        hvl_t sequence = {box_volume(&type->sides), values + i * stride};
        if (type->class == TYPE_SEQUENCE)
            memcpy(&sequence, values + i * stride, sizeof sequence);
        TRY(translate_values(map, type->item, sequence.p, sequence.len, type->item->size));
    }
    return STATUS_OK;
}

status references_translate(reference_map *map, const datatype *type, char *values, size_t count) {
    H5_LOCKED;
    return translate_values(map, type, values, count, type->size);
}

static status patch_attribute(patcher *patch, hid_t object, const char *name) {
    SCOPED_ATTRIBUTE(value);
    TRY(attribute_open(object, name, &value));
    if (value.count == 0 || !type_holds(value.type, TYPE_REFERENCE))
        return STATUS_OK;
    TRY(attribute_load(name, &value));
    patch->map.changed = false;
    TRY(references_translate(&patch->map, value.type, value.values.data, value.count));
    if (patch->map.changed)
        H5_TRY(H5_WRITING, H5Awrite(value.id, h5_type(value.type), value.values.data), "write the attribute",
               name);
    return STATUS_OK;
}

static status patch_part(patcher *patch, const array *data, const box *part, buffer *values) {
    const size_t count = box_volume(part);
    TRY(buffer_reserve(values, count * data->element_size));
    memset(values->data, 0, count * data->element_size);
    H5_SCOPED in_file = part->dims ? h5_select(&data->extent, part) : H5Dget_space(data->dataset);
    H5_SCOPED in_memory = part->dims ? h5_select(part, part) : H5Dget_space(data->dataset);
    H5_READ(H5Dread(data->dataset, h5_type(data->type), in_memory, in_file, H5P_DEFAULT, values->data),
            data->place.path);
    patch->map.changed = false;
    status outcome = references_translate(&patch->map, data->type, values->data, count);
    if (outcome == STATUS_OK && patch->map.changed &&
        H5Dwrite(data->dataset, h5_type(data->type), in_memory, in_file, H5P_DEFAULT, values->data) < 0)
        outcome = h5_fail(H5_WRITING, "write", data->place.path);
    H5Dvlen_reclaim(h5_type(data->type), in_memory, H5P_DEFAULT, values->data);
    return outcome;
}

static status patch_dataset(patcher *patch, pool *scope, hid_t dataset, const char *name) {
    const datatype *type;
    TRY(type_adopt(H5Dget_type(dataset), name, &type));
    if (!type_holds(type, TYPE_REFERENCE))
        return STATUS_OK;
    /* Touching these would open the files behind them for writing. */
    H5_SCOPED creation = H5Dget_create_plist(dataset);
    if (H5Pget_layout(creation) == H5D_VIRTUAL || H5Pget_external_count(creation) > 0)
        return STATUS_OK;
    array data = {.place.path = name, .dataset = dataset};
    TRY(array_describe(scope, NULL, &data));
    uint64_t tile[MAX_DIMS];
    for (int d = 0; d < data.extent.dims; d++)
        tile[d] = max_u64(1, data.chunk[d]);
    tile_grow(tile, &data.extent, ELEMENTS_AT_ONCE);
    const box tiles = box_tiles(&data.extent, tile);
    SCOPED_BUFFER(values);
    for (uint64_t n = 0; n < box_volume(&tiles); n++) {
        const box whole = box_tile(&tiles, tile, n), part = box_intersect(&whole, &data.extent);
        TRY(patch_part(patch, &data, &part, &values));
    }
    return STATUS_OK;
}

static status patch_object(patcher *patch, const char *name, const H5O_info_t *info) {
    SCOPED_POOL(scope);
    TRY(stop_check());
    H5_SCOPED object = H5Oopen_by_addr(patch->map.to_file, info->addr);
    H5_READ(object, name);
    text_list attributes;
    TRY(attribute_names(&scope, object, &attributes));
    for (size_t i = 0; i < attributes.count; i++)
        TRY(patch_attribute(patch, object, attributes.items[i]));
    return info->type == H5O_TYPE_DATASET ? patch_dataset(patch, &scope, object, name) : STATUS_OK;
}

static herr_t visit(hid_t root, const char *name, const H5O_info_t *info, void *context) {
    (void)root;
    patcher *patch = context;
    patch->outcome = patch_object(patch, name, info);
    return patch->outcome != STATUS_OK;
}

static status locate_moved(const void *moves, haddr_t from, haddr_t *to) {
    const move *moved = move_find(moves, from);
    *to = moved ? moved->to : HADDR_UNDEF;
    return STATUS_OK;
}

status references_patch(hid_t output, hid_t original, const move_list *moves) {
    H5_LOCKED;
    patcher patch = {{original, output, locate_moved, moves, false}, STATUS_OK};
    if (moves->count > 0)
        H5_READ(H5Ovisit2(output, H5_INDEX_NAME, H5_ITER_INC, visit, &patch, H5O_INFO_BASIC), "its groups");
    if (patch.outcome == STATUS_DAMAGED)
        return fail(STATUS_DAMAGED, "%s; any references in it could not be updated, so add --only",
                    status_message());
    return patch.outcome;
}
