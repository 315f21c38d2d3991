/* inspect: builds the JSON, and prints the text from it. */
#include "base/printable.h"
#include "cli/commands.h"
#include "cli/suggest.h"
#include "job/describe.h"
#include "plan/plan.h"
#include "runtime/crash.h"

enum { INSPECT_SCHEMA = 1 };

static json_t *why_not_a_key(const datatype *type, size_t dims) {
    if (type->class == TYPE_STRING)
        return dims == 1 ? json_null() : json_string("a key of strings must have one axis");
    if (type->class == TYPE_COMPOUND)
        return json_string("it is a compound; name one of its members");
    if (type->class == TYPE_ARRAY)
        return json_string("it holds vectors; name a component, as in NAME[0]");
    return type->is_number ? json_null() : json_sprintf("each element is %s", type->other);
}

static json_t *describe_members(const datatype *type, size_t dims) {
    json_t *members = json_array();
    for (size_t m = 0; type->class == TYPE_COMPOUND && m < type->member_count; m++) {
        const type_member *member = &type->members[m];
        json_array_append_new(members, json_pack("{so ss so}", "name", json_name(member->name), "type",
                                                 format_type(member->type).text, "not_a_key",
                                                 why_not_a_key(member->type, dims)));
    }
    return members;
}

/* `outcome` is the first failure, which says whether the dataset or the machine is at fault. */
static json_t *describe_dataset(const input *file, const char *path, status *outcome) {
    SCOPED_POOL(scope);
    input view = input_view(file, &scope);
    array data;
    *outcome = array_open_path(&view, path, &data);
    if (*outcome != STATUS_OK)
        return json_pack("{so s[] ss ss sn s[] ss s[] so}", "path", json_name(path), "shape", "type",
                         "unknown", "layout", "unknown", "chunks", "filters", "storage", "unreadable",
                         "members", "not_a_key", json_name(status_message()));
    const size_t dims = (size_t)data.extent.dims;
    json_t *filters = json_array(), *why_not;
    for (size_t i = 0; i < data.filters.count; i++)
        json_array_append_new(filters, json_name(data.filters.items[i].name));
    *outcome = array_check_readable(&view, &data);
    if (*outcome != STATUS_OK)
        why_not = json_name(status_message());
    else if (characters_form_strings(&data))
        why_not = json_null();
    else
        why_not = dims == 0 ? json_string("it is a scalar") : why_not_a_key(data.type, dims);
    return json_pack("{so so ss ss so so so so so}", "path", json_name(path), "shape",
                     json_counts(data.extent.count, dims), "type", format_type(data.type).text, "layout",
                     storage_name(data.storage), "chunks",
                     data.storage == STORAGE_CHUNKED ? json_counts(data.chunk, dims) : json_null(), "filters",
                     filters, "storage", json_name(describe_storage(&scope, &data)), "members",
                     describe_members(data.type, dims), "not_a_key", why_not);
}

static shape_text shape_of(const json_t *dataset) {
    uint64_t sides[MAX_DIMS] = {0};
    const json_t *shape = json_object_get(dataset, "shape");
    json_read_counts(shape, sides, json_array_size(shape), 0);
    return format_shape((int)json_array_size(shape), sides, " x ");
}

static void print_datasets(const json_t *datasets) {
    size_t i, m, path_width = 0, shape_width = 0, type_width = 0;
    const json_t *dataset, *member;
    json_array_foreach(datasets, i, dataset) {
        path_width = max_u64(path_width, strlen(json_text(dataset, "path")));
        shape_width = max_u64(shape_width, strlen(shape_of(dataset).text));
        type_width = max_u64(type_width, strlen(json_text(dataset, "type")));
    }
    json_array_foreach(datasets, i, dataset) {
        const json_t *members = json_object_get(dataset, "members");
        print("%-*s  %-*s  %-*s  %s", (int)path_width, json_text(dataset, "path"), (int)shape_width,
              shape_of(dataset).text, (int)type_width, json_text(dataset, "type"),
              json_text(dataset, "storage"));
        const char *why_not = json_text(dataset, "not_a_key");
        print("%s%s\n", *why_not ? "; not a key: " : "", why_not);
        json_array_foreach(members, m, member) print(
            "%s%s (%s)", m ? ", " : "    members: ", json_text(member, "name"), json_text(member, "type"));
        if (json_array_size(members) > 0)
            putchar('\n');
    }
    if (json_array_size(datasets) == 0)
        puts("There are no datasets.");
}

static void print_suggestions(const json_t *suggestions) {
    size_t i, w;
    const json_t *suggestion, *warning;
    puts(json_array_size(suggestions) > 0
             ? "\nTo sort it:"
             : "\nNo command is suggested, since none is sure to keep this file's records whole.");
    json_array_foreach(suggestions, i, suggestion) {
        print("  # %s\n", json_text(suggestion, "why"));
        json_array_foreach(json_object_get(suggestion, "warnings"), w, warning)
            print("  # warning: %s\n", json_string_value(warning));
        print("  %s\n", json_text(suggestion, "command"));
    }
}

static status inspect(const command_options *options) {
    H5_LOCKED;
    SCOPED_POOL(scope);
    input file;
    text_list paths;
    crash_blame(options->settings.inputs.items[0]);
    TRY(input_open(&scope, options->settings.inputs.items[0], &file));
    const status listed = input_list_datasets(&file, &paths);
    if (listed != STATUS_OK)
        return fail(listed, "%s: %s", file.path, status_message());
    json_auto_t *datasets = json_array();
    json_auto_t *suggestions = json_array();
    for (size_t i = 0; i < paths.count; i++) {
        status outcome;
        if (json_array_append_new(datasets, describe_dataset(&file, paths.items[i], &outcome)) != 0)
            return fail(STATUS_FAILED, "out of memory");
        if (outcome == STATUS_FAILED)
            return outcome;
    }
    TRY(suggest_commands(&file, suggestions));
    if (options->json) {
        const char *text;
        json_auto_t *all = json_pack("{si so sO sO}", "schema", INSPECT_SCHEMA, "file", json_name(file.path),
                                     "datasets", datasets, "suggestions", suggestions);
        TRY(json_to_text(&scope, all, JSON_INDENT(2), &text));
        puts(text);
        return STATUS_OK;
    }
    print_datasets(datasets);
    if (paths.count > 0)
        print_suggestions(suggestions);
    return STATUS_OK;
}

status command_inspect(const command_options *options, process_state *process) {
    const rank_group *world = &process->world;
    return say_once(world, ranks_agree(world, is_root(world) ? inspect(options) : STATUS_OK));
}
