/* What the files that make inspect's suggestions share. */
#ifndef CLI_SUGGESTION_H
#define CLI_SUGGESTION_H

#include "formats/belongings.h"
#include "runtime/json.h"

/* The likelier a layout is to be what the user came for, the earlier it stands. */
typedef enum layout_kind {
    LAYOUT_SPARSE,
    LAYOUT_UNEVEN,
    LAYOUT_JETS,        /* padded rows of particles, with a momentum */
    LAYOUT_KEYED_TABLE, /* it has an id or a time */
    LAYOUT_MATRIX,
    LAYOUT_TABLE
} layout_kind;

/* A dataset, or a member of one, that may serve as a key. */
typedef struct key_candidate {
    node *dataset;
    const type_member *member;
    layout_kind layout;
    int merit;     /* among the keys of its layout; higher is better */
    size_t number; /* in the order of the file */
    bool descending;
} key_candidate;

typedef struct candidate_list {
    key_candidate *items;
    size_t count;
} candidate_list;

/* A command before it has been planned. */
typedef struct draft {
    const char *what; /* such as "sorts each row of /x" */
    text_list options;
    text_list moves;   /* the options that name what must move along, if that does not move by itself */
    node_list covered; /* datasets that need no suggestion of their own after this one, even if it fails */
    /* Another result from the same key, such as its quantiles, and all its options; or NULL. */
    const char *summary;
    text_list summary_options;
} draft;

/* For sets of nodes, with tsearch and tdestroy. */
int compare_nodes(const void *a, const void *b);
void keep_node(void *item);

/* The best come first. This reads little data, and takes time in proportion to the file's objects. */
status suggestion_find_keys(node_tree *tree, candidate_list *found);
/* A column of the key's table that rises and has repeats, so that it groups the records; or NULL. */
const char *suggestion_find_grouping(const key_candidate *key);
const char *suggestion_key_path(const key_candidate *key);
/* Leaves `what` NULL if the layout around the key makes a sort by it doubtful. */
status suggestion_draft(const key_candidate *key, draft *made);

#endif
