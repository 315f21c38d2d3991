#include "target/division.h"

#include "plan/moves/neighbours.h"
#include "records/arrays.h"
#include "records/integers.h"
#include "target/concat_outputs.h"
#include "target/merged.h"
#include "target/variable.h"

target_division division_of(const sort_plan *plan, size_t target) {
    if (plan->merged)
        plan = merged_find_writer(plan, target, &target);
    const target_source *source = &plan->sources[target];
    const target_kind *kind = source->kind;
    if (kind == &pruned_targets) {
        const pruned_list *list = source->context;
        return (target_division){true, 0, list->level, list, .is_offsets = source->column == list->count};
    }
    if (kind == &split_list_targets) {
        const pruned_list *list = source->context;
        const bool is_offsets = source->column == list->count;
        return (target_division){.is_divided = true,
                                 .sorted = list,
                                 .is_offsets = is_offsets,
                                 .numbers_places =
                                     !is_offsets && list->datasets[source->column]->remapped_count > 0};
    }
    if (source->level)
        return (target_division){true, 0, source->level, .is_offsets = source->is_offsets};
    if (kind == &record_targets) {
        const record_dataset *dataset = source->context;
        const bool has_one_axis = dataset->other_axes && !record_is_square(dataset);
        return (target_division){has_one_axis, has_one_axis ? __builtin_ctz(dataset->other_axes) : 0,
                                 .level = NULL};
    }
    if (kind == &rank_scale_targets)
        return (target_division){.is_divided = true};
    if (kind == &rewritten_targets)
        return (target_division){.is_divided = source->is_split};
    const bool numbers_places =
        source->is_column && !plan->spec.split && concat_numbers_places(plan, plan->targets[target].origin);
    return (target_division){source->timing == FROM_BATCHES || kind == &ranking_targets ||
                                 kind == &variable_targets,
                             plan->axis, .numbers_places = numbers_places};
}

output_division division_begin(const sort_plan *whole) {
    return (output_division){.whole = whole, .count = whole->cuts.count};
}

/* A merged plan's matches are each divided by themselves. */
static status divide_matches(output_division *division) {
    const sort_plan *whole = division->whole;
    if (division->of_matches)
        return STATUS_OK;
    TRY_ALLOC(division->of_matches = pool_alloc(whole->owner, whole->merged->count, sizeof *division));
    for (size_t m = 0; m < whole->merged->count; m++)
        division->of_matches[m] = division_begin(whole->merged->parts[m].plan);
    return STATUS_OK;
}

/* Bounds. */

static status look_up(pool *owner, const array *list, uint64_t first, const uint64_t *rows, size_t count,
                      const uint64_t **found) {
    SCOPED_INTEGER_CACHE(entries, list);
    uint64_t *bounds = pool_alloc(owner, count + 1, sizeof *bounds);
    TRY_ALLOC(*found = bounds);
    for (size_t i = 0; i <= count; i++)
        TRY(integer_cache_get(&entries, first + rows[i], &bounds[i]));
    return STATUS_OK;
}

/* Where the parts begin among a level's elements, or without one among the records. */
static status level_bounds(const sort_plan *plan, const uneven_level *level,
                           const uint64_t **bounds) { /* NOLINT(misc-no-recursion) */
    *bounds = plan->cuts.bounds;
    if (!level)
        return STATUS_OK;
    TRY(level_bounds(plan, level->parent, bounds));
    return look_up(plan->owner, &level->new_bounds, 0, *bounds, plan->cuts.count, bounds);
}

typedef struct repeated_offsets {
    const array *whole;
    const uint64_t *bounds;
    size_t count;
} repeated_offsets;

/* The entry at a cut comes twice, since it is also the next part's leading 0. */
static status read_repeated(const array *self, const box *part, char *data, chunk_space *space) {
    const repeated_offsets *list = self->compute_context;
    const uint64_t end = part->start[0] + part->count[0];
    for (uint64_t at = part->start[0], i = find_stretch(list->bounds, list->count, at); at < end; i++) {
        const box stretch = {1, {at - i}, {min_u64(end, list->bounds[i + 1]) - at}};
        TRY(array_read(list->whole, &stretch, data, space));
        data += stretch.count[0] * self->element_size;
        at += stretch.count[0];
    }
    return STATUS_OK;
}

