/* Digests that tell whether two files hold the same values. */
#ifndef HDF5_DIGEST_H
#define HDF5_DIGEST_H

#include "hdf5/array.h"

/* Of a number, whatever type it was stored in. All NaNs are alike, and so are both zeros. */
uint64_t digest_number(long double value, uint64_t seed);
uint64_t digest_text(const char *text, uint64_t seed);

/* These do not depend on the width or byte order of numbers, nor on how strings are stored. What a reference
 * leads to does not count. */
status digest_attribute(hid_t object, const char *name, uint64_t *digest);
status digest_values(const array *data, uint64_t *digest);
/* Gives each element's digest in turn, with its value if it is a number, and else with NaN. */
typedef status (*digest_visitor)(void *context, uint64_t element, uint64_t digest, long double number);
status digest_each(const array *data, digest_visitor visit, void *context);

/* Much quicker than digest_values, but equal values may give different digests. */
status digest_stored(const array *data, uint64_t *digest);

#endif
