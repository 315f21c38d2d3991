#include "batch/buffers.h"

#include <stdio.h>
#include <sys/mman.h>

#include "runtime/progress.h"

/* Pinning costs over half a second per GiB, which a large arena would not earn back. */
enum { LARGEST_PINNED_ARENA = 64 << 20 };

static void release_arena(thread_buffers *buffers) {
    if (buffers->pinned)
        gpu_unpin(buffers->arena);
    buffers->pinned = buffers->tried_pinning = false;
    if (buffers->arena)
        munmap(buffers->arena, buffers->arena_size);
    buffers->arena = NULL;
    buffers->arena_size = 0;
}

/* Whole pages of its own, so that the GPU can pin them. */
status buffers_reserve(thread_buffers *buffers, size_t arena_size) {
    if (buffers->arena && arena_size <= buffers->arena_size)
        return STATUS_OK;
    release_arena(buffers);
    const size_t size = round_up(max_u64(1, arena_size), HUGE_PAGE);
    char *arena = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (arena == MAP_FAILED)
        return fail(STATUS_FAILED, "out of memory for a buffer of %s; try a smaller --memory",
                    format_bytes((double)size).text);
    if (arena_size >= HUGE_PAGE)
        madvise(arena, size, MADV_HUGEPAGE);
    buffers->arena = arena;
    buffers->arena_size = size;
    return STATUS_OK;
}

void buffers_pin(thread_buffers *buffers) {
    if (!buffers->tried_pinning && buffers->arena_size <= LARGEST_PINNED_ARENA)
        buffers->pinned = gpu_pin(buffers->arena, buffers->arena_size);
    buffers->tried_pinning = true;
}

static void release_mirror(thread_buffers *buffers) {
    if (buffers->mirror)
        gpu_free(buffers->mirror);
    buffers->mirror = NULL;
    buffers->mirror_size = 0;
}

status buffers_reserve_mirror(thread_buffers *buffers, size_t size) {
    if (size <= buffers->mirror_size)
        return STATUS_OK;
    release_mirror(buffers);
    size += size / 16; /* batches differ a little, and freeing stalls every thread */
    TRY(gpu_allocate(size, &buffers->mirror));
    buffers->mirror_size = size;
    return STATUS_OK;
}

void buffers_note_method(thread_buffers *buffers, const char *method) {
    snprintf(buffers->method, sizeof buffers->method, "%s", method);
}

void buffers_free(thread_buffers *buffers) {
    release_arena(buffers);
    release_mirror(buffers);
    buffer_free(&buffers->spare);
    buffer_free(&buffers->workspace);
    buffer_free(&buffers->library_call);
    buffer_free(&buffers->packed.bytes);
    buffer_free(&buffers->packed.chunks);
    chunk_space_free(&buffers->chunks);
}

void resources_free_buffers(const job_resources *resources) {
    for (int t = 0; !resources->ranks->one_thread && t < resources->threads; t++)
        buffers_free(&resources->buffers[t]);
}
