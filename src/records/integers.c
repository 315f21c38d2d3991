#include "records/integers.h"

void integer_cache_free(integer_cache *cache) {
    buffer_free(&cache->blocks);
}

status integers_read(const array *from, uint64_t first, uint64_t count, char *data) {
    for (uint64_t done = 0; done < count;) {
        const box part = box_of_range(&from->extent, first + done, count - done);
        TRY(array_read(from, &part, data + done * from->element_size, NULL));
        done += box_volume(&part);
    }
    return STATUS_OK;
}

static status load_block(integer_cache *cache, uint64_t block, size_t slot) {
    const array *from = cache->from;
    const size_t size = from->element_size;
    const uint64_t end = min_u64(box_volume(&from->extent), (block + 1) * CACHED_INTEGERS);
    TRY(stop_check());
    TRY(buffer_reserve(&cache->blocks, size * CACHED_BLOCKS * CACHED_INTEGERS));
    TRY(integers_read(from, block * CACHED_INTEGERS, end - block * CACHED_INTEGERS,
                      cache->blocks.data + slot * CACHED_INTEGERS * size));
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
