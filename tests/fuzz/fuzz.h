/* What the fuzzer's parts share. Each part takes some bytes, which end with an extra zero. */
#ifndef FUZZ_H
#define FUZZ_H

#include <stdlib.h>

#include "cli/options.h"
#include "job/job.h"

#define REQUIRE(condition) ((condition) ? (void)0 : abort())

/* A small file with a matrix, a table and uneven rows, and a plan that sorts its matrix. */
extern input sample;
extern sort_plan sample_plan;
void create_sample(const char *path);

typedef void fuzz_part(pool *scope, char *text, size_t size);

/* What users write. */
fuzz_part fuzz_options, fuzz_size, fuzz_key_path, fuzz_expression, fuzz_attributes;
/* What rowsort stores. */
fuzz_part fuzz_journal, fuzz_schedule, fuzz_piece, fuzz_chunk, fuzz_manifest;

#endif
