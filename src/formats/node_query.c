/* Questions about nodes that have been read, and about names. */
#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#include "formats/node.h"

/* A group with more subgroups than this has one for each event or the like, and they are no neighbours. */
enum { MOST_SUBGROUPS = 256 };

bool node_list_has(const node_list *list, const node *item) {
    for (size_t i = 0; i < list->count; i++)
        if (node_same(list->items[i], item))
            return true;
    return false;
}

node *node_sibling(const node *item, const char *path) {
    return item ? node_child(item->parent, path) : NULL;
}

node *node_root(const node *item) {
    if (!item || !item->parent)
        return item ? tree_find(item->tree, "/") : NULL;
    node *root = item->parent;
    while (root->parent)
        root = root->parent;
    return root;
}

node *node_resolved(node *item) {
    node *resolved =
        item && item->place.link != item->place.path ? tree_find(item->tree, item->place.link) : NULL;
    return resolved ? resolved : item;
}

bool node_is_hard_link(const node *item) {
    if (!item || !item->parent || item->place.external)
        return false;
    const char *folder = item->parent->parent ? item->parent->place.link : "", *link = item->place.link;
    const size_t length = strlen(folder);
    return strncmp(link, folder, length) == 0 && link[length] == '/' &&
           strcmp(link + length + 1, item->name) == 0;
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

bool node_is_within(const node *item, const node *group) {
    while (item && !node_same(item, group))
        item = item->parent;
    return item != NULL;
}

bool node_fits(const node *dataset, const node *other, int dims) {
    return node_is_dataset(dataset) && node_is_dataset(other) && dataset->dims >= dims &&
           other->dims >= dims && memcmp(dataset->sides, other->sides, (size_t)dims * sizeof(uint64_t)) == 0;
}

const type_member *node_find_member(const node *dataset, const char *name) {
    return dataset && dataset->members ? type_find_member(dataset->type, name) : NULL;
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

static int compare_lengths(const void *a, const void *b) {
    const node *left = *(node *const *)a, *right = *(node *const *)b;
    if (left->sides[0] != right->sides[0])
        return left->sides[0] < right->sides[0] ? -1 : 1;
    return strcmp(left->place.path, right->place.path);
}

static void add_lists(node_list *nearby, node_list items) {
    for (size_t i = 0; i < items.count; i++)
        if (node_is_dataset(items.items[i]) && items.items[i]->dims > 0)
            node_list_add(nearby, items.items[i]);
}

node_list node_datasets_near(node *group) {
    if (group->gathered)
        return group->nearby;
    group->gathered = true;
    const node_list children = node_children(group);
    size_t subgroups = 0;
    for (size_t i = 0; i < children.count; i++)
        subgroups += node_is_group(children.items[i]);
    add_lists(&group->nearby, children);
    for (size_t i = 0; subgroups <= MOST_SUBGROUPS && i < children.count; i++)
        if (node_is_hard_link(children.items[i]))
            add_lists(&group->nearby, node_children(children.items[i]));
    if (group->nearby.count > 0)
        qsort(group->nearby.items, group->nearby.count, sizeof(node *), compare_lengths);
    return group->nearby;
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

bool name_starts_with(const char *name, const char *start) {
    return strncmp(name, start, strlen(start)) == 0;
}

bool name_ends_with(const char *name, const char *end) {
    return strlen(name) >= strlen(end) && strcmp(name + strlen(name) - strlen(end), end) == 0;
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
