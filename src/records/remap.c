/* Replaces stored positions with the new positions of the same elements. */
#include <inttypes.h>

#include "base/stage.h"
#include "plan/moves/neighbours.h"
#include "records/arrays.h"
#include "records/destinations.h"
#include "records/integers.h"

typedef struct remapping {
    const sort_plan *plan;
    const record_dataset *dataset;
    bool as_named;
} remapping;

/* The row whose positions an entry holds. Position p is the key's place first + p * step. */
typedef struct entry_row {
    uint64_t first, step, length;
    uint64_t begin, end; /* the dataset's entries that share it, as far as they are adjacent */
} entry_row;

typedef struct remapper {
    const sort_plan *plan;
    const record_dataset *dataset;
    integer_cache *bounds, *positions, *owners;
    bool as_named; /* --leave / */
    entry_row row;
} remapper;

static status find_uneven_row(remapper *state, uint64_t entry) {
    const sort_plan *plan = state->plan;
    const box *shape = &state->dataset->data.extent;
    const uint64_t width = product(shape->count, 1, shape->dims), index = entry / width;
    const uint64_t offsets = plan->offsets.data.extent.count[0];
    const bool per_element = shape->count[0] == plan->shape.count[0];
    uint64_t row = index + (offsets - shape->count[0]), first, end; /* a leading 0 is no row */
    if (per_element)
        TRY(integer_cache_find_row(state->bounds, offsets, index, &row));
    TRY(integer_cache_get(state->bounds, row, &first));
    TRY(integer_cache_get(state->bounds, row + 1, &end));
    state->row = (entry_row){first, 1, end - first, (per_element ? first : index) * width,
                             (per_element ? end : index + 1) * width};
    return STATUS_OK;
}

static status find_row(remapper *state, uint64_t entry) {
    const sort_plan *plan = state->plan;
    if (records_count_by_rows(plan))
        return find_uneven_row(state, entry);
    if (plan->shape.dims == 1) {
        state->row = (entry_row){0, 1, plan->shape.count[0], 0, UINT64_MAX};
        return STATUS_OK;
    }
    const uint64_t entries = box_volume(&state->dataset->data.extent), length = plan->shape.count[plan->axis];
    const uint64_t inner = product(plan->shape.count, plan->axis + 1, plan->shape.dims);
    /* A dataset that is carried has the sorted axis too, in its own place. */
    const uint64_t along = state->dataset->moves && inner > 1 ? length : 1;
    const uint64_t width = entries / (plan->survey.rows * along), index = entry / width;
    state->row = (entry_row){index / (along * inner) * length * inner + index % inner, inner, length,
                             index * width, (index + 1) * width};
    return STATUS_OK;
}

static status new_position(const remapper *state, uint64_t place, uint64_t *position) {
    const record_plan *records = state->plan->records;
    if (!records->held_positions)
        return integer_cache_get(state->positions, place, position);
    *position = (uint64_t)integer_at(records->held_positions, records->new_positions.element_size, place);
    return STATUS_OK;
}

static shape_text format_entry(const array *data, uint64_t entry) {
    uint64_t point[MAX_DIMS];
    box_point(&data->extent, entry, point);
    return format_shape(data->extent.dims, point, ", ");
}

/* The new position of the record that an entry belongs to, or 0 if it belongs to none. */
static status find_owner(const remapper *state, uint64_t entry, uint64_t *own) {
    const record_dataset *dataset = state->dataset;
    const uint64_t entries = box_volume(&dataset->data.extent);
    *own = 0;
    if (dataset->level)
        return integer_cache_get(state->owners, entry / (entries / dataset->level->length), own);
    return dataset->moves ? new_position(state, entry / (entries / box_volume(&state->plan->shape)), own)
                          : STATUS_OK;
}

/* An entry that --top drops with its own record may hold anything. */
static status is_dropped(const remapper *state, uint64_t entry, bool *dropped) {
    uint64_t own;
    TRY(find_owner(state, entry, &own));
    *dropped = state->dataset->moves && own >= records_kept(state->plan);
    return STATUS_OK;
}

