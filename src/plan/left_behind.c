/* What belongs to the key's places, but is neither moved nor left on purpose. */
#include "formats/integers.h"
#include "plan/neighbours.h"
#include "plan/records.h"

enum { POSITIONS_SAMPLED = 4096 };

/* Each kind has its own remedy. */
typedef enum forgotten_kind {
    FORGOTTEN_COLUMN,
    FORGOTTEN_UNEVEN,
    FORGOTTEN_OTHER_AXIS,
    FORGOTTEN_POSITIONS,
    FORGOTTEN_LIKELY_POSITIONS,
    FORGOTTEN_FIXED_POSITIONS,
    FORGOTTEN_REGIONS,
    FORGOTTEN_IMMOVABLE,
    FORGOTTEN_UNREADABLE,
    FORGOTTEN_KINDS
} forgotten_kind;

typedef struct search {
    sort_plan *plan;
    key_places places;
    node_list groups; /* where to look, at any depth; one within another is replaced by NULL */
    text_list names[FORGOTTEN_KINDS];
    const char *reason[FORGOTTEN_KINDS];    /* for the first name, where there is one */
    const node *outermost[FORGOTTEN_KINDS]; /* the nearest group that holds them all */
    bool is_error[FORGOTTEN_KINDS];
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
        add_group(state, places.key ? parts_home(&places) : NULL);
    }
    for (size_t i = 0; i < plan->spec.carry.count; i++) {
        node *named = tree_find(plan->tree, plan->spec.carry.items[i]);
        add_group(state, node_is_group(named)                        ? named
                         : named && formats_is_column(named->parent) ? named->parent
                                                                     : NULL);
    }
}

/* Where rows are uneven or get shorter, a reader can no longer even pair up what was forgotten. */
static bool is_error(const search *state, const node *dataset) {
    const sort_plan *plan = state->plan;
    for (size_t k = 0; (plan->uneven || plan->spec.top) && k < plan->key_count; k++) {
        const node *key_node = plan_find(plan, &plan->keys[k].value.data.place);
        if (key_node && key_node->parent == dataset->parent && node_fits(dataset, key_node, plan->shape.dims))
            return true;
    }
    const dimension sorted = formats_dimension(state->places.key, plan->axis);
    return plan->spec.top && plan_resizes_axis(plan) && sorted.home && sorted.exhaustive &&
           !dataset->unreadable;
}

static status note(search *state, forgotten_kind kind, const node *dataset, const char *reason) {
    if (!state->reason[kind] && reason)
        TRY_ALLOC(state->reason[kind] = pool_format(state->plan->owner, "%s", reason));
    const node **group = &state->outermost[kind];
    *group = *group ? *group : dataset->parent;
    while (!node_is_within(dataset, *group))
        *group = (*group)->parent;
    state->is_error[kind] |= kind != FORGOTTEN_LIKELY_POSITIONS && kind != FORGOTTEN_FIXED_POSITIONS &&
                             kind != FORGOTTEN_REGIONS && is_error(state, dataset);
    return text_list_add(state->plan->owner, &state->names[kind], dataset->place.path);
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
    trial.records = &(record_parts){0};
    trial.warnings = (text_list){0};
    array data;
    TRY(array_open(&view, &dataset->place, &data));
    return plan_add_carried(&trial, &data);
}

static status note_column(search *state, const node *dataset) {
    const status tried = try_to_carry(state->plan, dataset);
    if (tried == STATUS_OK)
        return note(state, FORGOTTEN_COLUMN, dataset, NULL);
    if (tried == STATUS_FAILED || tried == STATUS_STOPPED)
        return tried;
    *strchrnul(status_message(), ';') = '\0'; /* that message's own advice */
    return note(state, FORGOTTEN_IMMOVABLE, dataset, status_message());
}

static bool is_settled(const sort_plan *plan, const node *dataset) {
    return plan_moves(plan, &dataset->place) || plan_cuts_by(plan, dataset) ||
           plan_leaves(plan, dataset, NULL);
}

