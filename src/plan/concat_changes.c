/* What an output needs, beside its sorted data, to be true to all the inputs. */
#include "plan/concat_joining.h"

bool concat_omits(const concat_inputs *inputs, const char *path) {
    for (size_t i = 0; i < inputs->omitted.count; i++)
        if (normal_path_is_within(path, inputs->omitted.items[i]))
            return true;
    return false;
}

const shown_values *concat_shown_values(const concat_inputs *inputs, const char *path) {
    for (size_t d = 0; d < inputs->dataset_count; d++) {
        const location *place = &inputs->datasets[d].joined->place;
        if (strcmp(place->path, path) == 0 || strcmp(place->link, path) == 0)
            return &inputs->datasets[d].shown;
    }
    return NULL;
}

status concat_view_part(const concat_inputs *inputs, size_t number, input *file) {
    H5_LOCKED;
    joined_files *alone;
    array *shown = pool_alloc(file->owner, inputs->dataset_count, sizeof *shown);
    size_t count = 0;
    TRY_ALLOC(shown);
    TRY(joined_files_create(file->owner, &(text_list){&inputs->paths.items[number], 1}, &alone));
    for (const joined_dataset *dataset = inputs->datasets; dataset < inputs->datasets + inputs->dataset_count;
         dataset++) {
        array stored, *view = &shown[count];
        if (!dataset->views)
            continue;
        count++;
        TRY(array_open_path(file, dataset->joined->place.path, &stored));
        TRY(joined_begin(alone, &stored, dataset->member->axis, view));
        TRY(joined_append(view, 0, &stored));
        joined_set_views(view, &dataset->views[number]);
        TRY(array_retype(file->owner, dataset->joined->type, view));
        view->fill = dataset->joined->fill;
        view->is_decoded = dataset->joined->is_decoded;
    }
    file->substitutes = count ? shown : NULL;
    file->substitute_count = count;
    file->stored_length = inputs->parts[number].length;
    file->joined = inputs;
    file->part = number;
    return STATUS_OK;
}

status concat_add_rewritten(sort_plan *plan, const char *path, const array *from, concat_changes *changes) {
    TRY(POOL_EXTEND(plan->owner, changes->rewritten, changes->rewritten_count));
    rewritten_dataset *added = &changes->rewritten[changes->rewritten_count++];
    added->from = *from;
    return array_open_path(plan->input, path, &added->origin);
}

static status compute_zeros(const array *self, const box *part, char *data, chunk_space *space) {
    (void)space;
    memset(data, 0, box_volume(part) * self->element_size);
    return STATUS_OK;
}

static status lengthen_dimension(sort_plan *plan, const char *path, concat_changes *changes) {
    array stored;
    TRY(array_open_path(plan->input, path, &stored));
    array zeros = array_as_bytes(&stored, NULL, NO_ADDRESS);
    zeros.extent.count[0] = plan->shape.count[plan->axis];
    zeros.compute = compute_zeros;
    return concat_add_rewritten(plan, path, &zeros, changes);
}

static status warn_of_omitted(sort_plan *plan, const text_list *paths, const char *reason) {
    if (paths->count == 0)
        return STATUS_OK;
    return plan_warn(plan, "the output omits %s, %s", join_names(plan->owner, paths), reason);
}

status concat_list_changes(sort_plan *plan, concat_changes *changes) {
    const concat_inputs *inputs = plan->input->joined;
    const bool keeps_keys = plan->spec.write_ranks && !plan->spec.only;
    const bool is_longer = plan->input->part == ALL_PARTS && inputs->paths.count > 1;
    *changes = (concat_changes){0};
    for (const joined_dataset *dataset = inputs->datasets; dataset < inputs->datasets + inputs->dataset_count;
         dataset++) {
        const bool is_rewritten = dataset->member->stays || (keeps_keys && (is_longer || dataset->views));
        array shown;
        if (is_rewritten) {
            TRY(array_open_path(plan->input, dataset->joined->place.path, &shown));
            TRY(concat_add_rewritten(plan, shown.place.path, &shown, changes));
        }
        if (dataset->categories &&
            (is_rewritten || plan_sorts(plan) || (plan->spec.quantiles.count && dataset > inputs->datasets)))
            TRY(concat_rewrite_categories(plan, dataset, changes));
    }
    if (plan->input->part != ALL_PARTS)
        return concat_rewrite_reordered(plan, &inputs->parts[plan->input->part], changes);
    for (size_t i = 0; i < inputs->dimensions.count; i++)
        TRY(lengthen_dimension(plan, inputs->dimensions.items[i], changes));
    for (size_t i = 0; i < inputs->omitted.count; i++)
        TRY(text_list_add(plan->owner, &changes->omitted, inputs->omitted.items[i]));
    TRY(warn_of_omitted(plan, &inputs->unfit, "since what is left has only one input's length"));
    return warn_of_omitted(plan, &inputs->differing, "since the inputs differ there");
}
