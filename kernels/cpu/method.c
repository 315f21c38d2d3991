#include "method.h"

#include <stdlib.h>
#include <string.h>

#define ROUTINES(method) &rowsort_cpu_routines_##method##_32, &rowsort_cpu_routines_##method##_64

extern const word_routines rowsort_cpu_routines_avx512_32, rowsort_cpu_routines_avx512_64,
    rowsort_cpu_routines_avx2_32, rowsort_cpu_routines_avx2_64, rowsort_cpu_routines_portable_32,
    rowsort_cpu_routines_portable_64;

static bool always(void) {
    return true;
}

#if ROWSORT_X86_METHODS
static bool has_avx2(void) {
    __builtin_cpu_init(); /* a caller's constructor may run before the one that does this */
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
           __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("popcnt");
}

static bool has_avx512(void) {
    return has_avx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
           __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
}
#endif

/* Fastest first. Other processors accept the x86 names too, so one setting can serve a mixed cluster. */
static const cpu_method methods[] = {
#if ROWSORT_X86_METHODS
    {"avx512", has_avx512, ROUTINES(avx512)},
    {"avx2", has_avx2, ROUTINES(avx2)},
#else
    {.name = "avx512"},
    {.name = "avx2"},
#endif
    {"portable", always, ROUTINES(portable)},
};

rowsort_status rowsort_cpu_choose_method(const cpu_method **method) {
    const char *cap = getenv("ROWSORT_CPU");
    bool allowed = cap == NULL || cap[0] == '\0';
    for (size_t i = 0; i < sizeof methods / sizeof *methods; i++) {
        *method = &methods[i];
        allowed = allowed || strcmp(cap, methods[i].name) == 0;
        if (allowed && methods[i].is_supported != NULL && methods[i].is_supported())
            return ROWSORT_OK;
    }
    return rowsort_fail(ROWSORT_INVALID_ARGUMENT, "ROWSORT_CPU is '%s'; it takes avx512, avx2 or portable",
                        cap);
}

/* The routines whose words hold the first key's leading bits and an index. */
static const word_routines *routines_for_order(const cpu_method *method, const row_batch *batch) {
    const size_t width = batch->task->keys[0].width;
    const size_t limit = width == sizeof(int64_t) ? LONGEST_NARROW_ROW_OF_64_BIT_KEYS : LONGEST_NARROW_ROW;
    const bool fits_whole = batch->task->job.key_count == 1 && 8 * width + index_bits_of(batch) <= 32;
    return batch->longest <= limit || fits_whole ? method->narrow : method->wide;
}

row_order rowsort_cpu_order(const cpu_method *method, const row_batch *batch) {
    if (batch->task->job.key_count == 1 && batch->count <= INT32_MAX &&
        (routines_for_codes(method, batch)->order_monotone(batch) ||
         method->narrow->order_by_counting(batch)))
        return (row_order){batch->words, sizeof(int32_t), BARE_INDICES};
    return routines_for_order(method, batch)->order(batch);
}
