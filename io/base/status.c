#include "base/status.h"

#include <stdarg.h>
#include <stdio.h>

static _Thread_local char message[MESSAGE_SIZE];
static _Thread_local const atomic_bool *thread_cancelled;
static atomic_bool stopping;

char *status_message(void) {
    return message;
}

void status_set_message(const char *format, ...) {
    char text[MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    memcpy(message, text, strlen(text) + 1);
}

saved_message status_save_message(void) {
    saved_message saved;
    memcpy(saved.text, message, sizeof message);
    return saved;
}

void status_restore_message(const saved_message *saved) {
    memcpy(message, saved->text, sizeof message);
}

bool errno_is_machines(int error) {
    return error == ENOMEM || error == EIO || error == EMFILE || error == ENFILE || error == ENOSPC ||
           error == EDQUOT || error == ESTALE || error == ETIMEDOUT;
}

status status_of_errno(void) {
    return errno_is_machines(errno) ? STATUS_FAILED : STATUS_BAD_INPUT;
}

int status_severity(status code) {
    return code == STATUS_DAMAGED ? STATUS_BAD_INPUT : (int)code;
}

status status_worse(status a, status b) {
    return status_severity(b) > status_severity(a) ? b : a;
}

void stop_request(void) {
    stopping = true;
}

bool stop_requested(void) {
    return stopping;
}

void stop_watch(const atomic_bool *cancelled) {
    thread_cancelled = cancelled;
}

status stop_check(void) {
    if (stopping || (thread_cancelled && *thread_cancelled))
        return fail(STATUS_STOPPED, "stopped by a signal");
    return STATUS_OK;
}
