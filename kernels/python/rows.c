#include "rows.h"

/* The library starts no thread for fewer elements, so smaller calls need not ask how many it may. */
enum { FEWEST_FOR_THREADS = 65536 };

/* Looking up an attribute by a C string would take longer than most of these attributes do. */
enum { ADDRESS, DTYPE, DTYPES, KEY_TYPES, NBYTES, SHAPE, STREAM, THREADS, NAME_COUNT };
static PyObject *names[NAME_COUNT];

/* The members of an Allocator. */
enum { STRIDED, CONTIGUOUS, WORKSPACE };

bool intern_names(void) {
    static const char *const texts[NAME_COUNT] = {"address", "dtype", "dtypes", "key_types",
                                                  "nbytes",  "shape", "stream", "threads"};
    for (size_t i = 0; i < NAME_COUNT; i++) {
        names[i] = PyUnicode_InternFromString(texts[i]);
        if (names[i] == NULL)
            return false;
    }
    return true;
}

/* Calls one of the library's methods. A NULL argument stands for none. */
static PyObject *ask(const array_rows *rows, int name, PyObject *argument) {
    return PyObject_CallMethodObjArgs(rows->library, names[name], argument, NULL);
}

/* The functions named take_ consume a new reference, or pass on the failure that left it NULL. */
static bool take_size(PyObject *number, size_t *size) {
    if (number == NULL)
        return false;
    *size = PyLong_AsSize_t(number);
    Py_DECREF(number);
    return !PyErr_Occurred();
}

/* Takes a number, or a NumPy array that outlives the job. */
static bool take_address(PyObject *object, void **address) {
    if (object == NULL)
        return false;
    Py_buffer view;
    if (PyLong_Check(object)) {
        *address = PyLong_AsVoidPtr(object);
    } else if (PyObject_GetBuffer(object, &view, PyBUF_STRIDES) == 0) {
        /* Asking for no format admits the types that have none, such as datetimes. */
        *address = view.buf;
        PyBuffer_Release(&view);
    }
    Py_DECREF(object);
    return !PyErr_Occurred();
}

/* An empty array's address may be NULL, so callers check PyErr_Occurred. */
static const void *address_of(const array_rows *rows, PyObject *array, bool is_empty) {
    void *address = NULL;
    if (take_address(ask(rows, ADDRESS, array), &address) && address == NULL && !is_empty)
        PyErr_SetString(PyExc_ValueError, "an array has no memory behind its elements");
    return address;
}

/* With no order (NULL), the last axis is the fastest. */
static void set_strides(array_layout *layout, const size_t *order) {
    size_t stride = 1;
    for (size_t place = layout->axis_count; place-- > 0;) {
        const size_t axis = order != NULL ? order[place] : place;
        layout->strides[axis] = stride;
        stride *= layout->lengths[axis] != 0 ? layout->lengths[axis] : 1;
    }
}

/* An empty array is, whatever its strides. */
static bool is_in_c_order(const array_layout *layout) {
    for (size_t axis = 0; axis < layout->axis_count; axis++)
        if (layout->lengths[axis] == 0)
            return true;
    size_t stride = 1;
    for (size_t axis = layout->axis_count; axis-- > 0;) {
        if (layout->lengths[axis] <= 1)
            continue;
        if (layout->strides[axis] != stride)
            return false;
        stride *= layout->lengths[axis];
    }
    return true;
}

static bool read_sizes(PyObject *tuple, size_t sizes[MOST_AXES], size_t *count) {
    const Py_ssize_t given = PyTuple_Size(tuple);
    if (given > MOST_AXES) {
        PyErr_Format(PyExc_ValueError, "an array has %zd axes; the limit is %d", given, MOST_AXES);
        return false;
    }
    for (*count = 0; (Py_ssize_t)*count < given; ++*count)
        sizes[*count] = PyLong_AsSize_t(PyTuple_GetItem(tuple, (Py_ssize_t)*count));
    return !PyErr_Occurred();
}

static PyObject *tuple_of_sizes(const size_t *sizes, size_t count) {
    PyObject *tuple = PyTuple_New((Py_ssize_t)count);
    for (size_t i = 0; tuple != NULL && i < count; i++) {
        PyObject *size = PyLong_FromSize_t(sizes[i]);
        if (size == NULL || PyTuple_SetItem(tuple, (Py_ssize_t)i, size) != 0)
            Py_CLEAR(tuple);
    }
    return tuple;
}

bool read_shape(PyObject *shape, array_layout *layout) {
    if (!read_sizes(shape, layout->lengths, &layout->axis_count))
        return false;
    set_strides(layout, NULL);
    return true;
}

static bool read_shape_of(PyObject *array, array_layout *layout) {
    PyObject *shape = PyObject_GetAttr(array, names[SHAPE]);
    const bool is_read = shape != NULL && read_shape(shape, layout);
    Py_XDECREF(shape);
    return is_read;
}

