/* The steps that give each string of a key its rank. The first sorts the strings, and gives each one's
 * position and rank in that order. A sort by position then puts the ranks in the records' order.
 *
 * A short string of fixed length is a few 64-bit keys, which all ranks sort as any others. The root rank
 * sorts the rest alone: a task would take a pass for every 8 bytes, and only HDF5 can read variable lengths.
 */
#include <endian.h>

#include "records/destinations.h"
#include "records/sorter.h"
#include "target/record_steps.h"

enum { WORD = sizeof(uint64_t), MOST_WORDS = ROWSORT_MAX_KEYS };

typedef struct string_ranking {
    const sort_plan *plan;
    const string_key *strings;
    size_t word_count;
    array sorted_words, positions;
} string_ranking;

typedef struct ranker {
    const string_ranking *ranking;
    const char *added; /* the text of the places that --pad adds, or NULL */
    size_t added_size;
    item_sorter sorter;

    integer_writer writer;
    buffer previous;
    size_t previous_size;
    uint64_t rank;
} ranker;

static const char *find_text(const string_ranking *state, const char *value, size_t *size) {
    const selection *text = &state->strings->text;
    return string_load(text->type, text->has_inner_nuls, value + text->offset, size);
}

static status take_string(void *context, uint64_t element, const char *value) {
    ranker *state = context;
    size_t size;
    const char *text = find_text(state->ranking, value, &size);
    return sorter_add(&state->sorter, element, text, size);
}

/* As string_key describes it. */
static uint64_t stored_rank(const ranker *state, uint64_t rank, const char *text, size_t size) {
    const text_list *missing = &state->ranking->strings->gaps;
    for (size_t i = 0; i < missing->count; i++)
        if (strlen(missing->items[i]) == size && memcmp(missing->items[i], text, size) == 0)
            return UINT64_MAX;
    return rank * 2 + (state->added && state->added_size == size && memcmp(state->added, text, size) == 0);
}

static status note_rank(void *context, uint64_t position, const char *text, size_t size) {
    ranker *state = context;
    int order = memcmp(text, state->previous.data, min_u64(size, state->previous_size));
    order = order ? order : (size > state->previous_size) - (size < state->previous_size);
    if (order < 0) /* verify believes the ranks, so they are checked here */
        return fail(STATUS_FAILED, "the scratch data of %s did not read back in order",
                    state->ranking->strings->text.path);
    if (order > 0) {
        TRY(buffer_reserve(&state->previous, size));
        memcpy(state->previous.data, text, state->previous_size = size);
        state->rank++;
    }
    TRY(integer_write(&state->writer, position));
    return integer_write(&state->writer, stored_rank(state, state->rank, text, size));
}

static const char *find_padding(const sort_plan *plan, const location *place) {
    for (size_t c = 0; c < plan->column_count; c++)
        if (!plan->columns[c].internal && location_same(&plan->columns[c].data.place, place))
            return plan->columns[c].padding;
    const record_dataset *dataset = records_find(plan, place);
    return dataset ? dataset->padding : NULL;
}

static ranker ranker_for(const string_ranking *ranking) {
    ranker state = {.ranking = ranking};
    const string_key *strings = ranking->strings;
    /* Groups need no mark, and are sorted before the padding is known. */
    const char *padding =
        strings->is_of_groups ? NULL : find_padding(ranking->plan, &strings->text.data.place);
    state.added = padding ? find_text(ranking, padding, &state.added_size) : NULL;
    return state;
}

static status rank_strings(ranker *state) {
    TRY(buffer_reserve(&state->previous, 1));
    TRY(record_scan(state->ranking->plan, &state->ranking->strings->text.data, 1, take_string, state));
    TRY(sorter_drain(&state->sorter, note_rank, state));
    return integer_flush(&state->writer);
}

static status write_whole(const sort_plan *step, size_t target, const array *to) {
    ranker state = ranker_for(step->sources[target].context);
    state.sorter = (item_sorter){
        .by_bytes = true, .memory = state.ranking->plan->records->memory / 2, .folder = step->steps_folder};
    state.writer.to = to;
    const status outcome = rank_strings(&state);
    sorter_free(&state.sorter);
    buffer_free(&state.previous);
    return outcome;
}

static const target_kind ranked_strings = {.write_whole = write_whole};

/* Each string without its padding, then zeros, as words that order as their bytes do. */
static status compute_words(const array *self, const box *part, char *data, chunk_space *space) {
    SCOPED_BUFFER(stored);
    const string_ranking *ranking = self->compute_context;
    const array *strings = &ranking->strings->text.data;
    const box rows = {1, {part->start[0]}, {part->count[0]}};
    TRY(buffer_reserve(&stored, rows.count[0] * strings->element_size));
    TRY(array_read(strings, &rows, stored.data, space));
    for (uint64_t i = 0; i < rows.count[0]; i++) {
        uint64_t words[MOST_WORDS] = {0};
        size_t size;
        const char *text = find_text(ranking, stored.data + i * strings->element_size, &size);
        memcpy(words, text, size);
        for (uint64_t w = 0; w < part->count[1]; w++, data += WORD)
            memcpy(data, &(uint64_t){be64toh(words[part->start[1] + w])}, WORD);
    }
    return STATUS_OK;
}

