#include "formats/cf_time.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

#define SECOND ((int64_t)1000000000)
#define DAY (86400 * SECOND)

enum { LARGEST_YEAR = 100000000 };

static const char *usual_name(const char *name) {
    static const char *const names[][2] = {{"standard", "standard gregorian"},
                                           {"proleptic_gregorian", "proleptic_gregorian"},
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

static int64_t read_step(const char *word) {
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
    return step == time->step
               ? time->units
               : pool_format(owner, "%s%s", steps[find_step(0, step)].name, strstr(time->units, " since "));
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
    return !text[strspn(text, " ")] || name_is_one_of(text, "Z UTC GMT");
}

/* Years are counted from March, which puts a leap day last. */
static int64_t real_day(long year, long month, long day, bool gregorian) {
    const int64_t years = year + 400 - (month < 3), in_year = (153 * ((month + 9) % 12) + 2) / 5 + day;
    return 365 * years + years / 4 + in_year + (gregorian ? years / 400 - years / 100 + 5 : 0);
}

static bool find_day(const char *calendar, long year, long month, long day, cf_time *time) {
    static const int before[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334};
    const bool reformed = (year * 100 + month) * 100 + day >= 15821015;
    int64_t number;
    if (name_is_one_of(calendar, "standard proleptic_gregorian julian")) {
        time->days = DAYS_REAL;
        number = real_day(year, month, day, *calendar == 'p' || (*calendar == 's' && reformed));
    } else if (name_is_one_of(calendar, "noleap all_leap")) {
        const bool leaps = *calendar == 'a';
        time->days = leaps ? DAYS_366 : DAYS_365;
        number = year * (365 + leaps) + before[month - 1] + (leaps && month > 2) + day;
    } else {
        time->days = DAYS_360;
        number = year * 360 + (month - 1) * 30 + day;
    }
    time->epoch += (instant)number * 86400 * SECOND;
    return time->days != DAYS_360 || name_is_one_of(calendar, "360_day");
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

bool cf_time_read(node *variable, cf_time *time) {
    if (!variable || !variable->is_number)
        return false;
    const node *bounded = find_bounded(variable);
    const node *holder = node_find_attribute(variable, "units") ? variable : bounded;
    const char *units = node_text(holder, "units");
    const char *calendar =
        node_text(node_find_attribute(variable, "calendar") ? variable : bounded, "calendar");
    const char *text = strstr(units, " since ");
    if (!text)
        return false;
    *time = (cf_time){.holder = holder,
                      .units = units,
                      .calendar = usual_name(calendar),
                      .step = read_step(tree_format(variable->tree, "%.*s", (int)(text - units), units))};
    text += strlen(" since");
    long year, month = 1, day = 1;
    if (!time->step || !read_field(&text, " ", &year))
        return false;
    if (read_field(&text, "-", &month))
        read_field(&text, "-", &day);
    return month >= 1 && month <= 12 && read_time_of_day(text, &time->epoch) &&
           find_day(time->calendar, year, month, day, time);
}

instant cf_time_decode(const cf_time *time, long double value) {
    const long double most = 0x1p64L, bounded = fminl(fmaxl(value, -most), most), whole = truncl(bounded);
    const int64_t grain = time->step > 1000 ? 1000 : 1, grains = time->step / grain;
    return time->epoch + (instant)whole * time->step +
           (instant)llroundl((bounded - whole) * (long double)grains) * grain;
}
