/* A key's rows of values come apart if its last axis is one of its own. That is seldom meant for vectors or
 * records. */
#include "plan/moves/neighbours.h"

status plan_check_vectors(sort_plan *plan) {
    node *key_node = plan_places(plan).key;
    if (!plan_sorts(plan) || plan->spec.axis_given || plan_leaves_all(plan) || !key_node ||
        key_node->dims < 2 || key_node->dims != plan->shape.dims || key_node->member_count > 0)
        return STATUS_OK;
    const bool has_vectors = formats_holds_vectors(key_node);
    if (!has_vectors && formats_role(key_node) != ROLE_BLOCK)
        return STATUS_OK;
    const char *path = key_node->place.path;
    return fail(
        STATUS_BAD_INPUT,
        "each row of %s looks like %s, which this sort would mix up; %s moves them whole, by their first "
        "%s, or add --axis %d if that is meant",
        path, has_vectors ? "a vector's components" : "a record's values",
        plan_option(plan, "--key", tree_format(plan->tree, "%s[0]", path)),
        has_vectors ? "component" : "value", plan->axis);
}
