/* The three datasets of a sparse matrix whose columns get other places, or are dropped. */
#include "hdf5/aligned.h"

enum { SMALLEST_BLOCK = 1 << 16, LARGEST_BLOCK = 1 << 22 };

static bool is_native(const number_format *format, size_t size) {
    return format->size == size && format->bit_count == 8 * size && !number_is_swapped(format);
}

/* Gives each index its new column, or NOWHERE. The two lists may be one if the indices have 32 bits. */
static status renumber(const aligned_array *source, const char *indices, uint64_t count, uint32_t *columns) {
    const place_map *map = source->view->entries->columns;
    const number_format *format = &source->indices.type->number;
    const uint32_t *destinations = map->destinations;
    const uint64_t limit = map->count;
    uint64_t i = 0;
    if (is_native(format, sizeof(uint32_t)))
        for (uint32_t index;
             i < count && (memcpy(&index, indices + i * sizeof index, sizeof index), index < limit); i++)
            columns[i] = destinations[index];
    else if (is_native(format, sizeof(uint64_t)))
        for (uint64_t index;
             i < count && (memcpy(&index, indices + i * sizeof index, sizeof index), index < limit); i++)
            columns[i] = destinations[index];
    else
        for (uint64_t index;
             i < count && (index = (uint64_t)number_ordinal(format, indices + i * format->size)) < limit; i++)
            columns[i] = destinations[index];
    return i == count
               ? STATUS_OK
               : fail(STATUS_BAD_INPUT, "%s has a position outside its matrix", source->indices.place.path);
}

static void store_columns(const number_format *format, const uint32_t *columns, uint64_t count, char *data) {
    if (is_native(format, sizeof(uint32_t)))
        memcpy(data, columns, count * sizeof *columns);
    else if (is_native(format, sizeof(uint64_t)))
        for (uint64_t i = 0; i < count; i++)
            memcpy(data + i * sizeof(uint64_t), &(uint64_t){columns[i]}, sizeof(uint64_t));
    else
        for (uint64_t i = 0; i < count; i++)
            number_store(format, columns[i], data + i * format->size);
}

/* One block of the stored entries. */
typedef struct entry_block {
    const aligned_array *source;
    chunk_space *space;
    box range;
    buffer values, space_of_columns;
    uint32_t *columns;
} entry_block;

static void entry_block_free(entry_block *block) {
    buffer_free(&block->values);
    buffer_free(&block->space_of_columns);
}
#define SCOPED_BLOCK(name, ...) __attribute__((cleanup(entry_block_free))) entry_block name = {__VA_ARGS__}

static status read_columns(entry_block *block, uint64_t first, uint64_t end) {
    const array *indices = &block->source->indices;
    const uint64_t count = min_u64(end, indices->extent.count[0]) - first;
    block->range = (box){1, {first}, {count}};
    TRY(stop_check());
    TRY(buffer_reserve(&block->values, count * indices->element_size));
    TRY(buffer_reserve(&block->space_of_columns, count * sizeof *block->columns));
    block->columns = (uint32_t *)(void *)block->space_of_columns.data;
    TRY(array_read(indices, &block->range, block->values.data, block->space));
    return renumber(block->source, block->values.data, count, block->columns);
}

static status read_block(entry_block *block, uint64_t number) {
    const uint64_t length = block->source->view->entries->block;
    return read_columns(block, number * length, (number + 1) * length);
}

static uint64_t count_kept(const uint32_t *columns, uint64_t count) {
    uint64_t kept = 0;
    for (uint64_t i = 0; i < count; i++)
        kept += columns[i] != NOWHERE;
    return kept;
}

/* The items may be the columns themselves. */
static inline __attribute__((always_inline)) void close_up(char *items, const uint32_t *columns,
                                                           uint64_t count, size_t size) {
    for (uint64_t i = 0, kept = 0; i < count; i++) {
        const bool stays = columns[i] != NOWHERE;
        memmove(items + kept * size, items + i * size, size);
        kept += stays;
    }
}

/* The last block that begins at or before a shown entry. */
static uint64_t find_block(const aligned_array *source, uint64_t entry) {
    const entry_map *map = source->view->entries;
    uint64_t low = 0;
    for (uint64_t high = divide_up(source->indices.extent.count[0], map->block); high - low > 1;) {
        const uint64_t middle = (low + high) / 2;
        *(map->kept[middle] <= entry ? &low : &high) = middle;
    }
    return low;
}

static status read_kept(entry_block *block, const box *part, const datatype *shown, char *data) {
    const aligned_array *source = block->source;
    const size_t size = shown->size;
    const uint64_t *kept = source->view->entries->kept, first = part->start[0], end = first + part->count[0];
    for (uint64_t b = find_block(source, first), at = first; at < end; at = kept[++b]) {
        const uint64_t skipped = at - kept[b], count = min_u64(end, kept[b + 1]) - at;
        char *to = data + (at - first) * size;
        TRY(read_block(block, b));
        const uint64_t stored = block->range.count[0];
        if (source->view->part == MATRIX_INDICES) {
            close_up((char *)block->columns, block->columns, stored, sizeof *block->columns);
            store_columns(&shown->number, block->columns + skipped, count, to);
            continue;
        }
        TRY(buffer_reserve(&block->values, stored * size));
        TRY(array_read(&source->stored, &block->range, block->values.data, block->space));
        if (size == sizeof(float))
            close_up(block->values.data, block->columns, stored, sizeof(float));
        else
            close_up(block->values.data, block->columns, stored, size);
        memcpy(to, block->values.data + skipped * size, count * size);
    }
    return STATUS_OK;
}

