/* What an output needs, beside its sorted data, to be true to all the inputs. */
#include "collection/joining.h"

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

void concat_mark_input(const concat_inputs *inputs, size_t number, input *file) {
    file->joined = inputs;
    file->part = number;
    file->joins_several = inputs->one_output && inputs->paths.count > 1;
    file->lengths_differ = inputs->lengths_differ;
}

status concat_substitute(const array *joined, size_t count, input *file) {
    const size_t total = count + file->substitute_count;
    array *all = pool_alloc(file->owner, total + 1, sizeof *all);
    TRY_ALLOC(all);
    for (size_t i = 0; i < total; i++)
        all[i] = i < count ? joined[i] : file->substitutes[i - count];
    file->substitutes = total ? all : NULL;
    file->substitute_count = total;
    return STATUS_OK;
}

status concat_align_part(const concat_inputs *inputs, size_t number, input *file) {
    return file->edits ? STATUS_OK : alignment_apply(inputs->aligned, number, true, file);
}

status concat_view_part(const concat_inputs *inputs, size_t number, input *file) {
    H5_LOCKED;
    joined_files *alone;
    array *shown = pool_alloc(file->owner, inputs->dataset_count, sizeof *shown);
    size_t count = 0;
    TRY_ALLOC(shown);
    TRY(concat_align_part(inputs, number, file));
    TRY(joined_files_create(file->owner, &(text_list){&inputs->paths.items[number], 1}, &alone));
    for (const joined_dataset *dataset = inputs->datasets; dataset < inputs->datasets + inputs->dataset_count;
         dataset++) {
        array stored, *view = &shown[count];
        if (!dataset->views && !dataset->index_type)
            continue;
        count++;
        TRY(array_open_path(file, dataset->joined->place.path, &stored));
        TRY(joined_begin(alone, &stored, dataset->member->axis, view));
        TRY(dataset->views ? joined_append(view, 0, &stored)
                           : joined_append_offsets(view, 0, &stored, true, 0));
        TRY(array_retype(file->owner, dataset->joined->type, view));
        joined_set_views(view, dataset->views ? &dataset->views[number] : NULL);
        view->fill = dataset->joined->fill;
        view->is_decoded = dataset->joined->is_decoded;
    }
    TRY(concat_substitute(shown, count, file));
    file->stored_length = inputs->parts[number].length;
    concat_mark_input(inputs, number, file);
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
    TRY(concat_add_rewritten(plan, path, &zeros, changes));
    changes->rewritten[changes->rewritten_count - 1].has_records = true;
    return STATUS_OK;
}

static status warn_of_omitted(sort_plan *plan, const text_list *paths, const char *reason) {
    if (paths->count == 0)
        return STATUS_OK;
    return plan_warn(plan, "the output omits %s, %s", join_names(plan->owner, paths), reason);
}

/* A dataset that has a view of its own is empty in the file that the output starts from. */
static status list_aligned(sort_plan *plan, const concat_inputs *inputs, concat_changes *changes) {
    const input *file = plan->input;
    for (size_t s = 0; !plan->spec.only && s < file->substitute_count; s++) {
        const array *shown = &file->substitutes[s];
        if (aligned_view_of(shown) && !concat_shown_values(inputs, shown->place.path) &&
            !concat_omits(inputs, shown->place.path) &&
            !plan_leaves_to_match(plan, plan_find(plan, &shown->place)))
            TRY(concat_add_rewritten(plan, shown->place.path, shown, changes));
    }
    text_list lost = {0};
    for (size_t i = 0; i < inputs->paths.count; i++) {
        const text_list own = file->part == ALL_PARTS || file->part == i
                                  ? alignment_omitted(inputs->aligned, i)
                                  : (text_list){0};
        for (size_t n = 0; n < own.count; n++)
            TRY(concat_omits(inputs, own.items[n]) ? STATUS_OK
                                                   : text_list_add_once(plan->owner, &lost, own.items[n]));
    }
    return warn_of_omitted(plan, &lost, "since it cannot have the labels or the records of all the inputs");
}

status concat_find_stale_attributes(sort_plan *plan) {
    const concat_inputs *inputs = plan->input->joined;
    if (!plan->spec.write_ranks)
        TRY(plan_find_stale_attributes(plan));
    stale_query query = plan_stale_query(plan);
    for (size_t i = 0; inputs && inputs->one_output && i < inputs->own_attributes.count; i++)
        TRY(stale_remove(&query, tree_find(plan->tree, "/"), inputs->own_attributes.items[i],
                         "is true of only some inputs"));
    return STATUS_OK;
}

status concat_list_changes(sort_plan *plan, concat_changes *changes) {
    concat_inputs alone;
    if (!plan->input->joined)
        TRY(concat_sort_out_split(plan, &alone));
    const concat_inputs *inputs = plan->input->joined ? plan->input->joined : &alone;
    const bool keeps_keys = plan->spec.write_ranks && !plan->spec.only;
    const bool is_longer = plan->input->part == ALL_PARTS && inputs->paths.count > 1;
    *changes = (concat_changes){0};
    for (const joined_dataset *dataset = inputs->datasets; dataset < inputs->datasets + inputs->dataset_count;
         dataset++) {
        const bool is_rewritten =
            dataset->member->stays || (keeps_keys && (is_longer || dataset->views || plan->input->edits));
        array shown;
        if (is_rewritten) {
            TRY(array_open_path(plan->input, dataset->joined->place.path, &shown));
            TRY(concat_add_rewritten(plan, shown.place.path, &shown, changes));
            changes->rewritten[changes->rewritten_count - 1].has_records = true;
        }
        if (dataset->categories &&
            (is_rewritten || plan_sorts(plan) || (plan->spec.quantiles.count && dataset > inputs->datasets)))
            TRY(concat_rewrite_categories(plan, dataset, changes));
    }
    if (inputs != &alone)
        TRY(list_aligned(plan, inputs, changes));
    if (inputs != &alone && plan->input->part != ALL_PARTS)
        return STATUS_OK;
    for (size_t i = 0; i < inputs->dimensions.count; i++)
        TRY(lengthen_dimension(plan, inputs->dimensions.items[i], changes));
    for (size_t i = 0; i < inputs->omitted.count; i++)
        TRY(text_list_add(plan->owner, &changes->omitted, inputs->omitted.items[i]));
    TRY(warn_of_omitted(plan, &inputs->unfit,
                        plan->spec.split
                            ? "since what is left does not fit a part of the records"
                            : "since what is left, or points at one record, fits only one input"));
    return warn_of_omitted(plan, &inputs->differing, "since the inputs differ there");
}
