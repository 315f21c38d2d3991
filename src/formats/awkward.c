/* Awkward arrays in AnnData's obsm and varm. The group's attribute `form` is a tree of nodes in JSON, and
 * each node keeps its buffers in datasets named KEY-data, KEY-offsets and so on. */
#include <jansson.h>

#include "formats/format.h"

typedef struct buffer_notes {
    dimension along;
    dimension elements; /* that it cuts, if it holds offsets */
} buffer_notes;

static node *note_buffer(node *group, const json_t *form, const char *part, dimension along, bool cuts) {
    const char *form_key = json_string_value(json_object_get(form, "form_key"));
    node *found = node_child(group, tree_format(group->tree, "%s-%s", form_key ? form_key : "", part));
    buffer_notes *notes = pool_alloc(group->tree->file.owner, 1, sizeof *notes);
    if (!notes)
        group->tree->failure = "out of memory";
    if (!notes || !node_is_dataset(found) || found->dims != 1)
        return NULL;
    notes->along = along;
    if (cuts)
        notes->elements = (dimension){"items of lists", found->place.address, group, .exhaustive = true};
    node_set_notes(found, &awkward_format, notes);
    return found;
}

/* False for a node whose entries cannot be told apart in its buffers. Nodes that point into their contents
 * move alone, and the contents stay. */
static bool note_form(node *group, json_t *form, dimension along) {
    const char *kind = json_string_value(json_object_get(form, "class"));
    json_t *content = json_object_get(form, "content"), *contents = json_object_get(form, "contents");
    kind = kind ? kind : "";
    if (strcmp(kind, "NumpyArray") == 0)
        return json_array_size(json_object_get(form, "inner_shape")) == 0 &&
               note_buffer(group, form, "data", along, false);
    if (strcmp(kind, "ListOffsetArray") == 0) {
        const node *offsets = note_buffer(group, form, "offsets", along, true);
        return offsets && note_form(group, content,
                                    ((const buffer_notes *)node_notes(offsets, &awkward_format))->elements);
    }
    if (strcmp(kind, "RecordArray") == 0) {
        bool known = json_is_array(contents);
        for (size_t i = 0; known && i < json_array_size(contents); i++)
            known = note_form(group, json_array_get(contents, i), along);
        return known;
    }
    if (name_is_one_of(kind, "UnmaskedArray ByteMaskedArray"))
        return (*kind == 'U' || note_buffer(group, form, "mask", along, false)) &&
               note_form(group, content, along);
    if (name_is_one_of(kind, "IndexedArray IndexedOptionArray UnionArray"))
        return (*kind == 'I' || note_buffer(group, form, "tags", along, false)) &&
               note_buffer(group, form, "index", along, false);
    if (strcmp(kind, "ListArray") == 0)
        return note_buffer(group, form, "starts", along, false) &&
               note_buffer(group, form, "stops", along, false);
    return strcmp(kind, "EmptyArray") == 0;
}

static bool is_awkward(const node *group) {
    return node_says(group, "encoding-type", "awkward-array");
}

static bool can_move(node *group) {
    static const bool answers[] = {false, true};
    if (!is_awkward(group) || !group->parent || !name_is_one_of(group->parent->name, "obsm varm") ||
        group->tree->older_rules)
        return false;
    if (!node_notes(group, &awkward_format)) {
        json_auto_t *form = json_loads(node_text(group, "form"), 0, NULL);
        node_set_notes(group, &awkward_format, &answers[note_form(group, form, formats_dimension(group, 0))]);
    }
    return *(const bool *)node_notes(group, &awkward_format);
}

static const buffer_notes *notes_of(const node *dataset) {
    return node_is_dataset(dataset) && can_move(dataset->parent) ? node_notes(dataset, &awkward_format)
                                                                 : NULL;
}

static object_role role(node *item) {
    return is_awkward(item) && !can_move(item) ? ROLE_OPAQUE : ROLE_DATA;
}

static dimension find_dimension(node *item, int axis) {
    if (axis > 0 || !can_move(item->parent))
        return (dimension){0};
    return notes_of(item) ? notes_of(item)->along : dimension_in(item->parent, "contents");
}

/* In X or a layer, the lists run along the variables. */
static const char *depends_on(node *item, dimension along) {
    return is_awkward(item) && dimension_same(along, formats_dimension(item, 1))
               ? "its format stores it in a form that rowsort cannot take apart"
               : NULL;
}

static bool describe_offsets(row_offsets *found) {
    const buffer_notes *notes = notes_of(found->dataset);
    found->elements = notes ? notes->elements : (dimension){0};
    return found->elements.name != NULL;
}

static status find_stale(stale_query *query) {
    node *group = query->dataset->parent;
    const buffer_notes *notes = notes_of(query->dataset);
    return notes && dimension_same(notes->along, formats_dimension(group, 0))
               ? stale_mend_length(query, group, "length")
               : STATUS_OK;
}

const format_rules awkward_format = {.role = role,
                                     .dimension = find_dimension,
                                     .depends_on = depends_on,
                                     .describe_offsets = describe_offsets,
                                     .find_stale = find_stale};
