/* Opens the targets in the sorted file, and runs the check of each. */
#include "verify/verify.h"

#include "plan/keys/computed.h"
#include "runtime/counters.h"
#include "target/division.h"
#include "target/target.h"
#include "verify/records/records.h"
#include "verify/rest/compare.h"

status verify_prepare(const verification *check) {
    int threads;
    uint64_t share;
    return choose_threads(check, &threads, &share);
}

status verify_warn(const verification *check) {
    if (!is_root(check->resources.ranks))
        return STATUS_OK;
    say("warning: %s: %s", check->name, status_message());
    return text_list_add_once(check->plan->owner, check->warnings, status_message());
}

static status describe_indices(verifier *check, const array *found) {
    check->index_format = found->type->number;
    if (!found->type->is_number || check->index_format.kind == NUMBER_FLOAT)
        return fail(STATUS_WRONG_RESULT, "the indices %s are not integers", found->place.path);
    return STATUS_OK;
}

static status open_target(verifier *check, size_t t) {
    H5_LOCKED;
    array layout = check->plan->targets[t].layout;
    array *wanted = &layout, *found = &check->targets[t];
    const target_source *source = &check->plan->sources[t];
    const bool is_indices = check->plan->sources[t].kind == &index_targets;
    if (computed_of(&layout))
        return open_computed_target(check, t);
    if (check->job->is_step) {
        *found = layout;
        return is_indices ? describe_indices(check, found) : STATUS_OK;
    }
    TRY(array_open_path(&check->sorted, wanted->place.path, found));
    /* The offsets tell the length of what they cut, and each file of --concat has its own type for them. */
    if (source->may_resize && (!source->is_offsets || source->level->parent))
        wanted->extent.count[0] = found->extent.count[0];
    TRY(compare_shapes(wanted, found));
    if (source->is_offsets && (check->plan->spec.concat || check->plan->spec.split))
        wanted = found;
    TRY(compare_types(wanted, found));
    return is_indices ? describe_indices(check, found) : STATUS_OK;
}

/* HDF5 would read shards on one thread, so it gets to read only a sample of them. */
static status add_array(verifier *check, const array *data, int dims, int axis, size_t target) {
    const size_t item_size = product(data->extent.count, dims, data->extent.dims) * data->element_size;
    row_array *added = &check->arrays[check->array_count++];
    *added = (row_array){*data, dims, axis, item_size, .target = target};
    TRY(virtual_join(target == SIZE_MAX ? &check->in_sources : &check->out_sources, &added->data));
    added->is_joined = added->data.compute != data->compute;
    return STATUS_OK;
}

/* Each part of a split has its own, which verify_rest checks. */
static bool is_left_to_parts(const sort_plan *plan, size_t t) {
    return plan->cuts.count > 0 && plan->spec.split && !division_of(plan, t).is_divided;
}

static status add_target(verifier *check, size_t t) {
    const sort_plan *plan = check->plan;
    const target_check *kind = target_check_for(plan->sources[t].kind);
    array *found = &check->targets[t];
    if (is_left_to_parts(plan, t))
        return STATUS_OK;
    TRY(open_target(check, t));
    if (kind && kind->rows) {
        check->rows = kind->rows;
        const bool by_groups = kind->rows == &ranking_check && groups_lie_apart(plan);
        TRY(add_array(check, by_groups ? &plan->records->groups.written_ranking : found, plan->out_shape.dims,
                      plan_adds_group_axis(plan) ? plan->axis : plan_out_axis(plan), t));
        row_array *added = &check->arrays[check->array_count - 1];
        added->has_group_axis = plan_adds_group_axis(plan);
        if (added->is_joined) { /* an open virtual dataset takes memory for each source */
            pool_release(check->sorted.owner, found->dataset);
            added->data.dataset = H5I_INVALID_HID;
            *found = added->data;
        }
    }
    return check->job->is_step || computed_of(found) ? STATUS_OK
                                                     : array_check_readable(&check->sorted, found);
}

static size_t array_of_target(const verifier *check, size_t target) {
    size_t a = check->plan->column_count;
    while (check->arrays[a].target != target)
        a++;
    return a;
}

