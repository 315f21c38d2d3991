/* Reads a sorted file and its input batch by batch, and finds the first bad row. */
#include "verify/verify.h"

#include <inttypes.h>

#include "base/stage.h"
#include "plan/records.h"
#include "runtime/counters.h"
#include "runtime/threads.h"
#include "verify/row.h"

#define NO_ROW UINT64_MAX

typedef struct verifier {
    const verification *job;
    bool against;
    input sorted;
    array *targets;
    selection offsets;
    number_format index_format;
    progress meter;

    _Atomic uint64_t next_turn, bad_row;
    pthread_mutex_t lock;
    saved_message fault;
} verifier;

/* What cannot be read of a sorted file is a fault in it, not in the command line. */
static status as_fault(status outcome) {
    return outcome == STATUS_DAMAGED || outcome == STATUS_BAD_INPUT ? STATUS_WRONG_RESULT : outcome;
}

static status check_like(const array *found, const array *expected, bool any_type) {
    const box *a = &found->extent, *b = &expected->extent;
    if (a->dims != b->dims || memcmp(a->count, b->count, (size_t)a->dims * sizeof *a->count) != 0)
        return fail(STATUS_WRONG_RESULT, "%s is %s, but should be %s", found->place.path,
                    format_shape(a->dims, a->count, " x ").text, format_shape(b->dims, b->count, " x ").text);
    if (!any_type &&
        (found->element_size != expected->element_size || H5Tequal(found->type, expected->type) <= 0))
        return fail(STATUS_WRONG_RESULT, "%s is of %s, but the input's is of %s", found->place.path,
                    format_type(found->type).text, format_type(expected->type).text);
    return STATUS_OK;
}

static status open_targets(verifier *check) {
    H5_LOCKED;
    const sort_plan *plan = check->job->plan;
    TRY_ALLOC(check->targets = pool_alloc(check->sorted.owner, plan->data_target_count, sizeof(array)));
    for (size_t t = 0; t < plan->data_target_count; t++) {
        array *found = &check->targets[t];
        const bool is_indices = !plan->sources[t].is_column;
        if (!check->against) {
            *found = plan->columns[t].data;
            continue;
        }
        TRY(array_open_path(&check->sorted, plan->targets[t].layout.place.path, found));
        TRY(check_like(found, &plan->targets[t].layout, is_indices));
        TRY(array_check_readable(&check->sorted, found));
        if (is_indices &&
            (number_describe(found->type, &check->index_format) || check->index_format.kind == NUMBER_FLOAT))
            return fail(STATUS_WRONG_RESULT, "the indices %s are not integers", found->place.path);
    }
    if (!plan->uneven || !check->against)
        return STATUS_OK;
    TRY(select_number(&check->sorted, plan->offsets.path, &check->offsets));
    TRY(check_like(&check->offsets.data, &plan->offsets.data, false));
    return array_check_readable(&check->sorted, &check->offsets.data);
}

/* Rows are numbered in the order of their other coordinates. */
static uint64_t row_number(const sort_plan *plan, const batch_extent *rows, uint64_t r) {
    if (plan->uneven)
        return rows->first_row + r - min_u64(rows->first_row + r, plan->survey.leading_zero);
    box starts = rows->in;
    uint64_t point[MAX_DIMS], number = 0;
    starts.count[plan->axis] = 1;
    box_point(&starts, r, point);
    for (int d = 0; d < starts.dims; d++)
        number = d == plan->axis ? number : number * plan->shape.count[d] + point[d];
    return number;
}

static void note_fault(verifier *check, uint64_t row) {
    pthread_mutex_lock(&check->lock);
    if (row < check->bad_row) {
        check->bad_row = row;
        status_set_message("row %" PRIu64 " of %s %s", row, check->job->plan->keys[0].value.path,
                           status_message());
        check->fault = status_save_message();
    }
    pthread_mutex_unlock(&check->lock);
}

typedef struct batch_reader {
    row_checker rows;
    buffer *spaces; /* for each column, then each target */
    buffer bounds, sorted_bounds;
    thread_buffers *buffers;
} batch_reader;

static status read_array(const array *from, const box *rows, buffer *space, char **data,
                         thread_buffers *buffers) {
    const box part = box_complete(rows, &from->extent);
    TRY(buffer_reserve(space, box_volume(&part) * from->element_size));
    *data = space->data;
    return array_read(from, &part, space->data, &buffers->chunks);
}

