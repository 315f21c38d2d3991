/* Points a file's references at the objects that replaced their targets. */
#ifndef HDF5_REFERENCES_H
#define HDF5_REFERENCES_H

#include "hdf5/datatype.h"

typedef struct move {
    haddr_t from, to;
    const char *path;
} move;

typedef struct move_list {
    move *items;
    size_t count;
} move_list;

/* Turns references into one file into references into another. */
typedef struct reference_map {
    hid_t from_file, to_file;
    /* Sets *to, or leaves it undefined for an object whose references are right as they are. */
    status (*locate)(const void *context, haddr_t from, haddr_t *to);
    const void *context;
    bool changed; /* set when a reference is rewritten */
} reference_map;

/* Rewrites the references, at any depth, in `count` values of a type that HDF5 has read into memory. */
status references_translate(reference_map *map, const datatype *type, char *values, size_t count);

/* NULL when the object at this address was not replaced. */
const move *move_find(const move_list *moves, haddr_t from);
/* `output` began as a copy of `original`. Call it once, after every move: addresses get reused. */
status references_patch(hid_t output, hid_t original, const move_list *moves);

#endif
