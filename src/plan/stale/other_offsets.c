/* The datasets that move may have offsets beside those that the options name: each uneven column of a table
 * may have its own, and several rows may make up a larger one. Those must cut only between the sorted
 * rows, and --top rewrites them. */
#include "formats/integers.h"
#include "plan/moves/neighbours.h"
#include "plan/moves/records.h"
#include "plan/rows/offsets.h"

static bool shortens(const sort_plan *plan) {
    return plan->row_width || plan->survey.longest > plan->top;
}

/* `holder` would be wrong after the sort. If it moves, it is carried as well as left to move as it is. */
static status refuse_unless_left(const sort_plan *plan, const node *holder, const char *message) {
    if (plan_leaves(plan, holder, NULL))
        return STATUS_OK;
    const char *path = holder->place.path;
    const bool moves = plan_moves(plan, &holder->place);
    return fail(STATUS_BAD_INPUT, "%s%s%s%s if that is meant", message,
                moves ? plan_option(plan, "--carry", path) : "", moves ? " " : "",
                plan_option(plan, "--leave", path));
}
#define REFUSE_UNLESS_LEFT(plan, holder, ...)                                                                \
    refuse_unless_left(plan, holder, tree_format((plan)->tree, __VA_ARGS__))

/* Also describes the list, but for its selection. */
static status cuts_between_rows(const sort_plan *plan, const row_offsets *offsets, other_offsets *list,
                                bool *between) {
    SCOPED_INTEGER_READER(reader);
    SCOPED_ROW_CURSOR(rows, plan);
    TRY(integer_reader_open(offsets->dataset, offsets->member, &reader));
    int64_t position = 0;
    const uint64_t count = offsets->dataset->sides[0];
    *list = (other_offsets){.are_counts = offsets->are_counts,
                            .stride = max_u64(SHORTEST_STRIDE, count / MOST_MARKS)};
    if (list->are_counts && shortens(plan))
        TRY_ALLOC(list->sums = pool_alloc(plan->owner, count / list->stride + 1, sizeof *list->sums));
    *between = true;
    for (uint64_t i = 0; *between && i < count; i++) {
        int64_t value;
        if (list->sums && i % list->stride == 0)
            list->sums[i / list->stride] = position;
        TRY(integer_reader_get(&reader, i, &value));
        if (!offsets->are_counts)
            position = value;
        else if (__builtin_add_overflow(position, value, &position))
            position = -1;
        if (groups_lie_apart(plan)) {
            *between = position == 0 || position == (int64_t)plan->shape.count[0];
            continue;
        }
        TRY(row_cursor_seek(&rows, position));
        *between = rows.end == position;
    }
    return STATUS_OK;
}

static status add_rewritten(sort_plan *plan, const row_offsets *offsets, other_offsets described) {
    const char *path = offsets_path(offsets);
    if (plan->row_width)
        return fail(STATUS_BAD_INPUT,
                    "--pad would leave %s without the uneven rows that it describes; name it with --leave%s",
                    offsets->dataset->place.path, plan_advise_only(plan));
    TRY(POOL_EXTEND(plan->owner, plan->other_offsets, plan->other_offsets_count));
    other_offsets *added = &plan->other_offsets[plan->other_offsets_count];
    *added = described;
    TRY(select_number(plan->input, path, &added->list));
    TRY(array_check_readable(plan->input, &added->list.data));
    plan->other_offsets_count++;
    return STATUS_OK;
}

/* A dataset that stays, but that these offsets may be for. */
static const node *find_other_user(const sort_plan *plan, const row_offsets *offsets) {
    const node_list nearby = offsets->target ? (node_list){0} : node_datasets_near(offsets->home);
    for (size_t i = 0; !offsets->declared && i < nearby.count; i++) {
        node *other = nearby.items[i];
        const offsets_list its = other->sides[0] == offsets->end && !plan_moves(plan, &other->place)
                                     ? offsets_of(other)
                                     : (offsets_list){0};
        for (size_t j = 0; j < its.count; j++)
            if (its.items[j] == offsets || (!its.items[j]->target && its.items[j]->home == offsets->home))
                return other;
    }
    return NULL;
}

