/* Tells HDF5 of chunks that already lie in its file, past the end that it knows.
 *
 * HDF5 has no call for that. So each chunk is written as usual, but the driver answers the request for space
 * with the chunk's own address, and drops the write. New parts of the index go after the chunks. What HDF5
 * changes in the file as it was laid out is held back, so that the caller can make it undoable. */
#ifndef HDF5_CHUNK_INDEX_H
#define HDF5_CHUNK_INDEX_H

#include "hdf5/array.h"
#include "hdf5/driver.h"

typedef struct held_write {
    uint64_t offset;
    size_t size;
    char *data;
} held_write;

typedef struct held_writes {
    held_write *items; /* in order */
    size_t count;
} held_writes;

typedef struct chunk_index {
    file_driver driver;
    pool *owner; /* of the held writes */
    pool handles;
    hid_t id;
    raw_file *bytes;
    uint64_t layout_size;
    held_writes held;
    bool places_array;
} chunk_index;

/* Whether HDF5 will ask the driver where each chunk of an output like this file goes. */
status chunk_index_can_adopt(const input *like, bool *can);

/* The file has `layout_size` bytes of HDF5's, and then chunks up to `end`. Call chunk_index_abandon whether
 * or not these succeed. */
status chunk_index_open(pool *owner, raw_file *bytes, uint64_t layout_size, uint64_t end, chunk_index *index);
/* Opens the dataset that a target's layout describes. */
status chunk_index_open_array(chunk_index *index, const char *link, const array *layout, array *opened);
/* Indexes a chunk that has an address, and stores any other block. */
status chunk_index_store(void *context, const array *to, const array_block *chunk);
/* The same for all of a contiguous dataset that has no space yet. */
status chunk_index_place_array(chunk_index *index, const array *opened, uint64_t address, uint64_t size);
status chunk_index_close(chunk_index *index);
void chunk_index_abandon(chunk_index *index);

#endif
