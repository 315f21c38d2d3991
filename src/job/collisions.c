#include "job/collisions.h"

#include <limits.h>
#include <stdlib.h>

#include "hdf5/reach.h"
#include "runtime/crash.h"

/* A key is a text that is equal for all names of the same thing. */
typedef struct keyed_path {
    const char *key, *path;
} keyed_path;

typedef struct path_set {
    keyed_path *items; /* sorted by key */
    size_t count;
} path_set;

static int compare_keys(const void *a, const void *b) {
    return strcmp(((const keyed_path *)a)->key, ((const keyed_path *)b)->key);
}

/* The key of a file that exists, or else "". */
static status file_key(pool *scope, const char *path, const char **key) {
    struct stat facts;
    TRY(path_stat(path, &facts));
    TRY_ALLOC(*key = facts.st_mode
                         ? pool_format(scope, "%ju:%ju", (uintmax_t)facts.st_dev, (uintmax_t)facts.st_ino)
                         : "");
    return STATUS_OK;
}

/* The key of a name in a folder, whether or not either exists yet. */
static status entry_key(pool *scope, const char *path, const char **key) {
    const char *folder = path_folder(scope, path);
    TRY_ALLOC(folder);
    TRY(file_key(scope, folder, key));
    TRY_ALLOC(*key = pool_format(scope, "%s/%s", **key ? *key : folder, path_name(path)));
    return STATUS_OK;
}

typedef status (*key_function)(pool *scope, const char *path, const char **key);

/* `shown` has the path that messages give for each. */
static status make_set(pool *scope, const text_list *paths, key_function key_of, const text_list *shown,
                       path_set *set) {
    TRY_ALLOC(set->items = pool_alloc(scope, paths->count, sizeof *set->items));
    set->count = paths->count;
    for (size_t i = 0; i < paths->count; i++) {
        set->items[i].path = shown->items[i];
        TRY(key_of(scope, paths->items[i], &set->items[i].key));
    }
    qsort(set->items, set->count, sizeof *set->items, compare_keys);
    return STATUS_OK;
}

/* Gives NULL when the set lacks it. */
static status find_in_set(const path_set *set, key_function key_of, const char *path, const char **found) {
    SCOPED_POOL(scope);
    keyed_path wanted = {0};
    TRY(key_of(&scope, path, &wanted.key));
    const keyed_path *item =
        *wanted.key ? bsearch(&wanted, set->items, set->count, sizeof wanted, compare_keys) : NULL;
    *found = item ? item->path : NULL;
    return STATUS_OK;
}

/* Starting afresh empties OUTPUT.partial, so no input may lie there. */
static status check_outside_partials(const char *input_path, const path_set *outputs) {
    char real[PATH_MAX];
    TRY(path_resolve(input_path, real));
    for (char *suffix = real; (suffix = strstr(suffix, ".partial/")); *suffix++ = '.') {
        const char *found;
        *suffix = '\0';
        TRY(find_in_set(outputs, entry_key, real, &found));
        if (found)
            return fail(STATUS_BAD_INPUT, "the input %s lies in the work folder of the output %s; move it",
                        input_path, real);
    }
    return STATUS_OK;
}

status outputs_check_collisions(const job_settings *run, const text_list *outputs) {
    SCOPED_POOL(scope);
    const text_list *inputs = &run->inputs;
    path_set input_files, output_names;
    const char *found = NULL;
    TRY(make_set(&scope, inputs, file_key, inputs, &input_files));
    TRY(make_set(&scope, outputs, entry_key, inputs->count == outputs->count ? inputs : outputs,
                 &output_names));
    for (size_t i = 0; i < outputs->count; i++) {
        const keyed_path *name = &output_names.items[i];
        if (i > 0 && compare_keys(name - 1, name) == 0)
            return fail(STATUS_BAD_INPUT, "the inputs %s and %s would have the same output", name[-1].path,
                        name->path);
        if (!run->in_place)
            TRY(find_in_set(&input_files, file_key, outputs->items[i], &found));
        if (found)
            return fail(STATUS_BAD_INPUT,
                        "the output %s is the input %s; --in-place replaces an input safely",
                        outputs->items[i], found);
    }
    for (size_t i = 0; i < inputs->count; i++)
        TRY(check_outside_partials(inputs->items[i], &output_names));
    if (run->report)
        TRY(find_in_set(&output_names, entry_key, run->report, &found));
    return found ? fail(STATUS_BAD_INPUT, "--report %s is also an output", run->report) : STATUS_OK;
}

typedef struct replacement_check {
    path_set replaced;
    const char *input_path;
} replacement_check;

static status check_not_replaced(void *context, const char *reached_path, const char *through) {
    const replacement_check *check = context;
    const char *replaced;
    bool is_itself = false;
    TRY(find_in_set(&check->replaced, file_key, reached_path, &replaced));
    if (replaced)
        TRY(paths_are_one_file(reached_path, check->input_path, &is_itself));
    if (!replaced || is_itself)
        return STATUS_OK;
    return fail(STATUS_BAD_INPUT, "%s holds data of %s in %s, so this run cannot replace it", replaced,
                through, check->input_path);
}

static status add_if_plain_file(pool *scope, const char *path, text_list *paths) {
    struct stat facts;
    TRY(path_stat(path, &facts));
    return S_ISREG(facts.st_mode) ? text_list_add(scope, paths, path) : STATUS_OK;
}

status outputs_check_reached_files(const job_settings *run, const text_list *outputs) {
    SCOPED_POOL(scope);
    text_list existing = {0};
    const bool replaces = run->in_place ? outputs->count > 1 : run->force;
    for (size_t i = 0; replaces && i < outputs->count; i++)
        TRY(add_if_plain_file(&scope, outputs->items[i], &existing));
    if (run->report)
        TRY(add_if_plain_file(&scope, run->report, &existing));
    replacement_check check;
    TRY(make_set(&scope, &existing, file_key, &existing, &check.replaced));
    for (size_t i = 0; existing.count > 0 && i < run->inputs.count; i++) {
        SCOPED_POOL(opened);
        input file;
        check.input_path = run->inputs.items[i];
        crash_blame(check.input_path);
        /* A bad input is reported in its turn. */
        status outcome = input_open(&opened, check.input_path, &file);
        if (outcome == STATUS_BAD_INPUT)
            continue;
        outcome = outcome == STATUS_OK ? reach_visit(&file, check_not_replaced, &check) : outcome;
        if (outcome != STATUS_DAMAGED)
            TRY(outcome);
    }
    return STATUS_OK;
}
