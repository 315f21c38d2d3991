/* Merges two sorted runs in place: by a bitonic merge, which needs no branch and no buffer, or if the second
 * is short by inserting it. */
#include "parallel.h"
#include "runs.h"

enum { LEAF_VECTORS = LANES > 8 ? LANES : 8, LEAF = LEAF_VECTORS * LANES };

/* The last levels of a bitonic merge. Transposed, those within a vector also compare whole vectors. */
static void merge_leaf(word *words) {
    vector v[LEAF_VECTORS];
    UNROLLED for (size_t i = 0; i < LEAF_VECTORS; i++) {
        v[i] = load(words + i * LANES);
    }
    merge_vectors(v, LEAF_VECTORS);
    UNROLLED for (size_t i = 0; i < LEAF_VECTORS; i += LANES) {
        transpose(v + i);
        merge_vectors(v + i, LANES);
        transpose(v + i);
    }
    UNROLLED for (size_t i = 0; i < LEAF_VECTORS; i++) {
        store(words + i * LANES, v[i]);
    }
}

/* The first levels, among `ways` stretches of `count` words that begin a distance apart. */
ALWAYS_INLINE void merge_stretches(word *words, size_t count, size_t distance, size_t ways) {
    vector v[4];
    for (size_t i = 0; i + LANES <= count; i += LANES) {
        UNROLLED for (size_t way = 0; way < ways; way++) {
            v[way] = load(words + way * distance + i);
        }
        merge_vectors(v, ways);
        UNROLLED for (size_t way = 0; way < ways; way++) {
            store(words + way * distance + i, v[way]);
        }
    }
}

/* Words that, padded with the largest word to a power of two and closed into a ring, fall once and rise once.
 */
typedef struct bitonic {
    word *words;
    size_t length, threads;
} bitonic;

static void merge_bitonic(void *parts, size_t index) {
    const bitonic whole = ((const bitonic *)parts)[index];
    if (whole.length == LEAF) {
        merge_leaf(whole.words);
        return;
    }
    if (whole.length < LEAF) {
        word padded[LEAF];
        for (size_t i = 0; i < LEAF; i++)
            padded[i] = i < whole.length ? whole.words[i] : LARGEST_WORD;
        merge_leaf(padded);
        memcpy(whole.words, padded, whole.length * sizeof(word));
        return;
    }
    const size_t half = (size_t)1 << (63 - __builtin_clzll(whole.length - 1)), rest = whole.length - half;
    const size_t threads = threads_for(whole.length, whole.threads);
    /* Two levels at a time halve the passes over memory. */
    if (rest == half && half > LEAF && threads == 1) {
        merge_stretches(whole.words, half / 2, half / 2, 4);
        for (size_t i = 0; i < 4; i++)
            merge_bitonic(&(bitonic){whole.words + i * (half / 2), half / 2, 1}, 0);
        return;
    }
    merge_stretches(whole.words, rest, half, 2);
    word *low = whole.words + rest - rest % LANES;
    vector ends[2] = {load(low), load_first(low + half, rest % LANES)};
    merge_vectors(ends, 2);
    store(low, ends[0]);
    store_first(low + half, rest % LANES, ends[1]);

    const size_t spared = (2 * rest / (whole.length / threads) + 1) / 2;
    if (threads > 1 && spared != 0) {
        bitonic halves[2] = {{whole.words, half, threads - spared}, {whole.words + half, rest, spared}};
        rowsort_cpu_run_parts(2, merge_bitonic, halves);
    } else {
        merge_bitonic(&(bitonic){whole.words, half, threads}, 0);
        merge_bitonic(&(bitonic){whole.words + half, rest, threads}, 0);
    }
}

/* Moves each of the first run's words only once. */
static void insert_few(word *words, size_t middle, size_t count) {
    word few[MOST_INSERTED];
    memcpy(few, words + middle, count * sizeof(word));
    for (; count != 0; count--) {
        const word next = few[count - 1];
        for (; middle >= LANES && words[middle - LANES] > next; middle -= LANES)
            store(words + middle - LANES + count, load(words + middle - LANES));
        for (; middle != 0 && words[middle - 1] > next; middle--)
            words[middle - 1 + count] = words[middle - 1];
        words[middle - 1 + count] = next;
    }
}

/* The first place of the sorted words that holds one above the limit. */
static size_t place_above(const word *words, size_t length, word limit) {
    size_t low = 0;
    while (low < length) {
        const size_t middle = low + (length - low) / 2;
        if (words[middle] > limit)
            length = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* Inserts the second run's last words into the end of the first, once its others are out of the way. */
static void insert_run(word *words, size_t middle, size_t count) {
    while (count > MOST_INSERTED) {
        count -= MOST_INSERTED;
        const size_t place = place_above(words, middle, words[middle + count]), passed = middle - place;
        reverse_words(words + place, passed);
        reverse_words(words + middle, count);
        reverse_words(words + place, passed + count);
        insert_few(words + place + count, passed, MOST_INSERTED);
        middle = place;
    }
    insert_few(words, middle, count);
}

void merge_runs(word *words, size_t middle, size_t length, size_t threads) {
    const size_t count = length - middle;
    if (middle == 0 || count == 0 || words[middle - 1] <= words[middle])
        return;
    /* The second run moves once for each part of it that is inserted. */
    if (count <= middle / (RUN_PER_INSERTED + count / MOST_INSERTED)) {
        insert_run(words, middle, count);
        return;
    }
    reverse_words(words, middle);
    merge_bitonic(&(bitonic){words, length, threads}, 0);
}
