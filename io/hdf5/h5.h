/* The rules for calling HDF5: one thread at a time, handles that close themselves, quiet errors. */
#ifndef HDF5_H5_H
#define HDF5_H5_H

#include <hdf5.h>

#include "base/box.h"
#include "base/pool.h"

/* Call once, before any other use of HDF5 and before any other thread exists. */
status h5_start(void);
const char *h5_version(void);

int h5_lock(void);
void h5_unlock(const int *held);
/* Safe in a signal handler. */
bool h5_is_locked_here(void);
/* Holds the lock, which is recursive, until the enclosing block ends. */
#define H5_LOCKED __attribute__((cleanup(h5_unlock), unused)) const int h5_held = h5_lock()

void h5_release(int64_t handle);
void h5_release_scoped(const hid_t *handle);
/* Declares a handle that closes when its block ends. */
#define H5_SCOPED __attribute__((cleanup(h5_release_scoped))) hid_t

/* The most telling line of this thread's HDF5 error stack. */
const char *h5_cause(void);
/* The status for a failed read: the machine's fault if the system refused, else the file's. */
status h5_read_status(void);
/* For a failed write: the machine's, unless the output has inherited damage. */
status h5_write_status(void);

#define H5_TRY(code, call, action, name)                                                                     \
    do {                                                                                                     \
        if ((call) < 0)                                                                                      \
            return fail(code, "cannot %s %s: %s", action, name, h5_cause());                                 \
    } while (0)
#define H5_READ(call, name) H5_TRY(h5_read_status(), call, "read", name)
#define H5_WRITE(call, name) H5_TRY(h5_write_status(), call, "write", name)

/* File access with no chunk cache: each chunk is read or written once. */
hid_t h5_file_access(void);
/* Link creation that makes missing groups, in the name's character set. */
hid_t h5_link_creation(const char *name);
/* A dataspace of the frame's shape with `part` selected. */
hid_t h5_select(const box *frame, const box *part);
/* HADDR_UNDEF on failure. */
haddr_t h5_address(hid_t object);
/* Whether a type holds this class at any depth. H5T_VLEN includes variable-length strings. */
bool h5_type_holds(hid_t type, H5T_class_t wanted);

#endif
