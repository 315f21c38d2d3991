/* The life of a helper process; see helper.h. */
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>

#include "helper/protocol.h"
#include "cli/commands.h"
#include "helper/client.h"

static int rank_socket;

static status relay_to_rank(const void *description, size_t size) {
    SCOPED_BUFFER(answer);
    message_kind kind;
    uint64_t outcome;
    TRY(channel_send(rank_socket, MESSAGE_BATCH, description, size));
    TRY(channel_receive(rank_socket, &kind, &answer));
    status_set_message("%s", channel_split_numbered(&answer, &outcome));
    return (status)outcome;
}

static status sort_file(process_state *process, const buffer *request, folder_hold *place) {
    SCOPED_POOL(scope);
    uint64_t number;
    const char *output_path = channel_split_numbered(request, &number), *result = "";
    file_job job = job_for_thread(process, number, output_path, process->workers, place, process->share.memory);
    progress_expect_bar();
    job_run(&job, job_sort);
    if (!job.deferred)
        TRY(json_to_text(&scope, json_array_get(process->files, 0), JSON_COMPACT, &result));
    json_array_clear(process->files);
    return channel_send(rank_socket, MESSAGE_RESULT, result, strlen(result));
}

static status sort_files(process_state *process, folder_hold *place) {
    SCOPED_BUFFER(request);
    message_kind kind;
    TRY_ALLOC(process->files);
    TRY(h5_start());
    TRY(channel_send(rank_socket, MESSAGE_READY, NULL, 0));
    while (channel_receive(rank_socket, &kind, &request) == STATUS_OK)
        TRY(sort_file(process, &request, place));
    return STATUS_OK;
}

static status send_totals(const process_state *process) {
    helper_totals totals = {.batches = process->batches, .peak_memory_bytes = peak_own_memory_bytes()};
    for (stage s = 0; s < STAGE_COUNT; s++)
        totals.stage_seconds[s] = stage_seconds(s);
    memcpy(totals.method, process->workers->method, sizeof totals.method);
    return channel_send(rank_socket, MESSAGE_TOTALS, &totals, sizeof totals);
}

/* It has no status to give: its rank notices what is missing. */
void command_helper(const command_options *options, const char *settings) {
    /* A killed run must let go of its outputs at once. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, HELPER_NAME);
    progress_set_quiet(options->quiet);
    char *rest = NULL;
    rank_socket = (int)strtol(settings, &rest, 10);
    const int arena_file = (int)strtol(rest, &rest, 10);
    thread_buffers buffers = {.shares_arena = arena_file >= 0,
                   .arena_file = arena_file,
                   .relay = arena_file >= 0 ? relay_to_rank : NULL};
    json_auto_t *files = json_array();
    process_state process = {.options = options,
                      .share = {.threads = 1, .memory = strtoull(rest, NULL, 10)},
                      .workers = &buffers,
                      .is_helper = true,
                      .lock = PTHREAD_MUTEX_INITIALIZER,
                      .files = files};
    folder_hold place = {0};
    const status outcome = sort_files(&process, &place);
    folder_hold_release(&place);
    if (outcome == STATUS_OK)
        send_totals(&process);
    buffers_free(&buffers);
}
