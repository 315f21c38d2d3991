#include "records/destinations.h"

#include <inttypes.h>

#include "runtime/progress.h"

destination_reader destinations_begin(const sort_plan *plan, const uneven_level *level) {
    return (destination_reader){.plan = plan,
                                .level = level,
                                .positions.from = level ? &level->owners : &plan->records->new_positions,
                                .bounds.from = &plan->records->row_bounds};
}

void destinations_free(destination_reader *reader) {
    integer_cache_free(&reader->positions);
    integer_cache_free(&reader->bounds);
}

static status reach_row(destination_reader *reader, uint64_t place) {
    const sort_plan *plan = reader->plan;
    while (place >= reader->row_end) {
        const uint64_t start = reader->row_end;
        const bool is_row = reader->rows_read >= plan->survey.leading_zero;
        TRY(integer_cache_get(&reader->bounds, ++reader->rows_read, &reader->row_end));
        reader->out_start = reader->out_end;
        reader->out_end += kept_places(plan->row_width, plan->top, reader->row_end - start, is_row);
    }
    return STATUS_OK;
}

status destination_of(destination_reader *reader, uint64_t place, uint64_t *destination) {
    const sort_plan *plan = reader->plan;
    uint64_t position;
    TRY(integer_cache_get(&reader->positions, place, &position));
    if (records_count_by_rows(plan))
        TRY(reach_row(reader, place));
    if (position >= records_kept(plan)) {
        *destination = NO_DESTINATION;
    } else if (plan->shape.dims == 1) {
        *destination = reader->out_start + position;
    } else {
        const uint64_t inner = product(plan->shape.count, plan->axis + 1, plan->shape.dims);
        const uint64_t outer = place / inner / plan->shape.count[plan->axis];
        *destination = (outer * plan->out_shape.count[plan->axis] + position) * inner + place % inner;
    }
    return STATUS_OK;
}

uint64_t record_item_elements(const sort_plan *plan, const record_dataset *dataset) {
    return product(dataset->data.extent.count, plan->shape.dims, dataset->data.extent.dims);
}

uint64_t slab_elements(const array *data) {
    const uint64_t rest = product(data->extent.count, 1, data->extent.dims);
    return data->storage == STORAGE_CHUNKED ? max_u64(1, product((uint64_t[]){data->chunk[0], rest}, 0, 2))
                                            : 1;
}

element_range element_share(const array *data, uint64_t n, uint64_t count) {
    const uint64_t total = box_volume(&data->extent), slab = slab_elements(data);
    const uint64_t unit = slab <= total / count ? slab : 1;
    const uint64_t units = divide_up(total, unit), each = units / count, more = units % count;
    return (element_range){min_u64(total, (n * each + min_u64(n, more)) * unit),
                           min_u64(total, ((n + 1) * each + min_u64(n + 1, more)) * unit)};
}

status record_scan(const sort_plan *plan, const array *data, uint64_t item_elements, element_range range,
                   variable_visitor visit, void *context) {
    const uint64_t memory = plan->records->memory;
    SCOPED_VARIABLE_READER(reader, data);
    reader.memory = max_u64(1, memory / MEMORY_PER_RECORD);
    reader.end = range.end;
    for (uint64_t element = range.first; element < range.end;) {
        const status outcome = variable_read(&reader, &data->extent, element);
        if (outcome == STATUS_BAD_INPUT && reader.heap.full)
            return fail(outcome,
                        "record %" PRIu64 " of %s is too large: one record must fit a sixth of one rank's "
                        "memory, which is %s; raise --memory",
                        element / item_elements, data->place.path, format_option_size(memory).text);
        TRY(outcome);
        for (uint64_t i = 0, count = box_volume(&reader.part); i < count; i++)
            TRY(visit(context, element++, reader.values.data + i * data->element_size));
    }
    return STATUS_OK;
}
