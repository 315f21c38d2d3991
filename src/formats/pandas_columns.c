/* Where pandas stores each column of a frame. Those of one type share a block. */
#include <inttypes.h>
#include <stdlib.h>

#include "formats/format.h"
#include "hdf5/variable.h"

typedef struct block {
    node_tree *tree;
    const char *path;
    bool has_components;
    size_t name_size;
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
    return add_column(in, place, name, strnlen(name, in->name_size));
}

static status add_block(node *values, node *names, frame_columns *found) {
    if (!node_is_dataset(names) || names->type->class != TYPE_STRING || names->is_variable)
        return STATUS_OK;
    SCOPED_POOL(scope);
    input view = input_view(&names->tree->file, &scope);
    array data;
    TRY(array_open(&view, &names->place, &data));
    TRY(array_check_readable(&view, &data));
    block in = {values->tree, values->place.path, values->dims > 1, data.element_size, found};
    return variable_scan(&data, add_item, &in);
}

status pandas_list_columns(node *frame, frame_columns *found) {
    *found = (frame_columns){0};
    node *table = node_says(frame, "pandas_type", "frame_table") ? node_child(frame, "table") : NULL;
    for (size_t m = 0; table && m < table->member_count; m++)
        TRY(add_member(table, table->members[m].name, found));
    for (size_t b = 0; node_says(frame, "pandas_type", "frame"); b++) {
        node *values = node_child(frame, tree_format(frame->tree, "block%zu_values", b));
        if (!node_is_dataset(values))
            break;
        TRY(add_block(values, node_child(frame, tree_format(frame->tree, "block%zu_items", b)), found));
    }
    return STATUS_OK;
}
