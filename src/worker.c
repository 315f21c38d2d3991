#include "worker.h"

#include <sys/mman.h>
#include <unistd.h>

#include "progress.h"

enum { ALIGNMENT = 256, HUGE_PAGE = 2 << 20 };

static void release_arena(worker *hand) {
    gpu_lane_free(&hand->lane);
    if (hand->arena)
        munmap(hand->arena, hand->arena_size);
    hand->arena = NULL;
    hand->arena_size = 0;
}

/* Whole pages of its own, so that the GPU can pin them. */
status worker_reserve(worker *hand, size_t arena_size) {
    if (hand->arena && arena_size <= hand->arena_size)
        return STATUS_OK;
    release_arena(hand);
    const size_t size = round_up(max_u64(1, arena_size), HUGE_PAGE);
    char *arena = hand->shares_arena
                      ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, hand->arena_file, 0)
                      : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (arena == MAP_FAILED)
        return fail(STATUS_FAILED, "out of memory for a buffer of %s; try a smaller --memory",
                    format_bytes((double)size).text);
    if (arena_size >= HUGE_PAGE)
        madvise(arena, size, MADV_HUGEPAGE);
    hand->arena = arena;
    hand->arena_size = size;
    return STATUS_OK;
}

/* The file takes memory only where it is touched. */
status worker_share_arena(worker *hand, uint64_t largest) {
    release_arena(hand);
    const int file = memfd_create("rowsort-arena", MFD_CLOEXEC);
    if (file < 0 || ftruncate(file, (off_t)round_up(largest, HUGE_PAGE)) != 0) {
        const status outcome = fail_errno(STATUS_FAILED, "share", "memory");
        if (file >= 0)
            close(file);
        return outcome;
    }
    hand->shares_arena = true;
    hand->arena_file = file;
    return STATUS_OK;
}

void worker_note_method(worker *hand, const char *method) {
    snprintf(hand->method, sizeof hand->method, "%s", method);
}

void worker_free(worker *hand) {
    release_arena(hand);
    if (hand->shares_arena)
        close(hand->arena_file);
    hand->shares_arena = false;
    buffer_free(&hand->spare);
    buffer_free(&hand->workspace);
    buffer_free(&hand->description);
    buffer_free(&hand->packed.bytes);
    chunk_space_free(&hand->chunks);
}

size_t arena_column_size(const plan *steps, const arena_map *map, size_t c) {
    return round_up(map->elements * steps->columns[c].item_size, ALIGNMENT);
}

arena_map arena_lay_out(const plan *steps, uint64_t elements, uint64_t rows) {
    arena_map map = {.elements = elements, .rows = rows};
    size_t used = steps->uneven ? round_up((rows + 1) * sizeof(int64_t), ALIGNMENT) : 0;
    for (size_t k = 0; k < steps->key_count; k++) {
        map.keys[k] = used;
        if (!key_is_plain(steps, &steps->keys[k]))
            used += round_up(elements * key_library_size(&steps->keys[k]), ALIGNMENT);
    }
    map.columns = used;
    for (size_t c = 0; c < steps->column_count; c++) {
        for (size_t k = 0; k < steps->key_count; k++)
            if (steps->keys[k].column == c && key_is_plain(steps, &steps->keys[k]))
                map.keys[k] = used;
        used += arena_column_size(steps, &map, c);
    }
    map.indices = used;
    map.end = used + elements * steps->index_format.size;
    return map;
}
