/* Reading, copying and writing attributes. */
#ifndef HDF5_ATTRIBUTE_H
#define HDF5_ATTRIBUTE_H

#include "hdf5/datatype.h"

/* An attribute in its own type. Free it with attribute_free. */
typedef struct attribute {
    hid_t id, space;
    const datatype *type;
    size_t count;
    buffer values;
} attribute;

void attribute_free(attribute *value);
#define SCOPED_ATTRIBUTE(name) __attribute__((cleanup(attribute_free))) attribute name = {0}

/* Opening leaves the values unread; an attribute that is not there gets a count of 0. */
status attribute_open(hid_t object, const char *name, attribute *value);
status attribute_load(const char *name, attribute *value);

/* In creation order where the object tracks it. */
status attribute_names(pool *owner, hid_t object, text_list *names);
/* NULL for an attribute that is not there, or is not one string. */
status attribute_text(pool *owner, hid_t object, const char *name, const char **text);
/* Empty for an attribute that is not there, or holds no strings. */
status attribute_texts(pool *owner, hid_t object, const char *name, text_list *texts);
/* NULL removes it. */
status attribute_set_text(hid_t object, const char *name, const char *text);
/* Creates an attribute like a loaded one. `type` is its type, as the object's file should store it. */
status attribute_write(hid_t object, const char *name, hid_t type, const attribute *value);
/* Copies the comment too, and all attributes but those in `skipped`, a list that ends with NULL.
 * References make sense only within one file, or a copy of its bytes. */
status attributes_copy(hid_t from, hid_t to, bool with_references, const char *const *skipped);
/* Does nothing if `to` already has a comment. */
status comment_copy(hid_t from, hid_t to);

#endif
