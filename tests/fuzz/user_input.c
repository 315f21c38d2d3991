/* Options, paths, and the attributes of a file. */
#include "cli/recorded.h"
#include "cli/suggest.h"
#include "fuzz.h"
#include "hdf5/attribute.h"
#include "plan/keys/computed.h"
#include "plan/matches.h"

static text_list split_words(pool *scope, const char *text, size_t size) {
    text_list words = {0};
    for (size_t at = 0; at < size; at += strlen(text + at) + 1)
        REQUIRE(text_list_add(scope, &words, text + at) == STATUS_OK);
    return words;
}

/* Some options, such as --pad and --axis, are parsed only against a file. */
static status plan_job(const sort_spec *spec, input *file) {
    sort_plan plan;
    TRY(plan_describe(spec, file, &plan));
    TRY(plan_check_stale(&plan));
    const rank_group alone = {.size = 1, .local_size = 1, .nodes = 1, .one_thread = true};
    return job_complete_other_plan(
        &(file_job){.settings = &(job_settings){0}, .resources = {&alone, 1, .memory = 1 << 20}}, &plan);
}

static void require_clear(status outcome) {
    REQUIRE(outcome == STATUS_OK || (outcome == STATUS_BAD_INPUT && *status_message()));
}

void fuzz_options(pool *scope, char *text, size_t size) {
    const text_list words = split_words(scope, text, size);
    command_options parsed;
    const status outcome = options_parse(scope, (int)words.count, words.items, &parsed);
    require_clear(outcome);
    input view = input_view(&sample, scope);
    if (outcome == STATUS_OK && !parsed.help && !parsed.version && !parsed.spec.concat)
        require_clear(plan_job(&parsed.spec, &view));
}

/* The value is a list of numbers if it begins with one, and otherwise text. */
static void add_attribute(hid_t object, const char *name, const char *value) {
    double numbers[4];
    hsize_t count = 0;
    for (char *end; count < 4 && (numbers[count] = strtod(value, &end), end > value); value = end)
        count++;
    if (count == 0) {
        attribute_set_text(object, name, value);
        return;
    }
    H5_SCOPED space = H5Screate_simple(1, &count, NULL);
    H5_SCOPED created = H5Acreate2(object, name, *value == 'f' ? H5T_NATIVE_FLOAT : H5T_NATIVE_INT, space,
                                   H5P_DEFAULT, H5P_DEFAULT);
    H5Awrite(created, H5T_NATIVE_DOUBLE, numbers);
}

/* The words are a key, and then an object, a name and a value for each attribute. */
void fuzz_attributes(pool *scope, char *text, size_t size) {
    const text_list words = split_words(scope, text, size);
    const char *const path = "attributes.h5";
    if (words.count < 4)
        return;
    create_sample(path);
    const hid_t file = H5Fopen(path, H5F_ACC_RDWR, H5P_DEFAULT);
    for (const char **word = words.items + 1; word + 3 <= words.items + words.count; word += 3) {
        H5_SCOPED object = H5Oopen(file, word[0], H5P_DEFAULT);
        if (object >= 0 && *word[1])
            add_attribute(object, word[1], word[2]);
    }
    REQUIRE(H5Fclose(file) >= 0);
    recorded_specs recorded;
    input opened;
    json_auto_t *suggestions = json_array();
    require_clear(recorded_read(scope, path, NULL, &recorded));
    REQUIRE(input_open(scope, path, &opened) == STATUS_OK);
    REQUIRE(suggest_commands(&opened, suggestions) == STATUS_OK);
    const char *everything[] = {"/"};
    require_clear(
        plan_job(&(sort_spec){.keys = {{text}, .count = 1}, .axis = -1, .top = 2, .only = true}, &opened));
    require_clear(plan_job(
        &(sort_spec){.keys = {{text}, .count = 1}, .axis = -1, .carry_all = {everything, 1}}, &opened));
}

void fuzz_size(pool *scope, char *text, size_t size) {
    (void)scope, (void)size;
    uint64_t bytes = 0;
    REQUIRE(!parse_size(text, &bytes) || (bytes > 0 && bytes <= INT64_MAX));
}

void fuzz_key_path(pool *scope, char *text, size_t size) {
    (void)size;
    input view = input_view(&sample, scope);
    selection found;
    if (select_number(&view, text, &found) != STATUS_OK)
        return;
    const box *shape = &found.data.extent;
    REQUIRE(found.offset + found.format.size <=
            product(shape->count, found.dims, shape->dims) * found.data.element_size);
}

/* An expression or a pattern, and then a time's units and calendar. What is accepted must also give values.
 */
void fuzz_expression(pool *scope, char *text, size_t size) {
    const text_list words = split_words(scope, text, size);
    cf_time time = {0};
    cf_date date;
    if (words.count == 3 && cf_time_parse(words.items[1], words.items[2], &time) &&
        cf_time_date(&time, cf_time_decode(&time, (long double)strtoll(text, NULL, 10) / 8), &date))
        REQUIRE(date.month >= 1 && date.month <= 12 && date.day_of_year >= 1 && date.day_of_year <= 366 &&
                date.hour >= 0 && date.hour < 24);
    input view = input_view(&sample, scope);
    const sort_spec spec = {.keys = {{text}, .count = 1}, .axis = -1};
    match_list matches = {.owner = scope};
    sort_spec *specs;
    require_clear(matches_find(&spec, &view, false, &matches));
    require_clear(matches_list_specs(&spec, &matches, &specs));
    sort_plan plan;
    const status outcome = plan_describe(&spec, &view, &plan);
    require_clear(outcome);
    const computed *call = outcome == STATUS_OK ? plan_key_call(&plan, 0) : NULL;
    if (!call)
        return;
    const array *values = &call->result.value.data;
    __attribute__((cleanup(chunk_space_free))) chunk_space space = {0};
    REQUIRE(computed_survey_keys(&plan, (survey_crew){&lone_thread, 1, 1 << 20}) == STATUS_OK);
    REQUIRE(array_read(values, &values->extent, pool_alloc(scope, array_bytes(values), 1), &space) ==
            STATUS_OK);
}
