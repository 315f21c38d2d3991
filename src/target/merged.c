#include "target/merged.h"

#include "collection/concat.h"
#include "plan/moves/neighbours.h"
#include "plan/moves/records.h"
#include "plan/outline.h"
#include "plan/steps.h"
#include "target/axis_labels.h"
#include "target/target.h"

status merged_allocate(pool *owner, size_t most, merged_plans **merged) {
    TRY_ALLOC(*merged = pool_alloc(owner, 1, sizeof **merged));
    TRY_ALLOC((*merged)->parts = pool_alloc(owner, most, sizeof(merged_part)));
    for (size_t m = 0; m < most; m++)
        TRY_ALLOC((*merged)->parts[m].plan = pool_alloc(owner, 1, sizeof(sort_plan)));
    return STATUS_OK;
}

static size_t first_file(const sort_plan *plan) {
    const concat_inputs *inputs = plan->input->part == ALL_PARTS ? plan->input->joined : NULL;
    size_t number = 0;
    while (inputs && !inputs->parts[number].has_key)
        number++;
    return number;
}

status merged_begin(merged_plans *merged, const sort_spec *spec, pool *owner, sort_plan *whole) {
    uint64_t places = 0;
    for (size_t m = merged->base = 0; m < merged->count; m++) {
        sort_plan *plan = merged->parts[m].plan;
        merged->base = first_file(plan) < first_file(merged->parts[merged->base].plan) ? m : merged->base;
        plan->earlier_match = m ? merged->parts[m - 1].plan : NULL;
        places += box_volume(&plan->shape);
    }
    const sort_plan *base = merged->parts[merged->base].plan;
    *whole = (sort_plan){.owner = owner,
                         .spec = *spec,
                         .input = base->input,
                         .tree = base->tree,
                         .shape = {1, {0}, {places}},
                         .top = UINT64_MAX,
                         .left = base->left,
                         .merged = merged};
    return records_begin(whole);
}

status merged_add_targets(sort_plan *whole) {
    for (size_t m = 0; m < whole->merged->count; m++) {
        sort_plan *plan = whole->merged->parts[m].plan;
        plan->records->memory = whole->records->memory;
        TRY(targets_add(plan));
    }
    return plans_merge(whole);
}

status merged_add_step(merged_part *part) {
    sort_plan *plan = part->plan;
    plan_step *step;
    if (plan->key_count == 0) /* earlier steps do all its work */
        return STATUS_OK;
    TRY(step_add(plan, "sort", &step));
    step->only_for_writing = true;
    sort_plan *sort = &step->plan;
    *sort = *plan;
    sort->tree = NULL;
    sort->spec.only = true;
    sort->spec.shards = sort->spec.compress.changed = false;
    sort->targets = NULL;
    sort->sources = NULL;
    sort->edits = NULL;
    sort->data_target_count = sort->target_count = sort->kept_count = sort->step_count = 0;
    sort->kept_groups = (node_list){0};
    sort->stamped_target = 0;
    for (size_t t = 0; t < plan->data_target_count; t++) {
        if (plan->sources[t].timing != FROM_BATCHES)
            continue;
        TRY(step_add_result(step, &plan->targets[t].layout, plan->sources[t], &part->sorted[t]));
        if (plan->sources[t].kind == &quantile_targets) /* it is the result of a row without values */
            step->results[step->result_count - 1]->stored.fill = plan->targets[t].layout.fill;
    }
    return STATUS_OK;
}

static const char *name_of(const sort_plan *plan) {
    return plan_as_described(plan)->keys[0].value.path;
}

const char *merged_outline(const sort_plan *whole) {
    text_list names = {0};
    for (size_t m = 0; m < whole->merged->count; m++)
        if (text_list_add(whole->owner, &names, name_of(whole->merged->parts[m].plan)) != STATUS_OK)
            return NULL;
    const char *list = list_some(whole->owner, &names);
    return list ? pool_format(whole->owner, "by each of the keys %s", list) : NULL;
}

