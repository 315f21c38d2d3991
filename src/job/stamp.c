#include "job/stamp.h"

#include "base/xxh3.h"
#include "hdf5/attribute.h"
#include "job/older.h"

enum { OLDER_FORMAT = 1, STAMP_FORMAT = 2 };

/* What a job of --concat reads beside its own input, and which of several outputs it is; or NULL. */
static json_t *describe_joined(const file_job *job) {
    const file_job *whole = job->part.whole;
    const concat_inputs *inputs = whole ? &whole->joined : &job->joined;
    if (!inputs->files && !whole)
        return NULL;
    json_t *joined = json_pack("{sI so}", "files", (json_int_t)max_u64(1, inputs->paths.count), "digest",
                               json_hex(inputs->digest));
    if (whole)
        json_object_set_new(joined, "part", json_integer((json_int_t)job->part.number));
    return joined;
}

json_t *stamp_identity(const file_job *job) {
    const struct stat *facts = &job->input.facts;
    const uint64_t modified = (uint64_t)facts->st_mtim.tv_sec * 1000000000 + (uint64_t)facts->st_mtim.tv_nsec;
    const bool older = job->spec->older;
    json_t *plan = !older ? json_hex(job->plan_digest) : job->plan_digest ? json_true() : NULL;
    return json_pack("{so so* s{sI sI so so so*}}", "options", spec_to_json(job->spec),
                     older ? "corrected" : "plan", plan, "input", "size", (json_int_t)facts->st_size,
                     "mtime_ns", (json_int_t)modified, "sources", json_hex(job->digests.sources), "sample",
                     json_hex(job->digests.sample), "joined", describe_joined(job));
}

status stamp_text(const file_job *job, pool *owner, const char **text) {
    json_auto_t *stamp = json_pack("{si ss}", "format", job->spec->older ? OLDER_FORMAT : STAMP_FORMAT,
                                   "version", rowsort_version());
    json_auto_t *identity = stamp_identity(job);
    if (json_object_update(stamp, identity) != 0 ||
        ((job->schedule.route == &sharded_route || job->part.is_sharded) &&
         json_object_set_new(stamp, "shards", json_hex(job->build.identity)) != 0))
        return fail(STATUS_FAILED, "out of memory");
    return json_to_text(owner, stamp, 0, text);
}

bool stamp_is_older(const json_t *stamp) {
    return json_integer_value(json_object_get(stamp, "format")) == OLDER_FORMAT;
}

bool stamp_is_readable(const json_t *stamp) {
    return stamp_is_older(stamp) || json_integer_value(json_object_get(stamp, "format")) == STAMP_FORMAT;
}

/* Gives NULL, and may leave `data` unopened, unless the dataset is this file's own and has a stamp. */
static status read_stamp(input *file, const char *path, array *data, const char **text) {
    H5_LOCKED;
    *text = NULL;
    const htri_t stamped = H5Aexists_by_name(file->id, path, STAMP_ATTRIBUTE, H5P_DEFAULT);
    if (stamped <= 0)
        return stamped < 0 ? h5_tolerate_failure(path) : STATUS_OK;
    TRY(array_open_path(file, path, data));
    return data->place.external ? STATUS_OK
                                : attribute_text(file->owner, data->dataset, STAMP_ATTRIBUTE, text);
}

status stamp_list(pool *owner, const char *path, text_list *texts) {
    SCOPED_POOL(scope);
    input file;
    text_list datasets;
    *texts = (text_list){0};
    TRY(input_open(&scope, path, &file));
    TRY(input_list_datasets(&file, &datasets));
    for (size_t i = 0; i < datasets.count; i++) {
        array data;
        const char *text;
        TRY(read_stamp(&file, datasets.items[i], &data, &text));
        if (text)
            TRY(text_list_add_once(owner, texts, text));
    }
    return STATUS_OK;
}

status stamp_find_split(const char *path, uint64_t *split) {
    SCOPED_POOL(scope);
    text_list texts;
    struct stat facts;
    *split = 0;
    TRY(path_lstat(path, &facts));
    if (!S_ISREG(facts.st_mode))
        return STATUS_OK;
    const status outcome = stamp_list(&scope, path, &texts);
    for (size_t i = 0; outcome == STATUS_OK && i < texts.count; i++) {
        json_auto_t *stamp = json_loads(texts.items[i], 0, NULL);
        const char *text;
        if (!json_object_get(json_object_get(stamp, "options"), "split"))
            continue;
        json_object_del(stamp, "shards");
        json_object_del(json_object_get(json_object_get(stamp, "input"), "joined"), "part");
        TRY(json_to_text(&scope, stamp, JSON_COMPACT | JSON_SORT_KEYS, &text));
        *split ^= XXH3_64bits(text, strlen(text));
    }
    return outcome == STATUS_FAILED ? outcome : STATUS_OK;
}

static status examine_dataset(const file_job *job, input *file, const char *path, const json_t *identity,
                              stamp_findings *found) {
    H5_LOCKED;
    array data;
    const char *text;
    TRY(read_stamp(file, path, &data, &text));
    if (!text)
        return STATUS_OK;
    json_auto_t *stamp = json_loads(text, 0, NULL);
    if (!stamp_is_readable(stamp))
        return STATUS_OK;
    if (data.storage == STORAGE_VIRTUAL && json_object_get(stamp, "shards"))
        found->shard_set = json_read_hex(json_object_get(stamp, "shards"));
    const bool older = stamp_is_older(stamp);
    const json_t *joined = json_object_get(json_object_get(stamp, "input"), "joined");
    const json_t *split = json_object_get(json_object_get(stamp, "options"), "split");
    if (json_equal(split, json_object_get(json_object_get(identity, "options"), "split")))
        found->split_part = 1 + (uint64_t)json_integer_value(json_object_get(joined, "part"));
    if (older ? older_match_options(job->spec, json_object_get(stamp, "options")) == OLDER_CANDIDATES
              : !json_equal(json_object_get(stamp, "options"), json_object_get(identity, "options")))
        return STATUS_OK;
    TRY(array_check_readable(file, &data)); /* an output that has lost a shard is not finished work */
    found->joined_digest = json_read_hex(json_object_get(joined, "digest"));
    found->joined_files = (uint64_t)json_integer_value(json_object_get(joined, "files"));
    found->part = (uint64_t)json_integer_value(json_object_get(joined, "part"));
    found->same_options = true;
    found->same_job |=
        job->plan.tree && older_same_input(stamp, identity) &&
        (older ? older_same_result(job, stamp)
               : json_equal(json_object_get(stamp, "plan"), json_object_get(identity, "plan")));
    return STATUS_OK;
}

status stamp_examine(const file_job *job, const char *path, stamp_findings *found) {
    SCOPED_POOL(scope);
    json_auto_t *identity = stamp_identity(job);
    TRY_ALLOC(identity);
    *found = (stamp_findings){0};
    input file;
    text_list datasets = {0};
    status outcome = input_open(&scope, path, &file);
    if (outcome == STATUS_OK)
        outcome = input_list_datasets(&file, &datasets);
    for (size_t i = 0; outcome != STATUS_FAILED && i < datasets.count; i++)
        outcome = examine_dataset(job, &file, datasets.items[i], identity, found);
    return outcome == STATUS_FAILED ? outcome : STATUS_OK;
}
