/* What to sort and what to write, as a value. The command line, inspect's suggestions and a recorded
 * `rowsort` attribute all reduce to this. Nothing in it says how the work is run. */
#ifndef PLAN_SPEC_H
#define PLAN_SPEC_H

#include "rowsort.h"
#include "runtime/json.h"

typedef struct key_list {
    const char *paths[ROWSORT_MAX_KEYS];
    bool descending[ROWSORT_MAX_KEYS];
    size_t count;
} key_list;

typedef struct compression {
    bool changed; /* false keeps each dataset's filters */
    int filter;   /* 0 for none */
    unsigned level;
} compression;

#define MAX_QUANTILES 4096

typedef struct quantile_list {
    double *values;
    size_t count;
} quantile_list;

typedef struct shuffle_seed {
    bool given;
    uint64_t seed;
} shuffle_seed;

/* Each member is named after its option; docs/command.md says what they mean. */
typedef struct sort_spec {
    key_list keys;
    shuffle_seed shuffle;
    bool raw;
    text_list carry, leave, missing;
    text_list carry_uneven; /* each is PATH or PATH=OFFSETS */
    text_list carry_all, remap;

    bool concat; /* --stack sets it too */
    const char *stack, *join, *write_source;
    int axis;
    bool axis_given;       /* it is stored only with --group-by, whose column has an axis of its own */
    const char *axis_name; /* given instead of a number; the plan looks it up */
    const char *offsets, *counts;
    text_list group_by;
    uint64_t window;
    const char *write_offsets;

    uint64_t top; /* 0 keeps whole rows */
    const char *indices, *index_type;
    text_list pad; /* each is VALUE or PATH=VALUE */
    const char *mask;
    quantile_list quantiles;
    const char *quantile_method, *write_ranks, *ties;

    const char *split;
    bool only, to_soa, shards;
    compression compress;

    /* Release 1.0 or 1.1 stored these options, but for the last of `leave`. See job/older.h. */
    bool older;
    /* The file is the result of this spec, not its input. See spec_of_result. */
    bool describes_result;
    bool is_cut;           /* that result has only some of the records */
    bool describes_groups; /* that result has quantiles of groups, on an axis that only the file tells */
    /* These options stand for one match of a --key with `*`. See plan/matches.h. */
    bool is_match;
    text_list other_matches; /* their roots, which it leaves */
    struct node_tree *tree;  /* optional: the input's description, which all matches share */
} sort_spec;

/* The random matrix that `rowsort generate` writes. */
typedef struct generate_spec {
    uint64_t rows, cols, fields, seed, chunk_rows;
    const char *type, *distribution;
} generate_spec;

/* Refuses options that have no meaning together. */
status spec_check(const sort_spec *spec);

rowsort_quantile_method spec_quantile_method(const sort_spec *spec);
/* Whether each quantile is one of the row's elements. */
bool spec_picks_quantiles(const sort_spec *spec);
rowsort_ties spec_ties(const sort_spec *spec);

static inline bool split_is_by_groups(const char *value) {
    return value && strcmp(value, "groups") == 0;
}

/* For checking a result without its input: the options that reshape a file no longer apply to it. */
sort_spec spec_of_result(const sort_spec *spec);

/* One spelling for each spec, which the `rowsort` attribute and plan.json store and compare. An option
 * that release 1.0 lacks must be left out at its default, so that 1.0's files still match. */
json_t *spec_to_json(const sort_spec *spec);
bool specs_are_equal(const sort_spec *a, const sort_spec *b);
/* Whether they differ at most in how the output is stored. */
bool specs_give_same_data(const sort_spec *a, const sort_spec *b);

#endif