static status add_leading_zeros(const sort_plan *plan, const array *whole, divided_target *target) {
    const size_t count = plan->cuts.count;
    repeated_offsets *list = pool_alloc(plan->owner, 1, sizeof *list);
    uint64_t *bounds = pool_alloc(plan->owner, count + 1, sizeof *bounds);
    TRY_ALLOC(list);
    TRY_ALLOC(bounds);
    for (size_t i = 0; i <= count; i++)
        bounds[i] = target->bounds[i] + i;
    *list = (repeated_offsets){whole, target->bounds = bounds, count};
    target->joined = array_as_bytes(whole, NULL, NO_ADDRESS);
    target->joined.extent.count[0] = bounds[count];
    target->joined.compute = read_repeated;
    target->joined.compute_context = list;
    return STATUS_OK;
}

static status measure_target(const sort_plan *plan, size_t t, divided_target *target) {
    const target_division how = target->how = division_of(plan, t);
    const array *from = plan->sources[t].from;
    const uint64_t *elements = NULL;
    target->joined = from ? *from : plan->targets[t].layout;
    if (how.sorted)
        elements = how.sorted->part_bounds;
    else if (how.pruned)
        TRY(look_up(plan->owner, &how.pruned->counts, pruned_blocks(how.pruned) + 1, plan->cuts.bounds,
                    plan->cuts.count, &elements));
    else
        TRY(level_bounds(plan, how.level, &elements));
    target->bounds = elements;
    target->origins = how.is_offsets ? elements : how.numbers_places ? plan->cuts.bounds : NULL;
    if (!how.is_offsets)
        return STATUS_OK;
    if (how.sorted) {
        uint64_t *rows = pool_alloc(plan->owner, plan->cuts.count + 1, sizeof *rows);
        TRY_ALLOC(target->bounds = rows);
        for (size_t i = 0; i <= plan->cuts.count; i++)
            rows[i] = i * pruned_rows(how.sorted);
        return add_leading_zeros(plan, from, target);
    }
    TRY(level_bounds(plan, how.level->parent, &target->bounds));
    return how.level->leading_zero ? add_leading_zeros(plan, from, target) : STATUS_OK;
}

static status measure_matches(output_division *division) {
    const sort_plan *whole = division->whole;
    TRY(divide_matches(division));
    for (size_t m = whole->merged->count; m-- > 0;) {
        const merged_part *match = &whole->merged->parts[m];
        TRY(division_measure(&division->of_matches[m]));
        for (size_t t = 0; t < match->plan->target_count; t++) {
            divided_target *target = &division->targets[match->places[t]];
            *target = division->of_matches[m].targets[t];
            if (match->plan->sources[t].timing == FROM_BATCHES)
                target->joined = match->sorted[t];
        }
    }
    return STATUS_OK;
}

status division_measure(output_division *division) {
    const sort_plan *whole = division->whole;
    TRY_ALLOC(division->targets = pool_alloc(whole->owner, whole->target_count, sizeof *division->targets));
    if (whole->merged)
        return measure_matches(division);
    for (size_t t = 0; t < whole->target_count; t++)
        TRY(measure_target(whole, t, &division->targets[t]));
    return STATUS_OK;
}

/* A part's plan. */

/* What a part of this length says of itself. The formats never free what they find, so parts share it. */
typedef struct part_claims {
    struct part_claims *next;
    uint64_t length;
    edit_list edits;
    node_list removed;
    text_list warnings;
} part_claims;

static status find_claims(sort_plan *part, part_claims *claims) {
    H5_LOCKED;
    const edit_list edits = part->attribute_edits;
    const node_list removed = part->removed;
    part->attribute_edits = (edit_list){0};
    part->removed = (node_list){0};
    for (size_t i = 0; i < edits.count; i++) {
        TRY(POOL_EXTEND(part->owner, part->attribute_edits.items, i));
        part->attribute_edits.items[part->attribute_edits.count++] = edits.items[i];
    }
    for (size_t i = 0; i < removed.count; i++)
        node_list_add(&part->removed, removed.items[i]);
    TRY(concat_find_stale_attributes(part));
    for (size_t t = 0; t < part->target_count; t++) {
        if (!part->sources[t].is_split)
            continue;
        stale_query query = plan_stale_query(part);
        query.dataset = node_resolved(plan_find(part, &part->targets[t].origin->place));
        TRY(formats_find_stale(&query));
    }
    claims->edits = part->attribute_edits;
    claims->removed = part->removed;
    claims->warnings = part->warnings;
    return tree_status(part->tree);
}

