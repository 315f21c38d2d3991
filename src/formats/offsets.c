#include "formats/offsets.h"

#include <stdlib.h>

#include "formats/integers.h"

/* Offsets with more empty rows than this for each element are not believed, which bounds the reading. */
enum { MOST_ROWS_PER_ELEMENT = 1024 };

enum { MOST_CANDIDATES = 16 };

typedef struct offsets_notes {
    /* Of a dataset. */
    bool examined;
    row_offsets *held;  /* the offsets that it holds, or NULL */
    offsets_list aimed; /* the offsets whose target it is; a group may have them too */

    /* Of a group. */
    bool searched;
    offsets_list at_home; /* the offsets whose home it is */
    size_t sorted_count;  /* how many those were when they were last sorted by their ends */
} offsets_notes;

/* After a failure, which the tree remembers, this gives notes that are thrown away. */
static offsets_notes *notes_of(node *item) {
    static _Thread_local offsets_notes discarded;
    if (!item->offsets_notes)
        item->offsets_notes = pool_alloc(item->tree->file.owner, 1, sizeof(offsets_notes));
    if (item->offsets_notes)
        return item->offsets_notes;
    item->tree->failure = "out of memory";
    discarded = (offsets_notes){0};
    return &discarded;
}

static void add_offsets(offsets_list *list, const row_offsets *offsets) {
    node_tree *tree = offsets->dataset->tree;
    if (tree_note(tree, pool_extend(tree->file.owner, &list->items, list->count, sizeof(row_offsets *))))
        list->items[list->count++] = offsets;
}

static bool has_length_near(node *group, uint64_t length, const node *except) {
    const node_list nearby = node_datasets_near(group);
    size_t low = 0, high = nearby.count;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (nearby.items[middle]->sides[0] < length)
            low = middle + 1;
        else
            high = middle;
    }
    low += low < nearby.count && nearby.items[low] == except;
    return low < nearby.count && nearby.items[low]->sides[0] == length;
}

static node *find_home(const node *dataset, uint64_t end) {
    node *group = dataset->parent;
    if (has_length_near(group, end, dataset))
        return group;
    return group->parent && has_length_near(group->parent, end, dataset) ? group->parent : NULL;
}

/* The dataset or group whose name begins that of the offsets, as "hits" does in "hits_offsets". */
static node *find_namesake(const node *dataset, uint64_t end) {
    static const char *const endings[] = {"", "_data", "-data", "_values"};
    const char *name = dataset->name, *cut = name + strlen(name);
    while (cut > name && !strchr("_-.", *cut ? *cut : ' '))
        cut--;
    for (size_t i = 0; cut > name && i < sizeof endings / sizeof *endings; i++) {
        node *found =
            node_sibling(dataset, tree_format(dataset->tree, "%.*s%s", (int)(cut - name), name, endings[i]));
        if (found != dataset && (node_is_group(found) ? has_length_near(found, end, NULL)
                                                      : found && found->dims > 0 && found->sides[0] == end))
            return found;
    }
    return NULL;
}

bool name_is_of_starts(const char *name) {
    return name_has_word(name, "start starts first begin beg offset offsets");
}

/* A sorted column of ids or codes also rises to the length of some dataset, but in steps of one at most. */
static bool is_plausible(row_offsets *found, int64_t first) {
    const char *name = found->member ? found->member->name : found->dataset->name;
    const uint64_t count = found->dataset->sides[0];
    if (first < 0 || count / MOST_ROWS_PER_ELEMENT > found->end ||
        name_has_word(name, "shape dims start starts first begin beg"))
        return false;
    if (found->target ? name_has_word(name, "index idx ptr offset offsets ends stops splits")
                      : name_has_word(name, "offsets indptr cumulative splits"))
        return true;
    if (name_has_word(name, "id ids") || (count == 1 && !name_has_word(name, "offset end ends stop stops")))
        return false;
    found->needs_zero = found->end <= count;
    return !found->needs_zero || (first == 0 && count > found->end + 1 && !found->member);
}

static status never_decreases(integer_reader *reader, uint64_t count, bool *rising) {
    int64_t previous = 0, value = 0;
    for (uint64_t i = 0; i < count && value >= previous; i++) {
        previous = value;
        TRY(integer_reader_get(reader, i, &value));
    }
    *rising = value >= previous;
    return STATUS_OK;
}

