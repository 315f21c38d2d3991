/* xxHash's header, with the fastest functions that this build of it has. */
#ifndef BASE_XXH3_H
#define BASE_XXH3_H

#include <xxhash.h>
#if ROWSORT_HAS_XXH_DISPATCH
#include <xxh_x86dispatch.h> /* renames the functions to ones that use AVX2 or AVX-512 */
#endif

#endif
