#include "route/route.h"

const route_kind *route_for(const sort_plan *plan) {
    const route_kind *route = &direct_route;
    for (size_t t = 0; t < plan->data_target_count; t++) {
        const output_target *target = &plan->targets[t];
        if (target->sharded)
            return &sharded_route;
        if (target->layout.storage != STORAGE_CONTIGUOUS && box_volume(&target->layout.extent) > 0)
            route = &chunked_route;
    }
    return route;
}
