/* Sorts rows that are too long for one batch. schedule/long_rows.h says how they are cut into runs and slabs.
 *
 * 1. Runs. Each stretch of a row is sorted and stored as records, in blocks. The keys of each block's last
 * record are its sample.
 * 2. Split. Merging the samples of some runs tells, for each slab of their merge, which blocks of each run
 * can hold its records. Ties go to the earlier run, so duplicates and skew make no slab larger. Each thread
 * does this for a share of the slabs.
 * 3. Merge. A slab reads those blocks in run order, sorts them stably, and keeps its own stretch.
 *
 * Example: 4 runs with blocks of 10 records, and the slab of places 200 to 299. The m-th smallest sample has
 * at most 10 m + 4 x 9 records up to it, since each run has at most 9 more in its next block. So the blocks
 * of the 16 smallest samples lie wholly before place 200, and are skipped. The blocks of the 30 smallest, and
 * one more in each run, hold all places up to 299. The slab sorts those 30 + 4 - 16 = 18 blocks, and keeps
 * places 40 to 139 of them. Blocks are sized so that this surplus is about a quarter of a slab. */
#ifndef TABLE_TABLE_H
#define TABLE_TABLE_H

#include "batch/batch.h"
#include "table/order.h"
#include "table/store.h"

/* Each makes one item of its pass. */
status table_make_run(run_store *store, uint64_t item, thread_buffers *buffers);
/* The same where geometry.on_gpu. It takes the buffers of this many threads. */
status table_make_gpu_run(run_store *store, uint64_t item, thread_buffers *buffers, int threads);
status table_make_cuts(run_store *store, int level, uint64_t item, thread_buffers *buffers);
status table_make_merged(run_store *store, int level, uint64_t item, thread_buffers *buffers);
/* Gives a slab of a bundle's sorted rows as a batch. It may be shorter than the slab, or reach up to
 * last_reach. */
status table_sort_slab(run_store *store, const batch_extent *rows, thread_buffers *buffers,
                       sorted_batch *sorted);

/* For table_sort_slab: fills in the batch's results, from the few slabs that they need. */
status table_find_quantiles(run_store *store, const row_bundle *bundle, const sorted_batch *batch);
/* Sorts a slab of one row of the last merge, and gives its first key as the library reads that. */
status table_sort_keys(run_store *store, const spill_place *cuts, uint64_t slab, thread_buffers *buffers,
                       sorted_row *row, strided_items *keys);

/* What a thread needs for each. `level` is that of the runs that are read. */
status table_run_memory(const sort_task *task, const long_row_set *set, int batch_threads,
                        memory_needs *needs);
void table_gpu_run_memory(const sort_task *task, const long_row_set *set, memory_needs *needs);
void table_cuts_memory(const sort_task *task, const long_row_set *set, memory_needs *needs);
status table_merge_memory(const sort_task *task, const long_row_set *set, int level, int batch_threads,
                          memory_needs *needs);

#endif
