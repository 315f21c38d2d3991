#include "runtime/ranks.h"

#include <ctype.h>
#include <limits.h>
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/box.h"
#include "base/stage.h"

const rank_group lone_thread = {.size = 1, .local_size = 1, .nodes = 1, .one_thread = true};

static pthread_mutex_t library_lock = PTHREAD_MUTEX_INITIALIZER;
static MPI_Comm node_ranks;
static bool started;

void mpi_lock(void) {
    pthread_mutex_lock(&library_lock);
}

void mpi_unlock(void) {
    pthread_mutex_unlock(&library_lock);
}

/* The value of the first of these variables that is set, or -1. */
static int first_variable(const char *const *names) {
    for (; *names; names++) {
        const char *value = getenv(*names);
        if (value && *value)
            return (int)strtol(value, NULL, 10);
    }
    return -1;
}
#define VARIABLE(...) first_variable((const char *const[]){__VA_ARGS__, NULL})

int launcher_local_rank(void) {
    return VARIABLE("OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "PALS_LOCAL_RANKID", "SLURM_LOCALID");
}

const char *mpi_version(void) {
    static _Thread_local char text[MPI_MAX_LIBRARY_VERSION_STRING];
    int length = 0;
    MPI_Get_library_version(text, &length);
    text[strcspn(text, ",\n")] = '\0';
    /* MPICH pads its line into columns. */
    char *out = text;
    for (const char *in = text; *in; in++)
        if (!isblank((unsigned char)*in) || !isblank((unsigned char)in[1]))
            *out++ = (char)(*in == '\t' ? ' ' : *in);
    *out = '\0';
    return text;
}

/* The number of ranks that the launcher states, or -1. PMIx and Cray's PALS state only each task's rank. */
static int launched_size(void) {
    return VARIABLE("OMPI_COMM_WORLD_SIZE", "PMI_SIZE");
}

static int launched_rank(void) {
    return VARIABLE("PMIX_RANK", "PMI_RANK", "PALS_RANKID");
}

/* MPI_Init takes about half a second, which a lone process is spared. */
static status needs_mpi(bool *needed) {
    const int size = launched_size(), forced = VARIABLE("ROWSORT_MPI");
    *needed = forced >= 0 ? forced : size > 1 || (size < 0 && launched_rank() >= 0);
    if (forced < 0 && !*needed && size < 0 && VARIABLE("SLURM_STEP_NUM_TASKS") > 1)
        return fail(STATUS_BAD_INPUT, "srun started several tasks without MPI; add --mpi=pmix, or set "
                                      "ROWSORT_MPI=0 if each task is to work alone");
    return STATUS_OK;
}

static bool launched_with_others(void) {
    return launched_rank() > 0 || VARIABLE("PALS_LOCAL_SIZE", "SLURM_STEP_NUM_TASKS") > 1;
}

/* MPICH and Open MPI 5 make each task a world of one when the launcher speaks another PMI than theirs. */
static status check_world(const rank_group *world, int launched, bool with_others) {
    if (launched > 0 ? launched == world->size : world->size > 1 || !with_others)
        return STATUS_OK;
    return fail(
        STATUS_BAD_INPUT,
        "the launcher started several tasks, but MPI did not join them: it belongs to another MPI than "
        "%s, which rowsort was built with, or needs another --mpi type; set ROWSORT_MPI=0 if each task "
        "is to work alone",
        mpi_version());
}

static void on_mpi_error(MPI_Comm *communicator, int *code, ...) {
    char text[MPI_MAX_ERROR_STRING];
    int length = 0;
    MPI_Error_string(*code, text, &length);
    fprintf(stderr, "rowsort: MPI failed: %s\n", text);
    MPI_Abort(*communicator, STATUS_FAILED);
}

void ranks_tune_environment(void) {
    /* Most of Open MPI's start-up goes on probing networks, which ranks on one node do not need. */
    const int size = VARIABLE("OMPI_COMM_WORLD_SIZE");
    if (size > 0 && size == VARIABLE("OMPI_COMM_WORLD_LOCAL_SIZE")) {
        setenv("OMPI_MCA_pml", "ob1", 0);
        setenv("OMPI_MCA_btl", "^tcp,openib,ofi,uct,usnic,smcuda", 0);
        setenv("OMPI_MCA_osc", "^ucx", 0);
    }
}

static status start_mpi(rank_group *world) {
    IN_STAGE(STAGE_START);
    const int launched = launched_size(); /* MPI_Init overwrites some of the launcher's variables */
    const bool with_others = launched_with_others();
    int provided = 0;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &provided);
    started = true;
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(on_mpi_error, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    MPI_Errhandler_free(&handler);
    MPI_Comm_rank(MPI_COMM_WORLD, &world->rank);
    MPI_Comm_size(MPI_COMM_WORLD, &world->size);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node_ranks);
    MPI_Comm_rank(node_ranks, &world->local_rank);
    MPI_Comm_size(node_ranks, &world->local_size);
    uint64_t nodes = world->local_rank == 0;
    ranks_sum(world, &nodes, 1);
    world->nodes = (int)nodes;
    world->forces_mpi_io = VARIABLE("ROWSORT_MPI_IO") > 0;
    world->spans_nodes = nodes > 1 || world->forces_mpi_io;
    if (world->spans_nodes)
        raw_share_reads_among_nodes();
    if (world->size > 1 && provided < MPI_THREAD_SERIALIZED)
        return fail(STATUS_FAILED, "this MPI cannot be called from threads, as rowsort needs");
    return check_world(world, launched, with_others);
}

