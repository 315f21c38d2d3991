#ifndef ROWSORT_BENCH_OPTIONS_H
#define ROWSORT_BENCH_OPTIONS_H

#include "trial.h"

enum { STATUS_WRONG = 1, STATUS_BAD_OPTIONS = 2, STATUS_FAILED = 3 };
enum { MAX_CHOICES = 256 };

typedef enum row_pattern { ROWS_EVEN, ROWS_POWER_LAW, ROWS_LOG_NORMAL } row_pattern;

typedef struct shape {
    char name[48];
    row_pattern pattern;
    size_t row_count; /* 0 for as many as make up the elements */
    size_t row_length;
    rowsort_operation operation;
    size_t k;
    bool along_first_axis;
} shape;

typedef struct shape_list {
    shape items[MAX_CHOICES];
    size_t count;
} shape_list;

static inline bool is_plain_sort(const shape *rows) {
    return rows->operation == ROWSORT_SORT && !rows->along_first_axis;
}

typedef struct bench_options {
    bool device_is_chosen;
    rowsort_device device;
    shape_list shapes;
    rowsort_type types[MAX_CHOICES];
    key_pattern patterns[MAX_CHOICES];
    size_t type_count, pattern_count;
    bool descending;
    bool wide_indices;
    bool with_peers;
    bool with_extras; /* the operations, the reference job and the layouts, which a list of shapes leaves out
                       */
    size_t elements;  /* 0 for the device's default */
    size_t repeats;
    size_t threads;
    const char *json_path;
} bench_options;

extern const shape reference_shape;

/* Ends the program after --help or a bad option. */
void parse_options(int argc, char **argv, bench_options *options);

/* The shapes of the default table of operations. */
void list_default_operations(shape_list *shapes);

key_format format_of(rowsort_type type);
const char *type_name(rowsort_type type);
const char *pattern_name(key_pattern pattern);

#endif
