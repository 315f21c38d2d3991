#include "records/sorter.h"

#include <endian.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/box.h"
#include "base/stage.h"
#include "rowsort.h"

enum {
    GOOD_READ = 64 << 10,
    GOOD_WRITE = 1 << 20,
    ITEMS_BETWEEN_CHECKS = 1 << 16,
    PREFETCHED_ITEMS = 16,
    ENTRY_BYTES = 40, /* an item's offset, its code, and the library's workspace */
    FEW_ITEMS = 32,
    MOST_ROUNDS = 8
};

/* In memory and in a run, an item is this header and its bytes, padded to the header's alignment. */
typedef struct item {
    uint64_t number, size;
    char bytes[];
} item;

typedef struct sorted_run {
    uint64_t begin, end;
} sorted_run;

static size_t stored_size(size_t size) {
    return sizeof(item) + round_up(size, sizeof(uint64_t));
}

static int compare_numbers(uint64_t a, uint64_t b) {
    return (a > b) - (a < b);
}

static int compare_items(const item_sorter *sorter, const item *a, const item *b) {
    if (!sorter->by_bytes)
        return compare_numbers(a->number, b->number);
    const int order = memcmp(a->bytes, b->bytes, min_u64(a->size, b->size));
    return order ? order : compare_numbers(a->size, b->size);
}

static const item *item_at(const buffer *space, size_t offset) {
    return (const item *)(space->data + offset);
}

static int compare_offsets(const void *left, const void *right, void *context) {
    const item_sorter *sorter = context;
    const uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    const int order = compare_items(sorter, item_at(&sorter->items, a), item_at(&sorter->items, b));
    return order ? order : compare_numbers(a, b);
}

/* A code is the item's number, or the eight bytes after those that all of these items begin with. False if
 * they are all equal. */
static bool take_codes(const item_sorter *sorter, const uint64_t *offsets, uint64_t *codes, size_t count) {
    const item *first = item_at(&sorter->items, offsets[0]);
    size_t shared = first->size, longest = 0;
    for (size_t i = 0; sorter->by_bytes && i < count; i++) {
        const item *other = item_at(&sorter->items, offsets[i]);
        shared = min_u64(shared, other->size);
        longest = max_u64(longest, other->size);
        if (memcmp(first->bytes, other->bytes, shared) != 0)
            for (shared = 0; first->bytes[shared] == other->bytes[shared];)
                shared++;
    }
    if (sorter->by_bytes && shared == longest)
        return false;
    for (size_t i = 0; i < count; i++) {
        const item *held = item_at(&sorter->items, offsets[i]);
        uint64_t bytes = 0;
        if (sorter->by_bytes)
            memcpy(&bytes, held->bytes + shared, min_u64(held->size - shared, sizeof bytes));
        codes[i] = sorter->by_bytes ? be64toh(bytes) : held->number;
    }
    return true;
}

/* Items with equal codes go into another round. */
static status sort_offsets(item_sorter *sorter, uint64_t *offsets, uint64_t *codes, size_t count, int round,
                           buffer *workspace) {
    if (count < FEW_ITEMS || round == MOST_ROUNDS) {
        qsort_r(offsets, count, sizeof *offsets, compare_offsets, sorter);
        return STATUS_OK;
    }
    if (!take_codes(sorter, offsets, codes, count))
        return STATUS_OK;
    const rowsort_key key = {
        .struct_size = sizeof key, .input = codes, .output = codes, .type = ROWSORT_UINT64};
    const rowsort_field field = {sizeof field, offsets, offsets, sizeof *offsets};
    rowsort_job job = {.struct_size = sizeof job,
                       .row_count = 1,
                       .row_length = (int64_t)count,
                       .keys = &key,
                       .key_count = 1,
                       .fields = &field,
                       .field_count = 1,
                       .threads = 1};
    const bool measured = rowsort_workspace_size(&job, &job.workspace_size) == ROWSORT_OK;
    TRY(buffer_reserve(workspace, job.workspace_size));
    job.workspace = workspace->data;
    if (!measured || rowsort_sort(&job) != ROWSORT_OK)
        return fail(STATUS_FAILED, "cannot sort: %s", rowsort_last_error());
    for (size_t first = 0, end = 0; sorter->by_bytes && first < count; first = end) {
        while (end < count && codes[end] == codes[first])
            end++;
        if (end - first > 1)
            TRY(sort_offsets(sorter, offsets + first, codes + first, end - first, round + 1, workspace));
    }
    return STATUS_OK;
}

