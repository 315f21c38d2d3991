#include "store/shards.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/path.h"

enum { RUN_DIGITS = 16 };

uint64_t shard_set(const char *name) {
    if (strspn(name, "0123456789abcdef") != RUN_DIGITS || name[RUN_DIGITS] != '-')
        return 0;
    const char *number = name + RUN_DIGITS + 1;
    return strcmp(number + strspn(number, "0123456789"), ".h5") == 0 ? strtoull(name, NULL, 16) : 0;
}

status shards_list(pool *owner, const char *folder, uint64_t run, text_list *paths) {
    SCOPED_POOL(scope);
    text_list names;
    *paths = (text_list){0};
    TRY(folder_list(&scope, folder, &names));
    for (size_t i = 0; i < names.count; i++) {
        const uint64_t found = shard_set(names.items[i]);
        if (found && (run == EVERY_RUN || found == run))
            TRY(text_list_add(owner, paths, pool_format(owner, "%s/%s", folder, names.items[i])));
    }
    return STATUS_OK;
}

status shards_create_folder(const char *folder, bool private) {
    if (mkdir(folder, private ? 0700 : 0777) != 0 && errno != EEXIST)
        return fail_errno(STATUS_FAILED, "create", folder);
    return STATUS_OK;
}

status shards_move(const text_list *paths, const char *to_folder) {
    for (size_t i = 0; i < paths->count; i++) {
        SCOPED_POOL(scope);
        const char *to = pool_format(&scope, "%s/%s", to_folder, path_name(paths->items[i]));
        TRY_ALLOC(to);
        if (rename(paths->items[i], to) != 0)
            return fail_errno(STATUS_FAILED, "move a shard to", to);
    }
    return STATUS_OK;
}

status shards_remove(const char *folder, uint64_t run) {
    SCOPED_POOL(scope);
    text_list paths;
    TRY(shards_list(&scope, folder, run, &paths));
    for (size_t i = 0; i < paths.count; i++)
        TRY(path_remove(paths.items[i]));
    rmdir(folder); /* it stays if it holds anything else */
    return STATUS_OK;
}
