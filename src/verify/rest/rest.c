/* Checks that a sorted file has all that its input has beside the targets: every link, attribute and dataset.
 * The root rank walks the two files, and leaves the large datasets to all ranks and threads. What HDF5 cannot
 * read of the input is passed over, and so is whatever the sorted file has in addition. */
#include "verify/rest/rest.h"

#include <search.h>
#include <stdlib.h>

#include "base/stage.h"
#include "collection/concat.h"
#include "plan/moves/neighbours.h"
#include "plan/moves/records.h"
#include "runtime/threads.h"
#include "target/division.h"
#include "target/merged.h"
#include "target/target.h"
#include "verify/records/records.h"

enum { LARGEST_SMALL_DATASET = 4 << 20 };

static const job_resources one_thread = {.ranks = &lone_thread, .threads = 1};

/* One of the input's objects. */
typedef struct listed_object {
    haddr_t address;
    const char *path;  /* NULL until the walk has reached it */
    haddr_t in_sorted; /* where that path leads in the sorted file */
    changed_object change;
    bool removed;
    H5O_type_t type;
} listed_object;

typedef struct file_walk {
    file_pair files;
    pool *owner;
    void *by_address;
    listed_object **reached; /* parents first */
    size_t reached_count;
    text_list localised; /* the paths of targets, along which external links may have been replaced */
    buffer large;        /* the paths of the datasets that are left, each with its NUL */
    uint64_t large_size;
} file_walk;

static int compare_objects(const void *left, const void *right) {
    const haddr_t a = *(const haddr_t *)left, b = *(const haddr_t *)right;
    return (a > b) - (a < b);
}

static status find_object(file_walk *walk, haddr_t address, listed_object **object) {
    TRY_ALLOC(*object = pool_alloc(walk->owner, 1, sizeof **object));
    (*object)->address = address;
    listed_object **entry = tsearch(*object, &walk->by_address, compare_objects);
    TRY_ALLOC(entry);
    *object = *entry;
    return STATUS_OK;
}

static bool has_link(const input *file, const char *path) {
    H5_LOCKED;
    return H5Lexists(file->id, path, H5P_DEFAULT) > 0;
}

/* Under --concat the plan's addresses are another file's, so this goes by path. */
static status note_change(file_walk *walk, const char *path, changed_object change, bool removed) {
    input view = input_view(walk->files.original, walk->owner);
    location place;
    listed_object *object;
    TRY(input_locate(&view, path, &place));
    TRY(text_list_add(walk->owner, &walk->localised, place.link));
    if (place.kind != OBJECT_DATASET || place.external)
        return STATUS_OK;
    TRY(find_object(walk, place.address, &object));
    object->change = object->change.plan ? object->change : change;
    object->removed |= removed;
    return STATUS_OK;
}

static status note_changes(file_walk *walk, const sort_plan *plan) {
    for (size_t t = 0; t < plan->target_count; t++) {
        const output_target *target = &plan->targets[t];
        TRY(note_change(walk, (target->fate == TARGET_ADDED ? &target->layout : target->origin)->place.path,
                        (changed_object){plan, t, false, false}, false));
    }
    const size_t sorts = plan->merged ? plan->merged->count : 1;
    for (size_t m = 0; plan->spec.offsets && plan->spec.pad.count && m < sorts; m++) {
        const selection *offsets = plan->merged ? &plan->merged->parts[m].plan->offsets : &plan->offsets;
        TRY(note_change(walk, offsets->data.place.path, (changed_object){0}, true));
    }
    return STATUS_OK;
}

static status note_removals(file_walk *walk, const sort_plan *plan) {
    for (size_t i = 0; i < plan->removed.count; i++) {
        const location *place = &plan->removed.items[i]->place;
        listed_object *object;
        if (has_link(walk->files.sorted, place->link))
            return fail(STATUS_WRONG_RESULT, "%s is stale, and should be gone", place->path);
        TRY(find_object(walk, place->address, &object));
        object->removed = true;
    }
    return STATUS_OK;
}

static bool is_localised(const file_walk *walk, const char *link) {
    const size_t length = strlen(link);
    for (size_t i = 0; i < walk->localised.count; i++) {
        const char *path = walk->localised.items[i];
        if (path && strncmp(path, link, length) == 0 && (!path[length] || path[length] == '/'))
            return true;
    }
    return false;
}

static status lost(const char *path) {
    return fail(STATUS_WRONG_RESULT, "%s is missing, but the input has it", path);
}

