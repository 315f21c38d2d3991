#include "batch/held_arrays.h"

enum { STRIPE = 1 << 20, RANGES_AT_ONCE = 64 };

static uint64_t stripe_size(int ranks) {
    return ranks > 1 ? STRIPE : INT64_MAX;
}

uint64_t held_share(const array *like, int ranks) {
    const uint64_t bytes = array_bytes(like);
    return min_u64(bytes, divide_up(divide_up(bytes, STRIPE), (uint64_t)ranks) * STRIPE);
}

static status move_box(const array *held, const box *part, const box *frame, char *data, bool into_array) {
    held_arrays *all = (held_arrays *)held->kind_context;
    holding *here = &all->holdings[held->dataset];
    const uint64_t ranks = (uint64_t)all->ranks->size, stripe = stripe_size(all->ranks->size);
    const size_t region = LASTING_REGION + (size_t)held->dataset;
    remote_range remote[RANGES_AT_ONCE];
    size_t count = 0;
    line_walk walk;
    line_walk_start(&walk, part, &held->extent, frame);
    while (line_walk_next(&walk)) {
        char *bytes = data + walk.offset[1] * held->element_size;
        uint64_t at = walk.offset[0] * held->element_size;
        for (uint64_t end = at + walk.length * held->element_size, size; at < end;
             at += size, bytes += size) {
            const int rank = (int)(at / stripe % ranks);
            const uint64_t offset = at / stripe / ranks * stripe + at % stripe;
            size = min_u64(end - at, stripe - at % stripe);
            if (rank == all->ranks->rank) {
                TRY(into_array ? holding_write(here, offset, bytes, size)
                               : holding_read(here, offset, bytes, size));
                continue;
            }
            all->exchanged_bytes += size;
            remote[count++] = (remote_range){rank, offset, size, .here = bytes};
            TRY(count == RANGES_AT_ONCE ? exchange_move(region, remote, count, into_array) : STATUS_OK);
            count %= RANGES_AT_ONCE;
        }
    }
    return count ? exchange_move(region, remote, count, into_array) : STATUS_OK;
}

static status read_box(const array *from, const box *part, const box *frame, char *data) {
    return move_box(from, part, frame, data, false);
}

static status store(const array *to, const array_block *item) {
    return move_box(to, &item->part, item->frame, (char *)item->data, true);
}

const array_kind held_kind = {.read = read_box, .store = store};

static status create(held_arrays *all, pool *owner, waiting_place place, array *made) {
    if (!all->holdings)
        TRY_ALLOC(all->holdings = pool_alloc(owner, MOST_HELD_ARRAYS, sizeof *all->holdings));
    *made = array_as_bytes(made, NULL, NO_ADDRESS);
    made->kind = &held_kind;
    made->kind_context = all;
    made->dataset = (storage_handle)all->count;
    return holding_create(place, held_share(made, all->ranks->size), NULL, &all->holdings[all->count++]);
}

status held_array_create(held_arrays *all, const rank_group *ranks, pool *owner, waiting_place place,
                         array *made) {
    all->ranks = ranks;
    return ranks_agree(ranks, create(all, owner, place, made));
}

status held_arrays_settle(held_arrays *all) {
    TOGETHER(all->ranks, exchange_stop(&all->server));
    all->server = (exchange_server){.regions = holdings_as_regions(all->holdings), .lasts = true};
    return exchange_start(all->ranks, &all->server);
}

status held_arrays_free(held_arrays *all, status outcome, uint64_t *exchanged) {
    if (!all->ranks)
        return outcome;
    const saved_message cause = status_save_message();
    uint64_t bytes = all->exchanged_bytes;
    ranks_sum(all->ranks, &bytes, 1); /* after this, no rank is asking */
    *exchanged += bytes;
    const status served = ranks_agree(all->ranks, exchange_stop(&all->server));
    while (all->count > 0)
        holding_free(&all->holdings[--all->count]);
    *all = (held_arrays){0};
    return served != STATUS_OK ? served : fail(outcome, "%s", cause.text);
}
