/* Refuses outputs that would collide, or destroy data that an input needs. */
#ifndef JOB_COLLISIONS_H
#define JOB_COLLISIONS_H

#include "job/settings.h"

status outputs_check_collisions(const job_settings *run, const text_list *outputs);
/* No file that an input reaches may be replaced. In place, one input would be sorted through another. */
status outputs_check_reached_files(const job_settings *run, const text_list *outputs);

#endif