static status compare_link_targets(const file_walk *walk, const char *path, const H5L_info_t *wanted) {
    SCOPED_POOL(scope);
    H5L_info_t found;
    const char *targets[2], *objects[2] = {NULL};
    if (wanted->type == H5L_TYPE_EXTERNAL && is_localised(walk, path))
        return STATUS_OK;
    if (H5Lget_info(walk->files.sorted->id, path, &found, H5P_DEFAULT) < 0)
        return lost(path);
    bool same = found.type == wanted->type;
    if (same && (found.type == H5L_TYPE_SOFT || found.type == H5L_TYPE_EXTERNAL)) {
        TRY(link_target(&scope, walk->files.original->id, path, wanted, &targets[0], &objects[0]));
        TRY(as_fault(link_target(&scope, walk->files.sorted->id, path, &found, &targets[1], &objects[1])));
        same = strcmp(targets[0], targets[1]) == 0 &&
               (found.type == H5L_TYPE_SOFT || strcmp(objects[0], objects[1]) == 0);
    }
    return same ? STATUS_OK : fail(STATUS_WRONG_RESULT, "the link %s leads elsewhere than the input's", path);
}

static status reach(file_walk *walk, const char *path, listed_object *object, haddr_t in_sorted) {
    counterpart_list *objects = &walk->files.objects;
    TRY(POOL_EXTEND(walk->owner, walk->reached, walk->reached_count));
    TRY(POOL_EXTEND(walk->owner, objects->items, objects->count));
    walk->reached[walk->reached_count++] = object;
    objects->items[objects->count++] = (counterpart){object->address, in_sorted};
    object->in_sorted = in_sorted;
    TRY_ALLOC(object->path = pool_format(walk->owner, "%s", path));
    return STATUS_OK;
}

static status follow_link(file_walk *walk, const char *path) {
    H5L_info_t wanted, found;
    listed_object *object;
    if (H5Lget_info(walk->files.original->id, path, &wanted, H5P_DEFAULT) < 0)
        return h5_tolerate_failure(path);
    if (wanted.type != H5L_TYPE_HARD)
        return compare_link_targets(walk, path, &wanted);
    TRY(find_object(walk, wanted.u.address, &object));
    if (object->removed)
        return STATUS_OK;
    if (H5Lget_info(walk->files.sorted->id, path, &found, H5P_DEFAULT) < 0)
        return lost(path);
    if (found.type != H5L_TYPE_HARD)
        return fail(STATUS_WRONG_RESULT, "%s is a link, but the input has an object there", path);
    if (!object->path)
        return reach(walk, path, object, found.u.address);
    if (found.u.address != object->in_sorted)
        return fail(STATUS_WRONG_RESULT, "%s and %s are two objects, but one in the input", path,
                    object->path);
    return STATUS_OK;
}

static status follow_links(file_walk *walk, listed_object *object) {
    H5_LOCKED;
    SCOPED_POOL(scope);
    H5O_info_t info;
    text_list names;
    object->type = H5O_TYPE_UNKNOWN;
    if (H5Oget_info_by_name2(walk->files.original->id, object->path, &info, H5O_INFO_BASIC, H5P_DEFAULT) < 0)
        return h5_tolerate_failure(object->path);
    object->type = info.type;
    if (info.type != H5O_TYPE_GROUP)
        return STATUS_OK;
    const status listed = group_link_names(&scope, walk->files.original->id, object->path, &names);
    if (listed != STATUS_OK)
        return listed == STATUS_DAMAGED ? STATUS_OK : listed;
    for (size_t i = 0; i < names.count; i++) {
        const char *path = pool_format(&scope, "%s/%s", object->path[1] ? object->path : "", names.items[i]);
        TRY_ALLOC(path);
        TRY(follow_link(walk, path));
    }
    return STATUS_OK;
}

static status open_both(const file_pair *files, pool *scope, const char *path, array *wanted, array *found) {
    TRY(open_dataset(scope, files->original, path, wanted));
    return as_fault(open_dataset(scope, files->sorted, path, found));
}

static status leave_to_all(file_walk *walk, const char *path) {
    const size_t size = strlen(path) + 1;
    if (walk->large_size + size > walk->large.capacity)
        TRY(buffer_reserve(&walk->large, 2 * (walk->large_size + size)));
    memcpy(walk->large.data + walk->large_size, path, size);
    walk->large_size += size;
    return STATUS_OK;
}

/* Damage in the input that the sorted file has inherited is no fault of the sort's. */
static status beside_damage(status outcome) {
    return outcome == STATUS_DAMAGED ? STATUS_OK : outcome;
}

