#include "hdf5/h5.h"

#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/path.h"

static pthread_mutex_t library_lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static _Thread_local volatile int lock_depth;
static _Atomic uint64_t turns; /* counts each taking and each release of the lock */

const char *h5_version(void) {
    static _Thread_local char text[40];
    unsigned major = 0, minor = 0, release = 0;
    H5_LOCKED;
    H5get_libversion(&major, &minor, &release);
    snprintf(text, sizeof text, "%u.%u.%u", major, minor, release);
    return text;
}

int h5_lock(void) {
    static _Thread_local bool silenced; /* a thread-safe HDF5 has one setting per thread */
    pthread_mutex_lock(&library_lock);
    turns += lock_depth++ == 0;
    if (!silenced)
        H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    silenced = true;
    return 1;
}

void h5_unlock(const int *held) {
    (void)held;
    turns += --lock_depth == 0;
    pthread_mutex_unlock(&library_lock);
}

uint64_t h5_turn(void) {
    const uint64_t count = turns;
    return count % 2 ? count : 0;
}

bool h5_is_locked_here(void) {
    return lock_depth > 0;
}

void h5_release(int64_t handle) {
    H5_LOCKED;
    if (handle > 0)
        H5Idec_ref(handle);
}

void h5_release_scoped(const hid_t *handle) {
    h5_release(*handle);
}

typedef struct error_walk {
    h5_error *error;
    bool system_refused;
} error_walk;

/* The system's own message is the best cause, and otherwise that of the innermost HDF5 function. */
static herr_t note_cause(unsigned depth, const H5E_error2_t *entry, void *context) {
    static const char marker[] = "error message = '";
    error_walk *walk = context;
    const size_t capacity = sizeof walk->error->cause;
    const char *text = entry->desc ? entry->desc : "";
    const char *from_system = strstr(text, marker);
    const char *number = strstr(text, "errno = ");
    if (number && errno_is_machines((int)strtol(number + strlen("errno = "), NULL, 10)))
        walk->error->machine_failed = true;
    if (from_system && !walk->system_refused) {
        text = from_system + strlen(marker);
        snprintf(walk->error->cause, capacity, "%.*s", (int)strcspn(text, "'"), text);
        walk->system_refused = true;
    } else if (depth == 0) {
        snprintf(walk->error->cause, capacity, "%.*s", (int)strcspn(text, "\n"), text);
        walk->system_refused = entry->min_num == H5E_NOSPACE;
    }
    return 0;
}

/* A file whose superblock is of version 2 or later has checksums on its object headers. */
static bool open_file_has_checksums(void) {
    enum { MOST_FILES = 64 };
    hid_t files[MOST_FILES];
    H5F_info2_t info;
    const ssize_t count = H5Fget_obj_ids(H5F_OBJ_ALL, H5F_OBJ_FILE, MOST_FILES, files);
    for (ssize_t i = 0; i < count; i++)
        if (H5Fget_info2(files[i], &info) >= 0 && info.super.version >= 2)
            return true;
    return false;
}

/* HDF5 tests a header's checksum before it decodes the messages in it, so damage would have shown by now. */
static void explain_unknown_version(h5_error *error) {
    H5_LOCKED;
    const bool is_intact = open_file_has_checksums();
    snprintf(error->cause, sizeof error->cause, "%s a newer HDF5 than this build's %s%s",
             is_intact ? "it was written in the format of" : "it is damaged, or from", h5_version(),
             is_intact && H5_VERS_MAJOR < 2
                 ? " (`scripts/build-hdf5-2` in rowsort's source folder builds one that reads it)"
                 : "");
}

h5_error h5_last_error(h5_operation operation) {
    const bool lacked_memory = errno == ENOMEM; /* HDF5 then gives causes of all kinds */
    h5_error error = {.cause = "HDF5 gave no reason"};
    error_walk walk = {&error, false};
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, note_cause, &walk);
    if (strstr(error.cause, "bad version number"))
        explain_unknown_version(&error);
    const bool points_outside = strstr(error.cause, "addr overflow") != NULL;
    if (points_outside)
        strcpy(error.cause, "the input is damaged: an address in it lies past its end");
    if (lacked_memory && !points_outside && !walk.system_refused) {
        strcpy(error.cause, "HDF5 ran out of memory");
        walk.system_refused = error.machine_failed = true;
    }
    const bool damaged = operation == H5_READING ? !walk.system_refused : points_outside;
    error.code = damaged ? STATUS_DAMAGED : STATUS_FAILED;
    return error;
}

status h5_tolerate_failure(const char *name) {
    const h5_error error = h5_last_error(H5_READING);
    return error.machine_failed ? fail(STATUS_FAILED, "cannot read %s: %s", name, error.cause) : STATUS_OK;
}

