/* Times that are merged along an axis's labels, such as the labels themselves and their bounds. Each file may
 * have its own units. The result has the first file's if those give whole numbers, and else finer ones. */
#ifndef ALIGN_MERGED_TIMES_H
#define ALIGN_MERGED_TIMES_H

#include "formats/cf_time.h"

typedef struct merged_times {
    cf_time first;
    long double gaps[3]; /* they keep their numbers */
    instant earliest, latest;
    bool differ;
    int64_t step; /* of the result */
} merged_times;

/* Gives NULL unless the first file's dataset holds times that are not packed. */
status merged_times_begin(pool *owner, node *dataset, merged_times **made);
/* Gives a file's values the first one's units, and has `divisor` divide them. False if that cannot be. */
bool merged_times_add(merged_times *times, node *dataset, long double *values, uint64_t count,
                      instant *divisor);
/* Chooses the units, and widens the type if need be. False if none holds the times. */
bool merged_times_settle(merged_times *times, instant divisor, const datatype **type);
/* From the first file's units to the result's. */
long double merged_times_show(const merged_times *times, const datatype *type, long double value);
status merged_times_write_units(const merged_times *times, pool *owner, hid_t written);

#endif
