/* Datasets of variable-length data or references. All ranks list their elements, and a step sorts them all by
 * their destinations. They are written while the output is laid out: by all ranks if they can be and are
 * large, and else by the root rank through HDF5. */
#include "target/variable.h"

#include "hdf5/chunk_index.h"
#include "hdf5/file_format.h"
#include "hdf5/heap.h"
#include "records/arrays.h"
#include "records/destinations.h"
#include "target/record_steps.h"

static status add_target(sort_plan *plan, const record_dataset *dataset, output_target *target,
                         size_t offset) {
    const target_source source = {.kind = &variable_targets,
                                  .timing = AT_LAYOUT,
                                  .offset = offset,
                                  .context = dataset,
                                  .level = dataset->level,
                                  .follows_key = !dataset->level,
                                  .may_resize = dataset->level && records_may_resize(plan)};
    return plan_add_target(plan, target, source, target->fate == TARGET_MEMBER);
}

static status add_dataset(sort_plan *plan, const record_dataset *dataset) {
    const array *origin = &dataset->data;
    const output_target whole = {dataset->level ? *origin : plan_output_like(plan, origin), TARGET_RECREATED,
                                 origin, false};
    output_target target = whole;
    if (!record_is_split(plan, dataset))
        return add_target(plan, dataset, &target, 0);
    for (size_t m = 0; m < origin->type->member_count; m++) {
        target = whole;
        TRY(target_describe_member(plan, &origin->type->members[m], &target));
        TRY(add_target(plan, dataset, &target, origin->type->members[m].offset));
    }
    return STATUS_OK;
}

static status add(sort_plan *plan) {
    const record_plan *records = plan->records;
    for (size_t d = 0; records && !plan->spec.describes_result && d < records->dataset_count; d++)
        if (records->datasets[d]->is_variable)
            TRY(add_dataset(plan, records->datasets[d]));
    return STATUS_OK;
}

typedef struct variable_sort {
    item_cells source;
    array sorted;
} variable_sort;

/* An element's label is its destination, after those of all earlier targets. */
static uint64_t first_label(const sort_plan *plan, size_t target) {
    uint64_t label = 0;
    for (size_t t = plan->data_target_count; t < target; t++)
        if (plan->sources[t].kind == &variable_targets)
            label += max_u64(box_volume(&plan->shape), box_volume(&plan->out_shape));
    return label;
}

typedef struct element_lister {
    item_cells *cells;
    const datatype *type;
    size_t offset; /* of the target's member in an element */
    uint64_t item_elements, first_label;
    destination_reader destinations;
    buffer packed;
} element_lister;

static status list_element(void *context, uint64_t element, const char *value) {
    element_lister *lister = context;
    uint64_t destination;
    size_t size = 0;
    TRY(destination_of(&lister->destinations, element / lister->item_elements, &destination));
    if (destination == NO_DESTINATION)
        return STATUS_OK;
    TRY(variable_pack(lister->type, &(move_list){0}, value + lister->offset, &lister->packed, &size));
    return cells_add_item(lister->cells, lister->first_label + destination, lister->packed.data, size);
}

/* Each target is a section. */
static status list_elements(item_cells *cells, size_t t, const rank_group *ranks) {
    const sort_plan *plan = cells->plan;
    if (plan->sources[t].kind != &variable_targets)
        return STATUS_OK;
    const record_dataset *dataset = plan->sources[t].context;
    element_lister lister = {cells,
                             plan->targets[t].layout.type,
                             plan->sources[t].offset,
                             record_item_elements(plan, dataset),
                             first_label(plan, t),
                             .destinations = destinations_begin(plan, dataset->level)};
    const element_range share = element_share(&dataset->data, (uint64_t)ranks->rank, (uint64_t)ranks->size);
    const status outcome = remapped_scan(plan, dataset, share, list_element, &lister);
    destinations_free(&lister.destinations);
    buffer_free(&lister.packed);
    return outcome;
}

static status add_sort(item_cells *cells, plan_step *user) {
    plan_step *sort;
    TRY(step_add_table(&user->plan, pool_format(user->plan.owner, "%s-sorted", cells->name),
                       cells->cells.extent.count[0], NULL, &sort));
    return step_add_key(sort, &cells->cells, &cells->plan->records->variable->sorted);
}

