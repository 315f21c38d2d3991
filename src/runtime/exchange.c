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
    STAGED_BYTES = BYTES_PER_REQUEST + PACKING_SLACK,
    MOST_PENDING = 16 /* the requests that a thread has open, and the replies that the server has */
};
#define LONGEST_SLEEP 200e-6
#define SLOW_RATE 150e6     /* bytes a second; the server's one thread packs several times as many */
#define LAG_FOR_PACKING 0.1 /* seconds; more than a hiccup */

/* Sent as bytes, without the unused ranges. */
typedef struct request {
    uint64_t region, into_region, tag, count, size;
    item_pattern pattern; /* zero unless the bytes travel packed */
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

static bool is_packed(const request *wanted) {
    return wanted->pattern.item_size > 0;
}

/* Lets MPI copy straight between the ranges on both sides. Call these two with MPI locked. */
static MPI_Datatype describe_ranges(const request *wanted, char *const *places) {
    int sizes[RANGES_PER_REQUEST];
    MPI_Aint addresses[RANGES_PER_REQUEST];
    for (uint64_t i = 0; i < wanted->count; i++) {
        sizes[i] = (int)wanted->ranges[i].size;
        MPI_Get_address(places[i], &addresses[i]);
    }
    MPI_Datatype type;
    MPI_Type_create_hindexed((int)wanted->count, sizes, addresses, MPI_BYTE, &type);
    MPI_Type_commit(&type);
    return type;
}

static MPI_Datatype describe_bytes(char *bytes, size_t size) {
    return describe_ranges(&(request){.count = 1, .ranges = {{.size = size}}}, &bytes);
}

static size_t received_bytes(const MPI_Status *received) {
    int bytes = 0;
    mpi_lock();
    MPI_Get_count(received, MPI_BYTE, &bytes);
    mpi_unlock();
    return (size_t)bytes;
}

/* A request that the server is at. */
typedef struct open_request {
    request wanted;
    MPI_Request transfer;
    char *staged; /* its ranges, one after the other or packed, unless MPI reaches them in the region */
    bool is_open, is_staged;
} open_request;

/* Copies between the region and the staged bytes, whose size it takes or gives. */
static status move_staged(const exchange_server *server, const open_request *slot, size_t *size) {
    const exchange_regions *regions = &server->regions;
    const request *wanted = &slot->wanted;
    char *plain = is_packed(wanted) ? server->staging + (size_t)MOST_PENDING * STAGED_BYTES : slot->staged;
    if (is_packed(wanted) && wanted->into_region)
        TRY(items_unpack(wanted->pattern, slot->staged, *size, plain, wanted->size));
    for (uint64_t i = 0, done = 0; i < wanted->count; done += wanted->ranges[i++].size)
        TRY(regions->move(regions->context, wanted->region, wanted->ranges[i].offset, plain + done,
                          wanted->ranges[i].size, wanted->into_region));
    if (!wanted->into_region)
        *size =
            is_packed(wanted) ? items_pack(wanted->pattern, plain, wanted->size, slot->staged) : wanted->size;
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
    char *bytes = is_packed(wanted) ? NULL : regions->bytes(regions->context, wanted->region);
    slot->is_open = true;
    slot->is_staged = !bytes;
    size_t size = STAGED_BYTES;
    const status outcome = !bytes && !wanted->into_region ? move_staged(server, slot, &size) : STATUS_OK;
    char *places[RANGES_PER_REQUEST];
    for (uint64_t i = 0; bytes && i < wanted->count; i++)
        places[i] = bytes + wanted->ranges[i].offset;
    mpi_lock();
    MPI_Datatype type = bytes ? describe_ranges(wanted, places) : describe_bytes(slot->staged, size);
    if (wanted->into_region)
        MPI_Irecv(MPI_BOTTOM, 1, type, sender.MPI_SOURCE, (int)wanted->tag, MPI_COMM_WORLD, &slot->transfer);
    else
        MPI_Isend(MPI_BOTTOM, outcome == STATUS_OK, type, sender.MPI_SOURCE, (int)wanted->tag, MPI_COMM_WORLD,
                  &slot->transfer);
    MPI_Type_free(&type);
    mpi_unlock();
    return outcome;
}

static status advance_request(const exchange_server *server, open_request *slot) {
    int done = 0;
    MPI_Status received;
    mpi_lock();
    MPI_Test(&slot->transfer, &done, &received);
    mpi_unlock();
    slot->is_open = !done;
    return done && slot->is_staged && slot->wanted.into_region
               ? move_staged(server, slot, &(size_t){received_bytes(&received)})
               : STATUS_OK;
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
            slots[s].staged = server->staging + s * STAGED_BYTES;
            if (was_open)
                outcome = status_worse(outcome, advance_request(server, &slots[s]));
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

/* Few of its pages are ever used, and a buffer would have huge ones. */
static status allocate_staging(exchange_server *server) {
    TRY_ALLOC(server->staging = malloc((size_t)(MOST_PENDING + 1) * STAGED_BYTES));
    return STATUS_OK;
}

status exchange_start(const rank_group *ranks, exchange_server *server) {
    const bool offers = ranks->size > 1 && server->regions.bytes;
    TOGETHER(ranks, offers ? allocate_staging(server) : STATUS_OK);
    const bool serves = offers || (ranks->size > 1 && server->service.answer);
    threads_start(&(thread_task){.run = serve, .context = server, .thread_count = serves}, &server->thread);
    return ranks_agree(ranks, threads_outcome(&server->thread));
}

status exchange_stop(exchange_server *server) {
    const bool ran = server->thread.threads != NULL;
    threads_join(&server->thread);
    free(server->staging);
    server->staging = NULL;
    return ran ? threads_outcome(&server->thread) : STATUS_OK;
}

/* A request that a thread has open. */
typedef struct own_request {
    request wanted;
    int rank;
    char *here[RANGES_PER_REQUEST];
    char *packed;
} own_request;

/* Takes the first ranges, as far as they are one rank's and have room. Returns how many it has used up. */
static size_t take_ranges(remote_range *ranges, size_t count, size_t room, own_request *own) {
    request *wanted = &own->wanted;
    size_t used = 0;
    own->rank = ranges->rank;
    for (wanted->count = wanted->size = 0; wanted->count < RANGES_PER_REQUEST && wanted->size < room &&
                                           used < count && ranges[used].rank == own->rank;
         wanted->count++) {
        remote_range *range = &ranges[used];
        const size_t size = min_u64(range->size, room - wanted->size);
        wanted->ranges[wanted->count].offset = range->offset;
        wanted->ranges[wanted->count].size = size;
        wanted->size += size;
        own->here[wanted->count] = range->here;
        range->offset += size;
        range->here += size;
        range->size -= size;
        used += range->size == 0;
    }
    return used;
}

static void copy_ranges(const own_request *own, char *plain) {
    const request *wanted = &own->wanted;
    for (uint64_t i = 0; i < wanted->count; plain += wanted->ranges[i++].size)
        memcpy(wanted->into_region ? plain : own->here[i], wanted->into_region ? own->here[i] : plain,
               wanted->ranges[i].size);
}

static void ask(own_request *own, int request_tag, char *plain, MPI_Request pending[2]) {
    request *wanted = &own->wanted;
    const int tag = next_tag(wanted->into_region);
    size_t packed_size = wanted->size + PACKING_SLACK;
    wanted->tag = (uint64_t)tag;
    if (is_packed(wanted) && wanted->into_region) {
        copy_ranges(own, plain);
        packed_size = items_pack(wanted->pattern, plain, wanted->size, own->packed);
    }
    mpi_lock();
    MPI_Datatype type =
        is_packed(wanted) ? describe_bytes(own->packed, packed_size) : describe_ranges(wanted, own->here);
    if (wanted->into_region) /* it ends only once the server has begun, and so will finish before it stops */
        MPI_Issend(MPI_BOTTOM, 1, type, own->rank, tag, MPI_COMM_WORLD, &pending[0]);
    else
        MPI_Irecv(MPI_BOTTOM, 1, type, own->rank, tag, MPI_COMM_WORLD, &pending[0]);
    MPI_Type_free(&type);
    const size_t size = offsetof(request, ranges) + wanted->count * sizeof *wanted->ranges;
    MPI_Isend(wanted, (int)size, MPI_BYTE, own->rank, request_tag, MPI_COMM_WORLD, &pending[1]);
    mpi_unlock();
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

static status take_reply(const own_request *own, const MPI_Status *received, char *plain) {
    const size_t size = received_bytes(received);
    if (size == 0)
        return fail(STATUS_FAILED, "rank %d could not send what it holds", own->rank);
    if (!is_packed(&own->wanted))
        return STATUS_OK;
    TRY(items_unpack(own->wanted.pattern, own->packed, size, plain, own->wanted.size));
    copy_ranges(own, plain);
    return STATUS_OK;
}

static int by_rank(const void *a, const void *b) {
    return ((const remote_range *)a)->rank - ((const remote_range *)b)->rank;
}

/* The packed requests that are open together share the room of one, which bounds the thread's memory. */
static status move_ranges(size_t region, remote_range *ranges, size_t count, bool into_region, bool packs) {
    IN_STAGE(STAGE_EXCHANGE);
    SCOPED_BUFFER(space);
    TRY(buffer_reserve(&space, MOST_PENDING * sizeof(own_request) +
                                   (packs ? 2 * STAGED_BYTES + MOST_PENDING * PACKING_SLACK : 0)));
    own_request *own = (own_request *)space.data;
    char *plain = (char *)(own + MOST_PENDING);
    qsort(ranges, count, sizeof *ranges, by_rank);
    for (size_t done = 0; done < count;) {
        MPI_Request pending[2 * MOST_PENDING];
        MPI_Status outcomes[2 * MOST_PENDING];
        size_t asked = 0;
        for (size_t taken = 0; asked < MOST_PENDING && done < count && taken < BYTES_PER_REQUEST; asked++) {
            request *wanted = &own[asked].wanted;
            wanted->region = region % LASTING_REGION;
            wanted->into_region = into_region;
            wanted->pattern = packs ? ranges[done].pattern : (item_pattern){0};
            own[asked].packed = packs ? plain + STAGED_BYTES + taken + asked * PACKING_SLACK : NULL;
            done += take_ranges(ranges + done, count - done, BYTES_PER_REQUEST - taken, &own[asked]);
            taken += packs ? wanted->size : 0;
            ask(&own[asked], region < LASTING_REGION ? REQUEST_TAG : LASTING_REQUEST_TAG, plain,
                &pending[2 * asked]);
        }
        await_all(pending, 2 * (int)asked, outcomes);
        for (size_t i = 0; !into_region && i < asked; i++)
            TRY(take_reply(&own[i], &outcomes[2 * i], plain));
    }
    return STATUS_OK;
}

/* Notes that a thread begins or ends a move. Returns how far the rank has fallen behind SLOW_RATE, in the
 * time in which any thread was at one. */
static double note_pace(int movers, uint64_t moved_bytes) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static double noted_at, lag;
    static int moving;
    pthread_mutex_lock(&lock);
    const double now = clock_seconds();
    lag += (moving ? now - noted_at : 0) - (double)moved_bytes / SLOW_RATE;
    const double seconds = lag = fmax(0, fmin(lag, 2 * LAG_FOR_PACKING));
    noted_at = now;
    moving += movers;
    pthread_mutex_unlock(&lock);
    return seconds;
}

status exchange_move(size_t region, remote_range *ranges, size_t count, bool into_region) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += ranges[i].size;
    const bool packs = note_pace(1, 0) > LAG_FOR_PACKING && bytes > 0 && ranges->pattern.item_size > 0;
    const status outcome = move_ranges(region, ranges, count, into_region, packs);
    note_pace(-1, bytes);
    return outcome;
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
