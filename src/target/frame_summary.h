/* The datasets that --quantiles makes of a pandas frame's columns. */
#ifndef TARGET_FRAME_SUMMARY_H
#define TARGET_FRAME_SUMMARY_H

#include "target/target.h"

/* Whether the quantiles or the labels of these values are such a dataset. */
bool frame_summary_takes(const sort_plan *plan, const selection *value);
/* Makes the target one. `shown` has the type of its values: the column itself, or its categories. */
status frame_summary_place(sort_plan *plan, const selection *value, const selection *shown,
                           output_target *target);

#endif
