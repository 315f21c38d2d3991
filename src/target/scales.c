/* The dimension scales of the targets. An axis that no longer follows its scale gets a new one: `quantile`,
 * `rank`, or `row` for uneven rows that have become an axis. --only keeps a copy of the others. */
#include "hdf5/attribute.h"
#include "hdf5/digest.h"
#include "hdf5/dimension.h"
#include "plan/moves/neighbours.h"
#include "plan/moves/records.h"
#include "target/axis_labels.h"

typedef struct scale_planner {
    sort_plan *plan;
    bool replaces_scale;
    const char *sorted_axis, *row_axis; /* the paths of the new scales, once there are any */
} scale_planner;

/* A scale that an axis is to get. */
typedef struct new_scale {
    const target_kind *kind;
    const char *name;
    uint64_t length;
    const axis_labels *labels; /* for that kind */
} new_scale;

static status has_values(sort_plan *plan, const char *path, const new_scale *scale, bool *same) {
    SCOPED_POOL(scope);
    SCOPED_OFFSETS_READER(reader);
    input view = input_view(plan->input, &scope);
    selection stored;
    if (scale->labels) {
        uint64_t found, wanted;
        TRY(array_open_path(&view, path, &stored.data));
        TRY(digest_values(&stored.data, &found));
        TRY(digest_values(&scale->labels->values, &wanted));
        *same = found == wanted && same_type(stored.data.type, scale->labels->values.type);
        return STATUS_OK;
    }
    TRY(select_number(&view, path, &stored));
    TRY(buffer_reserve(&reader.stored, array_bytes(&stored.data)));
    TRY(array_read(&stored.data, &stored.data.extent, reader.stored.data, &reader.chunks));
    for (uint64_t i = 0; i < scale->length; i++)
        *same &= number_load(&stored.format, reader.stored.data + i * stored.format.size) ==
                 (scale->kind == &rank_scale_targets ? (long double)(i + 1) : plan->spec.quantiles.values[i]);
    return STATUS_OK;
}

/* Whether the input has a scale there, from an earlier job, with just the values that the new one needs. */
static status is_shared(sort_plan *plan, const char *path, const new_scale *scale, bool *shared) {
    node *found = tree_find(plan->tree, path);
    *shared = scale && scale->kind != &row_scale_targets && !plan->spec.only && !plan_leaves_all(plan) &&
              (!plan->uneven || plan->row_width) && node_says(found, "CLASS", "DIMENSION_SCALE") &&
              found->dims == 1 && found->sides[0] == scale->length && (found->is_number || scale->labels) &&
              !found->place.external && formats_role(found) != ROLE_PRIVATE;
    for (int axis = 0; *shared && axis < plan->shape.dims; axis++)
        if (axis == plan->axis || plan_groups_axis(plan))
            *shared = formats_dimension(plan_places(plan).key, axis).id != found->place.address;
    return *shared ? has_values(plan, path, scale, shared) : STATUS_OK;
}

/* Whether an earlier match of --key has put a scale of another length there. */
static bool is_other_scale(const sort_plan *plan, const char *path, const new_scale *scale) {
    while ((plan = plan->earlier_match))
        for (size_t t = 0; t < plan->target_count; t++)
            if (strcmp(plan->targets[t].layout.place.path, path) == 0)
                return plan->targets[t].layout.extent.count[0] != scale->length;
    return false;
}

/* A name that is taken gains a number. `scale` is NULL for one of the input's. */
static status find_path(sort_plan *plan, const char *wanted, const new_scale *scale, const char **path,
                        bool *shared) {
    TRY_ALLOC(*path = wanted);
    /* Past this, it is the group that is in the way. */
    for (size_t n = 1; n <= plan->target_count + 1000; n++) {
        TRY(is_shared(plan, *path, scale, shared));
        if (*shared || !(plan_name_is_taken(plan, *path) || (scale && is_other_scale(plan, *path, scale))))
            return STATUS_OK;
        TRY_ALLOC(*path = pool_format(plan->owner, "%s_%zu", wanted, n));
    }
    return fail(STATUS_BAD_INPUT, "there is no free name for the dimension scale %s", wanted);
}

