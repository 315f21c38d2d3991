/* Where the time goes. Each thread is in one stage at a time; the process sums them. */
#ifndef BASE_STAGE_H
#define BASE_STAGE_H

typedef enum stage {
    STAGE_START,  /* starting MPI */
    STAGE_PLAN,   /* describing the input and scanning its offsets */
    STAGE_LAYOUT, /* copying the rest of the input and creating datasets */
    STAGE_MERGE,
    STAGE_SYNC,
    /* From here on, stages that all workers run side by side. */
    STAGE_GPU_START,
    STAGE_READ,
    STAGE_DECOMPRESS,
    STAGE_ARRANGE,
    STAGE_TRANSFER,
    STAGE_SORT,
    STAGE_COMPRESS,
    STAGE_WRITE,
    STAGE_VERIFY,
    STAGE_SPLIT,    /* finding where the slabs of long rows lie in their runs */
    STAGE_EXCHANGE, /* fetching sorted runs from other ranks */
    STAGE_COUNT,
    STAGE_IDLE = STAGE_COUNT
} stage;

#define FIRST_WORKER_STAGE STAGE_GPU_START

/* Returns the stage that the thread was in. */
stage stage_enter(stage next);
void stage_restore(const stage *earlier);
/* The thread is in this stage until the enclosing block ends. */
#define IN_STAGE(next)                                                                                       \
    __attribute__((cleanup(stage_restore), unused)) const stage outer_stage = stage_enter(next)

/* Leaves this thread's time out of the sums from now on. */
void stage_stop_counting(void);
/* For time that a device or another process measured. It may be negative. */
void stage_add(stage which, double seconds);
double stage_seconds(stage which);
const char *stage_name(stage which);
/* For profilers: called at each change. Set it before any thread starts. */
void stage_observe(void (*observer)(stage left, stage entered));

double clock_seconds(void);
void sleep_seconds(double seconds);

#endif
