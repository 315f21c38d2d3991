/* sort: small files go to single threads of all ranks; then all ranks share each large file in turn. */
#include <stdlib.h>
#include <time.h>

#include "batch/device.h"
#include "cli/commands.h"
#include "helper/client.h"

enum {
    LARGEST_SMALL_FILE = 64 << 20,
    MOST_HELPERS = 64,
    HELPER_BYTES = 6 << 20, /* what a helper process needs beside its buffers */
    SMALLEST_HELPER_SHARE = 2 * HELPER_BYTES
};

typedef struct file_queue {
    const command_options *options;
    process_state *process;
    uint64_t *large; /* for each input: not 0 if all ranks share it */
    uint64_t *deferred;
    uint64_t small_bytes; /* on the root rank */
    int threads;
    progress meter;

    pthread_mutex_t lock;
    size_t next, turn;
    status outcome;
} file_queue;

static bool take_small_file(file_queue *queue, status last_outcome, size_t *number) {
    const rank_group *world = &queue->process->world;
    bool taken = false;
    pthread_mutex_lock(&queue->lock);
    /* Only threads_run knows whether a stop came from a signal or from another thread's failure. */
    if (last_outcome != STATUS_STOPPED)
        queue->outcome = status_worse(queue->outcome, last_outcome);
    while (!taken && queue->next < queue->process->outputs.count) {
        *number = queue->next++;
        taken = !queue->large[*number] && queue->turn++ % (size_t)world->size == (size_t)world->rank;
    }
    pthread_mutex_unlock(&queue->lock);
    return taken;
}

static status sort_small_files(void *context, int thread) {
    file_queue *queue = context;
    process_state *process = queue->process;
    thread_buffers *buffers = &process->buffers[thread];
    const uint64_t share = process->share.memory / (uint64_t)queue->threads;
    const uint64_t memory = share - min_u64(HELPER_BYTES, share / 2);
    buffers->gpu_claim = (uint64_t)(thread + 1) * 2 * memory;
    helper_process helper = {0};
    status outcome = STATUS_OK;
    folder_hold place = {0};
    for (size_t number = 0; take_small_file(queue, outcome, &number) && stop_check() == STATUS_OK;
         queue->meter.done++) {
        file_job job =
            job_for_thread(process, number, process->outputs.items[number], buffers, &place, memory);
        outcome = helper_sort(&helper, &job);
        queue->deferred[number] = job.deferred;
        counter_add(COUNTER_SMALL_FILES, !job.deferred);
    }
    helper_end(&helper);
    folder_hold_release(&place);
    buffers_free(buffers);
    return stop_check();
}

/* Finds the large inputs, and lets fresh ones settle. A time in whole seconds misses a write within the same
 * second. MooseFS also advances it up to two seconds after the writer has closed the file, which would pass
 * for a change during the sort. */
static void examine_inputs(file_queue *queue) {
    enum { SETTLING_SECONDS = 3 };
    const job_settings *settings = &queue->options->settings;
    bool is_fresh = false;
    for (size_t i = 0; i < settings->inputs.count; i++) {
        struct stat facts = {0};
        stat(settings->inputs.items[i], &facts);
        queue->large[i] =
            settings->inputs.count == 1 || settings->dry_run || facts.st_size > LARGEST_SMALL_FILE;
        queue->small_bytes += queue->large[i] ? 0 : (uint64_t)facts.st_size;
        is_fresh |= facts.st_mtim.tv_nsec == 0 && labs(time(NULL) - facts.st_mtim.tv_sec) < SETTLING_SECONDS;
    }
    if (is_fresh && !settings->dry_run)
        sleep_seconds(SETTLING_SECONDS);
}

static status prepare_queue(file_queue *queue) {
    const command_options *options = queue->options;
    const size_t count = options->settings.inputs.count;
    TRY_ALLOC(queue->large = pool_alloc(options->owner, count, sizeof *queue->large));
    TRY_ALLOC(queue->deferred = pool_alloc(options->owner, count, sizeof *queue->deferred));
    if (options->settings.dry_run)
        device_start();
    if (is_root(&queue->process->world))
        examine_inputs(queue);
    /* A single job notices a missing GPU at its first batch. Many jobs should not each report that. */
    return count > 1 || options->settings.dry_run ? device_require() : STATUS_OK;
}

static status run_small_files(file_queue *queue) {
    process_state *process = queue->process;
    const command_options *options = queue->options;
    const size_t count = options->settings.inputs.count;
    uint64_t small_count = 0;
    ranks_broadcast(&process->world, queue->large, count * sizeof *queue->large);
    for (size_t i = 0; i < count; i++)
        small_count += !queue->large[i];
    if (small_count == 0)
        return STATUS_OK;
    const uint64_t per_rank = divide_up(small_count, (uint64_t)process->world.size);
    const uint64_t fitting = min_u64(MOST_HELPERS, max_u64(1, process->share.memory / SMALLEST_HELPER_SHARE));
    queue->threads = (int)min_u64(min_u64((uint64_t)process->share.threads, fitting), per_rank);
    counter_raise(COUNTER_BUSY_THREADS, (uint64_t)queue->threads);
    queue->meter = progress_begin("sorting small files", small_count, 0, queue->small_bytes);
    const status outcome = threads_run(
        &process->world, &(thread_task){sort_small_files, NULL, queue, queue->threads, &queue->meter});
    ranks_sum(&process->world, queue->deferred, (int)count);
    return outcome;
}

status command_sort(const command_options *options, process_state *process) {
    const rank_group *world = &process->world;
    file_queue queue = {.options = options, .process = process, .lock = PTHREAD_MUTEX_INITIALIZER};
    TRY(say_once(world, ranks_agree(world, prepare_queue(&queue))));
    if (!options->settings.dry_run)
        TRY(say_once(world, check_folders_are_shared(process)));
    if (options->spec.concat || options->spec.split) {
        const char *shown = options->spec.split ? options->settings.output : process->outputs.items[0];
        file_job job = job_for_world(process, options->settings.inputs.items[0], shown);
        const bool one_file = process->outputs.items[0] == options->settings.output;
        return job_finish(&job, one_file ? job_sort(&job) : job_sort_parts(&job));
    }
    status outcome = say_once(world, run_small_files(&queue));
    outcome = status_worse(outcome, ranks_agree(world, queue.outcome));
    for (size_t i = 0; outcome != STATUS_STOPPED && i < process->outputs.count; i++) {
        if (!queue.large[i] && !queue.deferred[i])
            continue;
        file_job job = job_for_world(process, options->settings.inputs.items[i], process->outputs.items[i]);
        job.result.number = i;
        const status stopping = ranks_agree(world, stop_check());
        outcome = status_worse(outcome, stopping == STATUS_OK ? job_finish(&job, job_sort(&job)) : stopping);
    }
    return outcome;
}
