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
    array earlier_ranks; /* of the cells of the round before, in their own order */

    /* Strings of variable length are listed. */
    item_cells source;
    /* Those of a fixed length all get this many cells, which any thread can make. */
    uint64_t pieces, earlier_pieces;
    row_lengths lengths;
    array longest;
    plan_step *user;
} string_ranking;

/* The string may be one of several in an item. */
static uint64_t item_elements(const array *strings) {
    return product(strings->extent.count, 1, strings->extent.dims);
}

/* Of the element that holds it. */
static const char *find_text(const string_ranking *ranking, const char *element, size_t *size) {
    const selection *text = &ranking->strings->text;
    return string_load(text->type, text->has_inner_nuls, element + text->offset % text->data.element_size,
                       size);
}

static uint64_t element_in_item(const string_ranking *ranking) {
    return ranking->strings->text.offset / ranking->strings->text.data.element_size;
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

/* Gives the stored items, or for each the pairs of its earlier cells. */
static status read_fixed(const string_ranking *ranking, uint64_t first, uint64_t count, size_t *stride,
                         buffer *stored, chunk_space *space) {
    const array *strings = &ranking->strings->text.data;
    const uint64_t earlier = ranking->earlier_pieces;
    const box items = box_complete(&(box){1, {first}, {count}}, &strings->extent);
    *stride = earlier ? earlier * 2 * CELL_WORD : item_elements(strings) * strings->element_size;
    TRY(buffer_reserve(stored, count * *stride));
    return earlier ? array_read(&ranking->earlier_ranks, &(box){2, {first * earlier}, {count * earlier, 2}},
                                stored->data, space)
                   : array_read(strings, &items, stored->data, space);
}

static const char *find_in_item(const string_ranking *ranking, const char *item, size_t *size) {
    return find_text(ranking, item + element_in_item(ranking) * ranking->strings->text.data.element_size,
                     size);
}

/* Whole chunks of about a megabyte. */
static uint64_t fixed_block(const string_ranking *ranking) {
    const array *strings = &ranking->strings->text.data;
    return round_up(divide_up(1 << 20, item_elements(strings) * strings->element_size),
                    max_u64(1, strings->chunk[0]));
}

/* Gives this round's string and its label. The ranks of earlier cells are packed in place. */
static const char *take_fixed(const string_ranking *ranking, const char *padding, char *stored, size_t *size,
                              uint64_t *label) {
    if (!ranking->earlier_pieces) {
        const char *text = find_in_item(ranking, stored, size);
        *label = label_of(ranking, padding, text, *size);
        return text;
    }
    uint64_t *pairs = (uint64_t *)stored;
    *label = pairs[1] % LAST_CELL;
    *size = ranking->earlier_pieces * CELL_WORD;
    for (uint64_t w = 0; w < ranking->earlier_pieces; w++)
        pairs[w] = htobe64(pairs[2 * w + 1] >> LABEL_BITS);
    return stored;
}

static status compute_cells(const array *self, const box *part, char *data, chunk_space *space) {
    SCOPED_BUFFER(stored);
    const string_ranking *ranking = self->compute_context;
    const char *padding = find_padding(ranking);
    const uint64_t pieces = ranking->pieces, width = (self->extent.count[1] - 1) * CELL_WORD;
    const uint64_t end = part->start[0] + part->count[0];
    size_t stride = 0, size;
    for (uint64_t c = part->start[0], first = 0, last = 0, label; c < end;) {
        const uint64_t string = c / pieces;
        if (string >= last) {
            first = string;
            last = min_u64(round_up(first + 1, fixed_block(ranking)), divide_up(end, pieces));
            TRY(read_fixed(ranking, first, last - first, &stride, &stored, space));
        }
        const char *text =
            take_fixed(ranking, padding, stored.data + (string - first) * stride, &size, &label);
        for (; c < min_u64(end, (string + 1) * pieces); c++) {
            uint64_t cell[1 + MOST_KEY_WORDS] = {c << LABEL_BITS | label};
            const size_t skipped = min_u64(size, (c - string * pieces) * width);
            memcpy(cell + 1, text + skipped, min_u64(size - skipped, width));
            data = mempcpy(data, cell + part->start[1], part->count[1] * CELL_WORD);
        }
    }
    return STATUS_OK;
}

static status read_lengths(const void *context, uint64_t first, uint64_t count, int64_t *lengths,
                           offsets_reader *reader) {
    size_t stride, size;
    TRY(read_fixed(context, first, count, &stride, &reader->stored, &reader->chunks));
    for (uint64_t i = 0; i < count; i++) {
        find_in_item(context, reader->stored.data + i * stride, &size);
        lengths[i] = (int64_t)size;
    }
    return STATUS_OK;
}

static status compute_longest(const array *self, const box *part, char *data, chunk_space *space) {
    (void)part, (void)space;
    memcpy(data, &((const row_lengths *)self->compute_context)->marks.longest, sizeof(uint64_t));
    return STATUS_OK;
}

typedef struct string_lister {
    item_cells *cells;
    const char *padding;
} string_lister;

static status list_string(void *context, uint64_t element, const char *value) {
    const string_lister *lister = context;
    const string_ranking *ranking = lister->cells->context;
    if (element % item_elements(&ranking->strings->text.data) != element_in_item(ranking))
        return STATUS_OK;
    size_t size;
    const char *text = find_text(ranking, value, &size);
    return cells_add_item(lister->cells, label_of(ranking, lister->padding, text, size), text, size);
}

static status list_strings(item_cells *cells, size_t section, const rank_group *ranks) {
    (void)section;
    const string_ranking *ranking = cells->context;
    const array *strings = &ranking->strings->text.data;
    return record_scan(ranking->plan, strings, item_elements(strings),
                       element_share(strings, (uint64_t)ranks->rank, (uint64_t)ranks->size), list_string,
                       &(string_lister){cells, find_padding(ranking)});
}

/* Moves a cell's number on to the next one that begins a string. */
static status reach_string(integer_cache *pairs, uint64_t *cell) {
    for (uint64_t before; *cell > 0; ++*cell) {
        TRY(integer_cache_get(pairs, 2 * *cell - 1, &before));
        if (before & LAST_CELL)
            break;
    }
    return STATUS_OK;
}

static status list_ranks(item_cells *cells, size_t section, const rank_group *ranks) {
    (void)section;
    const array *earlier = &((const string_ranking *)cells->context)->earlier_ranks;
    SCOPED_INTEGER_CACHE(pairs, earlier);
    SCOPED_BUFFER(text);
    const element_range share = element_share(earlier, (uint64_t)ranks->rank, (uint64_t)ranks->size);
    uint64_t first = share.first / 2, end = share.end / 2;
    TRY(reach_string(&pairs, &first));
    TRY(reach_string(&pairs, &end));
    for (uint64_t c = first, size = 0, value; c < end; c++) {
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

/* Sorts a round's cells. Unless they are whole strings, it also ranks them, for a next round. */
static status add_round(const string_ranking *ranking, plan_step *user, const array *cells,
                        string_ranking **next) {
    const uint64_t count = cells->extent.count[0];
    *next = NULL;
    if (count == ranking->final->changes.count)
        return add_cell_sort(user, cells, &ranking->final->sorted);
    pool *owner = user->plan.owner;
    cell_ranks *ranks = pool_alloc(owner, 1, sizeof *ranks);
    plan_step *step;
    TRY_ALLOC(ranks);
    TRY_ALLOC(*next = pool_alloc(owner, 1, sizeof **next));
    **next =
        (string_ranking){ranking->plan, ranking->strings, ranking->final, .earlier_pieces = ranking->pieces};
    TRY(add_cell_sort(user, cells, &ranks->sorted));
    return add_rank_steps(&user->plan, pool_format(owner, "%zu", user->plan.step_count),
                          ranking->strings->text.path, count, ranks, &step, &(*next)->earlier_ranks);
}

static status rank_listed(item_cells *cells, plan_step *user) {
    string_ranking *next;
    TRY(add_round(cells->context, user, &cells->cells, &next));
    if (!next)
        return STATUS_OK;
    next->source =
        (item_cells){cells->plan, true, list_ranks, rank_listed, next, 1, .likely_items = cells->sizes.items};
    return cells_add_steps(&next->source, user);
}

static uint64_t largest_read(const string_ranking *ranking) {
    const array *strings = &ranking->strings->text.data;
    const uint64_t items = min_u64(strings->chunk[0], strings->extent.count[0]);
    return max_u64(strings->source_chunk_bytes, items * item_elements(strings) * strings->element_size);
}

static status rank_fixed(string_ranking *ranking, plan_step *user, uint64_t words) {
    for (; ranking; words = ranking ? ranking->earlier_pieces : 0) {
        ranking->pieces = divide_up(words, MOST_KEY_WORDS);
        const box shape = {
            2, {0}, {ranking->final->changes.count * ranking->pieces, 1 + divide_up(words, ranking->pieces)}};
        array cells = computed_numbers(ranking->strings->text.path, "uint64", &shape, compute_cells, ranking);
        cells.source_chunk_bytes = ranking->earlier_pieces ? 0 : largest_read(ranking);
        TRY(add_round(ranking, user, &cells, &ranking));
    }
    return STATUS_OK;
}

static status rank_measured(void *context) {
    string_ranking *ranking = context;
    uint64_t longest;
    TRY(array_read(&ranking->longest, &ranking->longest.extent, (char *)&longest, NULL));
    return rank_fixed(ranking, ranking->user, max_u64(1, divide_up(longest, CELL_WORD)));
}

/* A wide type is mostly padding, so it pays to find the longest string first. */
static status add_measuring(string_ranking *ranking) {
    const selection *text = &ranking->strings->text;
    array *view = pool_alloc(ranking->plan->owner, 1, sizeof *view);
    plan_step *step;
    TRY_ALLOC(view);
    ranking->lengths = (row_lengths){read_lengths,
                                     ranking,
                                     text->data.extent.count[0],
                                     fixed_block(ranking),
                                     .limit = array_bytes(&text->data),
                                     .read_bytes = 3 * largest_read(ranking)};
    *view = computed_numbers(text->path, "uint64", &(box){1, {0}, {1}}, compute_longest, &ranking->lengths);
    TRY(step_add_table(&ranking->user->plan, "longest", 0, NULL, &step));
    TRY(step_add_result(step, view, (target_source){.kind = &record_targets, .timing = COPIED, .from = view},
                        &ranking->longest));
    step->results[0]->lengths = &ranking->lengths;
    step->finish = rank_measured;
    step->context = ranking;
    return STATUS_OK;
}

status string_ranking_add_steps(sort_plan *plan, const char *name, string_key *strings) {
    const selection *text = &strings->text;
    const uint64_t count = plan->shape.count[0], words = divide_up(text->type->size, CELL_WORD);
    string_ranking *ranking = pool_alloc(plan->owner, 1, sizeof *ranking);
    cell_ranks *final = pool_alloc(plan->owner, 1, sizeof *final);
    TRY_ALLOC(ranking);
    TRY_ALLOC(final);
    final->are_final = true;
    *ranking = (string_ranking){
        plan, strings, final,
        .source = {plan, true, list_strings, rank_listed, ranking, 1, .likely_items = count}};
    TRY(add_rank_steps(plan, name, text->path, count, final, &ranking->user, &strings->ranks));
    if (type_is_variable(text->data.type))
        return cells_add_steps(&ranking->source, ranking->user);
    return words > MOST_KEY_WORDS ? add_measuring(ranking) : rank_fixed(ranking, ranking->user, words);
}

status string_keys_add_steps(sort_plan *plan) {
    record_plan *records = plan->records;
    for (size_t s = 0; records && s < records->string_count; s++)
        TRY(string_ranking_add_steps(plan, pool_format(plan->owner, "%zu", records->strings[s].key),
                                     &records->strings[s]));
    return STATUS_OK;
}
