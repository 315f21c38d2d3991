/* A lone --key with `*`: the datasets that it matches, and for each the options of a job by itself.
 *
 * Example: 'run*x/id' matches /run4x/id. Its star stands for "4", also in the other options' paths, and the
 * jobs of the other matches leave its root, /run4x, alone. */
#ifndef PLAN_MATCHES_H
#define PLAN_MATCHES_H

#include "hdf5/input.h"
#include "plan/spec.h"

/* Each has a plan that looks at the whole file, so their cost grows with the square. */
enum { MOST_MATCHES = 1024 };

typedef struct key_match {
    text_list stars;  /* what each stands for */
    const char *path; /* of the value */
    const char *root; /* of the object that has the last star in its name; NULL if that is a member */
} key_match;

typedef struct match_list {
    pool *owner;
    bool is_literal; /* a file has a dataset with the very name, so the key is no pattern */
    key_match *items;
    size_t count;
} match_list;

/* False if the keys are surely no pattern. */
bool spec_may_match(const sort_spec *spec);
/* Adds one file's matches to those of the files before. In a `result`, they are those that were sorted. */
status matches_find(const sort_spec *spec, const input *file, bool is_result, match_list *found);
/* Once all files have been searched, drops the matches that --join inner removes because this one lacks them.
 */
status matches_keep_shared(const input *file, match_list *found);
/* Gives one spec for each match, or refuses a pattern that has none. */
status matches_list_specs(const sort_spec *spec, const match_list *found, sort_spec **specs);

#endif
