/* What the sort does to the parts of a file that it leaves alone, but that refer to other data. */
#include "hdf5/outside.h"
#include "plan/plan.h"

typedef struct outside_check {
    sort_plan *plan;
    const char *output_path;
    text_list stranded, views;
} outside_check;

static status moves(sort_plan *plan, const char *path, bool *moving) {
    SCOPED_POOL(scope);
    input view = input_view(plan->input, &scope);
    location place;
    TRY(input_locate(&view, path, &place));
    *moving = !plan->spec.write_ranks && plan_moves(plan, &place);
    return STATUS_OK;
}

static status check_use(void *context, const outside_use *use) {
    outside_check *check = context;
    sort_plan *plan = check->plan;
    bool moving;
    TRY(moves(plan, use->path, &moving));
    if (use->kind == OUTSIDE_SOURCE && strcmp(use->file, ".") == 0) {
        if (moving)
            return STATUS_OK;
        TRY(moves(plan, use->object, &moving));
        return moving ? text_list_add_once(plan->owner, &check->views, use->path) : STATUS_OK;
    }
    char found[PATH_MAX], from_output[PATH_MAX];
    bool reachable;
    if (moving)
        return STATUS_OK;
    TRY(outside_find(plan->input->path, use, found));
    TRY(outside_find(check->output_path, use, from_output));
    TRY(paths_are_one_file(found, from_output, &reachable));
    return !*found || reachable ? STATUS_OK : text_list_add_once(plan->owner, &check->stranded, use->path);
}

status plan_check_outside(sort_plan *plan, const char *output_path) {
    const sort_spec *spec = &plan->spec;
    outside_check check = {plan, output_path, {0}, {0}};
    TRY(outside_visit(plan->input, check_use, &check));
    if (spec->only)
        return STATUS_OK;
    if (check.views.count > 0 && (spec->top || spec->to_soa || spec->quantiles.count))
        return fail(STATUS_BAD_INPUT, "%s would break the virtual view %s of a sorted dataset; add --only",
                    spec->top      ? "--top"
                    : spec->to_soa ? "--to-soa"
                                   : "--quantiles",
                    join_names(plan->owner, &check.views));
    if (check.views.count > 0)
        TRY(plan_warn(plan, "the virtual view %s of a sorted dataset will show it sorted",
                      join_names(plan->owner, &check.views)));
    if (check.stranded.count > 0)
        TRY(plan_warn(plan,
                      "from the output's folder, %s cannot reach the files behind; move the output beside "
                      "the input, or link those files there",
                      join_names(plan->owner, &check.stranded)));
    return STATUS_OK;
}
