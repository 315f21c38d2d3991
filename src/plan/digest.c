/* Sums up what the options and the formats' rules have resolved to. */
#include "base/xxh3.h"
#include "plan/moves/records.h"

static uint64_t add_numbers(uint64_t digest, const double *numbers, size_t count) {
    return XXH3_64bits_withSeed(numbers, count * sizeof *numbers, digest);
}

static uint64_t add_path(uint64_t digest, const array *data) {
    return XXH3_64bits_withSeed(data->place.path, strlen(data->place.path), digest);
}

static uint64_t add_key(uint64_t digest, const key *by) {
    const value_meaning *meaning = &by->meaning;
    const double facts[] = {(double)by->value.offset, by->value.format.kind,    by->descending,
                            (double)meaning->lowest,  (double)meaning->highest, meaning->mask != NULL};
    for (size_t g = 0; g < meaning->gap_count; g++)
        digest = add_numbers(digest, &(double){(double)meaning->gaps[g]}, 1);
    return add_numbers(add_path(digest, &by->value.data), facts, sizeof facts / sizeof *facts);
}

uint64_t plan_digest(const sort_plan *plan) {
    uint64_t digest = (uint64_t)plan->axis;
    for (size_t k = 0; k < plan->key_count; k++)
        digest = add_key(digest, &plan->keys[k]);
    for (size_t g = 0; g < plan->group_by_count; g++)
        digest = add_key(digest, &plan->group_by[g]);
    for (size_t c = 0; c < plan->column_count; c++)
        digest = add_path(digest, &plan->columns[c].data);
    for (size_t d = 0; d < plan->records->dataset_count; d++) {
        const record_dataset *dataset = plan->records->datasets[d];
        const double ways[] = {dataset->moves, dataset->other_axes, dataset->starts_of != NULL,
                               (double)dataset->first_position};
        digest = add_numbers(add_path(digest, &dataset->data), ways, sizeof ways / sizeof *ways);
        if (dataset->level)
            digest = add_path(digest, &dataset->level->offsets.data);
        for (size_t r = 0; r < dataset->remapped_count; r++)
            digest = add_key(digest, &dataset->remapped[r]);
    }
    return digest;
}