static status note_part(search *state, const record_part *part) {
    const node *dataset = part->dataset;
    /* Dimension scales have a warning of their own. */
    if (is_settled(state->plan, dataset) || node_says(dataset, "CLASS", "DIMENSION_SCALE"))
        return STATUS_OK;
    if (dataset->unreadable)
        return note(state, FORGOTTEN_UNREADABLE, dataset, dataset->unreadable);
    if (part->obstacle)
        return note(state, FORGOTTEN_IMMOVABLE, dataset,
                    tree_format(dataset->tree, "%s cannot move: %s", dataset->place.path, part->obstacle));
    if (part->offsets.count > 0)
        return note(state, FORGOTTEN_UNEVEN, dataset, NULL);
    if (part_is_column(&state->places, part))
        return note_column(state, dataset);
    return part->axes ? note(state, FORGOTTEN_OTHER_AXIS, dataset, NULL) : STATUS_OK;
}

static status sample_positions(const node *dataset, uint64_t length, bool *plausible) {
    SCOPED_INTEGER_READER(reader);
    TRY(integer_reader_open(dataset, NULL, &reader));
    int64_t highest = 0;
    *plausible = true;
    for (uint64_t i = 0; *plausible && i < min_u64(POSITIONS_SAMPLED, box_volume(&reader.data.extent)); i++) {
        int64_t value;
        TRY(integer_reader_get(&reader, i, &value));
        *plausible = value < 0 || (uint64_t)value < length;
        highest = value > highest ? value : highest;
    }
    *plausible &= highest > 0;
    return STATUS_OK;
}

/* By its name, its shape and its first values. A moved "index" is more likely to label the records. */
static bool looks_like_positions(const search *state, node *dataset) {
    static const char links[] =
        "parent parents mother mothers daughter daughters child children neighbor "
        "neighbors neighbour neighbours progenitor descendant connectivity faces triangles";
    static const char indices[] = "index indices indexes idx argmax argmin argsort";
    const sort_plan *plan = state->plan;
    const bool is_labelled = name_has_word(dataset->name, links) ||
                             (name_has_word(dataset->name, indices) && !plan_moves(plan, &dataset->place));
    if (!dataset->is_integer || !is_labelled || name_has_word(dataset->name, "id ids n num count") ||
        formats_role(dataset) == ROLE_PRIVATE || formats_positions(dataset).name || offsets_in(dataset))
        return false;
    for (int axis = 0, at = 0; axis < plan->shape.dims; axis++)
        if (axis != plan->axis && (at >= dataset->dims || dataset->sides[at++] != plan->shape.count[axis]))
            return false;
    bool plausible = false;
    return tree_note(plan->tree, sample_positions(dataset, plan->shape.count[plan->axis], &plausible)) &&
           plausible;
}

static bool is_remapped_or_left(const sort_plan *plan, const node *dataset) {
    const record_dataset *found = records_find(plan, &dataset->place);
    return (found && found->remapped_count > 0) || plan_leaves(plan, dataset, NULL);
}

static bool moves_address(const void *plan, haddr_t address) {
    return address != HADDR_UNDEF && plan_moves(plan, &(location){.link = "/", .address = address});
}

static status find_positions(search *state) {
    const sort_plan *plan = state->plan;
    node *key_node = state->places.key;
    const dimension sorted = formats_dimension(key_node, plan->axis);
    const node_list all = sorted.name ? node_descendants(node_root(key_node)) : (node_list){0};
    for (size_t i = 0; i < all.count; i++)
        if (dimension_same(sorted, formats_positions(all.items[i])) &&
            !is_remapped_or_left(plan, all.items[i]))
            TRY(note(state, FORGOTTEN_POSITIONS, all.items[i], NULL));
        else if (formats_points_into(all.items[i], sorted) && !plan_leaves(plan, all.items[i], NULL))
            TRY(note(state, FORGOTTEN_FIXED_POSITIONS, all.items[i], NULL));
    const node_list nearby =
        node_datasets_near(key_node->parent->parent ? key_node->parent->parent : key_node->parent);
    for (size_t i = 0; i < nearby.count; i++) {
        node *other = nearby.items[i];
        if (is_remapped_or_left(plan, other) || plan_cuts_by(plan, other) || other == key_node)
            continue;
        if (regions_select_in(other, moves_address, plan))
            TRY(note(state, FORGOTTEN_REGIONS, other, NULL));
        /* A format that names all its axes has told us already. */
        else if (!sorted.home && looks_like_positions(state, other))
            TRY(note(state, FORGOTTEN_LIKELY_POSITIONS, other, NULL));
    }
    return STATUS_OK;
}

