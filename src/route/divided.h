/* The route into several files; see target/division.h. A unit cuts what it writes at the parts' bounds, and
 * gives each stretch to its file as the direct or the chunked route would. */
#ifndef ROUTE_DIVIDED_H
#define ROUTE_DIVIDED_H

#include "array/number.h"
#include "route/route.h"
#include "target/division.h"

/* How parts store a sink, but for its length and its chunks along the divided axis. Most share one. */
typedef struct sink_storage {
    struct sink_storage *next;
    array layout;
    number_format format; /* if its values count from an origin */
} sink_storage;

typedef struct divided_sink {
    const divided_target *target;
    array layout; /* as the engine sees it */
    array_seams seams;
    number_format format;
    uint64_t largest_chunk;

    sink_storage *kinds;
    const sink_storage **storage; /* of each part */
    uint64_t *chunks;
} divided_sink;

typedef struct part_file {
    const char *path;   /* NULL if the passes write nothing there */
    const char *marker; /* a file that is there only while `path` is this run's */
    const char *undo;
    bool adopts_chunks, is_sharded;
    uint64_t layout_size; /* on the root rank */
    uint64_t *addresses;  /* of each contiguous sink, else 0 */
} part_file;

typedef struct divided_output {
    output_division division;
    divided_sink *sinks;
    part_file *files;
} divided_output;

extern const route_kind divided_route;

/* Needs the measured division. Call the second for each part that gets data, as division_fit_plan left it. */
status divided_begin(divided_output *parts);
status divided_add_part(divided_output *parts, size_t number, const sort_plan *part, const size_t *own);

/* A sink as one part has it, at its address if it is contiguous. */
array divided_layout(const divided_output *parts, size_t sink, size_t number, raw_file *file);
/* Fails if another run has used the part's folder since this one laid it out. */
status part_file_check(const part_file *part);

/* For divided.c. */
status divided_finish(const output_build *build);

#endif
