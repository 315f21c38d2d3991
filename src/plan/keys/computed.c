/* Turns an expression into calls on the file's datasets, and those into arrays and keys. */
#include "plan/keys/computed.h"

#include "hdf5/variable.h"
#include "plan/keys/expression.h"
#include "plan/keys/functions.h"
#include "plan/moves/neighbours.h"
#include "plan/steps.h"

/* No calendar field is this low. An unsigned result may have any value, but only a magnitude of uint64 and a
 * code of 64 bits reach this arbitrary one. */
#define SIGNED_GAP INT64_MIN
#define UNSIGNED_GAP 0xfab5c0d39e41f286

typedef struct result_writer {
    const computed *call;
    const box *part;
    char *data;
    buffer *tile;
} result_writer;

static status write_strip(void *context, const value_strip *operands, const box *tile, uint64_t first,
                          size_t count) {
    const result_writer *writer = context;
    const computed *call = writer->call;
    const number_kind kind = call->result.value.format.kind;
    const uint64_t gap = kind == NUMBER_FLOAT    ? UINT64_MAX
                         : kind == NUMBER_SIGNED ? (uint64_t)SIGNED_GAP
                                                 : UNSIGNED_GAP;
    value_strip result;
    memcpy(result.gaps, operands->gaps, count);
    for (size_t s = 1; s < call->function->operand_count * call->operands->components; s++)
        for (size_t i = 0; i < count; i++)
            result.gaps[i] |= operands[s].gaps[i];
    TRY(call->function->apply(call, operands, count, &result));
    TRY(buffer_reserve(writer->tile, box_volume(tile) * sizeof gap));
    uint64_t *words = (uint64_t *)writer->tile->data + first;
    bool is_taken = false;
    for (size_t i = 0; i < count; i++) {
        words[i] = result.gaps[i] ? gap : result.words[i];
        is_taken |= !result.gaps[i] && words[i] == gap;
    }
    if (is_taken && call->result.meaning.gap_count > 0)
        return fail(STATUS_BAD_INPUT,
                    "%s comes to %llu, the one value that a computed key with gaps cannot have",
                    call->result.value.path, (unsigned long long)gap);
    if (first + count == box_volume(tile))
        box_copy(tile, sizeof gap, writer->data, writer->part, writer->tile->data, tile);
    return STATUS_OK;
}

static status read_result(const array *self, const box *part, char *data, chunk_space *space) {
    SCOPED_BUFFER(tile);
    const computed *call = self->compute_context;
    if (call->function->survey && !call->is_surveyed)
        return fail(STATUS_FAILED, "%s was read before its survey", self->place.path);
    return call->function->read
               ? call->function->read(call, part, data, space)
               : operands_scan(call, part, space, write_strip, &(result_writer){call, part, data, &tile});
}

computed *computed_of(const array *values) {
    return values->compute == read_result ? (computed *)values->compute_context : NULL;
}

static status add_read(sort_plan *plan, computed *call, const selection *value) {
    TRY(POOL_EXTEND(plan->owner, call->reads, call->read_count));
    call->reads[call->read_count++] = *value;
    return STATUS_OK;
}

/* The components lie along the last axis, or in a member that is an array. */
static status enter_vectors(operand *vectors) {
    selection *value = &vectors->source.value;
    if (value->type->class == TYPE_ARRAY && value->type->sides.dims == 1) {
        vectors->components = value->type->sides.count[0];
        value->type = value->type->item;
        vectors->component_gap = value->type->size;
    } else if (value->dims > 1 && value->dims == value->data.extent.dims) {
        vectors->component_gap = value->data.element_size;
        vectors->components = value->data.extent.count[--value->dims];
    }
    if (vectors->components < 2 || vectors->components > MOST_COMPONENTS)
        return fail(STATUS_BAD_INPUT, "%s is %s, not vectors of 2 or 3 components along a last axis",
                    value->path,
                    value->data.extent.dims
                        ? format_shape(value->data.extent.dims, value->data.extent.count, " x ").text
                        : "a scalar");
    return STATUS_OK;
}

static status add_mask(sort_plan *plan, computed *call, operand *masked) {
    const selection *value = &masked->source.value;
    selection mask;
    TRY(select_value(plan->input, masked->source.meaning.mask, &mask));
    TRY(plan_check_mask(&mask.data, value));
    TRY(array_check_readable(plan->input, &mask.data));
    masked->mask = mask.data;
    return add_read(plan, call, &mask);
}

/* Codes stand for categories, and -1 for none. */
static bool holds_categories(const sort_plan *plan, const key *source) {
    bool has_none = false;
    for (size_t g = 0; g < source->meaning.gap_count; g++)
        has_none |= source->meaning.gaps[g] == -1;
    return has_none && source->meaning.implied_gaps > 0 &&
           formats_labels(node_resolved(plan_find(plan, &source->value.data.place))).count > 0;
}

