#include "target/cells.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/stage.h"
#include "runtime/threads.h"
#include "target/record_steps.h"

enum {
    MEMORY_PER_LIST = 4,
    BLOCK_BYTES = 1 << 20,
    FIRST_CELLS = 256,
    WIDTHS = 8 /* 1, 2, 4 and so on up to 128 words */
};

/* Of some items: how many cells they need at each width. */
typedef struct item_tally {
    uint64_t items, bytes, cells[WIDTHS];
} item_tally;

enum { TALLY_WORDS = sizeof(item_tally) / sizeof(uint64_t) };

/* One rank's. Each item is its label, its size and its bytes. */
typedef struct item_list {
    pool handles;
    const rank_group *ranks;
    raw_file file;          /* has a path once the items outgrow the memory */
    const char *folder;     /* for that; set once the list is begun */
    uint64_t written, read; /* of that file */
    buffer held;
    size_t size, next; /* of what is held */
    size_t section;
    /* For each section: its own items, and all that come before them on any rank. */
    item_tally *own, *before;
    item_tally all;
    uint64_t longest, spilling_ranks;
} item_list;

static void free_list(int64_t handle) {
    item_list *list = (item_list *)(intptr_t)handle; /* NOLINT(performance-no-int-to-ptr) */
    pool_free(&list->handles);
    buffer_free(&list->held);
}

/* The file has no name once it is open, so it goes when the process does. */
static status spill(item_list *list) {
    if (!list->file.path) {
        const char *path = pool_format(&list->handles, "%s/items-%d", list->folder, list->ranks->rank);
        TRY_ALLOC(path);
        TRY(raw_open(&list->handles, path, O_RDWR | O_CREAT | O_TRUNC, &list->file));
        unlink(path);
    }
    TRY(raw_write(&list->file, list->written, list->held.data, list->size));
    list->written += list->size;
    list->size = 0;
    return STATUS_OK;
}

/* Of an item in its cells. An empty key has one cell too. */
static uint64_t item_words(const item_cells *cells, uint64_t size) {
    return max_u64(1, divide_up(size, CELL_WORD) + !cells->are_keys);
}

status cells_add_item(item_cells *cells, uint64_t label, const char *bytes, size_t size) {
    item_list *list = cells->items;
    const uint64_t header[] = {label, size}, words = item_words(cells, size);
    const uint64_t room = list->file.path ? BLOCK_BYTES : cells->plan->records->memory / MEMORY_PER_LIST;
    if (list->size + sizeof header + size > room)
        TRY(spill(list));
    const size_t end = list->size + sizeof header + size;
    if (end > list->held.capacity)
        TRY(buffer_reserve(&list->held, max_u64(end, min_u64(room, 2 * end))));
    memcpy(mempcpy(list->held.data + list->size, header, sizeof header), bytes, size);
    list->size = end;
    list->longest = max_u64(list->longest, size);
    item_tally *tally = &list->own[list->section];
    tally->items++;
    tally->bytes += sizeof header + size;
    for (int w = 0; w < WIDTHS; w++)
        tally->cells[w] += ((words - 1) >> w) + 1;
    return STATUS_OK;
}

/* Reads the list in order. Without `data` it skips. */
static status take(item_list *list, void *data, size_t size) {
    for (size_t done = 0, count; done < size; done += count, list->next += count) {
        if (list->next == list->size) {
            list->size = min_u64(BLOCK_BYTES, list->written - list->read);
            if (list->size == 0)
                return fail(STATUS_FAILED, "the scratch data in %s is damaged", list->folder);
            TRY(buffer_reserve(&list->held, list->size));
            TRY(raw_read(&list->file, list->read, list->held.data, list->size));
            list->read += list->size;
            list->next = 0;
        }
        count = min_u64(size - done, list->size - list->next);
        if (data)
            memcpy((char *)data + done, list->held.data + list->next, count);
    }
    return STATUS_OK;
}

/* A cell costs a sort about as much as three more words would. */
static uint64_t cost(const cell_sizes *sizes) {
    return sizes->cells * (sizes->words + 3);
}

