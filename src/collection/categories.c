/* A categorical column whose categories differ between the files gets their union, in order of first
 * appearance. Ordered ones must agree. They are a list beside the codes, as in AnnData and
 * pandas, or CF's flag_meanings. */
#include "align/value_set.h"
#include "collection/joining.h"
#include "formats/describing.h"
#include "hdf5/attribute.h"
#include "hdf5/common_type.h"

enum { WIDEST_FLAG_RANGE = 1 << 16, UNDECLARED = INT32_MIN };

typedef struct category_union {
    category_list model; /* without a list for flags */
    value_set values;
    const datatype *type;       /* that holds them; NULL while there are none */
    struct code_table **tables; /* of the files that have been read; the first is the model's */
    size_t table_count;
    value_set numbers; /* of flags, in the order of their meanings */

    /* Once the union is complete. */
    size_t offset; /* of the code in an element of the joined array */
    number_format format;
    array list, mask;
} category_union;

/* One file's codes from `first` on, and what they become. */
typedef struct code_table {
    int64_t first;
    uint64_t count;
    int32_t *codes;
} code_table;

static bool is_declared(const code_table *table, ordinal row) {
    return row >= 0 && row < table->count && table->codes[row] != UNDECLARED;
}

static status refuse(const joining *state, const concat_file *file, const node *holder, const char *reason) {
    return fail(STATUS_BAD_INPUT, "--concat: the categories of %s differ between %s and %s, and %s",
                holder->place.path, concat_path(&state->model), concat_path(file), reason);
}

static status read_list(const joining *state, const concat_file *file, category_union *all,
                        code_table *table) {
    array list;
    TRY(array_open_path(file->plan.input, all->model.list->place.path, &list));
    table->count = box_volume(&list.extent);
    TRY_ALLOC(table->codes = pool_alloc(state->owner, table->count + 1, sizeof *table->codes));
    if (table->count == 0) /* the type of an empty list says nothing */
        return STATUS_OK;
    const type_member whole = {.type = list.type},
                      *named = all->model.list->member_count ? type_find_member(list.type, "values") : NULL,
                      *values = named ? named : &whole;
    TRY(common_type(all->type ? all->type : values->type, values->type, &all->type));
    if (list.extent.dims != 1 || !all->type || !type_has_values(values->type))
        return refuse(state, file, all->model.list, "are of different types");
    const uint32_t known = all->values.count;
    TRY(value_set_read_member(&all->values, &list, values, (uint32_t *)table->codes));
    for (uint64_t i = 0; all->model.is_ordered && known > 0 && i < table->count; i++)
        if (table->count != known || table->codes[i] != (int32_t)i || all->values.count != known)
            return refuse(state, file, all->model.list,
                          "they are ordered; give each input the whole list, with cat.set_categories");
    return STATUS_OK;
}

/* A new meaning keeps its own number if that is free, and else takes the next one that is. */
static status add_flag(const stored_form *form, category_union *all, set_value meaning, long double *number) {
    uint32_t code;
    TRY(value_set_add(&all->values, meaning, &code));
    if (code < all->numbers.count) {
        *number = all->numbers.items[code].number;
        return STATUS_OK;
    }
    for (const long double own = *number;
         value_set_find(&all->numbers, (set_value){.number = *number}) != NOWHERE ||
         (*number != own && *number - own < WIDEST_FLAG_RANGE && concat_is_gap(form, *number));)
        ++*number;
    return value_set_add(&all->numbers, (set_value){.number = *number}, &code);
}

