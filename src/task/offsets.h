/* Reading the offsets of uneven rows, a bounded block at a time. Entry r is the end of row r. */
#ifndef TASK_OFFSETS_H
#define TASK_OFFSETS_H

#include "task/task.h"

typedef struct offsets_reader {
    buffer stored, ends;
    chunk_space chunks;
} offsets_reader;

void offsets_reader_free(offsets_reader *reader);
#define SCOPED_OFFSETS_READER(name) __attribute__((cleanup(offsets_reader_free))) offsets_reader name = {0}

/* Reads `count` entries from `first` on. An entry too large for an int64_t becomes INT64_MAX. */
status offsets_read(const selection *offsets, uint64_t first, uint64_t count, int64_t *ends, buffer *stored,
                    chunk_space *chunks);

/* Calls `visit` on each block of entries in turn. Their stored form is in reader->stored meanwhile. */
typedef status (*offsets_visitor)(void *context, uint64_t first, uint64_t count, const int64_t *ends);
status offsets_scan(const selection *offsets, offsets_reader *reader, offsets_visitor visit, void *context);

/* The entries in such a block. */
uint64_t offsets_block(const selection *offsets);

#endif
