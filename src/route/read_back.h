/* Reads back the work that the journals list, and compares it with the checksums taken when it was written.
 */
#ifndef ROUTE_READ_BACK_H
#define ROUTE_READ_BACK_H

#include "route/route.h"

typedef enum journal_choice {
    EARLIER_ATTEMPTS,
    THIS_ATTEMPT /* its scratch data has served its purpose, and is not read */
} journal_choice;

/* Collective. Sets the bit of each unit that reads back whole, and counts all the bits that are then set.
 * `done` has a multiple of 8 bytes, and is the same on every rank before and after. */
status units_find_intact(const output_build *build, journal_choice choice, int threads, uint8_t *done,
                         uint64_t *done_count);

#endif
