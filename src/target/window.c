/* A window counts places, so it means a span of the axis only if those are equally far apart. A missing year
 * or files in the wrong order would otherwise give quantiles of the wrong days. */
#include <inttypes.h>
#include <math.h>

#include "collection/concat.h"
#include "hdf5/variable.h"
#include "plan/keys/computed.h"
#include "plan/moves/neighbours.h"
#include "plan/rows/axis_groups.h"
#include "target/axis_labels.h"

#define DAY 86400e9L /* in nanoseconds */
enum { SHORTEST_MONTH = 28 };

typedef struct step_check {
    const selection *coordinate;
    cf_time time; /* its step is 0 unless they are times */
    bool must_be_days;

    long double value, step,
        first_error; /* the last place's, and the first step with what rounding did to it */
    int64_t month, month_step;
    uint64_t uneven, not_monthly; /* the first place that shows that, or 0 */
} step_check;

static void check_month(step_check *check, uint64_t place, long double value) {
    cf_date date = {0};
    const bool is_date = check->time.step && isfinite(value) && fabsl(value) < 0x1p63L &&
                         cf_time_date(&check->time, cf_time_decode(&check->time, value), &date);
    const int64_t month = 12 * date.year + date.month;
    const long double days = (value - check->value) * check->time.step / DAY;
    if (place == 1)
        check->month_step = month - check->month;
    if (place > 0 && !check->not_monthly &&
        !(is_date && month > check->month && month - check->month == check->month_step &&
          days >= SHORTEST_MONTH * (long double)check->month_step))
        check->not_monthly = place;
    check->month = month;
}

static status take_place(void *context, uint64_t element, const char *bytes) {
    step_check *check = context;
    const selection *coordinate = check->coordinate;
    const number_format *format = &coordinate->format;
    const uint64_t item = product(coordinate->data.extent.count, 1, coordinate->data.extent.dims);
    if (element % item != coordinate->offset / coordinate->data.element_size)
        return STATUS_OK;
    const uint64_t place = element / item;
    const long double value = number_load(format, bytes + coordinate->offset % coordinate->data.element_size);
    const long double step = value - check->value;
    const long double error = format->kind != NUMBER_FLOAT ? 0
                                                           : ldexpl(fabsl(value) + fabsl(check->value),
                                                                    1 - (int)format->mantissa_bits);
    if (place == 1) {
        check->step = check->must_be_days ? DAY / check->time.step : step;
        check->first_error = error;
    }
    /* Hours are often written as 0.041667 days. But no rounding may pass for a missing place. */
    const long double slack =
        format->kind == NUMBER_FLOAT ? error + check->first_error + check->step / 1000 : 0;
    if (place > 0 && !check->uneven &&
        !(step > 0 && fabsl(step - check->step) <= fminl(slack, check->step / 4)))
        check->uneven = place;
    if (!check->not_monthly)
        check_month(check, place, value);
    check->value = value;
    return STATUS_OK;
}

static status check_steps(step_check check) {
    TRY(variable_scan(&check.coordinate->data, take_place, &check));
    if (!check.uneven || (!check.not_monthly && !check.must_be_days))
        return STATUS_OK;
    const uint64_t place = check.must_be_days ? check.uneven : max_u64(check.uneven, check.not_monthly);
    return fail(STATUS_BAD_INPUT,
                "--window needs %s to rise in %s, but from place %" PRIu64 " to %" PRIu64
                " it does not; a stretch may be missing, or files out of order",
                check.coordinate->path,
                check.must_be_days ? "steps of one day, for dayofyear" : "even steps or in calendar months",
                place - 1, place);
}

static status check_coordinate(sort_plan *plan, node *coordinate) {
    selection values;
    step_check check = {.coordinate = &values};
    const char *path = coordinate->place.path;
    const shown_values *joined = plan->input->joined ? concat_shown_values(plan->input->joined, path) : NULL;
    if (!coordinate->is_number)
        return fail(STATUS_BAD_INPUT, "--window needs %s to rise in even steps, but it holds no numbers",
                    path);
    TRY(select_number(plan->input, path, &values));
    TRY(array_check_readable(plan->input, &values.data));
    if (!cf_time_read(coordinate, &check.time) ||
        (joined && joined->units && !cf_time_parse(joined->units, check.time.calendar, &check.time)))
        check.time.step = 0;
    return check_steps(check);
}

status window_check_steps(sort_plan *plan) {
    if (plan->spec.window <= 1)
        return STATUS_OK;
    const computed *call = computed_of(&axis_groups_column(plan)->value.data);
    const selection *times = call && call->time.step ? &call->operands[0].source.value : NULL;
    node *coordinate;
    TRY(axis_groups_window_coordinate(plan, &coordinate));
    if (times)
        TRY(check_steps(
            (step_check){times, call->time, .must_be_days = strcmp(call->name, "dayofyear") == 0}));
    if (coordinate && !(times && location_same(&times->data.place, &coordinate->place)))
        TRY(check_coordinate(plan, coordinate));
    return STATUS_OK;
}
