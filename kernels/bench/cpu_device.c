#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "device.h"
#include "operation_check.h"

static struct timespec marks[MAX_REPEATS + 1];

static const char *name(void) {
    static char model[128] = "CPU";
    char line[256];
    FILE *info = fopen("/proc/cpuinfo", "r");
    if (info == NULL)
        return model;
    while (fgets(line, sizeof line, info) != NULL && sscanf(line, "model name : %127[^\n]", model) != 1)
        continue;
    fclose(info);
    return model;
}

static const char *failure(void) {
    return NULL;
}

static void copy(void *target, const void *source, size_t size) {
    memcpy(target, source, size);
}

static void fill(void *target, int byte, size_t size) {
    memset(target, byte, size);
}

static void generate(const trial *sort) {
    for (size_t i = 0; i < sort->element_count; i++)
        generate_element(sort, i);
}

static bool is_sorted(const trial *sort) {
    findings found = {0};
    for (size_t i = 0; i < sort->element_count; i++)
        check_element(sort, i, &found);
    return found.faults == 0 && found.checksum == 0;
}

static bool is_copied(const trial *sort) {
    return memcmp(sort->output, sort->input, sort->element_count * (sort->format.bits / 8)) == 0;
}

static bool has_right_results(const trial *sort) {
    for (size_t i = 0; i < sort->element_count; i++)
        if (!result_is_right(sort, i))
            return false;
    return true;
}

static void mark(int number) {
    clock_gettime(CLOCK_MONOTONIC, &marks[number]);
}

static double seconds_until_next_mark(int number) {
    const struct timespec start = marks[number], end = marks[number + 1];
    return (double)(end.tv_sec - start.tv_sec) + 1e-9 * (double)(end.tv_nsec - start.tv_nsec);
}

const bench_device cpu_device = {ROWSORT_CPU,
                                 name,
                                 failure,
                                 malloc,
                                 free,
                                 copy,
                                 fill,
                                 generate,
                                 is_sorted,
                                 is_copied,
                                 has_right_results,
                                 mark,
                                 seconds_until_next_mark};
