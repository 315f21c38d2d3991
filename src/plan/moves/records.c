/* The list of a record's other parts, and their limits. */
#include "plan/moves/records.h"

#include <inttypes.h>

#include "plan/moves/neighbours.h"
#include "plan/rows/offsets.h"
#include "plan/steps.h"
#include "runtime/progress.h"

enum { LARGEST_WRITER = 64 << 20 };

status records_begin(sort_plan *plan) {
    TRY_ALLOC(plan->records = pool_alloc(plan->owner, 1, sizeof *plan->records));
    return STATUS_OK;
}

record_dataset *records_find(const sort_plan *plan, const location *place) {
    const record_plan *records = plan->records;
    for (size_t d = 0; records && d < records->dataset_count; d++)
        if (location_same(&records->datasets[d]->data.place, place))
            return records->datasets[d];
    return NULL;
}

bool records_move(const sort_plan *plan, const location *place) {
    const record_dataset *found = records_find(plan, place);
    bool moves = found && (found->moves || found->other_axes);
    for (size_t l = 0; plan->records && l < plan->records->level_count; l++)
        moves |= location_same(&plan->records->levels[l]->offsets.data.place, place);
    return moves;
}

bool records_have_offsets(const sort_plan *plan, const location *place) {
    for (size_t l = 0; l < plan->records->level_count; l++)
        if (location_same(&plan->records->levels[l]->offsets.data.place, place))
            return true;
    return false;
}

status records_add(sort_plan *plan, const array *data, record_dataset **added) {
    record_plan *records = plan->records;
    *added = records_find(plan, &data->place);
    if (*added)
        return STATUS_OK;
    TRY(plan_check_size(data));
    TRY_ALLOC(*added = pool_alloc(plan->owner, 1, sizeof **added));
    TRY(pool_extend(plan->owner, &records->datasets, records->dataset_count, sizeof(record_dataset *)));
    records->datasets[records->dataset_count++] = *added;
    **added = (record_dataset){.data = *data, .is_variable = type_is_variable(data->type)};
    return array_check_readable(plan->input, &(*added)->data);
}

/* A reference is an address in its own file. */
static status check_references(const sort_plan *plan, const array *data) {
    TRY(variable_check(data));
    if (!type_holds(data->type, TYPE_REFERENCE))
        return STATUS_OK;
    const char *reason = plan->spec.concat ? "--concat would take them to other files"
                         : plan->spec.only ? "--only would drop the objects that they refer to"
                         : data->place.external || data->storage == STORAGE_VIRTUAL
                             ? "they belong to another file"
                             : NULL;
    if (reason)
        return fail(STATUS_BAD_INPUT, "%s cannot move: it holds references, and %s; name it with --leave",
                    data->place.path, reason);
    return STATUS_OK;
}

status records_add_moving(sort_plan *plan, const array *data, uneven_level *level) {
    record_dataset *added;
    TRY(records_add(plan, data, &added));
    added->moves = true;
    added->level = level;
    return added->is_variable ? check_references(plan, data) : STATUS_OK;
}

status records_locate(sort_plan *plan, const char *path, node **found) {
    array data;
    *found = tree_find(plan->tree, path);
    TRY(tree_status(plan->tree));
    if (node_is_group(*found) || node_is_dataset(*found))
        return STATUS_OK;
    TRY(array_open_path(plan->input, path, &data));
    return fail(STATUS_BAD_INPUT, "cannot open %s", path);
}

static status compute_zeros(const array *self, const box *part, char *data, chunk_space *space) {
    (void)space;
    memset(data, 0, box_volume(part) * self->element_size);
    return STATUS_OK;
}

/* The library orders a lone key's zeros and NaNs by their bits, and the other parts would not follow that. A
 * field makes it stable. */
static status keep_stable(sort_plan *plan) {
    if (plan->column_count > 1 || plan->keys[0].value.format.kind != NUMBER_FLOAT)
        return STATUS_OK;
    array zeros;
    size_t index;
    zeros = computed_numbers("", "uint8", &plan->shape, compute_zeros, NULL);
    return plan_add_internal_column(plan, &zeros, &index);
}

static status check_padded(const sort_plan *plan, const record_dataset *dataset) {
    if (dataset->other_axes && plan->row_width > plan->shape.count[plan->axis])
        return fail(STATUS_BAD_INPUT,
                    "--pad cannot lengthen %s, which has the records along another axis than its first",
                    dataset->data.place.path);
    return STATUS_OK;
}

