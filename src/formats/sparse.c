/* Compressed sparse matrices, as AnnData, 10x Genomics and SciPy's users store them: a group with the
 * datasets data, indices and indptr. The format around the group says what the matrix's two axes run over. */
#include "formats/format.h"

bool sparse_is_matrix(const node *group) {
    return node_child(group, "indptr") && node_child(group, "indices") && node_child(group, "data");
}

int sparse_major_axis(const node *group) {
    return node_says(group, "encoding-type", "csc_matrix") || node_says(group, "h5sparse_format", "csc");
}

static bool is_part(const node *item, const char *names) {
    return name_is_one_of(item->name, names) && sparse_is_matrix(item->parent);
}

static object_role role(node *item) {
    return is_part(item, "shape format") ? ROLE_PRIVATE : ROLE_DATA;
}

static dimension find_dimension(node *item, int axis) {
    if (axis == 0 && is_part(item, "data indices"))
        return dimension_in(item->parent, "entries");
    if (!is_part(item, "indptr"))
        return (dimension){0};
    const int major = sparse_major_axis(item->parent);
    const dimension rows = formats_dimension(item->parent, major);
    /* A format that names only the other axis, as AnnData does in obsm, must not lend it to this one. */
    return rows.name || item->tree->older_rules || !formats_dimension(item->parent, 1 - major).name
               ? rows
               : dimension_in(item->parent, "columns");
}

static dimension positions(node *dataset) {
    return is_part(dataset, "indices")
               ? formats_dimension(dataset->parent, 1 - sparse_major_axis(dataset->parent))
               : (dimension){0};
}

static bool describe_offsets(row_offsets *found) {
    found->elements = dimension_in(found->dataset->parent, "entries");
    return is_part(found->dataset, "indptr");
}

/* AnnData gives the shape in an attribute of the group. */
static status find_stale(stale_query *query) {
    static const char *const names[] = {"shape", "h5sparse_shape"};
    const node *matrix = query->dataset->parent;
    if (!node_is_named(query->dataset, "indptr") || !sparse_is_matrix(matrix) ||
        query->new_length == query->length || query->new_length == UNKNOWN_LENGTH)
        return STATUS_OK;
    const size_t axis = (size_t)(query->axis ^ sparse_major_axis(matrix));
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        const node_attribute *shape = node_find_attribute(matrix, names[i]);
        if (shape && shape->is_integer && shape->count == 2)
            TRY(stale_set_integer(query, matrix, names[i], axis, query->new_length));
    }
    return STATUS_OK;
}

const format_rules sparse_format = {.find_stale = find_stale,
                                    .role = role,
                                    .dimension = find_dimension,
                                    .positions = positions,
                                    .describe_offsets = describe_offsets};
