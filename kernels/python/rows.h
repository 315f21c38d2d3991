/* The rows of a Python array as a rowsort_job: reads their layout, allocates outputs, and runs the job.
 * Arrays are reached only through their ArrayLibrary (_library.py).
 *
 * A function that fails returns false or NULL, with a Python exception set. */
#ifndef ROWSORT_PYTHON_ROWS_H
#define ROWSORT_PYTHON_ROWS_H

#include <pyconfig.h>
#ifndef Py_GIL_DISABLED /* free-threaded Python has no stable ABI */
#define Py_LIMITED_API 0x030b0000
#endif
#include <Python.h>

#include <rowsort.h>
#include <stdbool.h>

/* NumPy's limit. Quantiles add the axes of q to those of their input. */
enum { MOST_AXES = 64 };

/* An array's shape, and its strides in elements. */
typedef struct array_layout {
    size_t axis_count;
    size_t lengths[2 * MOST_AXES], strides[2 * MOST_AXES];
} array_layout;

/* The objects are borrowed from the tuple that _rows.py makes. */
typedef struct array_rows {
    PyObject *library, *x, *device, *allocator;
    array_layout layout; /* of x */
    size_t axis;
    size_t order[MOST_AXES]; /* x's axes, from the slowest in memory to the fastest */
    size_t longest;          /* for uneven rows their total, since a GPU's offsets cannot be read */
    rowsort_job job;
} array_rows;

/* Call this once, before any other function here. */
bool intern_names(void);

/* Fills in the rows, and their job's shape, device, stream and threads. */
bool read_rows(PyObject *tuple, array_rows *rows);

/* Fills in the job's groups and window, from the tuple that _groups.py makes. */
bool read_groups(array_rows *rows, PyObject *tuple);

/* Fills in a key's input, type and gaps. Returns a new reference to the array's dtype. */
PyObject *read_key(const array_rows *rows, PyObject *array, rowsort_key *key);

/* Fills in a field's input and element size, which may be 0, and finds the layout of its output. Returns a
 * new reference to the array's dtype. */
PyObject *read_field(const array_rows *rows, PyObject *array, rowsort_field *field, array_layout *layout);

/* The layout of an output whose rows have this length. Uneven rows give a matrix. Returns the rows' axis. */
size_t resize_rows(const array_rows *rows, size_t length, array_layout *layout);

/* Reads a tuple of lengths, and gives them the strides of C order. */
bool read_shape(PyObject *shape, array_layout *layout);

/* These return a new array on x's device, and its address. */
PyObject *allocate(const array_rows *rows, const array_layout *layout, PyObject *dtype, void **address);
PyObject *allocate_of_type(const array_rows *rows, const array_layout *layout, rowsort_type type,
                           void **address);

/* Allocates the workspace, and runs the job without the GIL. */
bool run_job(array_rows *rows);

#endif
