/* The sharded route: each unit is an HDF5 file of its own, and the output holds virtual datasets over them.
 */
#include "base/stage.h"
#include "route/route.h"

/* What HDF5 and we hold for an open shard, and for each dataset in it. */
enum { SHARD_BYTES = 1 << 20, DATASET_BYTES = 32 << 10 };

static void need_memory(const sort_plan *plan, uint64_t tile_bytes, memory_needs *needs) {
    (void)tile_bytes;
    needs->route = SHARD_BYTES + plan->data_target_count * DATASET_BYTES;
}

static status prepare(output_build *build, bool resumed) {
    TRY(partial_recall_shards(build->partial, build->run));
    return resumed ? STATUS_OK : output_build_lay_out(build, false);
}

static const char *shard_path(pool *owner, const output_build *build, uint64_t unit) {
    char name[PATH_MAX];
    partial_shard_name(build->partial, build->run, unit, name);
    return pool_format(owner, "%s/%s", build->partial->folder, name);
}

static status check_unit(const output_build *build, const journal_entry *entry, bool *intact) {
    SCOPED_POOL(scope);
    const char *path = shard_path(&scope, build, entry->unit);
    TRY_ALLOC(path);
    struct stat facts;
    *intact = stat(path, &facts) == 0 && (uint64_t)facts.st_size == entry->size;
    return STATUS_OK;
}

static status begin_unit(unit_writer *writer) {
    IN_STAGE(STAGE_WRITE);
    const output_build *build = writer->build;
    const size_t count = build->plan->data_target_count;
    const box tiles = pass_unit_tiles(writer->pass, writer->unit);
    const box owned = schedule_owned(build->schedule, writer->pass, &tiles);
    output_target *parts = pool_alloc(&writer->scope, count, sizeof *parts);
    size_t *targets = pool_alloc(&writer->scope, count, sizeof *targets);
    TRY_ALLOC(parts);
    TRY_ALLOC(targets);
    TRY_ALLOC(writer->shard_arrays = pool_alloc(&writer->scope, count, sizeof(const array *)));
    TRY_ALLOC(writer->shard_path = shard_path(&writer->scope, build, writer->unit));
    output_design design = {.targets = parts};
    for (size_t t = 0; t < count; t++) {
        if (!pass_writes_target(build->schedule, writer->pass, t))
            continue;
        array layout = build->plan->targets[t].layout;
        layout.extent = owned_part(&layout, &owned);
        for (int d = 0; d < layout.extent.dims; d++)
            layout.max_sides[d] = max_u64(layout.extent.count[d], layout.chunk[d]);
        parts[design.target_count] = (output_target){layout, TARGET_ADDED, NULL, false};
        targets[design.target_count] = t;
        design.target_count += box_volume(&layout.extent) > 0;
    }
    TRY(output_create(&design, writer->shard_path, &writer->shard));
    writer->shard.bytes.early_write_back = build->durable;
    for (size_t i = 0; i < design.target_count; i++)
        writer->shard_arrays[targets[i]] = &writer->shard.arrays[i];
    return STATUS_OK;
}

static status write_part(unit_writer *writer, size_t target, const box *part, const box *frame,
                         const char *data) {
    return array_write(writer->shard_arrays[target], part, frame, data, &writer->buffers->chunks);
}

static status end_unit(unit_writer *writer, journal *log) {
    TRY(output_close(&writer->shard, writer->build->durable));
    struct stat facts;
    if (stat(writer->shard_path, &facts) != 0)
        return fail_errno(STATUS_FAILED, "examine", writer->shard_path);
    return log ? journal_add(log, writer->unit, (uint64_t)facts.st_size) : STATUS_OK;
}

const route_kind sharded_route = {.name = "sharded",
                                  .description = "every thread writes shards of its own",
                                  .groups_tiles = true,
                                  .need_memory = need_memory,
                                  .prepare = prepare,
                                  .check_unit = check_unit,
                                  .begin_unit = begin_unit,
                                  .write = write_part,
                                  .end_unit = end_unit};
