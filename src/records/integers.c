#include "records/integers.h"

void integer_cache_free(integer_cache *cache) {
    buffer_free(&cache->blocks);
}

static status load_block(integer_cache *cache, uint64_t block, size_t slot) {
    const array *from = cache->from;
    const size_t size = from->element_size;
    const uint64_t end = min_u64(box_volume(&from->extent), (block + 1) * CACHED_INTEGERS);
    TRY(stop_check());
    TRY(buffer_reserve(&cache->blocks, size * CACHED_BLOCKS * CACHED_INTEGERS));
    char *next = cache->blocks.data + slot * CACHED_INTEGERS * size;
    for (uint64_t first = block * CACHED_INTEGERS; first < end;) {
        const box part = box_of_range(&from->extent, first, end - first);
        TRY(array_read(from, &part, next, NULL));
        first += box_volume(&part);
        next += box_volume(&part) * size;
    }
    cache->tags[slot] = block + 1;
    return STATUS_OK;
}

status integer_cache_get(integer_cache *cache, uint64_t n, uint64_t *value) {
    const uint64_t block = n / CACHED_INTEGERS;
    const size_t slot = block % CACHED_BLOCKS;
    if (cache->tags[slot] != block + 1 && n >= box_volume(&cache->from->extent))
        return fail(STATUS_FAILED, "the scratch data of %s is damaged; run again without --resume",
                    cache->from->place.path);
    if (cache->tags[slot] != block + 1)
        TRY(load_block(cache, block, slot));
    *value = (uint64_t)integer_at(cache->blocks.data, cache->from->element_size,
                                  slot * CACHED_INTEGERS + n % CACHED_INTEGERS);
    return STATUS_OK;
}

status integer_cache_find_row(integer_cache *bounds, uint64_t rows, uint64_t element, uint64_t *row) {
    *row = 0;
    for (uint64_t high = rows, start; high - *row > 1;) {
        const uint64_t middle = *row + (high - *row) / 2;
        TRY(integer_cache_get(bounds, middle, &start));
        *(start <= element ? row : &high) = middle;
    }
    return STATUS_OK;
}

status integer_flush(integer_writer *writer) {
    const array *to = writer->to;
    const uint64_t first = writer->written, count = writer->waiting;
    writer->written += count;
    writer->waiting = 0;
    TRY(stop_check());
    return count ? raw_write(to->file, to->address + first * sizeof(uint64_t), writer->block,
                             count * sizeof(uint64_t))
                 : STATUS_OK;
}

status integer_write(integer_writer *writer, uint64_t value) {
    writer->block[writer->waiting++] = value;
    return writer->waiting == sizeof writer->block / sizeof *writer->block ? integer_flush(writer)
                                                                           : STATUS_OK;
}
