#include "base/printable.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* In UTF-8, the second set of control characters is C2 80 to C2 9F. */
static int control_length(const unsigned char *text) {
    return *text < ' ' || *text == 0x7f ? 1 : *text == 0xc2 && text[1] >= 0x80 && text[1] < 0xa0 ? 2 : 0;
}

void printable_copy(char *to, size_t capacity, const char *text) {
    static const char digits[] = "0123456789abcdef";
    const char *end = to + capacity - PRINTABLE_GROWTH;
    int to_spell = 0;
    for (const unsigned char *from = (const unsigned char *)text; *from && to < end; from++) {
        to_spell = to_spell > 1 ? to_spell - 1 : control_length(from);
        const char spelled[PRINTABLE_GROWTH] = {'\\', 'x', digits[*from >> 4], digits[*from & 15]};
        to = to_spell ? mempcpy(to, spelled, sizeof spelled) : mempcpy(to, from, 1);
    }
    *to = '\0';
}

void print(const char *format, ...) {
    char *text;
    va_list arguments;
    va_start(arguments, format);
    const int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0)
        return;
    const bool ends_line = *format && format[strlen(format) - 1] == '\n';
    text[length - ends_line] = '\0';
    const size_t capacity = ((size_t)length + 1) * PRINTABLE_GROWTH;
    char *spelled = malloc(capacity);
    if (spelled) {
        printable_copy(spelled, capacity, text);
        printf("%s%s", spelled, ends_line ? "\n" : "");
    }
    free(spelled);
    free(text);
}
