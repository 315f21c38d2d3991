#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/stage.h"
#include "batch/device.h"
#include "cli/commands.h"
#include "cli/outputs.h"
#include "cli/report.h"
#include "helper/protocol.h"
#include "helper/server.h"
#include "job/same_files.h"
#include "runtime/crash.h"
#include "runtime/gpu_choice.h"
#include "runtime/nodes.h"
#include "runtime/signals.h"
#include "store/spill.h"

enum { READ_AHEAD = 64 << 20 };

/* If stderr is closed, an output could otherwise get its descriptor, and with it our messages. */
static void occupy_standard_descriptors(void) {
    for (int descriptor = 0; descriptor <= STDERR_FILENO; descriptor++)
        if (fcntl(descriptor, F_GETFD) < 0)
            open("/dev/null", O_RDONLY);
}

static void prepare_process(const command_options *options) {
    signal(SIGXFSZ, SIG_IGN); /* a file-size limit is then a failed write */
    if (options->verb != COMMAND_INSPECT) {
        signals_watch();
        signal(SIGPIPE, SIG_IGN);
    }
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    crash_watch();
    json_require_memory();
    occupy_standard_descriptors();
    /* HDF5 keeps every source of a virtual dataset open. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = max_u64(files.rlim_cur, min_u64(files.rlim_max, 1 << 16));
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

static void choose_device(const command_options *options) {
    const char *name = options->settings.device;
    device_choose(strcmp(name, "gpu") == 0    ? DEVICE_GPU
                  : strcmp(name, "auto") == 0 ? DEVICE_AUTO
                                              : DEVICE_CPU,
                  options->settings.gpu_memory);
}

/* The disk delivers the first batches while MPI starts. */
static void read_ahead(const command_options *options) {
    const int file = launcher_local_rank() == 0
                         ? open(options->settings.inputs.items[0], O_RDONLY | O_NONBLOCK | O_CLOEXEC)
                         : -1;
    if (file >= 0) {
        posix_fadvise(file, 0, READ_AHEAD, POSIX_FADV_WILLNEED);
        close(file);
    }
}

static status prepare_command(const command_options *options, process_state *process,
                              text_list *new_folders) {
    TRY_ALLOC(process->buffers =
                  pool_alloc(options->owner, (size_t)process->share.threads, sizeof(thread_buffers)));
    const bool writes = options->verb == COMMAND_SORT || options->verb == COMMAND_GENERATE;
    if (writes)
        TRY(outputs_name(options, &process->outputs));
    if (options->settings.scratch)
        TRY(scratch_check_visible(options->settings.scratch));
    if (!is_root(&process->world))
        return STATUS_OK;
    if (options->verb != COMMAND_INSPECT)
        TRY(outputs_check_no_renames(options, &process->outputs));
    if (writes)
        TRY(outputs_check(options, &process->outputs, new_folders));
    return options->settings.dry_run ? STATUS_OK : report_check_path(options);
}

static status check_same_inputs(const command_options *options, process_state *process) {
    const job_resources workers = {.ranks = &process->world, .threads = process->share.threads};
    return check_same_files(&workers, &options->settings.inputs);
}

static status find_whether_scratch_is_local(command_options *options, process_state *process) {
    const status shared = nodes_check_shared(&process->world, options->settings.scratch);
    if (shared != STATUS_BAD_INPUT)
        return shared;
    process->local_scratch = options->settings.scratch;
    options->settings.scratch = NULL;
    return STATUS_OK;
}

static status run_command(command_options *options, process_state *process, text_list *new_folders) {
    const rank_group *world = &process->world;
    progress_set_quiet(options->settings.quiet);
    process->share = resources_find(world, options->settings.threads, options->settings.memory);
    device_set_ranks(gpu_choice_settle(world), world->local_size, process->share.threads);
    TRY(say_once(world, ranks_agree(world, prepare_command(options, process, new_folders))));
    if (options->verb == COMMAND_INSPECT)
        return command_inspect(options, process);
    TRY(say_once(world, check_same_inputs(options, process)));
    if (options->settings.scratch)
        TRY(say_once(world, find_whether_scratch_is_local(options, process)));
    const status outcome = options->verb == COMMAND_SORT     ? command_sort(options, process)
                           : options->verb == COMMAND_VERIFY ? command_verify(options, process)
                                                             : command_generate(options, process);
    if (process->share.starved && is_root(world) && outcome == STATUS_OK)
        remark("mpirun bound this rank to one core; with --bind-to none it would have more threads");
    return status_worse(outcome, say_once(world, report_finish(options, process, outcome)));
}

/* MPI starts even for bad options, so that only one rank speaks of them. */
static status run_ranks(command_options *options, status parsed, double began) {
    prepare_process(options);
    parsed = parsed == STATUS_OK ? h5_start() : parsed;
    const saved_message complaint = status_save_message();
    process_state process = {.spec = &options->spec,
                             .settings = &options->settings,
                             .began = began,
                             .lock = PTHREAD_MUTEX_INITIALIZER};
    ranks_tune_environment();
    gpu_choice_prepare();
    if (parsed == STATUS_OK && options->verb == COMMAND_SORT) {
        choose_device(options);
        read_ahead(options);
    }
    status outcome = ranks_start(&process.world);
    if (outcome == STATUS_OK && parsed != STATUS_OK)
        outcome = fail(parsed, "%s", complaint.text);
    outcome = say_once(&process.world, ranks_agree(&process.world, outcome));
    text_list new_folders = {0};
    if (outcome == STATUS_OK)
        outcome = run_command(options, &process, &new_folders);
    if (status_severity(outcome) == STATUS_BAD_INPUT)
        outputs_remove_folders(options, &new_folders);
    buffer_free(&process.results.bytes);
    device_end();
    ranks_end(&process.world);
    return outcome;
}

static status run_helper(const char *descriptors, int count, const char *const *arguments) {
    SCOPED_POOL(scope);
    command_options options;
    TRY(options_parse(&scope, count, arguments, &options));
    prepare_process(&options);
    helper_serve(&options.spec, &options.settings, descriptors);
    return STATUS_OK;
}

int main(int argc, char **argv) {
    if (argc > 2 && strcmp(argv[0], HELPER_NAME) == 0)
        return (int)run_helper(argv[1], argc - 2, (const char *const *)argv + 2);
    const double began = clock_seconds();
    SCOPED_POOL(scope);
    command_options options;
    const status parsed = options_parse(&scope, argc - 1, (const char *const *)argv + 1, &options);
    status outcome = STATUS_OK;
    if (parsed == STATUS_OK && options.verb == COMMAND_BENCH)
        outcome = say_once(&(rank_group){0},
                           command_bench(options.help ? (char *[]){NULL, "--help", NULL} : argv + 1));
    else if (parsed == STATUS_OK && options.help)
        print_help(options.verb, stdout);
    else if (parsed == STATUS_OK && options.version)
        print_version(stdout);
    else
        outcome = run_ranks(&options, parsed, began);
    if ((fflush(stdout) != 0 || ferror(stdout)) && outcome == STATUS_OK)
        outcome = say_once(&(rank_group){0}, fail_errno(STATUS_FAILED, "write to", "standard output"));
    return (int)outcome;
}
