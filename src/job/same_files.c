/* One file has one size and one pair of times everywhere, and no copy can be given its time of change. So
 * only copies are read. */
#include "job/same_files.h"

#include <xxhash.h>

#include "base/path.h"
#include "job/checksums.h"
#include "runtime/nodes.h"

static bool all_equal(const rank_group *ranks, uint64_t value) {
    return ranks_min(ranks, value) == ~ranks_min(ranks, ~value);
}

static status digest_facts(const char *const *paths, size_t count, uint64_t *digest) {
    *digest = count;
    for (size_t i = 0; i < count; i++) {
        struct stat facts;
        TRY(path_stat(paths[i], &facts));
        const int64_t marks[] = {facts.st_size, facts.st_mtim.tv_sec, facts.st_mtim.tv_nsec,
                                 facts.st_ctim.tv_sec, facts.st_ctim.tv_nsec};
        *digest = XXH3_64bits_withSeed(marks, S_ISREG(facts.st_mode) ? sizeof marks : 0, *digest);
    }
    return STATUS_OK;
}

static status facts_agree(const rank_group *ranks, const char *const *paths, size_t count, bool *agree) {
    uint64_t digest;
    TOGETHER(ranks, digest_facts(paths, count, &digest));
    *agree = all_equal(ranks, digest);
    return STATUS_OK;
}

static status compare_copies(const job_resources *workers, const char *path) {
    bool agree;
    uint64_t checksum = 0;
    TRY(facts_agree(workers->ranks, &path, 1, &agree));
    if (agree)
        return STATUS_OK;
    TOGETHER(workers->ranks, checksum_own_view(workers->threads, path, &checksum));
    if (all_equal(workers->ranks, checksum))
        return STATUS_OK;
    return fail(STATUS_BAD_INPUT,
                "the ranks see different files at %s; use a shared one, or give every node the same copy",
                path);
}

status check_same_files(const job_resources *workers, const text_list *paths) {
    const rank_group *ranks = workers->ranks;
    patience left = {0};
    bool agree = ranks->size == 1;
    /* A node may still show the times from before a change. */
    do
        TRY(agree ? STATUS_OK : facts_agree(ranks, paths->items, paths->count, &agree));
    while (!agree && ranks_min(ranks, nodes_look_again(ranks, &left)));
    if (!agree && !all_equal(ranks, paths->count))
        return fail(STATUS_BAD_INPUT, "the ranks find different files behind the input");
    for (size_t i = 0; !agree && i < paths->count; i++)
        TRY(compare_copies(workers, paths->items[i]));
    return STATUS_OK;
}
