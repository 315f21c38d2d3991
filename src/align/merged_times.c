#include "align/merged_times.h"

#include <math.h>

#include "hdf5/attribute.h"

status merged_times_begin(pool *owner, node *dataset, merged_times **made) {
    merged_times times = {.gaps = {(long double)INT64_MIN, NAN, NAN}};
    bool is_plain = cf_time_read(dataset, &times.first);
    for (size_t i = 0; i < dataset->attribute_count; i++)
        is_plain &= !name_is_one_of(dataset->attributes[i].name,
                                    "scale_factor add_offset _Unsigned valid_min valid_max valid_range");
    *made = NULL;
    if (!is_plain)
        return STATUS_OK;
    node_number(dataset, "_FillValue", &times.gaps[1]);
    node_number(dataset, "missing_value", &times.gaps[2]);
    times.earliest = times.latest = times.first.epoch;
    TRY_ALLOC(times.first.units = pool_format(owner, "%s", times.first.units));
    TRY_ALLOC(*made = pool_alloc(owner, 1, sizeof times));
    **made = times;
    return STATUS_OK;
}

static bool is_gap(const merged_times *times, long double value) {
    return !isfinite(value) || value == times->gaps[0] || value == times->gaps[1] || value == times->gaps[2];
}

bool merged_times_add(merged_times *times, node *dataset, long double *values, uint64_t count,
                      instant *divisor) {
    const cf_time *first = &times->first;
    cf_time own;
    if (!cf_time_read(dataset, &own) || !cf_calendars_agree(first, &own, first->epoch))
        return false;
    const bool differs = own.epoch != first->epoch || own.step != first->step;
    times->differ |= differs;
    for (long double *value = values; value < values + count; value++) {
        if (is_gap(times, *value))
            continue;
        const instant moment = cf_time_decode(&own, *value);
        *value = differs ? cf_count_steps(moment - first->epoch, first->step) : *value;
        if (is_gap(times, *value) || cf_time_decode(first, *value) != moment ||
            !cf_calendars_agree(first, &own, moment))
            return false;
        *divisor = cf_common_divisor(moment - first->epoch, *divisor);
        times->earliest = moment < times->earliest ? moment : times->earliest;
        times->latest = moment > times->latest ? moment : times->latest;
    }
    return true;
}

/* Whether it holds every whole number from the earliest time to the latest, and none of those is a gap. */
static bool holds(const merged_times *times, const number_format *format) {
    long double least = cf_count_steps(times->earliest - times->first.epoch, times->step),
                most = cf_count_steps(times->latest - times->first.epoch, times->step);
    for (size_t g = 0; times->step != times->first.step && g < sizeof times->gaps / sizeof *times->gaps; g++)
        if (times->gaps[g] >= least && times->gaps[g] <= most)
            return false;
    return format->kind == NUMBER_FLOAT ? fmaxl(-least, most) <= ldexpl(2, (int)format->mantissa_bits)
                                        : number_fit(format, &least) && number_fit(format, &most);
}

bool merged_times_settle(merged_times *times, instant divisor, const datatype **type) {
    times->step =
        divisor % times->first.step ? cf_unit_dividing(divisor, times->first.step) : times->first.step;
    if (!times->differ || holds(times, &(*type)->number))
        return true;
    *type = standard_type((*type)->class == TYPE_FLOAT ? "float64" : "int64");
    return holds(times, &(*type)->number);
}

long double merged_times_show(const merged_times *times, const datatype *type, long double value) {
    if (is_gap(times, value))
        return value == INT64_MIN && type->class == TYPE_FLOAT ? NAN : value;
    return times->differ
               ? cf_count_steps(cf_time_decode(&times->first, value) - times->first.epoch, times->step)
               : value;
}

status merged_times_write_units(const merged_times *times, pool *owner, hid_t written) {
    const char *units = cf_units_with_step(owner, &times->first, times->step);
    TRY_ALLOC(units);
    TRY(attribute_set_text(written, "units", units));
    return attribute_set_text(written, "actual_range", NULL);
}