static void *copy_of(pool *owner, const void *items, size_t count, size_t size) {
    void *copy = pool_alloc(owner, count, size);
    return copy ? memcpy(copy, items, count * size) : NULL;
}

/* Gives a part its own contents for a target that the passes do not write. */
static status cut_source(sort_plan *part, size_t t) {
    target_source *source = &part->sources[t];
    const bool is_own = !division_of(part, t).is_divided &&
                        (source->kind == &record_targets || source->kind == &small_targets);
    const record_dataset *dataset = source->context;
    if (!is_own && !source->is_split)
        return STATUS_OK;
    if (is_own && !dataset)
        return small_cut_shape(part, t);
    array *own = pool_alloc(part->owner, 1, sizeof *own);
    const array *whole = source->from;
    TRY_ALLOC(source->from = own);
    if (source->is_split)
        return array_slice(part->owner, whole, 0, part->cuts.bounds[0], part->out_shape.count[0], own);
    if (!record_is_square(dataset))
        return remapped_array(part, dataset, own);
    TRY(part_block_array(part, dataset, own));
    for (int axis = 0; axis < own->extent.dims; axis++)
        TRY(plan_resize_along(part, t, axis, own->extent.count[axis]));
    return STATUS_OK;
}

static status cut_matches(output_division *division, size_t number, pool *owner, sort_plan *part) {
    const sort_plan *whole = division->whole;
    merged_plans *cut;
    TRY(divide_matches(division));
    TRY(merged_allocate(owner, whole->merged->count, &cut));
    for (; cut->count < whole->merged->count; cut->count++) {
        cut->parts[cut->count].number = cut->count;
        TRY(division_cut_plan(&division->of_matches[cut->count], number, owner, cut->parts[cut->count].plan));
    }
    TRY(merged_begin(cut, &whole->spec, owner, part));
    return plans_merge(part);
}

status division_cut_plan(output_division *division, size_t number, pool *owner, sort_plan *part) {
    const sort_plan *whole = division->whole;
    if (whole->merged)
        return cut_matches(division, number, owner, part);
    const uint64_t length = whole->cuts.bounds[number + 1] - whole->cuts.bounds[number];
    part_claims *claims = division->claims;
    *part = *whole;
    part->out_shape.count[0] = length;
    part->warnings = (text_list){0};
    while (claims && claims->length != length)
        claims = claims->next;
    if (!claims) {
        TRY_ALLOC(claims = pool_alloc(whole->owner, 1, sizeof *claims));
        *claims = (part_claims){.next = division->claims, .length = length};
        TRY(find_claims(part, claims));
        division->claims = claims;
    }
    part->owner = owner;
    part->attribute_edits = claims->edits;
    part->removed = claims->removed;
    part->warnings = (text_list){0};
    for (size_t i = 0; i < claims->warnings.count; i++)
        TRY(text_list_add(owner, &part->warnings, claims->warnings.items[i]));
    TRY_ALLOC(part->targets = copy_of(owner, whole->targets, whole->target_count, sizeof *whole->targets));
    TRY_ALLOC(part->sources = copy_of(owner, whole->sources, whole->target_count, sizeof *whole->sources));
    part->cuts = (table_cuts){.count = 1, .bounds = &whole->cuts.bounds[number]};
    for (size_t t = 0; t < part->target_count; t++)
        TRY(cut_source(part, t));
    return part->records->held_positions ? small_omit_cut_positions(part) : STATUS_OK;
}

static const target_kind copied_targets = {.write_whole = target_write_copy};

