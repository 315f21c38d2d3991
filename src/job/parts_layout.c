/* Lays out each of a job's several outputs, or takes it over from a stopped run.
 *
 * An output's folder has a marker that is named after the run. Once the layout is whole, that holds its size,
 * its addresses and its checksum. Under --shards an output has one shard, which the passes write instead. */
#include <fcntl.h>
#include <inttypes.h>

#include "hdf5/chunk_index.h"
#include "job/parts.h"
#include "job/plan_file.h"
#include "job/stamp.h"
#include "runtime/nodes.h"
#include "store/undo.h"
#include "target/concat_outputs.h"

static status measure_part(parts_run *run, file_job *part) {
    size_t *own;
    part_file *file = &run->sink.files[part->part.number];
    TRY(parts_plan(run, part, &own));
    file->adopts_chunks = true;
    if (!part->spec->only && !part->spec->shards)
        TRY(chunk_index_can_adopt(part->plan.input, &file->adopts_chunks));
    for (size_t t = 0; t < part->plan.target_count; t++)
        file->is_sharded |= part->plan.targets[t].sharded;
    return divided_add_part(&run->sink, part->part.number, &part->plan, own);
}

/* Those that are settled count too, since the schedule of a stopped run depends on them. */
static status measure_parts(parts_run *run) {
    TRY(division_measure(&run->sink.division));
    TRY(divided_begin(&run->sink));
    for (size_t i = 0; i < run->record.outputs.count; i++) {
        file_job part = parts_job(run, i);
        TRY(parts_end_job(&part, part_has_records(run, i) ? measure_part(run, &part) : STATUS_OK));
    }
    run->whole->plan.parts = &run->sink;
    return STATUS_OK;
}

status parts_divide(parts_run *run) {
    return ranks_agree(run->ranks, measure_parts(run));
}

static status name_files(parts_run *run) {
    pool *owner = &run->whole->owner;
    const output_build *build = &run->whole->build;
    run->has_begun = true;
    for (size_t i = 0; i < run->record.outputs.count; i++) {
        SCOPED_POOL(scope);
        part_file *file = &run->sink.files[i];
        partial work;
        TRY(partial_name(&scope, run->record.outputs.items[i], NULL, &work));
        TRY_ALLOC(file->marker = pool_format(owner, "%s/part-%016" PRIx64, work.folder, build->identity));
        if (run->settled[i] || !part_has_records(run, i))
            continue;
        TRY_ALLOC(file->undo = pool_format(owner, "%s", work.undo));
        TRY_ALLOC(file->path =
                      file->is_sharded
                          ? output_build_shard_path(
                                owner, &(output_build){.partial = &work, .identity = build->identity}, 0)
                          : pool_format(owner, "%s", work.unfinished));
    }
    return STATUS_OK;
}

/* Of all but the arrays and the chunks that the passes write. */
static status checksum_part(const parts_run *run, const file_job *part, uint64_t *sum) {
    SCOPED_POOL(scope);
    const part_file *file = &run->sink.files[part->part.number];
    const size_t sinks = run->whole->plan.data_target_count;
    byte_range *arrays = pool_alloc(&scope, sinks + 1, sizeof *arrays);
    size_t count = 0;
    struct stat facts;
    TRY_ALLOC(arrays);
    *sum = 0;
    if (!file->path || file->is_sharded) {
        TRY(path_stat(part->partial.unfinished, &facts));
        TRY(facts.st_mode ? layout_checksum(&part->build, part->resources.threads, part->partial.unfinished,
                                            arrays, 0, (uint64_t)facts.st_size, sum)
                          : STATUS_DAMAGED);
    }
    for (size_t t = 0; file->path && t < sinks; t++) {
        const array layout =
            file->addresses[t] ? divided_layout(&run->sink, t, part->part.number, NULL) : (array){0};
        if (layout.address)
            arrays[count++] = (byte_range){layout.address, layout.address + array_bytes(&layout)};
    }
    return file->path ? layout_checksum(&part->build, part->resources.threads, file->path, arrays, count,
                                        file->layout_size, sum)
                      : STATUS_OK;
}

