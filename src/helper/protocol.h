/* Messages between a rank and one of its helper processes, which run the same program. */
#ifndef HELPER_PROTOCOL_H
#define HELPER_PROTOCOL_H

#include "base/stage.h"
#include "base/traffic.h"
#include "batch/buffers.h"

/* A helper's arguments: this name, HELPER_SETTINGS, and then the rank's own. */
#define HELPER_NAME "rowsort-helper"
/* The descriptor of its socket, and its memory budget. */
#define HELPER_SETTINGS "%d %" PRIu64

typedef enum message_kind {
    MESSAGE_READY,  /* from the helper, once */
    MESSAGE_FILE,   /* to it: the input's number, a space, and the output's path */
    MESSAGE_TOTALS, /* from it, after each file: helper_totals */
    MESSAGE_RESULT, /* from it, after that: the file's packed result, or nothing if the file is too large */
    MESSAGE_CRASH,  /* from it, as it ends: why */
    MESSAGE_PEAK    /* from it, once the rank has no more to say: its peak memory */
} message_kind;

typedef struct helper_totals {
    double stage_seconds[STAGE_COUNT];
    uint64_t batches, traffic[TRAFFIC_KINDS];
    char method[METHOD_SIZE];
} helper_totals;

/* Both fail once the other process has ended. A 0 follows the data that is received, and `size` may be NULL.
 */
status channel_send(int socket, message_kind kind, const void *data, size_t size);
status channel_receive(int socket, message_kind *kind, buffer *data, size_t *size);

status channel_send_numbered(int socket, message_kind kind, uint64_t number, const char *text);
/* Returns the text of such a message. */
const char *channel_split_numbered(const buffer *data, uint64_t *number);

#endif