static status slice_variable(const output_division *division, size_t t, size_t number, sort_plan *part,
                             size_t own) {
    const divided_target *whole = &division->targets[t];
    variable_slice *slice = pool_alloc(part->owner, 1, sizeof *slice);
    TRY_ALLOC(part->sources[own].context = slice);
    part->sources[own].kind = &variable_slice_targets;
    *slice = (variable_slice){division->whole, t, whole->how.axis, whole->bounds[number]};
    return STATUS_OK;
}

static status fit_target(const output_division *division, size_t t, size_t number, sort_plan *part,
                         size_t own) {
    const divided_target *whole = &division->targets[t];
    const array *joined = &division->whole->targets[t].layout;
    array *layout = &part->targets[own].layout;
    if (whole->how.is_offsets)
        TRY(offsets_make_room(part->owner, whole->origins[number + 1] - whole->origins[number], layout));
    /* Positions and ranks count through all the files, so they may need a wider type than one file's. */
    else if (!whole->origins && layout->element_size != joined->element_size &&
             part->sources[own].timing != AT_LAYOUT)
        TRY(array_retype(part->owner, joined->type, layout));
    /* A file with as many elements as records may have taken them for a column. */
    if (whole->how.level && part->targets[own].fate == TARGET_KEPT)
        part->targets[own].fate = TARGET_RECREATED;
    if (whole->how.level || part->spec.split)
        TRY(plan_resize_along(part, own, whole->how.axis, whole->bounds[number + 1] - whole->bounds[number]));
    if (part->sources[own].kind == &variable_targets)
        return slice_variable(division, t, number, part, own);
    return STATUS_OK;
}

/* The search begins after the last match, since both plans mostly have one order. */
static size_t find_target(const sort_plan *plan, const char *path, size_t *likely) {
    for (size_t n = 0; n < plan->target_count; n++, ++*likely)
        if (strcmp(plan->targets[*likely % plan->target_count].layout.place.path, path) == 0)
            return (*likely)++ % plan->target_count;
    return SIZE_MAX;
}

static status fit_matches(const output_division *division, size_t number, sort_plan *part, size_t *own) {
    const sort_plan *whole = division->whole;
    for (size_t m = 0; m < part->merged->count; m++) {
        const merged_part *match = &part->merged->parts[m];
        TRY(division_fit_plan(&division->of_matches[match->number], number, match->plan, own));
    }
    TRY(plans_merge(part));
    size_t likely = 0;
    for (size_t t = 0; t < whole->data_target_count; t++)
        own[t] = division->targets[t].how.is_divided
                     ? find_target(part, whole->targets[t].layout.place.path, &likely)
                     : SIZE_MAX;
    return STATUS_OK;
}

status division_fit_plan(const output_division *division, size_t number, sort_plan *part, size_t *own) {
    const sort_plan *whole = division->whole;
    if (whole->merged)
        return fit_matches(division, number, part, own);
    size_t likely = 0;
    bool *is_sink = pool_alloc(part->owner, part->target_count, sizeof *is_sink);
    TRY_ALLOC(is_sink);
    part->cuts = (table_cuts){.count = 1, .bounds = &whole->cuts.bounds[number]};
    for (size_t t = 0; t < whole->target_count; t++) {
        const char *path = whole->targets[t].layout.place.path;
        const bool is_divided = division->targets[t].how.is_divided;
        const size_t found = is_divided ? find_target(part, path, &likely) : SIZE_MAX;
        if (t < whole->data_target_count)
            own[t] = found;
        if (found == SIZE_MAX && is_divided && whole->sources[t].kind != &rank_scale_targets)
            return fail(STATUS_BAD_INPUT,
                        "--concat: %s would not be written to this file as it is to the others", path);
        if (found == SIZE_MAX)
            continue;
        is_sink[found] = t < whole->data_target_count;
        TRY(fit_target(division, t, number, part, found));
    }
    for (size_t t = 0; t < part->data_target_count; t++) {
        output_target *target = &part->targets[t];
        if (is_sink[t])
            continue;
        part->sources[t].kind = &copied_targets;
        part->sources[t].timing = AT_LAYOUT;
        target->sharded = false;
        target->fate =
            target->fate == TARGET_KEPT ? TARGET_RECREATED : target->fate; /* so that it stays open */
    }
    return STATUS_OK;
}
