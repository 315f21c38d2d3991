/* A layout is the extended attribute "lustre.lov", in the structures of Lustre's lustre_user.h. */
#include "base/striping.h"

#include <linux/limits.h>
#include <sys/xattr.h>

#include "base/box.h"

static const char layout_name[] = "lustre.lov";

enum {
    PLAIN_SIZE = 32, /* struct lov_user_md_v1 */
    PLAIN_STRIPE_COUNT_AT = 28,
    COMPOSITE_MAGIC = 0x0BD60BD0, /* struct lov_comp_md_v1, whose entries each point to a plain layout */
    COMPOSITE_SIZE = 32,
    COMPOSITE_ENTRY_COUNT_AT = 14,
    ENTRY_SIZE = 48,
    ENTRY_LAYOUT_OFFSET_AT = 24
};

static uint16_t load_16(const char *bytes) {
    uint16_t value;
    return *(uint16_t *)memcpy(&value, bytes, sizeof value);
}

static uint32_t load_32(const char *bytes) {
    uint32_t value;
    return *(uint32_t *)memcpy(&value, bytes, sizeof value);
}

/* The most stripes in any part of a layout. "All targets" is stored as -1, and so counts as the most. */
static uint64_t layout_width(const char *layout, ssize_t size) {
    if (size < PLAIN_SIZE)
        return 0;
    if (load_32(layout) != COMPOSITE_MAGIC)
        return load_16(layout + PLAIN_STRIPE_COUNT_AT);
    const uint64_t count =
        min_u64(load_16(layout + COMPOSITE_ENTRY_COUNT_AT), (uint64_t)(size - COMPOSITE_SIZE) / ENTRY_SIZE);
    uint64_t widest = 0;
    for (uint64_t e = 0; e < count; e++) {
        const uint32_t offset = load_32(layout + COMPOSITE_SIZE + e * ENTRY_SIZE + ENTRY_LAYOUT_OFFSET_AT);
        if (offset <= size - PLAIN_SIZE)
            widest = max_u64(widest, load_16(layout + offset + PLAIN_STRIPE_COUNT_AT));
    }
    return widest;
}

/* Striping affects only speed, so a layout that cannot be read or set leaves the folder's in force. */
status striping_prepare_file(const char *path, const raw_file *model) {
    SCOPED_POOL(scope);
    TRY(path_remove(path));
    if (!model || fgetxattr(model->descriptor, layout_name, NULL, 0) <= 0)
        return STATUS_OK;
    char *layout = pool_alloc(&scope, 2, XATTR_SIZE_MAX);
    const char *folder = path_folder(&scope, path);
    TRY_ALLOC(layout);
    TRY_ALLOC(folder);
    char *inherited = layout + XATTR_SIZE_MAX;
    const ssize_t size = fgetxattr(model->descriptor, layout_name, layout, XATTR_SIZE_MAX);
    const ssize_t inherited_size = getxattr(folder, layout_name, inherited, XATTR_SIZE_MAX);
    /* Unlike open, mknod creates a file that has no layout yet. */
    if (size > 0 && layout_width(layout, size) >= layout_width(inherited, inherited_size) &&
        mknod(path, S_IFREG | 0666, 0) == 0)
        setxattr(path, layout_name, layout, (size_t)size, 0);
    return STATUS_OK;
}