/* Turns the offsets that lie within the block into counts of kept entries, and moves on past them. */
static void count_row_ends(const entry_block *block, const number_format *format, char **next,
                           const char *end) {
    const entry_map *map = block->source->view->entries;
    const uint64_t first = block->range.start[0];
    for (uint64_t passed = 0, kept = map->kept[first / map->block]; *next < end; *next += format->size) {
        const ordinal within = number_ordinal(format, *next) - first;
        if (within < passed || within > block->range.count[0])
            return;
        kept += count_kept(block->columns + passed, (uint64_t)within - passed);
        passed = (uint64_t)within;
        number_store(format, (long double)kept, *next);
    }
}

static status refuse_offsets(const entry_map *map) {
    return fail(STATUS_BAD_INPUT, "the offsets %s do not rise from 0 to the number of entries", map->indptr);
}

static status read_row_ends(entry_block *block, const box *part, char *data) {
    const aligned_array *source = block->source;
    const entry_map *map = source->view->entries;
    const number_format *format = &source->stored.type->number;
    const size_t bytes = part->count[0] * format->size;
    if (map->row_ends) {
        memcpy(data, map->row_ends + part->start[0] * format->size, bytes);
        return STATUS_OK;
    }
    TRY(array_read(&source->stored, part, data, block->space));
    for (char *next = data; next < data + bytes;) {
        const ordinal stored = number_ordinal(format, next);
        if (stored < 0 || stored > source->indices.extent.count[0])
            return refuse_offsets(map);
        TRY(read_block(block, (uint64_t)stored / map->block));
        count_row_ends(block, format, &next, data + bytes);
    }
    return STATUS_OK;
}

static status read_all_columns(entry_block *block, const box *part, const number_format *shown, char *data) {
    const aligned_array *source = block->source;
    if (is_native(shown, sizeof(uint32_t)) && source->indices.type->number.size == shown->size) {
        TRY(array_read(&source->indices, part, data, block->space));
        return renumber(source, data, part->count[0], (uint32_t *)(void *)data);
    }
    const uint64_t length = source->view->entries->block, first = part->start[0],
                   end = first + part->count[0];
    for (uint64_t at = first; at < end; at += block->range.count[0]) {
        TRY(read_columns(block, at, min_u64(end, round_up(at + 1, length))));
        store_columns(shown, block->columns, block->range.count[0], data + (at - first) * shown->size);
    }
    return STATUS_OK;
}

status entries_read(const array *shown, const box *part, char *data, chunk_space *space) {
    const aligned_array *source = shown->compute_context;
    SCOPED_BLOCK(block, .source = source, .space = space);
    if (!source->view->entries->kept)
        return read_all_columns(&block, part, &shown->type->number, data);
    return source->view->part == MATRIX_INDPTR ? read_row_ends(&block, part, data)
                                               : read_kept(&block, part, shown->type, data);
}

status entry_map_count(pool *owner, input *file, uint64_t *room, entry_map *map) {
    const aligned_view view = {.path = map->indptr, .entries = map};
    array shown;
    TRY(aligned_open(file, &view, &shown));
    const aligned_array *source = shown.compute_context;
    /* Whole chunks, so that each is decoded once. */
    map->block = min_u64(round_up(SMALLEST_BLOCK, max_u64(1, source->indices.chunk[0])), LARGEST_BLOCK);
    map->length = source->indices.extent.count[0];
    if (!map->columns->drops)
        return STATUS_OK;
    __attribute__((cleanup(chunk_space_free))) chunk_space space = {0};
    SCOPED_BLOCK(block, .source = source, .space = &space);
    const uint64_t blocks = divide_up(map->length, map->block);
    TRY_ALLOC(map->kept = pool_alloc(owner, blocks + 1, sizeof *map->kept));
    const uint64_t bytes =
        array_bytes(&source->stored) <= *room && blocks > 0 ? array_bytes(&source->stored) : 0;
    *room -= bytes;
    if (bytes > 0) {
        TRY_ALLOC(map->row_ends = pool_alloc(owner, 1, bytes));
        TRY(array_read(&source->stored, &source->stored.extent, map->row_ends, &space));
    }
    char *next = map->row_ends, *end = next ? next + bytes : NULL;
    for (uint64_t b = 0; b < blocks; b++) {
        TRY(read_block(&block, b));
        map->kept[b + 1] = map->kept[b] + count_kept(block.columns, block.range.count[0]);
        count_row_ends(&block, &source->stored.type->number, &next, end);
    }
    map->length = map->kept[blocks];
    return next == end ? STATUS_OK : refuse_offsets(map);
}
