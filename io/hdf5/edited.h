/* An input as it would be after some edits. They are made in a draft whose changed pages stay in memory, so
 * the file is not touched, and an output can start from the result as from any input. */
#ifndef HDF5_EDITED_H
#define HDF5_EDITED_H

#include "hdf5/output.h"

typedef status (*input_editor)(void *context, output *file);

/* Replaces and adds the design's targets, and then calls the editor. `file` becomes the result, and may be
 * one already. Neither its links nor its virtual datasets lead to other files any more. */
status input_edit(input *file, output_design design, input_editor editor, void *context);

#endif
