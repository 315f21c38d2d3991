/* A file can name a dataset anything, so what rowsort prints for people has its control characters spelled
 * out, as \x1b. Otherwise a name could forge a line, or command the terminal. */
#ifndef BASE_PRINTABLE_H
#define BASE_PRINTABLE_H

#include <stddef.h>

enum { PRINTABLE_GROWTH = 4 }; /* the most bytes that one becomes */

/* Cuts the text short if it must. Safe in a signal handler. */
void printable_copy(char *to, size_t capacity, const char *text);
/* Like printf, for a line or a part of one: only a newline that ends the format stays one. */
void print(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
