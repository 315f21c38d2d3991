/* rowsort-bench: the tables that it prints, and its exit status. */
#include <errno.h>

#include "operations.h"

static const bench_device *device_of(rowsort_device kind) {
#if ROWSORT_HAS_CUDA
    if (kind == ROWSORT_GPU)
        return &gpu_device;
#endif
    (void)kind;
    return &cpu_device;
}

static const char *copy_keys(const trial *sort, void *workspace, size_t *workspace_size) {
    (void)workspace_size;
    if (workspace != NULL)
        device_of(sort->device)
            ->copy(sort->output, sort->input, sort->element_count * (sort->format.bits / 8));
    return NULL;
}

static bool peers_can_sort(const benchmark *bench, rowsort_type type) {
    return bench->options->with_peers && bench->device->kind == ROWSORT_GPU && !bench->options->descending &&
           (type == ROWSORT_INT32 || type == ROWSORT_INT64);
}

/* The library first, then any peers. Returns their count. */
enum { MOST_SORTERS = 4 };
static size_t list_sorters(const benchmark *bench, rowsort_type type, contestant sorters[MOST_SORTERS]) {
    sorters[0] = (contestant){"rowsort", sort_rows, bench->device->is_sorted};
#if ROWSORT_HAS_CUDA
    sorters[1] = (contestant){"CUB sort", cub_segmented_sort, bench->device->is_sorted};
    sorters[2] = (contestant){"CUB radix", cub_segmented_radix_sort, bench->device->is_sorted};
    sorters[3] = (contestant){"CUB rows", cub_radix_sort_per_row, bench->device->is_sorted};
#endif
    return peers_can_sort(bench, type) ? MOST_SORTERS : 1;
}

/* The last peer takes a call for each row, which is slow unless the rows are long or few. */
static bool takes_part(size_t sorter, const trial *sort) {
    return sorter + 1 < MOST_SORTERS || (sort->offsets == NULL && sort->row_count <= 2048);
}

static trial keys_only(trial sort) {
    sort.indices = NULL;
    return sort;
}

static void print_heading(const benchmark *bench, rowsort_type type, key_pattern pattern,
                          const contestant *sorters, size_t count) {
    printf("\n%s, %s keys%s, in Gkeys/s\n%-22s | %-*s | with indices\n%-12s %9s", type_name(type),
           pattern_name(pattern), bench->options->descending ? ", descending" : "", "", (int)(8 + 10 * count),
           "keys alone", "shape", "copy");
    for (size_t column = 0; column < 2 * count; column++)
        printf("%s %9s", column % count == 0 ? " | method  " : "", sorters[column % count].name);
    printf("\n");
}

static void print_sorts(benchmark *bench, rowsort_type type, key_pattern pattern) {
    contestant sorters[MOST_SORTERS] = {0};
    const size_t count = list_sorters(bench, type, sorters);
    bool has_heading = false;
    for (size_t i = 0; i < bench->options->shapes.count && bench->failure == NULL; i++) {
        const shape *rows = &bench->options->shapes.items[i];
        if (!is_plain_sort(rows))
            continue;
        if (!has_heading)
            print_heading(bench, type, pattern, sorters, count);
        has_heading = true;
        trial sort;
        if (open_trial(bench, rows, type, pattern, &sort)) {
            const trial variants[] = {keys_only(sort), sort};
            printf("%-12s", rows->name);
            print_rate(bench, rows, &variants[0], (contestant){"copy", copy_keys, bench->device->is_copied});
            for (size_t column = 0; column < 2 * count; column++) {
                if (column % count == 0)
                    printf(" | %-8s", method_of(&variants[column / count]));
                if (takes_part(column % count, &sort))
                    print_rate(bench, rows, &variants[column / count], sorters[column % count]);
                else
                    printf(" %9s", "-");
            }
            printf("\n");
        }
        close_trial(bench, &sort);
    }
}

static void print_time(benchmark *bench, const trial *sort, contestant who) {
    const double seconds = measure(bench, &reference_shape, sort, who);
    if (!isnan(seconds))
        printf("%-22s %9.3f\n", who.name, seconds * 1e3);
}

