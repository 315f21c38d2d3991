#include "helper/client.h"

#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "batch/device.h"
#include "runtime/signals.h"

enum { MILLISECONDS_BETWEEN_STOP_CHECKS = 50 };

static status list_arguments(pool *owner, const job_settings *settings, const char *descriptors,
                             text_list *list) {
    TRY(text_list_add(owner, list, HELPER_NAME));
    TRY(text_list_add(owner, list, descriptors));
    for (int i = 0; i < settings->argument_count; i++)
        TRY(text_list_add(owner, list, settings->arguments[i]));
    TRY(POOL_EXTEND(owner, list->items, list->count));
    list->items[list->count] = NULL;
    return STATUS_OK;
}

/* Not fork: some MPI networks forbid it, and other threads may hold locks. The child gets the socket as
 * `child_socket`, which must be a new number: before glibc 2.29, a
 * descriptor that is duplicated onto itself is still closed on exec. */
static status spawn(const text_list *arguments, int socket, int child_socket, pid_t *pid) {
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    sigset_t held_back; /* until the helper has its handlers */
    sigfillset(&held_back);
    posix_spawn_file_actions_init(&files);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    posix_spawnattr_setsigmask(&attributes, &held_back);
    int error = posix_spawn_file_actions_adddup2(&files, socket, child_socket);
    if (error == 0)
        error =
            posix_spawn(pid, "/proc/self/exe", &files, &attributes, (char *const *)arguments->items, environ);
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    return error == 0 ? STATUS_OK : fail(STATUS_FAILED, "%s", strerror(error));
}

/* Closing its socket ends the helper. Returns how it ended, as waitpid does. */
static int end_process(helper_process *helper) {
    int ending = 0;
    close(helper->socket);
    while (waitpid(helper->pid, &ending, 0) < 0 && errno == EINTR)
        continue;
    helper->pid = 0;
    buffer_free(&helper->received);
    return ending;
}

static status launch(helper_process *helper, uint64_t memory) {
    SCOPED_POOL(scope);
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return fail(STATUS_FAILED, "%s", strerror(errno));
    const int child_socket = ends[1] + 1;
    const char *descriptors = pool_format(&scope, HELPER_SETTINGS, child_socket, memory);
    text_list arguments = {0};
    pid_t pid = 0;
    status outcome = list_arguments(&scope, helper->process->settings, descriptors, &arguments);
    if (outcome == STATUS_OK)
        outcome = spawn(&arguments, ends[1], child_socket, &pid);
    close(ends[1]);
    if (outcome != STATUS_OK) {
        close(ends[0]);
        return outcome;
    }
    helper->pid = pid;
    helper->socket = ends[0];
    message_kind ready;
    if (channel_receive(helper->socket, &ready, &helper->received, NULL) != STATUS_OK)
        return fail(STATUS_FAILED, "it ended as it started");
    return STATUS_OK;
}

static status start(helper_process *helper, const file_job *job) {
    helper->process = job->process;
    helper->buffers = job->resources.buffers;
    TRY(launch(helper, job->resources.memory));
    helper->counted = (helper_totals){0};
    counter_add(COUNTER_HELPERS, 1);
    return STATUS_OK;
}

static status hand_over(helper_process *helper, const file_job *job) {
    if (!helper->pid)
        TRY(start(helper, job));
    return channel_send_numbered(helper->socket, MESSAGE_FILE, job->result.number, job->output_path);
}

/* Passes a stop on while it waits. */
static status receive(helper_process *helper, message_kind *kind, size_t *size) {
    do {
        if (stop_check() != STATUS_OK)
            kill(helper->pid, SIGUSR1);
    } while (poll(&(struct pollfd){helper->socket, POLLIN, 0}, 1, MILLISECONDS_BETWEEN_STOP_CHECKS) <= 0);
    return channel_receive(helper->socket, kind, &helper->received, size);
}

static void add_totals(helper_process *helper, const helper_totals *totals) {
    for (stage s = 0; s < STAGE_COUNT; s++)
        stage_add(s, totals->stage_seconds[s] - helper->counted.stage_seconds[s]);
    for (traffic_kind k = 0; k < TRAFFIC_KINDS; k++)
        traffic_add(k, totals->traffic[k] - helper->counted.traffic[k]);
    counter_add(COUNTER_CPU_BATCHES, totals->batches - helper->counted.batches);
    if (*totals->method && !helper->buffers->used_gpu)
        buffers_note_method(helper->buffers, totals->method);
    helper->counted = *totals;
}

/* Leaves the result, of `size` bytes, in helper->received. */
static status serve_until_result(helper_process *helper, size_t *size) {
    for (;;) {
        message_kind kind;
        TRY(receive(helper, &kind, size));
        if (kind == MESSAGE_RESULT)
            return STATUS_OK;
        if (kind == MESSAGE_CRASH)
            return fail(STATUS_FAILED, "%s", helper->received.data);
        add_totals(helper, (const helper_totals *)helper->received.data);
    }
}

static status take_result(helper_process *helper, file_job *job, status *outcome) {
    SCOPED_POOL(scope);
    size_t size;
    result_list results = {0};
    TRY(serve_until_result(helper, &size));
    TRY(results_unpack(&scope, helper->received.data, size, &results));
    job->deferred = results.count == 0;
    if (job->deferred)
        return STATUS_OK;
    *outcome = results.items->outcome;
    if (*outcome == STATUS_STOPPED && stop_check() == STATUS_OK)
        signals_stop(); /* the signal went to the helper alone */
    if (results.items->route)
        helper->last_output = job->output_path;
    process_add_result(helper->process, results.items);
    return STATUS_OK;
}

/* Clears up after a helper that was lost during this job, and says what became of it. */
static status report_lost_helper(helper_process *helper, const file_job *job) {
    const int ending = end_process(helper);
    partial_sweep(job->output_path);
    if (helper->last_output)
        partial_sweep(helper->last_output);
    if (WIFSIGNALED(ending))
        return fail(STATUS_FAILED,
                    "the process that was sorting it died of signal %d (%s); --resume tries it again",
                    WTERMSIG(ending), strsignal(WTERMSIG(ending)));
    const status crashed = (status)WEXITSTATUS(ending);
    if (crashed == STATUS_STOPPED) {
        say("%s: %s", job->input_path, status_message());
        signals_stop();
    }
    return crashed == STATUS_BAD_INPUT || crashed == STATUS_STOPPED ? crashed : STATUS_FAILED;
}

status helper_sort(helper_process *helper, file_job *job) {
    static atomic_bool warned;
    helper->unavailable |= device_insists(); /* a CUDA context in each helper would cost more than it saves */
    if (!helper->unavailable && hand_over(helper, job) != STATUS_OK) {
        helper->unavailable = true;
        if (!atomic_exchange(&warned, true))
            say("warning: cannot use a helper process: %s; small files will be slower", status_message());
    }
    if (helper->unavailable) {
        if (helper->pid)
            end_process(helper);
        return job_finish(job, job_sort(job));
    }
    status outcome = STATUS_OK;
    if (take_result(helper, job, &outcome) == STATUS_OK)
        return outcome;
    return job_finish(job, report_lost_helper(helper, job));
}

void helper_end(helper_process *helper) {
    if (!helper->pid)
        return;
    message_kind kind;
    shutdown(helper->socket, SHUT_WR);
    if (channel_receive(helper->socket, &kind, &helper->received, NULL) == STATUS_OK)
        counter_add(COUNTER_HELPER_MEMORY, *(const uint64_t *)helper->received.data);
    end_process(helper);
}