static status read_bounds(const selection *offsets, const batch_extent *rows, const box *area, buffer *space,
                          thread_buffers *buffers) {
    TRY(buffer_reserve(space, (rows->rows + 1) * sizeof(int64_t)));
    return batch_read_bounds(offsets, rows, area->start[0], (int64_t *)space->data, &buffers->spare,
                             &buffers->chunks);
}

static status read_batch(const verifier *check, const batch_extent *rows, batch_reader *reader) {
    const sort_plan *plan = check->job->plan;
    buffer *space = reader->spaces;
    for (size_t c = 0; check->against && c < plan->column_count; c++)
        TRY(read_array(&plan->columns[c].data, &rows->in, space++, &reader->rows.columns[c],
                       reader->buffers));
    for (size_t t = 0; t < plan->data_target_count; t++)
        TRY(as_fault(
            read_array(&check->targets[t], &rows->out, space++, &reader->rows.targets[t], reader->buffers)));
    if (plan->uneven)
        TRY(read_bounds(&plan->offsets, rows, &rows->in, &reader->bounds, reader->buffers));
    if (plan->uneven && check->against)
        TRY(as_fault(
            read_bounds(&check->offsets, rows, &rows->out, &reader->sorted_bounds, reader->buffers)));
    return STATUS_OK;
}

/* `out` comes in as the row before. */
static status find_row(const verifier *check, const batch_extent *rows, const batch_reader *reader,
                       uint64_t r, row_view *in, row_view *out) {
    const sort_plan *plan = check->job->plan;
    if (!plan->uneven) {
        const uint64_t inner = product(rows->in.count, plan->axis + 1, rows->in.dims);
        const uint64_t length = rows->in.count[plan->axis], kept = rows->out.count[plan->axis];
        *in = (row_view){r / inner * length * inner + r % inner, length, inner};
        *out = (row_view){r / inner * kept * inner + r % inner, kept, inner};
        return STATUS_OK;
    }
    const int64_t *bounds = (const int64_t *)reader->bounds.data;
    *in = (row_view){(uint64_t)bounds[r], (uint64_t)bounds[r + 1] - (uint64_t)bounds[r], 1};
    *out = (row_view){out->first + out->length, min_u64(in->length, plan->top), 1};
    if (in->length > rows->in.count[0] - in->first || out->length > rows->out.count[0] - out->first)
        return fail(STATUS_BAD_INPUT, "the offsets %s changed while they were being read",
                    plan->offsets.path);
    if (check->against && ((const uint64_t *)reader->sorted_bounds.data)[r + 1] != out->first + out->length)
        return fail(STATUS_WRONG_RESULT, "should end at %" PRIu64 " in %s",
                    rows->out.start[0] + out->first + out->length, plan->offsets.path);
    return STATUS_OK;
}

static status check_batch(verifier *check, const batch_extent *rows, batch_reader *reader) {
    const sort_plan *plan = check->job->plan;
    if (row_number(plan, rows, 0) > check->bad_row)
        return STATUS_OK;
    TRY(read_batch(check, rows, reader));
    IN_STAGE(STAGE_VERIFY);
    row_view in, out = {0};
    for (uint64_t r = 0; r < rows->rows; r++) {
        TRY(stop_check());
        status outcome = find_row(check, rows, reader, r, &in, &out);
        if (outcome == STATUS_OK)
            outcome = check_row(&reader->rows, &in, &out);
        if (outcome == STATUS_WRONG_RESULT) {
            note_fault(check, row_number(plan, rows, r));
            break;
        }
        TRY(outcome);
    }
    return STATUS_OK;
}

static status check_batches(verifier *check, batch_reader *reader) {
    const verification *job = check->job;
    const schedule_pass *pass = schedule_sort_pass(&job->schedule);
    for (;; check->meter.done++) {
        const uint64_t unit =
            check->next_turn++ * (uint64_t)job->resources.ranks->size + (uint64_t)job->resources.ranks->rank;
        if (unit >= job->schedule.unit_count)
            return STATUS_OK;
        const box tile = pass_unit_tiles(pass, unit);
        const batch_extent rows = schedule_batch(job->plan, &job->schedule, &tile);
        TRY(check_batch(check, &rows, reader));
    }
}

