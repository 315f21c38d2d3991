#include "batch/gpu.h"
#include "cli/options.h"
#include "hdf5/h5.h"
#include "runtime/ranks.h"

static const char overview[] =
    "Usage: rowsort COMMAND [OPTION]...\n"
    "Sorts the rows of matrices, and tables of any size, in HDF5 files. It also finds their top K,\n"
    "quantiles and ranks. It runs on GPUs or CPUs, alone or under mpirun or srun.\n"
    "\n"
    "Commands:\n"
    "  sort      sort, shuffle or summarise one or more files\n"
    "  verify    check a sorted file\n"
    "  inspect   list a file's datasets, and suggest how to sort them\n"
    "  generate  write a random matrix\n"
    "  bench     time the kernels\n"
    "`rowsort COMMAND --help` lists a command's options, and `rowsort --version` the versions.\n"
    "\n"
    "Examples:\n"
    "  rowsort generate -o random.h5\n"
    "  rowsort inspect random.h5\n"
    "  mpirun -n 2 --bind-to none rowsort sort random.h5 -o sorted.h5\n"
    "  rowsort verify sorted.h5 --against random.h5\n";

static const char statuses[] =
    "\nExit status: 0 done, 1 verify found a fault, 2 bad options or input, 3 the run failed,\n"
    "75 stopped by a signal (--resume continues).\n";

static const struct {
    command verb;
    const char *usage, *examples;
} pages[] = {
    {COMMAND_SORT,
     "Usage: rowsort sort INPUT... -o OUTPUT [OPTION]...\n"
     "Writes a copy of INPUT in which each row of the chosen datasets is sorted. The sort is stable,\n"
     "and NaNs and missing values go last. --key may be left out if there is one numeric dataset.\n"
     "A 1-D key sorts a table, whose places are its records. In a known format, such as AnnData\n"
     "or netCDF, all that belongs to them moves too. Elsewhere, carry or leave what looks related.\n"
     "Keys and groups may be computed by abs(x), div(x,y), morton(v), stretch(x), and of a time by\n"
     "year(t), month(t), dayofyear(t), hour(t) and season(t).\n"
     "`rowsort inspect INPUT` suggests a command for your file.\n",
     "  rowsort sort in.h5 -o out.h5\n"
     "  rowsort sort jets.h5 -o out.h5 --key-desc jets/pt --carry jets --indices jets/order\n"
     "  rowsort sort halos.h5 --in-place --key halos/id --carry halos\n"
     "  rowsort sort cells.h5ad -o out.h5ad --key obs/cell_type\n"
     "  rowsort sort rain-*.nc -o out.nc --concat --key rain --axis time --quantiles 0.1,0.9\n"
     "  rowsort sort plate*.h5ad -o shards/ --concat --join outer --shuffle 1 --split 16\n"
     "  srun --mpi=pmix rowsort sort runs/*.h5 -o sorted/ --key tracks/pt --resume\n"},
    {COMMAND_VERIFY,
     "Usage: rowsort verify FILE... [--against INPUT]... [OPTION]...\n"
     "Checks that each row of FILE is in order, and names the first that is not.\n"
     "With --against it checks that FILE holds exactly what sorting INPUT should give.\n"
     "Give it --recorded, or the options that the sort had; it ignores those that it has no use for.\n",
     "  rowsort verify out.h5 --key-desc jets/pt\n"
     "  rowsort verify out.h5 --against jets.h5 --key-desc jets/pt --carry jets\n"
     "  rowsort verify sorted/*.h5 --against runs/ --recorded\n"},
    {COMMAND_INSPECT,
     "Usage: rowsort inspect FILE [--json]\n"
     "Lists FILE's datasets, says why any cannot be a key, and suggests sort commands.\n",
     "  rowsort inspect jets.h5\n"},
    {COMMAND_GENERATE,
     "Usage: rowsort generate -o FILE [OPTION]...\n"
     "Writes the random matrix /keys. A seed gives the same data on any number of ranks.\n",
     "  rowsort generate -o random.h5\n"
     "  rowsort generate -o wide.h5 --rows 10000 --cols 4096 --type float32 --fields 2\n"},
};

static void print_option(const option *entry, FILE *out) {
    enum { HELP_COLUMN = 24 };
    int width = fprintf(out, "  %s--%s %s", strcmp(entry->name, "output") == 0 ? "-o, " : "", entry->name,
                        entry->value ? entry->value : "");
    if (width > HELP_COLUMN - 2) {
        fputc('\n', out);
        width = 0;
    }
    fprintf(out, "%*s%s%s\n", HELP_COLUMN - width, "", entry->help,
            option_repeats(entry) ? " (repeatable)" : "");
}

void print_help(command verb, FILE *out) {
    size_t page = 0;
    while (page < sizeof pages / sizeof *pages && pages[page].verb != verb)
        page++;
    if (page == sizeof pages / sizeof *pages) {
        fprintf(out, "%s%s", overview, statuses);
        return;
    }
    fputs(pages[page].usage, out);
    const char *heading = NULL;
    for (size_t i = 0; i < option_count; i++) {
        heading = option_table[i].heading ? option_table[i].heading : heading;
        if (!(option_table[i].commands & verb) ||
            (verb == COMMAND_VERIFY && option_table[i].commands & IGNORED_BY_VERIFY))
            continue;
        if (heading)
            fprintf(out, "\n%s:\n", heading);
        heading = NULL;
        print_option(&option_table[i], out);
    }
    fprintf(out, "\nExamples:\n%s%s", pages[page].examples, statuses);
}

void print_version(FILE *out) {
    fprintf(out, "rowsort %s\nCUDA %s\nMPI %s\nHDF5 %s\n", rowsort_version(), gpu_toolkit_version(),
            mpi_version(), h5_version());
}