static bool same_text(const char *a, const char *b) {
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static bool same_rows(const sort_spec *a, const sort_spec *b) {
    bool same = same_text(a->offsets, b->offsets) && same_text(a->counts, b->counts);
    for (size_t g = 0; g < a->group_by.count; g++)
        same &= same_text(a->group_by.items[g], b->group_by.items[g]);
    return same;
}

/* A sort within groups leaves their column as it is. */
static bool is_group_column(const sort_plan *plan, size_t t) {
    for (size_t g = 0; plan->sources[t].is_column && g < plan->group_by_count; g++)
        if (strcmp(plan->group_by[g].value.path, plan->targets[t].layout.place.path) == 0)
            return true;
    return false;
}

/* Whether the key's values have no part in the target, but at most its rows. */
static bool is_common(const sort_plan *plan, size_t t) {
    const target_kind *kind = plan->sources[t].kind;
    return kind == &rewritten_targets || kind == &source_name_targets || kind == &mask_targets ||
           kind == &group_value_targets || kind == &variable_group_value_targets ||
           kind == &offsets_targets || kind == &count_targets || kind == &new_offsets_targets ||
           plan->edits[t].is_new_scale || kind == &axis_label_targets ||
           (kind == &small_targets && plan_adds_group_axis(plan)) || is_group_column(plan, t);
}

static status refuse_both(const sort_plan *first, const sort_plan *second, const output_target *target) {
    const char *path = target->layout.place.path;
    const bool is_key =
        location_same(&target->layout.place, &plan_as_described(first)->keys[0].value.data.place);
    return fail(STATUS_BAD_INPUT, "--key matches %s and %s, and the job of each would write %s; %s",
                name_of(first), name_of(second), path,
                target->fate == TARGET_ADDED ? "put a * in that name"
                : is_key                     ? "sort by one of them"
                                             : tree_format(second->tree, "sort by one of them, or add %s",
                                                           plan_option(second, "--leave", path)));
}

/* A table takes its coordinates along, and those may label another match too. */
static status check_dimensions(const merged_plans *merged, const sort_plan *plan, size_t t) {
    const output_target *target = &plan->targets[t];
    node *moved = target->fate == TARGET_ADDED ? NULL : plan_find(plan, &target->origin->place);
    if (!moved || !plan_sorts(plan) || is_common(plan, t) || node_same(moved, plan_places(plan).key))
        return STATUS_OK;
    const dimension sorted = formats_dimension(moved, plan->sources[t].level ? 0 : plan->axis);
    for (const merged_part *other = merged->parts; other < merged->parts + merged->count; other++) {
        node *key_node = plan_places(other->plan).key;
        const bool may_share = other->plan != plan &&
                               strcmp(other->plan->input->path, plan->input->path) == 0 &&
                               (plan->shape.dims == 1 || moved->dims == 1) && !sorted.is_guess;
        for (int axis = 0; may_share && key_node && axis < key_node->dims; axis++)
            if (dimension_same(sorted, formats_dimension(key_node, axis)))
                return fail(
                    STATUS_BAD_INPUT,
                    "--key matches %s and %s, and a sort by the first would move %s, which belongs to both; "
                    "%s passes over the first",
                    name_of(plan), name_of(other->plan), moved->place.path,
                    plan_option(plan, "--leave", plan->keys[0].value.data.place.path));
    }
    return STATUS_OK;
}

typedef struct merger {
    merged_plans *merged;
    sort_plan *whole;
    const sort_plan **writers; /* of each of the whole's targets */
} merger;

size_t merged_find_target(const sort_plan *whole, const char *path) {
    size_t t = 0;
    while (t < whole->target_count && strcmp(whole->targets[t].layout.place.path, path) != 0)
        t++;
    return t;
}

const sort_plan *merged_find_writer(const sort_plan *whole, size_t target, size_t *own) {
    for (const merged_part *part = whole->merged->parts;; part++)
        for (*own = 0; *own < part->plan->target_count; ++*own)
            if (part->places[*own] == target)
                return part->plan;
}

/* The output starts from another file than the one that has the origin, so the target is new there. */
static status make_new(sort_plan *whole, const sort_plan *plan, output_target *target) {
    const node *origin = target->origin ? plan_find(plan, &target->origin->place) : NULL;
    if ((origin && origin->scales) || tree_find(whole->tree, target->layout.place.path))
        return fail(STATUS_BAD_INPUT,
                    "--concat: %s cannot be added to the contents of %s, which lacks %s; name %s first",
                    target->layout.place.path, whole->input->path, name_of(plan), plan->input->path);
    if (target->origin) {
        array *elsewhere = pool_alloc(whole->owner, 1, sizeof *elsewhere);
        TRY_ALLOC(elsewhere);
        *elsewhere = *target->origin;
        elsewhere->place.external = true;
        target->origin = elsewhere;
    }
    target->fate = TARGET_ADDED;
    return STATUS_OK;
}

static status merge_target(merger *state, merged_part *part, size_t t) {
    sort_plan *whole = state->whole;
    const sort_plan *plan = part->plan;
    const output_target *target = &plan->targets[t];
    const size_t place = part->places[t] = merged_find_target(whole, target->layout.place.path);
    if (place < whole->target_count) {
        const sort_plan *first = state->writers[place];
        const bool is_alike =
            is_common(plan, t) && whole->sources[place].kind == plan->sources[t].kind &&
            array_bytes(&whole->targets[place].layout) == array_bytes(&target->layout) &&
            (same_rows(&first->spec, &plan->spec) || plan->sources[t].kind == &rewritten_targets ||
             plan->sources[t].kind == &rank_scale_targets ||
             plan->sources[t].kind == &quantile_scale_targets);
        return is_alike ? STATUS_OK : refuse_both(first, plan, target);
    }
    for (size_t other = 0; target->fate == TARGET_MEMBER && other < whole->target_count; other++)
        if (state->writers[other] != plan && whole->targets[other].fate == TARGET_MEMBER &&
            location_same(&whole->targets[other].origin->place, &target->origin->place))
            return refuse_both(state->writers[other], plan,
                               &(output_target){*target->origin, .fate = TARGET_MEMBER});
    TRY(check_dimensions(state->merged, plan, t));
    part->is_first[t] = true;
    state->writers[place] = plan;
    whole->targets[place] = *target;
    whole->edits[place] = plan->edits[t];
    whole->sources[place] = plan->sources[t];
    if (plan->sources[t].timing == FROM_BATCHES)
        whole->sources[place] = (target_source){plan->sources[t].kind, COPIED, .from = &part->sorted[t]};
    whole->target_count++;
    return part->is_foreign ? make_new(whole, plan, &whole->targets[place]) : STATUS_OK;
}

static status merge_targets(merger *state) {
    sort_plan *whole = state->whole;
    const merged_plans *merged = state->merged;
    size_t most = 0;
    for (merged_part *part = merged->parts; part < merged->parts + merged->count; part++) {
        const size_t count = part->plan->target_count;
        most += count;
        TRY_ALLOC(part->places = pool_alloc(whole->owner, count, sizeof *part->places));
        TRY_ALLOC(part->is_first = pool_alloc(whole->owner, count, sizeof *part->is_first));
        if (!part->sorted)
            TRY_ALLOC(part->sorted = pool_alloc(whole->owner, count, sizeof *part->sorted));
        part->is_foreign = !whole->spec.only && strcmp(part->plan->input->path, whole->input->path) != 0;
    }
    TRY_ALLOC(state->writers = pool_alloc(whole->owner, most, sizeof(sort_plan *)));
    TRY_ALLOC(whole->targets = pool_alloc(whole->owner, most, sizeof *whole->targets));
    TRY_ALLOC(whole->sources = pool_alloc(whole->owner, most, sizeof *whole->sources));
    TRY_ALLOC(whole->edits = pool_alloc(whole->owner, most, sizeof *whole->edits));
    whole->target_count = 0;
    for (int at_layout = 0; at_layout < 2; at_layout++) {
        whole->data_target_count = whole->target_count;
        for (merged_part *part = merged->parts; part < merged->parts + merged->count; part++)
            for (size_t t = 0; t < part->plan->target_count; t++)
                if ((t >= part->plan->data_target_count) == at_layout)
                    TRY(merge_target(state, part, t));
    }
    whole->stamped_target = merged->parts->places[merged->parts->plan->stamped_target];
    return STATUS_OK;
}

static bool lists_path(const node_list *list, const char *path) {
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i]->place.path, path) == 0)
            return true;
    return false;
}

