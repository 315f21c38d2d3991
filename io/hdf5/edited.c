#include "hdf5/edited.h"

#include <sys/mman.h>
#include <unistd.h>

static void close_descriptor(int64_t descriptor) {
    close((int)descriptor);
}

static status name_memory(pool *owner, const char **path) {
    const int descriptor = memfd_create("rowsort", MFD_CLOEXEC);
    if (descriptor < 0)
        return fail_errno(STATUS_FAILED, "create", "a file in memory");
    TRY(pool_adopt(owner, close_descriptor, descriptor));
    TRY_ALLOC(*path = pool_format(owner, "/proc/self/fd/%d", descriptor));
    return STATUS_OK;
}

status input_edit(input *file, output_design design, input_editor editor, void *context) {
    H5_LOCKED;
    SCOPED_OUTPUT(draft);
    pool *owner = design.draft_owner = file->owner;
    input *original = pool_alloc(owner, 1, sizeof *original); /* the draft points into it */
    const char *path;
    TRY_ALLOC(design.original = original);
    TRY_ALLOC(design.edited = pool_alloc(owner, 1, sizeof *design.edited));
    design.in_memory = true;
    *original = *file;
    TRY(name_memory(owner, &path));
    TRY(output_create(&design, path, &draft));
    TRY(editor(context, &draft));
    TRY(output_close(&draft, false));
    H5_SCOPED access = driver_access(&design.edited->driver);
    H5_READ(file->id = H5Fopen(file->path, H5F_ACC_RDONLY, access), file->path);
    file->edits = design.edited;
    return pool_adopt(owner, h5_release, file->id);
}