static void locate_keys(verifier *check) {
    const sort_plan *plan = check->plan;
    bool in_output = check->rows == &sort_check;
    for (const key *wanted = plan->keys; wanted < plan->keys + plan->key_count; wanted++) {
        const column *holder = &plan->columns[wanted->column];
        coder_add(&check->in_keys, wanted,
                  (key_place){wanted->column, wanted->value.offset, holder->item_size, wanted->mask_column});
        in_output &=
            !holder->internal && !(wanted->meaning.mask && plan->columns[wanted->mask_column].internal);
    }
    for (const key *wanted = plan->keys; in_output && wanted < plan->keys + plan->key_count; wanted++) {
        key_place place = {0};
        place.array = array_of_target(check, plan_key_target(plan, wanted, &place.offset));
        place.stride = check->arrays[place.array].item_size;
        if (wanted->meaning.mask)
            place.mask_array = array_of_target(check, plan_mask_target(plan, wanted));
        coder_add(&check->out_keys, wanted, place);
    }
}

/* The indices of shuffled records give the keys that the output lacks. Those of uneven rows do not, as
 * they count from a row's start. */
static status locate_shuffle_keys(verifier *check) {
    H5_LOCKED;
    const sort_plan *plan = check->plan;
    size_t a = plan->keys[0].column;
    key_coder *coder = check->against ? &check->out_keys : &check->in_keys;
    if (!plan->spec.indices || plan->uneven || (!check->against && plan->spec.pad.count)) {
        check->rows = check->against ? check->rows : &read_check;
        status_set_message(
            "shuffled records have no order to check without --against, so they were only read");
        return check->against ? STATUS_OK : verify_warn(check->job);
    }
    if (check->against) {
        for (a = plan->column_count; plan->sources[check->arrays[a].target].kind != &index_targets;)
            a++;
    } else {
        array *found = &check->arrays[a].data;
        TRY(array_open_path(&check->sorted, plan->spec.indices, found));
        TRY(compare_shapes(&plan->columns[a].data, found));
        TRY(describe_indices(check, found));
        TRY(array_check_readable(&check->sorted, found));
        check->arrays[a].item_size = found->element_size;
    }
    *coder = (key_coder){0};
    coder_add(coder, &plan->keys[0], (key_place){.array = a, .stride = check->index_format.size});
    coder->keys[0].indices = &check->index_format;
    coder->keys[0].seed = plan->spec.shuffle.seed;
    return STATUS_OK;
}

static status open_arrays(verifier *check) {
    const sort_plan *plan = check->plan;
    pool *owner = check->in_sources.owner = check->out_sources.owner = check->sorted.owner;
    TRY_ALLOC(check->targets = pool_alloc(owner, plan->target_count, sizeof *check->targets));
    TRY_ALLOC(check->arrays =
                  pool_alloc(owner, plan->column_count + plan->target_count, sizeof *check->arrays));
    for (size_t c = 0; c < plan->column_count; c++)
        TRY(add_array(check, &plan->columns[c].data, plan->shape.dims, plan->axis, SIZE_MAX));
    if (!check->against)
        check->rows = plan->spec.quantiles.count ? &quantile_order_check : &order_check;
    for (size_t t = 0; check->against && t < plan->target_count; t++)
        TRY(as_fault(add_target(check, t)));
    locate_keys(check);
    for (size_t k = 0; !check->against && k < plan->key_count; k++) {
        if (computed_survives(plan_key_call(plan, k), plan->spec.is_cut, true))
            continue;
        check->rows = &read_check;
        status_set_message(
            "%s cannot be computed again from the result, so without --against it was only read",
            plan->keys[k].value.path);
        return verify_warn(check->job);
    }
    return plan->spec.shuffle.given ? as_fault(locate_shuffle_keys(check)) : STATUS_OK;
}

static status sample_shards(const verifier *check) {
    for (size_t a = check->against ? check->plan->column_count : 0; a < check->array_count; a++) {
        SCOPED_POOL(scope);
        array joined = check->arrays[a].data, virtual;
        if (!check->arrays[a].is_joined)
            continue;
        TRY(as_fault(open_dataset(&scope, &check->sorted, joined.place.path, &virtual)));
        joined.dataset = virtual.dataset;
        TRY(compare_with_hdf5(&joined));
    }
    return STATUS_OK;
}

static status allocate_buffers(verifier *check) {
    pool *owner = check->sorted.owner;
    TRY_ALLOC(check->buffers = pool_alloc(owner, (size_t)check->threads, sizeof *check->buffers));
    for (check_buffers *buffers = check->buffers; buffers < check->buffers + check->threads; buffers++) {
        TRY_ALLOC(buffers->spaces = pool_alloc(owner, check->array_count, sizeof *buffers->spaces));
        TRY_ALLOC(buffers->items = pool_alloc(owner, check->array_count, sizeof *buffers->items));
    }
    return STATUS_OK;
}

