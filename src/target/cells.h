/* Turns items of any size, which only the root rank can list, into an array that a task can sort.
 *
 * A step has the root list the items, into its memory or a temporary file. Their sizes then decide on a
 * width, and the next step cuts each item into as many cells of that width as it needs. A cell is a row of
 * 64-bit words: a label, and then the next bytes of its item, filled up with zeros. */
#ifndef TARGET_CELLS_H
#define TARGET_CELLS_H

#include "plan/steps.h"

enum { CELL_WORD = sizeof(uint64_t), MOST_KEY_WORDS = ROWSORT_MAX_KEYS };

/* The label of a cell of keys is its position above these bits, and then its item's, which is below
 * LAST_CELL. */
enum { LAST_CELL = 4, LABEL_BITS = 3 };

typedef struct item_cells item_cells;

/* Set the first six members and zero the rest. */
struct item_cells {
    const sort_plan *plan;
    /* Keys are cut so that their cells can be compared. Other items begin with their size, and give their own
     * label to each of their cells. A stable sort by label thus keeps those together. */
    bool are_keys;
    /* On the root rank: calls cells_add_item for each. */
    status (*list)(item_cells *self);
    /* On every rank, once `cells` is described: adds the steps that use it to `user`'s. */
    status (*use)(item_cells *self, plan_step *user);
    const void *context;
    uint64_t likely_items;

    array cells;
    uint64_t item_count;

    plan_step *user;
    const char *name;
    array sizes;
    bool are_places; /* the cells only say where each item is in the list */
    struct item_list *items;
};

/* Adds the two steps to those that `user` needs. */
status cells_add_steps(item_cells *cells, plan_step *user);
status cells_add_item(item_cells *cells, uint64_t label, const char *bytes, size_t size);

/* For the root rank: visits the items with labels from `first` to before `end`, given the cells in order of
 * their labels. The visitor may change the bytes. */
typedef status (*item_visitor)(void *context, uint64_t label, char *bytes, size_t size);
status cells_visit(item_cells *cells, const array *sorted, uint64_t first, uint64_t end, item_visitor visit,
                   void *context);

#endif
