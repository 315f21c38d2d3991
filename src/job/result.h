/* What a job and a rank have done. These travel between processes as bytes, and become JSON only in the
 * report. */
#ifndef JOB_RESULT_H
#define JOB_RESULT_H

#include <limits.h>

#include "base/stage.h"
#include "base/traffic.h"
#include "pass/pass.h"
#include "runtime/counters.h"

/* docs/internals/stored-formats.md describes the members, under their names in the report. */
typedef struct file_result {
    uint64_t number; /* among the inputs */
    status outcome;
    bool skipped, used_scratch;
    uint64_t rows, elements, bytes, units, resumed_units;
    double seconds;
    pass_totals passes;

    const char *input, *output, *message, *route, *outline; /* each may be NULL */
    text_list warnings;
} file_result;

typedef struct result_list {
    file_result *items;
    size_t count;
} result_list;

typedef struct rank_result {
    int rank, local_rank, threads;
    char host[HOST_NAME_MAX + 1], method[METHOD_SIZE];
    bool gpu_started;
    gpu_facts gpu;
    char visible_device[64]; /* its entry of CUDA_VISIBLE_DEVICES, or empty */
    uint64_t memory_budget, peak_memory, mapped_bytes, traffic[TRAFFIC_KINDS], counters[COUNTER_KINDS];
    double stage_seconds[STAGE_COUNT];
} rank_result;

/* Results in a row, with all that they point to. Zero it to start, and free `bytes`. */
typedef struct packed_results {
    buffer bytes;
    size_t size;
} packed_results;

status result_pack(const file_result *result, packed_results *packed);
/* Appends copies of the results in these bytes. */
status results_unpack(pool *owner, const char *bytes, size_t size, result_list *results);

#endif
