/* Proves a group of whole rows right without moving about in them: each is in order, and the records' hashes
 * have the same sum in the input and the output.
 *
 * A record's hash includes a tag, which says where it must be. For most that is just its row. Among equal
 * keys it is the record's very place, which the input's records get by counting along their run. If there are
 * indices, the tag is the record's place in the input instead, and they must rise among equal keys. */
#include "verify/rows/sorted.h"

enum { BLOCK = 256 };
#define LEFT_OUT UINT32_MAX /* the tag of what --top cuts, and of padding */

typedef struct tagger {
    whole_row row; /* its `sources` are the input's tags */
    uint32_t *out_tags;
    size_t indices;
    bool counts_ties, counts_gaps;
} tagger;

/* A run of equal keys, in a hash table. If two keys are taken for one, the sums differ and nothing is proved.
 */
typedef struct counted_run {
    uint32_t fingerprint;
    uint32_t next_tag; /* 0 for an empty entry */
} counted_run;

static uint32_t row_tag(const whole_row *row) {
    return (uint32_t)(2 * row->out);
}

static uint32_t place_tag(const whole_row *row, uint64_t place) {
    return (uint32_t)(2 * (row->out + place) + 1);
}

static void fill(uint32_t *tags, uint64_t count, uint32_t tag) {
    for (uint64_t i = 0; i < count; i++)
        tags[i] = tag;
}

static inline bool equals_next(const whole_row *row, uint64_t place, size_t width) {
    return codes_compare(row->codes + place * width, row->codes + (place + 1) * width, width) == 0;
}

/* Gives the output its tags, and lists the first places of the runs that are counted. Ties come at random, so
 * the loops here and below avoid branches. */
static inline __attribute__((always_inline)) uint64_t tag_output(const tagger *state, size_t width,
                                                                 uint32_t *firsts) {
    const whole_row *row = &state->row;
    const uint32_t plain = row_tag(row);
    uint32_t *tags = state->out_tags;
    uint64_t runs = 0, end = row->kept;
    if (row->kept < row->length || (state->counts_gaps && row->codes[(end - 1) * width] == GAP_CODE)) {
        do {
            end--;
            tags[end] = place_tag(row, end);
        } while (end > 0 && equals_next(row, end - 1, width));
        firsts[runs++] = (uint32_t)end;
    }
    if (!state->counts_ties || end == 0) {
        fill(tags, end, plain);
        return runs;
    }
    uint32_t in_run = 0;
    for (uint64_t place = 0; place + 1 < end; place++) {
        const uint32_t goes_on = equals_next(row, place, width);
        tags[place] = plain + ((uint32_t)(2 * place + 1) & -(in_run | goes_on));
        firsts[runs] = (uint32_t)place;
        runs += goes_on & ~in_run;
        in_run = goes_on;
    }
    tags[end - 1] = in_run ? place_tag(row, end - 1) : plain;
    return runs;
}

typedef struct run_table {
    counted_run *entries;
    uint64_t size;
} run_table;

static inline uint64_t hash_code(const run_table *table, const uint64_t *code, size_t width) {
    uint64_t hash = 0;
    for (size_t w = 0; w < width; w++)
        hash = mix(hash + code[w]);
    __builtin_prefetch(&table->entries[(hash >> 32) * table->size >> 32]);
    return hash;
}

static inline counted_run *find_entry(const run_table *table, uint64_t hash) {
    uint64_t slot = (hash >> 32) * table->size >> 32;
    while ((uint64_t)table->entries[slot].next_tag * (table->entries[slot].fingerprint ^ (uint32_t)hash) != 0)
        slot = slot + 1 < table->size ? slot + 1 : 0;
    return &table->entries[slot];
}

static inline __attribute__((always_inline)) status tag_input(const whole_row *row, uint64_t runs,
                                                              size_t width) {
    /* At least half of it stays empty, and a small one can afford to be far sparser. */
    run_table table = {.size = max_u64(min_u64(16 * runs, 2048), min_u64(4 * runs, row->kept + 2))};
    TRY(buffer_reserve(&row->buffers->table, table.size * sizeof *table.entries));
    table.entries = memset(row->buffers->table.data, 0, table.size * sizeof *table.entries);
    uint64_t codes[BLOCK * WIDEST_CODE], hashes[BLOCK];
    for (uint64_t done = 0; done < runs; done += BLOCK) {
        const uint32_t *firsts = row->sources + done;
        const uint64_t count = min_u64(BLOCK, runs - done);
        for (uint64_t i = 0; i < count; i++)
            hashes[i] = hash_code(&table, row->codes + firsts[i] * width, width);
        for (uint64_t i = 0; i < count; i++)
            *find_entry(&table, hashes[i]) = (counted_run){(uint32_t)hashes[i], place_tag(row, firsts[i])};
    }
    const uint64_t *last = row->codes + (row->kept - 1) * width;
    const uint32_t plain = row_tag(row), end_tag = place_tag(row, row->kept);
    for (uint64_t done = 0; done < row->length; done += BLOCK) {
        uint32_t *tags = row->sources + done;
        const uint64_t count = min_u64(BLOCK, row->length - done);
        codes_load(&row->check->in_keys, row->buffers->items, row->in + done, count, codes);
        for (uint64_t i = 0; i < count; i++)
            hashes[i] = hash_code(&table, codes + i * width, width);
        for (uint64_t i = 0; i < count; i++) {
            counted_run *run = find_entry(&table, hashes[i]);
            const uint32_t tag = run->next_tag, counted = tag % 2;
            tags[i] = tag | (plain & (counted - 1));
            run->next_tag = tag + 2 * counted;
        }
        for (uint64_t i = 0; row->kept < row->length && i < count; i++)
            tags[i] |=
                -(uint32_t)((tags[i] >= end_tag) | (codes_compare(codes + i * width, last, width) > 0));
    }
    return STATUS_OK;
}

