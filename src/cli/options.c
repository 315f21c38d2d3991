/* getopt_long cannot be told to refuse abbreviations or repeats, so this reads the table itself. */
#include "cli/options.h"

#include "hdf5/input.h"

static const struct {
    const char *name;
    command verb;
} commands[] = {{"sort", COMMAND_SORT},
                {"verify", COMMAND_VERIFY},
                {"inspect", COMMAND_INSPECT},
                {"generate", COMMAND_GENERATE},
                {"bench", COMMAND_BENCH}};
#define COMMAND_COUNT (sizeof commands / sizeof *commands)

const char *command_name(command verb) {
    for (size_t i = 0; i < COMMAND_COUNT; i++)
        if (commands[i].verb == verb)
            return commands[i].name;
    return "";
}

static status find_option(command_options *parsed, const char *name, const option **found) {
    const char *verb = command_name(parsed->verb);
    text_list known = {0};
    for (size_t i = 0; i < option_count; i++) {
        const bool applies = option_table[i].commands & parsed->verb;
        *found = &option_table[i];
        if (strcmp((*found)->name, name) == 0)
            return applies ? STATUS_OK
                           : fail(STATUS_BAD_INPUT, "%s has no option --%s; see rowsort %s --help", verb,
                                  name, verb);
        if (applies)
            TRY(text_list_add(parsed->owner, &known, (*found)->name));
    }
    const char *nearest = nearest_name(name, &known);
    for (size_t i = known.count; i-- > 0;)
        if (strncmp(known.items[i], name, strlen(name)) == 0)
            nearest = known.items[i];
    return fail(STATUS_BAD_INPUT, "unknown option --%s; did you mean --%s? See rowsort %s --help", name,
                nearest, verb);
}

static bool is_among(const char *value, const char *choices) {
    for (size_t length; *choices; choices += length + (choices[length] == '|')) {
        length = strcspn(choices, "|");
        if (strlen(value) == length && strncmp(value, choices, length) == 0)
            return true;
    }
    return false;
}

static status apply(command_options *parsed, const option *entry, const char *value, bool *seen) {
    if (*seen && !option_repeats(entry))
        return fail(STATUS_BAD_INPUT, "--%s is given twice", entry->name);
    *seen = true;
    if (!entry->value && value)
        return fail(STATUS_BAD_INPUT, "--%s takes no value", entry->name);
    if (entry->value && (!value || (!*value && strcmp(entry->name, "missing") != 0)))
        return fail(STATUS_BAD_INPUT, "--%s needs a value: %s", entry->name, entry->value);
    if (entry->value && strchr(entry->value, '|') && !is_among(value, entry->value))
        return fail(STATUS_BAD_INPUT, "--%s %s: it takes one of %s", entry->name, value, entry->value);
    const status outcome = entry->set(parsed, (char *)parsed + entry->field, value);
    if (outcome == STATUS_OK)
        return outcome;
    enum { LONGEST_SHOWN = 200 }; /* so that the message has room for the cause */
    return fail(outcome, "--%s %.*s%s: %s", entry->name, LONGEST_SHOWN, value,
                value && strlen(value) > LONGEST_SHOWN ? "..." : "", status_message());
}

/* Splits "--name=value", "-oVALUE" or "-h". The value is NULL when the word has none. */
static status split_option(command_options *parsed, const char *word, const char **name, const char **value) {
    if (word[1] == '-') {
        const size_t length = strcspn(word + 2, "=");
        *value = word[2 + length] ? word + 3 + length : NULL;
        TRY_ALLOC(*name = pool_format(parsed->owner, "%.*s", (int)length, word + 2));
    } else if (word[1] == 'o' || strcmp(word, "-h") == 0) {
        *name = word[1] == 'o' ? "output" : "help";
        *value = word[2] ? word + 2 : NULL;
    } else {
        return fail(STATUS_BAD_INPUT, "unknown option %s; see rowsort %s --help", word,
                    command_name(parsed->verb));
    }
    return STATUS_OK;
}

