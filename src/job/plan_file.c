#include "job/plan_file.h"

#include <fcntl.h>

#include "job/older.h"
#include "job/stamp.h"
#include "store/undo.h"

enum { PLAN_FORMAT = 3, SUMMED_AT_ONCE = 4 << 20 };

/* A shard's name holds the output's, so that is part of a sharded job. */
static json_t *identity_of(const file_job *job) {
    json_t *identity = stamp_identity(job);
    if (job->process->spec->shards)
        json_object_set_new(identity, "shards_folder", json_name(job->partial.shards_name));
    return identity;
}

typedef struct range_summer {
    raw_file file;
    const byte_range *ranges, *end;
    uint64_t next; /* the address */
    pthread_mutex_t lock;
    _Atomic uint64_t sum;
} range_summer;

static bool take_part(range_summer *state, byte_range *part) {
    pthread_mutex_lock(&state->lock);
    const bool any = state->ranges < state->end;
    if (any) {
        part->begin = max_u64(state->next, state->ranges->begin);
        part->end = state->next = min_u64(state->ranges->end, round_up(part->begin + 1, SUMMED_AT_ONCE));
        state->ranges += part->end == state->ranges->end;
    }
    pthread_mutex_unlock(&state->lock);
    return any;
}

static status sum_parts(void *context, int thread) {
    (void)thread;
    SCOPED_BUFFER(space);
    range_summer *state = context;
    uint64_t sum = 0;
    for (byte_range part; take_part(state, &part);)
        TRY(raw_checksum_sparse(&state->file, part.begin, part.begin, part.end - part.begin, &space, &sum));
    state->sum += sum;
    return STATUS_OK;
}

static status sum_gaps(int threads, const char *path, byte_range *arrays, size_t count, uint64_t size,
                       uint64_t *sum) {
    SCOPED_POOL(scope);
    range_summer state = {.ranges = arrays,
                          .end = arrays + byte_ranges_invert(arrays, count, size),
                          .lock = PTHREAD_MUTEX_INITIALIZER};
    uint64_t bytes = 0;
    for (const byte_range *gap = state.ranges; gap < state.end; gap++)
        bytes += gap->end - gap->begin;
    TRY(raw_open(&scope, path, O_RDONLY, &state.file));
    threads = (int)min_u64((uint64_t)threads, bytes / SUMMED_AT_ONCE);
    TRY(threads > 1 ? threads_share(threads, sum_parts, &state) : sum_parts(&state, 0));
    *sum += state.sum;
    return STATUS_OK;
}

status layout_checksum(const output_build *build, int threads, const char *path, const byte_range *arrays,
                       size_t count, uint64_t size, uint64_t *sum) {
    SCOPED_POOL(scope);
    byte_range *skipped = pool_alloc(&scope, count + build->summed_count + 1, sizeof *skipped);
    TRY_ALLOC(skipped);
    for (size_t i = 0; i < count + build->summed_count; i++)
        skipped[i] = i < count ? arrays[i] : build->summed[i - count];
    *sum += build->copied_sum;
    return sum_gaps(threads, path, skipped, count + build->summed_count, size, sum);
}

static status checksum_layout(const file_job *job, uint64_t size, uint64_t *value) {
    SCOPED_POOL(scope);
    byte_range *arrays;
    size_t count;
    TRY(output_build_list_arrays(&job->build, &scope, &arrays, &count));
    *value = 0;
    return layout_checksum(&job->build, job->resources.threads, job->partial.unfinished, arrays, count, size,
                           value);
}

status plan_file_store(file_job *job) {
    uint64_t layout = 0;
    if (!job->parts) { /* each of those has its own record */
        TRY(job->build.durable ? sync_path(job->partial.unfinished) : STATUS_OK);
        TRY(checksum_layout(job, job->build.layout_size, &layout));
    }
    json_auto_t *stored =
        json_pack("{si so so so so sI so}", "format", PLAN_FORMAT, "run", json_hex(job->build.identity),
                  "job", identity_of(job), "schedule", schedule_choices(&job->schedule), "addresses",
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
    job->build.identity = json_read_hex(json_object_get(stored, "run"));
    TRY(schedule_restore(&job->task, json_object_get(stored, "schedule"), &job->schedule));
    const uint64_t size = job->build.layout_size =
        (uint64_t)json_integer_value(json_object_get(stored, "output_size"));
    const bool grows = job->schedule.route->finish != NULL;
    /* Several outputs have their own records. Up to format 2, one was made anew from the pieces in each
     * attempt. */
    if (size == 0 && grows)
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
