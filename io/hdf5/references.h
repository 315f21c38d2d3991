/* Points a file's references at the objects that replaced their targets. */
#ifndef HDF5_REFERENCES_H
#define HDF5_REFERENCES_H

#include "hdf5/h5.h"

typedef struct move {
    haddr_t from, to;
    const char *path;
} move;

typedef struct move_list {
    move *items;
    size_t count;
} move_list;

/* NULL when the object at this address was not replaced. */
const move *move_find(const move_list *moves, haddr_t from);
/* `output` began as a copy of `original`. Call it once, after every move: addresses get reused. */
status references_patch(hid_t output, hid_t original, const move_list *moves);

#endif
