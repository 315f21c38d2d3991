# shellcheck shell=bash
# Your site's settings. Edit this file, or copy it to ~/.config/rowsort/settings.sh, or name a copy in
# ROWSORT_SETTINGS. Every job runs it first. The commented values of the variables are their defaults.

# What `submit` puts before your own sbatch options. Plain sbatch does not read these.
# sbatch_options=(--account=my-project --partition=gpu)

# The modules that rowsort was built with.
# module load cuda openmpi hdf5

# The program: a path, or a name in PATH.
# ROWSORT=rowsort

# What starts the ranks. `srun --mpi=list` shows the choices; 'mpirun --bind-to none' also works.
# ROWSORT_LAUNCHER='srun --mpi=pmix'

# How often a job may requeue itself at its time limit.
# ROWSORT_MAX_REQUEUES=10

# Which files of its folder array.sbatch sorts.
# ROWSORT_PATTERN='*.@(h5|hdf5|hdf|he5|h5ad|h5mu|loom|nwb|nc|nc4|mat)'
