/* Which options need another, and which have no meaning together. */
#include "plan/spec.h"
#include "plan/split.h"

typedef struct option_use {
    const char *name;
    bool given;
} option_use;

static status needs(option_use first, option_use second) {
    if (first.given && !second.given)
        return fail(STATUS_BAD_INPUT, "%s needs %s", first.name, second.name);
    return STATUS_OK;
}

/* `others` ends with an entry that has no name. */
static status excludes(option_use first, const option_use *others, const char *reason) {
    for (; first.given && others->name; others++)
        if (others->given)
            return fail(STATUS_BAD_INPUT, "%s does not go with %s: %s", first.name, others->name, reason);
    return STATUS_OK;
}
#define EXCLUDES(first, reason, ...) excludes(first, (const option_use[]){__VA_ARGS__, {0}}, reason)

status spec_check(const sort_spec *spec) {
    const option_use offsets = {"--offsets", spec->offsets}, counts = {"--counts", spec->counts};
    const option_use group_by = {"--group-by", spec->group_by.count};
    const option_use uneven = {"--offsets, --counts or --group-by",
                               offsets.given || counts.given || group_by.given};
    const option_use write_offsets = {"--write-offsets", spec->write_offsets};
    const option_use carry = {"--carry", spec->carry.count}, indices = {"--indices", spec->indices};
    const option_use top = {"--top", spec->top}, pad = {"--pad", spec->pad.count};
    const option_use mask = {"--mask", spec->mask}, to_soa = {"--to-soa", spec->to_soa};
    const option_use quantiles = {"--quantiles", spec->quantiles.count};
    const option_use ranks = {"--write-ranks", spec->write_ranks};
    const option_use descending = {"--descending or --key-desc", spec->keys.descending[0]};
    const option_use concat = {spec->stack ? "--stack" : "--concat", spec->concat},
                     source = {"--write-source", spec->write_source};
    const option_use shuffle = {"--shuffle", spec->shuffle.given},
                     missing = {"--missing", spec->missing.count};
    const option_use carry_uneven = {"--carry-uneven", spec->carry_uneven.count};
    const option_use carry_all = {"--carry-all", spec->carry_all.count},
                     remap = {"--remap", spec->remap.count};
    const option_use window = {"--window", spec->window};
    const option_use stack = {"--stack", spec->stack};
    const option_use other_axis = {"another --axis", spec->axis || spec->axis_name};
    const option_use split = {"--split", spec->split};
    const option_use second_key = {"a second --key", spec->keys.count > 1};

    TRY(EXCLUDES(offsets, "each says where the rows end", counts, group_by));
    TRY(EXCLUDES(concat, "each file counts its rows by itself", offsets, counts));
    TRY(EXCLUDES(stack, "its new first axis is the sorted one", other_axis));
    TRY(EXCLUDES(stack, "it adds an axis to the data, and uneven rows can have none", carry_uneven));
    TRY(EXCLUDES(counts, "each says where the rows end", group_by));
    TRY(EXCLUDES(quantiles, "it replaces the sorted rows of one ascending key", pad, mask, top, carry,
                 indices, ranks, descending, second_key, write_offsets, carry_uneven, carry_all, remap,
                 source));
    TRY(EXCLUDES(ranks, "it moves nothing", pad, mask, top, carry, indices, to_soa, carry_uneven, carry_all,
                 remap));
    TRY(EXCLUDES(carry_uneven, "it needs a table, which is one row", offsets, counts));
    if (group_by.given)
        TRY(EXCLUDES(carry_uneven, "padded groups are no table", pad));
    TRY(EXCLUDES(shuffle, "it ignores the key's values", second_key, descending, missing, quantiles, ranks));
    TRY(EXCLUDES(split, "it cuts the sorted records of one table", offsets, counts, write_offsets, pad,
                 quantiles, ranks, window, {"--stack", spec->stack}));
    TRY(EXCLUDES(pad, "padded rows have no offsets", write_offsets));

    TRY(EXCLUDES(window, "it widens the groups of an axis for --quantiles", offsets, counts, ranks, top, pad,
                 mask, shuffle, carry, indices, write_offsets, carry_uneven, carry_all, remap, descending,
                 second_key));
    if (window.given && spec->window % 2 == 0)
        return fail(STATUS_BAD_INPUT, "--window must be odd, so that each place is the middle of its own");

    TRY(needs(window, group_by));
    TRY(needs(window, quantiles));
    TRY(needs((option_use){"--index-type", spec->index_type}, indices));
    TRY(needs((option_use){"--quantile-method", spec->quantile_method}, quantiles));
    TRY(needs((option_use){"--ties", spec->ties}, ranks));
    TRY(needs(write_offsets, uneven));
    TRY(needs(source, concat));
    const option_use by_groups = {"--split groups", split_is_by_groups(spec->split)};
    TRY(needs(by_groups, group_by));
    TRY(EXCLUDES(by_groups, "each file is named by one label",
                 {"a second --group-by", spec->group_by.count > 1}));
    if (spec->split && !by_groups.given && !split_is_even(spec->split) && group_by.given && shuffle.given)
        return fail(STATUS_BAD_INPUT,
                    "the shares of --split would be no random sets: --shuffle mixes the records only within "
                    "each group, so the first set would get the first groups. Drop --group-by, or write each "
                    "group with --split groups and then split those files");
    TRY(needs((option_use){"--join", spec->join}, concat));
    TRY(needs(mask, pad));
    return needs(pad, top);
}