static status read_words(command_options *parsed, int count, const char *const *words) {
    bool *seen = pool_alloc(parsed->owner, option_count, sizeof *seen), options_ended = false;
    TRY_ALLOC(seen);
    for (int i = 0; i < count; i++) {
        if (options_ended || words[i][0] != '-' || !words[i][1]) {
            TRY(text_list_add(parsed->owner, &parsed->settings.inputs, words[i]));
        } else if (strcmp(words[i], "--") == 0) {
            options_ended = true;
        } else {
            const char *name, *value;
            const option *entry = option_table;
            TRY(split_option(parsed, words[i], &name, &value));
            TRY(find_option(parsed, name, &entry));
            if (entry->value && !value && i + 1 < count)
                value = words[++i];
            TRY(apply(parsed, entry, value, &seen[entry - option_table]));
        }
    }
    return STATUS_OK;
}

static status check_together(const command_options *options) {
    const char *verb = command_name(options->verb);
    if (options->verb == COMMAND_GENERATE && options->settings.inputs.count > 0)
        return fail(STATUS_BAD_INPUT, "generate takes no input, but got %s; name its output with -o",
                    options->settings.inputs.items[0]);
    if (options->verb != COMMAND_GENERATE && options->settings.inputs.count == 0)
        return fail(STATUS_BAD_INPUT, "%s needs a file; see rowsort %s --help", verb, verb);
    if (options->recorded && !specs_are_equal(&options->spec, &(sort_spec){.axis = -1}))
        return fail(STATUS_BAD_INPUT,
                    "--recorded takes the options that shape the data from the file, so give none");
    if (options->verb == COMMAND_INSPECT && options->settings.inputs.count > 1)
        return fail(STATUS_BAD_INPUT, "%s takes one file, but also got %s", verb,
                    options->settings.inputs.items[1]);
    if (options->verb == COMMAND_GENERATE && !options->settings.output)
        return fail(STATUS_BAD_INPUT, "generate needs -o FILE");
    if (options->verb == COMMAND_SORT && options->settings.in_place == (options->settings.output != NULL))
        return fail(STATUS_BAD_INPUT, "sort needs either -o OUTPUT or --in-place%s",
                    options->settings.output ? ", not both" : "");
    if (options->settings.in_place && (options->spec.only || options->spec.top))
        return fail(STATUS_BAD_INPUT, "--in-place refuses %s, which would lose data; use -o",
                    options->spec.only ? "--only" : "--top");
    if (options->settings.in_place && options->spec.shards)
        return fail(STATUS_BAD_INPUT,
                    "--in-place refuses --shards, which would move data out of the file; use -o");
    if (options->settings.in_place && options->spec.quantiles.count)
        return fail(STATUS_BAD_INPUT, "--in-place refuses --quantiles, which would lose data; use -o");
    return spec_check(&options->spec);
}

status options_parse(pool *owner, int count, const char *const *arguments, command_options *parsed) {
    *parsed = (command_options){
        .owner = owner,
        .settings.arguments = arguments,
        .settings.argument_count = count,
        .spec.axis = -1,
        .settings.device = "auto",
        .generate = {.rows = 600000, .cols = 100, .type = "int32", .distribution = "uniform"}};
    if (count == 0)
        return fail(STATUS_BAD_INPUT,
                    "a command is needed: sort, verify, inspect, generate or bench; see rowsort --help");
    parsed->help = is_among(arguments[0], "--help|-h|help");
    parsed->version = strcmp(arguments[0], "--version") == 0;
    const char *name = parsed->help && count > 1 ? arguments[1] : arguments[0];
    for (size_t i = 0; i < COMMAND_COUNT; i++)
        if (strcmp(name, commands[i].name) == 0)
            parsed->verb = commands[i].verb;
    if (parsed->help || parsed->version || parsed->verb == COMMAND_BENCH)
        return STATUS_OK;
    if (parsed->verb == COMMAND_NONE)
        return fail(STATUS_BAD_INPUT,
                    "unknown command %s; the first word is sort, verify, inspect, generate or bench", name);
    TRY(read_words(parsed, count - 1, arguments + 1));
    for (size_t k = 0; k < ROWSORT_MAX_KEYS; k++)
        parsed->spec.keys.descending[k] |= parsed->descending;
    sort_spec *spec = &parsed->spec;
    if (spec->stack &&
        (!spec->axis_given || (spec->axis_name && strcmp(spec->axis_name, spec->stack) == 0))) {
        spec->axis = 0;
        spec->axis_name = NULL;
        spec->axis_given = true;
    }
    parsed->settings.verify |= parsed->settings.in_place; /* the input may be the only copy */
    return parsed->help || parsed->version ? STATUS_OK : check_together(parsed);
}
