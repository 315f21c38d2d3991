/* An HDF5 file opened for reading, and finding things in it by name. */
#ifndef HDF5_INPUT_H
#define HDF5_INPUT_H

#include <sys/stat.h>

#include "array/array.h"
#include "base/raw_file.h"
#include "hdf5/h5.h"

typedef struct input {
    pool *owner; /* of the file, and of all that is looked up in it */
    const char *path;
    hid_t id;
    raw_file bytes;
    struct stat facts;
    /* Optional: what makes `id` differ from the file that `bytes` and `facts` are of. See hdf5/edited.h. */
    const struct output_draft *edits;
    text_list behind; /* other files that hold data of the datasets opened so far */
    /* Optional: computed arrays that array_open gives instead of the datasets in their places. */
    const struct array *substitutes;
    size_t substitute_count;
    uint64_t stored_length; /* of the first one's dataset, along the axis where the two differ */
    /* Optional: the files that it is joined with, and its number among them. See collection/concat.h. */
    const struct concat_inputs *joined;
    size_t part;
    struct array *categories; /* of all those, where they differ; they can serve as substitutes */
    size_t category_count;
    bool joins_several;  /* there are several, and they get one output */
    bool lengths_differ; /* among those that have the key */
} input;

status input_open(pool *owner, const char *path, input *file);
/* The same open file, but what is looked up through it goes when `scope` does. */
static inline input input_view(const input *file, pool *scope) {
    input view = *file;
    view.owner = scope;
    return view;
}

/* "a//b/./c/" becomes "/a/b/c". */
char *normal_path(pool *owner, const char *path);
/* Whether a path is the other one, or lies below it. The root is "" here. */
bool normal_path_is_within(const char *path, const char *other);
status input_locate(input *file, const char *path, location *found);
bool location_same(const location *a, const location *b);

/* Gives a soft link's path, or an external link's file and the path of the object in it. */
status link_target(pool *owner, hid_t file, const char *link, const H5L_info_t *info, const char **target,
                   const char **object);
/* The names of a group's links, in creation order where the group tracks it. */
status group_link_names(pool *owner, hid_t file, const char *group, text_list *names);
/* The path of every dataset, once each, and of every external link to a dataset. */
status input_list_datasets(input *file, text_list *paths);

/* The candidate with the fewest edits from `wrong`, or NULL if there is none. */
const char *nearest_name(const char *wrong, const text_list *candidates);

#endif
