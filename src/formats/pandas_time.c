#include "formats/pandas_time.h"

#include <stdio.h>

/* A zone is a name or a pickle. */
static bool is_utc(const char *zone) {
    int end = 0;
    sscanf(zone, "cdatetime\ntimezone\np%*[0-9]\n(cdatetime\ntimedelta\np%*[0-9]\n(I0\nI0\nI0\n%n", &end);
    return end > 0 || !*zone || strcmp(zone, "UTC") == 0 || name_starts_with(zone, "N.") ||
           name_starts_with(zone, "VUTC\n") || name_starts_with(zone, "cpytz\n_UTC\n");
}

/* A table's `info` is one pickle with a dict for each member, which for plain times is empty or has "freq".
 * Its first "tz" is spelled out, and each later one refers back to that, as a zone may to an earlier one. */
static bool table_has_zone(const node *table, const char *member) {
    const char *info = node_text(table->parent, "info"), *first = strstr(info, "Vtz\np");
    const char *own = strstr(info, tree_format(table->tree, "V%s\np", member));
    int end = 0;
    if (own)
        sscanf(own + 1 + strlen(member), "\np%*[0-9]\n(dp%*[0-9]\ns%n", &end);
    if (!first || end > 0)
        return false;
    const char *number = first + strlen("Vtz\np");
    const int digits = (int)strcspn(number, "\n");
    const char *again = tree_format(table->tree, "g%.*s\n", digits, number);
    bool has_zone = !is_utc(number + digits + (number[digits] != 0));
    for (const char *at = number; *again && (at = strstr(at, again));) {
        at += strlen(again);
        has_zone |= *at != 'g' && !is_utc(at);
    }
    return has_zone;
}

static const char *const units[][2] = {{"datetime64[ns", "nanoseconds since 1970-01-01"},
                                       {"datetime64[us", "microseconds since 1970-01-01"},
                                       {"datetime64[ms", "milliseconds since 1970-01-01"},
                                       {"datetime64[s", "seconds since 1970-01-01"},
                                       {"datetime64", "nanoseconds since 1970-01-01"}};

static bool parse_type(const node *dataset, const char *type, cf_time *time) {
    const size_t length = strcspn(type, ",]");
    *time = (cf_time){.holder = dataset};
    for (size_t i = 0; i < sizeof units / sizeof *units; i++)
        if (strlen(units[i][0]) == length && strncmp(type, units[i][0], length) == 0)
            return cf_time_parse(units[i][1], "proleptic_gregorian", time);
    return false;
}

const char *pandas_time_attribute(const node *dataset, cf_time *time) {
    const char *name = node_find_attribute(dataset, "value_type") ? "value_type" : "kind";
    const char *type = node_text(dataset, name);
    return !strchr(type, ',') && parse_type(dataset, type, time) ? name : NULL;
}

const char *pandas_type_with_units(pool *owner, const char *cf_units) {
    size_t i = 0;
    while (i + 1 < sizeof units / sizeof *units && strcmp(units[i][1], cf_units) != 0)
        i++;
    return pool_format(owner, "%s]", units[i][0]);
}

status pandas_time_read(const node *dataset, const char *member, const char *path, cf_time *time,
                        bool *is_time) {
    *is_time = false;
    if (!dataset)
        return STATUS_OK;
    const char *type =
        node_text(dataset, member ? tree_format(dataset->tree, "%s_dtype", member) : "value_type");
    if (!*type)
        type = node_text(dataset, member ? tree_format(dataset->tree, "%s_kind", member) : "kind");
    *is_time = parse_type(dataset, type, time);
    if (*is_time && (member ? table_has_zone(dataset, member) : !is_utc(node_text(dataset, "tz"))))
        return fail(
            STATUS_BAD_INPUT,
            "%s may have a time zone other than UTC; store it after tz_localize(None) or tz_convert(\"UTC\")",
            path);
    return STATUS_OK;
}
