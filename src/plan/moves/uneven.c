/* --carry-uneven: which offsets cut each dataset, and which of them are nested in others. */
#include <inttypes.h>

#include "formats/offsets.h"
#include "plan/moves/neighbours.h"
#include "plan/moves/records.h"
#include "plan/rows/offsets.h"

enum { DEEPEST_NESTING = 16 };

typedef struct uneven_request {
    node *named, *offsets; /* the latter may be NULL */
} uneven_request;

typedef struct uneven_member {
    node *dataset;
    uneven_level *level;
} uneven_member;

/* Members wait until all levels are known, since one may turn out to hold the offsets of another. */
typedef struct uneven_planner {
    sort_plan *plan;
    uneven_request *requests;
    size_t request_count;
    uneven_member *members;
    size_t member_count;
} uneven_planner;

static uneven_level *find_level(const sort_plan *plan, const location *place) {
    for (size_t l = 0; l < plan->records->level_count; l++)
        if (location_same(&plan->records->levels[l]->offsets.data.place, place))
            return plan->records->levels[l];
    return NULL;
}

static status open_offsets(input *file, const char *path, selection *offsets, int64_t *last) {
    SCOPED_OFFSETS_READER(reader);
    TRY(select_number(file, path, offsets));
    const array *data = &offsets->data;
    if (data->type->class != TYPE_INTEGER || data->extent.dims != 1)
        return fail(STATUS_BAD_INPUT, "the offsets %s must be a 1-D dataset of integers, not %s of %s",
                    data->place.path, format_shape(data->extent.dims, data->extent.count, " x ").text,
                    format_type(data->type).text);
    TRY(array_check_readable(file, &offsets->data));
    *last = 0;
    const uint64_t count = data->extent.count[0];
    return count ? offsets_read(offsets, count - 1, 1, last, &reader.stored, &reader.chunks) : STATUS_OK;
}

status plan_add_level(sort_plan *plan, const char *offsets, uneven_level *parent, uneven_level **level) {
    record_plan *records = plan->records;
    uneven_level added = {.parent = parent, .rows = parent ? parent->length : plan->shape.count[0]};
    int64_t last;
    TRY(open_offsets(plan->input, offsets, &added.offsets, &last));
    const array *data = &added.offsets.data;
    *level = find_level(plan, &data->place);
    if (*level)
        return STATUS_OK;
    if (plan_moves(plan, &data->place))
        return fail(STATUS_BAD_INPUT, "%s holds offsets, so it cannot also be sorted", data->place.path);
    const uint64_t count = data->extent.count[0];
    if (count != added.rows && count != added.rows + 1)
        return fail(STATUS_BAD_INPUT,
                    "the offsets %s have %" PRIu64 " entries, but %s has %" PRIu64
                    " %s; they need one for each, and may have a leading 0, so %s %" PRIu64 " %s",
                    data->place.path, count, parent ? parent->offsets.path : plan->keys[0].value.path,
                    added.rows, parent ? "elements in its rows" : "records", parent ? "element" : "record",
                    min_u64(count, added.rows), count < added.rows ? "has no row" : "is one too many");
    added.leading_zero = count > added.rows;
    added.length = last < 0 ? 0 : (uint64_t)last;
    TRY_ALLOC(*level = pool_alloc(plan->owner, 1, sizeof added));
    **level = added;
    TRY(pool_extend(plan->owner, &records->levels, records->level_count, sizeof(uneven_level *)));
    records->levels[records->level_count++] = *level;
    return STATUS_OK;
}

status plan_add_uneven(sort_plan *plan, const node *dataset, uneven_level *level) {
    array data;
    TRY(array_open(plan->input, &dataset->place, &data));
    const record_dataset *earlier = records_find(plan, &data.place);
    if (plan_moves(plan, &data.place) && !(earlier && earlier->level == level))
        return fail(STATUS_BAD_INPUT, "%s cannot move by the offsets %s: it already moves in another way",
                    data.place.path, level->offsets.path);
    if (data.extent.dims == 0 || data.extent.count[0] != level->length)
        return fail(STATUS_BAD_INPUT,
                    "the offsets %s miss the end: the last %s, %s %" PRIu64 ", ends at %" PRIu64
                    ", but %s has %" PRIu64 " elements",
                    level->offsets.path, level->parent ? "row" : "record", level->parent ? "row" : "record",
                    level->rows - min_u64(1, level->rows), level->length, data.place.path,
                    data.extent.count[0]);
    return records_add_moving(plan, &data, level);
}

