/* Random matrices. Each value is a hash of the seed and its place, so no rank depends on another. */
#include <math.h>

#include "base/stage.h"
#include "target/target.h"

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

/* Any integer of the type, or a float from 0 to 1. */
static void store_any(const number_format *format, uint64_t random, char *to) {
    if (format->kind == NUMBER_FLOAT)
        store(format, (double)(random >> 11) * 0x1p-53, to);
    else
        memcpy(to, &random, format->size);
}

typedef struct generator {
    array values;
    const generate_spec *spec;
    uint64_t number; /* of the dataset */
} generator;

static status generate_part(const array *self, const box *part, char *data, chunk_space *space) {
    (void)space;
    IN_STAGE(STAGE_ARRANGE);
    const generator *source = self->compute_context;
    const generate_spec *spec = source->spec;
    number_format format;
    number_named(spec->type, &format);
    const uint64_t stream = random_at(mix(spec->seed), source->number);
    const uint64_t values = format.size > 1 ? UNIFORM_VALUES : format.kind == NUMBER_SIGNED ? 128 : 256;
    const bool gamma = strcmp(spec->distribution, "gamma") == 0;
    const bool full = strcmp(spec->distribution, "full") == 0;
    line_walk walk;
    line_walk_start(&walk, part, &self->extent, part);
    while (line_walk_next(&walk)) {
        for (uint64_t i = 0; i < walk.length; i++) {
            const uint64_t random = random_at(stream, walk.offset[0] + i);
            if (full) {
                store_any(&format, random, data + (walk.offset[1] + i) * format.size);
                continue;
            }
            const double value =
                gamma ? gamma_value(random) : (double)(int32_t)((random >> 32) * values >> 32);
            store(&format, value, data + (walk.offset[1] + i) * format.size);
        }
    }
    return STATUS_OK;
}

static const target_kind generated_targets = {0};

status plan_generation(const sort_spec *spec, const generate_spec *generate, pool *owner, sort_plan *plan) {
    const box shape = {2, {0}, {generate->rows, generate->cols}};
    *plan = (sort_plan){.owner = owner,
                        .spec = *spec,
                        .shape = shape,
                        .out_shape = shape,
                        .axis = 1,
                        .survey.rows = generate->rows};
    if (box_volume(&shape) > MAX_ELEMENTS || max_u64(generate->rows, generate->cols) > MAX_ELEMENTS)
        return fail(STATUS_BAD_INPUT,
                    "the limit is 2^48 elements in a dataset; ask for fewer --rows or --cols");
    const datatype *type = standard_type(generate->type);
    array layout = {.type = type,
                    .element_size = type->size,
                    .extent = shape,
                    .max_sides = {generate->rows, generate->cols},
                    .chunk = {generate->chunk_rows, generate->cols},
                    .storage = generate->chunk_rows ? STORAGE_CHUNKED : STORAGE_CONTIGUOUS};
    for (uint64_t n = 0; n <= generate->fields; n++) {
        TRY_ALLOC(layout.place.path = n ? pool_format(owner, "/field%d", (int)n - 1) : "/keys");
        generator *source = pool_alloc(owner, 1, sizeof *source);
        TRY_ALLOC(source);
        *source = (generator){layout, generate, n};
        source->values.compute = generate_part;
        source->values.compute_context = source;
        TRY(plan_add_target(
            plan, &(output_target){layout, TARGET_ADDED, NULL, false},
            (target_source){.kind = &generated_targets, .timing = COPIED, .from = &source->values}, true));
    }
    return STATUS_OK;
}
