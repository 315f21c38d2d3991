/* Members whose values are stored differently in different files. Each file gets a view that shows them in
 * one form: as they are in a wider type, or else as the format's reader shows them. */
#include <math.h>

#include "collection/joining.h"
#include "formats/describing.h"
#include "formats/netcdf.h"
#include "hdf5/attribute.h"
#include "hdf5/common_type.h"
#include "hdf5/digest.h"

static status has_narrow_attribute(const array *data, const char *name, bool *narrow) {
    SCOPED_ATTRIBUTE(value);
    TRY(attribute_open(data->dataset, name, &value));
    *narrow &= value.count == 0 || value.type->size <= sizeof(float);
    return STATUS_OK;
}

static status read_meaning(const concat_file *file, const array *data, node *dataset, stored_form *form) {
    text_list warnings = {0};
    value_query query = {.path = data->place.path,
                         .dataset = dataset,
                         .data = data,
                         .stored = form->format,
                         .read = form->format,
                         .warnings = &warnings};
    if (!file->plan.spec.raw)
        TRY(formats_read_values(&query));
    form->format = query.read;
    form->meaning = query.meaning;
    form->meaning.mask = form->meaning.packing_holder = NULL;
    form->has_own_packing = !query.meaning.packed || node_find_attribute(dataset, "scale_factor") ||
                            node_find_attribute(dataset, "add_offset");
    form->unpacks_to_float32 = form->format.size <= (form->format.kind == NUMBER_FLOAT ? 4 : 2);
    TRY(has_narrow_attribute(data, "scale_factor", &form->unpacks_to_float32));
    return has_narrow_attribute(data, "add_offset", &form->unpacks_to_float32);
}

static status read_form(joining *state, const joined_dataset *dataset, const concat_file *file,
                        const concat_member *member, stored_form **made) {
    stored_form *form = *made = pool_alloc(state->owner, 1, sizeof *form);
    node *item = concat_node(file, member);
    TRY_ALLOC(form);
    const datatype *type = member->data.type;
    *form = (stored_form){concat_path(file), type,
                          .is_number = item && type->is_number && type->class != TYPE_ENUM,
                          .format = type->number, .dataset = dataset};
    form->is_time = concat_read_time(item, &form->time); /* only the model's texts outlast its file */
    return form->is_number ? read_meaning(file, &member->data, item, form) : STATUS_OK;
}

status concat_note_form(joining *state, joined_dataset *dataset, const concat_file *file,
                        const concat_member *member) {
    node *item = concat_node(file, member);
    const array *expected = &dataset->member->data;
    unsigned differences = dataset->in_this_file;
    dataset->in_this_file = 0;
    if (!same_type(member->data.type, expected->type))
        differences |= DIFFERS_IN_TYPE;
    dataset->differences |= differences;
    if (!differences || member->level || concat_numbers_places(&file->plan, &member->data))
        return STATUS_OK;
    TRY(concat_give_forms(state, dataset));
    TRY(read_form(state, dataset, file, member, &dataset->forms[file->number]));
    stored_form *form = dataset->forms[file->number];
    dataset->shown.is_retyped = dataset->differences & (DIFFERS_IN_TYPE | DIFFERS_IN_CATEGORIES);
    return differences & DIFFERS_IN_CATEGORIES ? concat_add_categories(state, dataset, file, item, form)
                                               : STATUS_OK;
}

bool concat_is_gap(const stored_form *form, long double value) {
    const value_meaning *meaning = &form->meaning;
    bool is_gap =
        isnan(value) || (meaning->has_range && (value < meaning->lowest || value > meaning->highest));
    for (size_t g = 0; g < meaning->gap_count; g++)
        is_gap |= value == meaning->gaps[g];
    return is_gap;
}

typedef struct number_scan {
    const stored_form *form;
    number_visitor visit;
    void *context;
    bool *has_gaps;
} number_scan;

static status take_number(void *context, uint64_t element, uint64_t digest, long double number) {
    (void)element;
    (void)digest;
    const number_scan *scan = context;
    if (concat_is_gap(scan->form, number))
        *scan->has_gaps = true;
    else
        scan->visit(scan->context, scan->form, number);
    return STATUS_OK;
}

