/* Space at the end of the output, which the root rank hands out to the threads of all ranks.
 *
 * A suspended run that was taken over may still write into its leases. So a file records a bound on all that
 * an attempt has handed out, and the next one begins there. */
#ifndef ROUTE_LEASE_H
#define ROUTE_LEASE_H

#include "runtime/exchange.h"
#include "store/partial.h"

typedef struct lease_table {
    const rank_group *ranks;
    const partial *partial;
    const char *record; /* NULL if no later attempt can take this one's work over */

    /* On the root rank. */
    pthread_mutex_t lock;
    uint64_t begin, end, recorded_end;
} lease_table;

/* For the root rank. The caller sets the members up to `record`. */
status leases_begin(lease_table *table, uint64_t layout_size, bool resumed);
/* For the root rank, once no thread writes any more: gives back what was recorded but not handed out. */
void leases_end(lease_table *table);

/* Thread-safe. Other ranks need the root's exchange server to have lease_service. */
status lease_take(lease_table *table, uint64_t size, uint64_t *address);
exchange_service lease_service(lease_table *table);

#endif
