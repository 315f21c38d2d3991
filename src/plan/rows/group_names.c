#include "plan/rows/group_names.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "plan/moves/records.h"
#include "plan/rows/categories.h"
#include "plan/rows/offsets.h"
#include "plan/rows/string_numbers.h"

/* One element as HDF5 gives it. It lasts as long as the reader. */
static status read_value(const selection *from, uint64_t record, variable_reader *reader,
                         const char **value) {
    const array *data = &from->data;
    const box item = box_complete(&(box){1, {record}, {1}}, &data->extent);
    TRY(variable_read(reader, &item, from->offset / data->element_size));
    *value = reader->values.data + from->offset % data->element_size;
    return STATUS_OK;
}

static status read_number(const selection *from, uint64_t record, long double *number, ordinal *order) {
    SCOPED_OFFSETS_READER(reader);
    const box item = box_complete(&(box){1, {record}, {1}}, &from->data.extent);
    TRY(buffer_reserve(&reader.stored, box_volume(&item) * from->data.element_size));
    TRY(array_read(&from->data, &item, reader.stored.data, &reader.chunks));
    *number = number_load(&from->format, reader.stored.data + from->offset);
    *order = number_ordinal(&from->format, reader.stored.data + from->offset);
    return STATUS_OK;
}

static status name_string(pool *owner, const selection *from, uint64_t record, const char **name) {
    SCOPED_VARIABLE_READER(reader, &from->data);
    const char *value;
    size_t length;
    TRY(read_value(from, record, &reader, &value));
    const char *text = string_load(from->type, from->has_inner_nuls, value, &length);
    if (memchr(text, 0, length))
        return fail(STATUS_BAD_INPUT, "a label in %s holds a NUL, so it cannot be a name", from->path);
    TRY_ALLOC(*name = pool_format(owner, "%.*s", (int)length, text));
    return STATUS_OK;
}

/* With the fewest digits that tell it from its neighbours. */
static const char *name_float(pool *owner, const number_format *format, double value) {
    if (isinf(value))
        return value < 0 ? "-inf" : "inf";
    char text[32];
    int decimals = -1;
    long double back;
    do {
        snprintf(text, sizeof text, "%.*e", ++decimals, value);
        back = strtod(text, NULL);
    } while (decimals < DBL_DECIMAL_DIG && (!number_fit(format, &back) || back != value));
    const int exponent = (int)strtol(strchr(text, 'e') + 1, NULL, 10);
    if (exponent < -4 || exponent >= 16)
        return pool_format(owner, "%s", text);
    return pool_format(owner, "%.*f", decimals > exponent ? decimals - exponent : 1, strtod(text, NULL));
}

static status name_number(pool *owner, const key *by, long double number, const char **name) {
    number_format format = by->value.format;
    if (by->meaning.packed) {
        number_named("float64", &format);
        number = meaning_unpack(&by->meaning, (double)number);
    }
    TRY_ALLOC(*name = type_is_boolean(by->value.type) ? (number != 0 ? "True" : "False")
                      : format.kind == NUMBER_FLOAT   ? name_float(owner, &format, (double)number + 0.0)
                                                      : pool_format(owner, "%.0Lf", number));
    return STATUS_OK;
}

static status name_category(pool *owner, const selection *list, long double code, const char **name) {
    if (code < 0 || code >= list->data.extent.count[0])
        return fail(STATUS_BAD_INPUT, "%s has no category %.0Lf", list->path, code);
    if (list->type->class == TYPE_STRING)
        return name_string(owner, list, (uint64_t)code, name);
    long double number;
    ordinal order;
    TRY(read_number(list, (uint64_t)code, &number, &order));
    return name_number(owner, &(key){.value = *list}, number, name);
}

static status find_first_record(const sort_plan *plan, uint64_t row, uint64_t *record) {
    SCOPED_OFFSETS_READER(reader);
    const group_order *groups = &plan->records->groups;
    TRY(offsets_read(&plan->offsets, row, 1, (int64_t *)record, &reader.stored, &reader.chunks));
    if (!groups->are_sorted)
        return STATUS_OK;
    selection origins = {.data = groups->origins};
    origins.format = origins.data.type->number;
    return offsets_read(&origins, *record, 1, (int64_t *)record, &reader.stored, &reader.chunks);
}

status group_name(const sort_plan *plan, uint64_t row, const char **name) {
    H5_LOCKED;
    const size_t last = plan->group_by_count - 1; /* a mask comes before its values */
    const key *by = &plan->group_by[last];
    uint64_t record;
    long double number = 0;
    ordinal order;
    *name = NULL;
    TRY(find_first_record(plan, row, &record));
    if (by->meaning.mask)
        TRY(read_number(&by[-1].value, record, &number, &order));
    if (number != 0)
        return STATUS_OK;
    if (by->value.type->class == TYPE_STRING) {
        TRY(name_string(plan->owner, &by->value, record, name));
        *name = text_list_has(&plan->records->groups.gap_texts[last], *name) ? NULL : *name;
        return STATUS_OK;
    }
    const gap_test gaps = gap_test_for(&by->meaning, &by->value.format);
    TRY(read_number(&by->value, record, &number, &order));
    if (gap_test_matches(&gaps, order))
        return STATUS_OK;
    SCOPED_POOL(scope);
    selection categories;
    TRY(categories_select(plan, &by->value, &scope, &categories));
    return categories.path ? name_category(plan->owner, &categories, number, name)
                           : name_number(plan->owner, by, number, name);
}
