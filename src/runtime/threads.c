#include "runtime/threads.h"

#include <stdlib.h>
#include <time.h>

#include "base/stage.h"
#include "runtime/counters.h"
#include "runtime/signals.h"

enum { TICK_NANOSECONDS = 50 * 1000 * 1000, NANOSECONDS = 1000 * 1000 * 1000 };

/* Work that gave up because it was cancelled is no failure of its own. */
static void note(thread_group *group, status outcome) {
    if (outcome == STATUS_OK)
        return;
    pthread_mutex_lock(&group->lock);
    if (group->outcome == STATUS_OK && (outcome != STATUS_STOPPED || stop_requested())) {
        group->outcome = outcome;
        group->message = status_save_message();
    }
    group->cancelled = true;
    pthread_mutex_unlock(&group->lock);
}

static void *serve(void *context) {
    thread_group *group = context;
    pthread_mutex_lock(&group->lock);
    const int thread = group->next_thread++;
    pthread_mutex_unlock(&group->lock);
    stop_watch(&group->cancelled);
    note(group, group->task.run(group->task.context, thread));
    pthread_mutex_lock(&group->lock);
    group->busy--;
    pthread_cond_signal(&group->changed);
    pthread_mutex_unlock(&group->lock);
    return NULL;
}

void threads_start(const thread_task *task, thread_group *group) {
    *group =
        (thread_group){.task = *task, .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    group->threads = calloc((size_t)task->thread_count + 1, sizeof *group->threads);
    int error = group->threads ? 0 : ENOMEM;
    while (error == 0 && group->started < task->thread_count) {
        pthread_mutex_lock(&group->lock);
        error = pthread_create(&group->threads[group->started], NULL, serve, group);
        group->started += error == 0;
        group->busy += error == 0;
        pthread_mutex_unlock(&group->lock);
    }
    if (error != 0 && group->started == 0) /* otherwise those that started share all the work */
        note(group, fail(STATUS_FAILED, "cannot start a thread: %s", strerror(error)));
}

status threads_outcome(thread_group *group) {
    pthread_mutex_lock(&group->lock);
    const status outcome = group->outcome;
    if (outcome != STATUS_OK)
        status_restore_message(&group->message);
    pthread_mutex_unlock(&group->lock);
    return outcome;
}

void threads_join(thread_group *group) {
    group->cancelled = true;
    while (group->started > 0)
        pthread_join(group->threads[--group->started], NULL);
    free(group->threads);
    group->threads = NULL;
}

/* Returns whether any thread is still busy after a tick's wait. */
static bool wait_a_tick(thread_group *group) {
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_nsec += TICK_NANOSECONDS;
    until.tv_sec += until.tv_nsec / NANOSECONDS;
    until.tv_nsec %= NANOSECONDS;
    pthread_mutex_lock(&group->lock);
    while (group->busy > 0 && pthread_cond_timedwait(&group->changed, &group->lock, &until) == 0)
        continue;
    const bool busy = group->busy > 0;
    pthread_mutex_unlock(&group->lock);
    return busy;
}

status threads_finish(const rank_group *ranks, thread_group *group) {
    enum { BUSY, FAILED, STOPPING, DONE, NEWS };
    const thread_task *task = &group->task;
    uint64_t news[NEWS];
    do {
        news[BUSY] = wait_a_tick(group);
        if (task->tick && !group->cancelled)
            note(group, task->tick(task->context));
        news[FAILED] = group->cancelled;
        news[STOPPING] = stop_requested();
        news[DONE] = task->meter ? task->meter->done : 0;
        ranks_sum(ranks, news, NEWS);
        if (news[STOPPING])
            signals_stop();
        if (news[FAILED])
            group->cancelled = true;
        if (task->meter && is_root(ranks))
            progress_show(task->meter, news[DONE]);
    } while (news[BUSY]);
    threads_join(group);
    progress_erase();
    return ranks_agree(ranks, threads_outcome(group));
}

status threads_run(const rank_group *ranks, const thread_task *task) {
    if (ranks->one_thread)
        return task->thread_count ? task->run(task->context, 0) : STATUS_OK;
    thread_group group;
    threads_start(task, &group);
    return threads_finish(ranks, &group);
}

static status run_alone(void *context, int thread) {
    const thread_task *work = context;
    const double began = clock_seconds();
    const status outcome = work->run(work->context, thread);
    counter_add(COUNTER_ALONE_MICROSECONDS, (uint64_t)(1e6 * (clock_seconds() - began)));
    return outcome;
}

status threads_run_on_root(const rank_group *ranks, status (*run)(void *, int), void *context) {
    thread_task work = {.run = run, .context = context};
    return threads_run(ranks, &(thread_task){.run = ranks->one_thread ? run : run_alone,
                                             .context = ranks->one_thread ? context : &work,
                                             .thread_count = is_root(ranks)});
}

typedef struct shared_box {
    const box *area;
    box from_zero, tiles;
    uint64_t tile[MAX_DIMS];
    _Atomic uint64_t next;
    status (*run)(void *context, const box *part);
    void *context;
} shared_box;

static status take_parts(void *context, int thread) {
    (void)thread;
    shared_box *shared = context;
    stage_stop_counting(); /* the thread that waits counts the time */
    for (uint64_t n; (n = shared->next++) < box_volume(&shared->tiles);) {
        TRY(stop_check());
        const box tile = box_tile(&shared->tiles, shared->tile, n);
        box part = box_intersect(&tile, &shared->from_zero);
        for (int d = 0; d < part.dims; d++)
            part.start[d] += shared->area->start[d];
        TRY(shared->run(shared->context, &part));
    }
    return STATUS_OK;
}

status threads_share_box(int threads, const box *area, size_t element_size,
                         status (*run)(void *context, const box *part), void *context) {
    enum { SMALLEST_PART = 4 << 20, PARTS_PER_THREAD = 8 };
    const uint64_t bytes = box_volume(area) * element_size;
    const uint64_t parts = min_u64(bytes / SMALLEST_PART, (uint64_t)threads * PARTS_PER_THREAD);
    if (threads <= 1 || parts <= 1)
        return run(context, area);
    shared_box shared = {.area = area, .from_zero = *area, .run = run, .context = context};
    for (int d = 0; d < area->dims; d++) {
        shared.from_zero.start[d] = 0;
        shared.tile[d] = 1;
    }
    tile_grow(shared.tile, area, divide_up(box_volume(area), parts));
    shared.tiles = box_tiles(&shared.from_zero, shared.tile);
    return threads_share((int)min_u64((uint64_t)threads, parts), take_parts, &shared);
}

status threads_share(int threads, status (*run)(void *context, int thread), void *context) {
    thread_group group;
    threads_start(&(thread_task){.run = run, .context = context, .thread_count = threads}, &group);
    const bool started = group.started > 0;
    while (wait_a_tick(&group))
        continue;
    threads_join(&group);
    return started ? threads_outcome(&group) : run(context, 0);
}
