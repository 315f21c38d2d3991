#include "store/spill.h"

#include <ftw.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/box.h"

enum { RUN_DIGITS = 16, OPEN_FOLDERS = 8 };
static const char prefix[] = "rowsort-";

/* Where the link leads, or the folder's own path if it is no link. */
static status find_folder(const char *spill, char folder[PATH_MAX]) {
    const ssize_t length = readlink(spill, folder, PATH_MAX - 1);
    if (length < 0 && errno != EINVAL && errno != ENOENT)
        return fail_errno(STATUS_FAILED, "examine", spill);
    if (length < 0)
        snprintf(folder, PATH_MAX, "%s", spill);
    else
        folder[length] = '\0';
    return STATUS_OK;
}

static const char *scratch_beside(pool *owner, const char *spill) {
    return pool_format(owner, "%.*sscratch", (int)(path_name(spill) - spill), spill);
}

static status link_elsewhere(const char *spill, const char *elsewhere, uint64_t run) {
    SCOPED_POOL(scope);
    char parent[PATH_MAX];
    if (!realpath(elsewhere, parent))
        return fail_errno(STATUS_BAD_INPUT, "use --scratch", elsewhere);
    const char *folder = pool_format(&scope, "%s/%s%016" PRIx64, parent, prefix, run);
    TRY_ALLOC(folder);
    if (symlink(folder, spill) != 0 && errno != EEXIST)
        return fail_errno(STATUS_FAILED, "create", spill);
    /* The file for staged chunks goes there too, unless an earlier attempt has made it. */
    const char *scratch = scratch_beside(&scope, spill);
    TRY_ALLOC(scratch);
    if (symlink("spill/scratch", scratch) != 0 && errno != EEXIST)
        return fail_errno(STATUS_FAILED, "create", scratch);
    return STATUS_OK;
}

/* The link comes first, so that no kill leaves a folder that nothing names. */
status spill_create(const char *spill, const char *elsewhere, uint64_t run) {
    if (elsewhere)
        TRY(link_elsewhere(spill, elsewhere, run));
    char folder[PATH_MAX];
    TRY(find_folder(spill, folder));
    return mkdir(folder, 0700) == 0 || errno == EEXIST ? STATUS_OK
                                                       : fail_errno(status_of_errno(), "create", folder);
}

status spill_forget_lost(const char *spill) {
    SCOPED_POOL(scope);
    struct stat link;
    bool leads_somewhere;
    TRY(path_lstat(spill, &link));
    if (!S_ISLNK(link.st_mode))
        return STATUS_OK;
    TRY(path_exists(spill, &leads_somewhere));
    if (leads_somewhere)
        return STATUS_OK;
    const char *scratch = scratch_beside(&scope, spill);
    TRY_ALLOC(scratch);
    TRY(path_lstat(scratch, &link));
    if (S_ISLNK(link.st_mode))
        TRY(path_remove(scratch));
    return path_remove(spill);
}

status spill_check_visible(const char *spill) {
    char folder[PATH_MAX];
    TRY(find_folder(spill, folder));
    return scratch_check_visible(folder);
}

status scratch_check_visible(const char *folder) {
    struct stat facts;
    if (stat(folder, &facts) == 0 && !S_ISDIR(facts.st_mode))
        return fail(STATUS_BAD_INPUT, "cannot use %s for --scratch: it is not a folder", folder);
    if (access(folder, W_OK | X_OK) == 0)
        return STATUS_OK;
    const status outcome = status_of_errno();
    const char *cause = strerror(errno);
    return fail(outcome, "%s cannot use %s: %s; --scratch needs a folder on every node", host_name().text,
                folder, cause);
}

status spill_check_space(const char *spill, uint64_t bytes) {
    char folder[PATH_MAX];
    struct statvfs facts;
    TRY(find_folder(spill, folder));
    if (statvfs(folder, &facts) != 0)
        return fail_errno(STATUS_FAILED, "examine", folder);
    const uint64_t available = (uint64_t)facts.f_bavail * facts.f_frsize;
    /* Some file systems do not count their space at all. */
    if (available >= bytes || facts.f_blocks == 0)
        return STATUS_OK;
    return fail(STATUS_FAILED,
                "the sorted runs need %" PRIu64 " MB in %s, which has %" PRIu64
                " MB free; name a larger disk with --scratch, or give the ranks more --memory",
                divide_up(bytes, 1000000), folder, available / 1000000);
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *position) {
    (void)facts, (void)kind, (void)position;
    return remove(path) == 0 || errno == ENOENT ? 0 : -1;
}

status scratch_remove(const char *folder) {
    if (nftw(folder, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS) != 0 && errno != ENOENT &&
        errno != ENOTDIR)
        return fail_errno(STATUS_FAILED, "remove", folder);
    return STATUS_OK;
}

static bool is_our_name(const char *name) {
    const size_t length = strlen(prefix);
    return strncmp(name, prefix, length) == 0 && strspn(name + length, "0123456789abcdef") == RUN_DIGITS &&
           !name[length + RUN_DIGITS];
}

status spill_remove(const char *spill) {
    char folder[PATH_MAX];
    TRY(find_folder(spill, folder));
    const bool is_link = strcmp(folder, spill) != 0;
    /* A link that someone has pointed at a folder of their own goes alone. */
    if (!is_link || is_our_name(path_name(folder)))
        TRY(scratch_remove(folder));
    return !is_link || unlink(spill) == 0 ? STATUS_OK : fail_errno(STATUS_FAILED, "remove", spill);
}