static status refuse_crossing(sort_plan *plan, const row_offsets *offsets, const node *dataset) {
    const sort_spec *spec = &plan->spec;
    const bool could_name = plan_is_table(plan) && !plan->uneven && !spec->shuffle.given && !spec->concat &&
                            !plan_has_records(plan) && !plan_moves(plan, &offsets->dataset->place);
    const char *path = offsets_path(offsets), *option = offsets->are_counts ? "--counts" : "--offsets";
    const char *message =
        tree_format(plan->tree, "%s %s %s into rows, but the sort moves elements between those rows%s", path,
                    offsets->declared ? "cuts" : "seems to cut", dataset->place.path,
                    sparse_is_matrix(dataset->parent) ? ", which scrambles a sparse matrix" : "");
    const char *naming =
        could_name ? tree_format(plan->tree, "%s, or ", plan_option(plan, option, path)) : "";
    if (!shortens(plan) || plan_moves(plan, &offsets->dataset->place))
        return REFUSE_UNLESS_LEFT(plan, offsets->dataset, "%s; add %s", message, naming);
    return fail(STATUS_BAD_INPUT, "%s, so --top cannot rewrite it; add %s%s%s", message, naming,
                plan_option(plan, "--leave", offsets->dataset->place.path), plan_advise_only(plan));
}

static status check_offsets(sort_plan *plan, const row_offsets *offsets, const node *dataset) {
    const node *holder = offsets->dataset;
    /* They are rewritten for rows of their own, and fit the table only by chance. */
    if (records_move(plan, &holder->place) && !records_find(plan, &holder->place) &&
        (plan->spec.concat || plan->spec.carry_uneven.count > 0))
        return STATUS_OK;
    /* The offsets of a namesake that stays are right to stay too. */
    if (plan_cuts_by(plan, holder) || node_list_has(&plan->left, holder) ||
        (node_is_dataset(offsets->target) && !plan_moves(plan, &offsets->target->place)))
        return STATUS_OK;
    bool between = false;
    other_offsets described;
    const status read = cuts_between_rows(plan, offsets, &described, &between);
    if (read == STATUS_FAILED || read == STATUS_STOPPED)
        return read;
    if (read != STATUS_OK || !between || plan_moves(plan, &holder->place))
        return refuse_crossing(plan, offsets, dataset);
    if (!shortens(plan))
        return STATUS_OK;
    const node *user = find_other_user(plan, offsets);
    if (user)
        return fail(
            STATUS_BAD_INPUT,
            "%s may be the offsets of %s, which --top shortens, or of %s, which stays; name it with --leave "
            "if it stays too, or add --only",
            holder->place.path, dataset->place.path, user->place.path);
    return add_rewritten(plan, offsets, described);
}

/* Whether a list with an entry for each row holds exactly their starts, or exactly their lengths. */
static status compare_with_rows(const sort_plan *plan, const row_offsets *list, bool *starts, bool *lengths) {
    SCOPED_INTEGER_READER(reader);
    SCOPED_ROW_CURSOR(rows, plan);
    TRY(integer_reader_open(list->dataset, list->member, &reader));
    if (plan->survey.leading_zero)
        TRY(row_cursor_advance(&rows));
    *starts = *lengths = true;
    for (uint64_t i = 0; (*starts || *lengths) && i < plan->survey.rows; i++) {
        const int64_t start = rows.end;
        int64_t value;
        TRY(integer_reader_get(&reader, i, &value));
        TRY(row_cursor_advance(&rows));
        *starts &= value == start;
        *lengths &= value == rows.end - start;
    }
    return STATUS_OK;
}

/* Lengths may be a measurement in their own right, so they are not rewritten. */
static status check_row_list(sort_plan *plan, const row_offsets *list) {
    const char *path = offsets_path(list);
    bool starts = false, lengths = false;
    if ((plan->spec.counts && strcmp(path, plan->counts.path) == 0) ||
        !tree_note(plan->tree, compare_with_rows(plan, list, &starts, &lengths)))
        return STATUS_OK;
    if (starts && plan->survey.rows > 1 && !plan->row_width &&
        !(plan->spec.counts && plan_cuts_by(plan, list->dataset)))
        return add_rewritten(plan, list, (other_offsets){0});
    if (lengths || (starts && plan->survey.rows > 1))
        return REFUSE_UNLESS_LEFT(plan, list->dataset, "%s holds the rows' %s, which would be stale; add ",
                                  path, lengths ? "lengths" : "starts");
    return STATUS_OK;
}

