#include "pass/pass.h"

status unit_write_sink(unit_state *state, size_t sink, const box *owned, const box *frame, const char *data) {
    const bool to_output = pass_writes_sink(state->schedule, state->pass, sink);
    const scratch_array *staged = to_output ? NULL : &state->work->staged_sinks[sink];
    const box part = owned_part(to_output ? state->task->sinks[sink].layout : &staged->whole, owned);
    if (box_volume(&part) == 0)
        return STATUS_OK;
    return to_output ? state->schedule->route->write(&state->writer, sink, &part, frame, data)
                     : scratch_write(&state->writer, staged, &part, frame, data);
}