static status read_flags(const joining *state, const concat_file *file, const node *variable,
                         const stored_form *form, category_union *all, code_table *table) {
    SCOPED_POOL(scope);
    SCOPED_ATTRIBUTE(stored);
    H5_SCOPED object = h5_open(file->plan.input->id, variable->place.path);
    TRY(attribute_open(object, "flag_values", &stored));
    int64_t *numbers = pool_alloc(&scope, stored.count + 1, sizeof *numbers), last = INT64_MIN;
    TRY_ALLOC(numbers);
    H5_READ(H5Aread(stored.id, H5T_NATIVE_INT64, numbers), variable->place.path);
    table->first = INT64_MAX;
    for (size_t i = 0; i < stored.count; i++) {
        table->first = numbers[i] < table->first ? numbers[i] : table->first;
        last = numbers[i] > last ? numbers[i] : last;
    }
    if (table->first <= UNDECLARED || last > INT32_MAX - WIDEST_FLAG_RANGE ||
        last - table->first >= WIDEST_FLAG_RANGE)
        return refuse(state, file, variable, "their numbers are too far apart to be joined");
    table->count = (uint64_t)(last - table->first) + 1;
    TRY_ALLOC(table->codes = pool_alloc(state->owner, table->count, sizeof *table->codes));
    for (uint64_t i = 0; i < table->count; i++)
        table->codes[i] = UNDECLARED;
    const char *words = node_text(variable, "flag_meanings");
    size_t count = 0;
    for (size_t length; *(words += strspn(words, " ")) && count < stored.count; words += length, count++) {
        long double number = numbers[count];
        TRY(add_flag(form, all, (set_value){words, length = strcspn(words, " "), 0}, &number));
        if (!number_fit(&form->format, &number) ||
            (number != numbers[count] && (form == form->dataset->own || concat_is_gap(form, number))))
            return refuse(state, file, variable, "it has no free number for each");
        table->codes[numbers[count] - table->first] = (int32_t)number;
    }
    return count == stored.count && !*words
               ? STATUS_OK
               : refuse(state, file, variable, "it has no one word for each of its flag_values");
}

static status read_categories(joining *state, joined_dataset *dataset, const concat_file *file,
                              const node *member, stored_form *form) {
    TRY_ALLOC(form->codes = pool_alloc(state->owner, dataset->category_count, sizeof *form->codes));
    for (size_t c = 0; c < dataset->category_count; c++) {
        category_union *all = &dataset->categories[c];
        TRY(pool_extend(state->owner, (void *)&all->tables, all->table_count, sizeof(code_table *)));
        all->tables[all->table_count++] = &form->codes[c];
        TRY(all->model.list ? read_list(state, file, all, &form->codes[c])
                            : read_flags(state, file, member, form, all, &form->codes[c]));
    }
    return STATUS_OK;
}

static status add_union(joining *state, joined_dataset *dataset, category_list model) {
    TRY(POOL_EXTEND(state->owner, dataset->categories, dataset->category_count));
    dataset->categories[dataset->category_count++] =
        (category_union){model, .values.owner = state->owner, .numbers.owner = state->owner};
    return STATUS_OK;
}

status concat_add_categories(joining *state, joined_dataset *dataset, const concat_file *file, node *member,
                             stored_form *form) {
    node *own = concat_node(&state->model, dataset->member);
    if (own->is_variable)
        return refuse(state, file, own, "its records also hold variable-length data");
    if (dataset->category_count == 0) {
        const node_list lists = formats_labels(own);
        for (size_t i = 0; i < lists.count; i++) {
            const category_list found = describing_categories(own, lists.items[i]);
            TRY(found.list ? add_union(state, dataset, found) : STATUS_OK);
        }
        TRY(describing_has_flags(own) ? add_union(state, dataset, (category_list){0}) : STATUS_OK);
        TRY(read_categories(state, dataset, &state->model, own, dataset->own));
        dataset->own->codes = NULL; /* they come first, and so stay as they are */
    }
    return read_categories(state, dataset, file, member, form);
}

static void recode_model_too(const joining *state, const joined_dataset *dataset) {
    for (size_t i = 0; i < state->inputs->paths.count; i++)
        if (!concat_form(dataset, i)->codes)
            concat_form(dataset, i)->codes = dataset->categories->tables[0];
}

/* The numbers that a file's data holds, though its flag_values do not list them. */
typedef struct stray_scan {
    const category_union *all;
    value_set found;
    status outcome;
} stray_scan;

