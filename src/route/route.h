/* The routes into an HDF5 output. A new one is a file in this folder and a case in route_for. */
#ifndef ROUTE_ROUTE_H
#define ROUTE_ROUTE_H

#include "pass/route.h"
#include "plan/plan.h"

extern const route_kind direct_route, chunked_route, sharded_route;

/* Reduces a complete plan to what the engine runs. The task points into the plan. */
status plan_task(const sort_plan *plan, sort_task *task);

/* Collective. Creates the unfinished output, with all but the data that passes write, and notes its size and
 * addresses on the root rank. HDF5 has closed it by then. */
status output_build_lay_out(output_build *build, int threads, text_list *warnings);
/* Where the contiguous targets lie. The list has room for one more. */
status output_build_list_arrays(const output_build *build, pool *owner, byte_range **arrays, size_t *count);
/* The path by which the output holds a target. */
const char *target_link(const sort_plan *plan, size_t target);
/* NULL when memory runs out. */
const char *output_build_shard_path(pool *owner, const output_build *build, uint64_t unit);
/* The units of the passes that write the output. */
uint64_t count_written_units(const sort_schedule *schedule);
/* For the root rank, once they are all done: visits the piece of each. */
typedef status (*piece_visitor)(void *context, const journal_id *id, const journal_entry *entry,
                                const char *packed);
status units_visit_pieces(const output_build *build, piece_visitor visit, void *context);
/* Writes the chunks that a unit has set aside, in space that it leases in the output of this number. */
status unit_write_chunks(unit_writer *writer, size_t number, written_file written, raw_file *file);

#endif
