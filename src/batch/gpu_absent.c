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

static status absent(void) {
    return fail(STATUS_FAILED, "%s", none.why_not);
}

status gpu_allocate(size_t size, char **memory) {
    (void)size, (void)memory;
    return absent();
}

void gpu_free(char *memory) {
    (void)memory;
}

bool gpu_pin(char *memory, size_t size) {
    (void)memory, (void)size;
    return false;
}

void gpu_unpin(char *memory) {
    (void)memory;
}

status gpu_copy(const gpu_lines *lines, bool to_gpu) {
    (void)lines, (void)to_gpu;
    return absent();
}

status gpu_workspace_size(const rowsort_job *job, size_t *size) {
    (void)job, (void)size;
    return absent();
}

status gpu_sort(const rowsort_job *job, const char **method) {
    (void)job, (void)method;
    return absent();
}
