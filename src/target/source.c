/* --write-source: which input of --concat each element came from. It is a computed column that moves with the
 * key. In a frame of AnnData it is a categorical, whose categories are the files' names. */
#include <stdlib.h>

#include "collection/concat.h"
#include "plan/moves/neighbours.h"
#include "plan/steps.h"
#include "target/target.h"

typedef struct source_column {
    array numbers;
    array listed; /* as its format lists it, which for a categorical is by its group */
    const input *file;
    int axis;
} source_column;

static size_t find_part(const concat_inputs *inputs, uint64_t position) {
    size_t low = 0;
    for (size_t high = inputs->paths.count; high - low > 1;) {
        const size_t middle = (low + high) / 2;
        *(inputs->parts[middle].start <= position ? &low : &high) = middle;
    }
    return low;
}

static status compute_numbers(const array *self, const box *part, char *data, chunk_space *space) {
    (void)space;
    const source_column *source = self->compute_context;
    const concat_inputs *inputs = source->file->joined;
    const int axis = source->axis;
    const uint64_t before = source->file->part == ALL_PARTS ? 0 : inputs->parts[source->file->part].start;
    const uint64_t inner = product(part->count, axis + 1, part->dims), first = before + part->start[axis];
    int32_t *numbers = (int32_t *)(void *)data;
    size_t number = find_part(inputs, first);
    for (uint64_t place = first; place < first + part->count[axis]; place++) {
        while (place >= inputs->parts[number].start + inputs->parts[number].length)
            number++;
        for (uint64_t i = 0; i < inner; i++)
            *numbers++ = (int32_t)number;
    }
    const size_t size = part->count[axis] * inner * sizeof *numbers;
    copy_items(data + size, size, data, 0, product(part->count, 0, axis) - 1, size);
    return STATUS_OK;
}

static status is_categorical(const sort_plan *plan, const char *path, bool *categorical) {
    const char *group = path_folder(plan->owner, path);
    TRY_ALLOC(group);
    *categorical = node_says(tree_find(plan->tree, group), "encoding-type", "dataframe");
    return STATUS_OK;
}

static status add(sort_plan *plan) {
    static const int32_t no_source = -1;
    const sort_spec *spec = &plan->spec;
    /* Beside ranks nothing moves, so each output numbers its own records. */
    if (!spec->write_source || spec->describes_result || (spec->write_ranks && plan->is_divided))
        return STATUS_OK;
    source_column *source = pool_alloc(plan->owner, 1, sizeof *source);
    bool categorical;
    TRY_ALLOC(source);
    *source = (source_column){.listed.extent = plan->out_shape, .file = plan->input, .axis = plan->axis};
    TRY(plan_place_new(plan, "--write-source", spec->write_source, &source->listed.place));
    const char *path = source->listed.place.path;
    TRY(is_categorical(plan, path, &categorical));
    source->numbers = computed_numbers(path, "int32", &plan->shape, compute_numbers, source);
    source->listed.type = source->numbers.type;
    target_source from = {
        .kind = &rewritten_targets, .timing = COPIED, .from = &source->numbers, .context = source};
    if (!spec->write_ranks) {
        from = (target_source){
            .kind = &column_targets, .timing = FROM_BATCHES, .is_column = true, .context = source};
        TRY(plan_add_internal_column(plan, &source->numbers, &from.column));
        plan->columns[from.column].padding = (const char *)&no_source;
    }
    if (categorical)
        TRY_ALLOC(path = pool_format(plan->owner, "%s/codes", path));
    return plan_add_like_key(plan, "--write-source", path, source->numbers.type, from);
}

const target_kind source_targets = {.add = add};

const array *source_as_listed(const sort_plan *plan, size_t target) {
    const target_source *from = &plan->sources[target];
    const bool is_source = plan->targets[target].fate == TARGET_ADDED && from->context &&
                           (from->kind == &column_targets || from->kind == &rewritten_targets);
    return is_source ? &((const source_column *)from->context)->listed : NULL;
}

/* The categories. */

static const char *last_steps(const char *path, size_t steps) {
    const char *start = path + strlen(path);
    while (start > path && (start[-1] != '/' || --steps > 0))
        start--;
    return start;
}

/* The names get as many of their folders as it takes to tell them apart. */
static status name_inputs(pool *scope, const text_list *paths, const char ***names) {
    const char **sorted = (const char **)pool_alloc(scope, paths->count, sizeof *sorted);
    TRY_ALLOC(sorted);
    TRY_ALLOC(*names = (const char **)pool_alloc(scope, paths->count, sizeof **names));
    for (size_t steps = 1;; steps++) {
        const char *repeated = NULL;
        bool are_whole = true;
        for (size_t i = 0; i < paths->count; i++) {
            sorted[i] = (*names)[i] = last_steps(paths->items[i], steps);
            are_whole &= sorted[i] == paths->items[i];
        }
        text_list_sort(&(text_list){sorted, paths->count});
        for (size_t i = 1; i < paths->count; i++)
            repeated = strcmp(sorted[i - 1], sorted[i]) == 0 ? sorted[i] : repeated;
        if (!repeated)
            return STATUS_OK;
        if (are_whole)
            return fail(STATUS_BAD_INPUT, "--write-source cannot tell the inputs apart: %s is given twice",
                        repeated);
    }
}

static status describe(sort_plan *plan, const char *path, const char *type) {
    const attribute_edit edits[] = {
        {EDIT_TEXT, .output_path = path, .name = "encoding-type", .text = type},
        {EDIT_TEXT, .output_path = path, .name = "encoding-version", .text = "0.2.0"},
        {EDIT_INTEGER, .output_path = path, .name = "ordered"}};
    edit_list *all = &plan->attribute_edits;
    for (size_t i = 0; i < (strcmp(type, "categorical") == 0 ? 3U : 2U); i++) {
        TRY(POOL_EXTEND(plan->owner, all->items, all->count));
        all->items[all->count++] = edits[i];
    }
    return STATUS_OK;
}

static status add_categories(sort_plan *plan, const char *group, const char *codes) {
    SCOPED_POOL(scope);
    const text_list *paths = &plan->input->joined->paths;
    const char **names;
    array *list = pool_alloc(plan->owner, 1, sizeof *list), like = {.extent = {1, {0}, {paths->count}}};
    TRY_ALLOC(list);
    TRY(name_inputs(&scope, paths, &names));
    const char *path = pool_format(plan->owner, "%s/categories", group);
    TRY_ALLOC(path);
    TRY(input_locate(plan->input, path, &like.place));
    like.type = standard_type("text");
    TRY(array_in_memory(&(memory_file){.owner = plan->owner}, &like, (const void *)names, list));
    TRY(plan_add_target(plan, &(output_target){.layout = *list, .fate = TARGET_ADDED},
                        (target_source){.kind = &rewritten_targets, .timing = AT_LAYOUT, .from = list},
                        true));
    TRY(describe(plan, group, "categorical"));
    TRY(describe(plan, codes, "array"));
    return describe(plan, path, "string-array");
}

static status add_names(sort_plan *plan) {
    for (size_t t = 0; !plan->is_divided && t < plan->target_count; t++) {
        const array *listed = source_as_listed(plan, t);
        const char *codes = plan->targets[t].layout.place.path;
        if (listed && strcmp(listed->place.path, codes) != 0)
            return add_categories(plan, listed->place.path, codes);
    }
    return STATUS_OK;
}

const target_kind source_name_targets = {.add = add_names};
