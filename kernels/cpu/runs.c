/* Sorts a long segment by the order that is already in it.
 *
 * A run is a stretch that rises or falls but for a few strays. If one makes up much of the segment, it is put
 * in order, what lies before and after it is sorted, and the three are merged. */
#include "runs.h"

enum {
    /* Taking out a pair of strays and putting them back costs as much as sorting this many words. */
    STRAY_COST = STRAY_COST_IN_VECTORS * LANES,
    MOST_CREDIT = MOST_STRAYS_IN_A_ROW * STRAY_COST,
};

/* A probe compares this many words with their neighbours, or with those a stride further on. */
enum { PROBE = 32, STRIDE = 16, PROBE_SPAN = PROBE + STRIDE + 1, FEW = PROBE / 8 };
enum { JITTER_PROBES = 6, JITTER_BLOCK = 2 * STRIDE, FEWEST_JITTER_BLOCKS = 4 * LANES };

ALWAYS_INLINE size_t count_greater(const word *a, const word *b) {
    vector counts = {0};
    UNROLLED for (size_t i = 0; i < PROBE; i += LANES) {
        counts -= load(a + i) > load(b + i);
    }
    word count = 0;
    for (size_t lane = 0; lane < LANES; lane++)
        count += counts[lane];
    return (size_t)count;
}

bool sort_if_monotone(word *words, size_t length) {
    if (rising_length(words, length) == length)
        return true;
    if (monotone_length(words, length, true) != length)
        return false;
    reverse_words(words, length);
    return true;
}

static void sort_now(segment_queue *queue, word *words, size_t length) {
    if (rising_length(words, length) == length)
        return;
    expect_runs(queue, true);
    queue_segment(queue, words, length);
    finish_queue(queue);
}

/* How far the words mostly fall, given how far they all do. A step up makes a whole stride of them rise. */
static size_t falling_length(const word *words, size_t unbroken, size_t length) {
    size_t end = unbroken < PROBE_SPAN ? 0 : (unbroken - PROBE_SPAN) / PROBE * PROBE;
    while (end + PROBE_SPAN <= length && count_greater(words + end + STRIDE, words + end) < STRIDE / 2)
        end += PROBE;
    return end + PROBE_SPAN <= length ? end : length;
}

/* Moves the words that follow the strays in front of them, and may reorder the strays. */
static void pass_strays(word *strays, size_t stray_count, size_t count) {
    word few[4 * LANES];
    if (stray_count <= sizeof few / sizeof *few) {
        memcpy(few, strays, stray_count * sizeof(word));
        memmove(strays, strays + stray_count, count * sizeof(word));
        memcpy(strays + count, few, stray_count * sizeof(word));
        return;
    }
    size_t i = 0;
    for (; i + LANES <= count; i += LANES) {
        const vector passed = load(strays + i);
        store(strays + i, load(strays + stray_count + i));
        store(strays + stray_count + i, passed);
    }
    for (; i < count; i++) {
        const word passed = strays[i];
        strays[i] = strays[stray_count + i];
        strays[stray_count + i] = passed;
    }
}

/* Rising words, and then the strays that were among them. */
typedef struct rising_run {
    size_t kept, length;
} rising_run;

/* Whether most of the next words lie below the last ones kept, so that another run has begun. */
static bool steps_down(const word *words, rising_run run, size_t length) {
    return run.kept >= PROBE && run.length + PROBE <= length &&
           count_greater(words + run.kept - PROBE, words + run.length) > PROBE / 2;
}

/* One of two neighbours that fall is out of place, so both become strays. The run ends where they cost more
 * than the words before them have saved. */
