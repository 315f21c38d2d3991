#!/bin/bash
# One sort on any number of nodes, with a rank per GPU. It stops before its time limit, and requeues
# itself until it is done. The arguments are those of rowsort sort:
#
#   sbatch --nodes 4 --gpus-per-node 4 sort.sbatch in.h5 -o out.h5 --key jets/pt
#
#SBATCH --job-name=rowsort
#SBATCH --output=rowsort-%j.out
#SBATCH --mincpus=4
#SBATCH --time=1:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append

# Slurm runs a copy of this file, but remembers the original's path, followed by the arguments.
submitted=$(squeue --noheader --jobs "${SLURM_JOB_ID:?submit this script with sbatch}" --format %o | head -n 1)
# shellcheck source=jobs/common.sh
source "$(dirname "${submitted%%.sbatch *}")/common.sh" || exit 2

sort_until_done "$@"
