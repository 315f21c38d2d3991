#include "formats/cf_time.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define SECOND ((int64_t)1000000000)
#define DAY (86400 * SECOND)

enum { LARGEST_YEAR = 100000000 };

static const char *usual_name(const char *name) {
    static const char *const names[][2] = {{"standard", "standard gregorian"},
                                           {"proleptic_gregorian", "proleptic_gregorian tai"},
                                           {"julian", "julian"},
                                           {"noleap", "noleap 365_day"},
                                           {"all_leap", "all_leap 366_day"},
                                           {"360_day", "360_day"}};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (!*name || name_is_one_of(name, names[i][1]))
            return names[i][0];
    return name;
}

static const struct {
    const char *name, *others;
    int64_t step;
} steps[] = {{"days", "day d", DAY},
             {"hours", "hour hrs hr h", 3600 * SECOND},
             {"minutes", "minute mins min", 60 * SECOND},
             {"seconds", "second secs sec s", SECOND},
             {"milliseconds", "millisecond msecs msec ms", 1000000},
             {"microseconds", "microsecond usecs usec us", 1000},
             {"nanoseconds", "nanosecond ns", 1}};

/* Months and years have a fixed length in only one calendar each. */
static int64_t read_step(const char *word, const char *calendar) {
    if (name_is_one_of(word, "month months") && strcmp(calendar, "360_day") == 0)
        return 30 * DAY;
    if (name_is_one_of(word, "common_year common_years") && strcmp(calendar, "noleap") == 0)
        return 365 * DAY;
    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++)
        if (name_is_one_of(word, steps[i].name) || name_is_one_of(word, steps[i].others))
            return steps[i].step;
    return 0;
}

static size_t find_step(instant span, int64_t longest) {
    size_t i = 0;
    while (steps[i].step > longest || span % steps[i].step != 0)
        i++;
    return i;
}

int64_t cf_unit_dividing(instant span, int64_t longest) {
    return steps[find_step(span, longest)].step;
}

const char *cf_units_with_step(pool *owner, const cf_time *time, int64_t step) {
    const char *since = strcasestr(time->units, " since ");
    return step == time->step
               ? time->units
               : pool_format(owner, "%s%s", steps[find_step(0, step)].name, since ? since : "");
}

long double cf_count_steps(instant span, int64_t step) {
    const instant whole = span / step;
    return (long double)whole + (long double)(span % step) / (long double)step;
}

instant cf_common_divisor(instant a, instant b) {
    while (b != 0) {
        const instant rest = a % b;
        a = b;
        b = rest;
    }
    return a < 0 ? -a : a;
}

/* Reads the digits that follow one of the separators. False, and no advance, if there are none. */
static bool read_field(const char **text, const char *separators, long *value) {
    const char *digits = *text + strspn(*text, separators);
    if ((*separators && digits == *text) || !isdigit((unsigned char)*digits))
        return false;
    *value = strtol(digits, (char **)text, 10);
    return *value <= LARGEST_YEAR;
}

/* Such as " 6:30:00.5 -05:00", each part of which is optional. */
static bool read_time_of_day(const char *text, instant *time) {
    long hour = 0, minute = 0, second = 0, zone_hours = 0, zone_minutes = 0;
    if (read_field(&text, " T", &hour) && read_field(&text, ":", &minute))
        read_field(&text, ":", &second);
    *time = (((instant)hour * 60 + minute) * 60 + second) * SECOND;
    if (*text == '.')
        for (int64_t worth = SECOND / 10; isdigit((unsigned char)*++text); worth /= 10)
            *time += (instant)(*text - '0') * worth;
    text += strspn(text, " ");
    const int sign = *text == '-' ? -1 : 1;
    const char *zone = text;
    if (read_field(&text, "+-", &zone_hours) && !read_field(&text, ":", &zone_minutes) && text - zone > 3) {
        zone_minutes = zone_hours % 100;
        zone_hours /= 100;
    }
    *time -= sign * ((instant)zone_hours * 60 + zone_minutes) * 60 * SECOND;
    /* Readers disagree about a zone that has no sign, unless it is zero. */
    return !text[strspn(text, text == zone ? " 0:" : " ")] || name_is_one_of(text, "Z UTC GMT");
}

