/* Refuses a sort that would leave behind what may belong to the key's places, or may point at them. What a
 * format declares has moved by now, so these are guesses, and things that no option can move. */
#include "plan/moves/guesses.h"
#include "plan/moves/records.h"

/* Each kind has its own remedy. */
typedef enum forgotten_kind {
    FORGOTTEN_COLUMN,
    FORGOTTEN_UNEVEN,
    FORGOTTEN_LATER_AXIS,
    FORGOTTEN_POSITIONS,
    FORGOTTEN_STARTED_ROWS,
    FORGOTTEN_FIXED,
    FORGOTTEN_KINDS
} forgotten_kind;

typedef struct forgotten {
    node_list items;
    text_list names;    /* of those, or of their members */
    const char *reason; /* for the first, where there is one */
    node *around;       /* the nearest group that holds them all */
} forgotten;

typedef struct search {
    sort_plan *plan;
    key_places places;
    node_list groups; /* the key's table and the carried groups; one within another is replaced by NULL */
    forgotten found[FORGOTTEN_KINDS];
} search;

static void add_group(search *state, node *group) {
    for (size_t i = 0; group && i < state->groups.count; i++)
        if (node_is_within(group, state->groups.items[i]))
            return;
    for (size_t i = 0; group && i < state->groups.count; i++)
        if (node_is_within(state->groups.items[i], group))
            state->groups.items[i] = NULL;
    node_list_add(&state->groups, group);
}

static void choose_groups(search *state) {
    const sort_plan *plan = state->plan;
    for (size_t k = 0; k < plan->key_count; k++) {
        key_places places = state->places;
        places.key = plan_find(plan, &plan->keys[k].value.data.place);
        add_group(state, places.key ? belongings_home(&places) : NULL);
    }
    for (size_t i = 0; i < plan->spec.carry.count; i++) {
        node *named = tree_find(plan->tree, plan->spec.carry.items[i]);
        add_group(state, node_is_group(named)                        ? named
                         : named && formats_is_column(named->parent) ? named->parent
                                                                     : NULL);
    }
}

static status note_as(search *state, forgotten_kind kind, node *item, const char *name, const char *reason) {
    forgotten *found = &state->found[kind];
    if (plan_leaves(state->plan, item, NULL))
        return STATUS_OK;
    if (!found->reason && reason)
        TRY_ALLOC(found->reason = pool_format(state->plan->owner, "%s", reason));
    found->around = found->around ? found->around : item->parent;
    while (!node_is_within(item, found->around))
        found->around = found->around->parent;
    node_list_add(&found->items, item);
    return text_list_add(state->plan->owner, &found->names, name);
}

static status note(search *state, forgotten_kind kind, node *item, const char *reason) {
    return note_as(state, kind, item, item->place.path, reason);
}

/* Advice to carry a dataset is only given once that has been tried. */
static status try_to_carry(const sort_plan *plan, const node *dataset) {
    SCOPED_POOL(scope);
    input view = input_view(plan->input, &scope);
    view.behind = (text_list){0};
    sort_plan trial = *plan;
    trial.owner = &scope;
    trial.input = &view;
    trial.column_count = 0;
    trial.records = &(record_plan){0};
    trial.warnings = (text_list){0};
    array data;
    TRY(array_open(&view, &dataset->place, &data));
    return plan_add_carried(&trial, &data);
}

static status note_column(search *state, node *dataset) {
    const status tried = try_to_carry(state->plan, dataset);
    if (tried == STATUS_OK)
        return note(state, FORGOTTEN_COLUMN, dataset, NULL);
    if (tried == STATUS_FAILED || tried == STATUS_STOPPED)
        return tried;
    *strchrnul(status_message(), ';') = '\0'; /* that message's own advice */
    return note(state, FORGOTTEN_FIXED, dataset, status_message());
}

