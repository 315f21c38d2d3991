#include "batch/holding.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "batch/device.h"
#include "runtime/progress.h"

const char *waiting_place_name(waiting_place place) {
    static const char *const names[] = {NULL, "memory", "GPU memory", "node-local scratch", "scratch"};
    return names[place];
}

/* It takes memory only where it is written. */
static status map_pages(holding *held) {
    char *pages = mmap(NULL, held->size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        return fail(STATUS_FAILED, "out of memory for %s of data that waits; try a smaller --memory",
                    format_bytes((double)held->size).text);
    madvise(pages, held->size, MADV_HUGEPAGE);
    held->bytes = pages;
    return STATUS_OK;
}

static status create_file(const char *folder, holding *held) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/rowsort-XXXXXX", folder);
    held->file = (raw_file){.path = folder, .descriptor = mkostemp(path, O_CLOEXEC)};
    if (held->file.descriptor < 0)
        return fail_errno(STATUS_FAILED, "create a file in", folder);
    unlink(path);
    const status outcome = raw_reserve(&held->file, 0, held->size);
    if (outcome != STATUS_OK)
        close(held->file.descriptor);
    return outcome;
}

status holding_create(waiting_place place, uint64_t size, const char *folder, holding *created) {
    *created = (holding){.size = max_u64(1, size)};
    TRY(place == WAITS_IN_GPU    ? device_allocate(created->size, &created->bytes)
        : place == WAITS_IN_HOST ? map_pages(created)
                                 : create_file(folder, created));
    created->place = place;
    return STATUS_OK;
}

void holding_free(holding *held) {
    if (held->place == WAITS_IN_GPU)
        device_free(held->bytes, held->size);
    else if (held->place == WAITS_IN_HOST)
        munmap(held->bytes, held->size);
    else if (held->place == WAITS_IN_LOCAL_SCRATCH)
        close(held->file.descriptor);
    *held = (holding){0};
}

static status move(holding *held, uint64_t offset, char *data, size_t size, bool into_holding) {
    if (held->place == WAITS_IN_LOCAL_SCRATCH)
        return into_holding ? raw_write(&held->file, offset, data, size)
                            : raw_read(&held->file, offset, data, size);
    if (held->place == WAITS_IN_GPU)
        return gpu_copy(&(gpu_lines){held->bytes + offset, data, size, size, size, 1}, into_holding);
    memcpy(into_holding ? held->bytes + offset : data, into_holding ? data : held->bytes + offset, size);
    return STATUS_OK;
}

status holding_read(const holding *from, uint64_t offset, char *data, size_t size) {
    return move((holding *)from, offset, data, size, false);
}

status holding_write(holding *to, uint64_t offset, const char *data, size_t size) {
    return move(to, offset, (char *)data, size, true);
}

/* Runs that follow each other at equal steps take one call. */
static status copy_lines_on_gpu(char *on_gpu, char *on_host, line_walk *walk, size_t element_size,
                                bool to_gpu) {
    gpu_lines lines = {.width = walk->length * element_size};
    while (line_walk_next(walk)) {
        char *next_on_gpu = on_gpu + walk->offset[0] * element_size,
             *next_on_host = on_host + walk->offset[1] * element_size;
        if (lines.count == 1) {
            lines.gpu_stride = (size_t)(next_on_gpu - lines.on_gpu);
            lines.host_stride = (size_t)(next_on_host - lines.on_host);
        }
        if (lines.count > 0 && lines.gpu_stride <= INT32_MAX &&
            next_on_gpu == lines.on_gpu + lines.count * lines.gpu_stride &&
            next_on_host == lines.on_host + lines.count * lines.host_stride) {
            lines.count++;
            continue;
        }
        TRY(lines.count ? gpu_copy(&lines, to_gpu) : STATUS_OK);
        lines = (gpu_lines){next_on_gpu, next_on_host, lines.width, lines.width, lines.width, 1};
    }
    return lines.count ? gpu_copy(&lines, to_gpu) : STATUS_OK;
}

status holding_copy_box(holding *held, uint64_t offset, const box *held_frame, char *data, const box *frame,
                        const box *part, size_t element_size, bool into_holding) {
    if (held->place == WAITS_IN_GPU) {
        line_walk walk;
        line_walk_start(&walk, part, held_frame, frame);
        return copy_lines_on_gpu(held->bytes + offset, data, &walk, element_size, into_holding);
    }
    if (into_holding)
        box_copy(part, element_size, held->bytes + offset, held_frame, data, frame);
    else
        box_copy(part, element_size, data, frame, held->bytes + offset, held_frame);
    return STATUS_OK;
}

static char *region_bytes(void *holdings, size_t region) {
    const holding *held = (holding *)holdings + region;
    return held->place == WAITS_IN_HOST ? held->bytes : NULL;
}

static status move_in_region(void *holdings, size_t region, uint64_t offset, char *data, size_t size,
                             bool into_region) {
    return move((holding *)holdings + region, offset, data, size, into_region);
}

exchange_regions holdings_as_regions(holding *holdings) {
    return (exchange_regions){region_bytes, move_in_region, holdings};
}
