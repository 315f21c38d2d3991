/* The table of one method and word size. */
#include "variant.h"

const word_routines VARIANT(routines) = {
    .lone = VARIANT(lone),
    .lone_top_k = VARIANT(lone_top_k),
    .quantiles = VARIANT(quantiles),
    .stable = VARIANT(stable),
    .order = VARIANT(order),
    .find_candidates = VARIANT(find_candidates),
    .order_candidates = VARIANT(order_candidates),
    .transpose_tile = VARIANT(transpose_tile),
};