static cell_sizes choose_sizes(const item_cells *cells) {
    const item_list *list = cells->items;
    const item_tally *all = &list->all;
    const uint64_t longest = list->longest;
    cell_sizes best = {all->items, all->items, item_words(cells, longest), all->bytes, longest, false};
    if (!cells->are_keys && list->spilling_ranks && worth_a_read_each((double)all->items, (double)all->bytes))
        return (cell_sizes){all->items, all->items, 2, all->bytes, longest, true};
    for (int w = WIDTHS - 1; w >= 0; w--) {
        const cell_sizes cut = {all->items, all->cells[w], 1U << w, all->bytes, longest, false};
        if (cells->are_keys ? cut.words == MOST_KEY_WORDS && best.words > cut.words
                            : cost(&cut) < cost(&best) || best.words > 1U << (WIDTHS - 1))
            best = cut;
    }
    return best;
}

static status list_share(void *context, int thread) {
    (void)thread;
    IN_STAGE(STAGE_ARRANGE);
    item_cells *cells = context;
    item_list *list = cells->items;
    for (; list->section < cells->section_count; list->section++)
        TRY(cells->list(cells, list->section, list->ranks));
    if (list->file.path) {
        TRY(spill(list));
        buffer_free(&list->held);
    }
    return STATUS_OK;
}

static void add_tally(item_tally *sum, const item_tally *more) {
    sum->items += more->items;
    sum->bytes += more->bytes;
    for (int w = 0; w < WIDTHS; w++)
        sum->cells[w] += more->cells[w];
}

/* An attempt that has taken the first step over makes the list only if it needs it. */
static status make_list(void *context, const rank_group *ranks, const char *folder) {
    item_cells *cells = context;
    item_list *list = cells->items;
    const size_t sections = cells->section_count;
    if (list->folder)
        return STATUS_OK;
    list->folder = folder;
    list->ranks = ranks;
    TRY(threads_run(ranks, &(thread_task){.run = list_share, .context = cells, .thread_count = 1}));
    item_tally *totals = list->before + sections;
    memcpy(list->before, list->own, sections * sizeof *totals);
    memcpy(totals, list->own, sections * sizeof *totals);
    ranks_sum_before(ranks, (uint64_t *)list->before, (int)sections * TALLY_WORDS);
    ranks_sum(ranks, (uint64_t *)totals, (int)sections * TALLY_WORDS);
    for (size_t s = 0; s < sections; s++) {
        add_tally(&list->before[s], &list->all);
        add_tally(&list->all, &totals[s]);
    }
    list->longest = ~ranks_min(ranks, ~list->longest);
    list->spilling_ranks = list->file.path != NULL;
    ranks_sum(ranks, &list->spilling_ranks, 1);
    return STATUS_OK;
}

static status write_sizes(const sort_plan *step, size_t target, const array *to) {
    const cell_sizes sizes = choose_sizes(step->sources[target].context);
    return array_write(to, &to->extent, &to->extent, (const char *)&sizes, NULL);
}

typedef struct cell_writer {
    const array *to;
    buffer block;
    box part;       /* of the cells in the block */
    uint64_t place; /* of the next item, among the bytes of all lists */
} cell_writer;

static status flush(cell_writer *writer) {
    TRY(stop_check());
    if (writer->part.count[0] > 0)
        TRY(array_write(writer->to, &writer->part, &writer->part, writer->block.data, NULL));
    writer->part.start[0] += writer->part.count[0];
    writer->part.count[0] = 0;
    return STATUS_OK;
}

static status cut_item(const item_cells *cells, cell_writer *writer) {
    item_list *list = cells->items;
    const uint64_t words = writer->part.count[1], width = (words - 1) * CELL_WORD;
    uint64_t header[2];
    TRY(take(list, header, sizeof header));
    uint64_t left = header[1];
    for (bool is_first = true; is_first || left > 0; is_first = false) {
        if ((writer->part.count[0] + 1) * words * CELL_WORD > BLOCK_BYTES)
            TRY(flush(writer));
        uint64_t *cell = (uint64_t *)writer->block.data + writer->part.count[0] * words;
        const uint64_t position = writer->part.start[0] + writer->part.count[0]++;
        const bool has_size = is_first && !cells->are_keys;
        const uint64_t count = min_u64(left, width - (has_size ? CELL_WORD : 0));
        memset(cell + 1, 0, width);
        cell[0] = header[0];
        cell[1] = has_size ? left : 0;
        if (cells->sizes.are_places) {
            cell[2] = writer->place + sizeof header;
            writer->place = cell[2] + left;
            return take(list, NULL, left);
        }
        TRY(take(list, cell + 1 + has_size, count));
        left -= count;
        if (cells->are_keys)
            cell[0] |= position << LABEL_BITS | (left == 0 ? LAST_CELL : 0);
    }
    return STATUS_OK;
}

