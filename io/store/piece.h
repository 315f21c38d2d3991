/* A piece: the records that one batch has for the output, packed into bytes. */
#ifndef STORE_PIECE_H
#define STORE_PIECE_H

#include "hdf5/array.h"

typedef struct piece {
    buffer bytes;
    size_t size;
} piece;

/* Encodes a part of a frame for a target, as array_encode does, and appends the records. */
status piece_add(piece *packed, size_t target, const array *layout, const box *part, const box *frame,
                 const char *data, chunk_space *space);

/* Calls `store` for each record, having checked that it fits its target. */
status piece_unpack(const char *bytes, size_t size, const array *targets, size_t target_count,
                    status (*store)(const array *to, const array_block *item));

#endif
