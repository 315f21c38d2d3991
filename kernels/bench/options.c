#include "options.h"

#include <argp.h>
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "device.h"

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

static const char description[] =
    "Times the library on data that is already in memory, beside a copy and, on a GPU, beside CUB's sorts. "
    "Every result is checked. A LIST has commas between its items.\v"
    "Example: rowsort bench --shapes 100,power-law,4096:top-32 --types int32,int64\n"
    "Exit status: 0, 1 for a wrong result, 2 for bad options, 3 for a failed run.";

/* A key beyond the characters gives an option no short form. */
enum {
    DEVICE = 256,
    SHAPES,
    TYPES,
    KEYS,
    DESCENDING,
    WIDE_INDICES,
    ELEMENTS,
    REPEATS,
    THREADS,
    NO_PEERS,
    JSON
};

static const struct argp_option option_table[] = {
    {"device", DEVICE, "DEVICE", .doc = "gpu, cpu or auto, which takes the GPU if there is one"},
    {"shapes", SHAPES, "LIST",
     .doc =
         "LENGTH, ROWSxLENGTH, or the uneven power-law or log-normal. A shape is sorted, unless it goes on "
         "with :top-K (the K largest), :quantiles (0.1, 0.5 and 0.9) or :ranks. One that ends in "
         ":first-axis has its rows along that axis. The default is a table of sorts, one of the other "
         "operations on normal float32, the reference job and a comparison of layouts"},
    {"types", TYPES, "LIST",
     .doc = "int32 (default), int8, int16, int64, uint8 to uint64, float16, bfloat16, float32, float64. The "
            "peers run on ascending int32 and int64"},
    {"keys", KEYS, "LIST", .doc = "uniform (default), normal, few, sorted, reversed, constant"},
    {"descending", DESCENDING, .doc = "sort from the largest key"},
    {"wide-indices", WIDE_INDICES, .doc = "write int64 indices instead of int32, without the peers"},
    {"elements", ELEMENTS, "N", .doc = "per shape; 134217728 on a GPU and 16777216 on the CPU by default"},
    {"repeats", REPEATS, "N", .doc = "the most timed runs, of which the median counts (default 15)"},
    {"threads", THREADS, "N", .doc = "on the CPU (default 1)"},
    {"no-peers", NO_PEERS, .doc = "leave out CUB and Thrust"},
    {"json", JSON, "PATH", .doc = "also write the results there"},
    {0}};

static const char default_shapes[] =
    "8,32,100,128,256,512,1024,2048,4096,16384,65536,1048576,16777216,134217728,power-law,log-normal";

static const char default_operations[] =
    "128:top-8,256:top-8,1024:top-10,1024:top-100,4096:top-32,4096:top-256,32768:top-10,32768:top-100,"
    "32768:top-2048,131072:top-50,131072:top-1024,1048576:top-100,1048576:top-2048,1x131072:top-50,"
    "64x131072:top-50,power-law:top-10,log-normal:top-10,50:quantiles,365:quantiles,10950:quantiles,"
    "1048576:quantiles,100:ranks,10950:ranks,50:first-axis,365:first-axis,10950:first-axis";

const shape reference_shape = {.name = "600000x100", .row_count = 600000, .row_length = 100};

static const char *const type_names[] = {"int32", "uint32", "int64",   "uint64",  "int16",   "uint16",
                                         "int8",  "uint8",  "float32", "float64", "float16", "bfloat16"};
static const char *const pattern_names[] = {"uniform", "normal", "few", "sorted", "reversed", "constant"};

const char *type_name(rowsort_type type) {
    return type_names[type];
}

const char *pattern_name(key_pattern pattern) {
    return pattern_names[pattern];
}

key_format format_of(rowsort_type type) {
    static const unsigned fraction_bits[COUNT_OF(type_names)] = {
        [ROWSORT_FLOAT16] = 10, [ROWSORT_BFLOAT16] = 7, [ROWSORT_FLOAT32] = 23, [ROWSORT_FLOAT64] = 52};
    return (key_format){type, 8 * (unsigned)rowsort_type_size(type), type_names[type][0] != 'u',
                        fraction_bits[type]};
}

/* Reads a number from 1 to `limit`, and returns what follows it, or NULL. */
static const char *read_number(const char *text, size_t limit, size_t *number) {
    char *end;
    *number = strtoull(text, &end, 10);
    return isdigit((unsigned char)*text) && *number >= 1 && *number <= limit ? end : NULL;
}

static bool parse_number(const char *text, size_t limit, size_t *number) {
    const char *end = read_number(text, limit, number);
    return end != NULL && *end == '\0';
}

/* The name's place among the names, or their count. */
static size_t find_name(const char *name, const char *const *names, size_t count) {
    size_t place = 0;
    while (place < count && strcmp(name, names[place]) != 0)
        place++;
    return place;
}

