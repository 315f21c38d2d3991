/* Reads a sorted file and its input batch by batch, and finds the first bad row. */
#include "verify.h"

#include <inttypes.h>

#include "commands.h"
#include "stage.h"

#define NO_ROW UINT64_MAX

typedef struct verifier {
    job *work;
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
    if (a->rank != b->rank || memcmp(a->count, b->count, (size_t)a->rank * sizeof *a->count) != 0)
        return fail(STATUS_WRONG_RESULT, "%s is %s, but should be %s", found->place.path,
                    format_shape(a->rank, a->count, " x ").text, format_shape(b->rank, b->count, " x ").text);
    if (!any_type &&
        (found->element_size != expected->element_size || H5Tequal(found->type, expected->type) <= 0))
        return fail(STATUS_WRONG_RESULT, "%s is of %s, but the input's is of %s", found->place.path,
                    format_type(found->type).text, format_type(expected->type).text);
    return STATUS_OK;
}

static status open_targets(verifier *check) {
    H5_LOCKED;
    const plan *steps = &check->work->plan;
    TRY_ALLOC(check->targets = pool_alloc(check->sorted.owner, steps->data_target_count, sizeof(array)));
    for (size_t t = 0; t < steps->data_target_count; t++) {
        array *found = &check->targets[t];
        const bool is_indices = steps->sources[t].column == NO_COLUMN;
        if (!check->against) {
            *found = steps->columns[t].data;
            continue;
        }
        TRY(array_open_path(&check->sorted, steps->targets[t].layout.place.path, found));
        TRY(check_like(found, &steps->targets[t].layout, is_indices));
        TRY(array_check_readable(&check->sorted, found));
        if (is_indices &&
            (number_describe(found->type, &check->index_format) || check->index_format.kind == NUMBER_FLOAT))
            return fail(STATUS_WRONG_RESULT, "the indices %s are not integers", found->place.path);
    }
    if (!steps->uneven || !check->against)
        return STATUS_OK;
    TRY(select_number(&check->sorted, steps->offsets.path, &check->offsets));
    TRY(check_like(&check->offsets.data, &steps->offsets.data, false));
    return array_check_readable(&check->sorted, &check->offsets.data);
}

/* Rows are numbered in the order of their other coordinates. */
static uint64_t row_number(const plan *steps, const batch *rows, uint64_t r) {
    if (steps->uneven)
        return rows->first_row + r - min_u64(rows->first_row + r, steps->survey.leading_zero);
    box starts = rows->in;
    uint64_t point[MAX_RANK], number = 0;
    starts.count[steps->axis] = 1;
    box_point(&starts, r, point);
    for (int d = 0; d < starts.rank; d++)
        number = d == steps->axis ? number : number * steps->shape.count[d] + point[d];
    return number;
}

static void note_fault(verifier *check, uint64_t row) {
    pthread_mutex_lock(&check->lock);
    if (row < check->bad_row) {
        check->bad_row = row;
        status_set_message("row %" PRIu64 " of %s %s", row, check->work->plan.keys[0].value.path,
                           status_message());
        check->fault = status_save_message();
    }
    pthread_mutex_unlock(&check->lock);
}

typedef struct batch_reader {
    row_checker rows;
    buffer *spaces; /* for each column, then each target */
    buffer bounds, sorted_bounds;
    worker *hand;
} batch_reader;

static status read_array(const array *from, const box *rows, buffer *space, char **data, worker *hand) {
    const box part = box_complete(rows, &from->extent);
    TRY(buffer_reserve(space, box_volume(&part) * from->element_size));
    *data = space->data;
    return array_read(from, &part, space->data, &hand->chunks);
}

static status read_bounds(const selection *offsets, const batch *rows, const box *area, buffer *space,
                          worker *hand) {
    TRY(buffer_reserve(space, (rows->rows + 1) * sizeof(int64_t)));
    return batch_read_bounds(offsets, rows, area->start[0], (int64_t *)space->data, &hand->spare,
                             &hand->chunks);
}

