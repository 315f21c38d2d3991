#include "gpu.cuh"
#include "operation_check.h"

static cudaError_t first_error = cudaSuccess;
static cudaEvent_t marks[MAX_REPEATS + 1];
static __device__ findings total;

void note(cudaError_t error) {
    first_error = first_error == cudaSuccess ? error : first_error;
}

findings *start_check() {
    void *address = nullptr;
    note(cudaGetSymbolAddress(&address, total));
    note(cudaMemset(address, 0, sizeof total));
    return static_cast<findings *>(address);
}

bool check_passed() {
    findings found = {1, 1};
    note(cudaMemcpyFromSymbol(&found, total, sizeof found));
    return found.faults == 0 && found.checksum == 0;
}

static const char *name() {
    static cudaDeviceProp properties;
    note(cudaGetDeviceProperties(&properties, 0));
    return properties.name;
}

static const char *failure() {
    note(cudaDeviceSynchronize());
    return failure_of(first_error);
}

/* From a pool that keeps what is freed, since memory given back to the driver slows the next trial. */
static void *allocate(size_t size) {
    cudaMemPool_t pool = nullptr;
    uint64_t everything = UINT64_MAX;
    void *memory = nullptr;
    note(cudaDeviceGetDefaultMemPool(&pool, 0));
    note(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &everything));
    note(cudaMallocAsync(&memory, size, nullptr));
    return memory;
}

static void release(void *memory) {
    if (memory != nullptr)
        note(cudaFreeAsync(memory, nullptr));
}

static void copy(void *target, const void *source, size_t size) {
    note(cudaMemcpyAsync(target, source, size, cudaMemcpyDefault));
}

static void fill(void *target, int byte, size_t size) {
    note(cudaMemsetAsync(target, byte, size));
}

static void generate(const trial *given) {
    const trial sort = *given;
    for_each_element(sort, [=] __device__(size_t element) { generate_element(&sort, element); });
}

/* Few threads that take many elements each, since they all add to one checksum. */
static __global__ void check_elements(const trial sort, findings *all) {
    findings found = {0, 0};
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < sort.element_count;
         i += gridDim.x * blockDim.x)
        check_element(&sort, i, &found);
    atomicAdd(&all->faults, found.faults);
    atomicAdd(&all->checksum, found.checksum);
}

static bool is_sorted(const trial *sort) {
    check_elements<<<1024, 256>>>(*sort, start_check());
    note(cudaGetLastError());
    return check_passed();
}

static bool is_copied(const trial *given) {
    const trial sort = *given;
    return all_elements(sort, [=] __device__(size_t i) {
        return read_key(sort.output, sort.format.bits, i) == read_key(sort.input, sort.format.bits, i);
    });
}

static bool has_right_results(const trial *given) {
    const trial sort = *given;
    return all_elements(sort, [=] __device__(size_t i) { return result_is_right(&sort, i); });
}

static void mark(int number) {
    if (marks[number] == nullptr)
        note(cudaEventCreate(&marks[number]));
    note(cudaEventRecord(marks[number]));
}

static double seconds_until_next_mark(int number) {
    float milliseconds = 0;
    note(cudaEventSynchronize(marks[number + 1]));
    note(cudaEventElapsedTime(&milliseconds, marks[number], marks[number + 1]));
    return milliseconds / 1e3;
}

const bench_device gpu_device = {ROWSORT_GPU,
                                 name,
                                 failure,
                                 allocate,
                                 release,
                                 copy,
                                 fill,
                                 generate,
                                 is_sorted,
                                 is_copied,
                                 has_right_results,
                                 mark,
                                 seconds_until_next_mark};
