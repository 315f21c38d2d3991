#include "target/cells.h"

#include <fcntl.h>
#include <unistd.h>

#include "target/record_steps.h"

enum { MEMORY_PER_LIST = 4, BLOCK_BYTES = 1 << 20, WIDTHS = 8 /* 1, 2, 4 and so on up to 128 words */ };

/* What the root rank tells the others. */
typedef struct cell_sizes {
    uint64_t items, cells, words, are_places;
} cell_sizes;

/* Each item is its label, its size and its bytes. */
typedef struct item_list {
    pool handles;
    raw_file file;          /* has a path once the items outgrow the memory */
    const char *folder;     /* for that; set once the list is begun */
    uint64_t written, read; /* of that file */
    buffer held;
    size_t size, next; /* of what is held */
    uint64_t count, longest, cells[WIDTHS];
} item_list;

static void free_list(int64_t handle) {
    item_list *list = (item_list *)(intptr_t)handle; /* NOLINT(performance-no-int-to-ptr) */
    pool_free(&list->handles);
    buffer_free(&list->held);
}

/* The file has no name once it is open, so it goes when the process does. */
static status spill(item_list *list) {
    if (!list->file.path) {
        const char *path = pool_format(&list->handles, "%s/items", list->folder);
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
    list->count++;
    list->longest = max_u64(list->longest, words);
    for (int w = 0; w < WIDTHS; w++)
        list->cells[w] += ((words - 1) >> w) + 1;
    return STATUS_OK;
}

/* Reads the list in order. */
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
    cell_sizes best = {list->count, list->count, max_u64(1, list->longest), false};
    if (!cells->are_keys && list->file.path && worth_a_read_each((double)list->count, (double)list->written))
        return (cell_sizes){list->count, list->count, 2, true};
    for (int w = WIDTHS - 1; w >= 0; w--) {
        const cell_sizes cut = {list->count, list->cells[w], 1U << w, false};
        if (cells->are_keys ? cut.words == MOST_KEY_WORDS && best.words > cut.words
                            : cost(&cut) < cost(&best) || best.words > 1U << (WIDTHS - 1))
            best = cut;
    }
    return best;
}

/* An attempt that has taken the first step over makes the list only if it needs it. */
static status make_list(item_cells *cells, const char *folder) {
    item_list *list = cells->items;
    if (list->folder)
        return STATUS_OK;
    list->folder = folder;
    TRY(cells->list(cells));
    if (list->file.path || cells->are_places) {
        TRY(spill(list));
        buffer_free(&list->held);
    }
    return STATUS_OK;
}

static status list_items(const sort_plan *step, size_t target, const array *to) {
    item_cells *cells = (item_cells *)step->sources[target].context;
    TRY(make_list(cells, step->steps_folder));
    const cell_sizes sizes = choose_sizes(cells);
    return array_write(to, &to->extent, &to->extent, (const char *)&sizes, NULL);
}

typedef struct cell_writer {
    const array *to;
    buffer block;
    box part; /* of the cells in the block */
} cell_writer;

static status flush(cell_writer *writer) {
    TRY(stop_check());
    TRY(array_write(writer->to, &writer->part, &writer->part, writer->block.data, NULL));
    writer->part.start[0] += writer->part.count[0];
    writer->part.count[0] = 0;
    return STATUS_OK;
}

static status cut_item(const item_cells *cells, cell_writer *writer) {
    item_list *list = cells->items;
    const uint64_t words = writer->part.count[1], width = (words - 1) * CELL_WORD;
    uint64_t header[2];
    if (cells->are_places)
        TRY(raw_read(&list->file, list->read, header, sizeof header));
    else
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
        if (cells->are_places) {
            cell[2] = list->read + sizeof header;
            list->read = cell[2] + left;
            break;
        }
        TRY(take(list, cell + 1 + has_size, count));
        left -= count;
        if (cells->are_keys)
            cell[0] |= position << LABEL_BITS | (left == 0 ? LAST_CELL : 0);
    }
    return STATUS_OK;
}

static status cut_items(const sort_plan *step, size_t target, const array *to) {
    item_cells *cells = (item_cells *)step->sources[target].context;
    TRY(make_list(cells, step->steps_folder));
    cell_writer writer = {to, .part = {2, {0}, {0, to->extent.count[1]}}};
    status outcome = buffer_reserve(&writer.block, BLOCK_BYTES);
    for (uint64_t i = 0; outcome == STATUS_OK && i < cells->item_count; i++)
        outcome = cut_item(cells, &writer);
    if (outcome == STATUS_OK && writer.part.count[0] > 0)
        outcome = flush(&writer);
    buffer_free(&writer.block);
    return outcome;
}