static bool has_elements(const array *data) {
    H5_LOCKED;
    H5_SCOPED space = H5Dget_space(data->dataset);
    return H5Sget_simple_extent_npoints(space) > 0;
}

static status compare_dataset(file_walk *walk, const char *path, bool *by_hdf5) {
    SCOPED_POOL(scope);
    array wanted, found;
    const status opened = open_both(&walk->files, &scope, path, &wanted, &found);
    if (opened != STATUS_OK)
        return beside_damage(opened);
    TRY(compare_shapes(&wanted, &found));
    TRY(compare_types(&wanted, &found));
    /* Data in other files is not the sort's to keep, and a virtual dataset may show what was sorted. */
    if (wanted.storage == STORAGE_VIRTUAL || wanted.storage == STORAGE_EXTERNAL)
        return found.storage == wanted.storage
                   ? STATUS_OK
                   : fail(STATUS_WRONG_RESULT, "%s is %s, but the input's is %s", path,
                          storage_name(found.storage), storage_name(wanted.storage));
    const uint64_t size = (uint64_t)walk->files.original->facts.st_size;
    const bool truncated =
        wanted.address != NO_ADDRESS && array_bytes(&wanted) > size - min_u64(size, wanted.address);
    *by_hdf5 = type_is_variable(wanted.type) || wanted.extent.dims == 0;
    if (*by_hdf5 || truncated || !has_elements(&wanted))
        return STATUS_OK;
    if (array_bytes(&wanted) > LARGEST_SMALL_DATASET)
        return leave_to_all(walk, path);
    return beside_damage(compare_arrays(&one_thread, &wanted, &found));
}

static status compare_headers(const file_walk *walk, const char *path, const changed_object *change,
                              bool *opens) {
    H5_LOCKED;
    H5_SCOPED original = h5_open(walk->files.original->id, path);
    *opens = original >= 0;
    if (!*opens)
        return h5_tolerate_failure(path);
    H5_SCOPED sorted = H5Oopen(walk->files.sorted->id, path, H5P_DEFAULT);
    if (sorted < 0)
        return as_fault(h5_fail(H5_READING, "read", path));
    if (!change->plan && H5Iget_type(original) != H5Iget_type(sorted))
        return fail(STATUS_WRONG_RESULT, "%s is another kind of object than the input's", path);
    if (H5Iget_type(original) == H5I_DATATYPE && H5Tequal(original, sorted) <= 0)
        return fail(STATUS_WRONG_RESULT, "the datatype %s differs from the input's", path);
    return compare_attributes(&walk->files, original, sorted, path, change);
}

static status compare_object(file_walk *walk, const listed_object *object) {
    bool opens, by_hdf5 = false;
    TRY(compare_headers(walk, object->path, &object->change, &opens));
    if (opens && object->type == H5O_TYPE_DATASET && !object->change.plan)
        TRY(compare_dataset(walk, object->path, &by_hdf5));
    return by_hdf5 ? compare_through_hdf5(walk->files.original, object->path, walk->files.sorted,
                                          object->path, &walk->files.objects)
                   : STATUS_OK;
}

static status reach_root(file_walk *walk) {
    H5_LOCKED;
    listed_object *root;
    TRY(find_object(walk, h5_address(walk->files.original->id), &root));
    return reach(walk, "/", root, h5_address(walk->files.sorted->id));
}

static status measure_user_block(const input *file, hsize_t *size) {
    H5_LOCKED;
    H5_SCOPED creation = H5Fget_create_plist(file->id);
    H5_READ(H5Pget_userblock(creation, size), file->path);
    return STATUS_OK;
}

static status checksum_user_block(const input *file, uint64_t *value) {
    SCOPED_POOL(scope);
    SCOPED_BUFFER(space);
    hsize_t size;
    checksum_state *checksum;
    TRY(measure_user_block(file, &size));
    TRY(checksum_start(&scope, &checksum));
    if (size > 0)
        TRY(raw_checksum(&file->bytes, 0, size, &space, checksum));
    *value = size > 0 ? checksum_value(checksum) : 0;
    return STATUS_OK;
}

static status compare_user_blocks(const file_pair *files) {
    uint64_t wanted, found;
    TRY(checksum_user_block(files->original, &wanted));
    TRY(as_fault(checksum_user_block(files->sorted, &found)));
    return !wanted || found == wanted ? STATUS_OK
                                      : fail(STATUS_WRONG_RESULT, "the user block differs from the input's");
}

