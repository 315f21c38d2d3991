/* Under --only, what the reader cannot do without moves along, though no option names it. */
#include "formats/companions.h"
#include "hdf5/scale.h"
#include "plan/moves/neighbours.h"
#include "plan/moves/records.h"

static status carry_companions(sort_plan *plan, const location *place, uneven_level *level) {
    node *dataset = plan_find(plan, place);
    const key_places places = plan_places(plan);
    node_list needed = dataset ? companions_of_places(dataset) : (node_list){0};
    /* The key's own axis gets `rank` if its coordinate stays, but that of uneven rows has no such way out. */
    if (level && dataset && dataset->scales) {
        scale_list scales;
        TRY(array_scales(plan->owner, &records_find(plan, place)->data, 0, &scales));
        for (size_t i = 0; i < scales.count; i++)
            if (formats_role(tree_find(plan->tree, scales.names[i])) == ROLE_COORDINATE)
                node_list_add(&needed, tree_find(plan->tree, scales.names[i]));
    }
    for (size_t i = 0; i < needed.count; i++) {
        node *other = needed.items[i];
        if (plan_moves(plan, &other->place) || plan_leaves(plan, other, NULL))
            continue;
        if (level && node_fits(other, dataset, 1) &&
            dimension_same(formats_dimension(other, 0), formats_dimension(dataset, 0)))
            TRY(plan_add_uneven(plan, other, level));
        else if (belonging_axes(&places, other) == 1U << plan->axis)
            TRY(plan_carry_dataset(plan, other));
    }
    return tree_status(plan->tree);
}

status plan_carry_companions(sort_plan *plan) {
    if (!plan->spec.only || !plan_sorts(plan) || plan->spec.describes_result || plan_leaves_all(plan))
        return STATUS_OK;
    for (size_t c = 0; c < plan->column_count; c++) {
        const location place = plan->columns[c].data.place; /* carrying moves the list */
        TRY(carry_companions(plan, &place, NULL));
    }
    for (size_t d = 0; d < plan->records->dataset_count; d++) {
        const record_dataset *dataset = plan->records->datasets[d];
        if (dataset->moves)
            TRY(carry_companions(plan, &dataset->data.place, dataset->level));
    }
    return STATUS_OK;
}