#if ROWSORT_HAS_CUDA
static void print_layouts(benchmark *bench, trial *fields) {
    fields->records = bench->device->allocate(2 * fields->element_count * sizeof *fields->records);
    if (fields->records == NULL) {
        bench->failure = "out of memory";
        return;
    }
    make_records(fields);
    fields->index_bits = 32;
    trial records = *fields;
    records.indices = (int32_t *)records.output + 1;
    records.output_stride = 2;
    printf("\nThe same shape with two int32 fields, as arrays and as records, in ms\n");
    print_time(bench, fields, (contestant){"update arrays", update_fields, is_updated});
    print_time(bench, &records, (contestant){"update records", update_records, is_updated});
    print_time(bench, fields, (contestant){"sort arrays", sort_fields, bench->device->is_sorted});
    print_time(bench, &records, (contestant){"sort records", sort_records, bench->device->is_sorted});
}
#endif

static void print_reference_job(benchmark *bench) {
    trial sort;
    if (open_trial(bench, &reference_shape, ROWSORT_INT32, KEYS_UNIFORM, &sort)) {
        const trial keys = keys_only(sort);
        contestant sorters[MOST_SORTERS] = {0};
        const size_t count = list_sorters(bench, ROWSORT_INT32, sorters);
        printf("\nThe reference job, %s int32, in ms\n", reference_shape.name);
        print_time(bench, &keys, (contestant){"copy", copy_keys, bench->device->is_copied});
        for (size_t i = 0; i < count; i++)
            if (takes_part(i, &keys))
                print_time(bench, &keys, sorters[i]);
#if ROWSORT_HAS_CUDA
        if (count > 1)
            print_time(bench, &keys,
                       (contestant){"Thrust per row", thrust_sort_per_row, gpu_device.is_sorted});
        if (bench->device->kind == ROWSORT_GPU && bench->failure == NULL)
            print_layouts(bench, &sort);
#endif
    }
    close_trial(bench, &sort);
}

static void run(benchmark *bench) {
    const bench_options *options = bench->options;
    const char *device_name = bench->device->name();
    printf("rowsort %s on %s", rowsort_version(), device_name);
    if (bench->device->kind == ROWSORT_CPU)
        printf(", %zu thread%s", options->threads, options->threads == 1 ? "" : "s");
    printf("\n");
    if (bench->json != NULL)
        fprintf(bench->json, "{\"version\": \"%s\", \"device\": \"%s\", \"hardware\": \"%s\", \"results\": [",
                rowsort_version(), bench->device->kind == ROWSORT_GPU ? "gpu" : "cpu", device_name);

    for (size_t i = 0; i < options->type_count * options->pattern_count && bench->failure == NULL; i++) {
        const rowsort_type type = options->types[i / options->pattern_count];
        const key_pattern pattern = options->patterns[i % options->pattern_count];
        print_sorts(bench, type, pattern);
        print_operations(bench, &options->shapes, type, pattern);
    }
    if (options->with_extras) {
        static shape_list operations;
        list_default_operations(&operations);
        print_operations(bench, &operations, ROWSORT_FLOAT32, KEYS_NORMAL);
    }
    if (options->with_extras && bench->failure == NULL)
        print_reference_job(bench);
    if (bench->json != NULL)
        fprintf(bench->json, "\n]}\n");
}

static int cannot_write(const char *path, int status) {
    fprintf(stderr, "rowsort bench: cannot write '%s': %s\n", path, strerror(errno));
    return status;
}

int main(int argc, char **argv) {
    static bench_options options;
    parse_options(argc, argv, &options);
    if (!options.device_is_chosen)
        options.device = rowsort_check_device(ROWSORT_GPU) == ROWSORT_NO_GPU ? ROWSORT_CPU : ROWSORT_GPU;
    if (rowsort_check_device(options.device) != ROWSORT_OK) {
        fprintf(stderr, "rowsort bench: %s\n", rowsort_last_error());
        return STATUS_BAD_OPTIONS;
    }

    benchmark bench = {.options = &options, .device = device_of(options.device)};
    if (options.json_path != NULL)
        bench.json = fopen(options.json_path, "w");
    if (options.json_path != NULL && bench.json == NULL)
        return cannot_write(options.json_path, STATUS_BAD_OPTIONS);
    run(&bench);
    if (bench.json != NULL && (ferror(bench.json) | fclose(bench.json)) != 0)
        return cannot_write(options.json_path, STATUS_FAILED);
    if (bench.failure != NULL) {
        fprintf(stderr, "rowsort bench: %s\n", bench.failure);
        return STATUS_FAILED;
    }
    return bench.wrong_count != 0 ? STATUS_WRONG : 0;
}
