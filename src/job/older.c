#include "job/older.h"

#include "plan/keys/computed.h"
#include "plan/moves/neighbours.h"
#include "plan/rows/offsets.h"
#include "plan/rows/row_scan.h"

static bool is_root_path(const char *path) {
    return path[strspn(path, "/")] == '\0';
}

static status upgrade(pool *owner, sort_spec *spec, bool drops_root) {
    const text_list given = spec->leave;
    spec->leave = (text_list){0};
    for (size_t i = 0; i < given.count; i++)
        if (!drops_root || !is_root_path(given.items[i]))
            TRY(text_list_add(owner, &spec->leave, given.items[i]));
    spec->older = true;
    return text_list_add(owner, &spec->leave, "/");
}

/* The user may have turned an old command's --group-by PATH into stretch(PATH), which gives the same rows. */
static status unwrap_stretches(pool *owner, sort_spec *spec) {
    static const char call[] = "stretch(";
    text_list paths = {0};
    for (size_t g = 0; g < spec->group_by.count; g++) {
        const char *given = spec->group_by.items[g];
        if (!name_starts_with(given, call) || !name_ends_with(given, ")"))
            return STATUS_OK;
        given += strlen(call);
        TRY(text_list_add(owner, &paths, pool_format(owner, "%.*s", (int)strlen(given) - 1, given)));
    }
    spec->group_by = paths;
    return STATUS_OK;
}

status older_upgrade_spec(pool *owner, sort_spec *spec) {
    return upgrade(owner, spec, false);
}

status older_candidate(pool *owner, const sort_spec *spec, int number, const sort_spec **candidate) {
    sort_spec *made = pool_alloc(owner, 1, sizeof *made);
    TRY_ALLOC(*candidate = made);
    *made = *spec;
    if (spec->older)
        return STATUS_OK;
    TRY(unwrap_stretches(owner, made));
    return upgrade(owner, made, number > 0);
}

int older_match_options(const sort_spec *spec, const json_t *options) {
    SCOPED_POOL(scope);
    for (int c = 0; c < OLDER_CANDIDATES; c++) {
        const sort_spec *candidate;
        json_auto_t *written =
            older_candidate(&scope, spec, c, &candidate) == STATUS_OK ? spec_to_json(candidate) : NULL;
        if (json_equal(written, options))
            return c;
    }
    return OLDER_CANDIDATES;
}

static bool is_from_first_release(const json_t *identity) {
    return !json_object_get(json_object_get(identity, "input"), "sample");
}

bool older_same_input(const json_t *stored, const json_t *identity) {
    json_auto_t *compared = json_deep_copy(json_object_get(identity, "input"));
    if (is_from_first_release(stored))
        json_object_del(compared, "sample");
    return json_equal(json_object_get(stored, "input"), compared);
}

/* Release 1.0 knew _FillValue, missing_value and _Unsigned = "true". */
static bool first_release_misread(const key *by) {
    const value_meaning *meaning = &by->meaning;
    return meaning->implied_gaps > 0 || meaning->has_range || meaning->mask || meaning->scale < 0 ||
           (by->value.format.kind == NUMBER_SIGNED && by->value.type->is_integer &&
            by->value.type->number.kind == NUMBER_UNSIGNED);
}

/* It carried a group's own datasets, by their shape alone. */
static bool first_release_miscarried(const sort_plan *plan, node *group) {
    const node_list below = node_descendants(group);
    for (size_t i = 0; i < below.count; i++) {
        node *item = below.items[i];
        const bool moves = node_is_dataset(item) && plan_moves(plan, &item->place);
        if (item->parent != group ? moves && formats_is_column(node_below(group, item))
                                  : !moves && node_fits(item, plan_places(plan).key, plan->shape.dims) &&
                                        !plan_leaves(plan, item, group) && !plan_cuts_by(plan, item) &&
                                        !node_says(item, "CLASS", "DIMENSION_SCALE"))
            return true;
    }
    return false;
}

static bool first_release_differs(const sort_plan *plan) {
    bool differs = false;
    for (size_t k = 0; k < plan->key_count; k++)
        differs |= first_release_misread(&plan->keys[k]);
    for (size_t i = 0; i < plan->spec.carry.count; i++)
        differs |= first_release_miscarried(plan, tree_find(plan->tree, plan->spec.carry.items[i]));
    return differs;
}

/* Release 1.1 left groups apart, and wrote their labels only in some cases. */
static bool groups_differ(const sort_plan *plan) {
    if (!plan->uneven || plan->group_by_count == 0 || plan->spec.older)
        return false;
    if (plan->spec.quantiles.count || computed_of(&plan->group_by->value.data))
        return plan->spec.quantiles.count;
    SCOPED_OFFSETS_READER(reader);
    row_scan scan = {.end_row = UINT64_MAX,
                     .end_element = plan->shape.count[0],
                     .take = skip_row,
                     .chunks = &reader.chunks,
                     .stops_if_unordered = true};
    return scan_rows(plan, &scan) != STATUS_OK || scan.unordered;
}

bool older_same_result(const file_job *job, const json_t *stamp) {
    const sort_plan *plan = &job->plan;
    return !plan->moves_unnamed && !groups_differ(plan) &&
           !(is_from_first_release(stamp) && first_release_differs(plan));
}

status older_check_plan(const file_job *job, const json_t *stored) {
    const sort_plan *plan = plan_as_described(&job->plan);
    if (json_integer_value(json_object_get(stored, "format")) == 1 &&
        (first_release_differs(plan) || plan->other_offsets_count > 0))
        return fail(STATUS_BAD_INPUT,
                    "release 1.0 began it, and gave this job a result that has since been corrected");
    return STATUS_OK;
}
