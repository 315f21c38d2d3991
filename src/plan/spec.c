#include "plan/spec.h"

#include "hdf5/filter.h"
#include "hdf5/input.h"

sort_spec spec_of_result(const sort_spec *spec) {
    sort_spec result = *spec;
    result.describes_result = true;
    result.top = 0;
    result.to_soa = false;
    return result;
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

json_t *spec_to_json(const sort_spec *spec) {
    json_t *keys = json_array();
    for (size_t k = 0; k < max_u64(1, spec->keys.count); k++)
        json_array_append_new(keys, json_pack("{so sb}", "path", json_path(spec->keys.paths[k]), "descending",
                                              spec->keys.descending[k]));
    return json_pack("{so so so so so si so so so sb sb so sb sb}", "keys", keys, "carry",
                     json_paths(&spec->carry), "leave", json_paths(&spec->leave), "indices",
                     json_path(spec->indices), "index_type", json_name(spec->index_type), "axis", spec->axis,
                     "offsets", json_path(spec->offsets), "top",
                     spec->top ? json_integer((json_int_t)spec->top) : json_null(), "missing",
                     json_names(&spec->missing), "raw", spec->raw, "only", spec->only, "compress",
                     json_compression(&spec->compress), "to_soa", spec->to_soa, "shards", spec->shards);
}
