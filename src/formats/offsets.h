/* Finds the offsets that cut a dataset into uneven rows: those that a format declares, and those that only
 * their values give away. The latter are integers that never decrease and end at the dataset's length,
 * whatever they are called, or counts that add up to it.
 *
 * Offsets serve the nearest datasets of that length: those within two steps below their own group, or else
 * below its parent. Each dataset is read at most once. Ask tree_status afterwards. */
#ifndef FORMATS_OFFSETS_H
#define FORMATS_OFFSETS_H

#include "formats/format.h"

typedef struct offsets_list {
    const row_offsets **items;
    size_t count;
} offsets_list;

/* The offsets along a dataset's first axis, the likeliest first. Where very many fit, the former gives only
 * some, so that it can be asked of every dataset in a file. */
offsets_list offsets_of(node *dataset);
offsets_list offsets_all_of(node *dataset);
/* What this dataset cuts, or NULL if it holds no offsets. */
const row_offsets *offsets_in(node *dataset);
/* Whether a name says that its integers are where rows begin. */
bool name_is_of_starts(const char *name);
/* The path that --offsets or --counts takes. */
const char *offsets_path(const row_offsets *offsets);

#endif