static int64_t divide_down(int64_t value, int64_t step) {
    return value / step - (value % step < 0);
}

/* Years are counted from March, which puts a leap day last. */
static int64_t real_day(int64_t year, int month, int64_t day, bool gregorian) {
    const int64_t years = year + 400 - (month < 3), in_year = (153 * ((month + 9) % 12) + 2) / 5 + day;
    return 365 * years + divide_down(years, 4) + in_year +
           (gregorian ? divide_down(years, 400) - divide_down(years, 100) + 5 : 0);
}

static bool lacks_year_zero(const cf_time *time) {
    return time->days == DAYS_REAL && *time->calendar != 'p';
}

/* The year before 1 is 0 here. */
static int64_t day_number(const cf_time *time, int64_t year, int month, int64_t day) {
    static const int before[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334};
    const bool reformed = (year * 100 + month) * 100 + day >= 15821015, leaps = time->days == DAYS_366;
    if (time->days == DAYS_REAL)
        return real_day(year, month, day, *time->calendar == 'p' || (*time->calendar == 's' && reformed));
    if (time->days == DAYS_360)
        return year * 360 + (int64_t)(month - 1) * 30 + day;
    return year * (365 + leaps) + before[month - 1] + (leaps && month > 2) + day;
}

static bool find_days(const char *calendar, cf_days *days) {
    *days = name_is_one_of(calendar, "noleap")     ? DAYS_365
            : name_is_one_of(calendar, "all_leap") ? DAYS_366
            : name_is_one_of(calendar, "360_day")  ? DAYS_360
                                                   : DAYS_REAL;
    return *days != DAYS_REAL || name_is_one_of(calendar, "standard proleptic_gregorian julian");
}

bool cf_time_parse(const char *units, const char *calendar, cf_time *time) {
    *time = (cf_time){.holder = time->holder, .units = units, .calendar = usual_name(calendar)};
    const char *text = strcasestr(units, " since ");
    char word[16];
    int length = 0;
    if (!text || !find_days(time->calendar, &time->days) || sscanf(units, "%15s %n", word, &length) != 1 ||
        units + length != text + 1)
        return false;
    time->step = read_step(word, time->calendar);
    text += strlen(" since");
    text += strspn(text, " ");
    const bool is_negative = *text == '-';
    long year, month = 1, day = 1;
    if (!time->step || !read_field(&text, is_negative ? "-" : "", &year))
        return false;
    if (read_field(&text, "-", &month))
        read_field(&text, "-", &day);
    if (month < 1 || month > 12 || !read_time_of_day(text, &time->epoch))
        return false;
    year = is_negative ? lacks_year_zero(time) - year : year;
    time->epoch += (instant)day_number(time, year, (int)month, day) * 86400 * SECOND;
    return true;
}

static node *find_bounded(node *variable) {
    const bool could_bound = variable->dims > 0 && variable->sides[variable->dims - 1] == 2;
    const node_list others = could_bound ? node_children(variable->parent) : (node_list){0};
    for (size_t i = 0; i < others.count; i++)
        if (node_says(others.items[i], "bounds", variable->name) ||
            node_says(others.items[i], "climatology", variable->name))
            return others.items[i];
    return NULL;
}

/* Leaves the units and the calendar in `time` even if it fails. */
bool cf_time_read(node *variable, cf_time *time) {
    *time = (cf_time){.units = "", .calendar = ""};
    if (!variable || !variable->is_number)
        return false;
    const node *bounded = find_bounded(variable);
    time->holder = node_find_attribute(variable, "units") ? variable : bounded;
    return cf_time_parse(
        node_text(time->holder, "units"),
        node_text(node_find_attribute(variable, "calendar") ? variable : bounded, "calendar"), time);
}

