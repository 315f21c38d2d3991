#include "store/partial.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "store/journal.h"

enum { RUN_DIGITS = 16, LONGEST_PLAN = 64 << 20 };
static const char lock_name[] = "lock", new_plan_name[] = "plan.new", shards_suffix[] = ".shards";

status partial_name(pool *owner, const char *output_path, folder_hold *place, partial *work) {
    *work = (partial){.output = output_path, .place = place};
    TRY_ALLOC(work->folder = pool_format(owner, "%s.partial", output_path));
    TRY_ALLOC(work->final_shards = pool_format(owner, "%s%s", output_path, shards_suffix));
    work->shards_name = path_name(work->final_shards);
    TRY_ALLOC(work->lock = pool_format(owner, "%s/%s", work->folder, lock_name));
    TRY_ALLOC(work->plan = pool_format(owner, "%s/plan.json", work->folder));
    TRY_ALLOC(work->unfinished = pool_format(owner, "%s/output.h5", work->folder));
    TRY_ALLOC(work->scratch = pool_format(owner, "%s/scratch", work->folder));
    TRY_ALLOC(work->shards = pool_format(owner, "%s/%s", work->folder, work->shards_name));
    return STATUS_OK;
}

static bool is_shard_name(const char *name) {
    if (strspn(name, "0123456789abcdef") != RUN_DIGITS || name[RUN_DIGITS] != '-')
        return false;
    name += RUN_DIGITS + 1;
    return strcmp(name + strspn(name, "0123456789"), ".h5") == 0;
}

/* By its ending, since the folder may have been renamed. */
static bool is_shards_folder(const char *name) {
    const char *suffix = strrchr(name, '.');
    return suffix && strcmp(suffix, shards_suffix) == 0;
}

static bool is_our_file(const partial *work, const char *name) {
    const char *const ours[] = {work->lock, work->plan, work->unfinished, work->scratch, new_plan_name};
    for (size_t i = 0; i < sizeof ours / sizeof *ours; i++)
        if (strcmp(name, path_name(ours[i])) == 0)
            return true;
    return journal_owns_name(name);
}

void folder_hold_release(folder_hold *place) {
    char lock[PATH_MAX + sizeof lock_name];
    snprintf(lock, sizeof lock, "%s/%s", place->emptied, lock_name);
    if (*place->emptied)
        unlink(lock);
    claim_release(&place->holder);
    if (*place->emptied)
        rmdir(place->emptied);
    *place->emptied = '\0';
}

bool partial_is_held(const partial *work) {
    return work->place->holder.held && !*work->place->emptied;
}

/* Only within one parent, from which a new folder would inherit the same group and access lists. */
static bool reuse_emptied(const partial *work, bool private) {
    char *emptied = work->place->emptied;
    const size_t parent = (size_t)(path_name(emptied) - emptied);
    if (!*emptied || private != work->place->private || path_name(work->folder) != work->folder + parent ||
        strncmp(emptied, work->folder, parent) != 0 ||
        renameat2(AT_FDCWD, emptied, AT_FDCWD, work->folder, RENAME_NOREPLACE) != 0)
        return false;
    *emptied = '\0';
    return true;
}

status partial_take(partial *work, bool private) {
    SCOPED_POOL(scope);
    if (reuse_emptied(work, private))
        return STATUS_OK;
    folder_hold_release(work->place);
    work->place->private = private;
    struct stat facts;
    if (lstat(work->folder, &facts) == 0 && !S_ISDIR(facts.st_mode))
        return fail(STATUS_BAD_INPUT, "%s is in the way, and is not a folder; move it", work->folder);
    text_list names;
    if (folder_list(&scope, work->folder, &names) != STATUS_OK)
        return status_of_errno();
    /* Ours has its lock from first to last. NFS hides removed files that are still open as .nfs*. */
    const bool ours = text_list_has(&names, path_name(work->lock));
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        if (strncmp(name, ".nfs", 4) != 0 && !(ours && (is_our_file(work, name) || is_shards_folder(name))))
            return fail(STATUS_BAD_INPUT, "%s holds %s, which rowsort did not put there; move it",
                        work->folder, name);
    }
    return claim_take(work->folder, work->lock, private ? 0700 : 0777, &work->place->holder);
}

