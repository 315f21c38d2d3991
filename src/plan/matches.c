#include "plan/matches.h"

#include "formats/integers.h"
#include "hdf5/dimension.h"
#include "plan/keys/expression.h"
#include "plan/plan.h"

bool spec_may_match(const sort_spec *spec) {
    for (size_t k = 0; !spec->older && !spec->is_match && k < spec->keys.count; k++)
        if (strchr(spec->keys.paths[k], '*'))
            return true;
    return false;
}

/* Each star takes the next text, and those beyond the last begin again. NULL stays NULL. */
static status fill_stars(pool *owner, const text_list *stars, const char **text) {
    const char *rest = *text, *done = "";
    if (!rest || !strchr(rest, '*'))
        return STATUS_OK;
    for (size_t n = 0; strchr(rest, '*'); rest = strchr(rest, '*') + 1)
        TRY_ALLOC(done = pool_format(owner, "%s%.*s%s", done, (int)strcspn(rest, "*"), rest,
                                     stars->items[n++ % stars->count]));
    TRY_ALLOC(*text = pool_format(owner, "%s%s", done, rest));
    return STATUS_OK;
}

/* Every star but the last takes as little as it can. */
static bool match_name(node_tree *tree, const char *pattern, const char *name, text_list *stars) {
    size_t length = strcspn(pattern, "*");
    if (strncmp(pattern, name, length) != 0)
        return false;
    for (name += length, pattern += length; *pattern; pattern += length) {
        length = strcspn(++pattern, "*");
        const char *found = pattern[length]                 ? memmem(name, strlen(name), pattern, length)
                            : name_ends_with(name, pattern) ? name + strlen(name) - length
                                                            : NULL;
        if (!found || !tree_note(tree, text_list_add(tree->file.owner, stars,
                                                     tree_format(tree, "%.*s", (int)(found - name), name))))
            return false;
        name = found + length;
    }
    return true;
}

typedef struct candidate {
    key_match match;
    node *root;
    selection value;
} candidate;

typedef struct search {
    const sort_spec *spec;
    node_tree *tree;
    pool *scope;
    const char *pattern;
    candidate *candidates;
    size_t count;
    node_list describing; /* what attributes name as coordinates, bounds or grid mappings */
    const node *summed;   /* the last list of offsets or counts, and its number of elements */
    uint64_t elements;
} search;

/* What the path leads to, if that is a number. A nullable column is a group. */
static status add_candidate(search *state, node *root, text_list stars) {
    candidate added = {{.path = state->pattern, .root = root ? root->place.path : NULL}, root, {0}};
    for (size_t i = 0; i < stars.count; i++)
        TRY(text_list_add(state->scope, &added.match.stars, stars.items[i]));
    TRY(fill_stars(state->scope, &stars, &added.match.path));
    node *named = tree_find(state->tree, added.match.path);
    const node *values =
        node_is_group(named) && formats_is_column(named) ? node_child(named, "values") : named;
    if (named && !(values && values->is_number))
        return STATUS_OK;
    const status outcome =
        select_value(&state->tree->file, named ? values->place.path : added.match.path, &added.value);
    if (outcome != STATUS_OK)
        return outcome == STATUS_BAD_INPUT ? STATUS_OK : outcome;
    added.value.format = added.value.type->number;
    if (!added.value.type->is_number && added.value.type->class != TYPE_ARRAY)
        return STATUS_OK;
    for (size_t i = 0; i < state->count; i++) /* another link to it */
        if (location_same(&state->candidates[i].value.data.place, &added.value.data.place) &&
            state->candidates[i].value.offset == added.value.offset)
            return STATUS_OK;
    TRY(POOL_EXTEND(state->scope, state->candidates, state->count));
    state->candidates[state->count++] = added;
    return STATUS_OK;
}

