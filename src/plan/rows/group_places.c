/* Reads the column of groups along an axis, and lists each group's label and places. */
#include <search.h>
#include <stdlib.h>

#include "plan/moves/records.h"
#include "plan/rows/axis_groups.h"
#include "plan/rows/string_numbers.h"
#include "runtime/progress.h"

/* What a group takes beside its label's text: the label, a node of the tree, and the pool's notes. */
enum { BYTES_PER_GROUP = 256 };
/* A list this small is no reason to refuse a small budget. */
enum { SMALL_LIST_BYTES = 2 << 20 };

typedef struct group_finder {
    sort_plan *plan;
    const key *by;
    gap_test gaps;
    bool is_text;
    string_numbers strings;
    size_t item_elements; /* the dataset's elements for each place */
    uint64_t room;        /* the memory that is left */

    char *masked; /* for each place, or NULL */
    void *tree;
    axis_label **label_of; /* each place's */
} group_finder;

static int compare_texts(const char *a, size_t a_length, const char *b, size_t b_length) {
    const int order = memcmp(a, b, min_u64(a_length, b_length));
    return order ? order : (a_length > b_length) - (a_length < b_length);
}

static int compare_labels(const void *left, const void *right) {
    const axis_label *a = left, *b = right;
    if (a->is_gap || b->is_gap)
        return a->is_gap - b->is_gap;
    if (!a->text)
        return (a->order > b->order) - (a->order < b->order);
    return compare_texts(a->text, a->length, b->text, b->length);
}

static int compare_listed(const void *left, const void *right) {
    return compare_labels(*(axis_label *const *)left, *(axis_label *const *)right);
}

static status take_room(group_finder *finder, uint64_t bytes) {
    if (bytes > finder->room)
        return fail(STATUS_BAD_INPUT,
                    "the list of the groups of %s and of their %s places must fit one rank's memory; raise "
                    "--memory",
                    finder->by->value.path, format_count(finder->by->value.data.extent.count[0]).text);
    finder->room -= bytes;
    return STATUS_OK;
}

static status add_label(group_finder *finder, const axis_label *like, const char *stored,
                        axis_label **added) {
    sort_plan *plan = finder->plan;
    const size_t size = finder->by->value.type->size;
    TRY(take_room(finder, BYTES_PER_GROUP + size + like->length));
    axis_label *label = *added = pool_alloc(plan->owner, 1, sizeof *label + size + like->length + 1);
    TRY_ALLOC(label);
    *label = *like;
    memcpy(label->stored, stored, size);
    if (like->text)
        label->text = memcpy(label->stored + size, like->text, like->length);
    if (type_is_variable_string(finder->by->value.type))
        memcpy(label->stored, (const void *)&label->text, size);
    TRY(POOL_EXTEND(plan->owner, plan->labels, plan->groups.count));
    plan->labels[plan->groups.count++] = label;
    TRY_ALLOC(tsearch(label, &finder->tree, compare_labels));
    return STATUS_OK;
}

static status take_element(void *context, uint64_t element, const char *bytes) {
    group_finder *finder = context;
    const selection *value = &finder->by->value;
    if (element % finder->item_elements != value->offset / value->data.element_size)
        return STATUS_OK;
    const uint64_t place = element / finder->item_elements;
    const char *stored = bytes + value->offset % value->data.element_size;
    axis_label wanted = {.is_gap = finder->masked && finder->masked[place]};
    if (finder->is_text) {
        wanted.text = string_load(value->type, value->has_inner_nuls, stored, &wanted.length);
        for (size_t i = 0; i < finder->strings.gaps->count; i++)
            wanted.is_gap |= compare_texts(wanted.text, wanted.length, finder->strings.gaps->items[i],
                                           strlen(finder->strings.gaps->items[i])) == 0;
    } else {
        const ordinal number = number_ordinal(&value->format, stored);
        wanted.is_gap |= gap_test_matches(&finder->gaps, number);
        wanted.order = finder->by->descending ? -number : number;
    }
    axis_label **found = (axis_label **)tfind(&wanted, &finder->tree, compare_labels);
    if (found)
        finder->label_of[place] = *found;
    else
        TRY(add_label(finder, &wanted, stored, &finder->label_of[place]));
    finder->label_of[place]->places++;
    return STATUS_OK;
}

static status take_mask(void *context, uint64_t element, const char *bytes) {
    ((group_finder *)context)->masked[element] = *bytes;
    return STATUS_OK;
}

static status list_places(const group_finder *finder, uint64_t length) {
    sort_plan *plan = finder->plan;
    axis_groups *groups = &plan->groups;
    qsort((void *)plan->labels, groups->count, sizeof(axis_label *), compare_listed);
    int64_t *offsets = pool_alloc(plan->owner, groups->count + 1 + length, sizeof *offsets);
    TRY_ALLOC(offsets);
    int64_t *places = offsets + groups->count + 1;
    for (uint64_t g = 0; g < groups->count; g++) {
        axis_label *label = plan->labels[g];
        groups->longest = max_u64(groups->longest, label->places);
        label->next = (uint64_t)offsets[g];
        offsets[g + 1] = offsets[g] + (int64_t)label->places;
    }
    for (uint64_t place = 0; place < length; place++)
        places[finder->label_of[place]->next++] = (int64_t)place;
    groups->offsets = offsets;
    groups->places = places;
    return STATUS_OK;
}

static void keep_label(void *label) {
    (void)label;
}

status axis_groups_find(sort_plan *plan) {
    SCOPED_POOL(scope);
    const key *by = axis_groups_column(plan);
    const array *data = &by->value.data;
    const uint64_t length = data->extent.count[0];
    if (length == 0)
        return plan->spec.write_ranks
                   ? STATUS_OK
                   : fail(STATUS_BAD_INPUT, "--group-by %s is empty, so there are no groups", by->value.path);
    group_finder finder = {.plan = plan,
                           .by = by,
                           .item_elements = product(data->extent.count, 1, data->extent.dims),
                           .room = max_u64(plan->records->memory, SMALL_LIST_BYTES)};
    finder.is_text = string_numbers_begin(
        &by->value, &plan->records->groups.gap_texts[plan->group_by_count - 1], &finder.strings);
    if (!finder.is_text)
        finder.gaps = gap_test_for(&by->meaning, &by->value.format);
    TRY(take_room(&finder, length * (sizeof(axis_label *) + sizeof(int64_t) + 1)));
    TRY_ALLOC(finder.label_of = (axis_label **)pool_alloc(&scope, length, sizeof(axis_label *)));
    if (by->meaning.mask) {
        TRY_ALLOC(finder.masked = pool_alloc(&scope, length, 1));
        TRY(variable_scan(&by[-1].value.data, take_mask, &finder));
    }
    const status outcome = variable_scan(data, take_element, &finder);
    tdestroy(finder.tree, keep_label);
    TRY(outcome);
    /* From this width on, every window is the whole row. */
    plan->groups.window = min_u64(max_u64(1, plan->spec.window), 2 * length - 1);
    if (plan->spec.quantiles.count)
        plan->row_width = plan->groups.count * plan->spec.quantiles.count;
    return list_places(&finder, length);
}
