/* Comparing a dataset or an attribute with its counterpart. A difference is STATUS_WRONG_RESULT. */
#ifndef VERIFY_COMPARE_H
#define VERIFY_COMPARE_H

#include "verify/verification.h"

/* Opens a dataset until `scope` is freed. */
status open_dataset(pool *scope, const input *file, const char *path, array *data);
status compare_shapes(const array *wanted, const array *found);
status compare_types(const array *wanted, const array *found);
/* Collective. The elements, whose shape and type are known to agree, and which hold nothing from a heap. */
status compare_arrays(const job_resources *resources, const array *wanted, const array *found);
/* The same for a dataset that may hold variable-length data, but no references. */
status compare_contents(const job_resources *resources, const array *wanted, const array *found);
/* Reads some of an array through all of HDF5's own code, which must give what array_read does. */
status compare_with_hdf5(const array *found);

/* The addresses of one object in two files. */
typedef struct counterpart {
    haddr_t original, sorted;
} counterpart;

/* In the order of their addresses in the original. */
typedef struct counterpart_list {
    counterpart *items;
    size_t count;
} counterpart_list;

/* Of `count` values that HDF5 has read. An object reference must lead to its counterpart. */
bool values_match(const datatype *type, const char *wanted, const char *found, size_t count,
                  const counterpart_list *objects);
/* The elements of a dataset of such a type, or of a scalar. */
status compare_through_hdf5(const input *original, const char *original_path, const input *sorted,
                            const char *path, const counterpart_list *objects);

#endif