status scales_find_free_path(sort_plan *plan, const char *wanted, const char **path) {
    bool shared;
    return find_path(plan, wanted, NULL, path, &shared);
}

/* It stands beside the scale that it replaces, where netCDF sees it from every variable that saw that one. */
static status add_new_scale(sort_plan *plan, const char *beside, new_scale scale, const char **path) {
    if (*path)
        return STATUS_OK;
    bool shared;
    TRY(find_path(plan,
                  pool_format(plan->owner, "%.*s%s", (int)(path_name(beside) - beside), beside, scale.name),
                  &scale, path, &shared));
    if (shared)
        return STATUS_OK;
    if (scale.labels)
        return axis_labels_add(plan, scale.labels, *path);
    const char *integer = scale.length <= INT32_MAX ? "int32" : "int64";
    const datatype *type = standard_type(scale.kind == &quantile_scale_targets ? "float64" : integer);
    output_target target = {
        .layout = {.type = type, .element_size = type->size, .extent = {1, {0}, {scale.length}}},
        .fate = TARGET_ADDED};
    TRY(input_locate(plan->input, *path, &target.layout.place));
    TRY(plan_add_target(plan, &target, (target_source){.kind = scale.kind, .timing = AT_LAYOUT}, true));
    plan->edits[plan->target_count - 1].is_new_scale = true;
    return STATUS_OK;
}

/* The target that takes a dataset's place, or target_count. */
static size_t find_replacement(const sort_plan *plan, haddr_t address) {
    size_t t = 0;
    while (t < plan->target_count &&
           (plan->targets[t].fate == TARGET_ADDED || plan->targets[t].fate == TARGET_MEMBER ||
            plan->targets[t].origin->place.address != address))
        t++;
    return t;
}

static status keep_scale(sort_plan *plan, const char *name, haddr_t address, const char **path);

/* A scale of several axes, such as netCDF's list of names, needs the dimensions of its other axes too. */
static status keep_further_dimensions(sort_plan *plan, const array *scale) {
    int wanted[MAX_DIMS];
    text_list datasets;
    TRY(dimension_axis_numbers(scale, wanted));
    TRY(input_list_datasets(plan->input, &datasets));
    for (size_t i = 0; i < datasets.count; i++) {
        const array other = {.dataset = h5_open(plan->input->id, datasets.items[i])};
        H5_SCOPED handle = other.dataset;
        int number = -1;
        const char *path;
        if (handle >= 0 && array_is_scale(&other))
            TRY(dimension_number(handle, &number));
        for (int axis = 1; number >= 0 && axis < scale->extent.dims; axis++)
            if (wanted[axis] == number)
                TRY(keep_scale(plan, datasets.items[i], h5_address(handle), &path));
    }
    return STATUS_OK;
}

/* Gives the path in the output of one of the input's scales. */
static status keep_scale(sort_plan *plan, const char *name, haddr_t address, const char **path) {
    const size_t replacement = find_replacement(plan, address);
    *path = replacement < plan->target_count ? plan->targets[replacement].layout.place.path : name;
    if (!plan->spec.only || replacement < plan->target_count)
        return STATUS_OK;
    for (size_t i = 0; i < plan->kept_count; i++) {
        *path = plan->kept[i].path;
        if (plan->kept[i].data.place.address == address)
            return STATUS_OK;
    }
    kept_dataset kept = {0};
    TRY(array_open_path(plan->input, name, &kept.data));
    TRY(scales_find_free_path(plan, name, &kept.path));
    TRY(POOL_EXTEND(plan->owner, plan->kept, plan->kept_count));
    plan->kept[plan->kept_count++] = kept;
    *path = kept.path;
    return kept.data.extent.dims > 1 ? keep_further_dimensions(plan, &kept.data) : STATUS_OK;
}

