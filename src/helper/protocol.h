/* Messages between a rank and one of its helper processes, which run the same program. */
#ifndef HELPER_PROTOCOL_H
#define HELPER_PROTOCOL_H

#include "base/stage.h"
#include "batch/buffers.h"

typedef enum message_kind {
    MESSAGE_READY,  /* from the helper, once */
    MESSAGE_FILE,   /* to it: the input's number, a space, and the output's path */
    MESSAGE_BATCH,  /* from it: a batch in the shared arena, described for the GPU */
    MESSAGE_SORTED, /* to it: the batch's status, a space, and that status's message */
    MESSAGE_RESULT, /* from it: the file's entry in the report, or nothing if it is too large */
    MESSAGE_TOTALS  /* from it, once the rank has no more to say: helper_totals */
} message_kind;

typedef struct helper_totals {
    double stage_seconds[STAGE_COUNT];
    uint64_t batches, peak_memory_bytes;
    char method[METHOD_SIZE];
} helper_totals;

/* Both fail once the other process has ended. A 0 follows the data that is received. */
status channel_send(int socket, message_kind kind, const void *data, size_t size);
status channel_receive(int socket, message_kind *kind, buffer *data);

status channel_send_numbered(int socket, message_kind kind, uint64_t number, const char *text);
/* Returns the text of such a message. */
const char *channel_split_numbered(const buffer *data, uint64_t *number);

#endif
