#include "runtime/progress.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "base/box.h"
#include "base/printable.h"
#include "base/stage.h"
#include "base/status.h"

enum { BAR_WIDTH = 24, SECONDS_BETWEEN_LINES = 10 };
static const char erase_line[] = "\r\033[K";
static bool silent;
static atomic_bool bar_showing;

void progress_set_quiet(bool quiet) {
    silent = quiet;
}

progress progress_begin(const char *label, uint64_t steps, uint64_t steps_before, uint64_t bytes) {
    const double now = clock_seconds();
    return (progress){label, steps, steps_before, bytes, 0, now, now};
}

void progress_show(progress *meter, uint64_t done_by_all) {
    const bool terminal = isatty(STDERR_FILENO);
    const double now = clock_seconds(), elapsed = now - meter->began;
    if (silent || meter->steps == 0 || now - meter->shown < (terminal ? 0.2 : SECONDS_BETWEEN_LINES))
        return;
    meter->shown = now;
    const double fraction = (double)(meter->steps_before + done_by_all) / (double)meter->steps;
    const double per_second = (double)done_by_all / (double)meter->steps / elapsed;
    char left[32] = "";
    if (done_by_all > 0) {
        const uint64_t seconds = (uint64_t)((1 - fraction) / per_second + 0.5);
        snprintf(left, sizeof left, ", %" PRIu64 ":%02" PRIu64 " left", seconds / 60, seconds % 60);
    }
    const amount_text rate = format_bytes(per_second * (double)meter->bytes);
    if (!terminal) {
        say("%s: %.0f%%, %s/s%s", meter->label, 100 * fraction, rate.text, left);
        return;
    }
    char bar[BAR_WIDTH + 1] = "";
    for (int i = 0; i < BAR_WIDTH; i++)
        bar[i] = i < fraction * BAR_WIDTH ? '#' : '.';
    fprintf(stderr, "%s%s [%s] %3.0f%%, %s/s%s", erase_line, meter->label, bar, 100 * fraction, rate.text,
            left);
    bar_showing = true;
}

void progress_erase(void) {
    if (atomic_exchange(&bar_showing, false))
        fputs(erase_line, stderr);
}

void progress_expect_bar(void) {
    bar_showing = !silent && isatty(STDERR_FILENO);
}

/* One write, so that the lines of several ranks do not mingle. */
static void say_line(const char *format, va_list arguments) {
    char text[2 * MESSAGE_SIZE], line[4 * MESSAGE_SIZE];
    vsnprintf(text, sizeof text, format, arguments);
    printable_copy(line, sizeof line, text);
    progress_erase();
    fprintf(stderr, "rowsort: %s\n", line);
}

void say(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    say_line(format, arguments);
    va_end(arguments);
}

void remark(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (!silent)
        say_line(format, arguments);
    va_end(arguments);
}

amount_text format_bytes(double bytes) {
    static const char *const units[] = {"B", "kB", "MB", "GB", "TB", "PB", "EB"};
    size_t unit = 0;
    for (; bytes >= 999.5 && unit + 1 < sizeof units / sizeof *units; unit++)
        bytes /= 1000;
    amount_text amount;
    snprintf(amount.text, sizeof amount.text, "%.3g %s", bytes, units[unit]);
    return amount;
}

amount_text format_option_size(uint64_t bytes) {
    const char *unit = "KMGT";
    for (bytes = divide_up(bytes, 1024); bytes >= 10000 && unit[1]; unit++)
        bytes = divide_up(bytes, 1024);
    amount_text amount;
    snprintf(amount.text, sizeof amount.text, "%" PRIu64 "%c", bytes, *unit);
    return amount;
}

amount_text format_count(uint64_t count) {
    char digits[24];
    amount_text amount = {""};
    char *out = amount.text;
    const int length = snprintf(digits, sizeof digits, "%" PRIu64, count);
    for (int i = 0; i < length; i++) {
        if (i > 0 && (length - i) % 3 == 0)
            *out++ = ',';
        *out++ = digits[i];
    }
    return amount;
}

const char *plural(uint64_t count) {
    return count == 1 ? "" : "s";
}
