/* Fitting a schedule's buffers into --memory. */
#include "job/job.h"

static uint64_t largest_item(const sort_plan *plan) {
    uint64_t largest = plan->index_format.size;
    for (size_t c = 0; c < plan->column_count; c++)
        largest = max_u64(largest, plan->columns[c].item_size);
    return largest;
}

static status refuse(const file_job *job, uint64_t needed, const char *what) {
    return fail(STATUS_BAD_INPUT, "%s must fit one rank's memory, which is %s; --memory %s would do",
                job->resumed ? "a batch of the stopped run" : what, format_option_size(job->memory).text,
                format_option_size(needed).text);
}

/* An upper bound on what a batch may pack. Each chunk has a header, and may be mostly padding. */
static uint64_t longest_piece(const file_job *job) {
    const sort_plan *plan = &job->plan;
    uint64_t longest = 0;
    for (size_t t = 0; t < plan->data_target_count; t++) {
        const array *layout = &plan->targets[t].layout;
        const box chunks =
            layout->storage == STORAGE_CHUNKED ? box_tiles(&layout->extent, layout->chunk) : (box){0};
        const uint64_t bytes =
            layout->storage == STORAGE_CHUNKED ? array_chunk_bytes(layout) : array_bytes(layout);
        longest += box_volume(&chunks) * (codec_bound(bytes) + sizeof(box));
    }
    return max_u64(1, longest);
}

/* The GPU needs none of the host's, but it is worth waiting to hear of one only when memory is short. */
static status add_cpu_workspace(file_job *job, const arena_map *map, uint64_t *needed) {
    size_t size = 0;
    if (map->elements > 0) {
        TRY(buffers_reserve(&job->workers[0], job->arena_size));
        TRY(batch_cpu_workspace(&job->plan, map, &job->workers[0], &size));
    }
    bool on_gpu = false;
    if (*needed + size > job->memory)
        TRY(process_device(job->process, &on_gpu));
    *needed += on_gpu ? 0 : size;
    return STATUS_OK;
}

status job_fit_memory(file_job *job) {
    enum { WORKSPACE_GUESS = 32 }; /* bytes for each element, when the arena is too large even to map */
    const sort_plan *plan = &job->plan;
    const sort_schedule *schedule = &job->schedule;
    const arena_map map = arena_lay_out(plan, schedule->most_elements, schedule->most_rows);
    const bool packs_batches =
        schedule->route == ROUTE_MERGED && plan->input && schedule_sort_pass(schedule)->writes_output;
    const uint64_t batch_piece = packs_batches ? schedule->most_elements * element_weight(plan) : 0;
    const uint64_t copy_piece = schedule->route == ROUTE_MERGED ? schedule->most_copy_bytes : 0;
    job->arena_size = max_u64(map.end, schedule->most_copy_bytes);
    job->longest_piece = schedule->route == ROUTE_MERGED ? longest_piece(job) : 0;

    uint64_t for_rows = map.end + batch_piece;
    if (plan->input && batch_needs_spare(plan))
        for_rows += schedule->most_elements * largest_item(plan);
    if (plan->uneven)
        for_rows += schedule->most_rows * plan->offsets.data.element_size;
    const status counted = add_cpu_workspace(job, &map, &for_rows);
    if (counted != STATUS_OK && (counted != STATUS_FAILED || for_rows <= job->memory))
        return counted;
    if (counted != STATUS_OK)
        for_rows += schedule->most_elements * WORKSPACE_GUESS;
    /* The library's fixed tables are no reason to refuse a small budget. */
    const uint64_t small_change = 1 << 20;
    if (map.end > job->memory || for_rows > job->memory + small_change)
        return refuse(job, for_rows, "one row with its fields");

    const uint64_t for_chunks =
        2 * codec_bound(schedule->most_chunk_bytes) + (job->arena_size - map.end) + copy_piece;
    const uint64_t for_merging = max_u64(batch_piece, copy_piece), each = for_rows + for_chunks;
    if (each + copy_piece > job->memory + CHUNK_ALLOWANCE)
        return refuse(job, each + copy_piece - CHUNK_ALLOWANCE,
                      "the largest chunk, with room to decode it,");
    const uint64_t fitting = (job->memory - min_u64(job->memory, for_merging)) / each;
    job->worker_count = (int)max_u64(1, min_u64((uint64_t)job->threads, fitting));
    return STATUS_OK;
}
