#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "commands.h"
#include "crash.h"
#include "helper.h"
#include "outputs.h"
#include "report.h"
#include "stage.h"

enum { READ_AHEAD = 64 << 20 };

static void on_stop_signal(int number) {
    (void)number;
    stop_request();
}

/* Or an output would get the descriptor of a closed stderr, and with it our messages. */
static void occupy_standard_descriptors(void) {
    for (int descriptor = 0; descriptor <= STDERR_FILENO; descriptor++)
        if (fcntl(descriptor, F_GETFD) < 0)
            open("/dev/null", O_RDONLY);
}

static void prepare_process(const options *given, bool is_helper) {
    const struct sigaction stop = {.sa_handler = on_stop_signal, .sa_flags = SA_RESTART};
    const struct sigaction stop_once = {.sa_handler = on_stop_signal,
                                        .sa_flags = (int)(SA_RESTART | SA_RESETHAND)};
    signal(SIGXFSZ, SIG_IGN); /* a file-size limit is then a failed write */
    if (given->verb != COMMAND_INSPECT) {
        sigaction(SIGUSR1, &stop, NULL);
        sigaction(SIGTERM, &stop, NULL);
        sigaction(SIGINT, &stop_once, NULL);
        signal(SIGPIPE, SIG_IGN);
    }
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    crash_watch(is_helper);
    json_watch_memory();
    occupy_standard_descriptors();
    /* HDF5 keeps every source of a virtual dataset open. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = max_u64(files.rlim_cur, min_u64(files.rlim_max, 1 << 16));
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

/* The GPU starts, and the disk delivers the first batches, while MPI starts. */
static void start_early(const options *given) {
    if (strcmp(given->device, "cpu") != 0)
        gpu_begin(launcher_local_rank());
    const int file =
        launcher_local_rank() == 0 ? open(given->inputs.items[0], O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    if (file >= 0) {
        posix_fadvise(file, 0, READ_AHEAD, POSIX_FADV_WILLNEED);
        close(file);
    }
}

static status prepare_runner(runner *process) {
    const options *given = process->given;
    TRY_ALLOC(process->workers = pool_alloc(given->owner, (size_t)process->share.threads, sizeof(worker)));
    TRY_ALLOC(process->files = json_array());
    const bool writes = given->verb == COMMAND_SORT || given->verb == COMMAND_GENERATE;
    if (writes)
        TRY(outputs_name(given, &process->outputs));
    if (!team_leads(&process->world))
        return STATUS_OK;
    if (writes)
        TRY(outputs_check(given, &process->outputs));
    return given->dry_run ? STATUS_OK : report_check_path(given);
}

static status run_command(runner *process) {
    const options *given = process->given;
    const team *world = &process->world;
    progress_set_quiet(given->quiet);
    gpu_set_local_rank(world->local_rank);
    process->share = resources_find(world, given);
    TRY(say_once(world, team_agree(world, prepare_runner(process))));
    if (given->verb == COMMAND_INSPECT)
        return command_inspect(process);
    const status outcome = given->verb == COMMAND_SORT     ? command_sort(process)
                           : given->verb == COMMAND_VERIFY ? command_verify(process)
                                                           : command_generate(process);
    if (process->share.starved && team_leads(world) && outcome == STATUS_OK)
        remark("mpirun bound this rank to one core; with --bind-to none it would have more threads");
    return status_worse(outcome, say_once(world, report_finish(process, outcome)));
}

/* MPI starts even for bad options, so that only one rank speaks of them. */
static status run_ranks(const options *given, status parsed, double began) {
    prepare_process(given, false);
    parsed = parsed == STATUS_OK ? h5_start() : parsed;
    const saved_message complaint = status_save_message();
    runner process = {.given = given, .began = began, .lock = PTHREAD_MUTEX_INITIALIZER};
    team_tune_environment();
    if (parsed == STATUS_OK && given->verb == COMMAND_SORT)
        start_early(given);
    status outcome = team_start(&process.world);
    if (outcome == STATUS_OK && parsed != STATUS_OK)
        outcome = fail(parsed, "%s", complaint.text);
    outcome = say_once(&process.world, team_agree(&process.world, outcome));
    if (outcome == STATUS_OK)
        outcome = run_command(&process);
    json_decref(process.files);
    gpu_end();
    team_end(&process.world);
    return outcome;
}

static status run_helper(const char *settings, int count, const char *const *arguments) {
    SCOPED_POOL(scope);
    options given;
    TRY(options_parse(&scope, count, arguments, &given));
    prepare_process(&given, true);
    command_helper(&given, settings);
    return STATUS_OK;
}

int main(int argc, char **argv) {
    if (argc > 2 && strcmp(argv[0], HELPER_NAME) == 0)
        return (int)run_helper(argv[1], argc - 2, (const char *const *)argv + 2);
    const double began = clock_seconds();
    SCOPED_POOL(scope);
    options given;
    const status parsed = options_parse(&scope, argc - 1, (const char *const *)argv + 1, &given);
    status outcome = STATUS_OK;
    if (parsed == STATUS_OK && given.verb == COMMAND_BENCH)
        outcome =
            say_once(&(team){0}, command_bench(given.help ? (char *[]){NULL, "--help", NULL} : argv + 1));
    else if (parsed == STATUS_OK && given.help)
        print_help(given.verb, stdout);
    else if (parsed == STATUS_OK && given.version)
        print_version(stdout);
    else
        outcome = run_ranks(&given, parsed, began);
    if ((fflush(stdout) != 0 || ferror(stdout)) && outcome == STATUS_OK)
        outcome = say_once(&(team){0}, fail_errno(STATUS_FAILED, "write to", "standard output"));
    return (int)outcome;
}
