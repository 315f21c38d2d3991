# shellcheck shell=bash
# What the jobs share: the site's settings, placing the ranks, and running a sort until it is done.

fail() {
    echo "rowsort: $*" >&2
    exit 2
}

jobs_folder=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd -P)
settings=${XDG_CONFIG_HOME:-${HOME:-}/.config}/rowsort/settings.sh
[[ -e $settings ]] || settings=$jobs_folder/settings.sh
settings=${ROWSORT_SETTINGS:-$settings}
[[ $settings == /* ]] || settings=$PWD/$settings
# shellcheck source=jobs/settings.sh
source "$settings" || fail "cannot apply the settings in $settings"

# After PATH come the program of a checkout, and that of an installation.
ROWSORT=$(PATH=$PATH:$jobs_folder/../build:$jobs_folder/../../../bin command -v "${ROWSORT:-rowsort}") ||
    fail "cannot find the rowsort program; put it in PATH, or set ROWSORT in $settings"
export ROWSORT ROWSORT_LAUNCHER=${ROWSORT_LAUNCHER:-srun --mpi=pmix}
read -ra launcher <<<"$ROWSORT_LAUNCHER"
most_requeues=${ROWSORT_MAX_REQUEUES:-10}
[[ $most_requeues =~ ^(0|[1-9][0-9]*)$ ]] || fail "ROWSORT_MAX_REQUEUES is '$most_requeues', not a number"

# sbatch -c counted the cores of one task a node, which the ranks now share. From Slurm 23.11 on, srun also
# finds that count in a list such as "cpu=8,gres/tmp=1".
forget_cpus_per_task() {
    local entries entry kept=""
    IFS=, read -ra entries <<<"${SLURM_TRES_PER_TASK:-}"
    for entry in "${entries[@]}"; do
        [[ $entry == cpu[:=]* ]] || kept+=${kept:+,}$entry
    done
    unset SLURM_CPUS_PER_TASK SLURM_TRES_PER_TASK
    [[ -z $kept ]] || export SLURM_TRES_PER_TASK=$kept
}

# Has the launcher start a rank per GPU, unless the job asked for a number of tasks.
place_ranks() {
    local nodes=$SLURM_JOB_NUM_NODES gpus=${SLURM_GPUS_ON_NODE:-0}
    ((gpus)) || echo "rowsort: this job has no GPU; sbatch --gpus-per-node asks for some" >&2
    if [[ -z ${SLURM_NTASKS:-} ]]; then
        local each=$((gpus ? gpus : 1))
        export SLURM_NTASKS=$((nodes * each)) SLURM_NTASKS_PER_NODE=$each SLURM_TASKS_PER_NODE="$each(x$nodes)"
        forget_cpus_per_task
    fi
    export SLURM_EXPORT_ENV=ALL # the ranks need the settings' modules, even after sbatch --export=NONE
    # Some versions of srun do not inherit this.
    [[ -z ${SLURM_CPUS_PER_TASK:-} ]] || export SRUN_CPUS_PER_TASK=$SLURM_CPUS_PER_TASK
    # To Slurm, all of mpirun's ranks on a node are one task.
    [[ ${launcher[0]##*/} == srun || -z ${SLURM_GPUS_PER_TASK:-} || $SLURM_NTASKS -le $nodes ]] ||
        fail "under ${launcher[0]}, --gpus-per-task gives a node's ranks the same GPU; use --gpus-per-node"
}

requeue() {
    local task=$SLURM_JOB_ID done_before=${SLURM_RESTART_COUNT:-0}
    # One task of an array has the whole array's job id.
    [[ -z ${SLURM_ARRAY_JOB_ID:-} ]] || task=${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID
    # scancel stops the ranks with the same status, and a requeue would undo it.
    [[ $(squeue --noheader --jobs "$task" --format %T) == RUNNING ]] || return
    if ((done_before < most_requeues)); then
        echo "rowsort: requeue $((done_before + 1)) of at most $most_requeues" >&2
        scontrol requeue "$task"
    else
        echo "rowsort: unfinished after $done_before requeues; submit the job again to continue" >&2
    fi
}

# Ends the job with the status of rowsort sort, which gets these arguments.
sort_until_done() {
    local resume=(--resume) warned="" sorter status word
    for word; do [[ $word != --resume ]] || resume=(); done
    place_ranks

    # Only the shell gets Slurm's warning, and it runs a trap only while no command is in the foreground.
    trap 'warned=yes; kill -USR1 "${sorter:-}" 2>/dev/null' USR1
    "${launcher[@]}" "$ROWSORT" sort "${resume[@]}" "$@" </dev/null &
    sorter=$!
    while kill -0 "$sorter" 2>/dev/null; do wait "$sorter"; done
    wait "$sorter"
    status=$?

    # A launcher that is still starting dies of the warning instead of passing it on.
    [[ $warned && $status -gt 128 ]] && status=75
    ((status != 75)) || requeue
    exit "$status"
}