/* The library takes the middle axis of a contiguous (outer, length, inner) array. Any dense array is one,
 * whatever the order of its axes: `inner` is the product of those that vary faster than the rows' own. */
static void describe_even_rows(array_rows *rows) {
    const array_layout *layout = &rows->layout;
    rowsort_job *job = &rows->job;
    job->row_count = job->row_length = job->inner = 1; /* for an array with no axes */
    for (size_t axis = 0; axis < layout->axis_count; axis++)
        if (axis != rows->axis)
            job->row_count *= layout->lengths[axis];
    if (layout->axis_count != 0) {
        job->row_length = layout->lengths[rows->axis];
        job->inner = layout->strides[rows->axis];
    }
    job->element_count = job->row_count * job->row_length;
    rows->longest = job->row_length;
}

static bool describe_uneven_rows(array_rows *rows, PyObject *offsets) {
    array_layout layout;
    if (!read_shape_of(offsets, &layout))
        return false;
    rows->job.row_count = layout.lengths[0] - 1;
    rows->job.element_count = rows->longest = rows->layout.lengths[0];
    rows->job.offsets = address_of(rows, offsets, false);
    return !PyErr_Occurred();
}

static bool describe_device(array_rows *rows) {
    rowsort_job *job = &rows->job;
    const long ordinal = PyLong_AsLong(rows->device);
    if (ordinal >= 0) {
        job->device = ROWSORT_GPU;
        job->gpu = ROWSORT_GPU_NUMBER((int)ordinal);
        return take_address(ask(rows, STREAM, rows->device), &job->stream);
    }
    size_t threads = 1;
    if (job->element_count >= FEWEST_FOR_THREADS && !take_size(ask(rows, THREADS, NULL), &threads))
        return false;
    job->threads = (int)threads;
    return true;
}

bool read_rows(PyObject *tuple, array_rows *rows) {
    PyObject *axis, *order, *offsets;
    if (!PyArg_UnpackTuple(tuple, "rows", 7, 7, &rows->library, &rows->x, &rows->device, &rows->allocator,
                           &axis, &order, &offsets) ||
        !read_shape_of(rows->x, &rows->layout))
        return false;
    rows->axis = PyLong_AsSize_t(axis);
    for (size_t i = 0; i < rows->layout.axis_count; i++)
        rows->order[i] = order == Py_None ? i : PyLong_AsSize_t(PyList_GetItem(order, (Py_ssize_t)i));
    if (PyErr_Occurred())
        return false;
    set_strides(&rows->layout, rows->order);

    rows->job = (rowsort_job){.struct_size = sizeof rows->job};
    if (offsets == Py_None)
        describe_even_rows(rows);
    else if (!describe_uneven_rows(rows, offsets))
        return false;
    return describe_device(rows);
}

bool read_groups(array_rows *rows, PyObject *tuple) {
    rowsort_job *job = &rows->job;
    PyObject *array;
    Py_ssize_t count, longest, window;
    if (!PyArg_ParseTuple(tuple, "Onnn", &array, &count, &longest, &window))
        return false;
    if (count == 0)
        return true;
    job->group_count = (size_t)count;
    job->longest_group = (size_t)longest;
    job->window = (size_t)window;
    job->group_offsets = address_of(rows, array, false);
    if (PyErr_Occurred())
        return false;
    job->group_places = job->group_offsets + count + 1;
    return true;
}

PyObject *read_key(const array_rows *rows, PyObject *array, rowsort_key *key) {
    static const int64_t not_a_time = INT64_MIN;
    PyObject *dtype = PyObject_GetAttr(array, names[DTYPE]);
    PyObject *key_types = dtype != NULL ? PyObject_GetAttr(rows->library, names[KEY_TYPES]) : NULL;
    PyObject *key_type = key_types != NULL ? PyObject_GetItem(key_types, dtype) : NULL;
    Py_XDECREF(key_types);
    if (key_type != NULL) {
        *key = (rowsort_key){.struct_size = sizeof *key, .gaps = &not_a_time};
        key->type = (rowsort_type)PyLong_AsLong(PyTuple_GetItem(key_type, 0));
        key->gap_count = PyTuple_GetItem(key_type, 1) == Py_True;
        key->input = address_of(rows, array, rows->job.element_count == 0);
        Py_DECREF(key_type);
    }
    if (key_type == NULL || PyErr_Occurred())
        Py_CLEAR(dtype);
    return dtype;
}

