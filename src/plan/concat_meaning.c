/* What gives a dataset's values their meaning: units, packing, gaps, categories, and the scales of the axes
 * that are not joined. Each is reduced to a digest of its values, whatever type they are stored in. */
#include <math.h>
#include <xxhash.h>

#include "hdf5/attribute.h"
#include "hdf5/scale.h"
#include "plan/concat.h"
#include "plan/neighbours.h"

static const char *const meaningful_attributes[] = {
    /* netCDF and CF */
    "units", "calendar", "scale_factor", "add_offset", "_Unsigned", "_FillValue", "missing_value",
    "valid_min", "valid_max", "valid_range", "flag_values", "flag_masks", "flag_meanings",
    /* NWB, openPMD and MATLAB */
    "unit", "conversion", "offset", "unitSI", "unitDimension", "MATLAB_class",
    /* Gadget, Arepo and SWIFT */
    "to_cgs", "a_scaling", "h_scaling", "length_scaling", "mass_scaling", "velocity_scaling",
    "CGSConversionFactor", "Conversion factor to CGS (not including cosmological corrections)",
    "Conversion factor to physical CGS (including cosmological corrections)"};

static uint64_t digest_number(long double value, uint64_t seed) {
    /* A long double has padding, so it is hashed as two doubles. Adding zero makes both zeros alike. */
    const double high = isnan(value) ? (double)NAN : (double)value + 0.0;
    const double halves[] = {high, isfinite(high) ? (double)(value - high) + 0.0 : 0};
    return XXH3_64bits_withSeed(halves, sizeof halves, seed);
}

static uint64_t digest_text(const char *text, size_t most, uint64_t seed) {
    size_t length = text ? strnlen(text, most) : 0;
    while (length > 0 && text[length - 1] == ' ')
        length--;
    return XXH3_64bits_withSeed(text, length, seed + 1);
}

static uint64_t digest_values(hid_t type, const char *values, size_t count, uint64_t digest) {
    const size_t size = H5Tget_size(type);
    const H5T_class_t class = H5Tget_class(type);
    const bool is_pointer = class == H5T_STRING && H5Tis_variable_str(type) > 0;
    number_format format;
    const bool is_number = !number_describe(type, &format);
    /* The bytes of these are addresses, which differ between equal files. */
    if (!is_pointer && type_is_variable(type))
        return digest + count;
    for (const char *value = values; value < values + count * size; value += size) {
        if (is_number)
            digest = digest_number(number_load(&format, value), digest);
        else if (is_pointer)
            digest = digest_text(*(const char *const *)(const void *)value, SIZE_MAX, digest);
        else if (class == H5T_STRING)
            digest = digest_text(value, size, digest);
        else
            digest = XXH3_64bits_withSeed(value, size, digest);
    }
    return digest;
}

static status add(pool *owner, concat_facts *facts, const char *subject, uint64_t digest) {
    TRY_ALLOC(subject);
    TRY(POOL_EXTEND(owner, facts->items, facts->count));
    facts->items[facts->count++] = (concat_fact){subject, digest};
    return STATUS_OK;
}

static status add_attribute(pool *owner, hid_t object, const char *path, const char *name,
                            concat_facts *facts) {
    SCOPED_ATTRIBUTE(value);
    TRY(attribute_open(object, name, &value));
    if (value.count == 0)
        return STATUS_OK;
    TRY(attribute_load(name, &value));
    return add(owner, facts, pool_format(owner, "the %s attribute of %s", name, path),
               digest_values(value.type, value.values.data, value.count, 0));
}

static status add_attributes(pool *owner, hid_t dataset, const char *path, concat_facts *facts) {
    for (size_t i = 0; i < sizeof meaningful_attributes / sizeof *meaningful_attributes; i++)
        TRY(add_attribute(owner, dataset, path, meaningful_attributes[i], facts));
    return STATUS_OK;
}

static status digest_dataset(hid_t dataset, const char *path, uint64_t *digest) {
    SCOPED_BUFFER(values);
    H5_SCOPED type = H5Dget_type(dataset);
    H5_SCOPED space = H5Dget_space(dataset);
    const hssize_t count = H5Sget_simple_extent_npoints(space);
    H5_READ(count, path);
    *digest = 0;
    if (count == 0)
        return STATUS_OK;
    const size_t bytes = product((uint64_t[]){(uint64_t)count, H5Tget_size(type)}, 0, 2);
    TRY(buffer_reserve(&values, bytes));
    memset(values.data, 0, bytes);
    H5_READ(H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values.data), path);
    *digest = digest_values(type, values.data, (size_t)count, 0);
    H5Dvlen_reclaim(type, space, H5P_DEFAULT, values.data);
    return STATUS_OK;
}

static status add_scales(const sort_plan *plan, const array *data, int axis, concat_facts *facts) {
    pool *owner = plan->owner;
    scale_list scales;
    TRY(array_scales(owner, data, axis, &scales));
    for (size_t i = 0; i < scales.count; i++) {
        const char *name = scales.names[i];
        H5_SCOPED scale = H5Oopen_by_addr(data->dataset, scales.addresses[i]);
        H5_READ(scale, name);
        uint64_t digest;
        TRY(digest_dataset(scale, name, &digest));
        TRY(add(owner, facts,
                pool_format(owner, "the scale %s on axis %d of %s", name, axis, data->place.path), digest));
        TRY(add_attributes(owner, scale, name, facts));
    }
    return STATUS_OK;
}

