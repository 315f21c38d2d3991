#include "base/box.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

uint64_t product(const uint64_t *values, int first, int end) {
    uint64_t result = 1;
    for (int d = first; d < end; d++)
        if (__builtin_mul_overflow(result, values[d], &result))
            result = UINT64_MAX;
    return result;
}

uint64_t box_volume(const box *area) {
    return product(area->count, 0, area->dims);
}

box box_intersect(const box *a, const box *b) {
    box both = {.dims = a->dims};
    for (int d = 0; d < a->dims; d++) {
        const uint64_t end = min_u64(a->start[d] + a->count[d], b->start[d] + b->count[d]);
        both.start[d] = max_u64(a->start[d], b->start[d]);
        both.count[d] = end > both.start[d] ? end - both.start[d] : 0;
    }
    return both;
}

box box_complete(const box *area, const box *whole) {
    box complete = *whole;
    for (int d = 0; d < area->dims; d++) {
        complete.start[d] = area->start[d];
        complete.count[d] = area->count[d];
    }
    return complete;
}

void box_point(const box *area, uint64_t n, uint64_t *point) {
    for (int d = area->dims - 1; d >= 0; d--) {
        point[d] = area->start[d] + n % area->count[d];
        n /= area->count[d];
    }
}

box box_of_range(const box *whole, uint64_t n, uint64_t count) {
    box range = {.dims = whole->dims};
    box_point(whole, n, range.start);
    bool spans_later_axes = true;
    for (int d = whole->dims - 1; d >= 0; d--) {
        const uint64_t rest = whole->start[d] + whole->count[d] - range.start[d];
        range.count[d] = spans_later_axes ? max_u64(1, min_u64(count, rest)) : 1;
        spans_later_axes &= range.count[d] == whole->count[d];
        count /= whole->count[d];
    }
    return range;
}

box box_tiles(const box *area, const uint64_t *tile) {
    box tiles = {.dims = area->dims};
    for (int d = 0; d < area->dims; d++) {
        tiles.start[d] = area->start[d] / tile[d];
        if (area->count[d] != 0)
            tiles.count[d] = divide_up(area->start[d] + area->count[d], tile[d]) - tiles.start[d];
    }
    return tiles;
}

box box_tile(const box *tiles, const uint64_t *tile, uint64_t n) {
    box area = {.dims = tiles->dims};
    box_point(tiles, n, area.start);
    for (int d = 0; d < area.dims; d++) {
        area.start[d] *= tile[d];
        area.count[d] = tile[d];
    }
    return area;
}

void tile_grow(uint64_t *tile, const box *shape, uint64_t volume) {
    for (int d = shape->dims - 1; d >= 0; d--) {
        const uint64_t factor = max_u64(1, volume / product(tile, 0, shape->dims));
        tile[d] = max_u64(1, min_u64(shape->count[d], tile[d] * factor));
        if (tile[d] < shape->count[d])
            return;
    }
}

void line_walk_start(line_walk *walk, const box *part, const box *first_frame, const box *second_frame) {
    const box *frames[2] = {first_frame, second_frame};
    for (int side = 0; side < 2; side++) {
        uint64_t stride = 1;
        walk->offset[side] = 0;
        for (int d = part->dims - 1; d >= 0; d--) {
            walk->stride[side][d] = stride;
            walk->offset[side] += (part->start[d] - frames[side]->start[d]) * stride;
            stride *= frames[side]->count[d];
        }
    }
    int split = part->dims ? part->dims - 1 : 0; /* a scalar is one run */
    while (split > 0 && part->count[split] == first_frame->count[split] &&
           part->count[split] == second_frame->count[split])
        split--;
    walk->dims = split;
    walk->length = product(part->count, split, part->dims);
    walk->remaining = walk->length ? product(part->count, 0, split) : 0;
    walk->started = false;
    for (int d = 0; d < split; d++) {
        walk->position[d] = 0;
        walk->count[d] = part->count[d];
    }
}

bool line_walk_next(line_walk *walk) {
    if (walk->remaining == 0)
        return false;
    walk->remaining--;
    for (int d = walk->dims - 1; walk->started && d >= 0; d--) {
        const bool wraps = ++walk->position[d] == walk->count[d];
        for (int side = 0; side < 2; side++)
            walk->offset[side] += walk->stride[side][d] * (wraps ? 1 - walk->count[d] : 1);
        if (!wraps)
            break;
        walk->position[d] = 0;
    }
    walk->started = true;
    return true;
}

void box_copy(const box *part, size_t element_size, char *to, const box *to_frame, const char *from,
              const box *from_frame) {
    line_walk runs;
    line_walk_start(&runs, part, to_frame, from_frame);
    /* Runs may be a few bytes long, so those along the walk's last axis are copied in one loop. */
    uint64_t count = 1, strides[2] = {0};
    if (runs.dims > 0 && runs.remaining > 0) {
        runs.dims--;
        count = runs.count[runs.dims];
        runs.remaining /= count;
        for (int side = 0; side < 2; side++)
            strides[side] = runs.stride[side][runs.dims] * element_size;
    }
    while (line_walk_next(&runs))
        copy_items(to + runs.offset[0] * element_size, strides[0], from + runs.offset[1] * element_size,
                   strides[1], count, runs.length * element_size);
}

static inline void copy_sized(char *to, size_t to_stride, const char *from, size_t from_stride, size_t count,
                              size_t size) {
    for (size_t i = 0; i < count; i++)
        copy_item(to + i * to_stride, from + i * from_stride, size);
}

void copy_items(char *to, size_t to_stride, const char *from, size_t from_stride, size_t count, size_t size) {
    /* A constant size turns each memcpy into one move. */
    if (size == 1)
        copy_sized(to, to_stride, from, from_stride, count, 1);
    else if (size == 2)
        copy_sized(to, to_stride, from, from_stride, count, 2);
    else if (size == 4)
        copy_sized(to, to_stride, from, from_stride, count, 4);
    else if (size == 8)
        copy_sized(to, to_stride, from, from_stride, count, 8);
    else if (size == 12)
        copy_sized(to, to_stride, from, from_stride, count, 12);
    else
        copy_sized(to, to_stride, from, from_stride, count, size);
}

bool items_are_all(const char *items, size_t count, const char *item, size_t size) {
    /* The first equals the item, and each of the others equals the one before it. */
    return count == 0 ||
           (memcmp(items, item, size) == 0 && memcmp(items, items + size, (count - 1) * size) == 0);
}

shape_text format_shape(int dims, const uint64_t *sides, const char *separator) {
    shape_text shape = {"scalar"};
    size_t used = 0;
    for (int d = 0; d < dims && used < sizeof shape.text; d++)
        used += (size_t)snprintf(shape.text + used, sizeof shape.text - used, "%s%" PRIu64,
                                 d ? separator : "", sides[d]);
    return shape;
}

size_t find_stretch(const uint64_t *starts, size_t count, uint64_t place) {
    size_t low = 0;
    for (size_t high = count; high - low > 1;) {
        const size_t middle = (low + high) / 2;
        *(starts[middle] <= place ? &low : &high) = middle;
    }
    return low;
}

uint64_t common_multiple(uint64_t a, uint64_t b) {
    uint64_t divisor = a;
    for (uint64_t rest = b, next; rest; divisor = rest, rest = next)
        next = divisor % rest;
    return max_u64(1, a / max_u64(1, divisor) * b);
}
