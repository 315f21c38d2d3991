#include "batch/buffers.h"

#include <sys/mman.h>
#include <unistd.h>

#include "runtime/progress.h"

static void release_arena(thread_buffers *buffers) {
    gpu_stream_free(&buffers->stream);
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
    char *arena = buffers->shares_arena
                      ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, buffers->arena_file, 0)
                      : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (arena == MAP_FAILED)
        return fail(STATUS_FAILED, "out of memory for a buffer of %s; try a smaller --memory",
                    format_bytes((double)size).text);
    if (arena_size >= HUGE_PAGE)
        madvise(arena, size, MADV_HUGEPAGE);
    buffers->arena = arena;
    buffers->arena_size = size;
    return STATUS_OK;
}

/* The file takes memory only where it is touched. */
status buffers_share_arena(thread_buffers *buffers, uint64_t largest) {
    release_arena(buffers);
    const int file = memfd_create("rowsort-arena", MFD_CLOEXEC);
    if (file < 0 || ftruncate(file, (off_t)round_up(largest, HUGE_PAGE)) != 0) {
        const status outcome = fail_errno(STATUS_FAILED, "share", "memory");
        if (file >= 0)
            close(file);
        return outcome;
    }
    buffers->shares_arena = true;
    buffers->arena_file = file;
    return STATUS_OK;
}

void buffers_note_method(thread_buffers *buffers, const char *method) {
    snprintf(buffers->method, sizeof buffers->method, "%s", method);
}

void buffers_free(thread_buffers *buffers) {
    release_arena(buffers);
    if (buffers->shares_arena)
        close(buffers->arena_file);
    buffers->shares_arena = false;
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
