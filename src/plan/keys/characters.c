/* netCDF's classic model has no strings, and stores each as a row of a matrix of characters. */
#include "hdf5/datatype.h"
#include "hdf5/scale.h"
#include "plan/plan.h"

bool characters_form_strings(const array *data) {
    H5_LOCKED;
    return data->type->class == TYPE_STRING && data->element_size == 1 && data->extent.dims == 2 &&
           data->extent.count[1] > 0 &&
           (H5Aexists(data->dataset, "DIMENSION_LIST") > 0 || array_is_scale(data));
}

static status read_rows(const array *self, const box *part, char *data, chunk_space *space) {
    const array *characters = self->compute_context;
    const box rows = box_complete(part, &characters->extent);
    return array_read(characters, &rows, data, space);
}

const array *characters_behind(const array *strings) {
    return strings->compute == read_rows ? strings->compute_context : strings;
}

static status string_type(const array *characters, const datatype **type) {
    H5_LOCKED;
    H5_SCOPED made = H5Tcopy(H5T_C_S1);
    H5_READ(made, characters->place.path);
    H5_READ(H5Tset_size(made, characters->extent.count[1]), characters->place.path);
    H5_READ(H5Tset_strpad(made, H5T_STR_NULLPAD), characters->place.path);
    return type_adopt(made, characters->place.path, type);
}

status plan_join_characters(sort_plan *plan, selection *value) {
    array *strings = &value->data;
    if (value->dims != 2 || !characters_form_strings(strings))
        return STATUS_OK;
    if (plan->row_width)
        return fail(
            STATUS_BAD_INPUT,
            "%s holds its strings as rows of characters, so it cannot be a key or give the groups under "
            "%s; store them as strings, as netCDF-4 can",
            value->path, plan->spec.top ? "--pad" : "--quantiles");
    array *characters = pool_alloc(plan->owner, 1, sizeof *characters);
    TRY_ALLOC(characters);
    *characters = *strings;
    TRY(array_check_readable(plan->input, characters));
    TRY(string_type(characters, &value->type));
    *strings =
        (array){.place = characters->place,
                .dataset = characters->dataset, /* for its attributes and scales */
                .max_sides = {characters->max_sides[0]},
                .type = value->type,
                .element_size = value->type->size,
                .extent = {1, {0}, {characters->extent.count[0]}},
                .storage = characters->storage,
                .chunk = {characters->chunk[0]},
                .source_chunk_bytes = max_u64(characters->source_chunk_bytes, array_chunk_bytes(characters)),
                .address = NO_ADDRESS,
                .compute = read_rows,
                .compute_context = characters};
    value->dims = 1;
    return STATUS_OK;
}
