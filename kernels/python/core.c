/* rowsort._core: turns the arguments of one function into a rowsort_job, and runs it. The Python modules
 * beside it check the arrays and allocate the outputs, so it trusts their sizes. _core.pyi describes the
 * arguments. */
#define PY_SSIZE_T_CLEAN
#define Py_LIMITED_API 0x030b0000
#include <Python.h>

#include <rowsort.h>

/* A converter for PyArg_ParseTuple. Takes None, an address, or a NumPy array that outlives the call. */
static int read_address(PyObject *object, void *result) {
    void **address = result;
    if (object == Py_None) {
        *address = NULL;
        return 1;
    }
    if (PyLong_Check(object)) {
        *address = PyLong_AsVoidPtr(object);
        return !PyErr_Occurred();
    }
    /* Asking for no format admits the types that have none, such as datetimes. */
    Py_buffer view;
    if (PyObject_GetBuffer(object, &view, PyBUF_STRIDES) != 0)
        return 0;
    *address = view.buf;
    PyBuffer_Release(&view);
    return 1;
}

static int read_size(PyObject *object, void *result) {
    *(size_t *)result = PyLong_AsSize_t(object);
    return !PyErr_Occurred();
}

static int read_keys(PyObject *tuples, rowsort_key keys[ROWSORT_MAX_KEYS], rowsort_job *job) {
    static const int64_t not_a_time = INT64_MIN;
    const Py_ssize_t count = PyTuple_Size(tuples);
    if (count > ROWSORT_MAX_KEYS) {
        PyErr_Format(PyExc_ValueError, "there are %zd keys; the limit is %d", count, ROWSORT_MAX_KEYS);
        return 0;
    }
    for (Py_ssize_t i = 0; i < count; i++) {
        rowsort_key *key = &keys[i];
        *key = (rowsort_key){.struct_size = sizeof *key, .gaps = &not_a_time};
        int type, is_time;
        if (!PyArg_ParseTuple(PyTuple_GetItem(tuples, i), "O&O&(ip)pp", read_address, &key->input,
                              read_address, &key->output, &type, &is_time, &key->descending,
                              &key->nan_is_largest))
            return 0;
        key->type = (rowsort_type)type;
        key->gap_count = (size_t)is_time;
    }
    job->keys = keys;
    job->key_count = (size_t)count;
    return 1;
}

static int read_fields(PyObject *tuples, rowsort_field *fields, rowsort_job *job) {
    job->fields = fields;
    job->field_count = (size_t)PyTuple_Size(tuples);
    for (size_t i = 0; i < job->field_count; i++) {
        rowsort_field *field = &fields[i];
        field->struct_size = sizeof *field;
        if (!PyArg_ParseTuple(PyTuple_GetItem(tuples, (Py_ssize_t)i), "O&O&O&", read_address, &field->input,
                              read_address, &field->output, read_size, &field->element_size))
            return 0;
    }
    return 1;
}

/* Each operation's tuple has its own members after the first three. */
static int read_operation(PyObject *tuple, rowsort_job *job) {
    int operation, type, choice = 0;
    void *output;
    size_t count = 0;
    if (!PyArg_ParseTuple(tuple, "iO&i|O&iO&", &operation, read_address, &output, &type, read_size, &count,
                          &choice, read_address, &job->quantiles))
        return 0;
    job->operation = (rowsort_operation)operation;
    if (operation == ROWSORT_SORT || operation == ROWSORT_TOP_K) {
        job->indices = output;
        job->index_type = (rowsort_type)type;
        job->k = count;
        return 1;
    }
    job->results = output;
    job->result_type = (rowsort_type)type;
    job->quantile_count = count;
    if (operation == ROWSORT_QUANTILES)
        job->quantile_method = (rowsort_quantile_method)choice;
    else
        job->ties = (rowsort_ties)choice;
    return 1;
}

static PyObject *raise_error(rowsort_status status) {
    PyErr_SetString(status == ROWSORT_INVALID_ARGUMENT ? PyExc_ValueError : PyExc_RuntimeError,
                    rowsort_last_error());
    return NULL;
}

static PyObject *run_unlocked(const rowsort_job *job) {
    PyThreadState *state = PyEval_SaveThread();
    const rowsort_status status = rowsort_sort(job);
    PyEval_RestoreThread(state);
    return status == ROWSORT_OK ? Py_NewRef(Py_None) : raise_error(status);
}

static PyObject *run_job(rowsort_job *job, PyObject *allocate) {
    const rowsort_status status = rowsort_workspace_size(job, &job->workspace_size);
    if (status != ROWSORT_OK)
        return raise_error(status);
    if (job->workspace_size == 0)
        return run_unlocked(job);
    PyObject *workspace = PyObject_CallFunction(allocate, "K", (unsigned long long)job->workspace_size);
    if (workspace == NULL)
        return NULL;
    PyObject *owner, *result = NULL;
    if (PyArg_ParseTuple(workspace, "OO&", &owner, read_address, &job->workspace))
        result = run_unlocked(job);
    /* A GPU's allocator reuses freed memory only later on the same stream, so it may go at once. */
    Py_DECREF(workspace);
    return result;
}

static PyObject *run(PyObject *module, PyObject *arguments) {
    (void)module;
    rowsort_job job = {.struct_size = sizeof job};
    PyObject *operation, *key_tuples, *field_tuples, *allocate;
    int ordinal;
    if (!PyArg_ParseTuple(arguments, "(iO&i)(O&O&O&O&O&)O!O!O!O", &ordinal, read_address, &job.stream,
                          &job.threads, read_size, &job.row_count, read_size, &job.row_length, read_size,
                          &job.inner, read_size, &job.element_count, read_address, &job.offsets,
                          &PyTuple_Type, &operation, &PyTuple_Type, &key_tuples, &PyTuple_Type, &field_tuples,
                          &allocate))
        return NULL;
    job.device = ordinal < 0 ? ROWSORT_CPU : ROWSORT_GPU;
    job.gpu = ordinal < 0 ? 0 : ROWSORT_GPU_NUMBER(ordinal);

    rowsort_key keys[ROWSORT_MAX_KEYS];
    rowsort_field *fields = PyMem_Calloc((size_t)PyTuple_Size(field_tuples), sizeof *fields);
    if (fields == NULL)
        return PyErr_NoMemory();
    PyObject *result = NULL;
    if (read_operation(operation, &job) && read_keys(key_tuples, keys, &job) &&
        read_fields(field_tuples, fields, &job))
        result = run_job(&job, allocate);
    PyMem_Free(fields);
    return result;
}

static PyObject *version(PyObject *module, PyObject *unused) {
    (void)module;
    (void)unused;
    return PyUnicode_FromString(rowsort_version());
}

static PyMethodDef functions[] = {
    {"run", run, METH_VARARGS, "Runs one job."},
    {"version", version, METH_NOARGS, "The library's version."},
    {NULL, NULL, 0, NULL},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "rowsort._core", .m_methods = functions};

/* Python finds the module by this name. */
PyMODINIT_FUNC PyInit__core(void) {
    return PyModuleDef_Init(&definition);
}
