/* Has HDF5 index the chunks of each part. The journal has their records by units, so they are first sorted by
 * parts, and each file is opened once. */
#include <fcntl.h>
#include <stdlib.h>

#include "base/stage.h"
#include "base/xxh3.h"
#include "hdf5/chunk_index.h"
#include "route/divided.h"
#include "store/undo.h"

/* Records past this many bytes are read from the journal again. */
enum { MOST_HELD_BYTES = 16 << 20 };

typedef struct part_records {
    uint64_t part;
    unsigned attempt, rank;
    journal_entry place; /* in that journal's pieces */
    size_t held;         /* where they are in memory, or SIZE_MAX */
} part_records;

typedef struct record_list {
    const output_build *build;
    buffer items, held, read;
    size_t count, held_size;

    const journal_id *journal; /* these three are of the piece in hand */
    const journal_entry *entry;
    const char *piece;
} record_list;

static status grow(buffer *space, size_t size) {
    return size > space->capacity ? buffer_reserve(space, 2 * size) : STATUS_OK;
}

static status list_records(void *context, uint64_t part, const char *records, size_t size) {
    record_list *list = context;
    const bool holds = list->held_size + size <= MOST_HELD_BYTES;
    TRY(grow(&list->items, (list->count + 1) * sizeof(part_records)));
    ((part_records *)list->items.data)[list->count++] =
        (part_records){part,
                       list->journal->attempt,
                       list->journal->rank,
                       {list->entry->unit, list->entry->offset + (uint64_t)(records - list->piece), size,
                        XXH3_64bits(records, size)},
                       holds ? list->held_size : SIZE_MAX};
    if (!holds)
        return STATUS_OK;
    TRY(grow(&list->held, list->held_size + size));
    memcpy(list->held.data + list->held_size, records, size);
    list->held_size += size;
    return STATUS_OK;
}

static status list_piece(void *context, const journal_id *id, const journal_entry *entry, const char *bytes) {
    record_list *list = context;
    list->journal = id;
    list->entry = entry;
    list->piece = bytes;
    return piece_visit_parts(bytes, entry->size, list_records, list);
}

static int compare_records(const void *left, const void *right) {
    const part_records *a = left, *b = right;
    return a->part != b->part ? (a->part > b->part) - (a->part < b->part)
                              : (a->place.unit > b->place.unit) - (a->place.unit < b->place.unit);
}

static status index_records(record_list *list, const part_records *records, size_t count, pool *scope,
                            chunk_index *index) {
    const output_build *build = list->build;
    const divided_output *parts = build->plan->parts;
    const size_t number = records->part, sinks = build->task->sink_count;
    const part_file *part = &parts->files[number];
    const uint64_t end = build->leases->spaces[number].end;
    raw_file *bytes = pool_alloc(scope, 1, sizeof *bytes);
    array *targets = pool_alloc(scope, sinks, sizeof *targets);
    TRY_ALLOC(bytes);
    TRY_ALLOC(targets);
    TRY(raw_open(scope, part->path, O_RDWR, bytes));
    TRY(part_file_check(part));
    TRY(partial_check_claim(build->partial));
    TRY(raw_resize(bytes, end));
    TRY(chunk_index_open(scope, bytes, part->layout_size, end, index));
    for (size_t t = 0; t < sinks; t++) {
        const array layout =
            parts->sinks[t].storage[number] ? divided_layout(parts, t, number, NULL) : (array){0};
        if (layout.storage != STORAGE_CONTIGUOUS && box_volume(&layout.extent) > 0)
            TRY(chunk_index_open_array(index, layout.place.path, &layout, &targets[t]));
    }
    for (const part_records *each = records; each < records + count; each++) {
        const journal_id id = {build->partial->folder, build->identity, each->attempt, each->rank};
        if (each->held == SIZE_MAX)
            TRY(journal_read_piece(&id, &each->place, &list->read));
        TRY(piece_unpack(each->held == SIZE_MAX ? list->read.data : list->held.data + each->held,
                         each->place.size, targets, sinks, chunk_index_store, index));
    }
    TRY(chunk_index_close(index));
    TRY(partial_check_claim(build->partial));
    return undo_apply(build->leases->record ? part->undo : NULL, bytes, &index->held, build->durable);
}

static status index_parts(record_list *list) {
    const divided_output *parts = list->build->plan->parts;
    TRY(units_visit_pieces(list->build, list_piece, list));
    part_records *all = (part_records *)list->items.data;
    if (all)
        qsort(all, list->count, sizeof *all, compare_records);
    for (size_t first = 0, end = 0; all && first < list->count; first = end) {
        SCOPED_POOL(scope);
        chunk_index index = {0};
        while (end < list->count && all[end].part == all[first].part)
            end++;
        TRY(stop_check());
        if (all[first].part >= parts->division.count || !parts->files[all[first].part].path)
            continue; /* it has its name already */
        const status outcome = index_records(list, &all[first], end - first, &scope, &index);
        chunk_index_abandon(&index);
        TRY(outcome);
    }
    return STATUS_OK;
}

status divided_finish(const output_build *build) {
    IN_STAGE(STAGE_MERGE);
    record_list list = {.build = build};
    const status outcome = index_parts(&list);
    buffer_free(&list.items);
    buffer_free(&list.held);
    buffer_free(&list.read);
    return outcome;
}
