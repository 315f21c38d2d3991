/* Reads a dataset's integers, or one member of its compounds, in order and a bounded block at a time. */
#ifndef FORMATS_INTEGERS_H
#define FORMATS_INTEGERS_H

#include "formats/node.h"

typedef struct integer_reader {
    pool handles;
    array data;
    number_format format;
    size_t offset;         /* of the integer in an element */
    uint64_t width;        /* the elements in one step along the first axis */
    uint64_t first, count; /* the elements that `stored` holds */
    buffer stored;
    chunk_space chunks;
} integer_reader;

void integer_reader_free(integer_reader *reader);
#define SCOPED_INTEGER_READER(name) __attribute__((cleanup(integer_reader_free))) integer_reader name = {0}

/* `member` may be NULL. A dataset whose smallest block is too large to hold is STATUS_BAD_INPUT. */
status integer_reader_open(const node *dataset, const type_member *member, integer_reader *reader);
/* Gives the nth element in row-major order. One too large for an int64_t becomes INT64_MAX. */
status integer_reader_get(integer_reader *reader, uint64_t n, int64_t *value);

#endif