/* The records that an entry can point at in the output: under --split, those of its own part. One that
 * belongs to no record is remapped for each part, by that part's plan. */
static status find_reach(const remapper *state, uint64_t entry, uint64_t *first, uint64_t *end) {
    const table_cuts *cuts = &state->plan->cuts;
    uint64_t own;
    TRY(find_owner(state, entry, &own));
    const size_t part = find_stretch(cuts->bounds, cuts->count, own);
    *first = cuts->bounds[part];
    *end = cuts->bounds[part + 1];
    return STATUS_OK;
}

static const char *cutting_option(const sort_plan *plan) {
    return plan->spec.split ? "--split" : "--top";
}

static status store_unfit(const remapper *state, const selection *value, uint64_t entry, long double wanted) {
    bool dropped;
    TRY(is_dropped(state, entry, &dropped));
    if (dropped)
        return STATUS_OK;
    return fail(STATUS_BAD_INPUT, "%s[%s] would become %.0Lf%s%s%s, but %s", value->path,
                format_entry(&value->data, entry).text, wanted, wanted < 0 ? ", since " : "",
                wanted < 0 ? cutting_option(state->plan) : "",
                wanted < 0 ? " cuts the element that it points to" : "",
                "its type cannot hold that, or it is a gap");
}

/* For a position whose element --top or --split cuts. */
static status store_cut(const remapper *state, const key *holder, uint64_t entry, char *data) {
    const record_dataset *dataset = state->dataset;
    const selection *value = &holder->value;
    const bool has_gap = holder->meaning.gap_count > 0 && !state->as_named;
    const bool is_omitted = dataset->pruned || dataset->is_optional;
    long double number = is_omitted ? (long double)records_kept(state->plan)
                         : has_gap  ? holder->meaning.gaps[0]
                                    : -1;
    bool dropped;
    if (!is_omitted && !has_gap && !dataset->is_named && !state->as_named) {
        TRY(is_dropped(state, entry, &dropped));
        return dropped
                   ? STATUS_OK
                   : fail(STATUS_BAD_INPUT,
                          "%s cuts the element that %s[%s] points to, and that dataset has no gap value; "
                          "--remap, with it or a group around it, stores -1, which a reader may take for the "
                          "last element",
                          cutting_option(state->plan), value->path, format_entry(&value->data, entry).text);
    }
    if (!number_fit(&value->format, &number))
        return store_unfit(state, value, entry, number);
    number_store(&value->format, number, data);
    return STATUS_OK;
}

static status remap_run(remapper *state, const key *holder, uint64_t first, uint64_t count, char *data) {
    const selection *value = &holder->value;
    const number_format *format = &value->format;
    const gap_test gaps = gap_test_for(&holder->meaning, format);
    const bool native = number_name(format) && !number_is_swapped(format) && format->kind == NUMBER_SIGNED &&
                        format->size >= sizeof(int32_t);
    const entry_row *row = &state->row;
    uint64_t first_kept = 0, kept = records_kept(state->plan);
    const int64_t base = state->dataset->first_position;
    data += value->offset;
    for (uint64_t entry = first; entry < first + count; entry++, data += value->data.element_size) {
        const ordinal old = native ? integer_at(data, format->size, 0) : number_ordinal(format, data);
        if (old < base || gap_test_matches(&gaps, old))
            continue;
        if (entry < row->begin || entry >= row->end)
            TRY(find_row(state, entry));
        if (old - base >= row->length)
            return fail(STATUS_BAD_INPUT,
                        "%s[%s] is %" PRIu64 ", which is no position in its row: that has %" PRIu64
                        " elements",
                        value->path, format_entry(&value->data, entry).text, (uint64_t)old, row->length);
        uint64_t position;
        TRY(new_position(state, row->first + (uint64_t)(old - base) * row->step, &position));
        if (state->plan->spec.split && !records_count_by_rows(state->plan) &&
            (state->dataset->moves || !state->dataset->pruned))
            TRY(find_reach(state, entry, &first_kept, &kept));
        if (position < first_kept || position >= kept) {
            TRY(store_cut(state, holder, entry, data));
            continue;
        }
        const int64_t wide = (int64_t)(position - first_kept) + base;
        const int32_t narrow = (int32_t)wide;
        long double number = (long double)wide;
        const bool fits =
            native ? format->size == sizeof wide || narrow == wide : number_fit(format, &number);
        if (!fits || gap_test_matches(&gaps, wide))
            TRY(store_unfit(state, value, entry, number));
        else if (!native)
            number_store(format, number, data);
        else if (format->size == sizeof narrow)
            memcpy(data, &narrow, sizeof narrow);
        else
            memcpy(data, &wide, sizeof wide);
    }
    return STATUS_OK;
}

