/* generate: each value is a hash of the seed and its place, so no rank depends on another. */
#include <math.h>

#include "cli/commands.h"
#include "base/stage.h"

enum { UNIFORM_VALUES = 10000 };

/* SplitMix64's output function. */
static uint64_t mix(uint64_t state) {
    state = (state ^ state >> 30) * 0xbf58476d1ce4e5b9;
    state = (state ^ state >> 27) * 0x94d049bb133111eb;
    return state ^ state >> 31;
}

static uint64_t random_at(uint64_t stream, uint64_t place) {
    return mix(stream + (place + 1) * 0x9e3779b97f4a7c15);
}

/* The sum of two exponential draws of mean 3. */
static double gamma_value(uint64_t random) {
    const double first = ((double)(random >> 32) + 1) * 0x1p-32,
                 second = ((double)(uint32_t)random + 1) * 0x1p-32;
    return rint(-3 * log(first * second) * 100) / 100;
}

static void store(const number_format *format, double value, char *to) {
    long double fitted = format->kind == NUMBER_FLOAT ? value : (double)(int32_t)value;
    if (format->size == 4 && format->kind == NUMBER_FLOAT) {
        memcpy(to, &(float){(float)value}, sizeof(float));
    } else if (format->size == 4) {
        memcpy(to, &(int32_t){(int32_t)value}, sizeof(int32_t));
    } else {
        if (format->kind == NUMBER_FLOAT)
            number_fit(format, &fitted);
        number_store(format, fitted, to);
    }
}

void generate_part(const sort_plan *plan, size_t target, const box *part, char *data) {
    IN_STAGE(STAGE_ARRANGE);
    const command_options *options = plan->options;
    number_format format;
    number_named(options->type, &format);
    const uint64_t stream = random_at(mix(options->seed), target);
    const uint64_t values = format.size > 1 ? UNIFORM_VALUES : format.kind == NUMBER_SIGNED ? 128 : 256;
    const bool gamma = strcmp(options->distribution, "gamma") == 0;
    run_walk runs;
    run_walk_start(&runs, part, &plan->shape, part);
    while (run_walk_next(&runs)) {
        for (uint64_t i = 0; i < runs.length; i++) {
            const uint64_t random = random_at(stream, runs.offset[0] + i);
            const double value =
                gamma ? gamma_value(random) : (double)(int32_t)((random >> 32) * values >> 32);
            store(&format, value, data + (runs.offset[1] + i) * format.size);
        }
    }
}

status plan_generation(const command_options *options, pool *owner, sort_plan *plan) {
    H5_LOCKED;
    const box shape = {2, {0}, {options->rows, options->cols}};
    *plan = (sort_plan){.owner = owner,
                    .options = options,
                    .shape = shape,
                    .out_shape = shape,
                    .axis = 1,
                    .survey.rows = options->rows};
    if (box_volume(&shape) > MAX_ELEMENTS || max_u64(options->rows, options->cols) > MAX_ELEMENTS)
        return fail(STATUS_BAD_INPUT,
                    "the limit is 2^48 elements in a dataset; ask for fewer --rows or --cols");
    number_format format;
    number_named(options->type, &format);
    array layout = {.type = number_create_type(&format),
                    .element_size = format.size,
                    .extent = shape,
                    .max_sides = {options->rows, options->cols},
                    .chunk = {options->chunk_rows, options->cols},
                    .storage = options->chunk_rows ? STORAGE_CHUNKED : STORAGE_CONTIGUOUS};
    TRY(pool_adopt(owner, h5_release, layout.type));
    for (uint64_t n = 0; n <= options->fields; n++) {
        TRY_ALLOC(layout.place.path = n ? pool_format(owner, "/field%d", (int)n - 1) : "/keys");
        TRY(plan_add_target(plan, &(output_target){layout, TARGET_ADDED, NULL, false},
                            (target_source){NO_COLUMN, 0}, true));
    }
    return STATUS_OK;
}

static status prepare(file_job *job) {
    const command_options *options = job->process->options;
    TRY(partial_name(&job->owner, job->output_path, job->place, &job->partial));
    return plan_generation(options, &job->owner, &job->plan);
}

static status generate(file_job *job) {
    TOGETHER(job->ranks, prepare(job));
    return job_produce(job);
}

status command_generate(process_state *process) {
    file_job job = job_for_world(process, NULL, process->options->output);
    return job_run(&job, generate);
}
