/* Swapping a file's objects for new ones, keeping every hard link and the order of creation. */
#ifndef HDF5_RELINK_H
#define HDF5_RELINK_H

#include "hdf5/input.h"
#include "hdf5/references.h"

typedef struct relinker {
    pool *owner;
    hid_t output;
    const input *original; /* of which the output began as a copy */
    move_list moves;       /* `to` and `path` are set by relink_note_new */
    struct removed_link *links;
    size_t link_count;
    struct link_order *orders;
    size_t order_count;
} relinker;

/* Turns each external link on the way to `link` into a group of this file, whose members are external
 * links. Nothing is then written through one. */
status relink_make_local(relinker *links, const char *link);
/* Plans to remove the object at a place; then relink_remove removes all that were planned. */
status relink_plan_removal(relinker *links, const location *place);
status relink_remove(relinker *links);
/* Says that `object` now stands at the place. */
void relink_note_new(relinker *links, const location *place, hid_t object);
/* Restores the other hard links, the order of links, and references. */
status relink_finish(relinker *links);

#endif