static status keep_dataset(sort_plan *whole, const kept_dataset *kept) {
    bool is_there = merged_find_target(whole, kept->path) < whole->target_count;
    for (size_t i = 0; i < whole->kept_count; i++)
        is_there |= strcmp(whole->kept[i].path, kept->path) == 0;
    if (is_there)
        return STATUS_OK;
    TRY(POOL_EXTEND(whole->owner, whole->kept, whole->kept_count));
    whole->kept[whole->kept_count++] = *kept;
    return STATUS_OK;
}

/* The outermost group around the key that the output lacks, with all in it that does not move. */
static status keep_foreign_group(sort_plan *whole, merged_part *part) {
    const sort_plan *plan = part->plan;
    node *group = plan_places(plan).key;
    if (!group) /* only a tree that has failed finds no key */
        return tree_status(plan->tree);
    while (group->parent && !tree_find(whole->tree, group->parent->place.path))
        group = group->parent;
    const node_list below = node_descendants(group);
    node_list_add(&part->kept_groups, group);
    for (size_t i = 0; i < below.count; i++) {
        node *item = below.items[i];
        kept_dataset kept = {.path = item->place.path};
        bool is_removed = false;
        for (size_t r = 0; r < plan->removed.count; r++)
            is_removed |= node_is_within(item, plan->removed.items[r]);
        if (!is_removed && node_is_group(item))
            node_list_add(&part->kept_groups, item);
        if (is_removed || !node_is_dataset(item))
            continue;
        TRY(array_open(plan->input, &item->place, &kept.data));
        TRY(keep_dataset(whole, &kept));
    }
    return STATUS_OK;
}

