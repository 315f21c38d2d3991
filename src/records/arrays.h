/* Computed arrays that give the parts of records their new contents. They read the steps' results, so they
 * can be described at once but read only after those steps. */
#ifndef RECORDS_ARRAYS_H
#define RECORDS_ARRAYS_H

#include "records/destinations.h"

/* The dataset, with the new positions in place of those that it holds. A scalar gets one axis. */
status remapped_array(const sort_plan *plan, const record_dataset *dataset, array *made);
/* Scans a dataset of variable-length data as record_scan does, but with its positions replaced. */
status remapped_scan(const sort_plan *plan, const record_dataset *dataset, element_range range,
                     variable_visitor visit, void *context);
/* A column of starts, in the old order, with the places where its rows will start. */
status new_starts_array(const sort_plan *plan, const record_dataset *dataset, array *made);
/* The member at this offset of a compound, with the type and the name of `like`. `whole` must stay where it
 * is. */
status member_array(pool *owner, const array *whole, const array *like, size_t offset, array *made);

/* Each row's start and end, in the old order. */
array level_spans(const uneven_level *level);
/* Sets level->owners. */
status level_describe_owners(const sort_plan *plan, uneven_level *level);
/* The rows of `source` in their new order, read one by one. `source` must stay where it is. */
status level_gather(const sort_plan *plan, const uneven_level *level, const array *source, array *made);
/* The level's new bounds, in the type and form of its offsets. */
array level_new_offsets(const uneven_level *level);
/* For the plan of one part of a split: its own block of a dataset for which record_is_square holds. */
status part_block_array(const sort_plan *part, const record_dataset *dataset, array *made);

#endif
