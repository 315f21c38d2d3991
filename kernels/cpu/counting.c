/* Finds the stable order of a key with few different values by counting them, with no comparisons.
 *
 * Each element gets a digit of one byte: an 8-bit key's code, or the number of its value in a dictionary. A
 * 16-bit key with more values than that has two digits. */
#include "variant.h"

_Static_assert(WORD_BITS == 32, "the indices are words");

enum { DIGITS = 256, SLOT_BITS = 10, SLOTS = 1 << SLOT_BITS, LONGEST_PROBE = 8, STREAMS = 4 };

/* The digits that occur, in the order of their codes. */
typedef struct alphabet {
    size_t size;
    uint8_t digits[DIGITS];
} alphabet;

/* A hash table from a key's bits to its digit. An unused slot holds the batch's first key. */
typedef struct dictionary {
    uint64_t bits[SLOTS];
    uint8_t digits[SLOTS];
    bool is_used[SLOTS];
    size_t room;            /* for further keys */
    uint64_t codes[DIGITS]; /* of the alphabet's digits */
    alphabet *order;
} dictionary;

static size_t home_slot(uint64_t bits) {
    return bits * UINT64_C(0x9e3779b97f4a7c15) >> (64 - SLOT_BITS);
}

/* Keys of different bits may have one code, as the two zeros do. */
static uint8_t digit_of_code(dictionary *known, uint64_t code) {
    alphabet *order = known->order;
    size_t place = 0;
    for (size_t i = 0; i < order->size; i++)
        place += known->codes[i] < code;
    if (place == order->size || known->codes[place] != code) {
        memmove(known->codes + place + 1, known->codes + place, (order->size - place) * sizeof code);
        memmove(order->digits + place + 1, order->digits + place, order->size - place);
        known->codes[place] = code;
        order->digits[place] = (uint8_t)order->size++;
    }
    return order->digits[place];
}

/* Returns the key's slot, or SLOTS if it is new and there is no room for it. */
static size_t find_or_add(dictionary *known, uint64_t bits, const sort_key *key, size_t element) {
    for (size_t probe = 0; probe < LONGEST_PROBE; probe++) {
        const size_t slot = (home_slot(bits) + probe) % SLOTS;
        if (!known->is_used[slot] && known->room != 0) {
            known->room--;
            known->is_used[slot] = true;
            known->bits[slot] = bits;
            known->digits[slot] = digit_of_code(known, code_at(key, key->width, element));
        }
        if (known->bits[slot] == bits)
            return slot;
    }
    return SLOTS;
}

/* If neither of the first two keys soon comes again, there are too many values, and the table is not set up.
 */
#define DEFINE_LOOK_UP(width)                                                                                \
    static bool look_up##width(const row_batch *batch, dictionary *known, uint8_t *restrict digits) {        \
        const sort_key *key = &batch->task->keys[0];                                                         \
        const uint##width##_t *keys = (const uint##width##_t *)key->input + batch->first;                    \
        unsigned repeats = 0;                                                                                \
        for (size_t i = 2, end = 4 * known->room; i < end; i++)                                              \
            repeats += (keys[i] == keys[0]) | (keys[i] == keys[1]);                                          \
        if (repeats < 2)                                                                                     \
            return false;                                                                                    \
        memset(known->is_used, 0, sizeof known->is_used);                                                    \
        for (size_t slot = 0; slot < SLOTS; slot++)                                                          \
            known->bits[slot] = keys[0];                                                                     \
        find_or_add(known, keys[0], key, batch->first);                                                      \
        _Pragma("GCC unroll 4") for (size_t i = 0, count = batch->count; i < count; i++) {                   \
            size_t slot = home_slot(keys[i]);                                                                \
            if (__builtin_expect(known->bits[slot] != keys[i], 0) &&                                         \
                (slot = find_or_add(known, keys[i], key, batch->first + i)) == SLOTS)                        \
                return false;                                                                                \
            digits[i] = known->digits[slot];                                                                 \
        }                                                                                                    \
        return true;                                                                                         \
    }

DEFINE_LOOK_UP(16)
DEFINE_LOOK_UP(32)
DEFINE_LOOK_UP(64)

/* The room grows with the batch, so that finding too many values costs little beside the sort. */
static bool look_up_digits(const row_batch *batch, alphabet *order) {
    dictionary known;
    known.room = smaller(FEWEST_COUNTED_VALUES + batch->count / ELEMENTS_PER_COUNTED_VALUE, DIGITS);
    known.order = order;
    order->size = 0;
    const size_t width = batch->task->keys[0].width;
    return (width == 2 ? look_up16 : width == 4 ? look_up32 : look_up64)(batch, &known, batch->scratch);
}

