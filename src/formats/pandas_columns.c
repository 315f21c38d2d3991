/* Where pandas stores each column of a frame or a series, and its index. Columns of one type share a block.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "formats/format.h"
#include "hdf5/variable.h"

typedef struct block {
    node_tree *tree;
    const char *path;
    bool has_components;
    const datatype *name_type;
    frame_columns *found;
} block;

static status add_column(const block *in, uint64_t place, const char *name, size_t length) {
    pool *owner = in->tree->file.owner;
    TRY(text_list_add(owner, &in->found->names, pool_format(owner, "%.*s", (int)length, name)));
    return text_list_add(owner, &in->found->paths,
                         in->has_components ? pool_format(owner, "%s[%" PRIu64 "]", in->path, place)
                                            : in->path);
}

/* Pickle writes a line of text in Latin-1, and other characters as \uXXXX or \UXXXXXXXX. */
static status add_pickled(const block *in, uint64_t place, const char *line) {
    char *name = pool_alloc(in->tree->file.owner, strcspn(line, "\n") + 1, 2), *end = name;
    TRY_ALLOC(name);
    while (*line != '\n') {
        unsigned long code = (unsigned char)*line++;
        const size_t digits = code != '\\' ? 0 : *line == 'u' ? 4 : *line == 'U' ? 8 : 0;
        if (digits && strspn(line + 1, "0123456789abcdef") >= digits) {
            code = strtoul(tree_format(in->tree, "%.*s", (int)digits, line + 1), NULL, 16);
            line += 1 + digits;
        }
        int following = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000); /* bytes, in UTF-8 */
        *end++ = (char)((following ? 0xff80U >> following : 0) | code >> 6 * following);
        while (following-- > 0)
            *end++ = (char)(0x80 | (code >> 6 * following & 0x3f));
    }
    return add_column(in, place, name, (size_t)(end - name));
}

/* The names are a list in pickle's text protocol: "(lp0\n", and then "VNAME\npN\na" for each. */
static status add_member(node *table, const char *member, frame_columns *found) {
    const block in = {table->tree, tree_format(table->tree, "%s/%s", table->place.path, member),
                      name_starts_with(member, "values_block_"), .found = found};
    const char *pickle = node_text(table, tree_format(table->tree, "%s_kind", member));
    if (!in.has_components)
        return add_column(&in, 0, member, strlen(member));
    if (!name_starts_with(pickle, "(lp0\n"))
        return STATUS_OK;
    const char *item = strchr(pickle, '\n') + 1, *end;
    for (uint64_t place = 0; (*item == 'V' || *item == 'I') && (end = strstr(item, "\na")); item = end + 2)
        TRY(add_pickled(&in, place++, item + 1));
    return STATUS_OK;
}

static status add_item(void *context, uint64_t place, const char *name) {
    const block *in = context;
    if (!in->name_type->is_integer)
        return add_column(in, place, name, strnlen(name, in->name_type->size));
    name = tree_format(in->tree, "%.0Lf", number_load(&in->name_type->number, name));
    return add_column(in, place, name, strlen(name));
}

static status scan_list(node *list, variable_visitor visit, void *context) {
    SCOPED_POOL(scope);
    input view = input_view(&list->tree->file, &scope);
    array data;
    TRY(array_open(&view, &list->place, &data));
    TRY(array_check_readable(&view, &data));
    return variable_scan(&data, visit, context);
}

static bool holds_strings(const node *list) {
    return node_is_dataset(list) && list->type->class == TYPE_STRING && !list->is_variable;
}

static status add_block(node *values, node *names, frame_columns *found) {
    if (!holds_strings(names) &&
        !(node_is_dataset(names) && names->is_integer && node_says(names, "kind", "integer")))
        return STATUS_OK;
    block in = {values->tree, values->place.path, values->dims > 1, names->type, found};
    return scan_list(names, add_item, &in);
}

