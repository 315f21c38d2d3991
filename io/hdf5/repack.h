/* Copies an HDF5 file object by object, which leaves its unused space behind.
 *
 * HDF5 gives space back only at a file's end, so a copy of the input's bytes keeps a gap wherever a dataset
 * shrank. Unlike H5Ocopy alone, this copy keeps references at any depth, committed types, links of every kind
 * with their order, the user block and the file-creation properties. */
#ifndef HDF5_REPACK_H
#define HDF5_REPACK_H

#include "hdf5/draft.h"

typedef struct file_space {
    uint64_t unaccounted; /* bytes that no object's header, index or data takes */
    bool has_heap_data; /* those include the variable-length data of datasets, which HDF5 does not measure */
} file_space;

status repack_measure(const input *file, file_space *space);

/* Repacks an open draft into a new file, but for the data that `copies` then lists. STATUS_BAD_INPUT or
 * STATUS_DAMAGED means that the file holds something that cannot be copied faithfully, such as an object that
 * this HDF5 cannot read. */
status repack_file(output_draft *edited, const input *from, const char *to_path, copy_list *copies);

#endif
