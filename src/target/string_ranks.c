/* The steps that give each string of a key its rank. The root rank sorts the strings, and notes each one's
 * position and rank in that order. A sort by position then puts the ranks in the records' order. */
#include "records/destinations.h"
#include "records/sorter.h"
#include "target/record_steps.h"

typedef struct string_ranking {
    const sort_plan *plan;
    const string_key *strings;
} string_ranking;

typedef struct ranker {
    const selection *text;
    const text_list *missing;
    size_t size; /* of a string of fixed length, else 0 */
    H5T_str_t padding;
    const char *added; /* the text of the places that --pad adds, or NULL */
    size_t added_size;
    item_sorter sorter;

    integer_writer writer;
    buffer previous;
    size_t previous_size;
    uint64_t rank;
} ranker;

static const char *find_text(const ranker *state, const char *value, size_t *size) {
    const char *text = value + state->text->offset;
    size_t length = state->size;
    if (state->size == 0) {
        memcpy((void *)&text, text, sizeof(char *));
        text = text ? text : "";
        length = strlen(text);
    } else if (state->padding == H5T_STR_NULLTERM) {
        length = strnlen(text, length);
    }
    const char pad = state->padding == H5T_STR_SPACEPAD ? ' ' : 0;
    while (state->size > 0 && length > 0 && (text[length - 1] == pad || !text[length - 1]))
        length--;
    *size = length;
    return text;
}

static status take_string(void *context, uint64_t element, const char *value) {
    ranker *state = context;
    size_t size;
    const char *text = find_text(state, value, &size);
    return sorter_add(&state->sorter, element, text, size);
}

static status note_rank(void *context, uint64_t position, const char *text, size_t size) {
    ranker *state = context;
    int order = memcmp(text, state->previous.data, min_u64(size, state->previous_size));
    order = order ? order : (size > state->previous_size) - (size < state->previous_size);
    if (order < 0) /* verify believes the ranks, so they are checked here */
        return fail(STATUS_FAILED, "the scratch data of %s did not read back in order", state->text->path);
    if (order > 0) {
        TRY(buffer_reserve(&state->previous, size));
        memcpy(state->previous.data, text, state->previous_size = size);
        state->rank++;
    }
    bool is_gap = false;
    for (size_t i = 0; i < state->missing->count; i++)
        is_gap |=
            strlen(state->missing->items[i]) == size && memcmp(state->missing->items[i], text, size) == 0;
    const bool is_added = state->added && state->added_size == size && memcmp(state->added, text, size) == 0;
    TRY(integer_write(&state->writer, position));
    return integer_write(&state->writer, is_gap ? UINT64_MAX : state->rank * 2 + is_added);
}

static const char *find_padding(const sort_plan *plan, const location *place) {
    for (size_t c = 0; c < plan->column_count; c++)
        if (!plan->columns[c].internal && location_same(&plan->columns[c].data.place, place))
            return plan->columns[c].padding;
    const record_dataset *dataset = records_find(plan, place);
    return dataset ? dataset->padding : NULL;
}

static status rank_strings(const sort_plan *plan, ranker *state) {
    {
        H5_LOCKED;
        const hid_t type = state->text->type;
        state->size = H5Tis_variable_str(type) > 0 ? 0 : H5Tget_size(type);
        state->padding = state->text->has_inner_nuls ? H5T_STR_NULLPAD : H5Tget_strpad(type);
    }
    const char *padding = find_padding(plan, &state->text->data.place);
    state->added = padding ? find_text(state, padding, &state->added_size) : NULL;
    TRY(buffer_reserve(&state->previous, 1));
    TRY(record_scan(plan, &state->text->data, 1, take_string, state));
    TRY(sorter_drain(&state->sorter, note_rank, state));
    return integer_flush(&state->writer);
}

static status write_whole(const sort_plan *step, size_t target, const array *to) {
    const string_ranking *ranking = step->sources[target].context;
    const sort_plan *plan = ranking->plan;
    ranker state = {
        .text = &ranking->strings->text,
        .missing = &ranking->strings->gaps,
        .sorter = {.by_bytes = true, .memory = plan->records->memory / 2, .folder = step->steps_folder},
        .writer.to = to};
    const status outcome = rank_strings(plan, &state);
    sorter_free(&state.sorter);
    buffer_free(&state.previous);
    return outcome;
}

static const target_kind ranked_strings = {.write_whole = write_whole};

status string_ranks_add_steps(sort_plan *plan, string_key *strings) {
    const array *like = &plan->columns[plan->keys[strings->key].column].data;
    string_ranking *ranking = pool_alloc(plan->owner, 1, sizeof *ranking);
    TRY_ALLOC(ranking);
    *ranking = (string_ranking){plan, strings};
    plan_step *sort, *restore;
    array ranked;
    TRY(step_add_table(plan, pool_format(plan->owner, "strings-%zu", strings->key), 0, NULL, &sort));
    TRY(step_add_result(sort, like,
                        (target_source){.kind = &ranked_strings, .timing = AT_LAYOUT, .context = ranking},
                        &ranked));
    TRY(step_add(plan, pool_format(plan->owner, "string-ranks-%zu", strings->key), &restore));
    return step_add_key(restore, &ranked, &strings->ranks);
}
