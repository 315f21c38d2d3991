#include "job/plan_file.h"

#include <fcntl.h>

#include "job/older.h"
#include "job/stamp.h"

enum { PLAN_FORMAT = 2 };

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
    byte_range *arrays = pool_alloc(&scope, job->plan.data_target_count + 1, sizeof *arrays);
    TRY_ALLOC(arrays);
    size_t count = 0;
    for (size_t t = 0; t < job->plan.data_target_count; t++) {
        const uint64_t address = job->build.addresses[t];
        if (address)
            arrays[count++] = (byte_range){address, address + array_bytes(&job->plan.targets[t].layout)};
    }
    const size_t gaps = byte_ranges_invert(arrays, count, size);
    raw_file file;
    TRY(raw_open(&scope, job->partial.unfinished, O_RDONLY, &file));
    *value = 0;
    for (const byte_range *gap = arrays; gap < arrays + gaps; gap++)
        TRY(raw_checksum_sparse(&file, gap->begin, gap->end - gap->begin, &space, value));
    return STATUS_OK;
}

status plan_file_store(file_job *job) {
    struct stat unfinished = {0};
    uint64_t layout = 0;
    if (!job->schedule.route->assemble) {
        TRY(path_stat(job->partial.unfinished, &unfinished));
        TRY(checksum_layout(job, (uint64_t)unfinished.st_size, &layout));
    }
    json_auto_t *stored =
        json_pack("{si so so so so sI so}", "format", PLAN_FORMAT, "run", json_hex(job->build.run), "job",
                  identity_of(job), "schedule", schedule_choices(&job->schedule), "addresses",
                  json_counts(job->build.addresses, job->plan.data_target_count), "output_size",
                  (json_int_t)unfinished.st_size, "layout", json_hex(layout));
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
    const json_int_t output_size = json_integer_value(json_object_get(stored, "output_size"));
    struct stat unfinished;
    TRY(path_stat(job->partial.unfinished, &unfinished));
    if (!json_read_counts(json_object_get(stored, "addresses"), job->build.addresses,
                          job->plan.data_target_count, 0) ||
        (!job->schedule.route->assemble && unfinished.st_size != output_size))
        return fail(STATUS_BAD_INPUT, "a file in it is missing or damaged");
    const uint64_t layout = json_read_hex(json_object_get(stored, "layout"));
    uint64_t found = 0;
    if (layout) /* format 1 has none, nor has an output that is assembled at the end */
        TRY(checksum_layout(job, (uint64_t)output_size, &found));
    return found == layout ? STATUS_OK : STATUS_DAMAGED;
}
