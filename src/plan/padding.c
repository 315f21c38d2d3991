/* --pad: the element that fills the added places of each column. */
#include <math.h>
#include <stdlib.h>
#include <strings.h>

#include "hdf5/attribute.h"
#include "plan/moves/records.h"

/* One PATH=VALUE. */
typedef struct pad_value {
    const char *given, *text;
    location place;
    const char *member; /* "" for the whole dataset, else such as "/position/x" */
} pad_value;

typedef struct pad_values {
    pad_value *items;
    size_t count;
    const char *others; /* the VALUE without a PATH */
    const char *indices;
} pad_values;

static status member_path(pool *owner, const char *parent, hid_t type, int m, const char **path) {
    char *name = H5Tget_member_name(type, (unsigned)m);
    *path = name ? pool_format(owner, "%s/%s", parent, name) : NULL;
    H5free_memory(name);
    TRY_ALLOC(*path);
    return STATUS_OK;
}

static status has_member(pool *owner, hid_t type, const char *here, const char *wanted, bool *found) {
    *found = strcmp(here, wanted) == 0;
    for (int m = 0; !*found && H5Tget_class(type) == H5T_COMPOUND && m < H5Tget_nmembers(type); m++) {
        const char *path;
        TRY(member_path(owner, here, type, m, &path));
        H5_SCOPED member = H5Tget_member_type(type, (unsigned)m);
        if (normal_path_is_within(wanted, path))
            TRY(has_member(owner, member, path, wanted, found));
    }
    return STATUS_OK;
}

static status find_path(sort_plan *plan, const char *path, pad_value *value) {
    array data;
    bool found;
    TRY(select_dataset(plan->input, path, &data, &value->member));
    TRY(has_member(plan->owner, data.type, "", value->member, &found));
    value->place = data.place;
    return found ? STATUS_OK : fail(STATUS_BAD_INPUT, "%s has no member %s", data.place.path, value->member);
}

static status set_once(const char **slot, const char *text, const char *what) {
    if (*slot)
        return fail(STATUS_BAD_INPUT, "--pad gives two values for %s: %s and %s", what, *slot, text);
    *slot = text;
    return STATUS_OK;
}

static status add_value(sort_plan *plan, pad_values *values, const pad_value *value, const char *path) {
    if (!plan_moves(plan, &value->place) && !plan->spec.describes_result)
        return fail(STATUS_BAD_INPUT, "--pad %s: %s does not move with the keys; add --carry %s",
                    value->given, value->place.path, value->place.path);
    for (pad_value *other = values->items; other && other < values->items + values->count; other++)
        if (location_same(&other->place, &value->place) && strcmp(other->member, value->member) == 0)
            return set_once(&other->text, value->text, path);
    values->items[values->count++] = *value;
    return STATUS_OK;
}

/* Names and values may both hold an "=", so it splits at the last that leaves an existing path. */
static status read_value(sort_plan *plan, const char *given, pad_values *values) {
    if (!strchr(given, '='))
        return set_once(&values->others, given, "all other datasets");
    const char *indices = normal_path(plan->owner, plan->spec.indices ? plan->spec.indices : "");
    TRY_ALLOC(indices);
    for (const char *split = given + strlen(given); split-- > given;) {
        if (*split != '=')
            continue;
        const char *written = pool_format(plan->owner, "%.*s", (int)(split - given), given);
        TRY_ALLOC(written);
        const char *path = normal_path(plan->owner, written);
        TRY_ALLOC(path);
        if (plan->spec.indices && strcmp(path, indices) == 0)
            return set_once(&values->indices, split + 1, path);
        pad_value value = {.given = given, .text = split + 1};
        const status outcome = find_path(plan, path, &value);
        if (outcome != STATUS_BAD_INPUT)
            return outcome == STATUS_OK ? add_value(plan, values, &value, path) : outcome;
    }
    return fail(STATUS_BAD_INPUT, "--pad %s: %s", given, status_message());
}