/* `rest` is the pattern below the object, from a slash on. A last name may end with a component. */
static status walk(search *state, node *object, const char *rest, node *root, text_list stars) {
    if (!strchr(rest, '*'))
        return add_candidate(state, root, stars);
    const char *end = strchrnul(++rest, '/'), *bracket = strrchr(rest, '[');
    if (!*end && bracket && strcmp(bracket + 1 + strspn(bracket + 1, "0123456789"), "]") == 0)
        end = bracket;
    const char *name = tree_format(state->tree, "%.*s", (int)(end - rest), rest);
    if (!strchr(name, '*'))
        return node_child(object, name) ? walk(state, node_child(object, name), end, root, stars) : STATUS_OK;
    const node_list children = node_is_group(object) ? node_children(object) : (node_list){0};
    for (size_t i = 0; object && i < children.count + object->member_count; i++) {
        node *child = i < children.count ? children.items[i] : NULL;
        text_list more = {0};
        for (size_t s = 0; s < stars.count; s++)
            TRY(text_list_add(state->scope, &more, stars.items[s]));
        TRY(stop_check());
        if (match_name(state->tree, name, child ? child->name : object->members[i].name, &more) &&
            (child || !strchr(end, '*')))
            TRY(walk(state, child, end, child, more));
    }
    return STATUS_OK;
}

/* The dataset that an option's path or expression reads first; NULL if there is none. */
static status find_named(search *state, const candidate *found, const char *path, node **named) {
    expression parsed;
    array data;
    const char *member;
    TRY(fill_stars(state->scope, &found->match.stars, &path));
    TRY(expression_parse(&state->tree->file, path, &parsed));
    path = expression_first_path(&parsed);
    *named = tree_find(state->tree, path);
    if (node_is_group(*named))
        *named = node_child(*named, node_child(*named, "codes") ? "codes" : "values");
    if (*named)
        return STATUS_OK;
    TRY(select_dataset(&state->tree->file, path, &data, &member));
    *named = tree_find(state->tree, data.place.path);
    return STATUS_OK;
}

static status count_elements(search *state, node *list) {
    SCOPED_INTEGER_READER(reader);
    if (list == state->summed)
        return STATUS_OK;
    state->summed = list;
    state->elements = 0;
    TRY(integer_reader_open(list, NULL, &reader));
    for (uint64_t n = state->spec->counts ? 0 : list->sides[0] - 1; n < list->sides[0]; n++) {
        int64_t value;
        TRY(integer_reader_get(&reader, n, &value));
        state->elements += value > 0 ? (uint64_t)value : 0;
    }
    return STATUS_OK;
}

/* Whether it has the elements that --offsets or --counts cut into rows. */
static status has_elements(search *state, const candidate *found, node *dataset, bool *has_them) {
    node *list;
    TRY(find_named(state, found, state->spec->offsets ? state->spec->offsets : state->spec->counts, &list));
    const dimension cut = formats_offsets(list).elements;
    *has_them = found->value.dims == 1 && !node_same(list, dataset);
    if (cut.name) {
        *has_them &= dimension_same(cut, formats_dimension(dataset, 0));
    } else if (*has_them && list->is_integer && list->dims == 1) {
        TRY(count_elements(state, list));
        *has_them = dataset->sides[0] == state->elements;
    }
    return STATUS_OK;
}

/* Whether it runs along the first column of --group-by, and is none of those columns itself. */
static status has_groups(search *state, const candidate *found, node *dataset, bool *has_them) {
    const text_list *columns = &state->spec->group_by;
    *has_them = false;
    node *by = NULL;
    for (size_t g = columns->count; g-- > 0;) {
        const char *path = normal_path(state->scope, columns->items[g]);
        TRY_ALLOC(path);
        TRY(find_named(state, found, columns->items[g], &by));
        if (node_same(by, dataset) && (!dataset->member_count || strcmp(path, found->match.path) == 0))
            return STATUS_OK;
    }
    const dimension along = formats_dimension(by, 0);
    for (int axis = 0; by && by->dims > 0 && axis < found->value.dims; axis++) {
        const dimension own = formats_dimension(dataset, axis);
        *has_them |=
            own.exhaustive && along.name ? dimension_same(own, along) : dataset->sides[axis] == by->sides[0];
    }
    return STATUS_OK;
}

static status has_sorted_axis(search *state, const candidate *found, node *dataset, bool *has_it) {
    const sort_spec *spec = state->spec;
    const int dims = found->value.dims;
    *has_it = spec->stack || (spec->axis_name ? false : spec->axis >= -dims && spec->axis < dims);
    for (int axis = 0; spec->axis_name && axis < dims; axis++) {
        text_list names;
        TRY(dimension_names(state->scope, &found->value.data, axis, &names));
        *has_it |= text_list_has(&names, spec->axis_name) ||
                   text_list_has(&names, tree_format(state->tree, "/%s", spec->axis_name));
    }
    if (*has_it && (spec->offsets || spec->counts))
        return has_elements(state, found, dataset, has_it);
    return *has_it && spec->group_by.count && !spec->stack ? has_groups(state, found, dataset, has_it)
                                                           : STATUS_OK;
}

