/* A gap is the dataset's own gap value, NaN, or an empty string. Integers that have no gap value become
 * floats, as in xarray and pandas. */
#include <math.h>

#include "align/aligning.h"
#include "formats/netcdf.h"
#include "hdf5/digest.h"

static status refuse(const open_file *file, const shared_entry *entry, const char *reason) {
    size_t first = entry->first_file, second = entry->first_lacking;
    for (int d = 0; entry->fate != ENTRY_FILLED && d < entry->dims; d++)
        if (entry->axes[d] && entry->axes[d]->has_gaps) {
            first = entry->axes[d]->lists[0]->first_file;
            second = entry->axes[d]->lists[1]->first_file;
        }
    const char *const *paths = file->all->paths->items;
    if (entry->becomes_float)
        return fail(STATUS_BAD_INPUT, "%s has floats in some files and nullable integers in others, but %s",
                    entry->path, reason);
    return fail(
        STATUS_BAD_INPUT,
        "--join outer: %s needs gaps, since %s and %s have different labels or columns, but %s; --join "
        "inner needs none",
        entry->path, paths[first], paths[second], reason);
}

static status set_element(const open_file *file, const number_format *format, long double value,
                          gap_form *chosen) {
    char *element = pool_alloc(file->all->owner, 1, format->size);
    TRY_ALLOC(chosen->element = element);
    number_store(format, value, element);
    return STATUS_OK;
}

const datatype *gaps_float_type(const number_format *integer) {
    return standard_type(integer->size <= sizeof(int16_t) ? "float32" : "float64");
}

status gaps_choose(const open_file *file, const shared_entry *entry, node *dataset, const array *layout,
                   gap_form *chosen) {
    const number_format format = layout->type->number;
    *chosen = (gap_form){0};
    if (dataset->type->class == TYPE_STRING || dataset->type->class == TYPE_SEQUENCE ||
        formats_mask(dataset) || formats_role(dataset) == ROLE_PRIVATE)
        return STATUS_OK;
    if (!layout->type->is_number || (dataset->type->class == TYPE_ENUM && !type_is_boolean(dataset->type)))
        return refuse(file, entry, "its type has none");
    if (formats_mask(node_sibling(dataset, "values")) == dataset)
        return set_element(file, &format, true, chosen);
    text_list warnings = {0};
    value_query query = {.path = dataset->place.path,
                         .dataset = dataset,
                         .data = layout,
                         .stored = format,
                         .read = format,
                         .warnings = &warnings};
    TRY(formats_read_values(&query));
    const value_meaning *meaning = &query.meaning;
    const bool is_listed = meaning->gap_count > meaning->implied_gaps;
    if (format.kind == NUMBER_FLOAT)
        return set_element(file, &format, is_listed ? meaning->gaps[0] : NAN, chosen);
    /* xarray knows only the gaps that an attribute lists. */
    chosen->needs_attribute = meaning->gap_count > 0 && !is_listed && netcdf_wrote(dataset);
    if (meaning->gap_count > 0)
        return set_element(file, &query.read, meaning->gaps[0], chosen);
    if (query.read.kind != format.kind)
        return refuse(file, entry, "it is _Unsigned, and has no _FillValue");
    chosen->type = gaps_float_type(&format);
    return set_element(file, &chosen->type->number, NAN, chosen);
}

static status check_number(void *context, uint64_t element, uint64_t digest, long double number) {
    (void)element, (void)digest;
    *(bool *)context &= (long double)(double)number == number;
    return STATUS_OK;
}

status gaps_check_exact(const open_file *file, const shared_entry *entry, const array *stored) {
    bool is_exact = stored || merge_fits_double(entry);
    if (stored && stored->element_size == sizeof(int64_t))
        TRY(digest_each(stored, check_number, &is_exact));
    return is_exact ? STATUS_OK : refuse(file, entry, "it has no gap value, and no float holds its integers");
}
