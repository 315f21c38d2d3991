/* --concat: many files read as one, whose moving datasets are joined along the sorted axis. */
#ifndef PLAN_CONCAT_H
#define PLAN_CONCAT_H

#include "hdf5/joined.h"
#include "plan/records.h"

/* One file's share of the joined axis. */
typedef struct concat_part {
    bool has_key; /* false if it lacks the key's group */
    uint64_t start, length;
} concat_part;

typedef struct concat_inputs {
    text_list paths;
    joined_files *files;
    concat_part *parts;
    int axis;
    uint64_t digest; /* of every file's name, size and time, in order */
} concat_inputs;

/* Checks that the files agree. `whole` becomes the first of them that has the key, but each dataset that
 * moves opens as a joined array. A plan of `whole` is therefore the plan of all the files. */
status concat_open(const sort_spec *spec, pool *owner, const text_list *paths, concat_inputs *inputs,
                   input *whole);
/* Refuses a plan of `whole` that would move something that has not been joined. */
status concat_check_plan(const sort_plan *plan);
/* Warns of what only holds within one file. */
status concat_warn(sort_plan *plan);

/* Makes a failure's message name the file. */
status concat_blame(const char *path, status outcome);

/* The rest is for the files behind this header. */

/* A dataset of one file that is joined. */
typedef struct concat_member {
    array data;
    int axis;
    const uneven_level *level; /* whose offsets it is, or NULL */
} concat_member;

typedef struct concat_members {
    concat_member *items; /* the first is the key's */
    size_t count;
} concat_members;

/* Refuses what the plan would change but cannot be joined. */
status concat_list_members(const sort_plan *plan, concat_members *members);
/* The search begins at `likely`, so that it is short when the files list their datasets alike. */
const concat_member *concat_find_member(const concat_members *members, const char *path, size_t likely);

/* The facts that give a plan's values their meaning, which must be the same in every file. */
typedef struct concat_fact {
    const char *subject; /* such as "the units attribute of /rain" */
    uint64_t digest;
} concat_fact;

typedef struct concat_facts {
    concat_fact *items;
    size_t count;
} concat_facts;

status concat_facts_read(const sort_plan *plan, const concat_members *members, concat_facts *facts);
/* The subject of the first fact that differs or that one side lacks, or NULL. */
const char *concat_facts_differ(const concat_facts *a, const concat_facts *b);

#endif
