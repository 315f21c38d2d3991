/* Each recorded option has the name of its flag, so the command line's own parser reads them. */
#include "cli/recorded.h"

#include "job/older.h"
#include "job/stamp.h"

static status add_word(pool *owner, text_list *words, const char *name, const char *value) {
    char *word = pool_format(owner, "--%s%s%s", name, value ? "=" : "", value ? value : "");
    for (size_t i = 2; word && i < 2 + strlen(name); i++)
        word[i] = (char)(word[i] == '_' ? '-' : word[i]);
    return text_list_add(owner, words, word);
}

static status add_quantiles(pool *owner, text_list *words, const json_t *values) {
    enum { LONGEST_NUMBER = 32 };
    char *text = pool_alloc(owner, json_array_size(values) + 1, LONGEST_NUMBER), *end = text;
    TRY_ALLOC(text);
    for (size_t i = 0; i < json_array_size(values); i++)
        end += snprintf(end, LONGEST_NUMBER, "%s%.17g", i ? "," : "",
                        json_number_value(json_array_get(values, i)));
    return add_word(owner, words, "quantiles", text);
}

static status add_option(pool *owner, text_list *words, const char *name, const json_t *value) {
    if (strcmp(name, "quantiles") == 0)
        return add_quantiles(owner, words, value);
    if (json_is_object(value)) { /* a key, which may be the default one */
        const bool descending = json_is_true(json_object_get(value, "descending"));
        const char *path = json_string_value(json_object_get(value, "path"));
        return path         ? add_word(owner, words, descending ? "key-desc" : "key", path)
               : descending ? add_word(owner, words, "descending", NULL)
                            : STATUS_OK;
    }
    for (size_t i = 0; i < json_array_size(value); i++)
        TRY(add_option(owner, words, name, json_array_get(value, i)));
    char number[32];
    snprintf(number, sizeof number, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    if (json_is_true(value) || json_is_string(value) || json_is_integer(value))
        return add_word(owner, words, name, json_is_integer(value) ? number : json_string_value(value));
    return STATUS_OK;
}

static status parse_stamp(pool *owner, const char *text, sort_spec *spec) {
    json_auto_t *stamp = json_loads(text, 0, NULL);
    json_t *options = json_object_get(stamp, "options"), *value;
    if (!stamp_is_readable(stamp) || !json_is_object(options))
        return fail(STATUS_BAD_INPUT, "it is damaged, or from a later release");
    text_list words = {0};
    const char *name;
    command_options parsed;
    TRY(text_list_add(owner, &words, "verify"));
    TRY(text_list_add(owner, &words, "FILE"));
    json_object_foreach(options, name, value) TRY(add_option(owner, &words, name, value));
    TRY(options_parse(owner, (int)words.count, words.items, &parsed));
    *spec = parsed.spec;
    json_auto_t *again = spec_to_json(spec);
    if (!json_equal(again, options))
        return fail(STATUS_BAD_INPUT, "its options are incomplete");
    return stamp_is_older(stamp) ? older_upgrade_spec(owner, spec) : STATUS_OK;
}

static status read_stamps(pool *owner, const char *path, const char *against, bool keeps_sole,
                          recorded_specs *specs) {
    text_list stamps, earlier = {0};
    *specs = (recorded_specs){0};
    TRY(stamp_list(owner, path, &stamps));
    if (against && stamps.count > (keeps_sole ? 1U : 0U) &&
        stamp_list(owner, against, &earlier) == STATUS_FAILED)
        return STATUS_FAILED;
    TRY_ALLOC(specs->items = pool_alloc(owner, stamps.count, sizeof *specs->items));
    for (size_t i = 0; i < stamps.count; i++) {
        if (text_list_has(&earlier, stamps.items[i]))
            continue;
        const status outcome = parse_stamp(owner, stamps.items[i], &specs->items[specs->count]);
        specs->count += outcome == STATUS_OK;
        if (outcome != STATUS_BAD_INPUT)
            TRY(outcome);
        else
            TRY_ALLOC(specs->unusable = pool_format(owner, "%s", status_message()));
    }
    return STATUS_OK;
}

status recorded_read(pool *owner, const char *path, const char *against, recorded_specs *specs) {
    return read_stamps(owner, path, against, true, specs);
}

status recorded_read_new(pool *owner, const char *path, const char *against, recorded_specs *specs) {
    return read_stamps(owner, path, against, false, specs);
}
