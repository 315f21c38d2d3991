/* Tells one input from another, and notices when an input changes. */
#ifndef HDF5_IDENTITY_H
#define HDF5_IDENTITY_H

#include "hdf5/input.h"

/* With the input's own size and time, these identify it. Times alone would not do: Lustre keeps only whole
 * seconds, and `cp -p` and `tar` set them. */
typedef struct input_digests {
    uint64_t sources; /* of the sizes and times of the files behind the input; 0 when there is none */
    uint64_t sample;  /* of blocks spread evenly through the input and those files */
} input_digests;

status input_digest(const input *file, input_digests *digests);
/* STATUS_BAD_INPUT if the input has changed since it was opened and digested. */
status input_check_unchanged(const input *file, const input_digests *earlier);
/* The same for any file, by its inode, size and time alone. */
status file_check_unchanged(const char *path, const struct stat *then);
/* Whether the path is this file or one behind it, under any name. */
status input_uses(const input *file, const char *path, bool *uses);

#endif
