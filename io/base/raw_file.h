/* Files as bytes. Reads and writes of disjoint ranges may run on many threads at once. */
#ifndef BASE_RAW_FILE_H
#define BASE_RAW_FILE_H

#include "base/checksum.h"
#include "base/mapped_writes.h"
#include "base/path.h"

typedef struct raw_file raw_file;

/* Another way to write a file, for when several nodes share it. */
typedef struct raw_writer {
    status (*write)(raw_file *file, uint64_t offset, const char *data, size_t size);
    status (*sync)(raw_file *file);
} raw_writer;

struct raw_file {
    const char *path;
    int descriptor;
    bool early_write_back;    /* start each write on its way to the disk, so that a sync finds little to do */
    bool keeps_holes;         /* long runs of zeros become holes; they do not lengthen the file */
    bool spans_nodes;         /* other nodes write it too */
    mapped_writes *mapped;    /* optional */
    const raw_writer *writer; /* NULL for plain system calls */
    void *writer_state;
};

/* The pool closes the file. The flags are open(2)'s. */
status raw_open(pool *owner, const char *path, int flags, raw_file *file);
status raw_size(const raw_file *file, uint64_t *size);
status raw_resize(raw_file *file, uint64_t size);
/* STATUS_DAMAGED if the file ends too early. */
status raw_read(const raw_file *file, uint64_t offset, void *data, size_t size);
/* Across nodes, the kernel's read-ahead fetches what other nodes need, and has too few requests in flight to
 * keep up with writes. After this call, which comes before any thread starts, large reads ask for all of
 * their own bytes at once, and for no others. */
void raw_share_reads_among_nodes(void);
bool raw_reads_are_shared(void);
/* Starts to bring a range into the page cache. */
void raw_request(const raw_file *file, uint64_t offset, uint64_t size);
status raw_write(raw_file *file, uint64_t offset, const void *data, size_t size);
status raw_sync(raw_file *file);
/* Reports the write errors that a network file system keeps until close. */
status raw_flush(raw_file *file);
/* Drops this machine's cached pages of the file, but for those that wait to be written. */
void raw_forget_pages(const raw_file *file);
/* Claims the disk space, where the file system can. */
status raw_reserve(raw_file *file, uint64_t offset, uint64_t size);
/* Copies a range to where another file has never been written, leaving holes as holes. */
status raw_copy(const raw_file *from, uint64_t offset, raw_file *to, uint64_t address, uint64_t size);
/* Only a hint: no data may be skipped on its word. */
bool raw_has_holes(const raw_file *file, uint64_t offset, uint64_t size);
/* Adds a range's bytes to a checksum, reading them through `space`. */
status raw_checksum(const raw_file *file, uint64_t offset, uint64_t size, buffer *space,
                    checksum_state *state);
/* Adds to `sum` a checksum for each block of a range that is not all zeros. So it does not matter
 * where the file system keeps them. docs/internals/stored-formats.md defines the blocks. They are cut and
 * seeded as if the range lay at `address`. */
#define SPARSE_BLOCK ((uint64_t)256 << 10)
status raw_checksum_sparse(const raw_file *file, uint64_t offset, uint64_t address, uint64_t size,
                           buffer *space, uint64_t *sum);
/* Fails if the file's path no longer leads to it. */
status raw_check_named(const raw_file *file);

typedef struct byte_range {
    uint64_t begin, end;
} byte_range;

/* Replaces the ranges by the parts of a file of this size that they leave, in order, and returns how many
 * those are. The array needs room for one more range. */
size_t byte_ranges_invert(byte_range *ranges, size_t count, uint64_t size);

/* Syncs a file or a folder. */
status sync_path(const char *path);

#endif
