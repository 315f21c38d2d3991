/* A file as a tree of plain descriptions, so that a format's rules can ask about it without calling HDF5.
 * Each object is read once, when it is first asked for. Every function accepts a NULL node, and answers as
 * for something that is not there. */
#ifndef FORMATS_NODE_H
#define FORMATS_NODE_H

#include "hdf5/array.h"

enum { NUMBERS_KEPT = 8 };

typedef struct node_attribute {
    const char *name;
    size_t count;
    const char *text; /* NULL unless it is one string */
    bool is_text, is_number, is_integer;
    long double numbers[NUMBERS_KEPT]; /* the first few */
    haddr_t target;                    /* of one object reference, or HADDR_UNDEF */
} node_attribute;

typedef struct node_list {
    struct node **items;
    size_t count;
} node_list;

/* The members that describe data are zero for a group, and for what cannot be opened. */
typedef struct node {
    struct node_tree *tree;
    struct node *parent; /* NULL for the root */
    const char *name;
    location place;
    const char *unreadable; /* why HDF5 cannot open it, or NULL */

    int dims;
    const uint64_t *sides;
    const datatype *type;       /* of class TYPE_OPAQUE for those */
    bool is_number, is_integer; /* an enum is a number, but no integer */
    bool is_float, is_variable; /* the latter holds variable-length data or references */
    const type_member *members; /* of a compound */
    size_t member_count;
    const haddr_t *scales; /* the first dimension scale of each axis, or NULL if it has none at all */

    node_attribute *attributes;
    size_t attribute_count;
    const char *unreadable_attributes; /* why they are unknown, or NULL */

    bool listed, gathered;
    node_list children, nearby; /* once it is listed, and gathered */

    const char *copy; /* its path in an output of --only, once that is planned; NULL if it is not there */
    const void *notes_format, *notes;    /* what a format has worked out about it; see node_notes */
    struct offsets_notes *offsets_notes; /* what offsets.c has found out about it */
} node;

/* A lookup that the machine fails, as when memory runs out, finds nothing and is remembered here. So ask
 * tree_status before acting on any answer. */
typedef struct node_tree {
    input file; /* its owner owns the nodes */
    void *by_path;
    const char *failure;
    bool older_rules;        /* the formats answer as in release 1.1, for a job that it has stored */
    text_list named_offsets; /* paths that the options give as offsets, which a survey checks */
    bool stopped;            /* the failure was a signal to stop */
} node_tree;

/* The tree lasts as long as the file's owner. */
status tree_open(const input *file, node_tree **tree);
status tree_status(const node_tree *tree);
/* The outcome, unless a lookup has failed, which may have misled whatever gave it. */
status tree_settle(const node_tree *tree, status outcome);
node *tree_find(node_tree *tree, const char *path);
/* Remembers an outcome that says that the machine failed or that the run must stop. False unless it is OK. */
bool tree_note(node_tree *tree, status outcome);
/* Like pool_format, but a failure gives "" and is remembered. */
const char *tree_format(node_tree *tree, const char *format, ...) __attribute__((format(printf, 2, 3)));
void node_list_add(node_list *list, node *item);
bool node_list_has(const node_list *list, const node *item);

/* `path` is relative to the group, and may have several steps. */
node *node_child(const node *group, const char *path);
node *node_sibling(const node *item, const char *path);
node *node_root(const node *item);
/* The same object under its path with no soft link in it, whose names are those that the format gave. */
node *node_resolved(node *item);
node_list node_children(node *group);
/* Everything below a group, parents first. Groups behind soft or external links are not entered. */
node_list node_descendants(node *group);
/* The datasets within two steps below a group, but for scalars, by the length of their first axis. */
node_list node_datasets_near(node *group);

/* What this format has noted about the object, or NULL. Another format's notes replace those. */
static inline const void *node_notes(const node *item, const void *format) {
    return item->notes_format == format ? item->notes : NULL;
}
static inline void node_set_notes(node *item, const void *format, const void *notes) {
    item->notes_format = format;
    item->notes = notes;
}

bool node_is_hard_link(const node *item);
bool node_is_group(const node *item);
bool node_is_dataset(const node *item);
bool node_same(const node *a, const node *b);
bool node_is_named(const node *item, const char *name);
/* Whether it is the group, or lies below it. */
bool node_is_within(const node *item, const node *group);
/* Whether a dataset's shape begins with the first `dims` sides of another. */
bool node_fits(const node *dataset, const node *other, int dims);
const type_member *node_find_member(const node *dataset, const char *name);
/* The ancestor, or the node itself, that lies directly in `group`. NULL if it is not below that group. */
node *node_below(const node *group, node *item);

const node_attribute *node_find_attribute(const node *item, const char *name);
/* "" when there is no such text. */
const char *node_text(const node *item, const char *name);
bool node_says(const node *item, const char *name, const char *text);
/* False unless the attribute is exactly one number. */
bool node_number(const node *item, const char *name, long double *value);

/* Whether a name contains one of the words, as in "ParticleIDs" or "event_id" for "id ids". Case is ignored,
 * and words end at punctuation, at digits and before a capital letter. */
bool name_has_word(const char *name, const char *words);
bool name_starts_with(const char *name, const char *start);
bool name_ends_with(const char *name, const char *end);
/* Whether the whole name is one of the words, in any case. */
bool name_is_one_of(const char *name, const char *words);

#endif
