/* --concat: many files read as one. Their datasets are joined along the sorted axis, each through a view that
 * makes it fit the others. All else that describes those datasets must agree. */
#ifndef COLLECTION_CONCAT_H
#define COLLECTION_CONCAT_H

#include "align/align.h"
#include "plan/moves/records.h"

/* The number of a joined input that stands for all its files. */
#define ALL_PARTS SIZE_MAX

/* One file's share of the joined axis. */
typedef struct concat_input {
    bool has_key; /* false if it lacks the key's group */
    uint64_t start, length;
} concat_input;

typedef struct concat_inputs {
    text_list paths;
    joined_files *files;
    alignment *aligned; /* NULL if the files have one structure as they are */
    concat_input *parts;
    uint64_t digest; /* of every file's name, size and time, in order */

    bool one_output, lengths_differ;
    text_list carry_uneven,
        leave; /* the spec's, and what settles the datasets that some files leave in doubt */
    struct joined_dataset *datasets;
    size_t dataset_count;
    text_list omitted, unfit, differing; /* all that the one output lacks, and those that a warning names */
    text_list dimensions;                /* netCDF's without coordinates, which only get the joined length */
    text_list own_attributes;            /* netCDF's global ones that are true of only some inputs */
    memory_file memory;
} concat_inputs;

/* Checks that the files agree. `whole` becomes the first of them that has the key, but each dataset that is
 * joined opens as a joined array. A plan of `whole` is therefore the plan of all the files. */
status concat_open(const sort_spec *spec, bool one_output, pool *owner, const text_list *paths,
                   concat_inputs *inputs, input *whole);
/* Gives one of those files, which is open, the structure that they all get. */
status concat_align_part(const concat_inputs *inputs, size_t number, input *file);
/* The same, and it shows its datasets as the joined arrays do. */
status concat_view_part(const concat_inputs *inputs, size_t number, input *file);
/* Stands for plan_describe, for a file that may be either of those. */
status concat_describe(const sort_spec *spec, input *file, sort_plan *plan);

/* A dataset that no option moves, but that the output gets with other contents. */
typedef struct rewritten_dataset {
    array origin, from;
    bool has_records; /* along its first axis */
} rewritten_dataset;

/* How an output differs from its input because that is joined with others, beside what moves. */
typedef struct concat_changes {
    rewritten_dataset *rewritten;
    size_t rewritten_count;
    text_list omitted; /* datasets and groups */
} concat_changes;

/* Whether the one output lacks this object. */
bool concat_omits(const concat_inputs *inputs, const char *path);
/* Also warns of what is omitted. */
status concat_list_changes(sort_plan *plan, concat_changes *changes);

/* Stands for plan_find_stale_attributes, for a file that may be joined with others. */
status concat_find_stale_attributes(sort_plan *plan);

/* What the attributes of a joined dataset must say instead of what they do. */
typedef struct shown_values {
    bool is_retyped;                         /* in some file */
    bool is_decoded;                         /* neither packing nor gap values apply any more */
    const char *gap;                         /* the element that _FillValue must be, or NULL */
    const char *units;                       /* as CF spells them, or NULL */
    const char *units_name, *units_text;     /* of the attribute that says so in the format */
    bool holds_units;                        /* rather than taking those of what it bounds */
    const char *flag_values, *flag_meanings; /* or NULL; the former are elements */
    size_t flag_count;
} shown_values;

/* NULL if the dataset is not joined. */
const shown_values *concat_shown_values(const concat_inputs *inputs, const char *path);

/* Whether a dataset only numbers its file's records from 1. It is then joined and divided as offsets are. */
bool concat_numbers_places(const sort_plan *plan, const array *data);

#endif
