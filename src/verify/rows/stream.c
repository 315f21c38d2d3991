#include "verify/rows/stream.h"

#include "target/target.h"

typedef struct running_pass {
    const long_row *row;
    const stream_pass *pass;
    atomic_int next_part;
    progress meter;
} running_pass;

static bool holds_key(const key_coder *coder, size_t a) {
    for (const coded_key *coded = coder->keys; coded < coder->keys + coder->count; coded++)
        if (coded->place.array == a || (coded->wanted->meaning.mask && coded->place.mask_array == a))
            return true;
    return false;
}

static bool is_read(const verifier *check, unsigned reads, size_t a) {
    if (!is_in_output(check, a))
        return reads & READ_INPUT || (reads & READ_IN_KEYS && holds_key(&check->in_keys, a));
    const bool is_indices = check->plan->sources[check->arrays[a].target].kind == &index_targets;
    return reads & READ_OUTPUT || (reads & READ_OUT_KEYS && (is_indices || holds_key(&check->out_keys, a)));
}

static status visit_block(const long_row *row, const stream_pass *pass, int part, uint64_t first,
                          uint64_t count) {
    const verifier *check = row->check;
    check_buffers *buffers = &row->buffers[part];
    TRY(stop_check());
    for (size_t a = 0; a < check->array_count; a++) {
        if (!is_read(check, pass->reads, a))
            continue;
        box places = is_in_output(check, a) ? row->out : row->in;
        places.start[check->arrays[a].axis] += first;
        places.count[check->arrays[a].axis] = count;
        const status outcome = read_rows(check, a, &places, buffers);
        if (outcome == STATUS_WRONG_RESULT)
            return fail(outcome, "is unreadable: %s", status_message());
        TRY(outcome);
    }
    IN_STAGE(STAGE_VERIFY);
    TRY(buffer_reserve(&buffers->codes, count * check->in_keys.width * sizeof(uint64_t)));
    TRY(buffer_reserve(&buffers->table, count * sizeof(uint64_t)));
    uint64_t *codes = (uint64_t *)buffers->codes.data;
    if (pass->reads & (READ_IN_KEYS | READ_OUT_KEYS))
        codes_load(pass->reads & READ_IN_KEYS ? &check->in_keys : &check->out_keys, buffers->items, 0, count,
                   codes);
    return pass->visit(pass->context, &(row_block){part, first, count, buffers->items, codes,
                                                   (uint64_t *)buffers->table.data});
}

static status stream_part(running_pass *run, int part) {
    const long_row *row = run->row;
    const stream_pass *pass = run->pass;
    const uint64_t block = row->check->block, parts = (uint64_t)row->parts * (uint64_t)row->ranks->size;
    /* Blocks are aligned in the dataset, where the chunks are. */
    const uint64_t origin = pass->reads & (READ_IN_KEYS | READ_INPUT)
                                ? row->in.start[row->check->plan->axis]
                                : row->out.start[plan_out_axis(row->check->plan)];
    const uint64_t first_block = (origin + pass->first) / block;
    const uint64_t blocks = divide_up(origin + pass->end, block) - first_block;
    const uint64_t number = (uint64_t)row->ranks->rank * (uint64_t)row->parts + (uint64_t)part;
    const uint64_t begin = first_block + blocks / parts * number + min_u64(number, blocks % parts);
    const uint64_t end = begin + blocks / parts + (number < blocks % parts);
    for (uint64_t b = begin; b < end; b++) {
        const uint64_t first = max_u64(b * block, origin + pass->first) - origin;
        const uint64_t count = min_u64((b + 1) * block - origin, pass->end) - first;
        if (pass->overlaps && b == begin && first > pass->first)
            TRY(visit_block(row, pass, part, first - 1, 1));
        if (!pass->only_up_to || pivots_reach(pass->only_up_to, first, count))
            TRY(visit_block(row, pass, part, first, count));
        run->meter.done += count;
    }
    return STATUS_OK;
}

static status stream_parts(void *context, int thread) {
    (void)thread;
    running_pass *run = context;
    for (int part; (part = run->next_part++) < run->row->parts;)
        TRY(stream_part(run, part));
    return STATUS_OK;
}

status stream_row(const long_row *row, const stream_pass *pass) {
    if (pass->first >= pass->end)
        return STATUS_OK;
    const uint64_t places = pass->end - pass->first;
    uint64_t bytes = 0;
    for (size_t a = 0; a < row->check->array_count; a++)
        bytes += is_read(row->check, pass->reads, a) ? places * row->check->arrays[a].item_size : 0;
    running_pass run = {row, pass, 0, progress_begin("verifying", places, 0, bytes)};
    return threads_run(row->ranks, &(thread_task){stream_parts, NULL, &run, row->parts, &run.meter});
}

status row_alloc(const long_row *row, uint64_t count, size_t size, void *pointer) {
    void *memory = pool_alloc(row->owner, count, size);
    memcpy(pointer, &memory, sizeof memory);
    return ranks_agree(row->ranks, memory ? STATUS_OK : fail(STATUS_FAILED, "out of memory"));
}

void row_doubt(const long_row *row, doubt kind) {
    row->check->doubts[kind] += is_root(row->ranks);
}