static status find_first_bad_row(verifier *check) {
    const rank_group *ranks = check->job->resources.ranks;
    /* All ranks must cut the work alike. */
    verification alike = *check->job;
    alike.resources.threads = (int)ranks_min(ranks, (uint64_t)alike.resources.threads);
    TRY(choose_threads(&alike, &check->threads, &check->share));
    counter_raise(COUNTER_BUSY_THREADS, (uint64_t)check->threads);
    TOGETHER(ranks, allocate_buffers(check));
    ON_ROOT(ranks, sample_shards(check));
    choose_batches(check);
    TRY(copy_to_scratch(check, check->sorted.owner));
    TRY(check_rows(check));
    const uint64_t first = ranks_min(ranks, check->bad_row);
    return ranks_agree(ranks, first != NO_ROW && first == check->bad_row
                                  ? fail(STATUS_WRONG_RESULT, "%s", check->fault.text)
                                  : STATUS_OK);
}

static status report_doubts(const verifier *check) {
    static const char *const texts[DOUBT_COUNT] = {
        [DOUBT_STABILITY] =
            "the order and the records are right, but stability was proved only for a sample of "
            "the keys that repeat; a sort with --indices can be proved in full",
        [DOUBT_ORDER] =
            "the records are right, but the output does not hold the keys, so the order was proved "
            "only against a sample of them",
        [DOUBT_RANKS] = "the ranks were proved for a sample of the keys, and the others only to lie between "
                        "those"};
    uint64_t rows[DOUBT_COUNT];
    for (int d = 0; d < DOUBT_COUNT; d++)
        rows[d] = check->doubts[d];
    ranks_sum(check->job->resources.ranks, rows, DOUBT_COUNT);
    for (int d = 0; d < DOUBT_COUNT; d++) {
        status_set_message("in %s row%s too long to check in memory, %s", format_count(rows[d]).text,
                           plural(rows[d]), texts[d]);
        if (rows[d] > 0)
            TRY(verify_warn(check->job));
    }
    return STATUS_OK;
}

static status report_unchecked(const verifier *check) {
    SCOPED_POOL(scope);
    const sort_plan *plan = check->plan;
    text_list names = {0};
    for (size_t t = 0; check->against && t < plan->target_count; t++)
        if (!target_check_for(plan->sources[t].kind))
            TRY(text_list_add(&scope, &names, plan->targets[t].layout.place.path));
    status_set_message("only the shape and the type of %s were checked", join_names(&scope, &names));
    return names.count ? verify_warn(check->job) : STATUS_OK;
}

static status run_checks(verifier *check) {
    const job_resources *resources = &check->job->resources;
    TOGETHER(resources->ranks, check->job->is_step ? STATUS_OK : add_computed_targets(check));
    const sort_plan *plan = check->plan;
    TOGETHER(resources->ranks, open_arrays(check));
    if (check->rows)
        TRY(find_first_bad_row(check));
    for (int thread = 0; check->buffers && thread < check->threads; thread++)
        check_buffers_empty(check, &check->buffers[thread]);
    for (size_t t = 0; check->against && t < plan->target_count; t++) {
        const target_check *kind = target_check_for(plan->sources[t].kind);
        if (kind && kind->alone && !is_left_to_parts(plan, t))
            TRY(kind->alone(check, t));
    }
    TRY(settle_doubts(check));
    TOGETHER(resources->ranks, report_doubts(check));
    return ranks_agree(resources->ranks, report_unchecked(check));
}

status verify_targets(const verification *check, const input *sorted, bool against) {
    SCOPED_POOL(scope);
    verifier state = {.job = check,
                      .plan = check->plan,
                      .against = against || check->plan->spec.write_ranks, /* ranks lie beside their keys */
                      .sorted = input_view(sorted, &scope),
                      .bad_row = NO_ROW,
                      .lock = PTHREAD_MUTEX_INITIALIZER};
    TRY(check_record_steps(check, verify_targets));
    const status outcome = run_checks(&state);
    for (int thread = 0; state.buffers && thread < state.threads; thread++)
        check_buffers_empty(&state, &state.buffers[thread]);
    return outcome;
}

status verify_file(const verification *check, const char *path) {
    SCOPED_POOL(scope);
    input sorted;
    TOGETHER(check->resources.ranks, input_open(&scope, path, &sorted));
    TRY(check->plan->merged ? STATUS_OK
                            : verify_targets(check, &sorted, true)); /* each match checks its own */
    return verify_rest(check, check->plan->input, &sorted);
}
