#include "batch/gpu.h"

static const gpu_facts none = {.why_not = "this rowsort was built without CUDA"};

const char *gpu_toolkit_version(void) {
    return "none (built without it)";
}

void gpu_prepare(void) {}

void gpu_set_position(int position) {
    (void)position;
}

const gpu_facts *gpu_await(void) {
    return &none;
}

status gpu_stream_open(gpu_stream **stream, char *arena, size_t size, char **mirror) {
    (void)stream, (void)arena, (void)size, (void)mirror;
    return fail(STATUS_FAILED, "%s", none.why_not);
}

void gpu_stream_free(gpu_stream **owner) {
    (void)owner;
}

status gpu_sort(gpu_stream *stream, rowsort_job *job, const gpu_traffic *traffic) {
    (void)stream, (void)job, (void)traffic;
    return fail(STATUS_FAILED, "%s", none.why_not);
}
