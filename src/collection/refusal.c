/* The words for a file that does not fit the model. --leave joins values as they are stored, so it is offered
 * only where they may still mean the same, and --join only where it can supply what is missing. */
#include "collection/joining.h"
#include "formats/describing.h"
#include "formats/netcdf.h"
#include "hdf5/dimension.h"

static bool is_quotable(const char *text) {
    return *text && strlen(text) < 80 && !strchr(text, '\n');
}

static bool counts_time(node *holder) {
    cf_time time;
    return concat_read_time(holder, &time) || strcasestr(node_text(holder, "units"), " since ");
}

static status refuse_attribute(const joining *state, const concat_file *file, const concat_fact *fact) {
    node_tree *tree = file->plan.tree;
    const char *path = fact->holder->place.path, *name = fact->attribute;
    node *ours = tree_find(state->model.plan.tree, path), *theirs = tree_find(tree, path);
    const char *first = concat_path(&state->model), *second = concat_path(file), *a = node_text(ours, name),
               *b = node_text(theirs, name);
    const char *cause = is_quotable(a) && is_quotable(b)
                            ? tree_format(tree, "\"%s\" in %s, but \"%s\" in %s", a, first, b, second)
                            : tree_format(tree, "not the same in %s and %s", first, second);
    const char *leave = plan_option(&file->plan, "--leave", tree_format(tree, "%s@%s", path, name));
    const char *remedy = tree_format(tree, "save them with the same %s", name);
    if (describing_use(fact->holder, name) != USE_DECODES)
        remedy =
            tree_format(tree, "if they mean the same regardless, %s joins them as they are stored", leave);
    else if (name_starts_with(a, "datetime64") || name_starts_with(a, "timedelta64"))
        remedy = "save them with one type, and times with one unit, as from dt.as_unit(\"ns\")";
    else if (name_is_one_of(name, "units unit") && !counts_time(ours) && !counts_time(theirs))
        remedy = tree_format(tree, "convert them, or if both are names of one unit, add %s", leave);
    else if (strcmp(name, "info") == 0)
        remedy = tree_format(tree,
                             "save them with the same zones, periods and order of categories, or if only the "
                             "freq of plain times differs, add %s",
                             leave);
    else if (state->spec.raw)
        remedy = tree_format(tree, "%s, or try without --raw", remedy);
    return fail(STATUS_BAD_INPUT, "--concat: the %s attribute of %s is %s, so their values do not mix; %s",
                name, path, cause, remedy);
}

static status refuse_contents(const joining *state, const concat_file *file, node *holder) {
    const node *table = formats_dimension(holder, 0).home;
    const bool apart = table && table->parent && !normal_path_is_within(state->group, table->place.path);
    return fail(
        STATUS_BAD_INPUT,
        "--concat: %s is not the same in %s and %s, and is not joined with the key; %s keeps "
        "what the former has, and -o FOLDER/ gives each input an output%s",
        holder->place.path, concat_path(&state->model), concat_path(file),
        plan_option(&file->plan, "--leave", (apart ? table : holder)->place.path),
        apart && gadget_file_count(holder) ? ". A key such as 'PartType*/ParticleIDs' joins every type" : "");
}

status concat_refuse_fact(const joining *state, const concat_file *file, const concat_fact *fact) {
    node_tree *tree = file->plan.tree;
    node *holder = fact->holder;
    const char *path = holder->place.path, *subject = path, *remedy;
    if (fact->attribute)
        return strcmp(fact->attribute, "DIMENSION_LIST") == 0 ? concat_refuse_axes(state, file, path)
                                                              : refuse_attribute(state, file, fact);
    if (fact->kind == FACT_CONTENTS)
        return refuse_contents(state, file, holder);
    if (fact->kind == FACT_DECODES) {
        const node *owner = formats_is_column(fact->member->parent) ? fact->member->parent : fact->member;
        subject =
            tree_format(tree, "the list %s, of the labels or categories of %s,", path, owner->place.path);
        remedy = "save them with the same list";
    } else if (describing_rank_as_names(holder, formats_dimension(holder, 0)) != NAMES_NOTHING) {
        remedy = "it labels an axis, whose places cannot be matched as they are";
    } else {
        remedy = tree_format(tree, "if they %s regardless, %s keeps the former's",
                             holder->dims ? "have the same places in the same order" : "belong together",
                             plan_option(&file->plan, "--leave", path));
        if (holder->scales && holder->type->class == TYPE_STRING && !netcdf_is_auxiliary(holder))
            remedy = tree_format(tree, "if it names the places, save it as a coordinate; or %s", remedy);
    }
    return fail(STATUS_BAD_INPUT, "--concat: %s is not the same in %s and %s, so their values do not mix; %s",
                subject, concat_path(&state->model), concat_path(file), remedy);
}