static bool is_settled(const sort_plan *plan, const node *dataset) {
    return plan_moves(plan, &dataset->place) || plan_cuts_by(plan, dataset) ||
           plan_leaves(plan, dataset, NULL);
}

static status note_part(search *state, const belonging *part) {
    node *dataset = part->dataset;
    /* A dimension scale describes only what it is attached to. */
    if (is_settled(state->plan, dataset) || node_says(dataset, "CLASS", "DIMENSION_SCALE"))
        return STATUS_OK;
    if (part->obstacle)
        return note(state, FORGOTTEN_FIXED, dataset, part->obstacle);
    if (part->offsets.count > 0)
        return note(state, FORGOTTEN_UNEVEN, dataset, NULL);
    if (belonging_is_column(&state->places, part))
        return note_column(state, dataset);
    return part->axes ? note(state, FORGOTTEN_LATER_AXIS, dataset, NULL) : STATUS_OK;
}

static bool is_in_groups(const node_list *groups, const node *item) {
    for (size_t g = 0; g < groups->count; g++)
        if (node_is_within(item, groups->items[g]))
            return true;
    return false;
}

/* A table of no known format may have columns anywhere in the file, but a short length is shared by chance.
 */
static status find_far_columns(search *state) {
    enum { TELLING_LENGTH = 1000 };
    const key_places *places = &state->places;
    if (!plan_is_table(state->plan) || places->key->sides[0] < TELLING_LENGTH ||
        formats_dimension(places->key, 0).exhaustive)
        return STATUS_OK;
    const node_list all = node_descendants(node_root(places->key));
    for (size_t i = 0; i < all.count; i++) {
        node *dataset = all.items[i];
        if (node_fits(dataset, places->key, 1) && !is_in_groups(&state->groups, dataset) &&
            formats_role(dataset) != ROLE_FIXED && !guess_other_table(places->key, dataset))
            TRY(note_part(state, &(belonging){.dataset = dataset, .axes = belonging_axes(places, dataset)}));
    }
    return STATUS_OK;
}

static status find_parts(search *state) {
    for (size_t g = 0; g < state->groups.count; g++) {
        const belonging_list parts = state->groups.items[g]
                                         ? belongings_below(&state->places, state->groups.items[g])
                                         : (belonging_list){0};
        for (size_t i = 0; i < parts.count; i++)
            TRY(note_part(state, &parts.items[i]));
    }
    return find_far_columns(state);
}

static node_list find_all(const sort_plan *plan, const text_list *paths) {
    node_list found = {0};
    for (size_t i = 0; i < paths->count; i++)
        node_list_add(&found, tree_find(plan->tree, paths->items[i]));
    return found;
}

/* Axes of the table's length that no format explains. A dataset that --carry names moves as the user said. */
static status find_likely_axes(search *state) {
    const sort_plan *plan = state->plan;
    const node_list named = find_all(plan, &plan->spec.carry);
    node_list groups = find_all(plan, &plan->spec.carry_all);
    node *root = node_root(state->places.key);
    node_list_add(&groups, plan->file_is_table ? root : formats_dimension(state->places.key, 0).home);
    const node_list all = node_descendants(plan_is_table(plan) ? root : NULL);
    for (size_t i = 0; i < all.count; i++) {
        node *dataset = all.items[i];
        const uint32_t axes = belonging_likely_axes(&state->places, dataset);
        const record_dataset *moved = axes ? records_find(plan, &dataset->place) : NULL;
        if (!axes || node_list_has(&named, dataset) || (moved && moved->level) || plan_cuts_by(plan, dataset))
            continue;
        const bool moves = plan_moves(plan, &dataset->place);
        /* Its later axes are alike in all inputs, so they have this one's length by chance. */
        if (plan->input->lengths_differ && (moves || formats_dimension(dataset, 0).name))
            continue;
        if (moves ? axes > 1 : !plan->spec.only && is_in_groups(&groups, dataset))
            TRY(note(state, axes == 1 ? FORGOTTEN_COLUMN : FORGOTTEN_LATER_AXIS, dataset, NULL));
    }
    return STATUS_OK;
}

