/* Linked into rowsort-faulty, where it makes this machine behave as a cluster's may. Each variable turns on
 * one such behaviour:
 *
 * ROWSORT_NO_LOCKS       file locks fail, as on Lustre mounted with noflock
 * ROWSORT_FALSE_HOLES    every file is said to be one hole, as ZFS and GPFS have done; creates
 * "fault-happened" ROWSORT_LUSTRE         the attribute "lustre.lov" is kept as "user.lov", and only an empty
 * file accepts it ROWSORT_OLD_GLIBC      duplicating a descriptor onto itself does nothing, as before
 * glibc 2.29 ROWSORT_PLUGIN=PATH    this plugin from the hdf5plugin package works, as one built for this HDF5
 * would ROWSORT_GPU_FILES=013  only these /dev/nvidiaN may be opened, as in a Slurm task's cgroup */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *stored_name(const char *name) {
    return getenv("ROWSORT_LUSTRE") && strcmp(name, "lustre.lov") == 0 ? "user.lov" : name;
}

/* The linker's --wrap gives these their names. NOLINTBEGIN(bugprone-reserved-identifier) */
int __real_fcntl(int file, int command, ...);
int __wrap_fcntl(int file, int command, ...) {
    va_list rest;
    va_start(rest, command);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    if ((command != F_OFD_SETLK && command != F_OFD_GETLK) || !getenv("ROWSORT_NO_LOCKS"))
        return __real_fcntl(file, command, argument);
    errno = ENOSYS;
    return -1;
}

off_t __real_lseek(int file, off_t offset, int kind);
off_t __wrap_lseek(int file, off_t offset, int kind) {
    if ((kind != SEEK_DATA && kind != SEEK_HOLE) || !getenv("ROWSORT_FALSE_HOLES"))
        return __real_lseek(file, offset, kind);
    close(creat("fault-happened", 0600));
    errno = ENXIO;
    return kind == SEEK_HOLE ? offset : -1;
}

ssize_t __real_fgetxattr(int file, const char *name, void *value, size_t size);
ssize_t __wrap_fgetxattr(int file, const char *name, void *value, size_t size) {
    return __real_fgetxattr(file, stored_name(name), value, size);
}

/* A new folder inherits the layout of its parent. */
ssize_t __real_getxattr(const char *path, const char *name, void *value, size_t size);
ssize_t __wrap_getxattr(const char *path, const char *name, void *value, size_t size) {
    return __real_getxattr(stored_name(name) == name ? path : ".", stored_name(name), value, size);
}

int __real_setxattr(const char *path, const char *name, const void *value, size_t size, int flags);
int __wrap_setxattr(const char *path, const char *name, const void *value, size_t size, int flags) {
    struct stat facts;
    if (stored_name(name) == name || (stat(path, &facts) == 0 && facts.st_size == 0))
        return __real_setxattr(path, stored_name(name), value, size, flags);
    errno = EEXIST;
    return -1;
}

int __real_posix_spawn_file_actions_adddup2(posix_spawn_file_actions_t *actions, int from, int to);
int __wrap_posix_spawn_file_actions_adddup2(posix_spawn_file_actions_t *actions, int from, int to) {
    return from == to && getenv("ROWSORT_OLD_GLIBC")
               ? 0
               : __real_posix_spawn_file_actions_adddup2(actions, from, to);
}

/* That package's plugins find HDF5's functions only when asked to, which must be after HDF5 has started. */
int __real_H5Zregister(const void *filter);
int __wrap_H5Zregister(const void *filter) {
    const int result = __real_H5Zregister(filter);
    const char *path = getenv("ROWSORT_PLUGIN");
    int (*init_filter)(const char *library) = path ? dlsym(dlopen(path, RTLD_NOW), "init_filter") : NULL;
    return init_filter && init_filter(NULL) < 0 ? -1 : result;
}

int __real_access(const char *path, int mode);
int __wrap_access(const char *path, int mode) {
    static const char prefix[] = "/dev/nvidia";
    const char *allowed = getenv("ROWSORT_GPU_FILES");
    if (!allowed || strncmp(path, prefix, strlen(prefix)) != 0)
        return __real_access(path, mode);
    const char *number = path + strlen(prefix);
    errno = EPERM;
    return strlen(number) == 1 && strchr(allowed, *number) ? 0 : -1;
}
/* NOLINTEND(bugprone-reserved-identifier) */
