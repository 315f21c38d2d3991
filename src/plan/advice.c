/* A message advises an option only after planning the job with it. */
#include "plan/moves/neighbours.h"
#include "plan/moves/records.h"
#include "runtime/shell.h"

static status try_spec(const sort_plan *plan, const sort_spec *spec, pool *scope) {
    input view = input_view(plan->input, scope);
    view.behind = (text_list){0};
    sort_plan trial;
    TRY(spec_check(spec));
    TRY(plan_describe(spec, &view, &trial));
    trial.survey = trial.uneven ? plan->survey : trial.survey;
    for (size_t d = 0; d < trial.records->dataset_count; d++)
        if (trial.records->datasets[d]->remapped_count > 0)
            TRY(plan_check_remapped(&trial, trial.records->datasets[d]));
    return STATUS_OK;
}

static status extend(pool *scope, text_list *list, const text_list *more) {
    const text_list given = *list;
    *list = (text_list){0};
    for (size_t i = 0; i < given.count + more->count; i++)
        TRY(text_list_add(scope, list, i < given.count ? given.items[i] : more->items[i - given.count]));
    return STATUS_OK;
}

const char *plan_option(const sort_plan *plan, const char *option, const char *path) {
    const char *word = shell_word(plan->owner, path);
    tree_note(plan->tree, word ? STATUS_OK : fail(STATUS_FAILED, "out of memory"));
    return tree_format(plan->tree, "%s %s", option, word ? word : "");
}

bool plan_would_take(const sort_plan *plan, advised_option option, const text_list *values) {
    KEEPING_MESSAGE;
    SCOPED_POOL(scope);
    sort_spec spec = plan->spec;
    text_list *const lists[] = {[ADVISE_CARRY] = &spec.carry,
                                [ADVISE_CARRY_ALL] = &spec.carry_all,
                                [ADVISE_CARRY_UNEVEN] = &spec.carry_uneven,
                                [ADVISE_REMAP] = &spec.remap};
    spec.only |= option == ADVISE_ONLY;
    return (option == ADVISE_ONLY || tree_note(plan->tree, extend(&scope, lists[option], values))) &&
           tree_note(plan->tree, try_spec(plan, &spec, &scope));
}

const char *plan_advise_carry_all(const sort_plan *plan, const node *item) {
    const node *group = plan_places(plan).key;
    while (group && (group->place.kind != OBJECT_GROUP || !node_is_within(item, group)))
        group = group->parent;
    const char *path = group ? group->place.path : NULL;
    /* Planning with the option must not come here again. */
    if (!path || text_list_has(&plan->spec.carry_all, path) ||
        !plan_would_take(plan, ADVISE_CARRY_ALL, &(text_list){&path, 1}))
        return NULL;
    return plan_option(plan, "--carry-all", path);
}

/* The plan does not know of --in-place, which refuses --only, as it does --top. */
const char *plan_advise_only(const sort_plan *plan) {
    return plan->spec.top && plan_would_take(plan, ADVISE_ONLY, NULL) ? ", or add --only" : "";
}
