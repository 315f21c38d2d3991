#include "schedule/memory.h"

#include "runtime/progress.h"

enum {
    /* The library's fixed tables and the arena's padding are no reason to refuse a small budget. */
    FIXED_TABLES = 2 << 20,
    /* A bound on the GPU's workspace beside a second copy of the data: two buffers of 16-byte items, and a
     * permutation. */
    GPU_BYTES_PER_ELEMENT = 40
};

void memory_need_arena(memory_needs *needs, uint64_t arena, uint64_t elements, uint64_t workspace) {
    needs->arena = max_u64(needs->arena, arena);
    needs->workspace = max_u64(needs->workspace, workspace);
    needs->gpu = max_u64(needs->gpu, 2 * needs->arena + elements * GPU_BYTES_PER_ELEMENT);
}

void memory_need_chunks(memory_needs *needs, uint64_t largest_chunk) {
    needs->chunks = 2 * codec_bound(largest_chunk);
}

static uint64_t for_rows(const memory_needs *needs) {
    return needs->arena + needs->workspace + needs->spare;
}

static uint64_t for_chunks(const memory_needs *needs) {
    return needs->chunks + (max_u64(needs->arena, needs->chunk_arena) - needs->arena);
}

uint64_t memory_per_thread(const memory_needs *needs) {
    return for_rows(needs) + for_chunks(needs) + needs->compressors + needs->route;
}

int memory_fitting_threads(const memory_needs *needs, uint64_t budget, int threads) {
    const uint64_t for_threads = budget - min_u64(budget, needs->shared);
    return (int)min_u64((uint64_t)threads, for_threads / max_u64(1, memory_per_thread(needs)));
}

static status refuse(const char *what, uint64_t budget, uint64_t needed) {
    return fail(STATUS_BAD_INPUT, "%s must fit one rank's memory, which is %s; --memory %s would do", what,
                format_option_size(budget).text, format_option_size(needed).text);
}

status memory_check(const memory_needs *needs, uint64_t budget, const char *what) {
    if (for_rows(needs) > budget + FIXED_TABLES)
        return refuse(what, budget, for_rows(needs));
    const uint64_t with_chunks = for_rows(needs) + for_chunks(needs);
    if (with_chunks > budget + CHUNK_ALLOWANCE)
        return refuse("the largest chunk, with room to decode it,", budget, with_chunks - CHUNK_ALLOWANCE);
    return STATUS_OK;
}
