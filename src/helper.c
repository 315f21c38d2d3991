#include "helper.h"

#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "channel.h"
#include "crash.h"

enum { MILLISECONDS_BETWEEN_STOP_CHECKS = 50 };

static status list_arguments(pool *owner, const options *given, const char *settings, text_list *list) {
    TRY(text_list_add(owner, list, HELPER_NAME));
    TRY(text_list_add(owner, list, settings));
    for (int i = 0; i < given->argument_count; i++)
        TRY(text_list_add(owner, list, given->arguments[i]));
    TRY(POOL_EXTEND(owner, list->items, list->count));
    list->items[list->count] = NULL;
    return STATUS_OK;
}

/* Not fork: some MPI networks forbid it, and other threads may hold locks. */
static pid_t spawn(const text_list *arguments, int socket, int arena_file) {
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    sigset_t held_back; /* until the helper has its handlers */
    sigfillset(&held_back);
    posix_spawn_file_actions_init(&files);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    posix_spawnattr_setsigmask(&attributes, &held_back);
    /* A descriptor duplicated onto itself stays open in this child alone. */
    pid_t pid = 0;
    const bool spawned =
        posix_spawn_file_actions_adddup2(&files, socket, socket) == 0 &&
        (arena_file < 0 || posix_spawn_file_actions_adddup2(&files, arena_file, arena_file) == 0) &&
        posix_spawn(&pid, "/proc/self/exe", &files, &attributes, (char *const *)arguments->items, environ) ==
            0;
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    return spawned ? pid : 0;
}

/* Closing its socket ends the helper. Returns how it ended, as waitpid does. */
static int dismiss(helper *aide) {
    int ending = 0;
    close(aide->socket);
    while (waitpid(aide->pid, &ending, 0) < 0 && errno == EINTR)
        continue;
    aide->pid = 0;
    buffer_free(&aide->received);
    return ending;
}

static status launch(helper *aide, uint64_t memory) {
    SCOPED_POOL(scope);
    bool on_gpu;
    int ends[2];
    TRY(runner_device(aide->process, &on_gpu));
    if (on_gpu && !aide->hand->shares_arena)
        TRY(worker_share_arena(aide->hand, memory + CHUNK_ALLOWANCE));
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return STATUS_FAILED;
    const int arena_file = on_gpu ? aide->hand->arena_file : -1;
    const char *settings = pool_format(&scope, HELPER_SETTINGS, ends[1], arena_file, memory);
    text_list arguments = {0};
    if (list_arguments(&scope, aide->process->given, settings, &arguments) == STATUS_OK)
        aide->pid = spawn(&arguments, ends[1], arena_file);
    close(ends[1]);
    aide->socket = ends[0];
    if (!aide->pid) {
        close(ends[0]);
        return STATUS_FAILED;
    }
    message_kind ready;
    return channel_receive(aide->socket, &ready, &aide->received);
}

static status start(helper *aide, const job *work) {
    aide->process = work->process;
    aide->hand = work->workers;
    TRY(launch(aide, work->memory));
    aide->process->helpers++;
    return STATUS_OK;
}

static status hand_over(helper *aide, const job *work) {
    if (!aide->pid)
        TRY(start(aide, work));
    return channel_send_numbered(aide->socket, MESSAGE_FILE, work->number, work->output_path);
}

/* Passes a stop on while it waits. */
static status receive(helper *aide, message_kind *kind) {
    do {
        if (stop_check() != STATUS_OK)
            kill(aide->pid, SIGUSR1);
    } while (poll(&(struct pollfd){aide->socket, POLLIN, 0}, 1, MILLISECONDS_BETWEEN_STOP_CHECKS) <= 0);
    return channel_receive(aide->socket, kind, &aide->received);
}

static status serve_until_result(helper *aide) {
    for (;;) {
        message_kind kind;
        TRY(receive(aide, &kind));
        if (kind == MESSAGE_RESULT)
            return STATUS_OK;
        const status sorted = batch_sort_relayed(aide->received.data, aide->hand);
        TRY(channel_send_numbered(aide->socket, MESSAGE_SORTED, sorted, status_message()));
    }
}

static status take_result(helper *aide, job *work, status *outcome) {
    work->deferred = !*aide->received.data;
    if (work->deferred)
        return STATUS_OK;
    json_t *result = json_loads(aide->received.data, 0, NULL);
    TRY_ALLOC(result);
    *outcome = (status)json_integer_value(json_object_get(result, "status"));
    if (*outcome == STATUS_STOPPED && stop_check() == STATUS_OK)
        stop_request(); /* the signal went to the helper alone */
    if (json_is_string(json_object_get(result, "route")))
        aide->last_output = work->output_path;
    runner_add_result(aide->process, result);
    return STATUS_OK;
}

/* Clears up after a helper that was lost during this job, and says what became of it. */
static status bury(helper *aide, const job *work) {
    const int ending = dismiss(aide);
    partial_sweep(work->output_path);
    if (aide->last_output)
        partial_sweep(aide->last_output);
    if (WIFSIGNALED(ending))
        return fail(STATUS_FAILED,
                    "the process that was sorting it died of signal %d (%s); --resume tries it again",
                    WTERMSIG(ending), strsignal(WTERMSIG(ending)));
    const status crashed = (status)WEXITSTATUS(ending);
    return crashed == STATUS_BAD_INPUT || crashed == STATUS_FAILED
               ? fail(crashed, "%s", crash_message(crashed))
               : STATUS_FAILED;
}

status helper_sort(helper *aide, job *work) {
    aide->unavailable = aide->unavailable || hand_over(aide, work) != STATUS_OK;
    if (aide->unavailable) {
        if (aide->pid)
            dismiss(aide);
        return job_run(work, job_sort);
    }
    const double began = clock_seconds();
    status outcome = STATUS_OK;
    if (serve_until_result(aide) == STATUS_OK && take_result(aide, work, &outcome) == STATUS_OK)
        return outcome;
    return job_finish(work, bury(aide, work), clock_seconds() - began);
}

static void add_totals(const helper *aide, const helper_totals *totals) {
    for (stage s = 0; s < STAGE_COUNT; s++)
        stage_add(s, totals->stage_seconds[s]);
    aide->process->batches += totals->batches;
    aide->process->helper_memory_bytes += totals->peak_memory_bytes;
    if (*totals->method)
        worker_note_method(aide->hand, totals->method);
}

void helper_end(helper *aide) {
    if (!aide->pid)
        return;
    message_kind kind;
    shutdown(aide->socket, SHUT_WR);
    if (channel_receive(aide->socket, &kind, &aide->received) == STATUS_OK)
        add_totals(aide, (const helper_totals *)aide->received.data);
    dismiss(aide);
}