static status add_list(const sort_plan *plan, const node *list, const char *subject, concat_facts *facts) {
    array data;
    uint64_t digest = 0;
    TRY(array_open(plan->input, &list->place, &data));
    TRY(digest_dataset(data.dataset, list->place.path, &digest));
    return add(plan->owner, facts, subject, digest);
}

/* What the dataset's format keeps about its values, in other datasets and in attributes of its own. */
static status add_labels(const sort_plan *plan, const array *data, node *dataset, concat_facts *facts) {
    pool *owner = plan->owner;
    for (size_t i = 0; i < dataset->attribute_count; i++)
        if (formats_explains_values(dataset, dataset->attributes[i].name))
            TRY(add_attribute(owner, data->dataset, data->place.path, dataset->attributes[i].name, facts));
    const node_list labels = formats_labels(dataset);
    const char *group =
        labels.count > 0 && formats_is_column(dataset->parent) ? dataset->parent->place.path : NULL;
    TRY(tree_status(plan->tree));
    for (size_t i = 0; i < labels.count; i++) {
        const char *subject = group
                                  ? pool_format(owner, "the list of categories of %s", group)
                                  : pool_format(owner, "the list of labels %s", labels.items[i]->place.path);
        TRY(add_list(plan, labels.items[i], subject, facts));
    }
    if (!group)
        return STATUS_OK;
    H5_SCOPED opened = H5Gopen2(plan->input->id, group, H5P_DEFAULT);
    H5_READ(opened, group);
    return add_attribute(owner, opened, group, "ordered", facts);
}

/* AnnData names its variables in a table, where netCDF would have a scale. */
static status add_names(const sort_plan *plan, dimension named, concat_facts *facts) {
    const node *names = anndata_names(named);
    TRY(tree_status(plan->tree));
    return names ? add_list(plan, names, pool_format(plan->owner, "the list of %s", named.name), facts)
                 : STATUS_OK;
}

static status add_member(const sort_plan *plan, const concat_member *member, concat_facts *facts) {
    const array *data = &member->data;
    node *dataset = node_resolved(plan_find(plan, &data->place));
    TRY(add_attributes(plan->owner, data->dataset, data->place.path, facts));
    TRY(dataset ? add_labels(plan, data, dataset, facts) : STATUS_OK);
    for (int axis = 0; axis < data->extent.dims; axis++) {
        if (axis == member->axis)
            continue;
        TRY(add_scales(plan, data, axis, facts));
        TRY(dataset ? add_names(plan, formats_dimension(dataset, axis), facts) : STATUS_OK);
    }
    return dataset ? add_names(plan, formats_positions(dataset), facts) : STATUS_OK;
}

/* A format may give a key gaps or packing that none of the dataset's own attributes names. */
static status add_key_meaning(const sort_plan *plan, const key *chosen, concat_facts *facts) {
    const value_meaning *meaning = &chosen->meaning;
    const char *path = chosen->value.path;
    uint64_t gaps = 0;
    for (size_t g = 0; g < meaning->gap_count; g++)
        gaps += digest_number(meaning->gaps[g], 0);
    if (meaning->has_range)
        gaps += digest_number(meaning->lowest, digest_number(meaning->highest, 1));
    TRY(add(plan->owner, facts, pool_format(plan->owner, "the set of gaps of %s", path), gaps));
    return add(plan->owner, facts, pool_format(plan->owner, "the packing of %s", path),
               digest_number(meaning_unpack(meaning, 0), digest_number(meaning_unpack(meaning, 1), 0)));
}

status concat_facts_read(const sort_plan *plan, const concat_members *members, concat_facts *facts) {
    H5_LOCKED;
    *facts = (concat_facts){0};
    for (size_t m = 0; m < members->count; m++)
        TRY(add_member(plan, &members->items[m], facts));
    for (size_t k = 0; k < plan->key_count; k++)
        TRY(add_key_meaning(plan, &plan->keys[k], facts));
    return STATUS_OK;
}

/* The search begins at the fact's own position, which is where equal files have it. */
static size_t find_unmatched(const concat_facts *list, const concat_facts *other) {
    for (size_t i = 0; i < list->count; i++) {
        bool matched = false;
        for (size_t n = 0; !matched && n < other->count; n++) {
            const concat_fact *candidate = &other->items[(i + n) % other->count];
            matched = candidate->digest == list->items[i].digest &&
                      strcmp(candidate->subject, list->items[i].subject) == 0;
        }
        if (!matched)
            return i;
    }
    return SIZE_MAX;
}

const char *concat_facts_differ(const concat_facts *a, const concat_facts *b) {
    const size_t in_a = find_unmatched(a, b), in_b = find_unmatched(b, a);
    if (in_b <= in_a && in_b != SIZE_MAX)
        return b->items[in_b].subject;
    return in_a != SIZE_MAX ? a->items[in_a].subject : NULL;
}