/* Gives a home only to offsets. */
static status examine_values(row_offsets *found) {
    SCOPED_INTEGER_READER(reader);
    const uint64_t count = found->dataset->sides[0];
    int64_t first, last;
    TRY(integer_reader_open(found->dataset, found->member, &reader));
    TRY(integer_reader_get(&reader, count - 1, &last));
    found->end = (uint64_t)last;
    node *nearest = last > 0 ? find_home(found->dataset, found->end) : NULL;
    if (!nearest)
        return STATUS_OK;
    found->target = found->member ? NULL : find_namesake(found->dataset, found->end);
    TRY(integer_reader_get(&reader, 0, &first));
    const bool plausible = is_plausible(found, first);
    bool rising = plausible && text_list_has(&found->dataset->tree->named_offsets, offsets_path(found));
    if (plausible && !rising)
        TRY(never_decreases(&reader, count, &rising));
    found->home = rising ? nearest : NULL;
    return STATUS_OK;
}

/* Summing reads the whole list, so counts must be called so. */
static bool is_named_as_counts(const node *dataset) {
    const char *name = dataset->name;
    return (name_has_word(name, "n num count counts len lens length lengths size sizes multiplicity") ||
            (name_has_word(name, "cnt") && !dataset->tree->older_rules)) &&
           !name_has_word(name, "class bin hist histogram shape dims");
}

static uint64_t longest_other(node *group, uint64_t length) {
    const node_list nearby = node_datasets_near(group);
    const uint64_t longest = nearby.count ? nearby.items[nearby.count - 1]->sides[0] : 0;
    return longest > length ? longest : 0;
}

/* Counts are believed only if they give more elements than rows. */
static status examine_counts(row_offsets *found) {
    SCOPED_INTEGER_READER(reader);
    node *dataset = found->dataset, *group = dataset->parent;
    const uint64_t count = dataset->sides[0];
    const uint64_t most =
        max_u64(longest_other(group, count), group->parent ? longest_other(group->parent, count) : 0);
    TRY(integer_reader_open(dataset, NULL, &reader));
    *found = (row_offsets){.dataset = dataset, .are_counts = true};
    for (uint64_t i = 0; most > 0 && i < count; i++) {
        int64_t value;
        TRY(integer_reader_get(&reader, i, &value));
        if (value < 0 || (uint64_t)value > most - found->end)
            return STATUS_OK;
        found->end += (uint64_t)value;
    }
    found->home = count > 1 && found->end > count ? find_home(dataset, found->end) : NULL;
    return STATUS_OK;
}

static row_offsets find_by_values(node *dataset) {
    const object_role role = formats_role(dataset);
    if (dataset->dims != 1 || dataset->sides[0] == 0 || role == ROLE_PRIVATE || role == ROLE_COORDINATE ||
        formats_dimension(dataset, 0).home)
        return (row_offsets){0};
    for (size_t m = 0; m < max_u64(1, dataset->member_count); m++) {
        row_offsets found = {.dataset = dataset,
                             .member = dataset->member_count ? &dataset->members[m] : NULL};
        /* Data that cannot be read is of no use as offsets. */
        if ((found.member ? found.member->type->is_integer : dataset->is_integer) &&
            tree_note(dataset->tree, examine_values(&found)) && found.home)
            return found;
    }
    row_offsets counts = {.dataset = dataset};
    const bool may_count = dataset->is_integer && is_named_as_counts(dataset);
    return may_count && tree_note(dataset->tree, examine_counts(&counts)) && counts.home ? counts
                                                                                         : (row_offsets){0};
}

const row_offsets *offsets_in(node *dataset) {
    if (!node_is_dataset(dataset))
        return NULL;
    dataset = node_resolved(dataset);
    offsets_notes *notes = notes_of(dataset);
    if (notes->examined)
        return notes->held;
    notes->examined = true;
    row_offsets found = formats_offsets(dataset);
    if (!found.dataset)
        found = find_by_values(dataset);
    else if (!found.target)
        found.home = dataset->parent;
    if (!found.dataset)
        return NULL;
    row_offsets *held = notes->held = pool_alloc(dataset->tree->file.owner, 1, sizeof found);
    if (!held) {
        dataset->tree->failure = "out of memory";
        return NULL;
    }
    *held = found;
    if (found.target)
        add_offsets(&notes_of(node_resolved(found.target))->aimed, held);
    if (found.home)
        add_offsets(&notes_of(found.home)->at_home, held);
    return held;
}