status concat_scan_numbers(const joining *state, const joined_dataset *dataset, number_visitor visit,
                           void *context, bool *has_gaps) {
    *has_gaps = false;
    for (size_t i = 0; i < state->inputs->paths.count; i++) {
        SCOPED_POOL(scope);
        number_scan scan = {concat_form(dataset, i), visit, context, has_gaps};
        input file;
        array data;
        if (!state->inputs->parts[i].has_key)
            continue;
        TRY(concat_open_file(state->inputs, i, &scope, &file));
        TRY(array_open_path(&file, dataset->joined->place.path, &data));
        TRY(array_check_readable(&file, &data));
        TRY(joined_blame(file.path, digest_each(&data, take_number, &scan)));
    }
    return STATUS_OK;
}

/* The maps of the views. */

static void unpack(const void *context, void *values, size_t count) {
    const stored_form *form = context;
    const value_meaning *meaning = &form->meaning;
    const bool narrow = meaning->packed && form->unpacks_to_float32;
    for (double *value = values, *end = value + count; value < end; value++)
        *value = concat_is_gap(form, *value) ? NAN
                 : narrow                    ? (float)*value * (float)meaning->scale + (float)meaning->offset
                                             : meaning_unpack(meaning, *value);
}

static void replace_gaps(const void *context, void *values, size_t count) {
    const stored_form *form = context;
    for (long double *value = values, *end = value + count; value < end; value++)
        *value = concat_is_gap(form, *value) ? form->dataset->gap : *value;
}

void concat_map_all(const joining *state, joined_dataset *dataset, const datatype *via,
                    void (*map)(const void *context, void *values, size_t count)) {
    for (size_t i = 0; i < state->inputs->paths.count; i++) {
        array_view *view = &concat_form(dataset, i)->view;
        view->map = map;
        view->via = via;
    }
}

status concat_common_type(joining *state, const joined_dataset *dataset, const datatype **type) {
    const node *item = concat_node(&state->model, dataset->member);
    *type = dataset->own->type;
    for (size_t i = 0; *type && i < state->inputs->paths.count; i++)
        TRY(common_type(*type, concat_form(dataset, i)->type, type));
    /* netCDF reads only the enums that its file has declared. */
    if (*type && item && netcdf_wrote(item) && type_holds(*type, TYPE_ENUM) &&
        !same_type(*type, dataset->own->type))
        *type = NULL;
    return STATUS_OK;
}

status concat_set_type(joining *state, joined_dataset *dataset, const datatype *type) {
    return same_type(type, dataset->joined->type) ? STATUS_OK
                                                  : array_retype(state->owner, type, dataset->joined);
}

static status set_gap(joining *state, joined_dataset *dataset, long double gap) {
    char *element = pool_alloc(state->owner, 1, dataset->joined->element_size);
    TRY_ALLOC(element);
    number_store(&dataset->joined->type->number, gap, element);
    dataset->joined->fill = dataset->shown.gap = element;
    return STATUS_OK;
}

status concat_set_decoded(joining *state, joined_dataset *dataset, bool has_gaps, long double gap) {
    dataset->joined->is_decoded = dataset->shown.is_decoded = true;
    dataset->joined->fill = NULL;
    dataset->gap = gap;
    return has_gaps ? set_gap(state, dataset, gap) : STATUS_OK;
}

status concat_refuse_form(const joining *state, const joined_dataset *dataset, const char *reason) {
    const stored_form *own = dataset->own, *other = own;
    for (size_t i = 0; i < state->inputs->paths.count; i++) {
        const stored_form *form = concat_form(dataset, i);
        if (other == own || (same_type(other->type, own->type) && !same_type(form->type, own->type)))
            other = form;
    }
    const char *path = dataset->joined->place.path;
    const type_text a = format_type(own->type), b = format_type(other->type);
    if (same_type(other->type, own->type))
        return fail(STATUS_BAD_INPUT, "--concat: %s is stored in different ways in %s and %s, %s", path,
                    own->file, other->file, reason);
    return fail(STATUS_BAD_INPUT, "--concat: the type of %s is %s in %s, but %s%s in %s, %s", path, a.text,
                own->file, strcmp(a.text, b.text) == 0 ? "another kind of " : "", b.text, other->file,
                reason);
}

