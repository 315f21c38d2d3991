/* Each thread's message about its latest failure. */
#include <stdarg.h>
#include <stdio.h>

#include "backend.h"

static _Thread_local char last_error[512];

rowsort_status rowsort_fail(rowsort_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(last_error, sizeof last_error, format, arguments);
    va_end(arguments);
    return status;
}

const char *rowsort_last_error(void) {
    return last_error;
}
