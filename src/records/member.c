/* One member of a compound, which --to-soa makes a dataset of its own. */
#include "records/arrays.h"

enum { BLOCK_BYTES = 1 << 20 };

typedef struct member_source {
    const array *whole;
    size_t offset;
} member_source;

/* It reads in blocks, since the compound may be far larger than the member for which the caller has room. */
static status read_member(const array *self, const box *part, char *data, chunk_space *space) {
    SCOPED_BUFFER(items);
    const member_source *source = self->compute_context;
    const size_t size = self->element_size, stride = source->whole->element_size;
    const uint64_t width = product(part->count, 1, part->dims), end = part->start[0] + part->count[0];
    const uint64_t length =
        round_up(divide_up(BLOCK_BYTES, max_u64(1, width * stride)), max_u64(1, source->whole->chunk[0]));
    for (box block = *part; width > 0 && block.start[0] < end; block.start[0] += block.count[0]) {
        block.count[0] = min_u64(length - block.start[0] % length, end - block.start[0]);
        const uint64_t count = block.count[0] * width;
        TRY(buffer_reserve(&items, count * stride));
        TRY(array_read(source->whole, &block, items.data, space));
        copy_items(data, size, items.data + source->offset, stride, count, size);
        data += count * size;
    }
    return STATUS_OK;
}

status member_array(pool *owner, const array *whole, const array *like, size_t offset, array *made) {
    member_source *source = pool_alloc(owner, 1, sizeof *source);
    TRY_ALLOC(source);
    *source = (member_source){whole, offset};
    *made = array_as_bytes(like, NULL, NO_ADDRESS);
    made->extent = whole->extent;
    made->compute = read_member;
    made->compute_context = source;
    return STATUS_OK;
}
