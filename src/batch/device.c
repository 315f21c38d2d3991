#include "batch/device.h"

#include <math.h>
#include <pthread.h>

#include "base/box.h"
#include "base/stage.h"
#include "runtime/resources.h"

/* Twice what CUDA's start and exit cost, since the CPU goes on working through the start. */
#define SECONDS_WORTH_A_START 1.0
/* A CPU that sorts faster than this cannot be beaten across PCIe. */
#define TRANSFER_BYTES_PER_SECOND 15e9
/* What keeping a table on the GPU saves: the time in which one core sorts these bytes, and how more cores
 * help. */
#define CPU_BYTES_PER_SECOND 0.6e9
#define THREAD_SCALING 0.75
#define SECONDS_TO_START_AND_END 0.5
/* Every supported GPU has this much to spare, so a smaller job need not wait to hear how much it has. */
#define SURELY_FREE ((uint64_t)2 << 30)

static struct {
    device_choice choice;
    int local_size, threads;
    pthread_t starter;
    bool started;
    atomic_bool ready;
    uint64_t most_memory; /* --gpu-memory, or 0 */
    _Atomic uint64_t held;
} device;

void device_choose(device_choice choice, uint64_t gpu_memory) {
    device.most_memory = gpu_memory;
    device.choice = choice;
    if (choice != DEVICE_CPU)
        gpu_prepare();
}

void device_set_ranks(int position, int local_size, int threads) {
    gpu_set_position(position);
    device.local_size = local_size;
    device.threads = threads;
    if (device.choice == DEVICE_GPU)
        device_start();
}

bool device_insists(void) {
    return device.choice == DEVICE_GPU;
}

status device_require(void) {
    if (device.choice == DEVICE_GPU && !gpu_await()->usable)
        return fail(STATUS_BAD_INPUT, "--device gpu, but there is no usable GPU: %s; --device cpu needs none",
                    gpu_await()->why_not);
    return STATUS_OK;
}

static void *await_gpu(void *unused) {
    device.ready = gpu_await()->usable;
    return unused;
}

void device_start(void) {
    if (device.choice == DEVICE_CPU || device.started)
        return;
    device.started = pthread_create(&device.starter, NULL, await_gpu, NULL) == 0;
}

device_trial device_trial_begin(uint64_t units, uint64_t bytes, int threads) {
    return (device_trial){stage_seconds(STAGE_SORT), units, bytes, threads};
}

void device_consider(const device_trial *trial, uint64_t units_done) {
    /* Each thread may have sorted one more unit, which it is still writing. */
    const uint64_t units_sorted = units_done + (uint64_t)trial->threads;
    if (units_done == 0 || units_sorted >= trial->units)
        return;
    const double share_done = (double)units_sorted / (double)trial->units;
    const double all_sorting =
        (stage_seconds(STAGE_SORT) - trial->sort_seconds_before) / trial->threads / share_done;
    const double saving = all_sorting - (double)trial->bytes / TRANSFER_BYTES_PER_SECOND;
    if (saving * (1 - share_done) > SECONDS_WORTH_A_START)
        device_start();
}

/* Ranks that see the same GPUs are assumed to share them evenly. */
static uint64_t free_share(void) {
    const gpu_facts *gpu = gpu_await();
    return gpu->free_memory / divide_up((uint64_t)device.local_size, max_u64(1, (uint64_t)gpu->visible));
}

static uint64_t budget(void) {
    return min_u64(free_share() / 10 * 9, device.most_memory ? device.most_memory : UINT64_MAX);
}

/* What is left for the threads' batches. */
static uint64_t memory_share(void) {
    const uint64_t limit = device.most_memory ? budget() : free_share();
    return limit - min_u64(limit, device.held);
}

bool device_would_pay(uint64_t bytes) {
    const double cpu_seconds = (double)bytes / CPU_BYTES_PER_SECOND / pow(device.threads, THREAD_SCALING);
    return device.choice == DEVICE_GPU ||
           (device.choice == DEVICE_AUTO && cpu_seconds > SECONDS_TO_START_AND_END);
}

uint64_t device_budget(void) {
    device_start();
    device.ready = gpu_await()->usable;
    return device.ready ? budget() - min_u64(budget(), device.held) : 0;
}

status device_allocate(uint64_t size, char **memory) {
    TRY(gpu_allocate(size, memory));
    device.held += size;
    return STATUS_OK;
}

void device_free(char *memory, uint64_t size) {
    gpu_free(memory);
    device.held -= size;
}

status device_for_batch(uint64_t claim, bool *on_gpu) {
    *on_gpu = device.choice == DEVICE_GPU || (device.ready && claim <= memory_share());
    return device_require();
}

int device_limit_threads(int threads, uint64_t bytes_each) {
    if (device.choice != DEVICE_GPU || bytes_each == 0 ||
        (!device.most_memory && !device.held &&
         (uint64_t)threads * (uint64_t)device.local_size * bytes_each <= SURELY_FREE))
        return threads;
    return (int)max_u64(1, min_u64((uint64_t)threads, memory_share() / bytes_each));
}

void device_move_near(void) {
    stay_near(&gpu_await()->near_cpus, device.threads);
}

const gpu_facts *device_gpu(void) {
    return device.started || device.choice == DEVICE_GPU ? gpu_await() : NULL;
}

void device_end(void) {
    if (device.started)
        pthread_join(device.starter, NULL);
    device.started = false;
}
