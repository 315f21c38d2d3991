/* Drafts a command for each likely key, and keeps those whose plans leave every record whole. */
#include "cli/suggest.h"

#include <inttypes.h>
#include <search.h>

#include "cli/options.h"
#include "cli/suggestion.h"
#include "plan/moves/records.h"
#include "plan/outline.h"
#include "plan/rows/offsets.h"
#include "runtime/shell.h"
#include "target/target.h"

/* A draft may look at every dataset, so their number is bounded. */
enum {
    MOST_SUGGESTIONS = 5,
    MOST_OF_ONE_LAYOUT = 3,
    MOST_DRAFTS_OF_ONE_LAYOUT = 8,
    MOST_FILES_SPELLED_OUT = 4
};

typedef struct adviser {
    pool *owner;
    const input *file;
    json_t *suggestions;
    void *covered; /* a set of nodes */
} adviser;

/* What planning a command has shown. */
typedef struct trial {
    text_list moved, remapped, warnings; /* the first does not include the key */
} trial;

static status copy_text(pool *owner, text_list *list, const char *text) {
    return text_list_add(owner, list, pool_format(owner, "%s", text));
}

/* --group-by is spared its survey, which would read a whole column. */
static status complete_plan(sort_plan *plan) {
    if (plan->spec.group_by.count)
        return STATUS_OK;
    if (plan->uneven)
        TRY(offsets_survey(plan, &(survey_crew){&lone_thread, 1, UINT64_MAX}));
    plan->records->memory = UINT64_MAX; /* the user chooses that */
    TRY(records_survey(plan));
    return targets_add(plan);
}

static status try_plan(const adviser *advice, const text_list *words, trial *found) {
    SCOPED_POOL(scope);
    input view = input_view(advice->file, &scope);
    command_options parsed;
    sort_plan plan;
    TRY(options_parse(&scope, (int)words->count, words->items, &parsed));
    TRY(plan_describe(&parsed.spec, &view, &plan));
    TRY(plan_check_stale(&plan));
    TRY(complete_plan(&plan));
    if (plan.breaks_records || plan.format_lost || plan.survey.longest < 2)
        return STATUS_BAD_INPUT;
    text_list moved = {0};
    TRY(plan_list_moves(advice->owner, &plan, &moved, &found->remapped));
    for (size_t i = 0; i < moved.count; i++)
        if (strcmp(moved.items[i], plan.keys[0].value.data.place.path) != 0)
            TRY(text_list_add(advice->owner, &found->moved, moved.items[i]));
    for (size_t i = 0; i < plan.warnings.count; i++)
        TRY(copy_text(advice->owner, &found->warnings, plan.warnings.items[i]));
    return STATUS_OK;
}

static const char *describe_moves(pool *owner, const trial *found) {
    const char *moved = list_some(owner, &found->moved), *remapped = list_some(owner, &found->remapped);
    if (!moved || !remapped)
        return NULL;
    const char *moves = found->moved.count == 0   ? "no other dataset moves"
                        : found->moved.count == 1 ? " moves with it"
                                                  : " move with it";
    return pool_format(owner, "%s%s%s%s%s", moved, moves, *remapped ? "; the positions in " : "", remapped,
                       *remapped ? " are updated" : "");
}

static status quote_words(pool *owner, const char *const *words, size_t count, const char **line) {
    for (size_t i = 0; i < count; i++) {
        const char *word = shell_word(owner, words[i]);
        TRY_ALLOC(word);
        TRY_ALLOC(*line = pool_format(owner, "%s %s", *line, word));
    }
    return STATUS_OK;
}

static status add_suggestion(adviser *advice, const char *what, const text_list *words,
                             const char *command_line, const trial *found) {
    const char *moves = describe_moves(advice->owner, found);
    const char *why = moves ? pool_format(advice->owner, "%s; %s", what, moves) : NULL;
    TRY_ALLOC(why);
    json_t *suggestion = json_pack("{so so so so so}", "why", json_name(why), "arguments", json_names(words),
                                   "command", json_name(command_line), "moves", json_names(&found->moved),
                                   "warnings", json_names(&found->warnings));
    return json_array_append_new(advice->suggestions, suggestion) == 0 ? STATUS_OK
                                                                       : fail(STATUS_FAILED, "out of memory");
}

static const char *input_word(const adviser *advice) {
    const char *path = advice->file->path;
    return *path == '-' ? pool_format(advice->owner, "./%s", path) : path;
}

static status add_words(pool *owner, text_list *words, const char *const *more, size_t count) {
    for (size_t i = 0; i < count; i++)
        TRY(text_list_add(owner, words, more[i]));
    return STATUS_OK;
}