static status walk_files(file_walk *walk) {
    const verification *check = walk->files.check;
    counterpart_list *objects = &walk->files.objects;
    for (size_t p = 0; p < plan_count(check); p++)
        TRY(note_changes(walk, plan_at(check, p)));
    for (size_t p = 0; p < walk->files.plan_count; p++)
        TRY(note_removals(walk, &walk->files.plans[p]));
    for (size_t p = 0; walk->files.is_part && p < walk->files.plan_count; p++)
        TRY(note_changes(walk, &walk->files.plans[p]));
    TRY(compare_user_blocks(&walk->files));
    TRY(reach_root(walk));
    for (size_t i = 0; i < walk->reached_count; i++) {
        TRY(stop_check());
        TRY(follow_links(walk, walk->reached[i]));
    }
    qsort(objects->items, objects->count, sizeof *objects->items, compare_objects);
    for (size_t i = 0; i < walk->reached_count; i++) {
        TRY(stop_check());
        TRY(compare_object(walk, walk->reached[i]));
    }
    return STATUS_OK;
}

/* The walk does not reach an origin in another file, and under --only there is no walk. */
static status check_target(const file_walk *walk, size_t t) {
    SCOPED_POOL(scope);
    const file_pair *files = &walk->files;
    const sort_plan *plan = files->check->plan;
    const output_target *target = &plan->targets[t];
    input sorted = input_view(files->sorted, &scope);
    array found;
    bool opens;
    if (files->is_part && !has_link(&sorted, target->layout.place.path))
        return STATUS_OK;
    TRY(as_fault(array_open_path(&sorted, target->layout.place.path, &found)));
    if (!type_is_variable(found.type) && found.extent.dims > 0)
        TRY(compare_with_hdf5(&found));
    if (target->fate == TARGET_ADDED || (files->has_rest && !target->origin->place.external))
        return STATUS_OK;
    return compare_headers(walk, target->origin->place.path, &(changed_object){plan, t, true, false}, &opens);
}

/* Under --only, the output has a copy of what describes the targets. */
static status check_kept(const file_pair *files, const kept_dataset *kept) {
    SCOPED_POOL(scope);
    array found;
    TRY(as_fault(open_dataset(&scope, files->sorted, kept->path, &found)));
    TRY(compare_shapes(&kept->data, &found));
    TRY(compare_types(&kept->data, &found));
    if (type_is_variable(found.type))
        return compare_through_hdf5(files->original, kept->data.place.path, files->sorted, kept->path,
                                    &files->objects);
    return found.extent.dims ? beside_damage(compare_arrays(&one_thread, &kept->data, &found)) : STATUS_OK;
}

/* A part's own labels, categories and shapes are no targets of the whole. */
static status check_rewritten(const file_pair *files, size_t t) {
    SCOPED_POOL(scope);
    const array *wanted = files->plans->sources[t].from;
    array found;
    TRY(as_fault(open_dataset(&scope, files->sorted, files->plans->targets[t].layout.place.path, &found)));
    TRY(compare_types(wanted, &found));
    if (files->plans->sources[t].kind == &small_targets) {
        TRY(compare_shapes(&files->plans->targets[t].layout, &found));
        return compare_small(wanted, &found);
    }
    TRY(compare_shapes(wanted, &found));
    return compare_contents(&one_thread, wanted, &found);
}

/* What the plan does beside its targets' data. Release 1.0 did less of it, and may have written the file. */
static status check_description(const file_walk *walk) {
    const file_pair *files = &walk->files;
    const sort_plan *plan = files->plans;
    const bool is_whole = !plan_leaves_all(plan);
    bool opens;
    for (const kept_dataset *kept = plan->kept; kept && kept < plan->kept + plan->kept_count; kept++) {
        TRY(check_kept(files, kept));
        if (is_whole && strcmp(kept->path, kept->data.place.path) == 0)
            TRY(compare_headers(walk, kept->path, &(changed_object){.is_copy = true}, &opens));
        if (kept->axes)
            TRY(check_axes(files->sorted, kept->path, kept->axes));
    }
    for (size_t t = 0; files->is_part && t < plan->target_count; t++)
        if (plan->sources[t].kind == &rewritten_targets ||
            (plan->sources[t].from && !division_of(plan, t).is_divided))
            TRY(check_rewritten(files, t));
    for (size_t g = 0; g < plan->kept_groups.count; g++)
        TRY(compare_headers(walk, plan->kept_groups.items[g]->place.path, &(changed_object){0}, &opens));
    if (plan->kept_groups.count > 0)
        TRY(compare_user_blocks(files));
    /* The names of new scales depend on the sorts that came before. */
    for (size_t t = 0; is_whole && files->plan_count == 1 && t < plan->target_count; t++)
        if (plan->edits[t].axes)
            TRY(check_axes(files->sorted, plan->targets[t].layout.place.path, plan->edits[t].axes));
    return check_edits(files);
}

