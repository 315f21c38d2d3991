#include "formats/describing.h"

#include <float.h>
#include <math.h>

#include "formats/netcdf.h"
#include "hdf5/output.h"

static bool is_provenance(const char *name) {
    return name_has_word(name, "history provenance created creation creator modified uuid checksum md5 sha "
                               "file files filename hostname tracking") ||
           name_is_one_of(name, "source date timestamp author user host path software version command "
                                "identifier object_id SnapshotDate");
}

static bool is_about_storage(const char *name) {
    return name_has_word(name, "chunk chunks chunksizes chunking compression complevel deflate zlib filters "
                               "quantize") ||
           name_is_one_of(name, STAMP_ATTRIBUTE " CLASS NAME DIMENSION_LIST REFERENCE_LIST _Netcdf4Dimid "
                                                "_Netcdf4Coordinates _NCProperties least_significant_digit "
                                                "shuffle fletcher32 encoding-version pandas_version "
                                                "AUTO_INDEX EXTDIM FLAVOR");
}

/* The datasets that these list are compared themselves, in any order. */
static bool lists_datasets(const char *name) {
    return name_is_one_of(name, "coordinates column-order colnames");
}

static bool is_about_range_or_order(const char *name) {
    return name_starts_with(name, "actual_") || name_has_word(name, "sorted") ||
           name_is_one_of(name,
                          "min max minimum maximum range data_min data_max data_range value_range freq");
}