status variable_add_steps(sort_plan *plan) {
    bool any = false;
    uint64_t count = 0;
    for (size_t t = 0; t < plan->target_count; t++)
        if (plan->sources[t].kind == &variable_targets) {
            any = true;
            count += box_volume(&plan->targets[t].layout.extent);
        }
    if (!any)
        return STATUS_OK;
    plan_step *step;
    variable_sort *sort = plan->records->variable = pool_alloc(plan->owner, 1, sizeof *sort);
    TRY_ALLOC(sort);
    sort->source = (item_cells){.plan = plan,
                                .list = list_elements,
                                .use = add_sort,
                                .section_count = plan->target_count,
                                .likely_items = count};
    TRY(step_add_table(plan, "variable", 0, NULL, &step));
    step->only_for_writing = true;
    return cells_add_steps(&sort->source, step);
}

sorted_elements sorted_elements_begin(const variable_slice *slice, const box *extent) {
    const sort_plan *plan = slice->plan;
    const size_t target = slice->target;
    const box *whole = &plan->targets[target].layout.extent;
    const variable_sort *sort = plan->records->variable;
    const record_dataset *dataset = plan->sources[target].context;
    return (sorted_elements){.plan = plan,
                             .target = target,
                             .first = slice->start * product(whole->count, slice->axis + 1, whole->dims),
                             .run = product(extent->count, slice->axis, extent->dims),
                             .whole_run = product(whole->count, slice->axis, whole->dims),
                             .item_elements = record_item_elements(plan, dataset),
                             .first_label = first_label(plan, target),
                             .end_label = first_label(plan, target + 1),
                             .items = {.cells = &sort->source, .sorted = &sort->sorted}};
}

void sorted_elements_free(sorted_elements *elements) {
    item_reader_free(&elements->items);
    buffer_free(&elements->padding);
}

/* Turns an item of a level into the record that owns it, and gives that record's first item. */
static status find_owner(const uneven_level *level, uint64_t *place,
                         uint64_t *first) { /* NOLINT(misc-no-recursion) */
    *first = *place;
    if (!level)
        return STATUS_OK;
    SCOPED_INTEGER_CACHE(bounds, &level->new_bounds);
    TRY(integer_cache_find_row(&bounds, level->new_bounds.extent.count[0] - 1, *first, place));
    TRY(find_owner(level->parent, place, first));
    return integer_cache_get(&bounds, *first, first);
}

/* The items of a level fill their target. Others leave gaps under --pad, so their labels place them. */
static void place_next(sorted_elements *elements, const uneven_level *level, bool is_new_label) {
    const uint64_t label = elements->items.label;
    if (label >= elements->end_label)
        elements->next = UINT64_MAX;
    else if (!level && is_new_label)
        elements->next = (label - elements->first_label) * elements->item_elements;
}

static status take_next(sorted_elements *elements, const uneven_level *level, char **packed, size_t *size) {
    const uint64_t label = elements->items.label;
    TRY(items_take(&elements->items, packed, size));
    elements->next++;
    place_next(elements, level, elements->items.label != label);
    return STATUS_OK;
}

status sorted_element(sorted_elements *elements, uint64_t element, char **packed, size_t *size) {
    enum { SKIPPED_RATHER_THAN_SOUGHT = 1 << 12 };
    const target_source *source = &elements->plan->sources[elements->target];
    const record_dataset *dataset = source->context;
    const array *layout = &elements->plan->targets[elements->target].layout;
    if (elements->run > 0 && element >= elements->run)
        element = element / elements->run * elements->whole_run + element % elements->run;
    element += elements->first;
    if (!elements->has_begun || element - min_u64(element, elements->next) > SKIPPED_RATHER_THAN_SOUGHT) {
        uint64_t place = element / elements->item_elements, first;
        TRY(find_owner(dataset->level, &place, &first));
        TRY(items_seek(&elements->items, elements->first_label + place));
        elements->has_begun = true;
        elements->next = first * elements->item_elements;
        place_next(elements, dataset->level, true);
    }
    while (elements->next < element)
        TRY(take_next(elements, dataset->level, NULL, NULL));
    if (elements->next == element)
        return take_next(elements, dataset->level, packed, size);
    if (!dataset->padding)
        return fail(STATUS_FAILED, "the scratch data of %s is damaged; run again without --resume",
                    layout->place.path);
    *size = 0;
    TRY(variable_pack(layout->type, &(move_list){0}, dataset->padding + source->offset, &elements->padding,
                      size));
    *packed = elements->padding.data;
    return STATUS_OK;
}

