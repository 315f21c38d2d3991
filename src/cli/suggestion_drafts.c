/* The options for sorting by a key so that all that belongs to it moves too. */
#include "cli/suggestion.h"

enum { MOST_CARRY_OPTIONS = 4, SHORTEST_ROW = 5, SHORTEST_WIDE_ROW = 128 };

typedef struct drafter {
    const key_candidate *key;
    const char *path;
    node_tree *tree;
    key_places places;
    draft *made;
} drafter;

static status add_option(drafter *state, const char *option, const char *value) {
    TRY(text_list_add(state->tree->file.owner, &state->made->options, option));
    return value ? text_list_add(state->tree->file.owner, &state->made->options, value) : STATUS_OK;
}

static status add_move(drafter *state, const char *option, const node *item) {
    TRY(text_list_add(state->tree->file.owner, &state->made->moves, option));
    return text_list_add(state->tree->file.owner, &state->made->moves, item->place.path);
}

static void add_once(node_list *list, node *item) {
    if (list->count <= MOST_CARRY_OPTIONS && !node_list_has(list, item))
        node_list_add(list, item);
}

static node_list neighbourhood(const node *dataset) {
    return node_datasets_near(dataset->parent->parent ? dataset->parent->parent : dataset->parent);
}

/* With no format to go by, a group that has a dataset of the key's own name is another table of the same
 * kind, as each event or each species may have. */
static bool is_another_table(const drafter *state, const node *dataset) {
    const node *key = state->key->dataset;
    if (formats_dimension(state->key->dataset, state->places.axis).exhaustive ||
        name_is_one_of(key->name, "x y z") || (key->parent->parent && node_is_within(dataset, key->parent)))
        return false;
    for (const node *group = dataset->parent; group && !node_is_within(key, group); group = group->parent)
        if (node_is_dataset(node_child(group, key->name)))
            return true;
    return false;
}

static node *carried_as(node *dataset) {
    if (node_says(dataset, "CLASS", "DIMENSION_SCALE"))
        return dataset; /* a group would leave it out */
    return formats_is_column(dataset->parent) ? dataset->parent->parent : dataset->parent;
}

static node *enclosing_group(node *group, const node *item) {
    while (!node_is_within(item, group))
        group = group->parent;
    return group;
}

/* --remap takes every integer below a group, so that serves only if all are positions. */
static status add_remaps(drafter *state, node_list remapped) {
    node *group = remapped.count > 1 ? remapped.items[0]->parent : NULL;
    for (size_t i = 0; group && i < remapped.count; i++)
        group = enclosing_group(group, remapped.items[i]);
    const node_list below = node_descendants(group);
    size_t integers = 0;
    for (size_t i = 0; i < below.count; i++)
        integers += below.items[i]->is_integer;
    if (group && integers == remapped.count)
        return add_move(state, "--remap", group);
    for (size_t i = 0; i < remapped.count; i++)
        TRY(add_move(state, "--remap", remapped.items[i]));
    return STATUS_OK;
}

/* Plain columns are named by their groups. Anything more takes --carry-all, which needs a table. */
static status add_moves(drafter *state, bool is_table, bool *possible) {
    node *key = state->key->dataset, *scope = key->parent;
    const belonging_list parts = belongings_below(&state->places, node_root(key));
    node_list carried = {0}, remapped = {0};
    bool plain = true;
    *possible = true;
    for (const belonging *part = parts.items; part && part < parts.items + parts.count; part++) {
        node *dataset = part->dataset;
        if (node_same(dataset, key) || is_another_table(state, dataset))
            continue;
        node_list_add(&state->made->covered, dataset);
        *possible &= !part->obstacle;
        if (part->holds_positions && !sparse_is_matrix(dataset->parent))
            node_list_add(&remapped, dataset);
        if (!part->axes && !part->offsets.count && !sparse_is_matrix(dataset->parent))
            continue;
        plain &= belonging_is_column(&state->places, part);
        scope = enclosing_group(scope, dataset);
        add_once(&carried, carried_as(dataset));
    }
    const bool names_groups = plain && carried.count <= MOST_CARRY_OPTIONS;
    *possible &= names_groups || is_table;
    if (!names_groups)
        TRY(add_move(state, "--carry-all", scope));
    for (size_t i = 0; names_groups && i < carried.count; i++)
        TRY(add_move(state, "--carry", carried.items[i]));
    return add_remaps(state, remapped);
}