static status read_batch(const verifier *check, const batch *rows, batch_reader *reader) {
    const plan *steps = &check->work->plan;
    buffer *space = reader->spaces;
    for (size_t c = 0; check->against && c < steps->column_count; c++)
        TRY(read_array(&steps->columns[c].data, &rows->in, space++, &reader->rows.columns[c], reader->hand));
    for (size_t t = 0; t < steps->data_target_count; t++)
        TRY(as_fault(
            read_array(&check->targets[t], &rows->out, space++, &reader->rows.targets[t], reader->hand)));
    if (steps->uneven)
        TRY(read_bounds(&steps->offsets, rows, &rows->in, &reader->bounds, reader->hand));
    if (steps->uneven && check->against)
        TRY(as_fault(read_bounds(&check->offsets, rows, &rows->out, &reader->sorted_bounds, reader->hand)));
    return STATUS_OK;
}

/* `out` comes in as the row before. */
static status find_row(const verifier *check, const batch *rows, const batch_reader *reader, uint64_t r,
                       row_view *in, row_view *out) {
    const plan *steps = &check->work->plan;
    if (!steps->uneven) {
        const uint64_t inner = product(rows->in.count, steps->axis + 1, rows->in.rank);
        const uint64_t length = rows->in.count[steps->axis], kept = rows->out.count[steps->axis];
        *in = (row_view){r / inner * length * inner + r % inner, length, inner};
        *out = (row_view){r / inner * kept * inner + r % inner, kept, inner};
        return STATUS_OK;
    }
    const int64_t *bounds = (const int64_t *)reader->bounds.data;
    *in = (row_view){(uint64_t)bounds[r], (uint64_t)bounds[r + 1] - (uint64_t)bounds[r], 1};
    *out = (row_view){out->first + out->length, min_u64(in->length, steps->top), 1};
    if (in->length > rows->in.count[0] - in->first || out->length > rows->out.count[0] - out->first)
        return fail(STATUS_BAD_INPUT, "the offsets %s changed while they were being read",
                    steps->offsets.path);
    if (check->against && ((const uint64_t *)reader->sorted_bounds.data)[r + 1] != out->first + out->length)
        return fail(STATUS_WRONG_RESULT, "should end at %" PRIu64 " in %s",
                    rows->out.start[0] + out->first + out->length, steps->offsets.path);
    return STATUS_OK;
}

static status check_batch(verifier *check, const batch *rows, batch_reader *reader) {
    const plan *steps = &check->work->plan;
    if (row_number(steps, rows, 0) > check->bad_row)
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
            note_fault(check, row_number(steps, rows, r));
            break;
        }
        TRY(outcome);
    }
    return STATUS_OK;
}

static status check_batches(verifier *check, batch_reader *reader) {
    const job *work = check->work;
    const pass *step = schedule_sort_pass(&work->check_schedule);
    for (;; check->meter.done++) {
        const uint64_t unit = check->next_turn++ * (uint64_t)work->ranks->size + (uint64_t)work->ranks->rank;
        if (unit >= work->check_schedule.unit_count)
            return STATUS_OK;
        const box cell = pass_unit_cells(step, unit);
        const batch rows = schedule_batch(&work->plan, &work->check_schedule, step, &cell);
        TRY(check_batch(check, &rows, reader));
    }
}

static status serve(void *context, int member) {
    SCOPED_POOL(scope);
    verifier *check = context;
    const plan *steps = &check->work->plan;
    const size_t count = steps->column_count + steps->data_target_count;
    batch_reader reader = {.rows = row_checker_for(steps, &check->index_format),
                           .hand = &check->work->workers[member]};
    char **data = pool_alloc(&scope, count, sizeof *data);
    TRY_ALLOC(data);
    TRY_ALLOC(reader.spaces = pool_alloc(&scope, count, sizeof *reader.spaces));
    reader.rows.columns = check->against ? data : NULL;
    reader.rows.targets = data + steps->column_count;
    const status outcome = check_batches(check, &reader);
    for (size_t i = 0; i < count; i++)
        buffer_free(&reader.spaces[i]);
    buffer_free(&reader.bounds);
    buffer_free(&reader.sorted_bounds);
    row_checker_free(&reader.rows);
    return outcome;
}

