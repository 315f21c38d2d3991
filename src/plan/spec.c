#include "plan/spec.h"

#include <inttypes.h>

#include "hdf5/filter.h"
#include "hdf5/input.h"

sort_spec spec_of_result(const sort_spec *spec) {
    sort_spec result = *spec;
    result.describes_result = true;
    result.stack = result.join = NULL;
    result.is_cut = spec->top || spec->split;
    result.top = 0;
    if (spec->split) { /* each of its files is a result by itself */
        result.split = result.write_source = NULL;
        result.concat = false;
        if (!spec->keys.count && !spec->shuffle.given && split_is_by_groups(spec->split))
            result.keys.paths[result.keys.count++] = spec->group_by.items[0];
    }
    result.to_soa = false;
    if (spec->to_soa) /* the datasets that these name may have become groups */
        result.carry_uneven = result.remap = (text_list){0};
    if ((spec->pad.count || spec->quantiles.count) &&
        (spec->offsets || spec->counts || spec->group_by.count)) {
        result.offsets = result.counts = result.axis_name = NULL;
        result.describes_groups = spec->group_by.count && spec->quantiles.count;
        result.group_by = (text_list){0};
        result.window = 0;
        result.axis = -1;
    }
    if (spec->quantiles.count) {
        result.raw = true;
        result.missing = (text_list){0};
    }
    return result;
}

/* The place of a name in a list that ends with NULL. No name means the first. */
static int find_choice(const char *name, const char *const *choices) {
    for (int i = 0; name && choices[i]; i++)
        if (strcmp(name, choices[i]) == 0)
            return i;
    return 0;
}

rowsort_quantile_method spec_quantile_method(const sort_spec *spec) {
    // clang-format off
    static const char *const names[] = {
        "linear", "lower", "higher", "nearest", "midpoint", "inverted_cdf", "averaged_inverted_cdf",
        "closest_observation", "interpolated_inverted_cdf", "hazen", "weibull", "median_unbiased",
        "normal_unbiased", NULL};
    // clang-format on
    return (rowsort_quantile_method)find_choice(spec->quantile_method, names);
}

bool spec_picks_quantiles(const sort_spec *spec) {
    const rowsort_quantile_method method = spec_quantile_method(spec);
    return method == ROWSORT_QUANTILE_LOWER || method == ROWSORT_QUANTILE_HIGHER ||
           method == ROWSORT_QUANTILE_NEAREST || method == ROWSORT_QUANTILE_INVERTED_CDF ||
           method == ROWSORT_QUANTILE_CLOSEST_OBSERVATION;
}

rowsort_ties spec_ties(const sort_spec *spec) {
    static const char *const names[] = {"average", "min", "max", "dense", "ordinal", NULL};
    return (rowsort_ties)find_choice(spec->ties, names);
}

static json_t *json_path(const char *path) {
    SCOPED_POOL(scope);
    const char *normal = path ? normal_path(&scope, path) : NULL;
    return path && !normal ? NULL : json_name(normal);
}

static json_t *json_paths(const text_list *paths) {
    json_t *list = json_array();
    for (size_t i = 0; i < paths->count; i++)
        json_array_append_new(list, json_path(paths->items[i]));
    return list;
}

static json_t *json_compression(const compression *chosen) {
    if (!chosen->filter)
        return json_string(chosen->changed ? "none" : "keep");
    return json_sprintf("%s:%u", filter_name(chosen->filter), chosen->level);
}

