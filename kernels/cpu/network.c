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

ALWAYS_INLINE void fetch_ahead(lookahead *upcoming) {
    enum { STEP = sizeof(vector) * VECTORS_FETCHED_PER_BLOCK };
    if (upcoming->size < STEP)
        return;
    UNROLLED for (size_t line = 0; line < STEP / CACHE_LINE; line++) {
        __builtin_prefetch(upcoming->next + line * CACHE_LINE, 0, 2);
    }
    *upcoming = (lookahead){upcoming->next + STEP, upcoming->size - STEP};
}

/* The last levels of a merge, whose comparators stay within a block or half of one. */
ALWAYS_INLINE void merge_within(vector *block, size_t size) {
    vector v[BLOCK];
    copy_vectors(v, block, size);
    merge_vectors(v, size);
    copy_vectors(block, v, size);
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

/* Merges `length` columns, of which those before the largest power of two are sorted, as are the rest. */
static void merge(vector *columns, size_t length, lookahead *upcoming) {
    merge_across(columns, (length + BLOCK - 1) / BLOCK);
    size_t first = 0;
    for (; first + BLOCK / 2 < length; first += BLOCK) {
        fetch_ahead(upcoming);
        merge_within(columns + first, BLOCK);
    }
    if (first < length)
        merge_within(columns + first, BLOCK / 2);
}

/* Beyond the length, the last block must hold padding. */
static void sort_columns(vector *columns, size_t length, lookahead *upcoming) {
    size_t first = 0;
    for (; first + BLOCK / 2 < length; first += BLOCK) {
        fetch_ahead(upcoming);
        apply_network(columns + first, BLOCK, network_of_16, sizeof network_of_16 / sizeof *network_of_16);
    }
    if (first < length)
        apply_network(columns + first, BLOCK / 2, network_of_8, sizeof network_of_8 / sizeof *network_of_8);
    for (size_t sorted = BLOCK; sorted < length; sorted *= 2)
        for (first = 0; first + sorted < length; first += 2 * sorted)
            merge(columns + first, smaller(length - first, 2 * sorted), upcoming);
}

/* Segments become columns and back in tiles. Tiles up to `unmasked` lie within every segment, the last of
 * them perhaps overlapping the one before. They are half a vector wide, so that their loads and stores do
 * one round of the transposition. Those after it are square, and need a mask for each segment. */
typedef struct tiling {
    size_t unmasked, longest;
} tiling;

static tiling plan_tiles(const segment_group *group) {
    const size_t shortest = group->shortest, longest = group->longest;
    return (tiling){shortest == longest && shortest >= HALF ? shortest : shortest - shortest % LANES,
                    longest};
}

/* The part of a lane's segment that lies in the tile at this column. */
ALWAYS_INLINE word *masked_part(const segment_group *group, size_t lane, size_t column, size_t *count) {
    const size_t first = smaller(column, group->lengths[lane]);
    *count = smaller(group->lengths[lane] - first, LANES);
    return group->starts[lane] + first;
}

static void load_columns(const segment_group *group, tiling tiles, vector *columns) {
    vector v[LANES];
    for (size_t next = 0; next < tiles.unmasked; next += HALF) {
        const size_t column = smaller(next, tiles.unmasked - HALF);
        UNROLLED for (size_t lane = 0; lane < HALF; lane++) {
            v[lane] = load_halves(group->starts[lane] + column, group->starts[HALF + lane] + column);
        }
        transpose_halves(v);
        copy_vectors(columns + column, v, HALF);
    }
    for (size_t column = tiles.unmasked; column < tiles.longest; column += LANES) {
        UNROLLED for (size_t lane = 0; lane < LANES; lane++) {
            size_t count;
            const word *part = masked_part(group, lane, column, &count);
            v[lane] = load_first(part, count);
        }
        transpose(v);
        copy_vectors(columns + column, v, LANES);
    }
}

static void store_columns(const segment_group *group, tiling tiles, const vector *columns) {
    vector v[LANES];
    word *starts[LANES]; /* a copy, which the compiler knows that the stores leave alone */
    memcpy(starts, group->starts, sizeof starts);
    for (size_t next = 0; next < tiles.unmasked; next += HALF) {
        const size_t column = smaller(next, tiles.unmasked - HALF);
        copy_vectors(v, columns + column, HALF);
        transpose_halves(v);
        UNROLLED for (size_t lane = 0; lane < HALF; lane++) {
            store_halves(starts[lane] + column, starts[HALF + lane] + column, v[lane]);
        }
    }
    for (size_t column = tiles.unmasked; column < tiles.longest; column += LANES) {
        copy_vectors(v, columns + column, LANES);
        transpose(v);
        UNROLLED for (size_t lane = 0; lane < LANES; lane++) {
            size_t count;
            word *part = masked_part(group, lane, column, &count);
            store_first(part, count, v[lane]);
        }
    }
}

void sort_group(segment_queue *queue, size_t size_class) {
    segment_group *group = &queue->classes[size_class];
    /* Idle lanes sort the first segment once more, which is cheaper than masking them off. */
    for (size_t lane = group->count; lane < LANES; lane++) {
        group->starts[lane] = group->starts[0];
        group->lengths[lane] = group->lengths[0];
    }
    const tiling tiles = plan_tiles(group);
    vector columns[NETWORK_LIMIT];
    load_columns(group, tiles, columns);
    for (size_t column = tiles.longest; column < larger(size_class * BLOCK, BLOCK / 2); column++)
        columns[column] = broadcast(LARGEST_WORD);
    sort_columns(columns, tiles.longest, &queue->upcoming);
    store_columns(group, tiles, columns);
    empty_group(group);
}

void finish_queue(segment_queue *queue) {
    /* Shorter segments fill the lanes that longer ones would leave idle. */
    size_t open_class = 0;
    for (size_t size_class = CLASS_COUNT; size_class-- > 0;) {
        segment_group *group = &queue->classes[size_class];
        if (group->count == 0)
            continue;
        const segment_group waiting = *group;
        empty_group(group);
        for (size_t lane = 0; lane < waiting.count; lane++) {
            if (queue->classes[open_class].count == 0 || open_class < size_class)
                open_class = size_class;
            join_class(queue, open_class, waiting.starts[lane], waiting.lengths[lane]);
        }
    }
    if (queue->classes[open_class].count != 0)
        sort_group(queue, open_class);
}
