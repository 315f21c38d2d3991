/* --shuffle: the key is a hash of each record's position. The dataset that --key names is only carried. */
#include <endian.h>

#include "base/xxh3.h"
#include "plan/keys/expression.h"
#include "plan/plan.h"

static status hash_positions(const array *self, const box *part, char *data, chunk_space *space) {
    (void)space;
    const uint64_t seed = *(const uint64_t *)self->compute_context;
    for (uint64_t i = 0; i < part->count[0]; i++) {
        const uint64_t position = htole64(part->start[0] + i);
        const uint64_t hash = XXH3_64bits_withSeed(&position, sizeof position, seed);
        memcpy(data + i * sizeof hash, &hash, sizeof hash);
    }
    return STATUS_OK;
}

status plan_add_shuffle_key(sort_plan *plan, const char *path) {
    key *added = &plan->keys[0];
    selection *value = &added->value;
    const char *member;
    expression parsed;
    TRY(expression_parse(plan->input, path, &parsed));
    if (parsed.function)
        return fail(STATUS_BAD_INPUT,
                    "--shuffle does not go with the computed key %s: it ignores the key's values",
                    parsed.text);
    TRY(select_dataset(plan->input, path, &value->data, &member));
    value->path = value->data.place.path;
    if (plan->spec.axis_name || plan->spec.axis > 0 || plan->spec.axis < -1)
        return fail(STATUS_BAD_INPUT,
                    "--shuffle does not go with --axis: the records lie along the first axis");
    if (value->data.extent.dims == 0)
        return fail(STATUS_BAD_INPUT, "%s is a scalar, so it has no records to shuffle", value->path);
    plan->shape = value->data.extent;
    plan->shape.dims = value->dims = 1;
    TRY(plan_add_carried(plan, &value->data));
    const char *mask = plan_string_mask(plan, value);
    if (mask)
        TRY(plan_carry_dataset(plan, tree_find(plan->tree, mask)));

    value->type = standard_type("uint64");
    value->format = value->type->number;
    plan->key_count = 1;
    const array hashes = {.place = {.path = value->path, .link = "", .address = HADDR_UNDEF},
                          .dataset = H5I_INVALID_HID,
                          .type = value->type,
                          .element_size = value->format.size,
                          .extent = plan->shape,
                          .address = NO_ADDRESS,
                          .compute = hash_positions,
                          .compute_context = &plan->spec.shuffle.seed};
    return plan_add_internal_column(plan, &hashes, &added->column);
}
