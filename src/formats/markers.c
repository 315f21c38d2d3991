/* Attributes that look as if they marked gaps, in a convention that rowsort does not know. */
#include <ctype.h>

#include "formats/format.h"

static bool looks_like_marker(const char *name) {
    static const char *const parts[] = {"fillval", "missing",   "nodata",   "undetect", "invalid",
                                        "badval",  "nullval",   "nanval",   "sentinel", "blankval",
                                        "padval",  "ignoreval", "undefined"};
    char letters[64];
    size_t length = 0;
    for (const char *letter = name; *letter && length + 1 < sizeof letters; letter++)
        if (isalpha((unsigned char)*letter))
            letters[length++] = (char)tolower((unsigned char)*letter);
    letters[length] = '\0';
    /* These count the gaps instead. */
    if (name_has_word(name, "count num number n percent percentage fraction"))
        return false;
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        if (strstr(letters, parts[i]))
            return true;
    return name_is_one_of(letters, "fill blank bad null undef na");
}

/* Finds a value of the attribute that the key can hold, and that is no gap yet. */
static bool find_new_value(const value_query *query, const node_attribute *marker, long double *value) {
    if (marker->text)
        return values_parse(query, marker->text, value) && !values_is_gap(query, *value);
    for (size_t i = 0; marker->is_number && i < marker->count && i < NUMBERS_KEPT; i++) {
        *value = marker->numbers[i];
        if (values_convert(query, value) && !values_is_gap(query, *value))
            return true;
    }
    return false;
}

static status visit_in(const value_query *query, const node *holder, marker_visitor visit, void *context) {
    for (size_t i = 0; holder && i < holder->attribute_count; i++) {
        const node_attribute *marker = &holder->attributes[i];
        long double value;
        if (!looks_like_marker(marker->name) || !find_new_value(query, marker, &value))
            continue;
        const char *text =
            tree_format(holder->tree, "%.*Lg", query->read.kind == NUMBER_FLOAT ? 17 : 20, value);
        TRY(visit(context, holder, marker->name, text));
    }
    return STATUS_OK;
}

status values_visit_markers(const value_query *query, marker_visitor visit, void *context) {
    TRY(visit_in(query, query->dataset, visit, context));
    for (const node *holder = query->dataset->parent; holder; holder = holder->parent)
        TRY(visit_in(query, holder, visit, context));
    /* Weather radars keep a dataset's attributes in a group beside it. */
    TRY(visit_in(query, node_sibling(query->dataset, "what"), visit, context));
    TRY(visit_in(query, node_sibling(query->dataset->parent, "what"), visit, context));
    return tree_status(query->dataset->tree);
}
