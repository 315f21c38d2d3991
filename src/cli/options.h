/* The command line, parsed. */
#ifndef CLI_OPTIONS_H
#define CLI_OPTIONS_H

#include <stdio.h>

#include "base/pool.h"
#include "rowsort.h"

typedef enum command {
    COMMAND_NONE = 0,
    COMMAND_SORT = 1,
    COMMAND_VERIFY = 2,
    COMMAND_INSPECT = 4,
    COMMAND_GENERATE = 8,
    COMMAND_BENCH = 16
} command;

typedef struct key_list {
    const char *paths[ROWSORT_MAX_KEYS];
    bool descending[ROWSORT_MAX_KEYS];
    size_t count;
} key_list;

typedef struct compression {
    bool changed; /* false keeps each dataset's filters */
    int filter;   /* 0 for none */
    unsigned level;
} compression;

typedef struct command_options {
    pool *owner;
    const char *const *arguments; /* as given */
    int argument_count;
    command verb;
    bool help, version;
    text_list inputs;

    key_list keys;
    bool descending, raw;
    text_list carry, leave, missing;
    const char *indices, *index_type, *offsets;
    int axis;
    uint64_t top; /* 0 keeps whole rows */

    const char *output;
    bool in_place, force, only, to_soa, shards, no_sync;
    compression compress;

    const char *device;
    uint64_t threads, memory, batch_size; /* 0 for the default */
    bool verify, resume, dry_run, quiet;
    const char *report;

    const char *against;
    bool json;

    uint64_t rows, cols, fields, seed, chunk_rows;
    const char *type, *distribution;
} command_options;

typedef struct option {
    const char *name;
    const char *value; /* its name in the help, or NULL for a flag; "a|b" lists the only choices */
    unsigned commands;
    status (*set)(command_options *all, void *field, const char *value);
    size_t field;
    const char *help;
    const char *heading; /* of the group that this option begins */
} option;

extern const option option_table[];
extern const size_t option_count;
bool option_repeats(const option *entry);

/* `arguments` leaves out the program's name. */
status options_parse(pool *owner, int count, const char *const *arguments, command_options *parsed);
const char *command_name(command verb);
/* Reads sizes like 512M or 4GiB, in powers of 1024. */
bool parse_size(const char *text, uint64_t *size);

void print_help(command verb, FILE *out);
void print_version(FILE *out);

#endif