static status drain_memory(item_sorter *sorter, item_visitor visit, void *context) {
    uint64_t *offsets = (uint64_t *)sorter->offsets.data;
    const size_t count = sorter->item_count;
    if (count > 0) {
        IN_STAGE(STAGE_SORT);
        SCOPED_BUFFER(codes);
        SCOPED_BUFFER(workspace);
        TRY(buffer_reserve(&codes, count * sizeof *offsets));
        TRY(sort_offsets(sorter, offsets, (uint64_t *)codes.data, count, 0, &workspace));
    }
    for (size_t i = 0; i < count; i++) {
        const item *next = item_at(&sorter->items, offsets[i]);
        const char *later = sorter->items.data + offsets[min_u64(i + PREFETCHED_ITEMS, count - 1)];
        __builtin_prefetch(later);
        __builtin_prefetch(later + 3 * sizeof(item));
        TRY(i % ITEMS_BETWEEN_CHECKS ? STATUS_OK : stop_check());
        TRY(visit(context, next->number, next->bytes, next->size));
    }
    sorter->items_size = sorter->item_count = 0;
    return STATUS_OK;
}

static status store_item(buffer *space, size_t *used, uint64_t number, const char *bytes, size_t size) {
    const size_t end = *used + stored_size(size);
    if (!space->data || end > space->capacity)
        TRY(buffer_reserve(space, end + *used / 2));
    item *stored = (item *)(space->data + *used);
    *stored = (item){number, size};
    memset(stored->bytes + size, 0, stored_size(size) - sizeof(item) - size);
    memcpy(stored->bytes, bytes, size);
    *used = end;
    return STATUS_OK;
}

typedef struct run_writer {
    item_sorter *sorter;
    buffer waiting;
    size_t size;
} run_writer;

static status flush_run(run_writer *writer) {
    item_sorter *sorter = writer->sorter;
    TRY(raw_write(&sorter->file, sorter->file_size, writer->waiting.data, writer->size));
    sorter->file_size += writer->size;
    writer->size = 0;
    return STATUS_OK;
}

static status write_item(void *context, uint64_t number, const char *bytes, size_t size) {
    run_writer *writer = context;
    TRY(store_item(&writer->waiting, &writer->size, number, bytes, size));
    return writer->size >= GOOD_WRITE ? flush_run(writer) : STATUS_OK;
}

/* A run that is being merged: what is still in the file, and the part that has been read. */
typedef struct run_reader {
    sorted_run rest;
    buffer held;
    size_t next, size;
} run_reader;

static bool holds_an_item(const run_reader *reader) {
    const size_t left = reader->size - reader->next;
    return left >= sizeof(item) && left >= stored_size(item_at(&reader->held, reader->next)->size);
}

static status refill(const item_sorter *sorter, run_reader *reader) {
    if (holds_an_item(reader) || reader->rest.begin == reader->rest.end)
        return STATUS_OK;
    TRY(stop_check());
    const size_t left = reader->size - reader->next;
    const size_t more = min_u64(reader->held.capacity - left, reader->rest.end - reader->rest.begin);
    memmove(reader->held.data, reader->held.data + reader->next, left);
    TRY(raw_read(&sorter->file, reader->rest.begin, reader->held.data + left, more));
    reader->rest.begin += more;
    reader->next = 0;
    reader->size = left + more;
    return STATUS_OK;
}

/* Of equal items, the one from the earlier run comes first. */
static bool precedes(const item_sorter *sorter, const run_reader *a, const run_reader *b) {
    const int order = compare_items(sorter, item_at(&a->held, a->next), item_at(&b->held, b->next));
    return order ? order < 0 : a < b;
}

static void sift_down(const item_sorter *sorter, run_reader **heap, size_t count, size_t at) {
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && precedes(sorter, heap[child + 1], heap[child]);
        if (!precedes(sorter, heap[child], heap[at]))
            return;
        run_reader *lower = heap[at];
        heap[at] = heap[child];
        heap[child] = lower;
    }
}