static status add_whole(const node *dataset, const char *name, frame_columns *found) {
    if (!node_is_dataset(dataset) || !*name)
        return STATUS_OK;
    return add_column(&(block){dataset->tree, dataset->place.path, .found = found}, 0, name, strlen(name));
}

/* Of a series or an index in the fixed format; "" if it has none. "N." is the pickle of None. */
static const char *own_name(const node *holder) {
    long double number;
    if (node_number(holder, "name", &number))
        return tree_format(holder->tree, "%.20Lg", number);
    return node_says(holder, "name", "N.") ? "" : node_text(holder, "name");
}

typedef struct level_order {
    const datatype *type;
    char *last;
    bool rises;
} level_order;

static status note_order(void *context, uint64_t place, const char *value) {
    level_order *order = context;
    const datatype *type = order->type;
    if (place > 0)
        order->rises &= type->is_number
                            ? number_load(&type->number, order->last) < number_load(&type->number, value)
                            : memcmp(order->last, value, type->size) < 0;
    memcpy(order->last, value, type->size);
    return STATUS_OK;
}

/* A MultiIndex has codes, which stand for a level's name only if they order as its values do. */
static status add_level(const node *codes, node *level, frame_columns *found) {
    if (!*own_name(level) || !(holds_strings(level) || level->is_number))
        return STATUS_OK;
    level_order order = {level->type, pool_alloc(level->tree->file.owner, 1, level->type->size), true};
    TRY_ALLOC(order.last);
    TRY(scan_list(level, note_order, &order));
    return order.rises ? add_whole(codes, own_name(level), found) : STATUS_OK;
}

static status add_fixed_index(node *frame, const char *axis, frame_columns *found) {
    const node *index = node_child(frame, axis);
    TRY(add_whole(index, own_name(index), found));
    for (size_t l = 0;; l++) {
        node *level = node_child(frame, tree_format(frame->tree, "%s_level%zu", axis, l));
        if (!node_is_dataset(level))
            return add_whole(index, "index", found);
        TRY(add_level(node_child(frame, tree_format(frame->tree, "%s_label%zu", axis, l)), level, found));
    }
}

/* The index is the first member. Its name is in a pickled dict: "Vindex_name\npN\nVNAME\n". */
static status add_table(node *table, frame_columns *found) {
    static const char label[] = "Vindex_name\np";
    for (size_t m = 1; m < table->member_count; m++)
        TRY(add_member(table, table->members[m].name, found));
    const char *name = strstr(node_text(table->parent, "info"), label);
    name = name ? strchr(name + strlen(label), '\n') : NULL;
    const block in = {table->tree, tree_format(table->tree, "%s/%s", table->place.path, table->members->name),
                      .found = found};
    if (name && (name[1] == 'V' || name[1] == 'I') && strchr(name + 1, '\n'))
        TRY(add_pickled(&in, 0, name + 2));
    return add_member(table, table->members->name, found);
}

status pandas_list_columns(node *frame, frame_columns *found) {
    const char *type = node_text(frame, "pandas_type");
    node *table = name_is_one_of(type, "frame_table series_table") ? node_child(frame, "table") : NULL;
    *found = (frame_columns){0};
    if (table && table->member_count > 0)
        return add_table(table, found);
    if (strcmp(type, "series") == 0) {
        TRY(add_whole(node_child(frame, "values"), own_name(frame), found));
        TRY(add_whole(node_child(frame, "values"), "values", found));
        return add_fixed_index(frame, "index", found);
    }
    for (size_t b = 0; strcmp(type, "frame") == 0; b++) {
        node *values = node_child(frame, tree_format(frame->tree, "block%zu_values", b));
        if (!node_is_dataset(values))
            return add_fixed_index(frame, "axis1", found);
        TRY(add_block(values, node_child(frame, tree_format(frame->tree, "block%zu_items", b)), found));
    }
    return STATUS_OK;
}
