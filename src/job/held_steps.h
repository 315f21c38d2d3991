#ifndef JOB_HELD_STEPS_H
#define JOB_HELD_STEPS_H

#include "job/job.h"
#include "plan/steps.h"

/* Collective. `job` has the step's complete plan. Does nothing, and gives WAITS_NOWHERE, if the results need
 * a file. */
status step_run_held(file_job *parent, plan_step *step, file_job *job, waiting_place *place);

#endif