static status select_stored(sort_plan *plan, computed *call, const char *path, bool is_first,
                            operand *stored) {
    const operand_use use = call->function->use;
    key *source = &stored->source;
    selection *value = &source->value;
    TRY(plan_resolve_key(plan, path, &path));
    TRY(select_value(plan->input, path, value));
    TRY(plan_check_size(&value->data));
    TRY(array_check_readable(plan->input, &value->data));
    TRY(add_read(plan, call, value));
    if (use == AS_VECTORS)
        TRY(enter_vectors(stored));
    TRY(plan_join_characters(plan, value));
    stored->is_text = use == AS_LABELS && value->type->class == TYPE_STRING;
    if (stored->is_text) {
        source->meaning.mask = plan_string_mask(plan, value);
        TRY(plan_read_text_meaning(plan, value, &(text_list){0}));
    } else {
        TRY(select_as_number(plan->owner, value));
        TRY(plan_read_meaning(plan, source, is_first));
    }
    if (use != AS_LABELS && holds_categories(plan, source))
        return fail(STATUS_BAD_INPUT,
                    "%s needs numbers, but %s holds the codes of categories; --raw takes those", call->name,
                    value->path);
    if (!type_is_variable_string(value->type) && type_is_variable(value->data.type))
        TRY(variable_leave_out(&value->data, &value->data));
    return source->meaning.mask ? add_mask(plan, call, stored) : STATUS_OK;
}

static status bind_call(sort_plan *plan, const expression *parsed, bool is_first, computed **bound);

static status bind_operand(sort_plan *plan, computed *call, const expression *parsed, bool is_first,
                           operand *bound) {
    const operand_use use = call->function->use;
    const key *source = &bound->source;
    bound->components = 1;
    if (parsed->function) {
        TRY(bind_call(plan, parsed, is_first, &bound->call));
        bound->source = bound->call->result;
        for (size_t r = 0; r < bound->call->read_count; r++)
            TRY(add_read(plan, call, &bound->call->reads[r]));
        TRY(use == AS_VECTORS ? enter_vectors(bound) : STATUS_OK);
    } else {
        TRY(select_stored(plan, call, parsed->text, is_first, bound));
    }
    const bool is_real =
        use == AS_REALS || use == AS_VECTORS || (use == AS_NUMBERS && source->meaning.packed);
    bound->kind = is_real ? NUMBER_FLOAT : source->value.format.kind;
    if (!bound->is_text)
        bound->gaps = gap_test_for(&source->meaning, &source->value.format);
    return STATUS_OK;
}

static box shape_of(const selection *value) {
    box shape = value->data.extent;
    for (; shape.dims > value->dims; shape.dims--)
        shape.count[shape.dims - 1] = 0;
    return shape;
}

/* The result gets the operands' shape and their largest chunks, so that its readers decode each once. */
static status describe_places(computed *call) {
    array *values = &call->result.value.data;
    uint64_t largest = 0;
    values->extent = shape_of(&call->operands->source.value);
    for (size_t o = 0; o < call->function->operand_count; o++) {
        const selection *value = &call->operands[o].source.value;
        const box shape = shape_of(value);
        if (shape.dims != values->extent.dims ||
            memcmp(shape.count, values->extent.count, sizeof shape.count) != 0)
            return fail(STATUS_BAD_INPUT, "the arguments of %s differ in shape: %s is %s, but %s is %s",
                        call->name, call->operands->source.value.path,
                        format_shape(values->extent.dims, values->extent.count, " x ").text, value->path,
                        format_shape(shape.dims, shape.count, " x ").text);
        values->source_chunk_bytes = max_u64(values->source_chunk_bytes, value->data.source_chunk_bytes);
        if (array_chunk_bytes(&value->data) <= largest)
            continue;
        largest = array_chunk_bytes(&value->data);
        for (int d = 0; d < shape.dims; d++)
            values->chunk[d] = max_u64(1, min_u64(value->data.chunk[d], shape.count[d]));
    }
    return STATUS_OK;
}

static bool may_have_gaps(const computed *call) {
    const key *source = &call->operands->source;
    return call->function->apply &&
           (source->value.format.kind == NUMBER_FLOAT || source->meaning.packed ||
            source->meaning.gap_count || source->meaning.has_range || source->meaning.mask);
}

static status describe_result(computed *call, number_kind kind) {
    static const char *const types[] = {
        [NUMBER_SIGNED] = "int64", [NUMBER_UNSIGNED] = "uint64", [NUMBER_FLOAT] = "float64"};
    selection *value = &call->result.value;
    const array places = value->data;
    value->data = computed_numbers(value->path, types[kind], &places.extent, read_result, call);
    memcpy(value->data.chunk, places.chunk, sizeof places.chunk);
    value->data.storage = places.chunk[0] ? STORAGE_CHUNKED : STORAGE_CONTIGUOUS;
    value->data.source_chunk_bytes = places.source_chunk_bytes;
    value->dims = places.extent.dims;
    value->type = value->data.type;
    value->format = value->type->number;
    if (kind != NUMBER_FLOAT && may_have_gaps(call))
        call->result.meaning = (value_meaning){
            .gaps = {kind == NUMBER_SIGNED ? (long double)SIGNED_GAP : (long double)UNSIGNED_GAP},
            .gap_count = 1};
    return STATUS_OK;
}