/* A netCDF coordinate is the scale of its own axis. A dataset of another file leaves its scales there. */
static status list_scales(sort_plan *plan, const array *data, int axis, scale_list *scales) {
    *scales = (scale_list){0};
    if (data->place.external || data->dataset <= 0)
        return STATUS_OK;
    if (data->extent.dims != 1 || !array_is_scale(data))
        return array_scales(plan->owner, data, axis, scales);
    *scales = (scale_list){(haddr_t *)&data->place.address, (const char **)&data->place.link, 1};
    return STATUS_OK;
}

static status keep_axis(sort_plan *plan, const array *data, int axis, bool just_moving, target_axis *kept) {
    scale_list scales;
    TRY(list_scales(plan, data, axis, &scales));
    TRY(dimension_label(plan->owner, data, axis, &kept->label));
    for (size_t i = 0; i < scales.count; i++) {
        const char *path;
        const size_t t = find_replacement(plan, scales.addresses[i]);
        if (!*scales.names[i] ||
            (just_moving && (t == plan->target_count || plan->sources[t].kind == &rewritten_targets)))
            continue;
        TRY(keep_scale(plan, scales.names[i], scales.addresses[i], &path));
        TRY(text_list_add(plan->owner, &kept->scales, path));
    }
    return STATUS_OK;
}

status scales_keep_dataset(sort_plan *plan, const char *path) {
    kept_dataset kept = {.path = path};
    TRY(array_open_path(plan->input, path, &kept.data));
    if (array_is_scale(&kept.data))
        return keep_scale(plan, path, kept.data.place.address, &path);
    if (H5Aexists(kept.data.dataset, "DIMENSION_LIST") > 0) {
        target_axis *axes = pool_alloc(plan->owner, (size_t)kept.data.extent.dims, sizeof *axes);
        TRY_ALLOC(kept.axes = axes);
        for (int d = 0; d < kept.data.extent.dims; d++)
            TRY(keep_axis(plan, &kept.data, d, false, &axes[d]));
    }
    TRY(POOL_EXTEND(plan->owner, plan->kept, plan->kept_count));
    plan->kept[plan->kept_count++] = kept;
    return STATUS_OK;
}

/* Whether the places of the sorted axis are no longer the key's elements in another order. */
static bool reshapes(const sort_plan *plan) {
    return plan->row_width && (plan->uneven || plan->spec.quantiles.count);
}

/* NULL if the axis has none. */
static status find_old_scale(sort_plan *plan, const array *origin, int axis, const char **path) {
    scale_list old;
    TRY(list_scales(plan, origin, axis, &old));
    *path = old.count == 0 ? NULL : *old.names[0] ? old.names[0] : "/";
    return STATUS_OK;
}

static status design_sorted_axis(scale_planner *planner, const array *origin, int at, target_axis *axis) {
    sort_plan *plan = planner->plan;
    const char *old;
    TRY(find_old_scale(plan, origin, at, &old));
    TRY(dimension_label(plan->owner, origin, at, &axis->label));
    if (!reshapes(plan))
        TRY(keep_axis(plan, origin, at, true, axis));
    if (!old || axis->scales.count > 0)
        return STATUS_OK;
    const bool quantiles = plan->spec.quantiles.count;
    TRY(add_new_scale(plan, old,
                      (new_scale){quantiles ? &quantile_scale_targets : &rank_scale_targets,
                                  quantiles ? "quantile" : "rank",
                                  .length = plan->out_shape.count[plan_out_axis(plan)]},
                      &planner->sorted_axis));
    axis->label = *axis->label ? path_name(planner->sorted_axis) : "";
    return text_list_add(plan->owner, &axis->scales, planner->sorted_axis);
}

/* netCDF needs a scale on every axis if there is one on any. The counts' own scale names the rows best. */
static status design_row_axis(scale_planner *planner, const array *origin, target_axis *axis) {
    sort_plan *plan = planner->plan;
    const array *lengths = plan->spec.counts ? &plan->counts.data : &plan->offsets.data;
    const char *old;
    TRY(find_old_scale(plan, origin, plan->axis, &old));
    axis->label = "";
    if (!old)
        return STATUS_OK;
    if (!plan->spec.group_by.count && lengths->extent.count[0] == plan->survey.rows &&
        (plan->spec.counts || !array_is_scale(lengths)))
        TRY(keep_axis(plan, lengths, 0, false, axis));
    if (axis->scales.count > 0)
        return STATUS_OK;
    TRY(add_new_scale(plan, old, (new_scale){&row_scale_targets, "row", .length = plan->survey.rows},
                      &planner->row_axis));
    return text_list_add(plan->owner, &axis->scales, planner->row_axis);
}

