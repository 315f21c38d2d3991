#include "pass/pass.h"

status unit_write_target(unit_state *state, size_t target, const box *owned, const box *frame,
                         const char *data) {
    const bool to_output = pass_writes_target(state->schedule, state->pass, target);
    const scratch_array *staged = &state->run->staged_targets[target];
    const box part = owned_part(to_output ? &state->plan->targets[target].layout : &staged->whole, owned);
    if (box_volume(&part) == 0)
        return STATUS_OK;
    return to_output ? state->schedule->route->write(&state->writer, target, &part, frame, data)
                     : scratch_write(&state->writer, staged, &part, frame, data);
}
