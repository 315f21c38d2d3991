/* A categorical column whose categories differ between the files gets their union, in order of first
 * appearance. */
#include <search.h>

#include "hdf5/variable.h"
#include "plan/concat_joining.h"

typedef struct category {
    const char *text; /* NULL for a number */
    long double number;
    uint32_t code;
} category;

typedef struct category_union {
    pool *owner;
    const char *path; /* of the list */
    bool are_texts;
    void *by_value;
    category **items;
    size_t count;
    array list, mask; /* once the union is complete */
} category_union;

static int compare_categories(const void *left, const void *right) {
    const category *a = left, *b = right;
    return a->text ? strcmp(a->text, b->text) : (a->number > b->number) - (a->number < b->number);
}

static void keep_category(void *item) {
    (void)item; /* the pool owns it */
}

static void release_index(int64_t all) {
    tdestroy(((category_union *)(intptr_t)all)->by_value, keep_category); // NOLINT(performance-no-int-to-ptr)
}

typedef struct list_reader {
    category_union *all;
    size_t fixed_size; /* of strings that are not variable; else 0 */
    number_format format;
    uint32_t *codes; /* or NULL */
} list_reader;

static status take_category(void *context, uint64_t element, const char *value) {
    SCOPED_POOL(scope);
    const list_reader *reader = context;
    category_union *all = reader->all;
    category wanted = {.code = (uint32_t)all->count};
    if (!all->are_texts)
        wanted.number = number_load(&reader->format, value);
    else if (reader->fixed_size)
        TRY_ALLOC(wanted.text = pool_format(&scope, "%.*s", (int)reader->fixed_size, value));
    else
        memcpy((void *)&wanted.text, value, sizeof wanted.text);
    wanted.text = all->are_texts && !wanted.text ? "" : wanted.text;
    category **found = tfind(&wanted, &all->by_value, compare_categories);
    if (!found) {
        category *added = pool_alloc(all->owner, 1, sizeof *added);
        TRY_ALLOC(added);
        *added = wanted;
        if (wanted.text)
            TRY_ALLOC(added->text = pool_format(all->owner, "%s", wanted.text));
        TRY(pool_extend(all->owner, &all->items, all->count, sizeof(category *)));
        all->items[all->count++] = added;
        TRY_ALLOC(found = tsearch(added, &all->by_value, compare_categories));
    }
    if (reader->codes)
        reader->codes[element] = (*found)->code;
    return STATUS_OK;
}

static status read_list(const joining *state, const concat_file *file, joined_dataset *dataset,
                        stored_form *form) {
    category_union *all = dataset->categories;
    list_reader reader = {.all = all};
    array list;
    TRY(array_open_path(file->plan.input, all->path, &list));
    const bool is_text = H5Tget_class(list.type) == H5T_STRING, is_empty = box_volume(&list.extent) == 0;
    const bool is_number = !number_describe(list.type, &reader.format);
    if (all->count == 0 && !is_empty) { /* the type of an empty list says nothing */
        all->are_texts = is_text;
        H5_READ(all->list.type = h5_copy_type(list.type), all->path);
        TRY(pool_adopt(all->owner, h5_release, all->list.type));
    }
    if (list.extent.dims != 1 || list.extent.count[0] > INT32_MAX - all->count ||
        (!is_empty && (all->are_texts ? !is_text : !is_number || H5Tequal(list.type, all->list.type) <= 0)))
        return fail(STATUS_BAD_INPUT, "--concat: the categories in %s are of different types in %s and %s",
                    all->path, concat_path(&state->model), concat_path(file));
    reader.fixed_size = is_text && H5Tis_variable_str(list.type) <= 0 ? list.element_size : 0;
    form->code_count = list.extent.count[0];
    TRY_ALLOC(form->codes = reader.codes =
                  pool_alloc(all->owner, form->code_count + 1, sizeof *reader.codes));
    return variable_scan(&list, take_category, &reader);
}

status concat_add_categories(joining *state, joined_dataset *dataset, const concat_file *file, node *member,
                             stored_form *form) {
    if (!dataset->categories) {
        TRY_ALLOC(dataset->categories = pool_alloc(state->owner, 1, sizeof(category_union)));
        dataset->categories->owner = state->owner;
        TRY_ALLOC(dataset->categories->path =
                      pool_format(state->owner, "%s", formats_labels(member).items[0]->place.path));
        TRY(pool_adopt(state->owner, release_index, (intptr_t)dataset->categories));
        TRY(read_list(state, &state->model, dataset, dataset->own));
        dataset->own->codes = NULL; /* they come first, and so stay as they are */
    }
    return read_list(state, file, dataset, form);
}

uint64_t concat_category_count(const joined_dataset *dataset) {
    return dataset->categories ? dataset->categories->count : 0;
}

status concat_hold_categories(joining *state, const joined_dataset *dataset) {
    SCOPED_POOL(scope);
    category_union *all = dataset->categories;
    number_format format;
    H5_SCOPED text = h5_text_type();
    array like = {.place.path = all->path,
                  .type = all->are_texts ? text : all->list.type,
                  .extent = {1, {0}, {all->count}}};
    const size_t size = H5Tget_size(like.type);
    char *values = pool_alloc(&scope, all->count, size);
    TRY_ALLOC(values);
    number_describe(like.type, &format);
    for (size_t i = 0; i < all->count; i++)
        if (all->are_texts)
            memcpy(values + i * size, (const void *)&all->items[i]->text, size);
        else
            number_store(&format, all->items[i]->number, values + i * size);
    TRY(array_in_memory(&state->inputs->memory, &like, values, &all->list));
    const node *mask = formats_mask(tree_find(state->model.plan.tree, all->path));
    if (!mask)
        return STATUS_OK;
    array stored;
    TRY(array_open(state->model.plan.input, &mask->place, &stored));
    stored.extent = like.extent;
    TRY_ALLOC(values = pool_alloc(&scope, all->count, stored.element_size));
    return array_in_memory(&state->inputs->memory, &stored, values, &all->mask);
}

status concat_rewrite_categories(sort_plan *plan, const joined_dataset *dataset, concat_changes *changes) {
    const category_union *all = dataset->categories;
    TRY(concat_add_rewritten(plan, all->path, &all->list, changes));
    if (all->mask.dataset)
        TRY(concat_add_rewritten(plan, all->mask.place.path, &all->mask, changes));
    /* scanpy keeps a colour for each category, in their order. */
    const node *holder = plan_find(plan, &dataset->joined->place)->parent;
    const node *colours =
        node_sibling(holder->parent, tree_format(plan->tree, "uns/%s_colors", holder->name));
    if (!colours || plan_leaves(plan, colours, NULL) || plan->spec.only)
        return STATUS_OK;
    TRY(plan_warn(plan, "%s is omitted, since the categories of %s are now those of all inputs",
                  colours->place.path, holder->place.path));
    return text_list_add(plan->owner, &changes->omitted, colours->place.path);
}
