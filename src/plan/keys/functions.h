/* The functions of computed keys. A new one is a row in the table of functions.c. */
#ifndef PLAN_FUNCTIONS_H
#define PLAN_FUNCTIONS_H

#include "plan/keys/call.h"

enum { STRIP_LENGTH = 512 };

/* Some values of an operand or a result. What a gap holds has no meaning, but is no NaN. */
typedef struct value_strip {
    union {
        double reals[STRIP_LENGTH];
        int64_t integers[STRIP_LENGTH];
        uint64_t words[STRIP_LENGTH];
    };
    bool gaps[STRIP_LENGTH];
} value_strip;

typedef enum operand_use {
    AS_NUMBERS, /* each in the widest type of its kind */
    AS_REALS,
    AS_VECTORS, /* of reals, with a strip for each component */
    AS_LABELS   /* words that differ where neighbours do, also of strings and categories */
} operand_use;

typedef struct key_function {
    const char *name, *usage;
    size_t operand_count;
    operand_use use;
    bool takes_number; /* as an optional last argument */
    /* Checks the operands and that number, which may be NULL, and says what the result is. */
    status (*prepare)(sort_plan *plan, computed *call, const char *number, number_kind *result);
    /* The result comes with a gap wherever an operand has one. */
    status (*apply)(const computed *call, const value_strip *operands, size_t count, value_strip *result);
    /* Instead of that, for a function whose values depend on their neighbours. */
    status (*read)(const computed *call, const box *part, char *data, chunk_space *space);
    /* Optional and collective: finds what it must know of all places. */
    status (*survey)(computed *call, const survey_crew *crew);
} key_function;

/* NULL if there is none. */
const key_function *function_named(const char *name, size_t length);
const char *function_names(pool *owner);

/* The rest is for the functions, in operands.c. */

/* A box, cut into tiles of whole chunks that are small enough to read at once. */
typedef struct operand_tiles {
    box area, chunks, tiles;
    uint64_t chunk[MAX_DIMS], chunks_in_tile[MAX_DIMS];
    uint64_t count, bytes; /* of tiles, and of the memory to read one */
} operand_tiles;

operand_tiles operands_cut(const computed *call, const box *area);
box operands_tile(const operand_tiles *cut, uint64_t n);

/* Gets `count` places of a tile, from its `first` on. */
typedef status (*strip_visitor)(void *context, const value_strip *operands, const box *tile, uint64_t first,
                                size_t count);
/* Visits the operands' values in a box of places, tile by tile. */
status operands_scan(const computed *call, const box *area, chunk_space *space, strip_visitor visit,
                     void *context);

typedef status (*survey_unit)(void *context, uint64_t unit, chunk_space *space);
/* Collective: shares the units out among all threads of all ranks. */
status operands_survey(const computed *call, const survey_crew *crew, uint64_t units, survey_unit run,
                       void *context);

/* morton.c and stretch.c */
status morton_prepare(sort_plan *plan, computed *call, const char *number, number_kind *result);
status morton_apply(const computed *call, const value_strip *operands, size_t count, value_strip *result);
status morton_survey(computed *call, const survey_crew *crew);
status stretch_prepare(sort_plan *plan, computed *call, const char *number, number_kind *result);
status stretch_read(const computed *call, const box *part, char *data, chunk_space *space);
status stretch_survey(computed *call, const survey_crew *crew);

#endif
