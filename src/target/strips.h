/* A dataset with tall chunks is read and written in strips, such as one column at a time, but its rows move
 * whole. In a row-major scratch file, a strip would take a system call for each few bytes. So the data passes
 * through a step's result that holds one strip after the other, where both ways are cheap.
 *
 * Example: chunks of 100,000 x 2 cut 1,000,000 x 5 floats into 3 strips. The result has 3 x 1,000,000
 * elements of 8 bytes, and the last strip is padded. */
#ifndef TARGET_STRIPS_H
#define TARGET_STRIPS_H

#include "plan/moves/records.h"

bool has_tall_chunks(const sort_plan *plan, const array *data);
/* Adds a step that copies `contents` into the strips of `like`, and makes `contents` read that copy. */
status strips_add_step(sort_plan *plan, const char *name, const array *like, array *contents);

#endif