static void check_double(void *context, const stored_form *form, long double value) {
    (void)form;
    *(bool *)context &= (long double)(double)value == value;
}

/* Only its values tell whether a float64 holds those of a 64-bit integer. */
static status check_fits_double(const joining *state, const joined_dataset *dataset) {
    bool any_wide = false, fits = true, has_gaps;
    for (size_t i = 0; i < state->inputs->paths.count; i++) {
        const stored_form *form = concat_form(dataset, i);
        fits &= form->is_number;
        any_wide |= form->format.kind != NUMBER_FLOAT && form->format.size == sizeof(int64_t);
    }
    if (fits && any_wide)
        TRY(concat_scan_numbers(state, dataset, check_double, &fits, &has_gaps));
    return fits ? STATUS_OK : concat_refuse_form(state, dataset, "and no type holds all its values exactly");
}

static status decode(joining *state, joined_dataset *dataset) {
    bool narrow = true, can_unpack = true;
    for (size_t i = 0; i < state->inputs->paths.count; i++) {
        const stored_form *form = concat_form(dataset, i);
        narrow &= form->unpacks_to_float32;
        can_unpack &= form->has_own_packing && !form->codes;
        if (form->meaning.packed && state->spec.missing.count > 0 && dataset == state->inputs->datasets)
            return concat_refuse_form(state, dataset, "so --missing cannot name its stored numbers");
    }
    if (!can_unpack)
        return concat_refuse_form(state, dataset, "and its format cannot have it unpacked");
    TRY(check_fits_double(state, dataset));
    TRY(concat_set_type(state, dataset, standard_type(narrow ? "float32" : "float64")));
    concat_map_all(state, dataset, standard_type("float64"), unpack);
    return concat_set_decoded(state, dataset, true, NAN);
}

static bool same_gaps(const value_meaning *a, const value_meaning *b) {
    bool same = a->gap_count == b->gap_count && a->has_range == b->has_range &&
                (!a->has_range || (a->lowest == b->lowest && a->highest == b->highest));
    for (size_t g = 0; same && g < a->gap_count; g++)
        same = a->gaps[g] == b->gaps[g];
    return same;
}

/* The attributes agree, but each type may imply a gap value of its own. */
static status widen_gaps(joining *state, joined_dataset *dataset) {
    const value_meaning *widest = NULL;
    bool alike = true;
    for (size_t i = 0; i < state->inputs->paths.count; i++) {
        const stored_form *form = concat_form(dataset, i);
        alike &= same_gaps(&form->meaning, &dataset->own->meaning);
        if (same_type(form->type, dataset->joined->type))
            widest = &form->meaning;
    }
    long double fill;
    if (node_number(concat_node(&state->model, dataset->member), "_FillValue", &fill))
        TRY(set_gap(state, dataset, fill));
    if (alike)
        return STATUS_OK;
    if (!widest || widest->gap_count == 0)
        return decode(state, dataset);
    dataset->gap = widest->gaps[0];
    concat_map_all(state, dataset, standard_type("long double"), replace_gaps);
    return STATUS_OK;
}

static status widen(joining *state, joined_dataset *dataset) {
    const datatype *type = dataset->index_type;
    if (!type) {
        TRY(concat_common_type(state, dataset, &type));
        TRY(concat_widen_codes(dataset, &type));
    }
    if (!type) {
        TRY(check_fits_double(state, dataset));
        type = standard_type("float64");
    }
    TRY(concat_set_type(state, dataset, type));
    const bool has_codes = dataset->categories || dataset->index_type ||
                           formats_positions(concat_node(&state->model, dataset->member)).name;
    if (!dataset->own->is_number || has_codes || !(dataset->differences & DIFFERS_IN_TYPE))
        return STATUS_OK;
    return node_find_attribute(concat_node(&state->model, dataset->member), "_Unsigned")
               ? decode(state, dataset)
               : widen_gaps(state, dataset);
}