bool cf_duration_read(node *variable, cf_time *time) {
    cf_time_read(variable, time);
    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++)
        if (strcmp(time->units, steps[i].name) == 0) {
            *time = (cf_time){time->holder, time->units, "", DAYS_OF_DURATION, steps[i].step, 0};
            return true;
        }
    return false;
}

static bool is_gregorian(const cf_time *time) {
    return time->days == DAYS_REAL && *time->calendar != 'j';
}

bool cf_calendars_agree(const cf_time *time, const cf_time *other, instant moment) {
    const instant reform = (instant)real_day(1582, 10, 15, true) * 86400 * SECOND;
    return strcmp(time->calendar, other->calendar) == 0 ||
           (is_gregorian(time) && is_gregorian(other) && time->epoch >= reform && moment >= reform);
}

status cf_time_require(node *variable, const char *path, cf_time *time) {
    const bool is_time = cf_time_read(variable, time);
    cf_days days;
    if (node_find_attribute(time->holder, "month_lengths"))
        return fail(STATUS_BAD_INPUT, "%s has an unknown calendar, which its month_lengths define", path);
    if (is_time)
        return STATUS_OK;
    if (!*time->units)
        return fail(STATUS_BAD_INPUT,
                    "%s has no units, such as \"days since 1850-01-01\", and is no pandas time", path);
    if (!find_days(time->calendar, &days))
        return fail(
            STATUS_BAD_INPUT,
            "%s has the unknown calendar \"%s\"; the known ones are standard, proleptic_gregorian, julian, "
            "noleap, all_leap, 360_day and tai",
            path, time->calendar);
    return fail(STATUS_BAD_INPUT, "the units of %s are \"%s\", not a fixed length of time since a date", path,
                time->units);
}

instant cf_time_decode(const cf_time *time, long double value) {
    const long double most = 0x1p64L, bounded = fminl(fmaxl(value, -most), most), whole = truncl(bounded);
    const int64_t grain = time->step > 1000 ? 1000 : 1, grains = time->step / grain;
    const long double exact = (bounded - whole) * (long double)grains;
    int64_t fraction = llroundl(exact);
    /* cftime takes what is within a microsecond of a whole second for that. */
    const int64_t second = divide_down(fraction + 1, 1000000) * 1000000;
    if (time->step >= SECOND && fabsl(exact - (long double)second) < 1)
        fraction = second;
    return time->epoch + (instant)whole * time->step + (instant)fraction * grain;
}

bool cf_time_date(const cf_time *time, instant moment, cf_date *date) {
    const int64_t hour = 3600 * SECOND, farthest = (int64_t)24 * 366 * 1000000000;
    const instant hours = (moment < 0 ? moment - hour + 1 : moment) / hour;
    if (hours > farthest || hours < -farthest)
        return false;
    const int64_t day = divide_down((int64_t)hours, 24);
    static const double lengths[] = {
        [DAYS_REAL] = 365.2425, [DAYS_365] = 365, [DAYS_366] = 366, [DAYS_360] = 360};
    /* Each guess comes closer, since the Julian years are a little longer. */
    int64_t year = 0, days = day - day_number(time, 0, 1, 1);
    while (llabs(days) > 366) {
        year += (int64_t)((double)days / lengths[time->days]);
        days = day - day_number(time, year, 1, 1);
    }
    while (day < day_number(time, year, 1, 1))
        year--;
    while (day >= day_number(time, year + 1, 1, 1))
        year++;
    days = day - day_number(time, year, 1, 1);
    int month = (int)(days / 31) + 1;
    while (month < 12 && day >= day_number(time, year, month + 1, 1))
        month++;
    *date = (cf_date){year - (year <= 0 && lacks_year_zero(time)), month, (int)days + 1,
                      (int)(hours - (instant)day * 24)};
    return true;
}
