/* Fitting a schedule's buffers into --memory. */
#include "job.h"

static uint64_t largest_item(const plan *steps) {
    uint64_t largest = steps->index_format.size;
    for (size_t c = 0; c < steps->column_count; c++)
        largest = max_u64(largest, steps->columns[c].item_size);
    return largest;
}

static status refuse(const job *work, uint64_t needed, const char *what) {
    return fail(STATUS_BAD_INPUT, "%s must fit one rank's memory, which is %s; --memory %s would do",
                work->resumed ? "a batch of the stopped run" : what, format_option_size(work->memory).text,
                format_option_size(needed).text);
}

/* An upper bound on what a batch may pack. Each chunk has a header, and may be mostly padding. */
static uint64_t longest_piece(const job *work) {
    const plan *steps = &work->plan;
    uint64_t longest = 0;
    for (size_t t = 0; t < steps->data_target_count; t++) {
        const array *layout = &steps->targets[t].layout;
        const box chunks =
            layout->storage == STORAGE_CHUNKED ? box_tiles(&layout->extent, layout->chunk) : (box){0};
        const uint64_t bytes =
            layout->storage == STORAGE_CHUNKED ? array_chunk_bytes(layout) : array_bytes(layout);
        longest += box_volume(&chunks) * (codec_bound(bytes) + sizeof(box));
    }
    return max_u64(1, longest);
}

/* The GPU needs none of the host's, but it is worth waiting to hear of one only when memory is short. */
static status add_cpu_workspace(job *work, const arena_map *map, uint64_t *needed) {
    size_t size = 0;
    if (map->elements > 0) {
        TRY(worker_reserve(&work->workers[0], work->arena_size));
        TRY(batch_cpu_workspace(&work->plan, map, &work->workers[0], &size));
    }
    bool on_gpu = false;
    if (*needed + size > work->memory)
        TRY(runner_device(work->process, &on_gpu));
    *needed += on_gpu ? 0 : size;
    return STATUS_OK;
}

status job_fit_memory(job *work) {
    enum { WORKSPACE_GUESS = 32 }; /* bytes for each element, when the arena is too large even to map */
    const plan *steps = &work->plan;
    const schedule *cuts = &work->schedule;
    const arena_map map = arena_lay_out(steps, cuts->most_elements, cuts->most_rows);
    const bool packs_batches =
        cuts->route == ROUTE_MERGED && steps->input && schedule_sort_pass(cuts)->writes_output;
    const uint64_t batch_piece = packs_batches ? cuts->most_elements * place_weight(steps) : 0;
    const uint64_t copy_piece = cuts->route == ROUTE_MERGED ? cuts->most_copy_bytes : 0;
    work->arena_size = max_u64(map.end, cuts->most_copy_bytes);
    work->longest_piece = cuts->route == ROUTE_MERGED ? longest_piece(work) : 0;

    uint64_t for_rows = map.end + batch_piece;
    if (steps->input && batch_needs_spare(steps))
        for_rows += cuts->most_elements * largest_item(steps);
    if (steps->uneven)
        for_rows += cuts->most_rows * steps->offsets.data.element_size;
    const status counted = add_cpu_workspace(work, &map, &for_rows);
    if (counted != STATUS_OK && (counted != STATUS_FAILED || for_rows <= work->memory))
        return counted;
    if (counted != STATUS_OK)
        for_rows += cuts->most_elements * WORKSPACE_GUESS;
    /* The library's fixed tables are no reason to refuse a small budget. */
    const uint64_t small_change = 1 << 20;
    if (map.end > work->memory || for_rows > work->memory + small_change)
        return refuse(work, for_rows, "one row with its fields");

    const uint64_t for_chunks =
        2 * codec_bound(cuts->most_chunk_bytes) + (work->arena_size - map.end) + copy_piece;
    const uint64_t for_merging = max_u64(batch_piece, copy_piece), each = for_rows + for_chunks;
    if (each + copy_piece > work->memory + CHUNK_ALLOWANCE)
        return refuse(work, each + copy_piece - CHUNK_ALLOWANCE,
                      "the largest chunk, with room to decode it,");
    const uint64_t fitting = (work->memory - min_u64(work->memory, for_merging)) / each;
    work->worker_count = (int)max_u64(1, min_u64((uint64_t)work->threads, fitting));
    return STATUS_OK;
}
