/* morton(v): the Z-order code of vectors. With 2 bits, the cell (2, 1) is 10 and 01, and gets 1001. */
#include <math.h>
#include <pthread.h>
#include <stdlib.h>

#include "plan/keys/functions.h"

enum { DEFAULT_BITS = 21 };

status morton_prepare(sort_plan *plan, computed *call, const char *number, number_kind *result) {
    (void)plan;
    const size_t components = call->operands->components;
    const long most = (long)(64 / components);
    const long bits = !number                                ? DEFAULT_BITS
                      : number[strspn(number, "0123456789")] ? 0
                                                             : strtol(number, NULL, 10);
    if (bits < 1 || bits > most)
        return fail(STATUS_BAD_INPUT, "%s: for %zu components, BITS is a number from 1 to %ld",
                    call->result.value.path, components, most);
    call->bits = (int)bits;
    *result = NUMBER_UNSIGNED;
    return STATUS_OK;
}

/* Puts one zero, or two, before each bit. */
static uint64_t spread_bits(uint64_t x, size_t components) {
    if (components == 2) {
        x = (x | x << 16) & 0x0000ffff0000ffff;
        x = (x | x << 8) & 0x00ff00ff00ff00ff;
        x = (x | x << 4) & 0x0f0f0f0f0f0f0f0f;
        x = (x | x << 2) & 0x3333333333333333;
        return (x | x << 1) & 0x5555555555555555;
    }
    x = (x | x << 32) & 0x001f00000000ffff;
    x = (x | x << 16) & 0x001f0000ff0000ff;
    x = (x | x << 8) & 0x100f00f00f00f00f;
    x = (x | x << 4) & 0x10c30c30c30c30c3;
    return (x | x << 2) & 0x1249249249249249;
}

status morton_apply(const computed *call, const value_strip *operands, size_t count, value_strip *result) {
    const size_t components = call->operands->components;
    const double cells = ldexp(1, call->bits);
    memset(result->words, 0, count * sizeof *result->words);
    for (size_t c = 0; c < components; c++) {
        /* Halving keeps the widest ranges finite. */
        const double scale = isinf(call->highest[c] - call->lowest[c]) ? 0.5 : 1;
        const double lowest = call->lowest[c] * scale, width = call->highest[c] * scale - lowest;
        for (size_t i = 0; width > 0 && i < count; i++) {
            const double cell = (operands[c].reals[i] * scale - lowest) / width * cells;
            const double bounded = cell < 0 ? 0 : cell > cells - 1 ? cells - 1 : cell;
            result->words[i] |= spread_bits((uint64_t)(int64_t)bounded, components) << (components - 1 - c);
        }
    }
    return STATUS_OK;
}

typedef struct ranges {
    size_t components;
    double lowest[MOST_COMPONENTS], highest[MOST_COMPONENTS];
} ranges;

static ranges empty_ranges(const computed *call) {
    return (ranges){
        call->operands->components, {INFINITY, INFINITY, INFINITY}, {-INFINITY, -INFINITY, -INFINITY}};
}

static status widen(void *context, const value_strip *operands, const box *tile, uint64_t first,
                    size_t count) {
    (void)tile, (void)first;
    ranges *found = context;
    for (size_t c = 0; c < found->components; c++) {
        double lowest = found->lowest[c], highest = found->highest[c];
        for (size_t i = 0; i < count; i++) {
            const double x = operands[c].reals[i];
            if (operands[c].gaps[i] || isinf(x))
                continue;
            lowest = x < lowest ? x : lowest;
            highest = x > highest ? x : highest;
        }
        found->lowest[c] = lowest;
        found->highest[c] = highest;
    }
    return STATUS_OK;
}

typedef struct range_survey {
    const computed *call;
    operand_tiles cut;
    pthread_mutex_t lock;
    ranges found; /* by this rank */
} range_survey;

static status survey_tile(void *context, uint64_t unit, chunk_space *space) {
    range_survey *survey = context;
    const box tile = operands_tile(&survey->cut, unit);
    ranges own = empty_ranges(survey->call);
    TRY(operands_scan(survey->call, &tile, space, widen, &own));
    pthread_mutex_lock(&survey->lock);
    for (size_t c = 0; c < own.components; c++) {
        survey->found.lowest[c] = fmin(survey->found.lowest[c], own.lowest[c]);
        survey->found.highest[c] = fmax(survey->found.highest[c], own.highest[c]);
    }
    pthread_mutex_unlock(&survey->lock);
    return STATUS_OK;
}

/* The bits of doubles rise with them once the sign is flipped, and a negative one's others too. */
static double least_of_ranks(const rank_group *ranks, double value) {
    const uint64_t sign = (uint64_t)1 << 63;
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    bits = ranks_min(ranks, bits & sign ? ~bits : bits | sign);
    bits = bits & sign ? bits ^ sign : ~bits;
    memcpy(&value, &bits, sizeof bits);
    return value;
}

status morton_survey(computed *call, const survey_crew *crew) {
    range_survey survey = {call, operands_cut(call, &call->result.value.data.extent),
                           PTHREAD_MUTEX_INITIALIZER, empty_ranges(call)};
    TRY(operands_survey(call, crew, survey.cut.count, survey_tile, &survey));
    for (size_t c = 0; c < survey.found.components; c++) {
        call->lowest[c] = least_of_ranks(crew->ranks, survey.found.lowest[c]);
        call->highest[c] = -least_of_ranks(crew->ranks, -survey.found.highest[c]);
    }
    return STATUS_OK;
}
