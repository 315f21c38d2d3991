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

static status has_member(pool *owner, const datatype *type, const char *here, const char *wanted,
                         bool *found) {
    *found = strcmp(here, wanted) == 0;
    for (size_t m = 0; !*found && type->class == TYPE_COMPOUND && m < type->member_count; m++) {
        const char *path = pool_format(owner, "%s/%s", here, type->members[m].name);
        TRY_ALLOC(path);
        if (normal_path_is_within(wanted, path))
            TRY(has_member(owner, type->members[m].type, path, wanted, found));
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
    for (pad_value *other = values->items; other < values->items + values->count; other++)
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

static bool store_enum(const datatype *type, const char *text, char *element) {
    long double number;
    const bool is_number = parse_number(&type->number, text, &number);
    for (const type_member *member = type->members; member < type->members + type->member_count; member++)
        if (is_number ? member->value == number : strcasecmp(member->name, text) == 0) {
            number_store(&type->number, member->value, element);
            return true;
        }
    return false;
}

/* The text lasts as long as the plan. */
static bool store_string(const datatype *type, const char *text, char *element) {
    const bool fits = type->has_pointers || strlen(text) <= type->size;
    if (fits)
        string_store(type, text, strlen(text), element);
    return fits;
}

/* netCDF's _Unsigned turns an integer's sign around. Its values are then given in either reading. */
static bool store_value(const datatype *type, bool either_sign, const char *text, char *element) {
    number_format format = type->number;
    long double value;
    if (!type->is_number)
        return type->class == TYPE_STRING && store_string(type, text, element);
    if (type->class == TYPE_ENUM)
        return store_enum(type, text, element);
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

static status fill_leaf(const filler *state, const datatype *type, const char *member, char *element) {
    const pad_value *nearest = NULL;
    for (const pad_value *value = state->values->items;
         value && value < state->values->items + state->values->count; value++)
        if (location_same(&value->place, &state->data->place) &&
            normal_path_is_within(member, value->member) &&
            (!nearest || strlen(value->member) > strlen(nearest->member)))
            nearest = value;
    /* A value for many members or datasets is a number, so it leaves their strings empty. */
    const char *text = nearest ? nearest->text : state->values->others;
    if (!text || (!type->is_number && !(nearest && strcmp(member, nearest->member) == 0)))
        return STATUS_OK;
    if (store_value(type, state->either_sign, text, element))
        return STATUS_OK;
    const char *path = state->data->place.path;
    return fail(STATUS_BAD_INPUT, "--pad %s does not fit %s%s, whose type is %s; give it --pad %s%s=VALUE",
                nearest ? nearest->given : text, path, member, format_type(type).text, path, member);
}

static status fill(const filler *state, const datatype *type, const char *member, char *element) {
    if (type->class == TYPE_ARRAY) {
        for (size_t at = 0; at < type->size; at += type->item->size)
            TRY(fill(state, type->item, member, element + at));
        return STATUS_OK;
    }
    if (type->class != TYPE_COMPOUND)
        return fill_leaf(state, type, member, element);
    for (const type_member *each = type->members; each < type->members + type->member_count; each++) {
        const char *path = pool_format(state->owner, "%s/%s", member, each->name);
        TRY_ALLOC(path);
        TRY(fill(state, each->type, path, element + each->offset));
    }
    return STATUS_OK;
}

static status read_fill_value(pool *owner, const array *data, char *element) {
    if (data->type->class == TYPE_STRING) {
        const char *text;
        TRY(attribute_text(owner, data->dataset, "_FillValue", &text));
        if (text)
            store_string(data->type, text, element);
        return STATUS_OK;
    }
    SCOPED_ATTRIBUTE(value);
    TRY(attribute_open(data->dataset, "_FillValue", &value));
    if (value.count != 1 || value.type->has_pointers)
        return STATUS_OK;
    TRY(attribute_load("_FillValue", &value));
    if (same_type(value.type, data->type)) {
        memcpy(element, value.values.data, data->element_size);
    } else if (value.type->is_number && data->type->is_number) {
        long double number = number_load(&value.type->number, value.values.data);
        if (number_fit(&data->type->number, &number))
            number_store(&data->type->number, number, element);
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
        if (!padded->internal || (plan->spec.describes_result && padded->data.type->class == TYPE_COMPOUND))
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
