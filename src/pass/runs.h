/* The life of a job's sorted runs: where they are kept, and which of an earlier attempt's are believed.
 *
 * The journal lists the units that stored runs, but their data is checked only as it is read, block by block.
 * If any is missing or damaged, as after a power failure, all the runs are made again. The file `since` in
 * the spill folder holds the first attempt whose runs are there, and without it none are believed. */
#ifndef PASS_RUNS_H
#define PASS_RUNS_H

#include "pass/pass.h"
#include "table/store.h"

/* Gives UINT_MAX if no attempt's runs are on the disk. */
status runs_first_attempt(const partial *work, unsigned *attempt);

/* The rest are collective, and do nothing for a job without long rows. */

/* Sets work->runs to the store. Checks that the disk has room, if the runs go there. */
status runs_open(execution *work, run_store *store);
/* After a failure: if damaged runs of an earlier attempt caused it, sets all to be made again and gives
 * STATUS_OK. */
status runs_recover(execution *work, status outcome);
/* Adds the store's traffic to the totals, and frees it. */
void runs_close(execution *work);

/* For pass_kind. */
status runs_end_pass(execution *work, const schedule_pass *pass, status outcome);

#endif