static const target_kind list_sizes = {.write_whole = list_items}, cut_cells = {.write_whole = cut_items};

static status drop_list(void *context) {
    const item_cells *cells = context;
    if (!cells->are_places)
        free_list((intptr_t)cells->items);
    return STATUS_OK;
}

static status add_root_step(item_cells *cells, const char *what, const target_kind *kind, const box *shape,
                            status (*finish)(void *), array *result) {
    const array like = computed_numbers(cells->name, "uint64", shape, NULL, NULL);
    plan_step *step;
    TRY(step_add_table(&cells->user->plan, pool_format(cells->plan->owner, "%s-%s", cells->name, what), 0,
                       NULL, &step));
    step->finish = finish;
    step->context = cells;
    step->weight = cells->likely_items * 3 * CELL_WORD;
    return step_add_result(step, &like, (target_source){.kind = kind, .timing = AT_LAYOUT, .context = cells},
                           result);
}

static status add_cut(void *context) {
    item_cells *cells = context;
    cell_sizes sizes;
    TRY(array_read(&cells->sizes, &cells->sizes.extent, (char *)&sizes, NULL));
    cells->item_count = sizes.items;
    cells->are_places = sizes.are_places;
    /* That choice depends on --memory, and a name must always stand for the same results. */
    if (cells->are_places)
        TRY_ALLOC(cells->name = pool_format(cells->plan->owner, "%s-places", cells->name));
    TRY(add_root_step(cells, "cells", &cut_cells, &(box){2, {0}, {sizes.cells, 1 + sizes.words}}, drop_list,
                      &cells->cells));
    return cells->use(cells, cells->user);
}

status cells_add_steps(item_cells *cells, plan_step *user) {
    pool *owner = cells->plan->owner;
    cells->user = user;
    TRY_ALLOC(cells->name = pool_format(owner, "%zu", user->plan.step_count));
    TRY_ALLOC(cells->items = pool_alloc(owner, 1, sizeof *cells->items));
    TRY(pool_adopt(owner, free_list, (intptr_t)cells->items));
    return add_root_step(cells, "list", &list_sizes, &(box){1, {0}, {sizeof(cell_sizes) / CELL_WORD}},
                         add_cut, &cells->sizes);
}

static status find_label(const array *sorted, uint64_t wanted, uint64_t *place) {
    *place = 0;
    for (uint64_t high = sorted->extent.count[0], label; *place < high;) {
        const uint64_t middle = (*place + high) / 2;
        TRY(array_read(sorted, &(box){2, {middle}, {1, 1}}, (char *)&label, NULL));
        *(label < wanted ? place : &high) = middle + (label < wanted);
    }
    return STATUS_OK;
}

status cells_visit(item_cells *cells, const array *sorted, uint64_t first, uint64_t end, item_visitor visit,
                   void *context) {
    SCOPED_BUFFER(block);
    SCOPED_BUFFER(item);
    const uint64_t words = sorted->extent.count[1], at_once = BLOCK_BYTES / CELL_WORD / words;
    uint64_t at, last, size = 0, done = 0;
    TRY(cells->are_places ? make_list(cells, cells->plan->steps_folder) : STATUS_OK);
    TRY(find_label(sorted, first, &at));
    TRY(find_label(sorted, end, &last));
    TRY(buffer_reserve(&block, min_u64(at_once, last - at) * words * CELL_WORD));
    for (uint64_t n = 0; at + n < last; n++) {
        if (n % at_once == 0)
            TRY(array_read(sorted, &(box){2, {at + n}, {min_u64(at_once, last - at - n), words}}, block.data,
                           NULL));
        const uint64_t *cell = (const uint64_t *)block.data + n % at_once * words;
        const bool is_first = done == size;
        if (is_first) {
            size = cell[1];
            done = 0;
            TRY(buffer_reserve(&item, size));
        }
        const uint64_t count =
            cells->are_places ? size : min_u64(size - done, (words - 1 - is_first) * CELL_WORD);
        if (cells->are_places)
            TRY(raw_read(&cells->items->file, cell[2], item.data, size));
        else
            memcpy(item.data + done, cell + 1 + is_first, count);
        done += count;
        if (done == size)
            TRY(visit(context, cell[0], item.data, size));
    }
    return STATUS_OK;
}
