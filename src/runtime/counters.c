#include "runtime/counters.h"

#include <stdatomic.h>

static _Atomic uint64_t counters[COUNTER_KINDS];

void counter_add(counter which, uint64_t amount) {
    counters[which] += amount;
}

void counter_raise(counter which, uint64_t value) {
    uint64_t seen = counters[which];
    while (seen < value && !atomic_compare_exchange_weak(&counters[which], &seen, value))
        continue;
}

uint64_t counter_value(counter which) {
    return counters[which];
}
