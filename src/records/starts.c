/* Replaces the starts of uneven rows with those that the rows get. */
#include "records/arrays.h"
#include "records/integers.h"

typedef struct starts_view {
    const sort_plan *plan;
    const record_dataset *dataset;
    number_format format;
} starts_view;

/* An empty row's start that is no position, such as 0 where they count from 1, stays. */
static status compute_starts(const array *self, const box *part, char *data, chunk_space *space) {
    const starts_view *view = self->compute_context;
    const record_dataset *dataset = view->dataset;
    const uneven_level *level = dataset->starts_of;
    const table_cuts *cuts = &view->plan->cuts;
    SCOPED_INTEGER_CACHE(positions, &view->plan->records->new_positions);
    SCOPED_INTEGER_CACHE(bounds, &level->new_bounds);
    TRY(array_read(&dataset->data, part, data, space));
    for (uint64_t i = 0, position, start; i < part->count[0]; i++, data += self->element_size) {
        const ordinal old = number_ordinal(&view->format, data) - dataset->first_position;
        TRY(integer_cache_get(&positions, part->start[0] + i, &position));
        if (position >= level->kept_rows || old < 0 || old > level->length)
            continue;
        TRY(integer_cache_get(&bounds, position, &start));
        uint64_t origin = 0;
        if (cuts->count > 0)
            TRY(integer_cache_get(&bounds, cuts->bounds[find_stretch(cuts->bounds, cuts->count, position)],
                                  &origin));
        long double wanted = (long double)(start - origin) + (long double)dataset->first_position;
        if (!number_fit(&view->format, &wanted))
            return fail(STATUS_BAD_INPUT, "a start in %s would become %.0Lf, which its type cannot hold",
                        dataset->data.place.path, wanted);
        number_store(&view->format, wanted, data);
    }
    return STATUS_OK;
}

status new_starts_array(const sort_plan *plan, const record_dataset *dataset, array *made) {
    starts_view *view = pool_alloc(plan->owner, 1, sizeof *view);
    TRY_ALLOC(view);
    *view = (starts_view){.plan = plan, .dataset = dataset};
    view->format = dataset->data.type->number;
    *made = dataset->data;
    made->compute = compute_starts;
    made->compute_context = view;
    return STATUS_OK;
}
