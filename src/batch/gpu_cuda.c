#include <cuda_runtime_api.h>
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/stage.h"
#include "batch/gpu.h"
#include "runtime/progress.h"
#include "runtime/resources.h"

/* Pinning costs over half a second per GiB, which a large arena would not earn back. */
enum { LARGEST_PINNED_ARENA = 64 << 20 };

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

struct gpu_stream {
    cudaStream_t handle;
    cudaEvent_t sort_began, sort_ended;
    char *arena;
    bool pinned;
    void *mirror, *workspace;
    size_t workspace_size;
};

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

static status allocate(void **memory, size_t size) {
    const cudaError_t allocated = cudaMalloc(memory, size);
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
        "the GPU is out of memory: %s are needed and %s free; try a smaller --memory, or --device cpu",
        format_bytes((double)size).text, format_bytes((double)available).text);
}

static status prepare(gpu_stream *stream, size_t size) {
    IN_STAGE(STAGE_GPU_START);
    CUDA_TRY(cudaStreamCreateWithFlags(&stream->handle, cudaStreamNonBlocking), "create a stream");
    CUDA_TRY(cudaEventCreate(&stream->sort_began), "create an event");
    CUDA_TRY(cudaEventCreate(&stream->sort_ended), "create an event");
    /* Copies work without pinning too, only more slowly. */
    stream->pinned = size <= LARGEST_PINNED_ARENA && cudaHostRegister(stream->arena, size, 0) == cudaSuccess;
    cudaGetLastError();
    return allocate(&stream->mirror, size);
}

status gpu_stream_open(gpu_stream **stream, char *arena, size_t size, char **mirror) {
    CUDA_TRY(cudaSetDevice(gpu.facts.index), "start");
    if (!*stream) {
        TRY_ALLOC(*stream = calloc(1, sizeof **stream));
        (*stream)->arena = arena;
        const status outcome = prepare(*stream, size);
        if (outcome != STATUS_OK) {
            gpu_stream_free(stream);
            return outcome;
        }
    }
    *mirror = (*stream)->mirror;
    return STATUS_OK;
}

void gpu_stream_free(gpu_stream **owner) {
    gpu_stream *stream = *owner;
    if (!stream)
        return;
    cudaSetDevice(gpu.facts.index);
    if (stream->handle) {
        cudaStreamSynchronize(stream->handle);
        cudaStreamDestroy(stream->handle);
    }
    if (stream->sort_began)
        cudaEventDestroy(stream->sort_began);
    if (stream->sort_ended)
        cudaEventDestroy(stream->sort_ended);
    if (stream->pinned)
        cudaHostUnregister(stream->arena);
    cudaFree(stream->mirror);
    cudaFree(stream->workspace);
    free(stream);
    *owner = NULL;
}

static status give_workspace(gpu_stream *stream, rowsort_job *job) {
    size_t needed = 0;
    if (rowsort_workspace_size(job, &needed) != ROWSORT_OK)
        return fail(STATUS_FAILED, "%s", rowsort_last_error());
    if (needed > stream->workspace_size) {
        cudaFree(stream->workspace);
        stream->workspace_size = 0;
        needed += needed / 16; /* batches differ a little, and cudaFree stalls every stream */
        TRY(allocate(&stream->workspace, needed));
        stream->workspace_size = needed;
    }
    job->workspace = stream->workspace;
    job->workspace_size = stream->workspace_size;
    return STATUS_OK;
}

status gpu_sort(gpu_stream *stream, rowsort_job *job, const gpu_traffic *traffic) {
    IN_STAGE(STAGE_TRANSFER);
    job->stream = stream->handle;
    TRY(give_workspace(stream, job));
    CUDA_TRY(cudaMemcpyAsync(stream->mirror, stream->arena, traffic->upload_end, cudaMemcpyHostToDevice,
                             stream->handle),
             "receive a batch");
    CUDA_TRY(cudaEventRecord(stream->sort_began, stream->handle), "sort");
    if (rowsort_sort(job) != ROWSORT_OK)
        return fail(STATUS_FAILED, "the GPU failed to sort: %s", rowsort_last_error());
    CUDA_TRY(cudaEventRecord(stream->sort_ended, stream->handle), "sort");
    CUDA_TRY(cudaMemcpyAsync(
                 stream->arena + traffic->download_begin, (char *)stream->mirror + traffic->download_begin,
                 traffic->download_end - traffic->download_begin, cudaMemcpyDeviceToHost, stream->handle),
             "return a batch");
    CUDA_TRY(cudaStreamSynchronize(stream->handle), "sort");
    float milliseconds = 0;
    CUDA_TRY(cudaEventElapsedTime(&milliseconds, stream->sort_began, stream->sort_ended), "time the sort");
    stage_add(STAGE_SORT, milliseconds / 1e3);
    stage_add(STAGE_TRANSFER, -milliseconds / 1e3);
    return STATUS_OK;
}