hid_t h5_file_access(void) {
    const hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_cache(access, 0, 1, 0, 1.0);
    /* The metadata cache counts stored bytes, and a dataset's header takes ten times those in memory. It
     * still grows when it misses often. */
    H5AC_cache_config_t cache = {.version = H5AC__CURR_CACHE_CONFIG_VERSION};
    H5Pget_mdc_config(access, &cache);
    cache.initial_size = cache.min_size = 256 << 10;
    H5Pset_mdc_config(access, &cache);
    return access;
}

hid_t h5_output_access(void) {
    const hid_t access = h5_file_access();
    H5Pset_sieve_buf_size(access, 0);
    return access;
}

hid_t h5_link_creation(const char *name) {
    const hid_t creation = H5Pcreate(H5P_LINK_CREATE);
    H5Pset_create_intermediate_group(creation, 1);
    for (const char *letter = name; *letter; letter++)
        if (*letter & 0x80)
            H5Pset_char_encoding(creation, H5T_CSET_UTF8);
    return creation;
}

static bool lacks_external_storage(hid_t creation) {
    char name[PATH_MAX] = "";
    bool exists;
    return creation >= 0 && H5Pget_external_count(creation) > 0 &&
           H5Pget_external(creation, 0, sizeof name - 1, name, NULL, NULL) >= 0 &&
           path_exists(name, &exists) == STATUS_OK && !exists;
}

hid_t h5_open_with_creation(hid_t where, const char *path, hid_t *creation) {
    /* It stays open, since closing it would clear the cause of a failure. */
    static hid_t beside_file = H5I_INVALID_HID;
    if (beside_file < 0) {
        beside_file = H5Pcreate(H5P_DATASET_ACCESS);
        H5Pset_efile_prefix(beside_file, "${ORIGIN}");
    }
    const hid_t object = H5Oopen(where, path, H5P_DEFAULT);
    const bool is_dataset = object >= 0 && H5Iget_type(object) == H5I_DATASET;
    *creation = is_dataset ? H5Dget_create_plist(object) : H5I_INVALID_HID;
    if (object >= 0 ? !lacks_external_storage(*creation) : h5_last_error(H5_READING).machine_failed)
        return object;
    /* A failure may mean that the dataset is already open in this other way. */
    h5_release(*creation);
    h5_release(object);
    const hid_t dataset = H5Dopen2(where, path, beside_file);
    *creation = dataset >= 0 ? H5Dget_create_plist(dataset) : H5I_INVALID_HID;
    return dataset;
}

hid_t h5_open(hid_t where, const char *path) {
    H5_SCOPED creation = H5I_INVALID_HID;
    return h5_open_with_creation(where, path, &creation);
}

hid_t h5_select(const box *frame, const box *part) {
    hsize_t sides[MAX_DIMS], start[MAX_DIMS], count[MAX_DIMS];
    if (frame->dims == 0)
        return H5Screate(H5S_SCALAR);
    for (int d = 0; d < frame->dims; d++) {
        sides[d] = frame->count[d];
        start[d] = part->start[d] - frame->start[d];
        count[d] = part->count[d];
    }
    const hid_t space = H5Screate_simple(frame->dims, sides, NULL);
    if (H5Sselect_hyperslab(space, H5S_SELECT_SET, start, NULL, count, NULL) >= 0)
        return space;
    h5_release(space);
    return H5I_INVALID_HID;
}

hid_t h5_copy_space(hid_t space) {
    hsize_t sides[MAX_DIMS], max_sides[MAX_DIMS];
    const H5S_class_t class = H5Sget_simple_extent_type(space);
    if (class != H5S_SIMPLE)
        return H5Screate(class);
    return H5Screate_simple(H5Sget_simple_extent_dims(space, sides, max_sides), sides, max_sides);
}

status h5_copy_object_settings(hid_t from, hid_t to, const char *name) {
    unsigned order, most_compact, fewest_dense;
    hbool_t tracks_times;
    H5_READ(H5Pget_attr_creation_order(from, &order), name);
    H5_READ(H5Pget_attr_phase_change(from, &most_compact, &fewest_dense), name);
    H5_READ(H5Pget_obj_track_times(from, &tracks_times), name);
    H5_WRITE(H5Pset_attr_creation_order(to, order), name);
    H5_WRITE(H5Pset_attr_phase_change(to, most_compact, fewest_dense), name);
    H5_WRITE(H5Pset_obj_track_times(to, tracks_times), name);
    return STATUS_OK;
}

haddr_t h5_address(hid_t object) {
    H5O_info_t info;
    return H5Oget_info2(object, &info, H5O_INFO_BASIC) < 0 ? HADDR_UNDEF : info.addr;
}
