/* Linked into rowsort-faulty. With ROWSORT_STAND_IN_GPU set, the command finds a "GPU" that is host memory
 * and the CPU back end, so that what it sends and fetches can be tested on any machine. As with a real one,
 * the command's own code crashes if it touches that memory.
 *
 * A value of "failing" makes every sort fail, "unreadable" every copy that another rank asks for, "faster"
 * delays each sort on the CPU, and a number above 1 is the bytes that are free. */
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/stage.h"
#include "batch/gpu.h"

/* The bytes lie this far past the address that the command has. Their size is in the page before them. */
enum { DISTANCE = 1 << 28, PAGE = 1 << 16 };
static _Atomic uint64_t allocated;

static const char *stand_in(void) {
    return getenv("ROWSORT_STAND_IN_GPU");
}

static uint64_t free_memory(void) {
    const uint64_t given = strtoull(stand_in() ? stand_in() : "", NULL, 10);
    return given > 1 ? given : DISTANCE - PAGE;
}

static char *reach(const void *on_gpu) {
    return on_gpu ? (char *)on_gpu + DISTANCE : NULL;
}

/* The linker's --wrap gives these their names. NOLINTBEGIN(bugprone-reserved-identifier) */
rowsort_status __real_rowsort_sort(const rowsort_job *job);

static status sort_in_reach(rowsort_job job, const char **method) {
    rowsort_key keys[ROWSORT_MAX_KEYS];
    rowsort_field *fields = calloc(job.field_count + 1, sizeof *fields);
    TRY_ALLOC(fields);
    for (size_t k = 0; k < job.key_count; k++) {
        keys[k] = job.keys[k];
        keys[k].input = reach(keys[k].input);
        keys[k].output = reach(keys[k].output);
    }
    for (size_t f = 0; f < job.field_count; f++)
        fields[f] = (rowsort_field){sizeof *fields, reach(job.fields[f].input), reach(job.fields[f].output),
                                    job.fields[f].element_size};
    job.keys = keys;
    job.fields = fields;
    job.offsets = (const int64_t *)reach(job.offsets);
    job.output_offsets = (int64_t *)reach(job.output_offsets);
    job.group_offsets = (const int64_t *)reach(job.group_offsets);
    job.group_places = (const int64_t *)reach(job.group_places);
    job.indices = reach(job.indices);
    job.results = reach(job.results);
    job.workspace = reach(job.workspace);
    job.threads = 1;
    const bool sorted = rowsort_method(&job, method) == ROWSORT_OK && __real_rowsort_sort(&job) == ROWSORT_OK;
    free(fields);
    return sorted && strcmp(stand_in(), "failing") != 0
               ? STATUS_OK
               : fail(STATUS_FAILED, "the stand-in GPU failed: %s", rowsort_last_error());
}

const gpu_facts *__real_gpu_await(void);
const gpu_facts *__wrap_gpu_await(void) {
    static _Thread_local gpu_facts facts = {
        .usable = true, .present = true, .name = "stand-in", .uuid = "GPU-0"};
    facts.free_memory = free_memory();
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    if (visible && strncmp(visible, "MIG-", 4) == 0) /* CUDA shows only the first instance */
        snprintf(facts.uuid, sizeof facts.uuid, "%.*s", (int)strcspn(visible, ","), visible);
    return stand_in() ? &facts : __real_gpu_await();
}

status __real_gpu_allocate(size_t size, char **memory);
status __wrap_gpu_allocate(size_t size, char **memory) {
    if (!stand_in())
        return __real_gpu_allocate(size, memory);
    if (atomic_fetch_add(&allocated, size) + size > free_memory())
        return fail(STATUS_FAILED, "the stand-in GPU is out of memory");
    *memory = mmap(NULL, DISTANCE + size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (*memory == MAP_FAILED || mprotect(reach(*memory) - PAGE, PAGE + size, PROT_READ | PROT_WRITE) != 0)
        return fail(STATUS_FAILED, "out of memory");
    memcpy(reach(*memory) - PAGE, &size, sizeof size);
    memset(reach(*memory), 0x5a, size);
    return STATUS_OK;
}

void __real_gpu_free(char *memory);
void __wrap_gpu_free(char *memory) {
    size_t size;
    if (!stand_in()) {
        __real_gpu_free(memory);
        return;
    }
    memcpy(&size, reach(memory) - PAGE, sizeof size);
    allocated -= size;
    munmap(memory, DISTANCE + size);
}

bool __real_gpu_pin(char *memory, size_t size);
bool __wrap_gpu_pin(char *memory, size_t size) {
    return !stand_in() && __real_gpu_pin(memory, size);
}

status __real_gpu_copy(const gpu_lines *lines, bool to_gpu);
status __wrap_gpu_copy(const gpu_lines *lines, bool to_gpu) {
    IN_STAGE(STAGE_TRANSFER);
    /* Only the thread that serves other ranks comes here from no stage. */
    if (stand_in() && strcmp(stand_in(), "unreadable") == 0 && !to_gpu && outer_stage == STAGE_IDLE)
        return fail(STATUS_FAILED, "the stand-in GPU failed to copy");
    for (size_t i = 0; stand_in() && i < lines->count; i++) {
        char *on_gpu = reach(lines->on_gpu) + i * lines->gpu_stride,
             *on_host = lines->on_host + i * lines->host_stride;
        memcpy(to_gpu ? on_gpu : on_host, to_gpu ? on_host : on_gpu, lines->width);
    }
    return stand_in() ? STATUS_OK : __real_gpu_copy(lines, to_gpu);
}

status __real_gpu_workspace_size(const rowsort_job *job, size_t *size);
status __wrap_gpu_workspace_size(const rowsort_job *job, size_t *size) {
    rowsort_job on_cpu = *job;
    on_cpu.threads = 1;
    if (!stand_in())
        return __real_gpu_workspace_size(job, size);
    return rowsort_workspace_size(&on_cpu, size) == ROWSORT_OK
               ? STATUS_OK
               : fail(STATUS_FAILED, "%s", rowsort_last_error());
}

status __real_gpu_sort(const rowsort_job *job, const char **method);
status __wrap_gpu_sort(const rowsort_job *job, const char **method) {
    return stand_in() ? sort_in_reach(*job, method) : __real_gpu_sort(job, method);
}

rowsort_status __wrap_rowsort_sort(const rowsort_job *job) {
    if (stand_in() && strcmp(stand_in(), "faster") == 0)
        usleep(50000);
    return __real_rowsort_sort(job);
}
/* NOLINTEND(bugprone-reserved-identifier) */
