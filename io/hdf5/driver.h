/* An HDF5 file driver whose reads and writes are ours to decide. With it, HDF5 can lay out a file whose data
 * others move. It opens no file but its own, so links to other files lead nowhere. */
#ifndef HDF5_DRIVER_H
#define HDF5_DRIVER_H

#include "hdf5/h5.h"

typedef struct file_driver file_driver;

/* The first member of its user's own struct, which must outlast the open file. Offsets count from the file's
 * first byte, before any user block. `is_data` is false for HDF5's own structures, but for its global heaps.
 */
struct file_driver {
    status (*read)(file_driver *self, bool is_data, uint64_t offset, void *data, size_t size);
    status (*write)(file_driver *self, bool is_data, uint64_t offset, const void *data, size_t size);
    status (*resize)(file_driver *self, uint64_t size);
    uint64_t size;

    /* For a file that has data past what HDF5 knows of. New space is taken from `floor` on, but data gets the
     * address `next_data` while that is not 0. */
    uint64_t floor, next_data;
};

/* Like h5_output_access, through the driver. */
hid_t driver_access(file_driver *driver);

#endif
