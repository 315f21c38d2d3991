/* The values of a key that sort last, and netCDF's _Unsigned. */
#include <math.h>
#include <stdlib.h>
#include <strings.h>

#include "hdf5/attribute.h"
#include "plan/plan.h"

/* Converts a value to the key's stored type. An _Unsigned key takes either reading of its bits. */
static bool convert(const key *chosen, const number_format *stored, long double *value) {
    const number_format *read = &chosen->value.format;
    if (read->kind != stored->kind && number_fit(stored, value)) {
        char bytes[sizeof(uint64_t)];
        number_store(stored, *value, bytes);
        *value = number_load(read, bytes);
    }
    return number_fit(read, value);
}

static status add_gap(key *chosen, long double value) {
    for (size_t i = 0; i < chosen->gap_count; i++)
        if (chosen->gaps[i] == value)
            return STATUS_OK;
    if (isnan(value))
        return STATUS_OK;
    if (chosen->gap_count == ROWSORT_MAX_GAPS)
        return fail(STATUS_BAD_INPUT,
                    "the limit is %d missing values for a key, and %s has more; --raw ignores its attributes",
                    ROWSORT_MAX_GAPS, chosen->value.path);
    chosen->gaps[chosen->gap_count++] = value;
    return STATUS_OK;
}

/* As NumPy would: a float is first read as a double. */
static bool parse_value(const key *chosen, const number_format *stored, const char *text,
                        long double *value) {
    char *end = NULL;
    errno = 0;
    *value = stored->kind == NUMBER_FLOAT ? strtod(text, &end) : strtold(text, &end);
    return end != text && !*end && !(errno == ERANGE && isinf(*value)) && convert(chosen, stored, value);
}

static status read_text_gap(sort_plan *plan, key *chosen, const number_format *stored, const char *name) {
    const char *text = NULL;
    long double value;
    TRY(attribute_text(plan->owner, chosen->value.data.dataset, name, &text));
    if (text && parse_value(chosen, stored, text, &value))
        return add_gap(chosen, value);
    return plan_warn(plan, "the %s attribute of %s is not a value of its type, so it marks no gaps", name,
                     chosen->value.path);
}

static status read_gap_attribute(sort_plan *plan, key *chosen, const number_format *stored,
                                 const char *name) {
    const array *data = &chosen->value.data;
    SCOPED_ATTRIBUTE(values);
    TRY(attribute_open(data->dataset, name, &values));
    if (values.count == 0)
        return STATUS_OK;
    number_format format = *stored;
    size_t offset = 0;
    if (H5Tget_class(data->type) == H5T_COMPOUND && H5Tequal(values.type, data->type) > 0)
        offset = chosen->value.offset % data->element_size; /* a whole record, as netCDF writes it */
    else if (number_describe(values.type, &format))
        return read_text_gap(plan, chosen, stored, name);
    TRY(attribute_load(name, &values));
    for (size_t i = 0; i < values.count; i++) {
        long double value = number_load(&format, values.values.data + i * H5Tget_size(values.type) + offset);
        if (convert(chosen, stored, &value))
            TRY(add_gap(chosen, value));
    }
    return STATUS_OK;
}

status plan_read_gaps(sort_plan *plan, key *chosen, bool first) {
    const sort_spec *spec = &plan->spec;
    const number_format stored = chosen->value.format;
    if (!spec->raw) {
        const char *is_unsigned = NULL;
        TRY(attribute_text(plan->owner, chosen->value.data.dataset, "_Unsigned", &is_unsigned));
        if (stored.kind == NUMBER_SIGNED && is_unsigned && strcasecmp(is_unsigned, "true") == 0)
            chosen->value.format.kind = NUMBER_UNSIGNED;
        TRY(read_gap_attribute(plan, chosen, &stored, "_FillValue"));
        TRY(read_gap_attribute(plan, chosen, &stored, "missing_value"));
    }
    for (size_t i = 0; first && i < spec->missing.count; i++) {
        long double value;
        if (!parse_value(chosen, &stored, spec->missing.items[i], &value))
            return fail(STATUS_BAD_INPUT, "--missing %s is not a value of %s, whose type is %s",
                        spec->missing.items[i], chosen->value.path, format_type(chosen->value.type).text);
        TRY(add_gap(chosen, value));
    }
    return STATUS_OK;
}
