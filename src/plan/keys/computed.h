/* Computed keys: a function of datasets, as an array that reads them. functions.h has the functions. */
#ifndef PLAN_COMPUTED_H
#define PLAN_COMPUTED_H

#include "plan/keys/call.h"

/* Gives the call that a key or a --group-by column names, or NULL if that is a path. `is_first` says that
 * --missing applies to what it reads. */
status plan_select_computed(sort_plan *plan, const char *text, bool is_first, computed **call);
/* The call whose result this array is, or NULL. */
computed *computed_of(const array *values);
/* The stored values behind a --group-by column: those that it is computed from, or else itself. */
static inline const selection *computed_reads(const selection *value, size_t *count) {
    const computed *call = computed_of(&value->data);
    *count = call ? call->read_count : 1;
    return call ? call->reads : value;
}
/* The call of one of the plan's keys, or NULL. Such a key's own value.data is the first dataset that it
 * reads. */
static inline computed *plan_key_call(const sort_plan *plan, size_t k) {
    return computed_of(&plan->columns[plan->keys[k].column].data);
}
/* Completes a key with a column of the call's values, and has the datasets that it reads move. */
status plan_add_computed_key(sort_plan *plan, const computed *call, key *added);
/* Whether the key is this value, or is computed from it. */
bool plan_key_reads(const sort_plan *plan, size_t k, const selection *value);
/* Whether each place keeps its value in a result that lacks some places, or has them in another order. */
bool computed_survives(const computed *call, bool is_cut, bool is_reordered);
/* The same call, with what its survey found, on other arrays of the same types. */
status computed_copy(pool *owner, const computed *call,
                     const array *(*replace)(const void *context, const array *stored), const void *context,
                     computed **copy);

/* Collective. The values of morton and stretch can be read only after these, which do nothing twice. */
status computed_survey_groups(const sort_plan *plan, survey_crew crew);
status computed_survey_keys(const sort_plan *plan, survey_crew crew);

#endif
