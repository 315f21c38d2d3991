/* The steps that give each string of a key its rank. The strings become cells of up to 8 words, which are
 * sorted as that many keys. That gives each one's position and rank in that order, and a sort by position
 * then puts the ranks in the records' order.
 *
 * If some strings need several cells, the cells are ranked instead. Each string is replaced by the ranks of
 * its cells, which order as it does and are an eighth as long, and those strings are ranked in turn. With
 * cells of 2 letters, "abab", "abc" and "b" have the cells ab ab, ab c and b, and become 1 1, 1 3 and 2. */
#include <endian.h>

#include "records/destinations.h"
#include "target/cells.h"
#include "target/record_steps.h"

/* A string's label. */
enum { IS_ADDED = 1, IS_GAP = 2 };

enum { CELLS_AT_ONCE = 1 << 12 };

typedef struct cell_ranks {
    array sorted;
    row_lengths changes; /* 1 for each sorted cell that differs from the one before, or at first from zeros */
    bool are_final;      /* each cell is a whole string */
} cell_ranks;

/* One round. */
typedef struct string_ranking {
    sort_plan *plan;
    const string_key *strings;
    cell_ranks *final;
    item_cells source;
    array earlier_ranks; /* of the cells of the round before, in their own order */
} string_ranking;

static const char *find_text(const string_ranking *ranking, const char *value, size_t *size) {
    const selection *text = &ranking->strings->text;
    return string_load(text->type, text->has_inner_nuls, value + text->offset, size);
}

/* The element that --pad adds, or NULL. Groups need no mark, and are sorted before it is known. */
static const char *find_padding(const string_ranking *ranking) {
    const sort_plan *plan = ranking->plan;
    const location *place = &ranking->strings->text.data.place;
    if (ranking->strings->is_of_groups)
        return NULL;
    for (size_t c = 0; c < plan->column_count; c++)
        if (!plan->columns[c].internal && location_same(&plan->columns[c].data.place, place))
            return plan->columns[c].padding;
    const record_dataset *dataset = records_find(plan, place);
    return dataset ? dataset->padding : NULL;
}

static uint64_t label_of(const string_ranking *ranking, const char *padding, const char *text, size_t size) {
    const text_list *missing = &ranking->strings->gaps;
    for (size_t i = 0; i < missing->count; i++)
        if (strlen(missing->items[i]) == size && memcmp(missing->items[i], text, size) == 0)
            return IS_GAP;
    size_t added_size;
    const char *added = padding ? find_text(ranking, padding, &added_size) : NULL;
    return added && added_size == size && memcmp(added, text, size) == 0 ? IS_ADDED : 0;
}

/* Short strings of a fixed length need no list: any thread makes their cells. */
static status compute_cells(const array *self, const box *part, char *data, chunk_space *space) {
    SCOPED_BUFFER(stored);
    const string_ranking *ranking = self->compute_context;
    const array *strings = &ranking->strings->text.data;
    const char *padding = find_padding(ranking);
    const box rows = {1, {part->start[0]}, {part->count[0]}};
    TRY(buffer_reserve(&stored, rows.count[0] * strings->element_size));
    TRY(array_read(strings, &rows, stored.data, space));
    for (uint64_t i = 0; i < rows.count[0]; i++) {
        size_t size;
        const char *text = find_text(ranking, stored.data + i * strings->element_size, &size);
        uint64_t cell[1 + MOST_KEY_WORDS] = {(rows.start[0] + i) << LABEL_BITS |
                                             label_of(ranking, padding, text, size)};
        memcpy(cell + 1, text, size);
        data = mempcpy(data, cell + part->start[1], part->count[1] * CELL_WORD);
    }
    return STATUS_OK;
}

typedef struct string_lister {
    item_cells *cells;
    const char *padding;
} string_lister;

static status list_string(void *context, uint64_t element, const char *value) {
    (void)element;
    const string_lister *lister = context;
    const string_ranking *ranking = lister->cells->context;
    size_t size;
    const char *text = find_text(ranking, value, &size);
    return cells_add_item(lister->cells, label_of(ranking, lister->padding, text, size), text, size);
}

