/* Compares a file's facts with the model's. */
#include <math.h>

#include "align/value_set.h"
#include "collection/joining.h"
#include "formats/describing.h"
#include "formats/netcdf.h"
#include "hdf5/digest.h"

/* One side of a comparison of values. */
typedef struct compared {
    input view;
    array data;
    bool is_time;
    cf_time time;
    uint64_t digest;
} compared;

static status open_values(pool *scope, const concat_file *file, node *dataset, compared *side) {
    *side = (compared){.view = input_view(file->plan.input, scope)};
    side->view.behind = (text_list){0};
    side->is_time = cf_time_read(dataset, &side->time);
    TRY(array_open(&side->view, &dataset->place, &side->data));
    return array_check_readable(&side->view, &side->data);
}

static status add_to_digest(void *context, uint64_t element, uint64_t digest, long double number) {
    compared *side = context;
    if (side->is_time && isfinite(number)) {
        const instant moment = cf_time_decode(&side->time, number);
        digest = digest_number((int64_t)(moment >> 64), (uint64_t)moment) + side->time.days;
    }
    side->digest += digest_number(element, digest);
    return STATUS_OK;
}

static status keep_number(void *context, uint64_t element, uint64_t digest, long double number) {
    (void)digest;
    ((double *)context)[element] = (double)number;
    return STATUS_OK;
}

static status read_floats(pool *owner, const compared *side, double **numbers) {
    TRY_ALLOC(*numbers = pool_alloc(owner, box_volume(&side->data.extent) + 1, sizeof **numbers));
    return digest_each(&side->data, keep_number, *numbers);
}

/* Whether two of them differ by no more than rounding. */
static status are_crowded(const double *numbers, uint64_t count, bool *crowded) {
    SCOPED_POOL(scope);
    value_set exact = {.owner = &scope}, rounded = {.owner = &scope};
    for (uint64_t i = 0; i < count; i++) {
        uint32_t code;
        TRY(value_set_add(&exact, (set_value){.number = numbers[i]}, &code));
        TRY(value_set_add(&rounded, (set_value){.number = (float)numbers[i]}, &code));
    }
    *crowded |= rounded.count < exact.count;
    return STATUS_OK;
}

/* Floats may differ by their rounding, unless that could take one label for another. */
static status compare_rounded(const node *found, const compared *ours, const compared *theirs, bool *same) {
    SCOPED_POOL(scope);
    const uint64_t count = box_volume(&ours->data.extent);
    double *first, *second;
    bool differ = false, crowded = false;
    TRY(read_floats(&scope, ours, &first));
    TRY(read_floats(&scope, theirs, &second));
    for (uint64_t i = 0; i < count; i++) {
        *same &= describing_are_close(first[i], second[i]);
        differ |= islessgreater(first[i], second[i]);
    }
    if (*same && differ && found->dims == 1) {
        TRY(are_crowded(first, count, &crowded));
        TRY(are_crowded(second, count, &crowded));
    }
    *same &= !crowded;
    return STATUS_OK;
}

static status compare_slowly(compared *ours, compared *theirs, bool *same) {
    TRY(digest_each(&ours->data, add_to_digest, ours));
    TRY(digest_each(&theirs->data, add_to_digest, theirs));
    *same = ours->digest == theirs->digest;
    return STATUS_OK;
}

static status compare_values(const joining *state, const concat_file *file, concat_fact *expected,
                             const concat_fact *found, bool *same) {
    SCOPED_POOL(scope);
    node *a = expected->holder, *b = found->holder;
    compared ours, theirs;
    *same = a->dims == b->dims && node_fits(a, b, a->dims);
    if (!*same)
        return STATUS_OK;
    TRY(joined_blame(concat_path(&state->model), open_values(&scope, &state->model, a, &ours)));
    TRY(open_values(&scope, file, b, &theirs));
    if (ours.is_time == theirs.is_time &&
        (!ours.is_time || (ours.time.epoch == theirs.time.epoch && ours.time.step == theirs.time.step))) {
        uint64_t digest;
        if (!expected->has_digest)
            TRY(joined_blame(concat_path(&state->model), digest_stored(&ours.data, &expected->digest)));
        expected->has_digest = true;
        TRY(digest_stored(&theirs.data, &digest));
        if (digest == expected->digest)
            return STATUS_OK;
    }
    return expected->kind == FACT_DESCRIBES && a->is_float && b->is_float && !ours.is_time && !theirs.is_time
               ? compare_rounded(b, &ours, &theirs, same)
               : compare_slowly(&ours, &theirs, same);
}

/* Whether it is the file's length, or that of the member which holds the attribute. */
static bool is_own_length(const concat_file *file, const node *holder, long double number) {
    const concat_member *member = concat_find_member(&file->members, holder->place.path, 0);
    return number == (long double)file->length ||
           (member && number == (long double)member->data.extent.count[member->axis]);
}

/* Such as a table's count of rows, or a sparse matrix's shape. */
static bool counts_alike(const joining *state, const concat_file *file, const concat_fact *expected,
                         const concat_fact *found) {
    const node_attribute *a = node_find_attribute(expected->holder, expected->attribute),
                         *b = node_find_attribute(found->holder, found->attribute);
    bool alike = a && b && a->is_number && b->is_number && a->count == b->count && a->count <= NUMBERS_KEPT &&
                 !expected->of_file && expected->kind != FACT_DECODES && describing_may_count(a->name);
    for (size_t i = 0; alike && i < a->count; i++)
        alike = a->numbers[i] == b->numbers[i] ||
                (is_own_length(&state->model, expected->holder, a->numbers[i]) &&
                 is_own_length(file, found->holder, b->numbers[i]));
    return alike;
}

