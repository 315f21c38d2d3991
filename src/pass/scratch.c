#include "pass/scratch.h"

#include "base/stage.h"

enum { BUFFER_BYTES = 64 << 10, SHARED_BUFFER_BYTES = 1 << 20 };

scratch_array scratch_describe(const sort_task *task, const sort_schedule *schedule,
                               const schedule_pass *copying, const array *like, raw_file *file,
                               uint64_t address) {
    scratch_array staged = {.whole = array_as_bytes(like, file, address)};
    const bool has_cells = !schedule->row_major_scratch;
    const bool is_column = !copying->writes_output;
    const int sort_dims = !has_cells || task->offsets ? 0
                          : is_column                 ? task->shape.dims
                                                      : task->out_shape.dims;
    for (int d = 0; d < like->extent.dims; d++) {
        const uint64_t uncut = max_u64(1, like->extent.count[d]);
        staged.copy_tile[d] = has_cells ? copying->tile[d] : uncut;
        staged.sort_tile[d] = d < sort_dims && d != task->axis
                                  ? schedule_sort_pass(schedule)->tile[is_column ? task_out_dim(task, d) : d]
                                  : uncut;
    }
    return staged;
}

/* The cell that holds a point. Those before it in the file are, for each axis, the ones that come earlier
 * along that axis and are level with it along the axes before. */
static array cell_at(const scratch_array *staged, const uint64_t *point) {
    array cell = staged->whole;
    const box *extent = &staged->whole.extent;
    for (int d = 0; d < extent->dims; d++) {
        const uint64_t a = staged->copy_tile[d], b = staged->sort_tile[d];
        const uint64_t start_a = point[d] / a * a, start_b = point[d] / b * b;
        const uint64_t start = max_u64(start_a, start_b);
        cell.extent.start[d] = start;
        cell.extent.count[d] = min_u64(extent->count[d], min_u64(start_a + a, start_b + b)) - start;
        cell.address += product(cell.extent.count, 0, d) * start *
                        product(extent->count, d + 1, extent->dims) * cell.element_size;
    }
    return cell;
}

/* Moves on to a part's next cell, in row-major order. */
static bool step_past(const box *cell, const box *part, uint64_t *point) {
    for (int d = part->dims - 1; d >= 0; d--) {
        point[d] = cell->start[d] + cell->count[d];
        if (point[d] < part->start[d] + part->count[d])
            return true;
        point[d] = part->start[d];
    }
    return false;
}

typedef struct transfer {
    bool writes;
    unit_writer *writer;
    const box *frame;
    char *data;
} transfer;

static status move_directly(const transfer *how, const array *cell, const box *part) {
    if (!how->writes)
        return array_read_into(cell, part, how->frame, how->data, NULL);
    return how->writer ? unit_writer_write(how->writer, WRITTEN_SCRATCH, cell, part, how->frame, how->data)
                       : array_write(cell, part, how->frame, how->data, NULL);
}

/* What is adjacent in the cell but scattered in the frame goes through a buffer. */
static status move_part(const transfer *how, const array *cell, const box *part, buffer *space) {
    const size_t size = cell->element_size;
    line_walk in_both, in_cell;
    line_walk_start(&in_both, part, &cell->extent, how->frame);
    line_walk_start(&in_cell, part, &cell->extent, part);
    const size_t room = cell->file->spans_nodes ? SHARED_BUFFER_BYTES : BUFFER_BYTES;
    if (in_both.length == in_cell.length || in_both.length * size >= room / 4)
        return move_directly(how, cell, part);
    TRY(buffer_reserve(space, room));
    char *bytes = space->data;
    for (uint64_t done = 0, volume = box_volume(part); done < volume;) {
        const box range = box_of_range(part, done, min_u64(volume - done, room / size));
        if (how->writes)
            box_copy(&range, size, bytes, &range, how->data, how->frame);
        TRY(move_directly(&(transfer){how->writes, how->writer, &range, bytes}, cell, &range));
        if (!how->writes)
            box_copy(&range, size, how->data, how->frame, bytes, &range);
        done += box_volume(&range);
    }
    return STATUS_OK;
}

static status move_cells(const transfer *how, const scratch_array *staged, const box *part) {
    SCOPED_BUFFER(space);
    uint64_t point[MAX_DIMS];
    memcpy(point, part->start, sizeof point);
    for (bool more = box_volume(part) > 0; more;) {
        const array cell = cell_at(staged, point);
        const box within = box_intersect(part, &cell.extent);
        TRY(move_part(how, &cell, &within, &space));
        more = step_past(&cell.extent, part, point);
    }
    return STATUS_OK;
}

static status read_cells(const array *self, const box *part, char *data, chunk_space *space) {
    (void)space;
    return move_cells(&(transfer){false, NULL, part, data}, self->compute_context, part);
}

array scratch_reader(const scratch_array *staged) {
    array reader = array_as_bytes(&staged->whole, NULL, NO_ADDRESS);
    reader.compute = read_cells;
    reader.compute_context = staged;
    return reader;
}

status scratch_write(unit_writer *writer, const scratch_array *to, const box *part, const box *frame,
                     const char *data) {
    IN_STAGE(STAGE_WRITE);
    return move_cells(&(transfer){true, writer, frame, (char *)data}, to, part);
}
