#include "runtime/exchange.h"

#include <math.h>
#include <mpi.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/box.h"
#include "base/stage.h"

enum {
    REQUEST_TAG = 1,
    LASTING_REQUEST_TAG = 2,
    QUESTION_TAG = 3,
    FIRST_REPLY_TAG = 4,
    REPLY_TAGS = 30000, /* MPI promises 32,767 */
    RANGES_PER_REQUEST = 256,
    BYTES_PER_REQUEST = 1 << 20,
    MOST_PENDING = 16 /* the requests that a thread has open, and the replies that the server has */
};
#define LONGEST_SLEEP 200e-6

/* Sent as bytes, without the unused ranges. */
typedef struct request {
    uint64_t region, into_region, tag, count;
    struct {
        uint64_t offset, size;
    } ranges[RANGES_PER_REQUEST];
} request;

typedef struct service_reply {
    uint64_t answer;
    status outcome;
    char message[512];
} service_reply;

/* Two ranks draw their tags apart, so data for a server and data from one must never have the same. */
static int next_tag(bool for_server) {
    static atomic_uint drawn;
    return FIRST_REPLY_TAG + (int)(drawn++ % (REPLY_TAGS / 2)) * 2 + for_server;
}

/* MPI moves data only while it is being called, so a thread sleeps only once nothing has happened for a
 * while. */
static void pause_since(double last_work) {
    const double idle = clock_seconds() - last_work;
    if (idle < 10 * LONGEST_SLEEP)
        sched_yield();
    else
        sleep_seconds(LONGEST_SLEEP);
}

