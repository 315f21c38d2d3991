/* A piece: the records that one unit leaves in the journal, packed into bytes. A data record is a block that
 * waits to be merged into the output. A checksum record describes a block that the unit wrote itself. */
#ifndef STORE_PIECE_H
#define STORE_PIECE_H

#include "hdf5/array.h"

typedef struct piece {
    buffer bytes;
    size_t size;
} piece;

/* The numbers are stored. */
typedef enum written_file { WRITTEN_OUTPUT, WRITTEN_SCRATCH, WRITTEN_SHARD, WRITTEN_FILES } written_file;

/* A part of a contiguous array in a file. */
typedef struct written_block {
    written_file file;
    uint64_t address, element_size;
    box extent, part;
    uint64_t checksum; /* XXH3-64 of the part's elements, in row-major order */
} written_block;

/* Encodes a part of a frame for a target, as array_encode does, and appends the data records. */
status piece_add(piece *packed, size_t target, const array *layout, const box *part, const box *frame,
                 const char *data, chunk_space *space);
status piece_add_checksum(piece *packed, const written_block *block);

/* Calls `store` for each data record, having checked that it fits its target. */
status piece_unpack(const char *bytes, size_t size, const array *targets, size_t target_count,
                    status (*store)(const array *to, const array_block *item));
/* Calls `visit` for each checksum record. Of the targets, it needs only the layouts. */
status piece_visit_checksums(const char *bytes, size_t size, const array *targets, size_t target_count,
                             status (*visit)(void *context, const written_block *block), void *context);

#endif