static size_t read_size(const item_sorter *sorter) {
    return max_u64(GOOD_READ, stored_size(sorter->largest_item));
}

static status merge_runs(item_sorter *sorter, const sorted_run *runs, size_t count, item_visitor visit,
                         void *context) {
    SCOPED_POOL(scope);
    run_reader *readers = pool_alloc(&scope, count, sizeof *readers);
    run_reader **heap = (run_reader **)pool_alloc(&scope, count, sizeof(run_reader *));
    TRY_ALLOC(readers);
    TRY_ALLOC(heap);
    for (size_t r = 0; r < count; r++) {
        readers[r] = (run_reader){.rest = runs[r], .held.capacity = read_size(sorter)};
        TRY_ALLOC(readers[r].held.data = pool_alloc(&scope, read_size(sorter), 1));
        TRY(refill(sorter, heap[r] = &readers[r]));
    }
    for (size_t r = count / 2; r-- > 0;)
        sift_down(sorter, heap, count, r);
    while (count > 0) {
        const item *least = item_at(&heap[0]->held, heap[0]->next);
        TRY(visit(context, least->number, least->bytes, least->size));
        heap[0]->next += stored_size(least->size);
        TRY(refill(sorter, heap[0]));
        if (!holds_an_item(heap[0]))
            heap[0] = heap[--count];
        sift_down(sorter, heap, count, 0);
    }
    return STATUS_OK;
}

/* Writes one run from `count` others, or with none from the items in memory. */
static status write_run(item_sorter *sorter, const sorted_run *runs, size_t count, sorted_run *written) {
    run_writer writer = {.sorter = sorter};
    const uint64_t begin = sorter->file_size;
    status outcome = count ? merge_runs(sorter, runs, count, write_item, &writer)
                           : drain_memory(sorter, write_item, &writer);
    if (outcome == STATUS_OK)
        outcome = flush_run(&writer);
    buffer_free(&writer.waiting);
    *written = (sorted_run){begin, sorter->file_size};
    return outcome;
}

/* The file has no name once it is open, so it goes when the process does. */
static status spill(item_sorter *sorter) {
    if (sorter->run_count == 0) {
        const char *path = pool_format(&sorter->handles, "%s/items", sorter->folder);
        TRY_ALLOC(path);
        TRY(raw_open(&sorter->handles, path, O_RDWR | O_CREAT | O_TRUNC, &sorter->file));
        unlink(path);
    }
    TRY(POOL_EXTEND(&sorter->handles, sorter->runs, sorter->run_count));
    return write_run(sorter, NULL, 0, &sorter->runs[sorter->run_count++]);
}

status sorter_add(item_sorter *sorter, uint64_t number, const char *bytes, size_t size) {
    const size_t count = sorter->item_count + 1, offsets_size = count * sizeof(uint64_t);
    if (count > 1 && sorter->items_size + stored_size(size) + count * ENTRY_BYTES > sorter->memory)
        TRY(spill(sorter));
    if (offsets_size > sorter->offsets.capacity)
        TRY(buffer_reserve(&sorter->offsets, offsets_size + offsets_size / 2));
    ((uint64_t *)sorter->offsets.data)[sorter->item_count++] = sorter->items_size;
    TRY(store_item(&sorter->items, &sorter->items_size, number, bytes, size));
    sorter->largest_item = max_u64(sorter->largest_item, size);
    return STATUS_OK;
}

status sorter_drain(item_sorter *sorter, item_visitor visit, void *context) {
    if (sorter->run_count == 0)
        return drain_memory(sorter, visit, context);
    TRY(spill(sorter));
    buffer_free(&sorter->items);
    buffer_free(&sorter->offsets);
    const size_t at_once = max_u64(2, sorter->memory / read_size(sorter));
    while (sorter->run_count > at_once) {
        size_t merged = 0;
        for (size_t first = 0; first < sorter->run_count; first += at_once, merged++)
            TRY(write_run(sorter, &sorter->runs[first], min_u64(at_once, sorter->run_count - first),
                          &sorter->runs[merged]));
        sorter->run_count = merged;
    }
    return merge_runs(sorter, sorter->runs, sorter->run_count, visit, context);
}

void sorter_free(item_sorter *sorter) {
    pool_free(&sorter->handles);
    buffer_free(&sorter->items);
    buffer_free(&sorter->offsets);
}