static bool has_rows(const node *offsets, uint64_t rows) {
    return offsets->dims > 0 && (offsets->sides[0] == rows || offsets->sides[0] == rows + 1);
}

static bool are_counts_of_records(const sort_plan *plan, const row_offsets *found) {
    return found && found->are_counts && !found->declared && found->dataset->sides[0] == plan->shape.count[0];
}

/* Offsets that the format or their name ties to this very dataset. */
static node *own_offsets(node *dataset) {
    const offsets_list all = offsets_of(dataset);
    const row_offsets *first = all.count ? all.items[0] : NULL;
    if (!first || first->are_counts || first->member)
        return NULL;
    return first->declared || (first->target && node_is_within(node_resolved(dataset), first->target))
               ? first->dataset
               : NULL;
}

/* Lists those of the candidates that have this many rows and end at the dataset's length. */
static status list_fitting(sort_plan *plan, node_list candidates, const node *dataset, uint64_t rows,
                           node_list *fitting) {
    for (size_t i = 0; i < candidates.count; i++) {
        SCOPED_POOL(scope);
        input view = input_view(plan->input, &scope);
        node *item = candidates.items[i];
        selection offsets;
        int64_t last;
        if (!item->is_integer || item->dims != 1 || !has_rows(item, rows) || node_same(item, dataset) ||
            node_list_has(fitting, item))
            continue;
        const status opened = open_offsets(&view, item->place.path, &offsets, &last);
        if (opened == STATUS_FAILED)
            return opened;
        if (opened == STATUS_OK && (uint64_t)last == dataset->sides[0])
            node_list_add(fitting, item);
    }
    return STATUS_OK;
}

/* Gives NULL if there are none. Nearby offsets come before others, and those of the table before nested ones.
 * A dataset as long as the table has offsets only if they are tied to it, or a column of 1, 2, 3 would do. */
static status guess_offsets(sort_plan *plan, node *dataset, node **offsets) {
    const uint64_t records = plan->shape.count[0];
    *offsets = own_offsets(dataset);
    if (*offsets || dataset->dims == 0 || dataset->sides[0] == records)
        return STATUS_OK;
    const offsets_list likely = offsets_of(dataset);
    node_list nearby = {0}, fitting = {0};
    for (size_t i = 0; i < likely.count; i++)
        if (!likely.items[i]->are_counts && !likely.items[i]->member)
            node_list_add(&nearby, likely.items[i]->dataset);
    TRY(list_fitting(plan, nearby, dataset, records, &fitting));
    if (fitting.count == 0)
        fitting = nearby;
    if (fitting.count == 0)
        TRY(list_fitting(plan, node_descendants(node_root(dataset)), dataset, records, &fitting));
    if (fitting.count == 0 && likely.count > 0 && are_counts_of_records(plan, likely.items[0]) &&
        !plan->spec.older)
        node_list_add(&fitting, likely.items[0]->dataset);
    *offsets = fitting.count ? fitting.items[0] : NULL;
    if (fitting.count > 1)
        return fail(STATUS_BAD_INPUT,
                    "both %s and %s could be the offsets of %s; name them, as in --carry-uneven %s=%s",
                    fitting.items[0]->place.path, fitting.items[1]->place.path, dataset->place.path,
                    dataset->place.path, fitting.items[0]->place.path);
    return tree_status(plan->tree);
}

/* Offsets in a group that `outer` cuts are cut too, even if they happen to fit the table as well. That does
 * not hold for a group that also has the key or `outer`, and so has an entry for each record in some
 * datasets. */
static status is_cut_with_group(sort_plan *plan, const node *offsets, const node *outer, bool *cut) {
    SCOPED_POOL(scope);
    input view = input_view(plan->input, &scope);
    const node *first_key = tree_find(plan->tree, plan->keys[0].value.data.place.path);
    selection opened;
    int64_t last;
    TRY(open_offsets(&view, outer->place.path, &opened, &last));
    *cut = has_rows(offsets, (uint64_t)last) && !node_same(outer->parent, offsets->parent) &&
           !(first_key && node_same(first_key->parent, offsets->parent));
    return STATUS_OK;
}