/* Quantiles replace their whole dataset, which would leave no place for the labels. */
static bool shares_compound_with_groups(const sort_plan *plan) {
    const array *data = &plan->keys[0].value.data;
    bool shares = false;
    for (size_t g = 0; plan->uneven && g < plan->records->groups.label_count; g++)
        shares |= location_same(&plan->records->groups.labels[g].value.data.place, &data->place);
    return shares && data->type->class == TYPE_COMPOUND;
}

status records_finish(sort_plan *plan) {
    plan->spec.to_soa |= plan->spec.quantiles.count && !plan->spec.older && shares_compound_with_groups(plan);
    const record_plan *records = plan->records;
    for (size_t d = 0; d < records->dataset_count; d++) {
        record_dataset *dataset = records->datasets[d];
        if (!dataset->moves && !dataset->other_axes && records_move(plan, &dataset->data.place))
            return fail(STATUS_BAD_INPUT, "%s holds offsets, so it cannot also be remapped",
                        dataset->data.place.path);
        for (size_t c = 0; c < plan->column_count; c++)
            dataset->moves |= location_same(&plan->columns[c].data.place, &dataset->data.place);
        if (dataset->is_variable && !dataset->moves)
            return fail(STATUS_BAD_INPUT,
                        "--remap can change %s, which has variable-length data, only if it is carried too",
                        dataset->data.place.path);
        TRY(check_padded(plan, dataset));
    }
    TRY(plan_check_uneven_neighbours(plan));
    TRY(plan_find_pruned(plan));
    return records->dataset_count > 0 ? keep_stable(plan) : STATUS_OK;
}

/* Only --remap may mean positions within each group, as it does within the rows of --offsets. */
static bool needs_table_positions(const sort_plan *plan, const record_dataset *dataset) {
    return dataset->level || dataset->other_axes || dataset->pruned ||
           (dataset->remapped_count > 0 &&
            (!dataset->is_named || formats_positions(plan_find(plan, &dataset->data.place)).name));
}

status records_choose_positions(sort_plan *plan) {
    H5_LOCKED;
    record_plan *records = plan->records;
    if (!plan->uneven || plan->group_by_count == 0 || plan->spec.older)
        return STATUS_OK;
    records->spans_groups = records->groups.lie_apart || plan->spec.quantiles.count;
    for (size_t d = 0; d < records->dataset_count; d++)
        records->spans_groups |= needs_table_positions(plan, records->datasets[d]);
    for (size_t d = 0; records->spans_groups && plan->row_width && d < records->dataset_count; d++)
        if (records->datasets[d]->remapped_count > 0)
            return fail(STATUS_BAD_INPUT,
                        "--pad does not go with --group-by here: %s holds positions in the table, and padded "
                        "groups are no table",
                        records->datasets[d]->data.place.path);
    return tree_status(plan->tree);
}

bool records_hold_positions(const sort_plan *plan) {
    bool any = false;
    for (size_t d = 0; plan->records && d < plan->records->dataset_count; d++)
        any |= plan->records->datasets[d]->remapped_count > 0;
    return any && plan->shape.dims == 1 && !records_count_by_rows(plan);
}

uint64_t records_writer_bytes(const sort_plan *plan) {
    return min_u64(plan->records->memory / 16, LARGEST_WRITER);
}

static uint64_t last_chunk_bytes(const selection *list) {
    return list->data.last_chunk ? min_u64(array_bytes(&list->data), array_chunk_bytes(&list->data)) : 0;
}

uint64_t levels_encoded_bytes(const sort_plan *plan) {
    uint64_t bytes = 0;
    for (size_t d = 0; d < plan->records->dataset_count; d++) {
        const record_dataset *dataset = plan->records->datasets[d];
        const bool is_plain =
            dataset->data.address != NO_ADDRESS && !dataset->data.compute && !dataset->remapped_count;
        bytes += dataset->level && !dataset->is_variable && !is_plain ? array_bytes(&dataset->data) : 0;
    }
    return bytes;
}

uint64_t records_held_bytes(const sort_plan *plan) {
    bool writes = false;
    for (size_t d = 0; plan->records && d < plan->records->dataset_count; d++)
        writes |= plan->records->datasets[d]->is_variable;
    uint64_t lists = last_chunk_bytes(&plan->offsets) + last_chunk_bytes(&plan->counts);
    for (size_t g = 0; g < plan->group_by_count; g++)
        lists += last_chunk_bytes(&plan->group_by[g].value);
    return lists + (writes ? records_writer_bytes(plan) : 0) +
           (records_hold_positions(plan) ? array_bytes(&plan->records->new_positions) : 0);
}

