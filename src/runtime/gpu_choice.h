/* Which of its visible GPUs a rank takes. Nothing here starts CUDA.
 *
 * A rank's position counts the earlier ranks of its node that see the same GPUs, and it takes the GPU at that
 * position, modulo their number. Under `srun --gpu-bind=closest`, ranks 0 and 2 may see GPUs 0 and 1, and
 * ranks 1 and 3 see GPUs 2 and 3. Their positions are 0, 0, 1 and 1, so they take GPUs 0, 2, 1 and 3. */
#ifndef RUNTIME_GPU_CHOICE_H
#define RUNTIME_GPU_CHOICE_H

#include "runtime/ranks.h"

/* Makes a first choice, by the launcher's number for this task. Call it before any other thread exists. A
 * process can use only the first MIG instance that it sees, so CUDA_VISIBLE_DEVICES is narrowed to the
 * rank's own. */
void gpu_choice_prepare(void);
/* Collective. Returns the position, and chooses again if that is not the launcher's number. CUDA reads the
 * variable only once, so it must start after this. */
int gpu_choice_settle(const rank_group *world);
/* The entry of CUDA_VISIBLE_DEVICES that the rank takes, or "" if there is none. */
const char *gpu_choice_visible_device(void);

#endif
