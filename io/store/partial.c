#include "store/partial.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/box.h"
#include "store/journal.h"
#include "store/shards.h"
#include "store/spill.h"

enum { LONGEST_PLAN = 64 << 20 };
static const char lock_name[] = "lock", new_plan_name[] = "plan.new", shards_suffix[] = ".shards";

/* Patterns for the files in the folder, apart from the claim and the journals. */
static const char *const work_files[] = {
    "plan.json", new_plan_name, "output.h5", "repacked.h5", "scratch", "spill", "renaming", "leased", "undo",
    "part-????????????????",
    /* MPI-IO keeps these beside a file that it has open, and a kill leaves them there. */
    "*.locktest.[0-9]*", "output.h5-*.lock", "scratch-*.lock", ".*.shfp.*"};

status partial_name(pool *owner, const char *output_path, folder_hold *hold, partial *work) {
    *work = (partial){.output = output_path, .hold = hold};
    TRY_ALLOC(work->folder = pool_format(owner, "%s.partial", output_path));
    TRY_ALLOC(work->final_shards = pool_format(owner, "%s%s", output_path, shards_suffix));
    work->shards_name = path_name(work->final_shards);
    TRY_ALLOC(work->lock = pool_format(owner, "%s/%s", work->folder, lock_name));
    TRY_ALLOC(work->plan = pool_format(owner, "%s/plan.json", work->folder));
    TRY_ALLOC(work->unfinished = pool_format(owner, "%s/output.h5", work->folder));
    TRY_ALLOC(work->repacked = pool_format(owner, "%s/repacked.h5", work->folder));
    TRY_ALLOC(work->leased = pool_format(owner, "%s/leased", work->folder));
    TRY_ALLOC(work->undo = pool_format(owner, "%s/undo", work->folder));
    TRY_ALLOC(work->scratch = pool_format(owner, "%s/scratch", work->folder));
    TRY_ALLOC(work->spill = pool_format(owner, "%s/spill", work->folder));
    TRY_ALLOC(work->renaming = pool_format(owner, "%s/renaming", work->folder));
    TRY_ALLOC(work->shards = pool_format(owner, "%s/%s", work->folder, work->shards_name));
    return STATUS_OK;
}

/* Judged by the ending alone, since the partial folder may have been renamed. */
static bool is_shards_folder(const char *name) {
    const char *suffix = strrchr(name, '.');
    return suffix && strcmp(suffix, shards_suffix) == 0;
}

static bool is_work_file(const char *name) {
    for (size_t i = 0; i < sizeof work_files / sizeof *work_files; i++)
        if (fnmatch(work_files[i], name, 0) == 0)
            return true;
    return journal_owns_name(name);
}

void folder_hold_release(folder_hold *hold) {
    claim_release(&hold->holder, *hold->emptied ? lock_name : NULL);
    if (*hold->emptied)
        rmdir(hold->emptied);
    *hold->emptied = '\0';
}

bool partial_is_held(const partial *work) {
    return work->hold->holder.held && !*work->hold->emptied;
}

status partial_check_claim(const partial *work) {
    return work->hold ? claim_check(&work->hold->holder, work->folder) : STATUS_OK;
}

/* Only within one parent, from which a new folder would inherit the same group and access lists. The rename
 * replaces nothing but an empty folder, which no run holds. */
static bool reuse_emptied(const partial *work, bool private) {
    char *emptied = work->hold->emptied;
    const size_t parent = (size_t)(path_name(emptied) - emptied);
    if (!*emptied || private != work->hold->private || path_name(work->folder) != work->folder + parent ||
        strncmp(emptied, work->folder, parent) != 0 ||
        claim_check(&work->hold->holder, emptied) != STATUS_OK ||
        renameat2(AT_FDCWD, emptied, AT_FDCWD, work->folder, 0) != 0)
        return false;
    *emptied = '\0';
    return true;
}