static void note_stray(void *context, const stored_form *form, long double value) {
    stray_scan *scan = context;
    const code_table *table =
        form->codes ? &form->codes[scan->all - form->dataset->categories] : scan->all->tables[0];
    uint32_t code;
    if (scan->outcome == STATUS_OK && !is_declared(table, (ordinal)value - table->first))
        scan->outcome = value_set_add(&scan->found, (set_value){.number = value}, &code);
}

/* A stray number must not gain a meaning, so a meaning that has it takes the next free one. */
static status avoid_strays(joining *state, const joined_dataset *dataset, category_union *all) {
    SCOPED_POOL(scope);
    stray_scan scan = {all, .found.owner = &scope};
    bool has_gaps;
    if (dataset->differences != DIFFERS_IN_CATEGORIES)
        return concat_refuse_form(state, dataset, "and its flags differ too");
    TRY(concat_scan_numbers(state, dataset, note_stray, &scan, &has_gaps));
    TRY(scan.outcome);
    for (set_value *flag = all->numbers.items; flag < all->numbers.items + all->numbers.count; flag++) {
        set_value next = *flag;
        uint32_t code;
        if (value_set_find(&scan.found, next) == NOWHERE)
            continue;
        while (value_set_find(&scan.found, next) != NOWHERE ||
               value_set_find(&all->numbers, next) != NOWHERE || concat_is_gap(dataset->own, next.number)) {
            next.number++;
            if (next.number > INT32_MAX || next.number - flag->number >= WIDEST_FLAG_RANGE ||
                !number_fit(&dataset->own->format, &next.number))
                return concat_refuse_form(state, dataset, "and it has no free number for each of its flags");
        }
        TRY(value_set_add(&scan.found, next, &code));
        for (size_t t = 0; t < all->table_count; t++)
            for (uint64_t i = 0; i < all->tables[t]->count; i++)
                if (all->tables[t]->codes[i] == flag->number)
                    all->tables[t]->codes[i] = (int32_t)next.number;
        *flag = next;
        recode_model_too(state, dataset);
    }
    return STATUS_OK;
}

status concat_settle_flags(joining *state, joined_dataset *dataset) {
    for (size_t c = 0; c < dataset->category_count; c++) {
        category_union *all = &dataset->categories[c];
        TRY(all->model.list ? STATUS_OK : avoid_strays(state, dataset, all));
    }
    return STATUS_OK;
}

status concat_widen_codes(const joined_dataset *dataset, const datatype **type) {
    for (size_t c = 0; *type && c < dataset->category_count; c++) {
        const category_union *all = &dataset->categories[c];
        const type_member *member = all->model.member;
        if (all->model.list)
            TRY(type_widened(*type, member ? member->name : NULL, codes_type(all->values.count), type));
    }
    return STATUS_OK;
}

void concat_recode(const void *context, void *values, size_t count) {
    const stored_form *form = context;
    const joined_dataset *dataset = form->dataset;
    const size_t size = dataset->joined->element_size;
    for (size_t c = 0; c < dataset->category_count; c++) {
        const category_union *all = &dataset->categories[c];
        const code_table *table = &form->codes[c];
        for (size_t i = 0; i < count; i++) {
            char *code = (char *)values + i * size + all->offset;
            const ordinal row = number_ordinal(&all->format, code) - table->first;
            if (is_declared(table, row))
                number_store(&all->format, table->codes[row], code);
        }
    }
}

/* The complete union. */

static status locate_code(const joining *state, const joined_dataset *dataset, category_union *all) {
    const datatype *whole = dataset->joined->type;
    const type_member *member = all->model.member ? type_find_member(whole, all->model.member->name) : NULL;
    const datatype *type = member ? member->type : whole,
                   *code = type->class == TYPE_ARRAY ? type->item : type;
    all->offset = member ? member->offset : 0;
    all->format = code->number;
    if (!code->is_number || code->class == TYPE_FLOAT || code->size != type->size)
        return concat_refuse_form(state, dataset, "and its codes are no integers");
    return STATUS_OK;
}