/* A snapshot in several files has them side by side, named as in snap.0.hdf5 and snap.1.hdf5. */
static status suggest_concat(adviser *advice, const key_candidate *chosen, const draft *made,
                             const trial *found) {
    pool *owner = advice->owner;
    const uint64_t count = gadget_file_count(chosen->dataset);
    const char *path = input_word(advice), *extension = path ? strrchr(path_name(path), '.') : NULL,
               *number = extension;
    while (number && number > path && strchr("0123456789", number[-1]))
        number--;
    if (count < 2 || number == extension || text_list_has(&made->options, "--group-by"))
        return STATUS_OK;
    const char *stem = pool_format(owner, "%.*s", (int)(number - path), path), *command_line = "rowsort sort";
    TRY_ALLOC(stem);
    text_list words = {0};
    TRY(text_list_add(owner, &words, "sort"));
    for (uint64_t n = 0; n < count; n++) {
        bool exists;
        TRY(text_list_add(owner, &words, pool_format(owner, "%s%" PRIu64 "%s", stem, n, extension)));
        TRY(path_exists(words.items[n + 1], &exists));
        if (!exists)
            return STATUS_OK;
    }
    TRY(add_words(owner, &words, (const char *[]){"-o", "sorted/", "--concat"}, 3));
    TRY(add_words(owner, &words, made->options.items, made->options.count));
    size_t quoted = 1;
    if (count > MOST_FILES_SPELLED_OUT) {
        const char *head = shell_word(owner, stem), *tail = shell_word(owner, extension);
        TRY_ALLOC(command_line = head && tail ? pool_format(owner, "%s %s{0..%" PRIu64 "}%s", command_line,
                                                            head, count - 1, tail)
                                              : NULL);
        quoted += count;
    }
    TRY(quote_words(owner, words.items + quoted, words.count - quoted, &command_line));
    const char *what =
        pool_format(owner, "%s, across all %" PRIu64 " files of the snapshot", made->what, count);
    TRY_ALLOC(what);
    return add_suggestion(advice, what, &words, command_line, found);
}

/* Leaves `words` empty if the command would be refused. */
static status try_options(adviser *advice, const char *prefix, const text_list *options, text_list *words,
                          trial *found) {
    const char *const start[] = {"sort", input_word(advice), "-o",
                                 pool_format(advice->owner, "%s-%s", prefix, path_name(advice->file->path))};
    TRY(add_words(advice->owner, words, start, sizeof start / sizeof *start));
    TRY(add_words(advice->owner, words, options->items, options->count));
    const status planned = try_plan(advice, words, found);
    if (planned != STATUS_OK)
        *words = (text_list){0};
    return planned == STATUS_FAILED || planned == STATUS_STOPPED ? planned : STATUS_OK;
}

static status offer(adviser *advice, const char *what, const text_list *words, const trial *found) {
    const char *command_line = "rowsort";
    if (words->count == 0 || json_array_size(advice->suggestions) == MOST_SUGGESTIONS)
        return STATUS_OK;
    TRY(quote_words(advice->owner, words->items, words->count, &command_line));
    return add_suggestion(advice, what, words, command_line, found);
}

/* What moves along is named only if it would not all move by itself. */
static status suggest(adviser *advice, const key_candidate *chosen, draft *made) {
    text_list words = {0}, short_words = {0}, named = {0};
    trial found = {0}, unnamed = {0};
    TRY(add_words(advice->owner, &named, made->options.items, made->options.count));
    TRY(add_words(advice->owner, &named, made->moves.items, made->moves.count));
    TRY(try_options(advice, "sorted", &named, &words, &found));
    if (made->moves.count > 0)
        TRY(try_options(advice, "sorted", &made->options, &short_words, &unnamed));
    if (short_words.count > 0 && words.count > 0 && unnamed.moved.count >= found.moved.count &&
        unnamed.remapped.count >= found.remapped.count) {
        words = short_words;
        found = unnamed;
    } else {
        made->options = named;
    }
    TRY(offer(advice, made->what, &words, &found));
    return words.count > 0 && json_array_size(advice->suggestions) < MOST_SUGGESTIONS
               ? suggest_concat(advice, chosen, made, &found)
               : STATUS_OK;
}

static status suggest_summary(adviser *advice, const draft *made) {
    text_list words = {0};
    trial found = {0};
    const char *prefix = text_list_has(&made->summary_options, "--top") ? "top" : "quantiles";
    TRY(try_options(advice, prefix, &made->summary_options, &words, &found));
    return offer(advice, made->summary, &words, &found);
}

static status try_candidates(adviser *advice, const candidate_list *keys) {
    size_t drafts = 0, before = 0;
    for (const key_candidate *next = keys->items; next && next < keys->items + keys->count; next++) {
        const size_t count = json_array_size(advice->suggestions);
        if (next == keys->items || next->layout != next[-1].layout) {
            drafts = 0;
            before = count;
        }
        /* Plain lists are seldom the point, so they get a turn only when nothing else has. */
        if (count == MOST_SUGGESTIONS || (next->layout == LAYOUT_TABLE && before > 0))
            break;
        /* One sparse matrix shows how, and a file of cells has many. */
        const size_t most = next->layout == LAYOUT_SPARSE ? 1 : MOST_OF_ONE_LAYOUT;
        if (drafts == MOST_DRAFTS_OF_ONE_LAYOUT || count - before >= most ||
            tfind(next->dataset, &advice->covered, compare_nodes))
            continue;
        draft made;
        drafts++;
        TRY(suggestion_draft(next, &made));
        for (size_t i = 0; i < made.covered.count; i++)
            if (made.covered.items[i]->dims == next->dataset->dims)
                TRY_ALLOC(tsearch(made.covered.items[i], &advice->covered, compare_nodes));
        if (made.what)
            TRY(suggest(advice, next, &made));
        if (made.summary)
            TRY(suggest_summary(advice, &made));
    }
    return STATUS_OK;
}

status suggest_commands(const input *file, json_t *suggestions) {
    H5_LOCKED;
    SCOPED_POOL(scope);
    const input view = input_view(file, &scope);
    adviser advice = {&scope, file, suggestions, NULL};
    node_tree *tree;
    candidate_list keys;
    TRY(tree_open(&view, &tree));
    TRY(suggestion_find_keys(tree, &keys));
    const status outcome = try_candidates(&advice, &keys);
    tdestroy(advice.covered, keep_node);
    return outcome;
}
