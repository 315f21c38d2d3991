#include "base/path.h"

#include <dirent.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

static status check_examined(int result, const char *path, struct stat *facts) {
    if (result == 0)
        return STATUS_OK;
    *facts = (struct stat){0};
    const bool leads_nowhere =
        errno == ENOENT || errno == ENOTDIR || errno == ELOOP || errno == ENAMETOOLONG || errno == EACCES;
    return leads_nowhere ? STATUS_OK : fail_errno(STATUS_FAILED, "examine", path);
}

status path_stat(const char *path, struct stat *facts) {
    return check_examined(stat(path, facts), path, facts);
}

status path_lstat(const char *path, struct stat *facts) {
    return check_examined(lstat(path, facts), path, facts);
}

status path_exists(const char *path, bool *exists) {
    struct stat facts;
    TRY(path_stat(path, &facts));
    *exists = facts.st_mode != 0;
    return STATUS_OK;
}

status path_draw_name(uint64_t *number) {
    if (getrandom(number, sizeof *number, 0) != sizeof *number)
        return fail_errno(STATUS_FAILED, "get", "a random name");
    return STATUS_OK;
}

host_text host_name(void) {
    host_text name = {""};
    gethostname(name.text, sizeof name.text - 1);
    return name;
}

status paths_are_one_file(const char *a, const char *b, bool *same) {
    struct stat first, second;
    TRY(path_stat(a, &first));
    TRY(path_stat(b, &second));
    *same = first.st_mode && second.st_mode && first.st_dev == second.st_dev && first.st_ino == second.st_ino;
    return STATUS_OK;
}

status path_remove(const char *path) {
    return unlink(path) == 0 || errno == ENOENT ? STATUS_OK : fail_errno(STATUS_FAILED, "remove", path);
}

static status read_names(pool *owner, DIR *folder, const char *path, text_list *names) {
    for (;;) {
        errno = 0; /* only errno tells an error from the end of the folder */
        const struct dirent *entry = readdir(folder);
        if (!entry)
            return errno == 0 ? STATUS_OK : fail_errno(STATUS_FAILED, "list", path);
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            TRY(text_list_add(owner, names, pool_format(owner, "%s", entry->d_name)));
    }
}

status folder_list(pool *owner, const char *path, text_list *names) {
    *names = (text_list){0};
    DIR *folder = opendir(path);
    if (!folder)
        return errno == ENOENT ? STATUS_OK : fail_errno(STATUS_FAILED, "list", path);
    const status outcome = read_names(owner, folder, path, names);
    closedir(folder);
    return outcome;
}

const char *path_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *path_folder(pool *owner, const char *path) {
    const int length = (int)(path_name(path) - path);
    if (length == 0)
        return pool_format(owner, ".");
    return pool_format(owner, "%.*s", length == 1 ? 1 : length - 1, path);
}

status path_resolve(const char *path, char real[PATH_MAX]) {
    if (realpath(path, real))
        return STATUS_OK;
    *real = '\0';
    return errno_is_machines(errno) ? fail_errno(STATUS_FAILED, "examine", path) : STATUS_OK;
}
