/* Where each place of a dataset goes, for a reader that visits the input's places in order. */
#ifndef RECORDS_DESTINATIONS_H
#define RECORDS_DESTINATIONS_H

#include "plan/moves/records.h"
#include "records/integers.h"

#define NO_DESTINATION UINT64_MAX

typedef struct destination_reader {
    const sort_plan *plan;
    const uneven_level *level;
    integer_cache positions, bounds;
    uint64_t rows_read, row_end, out_start, out_end; /* of the key's own uneven rows */
} destination_reader;

destination_reader destinations_begin(const sort_plan *plan, const uneven_level *level);
void destinations_free(destination_reader *reader);

/* Gives the place's row-major number in the output, or NO_DESTINATION if --top cuts it. The elements of a
 * level all get their record's, and keep their order within it. `place` must never decrease. */
status destination_of(destination_reader *reader, uint64_t place, uint64_t *destination);

/* The elements of a dataset that share one place, or one element of its level. */
uint64_t record_item_elements(const sort_plan *plan, const record_dataset *dataset);

/* In row-major order. */
typedef struct element_range {
    uint64_t first, end;
} element_range;

/* The fewest that are whole chunks and follow each other, or 1 without chunks. */
uint64_t slab_elements(const array *data);
/* The nth of `count` stretches of about one length, which end with chunks if there are enough of those. */
element_range element_share(const array *data, uint64_t n, uint64_t count);
/* Visits the elements in the form that HDF5 gives them, within the limit for one record. `item_elements` is
 * as above. */
status record_scan(const sort_plan *plan, const array *data, uint64_t item_elements, element_range range,
                   variable_visitor visit, void *context);

#endif