static status list_strings(item_cells *cells) {
    const string_ranking *ranking = cells->context;
    return record_scan(ranking->plan, &ranking->strings->text.data, 1, list_string,
                       &(string_lister){cells, find_padding(ranking)});
}

static status list_ranks(item_cells *cells) {
    const array *ranks = &((const string_ranking *)cells->context)->earlier_ranks;
    SCOPED_INTEGER_CACHE(pairs, ranks);
    SCOPED_BUFFER(text);
    for (uint64_t c = 0, size = 0, value; c < ranks->extent.count[0]; c++) {
        TRY(integer_cache_get(&pairs, 2 * c + 1, &value));
        if (size + CELL_WORD > text.capacity)
            TRY(buffer_reserve(&text, 2 * size + CELL_WORD));
        memcpy(text.data + size, &(uint64_t){htobe64(value >> LABEL_BITS)}, CELL_WORD);
        size += CELL_WORD;
        if (value & LAST_CELL) {
            TRY(cells_add_item(cells, value % LAST_CELL, text.data, size));
            size = 0;
        }
    }
    return STATUS_OK;
}

/* Gives the cell before `first`, or zeros, and then the cells from there on. */
static status read_sorted(const array *sorted, uint64_t first, uint64_t count, buffer *cells) {
    const uint64_t words = sorted->extent.count[1], before = first > 0;
    TRY(buffer_reserve(cells, (count + 1) * words * CELL_WORD));
    memset(cells->data, 0, words * CELL_WORD);
    return array_read(sorted, &(box){2, {first - before}, {count + before, words}},
                      cells->data + !before * words * CELL_WORD, NULL);
}

static bool differs_from_last(const uint64_t *cell, uint64_t words) {
    return memcmp(cell + 1 - words, cell + 1, (words - 1) * CELL_WORD) != 0;
}

static status read_changes(const void *context, uint64_t first, uint64_t count, int64_t *changes,
                           offsets_reader *reader) {
    const array *sorted = context;
    const uint64_t words = sorted->extent.count[1];
    TRY(read_sorted(sorted, first, count, &reader->stored));
    for (uint64_t i = 0; i < count; i++)
        changes[i] = differs_from_last((const uint64_t *)reader->stored.data + (i + 1) * words, words);
    return STATUS_OK;
}

/* Each sorted cell's position, and its rank with its label. A final rank is as string_key describes it. */
static status compute_ranked(const array *self, const box *part, char *data, chunk_space *space) {
    SCOPED_BUFFER(sorted);
    const cell_ranks *ranks = self->compute_context;
    const uint64_t first = part->start[0], words = ranks->sorted.extent.count[1];
    const array sums = {.place = self->place, .compute_context = &ranks->changes};
    uint64_t rank;
    TRY(marks_compute_bounds(&sums, &(box){1, {first}, {1}}, (char *)&rank, space));
    for (uint64_t i = 0; i < part->count[0]; i++) {
        if (i % CELLS_AT_ONCE == 0)
            TRY(read_sorted(&ranks->sorted, first + i, min_u64(CELLS_AT_ONCE, part->count[0] - i), &sorted));
        const uint64_t *cell = (const uint64_t *)sorted.data + (i % CELLS_AT_ONCE + 1) * words;
        const uint64_t label = cell[0] % (1U << LABEL_BITS);
        rank += differs_from_last(cell, words);
        const uint64_t final = label & IS_GAP ? UINT64_MAX : rank * 2 + (label & IS_ADDED);
        const uint64_t pair[] = {cell[0] >> LABEL_BITS,
                                 ranks->are_final ? final : rank << LABEL_BITS | label};
        data = mempcpy(data, pair + part->start[1], part->count[1] * CELL_WORD);
    }
    return STATUS_OK;
}

