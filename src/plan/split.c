#include "plan/split.h"

#include <stdlib.h>

#include "plan/moves/neighbours.h"
#include "plan/moves/records.h"
#include "plan/rows/group_names.h"
#include "plan/rows/offsets.h"
#include "runtime/progress.h"

enum { MOST_PARTS = 100000, MOST_DECIMALS = 18 };
#define WHOLE ((uint64_t)1000000000000000000) /* a share of 1, in units of its last decimal */

static const char digits[] = "0123456789";

const char *split_numbered_name(pool *owner, size_t number) {
    return pool_format(owner, "part-%05zu", number);
}

static status add_cut(pool *owner, table_cuts *cuts, const char *name, uint64_t end) {
    if (cuts->count == 0)
        TRY(POOL_EXTEND(owner, cuts->bounds, 0));
    TRY(POOL_EXTEND(owner, cuts->bounds, cuts->count + 1));
    cuts->bounds[++cuts->count] = end;
    return text_list_add(owner, &cuts->names, name);
}

static uint64_t fraction_of(uint64_t records, uint64_t numerator, uint64_t denominator) {
    return (uint64_t)((ordinal)records * numerator / denominator);
}

static status cut_evenly(pool *owner, const char *value, uint64_t records, table_cuts *cuts) {
    const uint64_t count = strtoull(value, NULL, 10);
    if (count < 1 || count > MOST_PARTS)
        return fail(STATUS_BAD_INPUT, "it takes from 1 to %d files", MOST_PARTS);
    for (uint64_t i = 0; i < count; i++)
        TRY(add_cut(owner, cuts, split_numbered_name(owner, i), fraction_of(records, i + 1, count)));
    return STATUS_OK;
}

/* A double would not do: 0.7 + 0.1 is less than 0.8 there. */
static bool parse_share(const char *text, const char *end, uint64_t *share) {
    const size_t whole = strspn(text, digits),
                 decimals = text[whole] == '.' ? strspn(text + whole + 1, digits) : 0;
    *share = whole ? min_u64(strtoull(text, NULL, 10), 2) * WHOLE : 0;
    for (uint64_t d = 0, unit = WHOLE / 10; d < decimals; d++, unit /= 10)
        *share += (uint64_t)(text[whole + 1 + d] - '0') * unit;
    return whole + decimals > 0 && decimals <= MOST_DECIMALS &&
           text + whole + (text[whole] == '.') + decimals == end;
}

static status cut_by_shares(pool *owner, const char *value, uint64_t records, table_cuts *cuts) {
    uint64_t sum = 0, share;
    for (const char *end = ","; *end; value = end + 1) {
        const size_t length = strcspn(value, "=,");
        end = strchrnul(value, ',');
        if (value[length] != '=' || length == 0 || !parse_share(value + length + 1, end, &share))
            return fail(STATUS_BAD_INPUT, "it takes a number of files, `groups`, or names with decimal "
                                          "shares, such as train=0.8,test=0.2");
        const char *name = pool_format(owner, "%.*s", (int)length, value);
        TRY_ALLOC(name);
        if (strchr(name, '/') || name[strspn(name, ".")] == '\0')
            return fail(STATUS_BAD_INPUT, "%s is no name for a file in the folder of -o", name);
        if (text_list_has(&cuts->names, name))
            return fail(STATUS_BAD_INPUT, "it has the name %s twice", name);
        sum += share;
        if (sum > WHOLE)
            return fail(STATUS_BAD_INPUT, "its shares add up to more than 1");
        TRY(add_cut(owner, cuts, name, fraction_of(records, sum, WHOLE)));
    }
    return STATUS_OK;
}

