/* The key of a job that names none. */
#include "hdf5/scale.h"
#include "plan/moves/neighbours.h"

static status is_candidate(input *file, const char *path, bool *candidate, bool *is_scale) {
    SCOPED_POOL(scope);
    input view = input_view(file, &scope);
    array data;

    const status outcome = array_open_path(&view, path, &data);
    *candidate = outcome == STATUS_OK && data.extent.dims > 0 && data.type->is_number;
    *is_scale = *candidate && array_is_scale(&data);
    return outcome == STATUS_FAILED ? outcome : STATUS_OK;
}

/* The datasets that the options give another part to, as they appear in an input or in its result. */
static status list_other_parts(sort_plan *plan, text_list *paths) {
    const sort_spec *spec = &plan->spec;
    const char *const named[] = {spec->indices,       spec->offsets,     spec->counts,      spec->mask,
                                 spec->write_offsets, spec->write_ranks, spec->write_source};
    for (size_t i = 0; i < sizeof named / sizeof *named; i++)
        if (named[i])
            TRY(text_list_add(plan->owner, paths, normal_path(plan->owner, named[i])));
    for (size_t g = 0; g < plan->group_by_count; g++)
        TRY(text_list_add(plan->owner, paths, plan->group_by[g].value.path));
    return STATUS_OK;
}

/* Any dataset will do, if all but scalars and those that are left have one length. */
static node *find_any_column(const sort_plan *plan, const text_list *others) {
    const node_list all = node_descendants(tree_find(plan->tree, "/"));
    node *first = NULL;
    for (size_t i = 0; i < all.count; i++) {
        node *dataset = all.items[i];
        if (!node_is_dataset(dataset) || dataset->dims == 0 || text_list_has(others, dataset->place.path) ||
            formats_role(dataset) == ROLE_PRIVATE || plan_leaves(plan, dataset, node_root(dataset)))
            continue;
        if (first && dataset->sides[0] != first->sides[0])
            return NULL;
        first = first ? first : dataset;
    }
    return first;
}

static node *find_records(sort_plan *plan, const text_list *others) {
    node *found = anndata_names_of_cells(tree_find(plan->tree, "/"));
    if (found)
        return found;
    found = find_any_column(plan, others);
    plan->file_is_table = found != NULL;
    /* A result may have lost its format. */
    const node_list all = node_descendants(plan->spec.describes_result ? tree_find(plan->tree, "/") : NULL);
    for (size_t i = 0; !found && i < all.count; i++)
        found = node_find_attribute(all.items[i], STAMP_ATTRIBUTE) ? all.items[i] : NULL;
    return found;
}

/* A dimension scale is the key only if there is nothing else. */
status plan_find_default_key(sort_plan *plan, const char **path) {
    text_list datasets, others = {0}, candidates = {0}, scales = {0};
    TRY(list_other_parts(plan, &others));
    /* Under --leave /, the key would be all that moves, so it must be the only one. */
    const bool takes_records =
        !plan_leaves_all(plan) || (plan->spec.carry_all.count > 0 && !plan->spec.older);
    const bool is_shuffled = plan->spec.shuffle.given;
    /* A sort by the groups' own column keeps the order within each. */
    const bool only_splits = !is_shuffled && split_is_by_groups(plan->spec.split);
    const node *records = (is_shuffled || only_splits) && takes_records ? find_records(plan, &others) : NULL;
    TRY(tree_status(plan->tree));
    if (only_splits || records) {
        *path = only_splits ? plan->spec.group_by.items[0] : records->place.path;
        return STATUS_OK;
    }
    TRY(input_list_datasets(plan->input, &datasets));
    for (size_t i = 0; i < datasets.count; i++) {
        const char *name = datasets.items[i];
        bool candidate, is_scale;
        TRY(is_candidate(plan->input, name, &candidate, &is_scale));
        if (candidate && !text_list_has(&others, name))
            TRY(text_list_add(plan->owner, is_scale ? &scales : &candidates, name));
    }
    if (candidates.count == 0)
        candidates = scales;
    if (candidates.count != 1 && is_shuffled)
        return fail(STATUS_BAD_INPUT,
                    "--shuffle needs a --key here, to say what the records are: any one that has an entry "
                    "for each along its first axis, which `rowsort inspect` shows. --carry / then moves the "
                    "others of that length");
    if (candidates.count != 1 && plan->spec.group_by.count && plan_sorts(plan))
        return fail(STATUS_BAD_INPUT,
                    "--key is needed, to order the records of each group; %s keeps the input's order, and "
                    "--shuffle SEED gives a random one",
                    plan_option(plan, "--key", plan->spec.group_by.items[0]));
    if (candidates.count != 1 && plan->spec.split)
        return fail(STATUS_BAD_INPUT,
                    "--split needs an order: --key 'stretch(PATH)', with any column of the table, keeps the "
                    "input's, and --shuffle SEED gives a random one");
    if (candidates.count == 0)
        return fail(STATUS_BAD_INPUT, "there is no numeric dataset to sort; --key may also name strings or a "
                                      "compound's member, which `rowsort inspect` lists");
    if (candidates.count > 1)
        return fail(STATUS_BAD_INPUT,
                    "--key is needed, since there are several numeric datasets: %s; `rowsort inspect` "
                    "suggests commands",
                    join_names(plan->owner, &candidates));
    *path = candidates.items[0];
    return STATUS_OK;
}
