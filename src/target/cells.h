/* Turns items of any size into an array that a task can sort.
 *
 * A step has each rank list its share of the items, into its memory or a temporary file. Their sizes decide
 * on a width, and the next step cuts each item into as many cells of that width as it needs. A cell is a row
 * of 64-bit words: a label, and then the next bytes of its item, filled up with zeros. */
#ifndef TARGET_CELLS_H
#define TARGET_CELLS_H

#include "plan/steps.h"

enum { CELL_WORD = sizeof(uint64_t), MOST_KEY_WORDS = ROWSORT_MAX_KEYS };

/* The label of a cell of keys is its position above these bits, and then its item's, which is below
 * LAST_CELL. */
enum { LAST_CELL = 4, LABEL_BITS = 3 };

typedef struct item_cells item_cells;

/* What the first step finds. */
typedef struct cell_sizes {
    uint64_t items, cells, words;
    uint64_t bytes, longest; /* of all items with their headers, and of one */
    uint64_t are_places;     /* the cells only say where each item is in `listed` */
} cell_sizes;

/* Set the first seven members and zero the rest. */
struct item_cells {
    const sort_plan *plan;
    /* Keys are cut so that their cells can be compared. Other items begin with their size, and give their own
     * label to each of their cells. A stable sort by label thus keeps those together. */
    bool are_keys;
    /* Calls cells_add_item for each item in this rank's share of a section. The cells follow each other by
     * section and then by rank, so their order must not depend on the number of ranks. */
    status (*list)(item_cells *self, size_t section, const rank_group *ranks);
    /* On every rank, once `cells` is described: adds the steps that use it to `user`'s. */
    status (*use)(item_cells *self, plan_step *user);
    const void *context;
    size_t section_count;
    uint64_t likely_items;

    array cells;
    cell_sizes sizes;

    plan_step *user;
    const char *name;
    array stored_sizes, listed;
    struct item_list *items;
};

/* Adds the two steps to those that `user` needs. */
status cells_add_steps(item_cells *cells, plan_step *user);
status cells_add_item(item_cells *cells, uint64_t label, const char *bytes, size_t size);

#define NO_LABEL UINT64_MAX

/* Reads the items from their cells in order of the labels. Set the first two members and zero the rest. */
typedef struct item_reader {
    const item_cells *cells;
    const array *sorted;

    uint64_t label; /* of the next item, or NO_LABEL */
    uint64_t at, block_start, block_end;
    buffer block, item;
} item_reader;

/* Goes to the first item that has this label or a later one. */
status items_seek(item_reader *reader, uint64_t label);
/* Takes the next item, or skips it if `bytes` is NULL. The caller may change them until the next call. */
status items_take(item_reader *reader, char **bytes, size_t *size);
void item_reader_free(item_reader *reader);

#endif
