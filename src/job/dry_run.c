/* --dry-run: the plan in words. */
#include "base/printable.h"
#include "job/describe.h"
#include "job/job.h"
#include "plan/moves/records.h"
#include "plan/rows/axis_groups.h"
#include "plan/steps.h"
#include "table/store.h"

static void print_meaning(const value_meaning *meaning) {
    for (size_t g = 0; g < meaning->gap_count; g++)
        print("%s%.20Lg", g ? ", " : "; gaps: ", meaning->gaps[g]);
    if (meaning->has_range)
        print("; valid from %.20Lg to %.20Lg", meaning->lowest, meaning->highest);
    if (meaning->mask)
        print("; masked by %s", meaning->mask);
    if (meaning->packed)
        print("; unpacked as stored * %g + %g", meaning->scale, meaning->offset);
}

static const char *describe_sign(const selection *value) {
    if (!value->type->is_integer || value->type->number.kind == value->format.kind)
        return "";
    return value->format.kind == NUMBER_SIGNED ? " read as signed" : " read as unsigned";
}

static void print_keys(const sort_plan *plan) {
    for (size_t k = 0; k < plan->key_count; k++) {
        const key *shown = &plan->keys[k];
        print("  key      %s, %s%s, %s", shown->value.path, format_type(shown->value.type).text,
              describe_sign(&shown->value), plan->spec.keys.descending[k] ? "descending" : "ascending");
        print_meaning(&shown->meaning);
        putchar('\n');
    }
}

static void print_groups(const sort_plan *plan) {
    print("  groups   %s of up to %s places, by %s", format_count(plan->groups.count).text,
          format_count(plan->groups.longest).text, axis_groups_column(plan)->value.path);
    if (plan->spec.window > 1)
        print(", in windows of %s", format_count(plan->spec.window).text);
    putchar('\n');
}

static status print_targets(const sort_plan *plan) {
    for (size_t t = 0; t < plan->target_count; t++) {
        const array *layout = &plan->targets[t].layout;
        const char *storage = describe_storage(plan->owner, layout);
        TRY_ALLOC(storage);
        print("  writes   %s, %s%s, %s, %s\n", layout->place.path,
              plan->sources[t].may_resize && plan->spec.top ? "at most " : "",
              format_shape(layout->extent.dims, layout->extent.count, " x ").text,
              format_type(layout->type).text, storage);
    }
    return STATUS_OK;
}

static void print_passes(const sort_schedule *schedule) {
    print("  passes  ");
    for (size_t p = 0; p < schedule->pass_count; p++)
        if (p == 0 || schedule->passes[p].kind != schedule->passes[p - 1].kind)
            print("%s %s", p ? "," : "", schedule->passes[p].kind->name);
    putchar('\n');
}

static void print_steps(const sort_plan *plan, const char *folder) {
    uint64_t bytes = 0;
    for (size_t s = 0; s < plan->step_count; s++)
        for (size_t r = 0; r < plan->steps[s]->result_count; r++)
            bytes += array_bytes(&plan->steps[s]->results[r]->stored);
    print("  steps    %zu before those passes; their results take %s in %s, and their runs may take more\n",
          plan->step_count, format_bytes((double)bytes).text, folder);
}

static void print_runs(const file_job *job, const char *folder) {
    const long_row_set *set = &job->schedule.long_rows;
    const uint64_t runs = set->item_count[SPILL_SEGMENTS][0];
    print("  runs     %s of up to %s records a row, merged %s at a time in %d level%s\n",
          format_count(runs).text, format_count(set->geometry.run).text,
          format_count(set->geometry.fan_in).text, set->levels, plural((uint64_t)set->levels));
    const waiting_place place = job->fit.place;
    const uint64_t places = place == WAITS_IN_SHARED_SCRATCH ? 1 : (uint64_t)job->resources.ranks->size;
    const amount_text bytes = format_bytes((double)store_peak_bytes(&job->task, set, places));
    if (place < WAITS_IN_LOCAL_SCRATCH)
        print("  scratch  none for the runs, which take %s of each rank's %s\n", bytes.text,
              waiting_place_name(place));
    else if (place == WAITS_IN_LOCAL_SCRATCH)
        print("  scratch  %s for each rank in %s, for the runs\n", bytes.text, job->resources.local_scratch);
    else
        print("  scratch  %s in %s, for the runs\n", bytes.text, folder);
}

static status print_plan(file_job *job) {
    H5_LOCKED;
    const sort_plan *plan = &job->plan;
    const sort_schedule *schedule = &job->schedule;
    print("%s -> %s\n", job->input_path, job->output_path);
    if (job->joined.files)
        print("  joins    %s file%s along axis %d, from %s to %s\n",
              format_count(job->joined.paths.count).text, plural(job->joined.paths.count), plan->axis,
              job->input_path, job->joined.paths.items[job->joined.paths.count - 1]);
    print_keys(plan_as_described(plan));
    if (groups_lie_apart(plan))
        print("  rows     at most %s, by %s; a step brings those together, so the sizes below are limits\n",
              format_count(plan->survey.rows).text, plan->offsets.path);
    else if (plan->uneven)
        print("  rows     %s of up to %s elements, by %s\n", format_count(plan->survey.rows).text,
              format_count(plan->survey.longest).text, plan->offsets.path);
    else
        print("  rows     %s of %s elements, along axis %d\n", format_count(plan->survey.rows).text,
              format_count(plan->survey.longest).text, plan->axis);
    if (plan->groups.count)
        print_groups(plan);
    TRY(print_targets(plan));
    if (schedule->resident)
        print("  batches  one on each rank, for %s, in its %s\n", format_bytes((double)plan_bytes(plan)).text,
              waiting_place_name(job->fit.place));
    else
        print("  batches  %s, for %s, up to %d at once on each rank\n",
              format_count(box_volume(&schedule_sort_pass(schedule)->tiles)).text,
              format_bytes((double)plan_bytes(plan)).text, job->fit.threads);
    print("  memory   %s for each batch\n", format_bytes((double)memory_per_thread(&job->fit.needs)).text);
    print("  route    %s: %s\n", schedule->route->name, schedule->route->description);
    print_passes(schedule);
    const char *folder = job->settings->scratch ? job->settings->scratch : job->partial.folder;
    if (plan->step_count > 0)
        print_steps(plan, folder);
    if (has_long_rows(schedule))
        print_runs(job, folder);
    if (schedule->resident)
        print("  waits    in %s, from reading to writing\n", waiting_place_name(job->fit.place));
    if (schedule_is_staged(schedule))
        print("  scratch  %s in %s, since the chunks cross too many rows\n",
              format_bytes((double)schedule->scratch_size).text, folder);
    return STATUS_OK;
}

static status schedule_and_print(void *context, int thread) {
    (void)thread;
    file_job *job = context;
    const schedule_request request = job_request(job);
    TRY(schedule_choose(&job->task, &request, &job->schedule));
    TRY(passes_fit_memory(&job->task, &job->schedule, &job->resources, "one row with its fields", &job->fit));
    return print_plan(job);
}

status job_print_plan(file_job *job) {
    TOGETHER(job->resources.ranks, plan_task(&job->plan, &job->task));
    TRY(job_claim_gpu(job));
    return threads_run_on_root(job->resources.ranks, schedule_and_print, job);
}
