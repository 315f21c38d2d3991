#include <cuda_runtime_api.h>
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/stage.h"
#include "batch/gpu.h"
#include "runtime/progress.h"
#include "runtime/resources.h"

#define CUDA_TRY(call, action)                                                                               \
    do {                                                                                                     \
        const cudaError_t error = (call);                                                                    \
        if (error != cudaSuccess)                                                                            \
            return fail(STATUS_FAILED, "the GPU failed to %s: %s", action, cudaGetErrorString(error));       \
    } while (0)

static struct {
    pthread_mutex_t lock;
    bool started;
    int position;
    gpu_facts facts;
} gpu = {.lock = PTHREAD_MUTEX_INITIALIZER};

const char *gpu_toolkit_version(void) {
    static _Thread_local char text[32];
    snprintf(text, sizeof text, "%d.%d", CUDART_VERSION / 1000, CUDART_VERSION % 1000 / 10);
    return text;
}

static void mark_range(stage left, stage entered) {
    if (left != STAGE_IDLE)
        nvtxRangePop();
    if (entered != STAGE_IDLE)
        nvtxRangePushA(stage_name(entered));
}

static status describe_device(gpu_facts *facts) {
    struct cudaDeviceProp properties;
    CUDA_TRY(cudaGetDeviceProperties(&properties, facts->index), "describe itself");
    snprintf(facts->name, sizeof facts->name, "%s", properties.name);
    char *out = stpcpy(facts->uuid, "GPU");
    for (int i = 0; i < 16; i++)
        out += sprintf(out, i == 0 || (i >= 4 && i <= 10 && i % 2 == 0) ? "-%02x" : "%02x",
                       (unsigned char)properties.uuid.bytes[i]);
    char path[96];
    snprintf(path, sizeof path, "/sys/bus/pci/devices/%04x:%02x:%02x.0/local_cpulist",
             (unsigned)properties.pciDomainID, (unsigned)properties.pciBusID,
             (unsigned)properties.pciDeviceID);
    read_cpu_list(path, &facts->near_cpus);
    return STATUS_OK;
}

static status open_device(int position, gpu_facts *facts) {
    int count = 0;
    const cudaError_t counted = cudaGetDeviceCount(&count);
    if (counted != cudaSuccess || count == 0) {
        int driver = 0;
        cudaDriverGetVersion(&driver);
        facts->present = driver != 0 && counted != cudaErrorNoDevice && counted != cudaErrorStubLibrary;
        return fail(STATUS_FAILED, "%s",
                    driver ? cudaGetErrorString(counted) : "no NVIDIA driver is installed");
    }
    facts->present = true;
    facts->index = position % count;
    CUDA_TRY(cudaSetDevice(facts->index), "start");
    CUDA_TRY(cudaFree(NULL), "start");
    size_t free_memory = 0, total_memory = 0;
    CUDA_TRY(cudaMemGetInfo(&free_memory, &total_memory), "describe itself");
    facts->free_memory = free_memory;
    facts->visible = count;
    TRY(describe_device(facts));
    if (rowsort_check_device(ROWSORT_GPU) != ROWSORT_OK)
        return fail(STATUS_FAILED, "%s", rowsort_last_error());
    return STATUS_OK;
}

void gpu_prepare(void) {
    stage_observe(mark_range);
    /* Each connection slows the start and the exit, and one keeps up with any disk. */
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", "1", 0);
}

void gpu_set_position(int position) {
    gpu.position = position;
}

const gpu_facts *gpu_await(void) {
    IN_STAGE(STAGE_GPU_START);
    pthread_mutex_lock(&gpu.lock);
    if (!gpu.started) {
        gpu.started = true;
        gpu.facts.usable = open_device(gpu.position, &gpu.facts) == STATUS_OK;
        if (!gpu.facts.usable)
            snprintf(gpu.facts.why_not, sizeof gpu.facts.why_not, "%.500s", status_message());
    }
    pthread_mutex_unlock(&gpu.lock);
    return &gpu.facts;
}

