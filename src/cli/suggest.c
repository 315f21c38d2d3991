#include "cli/suggest.h"

#include "hdf5/attribute.h"
#include "hdf5/scale.h"
#include "cli/options.h"
#include "plan/offsets.h"

enum { MOST_SUGGESTIONS = 5, MOST_TRIES = 200 };

typedef struct adviser {
    pool *owner;
    const input *file;
    const json_t *datasets;
    json_t *suggestions;
    text_list covered; /* the datasets that a suggestion already moves */
    int tries;
} adviser;

static const char *shell_word(pool *owner, const char *word) {
    static const char safe[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./=:,@%";
    if (*word && !word[strspn(word, safe)])
        return word;
    char *quoted = pool_alloc(owner, 4 * strlen(word) + 3, 1), *out = quoted;
    if (!quoted)
        return NULL;
    for (*out++ = '\''; *word; word++)
        out = *word == '\'' ? stpcpy(out, "'\\''") : (char *)mempcpy(out, word, 1);
    *out = '\'';
    return quoted;
}

static status try_plan(adviser *advice, const text_list *words) {
    SCOPED_POOL(scope);
    input view = input_view(advice->file, &scope);
    command_options parsed;
    sort_plan plan;
    TRY(options_parse(&scope, (int)words->count, words->items, &parsed));
    TRY(plan_describe(&parsed.spec, &view, &plan));
    TRY(plan_check_stale(&plan));
    if (plan.uneven)
        TRY(offsets_survey(&plan));
    if (plan.survey.longest < 2)
        return STATUS_BAD_INPUT;
    for (size_t c = 0; c < plan.column_count; c++)
        TRY(text_list_add(advice->owner, &advice->covered,
                          pool_format(advice->owner, "%s", plan.columns[c].data.place.path)));
    if (plan.uneven)
        TRY(text_list_add(advice->owner, &advice->covered,
                          pool_format(advice->owner, "%s", plan.offsets.data.place.path)));
    return STATUS_OK;
}

/* `extra` is pairs of an option and its value; a NULL value leaves its option out. */
static status suggest(adviser *advice, const char *why, const char *const *extra, size_t extra_count) {
    if (json_array_size(advice->suggestions) == MOST_SUGGESTIONS || advice->tries++ >= MOST_TRIES)
        return STATUS_OK;
    const char *path = advice->file->path, *command_line = "rowsort";
    const char *const start[] = {"sort", *path == '-' ? pool_format(advice->owner, "./%s", path) : path, "-o",
                                 pool_format(advice->owner, "sorted-%s", path_name(path))};
    text_list words = {0};
    for (size_t i = 0; i < sizeof start / sizeof *start; i++)
        TRY(text_list_add(advice->owner, &words, start[i]));
    for (size_t i = 0; i < extra_count; i++)
        if (extra[i | 1])
            TRY(text_list_add(advice->owner, &words, extra[i]));
    const status planned = try_plan(advice, &words);
    if (planned != STATUS_OK)
        return planned == STATUS_FAILED ? planned : STATUS_OK;
    for (size_t i = 0; i < words.count; i++) {
        const char *word = shell_word(advice->owner, words.items[i]);
        TRY_ALLOC(word);
        TRY_ALLOC(command_line = pool_format(advice->owner, "%s %s", command_line, word));
    }
    json_array_append_new(advice->suggestions,
                          json_pack("{ss so so}", "why", why, "arguments", json_names(&words), "command",
                                    json_name(command_line)));
    return STATUS_OK;
}
#define SUGGEST(advice, why, ...)                                                                            \
    suggest(advice, why, (const char *const[]){__VA_ARGS__},                                                 \
            sizeof(const char *[]){__VA_ARGS__} / sizeof(char *))

static bool is_key(const json_t *item) {
    return json_is_null(json_object_get(item, "not_a_key"));
}

static bool is_momentum(const char *name) {
    return strcasecmp(name, "pt") == 0;
}

static status suggest_sparse(adviser *advice, const json_t *dataset) {
    const char *path = json_text(dataset, "path");
    const int folder = (int)(path_name(path) - path);
    const char *indices = pool_format(advice->owner, "%.*sindices", folder, path);
    const char *data = pool_format(advice->owner, "%.*sdata", folder, path);
    return SUGGEST(advice, "a sparse matrix: put each row's indices in order", "--key", indices, "--carry",
                   data, "--offsets", path);
}

/* A momentum if there is one, else the first float, else the first number. */
static const char *choose_member(const json_t *members) {
    const char *chosen = NULL;
    int best = 0;
    for (size_t m = 0; m < json_array_size(members); m++) {
        const json_t *member = json_array_get(members, m);
        const char *name = json_text(member, "name");
        const int merit = !is_key(member)                              ? 0
                          : is_momentum(name)                          ? 3
                          : strstr(json_text(member, "type"), "float") ? 2
                                                                       : 1;
        chosen = merit > best ? name : chosen;
        best = merit > best ? merit : best;
    }
    return chosen;
}

static bool has_fellows(const adviser *advice, const json_t *dataset) {
    const char *path = json_text(dataset, "path");
    const size_t folder = (size_t)(path_name(path) - path);
    for (size_t i = 0; i < json_array_size(advice->datasets); i++) {
        const json_t *other = json_array_get(advice->datasets, i);
        const char *other_path = json_text(other, "path");
        if (other != dataset && path_name(other_path) == other_path + folder &&
            strncmp(path, other_path, folder) == 0 &&
            json_equal(json_object_get(dataset, "shape"), json_object_get(other, "shape")))
            return true;
    }
    return false;
}

static status suggest_matrix(adviser *advice, const json_t *dataset) {
    SCOPED_POOL(scope);
    input view = input_view(advice->file, &scope);
    array data;
    scale_list scales = {0};
    const char *path = json_text(dataset, "path"), *matlab_class = NULL;
    if (array_open_path(&view, path, &data) != STATUS_OK || array_is_scale(&data) ||
        H5Aexists(data.dataset, "flag_meanings") > 0)
        return STATUS_OK;
    TRY(attribute_text(&scope, data.dataset, "MATLAB_class", &matlab_class));
    if (matlab_class)
        return strcmp(matlab_class, "char") == 0
                   ? STATUS_OK
                   : SUGGEST(advice, "a MATLAB matrix: sort each row, as sort(A, 2) does", "--key", path,
                             "--axis", "0");
    const char *group = has_fellows(advice, dataset) ? path_folder(advice->owner, path) : NULL;
    TRY(array_scales(&scope, &data, 0, &scales));
    if (data.extent.dims > 1 && scales.count > 0 && strcasestr(path_name(scales.names[0]), "time"))
        return SUGGEST(advice, "a grid over time: sort each cell's values", "--key", path, "--axis", "0");
    const char *key_option = is_momentum(path_name(path)) ? "--key-desc" : "--key";
    if (group)
        TRY(SUGGEST(advice, "fields of one shape: sort by one, and carry the others", key_option, path,
                    "--carry", group));
    return text_list_has(&advice->covered, path)
               ? STATUS_OK
               : SUGGEST(advice, "a matrix: sort each row", key_option, path);
}

/* The likelier a dataset is to be what the user came for, the earlier its round. */
static int round_of(const json_t *dataset) {
    const bool matrix = json_array_size(json_object_get(dataset, "shape")) > 1;
    const bool real = strstr(json_text(dataset, "type"), "float") != NULL;
    if (strcmp(path_name(json_text(dataset, "path")), "indptr") == 0 ||
        is_momentum(path_name(json_text(dataset, "path"))))
        return 0;
    return matrix || !is_key(dataset) ? (real ? 1 : 2) : (real ? 3 : 4);
}

static bool is_row_index(const json_t *dataset) {
    const json_t *members = json_object_get(dataset, "members");
    int bounds = 0;
    for (size_t m = 0; m < json_array_size(members); m++) {
        const char *name = json_text(json_array_get(members, m), "name");
        bounds += strcmp(name, "start") == 0 || strcmp(name, "stop") == 0;
    }
    return bounds == 2;
}

/* A table of the same name, with the members start and stop, divides the records into rows. */
static status suggest_records(adviser *advice, const char *path, const char *member) {
    const char *offsets = NULL;
    for (size_t i = 0; i < json_array_size(advice->datasets); i++) {
        const json_t *other = json_array_get(advice->datasets, i);
        if (strcmp(path_name(json_text(other, "path")), path_name(path)) == 0 && is_row_index(other))
            TRY_ALLOC(offsets = pool_format(advice->owner, "%s/stop", json_text(other, "path")));
    }
    return SUGGEST(advice,
                   offsets ? "records in uneven rows: sort each row by one member"
                           : "records: sort them by one member",
                   is_momentum(member) ? "--key-desc" : "--key",
                   pool_format(advice->owner, "%s/%s", path, member), "--offsets", offsets);
}

static status suggest_for(adviser *advice, const json_t *dataset) {
    const char *path = json_text(dataset, "path"),
               *member = choose_member(json_object_get(dataset, "members"));
    if (strcmp(path_name(path), "indptr") == 0)
        return suggest_sparse(advice, dataset);
    if (text_list_has(&advice->covered, path) || is_row_index(dataset))
        return STATUS_OK;
    if (member)
        return suggest_records(advice, path, member);
    return is_key(dataset) ? suggest_matrix(advice, dataset) : STATUS_OK;
}

status suggest_commands(const input *file, const json_t *datasets, json_t *suggestions) {
    enum { FIRST_LIST_ROUND = 3, ROUNDS = 5 };
    H5_LOCKED;
    SCOPED_POOL(scope);
    adviser advice = {&scope, file, datasets, suggestions, {0}, 0};
    /* 1-D lists are seldom the point, so they get a turn only when nothing else has. */
    for (int round = 0; round < (json_array_size(suggestions) > 0 ? FIRST_LIST_ROUND : ROUNDS); round++)
        for (size_t i = 0; i < json_array_size(datasets); i++)
            if (json_array_size(suggestions) < MOST_SUGGESTIONS && advice.tries < MOST_TRIES &&
                round_of(json_array_get(datasets, i)) == round)
                TRY(suggest_for(&advice, json_array_get(datasets, i)));
    return STATUS_OK;
}
