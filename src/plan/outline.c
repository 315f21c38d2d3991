#include "plan/outline.h"

#include "hdf5/dimension.h"
#include "plan/moves/neighbours.h"
#include "plan/moves/records.h"
#include "plan/rows/axis_groups.h"
#include "runtime/progress.h"

enum { MOST_NAMES = 6 };

static status add_path(pool *owner, text_list *list, const array *data) {
    return text_list_add(owner, list, pool_format(owner, "%s", data->place.path));
}

status plan_list_moves(pool *owner, const sort_plan *plan, text_list *moved, text_list *remapped) {
    for (size_t c = 0; c < plan->column_count; c++)
        if (!plan->columns[c].internal)
            TRY(add_path(owner, moved, &plan->columns[c].data));
    for (size_t d = 0; d < plan->records->dataset_count; d++) {
        const record_dataset *dataset = plan->records->datasets[d];
        if (dataset->remapped_count > 0)
            TRY(add_path(owner, remapped, &dataset->data));
        if (!record_is_column(dataset) && (dataset->moves || dataset->other_axes))
            TRY(add_path(owner, moved, &dataset->data));
    }
    return STATUS_OK;
}

const char *list_some(pool *owner, const text_list *names) {
    const size_t shown = names->count > MOST_NAMES ? MOST_NAMES - 1 : names->count;
    const char *joined = join_names(owner, &(text_list){names->items, shown});
    return shown < names->count ? pool_format(owner, "%s and %zu more", joined, names->count - shown)
                                : joined;
}

static const char *describe_axis(pool *owner, const sort_plan *plan) {
    if (plan->uneven)
        return pool_format(owner, "within the rows of %s", plan_rows_option(plan));
    const array *data = &plan->keys[0].value.data;
    const dimension sorted = formats_dimension(plan_places(plan).key, plan->axis);
    text_list names = {0};
    if (data->dataset > 0 && dimension_names(owner, data, plan->axis, &names) != STATUS_OK)
        return NULL;
    const char *name = names.count ? names.items[0] : sorted.home ? sorted.name : NULL;
    return name ? pool_format(owner, "along axis %d (%s)", plan->axis, name)
                : pool_format(owner, "along axis %d", plan->axis);
}

const char *plan_outline(pool *owner, const sort_plan *plan) {
    H5_LOCKED;
    KEEPING_MESSAGE;
    text_list moved = {0}, remapped = {0};
    const char *axis = plan->key_count && plan->records ? describe_axis(owner, plan) : NULL;
    if (!axis || plan_list_moves(owner, plan, &moved, &remapped) != STATUS_OK)
        return NULL;
    if (plan_groups_axis(plan) &&
        !(axis = pool_format(owner, "%s, within %s groups of %s", axis, format_count(plan->groups.count).text,
                             axis_groups_column(plan)->value.path)))
        return NULL;
    if (plan->spec.split &&
        !(axis = pool_format(owner, "%s, into %s file%s", axis, format_count(plan->cuts.count).text,
                             plural(plan->cuts.count))))
        return NULL;
    if (!plan_sorts(plan))
        return pool_format(owner, "%s, wrote the %s of %s", axis,
                           plan->spec.write_ranks ? "ranks" : "quantiles", plan->keys[0].value.path);
    const char *moves = list_some(owner, &moved), *updates = list_some(owner, &remapped);
    return moves && updates ? pool_format(owner, "%s, moved %s%s%s", axis, moves,
                                          *updates ? ", and updated the positions in " : "", updates)
                            : NULL;
}