/* Digit d of element i goes to digits[d * batch->count + i], the lowest first. */
static void split_codes(const row_batch *batch, alphabet *order) {
    const sort_key *key = &batch->task->keys[0];
    word words[ENCODED_CHUNK];
    for (size_t first = 0; first < batch->count; first += ENCODED_CHUNK) {
        const size_t count = smaller(batch->count - first, ENCODED_CHUNK);
        VARIANT(encode_stable)(key, batch->first + first, count, words);
        for (size_t digit = 0; digit < key->width; digit++) {
            uint8_t *digits = (uint8_t *)batch->scratch + digit * batch->count + first;
            for (size_t i = 0; i < count; i++)
                digits[i] = (uint8_t)(words[i] >> 8 * digit);
        }
    }
    order->size = DIGITS;
    for (size_t i = 0; i < DIGITS; i++)
        order->digits[i] = (uint8_t)i;
}

/* Sorts indices (with NULL, 0 and up) by their digits. An update of a counter must wait for the one before,
 * so each of several stretches of the row has counters of its own. The last also takes the remainder. */
ALWAYS_INLINE void distribute(const alphabet *order, const uint8_t *digits, const uint32_t *indices,
                              size_t length, uint32_t *restrict sorted) {
    const size_t stretch = length / STREAMS;
    uint32_t places[DIGITS][STREAMS];
    memset(places, 0, order->size * sizeof *places);
    for (size_t i = 0; i < stretch; i++) {
        UNROLLED for (size_t stream = 0; stream < STREAMS; stream++) {
            places[digits[stream * stretch + i]][stream]++;
        }
    }
    for (size_t i = STREAMS * stretch; i < length; i++)
        places[digits[i]][STREAMS - 1]++;
    uint32_t total = 0;
    for (size_t rank = 0; rank < order->size; rank++) {
        UNROLLED for (size_t stream = 0; stream < STREAMS; stream++) {
            const uint32_t count = places[order->digits[rank]][stream];
            places[order->digits[rank]][stream] = total;
            total += count;
        }
    }
    for (size_t i = 0; i < stretch; i++) {
        UNROLLED for (size_t stream = 0; stream < STREAMS; stream++) {
            const size_t from = stream * stretch + i;
            sorted[places[digits[from]][stream]++] = indices != NULL ? indices[from] : (uint32_t)from;
        }
    }
    for (size_t i = STREAMS * stretch; i < length; i++)
        sorted[places[digits[i]][STREAMS - 1]++] = indices != NULL ? indices[i] : (uint32_t)i;
}

/* With very few digits, counters would keep each other waiting. A pass of vectors for each digit is quicker.
 * It may write a vector past the end. */
static void collect_each(const alphabet *order, const uint8_t *digits, size_t length, word *sorted) {
    word indices[ENCODED_CHUNK], others[LANES];
    for (size_t rank = 0; rank < order->size; rank++) {
        const uint8_t digit = order->digits[rank];
        for (size_t first = 0; first < length; first += ENCODED_CHUNK) {
            const size_t count = smaller(length - first, ENCODED_CHUNK);
            for (size_t i = 0; i < count; i++)
                indices[i] = digits[first + i] == digit ? (word)(first + i) : LARGEST_WORD;
            for (size_t i = count; i % LANES != 0; i++)
                indices[i] = LARGEST_WORD;
            for (size_t i = 0; i < count; i += LANES) {
                free_space ends = {sorted, others + LANES};
                split_first(load(indices + i), LANES, broadcast(LARGEST_WORD - 1), &ends);
                sorted = ends.left;
            }
        }
    }
}

bool VARIANT(order_by_counting)(const row_batch *batch) {
    const size_t width = batch->task->keys[0].width;
    if (batch->count / (batch->end_row - batch->first_row) < SHORTEST_COUNTED_ROW)
        return false;
    alphabet order;
    const bool has_dictionary = width != 1 && look_up_digits(batch, &order);
    const bool has_two_digits = !has_dictionary && width != 1;
    /* Two digits pay only where narrow words cannot hold a code and an index, and no threads share the sort.
     */
    if (has_two_digits && (width != 2 || batch->longest <= UINT16_MAX + 1 || batch->threads != 1))
        return false;
    if (!has_dictionary)
        split_codes(batch, &order);
    uint8_t *digits = batch->scratch;
    uint32_t *sorted = batch->words;
    for (size_t row = batch->first_row; row < batch->end_row; row++) {
        const size_t length = row_length(&batch->task->job, row);
        uint32_t *by_first_digit = has_two_digits ? sorted + batch->count : sorted;
        if (order.size <= smaller(LANES / 2, MOST_COLLECTED_DIGITS))
            collect_each(&order, digits, length, (word *)sorted);
        else
            distribute(&order, digits, NULL, length, by_first_digit);
        if (has_two_digits) {
            const uint8_t *high_digits = digits + batch->count;
            for (size_t i = 0; i < length; i++)
                digits[i] = high_digits[by_first_digit[i]];
            distribute(&order, digits, by_first_digit, length, sorted);
        }
        digits += length;
        sorted += length;
    }
    return true;
}