/* As NumPy would, it first reads a float as a double. */
static bool parse_number(const number_format *format, const char *text, long double *value) {
    char *end = NULL;
    errno = 0;
    *value = format->kind == NUMBER_FLOAT ? strtod(text, &end) : strtold(text, &end);
    return end != text && !*end && !(errno == ERANGE && isinf(*value)) && number_fit(format, value);
}

static bool store_enum(hid_t type, const number_format *format, const char *text, char *element) {
    long double number;
    const bool is_number = parse_number(format, text, &number);
    bool found = false;
    for (int m = 0; !found && m < H5Tget_nmembers(type); m++) {
        char *name = H5Tget_member_name(type, (unsigned)m);
        H5Tget_member_value(type, (unsigned)m, element);
        found = is_number ? number_load(format, element) == number : name && strcasecmp(name, text) == 0;
        H5free_memory(name);
    }
    return found;
}

static bool store_string(hid_t type, const char *text, char *element) {
    const size_t size = H5Tget_size(type), length = strlen(text);
    if (H5Tis_variable_str(type) > 0) {
        memcpy(element, (const void *)&text, sizeof text); /* the text lasts as long as the plan */
        return true;
    }
    if (length > size)
        return false;
    memset(element, H5Tget_strpad(type) == H5T_STR_SPACEPAD ? ' ' : 0, size);
    memcpy(element, text, length); /* NOLINT(bugprone-not-null-terminated-result): it has a fixed length */
    return true;
}

/* netCDF's _Unsigned turns an integer's sign around. Its values are then given in either reading. */
static bool store_value(hid_t type, bool either_sign, const char *text, char *element) {
    number_format format;
    long double value;
    if (number_describe(type, &format))
        return H5Tget_class(type) == H5T_STRING && store_string(type, text, element);
    if (H5Tget_class(type) == H5T_ENUM)
        return store_enum(type, &format, text, element);
    if (!parse_number(&format, text, &value)) {
        if (!either_sign || format.kind == NUMBER_FLOAT)
            return false;
        format.kind = format.kind == NUMBER_SIGNED ? NUMBER_UNSIGNED : NUMBER_SIGNED;
        if (!parse_number(&format, text, &value))
            return false;
    }
    number_store(&format, value, element);
    return true;
}

typedef struct filler {
    pool *owner;
    const pad_values *values;
    const array *data;
    bool either_sign;
} filler;

static status fill_leaf(const filler *state, hid_t type, const char *member, char *element) {
    const pad_value *nearest = NULL;
    for (const pad_value *value = state->values->items;
         value && value < state->values->items + state->values->count; value++)
        if (location_same(&value->place, &state->data->place) &&
            normal_path_is_within(member, value->member) &&
            (!nearest || strlen(value->member) > strlen(nearest->member)))
            nearest = value;
    /* A value for many members or datasets is a number, so it leaves their strings empty. */
    number_format format;
    const char *text = nearest ? nearest->text : state->values->others;
    if (!text || (number_describe(type, &format) && !(nearest && strcmp(member, nearest->member) == 0)))
        return STATUS_OK;
    if (store_value(type, state->either_sign, text, element))
        return STATUS_OK;
    const char *path = state->data->place.path;
    return fail(STATUS_BAD_INPUT, "--pad %s does not fit %s%s, whose type is %s; give it --pad %s%s=VALUE",
                nearest ? nearest->given : text, path, member, format_type(type).text, path, member);
}

