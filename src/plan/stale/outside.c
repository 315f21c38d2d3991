/* What the sort does to the parts of a file that it leaves alone, but that refer to other data. */
#include "hdf5/outside.h"
#include "plan/moves/neighbours.h"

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

/* A view of a whole dataset still shows that one. A view of some of its places would show other records. */
static status check_view(outside_check *check, const outside_use *use) {
    sort_plan *plan = check->plan;
    const node *view = tree_find(plan->tree, use->path), *source = tree_find(plan->tree, use->object);
    TRY(tree_status(plan->tree));
    if (plan->spec.only || plan_leaves(plan, view, NULL) || (source && node_fits(view, source, source->dims)))
        return text_list_add_once(plan->owner, &check->views, use->path);
    return fail(STATUS_BAD_INPUT,
                "the virtual view %s would show other elements of %s once that is sorted; add %s if that is "
                "meant, or --only",
                use->path, use->object, plan_option(plan, "--leave", use->path));
}

/* A reader says when it cannot follow a link, but shows a view without its source as fill values. */
static status note_stranded(outside_check *check, const outside_use *use) {
    sort_plan *plan = check->plan;
    if (use->kind != OUTSIDE_SOURCE || plan->spec.only ||
        plan_leaves(plan, tree_find(plan->tree, use->path), NULL))
        return text_list_add_once(plan->owner, &check->stranded, use->path);
    return fail(STATUS_BAD_INPUT,
                "from the output's folder, %s cannot reach %s; put the output beside the input, link that "
                "file there, or add %s if it will be moved",
                use->path, use->file, plan_option(plan, "--leave", use->path));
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
        return moving ? check_view(check, use) : STATUS_OK;
    }
    char found[PATH_MAX], from_output[PATH_MAX];
    bool reachable;
    if (moving)
        return STATUS_OK;
    TRY(outside_find(plan->input->path, use, found));
    TRY(outside_find(check->output_path, use, from_output));
    TRY(paths_are_one_file(found, from_output, &reachable));
    return !*found || reachable ? STATUS_OK : note_stranded(check, use);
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
