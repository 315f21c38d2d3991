#include "runtime/exchange.h"

#include <mpi.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/box.h"
#include "base/stage.h"

enum {
    REQUEST_TAG = 1,
    QUESTION_TAG = 2,
    FIRST_REPLY_TAG = 3,
    REPLY_TAGS = 30000, /* MPI promises 32,767 */
    RANGES_PER_REQUEST = 256,
    MOST_PENDING = 16 /* the requests that a thread has open, and the replies that the server has */
};
#define LONGEST_SLEEP 200e-6

/* Sent as bytes, without the unused ranges. */
typedef struct request {
    uint64_t region, reply_tag, count;
    struct {
        uint64_t offset, size;
    } ranges[RANGES_PER_REQUEST];
} request;

typedef struct service_reply {
    uint64_t answer;
    status outcome;
    char message[512];
} service_reply;

static int next_reply_tag(void) {
    static atomic_uint next_tag;
    return FIRST_REPLY_TAG + (int)(next_tag++ % REPLY_TAGS);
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

/* Starts a reply if a request is waiting. Call it with MPI locked. */
static bool answer(const exchange_server *server, MPI_Request *reply) {
    int waiting = 0;
    MPI_Status sender;
    MPI_Iprobe(MPI_ANY_SOURCE, REQUEST_TAG, MPI_COMM_WORLD, &waiting, &sender);
    if (!waiting)
        return false;
    request wanted;
    MPI_Aint addresses[RANGES_PER_REQUEST];
    MPI_Recv(&wanted, sizeof wanted, MPI_BYTE, sender.MPI_SOURCE, REQUEST_TAG, MPI_COMM_WORLD,
             MPI_STATUS_IGNORE);
    for (uint64_t i = 0; i < wanted.count; i++)
        MPI_Get_address(server->regions[wanted.region] + wanted.ranges[i].offset, &addresses[i]);
    MPI_Datatype type = describe_ranges(&wanted, addresses);
    MPI_Isend(MPI_BOTTOM, 1, type, sender.MPI_SOURCE, (int)wanted.reply_tag, MPI_COMM_WORLD, reply);
    MPI_Type_free(&type);
    return true;
}

/* MPI moves data only while it is being called, so this sleeps only when no reply is under way. */
static status serve(void *context, int thread) {
    (void)thread;
    exchange_server *server = context;
    MPI_Request replies[MOST_PENDING];
    int pending = 0;
    for (double last_work = clock_seconds(); pending > 0 || !server->thread.cancelled;) {
        const bool answered = server->service.answer && answer_question(&server->service);
        mpi_lock();
        while (server->regions && pending < MOST_PENDING && answer(server, &replies[pending]))
            pending++;
        const bool busy = pending > 0 || answered;
        for (int r = pending - 1, done; r >= 0; r--) {
            MPI_Test(&replies[r], &done, MPI_STATUS_IGNORE);
            if (done)
                replies[r] = replies[--pending];
        }
        mpi_unlock();
        const double now = clock_seconds(), idle = now - last_work;
        if (busy) {
            last_work = now;
            sched_yield();
        } else {
            sleep_seconds(idle < 10 * LONGEST_SLEEP ? idle / 10 : LONGEST_SLEEP);
        }
    }
    return STATUS_OK;
}

status exchange_start(const rank_group *ranks, exchange_server *server) {
    const bool serves = ranks->size > 1 && (server->regions || (server->service.answer && is_root(ranks)));
    threads_start(&(thread_task){.run = serve, .context = server, .thread_count = serves}, &server->thread);
    return ranks_agree(ranks, threads_outcome(&server->thread));
}

void exchange_stop(exchange_server *server) {
    threads_join(&server->thread);
}

/* Asks for the first ranges, as far as they are one rank's, and returns how many that is. */
static size_t ask(size_t region, const remote_range *ranges, size_t count, request *wanted,
                  MPI_Request pending[2]) {
    const int tag = next_reply_tag();
    MPI_Aint addresses[RANGES_PER_REQUEST];
    size_t taken = 0;
    mpi_lock();
    for (; taken < min_u64(count, RANGES_PER_REQUEST) && ranges[taken].rank == ranges->rank; taken++) {
        wanted->ranges[taken].offset = ranges[taken].offset;
        wanted->ranges[taken].size = ranges[taken].size;
        MPI_Get_address(ranges[taken].to, &addresses[taken]);
    }
    wanted->region = region;
    wanted->reply_tag = (uint64_t)tag;
    wanted->count = taken;
    MPI_Datatype type = describe_ranges(wanted, addresses);
    MPI_Irecv(MPI_BOTTOM, 1, type, ranges->rank, tag, MPI_COMM_WORLD, &pending[0]);
    MPI_Type_free(&type);
    const size_t size = offsetof(request, ranges) + taken * sizeof *wanted->ranges;
    MPI_Isend(wanted, (int)size, MPI_BYTE, ranges->rank, REQUEST_TAG, MPI_COMM_WORLD, &pending[1]);
    mpi_unlock();
    return taken;
}

static void await_all(MPI_Request *pending, int count) {
    MPI_Status outcomes[2 * MOST_PENDING];
    const double began = clock_seconds();
    for (int done = 0;;) {
        mpi_lock();
        MPI_Testall(count, pending, &done, outcomes);
        mpi_unlock();
        if (done)
            return;
        if (clock_seconds() - began < 10 * LONGEST_SLEEP)
            sched_yield();
        else
            sleep_seconds(LONGEST_SLEEP);
    }
}

static int by_rank(const void *a, const void *b) {
    return ((const remote_range *)a)->rank - ((const remote_range *)b)->rank;
}

status exchange_fetch(size_t region, remote_range *ranges, size_t count) {
    IN_STAGE(STAGE_EXCHANGE);
    SCOPED_BUFFER(space);
    TRY(buffer_reserve(&space, MOST_PENDING * sizeof(request)));
    qsort(ranges, count, sizeof *ranges, by_rank);
    for (size_t done = 0; done < count;) {
        MPI_Request pending[2 * MOST_PENDING];
        size_t asked = 0;
        for (; asked < MOST_PENDING && done < count; asked++)
            done +=
                ask(region, ranges + done, count - done, (request *)space.data + asked, &pending[2 * asked]);
        await_all(pending, 2 * (int)asked);
    }
    return STATUS_OK;
}

status exchange_ask_root(uint64_t question, uint64_t *answer) {
    IN_STAGE(STAGE_EXCHANGE);
    const uint64_t asked[] = {question, (uint64_t)next_reply_tag()};
    service_reply reply;
    MPI_Request pending[2];
    mpi_lock();
    MPI_Irecv(&reply, sizeof reply, MPI_BYTE, 0, (int)asked[1], MPI_COMM_WORLD, &pending[0]);
    MPI_Isend(asked, 2, MPI_UINT64_T, 0, QUESTION_TAG, MPI_COMM_WORLD, &pending[1]);
    mpi_unlock();
    await_all(pending, 2);
    *answer = reply.answer;
    return reply.outcome == STATUS_OK ? STATUS_OK : fail(reply.outcome, "%s", reply.message);
}
