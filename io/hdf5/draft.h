/* An output that starts as a copy of the input, though nothing is copied yet.
 *
 * HDF5 edits the draft as if it were that copy. A page that it writes goes to the output's file, and any
 * other is read from the input. What remains to be copied is then a list of ranges, which all ranks can
 * share. So the data that the job replaces is never copied, even if the draft is repacked. */
#ifndef HDF5_DRAFT_H
#define HDF5_DRAFT_H

#include "hdf5/driver.h"
#include "hdf5/input.h"

typedef struct copied_range {
    uint64_t from, to, size; /* from the input, to the output */
} copied_range;

typedef struct copy_list {
    copied_range *items;
    size_t count;
} copy_list;

typedef struct output_draft {
    file_driver driver;
    pool *owner;
    const raw_file *original;
    uint64_t original_size;
    raw_file stored;    /* the output's file */
    raw_file bytes;     /* for raw_write to the output_draft */
    uint8_t *written;   /* a bit for each of the original's pages */
    byte_range *wanted; /* in order; the rest reads as zeros, unless it was written */
    size_t wanted_count;

    /* A read of data in this range is only noted. See draft_take_deferred. */
    byte_range defers;
    const void *deferred_buffer;
    byte_range deferred;
} output_draft;

/* Creates the file at `path`. The pool must outlast every HDF5 handle to the draft. */
status draft_create(pool *owner, const input *original, const char *path, output_draft *created);
/* Whether a range has just the bytes of the file that was opened. */
bool draft_keeps(const output_draft *file, byte_range range);
/* Says that these ranges, too, hold nothing worth copying. */
status draft_leave_out(output_draft *file, const byte_range *ranges, size_t count);
/* Opens a draft that HDF5 has closed, for reading. */
status draft_open(pool *owner, output_draft *file, input *opened);

/* Lists what the draft's own file still lacks. */
status draft_list_missing(const output_draft *file, copy_list *copies);
/* Has a range of the draft appear at `address` in another, new file. What only the draft has is written now,
 * and the rest is listed, unless `copies` is NULL. */
status draft_copy_range(const output_draft *file, byte_range range, raw_file *to, uint64_t address,
                        copy_list *copies);
/* Whether HDF5 is writing a buffer that a deferred read should have filled, and from which range. */
bool draft_take_deferred(output_draft *file, const void *data, size_t size, byte_range *range);

#endif
