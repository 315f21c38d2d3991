#include "store/commit.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "store/permissions.h"
#include "store/shards.h"

static status list_own_shards(pool *owner, const partial *work, const commit *how, text_list *paths) {
    const char *folder = claim_fenced_path(owner, &work->hold->holder, work->folder, work->shards_name);
    TRY_ALLOC(folder);
    *paths = (text_list){0};
    if (how->shard_count == 0)
        return STATUS_OK;
    TRY(shards_list(owner, folder, EVERY_RUN, paths));
    TRY(partial_check_claim(work));
    if (paths->count != how->shard_count)
        return fail(STATUS_FAILED, "%s holds %zu shards instead of %" PRIu64, work->shards, paths->count,
                    how->shard_count);
    return STATUS_OK;
}

static status set_permissions(const char *path, const commit *how) {
    if (how->in_place)
        return permissions_copy(how->in_place, path);
    return how->private ? permissions_make_private(path) : STATUS_OK;
}

status partial_prepare_commit(const partial *work, const commit *how) {
    SCOPED_POOL(scope);
    text_list shards;
    TRY(list_own_shards(&scope, work, how, &shards));
    for (size_t i = 0; i < shards.count; i++) {
        TRY(set_permissions(shards.items[i], how));
        TRY(how->sync ? sync_path(shards.items[i]) : STATUS_OK);
    }
    if (how->in_place || how->private)
        TRY(partial_check_claim(work));
    TRY(set_permissions(work->unfinished, how));
    raw_file pinned = work->pinned;
    return !how->sync ? STATUS_OK : work->pinned_owner ? raw_sync(&pinned) : sync_path(work->unfinished);
}

/* Returns 0 or an errno. Network file systems lack RENAME_NOREPLACE. */
static int rename_output(const char *from, const char *to, bool replace) {
    if (renameat2(AT_FDCWD, from, AT_FDCWD, to, replace ? 0 : RENAME_NOREPLACE) == 0)
        return 0;
    if (errno != EINVAL && errno != ENOSYS)
        return errno;
    struct stat facts;
    if (!replace && lstat(to, &facts) == 0)
        return EEXIST;
    if (!replace && errno != ENOENT)
        return errno;
    return rename(from, to) == 0 ? 0 : errno;
}

static status give_name(const partial *work, bool replace) {
    SCOPED_POOL(scope);
    const char *from =
        claim_fenced_path(&scope, &work->hold->holder, work->folder, path_name(work->unfinished));
    TRY_ALLOC(from);
    TRY(raw_check_named(&work->pinned));
    const int error = rename_output(from, work->output, replace);
    if (error == 0)
        return STATUS_OK;
    if (error == EEXIST)
        return fail(STATUS_BAD_INPUT, "%s appeared during the run; add --force to replace it", work->output);
    TRY(partial_check_claim(work));
    return fail(STATUS_FAILED, "cannot create %s: %s", work->output, strerror(error));
}

status partial_commit(const partial *work, const commit *how) {
    SCOPED_POOL(scope);
    text_list shards;
    const char *folder = path_folder(&scope, work->output);
    TRY_ALLOC(folder);
    TRY(list_own_shards(&scope, work, how, &shards));
    if (shards.count > 0) {
        TRY(shards_create_folder(work->final_shards, how->private));
        TRY(shards_move(&shards, work->final_shards));
        if (how->sync)
            TRY(sync_path(work->final_shards));
    }
    TRY(give_name(work, how->replace));
    if (how->sync)
        TRY(sync_path(folder));
    /* The output is whole by now, so a shard that cannot be removed only wastes space. */
    for (size_t i = 0; i < how->replaced_set_count; i++)
        shards_remove(work->final_shards, how->replaced_sets[i]);
    return STATUS_OK;
}