static status write_marker(const parts_run *run, file_job *part) {
    const part_file *file = &run->sink.files[part->part.number];
    const char *text = "";
    uint64_t sum;
    raw_file marker;
    if (job_keeps_journal(run->whole)) {
        TRY(checksum_part(run, part, &sum));
        json_auto_t *stored = json_pack("{sI so so}", "size", (json_int_t)file->layout_size, "addresses",
                                        json_counts(file->addresses, run->whole->plan.data_target_count),
                                        "layout", json_hex(sum));
        TRY(json_add_checksum(stored));
        TRY(json_to_text(&part->owner, stored, JSON_COMPACT, &text));
    }
    TRY(partial_check_claim(&part->partial));
    TRY(raw_open(&part->owner, file->marker, O_WRONLY | O_CREAT, &marker));
    TRY(raw_write(&marker, 0, text, strlen(text)));
    return raw_flush(&marker);
}

static status restore_part(parts_run *run, file_job *part) {
    part_file *file = &run->sink.files[part->part.number];
    bool intact;
    struct stat facts = {0};
    uint64_t sum;
    TRY(path_exists(file->marker, &intact));
    if (!intact)
        return STATUS_DAMAGED;
    TRY(parts_take_folder(run, part));
    if (file->is_sharded)
        TRY(partial_recall_shards(&part->partial, run->whole->build.identity));
    const char *text;
    TRY(partial_read_plan(&part->owner, &(partial){.plan = file->marker}, &text));
    json_auto_t *stored = text ? json_loads(text, 0, NULL) : NULL;
    TRY(json_take_checksum(stored, &intact));
    file->layout_size = (uint64_t)json_integer_value(json_object_get(stored, "size"));
    if (file->path)
        TRY(path_stat(file->path, &facts));
    if (!intact || (uint64_t)facts.st_size < file->layout_size ||
        !json_read_counts(json_object_get(stored, "addresses"), file->addresses,
                          run->whole->plan.data_target_count, 0))
        return STATUS_DAMAGED;
    if (file->path)
        TRY(undo_revert(file->undo, file->path));
    TRY(checksum_part(run, part, &sum));
    return sum == json_read_hex(json_object_get(stored, "layout")) ? STATUS_OK : STATUS_DAMAGED;
}

/* It goes on after damage, to recall every shard. */
status parts_restore(parts_run *run) {
    bool damaged = false;
    TRY(name_files(run));
    for (size_t i = 0; i < run->record.outputs.count; i++) {
        file_job part = parts_job(run, i);
        const status outcome = parts_end_job(&part, run->settled[i] ? STATUS_OK : restore_part(run, &part));
        damaged |= outcome == STATUS_DAMAGED;
        TRY(outcome == STATUS_DAMAGED ? stop_check() : outcome);
    }
    return damaged ? STATUS_DAMAGED : STATUS_OK;
}

static status copy_header(const file_job *job, const sort_plan *whole) {
    SCOPED_OUTPUT(file);
    TRY(output_create(&(output_design){0}, job->partial.unfinished, &file));
    TRY(concat_copy_header(whole, &job->input, &file));
    return output_close(&file, false);
}

static status copy_input(const file_job *job) {
    SCOPED_POOL(scope);
    raw_file copy;
    const uint64_t size = (uint64_t)job->input.facts.st_size;
    TRY(raw_open(&scope, job->partial.unfinished, O_WRONLY | O_CREAT, &copy));
    TRY(raw_resize(&copy, size));
    TRY(raw_copy(&job->input.bytes, 0, &copy, 0, size));
    return raw_flush(&copy);
}

static status write_keyless_output(void *context, int thread) {
    (void)thread;
    file_job *job = context;
    TRY(input_open(&job->owner, job->input_path, &job->input));
    TRY(job->spec->only ? copy_header(job, &job->part.whole->plan) : copy_input(job));
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, job->input.facts.st_mtim};
    if (utimensat(AT_FDCWD, job->partial.unfinished, times, 0) != 0)
        return fail_errno(STATUS_FAILED, "set the time of", job->partial.unfinished);
    return STATUS_OK;
}

