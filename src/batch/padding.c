/* --pad: spreads the sorted rows of a batch out to one length, and fills the places between them. */
#include "base/stage.h"
#include "batch/batch.h"

uint64_t batch_block_count(const sorted_batch *batch) {
    return product(batch->rows.out.count, 0, batch->task->out_axis);
}

uint64_t batch_real_places(const sorted_batch *batch, uint64_t block) {
    const sort_task *task = batch->task;
    const box *out = &batch->rows.out;
    const int axis = task->out_axis;
    uint64_t length = task->shape.count[task->axis];
    if (batch->rows.long_rows) {
        length = batch->rows.long_rows->length;
        length -= min_u64(length, out->start[axis]);
    } else if (task->offsets) {
        const int64_t *bounds = (const int64_t *)batch->buffers->arena + batch->map.skipped_rows;
        length = (uint64_t)(bounds[block + 1] - bounds[block]);
    }
    return min_u64(length, out->count[axis]) * product(out->count, axis + 1, out->dims);
}

/* It works backwards, so that no row is overwritten before it has moved. */
static void spread(const sorted_batch *batch, uint64_t real_places, char *items, size_t item_size,
                   const char *padding, size_t element_size) {
    const box *out = &batch->rows.out;
    const size_t block_size = product(out->count, batch->task->out_axis, out->dims) * item_size;
    const char *from = items + real_places * item_size;
    for (uint64_t block = batch_block_count(batch); block-- > 0;) {
        const size_t size = batch_real_places(batch, block) * item_size;
        char *to = items + block * block_size;
        memmove(to, from -= size, size);
        copy_items(to + size, element_size, padding, 0, (block_size - size) / element_size, element_size);
    }
}

void batch_pad(const sorted_batch *batch) {
    IN_STAGE(STAGE_ARRANGE);
    const sort_task *task = batch->task;
    uint64_t real_places = 0;
    for (uint64_t block = 0, count = batch_block_count(batch); block < count; block++)
        real_places += batch_real_places(batch, block);
    if (real_places == box_volume(&batch->rows.out))
        return;
    for (size_t c = 0; c < task->column_count; c++) {
        const column *padded = &task->columns[c];
        if (padded->padding)
            spread(batch, real_places, batch_column(batch, c), padded->item_size, padded->padding,
                   padded->data.element_size);
    }
    const size_t index_size = task->index_format.size;
    if (index_size)
        spread(batch, real_places, batch_indices(batch), index_size, task->index_padding, index_size);
}
