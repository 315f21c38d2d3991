/* The quantiles of a streak of groups. Each column is sorted once. A cut through the columns of a window then
 * parts the values up to a quantile from those above it. As the window slides, one column leaves, and the
 * next is cut at the same value. That leaves the cut only a few values from its place.
 *
 *   1 4 | 7      The median of these nine needs five values on the left. The least on the right, 5, moves
 *   2 | 5 9      over, and is the median. When the first column leaves and 0 2 8 comes, that is cut
 *   3 | 6 8      after its 2. Five values are then on the left, and the greatest of them is 5 again. */
#include "quantiles.h"
#include "streak.h"

/* Each array has an entry for each column. */
typedef struct sorted_columns {
    size_t length, step; /* step is from one column to the next */
    word *words;         /* SMALLEST_WORD precedes each column, and LARGEST_WORD follows it */
    word *inside;        /* its places that lie in the row */
    word *values;        /* those that hold no gap */
    word *cuts;          /* the words on its left */
    word *above,
        *below; /* the words next to its cut; `below` is inverted, so that the least is wanted of both */
} sorted_columns;

static word *column_at(const sorted_columns *columns, size_t column) {
    return columns->words + column * columns->step;
}

/* A place outside the row gets the code of a gap. */
static void load_columns(const group_streak *streak, const sorted_columns *columns, size_t count,
                         word *lines) {
    const rowsort_job *job = &streak->task->job;
    const sort_key *key = &streak->task->keys[0];
    const int64_t *places = job->group_places + job->group_offsets[streak->first_group];
    const size_t reach = job->window / 2;
    for (size_t c = 0; c < count; c++)
        columns->inside[c] = (word)columns->length;
    for (size_t i = 0; i < columns->length; i++) {
        const size_t place = (size_t)places[i], first = reach - smaller(place, reach);
        const size_t end = smaller(count, job->row_length + reach - place);
        word *line = lines + i * count;
        VARIANT(encode_stable)
        (key, streak->row * job->row_length + place + first - reach, end - first, line + first);
        for (size_t c = first != 0 ? 0 : end; c < count; c = c + 1 == first ? end : c + 1) {
            line[c] = gap_word(key);
            columns->inside[c]--;
        }
    }
    const tile_copy copy = {.array = (char *)lines,
                            .tile = (char *)columns->words,
                            .array_step = count * sizeof(word),
                            .tile_step = columns->step * sizeof(word),
                            .row_count = count,
                            .length = columns->length};
    if (!VARIANT(transpose_tile)(&copy))
        for (size_t i = 0; i < columns->length; i++)
            for (size_t c = 0; c < count; c++)
                column_at(columns, c)[i] = lines[i * count + c];
}

static sorted_columns sort_columns(const group_streak *streak) {
    const rowsort_job *job = &streak->task->job;
    const sort_key *key = &streak->task->keys[0];
    const size_t count = streak->count + job->window - 1, length = group_length(job, streak->first_group);
    word *space = streak->workspace;
    const sorted_columns columns = {
        length,        length + 2,        space + 5 * count + 1, space,
        space + count, space + 2 * count, space + 3 * count,     space + 4 * count};
    load_columns(streak, &columns, count, space + streak_capacity(job));
    segment_queue queue;
    start_queue(&queue, 1);
    for (size_t c = 0; c < count; c++)
        queue_segment(&queue, column_at(&columns, c), length);
    finish_queue(&queue);
    for (size_t c = 0; c < count; c++) {
        word *column = column_at(&columns, c);
        column[-1] = SMALLEST_WORD;
        column[length] = LARGEST_WORD;
        columns.values[c] = columns.inside[c];
        if (can_have_gaps(key) && column[length - 1] == gap_word(key))
            columns.values[c] = (word)(length - count_gaps(key, column, length));
    }
    return columns;
}

ALWAYS_INLINE word least_of(const word *words, size_t count) {
    const size_t whole = (count - 1) / LANES * LANES;
    vector low = load_first(words + whole, count - whole);
    for (size_t i = 0; i < whole; i += LANES) {
        vector high = load(words + i);
        order_lanes(&low, &high);
    }
    word least = low[0];
    UNROLLED for (size_t lane = 1; lane < LANES; lane++) {
        least = low[lane] < least ? low[lane] : least;
    }
    return least;
}

/* The first place that holds the least of `count` words. It may read a vector beyond them. */
ALWAYS_INLINE size_t place_of_least(const word *words, size_t count, word least) {
    for (size_t first = 0;; first += 64) {
        uint64_t is_greater = 0;
        for (size_t i = 0; i < smaller(64, count - first); i += LANES)
            is_greater |= (uint64_t)greater_lanes(load(words + first + i), broadcast(least)) << i;
        if (is_greater != UINT64_MAX)
            return first + (size_t)__builtin_ctzll(~is_greater);
    }
}

