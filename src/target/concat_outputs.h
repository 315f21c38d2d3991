/* What is particular to the outputs of --concat. */
#ifndef TARGET_CONCAT_OUTPUTS_H
#define TARGET_CONCAT_OUTPUTS_H

#include "collection/concat.h"

/* Has the plan of all the files give an output for each. It comes before the targets. */
status concat_cut_at_inputs(sort_plan *plan);
/* Under --only, an input without the key gives just its header, which counts no particles. */
status concat_copy_header(const sort_plan *whole, const input *file, output *empty);
/* A target kind's write_in_file, for variable-length data that is copied from the source's array. */
status concat_copy_variable(const sort_plan *plan, size_t target, output *file);

#endif