static status check_all_ours(const partial *work, bool *has_spill) {
    SCOPED_POOL(scope);
    struct stat facts;
    TRY(path_lstat(work->folder, &facts));
    if (!facts.st_mode)
        return STATUS_OK;
    if (!S_ISDIR(facts.st_mode))
        return fail(STATUS_BAD_INPUT, "%s is in the way, and is not a folder; move it", work->folder);
    text_list names;
    if (folder_list(&scope, work->folder, &names) != STATUS_OK)
        return status_of_errno();
    *has_spill = text_list_has(&names, path_name(work->spill));
    /* Our folders have their lock file from first to last. NFS renames removed, open files to .nfs*. */
    const bool has_lock = text_list_has(&names, lock_name);
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        const bool ours = strcmp(name, lock_name) == 0 || claim_owns_name(name) || is_work_file(name) ||
                          is_shards_folder(name);
        if (strncmp(name, ".nfs", 4) != 0 && !(has_lock && ours))
            return fail(STATUS_BAD_INPUT, "%s holds %s, which rowsort did not put there; move it%s",
                        work->folder, name,
                        ours ? " or, if the folder has only lost its file 'lock', create an empty one" : "");
    }
    return STATUS_OK;
}

static status check_no_renames(const partial *work) {
    bool pending;
    TRY(path_exists(work->renaming, &pending));
    if (pending)
        return fail(
            STATUS_BAD_INPUT,
            "a sort with --concat or --split was stopped while it gave its outputs their names, of which %s "
            "is one; run that command again with --resume. If its plan.json is lost and it had --in-place, "
            "move the output.h5 of each such folder as %s to its output's name, and remove the folders; "
            "without --in-place, remove them and run it again with --force",
            work->output, work->folder);
    return STATUS_OK;
}

status path_check_no_renames(const char *path) {
    SCOPED_POOL(scope);
    partial work;
    TRY(partial_name(&scope, path, NULL, &work));
    return check_no_renames(&work);
}

status partial_take(partial *work, bool private) {
    work->was_emptied = !work->has_steps && reuse_emptied(work, private);
    if (work->has_steps || work->was_emptied)
        return STATUS_OK;
    folder_hold_release(work->hold);
    work->hold->private = private;
    bool has_spill = false;
    TRY(check_all_ours(work, &has_spill));
    if (!work->finishes_renames)
        TRY(check_no_renames(work));
    TRY(claim_take(work->folder, work->lock, private ? 0700 : 0777, &work->hold->holder));
    const status outcome = has_spill ? spill_forget_lost(work->spill) : STATUS_OK;
    if (outcome != STATUS_OK) /* or the caller would clear a folder that it has not examined */
        folder_hold_release(work->hold);
    return outcome;
}

/* NFS cannot remove a file that is open. */
static void unpin_output(const partial *work) {
    if (work->pinned_owner)
        pool_release(work->pinned_owner, work->pinned.descriptor);
}

status partial_pin_output(pool *owner, partial *work) {
    unpin_output(work);
    work->pinned_owner = NULL;
    TRY(raw_open(owner, work->unfinished, O_RDONLY, &work->pinned));
    work->pinned_owner = owner;
    return STATUS_OK;
}

static status remove_entry(const partial *work, const char *name) {
    SCOPED_POOL(scope);
    const char *path = claim_fenced_path(&scope, &work->hold->holder, work->folder, name);
    TRY_ALLOC(path);
    if (!is_shards_folder(name))
        return is_work_file(name) ? path_remove(path) : STATUS_OK;
    struct stat facts;
    TRY(path_lstat(path, &facts));
    return S_ISDIR(facts.st_mode) ? shards_remove(path, EVERY_RUN) : STATUS_OK;
}

status partial_remove_spill(const partial *work) {
    SCOPED_POOL(scope);
    const char *path = claim_fenced_path(&scope, &work->hold->holder, work->folder, path_name(work->spill));
    TRY_ALLOC(path);
    return spill_remove(path);
}

