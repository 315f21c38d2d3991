#include "job/plan_file.h"

#include <fcntl.h>

#include "job/older.h"
#include "job/stamp.h"
#include "store/undo.h"

enum { PLAN_FORMAT = 3 };

/* A shard's name holds the output's, so that is part of a sharded job. */
static json_t *identity_of(const file_job *job) {
    json_t *identity = stamp_identity(job);
    if (job->process->spec->shards)
        json_object_set_new(identity, "shards_folder", json_name(job->partial.shards_name));
    return identity;
}

/* Of all the laid-out output but the arrays that the passes write, which have theirs in the journal. */
static status checksum_layout(const file_job *job, uint64_t size, uint64_t *value) {
    SCOPED_POOL(scope);
    SCOPED_BUFFER(space);
    byte_range *arrays;
    size_t count;
    TRY(output_build_list_arrays(&job->build, &scope, &arrays, &count));
    const size_t gaps = byte_ranges_invert(arrays, count, size);
    raw_file file;
    TRY(raw_open(&scope, job->partial.unfinished, O_RDONLY, &file));
    *value = 0;
    for (const byte_range *gap = arrays; gap < arrays + gaps; gap++)
        TRY(raw_checksum_sparse(&file, gap->begin, gap->end - gap->begin, &space, value));
    return STATUS_OK;
}

status plan_file_store(file_job *job) {
    uint64_t layout;
    TRY(job->build.durable ? sync_path(job->partial.unfinished) : STATUS_OK);
    TRY(checksum_layout(job, job->build.layout_size, &layout));
    json_auto_t *stored =
        json_pack("{si so so so so sI so}", "format", PLAN_FORMAT, "run", json_hex(job->build.run), "job",
                  identity_of(job), "schedule", schedule_choices(&job->schedule), "addresses",
                  json_counts(job->build.addresses, job->plan.data_target_count), "output_size",
                  (json_int_t)job->build.layout_size, "layout", json_hex(layout));
    if (job->plan.described)
        json_object_set_new(stored, "by_steps", json_true());
    const char *text;
    TRY(json_add_checksum(stored));
    TRY(json_to_text(&job->owner, stored, JSON_INDENT(1), &text));
    TRY(partial_write_plan(&job->partial, text, job->build.durable));
    job->resume.resumable = true;
    return STATUS_OK;
}

static status check_same_job(const file_job *job, json_t *stored) {
    json_auto_t *identity = identity_of(job);
    TRY_ALLOC(identity);
    if (json_integer_value(json_object_get(stored, "format")) > PLAN_FORMAT)
        return fail(STATUS_BAD_INPUT, "a newer rowsort wrote it");
    bool intact;
    TRY(json_take_checksum(stored, &intact));
    if (!intact)
        return fail(STATUS_BAD_INPUT, "its plan.json is damaged");
    const json_t *earlier = json_object_get(stored, "job");
    if (!older_same_input(earlier, identity))
        return fail(STATUS_BAD_INPUT, "it is from another input, or the input has changed since");
    json_object_set(identity, "input", json_object_get(earlier, "input"));
    if (!json_equal(earlier, identity))
        return fail(STATUS_BAD_INPUT, "it is from a run with other options");
    return older_check_plan(job, stored);
}

status plan_file_check(const file_job *job, const char *text, bool *by_steps) {
    json_auto_t *stored = json_loads(text, 0, NULL);
    *by_steps = json_is_true(json_object_get(stored, "by_steps"));
    return check_same_job(job, stored);
}

status plan_file_restore(file_job *job, const char *text) {
    json_auto_t *stored = json_loads(text, 0, NULL);
    TRY(check_same_job(job, stored));
    job->build.run = json_read_hex(json_object_get(stored, "run"));
    TRY(schedule_restore(&job->plan, json_object_get(stored, "schedule"), &job->schedule));
    const uint64_t size = job->build.layout_size =
        (uint64_t)json_integer_value(json_object_get(stored, "output_size"));
    const bool grows = job->schedule.route->finish != NULL;
    if (size == 0 && grows) /* up to format 2, such an output was made anew from the pieces in each attempt */
        return STATUS_OK;
    struct stat unfinished;
    TRY(path_stat(job->partial.unfinished, &unfinished));
    if (!json_read_counts(json_object_get(stored, "addresses"), job->build.addresses,
                          job->plan.data_target_count, 0) ||
        (grows ? (uint64_t)unfinished.st_size < size : (uint64_t)unfinished.st_size != size))
        return fail(STATUS_BAD_INPUT, "a file in it is missing or damaged");
    if (grows)
        TRY(undo_revert(job->partial.undo, job->partial.unfinished));
    const uint64_t layout = json_read_hex(json_object_get(stored, "layout"));
    uint64_t found = 0;
    if (layout) /* format 1 has none */
        TRY(checksum_layout(job, size, &found));
    return found == layout ? STATUS_OK : STATUS_DAMAGED;
}