static bool decodes(const char *name) {
    static const char *const names[] = {
        /* netCDF and CF */
        "units", "calendar", "scale_factor", "add_offset", "_Unsigned", "_FillValue", "missing_value",
        "valid_min", "valid_max", "valid_range", "flag_values", "flag_masks", "flag_meanings",
        /* NWB, openPMD and MATLAB */
        "unit", "conversion", "offset", "unitSI", "unitDimension", "MATLAB_class",
        /* Gadget, Arepo and SWIFT */
        "to_cgs", "a_scaling", "h_scaling", "length_scaling", "mass_scaling", "velocity_scaling",
        "CGSConversionFactor", "Conversion factor to CGS (not including cosmological corrections)",
        "Conversion factor to physical CGS (including cosmological corrections)"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return false;
}

attribute_use describing_use(node *holder, const char *attribute) {
    if (decodes(attribute) || formats_explains_values(holder, attribute) ||
        (strcmp(attribute, "ordered") == 0 && formats_is_column(holder)) ||
        (node_is_named(holder, "what") && name_is_one_of(attribute, "gain nodata undetect")))
        return USE_DECODES;
    /* xarray notes the resolution at which it held a duration, and reads finer units all the same. */
    if (strcmp(attribute, "dtype") == 0 && name_starts_with(node_text(holder, attribute), "timedelta64"))
        return USE_OF_FILE;
    /* A snapshot's NumFilesPerSnapshot is about all its files. */
    if (name_starts_with(attribute, "NumFiles"))
        return USE_DESCRIBES;
    return is_provenance(attribute) || is_about_storage(attribute) || lists_datasets(attribute) ||
                   is_about_range_or_order(attribute)
               ? USE_OF_FILE
               : USE_DESCRIBES;
}

bool describing_may_count(const char *attribute) {
    return *attribute == 'n' || *attribute == 'N' ||
           name_has_word(attribute,
                         "n num number count counts length len size shape dims rows entries total");
}

bool describing_names_width(const node *table, const char *attribute) {
    const char *type = node_text(table, attribute);
    number_format format;
    return name_ends_with(attribute, "_dtype") && node_find_attribute(table->parent, "pandas_type") &&
           (name_starts_with(type, "bytes") || number_named(type, &format));
}

/* Whether the group is AnnData's or MuData's, or its `raw`. */
static bool holds_tables(const node *group) {
    return node_child(group, "var") && (node_child(group, "obs") || node_is_named(group, "raw"));
}

bool describing_gives_units(const node *dataset) {
    return node_is_dataset(dataset) && dataset->dims == 0 &&
           name_has_word(dataset->name, "unit units calendar");
}

bool describing_are_close(long double a, long double b) {
    const long double gap = fabsl(a - b);
    return a == b || (isnan(a) && isnan(b)) || (gap < 1 && gap <= FLT_EPSILON * fminl(fabsl(a), fabsl(b)));
}

/* NWB tells of its session in the root group and in two others. */
static bool is_remark(node *text) {
    const node *root = node_root(text), *top = node_below(root, text);
    return name_has_word(text->name,
                         "made date timestamp version command comment comments description title notes") ||
           (top && node_find_attribute(root, "nwb_version") &&
            (top == text || name_is_one_of(top->name, "general specifications")));
}

bool describing_is_note(node *dataset) {
    for (const node *above = dataset->parent; above; above = above->parent)
        if (node_is_named(above, "uns") && holds_tables(above->parent))
            return true;
    if (dataset->dims == 0)
        return !describing_gives_units(dataset) &&
               (is_provenance(dataset->name) || (dataset->type->class == TYPE_STRING && is_remark(dataset)));
    return (formats_role(dataset) == ROLE_PRIVATE && !describing_optional_column(dataset)) ||
           node_is_named(dataset, "file_create_date");
}

node_list describing_header(node *root) {
    node_list found = {0};
    node *header = node_child(root, "Header");
    bool is_snapshot = false;
    for (size_t i = 0; header && i < header->attribute_count; i++)
        is_snapshot |= name_ends_with(header->attributes[i].name, "_ThisFile");
    if (is_snapshot) {
        node_list_add(&found, header);
        node_list_add(&found, node_child(root, "Units"));
        node_list_add(&found, node_child(root, "Cosmology"));
    }
    if (node_find_attribute(root, "nwb_version"))
        node_list_add(&found, node_child(root, "timestamps_reference_time"));
    return found;
}

/* openPMD stores a record that is the same for all particles as a group with a value. */
static void add_constants(node *species, node_list *found) {
    const node_list below = node_descendants(species);
    for (size_t i = 0; i < below.count; i++) {
        node *item = below.items[i];
        if (!node_is_group(item) || !node_find_attribute(item, "value") || formats_role(item) == ROLE_PRIVATE)
            continue;
        node_list_add(found, item);
        node_list_add(found, item->parent);
    }
    for (node *above = species->parent; above; above = above->parent)
        if (node_find_attribute(above, "timeUnitSI"))
            node_list_add(found, above);
}

node_list describing_groups(node *dataset) {
    node_list found = {0};
    node *home = formats_dimension(dataset, 0).home;
    for (node *group = dataset->parent; group && group->parent; group = group->parent)
        if (node_same(group, home) || formats_is_column(group) || sparse_is_matrix(group) ||
            node_find_attribute(group, "pandas_type") || node_find_attribute(group, "encoding-type"))
            node_list_add(&found, group);
    if (home && node_find_attribute(node_root(dataset), "openPMD"))
        add_constants(home, &found);
    return found;
}

node_list describing_surroundings(node *dataset) {
    node_list found = {0};
    for (node *group = dataset->parent; group; group = group->parent) {
        node_list_add(&found, group);
        node_list_add(&found, node_child(group, "what")); /* ODIM's packing */
    }
    return found;
}

/* The child of obs, varm or their like that the dataset is or lies in. */
static node *find_entry(node *dataset) {
    for (node *entry = dataset; entry->parent; entry = entry->parent)
        if (name_is_one_of(entry->parent->name, "obs obsm obsp var varm varp") &&
            holds_tables(entry->parent->parent))
            return entry;
    return NULL;
}

node *describing_optional_column(node *dataset) {
    node *entry = find_entry(dataset);
    return entry && !node_says(entry->parent, "_index", entry->name) ? entry : NULL;
}

bool describing_labels(node *dataset, dimension along) {
    if (!node_is_dataset(dataset) || !dimension_same(along, formats_dimension(dataset, 0)) ||
        formats_offsets(dataset).dataset)
        return false;
    if (holds_tables(along.home))
        return name_is_one_of(dataset->name, "obs var raw.var") ||
               (find_entry(dataset) && !describing_optional_column(dataset));
    return dataset->dims == 1 || !dataset->is_number || formats_role(dataset) == ROLE_COORDINATE;
}

static bool says_ordered(const node *holder) {
    const node_attribute *ordered = node_find_attribute(holder, "ordered");
    return ordered && ordered->numbers[0] != 0;
}

category_list describing_categories(node *dataset, node *list) {
    /* pandas says in a pickle which columns are ordered. "I01" is its True. */
    category_list found = {list, .is_ordered = says_ordered(dataset->parent) || says_ordered(list) ||
                                               strstr(node_text(dataset->parent, "info"), "\nI01\n")};
    for (size_t m = 0; m < dataset->member_count; m++) {
        const char *name = dataset->members[m].name;
        if (node_is_named(list, tree_format(list->tree, "%s_categories", name)) ||
            name_ends_with(list->place.path, tree_format(list->tree, "/%s/meta/table", name)))
            found.member = &dataset->members[m];
    }
    return name_ends_with(list->name, "_items") && node_find_attribute(list->parent, "pandas_type")
               ? (category_list){0}
               : found;
}

const char *describing_encoding(const node *dataset, const datatype *type) {
    const bool is_text = type->class == TYPE_STRING;
    if (!node_says(dataset, "encoding-type", is_text ? "array" : "string-array") ||
        is_text == (dataset->type->class == TYPE_STRING))
        return NULL;
    return is_text ? "string-array" : "array";
}

bool describing_goes_without_saying(const node *holder, const char *attribute) {
    return strcmp(attribute, "encoding-type") == 0 &&
           name_is_one_of(node_text(holder, attribute), "array string-array dict raw anndata");
}

bool describing_has_flags(const node *variable) {
    const node_attribute *numbers = node_find_attribute(variable, "flag_values");
    return variable->is_integer && numbers && numbers->is_integer && *node_text(variable, "flag_meanings") &&
           !node_find_attribute(variable, "flag_masks") && !node_find_attribute(variable, "_Unsigned");
}

bool describing_has_narrow_positions(const node *dataset) {
    const node *matrix =
        node_is_named(dataset, "indices") && sparse_is_matrix(dataset->parent) ? dataset->parent : NULL;
    const node_attribute *shape = node_find_attribute(matrix, "shape");
    return shape && shape->is_integer && shape->count == 2 &&
           shape->numbers[1 - sparse_major_axis(matrix)] <= INT32_MAX;
}

naming_rank describing_rank_as_names(node *dataset, dimension along) {
    if (dataset->dims != 1 + netcdf_has_string_axis(dataset) || !describing_labels(dataset, along) ||
        formats_role(dataset) == ROLE_PRIVATE)
        return NAMES_NOTHING;
    if (holds_tables(along.home))
        return dataset == anndata_names(along) || dataset == anndata_names_of_cells(along.home)
                   ? NAMES_BY_FORMAT
                   : NAMES_NOTHING;
    if (node_says(dataset, "CLASS", "DIMENSION_SCALE"))
        return NAMES_BY_FORMAT;
    if (name_ends_with(node_text(dataset, "cf_role"), "_id"))
        return NAMES_AS_ID;
    /* Outside a format's table of labels, what is not declared a coordinate is data, whatever its name. */
    if (dataset->is_float || (!along.home && !netcdf_is_auxiliary(dataset)))
        return NAMES_NOTHING;
    if (name_has_word(dataset->name, "id ids accession") || name_is_one_of(dataset->name, "genes barcodes"))
        return NAMES_AS_ID;
    if (dataset->type->class != TYPE_STRING)
        return NAMES_NOTHING;
    return name_has_word(dataset->name, "name names gene station") ? NAMES_AS_NAME
           : along.home                                            ? NAMES_NOTHING
                                                                   : NAMES_AS_TEXT;
}

bool describing_has_numbered_columns(node *item) {
    return node_is_named(item->parent, "obsm") && holds_tables(item->parent->parent) &&
           (item->dims == 2 || sparse_is_matrix(item));
}

bool describing_numbers_places(node *dataset, dimension along) {
    return dataset && name_is_one_of(dataset->parent->name, "obsmap varmap") &&
           dimension_same(along, formats_positions(dataset));
}