static status fill(const filler *state, hid_t type, const char *member, char *element) {
    if (H5Tget_class(type) == H5T_ARRAY) {
        H5_SCOPED component = H5Tget_super(type);
        H5_READ(component, state->data->place.path);
        for (size_t at = 0; at < H5Tget_size(type); at += H5Tget_size(component))
            TRY(fill(state, component, member, element + at));
        return STATUS_OK;
    }
    if (H5Tget_class(type) != H5T_COMPOUND)
        return fill_leaf(state, type, member, element);
    for (int m = 0; m < H5Tget_nmembers(type); m++) {
        const char *path;
        TRY(member_path(state->owner, member, type, m, &path));
        H5_SCOPED member_type = H5Tget_member_type(type, (unsigned)m);
        H5_READ(member_type, state->data->place.path);
        TRY(fill(state, member_type, path, element + H5Tget_member_offset(type, (unsigned)m)));
    }
    return STATUS_OK;
}

static status read_fill_value(pool *owner, const array *data, char *element) {
    if (H5Tget_class(data->type) == H5T_STRING) {
        const char *text;
        TRY(attribute_text(owner, data->dataset, "_FillValue", &text));
        if (text)
            store_string(data->type, text, element);
        return STATUS_OK;
    }
    SCOPED_ATTRIBUTE(value);
    number_format from, to;
    TRY(attribute_open(data->dataset, "_FillValue", &value));
    if (value.count != 1 || h5_type_holds(value.type, H5T_VLEN))
        return STATUS_OK;
    TRY(attribute_load("_FillValue", &value));
    if (H5Tequal(value.type, data->type) > 0) {
        memcpy(element, value.values.data, data->element_size);
    } else if (!number_describe(value.type, &from) && !number_describe(data->type, &to)) {
        long double number = number_load(&from, value.values.data);
        if (number_fit(&to, &number))
            number_store(&to, number, element);
    }
    return STATUS_OK;
}

static status pad_column(sort_plan *plan, const pad_values *values, column *padded) {
    const array *data = &padded->data;
    const char *is_unsigned = NULL;
    char *element = pool_alloc(plan->owner, 1, data->element_size);
    TRY_ALLOC(padded->padding = element);
    if (!plan->spec.raw) {
        TRY(read_fill_value(plan->owner, data, element));
        TRY(attribute_text(plan->owner, data->dataset, "_Unsigned", &is_unsigned));
    }
    return fill(&(filler){plan->owner, values, data, is_unsigned != NULL}, data->type, "", element);
}

static status pad_indices(sort_plan *plan, const char *text) {
    const number_format *format = &plan->index_format;
    long double value;
    if (parse_number(format, text ? text : "-1", &value)) {
        number_store(format, value, plan->index_padding);
        return STATUS_OK;
    }
    if (text)
        return fail(STATUS_BAD_INPUT, "--pad %s=%s does not fit the indices, whose type is %s",
                    plan->spec.indices, text, number_name(format));
    return fail(STATUS_BAD_INPUT,
                "--pad gives indices -1, which --index-type %s cannot hold; give them --pad %s=VALUE",
                number_name(format), plan->spec.indices);
}

status plan_choose_padding(sort_plan *plan) {
    const text_list *given = &plan->spec.pad;
    pad_values values = {.items = pool_alloc(plan->owner, given->count, sizeof(pad_value))};
    TRY_ALLOC(values.items);
    for (size_t i = 0; i < given->count; i++)
        TRY(read_value(plan, given->items[i], &values));
    /* In a result, the fixed members of a compound that holds a key show where the padding is. */
    for (column *padded = plan->columns; padded < plan->columns + plan->column_count; padded++)
        if (!padded->internal ||
            (plan->spec.describes_result && H5Tget_class(padded->data.type) == H5T_COMPOUND))
            TRY(pad_column(plan, &values, padded));
    for (size_t d = 0; d < plan->records->dataset_count; d++) {
        record_dataset *dataset = plan->records->datasets[d];
        column padded = {.data = dataset->data};
        if (dataset->is_variable && !dataset->level)
            TRY(pad_column(plan, &values, &padded));
        dataset->padding = padded.padding;
    }
    return plan->index_format.size ? pad_indices(plan, values.indices) : STATUS_OK;
}
