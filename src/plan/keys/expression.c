#include "plan/keys/expression.h"

#include "plan/keys/functions.h"

status expression_is_path(input *file, const char *text, bool *found) {
    SCOPED_POOL(scope);
    input view = input_view(file, &scope);
    location place;
    selection value;
    TRY(input_locate(&view, text, &place));
    *found = place.kind == OBJECT_GROUP || place.kind == OBJECT_DATASET;
    /* A member's path begins with a dataset's, and the search for a like name is slow. */
    for (const char *end = text + 1; *text && !*found && (end = strpbrk(end, "/[")); end++) {
        const char *prefix = pool_format(&scope, "%.*s", (int)(end - text), text);
        TRY_ALLOC(prefix);
        TRY(input_locate(&view, prefix, &place));
        if (place.kind == OBJECT_GROUP)
            continue;
        const status outcome =
            place.kind == OBJECT_DATASET ? select_value(&view, text, &value) : STATUS_BAD_INPUT;
        *found = outcome == STATUS_OK;
        if (outcome != STATUS_OK && outcome != STATUS_BAD_INPUT)
            return outcome;
        if (place.kind != OBJECT_DATASET)
            break;
    }
    return STATUS_OK;
}

/* Spaces around an argument are dropped, unless they are part of a name. */
static status cut_argument(input *file, const char *begin, const char *end, const char **text, bool *exists) {
    TRY_ALLOC(*text = pool_format(file->owner, "%.*s", (int)(end - begin), begin));
    *exists = false;
    if (begin == end)
        return STATUS_OK;
    TRY(expression_is_path(file, *text, exists));
    if (*exists || (*begin != ' ' && end[-1] != ' '))
        return STATUS_OK;
    while (begin < end && *begin == ' ')
        begin++;
    while (begin < end && end[-1] == ' ')
        end--;
    return cut_argument(file, begin, end, text, exists);
}

/* The first argument ends at the first comma with a path on each side. Else it is all of the list if that is
 * a path, and else it ends at the first comma outside brackets. */
static status find_comma(input *file, const char *begin, const char *end, const char **comma) {
    SCOPED_POOL(scope);
    input view = input_view(file, &scope);
    const char *text, *outside = NULL, *after_path = NULL;
    bool left, right;
    int depth = 0;
    for (const char *at = begin; at < end; at++) {
        depth += (*at == '(') - (*at == ')');
        if (*at != ',')
            continue;
        TRY(cut_argument(&view, begin, at, &text, &left));
        TRY(cut_argument(&view, at + 1, end, &text, &right));
        if (left && right) {
            *comma = at;
            return STATUS_OK;
        }
        after_path = left && !after_path ? at : after_path;
        outside = depth == 0 && !outside ? at : outside;
    }
    TRY(cut_argument(&view, begin, end, &text, &left));
    *comma = left ? end : after_path ? after_path : outside ? outside : end;
    return STATUS_OK;
}

static status refuse_arguments(const expression *call) {
    return fail(STATUS_BAD_INPUT, "%.200s has the wrong number of arguments; write %s", call->text,
                call->function->usage);
}

static status parse(input *file, const char *text, int depth, expression *parsed);

static status add_argument(input *file, const char *begin, const char *end, int depth, expression *call) {
    expression *added = &call->arguments[call->argument_count++];
    bool exists;
    TRY(cut_argument(file, begin, end, &added->text, &exists));
    if (exists)
        return STATUS_OK;
    if (!*added->text)
        return refuse_arguments(call);
    TRY(parse(file, added->text, depth + 1, added));
    return !added->function && strchr(added->text, ',') ? refuse_arguments(call) : STATUS_OK;
}

static status parse_arguments(input *file, const char *begin, const char *end, int depth, expression *call) {
    const key_function *function = call->function;
    const char *comma = end;
    TRY_ALLOC(call->arguments = pool_alloc(file->owner, MOST_ARGUMENTS, sizeof *call->arguments));
    if (function->operand_count + function->takes_number > 1)
        TRY(find_comma(file, begin, end, &comma));
    TRY(add_argument(file, begin, comma, depth, call));
    if (comma < end)
        TRY(add_argument(file, comma + 1, end, depth, call));
    return call->argument_count < function->operand_count ? refuse_arguments(call) : STATUS_OK;
}

static status parse(input *file, const char *text, int depth, expression *parsed) {
    *parsed = (expression){.text = text};
    const char *name = text + strspn(text, "/ "); /* the `rowsort` attribute stores it as a path */
    const int length = (int)strcspn(name, "(/");
    bool exists = name[length] != '(';
    if (!exists && strlen(text) > LONGEST_EXPRESSION)
        return fail(STATUS_BAD_INPUT,
                    "%.40s... is too long or nested too deeply: the limits are %d bytes and %d calls", name,
                    LONGEST_EXPRESSION, DEEPEST_CALL);
    if (!exists)
        TRY(expression_is_path(file, text, &exists));
    if (exists)
        return STATUS_OK;
    const char *end = name + strlen(name);
    while (end[-1] == ' ')
        end--;
    if (!(parsed->function = function_named(name, (size_t)length)))
        return fail(STATUS_BAD_INPUT,
                    "there is no dataset %.200s, and no function '%.*s'; the functions are %s", name, length,
                    name, function_names(file->owner));
    parsed->text = name;
    if (depth == DEEPEST_CALL)
        return fail(STATUS_BAD_INPUT, "%.40s is nested too deeply: the limit is %d calls", name,
                    DEEPEST_CALL);
    if (end[-1] != ')')
        return fail(STATUS_BAD_INPUT, "%.200s does not end with the closing bracket of %s", name,
                    parsed->function->usage);
    return parse_arguments(file, name + length + 1, end - 1, depth, parsed);
}

status expression_parse(input *file, const char *text, expression *parsed) {
    H5_LOCKED;
    return parse(file, text, 0, parsed);
}