/* Returns whether a question was waiting. Its asker is ready for the reply, so the sending cannot block. */
static bool answer_question(const exchange_service *service) {
    int waiting = 0;
    MPI_Status sender;
    uint64_t asked[2];
    mpi_lock();
    MPI_Iprobe(MPI_ANY_SOURCE, QUESTION_TAG, MPI_COMM_WORLD, &waiting, &sender);
    if (waiting)
        MPI_Recv(asked, 2, MPI_UINT64_T, sender.MPI_SOURCE, QUESTION_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    mpi_unlock();
    if (!waiting)
        return false;
    service_reply reply = {0};
    reply.outcome = service->answer(service->context, asked[0], &reply.answer);
    snprintf(reply.message, sizeof reply.message, "%.511s", reply.outcome ? status_message() : "");
    mpi_lock();
    MPI_Send(&reply, sizeof reply, MPI_BYTE, sender.MPI_SOURCE, (int)asked[1], MPI_COMM_WORLD);
    mpi_unlock();
    return true;
}

/* Lets MPI copy straight between the ranges on both sides. Call it with MPI locked. */
static MPI_Datatype describe_ranges(const request *wanted, const MPI_Aint *addresses) {
    int sizes[RANGES_PER_REQUEST];
    for (uint64_t i = 0; i < wanted->count; i++)
        sizes[i] = (int)wanted->ranges[i].size;
    MPI_Datatype type;
    MPI_Type_create_hindexed((int)wanted->count, sizes, addresses, MPI_BYTE, &type);
    MPI_Type_commit(&type);
    return type;
}

/* A request that the server is at. */
typedef struct open_request {
    request wanted;
    MPI_Request transfer;
    char *staged; /* its ranges, one after the other, where MPI cannot reach the region */
    bool is_open, is_staged;
} open_request;

static status move_staged(const exchange_regions *regions, const open_request *slot) {
    const request *wanted = &slot->wanted;
    char *data = slot->staged;
    for (uint64_t i = 0; i < wanted->count; data += wanted->ranges[i++].size)
        TRY(regions->move(regions->context, wanted->region, wanted->ranges[i].offset, data,
                          wanted->ranges[i].size, wanted->into_region));
    return STATUS_OK;
}

/* Starts the transfer if a request is waiting. After a failure to read, the asker gets no bytes. */
static status begin_request(const exchange_server *server, open_request *slot) {
    const exchange_regions *regions = &server->regions;
    const int tag = server->lasts ? LASTING_REQUEST_TAG : REQUEST_TAG;
    request *wanted = &slot->wanted;
    int waiting = 0;
    MPI_Status sender;
    mpi_lock();
    MPI_Iprobe(MPI_ANY_SOURCE, tag, MPI_COMM_WORLD, &waiting, &sender);
    if (waiting)
        MPI_Recv(wanted, sizeof *wanted, MPI_BYTE, sender.MPI_SOURCE, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    mpi_unlock();
    if (!waiting)
        return STATUS_OK;
    char *bytes = regions->bytes(regions->context, wanted->region), *staged = slot->staged;
    slot->is_open = true;
    slot->is_staged = !bytes;
    const status outcome = !bytes && !wanted->into_region ? move_staged(regions, slot) : STATUS_OK;
    MPI_Aint addresses[RANGES_PER_REQUEST];
    mpi_lock();
    for (uint64_t i = 0; i < wanted->count; staged += wanted->ranges[i++].size)
        MPI_Get_address(bytes ? bytes + wanted->ranges[i].offset : staged, &addresses[i]);
    MPI_Datatype type = describe_ranges(wanted, addresses);
    if (wanted->into_region)
        MPI_Irecv(MPI_BOTTOM, 1, type, sender.MPI_SOURCE, (int)wanted->tag, MPI_COMM_WORLD, &slot->transfer);
    else
        MPI_Isend(MPI_BOTTOM, outcome == STATUS_OK, type, sender.MPI_SOURCE, (int)wanted->tag, MPI_COMM_WORLD,
                  &slot->transfer);
    MPI_Type_free(&type);
    mpi_unlock();
    return outcome;
}

static status advance_request(const exchange_regions *regions, open_request *slot) {
    int done = 0;
    mpi_lock();
    MPI_Test(&slot->transfer, &done, MPI_STATUS_IGNORE);
    mpi_unlock();
    slot->is_open = !done;
    return done && slot->is_staged && slot->wanted.into_region ? move_staged(regions, slot) : STATUS_OK;
}

static status serve(void *context, int thread) {
    (void)thread;
    exchange_server *server = context;
    open_request slots[MOST_PENDING] = {0};
    status outcome = STATUS_OK;
    int open = 0;
    for (double last_work = clock_seconds(); open > 0 || !server->thread.cancelled;) {
        bool worked = server->service.answer && answer_question(&server->service), may_begin = true;
        open = 0;
        for (size_t s = 0; server->regions.bytes && s < MOST_PENDING; s++) {
            const bool was_open = slots[s].is_open;
            slots[s].staged = server->staging.data + s * BYTES_PER_REQUEST;
            if (was_open)
                outcome = status_worse(outcome, advance_request(&server->regions, &slots[s]));
            else if (may_begin)
                outcome = status_worse(outcome, begin_request(server, &slots[s]));
            may_begin &= was_open || slots[s].is_open;
            worked |= was_open != slots[s].is_open;
            open += slots[s].is_open;
        }
        last_work = worked ? clock_seconds() : last_work;
        if (open > 0 || worked)
            pause_since(last_work);
        else
            sleep_seconds(fmin((clock_seconds() - last_work) / 10, LONGEST_SLEEP));
    }
    return outcome;
}

status exchange_start(const rank_group *ranks, exchange_server *server) {
    const bool offers = ranks->size > 1 && server->regions.bytes;
    TOGETHER(ranks,
             offers ? buffer_reserve(&server->staging, (size_t)MOST_PENDING * BYTES_PER_REQUEST) : STATUS_OK);
    const bool serves = offers || (ranks->size > 1 && server->service.answer);
    threads_start(&(thread_task){.run = serve, .context = server, .thread_count = serves}, &server->thread);
    return ranks_agree(ranks, threads_outcome(&server->thread));
}

status exchange_stop(exchange_server *server) {
    const bool ran = server->thread.threads != NULL;
    threads_join(&server->thread);
    buffer_free(&server->staging);
    return ran ? threads_outcome(&server->thread) : STATUS_OK;
}

/* Asks for the first ranges, as far as they are one rank's, and returns how many it has used up. */
static size_t ask(remote_range *ranges, size_t count, int request_tag, request *wanted,
                  MPI_Request pending[2]) {
    const int tag = next_tag(wanted->into_region), rank = ranges->rank;
    MPI_Aint addresses[RANGES_PER_REQUEST];
    size_t used = 0, room = BYTES_PER_REQUEST;
    mpi_lock();
    for (wanted->count = 0;
         wanted->count < RANGES_PER_REQUEST && room > 0 && used < count && ranges[used].rank == rank;
         wanted->count++) {
        remote_range *range = &ranges[used];
        const size_t size = min_u64(range->size, room);
        wanted->ranges[wanted->count].offset = range->offset;
        wanted->ranges[wanted->count].size = size;
        MPI_Get_address(range->here, &addresses[wanted->count]);
        *range = (remote_range){rank, range->offset + size, range->size - size, range->here + size};
        room -= size;
        used += range->size == 0;
    }
    wanted->tag = (uint64_t)tag;
    MPI_Datatype type = describe_ranges(wanted, addresses);
    if (wanted->into_region) /* it ends only once the server has begun, and so will finish before it stops */
        MPI_Issend(MPI_BOTTOM, 1, type, rank, tag, MPI_COMM_WORLD, &pending[0]);
    else
        MPI_Irecv(MPI_BOTTOM, 1, type, rank, tag, MPI_COMM_WORLD, &pending[0]);
    MPI_Type_free(&type);
    const size_t size = offsetof(request, ranges) + wanted->count * sizeof *wanted->ranges;
    MPI_Isend(wanted, (int)size, MPI_BYTE, rank, request_tag, MPI_COMM_WORLD, &pending[1]);
    mpi_unlock();
    return used;
}

static void await_all(MPI_Request *pending, int count, MPI_Status *outcomes) {
    const double began = clock_seconds();
    for (int done = 0;; pause_since(began)) {
        mpi_lock();
        MPI_Testall(count, pending, &done, outcomes);
        mpi_unlock();
        if (done)
            return;
    }
}

static bool is_empty(const MPI_Status *received) {
    int bytes = 0;
    mpi_lock();
    MPI_Get_count(received, MPI_BYTE, &bytes);
    mpi_unlock();
    return bytes == 0;
}

static int by_rank(const void *a, const void *b) {
    return ((const remote_range *)a)->rank - ((const remote_range *)b)->rank;
}

status exchange_move(size_t region, remote_range *ranges, size_t count, bool into_region) {
    IN_STAGE(STAGE_EXCHANGE);
    SCOPED_BUFFER(space);
    TRY(buffer_reserve(&space, MOST_PENDING * sizeof(request)));
    qsort(ranges, count, sizeof *ranges, by_rank);
    for (size_t done = 0; done < count;) {
        MPI_Request pending[2 * MOST_PENDING];
        MPI_Status outcomes[2 * MOST_PENDING];
        size_t asked = 0;
        for (; asked < MOST_PENDING && done < count; asked++) {
            request *wanted = (request *)space.data + asked;
            wanted->region = region % LASTING_REGION;
            wanted->into_region = into_region;
            done +=
                ask(ranges + done, count - done, region < LASTING_REGION ? REQUEST_TAG : LASTING_REQUEST_TAG,
                    wanted, &pending[2 * asked]);
        }
        await_all(pending, 2 * (int)asked, outcomes);
        for (size_t i = 0; !into_region && i < asked; i++)
            if (is_empty(&outcomes[2 * i]))
                return fail(STATUS_FAILED, "rank %d could not send what it holds",
                            outcomes[2 * i].MPI_SOURCE);
    }
    return STATUS_OK;
}

status exchange_ask_root(uint64_t question, uint64_t *answer) {
    IN_STAGE(STAGE_EXCHANGE);
    const uint64_t asked[] = {question, (uint64_t)next_tag(false)};
    service_reply reply;
    MPI_Request pending[2];
    mpi_lock();
    MPI_Irecv(&reply, sizeof reply, MPI_BYTE, 0, (int)asked[1], MPI_COMM_WORLD, &pending[0]);
    MPI_Isend(asked, 2, MPI_UINT64_T, 0, QUESTION_TAG, MPI_COMM_WORLD, &pending[1]);
    mpi_unlock();
    await_all(pending, 2, (MPI_Status[2]){0});
    *answer = reply.answer;
    return reply.outcome == STATUS_OK ? STATUS_OK : fail(reply.outcome, "%s", reply.message);
}