static rising_run take_rising(word *words, size_t length) {
    rising_run run = {0, 0};
    for (size_t credit = MOST_CREDIT / 2; run.length < length;) {
        if (run.kept == 0 || words[run.kept - 1] <= words[run.length]) {
            const size_t count = rising_length(words + run.length, length - run.length);
            if (run.kept != run.length)
                pass_strays(words + run.kept, run.length - run.kept, count);
            run = (rising_run){run.kept + count, run.length + count};
            credit = smaller(credit + count, MOST_CREDIT);
        } else if (credit >= STRAY_COST && !steps_down(words, run, length)) {
            run = (rising_run){run.kept - 1, run.length + 1};
            credit -= STRAY_COST;
        } else {
            break;
        }
    }
    return run;
}

/* Whether the words rise over a stride and more, but not from one to the next, as times with jitter do. The
 * second stride tells that from a pattern that repeats. */
static bool has_jitter(const word *words, size_t length) {
    const size_t step = (length - PROBE_SPAN) / (JITTER_PROBES - 1);
    for (size_t i = 0; i < JITTER_PROBES; i++) {
        const word *probe = words + i * step;
        if (count_greater(probe, probe + 1) == 0 || count_greater(probe, probe + STRIDE) != 0 ||
            count_greater(probe, probe + STRIDE + 1) != 0 || (i != 0 && probe[STRIDE] < *(probe - step)))
            return false;
    }
    return true;
}

/* Two rounds of overlapping blocks put every word right that is within a stride of its place. */
static void sort_blocks(segment_queue *queue, word *words, size_t length) {
    for (size_t offset = 0; offset <= STRIDE; offset += STRIDE) {
        for (size_t first = offset; first < length; first += JITTER_BLOCK)
            queue_segment(queue, words + first, smaller(length - first, JITTER_BLOCK));
        finish_queue(queue);
    }
}

/* One probe turns random words away. A falling run that is too short is only measured. */
static rising_run take_run(segment_queue *queue, word *words, size_t length, size_t shortest) {
    if (length / 2 < PROBE_SPAN)
        return (rising_run){0, 0};
    const size_t falls = count_greater(words, words + STRIDE);
    if (falls > FEW && falls < PROBE - FEW)
        return (rising_run){0, 0};
    if (falls > FEW) {
        const size_t unbroken = monotone_length(words, length, true);
        const size_t falling = falling_length(words, unbroken, length);
        if (falling < shortest)
            return (rising_run){0, falling};
        reverse_words(words, falling);
        if (unbroken == length)
            return (rising_run){length, length};
    }
    if (length / JITTER_BLOCK >= FEWEST_JITTER_BLOCKS && has_jitter(words, length))
        sort_blocks(queue, words, length);
    return take_rising(words, length);
}

/* What sorting these words on their own would cost, counted in words. Few would leave most lanes idle. */
static size_t cost_of_lanes(word *words, size_t length) {
    return sort_if_monotone(words, length) ? 0 : smaller(length, NETWORK_LIMIT) * LANES;
}

bool sort_by_runs(segment_queue *queue, word *words, size_t length) {
    /* This suggests few values, which quicksort sets apart faster than a merge could join them. */
    if (words[0] == words[length / SEGMENT_PER_HEAD])
        return false;
    /* The second try finds a run that follows a short head. */
    for (size_t start = 0, tries = 0; tries < 2; tries++) {
        const rising_run run = take_run(queue, words + start, length - start, length / SEGMENT_PER_RUN);
        const size_t kept_end = start + run.kept, end = start + run.length;
        if (run.kept < length / SEGMENT_PER_RUN) {
            start = larger(end, length / SEGMENT_PER_HEAD);
            continue;
        }
        if (cost_of_lanes(words, start) + cost_of_lanes(words + kept_end, end - kept_end) +
                cost_of_lanes(words + end, length - end) >
            run.kept / 3)
            return false;
        sort_now(queue, words + kept_end, end - kept_end);
        merge_runs(words + start, run.kept, run.length, queue->threads);
        sort_now(queue, words, start);
        merge_runs(words, start, end, queue->threads);
        sort_now(queue, words + end, length - end);
        merge_runs(words, end, length, queue->threads);
        return true;
    }
    return false;
}
