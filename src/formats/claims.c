/* Attributes of no known format that claim an order, a count or a range, going by their names. A name that
 * leaves no doubt is acted on, and any other is refused. */
#include <ctype.h>
#include <inttypes.h>

#include "formats/format.h"

/* A shorter list may have as many entries as there are records by chance. */
enum { SHORTEST_LIST_OF_RECORDS = 16 };

/* Whether each of the name's words is one of these, or of the dataset's and its group's names. */
static bool has_only_words(const stale_query *query, const char *name, const char *words) {
    const node *dataset = query->dataset;
    while (*name) {
        const char *start = name;
        while (isupper((unsigned char)*name))
            name++;
        while (islower((unsigned char)*name))
            name++;
        const char *word = tree_format(dataset->tree, "%.*s", (int)(name - start), start);
        name += name == start;
        if (*word && !name_is_one_of(word, words) && !name_has_word(dataset->name, word) &&
            !name_has_word(dataset->parent->name, word))
            return false;
    }
    return true;
}

static bool denies(const node_attribute *claim) {
    if (claim->text)
        return !*claim->text || name_is_one_of(claim->text, "no none false unsorted 0 N.");
    return claim->is_number && claim->count == 1 && claim->numbers[0] == 0;
}

static status settle_order(stale_query *query, node *holder, const node_attribute *claim) {
    const char *name = claim->name;
    const bool is_sure =
        name_has_word(name, "sorted sortby sortedby sortkey sortorder issorted monotonic") ||
        (name_has_word(name, "order ordered") && name_has_word(name, "by row rows")) ||
        (name_has_word(name, "sort sorting ascending descending") &&
         has_only_words(
             query, name,
             "sort sorting ascending descending is by on key keys order column columns field fields"));
    if (denies(claim) || !(is_sure || name_has_word(name, "sort sorting")))
        return STATUS_OK;
    return is_sure ? stale_remove(query, holder, name, "claims an order")
                   : stale_refuse(query, holder, name, "claims an order");
}

static bool claims_range(const stale_query *query, const char *name) {
    static const char measures[] = "min max minimum maximum range mean average avg median sum std stddev "
                                   "stdev variance minval maxval checksum";
    return name_has_word(name, measures) && !name_has_word(name, "valid") &&
           has_only_words(query, name,
                          tree_format(query->dataset->tree,
                                      "%s actual data value values val observed statistics stats", measures));
}

static bool may_count(const char *name) {
    return *name != '_' && !name_is_one_of(name, "ndim ndims nbits nodata nblocks") &&
           !name_has_word(name, "nlevels") &&
           (tolower((unsigned char)*name) == 'n' ||
            name_has_word(name,
                          "n num number count counts length len size shape dims rows entries total unique"));
}

static bool surely_counts(const stale_query *query, const char *name) {
    static const char counts[] = "n num number of count total unique length len size shape";
    static const char records[] = "rows records entries events samples particles jets items elements points "
                                  "nrows nrecords nentries nevents nsamples nparticles npart npoints nnz";
    const char *things = query->axis == 0 ? records : "cols columns ncols";
    return has_only_words(query, name, tree_format(query->dataset->tree, "%s %s", counts, things));
}

static bool has_length_twice(const stale_query *query) {
    for (int axis = 0; axis < query->key_dims && axis < query->dataset->dims; axis++)
        if (axis != query->axis && query->dataset->sides[axis] == query->length)
            return true;
    return false;
}

static status settle_count(stale_query *query, node *holder, const node_attribute *claim) {
    const size_t axis = (size_t)query->axis,
                 known = claim->is_number ? min_u64(claim->count, NUMBERS_KEPT) : 0;
    size_t element = axis < known && claim->numbers[axis] == (long double)query->length ? axis : 0;
    while (element < known && claim->numbers[element] != (long double)query->length)
        element++;
    if (element == known || !may_count(claim->name))
        return STATUS_OK;
    const char *holds = tree_format(holder->tree, "holds the old length, %" PRIu64, query->length);
    const bool is_shape = name_has_word(claim->name, "shape dims") && element == axis &&
                          claim->count == (size_t)query->dataset->dims;
    if (query->as_named ||
        !(is_shape || (claim->count == 1 && surely_counts(query, claim->name) && !has_length_twice(query))))
        return stale_refuse(query, holder, claim->name, holds);
    if (query->new_length == UNKNOWN_LENGTH)
        return stale_remove(query, holder, claim->name, holds);
    return stale_set_integer(query, holder, claim->name, element, query->new_length);
}

/* Such as the names of a matrix's columns. */
static bool lists_places(const stale_query *query, const node_attribute *claim) {
    const bool names_columns = query->key_dims > 1 && claim->is_text && claim->count > 1;
    return claim->count == query->length &&
           (names_columns ||
            ((claim->is_text || claim->is_number) && claim->count >= SHORTEST_LIST_OF_RECORDS)) &&
           !query->as_named && !has_length_twice(query) && !name_starts_with(claim->name, "DIMENSION_") &&
           !name_is_one_of(claim->name, "REFERENCE_LIST flag_values flag_masks flag_meanings");
}

static status settle(stale_query *query, node *holder) {
    const bool is_own = holder == query->dataset;
    /* A sparse matrix's shape is not that of its datasets. Around a dimension that stays, counts stay true.
     */
    const bool counts_change = query->new_length != query->length && !sparse_is_matrix(holder) &&
                               (is_own || query->only || query->key_dims == 1 || !query->dataset->scales);
    for (size_t i = 0; holder && i < holder->attribute_count; i++) {
        const node_attribute *claim = &holder->attributes[i];
        TRY(settle_order(query, holder, claim));
        if (counts_change)
            TRY(settle_count(query, holder, claim));
        if (is_own && stale_values_change(query) && claim->is_number && claims_range(query, claim->name))
            TRY(stale_remove(query, holder, claim->name, "describes the input's values"));
        if (is_own && lists_places(query, claim))
            TRY(query->only ? stale_remove(query, holder, claim->name, "")
                            : stale_refuse(query, holder, claim->name,
                                           "has an entry for each place of the sorted axis"));
    }
    return STATUS_OK;
}

status stale_settle_claims(stale_query *query) {
    TRY(settle(query, query->dataset));
    for (node *group = query->dataset->parent; group && !query->is_summary; group = group->parent) {
        TRY(settle(query, group));
        /* Simulation codes keep their counts in a group of their own. */
        TRY(settle(query, node_child(group, "Header")));
    }
    return STATUS_OK;
}