static void add_rows(const sort_spec *spec, json_t *options) {
    if (spec->concat)
        json_object_set_new(options, "concat", json_true());
    if (spec->stack)
        json_object_set_new(options, "stack", json_name(spec->stack));
    if (spec->join)
        json_object_set_new(options, "join", json_string(spec->join));
    if (spec->write_source)
        json_object_set_new(options, "write_source", json_path(spec->write_source));
    if (spec->axis_name)
        json_object_set_new(options, "axis", json_name(spec->axis_name));
    else if (spec->group_by.count && !spec->axis_given && !spec->older)
        json_object_set_new(options, "axis", json_null());
    if (spec->window > 1)
        json_object_set_new(options, "window", json_integer((json_int_t)spec->window));
    if (spec->counts)
        json_object_set_new(options, "counts", json_path(spec->counts));
    if (spec->group_by.count)
        json_object_set_new(options, "group_by", json_paths(&spec->group_by));
    if (spec->write_offsets)
        json_object_set_new(options, "write_offsets", json_path(spec->write_offsets));
}

static void add_results(const sort_spec *spec, json_t *options) {
    if (spec->split)
        json_object_set_new(options, "split", json_name(spec->split));
    if (spec->pad.count)
        json_object_set_new(options, "pad", json_names(&spec->pad));
    if (spec->mask)
        json_object_set_new(options, "mask", json_path(spec->mask));
    if (spec->quantiles.count) {
        json_t *values = json_array();
        for (size_t i = 0; i < spec->quantiles.count; i++)
            json_array_append_new(values, json_real(spec->quantiles.values[i]));
        json_object_set_new(options, "quantiles", values);
    }
    if (spec_quantile_method(spec) != ROWSORT_QUANTILE_LINEAR)
        json_object_set_new(options, "quantile_method", json_string(spec->quantile_method));
    if (spec->write_ranks)
        json_object_set_new(options, "write_ranks", json_path(spec->write_ranks));
    if (spec_ties(spec) != ROWSORT_TIES_AVERAGE)
        json_object_set_new(options, "ties", json_string(spec->ties));
}

static void add_records(const sort_spec *spec, json_t *options) {
    if (spec->carry_uneven.count)
        json_object_set_new(options, "carry_uneven", json_paths(&spec->carry_uneven));
    if (spec->carry_all.count)
        json_object_set_new(options, "carry_all", json_paths(&spec->carry_all));
    if (spec->remap.count)
        json_object_set_new(options, "remap", json_paths(&spec->remap));
}

json_t *spec_to_json(const sort_spec *spec) {
    json_t *keys = json_array();
    for (size_t k = 0; k < max_u64(1, spec->keys.count); k++)
        json_array_append_new(keys, json_pack("{so sb}", "path", json_path(spec->keys.paths[k]), "descending",
                                              spec->keys.descending[k]));
    const text_list left = {spec->leave.items, spec->leave.count - spec->older};
    json_t *options = json_pack(
        "{so so so so so si so so so sb sb so sb sb}", "keys", keys, "carry", json_paths(&spec->carry),
        "leave", json_paths(&left), "indices", json_path(spec->indices), "index_type",
        json_name(spec->index_type), "axis", spec->axis, "offsets", json_path(spec->offsets), "top",
        spec->top ? json_integer((json_int_t)spec->top) : json_null(), "missing", json_names(&spec->missing),
        "raw", spec->raw, "only", spec->only, "compress", json_compression(&spec->compress), "to_soa",
        spec->to_soa, "shards", spec->shards);
    if (spec->shuffle.given) /* as text, since JSON's readers do not keep 64 bits */
        json_object_set_new(options, "shuffle", json_sprintf("%" PRIu64, spec->shuffle.seed));
    add_rows(spec, options);
    add_results(spec, options);
    add_records(spec, options);
    return options;
}

bool specs_are_equal(const sort_spec *a, const sort_spec *b) {
    json_auto_t *first = spec_to_json(a);
    json_auto_t *second = spec_to_json(b);
    return a->older == b->older && json_equal(first, second);
}

bool specs_give_same_data(const sort_spec *a, const sort_spec *b) {
    sort_spec stored_like_b = *a;
    stored_like_b.compress = b->compress;
    stored_like_b.shards = b->shards;
    return specs_are_equal(&stored_like_b, b);
}
