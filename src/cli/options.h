/* The command line, parsed. */
#ifndef CLI_OPTIONS_H
#define CLI_OPTIONS_H

#include <stdio.h>

#include "job/settings.h"
#include "plan/spec.h"

typedef enum command {
    COMMAND_NONE = 0,
    COMMAND_SORT = 1,
    COMMAND_VERIFY = 2,
    COMMAND_INSPECT = 4,
    COMMAND_GENERATE = 8,
    COMMAND_BENCH = 16
} command;

/* verify takes such an option, but leaves it out of its help. */
enum { IGNORED_BY_VERIFY = COMMAND_BENCH << 1 };

typedef struct command_options {
    pool *owner;
    command verb;
    bool help, version;

    sort_spec spec;
    generate_spec generate;
    job_settings settings;

    bool descending;   /* applies to every key of the spec, once they are all known */
    text_list against; /* verify's */
    bool recorded;     /* verify's */
    bool json;         /* inspect's */
} command_options;

typedef struct option {
    const char *name;
    const char *value; /* its name in the help, or NULL for a flag; "a|b" lists the only choices */
    unsigned commands; /* those that take it, and perhaps IGNORED_BY_VERIFY */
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
