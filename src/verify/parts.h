/* Reads the outputs of a divided result back as one. See target/division.h. */
#ifndef VERIFY_PARTS_H
#define VERIFY_PARTS_H

#include "plan/plan.h"

/* Opens them as concat_open does the inputs. Each must have the length that the plan's cuts give it. */
status parts_open_joined(const sort_plan *plan, pool *owner, const text_list *paths, input *whole);

#endif
