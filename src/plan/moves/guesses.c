#include "plan/moves/guesses.h"

#include "formats/integers.h"
#include "plan/moves/records.h"

enum { POSITIONS_SAMPLED = 4096 };

static status sample_positions(const node *dataset, const type_member *member, uint64_t length,
                               bool *plausible) {
    SCOPED_INTEGER_READER(reader);
    TRY(integer_reader_open(dataset, member, &reader));
    int64_t highest = 0;
    *plausible = true;
    for (uint64_t i = 0; *plausible && i < min_u64(POSITIONS_SAMPLED, box_volume(&reader.data.extent)); i++) {
        int64_t value;
        TRY(integer_reader_get(&reader, i, &value));
        *plausible = value < 0 || (uint64_t)value <= length; /* they may count from 1 */
        highest = value > highest ? value : highest;
    }
    *plausible &= highest > 0;
    return STATUS_OK;
}

static bool is_remapped(const sort_plan *plan, const node *dataset, const type_member *member) {
    const record_dataset *found = records_find(plan, &dataset->place);
    for (size_t r = 0; found && r < found->remapped_count; r++)
        if (!member || found->remapped[r].value.offset == member->offset)
            return true;
    return found && found->starts_of;
}

/* An "index" that moves is more likely to label the records. */
static bool is_named_as_positions(const char *name, bool may_be_index) {
    static const char links[] =
        "parent parents mother mothers daughter daughters child children neighbor neighbors neighbour "
        "neighbours neighboring neighbouring knn progenitor descendant connectivity faces triangles";
    return (name_has_word(name, links) ||
            (may_be_index && name_has_word(name, "index indices indexes idx argmax argmin argsort"))) &&
           !name_has_word(name, "id ids n num count");
}

static bool is_said_to_be_positions(const node *dataset, bool may_be_index) {
    return is_named_as_positions(dataset->name, may_be_index) ||
           node_find_attribute(dataset, "start_index") ||
           is_named_as_positions(node_text(dataset, "cf_role"), false) ||
           is_named_as_positions(node_text(dataset, "long_name"), false);
}

static bool has_rows_of_key(const sort_plan *plan, const node *dataset) {
    for (int axis = 0, at = 0; axis < plan->shape.dims; axis++)
        if (axis != plan->axis && (at >= dataset->dims || dataset->sides[at++] != plan->shape.count[axis]))
            return false;
    return true;
}

const char *guess_positions(const sort_plan *plan, node *dataset) {
    node *key_node = plan_places(plan).key;
    const bool moves = plan_moves(plan, &dataset->place);
    /* A format that names all its axes has told us of all but the user's own columns. */
    const bool is_known = formats_dimension(key_node, plan->axis).home != NULL;
    if ((is_known && !moves) || !has_rows_of_key(plan, dataset))
        return NULL;
    for (size_t m = 0; m < max_u64(1, dataset->member_count); m++) {
        const type_member *member = dataset->member_count ? &dataset->members[m] : NULL;
        bool plausible = false;
        if (!(member ? member->type->is_integer && moves : dataset->is_integer && dataset != key_node) ||
            !(member ? is_named_as_positions(member->name, false)
                     : is_said_to_be_positions(dataset, !moves)) ||
            is_remapped(plan, dataset, member) || formats_role(dataset) == ROLE_PRIVATE ||
            formats_positions(dataset).name || (!member && offsets_in(dataset)))
            continue;
        /* A member beside variable-length data goes by its name alone. */
        if (dataset->is_variable ||
            (tree_note(plan->tree,
                       sample_positions(dataset, member, plan->shape.count[plan->axis], &plausible)) &&
             plausible))
            return offsets_path(&(row_offsets){.dataset = dataset, .member = member});
    }
    return NULL;
}

/* Gives the last start, or 0 unless the values rise from 0 or 1. */
static status read_last_start(const node *starts, uint64_t *last) {
    SCOPED_INTEGER_READER(reader);
    TRY(integer_reader_open(starts, NULL, &reader));
    int64_t previous = 0, value;
    *last = 0;
    for (uint64_t i = 0; i < starts->sides[0]; i++, previous = value) {
        TRY(integer_reader_get(&reader, i, &value));
        if (value < previous || (i == 0 && value > 1))
            return STATUS_OK;
    }
    *last = (uint64_t)previous;
    return STATUS_OK;
}

node *guess_started_rows(const sort_plan *plan, node *starts) {
    /* The last row is believed to be at most this many times as long as the average one. */
    enum { LONGEST_LAST_ROW = 16 };
    uint64_t last = 0;
    if (!plan_is_table(plan) || !starts->is_integer || starts->dims != 1 ||
        !name_is_of_starts(starts->name) || is_remapped(plan, starts, NULL) ||
        (offsets_in(starts) && !offsets_in(starts)->are_counts) ||
        !tree_note(plan->tree, read_last_start(starts, &last)) || last < starts->sides[0] ||
        starts->sides[0] == 0)
        return NULL;
    const node_list nearby =
        node_datasets_near(starts->parent->parent ? starts->parent->parent : starts->parent);
    for (size_t i = 0; i < nearby.count; i++) {
        node *other = nearby.items[i];
        const uint64_t length = other->sides[0];
        if (length >= last && length != starts->sides[0] &&
            (length - last) / LONGEST_LAST_ROW <= last / starts->sides[0] &&
            !plan_moves(plan, &other->place) && !plan_leaves(plan, other, NULL) &&
            offsets_of(other).count == 0 && !formats_dimension(other, 0).home)
            return other;
    }
    return NULL;
}

bool guess_other_table(node *key_node, const node *dataset) {
    for (node *branch = key_node->parent; branch->parent; branch = branch->parent) {
        const node *other = node_below(branch->parent, (node *)dataset);
        if (other)
            return node_is_group(other) && !node_same(other, branch) &&
                   node_child(other, key_node->place.path + strlen(branch->place.path) + 1);
    }
    return false;
}