status concat_refuse_member(const concat_file *file, const concat_member *member, const concat_file *other) {
    const char *joins =
        file->plan.spec.join ? NULL : alignment_joins(file->aligned, concat_node(file, member));
    return fail(
        STATUS_BAD_INPUT,
        "--concat: %s %s in %s, but in %s it is missing or has another length; %sname it with --leave",
        member->data.place.path, member->stays ? "has the joined axis" : "moves with the key",
        concat_path(file), concat_path(other),
        joins ? tree_format(file->plan.tree, "add --join %s, or ", joins) : "");
}

/* Such as "time, lat"; empty unless all have names. */
static const char *list_dimensions(const concat_file *file, const array *data) {
    node_tree *tree = file->plan.tree;
    const char *all = "";
    for (int axis = 0; axis < data->extent.dims; axis++) {
        text_list names = {0};
        if (data->place.external || !tree_note(tree, dimension_names(file->plan.owner, data, axis, &names)) ||
            names.count == 0)
            return "";
        all = tree_format(tree, "%s%s%s", all, axis ? ", " : "", names.items[0]);
    }
    return all;
}

status concat_refuse_axes(const joining *state, const concat_file *file, const char *path) {
    const concat_member *ours = concat_find_member(&state->model.members, path, 0),
                        *theirs = concat_find_member(&file->members, path, 0);
    const char *first = concat_path(&state->model), *second = concat_path(file);
    if (!ours || !theirs)
        return fail(STATUS_BAD_INPUT, "--concat: %s has other dimensions in %s than in %s", path, first,
                    second);
    const char *a = list_dimensions(&state->model, &ours->data), *b = list_dimensions(file, &theirs->data);
    if (strcmp(a, b) != 0)
        return fail(STATUS_BAD_INPUT,
                    "--concat: %s has the dimensions (%s) in %s, but (%s) in %s; save them with the same "
                    "dimensions in the same order",
                    path, *a ? a : "unnamed", first, *b ? b : "unnamed", second);
    if (ours->axis != theirs->axis)
        return fail(STATUS_BAD_INPUT,
                    "--concat: the joined axis of %s is axis %d in %s, but axis %d in %s; transpose one",
                    path, ours->axis, first, theirs->axis, second);
    const box *x = &ours->data.extent, *y = &theirs->data.extent;
    return fail(STATUS_BAD_INPUT, "--concat: %s is %s in %s, but %s in %s; only axis %d may differ", path,
                format_shape(x->dims, x->count, " x ").text, first,
                format_shape(y->dims, y->count, " x ").text, second, ours->axis);
}

static const char *find_lacking(const frame_columns *in, const frame_columns *other) {
    for (size_t i = 0; i < in->names.count; i++)
        if (!text_list_has(&other->names, in->names.items[i]))
            return in->names.items[i];
    return NULL;
}

static bool are_equal(const text_list *a, const text_list *b) {
    bool equal = a->count == b->count;
    for (size_t i = 0; equal && i < a->count; i++)
        equal = a->items[i] && b->items[i] && strcmp(a->items[i], b->items[i]) == 0;
    return equal;
}

/* pandas groups the columns into blocks by their types, and lists their order apart from that. */
static bool are_stored_alike(const frame_columns *a, const frame_columns *b, const node *ours,
                             const node *theirs) {
    return are_equal(&a->names, &b->names) && are_equal(&a->paths, &b->paths) &&
           strcmp(node_text(ours, "non_index_axes"), node_text(theirs, "non_index_axes")) == 0 &&
           !strstr(status_message(), "/axis0 is not the same");
}

/* The fixed format stores a placeholder for an index that is empty. */
static bool is_placeholder(const node *frame) {
    return node_find_attribute(node_child(frame, "axis1"), "shape");
}

void concat_explain_frame(const joining *state, const concat_file *file) {
    node *ours = tree_find(state->model.plan.tree, state->group),
         *theirs = tree_find(file->plan.tree, state->group);
    const char *first = concat_path(&state->model), *second = concat_path(file);
    frame_columns a, b;
    if (!ours || !theirs || !tree_note(theirs->tree, pandas_list_columns(ours, &a)) ||
        !tree_note(theirs->tree, pandas_list_columns(theirs, &b)) || a.names.count == 0 || b.names.count == 0)
        return;
    const char *only_ours = find_lacking(&a, &b), *lacking = only_ours ? only_ours : find_lacking(&b, &a);
    if (is_placeholder(ours) != is_placeholder(theirs))
        status_set_message(
            "--concat: the pandas frame %s is empty in %s, and does not join that of %s; omit the "
            "former",
            state->group, is_placeholder(ours) ? first : second, is_placeholder(ours) ? second : first);
    else if (lacking)
        status_set_message("--concat: the pandas frame %s has the column %s in %s, but not in %s, and --join "
                           "cannot add or drop a frame's columns; save each after reindex(columns=...) and "
                           "astype(...), with the same columns and types",
                           state->group, lacking, only_ours ? first : second, only_ours ? second : first);
    else if (!are_stored_alike(&a, &b, ours, theirs))
        status_set_message(
            "--concat: the columns of the pandas frame %s have another order, type or storage in "
            "%s than in %s; save each after frame[first.columns].astype(...), with the same types "
            "and the same options of to_hdf",
            state->group, second, first);
}
