/* The times of pandas' HDFStore, which are NumPy's datetime64: integers that count from 1970. */
#ifndef FORMATS_PANDAS_TIME_H
#define FORMATS_PANDAS_TIME_H

#include "formats/cf_time.h"

/* `member` is a table's, or NULL. It refuses a zone other than UTC, whose dates are not the stored ones. */
status pandas_time_read(const node *dataset, const char *member, const char *path, cf_time *time,
                        bool *is_time);
/* Reads the times of a block or an index of the fixed format, in any zone. It gives the attribute that holds
 * their unit, or NULL if they are no times. */
const char *pandas_time_attribute(const node *dataset, cf_time *time);
/* What that attribute says for these units, which are a second or less since 1970. */
const char *pandas_type_with_units(pool *owner, const char *cf_units);

#endif