status ranks_start(rank_group *world) {
    *world = (rank_group){.size = 1, .local_size = 1, .nodes = 1};
    bool needed;
    const status outcome = needs_mpi(&needed);
    if (outcome != STATUS_OK)
        world->rank = VARIABLE("SLURM_PROCID") > 0; /* so that only one task prints the message */
    return outcome == STATUS_OK && needed ? start_mpi(world) : outcome;
}

void ranks_end(const rank_group *world) {
    if (!started)
        return;
    /* A launcher ends the other ranks once one fails, so all must have printed their messages first. */
    fflush(NULL);
    ranks_min(world, 0);
    MPI_Comm_free(&node_ranks);
    MPI_Finalize();
}

/* A blocking call would spin on a core that a worker needs, and keep MPI from the workers' writes. */
static void finish(MPI_Request *request) {
    const double began = clock_seconds();
    for (int done = 0;;) {
        MPI_Test(request, &done, MPI_STATUS_IGNORE);
        mpi_unlock();
        if (done)
            return;
        const double waited = clock_seconds() - began;
        if (waited > 50e-6)
            sleep_seconds(waited < 0.02 ? waited / 20 : 0.001);
        mpi_lock();
    }
}

static void reduce(void *values, int count, MPI_Datatype type, MPI_Op operation, MPI_Comm among) {
    MPI_Request request;
    mpi_lock();
    MPI_Iallreduce(MPI_IN_PLACE, values, count, type, operation, among, &request);
    finish(&request);
}

static void broadcast_from(int root, void *data, size_t size) {
    for (size_t done = 0; done < size; done += INT_MAX) {
        MPI_Request request;
        mpi_lock();
        MPI_Ibcast((char *)data + done, (int)min_u64(size - done, INT_MAX), MPI_BYTE, root, MPI_COMM_WORLD,
                   &request);
        finish(&request);
    }
}

status ranks_agree(const rank_group *ranks, status mine) {
    if (ranks->size == 1)
        return mine;
    int worst[2] = {status_severity(mine), ranks->rank};
    reduce(worst, 1, MPI_2INT, MPI_MAXLOC, MPI_COMM_WORLD);
    if (worst[0] == STATUS_OK)
        return mine;
    broadcast_from(worst[1], &mine, sizeof mine);
    broadcast_from(worst[1], status_message(), MESSAGE_SIZE);
    return mine;
}

void ranks_sum(const rank_group *ranks, uint64_t *values, int count) {
    if (ranks->size > 1)
        reduce(values, count, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
}

void ranks_sum_before(const rank_group *ranks, uint64_t *values, int count) {
    if (ranks->size > 1) {
        MPI_Request request;
        mpi_lock();
        MPI_Iexscan(MPI_IN_PLACE, values, count, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD, &request);
        finish(&request);
    }
    if (is_root(ranks))
        memset(values, 0, (size_t)count * sizeof *values);
}

uint64_t ranks_min(const rank_group *ranks, uint64_t value) {
    /* Some MPIs compare unsigned values as signed ones. */
    int64_t shifted = (int64_t)(value ^ (uint64_t)INT64_MIN);
    if (ranks->size > 1)
        reduce(&shifted, 1, MPI_INT64_T, MPI_MIN, MPI_COMM_WORLD);
    return (uint64_t)shifted ^ (uint64_t)INT64_MIN;
}

void ranks_sum_on_node(const rank_group *ranks, uint64_t *values, int count) {
    if (ranks->size > 1)
        reduce(values, count, MPI_UINT64_T, MPI_SUM, node_ranks);
}

void ranks_broadcast(const rank_group *ranks, void *data, size_t size) {
    if (ranks->size > 1)
        broadcast_from(0, data, size);
}

static status allocate(pool *owner, size_t size, void **memory) {
    TRY_ALLOC(*memory = pool_alloc(owner, size, 1));
    return STATUS_OK;
}

status ranks_share(const rank_group *ranks, pool *owner, void **data, uint64_t *size) {
    ranks_broadcast(ranks, size, sizeof *size);
    TOGETHER(ranks, is_root(ranks) ? STATUS_OK : allocate(owner, *size, data));
    ranks_broadcast(ranks, *data, *size);
    return STATUS_OK;
}

status ranks_gather(const rank_group *ranks, pool *owner, const void **data, uint64_t *size) {
    if (ranks->size == 1)
        return STATUS_OK;
    const int mine = (int)*size;
    uint64_t total = *size;
    ranks_sum(ranks, &total, 1);
    void *all = NULL, *counts = NULL;
    ON_ROOT(ranks, allocate(owner, total, &all));
    TOGETHER(ranks, allocate(owner, 2 * sizeof(int) * (size_t)ranks->size, &counts));
    int *sizes = counts, *starts = sizes + ranks->size;
    sizes[ranks->rank] = mine;
    reduce(sizes, ranks->size, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    for (int r = 1; r < ranks->size; r++)
        starts[r] = starts[r - 1] + sizes[r - 1];
    MPI_Request request;
    mpi_lock();
    MPI_Igatherv(*data, mine, MPI_BYTE, all, sizes, starts, MPI_BYTE, 0, MPI_COMM_WORLD, &request);
    finish(&request);
    *data = all;
    *size = total;
    return STATUS_OK;
}
