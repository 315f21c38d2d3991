/* What releases 1.0 and 1.1 stored. They moved only what the options named, so their options give the same
 * result today with `--leave /`, and without the formats' rules that came later. */
#ifndef JOB_OLDER_H
#define JOB_OLDER_H

#include "job/job.h"

/* Turns the options of such a release into today's. Their JSON stays as it was. */
status older_upgrade_spec(pool *owner, sort_spec *spec);

/* The user may have added `--leave /` to an old command, so a spec may stand for two upgraded ones. */
enum { OLDER_CANDIDATES = 2 };
status older_candidate(pool *owner, const sort_spec *spec, int number, const sort_spec **candidate);
/* The number of the candidate that has these stored options, or OLDER_CANDIDATES. */
int older_match_options(const sort_spec *spec, const json_t *options);

/* Whether the release that wrote this `rowsort` attribute gave the result that the job's plan does. */
bool older_same_result(const file_job *job, const json_t *stamp);
/* Whether a stored identity, of any release, names the same input as this one. */
bool older_same_input(const json_t *stored, const json_t *identity);
/* Refuses the plan.json of a run that release 1.0 began in a way that was wrong. */
status older_check_plan(const file_job *job, const json_t *stored);

#endif
