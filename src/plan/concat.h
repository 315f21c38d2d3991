/* --concat: many files read as one. Their datasets are joined along the sorted axis, each through a view that
 * makes it fit the others. All else that describes those datasets must agree. */
#ifndef PLAN_CONCAT_H
#define PLAN_CONCAT_H

#include "hdf5/joined.h"
#include "plan/records.h"

/* The number of a joined input that stands for all its files. */
#define ALL_PARTS SIZE_MAX

/* A file has the labels of another axis in its own order. */
typedef struct label_order {
    const char *labels; /* their path */
    const uint32_t *destinations;
    uint64_t length;
} label_order;

/* One file's share of the joined axis. */
typedef struct concat_part {
    bool has_key; /* false if it lacks the key's group */
    uint64_t start, length;
    label_order *orders;
    size_t order_count;
} concat_part;

typedef struct concat_inputs {
    text_list paths;
    joined_files *files;
    concat_part *parts;
    uint64_t digest; /* of every file's name, size and time, in order */

    bool one_output, lengths_differ;
    text_list carry_uneven,
        leave; /* the spec's, and what settles the datasets that some files leave in doubt */
    struct joined_dataset *datasets;
    size_t dataset_count;
    text_list omitted, unfit, differing; /* all that the one output lacks, and those that a warning names */
    text_list dimensions;                /* netCDF's without coordinates, which only get the joined length */
    memory_file memory;
} concat_inputs;

/* Checks that the files agree. `whole` becomes the first of them that has the key, but each dataset that is
 * joined opens as a joined array. A plan of `whole` is therefore the plan of all the files. */
status concat_open(const sort_spec *spec, bool one_output, pool *owner, const text_list *paths,
                   concat_inputs *inputs, input *whole);
/* Makes one of those files, which is open, show its datasets as the joined arrays do. */
status concat_view_part(const concat_inputs *inputs, size_t number, input *file);
/* Whether the file is one of several that have the key with different lengths, or stands for those. */
static inline bool concat_lengths_differ(const input *file) {
    return file->joined && file->joined->lengths_differ;
}
/* Stands for plan_describe, for a file that may be either of those. */
status concat_describe(const sort_spec *spec, input *file, sort_plan *plan);

/* A dataset that no option moves, but that the output gets with other contents. */
typedef struct rewritten_dataset {
    array origin, from;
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

/* What the attributes of a joined dataset must say instead of what they do. */
typedef struct shown_values {
    bool is_retyped;   /* in some file */
    bool is_decoded;   /* neither packing nor gap values apply any more */
    const char *gap;   /* the element that _FillValue must be, or NULL */
    const char *units; /* or NULL */
    bool holds_units;  /* rather than taking those of what it bounds */
} shown_values;

/* NULL if the dataset is not joined. */
const shown_values *concat_shown_values(const concat_inputs *inputs, const char *path);

/* Whether a dataset only numbers its file's records from 1. It is then joined and divided as offsets are. */
bool concat_numbers_places(const sort_plan *plan, const array *data);

/* Makes a failure's message name the file. */
status concat_blame(const char *path, status outcome);

#endif
