/* The sharded route: each unit is an HDF5 file of its own, and the output holds virtual datasets over them.
 */
#include <fcntl.h>

#include "base/stage.h"
#include "base/traffic.h"
#include "route/route.h"

/* What HDF5 and we hold for an open shard, and for each dataset in it. */
enum { SHARD_BYTES = 1 << 20, DATASET_BYTES = 32 << 10 };

typedef struct open_shard {
    output file;
    const char *path;
    const array *arrays[]; /* for each target; NULL where this shard has none of it */
} open_shard;

static void need_memory(const sort_task *task, uint64_t tile_bytes, memory_needs *needs) {
    (void)tile_bytes;
    needs->route = SHARD_BYTES + task->sink_count * DATASET_BYTES;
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
    TRY_ALLOC(writer->shard =
                  pool_alloc(&writer->scope, 1, sizeof(open_shard) + count * sizeof(const array *)));
    TRY_ALLOC(writer->shard->path = output_build_shard_path(&writer->scope, build, writer->unit));
    output_design design = {.targets = parts};
    for (size_t t = 0; t < count; t++) {
        if (!pass_writes_sink(build->schedule, writer->pass, t))
            continue;
        array layout = build->plan->targets[t].layout;
        layout.extent = owned_part(&layout, &owned);
        for (int d = 0; d < layout.extent.dims; d++)
            layout.max_sides[d] = max_u64(layout.extent.count[d], layout.chunk[d]);
        parts[design.target_count] = (output_target){layout, TARGET_ADDED, NULL, false};
        targets[design.target_count] = t;
        design.target_count += box_volume(&layout.extent) > 0;
    }
    TRY(partial_check_claim(build->partial));
    TRY(output_create(&design, writer->shard->path, &writer->shard->file));
    writer->shard->file.bytes.early_write_back = build->durable;
    for (size_t i = 0; i < design.target_count; i++)
        writer->shard->arrays[targets[i]] = &writer->shard->file.arrays[i];
    return STATUS_OK;
}

static status write_part(unit_writer *writer, size_t target, const box *part, const box *frame,
                         const char *data) {
    return unit_writer_write(writer, WRITTEN_SHARD, writer->shard->arrays[target], part, frame, data);
}

static status add_range_checksum(unit_writer *writer, const raw_file *shard, byte_range range,
                                 buffer *space) {
    SCOPED_POOL(scope);
    checksum_state *checksum;
    TRY(checksum_start(&scope, &checksum));
    TRY(raw_checksum(shard, range.begin, range.end - range.begin, space, checksum));
    traffic_add(TRAFFIC_WRITTEN, range.end - range.begin);
    const box bytes = {.dims = 1, .count = {range.end - range.begin}};
    return piece_add_checksum(&writer->buffers->packed, &(written_block){WRITTEN_SHARD, range.begin, 1, bytes,
                                                                         bytes, checksum_value(checksum)});
}

/* The contiguous arrays got their checksums as they were written. HDF5 wrote the rest, so we read that back.
 */
static status checksum_the_rest(unit_writer *writer, byte_range *covered, size_t count) {
    SCOPED_BUFFER(space);
    raw_file shard;
    uint64_t size;
    TRY(raw_open(&writer->scope, writer->shard->path, O_RDONLY, &shard));
    TRY(raw_size(&shard, &size));
    const size_t gaps = byte_ranges_invert(covered, count, size);
    for (const byte_range *gap = covered; gap < covered + gaps; gap++)
        TRY(add_range_checksum(writer, &shard, *gap, &space));
    return STATUS_OK;
}

static status end_unit(unit_writer *writer) {
    const output *shard = &writer->shard->file;
    byte_range *covered = pool_alloc(&writer->scope, shard->array_count + 1, sizeof *covered);
    TRY_ALLOC(covered);
    size_t count = 0;
    for (const array *data = shard->arrays; data < shard->arrays + shard->array_count; data++)
        if (data->address != NO_ADDRESS)
            covered[count++] = (byte_range){data->address, data->address + array_bytes(data)};
    TRY(output_close(&writer->shard->file, writer->build->durable));
    return checksum_the_rest(writer, covered, count);
}

static void free_unit(unit_writer *writer) {
    if (writer->shard)
        output_abandon(&writer->shard->file);
}

const route_kind sharded_route = {.name = "sharded",
                                  .description = "every thread writes shards of its own",
                                  .groups_tiles = true,
                                  .need_memory = need_memory,
                                  .begin_unit = begin_unit,
                                  .write = write_part,
                                  .end_unit = end_unit,
                                  .free_unit = free_unit};
