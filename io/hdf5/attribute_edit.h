/* The changes that an output's attributes get on purpose. */
#ifndef HDF5_ATTRIBUTE_EDIT_H
#define HDF5_ATTRIBUTE_EDIT_H

#include "hdf5/h5.h"

typedef enum edit_kind {
    EDIT_INTEGER,   /* one element becomes `value`; an attribute that is there keeps its type and shape */
    EDIT_FLOATS,    /* `count` float64 of this `value`; a scalar if that is 0 */
    EDIT_ELEMENT,   /* `count` elements of the dataset's own type, or one if that is 0, at `text` */
    EDIT_TEXT,      /* `text` */
    EDIT_LIST,      /* `texts` */
    EDIT_REFERENCE, /* to the object at the path `text` */
    EDIT_REMOVAL
} edit_kind;

typedef struct attribute_edit {
    edit_kind kind;
    const char *path, *output_path; /* of the object; the first is NULL for one that is new */
    const char *name;
    int64_t value;
    size_t element, count;
    const char *text;
    text_list texts;
    haddr_t address; /* of the object at `path`; undefined if that is in another file */
} attribute_edit;

typedef struct edit_list {
    attribute_edit *items;
    size_t count;
} edit_list;

status attribute_edit_apply(hid_t file, const attribute_edit *edit);

#endif
