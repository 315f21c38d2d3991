/* The narrowest type that holds the values of others exactly. */
#ifndef HDF5_COMMON_TYPE_H
#define HDF5_COMMON_TYPE_H

#include "hdf5/datatype.h"

/* Gives NULL if there is none. Two enums give the union of their names. */
status common_type(const datatype *a, const datatype *b, const datatype **common);
/* The same for a type, or one member of a compound, that must also hold these numbers. */
status type_widened(const datatype *type, const char *member, const datatype *numbers,
                    const datatype **wider);
/* The one that pandas gives the codes of this many categories. */
const datatype *codes_type(uint64_t categories);

#endif
