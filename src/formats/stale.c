/* Attributes that claim an order or a count. A format mends those that it knows, and any other is named. */
#include <inttypes.h>

#include "formats/format.h"

static bool is_edited(const stale_query *query, const node *holder, const char *name) {
    for (const attribute_edit *edit = query->edits->items;
         edit && edit < query->edits->items + query->edits->count; edit++)
        if (strcmp(edit->path, holder->place.path) == 0 && strcmp(edit->name, name) == 0)
            return true;
    return false;
}

status stale_set_attribute(stale_query *query, const node *holder, const char *name, int64_t value) {
    edit_list *edits = query->edits;
    /* Other files are only read. */
    if (is_edited(query, holder, name) || (holder->place.external && holder != query->dataset))
        return STATUS_OK;
    TRY(POOL_EXTEND(holder->tree->file.owner, edits->items, edits->count));
    edits->items[edits->count++] = (attribute_edit){holder->place.path, name, value, 0};
    return STATUS_OK;
}

status stale_mend_length(stale_query *query, const node *holder, const char *name) {
    long double value;
    if (query->key_dims != 1 || query->new_length == query->length || !node_number(holder, name, &value) ||
        value != (long double)query->length)
        return STATUS_OK;
    return stale_set_attribute(query, holder, name, (int64_t)query->new_length);
}

static bool claims_order(const node_attribute *claim) {
    const char *name = claim->name;
    const bool is_about_order =
        name_has_word(
            name, "sort sorted sorting sortby sortedby sortkey issorted monotonic ascending descending") ||
        (name_has_word(name, "order ordered") && name_has_word(name, "by row rows"));
    if (claim->text)
        return is_about_order && *claim->text && !name_is_one_of(claim->text, "no none false unsorted 0 N.");
    return is_about_order && !(claim->is_number && claim->count == 1 && claim->numbers[0] == 0);
}

static bool claims_count(const node_attribute *claim, uint64_t length) {
    const bool is_about_count =
        *claim->name == 'n' || *claim->name == 'N' ||
        name_has_word(claim->name, "n num number count counts length len size shape dims rows entries total");
    for (size_t i = 0; is_about_count && claim->is_number && i < claim->count && i < NUMBERS_KEPT; i++)
        if (claim->numbers[i] == (long double)length)
            return true;
    return false;
}

static status warn_of(stale_query *query, const node *holder) {
    for (size_t i = 0; holder && i < holder->attribute_count; i++) {
        const node_attribute *claim = &holder->attributes[i];
        if (claims_order(claim))
            TRY(format_warn(query, holder, "the attribute %s of %s claims an order, and may be stale",
                            claim->name, holder->place.path));
        else if (query->new_length != query->length && *claim->name != '_' &&
                 claims_count(claim, query->length) && !is_edited(query, holder, claim->name))
            TRY(format_warn(query, holder,
                            "the attribute %s of %s holds the old length, %" PRIu64
                            ", and will be stale: the new one is %" PRIu64,
                            claim->name, holder->place.path, query->length, query->new_length));
    }
    return STATUS_OK;
}

status stale_warn_of_claims(stale_query *query) {
    TRY(warn_of(query, query->dataset));
    for (const node *group = query->dataset->parent; group && !query->only; group = group->parent) {
        TRY(warn_of(query, group));
        /* Simulation codes keep their counts in a group of their own. */
        TRY(warn_of(query, node_child(group, "Header")));
    }
    return STATUS_OK;
}
