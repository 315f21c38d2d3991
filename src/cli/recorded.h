/* The options that a file's `rowsort` attributes record, as specs. */
#ifndef CLI_RECORDED_H
#define CLI_RECORDED_H

#include "cli/options.h"

typedef struct recorded_specs {
    sort_spec *items;
    size_t count;
    const char *unusable; /* why one more could not be read, or NULL */
} recorded_specs;

/* With `against`, it leaves out the attributes that the input has too, which are from earlier sorts. But it
 * keeps a file's only attribute, so that there is something to check. */
status recorded_read(pool *owner, const char *path, const char *against, recorded_specs *specs);
/* The same, without that exception. */
status recorded_read_new(pool *owner, const char *path, const char *against, recorded_specs *specs);

#endif
