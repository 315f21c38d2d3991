/* Between HDF5's datatypes and ours. Each distinct one is described once, and then shared. */
#ifndef HDF5_DATATYPE_H
#define HDF5_DATATYPE_H

#include "array/datatype.h"
#include "hdf5/h5.h"

/* For h5_start. */
status types_start(void);

/* Describes the type that an HDF5 call has just returned, and closes it. `name` is for messages. */
status type_adopt(hid_t id, const char *name, const datatype **type);
/* For reading, writing and converting. It must be neither closed nor changed. */
hid_t h5_type(const datatype *type);
/* A new one, which is safe to change and to store in any file. */
hid_t h5_new_type(const datatype *type);
/* As HDF5 judges it, for which the order of members does not matter. */
bool same_type(const datatype *a, const datatype *b);

/* A name of number_named, "long double", "bool" as h5py stores it, or "text" for UTF-8 of any length. */
const datatype *standard_type(const char *name);
status compound_type(const type_member *members, size_t count, size_t size, const datatype **made);
/* The same with each member right after the one before. It sets their offsets. */
status packed_compound_type(type_member *members, size_t count, const datatype **made);

#endif
