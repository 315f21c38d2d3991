#include "batch/device.h"

#include <pthread.h>

#include "base/box.h"
#include "base/stage.h"
#include "runtime/resources.h"

/* Twice what CUDA's start and exit cost, since the CPU goes on working through the start. */
#define SECONDS_WORTH_A_START 1.0
/* A CPU that sorts faster than this cannot be beaten across PCIe. */
#define TRANSFER_BYTES_PER_SECOND 15e9
/* Every supported GPU has this much to spare, so a smaller job need not wait to hear how much it has. */
#define SURELY_FREE ((uint64_t)2 << 30)

static struct {
    device_choice choice;
    int local_size, threads;
    pthread_t starter;
    bool started;
    atomic_bool ready;
} device;

void device_choose(device_choice choice) {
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

bool device_may_use_gpu(void) {
    return device.choice == DEVICE_GPU || (device.choice == DEVICE_AUTO && ROWSORT_HAS_CUDA);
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

device_trial device_trial_begin(uint64_t steps, uint64_t bytes, int threads) {
    return (device_trial){stage_seconds(STAGE_SORT), steps, bytes, threads};
}

void device_consider(const device_trial *trial, uint64_t steps_done) {
    /* Each thread may have sorted one more step, which it is still writing. */
    const uint64_t steps_sorted = steps_done + (uint64_t)trial->threads;
    if (steps_done == 0 || steps_sorted >= trial->steps)
        return;
    const double share_done = (double)steps_sorted / (double)trial->steps;
    const double all_sorting =
        (stage_seconds(STAGE_SORT) - trial->sort_seconds_before) / trial->threads / share_done;
    const double saving = all_sorting - (double)trial->bytes / TRANSFER_BYTES_PER_SECOND;
    if (saving * (1 - share_done) > SECONDS_WORTH_A_START)
        device_start();
}

/* Ranks that see the same GPUs are assumed to share them evenly. */
static uint64_t memory_share(void) {
    const gpu_facts *gpu = gpu_await();
    return gpu->free_memory / divide_up((uint64_t)device.local_size, max_u64(1, (uint64_t)gpu->visible));
}

status device_for_batch(uint64_t claim, bool *on_gpu) {
    *on_gpu = device.choice == DEVICE_GPU || (device.ready && claim <= memory_share());
    return device_require();
}

int device_limit_threads(int threads, uint64_t bytes_each) {
    if (device.choice != DEVICE_GPU ||
        (uint64_t)threads * (uint64_t)device.local_size * bytes_each <= SURELY_FREE)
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
