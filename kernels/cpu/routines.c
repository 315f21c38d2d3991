/* The table of one method and word size. */
#include "variant.h"

const word_routines VARIANT(routines) = {
    .lone = VARIANT(lone),
    .lone_top_k = VARIANT(lone_top_k),
    .quantiles = VARIANT(quantiles),
    .order = VARIANT(order),
    .order_monotone = VARIANT(order_monotone),
#if WORD_BITS == 32
    .order_by_counting = VARIANT(order_by_counting),
#endif
    .apply_order = VARIANT(apply_order),
    .find_firsts = VARIANT(find_firsts),
    .find_candidates = VARIANT(find_candidates),
    .order_candidates = VARIANT(order_candidates),
    .slide_windows = VARIANT(slide_windows),
    .transpose_tile = VARIANT(transpose_tile),
};