static status hold_flags(joining *state, joined_dataset *dataset, const category_union *all) {
    shown_values *shown = &dataset->shown;
    size_t length = 0;
    for (uint32_t i = 0; i < all->values.count; i++)
        length += all->values.items[i].length + 1;
    char *numbers = pool_alloc(state->owner, all->numbers.count, all->format.size);
    char *words = pool_alloc(state->owner, length + 1, 1);
    TRY_ALLOC(shown->flag_values = numbers);
    TRY_ALLOC(shown->flag_meanings = words);
    shown->flag_count = all->numbers.count;
    for (uint32_t i = 0; i < all->numbers.count; i++) {
        number_store(&all->format, all->numbers.items[i].number, numbers + i * all->format.size);
        words = stpcpy(stpcpy(words, i ? " " : ""), all->values.items[i].text);
    }
    return STATUS_OK;
}

static status hold_list(joining *state, category_union *all) {
    SCOPED_POOL(scope);
    input *whole = state->model.plan.input;
    const uint32_t count = all->values.count;
    array like = {.place = all->model.list->place,
                  .type = all->type ? all->type : standard_type("text"),
                  .extent = {1, {0}, {count}}};
    /* pandas keeps a table's categories in a table of their own, which numbers them. */
    type_member columns[] = {{"index", .type = standard_type("int64")}, {"values", .type = like.type}};
    if (all->model.list->member_count)
        TRY(packed_compound_type(columns, 2, &like.type));
    const size_t size = like.type->size, offset = columns[1].offset;
    char *values = pool_alloc(&scope, count + 1, size);
    TRY_ALLOC(values);
    for (int64_t i = 0; i < count; i++) {
        memcpy(values + (size_t)i * size, &i, offset);
        value_store(columns[1].type, all->values.items[i], values + (size_t)i * size + offset);
    }
    TRY(array_in_memory(&state->inputs->memory, &like, values, &all->list));
    TRY(POOL_EXTEND(state->owner, whole->categories, whole->category_count));
    whole->categories[whole->category_count++] = all->list;
    const node *mask = formats_mask(all->model.list);
    if (!mask)
        return STATUS_OK;
    array stored;
    TRY(array_open(whole, &mask->place, &stored));
    stored.extent = like.extent;
    TRY_ALLOC(values = pool_alloc(&scope, count + 1, stored.element_size));
    return array_in_memory(&state->inputs->memory, &stored, values, &all->mask);
}

status concat_hold_categories(joining *state, joined_dataset *dataset) {
    for (size_t c = 0; c < dataset->category_count; c++) {
        category_union *all = &dataset->categories[c];
        TRY(locate_code(state, dataset, all));
        TRY(all->model.list ? hold_list(state, all) : hold_flags(state, dataset, all));
    }
    return STATUS_OK;
}

/* scanpy keeps a colour for each category, in their order. */
static status omit_colours(sort_plan *plan, const joined_dataset *dataset, const category_union *all,
                           concat_changes *changes) {
    node *codes = plan_find(plan, &dataset->joined->place);
    const node *holder = formats_is_column(codes->parent) ? codes->parent : codes;
    const char *name = all->model.member ? all->model.member->name : holder->name;
    const node *colours = node_sibling(all->model.member ? holder : holder->parent,
                                       tree_format(plan->tree, "uns/%s_colors", name));
    if (!colours || plan_leaves(plan, colours, NULL) || plan->spec.only)
        return STATUS_OK;
    TRY(plan_warn(plan, "%s is omitted, since the categories of %s are now those of all inputs",
                  colours->place.path, holder->place.path));
    return text_list_add(plan->owner, &changes->omitted, colours->place.path);
}

status concat_rewrite_categories(sort_plan *plan, const joined_dataset *dataset, concat_changes *changes) {
    for (size_t c = 0; c < dataset->category_count; c++) {
        const category_union *all = &dataset->categories[c];
        if (!all->model.list)
            continue;
        TRY(concat_add_rewritten(plan, all->list.place.path, &all->list, changes));
        if (all->mask.dataset)
            TRY(concat_add_rewritten(plan, all->mask.place.path, &all->mask, changes));
        TRY(omit_colours(plan, dataset, all, changes));
    }
    return STATUS_OK;
}