/* The offsets that these are nested in, or NULL. */
static status find_outer(const uneven_planner *planner, node *offsets, node **outer) {
    node *of_group = NULL, *of_sibling = NULL;
    *outer = NULL;
    for (const uneven_request *request = planner->requests;
         request && request < planner->requests + planner->request_count; request++) {
        if (node_same(request->named, offsets) && request->offsets)
            *outer = request->offsets;
        if (node_same(request->named, offsets->parent) && !node_same(request->offsets, offsets))
            of_group = request->offsets;
        if (node_is_dataset(request->named) && node_same(request->named->parent, offsets->parent) &&
            request->offsets && !node_same(request->offsets, offsets))
            of_sibling = request->offsets;
    }
    if (!*outer)
        *outer = own_offsets(offsets);
    bool cut = false;
    if (!*outer && (of_group || of_sibling))
        TRY(is_cut_with_group(planner->plan, offsets, of_group ? of_group : of_sibling, &cut));
    of_group = cut && !of_group ? of_sibling : of_group;
    if (*outer || (!cut && has_rows(offsets, planner->plan->shape.count[0])))
        return STATUS_OK;
    *outer = of_group;
    return *outer ? STATUS_OK : guess_offsets(planner->plan, offsets, outer);
}

static status add_levels(const uneven_planner *planner, node *offsets, int depth, uneven_level **level) {
    node *outer;
    uneven_level *parent = NULL;
    if (depth == DEEPEST_NESTING)
        return fail(STATUS_BAD_INPUT, "the offsets %s are nested in themselves, or over %d deep",
                    offsets->place.path, DEEPEST_NESTING);
    const row_offsets *held = offsets_in(offsets);
    if (are_counts_of_records(planner->plan, held))
        return plan_add_counted_level(planner->plan, offsets, held->end, level);
    TRY(find_outer(planner, offsets, &outer));
    if (outer)
        TRY(add_levels(planner, outer, depth + 1, &parent));
    return plan_add_level(planner->plan, offsets->place.path, parent, level);
}

static status add_member(uneven_planner *planner, node *dataset, node *offsets, int depth) {
    uneven_level *level;
    TRY(add_levels(planner, offsets, depth, &level));
    TRY(POOL_EXTEND(planner->plan->owner, planner->members, planner->member_count));
    planner->members[planner->member_count++] = (uneven_member){dataset, level};
    const row_offsets *inner = offsets_in(dataset);
    if (inner && node_is_dataset(inner->target) && !inner->member)
        return add_member(planner, inner->target, dataset, depth + 1);
    return STATUS_OK;
}

/* `level` is that of the request's offsets, if it names any. */
static status find_offsets_in_group(sort_plan *plan, const uneven_request *request, const uneven_level *level,
                                    node *dataset, node **offsets) {
    if (!level)
        return guess_offsets(plan, dataset, offsets);
    *offsets = own_offsets(dataset);
    if (dataset->sides[0] == level->length && !(*offsets && has_rows(*offsets, level->length)))
        *offsets = request->offsets;
    else if (*offsets && !has_rows(*offsets, level->length))
        *offsets = NULL;
    if (*offsets || dataset->sides[0] == plan->shape.count[0])
        return STATUS_OK;
    node_list inner = {0};
    TRY(list_fitting(plan, node_children(request->named), dataset, level->length, &inner));
    *offsets = inner.count == 1 && offsets_in(inner.items[0]) ? inner.items[0] : NULL;
    return STATUS_OK;
}

static status add_group(uneven_planner *planner, const uneven_request *request) {
    sort_plan *plan = planner->plan;
    const node_list children = node_children(request->named);
    const size_t before = planner->member_count;
    uneven_level *level = NULL;
    node *longest = NULL;
    if (request->offsets)
        TRY(add_levels(planner, request->offsets, 0, &level));
    for (size_t i = 0; i < children.count; i++) {
        node *dataset = children.items[i], *offsets;
        if (!node_is_dataset(dataset) || dataset->dims == 0 || plan_leaves(plan, dataset, request->named) ||
            node_same(dataset, request->offsets) || formats_role(dataset) == ROLE_PRIVATE ||
            plan_moves(plan, &dataset->place))
            continue;
        longest = !longest || dataset->sides[0] > longest->sides[0] ? dataset : longest;
        TRY(find_offsets_in_group(plan, request, level, dataset, &offsets));
        if (offsets)
            TRY(add_member(planner, dataset, offsets, 0));
    }
    if (planner->member_count > before)
        return STATUS_OK;
    if (level && longest)
        TRY(plan_add_uneven(plan, longest, level)); /* it says how the two differ */
    return fail(STATUS_BAD_INPUT, "--carry-uneven %s: no offsets fit any of that group's own datasets",
                request->named->place.path);
}

