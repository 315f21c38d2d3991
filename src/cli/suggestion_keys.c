/* Which datasets would make sense as keys, and in which order to try them. */
#include <search.h>
#include <stdlib.h>

#include "cli/suggestion.h"
#include "formats/companions.h"
#include "formats/integers.h"

enum { VALUES_SAMPLED = 4096 };
enum { MERIT_NUMBER = 1, MERIT_FLOAT, MERIT_CATEGORY, MERIT_TIME, MERIT_ID, MERIT_MOMENTUM };

typedef enum column_trend { TREND_NONE, TREND_RISING, TREND_RISING_WITH_REPEATS } column_trend;

static status sample_trend(const node *dataset, const type_member *member, column_trend *trend) {
    SCOPED_INTEGER_READER(reader);
    TRY(integer_reader_open(dataset, member, &reader));
    int64_t first, previous, value;
    bool repeats = false;
    TRY(integer_reader_get(&reader, 0, &first));
    previous = first;
    for (uint64_t i = 1; i < min_u64(dataset->sides[0], VALUES_SAMPLED); i++, previous = value) {
        TRY(integer_reader_get(&reader, i, &value));
        if (value < previous)
            return STATUS_OK;
        repeats |= value == previous;
    }
    *trend = repeats && previous > first ? TREND_RISING_WITH_REPEATS : TREND_RISING;
    return STATUS_OK;
}

static column_trend trend_of(const node *dataset, const type_member *member) {
    column_trend trend = TREND_NONE;
    if (dataset->dims == 1 && dataset->sides[0] > 0 &&
        (member ? member->type->is_integer : dataset->is_integer))
        tree_note(dataset->tree, sample_trend(dataset, member, &trend));
    return trend;
}

static bool is_id(const char *name) {
    return name_has_word(name, "id ids") || name_ends_with(name, "ID") || name_ends_with(name, "IDs");
}

static int merit_of(node *dataset, const type_member *member) {
    const char *name = member ? member->name : dataset->name;
    const datatype *type = member ? member->type : dataset->type;
    const bool is_float = type->class == TYPE_FLOAT;
    if (!type->is_number || (!member && type->class == TYPE_ENUM) || name_has_word(name, "mask flag flags"))
        return 0;
    if (name_is_one_of(name, "pt") || name_ends_with(name, "_pt"))
        return MERIT_MOMENTUM;
    if (!is_float && is_id(name)) /* one that is in order already is of little use */
        return trend_of(dataset, member) == TREND_NONE ? MERIT_ID : MERIT_NUMBER;
    if (name_has_word(name, "time times timestamp timestamps date datetime") || name_is_one_of(name, "t"))
        return MERIT_TIME;
    if (node_is_named(dataset, "codes") || node_find_attribute(dataset, "categories"))
        return MERIT_CATEGORY;
    return is_float ? MERIT_FLOAT : MERIT_NUMBER;
}

/* Connectivity and maps, by their format or by their names. */
static bool holds_positions(node *dataset) {
    return formats_positions(dataset).name ||
           name_ends_with(node_text(dataset, "cf_role"), "_connectivity") ||
           name_is_one_of(dataset->parent->name, "obsmap varmap") ||
           (dataset->is_integer &&
            name_has_word(dataset->name,
                          "connectivity connect faces triangles tetrahedra elements topology map "
                          "neighbors neighbours adjacency"));
}

static bool may_be_key(node *dataset, bool is_coordinate) {
    if (!node_is_dataset(dataset) || dataset->dims == 0 || product(dataset->sides, 0, dataset->dims) < 2 ||
        dataset->unreadable_attributes || node_says(dataset, "CLASS", "DIMENSION_SCALE") ||
        node_says(dataset, "CLASS", "IMAGE") || node_find_attribute(dataset, "flag_meanings") ||
        name_has_word(dataset->name, "bounds bnds edges shape dims") || offsets_in(dataset) ||
        holds_positions(dataset))
        return false;
    const object_role role = is_coordinate ? ROLE_COORDINATE : formats_role(dataset);
    if (dataset->dims > 1)
        return role == ROLE_DATA && !formats_holds_vectors(dataset) &&
               !name_has_word(dataset->name, "lat lon latitude longitude coordinates coords");
    if (role == ROLE_COORDINATE) /* the time of each observation in a table */
        return name_has_word(dataset->name, "time");
    return role == ROLE_DATA || role == ROLE_BLOCK;
}

static layout_kind layout_of(const key_candidate *key) {
    if (key->dataset->dims > 1)
        return key->merit == MERIT_MOMENTUM ? LAYOUT_JETS : LAYOUT_MATRIX;
    if (offsets_of(key->dataset).count > 0)
        return LAYOUT_UNEVEN;
    return key->merit >= MERIT_CATEGORY || key->member ? LAYOUT_KEYED_TABLE : LAYOUT_TABLE;
}

