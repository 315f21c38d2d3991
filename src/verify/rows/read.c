#include "verify/verifier.h"

enum { SLAB_BYTES = 512 << 10, FEWEST_STEPS = 64 };

/* The rows whose places take turns in the file. */
static uint64_t rows_across(const row_array *from, const box *places) {
    return product(places->count, from->axis + 1 + from->has_group_axis, from->dims);
}

/* Along any axis but the last, it reads a few steps of all the rows at a time and transposes them. */
static status read_across(const row_array *from, const box *places, char *items, check_buffers *buffers) {
    const int axis = from->axis;
    const size_t size = from->item_size;
    const uint64_t outer = product(places->count, 0, axis), inner = rows_across(from, places);
    const uint64_t length = places->count[axis], width = from->has_group_axis ? places->count[axis + 1] : 1;
    uint64_t unit[MAX_DIMS];
    storage_unit(from, unit);
    const uint64_t most =
        round_up(max_u64(FEWEST_STEPS, SLAB_BYTES / (outer * width * inner * size)), unit[axis]);
    box slab = box_complete(places, &from->data.extent);
    for (uint64_t done = 0; done < length; done += most) {
        const uint64_t steps = slab.count[axis] = min_u64(most, length - done);
        slab.start[axis] = places->start[axis] + done;
        TRY(stop_check());
        TRY(buffer_reserve(&buffers->spare, outer * steps * width * inner * size));
        TRY(array_read(&from->data, &slab, buffers->spare.data, &buffers->chunks));
        for (uint64_t o = 0; o < outer; o++)
            for (uint64_t i = 0; i < inner; i++)
                copy_items(items + ((o * inner + i) * length + done) * width * size, size,
                           buffers->spare.data + (o * steps * width * inner + i) * size, inner * size,
                           steps * width, size);
    }
    return STATUS_OK;
}

status read_rows(const verifier *check, size_t a, const box *places, check_buffers *buffers) {
    const row_array *from = &check->arrays[a];
    const uint64_t bytes = box_volume(places) * from->item_size;
    TRY(buffer_reserve(&buffers->spaces[a], bytes));
    char *items = buffers->items[a] = buffers->spaces[a].data;
    const box part = box_complete(places, &from->data.extent);
    const status outcome = bytes > 0 && rows_across(from, places) > 1
                               ? read_across(from, places, items, buffers)
                               : array_read(&from->data, &part, items, &buffers->chunks);
    return is_in_output(check, a) || !check->against ? as_fault(outcome) : outcome;
}

void check_buffers_empty(const verifier *check, check_buffers *buffers) {
    for (size_t a = 0; buffers->spaces && a < check->array_count; a++)
        buffer_free(&buffers->spaces[a]);
    buffer_free(&buffers->spare);
    buffer_free(&buffers->codes);
    buffer_free(&buffers->table);
    buffer_free(&buffers->sources);
    chunk_space_free(&buffers->chunks);
}
