#!/bin/bash
# A strong or weak scaling sweep, from one rank up to all of the job's. The arguments are those of
# rowsort-scaling run:
#
#   sbatch --nodes 4 --gpus-per-node 4 --exclusive scaling.sbatch strong --rows 100000000
#   sbatch --nodes 4 --gpus-per-node 4 --exclusive scaling.sbatch weak -o weak-shards -- --shards
#
#SBATCH --job-name=rowsort-scaling
#SBATCH --output=rowsort-scaling-%j.out
#SBATCH --mincpus=4
#SBATCH --time=1:00:00
#SBATCH --no-requeue

# Slurm runs a copy of this file, but remembers the original's path, followed by the arguments.
submitted=$(squeue --noheader --jobs "${SLURM_JOB_ID:?submit this script with sbatch}" --format %o | head -n 1)
# shellcheck source=jobs/common.sh
source "$(dirname "${submitted%%.sbatch *}")/common.sh" || exit 2

place_ranks
exec "$jobs_folder/../scripts/scaling.py" run "$@"