static status read_words(const string_ranking *ranking, uint64_t first, uint64_t count, void *words) {
    return array_read(&ranking->sorted_words, &(box){2, {first}, {count, ranking->word_count}}, words, NULL);
}

/* Moves `place` back to the first string that has these words. */
static status find_first_equal(const string_ranking *ranking, const uint64_t *words, uint64_t *place) {
    for (uint64_t low = 0, middle = *place - 1; low < *place; middle = (low + *place) / 2) {
        uint64_t other[MOST_WORDS];
        TRY(read_words(ranking, middle, 1, other));
        if (memcmp(other, words, ranking->word_count * WORD) == 0)
            *place = middle;
        else
            low = middle + 1;
    }
    return STATUS_OK;
}

/* A string's rank is the place of the first that equals it, so any part can be computed alone. */
static status compute_ranked(const array *self, const box *part, char *data, chunk_space *space) {
    SCOPED_BUFFER(sorted);
    SCOPED_INTEGER_CACHE(positions, &((const string_ranking *)self->compute_context)->positions);
    const string_ranking *ranking = self->compute_context;
    const ranker state = ranker_for(ranking);
    const size_t count = ranking->word_count;
    (void)space;
    TRY(buffer_reserve(&sorted, part->count[0] * count * WORD));
    TRY(read_words(ranking, part->start[0], part->count[0], sorted.data));
    const uint64_t *words = (const uint64_t *)sorted.data;
    uint64_t pair[2] = {0};
    for (uint64_t i = 0, place = part->start[0]; i < part->count[0]; i++, place++, words += count) {
        if (i == 0 || memcmp(words - count, words, count * WORD) != 0) {
            uint64_t text[MOST_WORDS] = {0}, rank = place;
            size_t size = count * WORD;
            TRY(i == 0 ? find_first_equal(ranking, words, &rank) : STATUS_OK);
            for (size_t w = 0; w < count; w++)
                text[w] = htobe64(words[w]);
            while (size > 0 && !((const char *)text)[size - 1])
                size--;
            pair[1] = stored_rank(&state, rank, (const char *)text, size);
        }
        TRY(integer_cache_get(&positions, place, &pair[0]));
        data = mempcpy(data, pair + part->start[1], part->count[1] * WORD);
    }
    return STATUS_OK;
}

static status add_word_sort(sort_plan *plan, const char *name, string_ranking *ranking, array *ranked) {
    const string_key *strings = ranking->strings;
    const uint64_t length = plan->shape.count[0];
    plan_step *sort;
    array words;
    words = computed_numbers(strings->text.path, "uint64", &(box){2, {0}, {length, ranking->word_count}},
                             compute_words, ranking);
    TRY(step_add_table(plan, pool_format(plan->owner, "words-%s", name), length, NULL, &sort));
    TRY(step_add_key(sort, &words, &ranking->sorted_words));
    for (key *word = sort->plan.keys; sort->plan.key_count < ranking->word_count;
         word++, sort->plan.key_count++) {
        word[1] = word[0];
        word[1].value.offset += WORD;
    }
    TRY(step_indices(sort, &ranking->positions));
    *ranked = computed_numbers(strings->text.path, "int64", &strings->like.extent, compute_ranked, ranking);
    return STATUS_OK;
}

status string_ranking_add_steps(sort_plan *plan, const char *name, string_key *strings) {
    const selection *text = &strings->text;
    string_ranking *ranking = pool_alloc(plan->owner, 1, sizeof *ranking);
    TRY_ALLOC(ranking);
    TRY_ALLOC(name);
    *ranking = (string_ranking){plan, strings, .word_count = divide_up(text->type->size, WORD)};
    plan_step *sort, *restore;
    array ranked;
    /* The runs that an older release has stored hold its own numbers for the ranks. */
    if (ranking->word_count <= MOST_WORDS && text->data.extent.dims == 1 &&
        !type_is_variable(text->data.type) && !plan->spec.older) {
        TRY(add_word_sort(plan, name, ranking, &ranked));
    } else {
        TRY(step_add_table(plan, pool_format(plan->owner, "strings-%s", name), 0, NULL, &sort));
        TRY(step_add_result(sort, &strings->like,
                            (target_source){.kind = &ranked_strings, .timing = AT_LAYOUT, .context = ranking},
                            &ranked));
    }
    TRY(step_add_table(plan, pool_format(plan->owner, "string-ranks-%s", name), plan->shape.count[0], NULL,
                       &restore));
    return step_add_key(restore, &ranked, &strings->ranks);
}

status string_keys_add_steps(sort_plan *plan) {
    record_plan *records = plan->records;
    for (size_t s = 0; records && s < records->string_count; s++)
        TRY(string_ranking_add_steps(plan, pool_format(plan->owner, "%zu", records->strings[s].key),
                                     &records->strings[s]));
    return STATUS_OK;
}
