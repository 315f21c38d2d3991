/* What becomes of an attribute that would be false in the output: it is mended, removed or refused. */
#include "formats/format.h"

static attribute_edit *find_edit(const stale_query *query, const node *holder, const attribute_edit *like) {
    for (attribute_edit *edit = query->edits->items; edit && edit < query->edits->items + query->edits->count;
         edit++)
        if (edit->path && strcmp(edit->path, holder->place.path) == 0 &&
            strcmp(edit->name, like->name) == 0 &&
            (edit->kind != EDIT_INTEGER || like->kind != EDIT_INTEGER || edit->element == like->element))
            return edit;
    return NULL;
}

bool stale_is_settled(const stale_query *query, const node *holder, const char *name) {
    /* Other files are only read. */
    return !stale_in_output(query, holder) ||
           (holder->place.external && holder != query->dataset && !query->only) ||
           query->is_left(query, holder, name) ||
           (name && find_edit(query, holder, &(attribute_edit){.kind = EDIT_REMOVAL, .name = name}));
}

status stale_edit(stale_query *query, const node *holder, attribute_edit edit) {
    edit_list *edits = query->edits;
    const bool is_next_element = edit.kind == EDIT_INTEGER && holder && !find_edit(query, holder, &edit) &&
                                 stale_in_output(query, holder) && !holder->place.external &&
                                 !query->is_left(query, holder, edit.name);
    if (stale_is_settled(query, holder, edit.name) && !is_next_element)
        return STATUS_OK;
    edit.path = holder->place.path;
    edit.address = holder->place.address;
    edit.output_path = query->only ? holder->copy : edit.path;
    TRY(POOL_EXTEND(holder->tree->file.owner, edits->items, edits->count));
    edits->items[edits->count++] = edit;
    return STATUS_OK;
}

status stale_set_integer(stale_query *query, const node *holder, const char *name, size_t element,
                         uint64_t value) {
    return stale_edit(
        query, holder,
        (attribute_edit){EDIT_INTEGER, .name = name, .value = (int64_t)value, .element = element});
}

status stale_mend_length(stale_query *query, const node *holder, const char *name) {
    long double value;
    if (query->key_dims != 1 || query->new_length == query->length || query->new_length == UNKNOWN_LENGTH ||
        !node_number(holder, name, &value) || value != (long double)query->length)
        return STATUS_OK;
    return stale_set_integer(query, holder, name, 0, query->new_length);
}

static bool is_open(const stale_query *query, const node *holder, const char *name) {
    return (!name || node_find_attribute(holder, name)) && !stale_is_settled(query, holder, name);
}

static const char *describe(const node *holder, const char *name, const char *claim) {
    return name ? tree_format(holder->tree, "the attribute %s of %s %s", name, holder->place.path, claim)
                : tree_format(holder->tree, "%s %s", holder->place.path, claim);
}

status stale_refuse(stale_query *query, const node *holder, const char *name, const char *claim) {
    if (!is_open(query, holder, name))
        return STATUS_OK;
    if (query->as_named)
        return format_warn(query, holder, "%s, and may be stale", describe(holder, name, claim));
    return fail(STATUS_BAD_INPUT, "%s, and would be false in the output; --leave %s@%s keeps it as it is",
                describe(holder, name, claim), holder->place.path, name);
}

status stale_remove(stale_query *query, node *holder, const char *name, const char *claim) {
    if (!is_open(query, holder, name) || (!name && node_list_has(query->removed, holder)))
        return STATUS_OK;
    if (query->as_named)
        return stale_refuse(query, holder, name, claim);
    if (name)
        return stale_edit(query, holder, (attribute_edit){EDIT_REMOVAL, .name = name});
    if (query->only)
        return STATUS_OK;
    node_list_add(query->removed, holder);
    return format_warn(query, holder, "%s, so the output lacks it", describe(holder, name, claim));
}
