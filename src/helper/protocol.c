#include "helper/protocol.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/socket.h>

typedef struct header {
    uint64_t kind, size;
} header;

static status send_all(int socket, const void *data, size_t size) {
    for (size_t done = 0; done < size;) {
        const ssize_t count = send(socket, (const char *)data + done, size - done, MSG_NOSIGNAL);
        if (count < 0 && errno != EINTR)
            return fail_errno(STATUS_FAILED, "reach", "another process of this rank");
        done += count > 0 ? (size_t)count : 0;
    }
    return STATUS_OK;
}

static status receive_all(int socket, void *data, size_t size) {
    for (size_t done = 0; done < size;) {
        const ssize_t count = recv(socket, (char *)data + done, size - done, 0);
        if (count == 0 || (count < 0 && errno != EINTR))
            return fail(STATUS_FAILED, "the process that was sorting it has ended");
        done += count > 0 ? (size_t)count : 0;
    }
    return STATUS_OK;
}

status channel_send(int socket, message_kind kind, const void *data, size_t size) {
    TRY(send_all(socket, &(header){kind, size}, sizeof(header)));
    return send_all(socket, data, size);
}

status channel_receive(int socket, message_kind *kind, buffer *data, size_t *size) {
    header received;
    TRY(receive_all(socket, &received, sizeof received));
    *kind = (message_kind)received.kind;
    if (size)
        *size = received.size;
    TRY(buffer_reserve(data, received.size + 1));
    data->data[received.size] = '\0';
    return receive_all(socket, data->data, received.size);
}

status channel_send_numbered(int socket, message_kind kind, uint64_t number, const char *text) {
    SCOPED_POOL(scope);
    const char *line = pool_format(&scope, "%" PRIu64 " %s", number, text);
    TRY_ALLOC(line);
    return channel_send(socket, kind, line, strlen(line));
}

const char *channel_split_numbered(const buffer *data, uint64_t *number) {
    char *space = NULL;
    *number = strtoull(data->data, &space, 10);
    return space + 1;
}
