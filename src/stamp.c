#include "stamp.h"

#include "attribute.h"

enum { STAMP_FORMAT = 1 };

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

json_t *stamp_options(const options *given) {
    json_t *keys = json_array();
    for (size_t k = 0; k < max_u64(1, given->keys.count); k++)
        json_array_append_new(keys, json_pack("{so sb}", "path", json_path(given->keys.paths[k]),
                                              "descending", given->keys.descending[k]));
    return json_pack("{so so so so so si so so so sb sb so sb sb}", "keys", keys, "carry",
                     json_paths(&given->carry), "leave", json_paths(&given->leave), "indices",
                     json_path(given->indices), "index_type", json_name(given->index_type), "axis",
                     given->axis, "offsets", json_path(given->offsets), "top",
                     given->top ? json_integer((json_int_t)given->top) : json_null(), "missing",
                     json_names(&given->missing), "raw", given->raw, "only", given->only, "compress",
                     json_compression(&given->compress), "to_soa", given->to_soa, "shards", given->shards);
}

json_t *stamp_identity(const job *work) {
    const struct stat *facts = &work->input.facts;
    const uint64_t modified = (uint64_t)facts->st_mtim.tv_sec * 1000000000 + (uint64_t)facts->st_mtim.tv_nsec;
    return json_pack("{so s{sI sI so}}", "options", stamp_options(work->process->given), "input", "size",
                     (json_int_t)facts->st_size, "mtime_ns", (json_int_t)modified, "sources",
                     json_hex(work->behind_digest));
}

status stamp_text(const job *work, pool *owner, const char **text) {
    json_auto_t *stamp = json_pack("{si ss}", "format", STAMP_FORMAT, "version", rowsort_version());
    json_auto_t *identity = stamp_identity(work);
    if (json_object_update(stamp, identity) != 0 ||
        (work->schedule.route == ROUTE_SHARDED &&
         json_object_set_new(stamp, "shards", json_hex(work->run)) != 0))
        return fail(STATUS_FAILED, "out of memory");
    return json_to_text(owner, stamp, 0, text);
}

static bool same_member(const json_t *a, const json_t *b, const char *name) {
    return json_equal(json_object_get(a, name), json_object_get(b, name));
}

static status examine_dataset(input *file, const char *path, const json_t *identity, stamp_findings *found) {
    H5_LOCKED;
    if (H5Aexists_by_name(file->id, path, STAMP_ATTRIBUTE, H5P_DEFAULT) <= 0)
        return STATUS_OK;
    array data;
    const char *text;
    TRY(array_open_path(file, path, &data));
    TRY(attribute_text(file->owner, data.dataset, STAMP_ATTRIBUTE, &text));
    json_auto_t *stamp = text && !data.place.external ? json_loads(text, 0, NULL) : NULL;
    if (json_integer_value(json_object_get(stamp, "format")) != STAMP_FORMAT)
        return STATUS_OK;
    if (data.storage == STORAGE_VIRTUAL && json_object_get(stamp, "shards"))
        found->sharded_run = json_read_hex(json_object_get(stamp, "shards"));
    /* An output that has lost a shard is not finished work. */
    if (same_member(stamp, identity, "options") && array_check_readable(file, &data) == STATUS_OK) {
        found->same_options = true;
        found->same_job |= same_member(stamp, identity, "input");
    }
    return STATUS_OK;
}

status stamp_examine(const job *work, const char *path, stamp_findings *found) {
    SCOPED_POOL(scope);
    json_auto_t *identity = stamp_identity(work);
    TRY_ALLOC(identity);
    *found = (stamp_findings){0};
    input file;
    text_list datasets = {0};
    status outcome = input_open(&scope, path, &file);
    if (outcome == STATUS_OK)
        outcome = input_list_datasets(&file, &datasets);
    for (size_t i = 0; outcome != STATUS_FAILED && i < datasets.count; i++)
        outcome = examine_dataset(&file, datasets.items[i], identity, found);
    return outcome == STATUS_FAILED ? outcome : json_check_memory();
}
