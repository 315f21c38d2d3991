/* Questions about nodes that have been read, and about names. */
#include <ctype.h>
#include <strings.h>

#include "formats/node.h"

bool node_list_has(const node_list *list, const node *item) {
    for (size_t i = 0; i < list->count; i++)
        if (node_same(list->items[i], item))
            return true;
    return false;
}

node *node_child(const node *group, const char *path) {
    if (!node_is_group(group))
        return NULL;
    return tree_find(group->tree, tree_format(group->tree, "%s/%s", group->place.path, path));
}

node *node_sibling(const node *item, const char *path) {
    return item ? node_child(item->parent, path) : NULL;
}

node *node_root(const node *item) {
    return item ? tree_find(item->tree, "/") : NULL;
}

node *node_resolved(node *item) {
    node *resolved = item ? tree_find(item->tree, item->place.link) : NULL;
    return resolved ? resolved : item;
}

bool node_is_group(const node *item) {
    return item && !item->unreadable && item->place.kind == OBJECT_GROUP;
}

bool node_is_dataset(const node *item) {
    return item && !item->unreadable && item->place.kind == OBJECT_DATASET;
}

bool node_same(const node *a, const node *b) {
    return a && b && location_same(&a->place, &b->place);
}

bool node_is_named(const node *item, const char *name) {
    return item && strcmp(item->name, name) == 0;
}

node *node_below(const node *group, node *item) {
    while (item && !node_same(item->parent, group))
        item = item->parent;
    return item;
}

const node_attribute *node_find_attribute(const node *item, const char *name) {
    for (size_t i = 0; item && i < item->attribute_count; i++)
        if (strcmp(item->attributes[i].name, name) == 0)
            return &item->attributes[i];
    return NULL;
}

const char *node_text(const node *item, const char *name) {
    const node_attribute *found = node_find_attribute(item, name);
    return found && found->text ? found->text : "";
}

bool node_says(const node *item, const char *name, const char *text) {
    return strcmp(node_text(item, name), text) == 0;
}

bool node_number(const node *item, const char *name, long double *value) {
    const node_attribute *found = node_find_attribute(item, name);
    if (!found || !found->is_number || found->count != 1)
        return false;
    *value = found->numbers[0];
    return true;
}

static bool is_among(const char *text, size_t length, const char *words) {
    while (*words) {
        const size_t word = strcspn(words, " ");
        if (word == length && strncasecmp(text, words, length) == 0)
            return true;
        words += word + (words[word] == ' ');
    }
    return false;
}

bool name_is_one_of(const char *name, const char *words) {
    return is_among(name, strlen(name), words);
}

bool name_has_word(const char *name, const char *words) {
    const unsigned char *letter = (const unsigned char *)name;
    while (*letter) {
        const unsigned char *start = letter;
        while (isupper(*letter))
            letter++;
        while (islower(*letter))
            letter++;
        if (letter == start)
            letter++;
        else if (is_among((const char *)start, (size_t)(letter - start), words))
            return true;
    }
    return false;
}
