#include "runtime/nodes.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/stage.h"
#include "store/spill.h"

#define SECONDS_OF_PATIENCE 5.0
#define SECONDS_BETWEEN_LOOKS 0.05

bool nodes_look_again(const rank_group *ranks, patience *left) {
    const double now = clock_seconds();
    left->until = left->until > 0 ? left->until : now + SECONDS_OF_PATIENCE;
    if (!ranks->spans_nodes || now > left->until || stop_requested())
        return false;
    sleep_seconds(SECONDS_BETWEEN_LOOKS);
    return true;
}

/* An open asks NFS's server, where a stat may be answered from the cache. */
static status examine(const char *path, struct stat *facts) {
    SCOPED_POOL(scope);
    raw_file file;
    TRY(raw_open(&scope, path, O_RDONLY, &file));
    return fstat(file.descriptor, facts) == 0 ? STATUS_OK : fail_errno(STATUS_FAILED, "examine", path);
}

/* Gives the root rank's facts. Where clients number files differently, this costs all the patience. */
static status await_name(const rank_group *ranks, const char *path, struct stat *on_root) {
    ON_ROOT(ranks, examine(path, on_root));
    ranks_broadcast(ranks, on_root, sizeof *on_root);
    patience left = {0};
    struct stat here;
    status outcome;
    do
        outcome = examine(path, &here);
    while ((outcome != STATUS_OK || here.st_ino != on_root->st_ino) && nodes_look_again(ranks, &left));
    return ranks_agree(ranks, outcome);
}

status nodes_await_name(const rank_group *ranks, const char *path) {
    return ranks->spans_nodes ? await_name(ranks, path, &(struct stat){0}) : STATUS_OK;
}

/* Giving a file the size that it has changes nothing, but every cache on the way must take it for a write.
 * GlusterFS's copy of a small file heeds nothing less. */
static status forget_cached(const char *path, uint64_t size) {
    SCOPED_POOL(scope);
    raw_file file;
    TRY(raw_open(&scope, path, O_RDWR, &file));
    TRY(raw_resize(&file, size));
    raw_forget_pages(&file);
    return STATUS_OK;
}

status nodes_publish(const rank_group *ranks, const char *path) {
    if (!ranks->spans_nodes)
        return STATUS_OK;
    IN_STAGE(STAGE_SYNC);
    struct stat facts = {0};
    ON_ROOT(ranks, sync_path(path));
    TRY(await_name(ranks, path, &facts));
    const bool leads_node = ranks->local_rank == 0 && !is_root(ranks);
    TOGETHER(ranks, leads_node ? forget_cached(path, (uint64_t)facts.st_size) : STATUS_OK);
    ON_ROOT(ranks, forget_cached(path, (uint64_t)facts.st_size));
    return ranks_agree(ranks, leads_node ? sync_path(path) : STATUS_OK); /* the answer has the final time */
}

/* No cache can say that a new, random name is not there. */
static status look_for_token(const rank_group *ranks, const char *folder, const char *token) {
    bool seen;
    TRY(path_exists(token, &seen));
    return seen ? STATUS_OK
                : fail(STATUS_BAD_INPUT,
                       "rank %d on %s does not see the folder %s that rank 0 sees; all ranks must share it",
                       ranks->rank, host_name().text, folder);
}

status nodes_check_shared(const rank_group *ranks, const char *folder) {
    SCOPED_POOL(scope);
    uint64_t number = 0;
    if (ranks->size == 1)
        return STATUS_OK;
    ON_ROOT(ranks, path_draw_name(&number));
    ranks_broadcast(ranks, &number, sizeof number);
    const char *token = pool_format(&scope, "%s/.rowsort-%016" PRIx64, folder, number);
    TOGETHER(ranks, token ? STATUS_OK : fail(STATUS_FAILED, "out of memory"));
    /* A folder that cannot be written gets no outputs either, and each job says so. */
    const bool made = !is_root(ranks) || (token && mkdir(token, 0700) == 0);
    ON_ROOT(ranks,
            made || !errno_is_machines(errno) ? STATUS_OK : fail_errno(STATUS_FAILED, "write in", folder));
    if (!ranks_min(ranks, made))
        return STATUS_OK;
    const status outcome = ranks_agree(ranks, look_for_token(ranks, folder, token));
    if (is_root(ranks) && token)
        rmdir(token);
    return outcome;
}

status nodes_check_spill(const rank_group *ranks, const char *spill) {
    patience left = {0};
    status outcome;
    do
        outcome = spill_check_visible(spill);
    while (outcome != STATUS_OK && nodes_look_again(ranks, &left));
    return ranks_agree(ranks, outcome);
}
