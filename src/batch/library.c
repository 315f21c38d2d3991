#include "batch/library.h"

#include "base/stage.h"
#include "batch/device.h"
#include "batch/keys.h"
#include "runtime/counters.h"

static size_t call_size(size_t field_count) {
    return sizeof(library_call) + field_count * sizeof(rowsort_field);
}

status library_begin(buffer *space, char *arena, size_t most_fields, library_call **call) {
    /* Measuring reads no buffer, so any aligned address can stand for the arena. */
    static _Alignas(256) char no_arena[1];
    TRY(buffer_reserve(space, call_size(most_fields)));
    library_call *made = *call = (library_call *)space->data;
    made->arena = arena ? arena : no_arena;
    made->job = (rowsort_job){.struct_size = sizeof made->job, .keys = made->keys, .fields = made->fields};
    return STATUS_OK;
}

void library_add_key(library_call *call, const key *wanted, const char *from, char *to) {
    const size_t k = call->job.key_count++;
    call->keys[k] = key_describe(wanted, call->gaps[k]);
    call->keys[k].input = from;
    call->keys[k].output = to;
}

void library_add_field(library_call *call, const char *from, char *to, size_t size) {
    call->fields[call->job.field_count++] = (rowsort_field){sizeof(rowsort_field), from, to, size};
}

void library_ask_quantiles(library_call *call, const sort_task *task) {
    rowsort_job *job = &call->job;
    job->operation = ROWSORT_QUANTILES;
    job->quantiles = memcpy(call->fields, task->quantiles, task->quantile_count * sizeof *task->quantiles);
    job->quantile_count = task->quantile_count;
    job->quantile_method = task->quantile_method;
}

static void *mirrored(const library_call *call, const void *in_arena, char *mirror) {
    return in_arena ? mirror + ((uintptr_t)in_arena - (uintptr_t)call->arena) : NULL;
}

static void point_at_mirror(library_call *call, char *mirror) {
    rowsort_job *job = &call->job;
    job->offsets = mirrored(call, job->offsets, mirror);
    job->output_offsets = mirrored(call, job->output_offsets, mirror);
    job->group_offsets = mirrored(call, job->group_offsets, mirror);
    job->group_places = mirrored(call, job->group_places, mirror);
    job->indices = mirrored(call, job->indices, mirror);
    job->results = mirrored(call, job->results, mirror);
    for (size_t k = 0; k < job->key_count; k++) {
        call->keys[k].input = mirrored(call, call->keys[k].input, mirror);
        call->keys[k].output = mirrored(call, call->keys[k].output, mirror);
    }
    for (rowsort_field *field = call->fields; field < call->fields + job->field_count; field++) {
        field->input = mirrored(call, field->input, mirror);
        field->output = mirrored(call, field->output, mirror);
    }
}

static status library_status(rowsort_status outcome) {
    return outcome == ROWSORT_OK ? STATUS_OK : fail(STATUS_FAILED, "cannot sort: %s", rowsort_last_error());
}

status library_cpu_workspace(library_call *call, int threads, size_t *size) {
    call->job.threads = threads;
    return library_status(rowsort_workspace_size(&call->job, size));
}

static status sort_on_cpu(const rowsort_job *job, const char **method) {
    IN_STAGE(STAGE_SORT);
    TRY(library_status(rowsort_method(job, method)));
    return library_status(rowsort_sort(job));
}

status library_run_in_place(const library_call *call, bool on_gpu, thread_buffers *buffers) {
    const char *method;
    TRY(on_gpu ? gpu_sort(&call->job, &method) : sort_on_cpu(&call->job, &method));
    counter_add(on_gpu ? COUNTER_GPU_BATCHES : COUNTER_CPU_BATCHES, 1);
    buffers->used_gpu |= on_gpu;
    buffers_note_method(buffers, method);
    return STATUS_OK;
}

static status run_on_cpu(library_call *call, thread_buffers *buffers) {
    TRY(library_cpu_workspace(call, buffers->batch_threads, &call->job.workspace_size));
    TRY(buffer_reserve(&buffers->workspace, call->job.workspace_size));
    call->job.workspace = buffers->workspace.data;
    return library_run_in_place(call, false, buffers);
}

static status copy_range(const thread_buffers *buffers, size_t begin, size_t end, bool to_gpu) {
    return gpu_copy(
        &(gpu_lines){buffers->mirror + begin, buffers->arena + begin, .width = end - begin, .count = 1},
        to_gpu);
}

static status run_on_gpu(library_call *call, thread_buffers *buffers) {
    const gpu_traffic *traffic = &call->traffic;
    if (!buffers->mirror)
        device_move_near();
    TRY(gpu_workspace_size(&call->job, &call->job.workspace_size));
    TRY(buffers_reserve_mirror(buffers, buffers->arena_size + call->job.workspace_size));
    buffers_pin(buffers);
    point_at_mirror(call, buffers->mirror);
    call->job.workspace = buffers->mirror + buffers->arena_size;
    TRY(copy_range(buffers, 0, traffic->upload_end, true));
    TRY(library_run_in_place(call, true, buffers));
    return copy_range(buffers, traffic->download_begin, traffic->download_end, false);
}

status library_run(library_call *call, thread_buffers *buffers) {
    bool on_gpu;
    TRY(device_for_batch(buffers->gpu_claim, &on_gpu));
    return on_gpu ? run_on_gpu(call, buffers) : run_on_cpu(call, buffers);
}
