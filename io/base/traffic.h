/* The bytes that this process has read from files and written to them, but for what HDF5 itself writes to
 * a new file. */
#ifndef BASE_TRAFFIC_H
#define BASE_TRAFFIC_H

#include <stdint.h>

typedef enum traffic_kind { TRAFFIC_READ, TRAFFIC_WRITTEN, TRAFFIC_KINDS } traffic_kind;

/* Both are thread-safe. */
void traffic_add(traffic_kind kind, uint64_t bytes);
uint64_t traffic_total(traffic_kind kind);

#endif