static void search(node *group) {
    if (!group || notes_of(group)->searched)
        return;
    notes_of(group)->searched = true;
    const node_list nearby = node_datasets_near(group);
    for (size_t i = 0; i < nearby.count; i++)
        offsets_in(nearby.items[i]);
}

static bool cuts(const row_offsets *offsets, node *dataset) {
    if (offsets->dataset == dataset)
        return false;
    if (offsets->elements.name)
        return dimension_same(offsets->elements, formats_dimension(dataset, 0));
    /* Inner offsets with a leading 0 have an entry more than they have rows. */
    return offsets->declared || offsets->end == dataset->sides[0] ||
           (offsets->end + 1 == dataset->sides[0] && offsets_in(dataset));
}

static int compare_ends(const void *a, const void *b) {
    const row_offsets *left = *(const row_offsets *const *)a, *right = *(const row_offsets *const *)b;
    if (left->end != right->end)
        return left->end < right->end ? -1 : 1;
    return strcmp(left->dataset->place.path, right->dataset->place.path);
}

/* The offsets at home in a group that have this end, which is 0 for declared ones. */
static offsets_list with_end(node *group, uint64_t end) {
    offsets_notes *notes = notes_of(group);
    const offsets_list all = notes->at_home;
    if (notes->sorted_count != all.count)
        qsort(all.items, all.count, sizeof(row_offsets *), compare_ends);
    notes->sorted_count = all.count;
    size_t bounds[2];
    for (size_t side = 0; side < 2; side++) {
        size_t low = 0, high = all.count;
        while (low < high) {
            const size_t middle = low + (high - low) / 2;
            if (all.items[middle]->end < end + side)
                low = middle + 1;
            else
                high = middle;
        }
        bounds[side] = low;
    }
    return (offsets_list){all.count ? all.items + bounds[0] : NULL, bounds[1] - bounds[0]};
}

typedef struct offsets_search {
    node *dataset;
    size_t most;       /* of the candidates in one list */
    bool with_targets; /* takes those that have some other target too */
    offsets_list found;
} offsets_search;

static void add_those_that_cut(offsets_search *state, offsets_list candidates) {
    for (size_t i = 0; i < candidates.count && i < state->most; i++)
        if ((state->with_targets || !candidates.items[i]->target) &&
            cuts(candidates.items[i], state->dataset))
            add_offsets(&state->found, candidates.items[i]);
}

static offsets_list find_offsets(node *dataset, size_t most) {
    dataset = node_resolved(dataset);
    if (!node_is_dataset(dataset) || dataset->dims == 0)
        return (offsets_list){0};
    node *group = dataset->parent;
    search(group);
    search(group->parent);
    offsets_search state = {dataset, most, true, {0}};
    add_those_that_cut(&state, notes_of(dataset)->aimed);
    add_those_that_cut(&state, notes_of(group)->aimed);
    /* A dataset without offsets in its own name may share those of another. */
    state.with_targets = state.found.count == 0;
    for (node *home = group; home; home = home == group ? group->parent : NULL) {
        add_those_that_cut(&state, with_end(home, 0));
        if (dataset->sides[0] > 0)
            add_those_that_cut(&state, with_end(home, dataset->sides[0]));
        if (dataset->sides[0] > 1 && offsets_in(dataset))
            add_those_that_cut(&state, with_end(home, dataset->sides[0] - 1));
    }
    const offsets_list found = state.found;
    /* Offsets serve more purposes than counts of the same rows. */
    for (size_t i = 1; i < found.count && found.items[0]->are_counts && !found.items[0]->declared; i++) {
        const row_offsets *counts = found.items[0];
        found.items[0] = found.items[i];
        found.items[i] = counts;
    }
    return found;
}

offsets_list offsets_of(node *dataset) {
    return find_offsets(dataset, MOST_CANDIDATES);
}

offsets_list offsets_all_of(node *dataset) {
    return find_offsets(dataset, SIZE_MAX);
}

const char *offsets_path(const row_offsets *offsets) {
    const node *dataset = offsets->dataset;
    return offsets->member ? tree_format(dataset->tree, "%s/%s", dataset->place.path, offsets->member->name)
                           : dataset->place.path;
}
