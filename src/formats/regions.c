/* HDF5's region references, and object references with a range, which are positions that no option can
 * update. */
#include "formats/format.h"

enum { REGIONS_EXAMINED = 4096, REFERENCES_AT_ONCE = 1024 };

/* Following a reference is slow, so a longer list is taken to have a wanted one. */
static status find_region(const node *dataset, bool (*is_wanted)(const void *context, haddr_t address),
                          const void *context, bool *found) {
    SCOPED_POOL(scope);
    input view = input_view(&dataset->tree->file, &scope);
    array data;
    TRY(array_open(&view, &dataset->place, &data));
    const uint64_t count = box_volume(&data.extent);
    if (data.type->reference != REFERS_TO_REGION || count == 0 || (*found = count > REGIONS_EXAMINED))
        return STATUS_OK;
    hdset_reg_ref_t *references = pool_alloc(&scope, count, sizeof *references);
    TRY_ALLOC(references);
    H5_READ(H5Dread(data.dataset, H5T_STD_REF_DSETREG, H5S_ALL, H5S_ALL, H5P_DEFAULT, references),
            dataset->place.path);
    for (uint64_t i = 0; !*found && i < count; i++) {
        H5_SCOPED target = H5Rdereference2(data.dataset, H5P_DEFAULT, H5R_DATASET_REGION, &references[i]);
        if (target < 0) /* a null reference */
            TRY(h5_tolerate_failure(dataset->place.path));
        else
            *found = is_wanted(context, h5_address(target));
    }
    return STATUS_OK;
}

bool regions_select_in(const node *dataset, bool (*is_wanted)(const void *context, haddr_t address),
                       const void *context) {
    H5_LOCKED;
    bool found = false;
    if (node_is_dataset(dataset) && dataset->type->class == TYPE_REFERENCE && !dataset->place.external)
        tree_note(dataset->tree, find_region(dataset, is_wanted, context, &found));
    return found;
}

static status find_reference(const node *dataset, const char *member, haddr_t address, bool *found) {
    SCOPED_POOL(scope);
    input view = input_view(&dataset->tree->file, &scope);
    array data;
    hobj_ref_t references[REFERENCES_AT_ONCE]; /* each is its object's address */
    TRY(array_open(&view, &dataset->place, &data));
    H5_SCOPED type = H5Tcreate(H5T_COMPOUND, sizeof *references);
    H5_READ(H5Tinsert(type, member, 0, H5T_STD_REF_OBJ), dataset->place.path);
    for (uint64_t done = 0; !*found && done < data.extent.count[0]; done += REFERENCES_AT_ONCE) {
        const uint64_t count = min_u64(data.extent.count[0] - done, REFERENCES_AT_ONCE);
        const box part = {1, {done}, {count}}, frame = {1, {0}, {count}};
        H5_SCOPED in_file = h5_select(&data.extent, &part);
        H5_SCOPED in_memory = h5_select(&frame, &frame);
        H5_READ(H5Dread(data.dataset, type, in_memory, in_file, H5P_DEFAULT, references),
                dataset->place.path);
        for (uint64_t i = 0; i < count; i++)
            *found |= references[i] == address;
    }
    return STATUS_OK;
}

bool references_lead_to(const node *dataset, const char *member, haddr_t address) {
    H5_LOCKED;
    bool found = false;
    if (dataset->dims == 1 && !dataset->place.external)
        tree_note(dataset->tree, find_reference(dataset, member, address, &found));
    return found;
}
