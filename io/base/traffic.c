#include "base/traffic.h"

static _Atomic uint64_t totals[TRAFFIC_KINDS];

void traffic_add(traffic_kind kind, uint64_t bytes) {
    totals[kind] += bytes;
}

uint64_t traffic_total(traffic_kind kind) {
    return totals[kind];
}
