/* What a format's reader needs beside a dataset to show it. An output of --only keeps these. */
#ifndef FORMATS_COMPANIONS_H
#define FORMATS_COMPANIONS_H

#include "formats/format.h"

/* CF's attributes that name other variables. The list ends with NULL. */
extern const char *const naming_attributes[];

/* Those that have an entry for each of the dataset's places, such as a mask or a frame's index. */
node_list companions_of_places(node *dataset);
/* All the parts of the sparse matrix or the graph whose positions the dataset holds, with any offsets last.
 */
node_list companions_of_entries(node *dataset);
/* The datasets of a frame's index. */
node_list companions_index(node *frame);
/* The variables that its naming_attributes name. */
node_list companions_named(node *dataset);
/* What says what its values stand for. Groups are needed whole. */
node_list companions_labels(node *dataset);
/* Adds the dimensions of the dataset and of the tables beside it, if the format gives them a home. */
enum { MOST_DIMENSIONS = 64 };
void companions_dimensions(node *dataset, dimension *found, size_t *count);
/* Adds all that runs along this dimension and along no other. */
void companions_along(dimension along, node_list *found);

/* What the format's reader would miss in the output's copy of this group; NULL if nothing. */
const char *companions_lacking(node *group);
/* Whether the reader needs the dataset to keep its type, and what this axis runs over. */
bool companions_is_rigid(node *dataset, int axis);
/* Whether the attribute tells a reader that its group is of a format. */
bool companions_is_mark(const char *attribute);

#endif
