/* Lays out an output file: everything but the sorted data, and an empty dataset for each target. */
#ifndef HDF5_OUTPUT_H
#define HDF5_OUTPUT_H

#include <limits.h>

#include "hdf5/array.h"
#include "hdf5/draft.h"
#include "hdf5/references.h"

#define STAMP_ATTRIBUTE "rowsort"

typedef enum target_fate {
    TARGET_KEPT,      /* its origin, with new data */
    TARGET_RECREATED, /* replaces its origin */
    TARGET_MEMBER,    /* one of the datasets in a group that replaces its compound origin */
    TARGET_ADDED      /* new, with its origin's dimension scales if it has an origin */
} target_fate;

/* The members of one origin stand together in the list of targets. */
typedef struct output_target {
    array layout; /* how its data is to be stored */
    target_fate fate;
    const array *origin;
    bool sharded; /* a virtual dataset stands here, and the layout is that of its shards */
} output_target;

typedef struct target_axis {
    text_list scales; /* their paths in the output */
    const char *label;
} target_axis;

/* How a target differs from its origin, beside its layout. */
typedef struct target_edits {
    text_list dropped_attributes;
    const target_axis *axes; /* one for each axis, or NULL to keep the origin's scales and labels */
    bool is_new_scale;
} target_edits;

/* One of the input's datasets, copied as it is to an output that starts from an empty file. */
typedef struct kept_dataset {
    array data;
    const char *path;
    const target_axis *axes; /* one for each axis, or NULL if it has no scales */
} kept_dataset;

typedef struct shard_source {
    box part;            /* of the target; it may be empty */
    char name[PATH_MAX]; /* relative to the output's folder */
} shard_source;

typedef struct output_design {
    const input *original; /* of which the output starts as a draft; NULL starts from an empty file */
    output_draft *edited;  /* that draft, which the caller completes */
    pool *draft_owner;
    bool in_memory;               /* the path leads to an empty file there, which cannot be replaced */
    const input *user_block_of;   /* optional, for a start from an empty file */
    const raw_file *striped_like; /* optional: a file whose Lustre striping the output takes */
    const output_target *targets;
    size_t target_count;
    size_t written_later;      /* the caller needs no open dataset for this many first targets */
    const target_edits *edits; /* optional: one for each target */
    const kept_dataset *kept;
    size_t kept_count;
    bool is_repacked;  /* afterwards, so the space of what is replaced need not be freed */
    const char *stamp; /* or NULL */
    size_t stamped_target;
    /* Gives a sharded target's nth shard, or returns false after the last. */
    bool (*shard)(const void *context, size_t target, uint64_t n, shard_source *source);
    const void *context;
} output_design;

typedef struct output {
    pool handles;
    hid_t id;
    raw_file bytes;
    array *arrays; /* one for each target, ready for array_store unless it is sharded */
    size_t array_count;
    move_list moves;           /* the original's objects that were replaced */
    struct left_targets *left; /* optional, the caller's: targets whose data it will add later */
} output;

/* Whether HDF5 can give the target's origin new data, as TARGET_KEPT needs. */
status output_can_keep(const output_target *target, bool *can_keep);

/* Replaces any file at the path. Call output_abandon whether or not these succeed. */
status output_create(const output_design *design, const char *path, output *file);
status output_close(output *file, bool sync);
void output_abandon(output *file);
#define SCOPED_OUTPUT(name) __attribute__((cleanup(output_abandon))) output name = {0}

/* Removes a dataset that came with the copy of the original. */
status output_remove_dataset(output *file, const input *original, const array *removed);
/* Has HDF5 leave a dataset's chunks where they are when it is removed. Freeing them takes time for each. */
status output_skip_freeing(output *file, const char *link);
status output_remove_group(output *file, const char *link);

/* For output.c: these apply the design's edits, before any target exists and once all do. */
status output_begin_edits(const output_design *design, output *file);
status output_finish_edits(const output_design *design, output *file);
/* For output.c: the one function that creates a dataset. */
status output_create_dataset(const output_design *design, size_t target, hid_t file, hid_t type,
                             hid_t *dataset);

#endif
