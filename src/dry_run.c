/* --dry-run: the plan in words. */
#include "describe.h"
#include "job.h"

static void print_keys(const plan *steps) {
    for (size_t k = 0; k < steps->key_count; k++) {
        const key *shown = &steps->keys[k];
        printf("  key      %s, %s%s, %s", shown->value.path, format_type(shown->value.type).text,
               shown->value.format.kind == NUMBER_UNSIGNED && H5Tget_sign(shown->value.type) == H5T_SGN_2
                   ? " read as unsigned"
                   : "",
               shown->descending ? "descending" : "ascending");
        for (size_t g = 0; g < shown->gap_count; g++)
            printf("%s%.20Lg", g ? ", " : "; gaps: ", shown->gaps[g]);
        putchar('\n');
    }
}

static status print_targets(const plan *steps) {
    for (size_t t = 0; t < steps->target_count; t++) {
        const array *layout = &steps->targets[t].layout;
        const char *storage = describe_storage(steps->owner, layout);
        TRY_ALLOC(storage);
        printf("  writes   %s, %s, %s, %s\n", layout->place.path,
               format_shape(layout->extent.rank, layout->extent.count, " x ").text,
               format_type(layout->type).text, storage);
    }
    return STATUS_OK;
}

static status print_plan(job *work) {
    static const char *const routes[] = {[ROUTE_DIRECT] = "every rank writes straight into the output",
                                         [ROUTE_MERGED] = "every rank writes pieces, which rank 0 merges",
                                         [ROUTE_SHARDED] = "every thread writes shards of its own"};
    H5_LOCKED;
    const plan *steps = &work->plan;
    const schedule *cuts = &work->schedule;
    printf("%s -> %s\n", work->input_path, work->output_path);
    print_keys(steps);
    if (steps->uneven)
        printf("  rows     %s of up to %s elements, by %s\n", format_count(steps->survey.rows).text,
               format_count(steps->survey.longest).text, steps->offsets.path);
    else
        printf("  rows     %s of %s elements, along axis %d\n", format_count(steps->survey.rows).text,
               format_count(steps->survey.longest).text, steps->axis);
    TRY(print_targets(steps));
    printf("  batches  %s, for %s, on up to %d thread%s a rank\n",
           format_count(box_volume(&schedule_sort_pass(cuts)->cells)).text,
           format_bytes((double)plan_bytes(steps)).text, work->worker_count,
           plural((uint64_t)work->worker_count));
    printf("  route    %s: %s\n", route_name(cuts->route), routes[cuts->route]);
    if (cuts->staged)
        printf("  scratch  %s in %s, since the chunks cross too many rows\n",
               format_bytes((double)cuts->scratch_size).text, work->partial.folder);
    return STATUS_OK;
}

static status schedule_and_print(void *context, int member) {
    (void)member;
    job *work = context;
    TRY(schedule_choose(&work->plan, work->memory, work->ranks->size, false, &work->schedule));
    TRY(job_fit_memory(work));
    return print_plan(work);
}

status job_print_plan(job *work) {
    return crew_run_on_leader(work->ranks, schedule_and_print, work);
}
