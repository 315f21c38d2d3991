#include "plan/rows/categories.h"

#include "formats/describing.h"
#include "plan/moves/neighbours.h"

/* A compound may have a list for each of its members. */
static const node *find_list(const sort_plan *plan, const selection *codes) {
    node *dataset = plan->spec.raw ? NULL : node_resolved(plan_find(plan, &codes->data.place));
    const node_list lists = formats_labels(dataset);
    const char *member = selection_member(codes);
    for (size_t i = 0; i < lists.count; i++) {
        const category_list found = describing_categories(dataset, lists.items[i]);
        if (found.list && (!member || (found.member && strcmp(found.member->name, member) == 0)))
            return found.list;
    }
    return NULL;
}

status categories_select(const sort_plan *plan, const selection *codes, pool *owner, selection *list) {
    const node *found = codes->type->is_integer ? find_list(plan, codes) : NULL;
    *list = (selection){0};
    if (!found || !node_is_dataset(found))
        return tree_status(plan->tree);
    input *view = pool_alloc(owner, 1, sizeof *view); /* the array will point into it */
    TRY_ALLOC(view);
    *view = input_view(plan->input, owner);
    view->substitutes = view->categories;
    view->substitute_count = view->category_count;
    const char *path = pool_format(owner, found->member_count ? "%s/values" : "%s", found->place.path);
    TRY_ALLOC(path);
    TRY(select_value(view, path, list));
    if (list->data.extent.dims != 1)
        return fail(STATUS_BAD_INPUT, "the categories %s are no list", path);
    return list->type->class == TYPE_STRING ? STATUS_OK : select_as_number(owner, list);
}