static uint64_t bytes_per_thread(const job *work) {
    const plan *steps = &work->plan;
    const schedule *cuts = &work->check_schedule;
    const uint64_t offsets =
        steps->uneven ? cuts->most_rows * (2 * sizeof(int64_t) + steps->offsets.data.element_size) : 0;
    return cuts->most_elements * (plan_item_bytes(steps) + place_weight(steps)) + offsets +
           min_u64(steps->survey.longest, cuts->most_elements) * check_row_bytes(steps) +
           2 * codec_bound(cuts->most_chunk_bytes);
}

static status choose_batches(void *context, int member) {
    (void)member;
    IN_STAGE(STAGE_PLAN);
    job *work = context;
    TRY(schedule_choose(&work->plan, work->memory, work->ranks->size, true, &work->check_schedule));
    if (bytes_per_thread(work) > work->memory + CHUNK_ALLOWANCE)
        return fail(STATUS_BAD_INPUT,
                    "verifying needs one row and one chunk in memory, which is %s; --memory %s would do",
                    format_option_size(work->memory).text, format_option_size(bytes_per_thread(work)).text);
    return STATUS_OK;
}

status verify_prepare(job *work) {
    TRY(crew_run_on_leader(work->ranks, choose_batches, work));
    return schedule_share(work->ranks, &work->plan, &work->check_schedule);
}

static status find_first_fault(verifier *check) {
    job *work = check->work;
    const team *ranks = work->ranks;
    TOGETHER(ranks, as_fault(open_targets(check)));
    const int members =
        (int)max_u64(1, min_u64((uint64_t)work->threads, work->memory / bytes_per_thread(work)));
    if (members > work->process->most_workers)
        work->process->most_workers = members;
    check->meter = progress_begin("verifying", work->check_schedule.unit_count, 0, plan_bytes(&work->plan));
    TRY(crew_run(ranks, &(task){serve, NULL, check, members, &check->meter}));
    const uint64_t first = team_min(ranks, check->bad_row);
    return team_agree(ranks, first != NO_ROW && first == check->bad_row
                                 ? fail(STATUS_WRONG_RESULT, "%s", check->fault.text)
                                 : STATUS_OK);
}

static status check_file(job *work, const char *path, bool against) {
    SCOPED_POOL(scope);
    verifier check = {.work = work, .against = against, .bad_row = NO_ROW, .lock = PTHREAD_MUTEX_INITIALIZER};
    TOGETHER(work->ranks, input_open(&scope, path, &check.sorted));
    return find_first_fault(&check);
}

status verify_unfinished(job *work) {
    for (int w = 0; !work->ranks->one_thread && w < work->threads; w++)
        worker_free(&work->workers[w]);
    const status outcome = check_file(work, work->partial.unfinished, true);
    if (outcome != STATUS_WRONG_RESULT)
        return outcome;
    return fail(outcome, "the output failed its check and was discarded: %s", status_message());
}

/* Without an input, the sorted file is its own: the options that reshape one no longer apply. */
static status describe_files(job *work, options *adjusted) {
    IN_STAGE(STAGE_PLAN);
    const char *against = adjusted->against;
    if (!against) {
        adjusted->top = 0;
        adjusted->to_soa = false;
    }
    TRY(input_open(&work->owner, against ? against : work->input_path, &work->input));
    const status outcome = plan_describe(adjusted, &work->input, &work->plan);
    adjusted->indices = against ? adjusted->indices : NULL;
    if (outcome != STATUS_OK && against)
        return fail(outcome, "its input %s: %s", against, status_message());
    return outcome == STATUS_DAMAGED ? STATUS_WRONG_RESULT : outcome;
}

static status verify_job(job *work) {
    options adjusted = *work->process->given;
    TOGETHER(work->ranks, describe_files(work, &adjusted));
    TRY(job_complete_plan(work));
    TRY(verify_prepare(work));
    return check_file(work, work->input_path, adjusted.against != NULL);
}

status command_verify(runner *process) {
    job work = job_for_world(process, process->given->inputs.items[0], NULL);
    return job_run(&work, verify_job);
}
