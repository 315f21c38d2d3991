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
/* Both are safe in a signal handler. The second numbers the present holding of the lock, or is 0. */
bool h5_is_locked_here(void);
uint64_t h5_turn(void);
/* Holds the lock, which is recursive, until the enclosing block ends. */
#define H5_LOCKED __attribute__((cleanup(h5_unlock), unused)) const int h5_held = h5_lock()

void h5_release(int64_t handle);
void h5_release_scoped(const hid_t *handle);
/* Declares a handle that closes when its block ends. */
#define H5_SCOPED __attribute__((cleanup(h5_release_scoped))) hid_t

/* What the failed call was doing, which decides whether the file or the machine is at fault. */
typedef enum h5_operation {
    H5_READING, /* STATUS_DAMAGED, unless the system refused a call or memory ran out */
    H5_WRITING  /* STATUS_FAILED, unless the output has inherited damage from the input */
} h5_operation;

typedef struct h5_error {
    status code;
    bool machine_failed; /* as with a disk error or a lack of memory, but not a missing file */
    char cause[512];     /* the most telling line of HDF5's error stack */
} h5_error;

/* Describes this thread's last failed HDF5 call. The next HDF5 call clears the error stack. */
h5_error h5_last_error(h5_operation operation);
/* Sets the message "cannot ACTION NAME: CAUSE" for that call, and returns its status. */
static inline status h5_fail(h5_operation operation, const char *action, const char *name) {
    const h5_error error = h5_last_error(operation);
    status_set_message("cannot %s %s: %s", action, name, error.cause);
    return error.code == STATUS_DAMAGED ? STATUS_DAMAGED
                                        : STATUS_FAILED; /* shows analysers that it is not OK */
}

/* For a failed call that may mean a dangling link or an object that this HDF5 cannot read. Succeeds unless
 * the machine failed. */
status h5_tolerate_failure(const char *name);

/* Returns from the enclosing function when the call's result is negative. */
#define H5_TRY(operation, call, action, name)                                                                \
    do {                                                                                                     \
        if ((call) < 0)                                                                                      \
            return h5_fail(operation, action, name);                                                         \
    } while (0)
#define H5_READ(call, name) H5_TRY(H5_READING, call, "read", name)
#define H5_WRITE(call, name) H5_TRY(H5_WRITING, call, "write", name)

/* File access with no chunk cache: each chunk is read or written once. */
hid_t h5_file_access(void);
/* The same, for a file that we write. H5Dwrite then holds nothing back, so that no failure to write can hide
 * in the release of a dataset, which reports none. H5Fclose writes the rest. */
hid_t h5_output_access(void);
/* Opens any object of an input. HDF5 looks for external storage in the working directory alone; when it is
 * not there, this looks beside the file. All handles to a dataset must agree on that. */
hid_t h5_open(hid_t where, const char *path);
/* The same. It also gives a dataset's creation properties, which are slow to fetch; else H5I_INVALID_HID. */
hid_t h5_open_with_creation(hid_t where, const char *path, hid_t *creation);
/* Link creation that makes missing groups, in the name's character set. */
hid_t h5_link_creation(const char *name);
/* A dataspace of the frame's shape with `part` selected. */
hid_t h5_select(const box *frame, const box *part);
/* A copy without the selection, which is safe to use in another file. H5Scopy keeps the location of a shared
 * object header message, which the other file would then point to. */
hid_t h5_copy_space(hid_t space);
/* Copies what all kinds of object-creation property list share: how attributes are kept, and times. */
status h5_copy_object_settings(hid_t from, hid_t to, const char *name);
/* The address of an object's header, or HADDR_UNDEF on failure. */
haddr_t h5_address(hid_t object);

#endif