static void find_describing(search *state) {
    static const char *const attributes[] = {"coordinates", "bounds", "climatology", "grid_mapping"};
    node *root = tree_find(state->tree, "/");
    const node_list all = node_descendants(root);
    for (size_t i = 0; i < all.count; i++)
        for (size_t a = 0; a < sizeof attributes / sizeof *attributes; a++)
            netcdf_find_named(all.items[i], attributes[a], &state->describing);
}

/* xarray lists in a group the coordinates that no variable names. */
static bool describes_others(const search *state, node *dataset) {
    const object_role role = formats_role(dataset);
    return role == ROLE_COORDINATE || role == ROLE_PRIVATE || node_list_has(&state->describing, dataset) ||
           node_find_attribute(dataset, "grid_mapping_name") ||
           strstr(tree_format(state->tree, " %s ", node_text(dataset->parent, "coordinates")),
                  tree_format(state->tree, " %s ", dataset->name));
}

/* Under --leave /, a match is still named. */
static bool is_left(const search *state, const node *dataset) {
    for (size_t i = 0; i < state->spec->leave.count; i++) {
        const node *left = tree_find(state->tree, state->spec->leave.items[i]);
        if (left && left->parent && node_is_within(dataset, left))
            return true;
    }
    return false;
}

static bool has_pattern_stamp(node *object) {
    const node_list below = node_descendants(object);
    bool found = strchr(node_text(object, STAMP_ATTRIBUTE), '*');
    for (size_t i = 0; i < below.count; i++)
        found |= strchr(node_text(below.items[i], STAMP_ATTRIBUTE), '*') != NULL;
    return found;
}

/* Each match's result has the `rowsort` attribute. Ranks stand beside their key. */
static status was_sorted(search *state, const candidate *found, bool *was) {
    const char *ranks = state->spec->write_ranks;
    TRY(fill_stars(state->scope, &found->match.stars, &ranks));
    *was = has_pattern_stamp(ranks         ? tree_find(state->tree, ranks)
                             : found->root ? found->root
                                           : tree_find(state->tree, found->value.data.place.path));
    return STATUS_OK;
}

static status keep_match(const key_match *match, match_list *found) {
    for (size_t i = 0; i < found->count; i++)
        if (strcmp(found->items[i].path, match->path) == 0)
            return STATUS_OK;
    if (found->count == MOST_MATCHES)
        return fail(STATUS_BAD_INPUT,
                    "the limit is %d matches of --key, and %s is one more; sort them in several runs",
                    MOST_MATCHES, match->path);
    TRY(POOL_EXTEND(found->owner, found->items, found->count));
    key_match *kept = &found->items[found->count++];
    *kept = (key_match){0};
    TRY_ALLOC(kept->path = pool_format(found->owner, "%s", match->path));
    if (match->root)
        TRY_ALLOC(kept->root = pool_format(found->owner, "%s", match->root));
    for (size_t i = 0; i < match->stars.count; i++)
        TRY(text_list_add(found->owner, &kept->stars,
                          pool_format(found->owner, "%s", match->stars.items[i])));
    return STATUS_OK;
}

static status choose(search *state, bool is_result, match_list *found) {
    const bool by_stamps = is_result && has_pattern_stamp(tree_find(state->tree, "/"));
    find_describing(state);
    for (size_t i = 0; i < state->count; i++) {
        const candidate *next = &state->candidates[i];
        node *dataset = node_resolved(tree_find(state->tree, next->value.data.place.path));
        bool is_wanted = dataset && !describes_others(state, dataset) && !is_left(state, dataset);
        if (is_wanted)
            TRY(by_stamps ? was_sorted(state, next, &is_wanted)
                          : has_sorted_axis(state, next, dataset, &is_wanted));
        if (is_wanted)
            TRY(keep_match(&next->match, found));
    }
    return STATUS_OK;
}

