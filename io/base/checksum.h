/* XXH3-64 of data that arrives in parts. The result does not depend on how the data is divided. */
#ifndef BASE_CHECKSUM_H
#define BASE_CHECKSUM_H

#include <stddef.h>
#include <stdint.h>

#include "base/pool.h"

typedef struct XXH3_state_s checksum_state;

/* The pool frees the state. */
status checksum_start(pool *owner, checksum_state **state);
void checksum_add(checksum_state *state, const void *data, size_t size);
uint64_t checksum_value(const checksum_state *state);

#endif