static const char *describe(const search *state, forgotten_kind kind) {
    node_tree *tree = state->plan->tree;
    const bool one = state->names[kind].count == 1;
    const char *names = join_names(state->plan->owner, &state->names[kind]), *has = one ? "has" : "have";
    switch (kind) {
    case FORGOTTEN_COLUMN:
        return tree_format(tree, "%s %s the key's shape but will not move with it", names, has);
    case FORGOTTEN_UNEVEN:
        return tree_format(tree, "%s %s an uneven row for each %s, but will not move", names, has,
                           state->plan->uneven ? "of the key's elements" : "record");
    case FORGOTTEN_OTHER_AXIS:
        return tree_format(tree, "%s %s the sorted dimension on another axis, and will not move", names, has);
    case FORGOTTEN_POSITIONS:
    case FORGOTTEN_FIXED_POSITIONS:
        return tree_format(tree, "%s hold%s positions along the sorted axis, which will be stale", names,
                           one ? "s" : "");
    case FORGOTTEN_LIKELY_POSITIONS:
        return tree_format(tree, "%s may hold positions along the sorted axis, which would be stale", names);
    case FORGOTTEN_REGIONS:
        return tree_format(tree, "%s %s region references into what moves, which will be stale", names, has);
    case FORGOTTEN_IMMOVABLE:
        return tree_format(tree, "%s belong%s to the key's places, but will not move (%s)", names,
                           one ? "s" : "", state->reason[kind]);
    default:
        return tree_format(tree, "%s may belong to the key's places, but will not move (%s)", names,
                           state->reason[kind]);
    }
}

/* The option that takes the names themselves, if one would be accepted. */
static const char *own_option(const search *state, forgotten_kind kind) {
    const text_list *names = &state->names[kind];
    if (kind == FORGOTTEN_COLUMN)
        return "--carry or ";
    if (kind == FORGOTTEN_UNEVEN && plan_would_take(state->plan, ADVISE_CARRY_UNEVEN, names))
        return "--carry-uneven or ";
    if ((kind == FORGOTTEN_POSITIONS || kind == FORGOTTEN_LIKELY_POSITIONS) &&
        plan_would_take(state->plan, ADVISE_REMAP, names))
        return "--remap or ";
    return "";
}

static status report(const search *state, forgotten_kind kind) {
    sort_plan *plan = state->plan;
    const bool is_scattered = kind == FORGOTTEN_COLUMN && state->outermost[kind] != state->places.key->parent;
    const char *all = is_scattered || kind == FORGOTTEN_UNEVEN || kind == FORGOTTEN_OTHER_AXIS ||
                              kind == FORGOTTEN_POSITIONS
                          ? plan_advise_carry_all(plan, state->outermost[kind])
                          : NULL;
    const char *message = tree_format(plan->tree, "%s; name %s with %s--leave%s%s", describe(state, kind),
                                      state->names[kind].count == 1 ? "it" : "them", own_option(state, kind),
                                      all ? ", or add " : "", all ? all : "");
    const char *only = state->is_error[kind] ? plan_advise_only(plan) : "";
    TRY(tree_status(plan->tree));
    return state->is_error[kind] ? fail(STATUS_BAD_INPUT, "%s%s", message, only)
                                 : plan_warn_of_breaking(plan, "%s", message);
}

status plan_check_left_behind(sort_plan *plan) {
    search state = {.plan = plan, .places = plan_places(plan)};
    TRY(tree_status(plan->tree));
    choose_groups(&state);
    for (size_t g = 0; g < state.groups.count; g++) {
        const part_list parts =
            state.groups.items[g] ? parts_below(&state.places, state.groups.items[g]) : (part_list){0};
        for (size_t i = 0; i < parts.count; i++)
            TRY(note_part(&state, &parts.items[i]));
    }
    TRY(find_positions(&state));
    TRY(tree_status(plan->tree));
    for (forgotten_kind kind = 0; kind < FORGOTTEN_KINDS; kind++)
        if (state.names[kind].count > 0)
            TRY(report(&state, kind));
    return STATUS_OK;
}