static bool can_unite(const concat_fact *expected, const concat_fact *found) {
    if (!expected || !found)
        return false;
    const category_list ours = describing_categories(expected->member, expected->holder),
                        theirs = describing_categories(found->member, found->holder);
    return ours.list && theirs.list && ours.is_ordered == theirs.is_ordered;
}

/* How a view would reconcile a member's fact, or 0. */
static unsigned classify(const concat_fact *fact, const concat_fact *expected, const concat_fact *found) {
    if (!fact->attribute)
        return can_unite(expected, found) ? DIFFERS_IN_CATEGORIES : 0;
    if (expected && found && describing_names_width(expected->holder, fact->attribute) &&
        describing_names_width(found->holder, fact->attribute))
        return DIFFERS_IN_TYPE;
    if (fact->holder != fact->member || !fact->member->is_number)
        return 0;
    if (name_is_one_of(fact->attribute, "flag_values flag_meanings"))
        return expected && found && describing_has_flags(expected->holder) &&
                       describing_has_flags(found->holder)
                   ? DIFFERS_IN_CATEGORIES
                   : 0;
    cf_time ours, theirs;
    const char *unit = expected && found ? concat_read_time(expected->holder, &ours) : NULL;
    if (unit && concat_read_time(found->holder, &theirs) && ours.days == theirs.days) {
        if (strcmp(fact->attribute, unit) == 0)
            return DIFFERS_IN_TIME;
        if (strcmp(fact->attribute, "calendar") == 0 && cf_calendars_agree(&ours, &theirs, ours.epoch))
            return DIFFERS_IN_TIME | DIFFERS_IN_CALENDAR;
    }
    return name_is_one_of(fact->attribute,
                          "scale_factor add_offset _Unsigned _FillValue missing_value valid_min "
                          "valid_max valid_range")
               ? DIFFERS_IN_PACKING
               : 0;
}

static bool reconciles(const joining *state, const concat_fact *fact, const concat_fact *expected,
                       const concat_fact *found) {
    const unsigned kind = fact->kind == FACT_DECODES ? classify(fact, expected, found) : 0;
    if (!kind || (state->spec.raw && kind & (DIFFERS_IN_PACKING | DIFFERS_IN_TIME)))
        return false;
    for (size_t m = 0; m < state->model.members.count; m++) {
        const node *member = concat_node(&state->model, &state->model.members.items[m]);
        if (member && strcmp(member->place.path, fact->member->place.path) == 0) {
            state->inputs->datasets[m].in_this_file |= kind;
            return !state->model.members.items[m].level;
        }
    }
    return false;
}

/* Either fact is NULL if only the other file has it. */
static status settle(joining *state, concat_file *file, concat_fact *expected, const concat_fact *found) {
    const concat_fact *fact = expected ? expected : found;
    bool same = false;
    if (!fact || (!file->plan.key_count && !fact->of_file))
        return STATUS_OK;
    if (expected && found && !fact->attribute)
        TRY(compare_values(state, file, expected, found, &same));
    else if (expected && found)
        same = expected->digest == found->digest || counts_alike(state, file, expected, found);
    else if (fact->attribute)
        same = describing_goes_without_saying(fact->holder, fact->attribute);
    if (same || reconciles(state, fact, expected, found))
        return STATUS_OK;
    if (fact->kind != FACT_OPTIONAL)
        return concat_refuse_fact(state, file, fact);
    const char *path = describing_optional_column(fact->holder)->place.path;
    TRY(text_list_add_once(state->owner, &state->inputs->omitted, path));
    return text_list_add_once(state->owner, &state->inputs->differing, path);
}

static bool say_the_same(const node_attribute *a, const node_attribute *b) {
    bool same = b && a->count == b->count && strcmp(a->text ? a->text : "", b->text ? b->text : "") == 0;
    for (size_t i = 0; same && a->is_number && i < min_u64(a->count, NUMBERS_KEPT); i++)
        same = a->numbers[i] == b->numbers[i] || (isnan(a->numbers[i]) && isnan(b->numbers[i]));
    return same;
}

/* Such as an ensemble member's label. Readers need the conventions, whatever their version. */
static status note_own_attributes(joining *state, const concat_file *file) {
    node *ours = tree_find(state->model.plan.tree, "/"), *theirs = tree_find(file->plan.tree, "/");
    for (size_t i = 0; ours && netcdf_wrote(ours) && !state->spec.older && i < ours->attribute_count; i++) {
        const node_attribute *own = &ours->attributes[i];
        if (describing_use(ours, own->name) == USE_DESCRIBES && *own->name != '_' &&
            !name_is_one_of(own->name, "Conventions featureType") &&
            !say_the_same(own, node_find_attribute(theirs, own->name)))
            TRY(text_list_add_once(state->owner, &state->inputs->own_attributes, own->name));
    }
    return STATUS_OK;
}

status concat_compare(joining *state, concat_file *file) {
    const concat_file *model = &state->model;
    TRY(note_own_attributes(state, file));
    for (size_t m = 0, f = 0; m < model->fact_count || f < file->fact_count;) {
        const int order = m == model->fact_count  ? 1
                          : f == file->fact_count ? -1
                                                  : concat_order_facts(&model->facts[m], &file->facts[f]);
        concat_fact *expected = order <= 0 ? &model->facts[m++] : NULL;
        TRY(settle(state, file, expected, order >= 0 ? &file->facts[f++] : NULL));
    }
    return STATUS_OK;
}