static status find_dependents(search *state, node *anchor) {
    const dimension sorted = formats_dimension(anchor, state->plan->axis);
    const node_list all = node_descendants(sorted.name ? node_root(anchor) : NULL);
    for (size_t i = 0; i < all.count; i++) {
        const char *reason = formats_depends_on(all.items[i], sorted);
        if (reason)
            TRY(note(state, FORGOTTEN_FIXED, all.items[i], reason));
        if (!dimension_same(sorted, formats_positions(all.items[i])))
            continue;
        const record_dataset *changed = records_find(state->plan, &all.items[i]->place);
        if (!(changed && changed->remapped_count) && !plan_leaves_target(state->plan, all.items[i], NULL))
            TRY(note(state, FORGOTTEN_POSITIONS, all.items[i], NULL));
    }
    return STATUS_OK;
}

static bool moves_address(const void *plan, haddr_t address) {
    return address != HADDR_UNDEF && plan_moves(plan, &(location){.link = "/", .address = address});
}

static status find_positions(search *state) {
    const sort_plan *plan = state->plan;
    node *group = state->places.key->parent, *home = formats_dimension(state->places.key, plan->axis).home;
    const node_list nearby = node_datasets_near(home ? home : group->parent ? group->parent : group);
    for (size_t i = 0; i < nearby.count; i++) {
        node *other = nearby.items[i];
        if (plan_leaves(plan, other, NULL) || plan_cuts_by(plan, other))
            continue;
        const char *positions = guess_positions(plan, other);
        node *rows = plan_moves(plan, &other->place) ? guess_started_rows(plan, other) : NULL;
        if (positions)
            TRY(note_as(state, FORGOTTEN_POSITIONS, other, positions, NULL));
        if (rows)
            TRY(note(state, FORGOTTEN_STARTED_ROWS, rows, other->place.path));
    }
    const node_list all = node_descendants(node_root(group));
    for (size_t i = 0; i < all.count; i++)
        if (regions_select_in(all.items[i], moves_address, plan))
            TRY(note(state, FORGOTTEN_FIXED, all.items[i], "its region references may lead into what moves"));
    return STATUS_OK;
}

static const char *describe(const search *state, forgotten_kind kind) {
    node_tree *tree = state->plan->tree;
    const forgotten *found = &state->found[kind];
    const char *names = join_names(state->plan->owner, &found->names);
    const char *has = found->names.count == 1 ? "has" : "have";
    switch (kind) {
    case FORGOTTEN_COLUMN:
        return tree_format(tree, "%s %s the key's shape but would not move with it", names, has);
    case FORGOTTEN_UNEVEN:
        return tree_format(tree, "%s %s an uneven row for each %s, but would not move", names, has,
                           state->plan->uneven ? "of the key's elements" : "record");
    case FORGOTTEN_LATER_AXIS:
        return tree_format(tree, "%s may have the records along a later axis, which would keep its order",
                           names);
    case FORGOTTEN_POSITIONS:
        return tree_format(tree, "%s may hold positions along the sorted axis, which would be stale", names);
    case FORGOTTEN_STARTED_ROWS:
        return tree_format(tree,
                           "%s may have a row for each record, starting where %s says, and cannot follow",
                           names, found->reason);
    default:
        return tree_format(tree, "%s would no longer fit the key's places (%s)", names, found->reason);
    }
}

enum { MOST_ADVISED = 8 };

/* The option once for each of the first few. */
static const char *for_each(const sort_plan *plan, const char *option, const text_list *paths) {
    const char *joined = "";
    for (size_t i = 0; i < paths->count && i < MOST_ADVISED; i++)
        joined = tree_format(plan->tree, "%s%s%s", joined, i ? " " : "",
                             plan_option(plan, option, paths->items[i]));
    return paths->count > MOST_ADVISED ? tree_format(plan->tree, "%s and so on", joined) : joined;
}

