/* HDF5's own driver for plain files, but it counts what it reads, and can tell where data lies instead of
 * reading it. A thread can then read a chunk without HDF5's lock. HDF5 1.10's call for a chunk's address
 * walks the whole index each time. */
#ifndef HDF5_INPUT_DRIVER_H
#define HDF5_INPUT_DRIVER_H

#include "base/raw_file.h"
#include "hdf5/h5.h"

/* Like h5_file_access, through the driver. The files that such a file links to get it too. */
hid_t input_driver_access(void);

typedef struct stored_chunk {
    raw_file file; /* HDF5's, open for as long as the dataset is */
    uint64_t offset;
    bool found;
} stored_chunk;

/* H5Dread_chunk, but if the dataset's file has this driver, it fills in `place` and leaves `data` alone. */
herr_t input_driver_find_chunk(hid_t dataset, const hsize_t *corner, uint32_t *skipped, void *data,
                               stored_chunk *place);

#endif
