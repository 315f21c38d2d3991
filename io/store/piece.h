/* A piece: the records that one unit leaves in the journal, packed into bytes. A data record is a block that
 * waits for HDF5 to store it, and a chunk record one that it only has to index. A checksum record describes a
 * block that the unit wrote itself. */
#ifndef STORE_PIECE_H
#define STORE_PIECE_H

#include "array/array.h"

typedef struct piece {
    buffer bytes;
    size_t size;
    buffer chunks; /* those of the chunk records, one after the other, until the unit writes them */
    size_t chunks_size;
    size_t address_record; /* where the last one is in `bytes` */
    size_t part_record;    /* likewise */
} piece;

/* The numbers are stored. The parts of a divided output count from WRITTEN_PARTS. */
enum { WRITTEN_OUTPUT, WRITTEN_SCRATCH, WRITTEN_SHARD, WRITTEN_PARTS };
typedef uint32_t written_file;

/* A part of a contiguous array in a file. */
typedef struct written_block {
    written_file file;
    uint64_t address, element_size;
    box extent, part;
    uint64_t checksum; /* XXH3-64 of the part's elements, in row-major order */
} written_block;

/* The first comes before some chunk records, and the second says where their chunks went. */
status piece_begin_chunks(piece *packed);
void piece_place_chunks(piece *packed, uint64_t address);
/* Encodes a part of a frame for a target, as array_encode does, and appends the records. With `sets_aside`,
 * an encoded chunk gets a chunk record. */
status piece_add(piece *packed, size_t target, const array *layout, const box *part, const box *frame,
                 const char *data, bool sets_aside, chunk_space *space);
status piece_add_checksum(piece *packed, const written_block *block);
/* The data and chunk records between these two belong to one part of a divided output. */
status piece_begin_part(piece *packed, size_t part);
void piece_end_part(piece *packed);

/* Calls `store` for each data or chunk record, having checked that it fits its target. */
status piece_unpack(const char *bytes, size_t size, const array *targets, size_t target_count,
                    status (*store)(void *context, const array *to, const array_block *item), void *context);
/* Calls `visit` for each checksum record. Of the targets, it needs only the layouts. */
status piece_visit_checksums(const char *bytes, size_t size, const array *targets, size_t target_count,
                             status (*visit)(void *context, const written_block *block), void *context);
/* Calls `visit` for each part's records, which piece_unpack can read. */
status piece_visit_parts(const char *bytes, size_t size,
                         status (*visit)(void *context, uint64_t part, const char *records, size_t size),
                         void *context);

#endif
