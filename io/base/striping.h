/* Lustre spreads a file over the storage targets that its layout names. The layout is fixed when the file
 * is created, and is a single target unless the folder says otherwise. */
#ifndef BASE_STRIPING_H
#define BASE_STRIPING_H

#include "base/raw_file.h"

/* Removes any file at the path. If the model is striped at least as widely as the path's folder, an empty
 * file with the model's layout takes its place. The model may be NULL. */
status striping_prepare_file(const char *path, const raw_file *model);

#endif