/* The options that move them, if they would be accepted; else NULL. */
static const char *advise_moving(const search *state, forgotten_kind kind) {
    const sort_plan *plan = state->plan;
    const forgotten *found = &state->found[kind];
    const text_list *names = &found->names;
    const char *all = kind == FORGOTTEN_UNEVEN || (kind == FORGOTTEN_COLUMN && names->count > 2)
                          ? plan_advise_carry_all(plan, found->around)
                          : NULL;
    if (all || kind > FORGOTTEN_POSITIONS)
        return all;
    static const struct {
        advised_option option;
        const char *name;
    } own[] = {[FORGOTTEN_COLUMN] = {ADVISE_CARRY, "--carry"},
               [FORGOTTEN_UNEVEN] = {ADVISE_CARRY_UNEVEN, "--carry-uneven"},
               [FORGOTTEN_LATER_AXIS] = {ADVISE_CARRY, "--carry"},
               [FORGOTTEN_POSITIONS] = {ADVISE_REMAP, "--remap"}};
    return kind == FORGOTTEN_COLUMN || plan_would_take(plan, own[kind].option, names)
               ? for_each(plan, own[kind].name, names)
               : NULL;
}

static const char *advise_leaving(const search *state, forgotten_kind kind) {
    const sort_plan *plan = state->plan;
    const forgotten *found = &state->found[kind];
    text_list left = {0}, carried = {0};
    for (size_t i = 0; i < found->items.count; i++) {
        const location *place = &found->items.items[i]->place;
        tree_note(plan->tree, text_list_add(plan->owner, &left, place->path));
        /* On a tie it still moves, with its values as they are. */
        if (kind == FORGOTTEN_POSITIONS && plan_moves(plan, place))
            tree_note(plan->tree, text_list_add(plan->owner, &carried, place->path));
    }
    /* A group would also hold back what moves by itself, and / would end all these checks. */
    if (left.count > (found->around->parent ? 2 : MOST_ADVISED) && !plan->moves_unnamed &&
        kind == FORGOTTEN_COLUMN)
        return plan_option(plan, "--leave", found->around->place.path);
    return tree_format(plan->tree, "%s%s%s", for_each(plan, "--carry", &carried), carried.count ? " " : "",
                       for_each(plan, "--leave", &left));
}

static status report(const search *state) {
    sort_plan *plan = state->plan;
    const char *message = "";
    for (forgotten_kind kind = 0; kind < FORGOTTEN_KINDS; kind++) {
        if (state->found[kind].names.count == 0)
            continue;
        const char *moving = advise_moving(state, kind);
        message = tree_format(plan->tree, "%s%s%s; add %s%s%s if that is meant", message,
                              *message ? ". " : "", describe(state, kind), moving ? moving : "",
                              moving ? ", or " : "", advise_leaving(state, kind));
    }
    const char *only = *message && !plan->spec.only ? plan_advise_only(plan) : "";
    TRY(tree_status(plan->tree));
    return *message ? fail(STATUS_BAD_INPUT, "%s%s", message, only) : STATUS_OK;
}

status plan_check_left_behind(sort_plan *plan) {
    search state = {.plan = plan, .places = plan_places(plan)};
    TRY(tree_status(plan->tree));
    if (plan_leaves_all(plan))
        return STATUS_OK;
    TRY(find_likely_axes(&state));
    if (plan->spec.only)
        return report(&state);
    choose_groups(&state);
    TRY(find_parts(&state));
    const node_list anchors = plan_anchors(plan);
    for (size_t a = 0; a < anchors.count; a++)
        TRY(find_dependents(&state, anchors.items[a]));
    TRY(find_positions(&state));
    return report(&state);
}
