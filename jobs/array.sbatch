#!/bin/bash
# Sorts the files of a folder. Each task of the array takes its share of them in one launch, and
# requeues itself at its time limit. Options for rowsort sort come last:
#
#   sbatch --array 0-15 --gpus-per-node 1 array.sbatch INPUT_FOLDER OUTPUT_FOLDER --key jets/pt
#   sbatch --array 0-15 --gpus-per-node 1 array.sbatch FOLDER --in-place --key jets/pt
#
#SBATCH --job-name=rowsort-array
#SBATCH --output=rowsort-%A_%a.out
#SBATCH --array=0-3
#SBATCH --mincpus=4
#SBATCH --time=1:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append

# Slurm runs a copy of this file, but remembers the original's path, followed by the arguments.
submitted=$(squeue --noheader --jobs "${SLURM_JOB_ID:?submit this script with sbatch}" --format %o | head -n 1)
# shellcheck source=jobs/common.sh
source "$(dirname "${submitted%%.sbatch *}")/common.sh" || exit 2

case ${2:-} in
--in-place) destination=(--in-place) ;;
"" | -*) fail "array.sbatch takes an input folder, an output folder or --in-place, and then options" ;;
*) destination=("--output=${2%/}/") ;;
esac
for word in "${@:3}"; do
    [[ $word != --concat ]] ||
        fail "each task has only some of the files, so --concat would not join them; use sort.sbatch"
done
[[ -d $1 ]] || fail "$1 is not a folder"
tasks=$SLURM_ARRAY_TASK_COUNT
((SLURM_ARRAY_TASK_MAX - SLURM_ARRAY_TASK_MIN + 1 == tasks)) ||
    fail "--array must be a range without gaps, such as 0-15, or files would be left out"

# The tasks take the files in turn, in an order that is the same for every task.
LC_ALL=C
shopt -s extglob
pattern=${ROWSORT_PATTERN:-'*.@(h5|hdf5|hdf|he5|h5ad|h5mu|loom|nwb|nc|nc4|mat)'}
found=0 mine=()
for file in "${1%/}"/*; do
    # shellcheck disable=SC2053 # it is meant as a pattern
    [[ ! -d $file && ${file##*/} == $pattern ]] || continue
    ((found++ % tasks != SLURM_ARRAY_TASK_ID - SLURM_ARRAY_TASK_MIN)) || mine+=("$file")
done
((found)) || fail "no file in $1 matches $pattern; set ROWSORT_PATTERN"
echo "rowsort: this task has ${#mine[@]} of the $found files" >&2
((${#mine[@]})) || exit 0

sort_until_done "${destination[@]}" "${@:3}" -- "${mine[@]}"
