/* Space at the end of each output, which the root rank hands out to the threads of all ranks.
 *
 * A suspended run that was taken over may still write into its leases. So a file records a bound on all that
 * an attempt has handed out, and the next one begins there. */
#ifndef PASS_LEASE_H
#define PASS_LEASE_H

#include "runtime/exchange.h"
#include "store/partial.h"

typedef struct leased_space {
    uint64_t begin, end;
    _Atomic uint64_t recorded_end;
} leased_space;

typedef struct lease_table {
    const rank_group *ranks;
    const partial *partial;
    const char *record;   /* NULL if no later attempt can take this one's work over */
    size_t count;         /* of outputs */
    leased_space *spaces; /* on the root rank, as is the rest */
    uint64_t reserve;     /* see leases_renew */
    pthread_mutex_t lock, record_lock;
} lease_table;

/* For the root rank, once for each output. */
status leases_begin(lease_table *table, size_t output, const char *path, uint64_t layout_size, bool resumed);
/* Across nodes, writing the record takes several round trips. Called now and then, this keeps it ahead by a
 * reserve, so that no thread waits for it. */
status leases_renew(lease_table *table);
/* For the root rank, once no thread writes any more: gives back what was recorded but not handed out. */
void leases_end(lease_table *table);

/* Thread-safe. Other ranks need the root's exchange server to have lease_service. */
status lease_take(lease_table *table, size_t output, uint64_t size, uint64_t *address);
exchange_service lease_service(lease_table *table);

#endif
