/* The CPU back end's thresholds. None of them changes a result. */
#ifndef ROWSORT_CPU_TUNING_H
#define ROWSORT_CPU_TUNING_H

enum {
    /* Rows are taken this many elements at a time, so that all passes over them hit the cache. */
    BATCH_CAPACITY = 16384,
    /* The lanes of the widest vector. Batches of even rows hold a multiple, to leave no lane idle. */
    BATCH_ROW_MULTIPLE = 16,

    /* The longest rows whose stable sort packs a key's leading bits and an index into 32 bits. Longer
     * ones would leave too many ties. A 64-bit key spends more of those bits on its exponent. */
    LONGEST_NARROW_ROW = 2048,
    LONGEST_NARROW_ROW_OF_64_BIT_KEYS = 512,

    /* Rows of at least this length are checked for being sorted or reversed. */
    SHORTEST_MONOTONE_ROW = 32,
    /* The keys that are encoded at a time where their codes are needed only once. */
    ENCODED_CHUNK = 256,

    /* Values are counted in rows of at least this length. */
    SHORTEST_COUNTED_ROW = 512,
    /* A batch may have this many different values, and one more for each so many elements. */
    FEWEST_COUNTED_VALUES = 16,
    ELEMENTS_PER_COUNTED_VALUE = 256,
    /* Up to this many values, and half as many as a vector has lanes, are collected in a pass each. */
    MOST_COLLECTED_DIGITS = 4,

    /* A run is merged with the rest of its segment if it holds at least one word in this many. */
    SEGMENT_PER_RUN = 3,
    /* If there is none at the start, one is sought after at least this part of the segment. */
    SEGMENT_PER_HEAD = 16,
    /* A run has on average at most one pair of strays in this many vectors, and so many pairs in a row. */
    STRAY_COST_IN_VECTORS = 8,
    MOST_STRAYS_IN_A_ROW = 16,
    /* A merge inserts a run into one that is so many times longer, this many words at a time. */
    RUN_PER_INSERTED = 16,
    MOST_INSERTED = 2048,

    /* Ties are dense if the first so many words of a batch have more than one in this many. */
    TIE_SAMPLE = 128,
    WORDS_PER_DENSE_TIE = 16,
    /* Short runs of ties are joined up to this length, while their leading bits differ by less than it. */
    JOINED_TIES = 32,

    /* Top 1 searches rows of at least this length. */
    SHORTEST_SEARCHED_ROW = 48,
    /* How far ahead a scan of the keys fetches. */
    SCAN_LOOKAHEAD_BYTES = 2048,
    /* Top-k looks for candidates in rows of at least this many elements, and this many for each one kept. */
    SHORTEST_FILTERED_ROW = 64,
    FILTERED_ROW_PER_KEPT = 8,
    /* The most elements that one minimum stands for in that search. */
    LARGEST_GROUP = 32,
    /* The rows whose candidates are found and sorted together. */
    FILTERED_ROWS = 64,
    /* A selection of more places than this sorts the whole segment. */
    MOST_WANTED_PLACES = 32,

    /* Rows along a middle axis are copied in tiles of neighbours. A tile is this many bytes wide, unless its
     * rows are so short that a batch holds more of them. */
    TILE_WIDTH = 256,
    /* Tiles of longer rows are only a cache line wide. */
    LONGEST_ROW_OF_WIDE_TILE = 16384,
    /* How many elements of each row ahead a tile's copy fetches. */
    TILE_LOOKAHEAD = 16,

    /* Larger elements are moved in place in slices of this many bytes, which bounds the workspace. */
    WIDEST_SLICE = 32,

    /* Less work does not repay starting a thread. */
    ELEMENTS_PER_THREAD = 32768,

    /* From this length on, a pivot is drawn from 81 samples instead of 9. */
    LENGTH_FOR_CAREFUL_PIVOT = 4096,
    /* A cut is lopsided if its shorter side has less than one word in this many. */
    LOPSIDED_RATIO = 16,
    /* After this many, the next pivot is not sampled but halves the range of values. */
    LOPSIDED_CUTS_BEFORE_HALVING = 2,
    /* A piece is sorted by counting if its range is narrower than this, and it has so many words for each
       value. */
    WIDEST_COUNTED_RANGE = 256,
    COPIES_PER_COUNTED_VALUE = 12,
    /* Vectors that a partition reads between two choices of the end to read from. */
    PARTITION_UNROLL = 8,
    /* How far ahead it fetches at each end. */
    PARTITION_LOOKAHEAD_BYTES = 2048,
    CACHE_LINE = 64,
    /* The longest segment that a sorting network takes. Longer ones are partitioned first. */
    NETWORK_LIMIT = 256,
    /* A row that has the networks to itself may be cut until its pieces are no longer than this. */
    FINE_PIECE = 64,
    /* How much of the next batch a network fetches each time that it works on a block. */
    VECTORS_FETCHED_PER_BLOCK = 4,
};

#endif
