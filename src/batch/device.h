/* Decides where each batch is sorted, as --device asks.
 *
 * CUDA takes about half a second to start and end, which is longer than most jobs. So `auto` begins on the
 * CPU, starts the GPU only once the sorting still to come would outlast that, and hands over when it is
 * ready. */
#ifndef BATCH_DEVICE_H
#define BATCH_DEVICE_H

#include "batch/gpu.h"

typedef enum device_choice { DEVICE_CPU, DEVICE_GPU, DEVICE_AUTO } device_choice;

/* Call it before any other thread exists. Without it, all batches go to the CPU. `gpu_memory` may be 0. */
void device_choose(device_choice choice, uint64_t gpu_memory);
/* Under --device gpu, this starts the GPU on another thread. MPI must have started. */
void device_set_ranks(int position, int local_size, int threads);
/* Whether every batch must go to the GPU. */
bool device_insists(void);
/* Under --device gpu, waits for the GPU's start, and gives STATUS_BAD_INPUT if there is none to use. */
status device_require(void);

/* A stretch of work whose progress tells whether the GPU would pay. */
typedef struct device_trial {
    double sort_seconds_before;
    uint64_t units, bytes; /* of this rank */
    int threads;
} device_trial;

device_trial device_trial_begin(uint64_t units, uint64_t bytes, int threads);
/* Under --device auto, starts the GPU if it would pay. Only the main thread calls this and the next. */
void device_consider(const device_trial *trial, uint64_t units_done);
/* Starts the GPU whatever the job's size, unless the choice is the CPU. */
void device_start(void);

/* Whether keeping this many bytes on the GPU would earn its start back. */
bool device_would_pay(uint64_t bytes);
/* Starts the GPU, and gives the most that this rank may yet keep there: 0 if there is none to use. */
uint64_t device_budget(void);
/* Memory that counts against that budget. */
status device_allocate(uint64_t size, char **memory);
void device_free(char *memory, uint64_t size);

/* Where the calling thread's next batch goes. `claim` is the GPU memory that it and the threads numbered
 * before it need together: under --device auto, a thread that does not fit stays on the CPU. */
status device_for_batch(uint64_t claim, bool *on_gpu);
/* How many of these threads may work. Under --device gpu, each needs its share of the GPU's memory. */
int device_limit_threads(int threads, uint64_t bytes_each);
/* Keeps the calling thread on the cores near the GPU. */
void device_move_near(void);

/* NULL if the GPU was never started. Waits for a start that is under way. */
const gpu_facts *device_gpu(void);
void device_end(void);

#endif