/* HDF5 converts between strings only within one character set, and knows nothing of _Unsigned. */
static status finish_view(const joined_dataset *dataset, stored_form *form) {
    array_view *view = &form->view;
    const datatype *shown = dataset->joined->type;
    if (view->context || type_is_variable(shown)) /* the reader of such strings takes any kind */
        return STATUS_OK;
    view->context = form;
    if (form->codes) {
        view->map = concat_recode;
        view->via = shown;
    }
    const datatype *taken = form->type;
    if (taken->class == TYPE_STRING && taken->is_utf8 != shown->is_utf8) {
        const hid_t other = h5_new_type(taken);
        H5Tset_cset(other, shown->is_utf8 ? H5T_CSET_UTF8 : H5T_CSET_ASCII);
        TRY(type_adopt(other, "a type", &taken));
    } else if (view->map && form->is_number && form->format.kind != taken->number.kind) {
        const hid_t other = h5_new_type(taken);
        H5Tset_sign(other, form->format.kind == NUMBER_SIGNED ? H5T_SGN_2 : H5T_SGN_NONE);
        TRY(type_adopt(other, "a type", &taken));
    }
    view->type = view->map || !same_type(taken, shown) ? taken : NULL;
    return STATUS_OK;
}

static status set_views(joining *state, joined_dataset *dataset) {
    const size_t count = state->inputs->paths.count;
    TRY_ALLOC(dataset->views = pool_alloc(state->owner, count, sizeof(array_view *)));
    for (size_t i = 0; i < count; i++) {
        stored_form *form = concat_form(dataset, i);
        TRY(finish_view(dataset, form));
        dataset->views[i] = form->view.type ? &form->view : NULL;
    }
    joined_set_views(dataset->joined, dataset->views);
    return STATUS_OK;
}

status concat_give_forms(joining *state, joined_dataset *dataset) {
    if (dataset->own)
        return STATUS_OK;
    TRY_ALLOC(dataset->forms = pool_alloc(state->owner, state->inputs->paths.count, sizeof(stored_form *)));
    return read_form(state, dataset, &state->model, dataset->member, &dataset->own);
}

/* SciPy fails on some slices of a matrix whose indices and indptr have different types. So where the files
 * differ, or indptr outgrows its type, both get the one that SciPy would choose. */
static status match_index_types(joining *state, joined_dataset *offsets) {
    const node *indptr = concat_node(&state->model, offsets->member), *list = node_sibling(indptr, "indices");
    if (!offsets->member->level || !node_is_named(indptr, "indptr") || !sparse_is_matrix(indptr->parent))
        return STATUS_OK;
    const concat_member *found = concat_find_member(&state->model.members, list->place.path, 0);
    joined_dataset *indices = found ? &state->inputs->datasets[found - state->model.members.items] : NULL;
    if (!indices || !list->is_integer ||
        (!((offsets->differences | indices->differences) & DIFFERS_IN_TYPE) &&
         offsets->joined->element_size == offsets->member->data.element_size))
        return STATUS_OK;
    const bool is_narrow =
        describing_has_narrow_positions(list) && indices->joined->extent.count[0] <= INT32_MAX;
    offsets->index_type = indices->index_type = standard_type(is_narrow ? "int32" : "int64");
    TRY(concat_set_type(state, offsets, offsets->index_type));
    return concat_give_forms(state, indices);
}

status concat_reconcile(joining *state) {
    H5_LOCKED;
    joined_dataset *first = state->inputs->datasets, *end = first + state->inputs->dataset_count;
    for (joined_dataset *dataset = first; dataset < end && !state->spec.older; dataset++)
        TRY(match_index_types(state, dataset));
    for (joined_dataset *dataset = first; dataset < end; dataset++)
        if (dataset->own && dataset->differences & DIFFERS_IN_TIME && !dataset->step)
            TRY(concat_reconcile_times(state, dataset->own->time.holder));
    for (joined_dataset *dataset = first; dataset < end; dataset++) {
        if (!dataset->own)
            continue;
        TRY(concat_settle_flags(state, dataset));
        if (!dataset->step)
            TRY(dataset->differences & DIFFERS_IN_PACKING ? decode(state, dataset) : widen(state, dataset));
        TRY(set_views(state, dataset));
        if (dataset->categories)
            TRY(concat_hold_categories(state, dataset));
    }
    return tree_status(state->model.plan.tree);
}
