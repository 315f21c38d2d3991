/* The values of a netCDF variable, as netCDF4-python masks and unpacks them, and as xarray reads times. Many
 * other files borrow these attributes, so only the default fill depends on the file being netCDF. */
#include <math.h>
#include <strings.h>

#include "formats/netcdf.h"
#include "hdf5/attribute.h"

static void read_sign(value_query *query) {
    const char *is_unsigned = node_text(query->dataset, "_Unsigned");
    if (query->stored.kind == NUMBER_SIGNED && strcasecmp(is_unsigned, "true") == 0)
        query->read.kind = NUMBER_UNSIGNED;
    if (query->stored.kind == NUMBER_UNSIGNED && strcasecmp(is_unsigned, "false") == 0)
        query->read.kind = NUMBER_SIGNED;
}

static status read_text_gap(value_query *query, const char *name) {
    long double value;
    if (values_parse(query, node_text(query->dataset, name), &value))
        return values_list_gap(query, value);
    return format_warn(query, query->dataset,
                       "the %s attribute of %s is not a value of its type, so it marks no gaps", name,
                       query->path);
}

static status read_gap_attribute(value_query *query, const char *name) {
    const array *data = query->data;
    SCOPED_ATTRIBUTE(values);
    TRY(attribute_open(data->dataset, name, &values));
    if (values.count == 0)
        return STATUS_OK;
    /* netCDF writes a whole record. */
    const bool is_record = data->type->class == TYPE_COMPOUND && same_type(values.type, data->type);
    const number_format format = is_record ? query->stored : values.type->number;
    const size_t offset = is_record ? query->offset : 0;
    if (!is_record && !values.type->is_number)
        return read_text_gap(query, name);
    TRY(attribute_load(name, &values));
    for (size_t i = 0; i < values.count; i++) {
        long double value = number_load(&format, values.values.data + i * values.type->size + offset);
        if (values_convert(query, &value))
            TRY(values_list_gap(query, value));
    }
    return STATUS_OK;
}

/* What netCDF writes to places that were never given a value. Bytes have too few values to spare one. */
static bool find_default_fill(const number_format *format, long double *fill) {
    static const struct {
        const char *type;
        long double fill;
    } defaults[] = {{"int16", -32767},
                    {"uint16", 65535},
                    {"int32", -2147483647},
                    {"uint32", 4294967295},
                    {"int64", -9223372036854775806},
                    {"uint64", 18446744073709551614U},
                    {"float32", 0x1.ep122},
                    {"float64", 0x1.ep122}};
    const char *type = number_name(format);
    for (size_t i = 0; type && i < sizeof defaults / sizeof *defaults; i++) {
        *fill = defaults[i].fill;
        if (strcmp(type, defaults[i].type) == 0)
            return true;
    }
    return false;
}

static void read_default_fill(value_query *query) {
    long double fill;
    if (node_find_attribute(query->dataset, "_FillValue") || query->read.kind != query->stored.kind ||
        !find_default_fill(&query->stored, &fill))
        return;
    /* Early versions of netCDF leave no mark but HDF5's own fill value. */
    const bool fills_so = query->data->fill && number_load(&query->stored, query->data->fill) == fill;
    if (netcdf_wrote(query->dataset) ||
        (fills_so && (query->dataset->scales || query->stored.kind != NUMBER_UNSIGNED)))
        values_imply_gap(query, fill);
}

/* Gives limits in the read format. netCDF4 ignores an attribute unless the stored type holds it exactly. */
static status read_limits(value_query *query, const char *name, size_t count, long double *limits,
                          bool *found) {
    const node_attribute *given = node_find_attribute(query->dataset, name);
    long double read[2];
    *found = given && given->is_number && given->count == count;
    for (size_t i = 0; *found && i < count; i++) {
        read[i] = given->numbers[i];
        *found = isnan(read[i]) || (number_fit(&query->stored, &read[i]) && read[i] == given->numbers[i] &&
                                    values_convert(query, &read[i]));
    }
    for (size_t i = 0; *found && i < count; i++)
        limits[i] = isnan(read[i]) ? limits[i] : read[i];
    if (!given || *found)
        return STATUS_OK;
    return format_warn(query, query->dataset,
                       "the %s attribute of %s does not fit its type, so it marks no gaps, as in netCDF4",
                       name, query->path);
}

/* A limit at the end of an integer type excludes nothing. */
static bool excludes_values(const number_format *format, long double limit, int direction) {
    long double beyond = limit + direction;
    return format->kind == NUMBER_FLOAT || (isfinite(limit) && number_fit(format, &beyond));
}

static status read_valid_range(value_query *query) {
    long double limits[2] = {-INFINITY, INFINITY};
    bool found;
    TRY(read_limits(query, "valid_range", 2, limits, &found));
    if (!found) {
        TRY(read_limits(query, "valid_min", 1, &limits[0], &found));
        TRY(read_limits(query, "valid_max", 1, &limits[1], &found));
    }
    value_meaning *meaning = &query->meaning;
    meaning->lowest = excludes_values(&query->read, limits[0], -1) ? limits[0] : -INFINITY;
    meaning->highest = excludes_values(&query->read, limits[1], 1) ? limits[1] : INFINITY;
    meaning->has_range = meaning->lowest > -INFINITY || meaning->highest < INFINITY;
    if (limits[0] <= limits[1])
        return STATUS_OK;
    return format_warn(query, query->dataset,
                       "the valid range of %s is empty, so all its values are gaps, as in netCDF4; --raw "
                       "ignores it",
                       query->path);
}

static bool is_time(const node *variable) {
    const char *units = node_text(variable, "units");
    return strstr(units, " since ") ||
           name_is_one_of(units, "days hours minutes seconds milliseconds microseconds nanoseconds");
}

status netcdf_read_values(value_query *query) {
    read_sign(query);
    TRY(read_gap_attribute(query, "_FillValue"));
    TRY(read_gap_attribute(query, "missing_value"));
    /* The other attributes cannot say which member of a compound they are about. */
    if (!query->dataset->is_number)
        return STATUS_OK;
    if (is_time(query->dataset)) /* first, since xarray knows no other gap of a time */
        values_imply_not_a_time(query);
    read_default_fill(query);
    values_set_packing(query, query->dataset, "scale_factor", "add_offset");
    return read_valid_range(query);
}
