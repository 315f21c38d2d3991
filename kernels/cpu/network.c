/* Sorting networks with one segment in each vector lane, so that a comparison needs no shuffle.
 *
 * Vector i holds word i of every segment, and short segments are padded with the largest word. Each block
 * is sorted in registers, and bitonic merges then join the blocks. All comparators point the same way, so
 * those that would touch a block beyond the last are simply left out. */
#include "word_sort.h"

enum { MOST_BLOCKS = NETWORK_LIMIT / BLOCK };
_Static_assert(MOST_BLOCKS <= 16, "merge_across has a case for each number of blocks");

/* The smallest known networks for 8 and 16 inputs. The second is M. W. Green's. */
static const unsigned char network_of_8[19][2] = {{0, 2}, {1, 3}, {4, 6}, {5, 7}, {0, 4}, {1, 5}, {2, 6},
                                                  {3, 7}, {0, 1}, {2, 3}, {4, 5}, {6, 7}, {2, 4}, {3, 5},
                                                  {1, 4}, {3, 6}, {1, 2}, {3, 4}, {5, 6}};
static const unsigned char network_of_16[60][2] = {
    {0, 13},  {1, 12},  {2, 15},  {3, 14},  {4, 8},   {5, 6},   {7, 11}, {9, 10},  {0, 5},   {1, 7},
    {2, 9},   {3, 4},   {6, 13},  {8, 14},  {10, 15}, {11, 12}, {0, 1},  {2, 3},   {4, 5},   {6, 8},
    {7, 9},   {10, 11}, {12, 13}, {14, 15}, {0, 2},   {1, 3},   {4, 10}, {5, 11},  {6, 7},   {8, 9},
    {12, 14}, {13, 15}, {1, 2},   {3, 12},  {4, 6},   {5, 7},   {8, 10}, {9, 11},  {13, 14}, {1, 4},
    {2, 6},   {5, 8},   {7, 10},  {9, 13},  {11, 14}, {2, 4},   {3, 6},  {9, 12},  {11, 13}, {3, 5},
    {6, 8},   {7, 9},   {10, 12}, {3, 4},   {5, 6},   {7, 8},   {9, 10}, {11, 12}, {6, 7},   {8, 9}};

ALWAYS_INLINE void copy_vectors(vector *to, const vector *from, size_t count) {
    UNROLLED for (size_t i = 0; i < count; i++) {
        to[i] = from[i];
    }
}

ALWAYS_INLINE void apply_network(vector *block, size_t inputs, const unsigned char (*network)[2],
                                 size_t size) {
    vector v[BLOCK];
    copy_vectors(v, block, inputs);
    UNROLLED for (size_t i = 0; i < size; i++) {
        order_lanes(&v[network[i][0]], &v[network[i][1]]);
    }
    copy_vectors(block, v, inputs);
}

/* One level of a bitonic merge. */
ALWAYS_INLINE void order_at_distance(vector *v, size_t count, size_t distance) {
    UNROLLED for (size_t i = 0; i < count; i++) {
        if ((i & distance) == 0 && i + distance < count)
            order_lanes(&v[i], &v[i + distance]);
    }
}

/* The last levels of a merge, whose comparators stay within a block. */
static void merge_within(vector *blocks, size_t block_count) {
    for (vector *block = blocks; block < blocks + block_count * BLOCK; block += BLOCK) {
        vector v[BLOCK];
        copy_vectors(v, block, BLOCK);
        UNROLLED for (size_t level = 1; level <= 4; level++) {
            order_at_distance(v, BLOCK, BLOCK >> level);
        }
        copy_vectors(block, v, BLOCK);
    }
}

/* The first levels of merging `half` sorted blocks, a power of two, with the sorted blocks after them.
 * The first level compares mirror images, so the later blocks are read backwards. */
ALWAYS_INLINE void merge_across_fixed(vector *blocks, size_t half, size_t block_count) {
    for (size_t i = 0; i < BLOCK; i++) {
        vector v[16];
        UNROLLED for (size_t b = 0; b < block_count; b++) {
            v[b] = blocks[b * BLOCK + (b < half ? i : BLOCK - 1 - i)];
        }
        UNROLLED for (size_t b = half; b < block_count; b++) {
            order_lanes(&v[2 * half - 1 - b], &v[b]);
        }
        UNROLLED for (size_t level = 1; level <= 3; level++) {
            if (half >> level != 0)
                order_at_distance(v, block_count, half >> level);
        }
        UNROLLED for (size_t b = 0; b < block_count; b++) {
            blocks[b * BLOCK + (b < half ? i : BLOCK - 1 - i)] = v[b];
        }
    }
}

