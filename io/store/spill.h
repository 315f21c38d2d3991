/* OUTPUT.partial/spill, a folder for scratch data that is wholly one job's and goes with its partial folder.
 * Under --scratch DIR it is a symbolic link to DIR/rowsort-RUN, so its users need not know where it is.
 * The functions take its path inside the partial folder. */
#ifndef STORE_SPILL_H
#define STORE_SPILL_H

#include "base/path.h"

/* Makes the folder, in `elsewhere` unless that is NULL. One that an earlier attempt made stays where it is.
 */
status spill_create(const char *spill, const char *elsewhere, uint64_t run);
/* Removes a link whose folder is gone, as a batch job's own is once the job has ended. */
status spill_forget_lost(const char *spill);
/* Whether this process sees the folder, which may be on another node's own disk. */
status spill_check_visible(const char *spill);
/* Fails unless its file system has this many bytes free. */
status spill_check_space(const char *spill, uint64_t bytes);
/* Removes it with all that it holds, if there is one. */
status spill_remove(const char *spill);

/* The same two for any folder of scratch data. */
status scratch_check_visible(const char *folder);
status scratch_remove(const char *folder);

#endif
