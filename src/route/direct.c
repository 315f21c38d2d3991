/* The direct route, for contiguous targets: HDF5 lays the output out and closes it, and then every rank
 * writes its own ranges of bytes. */
#include "route/route.h"

static status open_files(const output_build *build, int threads, pool *scope, route_files *files) {
    const sort_plan *plan = build->plan;
    TRY(output_build_open_shared(build, threads, scope, build->partial->unfinished, &files->output));
    files->output.early_write_back = build->durable;
    for (size_t t = 0; t < plan->data_target_count; t++)
        files->output.keeps_holes |= plan->targets[t].layout.sparse;
    return STATUS_OK;
}

static status write_part(unit_writer *writer, size_t target, const box *part, const box *frame,
                         const char *data) {
    const output_build *build = writer->build;
    const array to = array_as_bytes(build->task->sinks[target].layout, (raw_file *)&writer->files->output,
                                    build->addresses[target]);
    return unit_writer_write(writer, WRITTEN_OUTPUT, &to, part, frame, data);
}

const route_kind direct_route = {.name = "direct",
                                 .description = "every rank writes straight into the output",
                                 .shares_writes = true,
                                 .open = open_files,
                                 .write = write_part};
