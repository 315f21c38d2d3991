/* A staged dataset in the scratch file. One pass writes it in tiles of one shape, and another reads it in
 * tiles of another. In row-major order one of the two could need a system call for each element. So it is cut
 * wherever either kind of tile ends, and each of the resulting cells is stored in one piece. */
#ifndef PASS_SCRATCH_H
#define PASS_SCRATCH_H

#include "pass/route.h"

typedef struct scratch_array {
    array whole; /* its place in the file; only its cells are in row-major order there */
    uint64_t copy_tile[MAX_DIMS], sort_tile[MAX_DIMS];
} scratch_array;

/* Describes the dataset that an unpack or pack pass copies, which is at `address` in the file. */
scratch_array scratch_describe(const sort_task *task, const sort_schedule *schedule,
                               const schedule_pass *copying, const array *like, raw_file *file,
                               uint64_t address);
/* An array for array_read, which is valid as long as `staged` is. */
array scratch_reader(const scratch_array *staged);
/* Writes a part from `data`, which holds `frame`. Without a writer, no journal learns of it. */
status scratch_write(unit_writer *writer, const scratch_array *to, const box *part, const box *frame,
                     const char *data);

#endif
