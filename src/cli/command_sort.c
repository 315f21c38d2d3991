/* sort: small files go to single threads of all ranks; then all ranks share each large file in turn. */
#include "cli/commands.h"
#include "helper/client.h"

enum {
    LARGEST_SMALL_FILE = 64 << 20,
    MOST_HELPERS = 64 /* each needs a few megabytes beyond --memory */
};

typedef struct file_queue {
    process_state *process;
    uint64_t *large; /* for each input: not 0 if all ranks share it */
    uint64_t *deferred;
    int members;
    progress meter;

    pthread_mutex_t lock;
    size_t next, turn;
    status outcome;
} file_queue;

static bool take_small_file(file_queue *queue, status last_outcome, size_t *number) {
    const rank_group *world = &queue->process->world;
    bool taken = false;
    pthread_mutex_lock(&queue->lock);
    if (last_outcome != STATUS_STOPPED) /* the crew knows whether that was a signal, or another's failure */
        queue->outcome = status_worse(queue->outcome, last_outcome);
    while (!taken && queue->next < queue->process->outputs.count) {
        *number = queue->next++;
        taken = !queue->large[*number] && queue->turn++ % (size_t)world->size == (size_t)world->rank;
    }
    pthread_mutex_unlock(&queue->lock);
    return taken;
}

static status sort_small_files(void *context, int member) {
    file_queue *queue = context;
    process_state *process = queue->process;
    thread_buffers *buffers = &process->workers[member];
    const uint64_t memory = process->share.memory / (uint64_t)queue->members;
    helper_process helper = {0};
    status outcome = STATUS_OK;
    folder_hold place = {0};
    for (size_t number = 0; take_small_file(queue, outcome, &number) && stop_check() == STATUS_OK;
         queue->meter.done++) {
        file_job job = job_for_thread(process, number, process->outputs.items[number], buffers, &place, memory);
        outcome = helper_sort(&helper, &job);
        queue->deferred[number] = job.deferred;
        process->small_files += !job.deferred;
    }
    helper_end(&helper);
    folder_hold_release(&place);
    buffers_free(buffers);
    return stop_check();
}

static status prepare_queue(file_queue *queue) {
    const command_options *options = queue->process->options;
    const size_t count = options->inputs.count;
    TRY_ALLOC(queue->large = pool_alloc(options->owner, count, sizeof *queue->large));
    TRY_ALLOC(queue->deferred = pool_alloc(options->owner, count, sizeof *queue->deferred));
    /* One file finds out while it reads its first batch. Many should not each report it. */
    bool on_gpu;
    return count > 1 || options->dry_run ? process_device(queue->process, &on_gpu) : STATUS_OK;
}

static status run_small_files(file_queue *queue) {
    process_state *process = queue->process;
    const command_options *options = process->options;
    const size_t count = options->inputs.count;
    uint64_t small_count = 0, small_bytes = 0;
    for (size_t i = 0; is_root(&process->world) && i < count; i++) {
        struct stat facts = {0};
        stat(options->inputs.items[i], &facts);
        queue->large[i] = count == 1 || options->dry_run || facts.st_size > LARGEST_SMALL_FILE;
        small_bytes += queue->large[i] ? 0 : (uint64_t)facts.st_size;
    }
    ranks_broadcast(&process->world, queue->large, count * sizeof *queue->large);
    for (size_t i = 0; i < count; i++)
        small_count += !queue->large[i];
    if (small_count == 0)
        return STATUS_OK;
    const uint64_t per_rank = divide_up(small_count, (uint64_t)process->world.size);
    queue->members = (int)min_u64(min_u64((uint64_t)process->share.threads, MOST_HELPERS), per_rank);
    process->most_workers = queue->members;
    queue->meter = progress_begin("sorting small files", small_count, 0, small_bytes);
    const status outcome =
        threads_run(&process->world, &(thread_task){sort_small_files, NULL, queue, queue->members, &queue->meter});
    ranks_sum(&process->world, queue->deferred, (int)count);
    return outcome;
}

status command_sort(process_state *process) {
    const rank_group *world = &process->world;
    file_queue queue = {.process = process, .lock = PTHREAD_MUTEX_INITIALIZER};
    TRY(say_once(world, ranks_agree(world, prepare_queue(&queue))));
    status outcome = say_once(world, run_small_files(&queue));
    outcome = status_worse(outcome, ranks_agree(world, queue.outcome));
    for (size_t i = 0; outcome != STATUS_STOPPED && i < process->outputs.count; i++) {
        if (!queue.large[i] && !queue.deferred[i])
            continue;
        file_job job = job_for_world(process, process->options->inputs.items[i], process->outputs.items[i]);
        job.number = i;
        const status stopping = ranks_agree(world, stop_check());
        outcome = status_worse(outcome, stopping == STATUS_OK ? job_run(&job, job_sort) : stopping);
    }
    return outcome;
}
