/* The file-creation properties that limit what HDF5 can safely change in a file. */
#ifndef HDF5_FILE_FORMAT_H
#define HDF5_FILE_FORMAT_H

#include "hdf5/h5.h"

typedef struct file_format {
    unsigned superblock_version;
    size_t length_size;    /* in bytes: 8, unless the file's maker called H5Pset_sizes */
    bool shares_messages;  /* it has a table of shared object header messages */
    bool keeps_free_space; /* its free-space managers persist from one opening to the next */
} file_format;

/* Describes the file that holds an object. `name` is for messages. */
status file_format_read(hid_t object, const char *name, file_format *format);

#endif