static status merge_objects(merger *state, merged_part *part) {
    sort_plan *whole = state->whole;
    const sort_plan *plan = part->plan;
    part->kept_groups = (node_list){0};
    for (size_t i = 0; i < plan->kept_count; i++)
        TRY(keep_dataset(whole, &plan->kept[i]));
    for (size_t i = 0; i < plan->kept_groups.count; i++) {
        node *group = plan->kept_groups.items[i];
        if (lists_path(&whole->kept_groups, group->place.path))
            continue;
        node_list_add(&whole->kept_groups, group);
        node_list_add(&part->kept_groups, group);
    }
    for (size_t i = 0; i < plan->removed.count; i++) {
        const char *path = plan->removed.items[i]->place.path;
        node *in_output = tree_find(whole->tree, path);
        const size_t place = merged_find_target(whole, path);
        if (place < whole->target_count)
            return refuse_both(state->writers[place], plan, &whole->targets[place]);
        if (!node_list_has(&whole->removed, in_output))
            node_list_add(&whole->removed, in_output);
    }
    return part->is_foreign ? keep_foreign_group(whole, part) : STATUS_OK;
}

/* Each match may add its own names to a list. */
static status unite_names(sort_plan *whole, attribute_edit *edit, const attribute_edit *other) {
    text_list all = {0};
    for (size_t i = 0; edit->kind == EDIT_LIST && i < edit->texts.count + other->texts.count; i++)
        TRY(text_list_add_once(whole->owner, &all,
                               i < edit->texts.count ? edit->texts.items[i]
                                                     : other->texts.items[i - edit->texts.count]));
    edit->texts = all;
    for (const char *rest = edit->kind == EDIT_TEXT ? other->text : ""; *(rest += strspn(rest, " "));) {
        const int length = (int)strcspn(rest, " ");
        if (!strstr(tree_format(whole->tree, " %s ", edit->text),
                    tree_format(whole->tree, " %.*s ", length, rest)))
            edit->text = tree_format(whole->tree, "%s %.*s", edit->text, length, rest);
        rest += length;
    }
    return STATUS_OK;
}

