/* A function with its arguments, as found in a file. */
#ifndef PLAN_CALL_H
#define PLAN_CALL_H

#include "formats/cf_time.h"
#include "plan/plan.h"
#include "runtime/ranks.h"

enum { MOST_ARGUMENTS = 2, MOST_COMPONENTS = 3 };

/* An argument of a call, and how to find in it the values that its format's reader shows. */
typedef struct operand {
    key source;
    struct computed *call; /* that it is the result of; NULL if it is stored */
    array mask;            /* if source.meaning has one */
    gap_test gaps;
    bool is_text;
    number_kind kind;                 /* of the values that are shown */
    size_t components, component_gap; /* 1 but for vectors, and the bytes from one to the next */
} operand;

/* One call of a function. */
typedef struct computed {
    const char *name; /* of the function */
    const struct key_function *function;
    key result; /* its value.data is the view, of 8-byte numbers, and its value.path the expression */
    operand operands[MOST_ARGUMENTS];
    selection *reads; /* the stored values and masks that it needs, at any depth, from the left */
    size_t read_count;

    bool is_surveyed;
    cf_time time; /* of a calendar function's operand */
    int bits;     /* morton's, and the range of each component */
    double lowest[MOST_COMPONENTS], highest[MOST_COMPONENTS];
    uint64_t block, *starts; /* stretch's value at every `block`th place */
} computed;

/* The ranks, threads and memory for a survey. */
typedef struct survey_crew {
    const rank_group *ranks;
    int threads;
    uint64_t memory;
} survey_crew;

#endif