static status describe_part(file_walk *walk, const sort_plan *whole, sort_plan *part) {
    input *view = pool_alloc(walk->owner, 1, sizeof *view); /* the plan will point into it */
    TRY_ALLOC(view);
    *view = input_view(walk->files.original, walk->owner);
    view->behind = (text_list){0};
    TRY(concat_view_part(whole->input->joined, view->part, view));
    return plan_describe(&whole->spec, view, part);
}

static status describe_part_matches(file_walk *walk, const sort_plan *whole, sort_plan *part) {
    merged_plans *own;
    TRY(merged_allocate(walk->owner, whole->merged->count, &own));
    for (size_t m = 0; m < whole->merged->count; m++) {
        const sort_plan *match = whole->merged->parts[m].plan;
        if (match->input->joined->parts[walk->files.original->part].has_key)
            TRY(describe_part(walk, match, own->parts[own->count++].plan));
    }
    return own->count ? merged_begin(own, &whole->spec, walk->owner, part)
                      : fail(STATUS_BAD_INPUT, "it has no match");
}

/* Each output of --concat was laid out by a plan of its own input. */
static status plan_part(file_walk *walk, const sort_plan *whole, sort_plan *part) {
    TRY(whole->merged ? describe_part_matches(walk, whole, part) : describe_part(walk, whole, part));
    part->records->memory = whole->records->memory;
    return targets_add(part);
}

static status list_plans(file_walk *walk) {
    file_pair *files = &walk->files;
    TRY_ALLOC(files->plans = pool_alloc(walk->owner, plan_count(files->check), sizeof *files->plans));
    for (size_t p = 0; p < plan_count(files->check); p++) {
        sort_plan *plan = &files->plans[files->plan_count];
        *plan = *plan_at(files->check, p);
        if (p == 0 && files->check->cut)
            *plan = *files->check->cut;
        const status outcome = files->is_part && !files->check->cut
                                   ? plan_part(walk, plan_at(files->check, p), plan)
                                   : STATUS_OK;
        if (status_severity(outcome) != STATUS_BAD_INPUT)
            TRY(outcome);
        else if (p == 0)
            break;
        files->plan_count += outcome == STATUS_OK;
    }
    return STATUS_OK;
}

static void keep_object(void *object) {
    (void)object; /* the pool owns it */
}

static status check_on_root(void *context, int thread) {
    (void)thread;
    IN_STAGE(STAGE_VERIFY);
    file_walk *walk = context;
    TRY(list_plans(walk));
    for (size_t t = 0; t < walk->files.check->plan->target_count; t++)
        TRY(check_target(walk, t));
    if (walk->files.plan_count > 0)
        TRY(check_description(walk));
    const status outcome = walk->files.has_rest ? walk_files(walk) : STATUS_OK;
    tdestroy(walk->by_address, keep_object);
    return outcome;
}

static status compare_large(const file_pair *files, const char *path) {
    SCOPED_POOL(scope);
    const job_resources *resources = &files->check->resources;
    array wanted, found;
    TOGETHER(resources->ranks, open_both(files, &scope, path, &wanted, &found));
    return beside_damage(compare_arrays(resources, &wanted, &found));
}

static status check_files(file_walk *walk) {
    const rank_group *ranks = walk->files.check->resources.ranks;
    TRY(threads_run_on_root(ranks, check_on_root, walk));
    void *paths = walk->large.data;
    TRY(ranks_share(ranks, walk->owner, &paths, &walk->large_size));
    for (uint64_t done = 0; done < walk->large_size; done += strlen((const char *)paths + done) + 1)
        TRY(compare_large(&walk->files, (const char *)paths + done));
    return STATUS_OK;
}

status verify_rest(const verification *check, const input *original, const input *sorted) {
    if (check->plan->spec.is_match) /* the merged plan checks that for all */
        return STATUS_OK;
    SCOPED_POOL(scope);
    file_walk walk = {.files = {check, original, sorted, .has_rest = true}, .owner = &scope};
    for (size_t p = 0; p < plan_count(check); p++)
        walk.files.has_rest &= !plan_at(check, p)->spec.only;
    walk.files.is_part = original != check->plan->input;
    const status outcome = check_files(&walk);
    buffer_free(&walk.large);
    return outcome;
}
