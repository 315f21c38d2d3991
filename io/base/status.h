/* How every function reports failure: a status, and a message kept per thread. */
#ifndef BASE_STATUS_H
#define BASE_STATUS_H

#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>

/* All but STATUS_DAMAGED are also exit statuses. */
typedef enum status {
    STATUS_OK = 0,
    STATUS_WRONG_RESULT = 1,
    STATUS_BAD_INPUT = 2,
    STATUS_FAILED = 3,
    STATUS_DAMAGED = 4, /* unreadable data: bad input in an input, a wrong result in an output */
    STATUS_STOPPED = 75
} status;

#define MESSAGE_SIZE 4096

char *status_message(void);
/* The arguments may include the present message. */
void status_set_message(const char *format, ...) __attribute__((format(printf, 1, 2)));

typedef struct saved_message {
    char text[MESSAGE_SIZE];
} saved_message;
saved_message status_save_message(void);
void status_restore_message(const saved_message *saved);
/* For cleaning up after a failure: the message is as it was when the enclosing block ends. */
#define KEEPING_MESSAGE                                                                                      \
    __attribute__((cleanup(status_restore_message), unused)) const saved_message kept_message =              \
        status_save_message()

#define fail(code, ...) (status_set_message(__VA_ARGS__), (code))
#define fail_errno(code, action, path) fail(code, "cannot %s %s: %s", action, path, strerror(errno))

#define TRY(call)                                                                                            \
    do {                                                                                                     \
        const status tried = (call);                                                                         \
        if (tried != STATUS_OK)                                                                              \
            return tried;                                                                                    \
    } while (0)

#define TRY_ALLOC(pointer)                                                                                   \
    do {                                                                                                     \
        if ((pointer) == NULL)                                                                               \
            return fail(STATUS_FAILED, "out of memory");                                                     \
    } while (0)

/* Whether this errno says that the machine failed, rather than that a path is wrong. */
bool errno_is_machines(int error);
/* For a failed system call on a path that the user gave: STATUS_FAILED or STATUS_BAD_INPUT, by that test. */
status status_of_errno(void);

/* When outcomes are combined, the one with the highest severity stands. */
int status_severity(status code);
status status_worse(status a, status b);

/* Safe in a signal handler. */
void stop_request(void);
bool stop_requested(void);
/* Makes stop_check on this thread also answer to the flag, which may be NULL. */
void stop_watch(const atomic_bool *cancelled);
/* Long loops call this, and give up on STATUS_STOPPED. */
status stop_check(void);

#endif