/* Moves the shards of a run, or with run 0 all shards, to another folder; with none, removes them. */
static status move_shards(const char *from, const char *to, uint64_t run, bool sync) {
    SCOPED_POOL(scope);
    text_list names;
    char prefix[RUN_DIGITS + 1];
    snprintf(prefix, sizeof prefix, "%016" PRIx64, run);
    TRY(folder_list(&scope, from, &names));
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        if (!is_shard_name(name) || (run && strncmp(name, prefix, RUN_DIGITS) != 0))
            continue;
        const char *old = pool_format(&scope, "%s/%s", from, name);
        const char *new = pool_format(&scope, "%s/%s", to ? to : "", name);
        TRY_ALLOC(old);
        TRY_ALLOC(new);
        if (sync)
            TRY(sync_path(old));
        if (to ? rename(old, new) != 0 : unlink(old) != 0)
            return fail_errno(STATUS_FAILED, to ? "move" : "remove", old);
    }
    return STATUS_OK;
}

status partial_clear(const partial *work) {
    SCOPED_POOL(scope);
    text_list names;
    /* The plan goes first: without it nothing else here is believed. */
    if (unlink(work->plan) != 0 && errno != ENOENT)
        return fail_errno(STATUS_FAILED, "remove", work->plan);
    TRY(folder_list(&scope, work->folder, &names));
    for (size_t i = 0; i < names.count; i++) {
        const char *path = pool_format(&scope, "%s/%s", work->folder, names.items[i]);
        TRY_ALLOC(path);
        struct stat facts;
        if (is_shards_folder(names.items[i]) && lstat(path, &facts) == 0 && S_ISDIR(facts.st_mode)) {
            TRY(move_shards(path, NULL, 0, false));
            rmdir(path);
        } else if (is_our_file(work, names.items[i]) && strcmp(path, work->lock) != 0 && unlink(path) != 0) {
            return fail_errno(STATUS_FAILED, "remove", path);
        }
    }
    return STATUS_OK;
}

void partial_finish(const partial *work, bool keep) {
    KEEPING_MESSAGE;
    if (!keep && partial_clear(work) == STATUS_OK)
        snprintf(work->place->emptied, PATH_MAX, "%s", work->folder);
    else
        folder_hold_release(work->place);
}

void partial_sweep(const char *output_path) {
    KEEPING_MESSAGE;
    SCOPED_POOL(scope);
    folder_hold place = {0};
    partial work;
    if (partial_name(&scope, output_path, &place, &work) == STATUS_OK && access(work.lock, F_OK) == 0 &&
        partial_take(&work, false) == STATUS_OK)
        partial_finish(&work, access(work.plan, F_OK) == 0);
    folder_hold_release(&place);
}

status partial_read_plan(pool *owner, const partial *work, const char **text) {
    SCOPED_POOL(scope);
    raw_file file;
    uint64_t size;
    *text = NULL;
    if (raw_open(&scope, work->plan, O_RDONLY, &file) != STATUS_OK)
        return errno == ENOENT ? STATUS_OK : STATUS_FAILED;
    TRY(raw_size(&file, &size));
    size = min_u64(size, LONGEST_PLAN);
    char *read = pool_alloc(owner, size + 1, 1);
    TRY_ALLOC(*text = read);
    return raw_read(&file, 0, read, size);
}

status partial_write_plan(const partial *work, const char *text, bool sync) {
    SCOPED_POOL(scope);
    raw_file file;
    const char *path = pool_format(&scope, "%s/%s", work->folder, new_plan_name);
    TRY_ALLOC(path);
    TRY(raw_open(&scope, path, O_WRONLY | O_CREAT | O_TRUNC, &file));
    TRY(raw_write(&file, 0, text, strlen(text)));
    TRY(sync ? raw_sync(&file) : raw_flush(&file));
    if (rename(path, work->plan) != 0)
        return fail_errno(STATUS_FAILED, "write", work->plan);
    return sync ? sync_path(work->folder) : STATUS_OK;
}

