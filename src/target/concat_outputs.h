/* The outputs of --concat, where there is one for each input: filling them, and reading them back as one. */
#ifndef TARGET_CONCAT_OUTPUTS_H
#define TARGET_CONCAT_OUTPUTS_H

#include "plan/concat.h"

/* Turns the complete plan of one file into one that sorts nothing, and copies that file's part of each target
 * from `sorted`, the result for all the files. */
status concat_copy_targets(sort_plan *plan, input *sorted, const concat_part *part);
/* Opens the outputs of a plan's inputs as one, like concat_open. Each must have its input's length. */
status concat_open_results(const sort_plan *plan, const concat_inputs *inputs, pool *owner,
                           const text_list *paths, input *whole);

/* Under --only, an input without the key gives just its header, which counts no particles. */
status concat_copy_header(const sort_plan *whole, const input *file, output *empty);
/* A target kind's write_in_file, for variable-length data that is copied from the source's array. */
status concat_copy_variable(const sort_plan *plan, size_t target, output *file);

#endif