static uint64_t count_cells(const cell_sizes *sizes, const item_tally *tally) {
    return sizes->cells == sizes->items ? tally->items : tally->cells[__builtin_ctzll(sizes->words)];
}

static status cut_sections(const item_cells *cells, cell_writer *writer) {
    const item_list *list = cells->items;
    if (list->all.bytes != cells->sizes.bytes || count_cells(&cells->sizes, &list->all) != cells->sizes.cells)
        return fail(STATUS_FAILED, "the scratch data in %s is damaged; run again without --resume",
                    list->folder);
    TRY(buffer_reserve(&writer->block, BLOCK_BYTES));
    for (size_t s = 0; s < cells->section_count; s++) {
        writer->part.start[0] = count_cells(&cells->sizes, &list->before[s]);
        writer->place = list->before[s].bytes;
        for (uint64_t i = 0; i < list->own[s].items; i++)
            TRY(cut_item(cells, writer));
        TRY(flush(writer));
    }
    return STATUS_OK;
}

static status cut_items(const sort_plan *step, size_t target, const array *to) {
    cell_writer writer = {to, .part = {2, {0}, {0, to->extent.count[1]}}};
    const status outcome = cut_sections(step->sources[target].context, &writer);
    buffer_free(&writer.block);
    return outcome;
}

/* It follows cut_items, which has read the list to its end. */
static status copy_items_whole(const sort_plan *step, size_t target, const array *to) {
    SCOPED_BUFFER(block);
    const item_cells *cells = step->sources[target].context;
    item_list *list = cells->items;
    list->read = list->next = 0;
    list->size = list->file.path ? 0 : list->size;
    TRY(buffer_reserve(&block, BLOCK_BYTES));
    for (size_t s = 0; s < cells->section_count; s++)
        for (uint64_t done = 0; done < list->own[s].bytes; done += BLOCK_BYTES) {
            const box part = {
                1, {list->before[s].bytes + done}, {min_u64(BLOCK_BYTES, list->own[s].bytes - done)}};
            TRY(stop_check());
            TRY(take(list, block.data, part.count[0]));
            TRY(array_write(to, &part, &part, block.data, NULL));
        }
    return STATUS_OK;
}

static const target_kind list_sizes = {.write_whole = write_sizes}, cut_cells = {.write_share = cut_items},
                         whole_items = {.write_share = copy_items_whole};

static status drop_list(void *context) {
    free_list((intptr_t)((const item_cells *)context)->items);
    return STATUS_OK;
}

static status add_step(item_cells *cells, const char *what, status (*finish)(void *), plan_step **step) {
    TRY(step_add_table(&cells->user->plan, pool_format(cells->plan->owner, "%s-%s", cells->name, what), 0,
                       NULL, step));
    (*step)->prepare = make_list;
    (*step)->finish = finish;
    (*step)->context = cells;
    (*step)->weight = cells->likely_items * 3 * CELL_WORD;
    return STATUS_OK;
}

static status add_result(plan_step *step, const target_kind *kind, const char *type, const box *shape,
                         array *result) {
    const item_cells *cells = step->context;
    const array like = computed_numbers(cells->name, type, shape, NULL, NULL);
    return step_add_result(step, &like, (target_source){.kind = kind, .timing = AT_LAYOUT, .context = cells},
                           result);
}

static status add_cut(void *context) {
    item_cells *cells = context;
    const cell_sizes *sizes = &cells->sizes;
    plan_step *step;
    TRY(array_read(&cells->stored_sizes, &cells->stored_sizes.extent, (char *)&cells->sizes, NULL));
    /* That choice depends on --memory, and a name must always stand for the same results. */
    if (sizes->are_places)
        TRY_ALLOC(cells->name = pool_format(cells->plan->owner, "%s-apart", cells->name));
    TRY(add_step(cells, "cells", drop_list, &step));
    TRY(add_result(step, &cut_cells, "uint64", &(box){2, {0}, {sizes->cells, 1 + sizes->words}},
                   &cells->cells));
    step->is_read_at_random = sizes->are_places;
    if (sizes->are_places)
        TRY(add_result(step, &whole_items, "uint8", &(box){1, {0}, {sizes->bytes}}, &cells->listed));
    return cells->use(cells, cells->user);
}