/* Adds the two steps that follow the sort of the cells, and gives the first. */
static status add_rank_steps(sort_plan *parent, const char *name, const char *path, uint64_t count,
                             cell_ranks *ranks, plan_step **ranking, array *restored) {
    array *view = pool_alloc(parent->owner, 1, sizeof *view), ranked;
    plan_step *restore;
    TRY_ALLOC(view);
    TRY_ALLOC(name);
    *view = computed_numbers(path, "int64", &(box){2, {0}, {count, 2}}, compute_ranked, ranks);
    ranks->changes = (row_lengths){read_changes, &ranks->sorted, count, CELLS_AT_ONCE, .limit = count};
    TRY(step_add_table(parent, pool_format(parent->owner, "strings-%s", name), 0, NULL, ranking));
    TRY(step_add_result(*ranking, view,
                        (target_source){.kind = &record_targets, .timing = COPIED, .from = view}, &ranked));
    (*ranking)->results[0]->lengths = &ranks->changes;
    TRY(step_add_table(parent, pool_format(parent->owner, "string-ranks-%s", name), count, NULL, &restore));
    return step_add_key(restore, &ranked, restored);
}

static status add_cell_sort(plan_step *user, const array *cells, array *sorted) {
    plan_step *sort;
    TRY(step_add_table(&user->plan, pool_format(user->plan.owner, "%zu-sorted", user->plan.step_count),
                       cells->extent.count[0], NULL, &sort));
    TRY(step_add_key(sort, cells, sorted));
    key *words = sort->plan.keys;
    words->value.format.big_endian = true;
    sort->plan.key_count = cells->extent.count[1] - 1;
    for (size_t w = sort->plan.key_count; w-- > 0;) {
        words[w] = words[0];
        words[w].value.offset = (w + 1) * CELL_WORD;
    }
    array for_verify;
    return step_indices(sort, &for_verify);
}

static status rank_cells(item_cells *cells, plan_step *user) {
    const string_ranking *ranking = cells->context;
    const uint64_t count = cells->cells.extent.count[0];
    if (count == cells->item_count)
        return add_cell_sort(user, &cells->cells, &ranking->final->sorted);
    pool *owner = user->plan.owner;
    cell_ranks *ranks = pool_alloc(owner, 1, sizeof *ranks);
    string_ranking *next = pool_alloc(owner, 1, sizeof *next);
    plan_step *step;
    TRY_ALLOC(ranks);
    TRY_ALLOC(next);
    *next = (string_ranking){
        ranking->plan, ranking->strings, ranking->final,
        .source = {ranking->plan, true, list_ranks, rank_cells, next, .likely_items = cells->item_count}};
    TRY(add_cell_sort(user, &cells->cells, &ranks->sorted));
    TRY(add_rank_steps(&user->plan, cells->name, ranking->strings->text.path, count, ranks, &step,
                       &next->earlier_ranks));
    return cells_add_steps(&next->source, user);
}

status string_ranking_add_steps(sort_plan *plan, const char *name, string_key *strings) {
    const selection *text = &strings->text;
    const uint64_t count = plan->shape.count[0], words = divide_up(text->type->size, CELL_WORD);
    string_ranking *ranking = pool_alloc(plan->owner, 1, sizeof *ranking);
    cell_ranks *final = pool_alloc(plan->owner, 1, sizeof *final);
    plan_step *user;
    TRY_ALLOC(ranking);
    TRY_ALLOC(final);
    final->are_final = true;
    *ranking =
        (string_ranking){plan, strings, final,
                         .source = {plan, true, list_strings, rank_cells, ranking, .likely_items = count}};
    TRY(add_rank_steps(plan, name, text->path, count, final, &user, &strings->ranks));
    if (words > MOST_KEY_WORDS || text->data.extent.dims != 1 || type_is_variable(text->data.type))
        return cells_add_steps(&ranking->source, user);
    array cells =
        computed_numbers(text->path, "uint64", &(box){2, {0}, {count, 1 + words}}, compute_cells, ranking);
    return add_cell_sort(user, &cells, &final->sorted);
}

status string_keys_add_steps(sort_plan *plan) {
    record_plan *records = plan->records;
    for (size_t s = 0; records && s < records->string_count; s++)
        TRY(string_ranking_add_steps(plan, pool_format(plan->owner, "%zu", records->strings[s].key),
                                     &records->strings[s]));
    return STATUS_OK;
}