static status serve(void *context, int thread) {
    SCOPED_POOL(scope);
    verifier *check = context;
    const sort_plan *plan = check->job->plan;
    const size_t count = plan->column_count + plan->data_target_count;
    batch_reader reader = {.rows = row_checker_for(plan, &check->index_format),
                           .buffers = &check->job->resources.buffers[thread]};
    char **data = pool_alloc(&scope, count, sizeof *data);
    TRY_ALLOC(data);
    TRY_ALLOC(reader.spaces = pool_alloc(&scope, count, sizeof *reader.spaces));
    reader.rows.columns = check->against ? data : NULL;
    reader.rows.targets = data + plan->column_count;
    const status outcome = check_batches(check, &reader);
    for (size_t i = 0; i < count; i++)
        buffer_free(&reader.spaces[i]);
    buffer_free(&reader.bounds);
    buffer_free(&reader.sorted_bounds);
    row_checker_free(&reader.rows);
    return outcome;
}

static memory_needs count_memory(const verification *job) {
    const sort_plan *plan = job->plan;
    const sort_schedule *schedule = &job->schedule;
    memory_needs needs = {.spare = plan->uneven ? schedule->most_rows *
                                                      (2 * sizeof(int64_t) + plan->offsets.data.element_size)
                                                : 0};
    /* Rows that fit the sort are checked even if that takes the allowance for chunks. */
    needs.chunk_arena = schedule->most_elements * (plan_item_bytes(plan) + element_weight(plan)) +
                        min_u64(plan->survey.longest, schedule->most_elements) * check_row_bytes(plan);
    memory_need_chunks(&needs, plan, false);
    return needs;
}

typedef struct preparation {
    verification *job;
    schedule_request request;
} preparation;

static status choose_batches(void *context, int thread) {
    (void)thread;
    IN_STAGE(STAGE_PLAN);
    const preparation *wanted = context;
    verification *job = wanted->job;
    TRY(schedule_choose(job->plan, &wanted->request, &job->schedule));
    const memory_needs needs = count_memory(job);
    if (memory_per_thread(&needs) > job->resources.memory + CHUNK_ALLOWANCE)
        return fail(STATUS_BAD_INPUT,
                    "verifying needs one row and one chunk in memory, which is %s; --memory %s would do",
                    format_option_size(job->resources.memory).text,
                    format_option_size(memory_per_thread(&needs)).text);
    return STATUS_OK;
}

status verify_prepare(verification *check, const schedule_request *request) {
    if (plan_has_records(check->plan))
        return fail(STATUS_BAD_INPUT, "strings, uneven rows of records and positions cannot be verified");
    preparation wanted = {check, *request};
    wanted.request.for_reading = true;
    TRY(threads_run_on_root(check->resources.ranks, choose_batches, &wanted));
    return schedule_share(check->resources.ranks, check->plan, &check->schedule);
}

static status find_first_fault(verifier *check) {
    const verification *job = check->job;
    const rank_group *ranks = job->resources.ranks;
    TOGETHER(ranks, as_fault(open_targets(check)));
    const memory_needs needs = count_memory(job);
    const int threads = (int)max_u64(
        1, (uint64_t)memory_fitting_threads(&needs, job->resources.memory, job->resources.threads));
    counter_raise(COUNTER_BUSY_THREADS, (uint64_t)threads);
    check->meter = progress_begin("verifying", job->schedule.unit_count, 0, plan_bytes(job->plan));
    TRY(threads_run(ranks, &(thread_task){serve, NULL, check, threads, &check->meter}));
    const uint64_t first = ranks_min(ranks, check->bad_row);
    return ranks_agree(ranks, first != NO_ROW && first == check->bad_row
                                  ? fail(STATUS_WRONG_RESULT, "%s", check->fault.text)
                                  : STATUS_OK);
}

status verify_input(const verification *check, const input *sorted, bool against) {
    verifier state = {.job = check,
                      .against = against,
                      .sorted = *sorted,
                      .bad_row = NO_ROW,
                      .lock = PTHREAD_MUTEX_INITIALIZER};
    return find_first_fault(&state);
}

status verify_file(const verification *check, const char *path, bool against) {
    SCOPED_POOL(scope);
    input sorted;
    TOGETHER(check->resources.ranks, input_open(&scope, path, &sorted));
    return verify_input(check, &sorted, against);
}