static status clear(const partial *work, bool with_spill) {
    SCOPED_POOL(scope);
    text_list names;
    TRY(folder_list(&scope, work->folder, &names));
    /* The plan goes first, because without it nothing else here is believed. */
    if (text_list_has(&names, path_name(work->plan)))
        TRY(remove_entry(work, path_name(work->plan)));
    if (with_spill && text_list_has(&names, path_name(work->spill)))
        TRY(partial_remove_spill(work));
    for (size_t i = 0; i < names.count; i++)
        if (with_spill || strcmp(names.items[i], path_name(work->spill)) != 0)
            TRY(remove_entry(work, names.items[i]));
    return STATUS_OK;
}

status partial_replace_output(const partial *work) {
    SCOPED_POOL(scope);
    const char *path =
        claim_fenced_path(&scope, &work->hold->holder, work->folder, path_name(work->unfinished));
    TRY_ALLOC(path);
    TRY(remove_entry(work, path_name(path))); /* ext4 would write the new file out if it replaced one */
    return rename(work->repacked, path) == 0 ? STATUS_OK
                                             : fail_errno(STATUS_FAILED, "rename", work->repacked);
}

status partial_discard_layout(const partial *work) {
    TRY(remove_entry(work, path_name(work->repacked)));
    return remove_entry(work, path_name(work->unfinished));
}

status partial_clear(const partial *work) {
    TRY(clear(work, !work->has_steps));
    return partial_check_claim(work);
}

void partial_finish(const partial *work, bool keep) {
    KEEPING_MESSAGE;
    unpin_output(work);
    if (!keep && clear(work, true) == STATUS_OK)
        snprintf(work->hold->emptied, PATH_MAX, "%s", work->folder);
    else
        folder_hold_release(work->hold);
}

static void remove_folder(const char *output_path, bool spares_plan) {
    KEEPING_MESSAGE;
    SCOPED_POOL(scope);
    folder_hold hold = {0};
    partial work;
    bool has_lock = false, has_plan = true;
    if (partial_name(&scope, output_path, &hold, &work) == STATUS_OK &&
        path_exists(work.lock, &has_lock) == STATUS_OK && has_lock && partial_take(&work, false) == STATUS_OK)
        partial_finish(&work, spares_plan && (path_exists(work.plan, &has_plan) != STATUS_OK || has_plan));
    folder_hold_release(&hold);
}

void partial_sweep(const char *output_path) {
    remove_folder(output_path, true);
}

void partial_discard(const char *output_path) {
    remove_folder(output_path, false);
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
    const char *path = claim_fenced_path(&scope, &work->hold->holder, work->folder, new_plan_name);
    TRY_ALLOC(path);
    TRY(partial_check_claim(work));
    TRY(raw_open(&scope, path, O_WRONLY | O_CREAT | O_TRUNC, &file));
    file.path = work->plan; /* for messages */
    TRY(raw_write(&file, 0, text, strlen(text)));
    TRY(sync ? raw_sync(&file) : raw_flush(&file));
    if (rename(path, work->plan) != 0)
        return fail_errno(STATUS_FAILED, "write", work->plan);
    return sync ? sync_path(work->folder) : STATUS_OK;
}

void partial_shard_name(const partial *work, uint64_t run, uint64_t n, char name[PATH_MAX]) {
    snprintf(name, PATH_MAX, "%s/%016" PRIx64 "-%06" PRIu64 ".h5", work->shards_name, run, n);
}

status partial_recall_shards(const partial *work, uint64_t run) {
    SCOPED_POOL(scope);
    text_list moved;
    const char *folder = claim_fenced_path(&scope, &work->hold->holder, work->folder, work->shards_name);
    TRY_ALLOC(folder);
    TRY(shards_create_folder(work->shards, false));
    TRY(shards_list(&scope, work->final_shards, run, &moved));
    return shards_move(&moved, folder);
}
