/* Files that have the same labels along another axis, such as genes or stations, but in different orders. */
#include <math.h>
#include <stdlib.h>

#include "hdf5/digest.h"
#include "plan/concat_joining.h"

typedef struct label {
    uint64_t digest;
    uint32_t place;
} label;

typedef struct label_list {
    label *items;
    bool is_float, is_time;
    cf_time time;
} label_list;

static status take_label(void *context, uint64_t element, uint64_t digest, long double number) {
    label_list *list = context;
    if (list->is_time && isfinite(number))
        digest = (uint64_t)cf_time_decode(&list->time, number);
    else if (list->is_float)
        digest = digest_number((float)number, 0);
    list->items[element] = (label){digest, (uint32_t)element};
    return STATUS_OK;
}

static int compare_labels(const void *left, const void *right) {
    const uint64_t a = ((const label *)left)->digest, b = ((const label *)right)->digest;
    return (a > b) - (a < b);
}

static status read_labels(pool *scope, const concat_file *file, node *labels, label_list *list) {
    input view = input_view(file->plan.input, scope);
    array data;
    list->is_float = labels->is_float;
    list->is_time = cf_time_read(labels, &list->time);
    TRY(array_open(&view, &labels->place, &data));
    TRY_ALLOC(list->items = pool_alloc(scope, labels->sides[0], sizeof(label)));
    TRY(digest_each(&data, take_label, list));
    qsort(list->items, labels->sides[0], sizeof(label), compare_labels);
    return STATUS_OK;
}

/* Files in a row often have one order, which is then kept once. */
static status keep_order(joining *state, size_t number, label_order order) {
    concat_part *part = &state->inputs->parts[number];
    const size_t bytes = order.length * sizeof *order.destinations;
    const label_order *earlier =
        number > 0 && part[-1].order_count > part->order_count ? &part[-1].orders[part->order_count] : NULL;
    TRY(POOL_EXTEND(state->owner, part->orders, part->order_count));
    if (earlier && earlier->length == order.length &&
        memcmp(earlier->destinations, order.destinations, bytes) == 0) {
        order.destinations = earlier->destinations;
    } else {
        void *kept = pool_alloc(state->owner, 1, bytes);
        TRY_ALLOC(kept);
        order.destinations = memcpy(kept, order.destinations, bytes);
    }
    part->orders[part->order_count++] = order;
    return STATUS_OK;
}

/* Positions of other kinds may count from 1, or be parts of larger values. */
static bool can_follow(node *dataset, dimension along) {
    return !formats_depends_on(dataset, along) &&
           (!dimension_same(along, formats_positions(dataset)) || sparse_is_matrix(dataset->parent));
}

status concat_find_order(joining *state, concat_file *file, node *model_labels, node *labels) {
    SCOPED_POOL(scope);
    const uint64_t length = labels->sides[0];
    label_list ours, theirs;
    if (model_labels->dims != 1 || model_labels->sides[0] != length || length > UINT32_MAX)
        return STATUS_OK;
    const node_list all = node_descendants(node_root(labels));
    for (size_t i = 0; i < all.count; i++)
        if (!can_follow(all.items[i], formats_dimension(labels, 0)) &&
            !plan_leaves(&file->plan, all.items[i], NULL))
            return STATUS_OK;
    TRY(read_labels(&scope, &state->model, model_labels, &ours));
    TRY(read_labels(&scope, file, labels, &theirs));
    uint32_t *destinations = pool_alloc(&scope, length, sizeof *destinations);
    TRY_ALLOC(destinations);
    for (uint64_t i = 0; i < length; i++) {
        if (ours.items[i].digest != theirs.items[i].digest ||
            (i > 0 && ours.items[i].digest == ours.items[i - 1].digest))
            return STATUS_OK;
        destinations[theirs.items[i].place] = ours.items[i].place;
    }
    return keep_order(state, file->number, (label_order){model_labels->place.path, destinations, length});
}

const label_order *concat_order_along(const concat_part *part, node_tree *tree, dimension along) {
    for (size_t i = 0; i < part->order_count; i++)
        if (dimension_same(along, formats_dimension(tree_find(tree, part->orders[i].labels), 0)))
            return &part->orders[i];
    return NULL;
}

bool concat_reorder(const concat_part *part, node *dataset, array_view *view) {
    bool any = false;
    if (part->order_count == 0 || !dataset || formats_role(dataset) == ROLE_PRIVATE) /* such as categories */
        return false;
    for (int axis = 0; axis < dataset->dims; axis++) {
        const label_order *order = concat_order_along(part, dataset->tree, formats_dimension(dataset, axis));
        if (order && order->length == dataset->sides[axis] && !formats_offsets(dataset).dataset) {
            view->destinations[axis] = order->destinations;
            any = true;
        }
    }
    return any;
}

static bool is_reordered_matrix(const concat_part *part, node *item) {
    return sparse_is_matrix(item) && (concat_order_along(part, item->tree, formats_dimension(item, 0)) ||
                                      concat_order_along(part, item->tree, formats_dimension(item, 1)));
}

status concat_rewrite_reordered(sort_plan *plan, const concat_part *part, concat_changes *changes) {
    const node_list all = part->order_count ? node_descendants(tree_find(plan->tree, "/")) : (node_list){0};
    memory_file memory = {.owner = plan->owner};
    for (size_t i = 0; i < all.count; i++) {
        node *item = all.items[i];
        array_view view = {0};
        array stored, reordered;
        if (!node_is_hard_link(item) || concat_shown_values(plan->input->joined, item->place.path))
            continue;
        if (is_reordered_matrix(part, item) &&
            !concat_shown_values(plan->input->joined, node_child(item, "indices")->place.path)) {
            TRY(text_list_add(plan->owner, &changes->omitted, item->place.path));
            TRY(plan_warn(plan, "%s is omitted, since the output has the first input's order of labels",
                          item->place.path));
        }
        if (!node_is_dataset(item) || !concat_reorder(part, item, &view) ||
            (plan->spec.only && concat_has_joined_axis(plan, item)))
            continue;
        TRY(array_open(plan->input, &item->place, &stored));
        TRY(array_check_readable(plan->input, &stored));
        TRY(array_reordered(&memory, &view, &stored, &reordered));
        TRY(concat_add_rewritten(plan, item->place.path, &reordered, changes));
    }
    return tree_status(plan->tree);
}
