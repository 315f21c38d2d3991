#include "helper/server.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>

#include "helper/protocol.h"
#include "runtime/crash.h"

static int rank_socket;

static void report_crash(const char *message) {
    channel_send(rank_socket, MESSAGE_CRASH, message, strlen(message));
}

static status send_totals(const process_state *process) {
    helper_totals totals = {.batches = counter_value(COUNTER_CPU_BATCHES)};
    for (stage s = 0; s < STAGE_COUNT; s++)
        totals.stage_seconds[s] = stage_seconds(s);
    for (traffic_kind k = 0; k < TRAFFIC_KINDS; k++)
        totals.traffic[k] = traffic_total(k);
    memcpy(totals.method, process->buffers->method, sizeof totals.method);
    return channel_send(rank_socket, MESSAGE_TOTALS, &totals, sizeof totals);
}

static status sort_file(process_state *process, const buffer *request, folder_hold *place) {
    uint64_t number;
    const char *output_path = channel_split_numbered(request, &number);
    file_job job =
        job_for_thread(process, number, output_path, process->buffers, place, process->share.memory);
    progress_expect_bar();
    process->results.size = 0;
    job_finish(&job, job_sort(&job));
    if (process->lost_results)
        return STATUS_FAILED;
    TRY(send_totals(process));
    return channel_send(rank_socket, MESSAGE_RESULT, process->results.bytes.data, process->results.size);
}

static status sort_files(process_state *process, folder_hold *place) {
    SCOPED_BUFFER(request);
    message_kind kind;
    TRY(h5_start());
    TRY(channel_send(rank_socket, MESSAGE_READY, NULL, 0));
    while (channel_receive(rank_socket, &kind, &request, NULL) == STATUS_OK)
        TRY(sort_file(process, &request, place));
    return STATUS_OK;
}

void helper_serve(const sort_spec *spec, const job_settings *settings, const char *descriptors) {
    /* A killed run must let go of its outputs at once. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, HELPER_NAME);
    progress_set_quiet(settings->quiet);
    char *rest = NULL;
    rank_socket = (int)strtol(descriptors, &rest, 10);
    crash_report_to(report_crash);
    thread_buffers buffers = {0};
    process_state process = {.spec = spec,
                             .settings = settings,
                             .share = {.threads = 1, .memory = strtoull(rest, NULL, 10)},
                             .buffers = &buffers,
                             .lock = PTHREAD_MUTEX_INITIALIZER};
    folder_hold place = {0};
    const status outcome = sort_files(&process, &place);
    folder_hold_release(&place);
    const uint64_t peak = peak_own_memory_bytes();
    if (outcome == STATUS_OK)
        channel_send(rank_socket, MESSAGE_PEAK, &peak, sizeof peak);
    buffers_free(&buffers);
    buffer_free(&process.results.bytes);
}
