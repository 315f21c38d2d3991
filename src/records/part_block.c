/* What one part of a split has of a dataset with the records along several axes: its block on the diagonal.
 */
#include "records/arrays.h"
#include "records/integers.h"

typedef struct part_block {
    const sort_plan *part;
    const record_dataset *dataset;
} part_block;

/* The later axes are in order already. The first is in the input's, and is short, as the data is its square.
 */
static status compute_block(const array *self, const box *wanted, char *data, chunk_space *space) {
    const part_block *block = self->compute_context;
    const record_dataset *dataset = block->dataset;
    const uint64_t start = block->part->cuts.bounds[0],
                   row_bytes = product(wanted->count, 1, wanted->dims) * self->element_size;
    SCOPED_INTEGER_CACHE(positions, &block->part->records->new_positions);
    box read = *wanted;
    for (int axis = 1; axis < read.dims; axis++)
        read.start[axis] += dataset->other_axes >> axis & 1 ? start : 0;
    if (!dataset->moves)
        return array_read(&dataset->changed, &read, data, space);
    read.count[0] = 1;
    for (read.start[0] = 0; read.start[0] < dataset->data.extent.count[0]; read.start[0]++) {
        uint64_t position;
        TRY(integer_cache_get(&positions, read.start[0], &position));
        const uint64_t row = position - start - wanted->start[0];
        if (row < wanted->count[0])
            TRY(array_read(&dataset->changed, &read, data + row * row_bytes, space));
    }
    return STATUS_OK;
}

status part_block_array(const sort_plan *part, const record_dataset *dataset, array *made) {
    part_block *block = pool_alloc(part->owner, 1, sizeof *block);
    TRY_ALLOC(block);
    *block = (part_block){part, dataset};
    *made = array_as_bytes(&dataset->data, NULL, NO_ADDRESS);
    for (int axis = 0; axis < made->extent.dims; axis++)
        if ((dataset->other_axes | dataset->moves) >> axis & 1)
            made->extent.count[axis] = part->out_shape.count[0];
    made->compute = compute_block;
    made->compute_context = block;
    return STATUS_OK;
}