/* The first path with a star that is not a name in the file, or NULL. */
static status find_pattern(input *file, const expression *parsed, const char **pattern) {
    for (size_t a = 0; !*pattern && a < parsed->argument_count; a++)
        TRY(find_pattern(file, &parsed->arguments[a], pattern));
    bool is_literal = parsed->function || !strchr(parsed->text, '*');
    if (!is_literal)
        TRY(expression_is_path(file, parsed->text, &is_literal));
    if (!is_literal)
        TRY_ALLOC(*pattern = normal_path(file->owner, parsed->text));
    return STATUS_OK;
}

status matches_find(const sort_spec *spec, const input *file, bool is_result, match_list *found) {
    H5_LOCKED;
    SCOPED_POOL(scope);
    input view = input_view(file, &scope);
    search state = {.spec = spec, .scope = &scope};
    for (size_t k = 0; !state.pattern && k < spec->keys.count; k++) {
        expression parsed;
        TRY(expression_parse(&view, spec->keys.paths[k], &parsed));
        TRY(find_pattern(&view, &parsed, &state.pattern));
    }
    found->is_literal |= !state.pattern;
    if (!state.pattern)
        return STATUS_OK;
    if (spec->keys.count > 1)
        return fail(STATUS_BAD_INPUT,
                    "the * of %s does not go with a second --key: each match is sorted by itself",
                    state.pattern);
    TRY(tree_open(&view, &state.tree));
    status outcome = walk(&state, tree_find(state.tree, "/"), state.pattern, NULL, (text_list){0});
    if (outcome == STATUS_OK)
        outcome = choose(&state, is_result, found);
    return tree_settle(state.tree, outcome);
}

status matches_keep_shared(const input *file, match_list *found) {
    H5_LOCKED;
    SCOPED_POOL(scope);
    input view = input_view(file, &scope);
    node_tree *tree;
    size_t kept = 0;
    TRY(tree_open(&view, &tree));
    for (size_t m = 0; m < found->count; m++) {
        const char *path = found->items[m].path, *group = path_folder(&scope, path);
        selection value;
        TRY_ALLOC(group);
        /* A file without the group counts as empty. */
        const status outcome =
            tree_find(tree, path) || !tree_find(tree, group) ? STATUS_OK : select_value(&view, path, &value);
        if (outcome == STATUS_BAD_INPUT)
            continue;
        TRY(outcome);
        found->items[kept++] = found->items[m];
    }
    TRY(tree_status(tree));
    if (kept == 0 && found->count > 0)
        return fail(STATUS_BAD_INPUT, "no match of --key is in all the inputs, so --join inner keeps none");
    found->count = kept;
    return STATUS_OK;
}

static status fill_paths(pool *owner, const text_list *stars, sort_spec *spec) {
    const char **const paths[] = {spec->keys.paths,     &spec->offsets, &spec->counts,
                                  &spec->write_offsets, &spec->indices, &spec->write_ranks,
                                  &spec->write_source,  &spec->mask};
    text_list *const lists[] = {&spec->carry, &spec->carry_uneven, &spec->carry_all,
                                &spec->remap, &spec->group_by,     &spec->pad};
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++)
        TRY(fill_stars(owner, stars, paths[i]));
    for (size_t i = 0; i < sizeof lists / sizeof(text_list *); i++) {
        const text_list given = *lists[i];
        *lists[i] = (text_list){0};
        for (size_t n = 0; n < given.count; n++) {
            TRY(text_list_add(owner, lists[i], given.items[n]));
            TRY(fill_stars(owner, stars, &lists[i]->items[n]));
        }
    }
    return STATUS_OK;
}

status matches_list_specs(const sort_spec *spec, const match_list *found, sort_spec **specs) {
    if (found->count == 0)
        return fail(
            STATUS_BAD_INPUT,
            "--key %s matches no numbers that have the sorted axis and are no coordinates; `rowsort inspect` "
            "lists what there is",
            spec->keys.paths[0]);
    TRY_ALLOC(*specs = pool_alloc(found->owner, found->count, sizeof **specs));
    for (size_t m = 0; m < found->count; m++) {
        sort_spec *own = &(*specs)[m];
        *own = *spec;
        own->is_match = true;
        TRY(fill_paths(found->owner, &found->items[m].stars, own));
        for (size_t other = 0; other < found->count; other++)
            if (other != m && found->items[other].root)
                TRY(text_list_add(found->owner, &own->other_matches, found->items[other].root));
    }
    return STATUS_OK;
}