/* The peers' offsets and the indices are 32-bit, which limits a shape's elements. */
static bool parse_rows(const char *text, shape *parsed) {
    *parsed = (shape){.pattern = !strcmp(text, "power-law")    ? ROWS_POWER_LAW
                                 : !strcmp(text, "log-normal") ? ROWS_LOG_NORMAL
                                                               : ROWS_EVEN};
    if (parsed->pattern != ROWS_EVEN || parse_number(text, INT32_MAX, &parsed->row_length))
        return true;
    const char *end = read_number(text, INT32_MAX, &parsed->row_count);
    return end != NULL && *end == 'x' &&
           parse_number(end + 1, INT32_MAX / parsed->row_count, &parsed->row_length);
}

/* Skips the word if the text starts with it. */
static bool skip(const char **text, const char *word) {
    const bool is_there = strncmp(*text, word, strlen(word)) == 0;
    *text += is_there ? strlen(word) : 0;
    return is_there;
}

static bool parse_shape(const char *text, size_t place, void *shapes) {
    shape *parsed = (shape *)shapes + place;
    const char *rest = text + strcspn(text, ":");
    char rows[sizeof parsed->name];
    snprintf(rows, sizeof rows, "%.*s", (int)(rest - text), text);
    if (!parse_rows(rows, parsed))
        return false;
    snprintf(parsed->name, sizeof parsed->name, "%s", text);
    const bool is_even = parsed->pattern == ROWS_EVEN;
    parsed->operation = skip(&rest, ":top-")        ? ROWSORT_TOP_K
                        : skip(&rest, ":quantiles") ? ROWSORT_QUANTILES
                        : skip(&rest, ":ranks")     ? ROWSORT_RANKS
                                                    : ROWSORT_SORT;
    if (parsed->operation == ROWSORT_TOP_K)
        rest = read_number(rest, is_even ? parsed->row_length : INT32_MAX, &parsed->k);
    if (rest == NULL)
        return false;
    parsed->along_first_axis = is_even && skip(&rest, ":first-axis");
    return *rest == '\0';
}

static bool parse_type(const char *text, size_t place, void *types) {
    const size_t type = find_name(text, type_names, COUNT_OF(type_names));
    ((rowsort_type *)types)[place] = (rowsort_type)type;
    return type < COUNT_OF(type_names);
}

static bool parse_pattern(const char *text, size_t place, void *patterns) {
    const size_t pattern = find_name(text, pattern_names, COUNT_OF(pattern_names));
    ((key_pattern *)patterns)[place] = (key_pattern)pattern;
    return pattern < COUNT_OF(pattern_names);
}

static bool parse_list(const char *list, bool parse_item(const char *, size_t, void *), void *items,
                       size_t *count) {
    for (*count = 0; *count < MAX_CHOICES;) {
        char item[sizeof reference_shape.name];
        const size_t length = strcspn(list, ",");
        if (length >= sizeof item)
            return false;
        snprintf(item, sizeof item, "%.*s", (int)length, list);
        if (!parse_item(item, (*count)++, items))
            return false;
        if (list[length] == '\0')
            return true;
        list += length + 1;
    }
    return false;
}

void list_default_operations(shape_list *shapes) {
    parse_list(default_operations, parse_shape, shapes->items, &shapes->count);
}

static bool set_option(int which, const char *value, bench_options *options) {
    switch (which) {
    case DEVICE:
        options->device_is_chosen = strcmp(value, "auto") != 0;
        options->device = strcmp(value, "gpu") == 0 ? ROWSORT_GPU : ROWSORT_CPU;
        return !strcmp(value, "auto") || !strcmp(value, "gpu") || !strcmp(value, "cpu");
    case SHAPES:
        options->with_extras = false;
        return parse_list(value, parse_shape, options->shapes.items, &options->shapes.count);
    case TYPES:
        return parse_list(value, parse_type, options->types, &options->type_count);
    case KEYS:
        return parse_list(value, parse_pattern, options->patterns, &options->pattern_count);
    case ELEMENTS:
        return parse_number(value, INT32_MAX, &options->elements);
    case REPEATS:
        return parse_number(value, MAX_REPEATS, &options->repeats);
    case THREADS:
        return parse_number(value, 4096, &options->threads);
    case DESCENDING:
        options->descending = true;
        return true;
    case WIDE_INDICES:
    case NO_PEERS:
        options->wide_indices |= which == WIDE_INDICES;
        options->with_peers = false;
        return true;
    default:
        options->json_path = value;
        return true;
    }
}

static error_t parse_option(int which, char *value, struct argp_state *state) {
    if (which < DEVICE || which > JSON)
        return ARGP_ERR_UNKNOWN;
    if (!set_option(which, value, state->input))
        argp_error(state, "--%s cannot be '%s'", option_table[which - DEVICE].name, value);
    return 0;
}

void parse_options(int argc, char **argv, bench_options *options) {
    *options = (bench_options){.types = {ROWSORT_INT32},
                               .type_count = 1,
                               .patterns = {KEYS_UNIFORM},
                               .pattern_count = 1,
                               .with_peers = true,
                               .with_extras = true,
                               .repeats = 15,
                               .threads = 1};
    parse_list(default_shapes, parse_shape, options->shapes.items, &options->shapes.count);
    argp_err_exit_status = STATUS_BAD_OPTIONS;
    argp_parse(&(struct argp){option_table, parse_option, .doc = description}, argc, argv, 0, NULL, options);
}