static status check_row_lists(sort_plan *plan, node *group) {
    const node_list children = node_children(group);
    for (size_t i = 0; i < children.count; i++) {
        node *dataset = children.items[i];
        if (dataset->dims != 1 || dataset->sides[0] != plan->survey.rows ||
            plan_moves(plan, &dataset->place) || node_list_has(&plan->left, dataset) ||
            (offsets_in(dataset) && !dataset->member_count))
            continue;
        if (dataset->is_integer)
            TRY(check_row_list(plan, &(row_offsets){.dataset = dataset}));
        for (size_t m = 0; m < dataset->member_count; m++)
            if (dataset->members[m].type->is_integer)
                TRY(check_row_list(plan, &(row_offsets){.dataset = dataset, .member = &dataset->members[m]}));
    }
    return STATUS_OK;
}

static status check_column(sort_plan *plan, node *dataset, node_list *checked) {
    /* Columns without offsets of their own share all the others. */
    const offsets_list some = offsets_of(dataset);
    const bool is_new =
        some.count > 0 && (some.items[0]->target || !node_list_has(checked, some.items[0]->dataset));
    const offsets_list all = is_new ? offsets_all_of(dataset) : (offsets_list){0};
    for (size_t i = 0; i < all.count && (shortens(plan) || !plan_leaves_all(plan)); i++) {
        if (node_list_has(checked, all.items[i]->dataset))
            continue;
        node_list_add(checked, all.items[i]->dataset);
        TRY(check_offsets(plan, all.items[i], dataset));
    }
    const record_dataset *rewritten = records_find(plan, &dataset->place);
    const row_offsets *held =
        (rewritten && rewritten->starts_of) || records_have_offsets(plan, &dataset->place)
            ? NULL
            : offsets_in(dataset);
    held = held && held->are_counts && !held->declared ? NULL : held; /* what they count has been named */
    if (!held || (held->target && plan_moves(plan, &held->target->place)) ||
        (!held->declared && !held->target))
        return STATUS_OK;
    return REFUSE_UNLESS_LEFT(
        plan, dataset,
        "%s holds the %s of another dataset's rows, which would be wrong once it has moved; add ",
        offsets_path(held), held->are_counts ? "counts" : "offsets");
}

/* Uneven rows that move with their records get new offsets, but only in the one dataset that cuts them. */
static status check_level(sort_plan *plan, const record_dataset *moved, node_list *checked) {
    const offsets_list all = offsets_of(plan_find(plan, &moved->data.place));
    for (size_t i = 0; i < all.count; i++) {
        const node *holder = all.items[i]->dataset;
        /* Counts that move stay true, unless they tell of other rows. */
        if (node_list_has(checked, holder) || node_list_has(&plan->left, holder) ||
            (plan_moves(plan, &holder->place) &&
             (!all.items[i]->are_counts || moved->level->parent ||
              records_have_offsets(plan, &holder->place) || plan_leaves_all(plan) ||
              level_has_lengths(moved->level, holder))) ||
            (node_is_dataset(all.items[i]->target) && !plan_moves(plan, &all.items[i]->target->place)))
            continue;
        node_list_add(checked, all.items[i]->dataset);
        if (shortens(plan))
            return fail(STATUS_BAD_INPUT,
                        "--top cannot rewrite %s, which cuts %s into rows too; name it with --leave%s",
                        holder->place.path, moved->data.place.path, plan_advise_only(plan));
        TRY(REFUSE_UNLESS_LEFT(plan, holder, "%s cuts %s into rows too, and would be stale; add ",
                               holder->place.path, moved->data.place.path));
    }
    return STATUS_OK;
}

static status check_levels(sort_plan *plan) {
    const record_plan *records = plan->records;
    node_list checked = {0};
    for (size_t d = 0; d < records->dataset_count; d++)
        if (records->datasets[d]->level)
            TRY(check_level(plan, records->datasets[d], &checked));
    return STATUS_OK;
}

status plan_check_other_offsets(sort_plan *plan) {
    TRY(check_levels(plan));
    node_list checked = {0};
    /* Offsets cut the first axis. A joined column's length is no one file's. */
    for (const column *moved = plan->columns; plan->axis == 0 && moved < plan->columns + plan->column_count;
         moved++)
        if (!moved->internal && !moved->data.compute)
            TRY(check_column(plan, plan_find(plan, &moved->data.place), &checked));
    const node *key_node = plan_places(plan).key;
    if (key_node && plan->uneven && plan->spec.top && plan->survey.longest > plan->top) {
        const char *named = plan->spec.offsets ? plan->offsets.data.place.path : plan->counts.data.place.path;
        const node *list = named ? tree_find(plan->tree, named) : NULL;
        TRY(check_row_lists(plan, key_node->parent));
        if (list && list->parent != key_node->parent)
            TRY(check_row_lists(plan, list->parent));
    }
    return tree_status(plan->tree);
}
