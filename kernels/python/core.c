/* rowsort._core: the library's operations on Python arrays. The Python modules beside it have checked the
 * arrays and made them dense, so it trusts their layout. _core.pyi describes the arguments. */
#include "rows.h"

/* Up to here, float32 holds every rank, including the halves that ties give. */
#define LONGEST_ROW_FOR_FLOAT32 ((size_t)1 << 23)
/* No more fit in memory, whatever their type. */
#define MOST_OUTPUT_ELEMENTS ((size_t)1 << 56)

static bool read_k(array_rows *rows, PyObject *number, array_layout *output) {
    rowsort_job *job = &rows->job;
    const size_t most = job->offsets == NULL ? job->row_length : MOST_OUTPUT_ELEMENTS / (job->row_count + 1);
    int overflow;
    const long long k = PyLong_AsLongLongAndOverflow(number, &overflow); /* -1 on overflow */
    if (k < 0 || (size_t)k > most) {
        PyErr_Format(PyExc_ValueError, "k is %S; for these rows it must be from 0 to %zu", number, most);
        return false;
    }
    job->operation = ROWSORT_TOP_K;
    job->k = (size_t)k;
    resize_rows(rows, job->k, output);
    if (rows->layout.axis_count == 0 && k == 1)
        output->axis_count = 0;
    return true;
}

/* Runs the job, and returns its outputs. They may be NULL already, after a failure. */
static PyObject *finish(array_rows *rows, PyObject *outputs) {
    if (outputs != NULL && !run_job(rows))
        Py_CLEAR(outputs);
    return outputs;
}

/* Consumes the output, which may be NULL after a failure. */
static bool set_output(PyObject *outputs, Py_ssize_t place, PyObject *output) {
    return output != NULL && PyTuple_SetItem(outputs, place, output) == 0;
}

/* Returns the key's output, or None if it has no layout (NULL). */
static PyObject *add_key(array_rows *rows, rowsort_key *key, PyObject *array, const array_layout *layout) {
    PyObject *dtype = read_key(rows, array, key);
    if (dtype == NULL)
        return NULL;
    rows->job.key_count++;
    PyObject *output = layout != NULL ? allocate(rows, layout, dtype, &key->output) : Py_NewRef(Py_None);
    Py_DECREF(dtype);
    return output;
}

/* Returns the field's output. The library takes no field of 0 bytes, so that is left out of the job. */
static PyObject *add_field(array_rows *rows, rowsort_field *fields, PyObject *array) {
    rowsort_field *field = &fields[rows->job.field_count];
    array_layout layout;
    PyObject *dtype = read_field(rows, array, field, &layout);
    if (dtype == NULL)
        return NULL;
    rows->job.field_count += field->element_size != 0;
    PyObject *output = allocate(rows, &layout, dtype, &field->output);
    Py_DECREF(dtype);
    return output;
}

static PyObject *add_indices(array_rows *rows, PyObject *type, const array_layout *layout) {
    rowsort_job *job = &rows->job;
    if (type == Py_None)
        return Py_NewRef(Py_None);
    job->index_type = (rowsort_type)PyLong_AsLong(type);
    if (job->index_type == ROWSORT_INT32 && rows->longest > (size_t)INT32_MAX + 1)
        return PyErr_Format(PyExc_ValueError, "index_dtype int32 cannot count %zu elements", rows->longest);
    return allocate_of_type(rows, layout, job->index_type, &job->indices);
}

static PyObject *order(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *tuple, *k, *descending, *nan_is_largest, *wants_values, *index_type;
    array_rows rows;
    array_layout first_k;
    if (!PyArg_UnpackTuple(arguments, "order", 6, 6, &tuple, &k, &descending, &nan_is_largest, &wants_values,
                           &index_type) ||
        !read_rows(tuple, &rows) || (k != Py_None && !read_k(&rows, k, &first_k)))
        return NULL;
    const array_layout *layout = k != Py_None ? &first_k : &rows.layout;
    rowsort_key key;
    rows.job.keys = &key;
    PyObject *outputs = PyTuple_New(2);
    if (outputs == NULL ||
        !set_output(outputs, 0, add_key(&rows, &key, rows.x, wants_values == Py_True ? layout : NULL)) ||
        !set_output(outputs, 1, add_indices(&rows, index_type, layout)))
        Py_CLEAR(outputs);
    key.descending = descending == Py_True;
    key.nan_is_largest = nan_is_largest == Py_True;
    return finish(&rows, outputs);
}

static PyObject *sort_by(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *tuple, *columns, *directions;
    array_rows rows;
    if (!PyArg_UnpackTuple(arguments, "sort_by", 3, 3, &tuple, &columns, &directions) ||
        !read_rows(tuple, &rows))
        return NULL;
    const Py_ssize_t column_count = PyList_Size(columns), key_count = PyTuple_Size(directions);
    if (key_count > ROWSORT_MAX_KEYS)
        return PyErr_Format(PyExc_ValueError, "there are %zd keys; the limit is %d", key_count,
                            ROWSORT_MAX_KEYS);
    rowsort_key keys[ROWSORT_MAX_KEYS];
    rowsort_field *fields = PyMem_Calloc((size_t)(column_count - key_count), sizeof *fields);
    if (fields == NULL)
        return PyErr_NoMemory();
    rows.job.keys = keys;
    rows.job.fields = fields;
    PyObject *outputs = PyTuple_New(column_count);
    for (Py_ssize_t i = 0; outputs != NULL && i < column_count; i++) {
        PyObject *column = PyList_GetItem(columns, i);
        PyObject *output =
            i < key_count ? add_key(&rows, &keys[i], column, &rows.layout) : add_field(&rows, fields, column);
        if (!set_output(outputs, i, output))
            Py_CLEAR(outputs);
        else if (i < key_count)
            keys[i].descending = PyTuple_GetItem(directions, i) == Py_True;
    }
    outputs = finish(&rows, outputs);
    PyMem_Free(fields);
    return outputs;
}