static status read_scalar(const array *scalar, char *data) {
    H5_LOCKED;
    memset(data, 0, scalar->element_size);
    H5_READ(H5Dread(scalar->dataset, h5_type(scalar->type), H5S_ALL, H5S_ALL, H5P_DEFAULT, data),
            scalar->place.path);
    return STATUS_OK;
}

static status compute_remapped(const array *self, const box *part, char *data, chunk_space *space) {
    const remapping *context = self->compute_context;
    const record_dataset *dataset = context->dataset;
    SCOPED_INTEGER_CACHE(bounds, &context->plan->records->row_bounds);
    SCOPED_INTEGER_CACHE(positions, &context->plan->records->new_positions);
    SCOPED_INTEGER_CACHE(owners, dataset->level ? &dataset->level->owners : NULL);
    remapper state = {context->plan, dataset, &bounds, &positions, &owners, context->as_named, {0}};
    TRY(dataset->data.extent.dims ? array_read(&dataset->data, part, data, space)
                                  : read_scalar(&dataset->data, data));
    IN_STAGE(STAGE_ARRANGE);
    for (const key *holder = dataset->remapped;
         holder && holder < dataset->remapped + dataset->remapped_count; holder++) {
        line_walk walk;
        line_walk_start(&walk, part, &self->extent, part);
        while (line_walk_next(&walk))
            TRY(remap_run(&state, holder, walk.offset[0], walk.length,
                          data + walk.offset[1] * self->element_size));
    }
    return STATUS_OK;
}

status remapped_array(const sort_plan *plan, const record_dataset *dataset, array *made) {
    remapping *context = pool_alloc(plan->owner, 1, sizeof *context);
    TRY_ALLOC(context);
    *context = (remapping){plan, dataset, plan_leaves_all(plan)};
    *made = dataset->data;
    if (made->extent.dims == 0)
        made->extent = (box){1, {0}, {1}};
    made->compute = compute_remapped;
    made->compute_context = context;
    return STATUS_OK;
}

typedef struct remapping_scan {
    remapper state;
    buffer element;
    variable_visitor visit;
    void *context;
} remapping_scan;

static status remap_element(void *context, uint64_t entry, const char *value) {
    remapping_scan *scan = context;
    const record_dataset *dataset = scan->state.dataset;
    TRY(buffer_reserve(&scan->element, dataset->data.element_size));
    memcpy(scan->element.data, value, dataset->data.element_size);
    for (size_t r = 0; r < dataset->remapped_count; r++)
        TRY(remap_run(&scan->state, &dataset->remapped[r], entry, 1, scan->element.data));
    return scan->visit(scan->context, entry, scan->element.data);
}

status remapped_scan(const sort_plan *plan, const record_dataset *dataset, element_range range,
                     variable_visitor visit, void *context) {
    const uint64_t item_elements = record_item_elements(plan, dataset);
    if (dataset->remapped_count == 0)
        return record_scan(plan, &dataset->data, item_elements, range, visit, context);
    SCOPED_INTEGER_CACHE(bounds, &plan->records->row_bounds);
    SCOPED_INTEGER_CACHE(positions, &plan->records->new_positions);
    SCOPED_INTEGER_CACHE(owners, dataset->level ? &dataset->level->owners : NULL);
    remapping_scan scan = {{plan, dataset, &bounds, &positions, &owners, plan_leaves_all(plan), {0}},
                           .visit = visit,
                           .context = context};
    const status outcome = record_scan(plan, &dataset->data, item_elements, range, remap_element, &scan);
    buffer_free(&scan.element);
    return outcome;
}
