/* Changes a few ranges of a file so that a later attempt can take the change back, wherever a kill struck. */
#ifndef STORE_UNDO_H
#define STORE_UNDO_H

#include "hdf5/chunk_index.h"

/* Keeps the ranges' old bytes in the file `undo`, unless that is NULL, and then writes the new ones. */
status undo_apply(const char *undo, raw_file *file, const held_writes *writes, bool sync);
/* Puts the old bytes back, if there are any. */
status undo_revert(const char *undo, const char *path);

#endif
