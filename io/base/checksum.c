#include "base/checksum.h"

#include "base/xxh3.h"

static void release(int64_t handle) {
    XXH3_freeState((checksum_state *)(intptr_t)handle); /* NOLINT(performance-no-int-to-ptr) */
}

status checksum_start(pool *owner, checksum_state **state) {
    TRY_ALLOC(*state = XXH3_createState());
    XXH3_64bits_reset(*state);
    return pool_adopt(owner, release, (intptr_t)*state);
}

void checksum_add(checksum_state *state, const void *data, size_t size) {
    XXH3_64bits_update(state, data, size);
}

uint64_t checksum_value(const checksum_state *state) {
    return XXH3_64bits_digest(state);
}
