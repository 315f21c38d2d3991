/* The benchmark is a program of its own, so that the command carries none of its peers' code. */
#include <unistd.h>

#include "cli/commands.h"

status command_bench(char **arguments) {
    static const char name[] = "rowsort-bench";
    char path[PATH_MAX + sizeof name] = "";
    if (readlink("/proc/self/exe", path, PATH_MAX - 1) < 0)
        return fail_errno(STATUS_FAILED, "find", name);
    memcpy(path + (path_name(path) - path), name, sizeof name);
    arguments[0] = path;
    execv(path, arguments);
    return fail(STATUS_FAILED, "cannot run %s: %s; it is built with -DROWSORT_BUILD_BENCH=ON", path,
                strerror(errno));
}