/* Each thread has its own current device, and its own stream. */
static status use_device(void) {
    CUDA_TRY(cudaSetDevice(gpu.facts.index), "start");
    return STATUS_OK;
}

status gpu_allocate(size_t size, char **memory) {
    IN_STAGE(STAGE_GPU_START);
    TRY(use_device());
    const cudaError_t allocated = cudaMalloc((void **)memory, size);
    if (allocated == cudaSuccess)
        return STATUS_OK;
    *memory = NULL;
    if (allocated != cudaErrorMemoryAllocation)
        CUDA_TRY(allocated, "allocate memory");
    size_t available = 0, total = 0;
    cudaGetLastError();
    CUDA_TRY(cudaMemGetInfo(&available, &total), "allocate memory");
    if (size > total)
        return fail(STATUS_BAD_INPUT, "a row with its fields needs %s, and the GPU has %s; use --device cpu",
                    format_bytes((double)size).text, format_bytes((double)total).text);
    return fail(
        STATUS_FAILED,
        "the GPU is out of memory: %s are needed and %s free; try a smaller --gpu-memory, or --device cpu",
        format_bytes((double)size).text, format_bytes((double)available).text);
}

void gpu_free(char *memory) {
    if (memory && use_device() == STATUS_OK)
        cudaFree(memory);
}

bool gpu_pin(char *memory, size_t size) {
    IN_STAGE(STAGE_GPU_START);
    const bool pinned = use_device() == STATUS_OK && cudaHostRegister(memory, size, 0) == cudaSuccess;
    cudaGetLastError();
    return pinned;
}

void gpu_unpin(char *memory) {
    if (use_device() == STATUS_OK)
        cudaHostUnregister(memory);
}

status gpu_copy(const gpu_lines *lines, bool to_gpu) {
    IN_STAGE(STAGE_TRANSFER);
    char *to = to_gpu ? lines->on_gpu : lines->on_host, *from = to_gpu ? lines->on_host : lines->on_gpu;
    const enum cudaMemcpyKind kind = to_gpu ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToHost;
    const char *action = to_gpu ? "receive a batch" : "return a batch";
    TRY(use_device());
    CUDA_TRY(lines->count == 1 ? cudaMemcpyAsync(to, from, lines->width, kind, cudaStreamPerThread)
                               : cudaMemcpy2DAsync(to, to_gpu ? lines->gpu_stride : lines->host_stride, from,
                                                   to_gpu ? lines->host_stride : lines->gpu_stride,
                                                   lines->width, lines->count, kind, cudaStreamPerThread),
             action);
    CUDA_TRY(cudaStreamSynchronize(cudaStreamPerThread), action);
    return STATUS_OK;
}

static rowsort_job on_this_gpu(const rowsort_job *job) {
    rowsort_job moved = *job;
    moved.device = ROWSORT_GPU;
    moved.stream = cudaStreamPerThread;
    moved.threads = 0;
    return moved;
}

status gpu_workspace_size(const rowsort_job *job, size_t *size) {
    const rowsort_job moved = on_this_gpu(job);
    TRY(use_device());
    return rowsort_workspace_size(&moved, size) == ROWSORT_OK
               ? STATUS_OK
               : fail(STATUS_FAILED, "%s", rowsort_last_error());
}

status gpu_sort(const rowsort_job *job, const char **method) {
    IN_STAGE(STAGE_SORT);
    const rowsort_job moved = on_this_gpu(job);
    TRY(use_device());
    if (rowsort_method(&moved, method) != ROWSORT_OK || rowsort_sort(&moved) != ROWSORT_OK)
        return fail(STATUS_FAILED, "the GPU failed to sort: %s", rowsort_last_error());
    CUDA_TRY(cudaStreamSynchronize(cudaStreamPerThread), "sort");
    return STATUS_OK;
}
