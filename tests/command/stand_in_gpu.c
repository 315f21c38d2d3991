/* Linked into rowsort-faulty. With ROWSORT_STAND_IN_GPU set, the command finds a "GPU" that is a second
 * buffer and the CPU back end, so that what it sends and fetches can be tested on any machine.
 * A value of "failing" makes every sort fail, and "faster" delays each sort on the CPU. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "batch/gpu.h"

struct gpu_stream {
    char *arena;
    _Alignas(16) char mirror[];
};

rowsort_status __real_rowsort_sort(const rowsort_job *job); /* NOLINT(bugprone-reserved-identifier) */

static const char *stand_in(void) {
    return getenv("ROWSORT_STAND_IN_GPU");
}

static rowsort_job on_cpu(const rowsort_job *job) {
    rowsort_job moved = *job;
    moved.device = ROWSORT_CPU;
    return moved;
}

static status sort_in_mirror(gpu_stream *stream, rowsort_job job, const gpu_traffic *traffic) {
    memset(stream->mirror, 0x5a, traffic->download_end);
    memcpy(stream->mirror, stream->arena, traffic->upload_end);
    bool sorted = rowsort_workspace_size(&job, &job.workspace_size) == ROWSORT_OK;
    job.workspace = malloc(job.workspace_size + 1);
    sorted = sorted && __real_rowsort_sort(&job) == ROWSORT_OK && strcmp(stand_in(), "failing") != 0;
    free(job.workspace);
    memcpy(stream->arena + traffic->download_begin, stream->mirror + traffic->download_begin,
           traffic->download_end - traffic->download_begin);
    return sorted ? STATUS_OK : fail(STATUS_FAILED, "the stand-in GPU failed");
}

/* The linker's --wrap gives these their names. NOLINTBEGIN(bugprone-reserved-identifier) */
const gpu_facts *__real_gpu_await(void);
const gpu_facts *__wrap_gpu_await(void) {
    static _Thread_local gpu_facts facts = {
        .usable = true, .present = true, .free_memory = 1 << 30, .name = "stand-in", .uuid = "GPU-0"};
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    if (visible && strncmp(visible, "MIG-", 4) == 0) /* CUDA shows only the first instance */
        snprintf(facts.uuid, sizeof facts.uuid, "%.*s", (int)strcspn(visible, ","), visible);
    return stand_in() ? &facts : __real_gpu_await();
}

status __real_gpu_stream_open(gpu_stream **stream, char *arena, size_t size, char **mirror);
status __wrap_gpu_stream_open(gpu_stream **stream, char *arena, size_t size, char **mirror) {
    if (!stand_in())
        return __real_gpu_stream_open(stream, arena, size, mirror);
    if (!*stream) {
        TRY_ALLOC(*stream = malloc(sizeof **stream + size));
        **stream = (gpu_stream){arena};
    }
    *mirror = (*stream)->mirror;
    return STATUS_OK;
}

void __real_gpu_stream_free(gpu_stream **owner);
void __wrap_gpu_stream_free(gpu_stream **owner) {
    if (stand_in())
        free(*owner);
    else
        __real_gpu_stream_free(owner);
    *owner = NULL;
}

status __real_gpu_sort(gpu_stream *stream, rowsort_job *job, const gpu_traffic *traffic);
status __wrap_gpu_sort(gpu_stream *stream, rowsort_job *job, const gpu_traffic *traffic) {
    return stand_in() ? sort_in_mirror(stream, on_cpu(job), traffic) : __real_gpu_sort(stream, job, traffic);
}

rowsort_status __wrap_rowsort_sort(const rowsort_job *job) {
    if (stand_in() && strcmp(stand_in(), "faster") == 0)
        usleep(50000);
    return __real_rowsort_sort(job);
}

rowsort_status __real_rowsort_method(const rowsort_job *job, const char **name);
rowsort_status __wrap_rowsort_method(const rowsort_job *job, const char **name) {
    const rowsort_job asked = stand_in() ? on_cpu(job) : *job;
    return __real_rowsort_method(&asked, name);
}
/* NOLINTEND(bugprone-reserved-identifier) */