static void merge_across(vector *blocks, size_t block_count) {
#define MERGE_CASE(half, count)                                                                              \
    case count:                                                                                              \
        merge_across_fixed(blocks, half, count);                                                             \
        break
    switch (block_count) {
        MERGE_CASE(1, 2);
        MERGE_CASE(2, 3);
        MERGE_CASE(2, 4);
        MERGE_CASE(4, 5);
        MERGE_CASE(4, 6);
        MERGE_CASE(4, 7);
        MERGE_CASE(4, 8);
        MERGE_CASE(8, 9);
        MERGE_CASE(8, 10);
        MERGE_CASE(8, 11);
        MERGE_CASE(8, 12);
        MERGE_CASE(8, 13);
        MERGE_CASE(8, 14);
        MERGE_CASE(8, 15);
        MERGE_CASE(8, 16);
    }
}

static void sort_blocks(vector *blocks, size_t block_count) {
    for (size_t b = 0; b < block_count; b++)
        apply_network(blocks + b * BLOCK, BLOCK, network_of_16, sizeof network_of_16 / sizeof *network_of_16);
    for (size_t half = 1; half < block_count; half *= 2)
        for (size_t first = 0; first + half < block_count; first += 2 * half) {
            const size_t count = smaller(block_count - first, 2 * half);
            merge_across(blocks + first * BLOCK, count);
            merge_within(blocks + first * BLOCK, count);
        }
}

/* How many of a segment's words lie in the tile that starts at the column. */
ALWAYS_INLINE size_t words_in_tile(size_t length, size_t column) {
    return smaller(larger(length, column) - column, LANES);
}

static void load_columns(const segment_group *group, size_t shortest, size_t longest, size_t width,
                         vector *columns) {
    size_t column = 0;
    vector v[LANES];
    for (; column + LANES <= shortest; column += LANES) {
        UNROLLED for (size_t lane = 0; lane < LANES; lane++) {
            v[lane] = load(group->starts[lane] + column);
        }
        transpose(v);
        copy_vectors(columns + column, v, LANES);
    }
    for (; column < longest; column += LANES) {
        UNROLLED for (size_t lane = 0; lane < LANES; lane++) {
            const size_t count = words_in_tile(group->lengths[lane], column);
            v[lane] = load_first(group->starts[lane] + (count != 0 ? column : 0), count);
        }
        transpose(v);
        copy_vectors(columns + column, v, LANES);
    }
    for (; column < width; column++)
        columns[column] = broadcast(LARGEST_WORD);
}

static void store_columns(const segment_group *group, size_t shortest, size_t longest,
                          const vector *columns) {
    size_t column = 0;
    vector v[LANES];
    for (; column + LANES <= shortest; column += LANES) {
        copy_vectors(v, columns + column, LANES);
        transpose(v);
        UNROLLED for (size_t lane = 0; lane < LANES; lane++) {
            store(group->starts[lane] + column, v[lane]);
        }
    }
    for (; column < longest; column += LANES) {
        copy_vectors(v, columns + column, LANES);
        transpose(v);
        UNROLLED for (size_t lane = 0; lane < LANES; lane++) {
            const size_t count = words_in_tile(group->lengths[lane], column);
            store_first(group->starts[lane] + (count != 0 ? column : 0), count, v[lane]);
        }
    }
}

void sort_group(segment_group *group, size_t size_class) {
    /* Idle lanes sort the first segment once more, which is cheaper than masking them off. */
    for (size_t lane = group->count; lane < LANES; lane++) {
        group->starts[lane] = group->starts[0];
        group->lengths[lane] = group->lengths[0];
    }
    size_t shortest = NETWORK_LIMIT, longest = 0;
    for (size_t lane = 0; lane < LANES; lane++) {
        shortest = smaller(shortest, group->lengths[lane]);
        longest = larger(longest, group->lengths[lane]);
    }

    vector columns[NETWORK_LIMIT];
    load_columns(group, shortest, longest, size_class == 0 ? BLOCK / 2 : size_class * BLOCK, columns);
    if (size_class == 0)
        apply_network(columns, BLOCK / 2, network_of_8, sizeof network_of_8 / sizeof *network_of_8);
    else
        sort_blocks(columns, size_class);
    store_columns(group, shortest, longest, columns);
    group->count = 0;
}

void finish_queue(segment_queue *queue) {
    /* Shorter segments fill the lanes that longer ones would leave idle. */
    size_t open_class = 0;
    for (size_t size_class = CLASS_COUNT; size_class-- > 0;) {
        segment_group *group = &queue->classes[size_class];
        for (; group->count != 0 && open_class != 0; group->count--) {
            join_class(queue, open_class, group->starts[group->count - 1], group->lengths[group->count - 1]);
            open_class = queue->classes[open_class].count != 0 ? open_class : 0;
        }
        open_class = group->count != 0 ? size_class : open_class;
    }
    if (queue->classes[open_class].count != 0)
        sort_group(&queue->classes[open_class], open_class);
}