/* As Python's quote(label, safe="") does it. No label has a NUL, so that stands for the gaps. */
static const char *quote(pool *owner, const char *label) {
    static const char plain[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.-~";
    if (!label)
        return "%00";
    char *quoted = pool_alloc(owner, strlen(label) + 1, 3), *end = quoted;
    for (; quoted && *label; label++)
        end += strchr(plain, *label) ? snprintf(end, 2, "%c", *label)
                                     : snprintf(end, 4, "%%%02X", (unsigned char)*label);
    return quoted;
}

static status cut_by_groups(sort_plan *plan, table_cuts *cuts) {
    SCOPED_ROW_CURSOR(rows, plan);
    if (groups_lie_apart(plan) && !plan->records->groups.are_sorted) /* as in a dry run */
        return add_cut(plan->owner, cuts, "GROUP", plan->survey.kept_elements);
    if (plan->survey.rows > MOST_PARTS || plan->survey.rows == 0)
        return fail(STATUS_BAD_INPUT, "--split groups takes from 1 to %d groups, and %s has %s", MOST_PARTS,
                    plan->offsets.path, format_count(plan->survey.rows).text);
    for (uint64_t row = 0; row < plan->survey.rows; row++) {
        const char *label;
        TRY(stop_check());
        while (rows.next <= row + plan->survey.leading_zero)
            TRY(row_cursor_advance(&rows));
        TRY(group_name(plan, row, &label));
        TRY(add_cut(plan->owner, cuts, quote(plan->owner, label), (uint64_t)rows.kept_end));
    }
    return STATUS_OK;
}

bool split_is_even(const char *value) {
    return *value && !value[strspn(value, digits)];
}

static status cut(pool *owner, const char *value, uint64_t records, table_cuts *cuts) {
    *cuts = (table_cuts){0};
    return split_is_even(value) ? cut_evenly(owner, value, records, cuts)
                                : cut_by_shares(owner, value, records, cuts);
}

status split_check(const char *value) {
    SCOPED_POOL(scope);
    table_cuts cuts;
    return split_is_by_groups(value) ? STATUS_OK : cut(&scope, value, 0, &cuts);
}

/* Each part computes its own copy of these, as plain numbers. */
static status check_dataset(sort_plan *plan, const record_dataset *dataset) {
    const bool is_square = record_is_square(dataset), is_remapped = dataset->remapped_count > 0;
    const char *path = dataset->data.place.path;
    if ((is_square &&
         (is_remapped || dataset->is_variable || dataset->level || record_is_split(plan, dataset))) ||
        (is_remapped && !dataset->moves && dataset->other_axes))
        return fail(STATUS_BAD_INPUT,
                    "--split cannot divide %s, which has the records along a later axis and is no plain "
                    "matrix; add %s",
                    path, plan_option(plan, "--leave", path));
    if (is_remapped && records_count_by_rows(plan) &&
        !(dataset->moves && split_is_by_groups(plan->spec.split)))
        return fail(
            STATUS_BAD_INPUT,
            "the groups are in order, so the positions of --remap %s count within each; --split keeps "
            "that true only as --split groups, and if they are carried",
            path);
    return STATUS_OK;
}

static status check_divisible(sort_plan *plan) {
    if (plan->shape.dims != 1)
        return fail(STATUS_BAD_INPUT, "--split cuts a table, so its --key needs one axis, but %s is %s",
                    plan->keys[0].value.path, format_shape(plan->shape.dims, plan->shape.count, " x ").text);
    for (size_t d = 0; d < plan->records->dataset_count; d++)
        TRY(check_dataset(plan, plan->records->datasets[d]));
    return STATUS_OK;
}

status plan_split(sort_plan *plan) {
    if (!plan->spec.split)
        return STATUS_OK;
    TRY(check_divisible(plan));
    const uint64_t records = plan->survey.kept_elements;
    TRY(split_is_by_groups(plan->spec.split) ? cut_by_groups(plan, &plan->cuts)
                                             : cut(plan->owner, plan->spec.split, records, &plan->cuts));
    const uint64_t kept = plan->cuts.bounds[plan->cuts.count];
    if (kept == records)
        return STATUS_OK;
    if (plan->uneven)
        return fail(STATUS_BAD_INPUT,
                    "with --group-by, the shares of --split must add up to 1, or the last "
                    "groups would be lost; give the rest a name too, or keep some of each with --top");
    if (kept == 0)
        return fail(STATUS_BAD_INPUT, "the shares of --split keep none of the %s records",
                    format_count(records).text);
    plan->top = plan->survey.kept_elements = kept;
    return STATUS_OK;
}
