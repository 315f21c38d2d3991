/* Gives a new file the access rights of the one that it replaces. */
#ifndef STORE_PERMISSIONS_H
#define STORE_PERMISSIONS_H

#include "base/raw_file.h"

/* Copies the owner, group, mode, access list and other extended attributes, as far as this user may.
 * Nobody gains access that the original did not give. */
status permissions_copy(const raw_file *original, const char *path);
/* Lets only the owner read and write the file. */
status permissions_make_private(const char *path);

#endif