static key_candidate consider(node *dataset, bool is_coordinate) {
    key_candidate best = {.dataset = dataset};
    if (sparse_is_matrix(dataset->parent) && name_is_one_of(dataset->name, "data indices")) {
        best.merit = node_is_named(dataset, "indices") && formats_role(dataset) != ROLE_FIXED;
        best.layout = LAYOUT_SPARSE;
        return best;
    }
    if (!may_be_key(dataset, is_coordinate))
        return best;
    best.merit = merit_of(dataset, NULL);
    for (const type_member *member = dataset->members;
         member && member < dataset->members + dataset->member_count; member++) {
        const int merit = merit_of(dataset, member);
        if (merit > best.merit)
            best = (key_candidate){.dataset = dataset, .member = member, .merit = merit};
    }
    best.descending = best.merit == MERIT_MOMENTUM;
    best.layout = best.merit ? layout_of(&best) : LAYOUT_TABLE;
    /* Within one event, the time says more than an id. */
    if (best.layout == LAYOUT_UNEVEN && best.merit == MERIT_ID) {
        best.merit = MERIT_NUMBER;
        for (const type_member *member = dataset->members;
             member && member < dataset->members + dataset->member_count; member++)
            if (merit_of(dataset, member) == MERIT_TIME && best.merit != MERIT_TIME)
                best = (key_candidate){dataset, member, LAYOUT_UNEVEN, MERIT_TIME, 0, false};
    }
    return best;
}

static int compare_candidates(const void *a, const void *b) {
    const key_candidate *left = a, *right = b;
    if (left->layout != right->layout)
        return (int)left->layout - (int)right->layout;
    if (left->merit != right->merit)
        return right->merit - left->merit;
    return (left->number > right->number) - (left->number < right->number);
}

int compare_nodes(const void *a, const void *b) {
    return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

void keep_node(void *item) {
    (void)item;
}

/* The variables that CF's and UGRID's attributes name as describing the places of others. */
static status find_coordinates(node_list all, void **coordinates) {
    for (size_t i = 0; i < all.count; i++) {
        node_list named = node_is_dataset(all.items[i]) ? companions_named(all.items[i]) : (node_list){0};
        for (size_t a = 0; a < all.items[i]->attribute_count; a++)
            if (name_ends_with(all.items[i]->attributes[a].name, "_coordinates"))
                netcdf_find_named(all.items[i], all.items[i]->attributes[a].name, &named);
        for (size_t n = 0; n < named.count; n++)
            TRY_ALLOC(tsearch(named.items[n], coordinates, compare_nodes));
    }
    return STATUS_OK;
}

static status list_candidates(node_tree *tree, void **coordinates, candidate_list *found) {
    const node_list all = node_descendants(tree_find(tree, "/"));
    TRY(find_coordinates(all, coordinates));
    *found = (candidate_list){0};
    for (size_t i = 0; i < all.count; i++) {
        node *dataset = all.items[i];
        if (!node_is_dataset(dataset) || (!node_is_hard_link(dataset) && !dataset->place.external))
            continue;
        key_candidate candidate = consider(dataset, tfind(dataset, coordinates, compare_nodes) != NULL);
        candidate.number = i;
        if (candidate.merit == 0)
            continue;
        TRY(POOL_EXTEND(tree->file.owner, found->items, found->count));
        found->items[found->count++] = candidate;
    }
    if (found->count > 0)
        qsort(found->items, found->count, sizeof *found->items, compare_candidates);
    return tree_status(tree);
}

status suggestion_find_keys(node_tree *tree, candidate_list *found) {
    void *coordinates = NULL;
    const status outcome = list_candidates(tree, &coordinates, found);
    tdestroy(coordinates, keep_node);
    return outcome;
}

const char *suggestion_key_path(const key_candidate *key) {
    if (name_is_one_of(key->dataset->name, "codes values") && formats_is_column(key->dataset->parent))
        return key->dataset->parent->place.path;
    return offsets_path(&(row_offsets){.dataset = key->dataset, .member = key->member});
}

static bool groups_records(const node *dataset, const type_member *member) {
    const char *name = member ? member->name : dataset->name;
    return (is_id(name) || name_has_word(name, "event evt")) &&
           trend_of(dataset, member) == TREND_RISING_WITH_REPEATS;
}

const char *suggestion_find_grouping(const key_candidate *key) {
    node *table = key->dataset;
    for (const type_member *member = table->members; member && member < table->members + table->member_count;
         member++)
        if (member != key->member && groups_records(table, member))
            return suggestion_key_path(&(key_candidate){.dataset = table, .member = member});
    const node_list columns = node_children(table->parent);
    for (size_t i = 0; i < columns.count; i++)
        if (columns.items[i] != table && node_fits(columns.items[i], table, 1) &&
            !offsets_in(columns.items[i]) && groups_records(columns.items[i], NULL))
            return columns.items[i]->place.path;
    return NULL;
}
