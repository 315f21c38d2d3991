#include "plan/keys/functions.h"

#include <math.h>

#include "plan/moves/neighbours.h"

static status prepare_abs(sort_plan *plan, computed *call, const char *number, number_kind *result) {
    (void)plan, (void)number;
    *result = call->operands->kind == NUMBER_FLOAT ? NUMBER_FLOAT : NUMBER_UNSIGNED;
    return STATUS_OK;
}

static status apply_abs(const computed *call, const value_strip *x, size_t count, value_strip *result) {
    const number_kind kind = call->operands->kind;
    for (size_t i = 0; kind == NUMBER_FLOAT && i < count; i++)
        result->reals[i] = fabs(x->reals[i]);
    for (size_t i = 0; kind != NUMBER_FLOAT && i < count; i++)
        result->words[i] = kind == NUMBER_SIGNED && x->integers[i] < 0 ? -x->words[i] : x->words[i];
    return STATUS_OK;
}

static status prepare_div(sort_plan *plan, computed *call, const char *number, number_kind *result) {
    (void)plan, (void)call, (void)number;
    *result = NUMBER_FLOAT;
    return STATUS_OK;
}

static status apply_div(const computed *call, const value_strip *operands, size_t count,
                        value_strip *result) {
    (void)call;
    for (size_t i = 0; i < count; i++)
        result->reals[i] = operands[0].reals[i] / operands[1].reals[i];
    return STATUS_OK;
}

static status prepare_time(sort_plan *plan, computed *call, const char *number, number_kind *result) {
    (void)number;
    *result = NUMBER_SIGNED;
    const status outcome = plan_read_time(plan, &call->operands->source.value, &call->time);
    if (outcome == STATUS_BAD_INPUT)
        return fail(outcome, "%s needs times, but %s", call->name, status_message());
    return outcome;
}

/* An infinite time is a gap, as in cftime. */
static status find_dates(const computed *call, const value_strip *times, size_t count, value_strip *result,
                         int64_t (*field)(const cf_date *)) {
    const number_kind kind = call->operands->kind;
    for (size_t i = 0; i < count; i++) {
        const long double value = kind == NUMBER_FLOAT    ? (long double)times->reals[i]
                                  : kind == NUMBER_SIGNED ? (long double)times->integers[i]
                                                          : (long double)times->words[i];
        cf_date date;
        if ((result->gaps[i] |= isinf(value) != 0))
            continue;
        if (!cf_time_date(&call->time, cf_time_decode(&call->time, value), &date))
            return fail(STATUS_BAD_INPUT,
                        "%s holds %Lg, which is too far off to be a time; --missing makes it a gap",
                        call->operands->source.value.path, value);
        result->integers[i] = field(&date);
    }
    return STATUS_OK;
}

#define DATE_FUNCTION(name, value)                                                                           \
    static int64_t name##_of(const cf_date *date) {                                                          \
        return value;                                                                                        \
    }                                                                                                        \
    static status apply_##name(const computed *call, const value_strip *times, size_t count,                 \
                               value_strip *result) {                                                        \
        return find_dates(call, times, count, result, name##_of);                                            \
    }

DATE_FUNCTION(year, date->year)
DATE_FUNCTION(month, date->month)
DATE_FUNCTION(dayofyear, date->day_of_year)
DATE_FUNCTION(hour, date->hour)
DATE_FUNCTION(season, date->month % 12 / 3)

static const key_function functions[] = {
    {"abs", "abs(x)", 1, AS_NUMBERS, .prepare = prepare_abs, .apply = apply_abs},
    {"div", "div(x,y)", 2, AS_REALS, .prepare = prepare_div, .apply = apply_div},
    {"morton", "morton(v) or morton(v,BITS)", 1, AS_VECTORS, .takes_number = true, .prepare = morton_prepare,
     .apply = morton_apply, .survey = morton_survey},
    {"year", "year(t)", 1, AS_NUMBERS, .prepare = prepare_time, .apply = apply_year},
    {"month", "month(t)", 1, AS_NUMBERS, .prepare = prepare_time, .apply = apply_month},
    {"dayofyear", "dayofyear(t)", 1, AS_NUMBERS, .prepare = prepare_time, .apply = apply_dayofyear},
    {"hour", "hour(t)", 1, AS_NUMBERS, .prepare = prepare_time, .apply = apply_hour},
    {"season", "season(t)", 1, AS_NUMBERS, .prepare = prepare_time, .apply = apply_season},
    {"stretch", "stretch(x)", 1, AS_LABELS, .prepare = stretch_prepare, .read = stretch_read,
     .survey = stretch_survey}};

enum { FUNCTION_COUNT = sizeof functions / sizeof *functions };

const key_function *function_named(const char *name, size_t length) {
    for (const key_function *row = functions; row < functions + FUNCTION_COUNT; row++)
        if (strlen(row->name) == length && strncmp(row->name, name, length) == 0)
            return row;
    return NULL;
}

const char *function_names(pool *owner) {
    const char *names[FUNCTION_COUNT];
    for (size_t i = 0; i < FUNCTION_COUNT; i++)
        names[i] = functions[i].name;
    return join_names(owner, &(text_list){names, FUNCTION_COUNT});
}
