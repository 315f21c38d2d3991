#include "crew.h"

#include <stdlib.h>
#include <time.h>

#include "stage.h"

enum { TICK_NANOSECONDS = 50 * 1000 * 1000, NANOSECONDS = 1000 * 1000 * 1000 };

/* Work that gave up because it was cancelled is no failure of its own. */
static void note(crew *hands, status outcome) {
    if (outcome == STATUS_OK)
        return;
    pthread_mutex_lock(&hands->lock);
    if (hands->outcome == STATUS_OK && (outcome != STATUS_STOPPED || stop_requested())) {
        hands->outcome = outcome;
        hands->message = status_save_message();
    }
    hands->cancelled = true;
    pthread_mutex_unlock(&hands->lock);
}

static void *serve(void *context) {
    crew *hands = context;
    pthread_mutex_lock(&hands->lock);
    const int member = hands->next_member++;
    pthread_mutex_unlock(&hands->lock);
    stop_watch(&hands->cancelled);
    note(hands, hands->duty.work(hands->duty.context, member));
    pthread_mutex_lock(&hands->lock);
    hands->busy--;
    pthread_cond_signal(&hands->changed);
    pthread_mutex_unlock(&hands->lock);
    return NULL;
}

void crew_start(const task *duty, crew *hands) {
    *hands = (crew){.duty = *duty, .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    hands->threads = calloc((size_t)duty->members + 1, sizeof *hands->threads);
    int error = hands->threads ? 0 : ENOMEM;
    while (error == 0 && hands->started < duty->members) {
        pthread_mutex_lock(&hands->lock);
        error = pthread_create(&hands->threads[hands->started], NULL, serve, hands);
        hands->started += error == 0;
        hands->busy += error == 0;
        pthread_mutex_unlock(&hands->lock);
    }
    if (error != 0 && hands->started == 0) /* otherwise those that started share all the work */
        note(hands, fail(STATUS_FAILED, "cannot start a thread: %s", strerror(error)));
}

status crew_outcome(crew *hands) {
    pthread_mutex_lock(&hands->lock);
    const status outcome = hands->outcome;
    if (outcome != STATUS_OK)
        status_restore_message(&hands->message);
    pthread_mutex_unlock(&hands->lock);
    return outcome;
}

void crew_dismiss(crew *hands) {
    hands->cancelled = true;
    while (hands->started > 0)
        pthread_join(hands->threads[--hands->started], NULL);
    free(hands->threads);
    hands->threads = NULL;
}

/* Returns whether any thread is still busy after a tick's wait. */
static bool wait_a_tick(crew *hands) {
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_nsec += TICK_NANOSECONDS;
    until.tv_sec += until.tv_nsec / NANOSECONDS;
    until.tv_nsec %= NANOSECONDS;
    pthread_mutex_lock(&hands->lock);
    while (hands->busy > 0 && pthread_cond_timedwait(&hands->changed, &hands->lock, &until) == 0)
        continue;
    const bool busy = hands->busy > 0;
    pthread_mutex_unlock(&hands->lock);
    return busy;
}

status crew_finish(const team *ranks, crew *hands) {
    enum { BUSY, FAILED, STOPPING, DONE, NEWS };
    const task *duty = &hands->duty;
    uint64_t news[NEWS];
    do {
        news[BUSY] = wait_a_tick(hands);
        if (duty->tick && !hands->cancelled)
            note(hands, duty->tick(duty->context));
        news[FAILED] = hands->cancelled;
        news[STOPPING] = stop_requested();
        news[DONE] = duty->meter ? duty->meter->done : 0;
        team_sum(ranks, news, NEWS);
        if (news[STOPPING])
            stop_request();
        if (news[FAILED])
            hands->cancelled = true;
        if (duty->meter && team_leads(ranks))
            progress_show(duty->meter, news[DONE]);
    } while (news[BUSY]);
    crew_dismiss(hands);
    progress_erase();
    return team_agree(ranks, crew_outcome(hands));
}

status crew_run(const team *ranks, const task *duty) {
    if (ranks->one_thread)
        return duty->members ? duty->work(duty->context, 0) : STATUS_OK;
    crew hands;
    crew_start(duty, &hands);
    return crew_finish(ranks, &hands);
}

status crew_run_on_leader(const team *ranks, status (*work)(void *, int), void *context) {
    return crew_run(ranks, &(task){.work = work, .context = context, .members = team_leads(ranks)});
}