/* The groups and the quantiles always get their scales. But netCDF reads no dataset that has scales on only
 * some axes, so one that had none just gets their names as its labels. */
static status design_group_axes(scale_planner *planner, const array *origin, target_axis axes[2]) {
    sort_plan *plan = planner->plan;
    const char *old, *paths[2] = {NULL, NULL}, *label;
    axis_labels *labels;
    TRY(find_old_scale(plan, origin, plan->axis, &old));
    TRY(dimension_label(plan->owner, origin, plan->axis, &label));
    TRY(axis_labels_make(plan, &labels));
    const char *beside = old ? old : origin->place.path;
    if (labels->in_place)
        TRY(axis_labels_add(plan, labels, paths[0] = labels->values.place.path));
    TRY(add_new_scale(plan, beside,
                      (new_scale){&axis_label_targets, axis_labels_name(plan), plan->groups.count, labels},
                      &paths[0]));
    TRY(add_new_scale(plan, beside,
                      (new_scale){&quantile_scale_targets, "quantile", .length = plan->spec.quantiles.count},
                      &paths[1]));
    const bool has_scales =
        old || (!origin->place.external && H5Aexists(origin->dataset, "DIMENSION_LIST") > 0);
    for (int i = 0; i < 2; i++) {
        axes[i].label = *label || !has_scales ? path_name(paths[i]) : "";
        if (has_scales)
            TRY(text_list_add(plan->owner, &axes[i].scales, paths[i]));
    }
    planner->sorted_axis = paths[1];
    return STATUS_OK;
}

static status check_users_move(sort_plan *plan, const array *scale) {
    text_list datasets;
    TRY(input_list_datasets(plan->input, &datasets));
    for (size_t i = 0; i < datasets.count; i++) {
        SCOPED_POOL(scope);
        input view = input_view(plan->input, &scope);
        array other;
        if (node_list_has(&plan->removed, tree_find(plan->tree, datasets.items[i])))
            continue;
        const status opened = array_open_path(&view, datasets.items[i], &other);
        if (opened == STATUS_FAILED)
            return opened;
        for (int axis = 0; opened == STATUS_OK && !other.place.external && axis < other.extent.dims; axis++) {
            scale_list scales;
            TRY(array_scales(&scope, &other, axis, &scales));
            for (size_t s = 0; s < scales.count; s++)
                if (scales.addresses[s] == scale->place.address &&
                    (reshapes(plan) || find_replacement(plan, other.place.address) == plan->target_count))
                    return fail(STATUS_BAD_INPUT,
                                "%s would leave the dimension scale %s the wrong length for %s; add --only",
                                plan->spec.top ? "--top" : "--quantiles", scale->place.path,
                                other.place.path);
        }
    }
    return STATUS_OK;
}

