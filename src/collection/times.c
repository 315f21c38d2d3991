/* Times whose units differ between the files. They get the model's units if those hold every value exactly,
 * and otherwise whole numbers of a finer unit since the same moment. */
#include <math.h>

#include "collection/joining.h"
#include "formats/pandas_time.h"

const char *concat_read_time(node *dataset, cf_time *time) {
    if (cf_time_read(dataset, time) || cf_duration_read(dataset, time))
        return "units";
    return pandas_time_attribute(dataset, time);
}

/* Of a dataset's times in all files, counted from the model's epoch. */
typedef struct time_survey {
    const cf_time *model;
    number_format format; /* that holds all stored types; of size 0 if none does */
    bool any_float, has_gaps;
    const char *obstacle; /* why they cannot be joined, or NULL */
    instant divisor, farthest;
    bool fits_format, fits_double; /* in the model's units */
} time_survey;

static bool is_exact(long double steps, instant span, int64_t step) {
    const long double whole = truncl(steps);
    return fmal(steps - whole, (long double)step, (long double)((instant)whole * step - span)) == 0;
}

static void survey_time(void *context, const stored_form *form, long double value) {
    time_survey *survey = context;
    const instant moment = cf_time_decode(&form->time, value), span = moment - survey->model->epoch,
                  size = span < 0 ? -span : span;
    long double again = cf_count_steps(moment, form->time.step);
    if (isinf(value))
        survey->obstacle = "and one of its times is infinite";
    else if (form->time.days == DAYS_OF_DURATION && (!number_fit(&form->format, &again) || again != value))
        survey->obstacle = "and its durations are no whole microseconds; save them with the same units";
    else if (form->dataset->differences & DIFFERS_IN_CALENDAR &&
             !cf_calendars_agree(survey->model, &form->time, moment))
        survey->obstacle =
            "whose calendars give other dates before October 1582; save them with one calendar";
    survey->divisor = cf_common_divisor(size, survey->divisor);
    survey->farthest = size > survey->farthest ? size : survey->farthest;
    const int64_t step = survey->model->step;
    long double steps = cf_count_steps(span, step);
    survey->fits_double &= is_exact((double)steps, span, step);
    survey->fits_format =
        survey->fits_format && number_fit(&survey->format, &steps) && is_exact(steps, span, step);
}

static void rebase(const void *context, void *values, size_t count) {
    const stored_form *form = context;
    const joined_dataset *dataset = form->dataset;
    for (long double *value = values, *end = value + count; value < end; value++)
        *value = concat_is_gap(form, *value)
                     ? dataset->gap
                     : cf_count_steps(cf_time_decode(&form->time, *value) - dataset->own->time.epoch,
                                      dataset->step);
}

static status survey_times(joining *state, joined_dataset *dataset, time_survey *survey,
                           const datatype **type, int64_t *finest) {
    TRY(concat_give_forms(state, dataset));
    *survey = (time_survey){.model = &dataset->own->time, .fits_double = true};
    for (size_t i = 0; i < state->inputs->paths.count; i++) {
        const stored_form *form = concat_form(dataset, i);
        if (!form->is_time || !form->is_number || form->meaning.packed ||
            form->time.days != survey->model->days)
            return concat_refuse_form(state, dataset, "and its times are packed or are not of one calendar");
        survey->any_float |= form->format.kind == NUMBER_FLOAT;
        *finest = form->time.step < *finest ? form->time.step : *finest;
    }
    TRY(concat_common_type(state, dataset, type));
    survey->fits_format = *type && (*type)->is_number;
    survey->format = *type ? (*type)->number : survey->format;
    TRY(concat_scan_numbers(state, dataset, survey_time, survey, &survey->has_gaps));
    /* NumPy's NaT is the one gap value that no time can be. */
    survey->fits_format &= !survey->has_gaps || survey->format.kind == NUMBER_FLOAT;
    return survey->obstacle ? concat_refuse_form(state, dataset, survey->obstacle) : STATUS_OK;
}

static bool fits_model_units(const time_survey *survey) {
    return survey->fits_format || (survey->any_float && survey->fits_double) ||
           survey->divisor % survey->model->step == 0;
}

static status give_step(joining *state, joined_dataset *dataset, const time_survey *survey,
                        const datatype *type, int64_t step) {
    if (step != survey->model->step || !survey->fits_format)
        type = standard_type(
            step == survey->model->step && survey->any_float && survey->fits_double ? "float64" : "int64");
    const bool is_float = type->class == TYPE_FLOAT;
    if (!is_float && survey->farthest / step > INT64_MAX)
        return concat_refuse_form(state, dataset, "and no units hold all its times exactly");
    node *item = concat_node(&state->model, dataset->member);
    cf_time time;
    dataset->step = step;
    dataset->shown.holds_units = item == survey->model->holder;
    shown_values *shown = &dataset->shown;
    shown->units_name = concat_read_time(item, &time);
    TRY_ALLOC(shown->units_text = shown->units = cf_units_with_step(state->owner, survey->model, step));
    if (pandas_time_attribute(item, &time))
        TRY_ALLOC(shown->units_text = pandas_type_with_units(state->owner, shown->units));
    TRY(concat_set_type(state, dataset, type));
    concat_map_all(state, dataset, standard_type("long double"), rebase);
    return concat_set_decoded(state, dataset,
                              survey->has_gaps || (is_float && node_find_attribute(item, "_FillValue")),
                              is_float ? NAN : (long double)INT64_MIN);
}

status concat_reconcile_times(joining *state, const node *holder) {
    SCOPED_POOL(scope);
    const concat_inputs *inputs = state->inputs;
    time_survey *surveys = pool_alloc(&scope, inputs->dataset_count, sizeof *surveys);
    const datatype **types = (const datatype **)pool_alloc(&scope, inputs->dataset_count, sizeof(datatype *));
    TRY_ALLOC(surveys);
    TRY_ALLOC(types);
    int64_t finest = INT64_MAX;
    instant divisor = 0;
    bool keeps_units = true;
    for (size_t d = 0; d < inputs->dataset_count; d++) {
        cf_time time;
        if (!concat_read_time(concat_node(&state->model, inputs->datasets[d].member), &time) ||
            time.holder != holder)
            continue;
        TRY(survey_times(state, &inputs->datasets[d], &surveys[d], &types[d], &finest));
        keeps_units &= fits_model_units(&surveys[d]);
        divisor = cf_common_divisor(surveys[d].divisor, divisor);
    }
    for (size_t d = 0; d < inputs->dataset_count; d++)
        if (surveys[d].model)
            TRY(give_step(state, &inputs->datasets[d], &surveys[d], types[d],
                          keeps_units ? surveys[d].model->step : cf_unit_dividing(divisor, finest)));
    return STATUS_OK;
}
