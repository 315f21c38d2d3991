#include "device.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { GUARD_BYTE = 0xa5 };

static _Noreturn void give_up(const char *reason) {
    printf("FAIL: cannot go on: %s\n", reason);
    fflush(stdout);
    _Exit(EXIT_FAILURE);
}

#if ROWSORT_HAS_CUDA
#include <cuda_runtime_api.h>

static void require(cudaError_t error) {
    if (error != cudaSuccess)
        give_up(cudaGetErrorString(error));
}
#define ON_GPU(call) require(call)
#else
#define ON_GPU(call) give_up("this build has no CUDA")
#endif

void *allocate(size_t count, size_t size) {
    void *memory = calloc(count != 0 ? count : 1, size);
    if (memory == NULL)
        give_up("out of memory");
    return memory;
}

test_device device_open(rowsort_device kind) {
    test_device device = {.kind = kind};
    /* Not blocking, so that work queued on any other stream shows up as a wrong result. */
    if (kind == ROWSORT_GPU)
        ON_GPU(cudaStreamCreateWithFlags((cudaStream_t *)&device.stream, cudaStreamNonBlocking));
    return device;
}

void device_close(const test_device *device) {
    if (device->kind == ROWSORT_GPU)
        ON_GPU(cudaStreamDestroy(device->stream));
}

bool device_wait(const test_device *device) {
#if ROWSORT_HAS_CUDA
    return device->kind == ROWSORT_CPU || cudaStreamSynchronize(device->stream) == cudaSuccess;
#else
    return device->kind == ROWSORT_CPU;
#endif
}

static size_t guarded_size(const mirror *buffer) {
    return buffer->guard_before + buffer->size + buffer->guard_after;
}

static void copy(const test_device *device, void *to, const void *from, size_t size) {
    if (device->kind == ROWSORT_CPU) {
        memcpy(to, from, size);
        return;
    }
    ON_GPU(cudaMemcpyAsync(to, from, size, cudaMemcpyDefault, device->stream));
    ON_GPU(cudaStreamSynchronize(device->stream));
}

mirror mirror_create(const test_device *device, size_t size, size_t guard_before, size_t guard_after) {
    mirror buffer = {.size = size, .guard_before = guard_before, .guard_after = size != 0 ? guard_after : 1};
    void *on_device = NULL;
    if (device->kind == ROWSORT_GPU)
        ON_GPU(cudaMallocAsync(&on_device, guarded_size(&buffer), device->stream));
    else
        on_device = allocate(guarded_size(&buffer), 1);
    unsigned char *on_host = allocate(guarded_size(&buffer), 1);
    memset(on_host, GUARD_BYTE, guarded_size(&buffer));
    buffer.host = on_host + guard_before;
    buffer.device = (unsigned char *)on_device + guard_before;
    return buffer;
}

void mirror_upload(const test_device *device, const mirror *buffer) {
    copy(device, buffer->device - buffer->guard_before, buffer->host - buffer->guard_before,
         guarded_size(buffer));
}

void mirror_download(const test_device *device, const mirror *buffer) {
    copy(device, buffer->host, buffer->device, buffer->size);
}

bool mirror_differs(const test_device *device, const mirror *buffer, ptrdiff_t *first_byte) {
    if (buffer->host == NULL)
        return false;
    const unsigned char *expected = buffer->host - buffer->guard_before;
    unsigned char *actual = allocate(guarded_size(buffer), 1);
    copy(device, actual, buffer->device - buffer->guard_before, guarded_size(buffer));
    const bool differs = memcmp(actual, expected, guarded_size(buffer)) != 0;
    size_t byte = 0;
    while (differs && actual[byte] == expected[byte])
        byte++;
    *first_byte = (ptrdiff_t)byte - (ptrdiff_t)buffer->guard_before;
    free(actual);
    return differs;
}

void mirror_destroy(const test_device *device, const mirror *buffer) {
    if (buffer->host == NULL)
        return;
    free(buffer->host - buffer->guard_before);
    if (device->kind == ROWSORT_GPU)
        ON_GPU(cudaFreeAsync(buffer->device - buffer->guard_before, device->stream));
    else
        free(buffer->device - buffer->guard_before);
}