/* Whether a dataset nearby has the sorted axis's length where no option would move it: the key may label that
 * dataset's columns, or that dataset the key's. A format that names its axes leaves no such doubt. */
static bool has_doubtful_neighbour(const drafter *state) {
    node *key = state->key->dataset;
    const uint64_t length = key->sides[state->places.axis];
    const node_list nearby =
        formats_dimension(key, state->places.axis).name ? (node_list){0} : neighbourhood(key);
    for (size_t i = 0; i < nearby.count; i++) {
        node *other = nearby.items[i];
        if (formats_role(other) == ROLE_PRIVATE || is_another_table(state, other) || offsets_in(other))
            continue;
        /* One of the two may hold the edges of the other's bins. */
        if (other->dims == 1 && ((other->is_float && other->sides[0] == length + 1) ||
                                 (key->is_float && key->dims == 1 && other->sides[0] + 1 == length)))
            return true;
        const int vector_axis = formats_holds_vectors(other) ? other->dims - 1 : -1;
        for (int axis = node_fits(other, key, key->dims) ? key->dims : 0; axis < other->dims; axis++)
            if (other->sides[axis] == length && axis != vector_axis &&
                (key->dims == 1 || other->dims <= key->dims))
                return true;
    }
    return false;
}

static status draft_sparse(drafter *state) {
    const node *indices = state->key->dataset;
    const node *data = node_sibling(indices, "data"), *offsets = node_sibling(indices, "indptr");
    if (!node_is_dataset(data) || !node_is_dataset(offsets))
        return STATUS_OK;
    TRY(add_move(state, "--carry", data));
    state->made->what = tree_format(
        state->tree, "puts the entries of the sparse matrix %s in order, which leaves its values as they are",
        indices->parent->place.path);
    return add_option(state, "--offsets", offsets->place.path);
}

static status draft_uneven(drafter *state) {
    const offsets_list all = offsets_of(state->key->dataset);
    const row_offsets *finest = all.items[0];
    for (size_t i = 1; i < all.count; i++)
        finest = all.items[i]->dataset->sides[0] > finest->dataset->sides[0] + 1 ? all.items[i] : finest;
    bool possible;
    TRY(add_moves(state, false, &possible));
    if (possible && !has_doubtful_neighbour(state))
        state->made->what = tree_format(state->tree, "sorts %s within each of the uneven rows of %s",
                                        state->path, offsets_path(finest));
    return add_option(state, finest->are_counts ? "--counts" : "--offsets", offsets_path(finest));
}

static status draft_table(drafter *state) {
    bool possible;
    TRY(add_moves(state, true, &possible));
    if (!possible || has_doubtful_neighbour(state))
        return STATUS_OK;
    const char *things = formats_dimension(state->key->dataset, 0).home
                             ? formats_dimension(state->key->dataset, 0).name
                             : "records";
    const text_list *options = &state->made->moves;
    const char *grouping = text_list_has(options, "--carry-all") || text_list_has(options, "--remap")
                               ? NULL
                               : suggestion_find_grouping(state->key);
    if (!grouping) {
        state->made->what = tree_format(state->tree, "sorts whole %s by %s", things, state->path);
        return STATUS_OK;
    }
    state->made->what = tree_format(state->tree, "sorts the %s that share a value of %s by %s", things,
                                    grouping, state->path);
    return add_option(state, "--group-by", grouping);
}

/* A row of the matrix may be a record's features: it then has a label, a mask or named columns. */
static bool may_hold_records(const drafter *state) {
    const node *key = state->key->dataset;
    for (size_t i = 0; i < key->attribute_count; i++)
        if (name_has_word(key->attributes[i].name, "column columns colnames fields features labels names"))
            return true;
    const node_list nearby = neighbourhood(key);
    for (size_t i = 0; i < nearby.count; i++) {
        node *other = nearby.items[i];
        if (other->dims < key->dims && node_fits(key, other, other->dims) &&
            formats_role(other) == ROLE_DATA && !key->scales && !is_another_table(state, other))
            return true;
    }
    return name_has_word(key->name, "features image images embedding embeddings");
}

