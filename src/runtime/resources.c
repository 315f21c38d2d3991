#include "runtime/resources.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/box.h"

#define DEFAULT_MEMORY ((uint64_t)2 << 30)

/* The rest of the first line that holds the marker, or "" when there is none. */
static const char *read_after(const char *path, const char *marker, char *line, int size) {
    const char *found = NULL;
    FILE *file = fopen(path, "re");
    while (file && !found && fgets(line, size, file))
        found = strstr(line, marker);
    if (file)
        fclose(file);
    if (!found)
        return "";
    line[strcspn(line, "\n")] = '\0';
    return found + strlen(marker);
}

/* The smallest limit in this process's cgroup and its ancestors. "max" and -1 are no limit; a second
 * number divides the first. */
static double cgroup_limit(const char *mount, const char *marker, const char *name) {
    char line[PATH_MAX], group[PATH_MAX], path[2 * PATH_MAX];
    snprintf(group, sizeof group, "%s/", read_after("/proc/self/cgroup", marker, line, sizeof line));
    double smallest = INFINITY;
    for (char *slash; (slash = strrchr(group, '/'));) {
        *slash = '\0';
        snprintf(path, sizeof path, "%s%s/%s", mount, group, name);
        char *rest = NULL;
        const double limit = strtod(read_after(path, "", line, sizeof line), &rest);
        if (limit > 0)
            smallest = fmin(smallest, limit / fmax(1, strtod(rest, NULL)));
    }
    return smallest;
}

static double memory_limit(void) {
    return fmin(cgroup_limit("/sys/fs/cgroup", "0::", "memory.max"),
                cgroup_limit("/sys/fs/cgroup/memory", ":memory:", "memory.limit_in_bytes"));
}

static double variable(const char *name) {
    const char *value = getenv(name);
    return value ? strtod(value, NULL) : 0;
}

/* What the job asked for on this node, which not every site enforces with a cgroup. */
static double slurm_memory_limit(void) {
    const double mebibytes =
        fmax(variable("SLURM_MEM_PER_NODE"), variable("SLURM_MEM_PER_CPU") * variable("SLURM_CPUS_ON_NODE"));
    return mebibytes > 0 ? mebibytes * (1 << 20) : INFINITY;
}

static double physical_memory(void) {
    return (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
}

uint64_t node_memory_bytes(void) {
    return (uint64_t)fmin(memory_limit(), physical_memory());
}

void read_cpu_list(const char *path, cpu_set_t *cpus) {
    char line[4096], *rest = NULL;
    CPU_ZERO(cpus);
    for (const char *item = read_after(path, "", line, sizeof line); *item; item = rest + (*rest == ',')) {
        const long first = strtol(item, &rest, 10);
        if (rest == item)
            return;
        const long last = *rest == '-' ? strtol(rest + 1, &rest, 10) : first;
        for (long cpu = first; cpu >= 0 && cpu <= last && cpu < CPU_SETSIZE; cpu++)
            CPU_SET(cpu, cpus);
    }
}

static cpu_set_t allowed_cpus(pid_t process) {
    cpu_set_t cpus;
    if (sched_getaffinity(process, sizeof cpus, &cpus) != 0)
        memset(&cpus, 0xff, sizeof cpus);
    return cpus;
}

void stay_near(const cpu_set_t *near, int threads) {
    cpu_set_t cpus = allowed_cpus(0);
    CPU_AND(&cpus, &cpus, near);
    if (CPU_COUNT(&cpus) >= threads)
        sched_setaffinity(0, sizeof cpus, &cpus);
}

static uint64_t status_bytes(const char *name) {
    char line[256];
    return 1024 * strtoull(read_after("/proc/self/status", name, line, sizeof line), NULL, 10);
}

uint64_t peak_memory_bytes(void) {
    return status_bytes("VmHWM:");
}

uint64_t peak_own_memory_bytes(void) {
    const uint64_t shared = status_bytes("RssFile:") + status_bytes("RssShmem:");
    return max_u64(peak_memory_bytes(), shared) - shared;
}

resources resources_find(const rank_group *world, uint64_t threads, uint64_t memory) {
    enum { FEWEST_THREADS_ON_NODE = 4 };
    const cpu_set_t mine = allowed_cpus(0), launchers = allowed_cpus(getppid());
    uint64_t users[CPU_SETSIZE];
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        users[cpu] = CPU_ISSET(cpu, &mine) != 0;
    ranks_sum_on_node(world, users, CPU_SETSIZE);
    double share = 0;
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        share += CPU_ISSET(cpu, &mine) ? 1.0 / (double)users[cpu] : 0;
    share = fmin(share, (double)sysconf(_SC_NPROCESSORS_ONLN));
    share = fmin(share, cgroup_limit("/sys/fs/cgroup", "0::", "cpu.max") / world->local_size);
    /* The other half is for the program itself and the page cache. */
    const double limit = fmin(memory_limit(), slurm_memory_limit());
    const uint64_t default_memory =
        limit <= physical_memory() ? (uint64_t)(limit / world->local_size / 2) : DEFAULT_MEMORY;
    /* A thread has one request in flight, and across nodes it mostly waits for the network. */
    const double fewest = world->nodes > 1 ? ceil((double)FEWEST_THREADS_ON_NODE / world->local_size) : 1;
    return (resources){.threads = (int)(threads ? (double)threads : fmax(fewest, share + 1e-6)),
                       .memory = memory ? memory : default_memory,
                       .starved = getenv("OMPI_COMM_WORLD_SIZE") && threads != 1 && CPU_COUNT(&mine) <= 2 &&
                                  CPU_COUNT(&launchers) >= 2 * CPU_COUNT(&mine) * world->local_size};
}