ALWAYS_INLINE void set_cut(const sorted_columns *columns, size_t c, word cut) {
    columns->cuts[c] = cut;
    columns->above[c] = column_at(columns, c)[cut];
    columns->below[c] = ~column_at(columns, c)[cut - 1];
}

/* The cut through one window. No word on its left is above `low`, and none on its right is below `high`. */
typedef struct window_cut {
    size_t left; /* words */
    word low, high;
} window_cut;

/* Words that equal the cut's may go to either side, which spares the steps over many equal values. */
ALWAYS_INLINE void add_column(const sorted_columns *columns, size_t c, window_cut *cut, size_t wanted) {
    const word *column = column_at(columns, c);
    word fewest = 0, most = 0;
    for (size_t i = 0; i < columns->length; i += LANES) {
        const size_t count = smaller(LANES, columns->length - i);
        const vector words = load_first(column + i, count), low = broadcast(cut->low);
        fewest += __builtin_popcount(greater_lanes(low, words));
        most += __builtin_popcount(~greater_lanes(words, low) & ((1U << count) - 1));
    }
    const size_t taken = larger(smaller(wanted - smaller(wanted, cut->left), (size_t)most), (size_t)fewest);
    set_cut(columns, c, (word)taken);
    cut->left += taken;
}

/* Makes `low` the word at place wanted - 1 of the sorted window, and `high` the next. A marker of a column's
 * end can be the nearest word only if all the others on that side equal it, so the search ends there. */
ALWAYS_INLINE void move_cut(const sorted_columns *columns, size_t first, size_t window, window_cut *cut,
                            size_t wanted) {
    const word *above = columns->above + first, *below = columns->below + first;
    if (cut->left > wanted) {
        for (cut->low = ~least_of(below, window); cut->left > wanted; cut->left--) {
            cut->high = cut->low;
            if (cut->low == SMALLEST_WORD)
                return;
            const size_t c = first + place_of_least(below, window, ~cut->low);
            set_cut(columns, c, columns->cuts[c] - 1);
            cut->low = ~least_of(below, window);
        }
        return;
    }
    if (cut->left == wanted)
        cut->low = ~least_of(below, window);
    for (cut->high = least_of(above, window); cut->left < wanted; cut->left++) {
        cut->low = cut->high;
        if (cut->high == LARGEST_WORD)
            return;
        const size_t c = first + place_of_least(above, window, cut->high);
        set_cut(columns, c, columns->cuts[c] + 1);
        cut->high = least_of(above, window);
    }
}

static void slide(const group_streak *streak, const sorted_columns *given, size_t which) {
    const rowsort_job *job = &streak->task->job;
    const sort_key *key = &streak->task->keys[0];
    const sorted_columns columns = *given;
    const quantile_rule rule = quantile_rule_of(job);
    const double quantile = job->quantiles[which];
    const size_t window = job->window, middle = window / 2;
    const size_t guess = (size_t)(quantile * (double)(larger((size_t)columns.values[middle], 1) - 1));
    window_cut cut = {.low = column_at(&columns, middle)[guess]};
    size_t inside = 0, values = 0, placed_values = 0;
    for (size_t c = 0; c + 1 < window; c++) {
        inside += (size_t)columns.inside[c];
        values += (size_t)columns.values[c];
        add_column(&columns, c, &cut, (size_t)(quantile * (double)values));
    }
    size_t element = (streak->row * job->group_count + streak->first_group) * job->quantile_count + which;
    quantile_place place = {0};
    for (size_t first = 0; first < streak->count; first++, element += job->quantile_count) {
        const size_t last = first + window - 1;
        inside += (size_t)columns.inside[last];
        values += (size_t)columns.values[last];
        if (values != 0 && values != placed_values)
            place = place_of_quantile(&rule, quantile, placed_values = values);
        add_column(&columns, last, &cut, place.low + 1);
        if (counted_values(&rule, values, inside) == 0) {
            store_no_quantile(&rule, job->results, element);
        } else {
            move_cut(&columns, first, window, &cut, place.low + 1);
            store_quantile(&rule, job->results, element, bits_of_word(key, cut.low),
                           bits_of_word(key, place.high != place.low ? cut.high : cut.low), place.fraction);
        }
        inside -= (size_t)columns.inside[first];
        values -= (size_t)columns.values[first];
        cut.left -= (size_t)columns.cuts[first];
    }
}

void VARIANT(slide_windows)(const group_streak *streak) {
    const sorted_columns columns = sort_columns(streak);
    for (size_t which = 0; which < streak->task->job.quantile_count; which++)
        slide(streak, &columns, which);
}
