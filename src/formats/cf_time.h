/* The times of the CF conventions: numbers with units such as "days since 1850-01-01", in a calendar. */
#ifndef FORMATS_CF_TIME_H
#define FORMATS_CF_TIME_H

#include "formats/node.h"

/* Nanoseconds from the start of a calendar. */
typedef __int128 instant;

/* The standard, Julian and proleptic Gregorian calendars name the same days, so their instants compare. */
typedef enum cf_days { DAYS_REAL, DAYS_365, DAYS_366, DAYS_360 } cf_days;

typedef struct cf_time {
    const node *holder; /* of the units: the variable, or the one that it bounds */
    const char *units;
    const char *calendar; /* its usual name, such as "noleap" for "365_day" */
    cf_days days;
    int64_t step; /* the nanoseconds in one unit */
    instant epoch;
} cf_time;

/* False unless the variable holds times in units of a fixed length. Bounds have their coordinate's units. */
bool cf_time_read(node *variable, cf_time *time);
/* The value must be finite. A fraction is rounded to a microsecond, as cftime does, or to a finer unit. */
instant cf_time_decode(const cf_time *time, long double value);
/* The longest unit, of at most this many nanoseconds, that divides a span of time. */
int64_t cf_unit_dividing(instant span, int64_t longest);
/* The units of a time, but with another step. */
const char *cf_units_with_step(pool *owner, const cf_time *time, int64_t step);

#endif