PyObject *read_field(const array_rows *rows, PyObject *array, rowsort_field *field, array_layout *layout) {
    size_t size;
    if (!read_shape_of(array, layout) || !take_size(PyObject_GetAttr(array, names[NBYTES]), &size))
        return NULL;
    /* A field with further axes is in C order, as its keys then are. */
    if (layout->axis_count == rows->layout.axis_count)
        set_strides(layout, rows->order);
    *field = (rowsort_field){.struct_size = sizeof *field, .input = address_of(rows, array, size == 0)};
    field->element_size = rows->job.element_count != 0 ? size / rows->job.element_count : 0;
    return PyErr_Occurred() ? NULL : PyObject_GetAttr(array, names[DTYPE]);
}

size_t resize_rows(const array_rows *rows, size_t length, array_layout *layout) {
    if (rows->job.offsets != NULL) {
        layout->axis_count = 2;
        layout->lengths[0] = rows->job.row_count;
        layout->lengths[1] = length;
        set_strides(layout, NULL);
        return 1;
    }
    const bool has_axes = rows->layout.axis_count != 0;
    layout->axis_count = has_axes ? rows->layout.axis_count : 1;
    for (size_t axis = 0; axis < layout->axis_count; axis++)
        layout->lengths[axis] = axis == rows->axis ? length : rows->layout.lengths[axis];
    set_strides(layout, has_axes ? rows->order : NULL);
    return rows->axis;
}

static PyObject *allocate_shape(const array_rows *rows, const array_layout *layout, PyObject *shape,
                                PyObject *dtype) {
    PyObject *contiguous = PyTuple_GetItem(rows->allocator, CONTIGUOUS);
    if (contiguous != Py_None && is_in_c_order(layout))
        return PyObject_CallFunctionObjArgs(contiguous, shape, dtype, NULL);
    PyObject *strides = tuple_of_sizes(layout->strides, layout->axis_count);
    if (strides == NULL)
        return NULL;
    PyObject *array =
        PyObject_CallFunctionObjArgs(PyTuple_GetItem(rows->allocator, STRIDED), shape, strides, dtype, NULL);
    Py_DECREF(strides);
    return array;
}

PyObject *allocate(const array_rows *rows, const array_layout *layout, PyObject *dtype, void **address) {
    PyObject *shape = tuple_of_sizes(layout->lengths, layout->axis_count);
    PyObject *array = shape != NULL ? allocate_shape(rows, layout, shape, dtype) : NULL;
    Py_XDECREF(shape);
    if (array != NULL && !take_address(ask(rows, ADDRESS, array), address))
        Py_CLEAR(array);
    return array;
}

PyObject *allocate_of_type(const array_rows *rows, const array_layout *layout, rowsort_type type,
                           void **address) {
    PyObject *dtypes = PyObject_GetAttr(rows->library, names[DTYPES]);
    PyObject *dtype = dtypes != NULL ? PyTuple_GetItem(dtypes, type) : NULL;
    PyObject *array = dtype != NULL ? allocate(rows, layout, dtype, address) : NULL;
    Py_XDECREF(dtypes);
    return array;
}

static bool check_status(rowsort_status status) {
    if (status != ROWSORT_OK)
        PyErr_SetString(status == ROWSORT_INVALID_ARGUMENT ? PyExc_ValueError : PyExc_RuntimeError,
                        rowsort_last_error());
    return status == ROWSORT_OK;
}

/* Returns the memory's owner. */
static PyObject *allocate_workspace(const array_rows *rows, size_t size, void **address) {
    PyObject *bare = PyTuple_GetItem(rows->allocator, WORKSPACE);
    if (bare == Py_None) {
        array_layout bytes;
        bytes.axis_count = bytes.strides[0] = 1;
        bytes.lengths[0] = size;
        return allocate_of_type(rows, &bytes, ROWSORT_UINT8, address);
    }
    PyObject *memory = PyObject_CallFunction(bare, "K", (unsigned long long)size);
    if (memory != NULL && !take_address(PyNumber_Long(memory), address))
        Py_CLEAR(memory);
    return memory;
}

bool run_job(array_rows *rows) {
    rowsort_job *job = &rows->job;
    if (!check_status(rowsort_workspace_size(job, &job->workspace_size)))
        return false;
    PyObject *workspace = NULL;
    char small_workspace[16384]; /* making an array would take as long as such a job does */
    if (job->device == ROWSORT_CPU && job->workspace_size <= sizeof small_workspace) {
        job->workspace = small_workspace;
    } else if (job->workspace_size != 0) {
        workspace = allocate_workspace(rows, job->workspace_size, &job->workspace);
        if (workspace == NULL)
            return false;
    }
    PyThreadState *state = PyEval_SaveThread();
    const rowsort_status status = rowsort_sort(job);
    PyEval_RestoreThread(state);
    job->workspace = NULL;
    /* A GPU's allocator reuses freed memory only later on the same stream, so it may go at once. */
    Py_XDECREF(workspace);
    return check_status(status);
}
