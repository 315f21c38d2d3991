/* The narrowest type that holds the values of others exactly. */
#ifndef HDF5_COMMON_TYPE_H
#define HDF5_COMMON_TYPE_H

#include "hdf5/h5.h"

/* A new type, or 0 if there is none. Two enums give the union of their names. */
hid_t common_type(hid_t a, hid_t b);
/* The same for a type, or one member of a compound, that must also hold these numbers. */
hid_t type_widened(hid_t type, const char *member, hid_t numbers);
/* The one that pandas gives the codes of this many categories. It is not to be closed. */
hid_t codes_type(uint64_t categories);

/* As h5py stores NumPy's bool. The first gives a new type. */
hid_t boolean_type(void);
bool type_is_boolean(hid_t type);

#endif
