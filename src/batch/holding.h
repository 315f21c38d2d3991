/* Bytes that wait on one rank from one pass to the next. Only where they lie differs. */
#ifndef BATCH_HOLDING_H
#define BATCH_HOLDING_H

#include "base/box.h"
#include "base/raw_file.h"
#include "runtime/exchange.h"

/* Data waits in the first of these that has room for it, except that a resident batch prefers the GPU. */
typedef enum waiting_place {
    WAITS_NOWHERE,
    WAITS_IN_HOST,
    WAITS_IN_GPU,
    WAITS_IN_LOCAL_SCRATCH,
    WAITS_IN_SHARED_SCRATCH /* that is no holding, but files that every rank opens */
} waiting_place;

/* For the report, and in words. */
const char *waiting_place_name(waiting_place place);

typedef struct holding {
    waiting_place place;
    uint64_t size;
    char *bytes; /* in memory, of the host or of the GPU */
    raw_file file;
} holding;

/* `folder` is for local scratch. Its file has no name, so it goes with the process. */
status holding_create(waiting_place place, uint64_t size, const char *folder, holding *created);
void holding_free(holding *held);

/* These are thread-safe. */
status holding_read(const holding *from, uint64_t offset, char *data, size_t size);
status holding_write(holding *to, uint64_t offset, const char *data, size_t size);
/* Copies a part between an array at `offset` in a holding in memory, and one in `data`. Each holds its frame.
 */
status holding_copy_box(holding *held, uint64_t offset, const box *held_frame, char *data, const box *frame,
                        const box *part, size_t element_size, bool into_holding);

/* Offers an array of holdings to other ranks, as regions with those numbers. */
exchange_regions holdings_as_regions(holding *holdings);

#endif
