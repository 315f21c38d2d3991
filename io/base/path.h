/* Paths and folders. No function here takes a failed system call for an answer. */
#ifndef BASE_PATH_H
#define BASE_PATH_H

#include <limits.h>
#include <sys/stat.h>

#include "base/pool.h"

/* These give a `st_mode` of 0 when the path leads nowhere, and fail when the system cannot tell.
 * The second does not follow a symbolic link at the end of the path. */
status path_stat(const char *path, struct stat *facts);
status path_lstat(const char *path, struct stat *facts);
/* Follows symbolic links. */
status path_exists(const char *path, bool *exists);
/* Whether both paths exist and lead to the same file. */
status paths_are_one_file(const char *a, const char *b, bool *same);
/* A random number, for a name that no other run will choose. */
status path_draw_name(uint64_t *number);
typedef struct host_text {
    char text[HOST_NAME_MAX + 1];
} host_text;
/* For messages about a path that only some machines see. */
host_text host_name(void);
/* Succeeds when there is nothing to remove. */
status path_remove(const char *path);

/* The names in a folder; none if it does not exist. */
status folder_list(pool *owner, const char *path, text_list *names);
/* The part after the last slash, and the folder before it. */
const char *path_name(const char *path);
char *path_folder(pool *owner, const char *path);
/* Gives "" for a path that leads nowhere. */
status path_resolve(const char *path, char real[PATH_MAX]);

#endif
