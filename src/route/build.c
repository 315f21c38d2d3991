/* What all routes do to the unfinished output. */
#include <fcntl.h>

#include "base/stage.h"
#include "route/route.h"
#include "target/target.h"

enum { FEWEST_THREADS_FOR_MAPPING = 6 };

bool pass_writes_target(const sort_schedule *schedule, const schedule_pass *pass, size_t target) {
    return &schedule->passes[schedule->pass_of_target[target]] == pass;
}

void unit_writer_free(unit_writer *writer) {
    output_abandon(&writer->shard);
    pool_free(&writer->scope);
}

static bool describe_shard(const void *context, size_t target, uint64_t n, shard_source *source) {
    const output_build *build = context;
    const schedule_pass *pass = &build->schedule->passes[build->schedule->pass_of_target[target]];
    if (n >= box_volume(&pass->units))
        return false;
    const box tiles = pass_unit_tiles(pass, pass->first_unit + n);
    const box owned = schedule_owned(build->schedule, pass, &tiles);
    source->part = owned_part(&build->plan->targets[target].layout, &owned);
    partial_shard_name(build->partial, build->run, pass->first_unit + n, source->name);
    return true;
}

status output_build_create(const output_build *build, output *file) {
    IN_STAGE(STAGE_LAYOUT);
    const sort_plan *plan = build->plan;
    const output_design design = {.original = plan->spec.only ? NULL : plan->input,
                                  .targets = plan->targets,
                                  .target_count = plan->target_count,
                                  .stamp = build->stamp,
                                  .stamped_target = plan->stamped_target,
                                  .shard = describe_shard,
                                  .context = build};
    TRY(output_create(&design, build->partial->unfinished, file));
    for (size_t t = plan->data_target_count; t < plan->target_count; t++)
        TRY(plan->sources[t].kind->write_whole(plan, t, &file->arrays[t]));
    return STATUS_OK;
}

/* HDF5 closes the file before any rank writes into it, and never opens it for writing again. */
status output_build_lay_out(output_build *build, bool with_addresses) {
    SCOPED_POOL(scope);
    SCOPED_OUTPUT(file);
    const sort_plan *plan = build->plan;
    const bool several_units = build->schedule->unit_count > 1;
    TRY(output_build_create(build, &file));
    for (size_t t = 0; with_addresses && t < plan->data_target_count; t++) {
        build->addresses[t] = array_bytes(&plan->targets[t].layout) > 0 ? file.arrays[t].address : 0;
        if (build->addresses[t] == NO_ADDRESS)
            return fail(STATUS_FAILED, "HDF5 gave %s no place in the file",
                        plan->targets[t].layout.place.path);
    }
    TRY(output_close(&file, build->durable && several_units));
    raw_file bytes;
    TRY(raw_open(&scope, build->partial->unfinished, O_WRONLY, &bytes));
    for (size_t t = 0; t < plan->data_target_count; t++)
        if (build->addresses[t] && several_units)
            TRY(raw_reserve(&bytes, build->addresses[t], array_bytes(&plan->targets[t].layout)));
    return STATUS_OK;
}

status output_build_open_shared(const output_build *build, int threads, pool *scope, const char *path,
                                raw_file *file) {
    TRY(shared_file_open(build->ranks, scope, path, file));
    /* With few threads, none has time to spare; with syncing, the disk is the limit. */
    if (build->ranks->size * threads >= FEWEST_THREADS_FOR_MAPPING && !build->durable)
        TRY(mapped_writes_create(scope, file->descriptor, build->ranks->size, &file->mapped));
    return STATUS_OK;
}

/* Each chunk has a header, and may be mostly padding. */
uint64_t output_build_longest_piece(const output_build *build) {
    if (!build->schedule->route->assemble)
        return 0;
    uint64_t longest = 0;
    for (size_t t = 0; t < build->plan->data_target_count; t++) {
        const array *layout = &build->plan->targets[t].layout;
        const bool chunked = layout->storage == STORAGE_CHUNKED;
        const box chunks = chunked ? box_tiles(&layout->extent, layout->chunk) : (box){0};
        const uint64_t bytes = chunked ? array_chunk_bytes(layout) : array_bytes(layout);
        longest += box_volume(&chunks) * (codec_bound(bytes) + sizeof(box));
    }
    return max_u64(1, longest);
}
