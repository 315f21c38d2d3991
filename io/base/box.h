/* Index arithmetic on row-major arrays of any number of dimensions. */
#ifndef BASE_BOX_H
#define BASE_BOX_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define MAX_DIMS 32

static inline uint64_t min_u64(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

static inline uint64_t max_u64(uint64_t a, uint64_t b) {
    return a > b ? a : b;
}

static inline uint64_t divide_up(uint64_t value, uint64_t unit) {
    return value / unit + (value % unit != 0);
}

static inline uint64_t round_up(uint64_t value, uint64_t unit) {
    return divide_up(value, unit) * unit;
}

static inline bool bit_is_set(const uint8_t *bits, uint64_t n) {
    return bits[n / 8] >> n % 8 & 1;
}

static inline void set_bit(uint8_t *bits, uint64_t n) {
    bits[n / 8] |= (uint8_t)(1U << n % 8);
}

/* The product of values[first..end), or UINT64_MAX if that overflows. */
uint64_t product(const uint64_t *values, int first, int end);

typedef struct box {
    int dims;
    uint64_t start[MAX_DIMS];
    uint64_t count[MAX_DIMS];
} box;

uint64_t box_volume(const box *area);
box box_intersect(const box *a, const box *b);
/* Gives the box the dimensions of `whole` that it lacks, in full. */
box box_complete(const box *area, const box *whole);
/* The coordinates of the box's nth point, in row-major order. */
void box_point(const box *area, uint64_t n, uint64_t *point);
/* The largest box that is a stretch of at most `count` points of `whole` in row-major order, from its nth on.
 */
box box_of_range(const box *whole, uint64_t n, uint64_t count);
/* The indices of the tiles that the box touches, and the nth of those tiles, not clipped. */
box box_tiles(const box *area, const uint64_t *tile);
box box_tile(const box *tiles, const uint64_t *tile, uint64_t n);
/* Multiplies a tile's sides, last first, until it holds about `volume` points or all of `shape`. */
void tile_grow(uint64_t *tile, const box *shape, uint64_t volume);

/* The lines of a box that are contiguous in two arrays, each of which holds a frame around it. */
typedef struct line_walk {
    uint64_t length;    /* of every line, in elements */
    uint64_t offset[2]; /* of this line in each array, in elements */
    uint64_t remaining;
    int dims;
    bool started;
    uint64_t position[MAX_DIMS], count[MAX_DIMS], stride[2][MAX_DIMS];
} line_walk;

void line_walk_start(line_walk *walk, const box *part, const box *first_frame, const box *second_frame);
bool line_walk_next(line_walk *walk);

void box_copy(const box *part, size_t element_size, char *to, const box *to_frame, const char *from,
              const box *from_frame);

/* Copies `count` items of `size` bytes; strides are in bytes. */
void copy_items(char *to, size_t to_stride, const char *from, size_t from_stride, size_t count, size_t size);

/* Whether each of `count` adjacent items of `size` bytes equals `item`. */
bool items_are_all(const char *items, size_t count, const char *item, size_t size);

/* Such as "600000 x 100". */
typedef struct shape_text {
    char text[MAX_DIMS * 23];
} shape_text;
shape_text format_shape(int dims, const uint64_t *sides, const char *separator);

/* Like memcpy, but a small item takes two moves that overlap, instead of a call. */
static inline __attribute__((always_inline)) void copy_item(char *to, const char *from, size_t size) {
    const size_t half = size <= 8 || size > 64 ? 0 : size > 32 ? 32 : size > 16 ? 16 : 8;
#define MOVE_HALVES(n) (memcpy(to, from, n), memcpy(to + size - (n), from + size - (n), n))
    if (half == 8)
        MOVE_HALVES(8);
    else if (half == 16)
        MOVE_HALVES(16);
    else if (half == 32)
        MOVE_HALVES(32);
    else
        memcpy(to, from, size);
#undef MOVE_HALVES
}

/* The least. */
uint64_t common_multiple(uint64_t a, uint64_t b);
/* Of `count` stretches that begin at these rising places, the last that begins at or before a place. */
size_t find_stretch(const uint64_t *starts, size_t count, uint64_t place);

#endif
