#include "batch/library.h"

#include "base/stage.h"
#include "batch/device.h"
#include "batch/keys.h"
#include "runtime/counters.h"

static size_t call_size(size_t field_count) {
    return sizeof(library_call) + field_count * sizeof(rowsort_field);
}

status library_begin(buffer *space, const thread_buffers *buffers, size_t most_fields, library_call **call) {
    /* Measuring reads no buffer, so any aligned address can stand for the arena. */
    static _Alignas(256) char no_arena[1];
    TRY(buffer_reserve(space, call_size(most_fields)));
    library_call *made = *call = (library_call *)space->data;
    made->arena = buffers ? buffers->arena : no_arena;
    made->arena_size = buffers ? buffers->arena_size : 0;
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

void library_ask_quantiles(library_call *call, const quantile_list *quantiles,
                           rowsort_quantile_method method) {
    rowsort_job *job = &call->job;
    job->operation = ROWSORT_QUANTILES;
    job->quantiles = memcpy(call->fields, quantiles->values, quantiles->count * sizeof *quantiles->values);
    job->quantile_count = quantiles->count;
    job->quantile_method = method;
}

static void *mirrored(const library_call *call, const void *in_arena, char *mirror) {
    return in_arena ? mirror + ((uintptr_t)in_arena - (uintptr_t)call->arena) : NULL;
}

/* The call may have come from another process, so its pointers into itself are set too. */
static void point_at_mirror(library_call *call, char *mirror) {
    rowsort_job *job = &call->job;
    job->device = ROWSORT_GPU;
    job->keys = call->keys;
    job->fields = call->fields;
    job->offsets = mirrored(call, job->offsets, mirror);
    job->output_offsets = mirrored(call, job->output_offsets, mirror);
    job->indices = mirrored(call, job->indices, mirror);
    job->results = mirrored(call, job->results, mirror);
    job->quantiles = job->quantiles ? (const double *)call->fields : NULL;
    for (size_t k = 0; k < job->key_count; k++) {
        call->keys[k].input = mirrored(call, call->keys[k].input, mirror);
        call->keys[k].output = mirrored(call, call->keys[k].output, mirror);
        call->keys[k].gaps = call->gaps[k];
    }
    for (rowsort_field *field = call->fields; field < call->fields + job->field_count; field++) {
        field->input = mirrored(call, field->input, mirror);
        field->output = mirrored(call, field->output, mirror);
    }
}

static status library_status(rowsort_status outcome) {
    return outcome == ROWSORT_OK ? STATUS_OK : fail(STATUS_FAILED, "cannot sort: %s", rowsort_last_error());
}

static status note_method(const rowsort_job *job, thread_buffers *buffers) {
    const char *method;
    TRY(library_status(rowsort_method(job, &method)));
    buffers_note_method(buffers, method);
    return STATUS_OK;
}

status library_cpu_workspace(library_call *call, int threads, size_t *size) {
    call->job.threads = threads;
    return library_status(rowsort_workspace_size(&call->job, size));
}

static status run_on_cpu(library_call *call, thread_buffers *buffers) {
    IN_STAGE(STAGE_SORT);
    rowsort_job *job = &call->job;
    TRY(library_cpu_workspace(call, buffers->batch_threads, &job->workspace_size));
    TRY(note_method(job, buffers));
    TRY(buffer_reserve(&buffers->workspace, job->workspace_size));
    job->workspace = buffers->workspace.data;
    counter_add(COUNTER_CPU_BATCHES, 1);
    return library_status(rowsort_sort(job));
}

static status run_on_gpu(library_call *call, thread_buffers *buffers) {
    char *mirror;
    TRY(gpu_stream_open(&buffers->stream, buffers->arena, buffers->arena_size, &mirror));
    point_at_mirror(call, mirror);
    TRY(note_method(&call->job, buffers));
    buffers->used_gpu = true;
    counter_add(COUNTER_GPU_BATCHES, 1);
    return gpu_sort(buffers->stream, &call->job, &call->traffic);
}

status library_run_relayed(void *received, thread_buffers *buffers) {
    library_call *call = received;
    TRY(buffers_reserve(buffers, call->arena_size));
    return run_on_gpu(call, buffers);
}

status library_run(library_call *call, thread_buffers *buffers) {
    if (buffers->relay)
        return buffers->relay(call, call_size(call->job.field_count + call->job.quantile_count));
    bool on_gpu;
    TRY(device_for_batch(buffers->gpu_claim, &on_gpu));
    if (on_gpu && !buffers->stream)
        device_move_near();
    return on_gpu ? run_on_gpu(call, buffers) : run_on_cpu(call, buffers);
}