/* The other ranks only copy from the input, under the claim of the whole job. */
static status prepare_part(parts_run *run, file_job *part, size_t **own) {
    const file_job *whole = run->whole;
    part->build = whole->build;
    part->build.plan = &part->plan;
    part->build.whole = &whole->plan;
    part->build.partial = &part->partial;
    part->build.is_part = true;
    if (!is_root(run->ranks)) {
        TRY(partial_name(&part->owner, part->output_path, whole->place, &part->partial));
        part->plan.input = &part->input;
        part->plan.spec = *part->spec;
        return part->spec->split ? STATUS_OK : input_open(&part->owner, part->input_path, &part->input);
    }
    TRY(partial_check_claim(&whole->partial));
    TRY(parts_take_folder(run, part));
    TRY(partial_clear(&part->partial));
    if (!part_has_records(run, part->part.number))
        return STATUS_OK;
    TRY(parts_plan(run, part, own));
    part->part.is_sharded = run->sink.files[part->part.number].is_sharded;
    if (part->part.is_sharded)
        TRY(partial_recall_shards(&part->partial, part->build.identity));
    TRY_ALLOC(part->build.addresses = pool_alloc(&part->owner, part->plan.target_count, sizeof(uint64_t)));
    return stamp_text(part, &part->owner, &part->build.stamp);
}

/* The part becomes its shard, which has the datasets that are sharded under their own paths. */
static status describe_shard(const part_file *file, file_job *part, size_t *own, size_t sinks) {
    sort_plan shard = {.owner = &part->owner, .spec.only = true};
    TRY_ALLOC(shard.targets = pool_alloc(&part->owner, sinks, sizeof *shard.targets));
    TRY_ALLOC(shard.sources = pool_alloc(&part->owner, sinks, sizeof *shard.sources));
    for (size_t t = 0; own && t < sinks; t++) {
        const output_target *target = own[t] == SIZE_MAX ? NULL : &part->plan.targets[own[t]];
        own[t] = target && target->sharded ? shard.target_count++ : SIZE_MAX;
        if (target && target->sharded)
            shard.targets[own[t]] = (output_target){target->layout, .fate = TARGET_ADDED};
    }
    shard.data_target_count = shard.target_count;
    part->plan = shard;
    part->partial.unfinished = file->path;
    part->build.stamp = NULL;
    return STATUS_OK;
}

static status lay_out_part(parts_run *run, file_job *part) {
    const rank_group *ranks = run->ranks;
    const size_t sinks = run->whole->plan.data_target_count;
    part_file *file = &run->sink.files[part->part.number];
    text_list *warnings = &part->plan.warnings;
    size_t *own = NULL;
    TOGETHER(ranks, prepare_part(run, part, &own));
    *warnings = (text_list){0};
    TRY(file->path ? output_build_lay_out(&part->build, part->resources.threads, warnings)
                   : threads_run_on_root(ranks, write_keyless_output, part));
    for (size_t i = 0; i < warnings->count; i++)
        text_list_add_once(&run->whole->owner, &run->whole->plan.warnings, warnings->items[i]);
    if (file->is_sharded) {
        const char *unfinished = part->partial.unfinished;
        TOGETHER(ranks, describe_shard(file, part, own, sinks));
        TRY(output_build_lay_out(&part->build, part->resources.threads, warnings));
        part->partial.unfinished = unfinished;
    }
    file->layout_size = file->path ? part->build.layout_size : 0;
    for (size_t t = 0; own && t < sinks; t++)
        file->addresses[t] = own[t] == SIZE_MAX ? 0 : part->build.addresses[own[t]];
    return ranks_agree(ranks, is_root(ranks) ? write_marker(run, part) : STATUS_OK);
}

status parts_lay_out(parts_run *run) {
    TOGETHER(run->ranks, name_files(run));
    for (size_t i = 0; i < run->record.outputs.count; i++) {
        file_job part = parts_job(run, i);
        TRY(parts_end_job(&part, run->settled[i] ? STATUS_OK : lay_out_part(run, &part)));
    }
    return STATUS_OK;
}

static status begin_leases(parts_run *run) {
    const file_job *whole = run->whole;
    for (size_t i = 0; i < run->record.outputs.count; i++) {
        const part_file *file = &run->sink.files[i];
        if (file->path)
            TRY(leases_begin(whole->build.leases, i, file->path, file->layout_size, whole->resume.resumed));
    }
    return STATUS_OK;
}

status parts_share_files(parts_run *run) {
    const size_t addresses = run->record.outputs.count * run->whole->plan.data_target_count;
    TOGETHER(run->ranks, is_root(run->ranks) ? begin_leases(run) : name_files(run));
    ranks_broadcast(run->ranks, run->sink.files->addresses, addresses * sizeof(uint64_t));
    return STATUS_OK;
}

status parts_publish(parts_run *run) {
    for (size_t i = 0; i < run->record.outputs.count; i++)
        if (run->sink.files[i].path)
            TRY(nodes_publish(run->ranks, run->sink.files[i].path));
    return STATUS_OK;
}