static status write_elements(sorted_elements *elements, const move_list *moves, variable_writer *writer) {
    SCOPED_BUFFER(moved);
    const datatype *type = writer->to->type;
    for (uint64_t element = 0, count = box_volume(&writer->to->extent); element < count; element++) {
        char *packed;
        size_t size;
        TRY(sorted_element(elements, element, &packed, &size));
        if (type_holds(type, TYPE_REFERENCE)) { /* only now is it known which objects have moved */
            variable_unpack(type, packed);
            size = 0;
            TRY(variable_pack(type, moves, packed, &moved, &size));
            packed = moved.data;
        }
        TRY(variable_write(writer, packed, size));
    }
    return variable_flush(writer);
}

/* A thread must hold a slab of chunks, and the root rank the places of all. */
static bool ranks_can_encode(const sort_plan *plan, const array *to) {
    enum { STORED_PER_HELD = 2, MEMORY_PER_SHARE = 8, BYTES_PER_CHUNK = 96 };
    if (!to->type->has_pointers || type_holds(to->type, TYPE_REFERENCE))
        return false;
    if (to->storage != STORAGE_CHUNKED)
        return to->storage == STORAGE_CONTIGUOUS;
    const box chunks = box_tiles(&to->extent, to->chunk);
    const uint64_t slab = product(chunks.count, 1, chunks.dims) * array_chunk_bytes(to) * STORED_PER_HELD;
    const uint64_t room = plan->records->memory / MEMORY_PER_SHARE;
    return to->direct_chunks && slab <= room && box_volume(&chunks) <= room / BYTES_PER_CHUNK;
}

static status leave_to_ranks(const variable_slice *slice, const array *to, output *file, bool *is_left) {
    enum { WORTH_SHARING = 256 << 10, HEAP_BYTES_PER_ITEM = 8 /* beyond those in a list */ };
    const cell_sizes *sizes = &slice->plan->records->variable->source.sizes;
    const uint64_t bytes =
        box_volume(&to->extent) * (sizes->bytes / max_u64(1, sizes->items) + HEAP_BYTES_PER_ITEM);
    left_targets *left = file->left;
    *is_left = left && bytes >= WORTH_SHARING && ranks_can_encode(slice->plan, to);
    if (!*is_left)
        return STATUS_OK;
    const input opened = {.id = file->id, .path = file->bytes.path};
    file_format format;
    bool is_usual, can_adopt;
    TRY(heap_examine_file(&opened, &is_usual, &left->base));
    TRY(chunk_index_can_adopt(&opened, &can_adopt));
    TRY(file_format_read(opened.id, opened.path, &format));
    *is_left = is_usual && can_adopt && !format.shares_messages;
    if (!*is_left)
        return STATUS_OK;
    TRY(POOL_EXTEND(left->owner, left->items, left->count));
    left->items[left->count++] =
        (left_target){to->place.path, slice->axis, slice->start, bytes, sizes->longest};
    return STATUS_OK;
}

static status write_slice(const variable_slice *slice, const array *to, output *file) {
    bool is_left;
    TRY(leave_to_ranks(slice, to, file, &is_left));
    if (is_left)
        return STATUS_OK;
    sorted_elements elements = sorted_elements_begin(slice, &to->extent);
    variable_writer writer = {to, .memory = records_writer_bytes(slice->plan)};
    const status outcome = write_elements(&elements, &file->moves, &writer);
    variable_writer_free(&writer);
    sorted_elements_free(&elements);
    return outcome;
}

static status write_all(const sort_plan *plan, size_t target, output *file) {
    return write_slice(&(variable_slice){.plan = plan, .target = target}, &file->arrays[target], file);
}

static status write_own_slice(const sort_plan *plan, size_t target, output *file) {
    return write_slice(plan->sources[target].context, &file->arrays[target], file);
}

const target_kind variable_targets = {.add = add, .write_in_file = write_all};
const target_kind variable_slice_targets = {.write_in_file = write_own_slice};
