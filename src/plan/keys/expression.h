/* The syntax of computed keys, such as "abs(div(tracks/d0,tracks/sigma))".
 *
 * Names in HDF5 may hold brackets and commas, so there is no quoting: at every level, a text that names
 * something in the file is a path. */
#ifndef PLAN_EXPRESSION_H
#define PLAN_EXPRESSION_H

#include "hdf5/input.h"

enum { DEEPEST_CALL = 32, LONGEST_EXPRESSION = 4096 };

typedef struct expression {
    const char *text;
    const struct key_function *function; /* NULL for a path, or a number such as morton's BITS */
    struct expression *arguments;
    size_t argument_count;
} expression;

/* Whether the text is the path of a group, a dataset, a member or a component. */
status expression_is_path(input *file, const char *text, bool *found);
/* Whether the paths exist is left to the caller. */
status expression_parse(input *file, const char *text, expression *parsed);

static inline const char *expression_first_path(const expression *parsed) {
    return parsed->function ? expression_first_path(parsed->arguments) : parsed->text;
}

#endif