static status bind_call(sort_plan *plan, const expression *parsed, bool is_first, computed **bound) {
    const key_function *function = parsed->function;
    computed *call = *bound = pool_alloc(plan->owner, 1, sizeof *call);
    TRY_ALLOC(call);
    call->name = function->name;
    call->function = function;
    call->result.value.path = parsed->text;
    for (size_t o = 0; o < function->operand_count; o++)
        TRY(bind_operand(plan, call, &parsed->arguments[o], is_first, &call->operands[o]));
    TRY(describe_places(call));
    const bool has_number = parsed->argument_count > function->operand_count;
    number_kind kind;
    TRY(function->prepare(plan, call, has_number ? parsed->arguments[function->operand_count].text : NULL,
                          &kind));
    return describe_result(call, kind);
}

status plan_select_computed(sort_plan *plan, const char *text, bool is_first, computed **call) {
    H5_LOCKED;
    expression parsed;
    *call = NULL;
    TRY(expression_parse(plan->input, text, &parsed));
    return parsed.function ? tree_settle(plan->tree, bind_call(plan, &parsed, is_first, call)) : STATUS_OK;
}

status plan_add_computed_key(sort_plan *plan, const computed *call, key *added) {
    const char *text = call->result.value.path;
    if (plan->spec.quantiles.count)
        return fail(STATUS_BAD_INPUT,
                    "--quantiles does not go with the computed key %s: they take the place of a stored --key",
                    text);
    for (size_t k = 0; k < plan->key_count; k++)
        if (strcmp(plan->keys[k].value.path, text) == 0)
            return fail(STATUS_BAD_INPUT, "%s is a key twice", text);
    for (size_t r = 0; plan_sorts(plan) && r < call->read_count; r++)
        TRY(plan_add_carried(plan, &call->reads[r].data));
    added->value.data = call->reads->data;
    return plan_add_internal_column(plan, &call->result.value.data, &added->column);
}

bool plan_key_reads(const sort_plan *plan, size_t k, const selection *value) {
    const computed *call = plan_key_call(plan, k);
    const selection *reads = call ? call->reads : &plan->keys[k].value;
    for (size_t r = 0; r < (call ? call->read_count : 1); r++)
        if (location_same(&reads[r].data.place, &value->data.place) &&
            strcmp(reads[r].path, value->path) == 0)
            return true;
    return false;
}

bool computed_survives(const computed *call, bool is_cut, bool is_reordered) {
    return !call || (!(call->function->read ? is_reordered : call->function->survey && is_cut) &&
                     computed_survives(call->operands[0].call, is_cut, is_reordered) &&
                     computed_survives(call->operands[1].call, is_cut, is_reordered));
}

status computed_copy(pool *owner, const computed *call,
                     const array *(*replace)(const void *context, const array *stored), const void *context,
                     computed **copy) {
    TRY_ALLOC(*copy = pool_alloc(owner, 1, sizeof **copy));
    **copy = *call;
    for (size_t o = 0; o < call->function->operand_count; o++) {
        operand *own = &(*copy)->operands[o];
        array *data = &own->source.value.data;
        if (own->call)
            TRY(computed_copy(owner, own->call, replace, context, &own->call));
        *data = own->call ? own->call->result.value.data : *replace(context, data);
        if (own->source.meaning.mask)
            own->mask = *replace(context, &own->mask);
    }
    array *values = &(*copy)->result.value.data;
    values->compute_context = *copy;
    TRY(describe_places(*copy));
    values->storage = values->chunk[0] ? STORAGE_CHUNKED : STORAGE_CONTIGUOUS;
    return STATUS_OK;
}

static status survey(computed *call, const survey_crew *crew) {
    if (!call || call->is_surveyed)
        return STATUS_OK;
    for (size_t o = 0; o < call->function->operand_count; o++)
        TRY(survey(call->operands[o].call, crew));
    TRY(call->function->survey ? call->function->survey(call, crew) : STATUS_OK);
    call->is_surveyed = true;
    return STATUS_OK;
}

status computed_survey_groups(const sort_plan *plan, survey_crew crew) {
    for (size_t g = 0; g < plan->group_by_count; g++)
        TRY(survey(computed_of(&plan->group_by[g].value.data), &crew));
    return STATUS_OK;
}

status computed_survey_keys(const sort_plan *plan, survey_crew crew) {
    for (size_t c = 0; c < plan->column_count; c++)
        TRY(survey(computed_of(&plan->columns[c].data), &crew));
    return STATUS_OK;
}
