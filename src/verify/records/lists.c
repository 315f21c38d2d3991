/* Checks the datasets that follow from the rows' lengths or from the options: --write-offsets and new
 * dimension scales. The root rank reads each from start to end, beside the values that it should have. */
#include "plan/rows/offsets.h"
#include "verify/verifier.h"

enum { BLOCK_BYTES = 1 << 20 };

typedef struct list_check {
    verifier *check;
    const array *found;
    number_format format;
    /* Calls expect for the entries that belong to a row, which keeps `kept` elements. */
    status (*add_row)(struct list_check *list, uint64_t kept);
    bool has_leading_zero;

    uint64_t end, kept_end;      /* of the rows so far */
    uint64_t next, first, count; /* the next entry, and those that are in memory */
    buffer stored, values;
    chunk_space chunks;
} list_check;

static status read_block(list_check *list) {
    const array *found = list->found;
    const size_t size = found->element_size;
    list->first = list->next;
    list->count = min_u64(found->extent.count[0] - list->first,
                          round_up(divide_up(BLOCK_BYTES, max_u64(size, 8)), max_u64(1, found->chunk[0])));
    if (list->count == 0)
        return fail(STATUS_BAD_INPUT, "the rows changed while they were being read");
    const box part = {1, {list->first}, {list->count}};
    TRY(stop_check());
    TRY(buffer_reserve(&list->stored, list->count * size));
    TRY(buffer_reserve(&list->values, list->count * sizeof(uint64_t)));
    TRY(as_fault(array_read(found, &part, list->stored.data, &list->chunks)));
    integers_load(&list->format, list->stored.data, size, list->count, (uint64_t *)list->values.data);
    return STATUS_OK;
}

static status expect(list_check *list, uint64_t value) {
    if (list->next == list->first + list->count)
        TRY(read_block(list));
    if (((const uint64_t *)list->values.data)[list->next++ - list->first] == value)
        return STATUS_OK;
    return fail(STATUS_WRONG_RESULT, "%s should hold %" PRIu64 " at %" PRIu64, list->found->place.path, value,
                list->next - 1);
}

static status add_rows(void *context, uint64_t first, uint64_t count, const int64_t *ends) {
    list_check *list = context;
    const sort_plan *plan = list->check->plan;
    for (uint64_t i = first == 0 ? plan->survey.leading_zero : 0; i < count; i++) {
        const uint64_t kept = row_kept(plan, (uint64_t)ends[i] - list->end);
        list->end = (uint64_t)ends[i];
        list->kept_end += kept;
        TRY(list->add_row(list, kept));
    }
    return STATUS_OK;
}

static status read_list(void *context, int thread) {
    (void)thread;
    IN_STAGE(STAGE_VERIFY);
    SCOPED_OFFSETS_READER(reader);
    list_check *list = context;
    list->format = list->found->type->number;
    if (list->has_leading_zero && list->found->extent.count[0] > 0)
        TRY(expect(list, 0));
    if (list->add_row)
        return offsets_scan(&list->check->plan->offsets, &reader, add_rows, list);
    while (list->next < list->found->extent.count[0])
        TRY(expect(list, list->next + !list->has_leading_zero));
    return STATUS_OK;
}

static status check_list(verifier *check, size_t target, list_check list) {
    list.check = check;
    list.found = &check->targets[target];
    const status outcome = threads_run_on_root(check->job->resources.ranks, read_list, &list);
    buffer_free(&list.stored);
    buffer_free(&list.values);
    chunk_space_free(&list.chunks);
    return outcome;
}

static status add_end(list_check *list, uint64_t kept) {
    (void)kept;
    return expect(list, list->kept_end);
}

static status add_ranks(list_check *list, uint64_t kept) {
    for (uint64_t rank = 1; rank <= kept; rank++)
        TRY(expect(list, rank));
    return STATUS_OK;
}

status check_new_offsets(verifier *check, size_t target) {
    return check_list(check, target, (list_check){.add_row = add_end, .has_leading_zero = true});
}

status check_rank_scale(verifier *check, size_t target) {
    const bool per_row = check->plan->uneven && !check->plan->row_width;
    return check_list(check, target, (list_check){.add_row = per_row ? add_ranks : NULL});
}

status check_row_scale(verifier *check, size_t target) {
    return check_list(check, target, (list_check){.has_leading_zero = true});
}

static status compare_levels(const verifier *check, const array *found) {
    const quantile_list *levels = &check->plan->spec.quantiles;
    SCOPED_OFFSETS_READER(reader);
    TRY(buffer_reserve(&reader.stored, array_bytes(found)));
    TRY(as_fault(array_read(found, &found->extent, reader.stored.data, &reader.chunks)));
    for (size_t q = 0; q < levels->count; q++)
        if (((const double *)reader.stored.data)[q] != levels->values[q])
            return fail(STATUS_WRONG_RESULT, "%s should hold %g at %zu", found->place.path, levels->values[q],
                        q);
    return STATUS_OK;
}

status check_quantile_scale(verifier *check, size_t target) {
    ON_ROOT(check->job->resources.ranks, compare_levels(check, &check->targets[target]));
    return STATUS_OK;
}
