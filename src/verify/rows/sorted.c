/* The check of sorted rows, and what its parts share. */
#include "verify/rows/sorted.h"

#include "base/xxh3.h"

item_parts belongings_of_array(const verifier *check, size_t a) {
    const target_source *source = source_of_array(check, a);
    const column *from = &check->plan->columns[source->column];
    const size_t size = check->arrays[a].item_size;
    const size_t part = size == from->item_size ? size : check->arrays[a].data.element_size;
    return (item_parts){part ? size / part : 0, part, source->offset, from->data.element_size,
                        from->item_size};
}

bool sorts_lone_key(const verifier *check) {
    const sort_plan *plan = check->plan;
    size_t moved = 0;
    for (size_t a = plan->column_count; a < check->array_count; a++)
        moved += source_of_array(check, a)->kind != &mask_targets;
    return moved == 1 && plan->column_count == 1 && check->out_keys.count == 1 &&
           plan->columns[0].item_size == plan->keys[0].value.format.size;
}

static status check_filled(const row_array *filled, const char *items, uint64_t count, const char *element,
                           uint64_t position, const char *what) {
    const size_t size = filled->data.element_size;
    const uint64_t per_item = filled->item_size / size;
    if (items_are_all(items, count * per_item, element, size))
        return STATUS_OK;
    uint64_t wrong = 0;
    while (memcmp(items + wrong * size, element, size) == 0)
        wrong++;
    return fail(STATUS_WRONG_RESULT, "is wrong at position %" PRIu64 ": %s should hold %s",
                position + wrong / per_item, filled->data.place.path, what);
}

status check_mask(const verifier *check, char *const *items, uint64_t first, uint64_t count,
                  uint64_t position, bool real) {
    for (size_t a = check->plan->column_count; check->plan->spec.mask && a < check->array_count; a++)
        if (source_of_array(check, a)->kind == &mask_targets)
            TRY(check_filled(&check->arrays[a], items[a] + first, count, &(char){(char)real}, position,
                             real ? "true" : "false"));
    return STATUS_OK;
}

status check_padding(const verifier *check, char *const *items, uint64_t first, uint64_t count,
                     uint64_t position) {
    const sort_plan *plan = check->plan;
    for (size_t a = plan->column_count; count > 0 && a < check->array_count; a++) {
        const target_source *source = source_of_array(check, a);
        char index[sizeof(uint64_t)];
        if (source->kind == &index_targets)
            number_store(&check->index_format, number_load(&plan->index_format, plan->index_padding), index);
        if (source->kind != &mask_targets)
            TRY(check_filled(&check->arrays[a], items[a] + first * check->arrays[a].item_size, count,
                             source->is_column ? plan->columns[source->column].padding + source->offset
                                               : index,
                             position, "the padding"));
    }
    return check_mask(check, items, first, count, position, false);
}

bool ties_may_differ(const verifier *check) {
    size_t key_bytes = 0;
    for (const coded_key *coded = check->in_keys.keys; coded < check->in_keys.keys + check->in_keys.count;
         coded++) {
        const number_format *format = &coded->wanted->value.format;
        key_bytes += coded->has_gaps || format->kind == NUMBER_FLOAT ? 0 : format->bit_count / 8;
    }
    return key_bytes < plan_item_bytes(check->plan);
}

size_t array_of_indices(const verifier *check) {
    for (size_t a = check->plan->column_count; a < check->array_count; a++)
        if (source_of_array(check, a)->kind == &index_targets)
            return a;
    return 0;
}

static inline void hash_sized(uint64_t *hashes, const char *items, size_t stride, uint64_t count,
                              size_t size) {
    for (uint64_t i = 0; i < count; i++) {
        uint64_t word = 0;
        memcpy(&word, items + i * stride, size);
        hashes[i] = mix(hashes[i] + word);
    }
}

static void hash_items(uint64_t *hashes, const char *items, size_t stride, uint64_t count, size_t size) {
    if (size > 4 * sizeof(uint64_t)) {
        for (uint64_t i = 0; i < count; i++)
            hashes[i] = XXH3_64bits_withSeed(items + i * stride, size, hashes[i]);
        return;
    }
    for (; size >= 8; size -= 8, items += 8)
        hash_sized(hashes, items, stride, count, 8);
    if (size & 4)
        hash_sized(hashes, items, stride, count, 4);
    if (size & 2)
        hash_sized(hashes, items + (size & 4), stride, count, 2);
    if (size & 1)
        hash_sized(hashes, items + (size & 6), stride, count, 1);
}

void hash_array(const verifier *check, size_t a, bool in_output, char *const *items, uint64_t first,
                uint64_t count, uint64_t *hashes) {
    const item_parts parts = belongings_of_array(check, a);
    const size_t stride = in_output ? check->arrays[a].item_size : parts.stride;
    const char *from =
        (in_output ? items[a] : items[source_of_array(check, a)->column] + parts.offset) + first * stride;
    for (size_t p = 0; p < parts.count; p++, from += in_output ? parts.size : parts.step)
        hash_items(hashes, from, stride, count, parts.size);
}

/* Adding hashes is the quickest proof, unless --top keeps little. Finding each place's source always works,
 * and can say what is wrong. */
static status check_whole_sort(verifier *check, row_group *group) {
    check_buffers *buffers = group->buffers;
    const bool visible = check->out_keys.count > 0;
    const key_coder *coder = visible ? &check->out_keys : &check->in_keys;
    const uint64_t coded = visible ? group->out_places : group->in_places;
    TRY(buffer_reserve(&buffers->codes, coded * coder->width * sizeof(uint64_t)));
    TRY(buffer_reserve(&buffers->sources, group->in_places * sizeof(uint32_t)));
    codes_load(coder, buffers->items, 0, coded, (uint64_t *)buffers->codes.data);
    bool proved = false;
    if (visible && 4 * group->out_places >= group->in_places)
        TRY(prove_by_sums(check, group, &proved));
    if (proved && !check->plan->row_width)
        return STATUS_OK;
    const bool lone = sorts_lone_key(check);
    whole_row row = {.check = check, .buffers = buffers, .sources = (uint32_t *)buffers->sources.data};
    for (group->current = 0; group->current < group->count; group->current++) {
        row.length = group->lengths[group->current];
        row.kept = row_kept(check->plan, row.length);
        row.codes = (const uint64_t *)buffers->codes.data + (visible ? row.out : row.in) * coder->width;
        const uint64_t places = row_places(check, row.length);
        if (!proved)
            TRY(check_by_sources(&row, lone));
        if (check->plan->row_width) {
            TRY(check_mask(check, buffers->items, row.out, row.kept, 0, true));
            TRY(check_padding(check, buffers->items, row.out + row.kept, places - row.kept, row.kept));
        }
        row.in += row.length;
        row.out += places;
    }
    return STATUS_OK;
}

const row_check sort_check = {check_whole_sort, check_streamed_sort};