void partial_shard_name(const partial *work, uint64_t run, uint64_t n, char name[PATH_MAX]) {
    snprintf(name, PATH_MAX, "%s/%016" PRIx64 "-%06" PRIu64 ".h5", work->shards_name, run, n);
}

static status make_folder(const char *path, bool private) {
    return mkdir(path, private ? 0700 : 0777) == 0 || errno == EEXIST
               ? STATUS_OK
               : fail_errno(STATUS_FAILED, "create", path);
}

status partial_recall_shards(const partial *work, uint64_t run) {
    TRY(make_folder(work->shards, false));
    return move_shards(work->final_shards, work->shards, run, false);
}

static status take_permissions(const char *path, const input *original) {
    SCOPED_POOL(scope);
    raw_file file;
    TRY(raw_open(&scope, path, O_RDWR, &file));
    const struct stat *facts = &original->facts;
    mode_t mode = facts->st_mode & 07777;
    /* Only root may give a file away. A group that cannot be kept must not inherit the old one's rights. */
    if (fchown(file.descriptor, facts->st_uid, facts->st_gid) != 0 &&
        fchown(file.descriptor, (uid_t)-1, facts->st_gid) != 0)
        mode = (mode & ~(mode_t)S_IRWXG) | (mode & S_IRWXO) << 3;
    char *names = pool_alloc(&scope, XATTR_LIST_MAX + 1, 1), *value = pool_alloc(&scope, XATTR_SIZE_MAX, 1);
    TRY_ALLOC(names);
    TRY_ALLOC(value);
    const ssize_t length = flistxattr(original->bytes.descriptor, names, XATTR_LIST_MAX);
    for (const char *name = names; name < names + length; name += strlen(name) + 1) {
        const ssize_t size = fgetxattr(original->bytes.descriptor, name, value, XATTR_SIZE_MAX);
        if (size >= 0) /* access lists are among these; some others only the system may set */
            fsetxattr(file.descriptor, name, value, (size_t)size, 0);
    }
    return fchmod(file.descriptor, mode) == 0 ? STATUS_OK
                                              : fail_errno(STATUS_FAILED, "set the permissions of", path);
}

static status give_name(const partial *work, bool replace) {
    if (renameat2(AT_FDCWD, work->unfinished, AT_FDCWD, work->output, replace ? 0 : RENAME_NOREPLACE) == 0)
        return STATUS_OK;
    /* Network file systems lack the flag. */
    if (errno == EINVAL || errno == ENOSYS) {
        struct stat facts;
        errno = EEXIST;
        if ((replace || lstat(work->output, &facts) != 0) && rename(work->unfinished, work->output) == 0)
            return STATUS_OK;
    }
    if (errno == EEXIST)
        return fail(STATUS_BAD_INPUT, "%s appeared during the run; add --force to replace it", work->output);
    return fail_errno(STATUS_FAILED, "create", work->output);
}

status partial_prepare_commit(const partial *work, const commit *how) {
    if (how->in_place)
        TRY(take_permissions(work->unfinished, how->in_place));
    else if (how->private)
        chmod(work->unfinished, 0600); /* some file systems have no permissions to set */
    return how->sync ? sync_path(work->unfinished) : STATUS_OK;
}

status partial_commit(const partial *work, const commit *how) {
    SCOPED_POOL(scope);
    const char *folder = path_folder(&scope, work->output);
    TRY_ALLOC(folder);
    if (access(work->shards, F_OK) == 0) {
        TRY(make_folder(work->final_shards, how->private));
        TRY(move_shards(work->shards, work->final_shards, 0, how->sync));
        if (how->sync)
            TRY(sync_path(work->final_shards));
    }
    TRY(give_name(work, how->replace));
    if (how->sync)
        TRY(sync_path(folder));
    if (how->replaced_run && move_shards(work->final_shards, NULL, how->replaced_run, false) == STATUS_OK)
        rmdir(work->final_shards);
    return STATUS_OK;
}
