/* Runs the library's tests on one device, on several threads at once, each with its own stream. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cases.h"
#include "contract.h"

enum { EXIT_USAGE = 2, EXIT_SKIPPED = 77, MOST_WORKERS = 16 };

static const char usage[] = "usage: rowsort-library-tests [--device cpu|gpu] [--quick | --thorough] [--only "
                            "OPERATION] [--case N]...\n"
                            "  --quick     a sample of the cases, for sanitizers\n"
                            "  --thorough  every case, which is the default on the GPU\n"
                            "  --only X    only the cases of sort, top-k, quantiles or ranks\n"
                            "  --case N    only this case, as a failure names it\n";

typedef struct test_run {
    rowsort_device device;
    test_effort effort;
    bool has_chosen_cases;
    const char *only_operation;
    test_case *cases;
    size_t case_count;
    atomic_size_t next_case;
    atomic_size_t failures;
} test_run;

static bool parse_options(int argc, char **argv, test_run *run) {
    run->effort = EFFORT_NORMAL;
    for (int i = 1; i < argc; i++) {
        const char *option = argv[i];
        if (strcmp(option, "--quick") == 0)
            run->effort = EFFORT_QUICK;
        else if (strcmp(option, "--thorough") == 0)
            run->effort = EFFORT_THOROUGH;
        else if (strcmp(option, "--case") == 0 && ++i < argc)
            run->has_chosen_cases = true;
        else if (strcmp(option, "--only") == 0 && ++i < argc)
            run->only_operation = argv[i];
        else if (strcmp(option, "--device") == 0 && ++i < argc &&
                 (!strcmp(argv[i], "cpu") || !strcmp(argv[i], "gpu")))
            run->device = strcmp(argv[i], "gpu") == 0 ? ROWSORT_GPU : ROWSORT_CPU;
        else
            return false;
    }
    if (run->has_chosen_cases || (run->device == ROWSORT_GPU && run->effort == EFFORT_NORMAL))
        run->effort = EFFORT_THOROUGH;
    return true;
}

static void keep_chosen_cases(int argc, char **argv, test_run *run) {
    size_t kept = 0;
    for (size_t c = 0; c < run->case_count; c++) {
        bool chosen = run->only_operation != NULL &&
                      strcmp(run->only_operation, operation_name(run->cases[c].operation)) == 0;
        for (int i = 2; i < argc; i++)
            chosen |=
                strcmp(argv[i - 1], "--case") == 0 && strtoull(argv[i], NULL, 10) == run->cases[c].number;
        if (chosen)
            run->cases[kept++] = run->cases[c];
    }
    run->case_count = kept;
}

static bool processor_has(const char *method) {
#if defined(__x86_64__)
    if (strcmp(method, "avx512") == 0)
        return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq");
    if (strcmp(method, "avx2") == 0)
        return __builtin_cpu_supports("avx2");
#endif
    return strcmp(method, "portable") == 0;
}

/* Returns 0 if the run can go on, and otherwise its exit status. */
static int check_device(rowsort_device device) {
    const rowsort_status status = rowsort_check_device(device);
    if (status != ROWSORT_OK) {
        const bool skips = status == ROWSORT_NO_GPU && !getenv("ROWSORT_REQUIRE_GPU");
        printf("%s: %s\n", skips ? "SKIPPED" : "FAIL", rowsort_last_error());
        return skips ? EXIT_SKIPPED : EXIT_FAILURE;
    }
    const char *wanted = getenv("ROWSORT_CPU");
    if (device == ROWSORT_GPU || wanted == NULL)
        return 0;
    if (!processor_has(wanted)) {
        printf("SKIPPED: this processor has no %s\n", wanted);
        return EXIT_SKIPPED;
    }
    const rowsort_key key = {.struct_size = sizeof key};
    const rowsort_job job = {.struct_size = sizeof job, .keys = &key, .key_count = 1};
    const char *method = "nothing";
    if (rowsort_method(&job, &method) == ROWSORT_OK && strcmp(method, wanted) == 0)
        return 0;
    printf("FAIL: ROWSORT_CPU is %s, but the library chose %s\n", wanted, method);
    return EXIT_FAILURE;
}

static void *run_cases(void *shared) {
    test_run *run = shared;
    const test_device device = device_open(run->device);
    for (size_t c = run->next_case++; c < run->case_count; c = run->next_case++)
        run->failures += !run_case(&device, &run->cases[c]);
    device_close(&device);
    return NULL;
}

/* Longest rows first, so that no thread is left alone with one at the end. */
static int compare_cases(const void *a, const void *b) {
    const size_t first = ((const test_case *)a)->row_length, second = ((const test_case *)b)->row_length;
    return (first < second) - (first > second);
}

static void run_on_threads(test_run *run) {
    const long cores = sysconf(_SC_NPROCESSORS_ONLN);
    const long wanted = run->effort == EFFORT_QUICK || cores < 2 ? 2
                        : cores < MOST_WORKERS                   ? cores
                                                                 : MOST_WORKERS;
    pthread_t threads[MOST_WORKERS];
    long started = 0;
    qsort(run->cases, run->case_count, sizeof *run->cases, compare_cases);
    while (started + 1 < wanted && pthread_create(&threads[started], NULL, run_cases, run) == 0)
        started++;
    run_cases(run);
    while (started > 0)
        pthread_join(threads[--started], NULL);
}

int main(int argc, char **argv) {
    test_run run = {.device = ROWSORT_CPU};
    if (!parse_options(argc, argv, &run)) {
        fputs(usage, stderr);
        return EXIT_USAGE;
    }
    const int status = check_device(run.device);
    if (status != 0)
        return status;

    run.cases = list_cases(run.effort, &run.case_count);
    if (run.has_chosen_cases || run.only_operation != NULL)
        keep_chosen_cases(argc, argv, &run);
    run_on_threads(&run);
    free(run.cases);
    printf("%zu of %zu cases failed\n", (size_t)run.failures, run.case_count);
    if (!run.has_chosen_cases) {
        const test_device device = device_open(run.device);
        const size_t failures = test_contract(&device);
        device_close(&device);
        printf("%zu checks of the contract failed\n", failures);
        run.failures += failures;
    }
    return run.failures == 0 && run.case_count != 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
