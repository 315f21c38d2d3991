#include "store/permissions.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <sys/xattr.h>
#include <unistd.h>

static bool is_access_list(const char *name) {
    return strcmp(name, "system.posix_acl_access") == 0 || strcmp(name, "system.nfs4_acl") == 0;
}

/* Whether errno says that this user or file system cannot have that, rather than that something broke. */
static bool is_unavailable(void) {
    return errno == EPERM || errno == EACCES || errno == ENOTSUP || errno == ENOSYS || errno == ENODATA ||
           errno == EINVAL || errno == EEXIST;
}

static status copy_extended_attributes(const raw_file *original, const raw_file *file) {
    SCOPED_POOL(scope);
    char *names = pool_alloc(&scope, XATTR_LIST_MAX + 1, 1), *value = pool_alloc(&scope, XATTR_SIZE_MAX, 1);
    TRY_ALLOC(names);
    TRY_ALLOC(value);
    /* The new file has inherited its folder's default access list, which the original may lack. */
    if (fremovexattr(file->descriptor, "system.posix_acl_access") != 0 && errno != ENODATA &&
        errno != ENOTSUP)
        return fail_errno(STATUS_FAILED, "set the access list of", file->path);
    const ssize_t length = flistxattr(original->descriptor, names, XATTR_LIST_MAX);
    if (length < 0)
        return is_unavailable() ? STATUS_OK : fail_errno(STATUS_FAILED, "examine", original->path);
    for (const char *name = names; name < names + length; name += strlen(name) + 1) {
        const ssize_t size = fgetxattr(original->descriptor, name, value, XATTR_SIZE_MAX);
        const bool copied = size >= 0 && fsetxattr(file->descriptor, name, value, (size_t)size, 0) == 0;
        /* Without its access list, the mode would give the whole group what a few users had. */
        if (!copied && (is_access_list(name) || !is_unavailable()))
            return fail(STATUS_FAILED, "cannot copy the attribute %s of %s: %s", name, original->path,
                        strerror(errno));
    }
    return STATUS_OK;
}

status permissions_copy(const raw_file *original, const char *path) {
    SCOPED_POOL(scope);
    raw_file file;
    struct stat facts;
    if (fstat(original->descriptor, &facts) != 0)
        return fail_errno(STATUS_FAILED, "examine", original->path);
    /* An interrupted commit may already have made it read-only. */
    TRY(permissions_make_private(path));
    TRY(raw_open(&scope, path, O_RDWR, &file));
    mode_t mode = facts.st_mode & 07777;
    /* Only root may give a file away. A group that cannot be kept must not inherit the old one's rights. */
    if (fchown(file.descriptor, facts.st_uid, facts.st_gid) != 0 &&
        (!is_unavailable() || fchown(file.descriptor, (uid_t)-1, facts.st_gid) != 0)) {
        if (!is_unavailable())
            return fail_errno(STATUS_FAILED, "set the owner of", path);
        mode = (mode & ~(mode_t)S_IRWXG) | (mode & (mode & S_IRWXO) << 3);
    }
    TRY(copy_extended_attributes(original, &file));
    if (fchmod(file.descriptor, mode) != 0)
        return fail_errno(STATUS_FAILED, "set the permissions of", path);
    return STATUS_OK;
}

status permissions_make_private(const char *path) {
    /* Some file systems have no permissions to set. */
    if (chmod(path, 0600) != 0 && !is_unavailable())
        return fail_errno(STATUS_FAILED, "set the permissions of", path);
    return STATUS_OK;
}