/* For the operations whose only output is `results`. */
static bool read_rows_and_key(PyObject *tuple, array_rows *rows, rowsort_key *key) {
    PyObject *no_output = read_rows(tuple, rows) ? add_key(rows, key, rows->x, NULL) : NULL;
    Py_XDECREF(no_output);
    rows->job.keys = key;
    return no_output != NULL;
}

/* The library puts the quantiles in the place of the rows' axis. NumPy puts q's axes first, and the strides
 * give that shape without moving anything. Any groups stay in that place. */
static void lay_out_quantiles(const array_rows *rows, bool has_groups, array_layout *layout) {
    array_layout stored;
    const size_t count = rows->job.quantile_count, group_count = rows->job.group_count;
    const size_t rows_axis = resize_rows(rows, has_groups ? group_count * count : count, &stored);
    for (size_t axis = 0; axis < layout->axis_count; axis++)
        layout->strides[axis] *= stored.strides[rows_axis];
    stored.lengths[rows_axis] = group_count;
    stored.strides[rows_axis] *= count;
    for (size_t axis = 0; axis < stored.axis_count; axis++) {
        if (axis == rows_axis && !has_groups)
            continue;
        layout->lengths[layout->axis_count] = stored.lengths[axis];
        layout->strides[layout->axis_count++] = stored.strides[axis];
    }
}

static PyObject *quantiles(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *tuple, *bytes, *shape, *are_float32, *method, *propagates, *dtype, *groups;
    array_rows rows;
    rowsort_key key;
    array_layout layout;
    if (!PyArg_UnpackTuple(arguments, "quantiles", 8, 8, &tuple, &bytes, &shape, &are_float32, &method,
                           &propagates, &dtype, &groups) ||
        !read_rows_and_key(tuple, &rows, &key) || !read_shape(shape, &layout) ||
        (groups != Py_None && !read_groups(&rows, groups)))
        return NULL;
    rowsort_job *job = &rows.job;
    job->operation = ROWSORT_QUANTILES;
    job->quantiles = (const double *)PyBytes_AsString(bytes);
    job->quantile_count = (size_t)PyBytes_Size(bytes) / sizeof(double);
    job->quantiles_are_float32 = are_float32 == Py_True;
    job->quantile_method = (rowsort_quantile_method)PyLong_AsLong(method);
    job->propagate_gaps = propagates == Py_True;
    lay_out_quantiles(&rows, groups != Py_None, &layout);
    if (groups != Py_None && job->group_count == 0) /* the library would take that for no groups */
        job->quantile_count = 0;
    if (dtype != Py_None) {
        job->result_type = key.type;
        return finish(&rows, allocate(&rows, &layout, dtype, &job->results));
    }
    const bool is_short_float =
        key.type == ROWSORT_FLOAT16 || key.type == ROWSORT_BFLOAT16 || key.type == ROWSORT_FLOAT32;
    job->result_type = is_short_float ? ROWSORT_FLOAT32 : ROWSORT_FLOAT64;
    return finish(&rows, allocate_of_type(&rows, &layout, job->result_type, &job->results));
}

static PyObject *ranks(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *tuple, *descending, *ties, *type;
    array_rows rows;
    rowsort_key key;
    if (!PyArg_UnpackTuple(arguments, "ranks", 4, 4, &tuple, &descending, &ties, &type) ||
        !read_rows_and_key(tuple, &rows, &key))
        return NULL;
    key.descending = descending == Py_True;
    rowsort_job *job = &rows.job;
    job->operation = ROWSORT_RANKS;
    job->ties = (rowsort_ties)PyLong_AsLong(ties);
    job->result_type = type != Py_None                           ? (rowsort_type)PyLong_AsLong(type)
                       : rows.longest <= LONGEST_ROW_FOR_FLOAT32 ? ROWSORT_FLOAT32
                                                                 : ROWSORT_FLOAT64;
    return finish(&rows, allocate_of_type(&rows, &rows.layout, job->result_type, &job->results));
}

static PyObject *version(PyObject *module, PyObject *unused) {
    (void)module;
    (void)unused;
    return PyUnicode_FromString(rowsort_version());
}

static PyMethodDef functions[] = {
    {"order", order, METH_VARARGS, "Sorts by one key, or finds its first k."},
    {"sort_by", sort_by, METH_VARARGS, "Sorts keys and fields."},
    {"quantiles", quantiles, METH_VARARGS, "Finds each row's quantiles."},
    {"ranks", ranks, METH_VARARGS, "Finds each element's rank in its row."},
    {"version", version, METH_NOARGS, "The library's version."},
    {NULL, NULL, 0, NULL},
};

static PyModuleDef_Slot slots[] = {
#ifdef Py_GIL_DISABLED /* calls share nothing but the interned names */
    {Py_mod_gil, Py_MOD_GIL_NOT_USED},
#endif
    {0, NULL},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "rowsort._core", .m_methods = functions,
                                 .m_slots = slots};

/* Python finds the module by this name. */
PyMODINIT_FUNC PyInit__core(void) {
    return intern_names() ? PyModuleDef_Init(&definition) : NULL;
}
