/* Reads a column of strings as numbers that rise, stay and fall where the strings do: "a a c b" gives
 * 2 2 4 2. Only neighbours compare as their strings do, which is all that --group-by needs. A gap gets an odd
 * number. */
#ifndef PLAN_STRING_NUMBERS_H
#define PLAN_STRING_NUMBERS_H

#include "hdf5/variable.h"
#include "plan/plan.h"

typedef struct string_numbers {
    const selection *text;
    const text_list *gaps;
    bool is_gap;
    variable_reader items;
    buffer last;
    size_t last_length;
    int64_t number;
} string_numbers;

/* False if the selection holds no strings. */
bool string_numbers_begin(const selection *text, const text_list *gaps, string_numbers *reader);
/* Each part of the dataset must follow the one before. */
status string_numbers_read(string_numbers *reader, const box *part, int64_t *numbers);
void string_numbers_free(string_numbers *reader);

#endif