typedef struct level_survey {
    const uneven_level *level;
    const char *path; /* of a dataset that it cuts */
    uint64_t memory, element_bytes;
    int64_t end;
} level_survey;

static status survey_block(void *context, uint64_t first, uint64_t count, const int64_t *ends) {
    level_survey *state = context;
    const uneven_level *level = state->level;
    const char *unit = level->parent ? "row" : "record";
    for (uint64_t i = 0; i < count; state->end = ends[i++]) {
        const uint64_t row = first + i - min_u64(first + i, level->leading_zero);
        if (first + i == 0 && level->leading_zero && ends[0] != 0)
            return fail(STATUS_BAD_INPUT,
                        "the offsets %s have an entry more than there are %ss, so they must begin with 0, "
                        "but %s 0 begins at %" PRId64,
                        level->offsets.path, unit, unit, ends[0]);
        if (ends[i] < state->end || (uint64_t)ends[i] > level->length)
            return fail(STATUS_BAD_INPUT,
                        "the offsets %s %s at %s %" PRIu64 ": it begins at %" PRId64 " and ends at %" PRId64
                        ", and %s has %" PRIu64 " elements",
                        level->offsets.path, ends[i] < state->end ? "decrease" : "pass the end", unit, row,
                        state->end, ends[i], state->path, level->length);
        const uint64_t bytes = (uint64_t)(ends[i] - state->end) * state->element_bytes;
        if (bytes > state->memory / MEMORY_PER_RECORD)
            return fail(STATUS_BAD_INPUT,
                        "%s %" PRIu64 " of %s takes %s, and one record must fit a sixth of one rank's "
                        "memory, which is %s; --memory %s would do",
                        unit, row, state->path, format_bytes((double)bytes).text,
                        format_option_size(state->memory).text,
                        format_option_size(bytes * MEMORY_PER_RECORD).text);
    }
    return STATUS_OK;
}

static status survey_level(const record_plan *records, const uneven_level *level) {
    level_survey state = {.level = level, .path = level->offsets.path, .memory = records->memory};
    for (size_t d = records->dataset_count; d-- > 0;) {
        const array *data = &records->datasets[d]->data;
        if (records->datasets[d]->level != level)
            continue;
        state.path = data->place.path;
        state.element_bytes += product(data->extent.count, 1, data->extent.dims) * data->element_size;
    }
    if (level->is_sound && level->longest * state.element_bytes <= state.memory / MEMORY_PER_RECORD) {
        SCOPED_OFFSETS_READER(reader);
        int64_t first = 0;
        if (level->leading_zero)
            TRY(offsets_read(&level->offsets, 0, 1, &first, &reader.stored, &reader.chunks));
        if (first == 0)
            return STATUS_OK;
    }
    TRY(level_scan_ends(level, survey_block, &state));
    if (level->are_counts && (uint64_t)state.end != level->length)
        return fail(STATUS_BAD_INPUT,
                    "the counts %s miss the end: they add up to %" PRId64 ", but %s has %" PRIu64 " elements",
                    level->offsets.path, state.end, state.path, level->length);
    return STATUS_OK;
}

status levels_measure(const sort_plan *plan, const survey_crew *crew) {
    for (size_t l = 0; l < plan->records->level_count; l++) {
        SCOPED_POOL(scope);
        uneven_level *level = plan->records->levels[l];
        row_lengths lengths = level_lengths(level);
        TRY(marks_take(crew, &scope, UINT64_MAX, &lengths));
        const row_marks *marks = &lengths.marks;
        level->is_sound =
            marks->items && (!level->are_counts || marks->items[marks->count - 1].end == level->length);
        level->longest = marks->longest;
    }
    return STATUS_OK;
}

status records_survey(const sort_plan *plan) {
    const record_plan *records = plan->records;
    const uint64_t positions = plan->shape.count[0] * sizeof(int64_t);
    for (size_t d = 0; d < records->dataset_count; d++) {
        const record_dataset *dataset = records->datasets[d];
        if (dataset->remapped_count == 0)
            continue;
        TRY(plan_check_remapped(plan, dataset));
        if (records_hold_positions(plan) && positions > records->memory)
            return fail(STATUS_BAD_INPUT,
                        "to remap %s, 8 bytes for each record must fit one rank's memory, which is %s; "
                        "--memory %s would do",
                        dataset->data.place.path, format_option_size(records->memory).text,
                        format_option_size(positions).text);
    }
    for (size_t l = 0; l < records->level_count; l++)
        TRY(survey_level(records, records->levels[l]));
    return STATUS_OK;
}
