/* Makes items smaller for a slow link, at about a gigabyte a second: Blosc's bit shuffle and LZ4, after
 * taking the differences of sorted items. The result is never stored. */
#ifndef BASE_PACKING_H
#define BASE_PACKING_H

#include "base/pool.h"

/* Any pattern restores any bytes. The right one packs them better. */
typedef struct item_pattern {
    uint64_t item_size;
    uint64_t step; /* how many items lie between neighbours in a sorted row, or 0 if they are not sorted */
} item_pattern;

/* Both buffers need this much room beyond the plain bytes. */
enum { PACKING_SLACK = 4096 };

/* Spoils `plain`. Returns the packed size, or 0 on failure. */
size_t items_pack(item_pattern pattern, char *plain, size_t size, char *packed);
status items_unpack(item_pattern pattern, const char *packed, size_t packed_size, char *plain, size_t size);

#endif
