/* The times of the CF conventions: numbers with units such as "days since 1850-01-01", in a calendar. */
#ifndef FORMATS_CF_TIME_H
#define FORMATS_CF_TIME_H

#include "formats/node.h"

/* Nanoseconds from the start of a calendar. */
typedef __int128 instant;

/* The standard, Julian and proleptic Gregorian calendars name the same days, so their instants compare. */
typedef enum cf_days { DAYS_REAL, DAYS_365, DAYS_366, DAYS_360, DAYS_OF_DURATION } cf_days;

typedef struct cf_time {
    const node *holder; /* of the units: the variable, or the one that it bounds */
    const char *units;
    const char *calendar; /* its usual name, such as "noleap" for "365_day" */
    cf_days days;
    int64_t step; /* the nanoseconds in one unit */
    instant epoch;
} cf_time;

/* As in cftime, the standard and Julian calendars have no year 0. */
typedef struct cf_date {
    int64_t year;
    int month, day_of_year, hour; /* the first two count from 1 */
} cf_date;

/* False unless the variable holds times in units of a fixed length. Bounds have their coordinate's units. */
bool cf_time_read(node *variable, cf_time *time);
/* The same, but it says why not, of the values at that path. The variable may be NULL. */
status cf_time_require(node *variable, const char *path, cf_time *time);
/* Like cf_time_read, for the units that xarray gives a duration, such as "hours". It counts from 0. */
bool cf_duration_read(node *variable, cf_time *time);
/* Whether a moment of `other` has the same date in the units and calendar of `time`, and those units read
 * alike in both. The standard and the proleptic Gregorian calendar agree since October 1582. */
bool cf_calendars_agree(const cf_time *time, const cf_time *other, instant moment);
/* A span of time in units of this many nanoseconds. */
long double cf_count_steps(instant span, int64_t step);
instant cf_common_divisor(instant a, instant b);
/* Sets all but the holder. It has the calendar's name even if it fails. */
bool cf_time_parse(const char *units, const char *calendar, cf_time *time);
/* The value must be finite. A fraction is rounded to a microsecond, as cftime does, or to a finer unit. */
instant cf_time_decode(const cf_time *time, long double value);
/* False for a moment that is over a billion years away. */
bool cf_time_date(const cf_time *time, instant moment, cf_date *date);
/* The longest unit, of at most this many nanoseconds, that divides a span of time. */
int64_t cf_unit_dividing(instant span, int64_t longest);
/* The units of a time, but with another step. */
const char *cf_units_with_step(pool *owner, const cf_time *time, int64_t step);

#endif