static inline __attribute__((always_inline)) bool tag_by_indices(const tagger *state, size_t width) {
    const whole_row *row = &state->row;
    const number_format *format = &row->check->index_format;
    uint64_t indices[BLOCK], before = 0;
    bool rise = true;
    for (uint64_t place = 0; place < row->kept; place++) {
        if (place % BLOCK == 0)
            integers_load(format, row->buffers->items[state->indices] + (row->out + place) * format->size,
                          format->size, min_u64(BLOCK, row->kept - place), indices);
        const uint64_t index = indices[place % BLOCK];
        rise &=
            (index < row->length) & ((place == 0 || !equals_next(row, place - 1, width)) | (before < index));
        state->out_tags[place] = (uint32_t)(row->in + index);
        before = index;
    }
    for (uint64_t source = 0; source < row->length; source++)
        row->sources[source] = row->sources[source] == LEFT_OUT ? LEFT_OUT : (uint32_t)(row->in + source);
    return rise;
}

static inline __attribute__((always_inline)) status tag_row(const tagger *state, size_t width,
                                                            bool *in_order) {
    const whole_row *row = &state->row;
    *in_order = codes_find_descent(row->codes, row->kept, width) == row->kept;
    if (!*in_order || row->kept == 0)
        return STATUS_OK;
    const uint64_t runs = tag_output(state, width, row->sources);
    if (runs > 0)
        TRY(tag_input(row, runs, width));
    else
        fill(row->sources, row->length, row_tag(row));
    *in_order = !state->indices || tag_by_indices(state, width);
    return STATUS_OK;
}

static uint64_t sum_hashes(const verifier *check, char *const *items, bool in_output, const uint32_t *tags,
                           uint64_t places) {
    uint64_t hashes[BLOCK], sum = 0;
    for (uint64_t first = 0; first < places; first += BLOCK, tags += BLOCK) {
        const uint64_t count = min_u64(BLOCK, places - first);
        for (uint64_t i = 0; i < count; i++)
            hashes[i] = (uint64_t)tags[i] * 0xd6e8feb9U; /* a record's items are mixed into it next */
        for (size_t a = check->plan->column_count; a < check->array_count; a++)
            if (source_of_array(check, a)->is_column)
                hash_array(check, a, in_output, items, first, count, hashes);
        for (uint64_t i = 0; i < count; i++)
            sum += hashes[i] & -(uint64_t)(tags[i] != LEFT_OUT);
    }
    return sum;
}

status prove_by_sums(const verifier *check, const row_group *group, bool *proved) {
    check_buffers *buffers = group->buffers;
    const size_t width = check->out_keys.width;
    const bool lone = sorts_lone_key(check);
    TRY(buffer_reserve(&buffers->spare, group->out_places * sizeof(uint32_t)));
    tagger state = {{.check = check, .buffers = buffers}, .indices = array_of_indices(check)};
    state.counts_ties = !state.indices && !lone && ties_may_differ(check);
    state.counts_gaps = lone && check->in_keys.keys[0].has_gaps;
    whole_row *row = &state.row;
    *proved = true;
    for (uint64_t r = 0; *proved && r < group->count; r++) {
        row->length = group->lengths[r];
        row->kept = row_kept(check->plan, row->length);
        row->codes = (const uint64_t *)buffers->codes.data + row->out * width;
        row->sources = (uint32_t *)buffers->sources.data + row->in;
        state.out_tags = (uint32_t *)buffers->spare.data + row->out;
        const uint64_t places = row_places(check, row->length);
        fill(state.out_tags + row->kept, places - row->kept, LEFT_OUT);
        TRY(width == 1 ? tag_row(&state, 1, proved) : tag_row(&state, width, proved));
        row->in += row->length;
        row->out += places;
    }
    *proved =
        *proved &&
        sum_hashes(check, buffers->items, false, (const uint32_t *)buffers->sources.data, group->in_places) ==
            sum_hashes(check, buffers->items, true, (const uint32_t *)buffers->spare.data, group->out_places);
    return STATUS_OK;
}
