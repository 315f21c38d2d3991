/* Checking a sorted file. It shares the plan and the file reader with the sort, but has its own batches and
 * its own key codes, and looks records up or adds their hashes instead of sorting them.
 * docs/internals/verify.md says what is proved, and what more the check of whole records shares. */
#ifndef VERIFY_VERIFY_H
#define VERIFY_VERIFY_H

#include "verify/verification.h"

/* Refuses a plan that cannot be checked in the memory. Call it before the sort, to meet a limit early. */
status verify_prepare(const verification *check);

/* The others are collective. */

/* Checks the datasets that the plan writes. With `against`, the plan describes the file's input. Otherwise it
 * describes the file itself. The file may stand for many. */
status verify_targets(const verification *check, const input *sorted, bool against);
/* Checks that the file has all else that its input has. */
status verify_rest(const verification *check, const input *original, const input *sorted);
/* Both of these, for one file and the plan's input. */
status verify_file(const verification *check, const char *path);

#endif