status cells_add_steps(item_cells *cells, plan_step *user) {
    pool *owner = cells->plan->owner;
    plan_step *step;
    item_list *list = cells->items = pool_alloc(owner, 1, sizeof *list);
    TRY_ALLOC(list);
    TRY(pool_adopt(owner, free_list, (intptr_t)list));
    TRY_ALLOC(list->own = pool_alloc(owner, 3 * cells->section_count, sizeof *list->own));
    list->before = list->own + cells->section_count; /* the rest is room for make_list */
    cells->user = user;
    TRY_ALLOC(cells->name = pool_format(owner, "%zu", user->plan.step_count));
    TRY(add_step(cells, "sizes", add_cut, &step));
    return add_result(step, &list_sizes, "uint64", &(box){1, {0}, {sizeof(cell_sizes) / CELL_WORD}},
                      &cells->stored_sizes);
}

/* Gives NULL past the last cell. */
static status find_cell(item_reader *reader, const uint64_t **cell) {
    const uint64_t count = reader->sorted->extent.count[0], words = reader->sorted->extent.count[1];
    *cell = NULL;
    if (reader->at >= count)
        return STATUS_OK;
    if (reader->at < reader->block_start || reader->at >= reader->block_end) {
        /* Reads begin small, for a reader that wants few items. */
        const uint64_t last = reader->at == reader->block_end ? reader->block_end - reader->block_start : 0;
        const uint64_t wanted = min_u64(BLOCK_BYTES / CELL_WORD / words, max_u64(FIRST_CELLS, 2 * last));
        const box part = {2, {reader->at}, {min_u64(wanted, count - reader->at), words}};
        TRY(stop_check());
        TRY(buffer_reserve(&reader->block, box_volume(&part) * CELL_WORD));
        TRY(array_read(reader->sorted, &part, reader->block.data, NULL));
        reader->block_start = reader->at;
        reader->block_end = reader->at + part.count[0];
    }
    *cell = (const uint64_t *)reader->block.data + (reader->at - reader->block_start) * words;
    return STATUS_OK;
}

static status note_label(item_reader *reader) {
    const uint64_t *cell;
    TRY(find_cell(reader, &cell));
    reader->label = cell ? cell[0] : NO_LABEL;
    return STATUS_OK;
}

status items_seek(item_reader *reader, uint64_t label) {
    reader->at = 0;
    for (uint64_t high = label ? reader->sorted->extent.count[0] : 0, found; reader->at < high;) {
        const uint64_t middle = (reader->at + high) / 2;
        TRY(array_read(reader->sorted, &(box){2, {middle}, {1, 1}}, (char *)&found, NULL));
        *(found < label ? &reader->at : &high) = middle + (found < label);
    }
    return note_label(reader);
}

static status damaged(const item_reader *reader) {
    return fail(STATUS_FAILED, "the scratch data in %s is damaged; run again without --resume",
                reader->cells->plan->steps_folder);
}

status items_take(item_reader *reader, char **bytes, size_t *size) {
    const cell_sizes *sizes = &reader->cells->sizes;
    const uint64_t *cell;
    TRY(find_cell(reader, &cell));
    if (!cell || cell[1] > sizes->longest)
        return damaged(reader);
    const uint64_t length = cell[1];
    if (!bytes) {
        reader->at += sizes->are_places ? 1 : divide_up(length + CELL_WORD, sizes->words * CELL_WORD);
        return note_label(reader);
    }
    TRY(buffer_reserve(&reader->item, length));
    *bytes = reader->item.data;
    *size = length;
    if (sizes->are_places) {
        TRY(array_read(&reader->cells->listed, &(box){1, {cell[2]}, {length}}, *bytes, NULL));
        reader->at++;
        return note_label(reader);
    }
    for (uint64_t done = 0, header = 1; header || done < length; header = 0, reader->at++) {
        const uint64_t count = min_u64(length - done, (sizes->words - header) * CELL_WORD);
        TRY(find_cell(reader, &cell));
        if (!cell)
            return damaged(reader);
        memcpy(*bytes + done, cell + 1 + header, count);
        done += count;
    }
    return note_label(reader);
}

void item_reader_free(item_reader *reader) {
    buffer_free(&reader->block);
    buffer_free(&reader->item);
}
