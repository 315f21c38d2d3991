/* --leave: the objects and attributes that stay as they are, on the user's word. */
#include "plan/moves/neighbours.h"

bool plan_leaves(const sort_plan *plan, const node *item, const node *mover) {
    for (; item && !node_same(item, mover); item = item->parent)
        if (node_list_has(&plan->left, item))
            return true;
    return false;
}

bool plan_leaves_target(const sort_plan *plan, node *dataset, const node *mover) {
    const node *home = formats_positions(dataset).home;
    return home && !node_is_within(plan_places(plan).key, home) && plan_leaves(plan, home, mover);
}

bool plan_leaves_to_match(const sort_plan *plan, const node *item) {
    for (; item; item = item->parent)
        if (text_list_has(&plan->spec.other_matches, item->place.path))
            return true;
    return false;
}

bool plan_leaves_all(const sort_plan *plan) {
    return plan->left.count > 0 && plan_leaves(plan, node_root(plan->left.items[0]), NULL);
}

bool plan_names_attribute(const sort_plan *plan, const node *holder, const char *name) {
    for (size_t i = 0; i < plan->left_attribute_count; i++)
        if (node_same(plan->left_attributes[i].holder, holder) &&
            strcmp(plan->left_attributes[i].name, name) == 0)
            return true;
    return false;
}

bool plan_leaves_attribute(const sort_plan *plan, const node *holder, const char *name) {
    return plan_leaves(plan, holder, NULL) || plan_names_attribute(plan, holder, name);
}

/* Names may hold an "@", so it splits at the last that leaves an existing path. */
static left_attribute split_attribute(node_tree *tree, const char *given) {
    for (const char *at = given + strlen(given); at-- > given;) {
        const node *holder =
            *at == '@' ? tree_find(tree, tree_format(tree, "/%.*s", (int)(at - given), given)) : NULL;
        if (holder)
            return (left_attribute){holder, at + 1};
    }
    return (left_attribute){0};
}

bool plan_finds_left(const sort_plan *plan, const char *given) {
    return tree_find(plan->tree, given) || split_attribute(plan->tree, given).holder;
}

static status add_left(sort_plan *plan, const char *given) {
    node *named = tree_find(plan->tree, given);
    const left_attribute attribute = named ? (left_attribute){0} : split_attribute(plan->tree, given);
    if (!attribute.holder) {
        TRY(plan_find_named(plan, given, &named));
        node_list_add(&plan->left, named);
        return STATUS_OK;
    }
    /* Inputs that are joined may differ in just that. */
    if (!node_find_attribute(attribute.holder, attribute.name) && !plan->spec.concat)
        return fail(STATUS_BAD_INPUT, "--leave %s: %s has no attribute '%s'", given,
                    attribute.holder->place.path, attribute.name);
    TRY(POOL_EXTEND(plan->owner, plan->left_attributes, plan->left_attribute_count));
    plan->left_attributes[plan->left_attribute_count++] = attribute;
    return STATUS_OK;
}

status plan_find_left(sort_plan *plan) {
    for (size_t i = 0; i < plan->spec.leave.count; i++) {
        const status outcome = add_left(plan, plan->spec.leave.items[i]);
        /* What was left is of no concern to verify, and --only has dropped it. Under --concat, another input
         * may have it. */
        if (outcome != STATUS_BAD_INPUT || !(plan->spec.describes_result || plan->spec.concat))
            TRY(outcome);
    }
    for (size_t i = 0; i < plan->spec.other_matches.count; i++)
        node_list_add(&plan->left, tree_find(plan->tree, plan->spec.other_matches.items[i]));
    return tree_status(plan->tree);
}