static status add_request(uneven_planner *planner, const uneven_request *request) {
    node *offsets = request->offsets;
    const char *path = request->named->place.path;
    if (node_is_group(request->named))
        return add_group(planner, request);
    if (!offsets)
        TRY(guess_offsets(planner->plan, request->named, &offsets));
    if (!offsets)
        return fail(STATUS_BAD_INPUT,
                    "no dataset fits as the offsets of %s; name them, as in --carry-uneven %s=OFFSETS", path,
                    path);
    return add_member(planner, request->named, offsets, 0);
}

/* Names may hold an "=", so it splits at the last that leaves an existing path. */
static status read_request(sort_plan *plan, const char *given, uneven_request *request) {
    for (const char *split = given + strlen(given); split-- > given;) {
        if (*split != '=')
            continue;
        request->named = tree_find(plan->tree, tree_format(plan->tree, "%.*s", (int)(split - given), given));
        if (!node_is_group(request->named) && !node_is_dataset(request->named))
            continue;
        selection offsets;
        int64_t last;
        TRY(open_offsets(plan->input, split + 1, &offsets, &last));
        return records_locate(plan, offsets.path, &request->offsets);
    }
    const char *path = tree_find(plan->tree, given)
                           ? given
                           : tree_format(plan->tree, "%.*s", (int)strcspn(given, "="), given);
    return records_locate(plan, path, &request->named);
}

status plan_carry_uneven(sort_plan *plan) {
    const text_list *given = &plan->spec.carry_uneven;
    if (given->count > 0 && !plan_is_table(plan))
        return fail(STATUS_BAD_INPUT, "--carry-uneven needs a table, whose key has one axis, but %s is %s",
                    plan->keys[0].value.path, format_shape(plan->shape.dims, plan->shape.count, " x ").text);
    uneven_planner planner = {.plan = plan, .request_count = given->count};
    TRY_ALLOC(planner.requests = pool_alloc(plan->owner, given->count, sizeof *planner.requests));
    for (size_t i = 0; i < given->count; i++)
        TRY(read_request(plan, given->items[i], &planner.requests[i]));
    for (size_t i = 0; i < given->count; i++)
        TRY(add_request(&planner, &planner.requests[i]));
    for (const uneven_member *member = planner.members;
         member && member < planner.members + planner.member_count; member++)
        if (!find_level(plan, &member->dataset->place))
            TRY(plan_add_uneven(plan, member->dataset, member->level));
    return tree_status(plan->tree);
}

/* The offsets change, so a dataset that they cut must not stay behind by oversight. */
static status check_neighbours(sort_plan *plan, const uneven_level *level, const char *path) {
    node *member = tree_find(plan->tree, path);
    const node_list neighbours = node_children(member ? member->parent : NULL);
    for (size_t i = 0; i < neighbours.count; i++) {
        node *other = neighbours.items[i];
        if (!node_is_dataset(other) || other->dims == 0 || other->sides[0] != level->length ||
            plan_moves(plan, &other->place) || plan_leaves(plan, other, NULL) ||
            formats_role(other) == ROLE_PRIVATE)
            continue;
        const node *own = own_offsets(other);
        if (own ? location_same(&own->place, &level->offsets.data.place) : level->length != level->rows)
            return fail(STATUS_BAD_INPUT,
                        "%s fits the offsets %s but will not move with them; name it with --carry-uneven or "
                        "--leave, or add --only",
                        other->place.path, level->offsets.path);
    }
    return tree_status(plan->tree);
}

status plan_check_uneven_neighbours(sort_plan *plan) {
    const record_plan *records = plan->records;
    for (size_t d = 0; !plan->spec.only && d < records->dataset_count; d++) {
        const record_dataset *dataset = records->datasets[d];
        if (dataset->level && dataset->level->length > 0)
            TRY(check_neighbours(plan, dataset->level, dataset->data.place.path));
    }
    return STATUS_OK;
}