/* These would have readers take the target for a scale, or for a PyTables table. */
static status drop_class(sort_plan *plan, size_t t) {
    static const char *const names[] = {"CLASS", "NAME", "REFERENCE_LIST", "_Netcdf4Dimid", "NROWS"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        TRY(text_list_add(plan->owner, &plan->edits[t].dropped_attributes, names[i]));
    return STATUS_OK;
}

static status check_padded_table(sort_plan *plan, const array *table) {
    status_set_message(
        "--pad gives %s two axes, and PyTables reads no such table; --to-soa writes arrays that it does read",
        table->place.path);
    return plan_leaves_all(plan) ? plan_warn(plan, "%s", status_message()) : STATUS_BAD_INPUT;
}

static status design_axes(scale_planner *planner, size_t t) {
    sort_plan *plan = planner->plan;
    const output_target target = plan->targets[t]; /* adding a scale moves the list */
    const array *origin = target.origin;
    const bool is_values = target_holds_labels(plan, t);
    const bool follows_key =
        (plan->sources[t].timing == FROM_BATCHES || plan->sources[t].follows_key) && !plan->spec.write_ranks;
    const record_dataset *part =
        origin && target.fate != TARGET_ADDED ? records_find(plan, &origin->place) : NULL;
    const uint32_t later_axes = part && !plan_leaves_all(plan) ? part->other_axes : 0;
    if (!origin || origin->dataset <= 0 ||
        !(plan->spec.only || is_values || ((follows_key || later_axes) && planner->replaces_scale)))
        return STATUS_OK;
    const char *class;
    TRY(attribute_text(plan->owner, origin->dataset, "CLASS", &class));
    const bool in_place = target.fate == TARGET_KEPT || target.fate == TARGET_RECREATED;
    const bool is_scale = in_place && array_is_scale(origin),
               changes_kind = reshapes(plan) && (follows_key || is_values);
    if (is_scale && !plan->spec.only)
        TRY(check_users_move(plan, origin));
    const bool is_table = class && strcmp(class, "TABLE") == 0;
    if (in_place && changes_kind && is_table && plan->spec.pad.count)
        TRY(check_padded_table(plan, origin));
    if (in_place && changes_kind && (is_scale || is_table))
        TRY(drop_class(plan, t));
    else if (is_scale)
        return STATUS_OK;

    const int dims = target.layout.extent.dims, added = follows_key ? plan_out_axis(plan) - plan->axis : 0;
    target_axis *axes = pool_alloc(plan->owner, (size_t)dims, sizeof *axes);
    TRY_ALLOC(axes);
    for (int d = 0; d < dims; d++) {
        if (added && plan_groups_axis(plan) && d == plan->axis)
            TRY(design_group_axes(planner, origin, &axes[d++]));
        else if (d == 0 && ((added && plan->uneven) || is_values))
            TRY(design_row_axis(planner, origin, &axes[d]));
        else if (follows_key && d == plan_out_axis(plan))
            TRY(design_sorted_axis(planner, origin, plan->axis, &axes[d]));
        else if (later_axes >> d & 1)
            TRY(design_sorted_axis(planner, origin, d, &axes[d]));
        else
            TRY(keep_axis(plan, origin, d > plan->axis ? d - added : d, false, &axes[d]));
    }
    /* A dataset with no scales keeps its attributes as they are. */
    if (added || H5Aexists(origin->dataset, "DIMENSION_LIST") > 0 || array_is_scale(origin))
        plan->edits[t].axes = axes;
    return STATUS_OK;
}

static status add(sort_plan *plan) {
    scale_planner planner = {.plan = plan,
                             .replaces_scale = plan_resizes_axis(plan) || plan_relabels_axis(plan)};
    for (size_t t = 0, count = plan->target_count; !plan->spec.describes_result && t < count; t++)
        TRY(design_axes(&planner, t));
    plan->new_dimension = planner.sorted_axis;
    return STATUS_OK;
}

/* The counts of CF's ragged arrays name the dimension that they cut into rows. */
static status finish_layout(const sort_plan *plan, output *file) {
    const char *axis_name = NULL;
    for (size_t t = 0; t < plan->target_count; t++)
        if (plan->sources[t].kind == &rank_scale_targets)
            axis_name = path_name(plan->targets[t].layout.place.path);
    for (size_t t = 0; axis_name && t < plan->target_count; t++) {
        if (plan->sources[t].kind != &count_targets)
            continue;
        H5_SCOPED counts = H5Oopen(file->id, plan->targets[t].layout.place.path, H5P_DEFAULT);
        H5_WRITE(counts, plan->counts.path);
        if (H5Aexists(counts, "sample_dimension") > 0)
            TRY(attribute_set_text(counts, "sample_dimension", plan->row_width ? NULL : axis_name));
    }
    return STATUS_OK;
}

const target_kind scale_targets = {.add = add, .finish_layout = finish_layout};
