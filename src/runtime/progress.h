/* What goes to stderr: progress, notes and errors. */
#ifndef RUNTIME_PROGRESS_H
#define RUNTIME_PROGRESS_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct progress {
    const char *label;
    uint64_t steps, steps_before; /* of all ranks; some were done by an earlier run */
    uint64_t bytes;               /* that all the steps stand for */
    _Atomic uint64_t done;        /* steps of this rank */
    double began, shown;
} progress;

void progress_set_quiet(bool quiet);
progress progress_begin(const char *label, uint64_t steps, uint64_t steps_before, uint64_t bytes);
/* A bar on a terminal; a plain line now and then in a log. */
void progress_show(progress *meter, uint64_t done_by_all);
void progress_erase(void);
/* Another process may be showing a bar, which the next line must erase. */
void progress_expect_bar(void);

/* One line, after "rowsort: ". Only `say` speaks despite --quiet. */
void say(const char *format, ...) __attribute__((format(printf, 1, 2)));
void remark(const char *format, ...) __attribute__((format(printf, 1, 2)));

typedef struct amount_text {
    char text[32];
} amount_text;
/* Such as "240 MB", in powers of 1000. */
amount_text format_bytes(double bytes);
/* A size for an option, rounded up, such as "229M". */
amount_text format_option_size(uint64_t bytes);
/* Such as "600,000". */
amount_text format_count(uint64_t count);
const char *plural(uint64_t count);

#endif
