/* Between HDF5's datatypes and number formats. */
#ifndef HDF5_NUMBER_H
#define HDF5_NUMBER_H

#include "array/number.h"
#include "hdf5/h5.h"

/* Returns NULL, or why the type is not such a number: a phrase like "a string". */
const char *number_describe(hid_t type, number_format *format);
hid_t number_create_type(const number_format *format);

/* A few words for any type, such as "float32" or "compound of 12". */
typedef struct type_text {
    char text[64];
} type_text;
type_text format_type(hid_t type);

#endif
