/* --join of a table that is one compound dataset. Its columns are the members. */
#include <math.h>

#include "align/aligning.h"
#include "hdf5/attribute_edit.h"
#include "hdf5/common_type.h"
#include "hdf5/variable.h"

typedef struct shared_member {
    const datatype *type; /* that holds every file's; NULL if none does */
    size_t files, first_file, first_lacking;
} shared_member;

typedef struct shared_members {
    value_set names;
    shared_member *items;
    size_t files;
    /* Set once all files are known. */
    const datatype *type;
    char *gaps; /* an element */
} shared_members;

static status add_member(const open_file *file, shared_members *all, const char *name, const datatype *type) {
    pool *owner = file->all->owner;
    const uint32_t known = all->names.count;
    uint32_t code;
    TRY(value_set_add(&all->names, text_value(name), &code));
    if (code == known) {
        TRY(POOL_EXTEND(owner, all->items, known));
        all->items[code] = (shared_member){type, .first_file = file->number};
    }
    shared_member *member = &all->items[code];
    member->first_lacking = align_first_lacking(file, member->first_lacking);
    member->files++;
    return member->type ? common_type(member->type, type, &member->type) : STATUS_OK;
}

status members_survey(const open_file *file, shared_entry *entry, const node *table) {
    /* pandas lists a table's columns in pickles. */
    if (!file->all->spec.join || table->type->class != TYPE_COMPOUND || table->is_variable ||
        node_find_attribute(table->parent, "pandas_type"))
        return STATUS_OK;
    if (!entry->members) {
        TRY_ALLOC(entry->members = pool_alloc(file->all->owner, 1, sizeof *entry->members));
        entry->members->names.owner = file->all->owner;
    }
    entry->members->files++;
    for (size_t m = 0; m < table->type->member_count; m++)
        TRY(add_member(file, entry->members, table->type->members[m].name, table->type->members[m].type));
    return STATUS_OK;
}

static status refuse(const alignment *all, const shared_entry *entry, uint32_t code, const char *reason) {
    const shared_member *member = &entry->members->items[code];
    return fail(
        STATUS_BAD_INPUT,
        "--join outer: the member %s of %s needs gaps, since %s has it and %s has not, but %s; --join inner "
        "needs none",
        entry->members->names.items[code].text, entry->path, all->paths->items[member->first_file],
        all->paths->items[member->first_lacking], reason);
}

/* Gives the member's type room for a gap, and stores one. */
static status add_gap(const alignment *all, const shared_entry *entry, uint32_t code, type_member *member,
                      char *gap) {
    const datatype *type = member->type;
    if (type->class == TYPE_STRING)
        return STATUS_OK;
    if (!type->is_number || (type->class == TYPE_ENUM && !type_is_boolean(type)))
        return refuse(all, entry, code, "its type has none");
    member->type = type->class == TYPE_FLOAT ? type : gaps_float_type(&type->number);
    number_store(&member->type->number, NAN, gap);
    return STATUS_OK;
}

status members_settle(alignment *all, shared_entry *entry) {
    SCOPED_POOL(scope);
    shared_members *members = entry->members;
    size_t most = 0, size = 0, count = 0, in_all = 0;
    bool can_join = entry->is_column && !entry->is_left && members->files == entry->files;
    for (uint32_t m = 0; m < members->names.count; m++) {
        const shared_member *member = &members->items[m];
        in_all += member->files == members->files;
        can_join &= member->type || (all->is_inner && member->files < members->files);
        most += member->type ? max_u64(sizeof(double), member->type->size) : 0;
    }
    if (!can_join || in_all == members->names.count || (in_all == 0 && all->is_inner)) {
        entry->members = NULL;
        return STATUS_OK;
    }
    TRY_ALLOC(members->gaps = pool_alloc(all->owner, most, 1));
    type_member *kept = pool_alloc(&scope, members->names.count, sizeof *kept);
    TRY_ALLOC(kept);
    for (uint32_t m = 0; m < members->names.count; m++) {
        const bool has_gaps = members->items[m].files < members->files;
        if (has_gaps && all->is_inner)
            continue;
        kept[count] = (type_member){members->names.items[m].text, .type = members->items[m].type};
        if (has_gaps)
            TRY(add_gap(all, entry, m, &kept[count], members->gaps + size));
        size += kept[count++].type->size;
    }
    TRY(packed_compound_type(kept, count, &members->type));
    all->changes_anything = true;
    return STATUS_OK;
}

const char *members_find_dropped(const shared_entry *entry) {
    const shared_members *members = entry->members;
    for (uint32_t m = 0; members && m < members->names.count; m++)
        if (!type_find_member(members->type, members->names.items[m].text))
            return members->names.items[m].text;
    return NULL;
}

const datatype *members_type(const shared_entry *entry, const char **gaps) {
    *gaps = entry->members->gaps;
    return entry->members->type;
}

typedef struct exactness {
    const type_member *member;
    bool holds;
} exactness;

static status check_value(void *context, uint64_t element, const char *value) {
    (void)element;
    exactness *check = context;
    const long double number = number_load(&check->member->type->number, value + check->member->offset);
    check->holds &= (long double)(double)number == number;
    return STATUS_OK;
}

status members_check_exact(const open_file *file, const shared_entry *entry, const node *table,
                           const array *stored) {
    for (size_t m = 0; file->all->is_outer && m < table->member_count; m++) {
        exactness check = {&table->members[m], true};
        const uint32_t code = value_set_find(&entry->members->names, text_value(check.member->name));
        if (check.member->type->is_integer && check.member->type->number.size == sizeof(int64_t) &&
            entry->members->items[code].files < entry->members->files)
            TRY(variable_scan(stored, check_value, &check));
        if (!check.holds)
            return refuse(file->all, entry, code, "no float holds its integers");
    }
    return STATUS_OK;
}

/* PyTables and HDF5's table interface number the members in attributes. Their default values are optional. */
status members_mend_attributes(const shared_entry *entry, const node *table, hid_t file) {
    const datatype *type = entry->members->type;
    attribute_edit edit = {EDIT_REMOVAL, .output_path = table->place.path};
    for (size_t a = 0; a < table->attribute_count; a++)
        if (name_starts_with(edit.name = table->attributes[a].name, "FIELD_"))
            TRY(attribute_edit_apply(file, &edit));
    for (size_t m = 0; node_find_attribute(table, "FIELD_0_NAME") && m < type->member_count; m++) {
        edit.kind = EDIT_TEXT;
        edit.name = tree_format(table->tree, "FIELD_%zu_NAME", m);
        edit.text = type->members[m].name;
        TRY(attribute_edit_apply(file, &edit));
    }
    return tree_status(table->tree);
}