static const node *find_time(const node *key, int *axis) {
    const node_list all = key->scales ? node_descendants(node_root(key)) : (node_list){0};
    for (size_t i = 0; i < all.count; i++)
        for (int at = 0; at < key->dims; at++)
            if (all.items[i]->place.address == key->scales[at] && key->sides[at] > 1 &&
                (name_has_word(all.items[i]->name, "time") ||
                 strstr(node_text(all.items[i], "units"), " since ")))
                return *axis = at, all.items[i];
    return NULL;
}

/* `words` ends with NULL. */
static status offer_summary(drafter *state, const char *what, const char *const *words) {
    state->made->summary = what;
    for (; *words; words++)
        TRY(text_list_add(state->tree->file.owner, &state->made->summary_options, *words));
    return STATUS_OK;
}

static status offer_top(drafter *state) {
    const char *path = state->path;
    const bool smallest = name_has_word(path, "distance distances dist cost costs loss error errors");
    return offer_summary(
        state,
        tree_format(state->tree, "keeps just the 10 %s of each row of %s, with their columns",
                    smallest ? "smallest" : "largest", path),
        (const char *[]){smallest ? "--key" : "--key-desc", path, "--top", "10", "--indices",
                         tree_format(state->tree, "%s_column", state->key->dataset->place.path), "--only",
                         NULL});
}

static status draft_matrix(drafter *state) {
    node *key = state->key->dataset;
    const bool is_matlab = matlab_wrote(key), is_list = is_matlab && key->sides[0] == 1;
    int axis = is_matlab && !is_list ? 0 : key->dims - 1;
    const node *time = find_time(key, &axis);
    state->places.axis = axis;
    if (time && !state->key->member)
        TRY(offer_summary(
            state, tree_format(state->tree, "takes quantiles of %s over time, in each cell", state->path),
            (const char *[]){"--key", state->path, "--axis", time->name, "--quantiles", "0.1,0.5,0.9",
                             "--only", NULL}));
    else if (key->dims == 2 && axis == 1 && key->sides[1] >= SHORTEST_WIDE_ROW && !state->key->member &&
             state->key->layout != LAYOUT_JETS && !node_find_attribute(key, "grid_mapping") &&
             !name_has_word(key->name, "features image images embedding embeddings"))
        TRY(offer_top(state));
    const bool is_known = time || state->key->layout == LAYOUT_JETS || state->key->member;
    /* Such an axis becomes `rank`, and the other variables keep it. */
    const bool has_scale = key->scales && key->scales[axis] != HADDR_UNDEF;
    bool possible;
    TRY(add_moves(state, false, &possible));
    if (has_scale && state->key->layout != LAYOUT_JETS)
        state->made->moves = (text_list){0};
    if (!possible || (!is_known && (key->sides[axis] < SHORTEST_ROW || may_hold_records(state))) ||
        has_doubtful_neighbour(state))
        return STATUS_OK;
    state->made->what =
        tree_format(state->tree, "sorts %s of %s%s",
                    time      ? "the time series in each cell"
                    : is_list ? "the elements"
                              : "each row",
                    state->path, is_matlab && !is_list ? ", as sort(A, 2) does in MATLAB" : "");
    return axis == key->dims - 1
               ? STATUS_OK
               : add_option(state, "--axis", time ? time->name : tree_format(state->tree, "%d", axis));
}

status suggestion_draft(const key_candidate *key, draft *made) {
    static status (*const drafters[])(drafter *) = {
        [LAYOUT_SPARSE] = draft_sparse,     [LAYOUT_UNEVEN] = draft_uneven, [LAYOUT_JETS] = draft_matrix,
        [LAYOUT_KEYED_TABLE] = draft_table, [LAYOUT_MATRIX] = draft_matrix, [LAYOUT_TABLE] = draft_table};
    node *dataset = key->dataset;
    drafter state = {key, suggestion_key_path(key), dataset->tree, {dataset, dataset->dims, 0}, made};
    *made = (draft){0};
    node_list_add(&made->covered, dataset);
    TRY(add_option(&state, key->descending ? "--key-desc" : "--key", state.path));
    TRY(drafters[key->layout](&state));
    return tree_status(state.tree);
}
