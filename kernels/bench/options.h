#ifndef ROWSORT_BENCH_OPTIONS_H
#define ROWSORT_BENCH_OPTIONS_H

#include "trial.h"

enum { MAX_CHOICES = 256 };

typedef enum row_pattern { ROWS_EVEN, ROWS_POWER_LAW, ROWS_LOG_NORMAL } row_pattern;

typedef struct shape {
    char name[48];
    row_pattern pattern;
    size_t row_count; /* 0 for as many as make up the elements */
    size_t row_length;
} shape;

typedef struct bench_options {
    bool wants_help;
    bool device_is_chosen;
    rowsort_device device;
    shape shapes[MAX_CHOICES];
    rowsort_type types[MAX_CHOICES];
    key_pattern patterns[MAX_CHOICES];
    size_t shape_count, type_count, pattern_count;
    bool descending;
    bool with_peers;
    bool with_extras; /* the reference job and the layouts, which a list of shapes leaves out */
    size_t elements;  /* 0 for the device's default */
    size_t repeats;
    size_t threads;
    const char *json_path;
} bench_options;

extern const char usage[];
extern const shape reference_shape;

/* Says what is wrong on standard error. */
bool parse_options(int argc, char **argv, bench_options *options);

key_format format_of(rowsort_type type);
const char *type_name(rowsort_type type);
const char *pattern_name(key_pattern pattern);

#endif