static status merge_edit(sort_plan *whole, const merged_part *part, attribute_edit edit) {
    edit_list *edits = &whole->attribute_edits;
    if (strcmp(part->plan->input->path, whole->input->path) != 0)
        edit.address = HADDR_UNDEF;
    for (attribute_edit *earlier = edits->items; earlier && earlier < edits->items + edits->count;
         earlier++) {
        if (strcmp(earlier->output_path, edit.output_path) != 0 || strcmp(earlier->name, edit.name) != 0 ||
            (earlier->kind == EDIT_INTEGER && edit.kind == EDIT_INTEGER && earlier->element != edit.element))
            continue;
        const bool is_list =
            edit.kind == EDIT_LIST || (edit.kind == EDIT_TEXT && strcmp(edit.name, "coordinates") == 0);
        if (earlier->kind == edit.kind && is_list)
            return unite_names(whole, earlier, &edit);
        if (earlier->kind == edit.kind && earlier->value == edit.value &&
            (edit.kind == EDIT_ELEMENT || same_text(earlier->text, edit.text)))
            return STATUS_OK;
        return fail(STATUS_BAD_INPUT,
                    "the matches of --key would give the attribute %s of %s different values; --leave %s@%s "
                    "keeps it as "
                    "it is",
                    edit.name, edit.output_path, edit.output_path, edit.name);
    }
    TRY(POOL_EXTEND(whole->owner, edits->items, edits->count));
    edits->items[edits->count++] = edit;
    return STATUS_OK;
}

/* Their outputs are the same files. */
static status merge_cuts(sort_plan *whole) {
    const merged_plans *merged = whole->merged;
    whole->cuts = merged->parts[merged->base].plan->cuts;
    whole->is_divided = merged->parts[merged->base].plan->is_divided;
    whole->survey.rows = 0;
    for (const merged_part *part = merged->parts; part < merged->parts + merged->count; part++) {
        const table_cuts *cuts = &part->plan->cuts;
        bool same = cuts->count == whole->cuts.count;
        for (size_t i = 0; same && i < cuts->names.count; i++)
            same = strcmp(cuts->names.items[i], whole->cuts.names.items[i]) == 0;
        if (!same)
            return fail(STATUS_BAD_INPUT,
                        "--split would give other files for %s than for %s, which --key matches too",
                        name_of(part->plan), name_of(merged->parts[merged->base].plan));
        whole->survey.rows += part->plan->survey.rows;
    }
    return STATUS_OK;
}

status merged_collect_warnings(sort_plan *whole) {
    for (size_t m = 0; m < whole->merged->count; m++) {
        const text_list *warnings = &whole->merged->parts[m].plan->warnings;
        for (size_t i = 0; i < warnings->count; i++)
            TRY(text_list_add_once(whole->owner, &whole->warnings, warnings->items[i]));
    }
    return STATUS_OK;
}

status plans_merge(sort_plan *whole) {
    H5_LOCKED;
    merged_plans *merged = whole->merged;
    merger state = {merged, whole, NULL};
    TRY(merge_cuts(whole));
    whole->kept = NULL;
    whole->kept_count = 0;
    whole->kept_groups = whole->removed = (node_list){0};
    whole->attribute_edits = (edit_list){0};
    TRY(merge_targets(&state));
    for (merged_part *part = merged->parts; part < merged->parts + merged->count; part++) {
        const sort_plan *plan = part->plan;
        TRY(merge_objects(&state, part));
        for (size_t i = 0; i < plan->attribute_edits.count; i++)
            TRY(merge_edit(whole, part, plan->attribute_edits.items[i]));
        TRY(tree_status(plan->tree));
    }
    return tree_settle(whole->tree, merged_collect_warnings(whole));
}
