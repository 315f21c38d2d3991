/* Hands a batch to librowsort. */
#include "base/stage.h"
#include "batch/buffers.h"

/* The library's type for a key: its own if it is standard, else one that holds all its values. */
static rowsort_type library_type(const key *wanted, number_format *format) {
    static const char *const names[] = {
        [ROWSORT_INT32] = "int32",     [ROWSORT_UINT32] = "uint32",   [ROWSORT_INT64] = "int64",
        [ROWSORT_UINT64] = "uint64",   [ROWSORT_INT16] = "int16",     [ROWSORT_UINT16] = "uint16",
        [ROWSORT_INT8] = "int8",       [ROWSORT_UINT8] = "uint8",     [ROWSORT_FLOAT32] = "float32",
        [ROWSORT_FLOAT64] = "float64", [ROWSORT_FLOAT16] = "float16", [ROWSORT_BFLOAT16] = "bfloat16"};
    static const char *const widest[] = {
        [NUMBER_SIGNED] = "int64", [NUMBER_UNSIGNED] = "uint64", [NUMBER_FLOAT] = "float64"};
    const char *name = number_name(&wanted->value.format);
    name = name ? name : widest[wanted->value.format.kind];
    number_named(name, format);
    size_t type = 0;
    while (type + 1 < sizeof names / sizeof *names && strcmp(names[type], name) != 0)
        type++;
    return (rowsort_type)type;
}

size_t key_library_size(const key *wanted) {
    number_format format;
    return rowsort_type_size(library_type(wanted, &format));
}

bool key_is_plain(const sort_plan *plan, const key *wanted) {
    const number_format *format = &wanted->value.format;
    return number_name(format) && !number_is_swapped(format) &&
           plan->columns[wanted->column].item_size == format->size;
}

static void swap_bytes(char *values, uint64_t count, size_t size) {
    for (uint64_t i = 0; size == 2 && i < count; i++)
        ((uint16_t *)values)[i] = __builtin_bswap16(((uint16_t *)values)[i]);
    for (uint64_t i = 0; size == 4 && i < count; i++)
        ((uint32_t *)values)[i] = __builtin_bswap32(((uint32_t *)values)[i]);
    for (uint64_t i = 0; size == 8 && i < count; i++)
        ((uint64_t *)values)[i] = __builtin_bswap64(((uint64_t *)values)[i]);
}

static void extract_key(const key *wanted, char *to, const char *items, size_t item_size, uint64_t count) {
    IN_STAGE(STAGE_ARRANGE);
    const number_format *stored = &wanted->value.format;
    const char *from = items + wanted->value.offset;
    if (number_name(stored)) {
        copy_items(to, stored->size, from, item_size, count, stored->size);
        if (number_is_swapped(stored))
            swap_bytes(to, count, stored->size);
        return;
    }
    for (uint64_t i = 0; i < count; i++) {
        const long double value = number_load(stored, from + i * item_size);
        if (stored->kind == NUMBER_FLOAT)
            ((double *)to)[i] = (double)value;
        else
            ((uint64_t *)to)[i] = value < 0 ? (uint64_t)(int64_t)value : (uint64_t)value;
    }
}

static void extract_keys(const sort_plan *plan, const arena_map *map, char *arena) {
    const char *items = arena + map->columns;
    for (size_t c = 0; c < plan->column_count; items += arena_column_size(plan, map, c++))
        for (size_t k = 0; k < plan->key_count; k++)
            if (plan->keys[k].column == c && !key_is_plain(plan, &plan->keys[k]))
                extract_key(&plan->keys[k], arena + map->keys[k], items, plan->columns[c].item_size,
                            map->elements);
}

/* All that sorting a batch takes, in one block that a helper can send to its rank. */
typedef struct description {
    char *arena; /* where the job's buffers lie */
    size_t arena_size;
    gpu_traffic traffic;
    rowsort_job job;
    rowsort_key keys[ROWSORT_MAX_KEYS];
    uint64_t gaps[ROWSORT_MAX_KEYS][ROWSORT_MAX_GAPS];
    rowsort_field fields[];
} description;

static void describe_key(const sort_plan *plan, size_t k, char *values, description *sort) {
    const key *wanted = &plan->keys[k];
    number_format format;
    sort->keys[k] = (rowsort_key){.struct_size = sizeof(rowsort_key),
                                  .input = values,
                                  .output = key_is_plain(plan, wanted) ? values : NULL,
                                  .type = library_type(wanted, &format),
                                  .descending = wanted->descending,
                                  .gaps = sort->gaps[k],
                                  .gap_count = wanted->gap_count};
    for (size_t g = 0; g < wanted->gap_count; g++)
        number_store(&format, wanted->gaps[g], (char *)sort->gaps[k] + g * format.size);
}

static rowsort_type index_type(const number_format *format) {
    if (format->size <= 2 && format->size > 0)
        return format->size == 1 ? ROWSORT_UINT8 : ROWSORT_UINT16;
    return format->size == 8 ? ROWSORT_INT64 : ROWSORT_INT32;
}

static size_t description_size(size_t field_count) {
    return sizeof(description) + field_count * sizeof(rowsort_field);
}

/* Everything is sorted in place. */
static status describe(const sort_plan *plan, const arena_map *map, thread_buffers *buffers, description **described) {
    TRY(buffer_reserve(&buffers->description, description_size(plan->column_count)));
    description *sort = *described = (description *)buffers->description.data;
    char *base = sort->arena = buffers->arena;
    sort->arena_size = buffers->arena_size;
    sort->traffic = (gpu_traffic){map->indices, map->columns, map->end};
    sort->job = (rowsort_job){.struct_size = sizeof sort->job,
                              .row_count = map->rows,
                              .row_length = plan->uneven ? 0 : plan->shape.count[plan->axis],
                              .offsets = plan->uneven ? (const int64_t *)base : NULL,
                              .element_count = plan->uneven ? map->elements : 0,
                              .keys = sort->keys,
                              .key_count = plan->key_count,
                              .fields = sort->fields,
                              .indices = plan->index_format.size ? base + map->indices : NULL,
                              .index_type = index_type(&plan->index_format)};
    for (size_t k = 0; k < plan->key_count; k++)
        describe_key(plan, k, base + map->keys[k], sort);
    char *items = base + map->columns;
    for (size_t c = 0; c < plan->column_count; items += arena_column_size(plan, map, c++)) {
        bool is_field = plan->columns[c].item_size > 0;
        for (size_t k = 0; k < plan->key_count; k++)
            is_field &= sort->keys[k].output != items;
        if (is_field)
            sort->fields[sort->job.field_count++] =
                (rowsort_field){sizeof(rowsort_field), items, items, plan->columns[c].item_size};
    }
    return STATUS_OK;
}

static char *mirrored(const description *sort, const void *in_arena, char *mirror) {
    return in_arena ? mirror + ((uintptr_t)in_arena - (uintptr_t)sort->arena) : NULL;
}

/* The description may have come from another process, so its pointers into itself are set too. */
static void point_at_mirror(description *sort, char *mirror) {
    sort->job.device = ROWSORT_GPU;
    sort->job.keys = sort->keys;
    sort->job.fields = sort->fields;
    sort->job.offsets = (const int64_t *)mirrored(sort, sort->job.offsets, mirror);
    sort->job.indices = mirrored(sort, sort->job.indices, mirror);
    for (size_t k = 0; k < sort->job.key_count; k++) {
        sort->keys[k].input = mirrored(sort, sort->keys[k].input, mirror);
        sort->keys[k].output = mirrored(sort, sort->keys[k].output, mirror);
        sort->keys[k].gaps = sort->gaps[k];
    }
    for (rowsort_field *field = sort->fields; field < sort->fields + sort->job.field_count; field++)
        field->input = field->output = mirrored(sort, field->input, mirror);
}

static status library_status(rowsort_status outcome) {
    return outcome == ROWSORT_OK ? STATUS_OK : fail(STATUS_FAILED, "cannot sort: %s", rowsort_last_error());
}

static status note_method(const rowsort_job *sort, thread_buffers *buffers) {
    const char *method;
    TRY(library_status(rowsort_method(sort, &method)));
    buffers_note_method(buffers, method);
    return STATUS_OK;
}

status batch_cpu_workspace(const sort_plan *plan, const arena_map *map, thread_buffers *buffers, size_t *size) {
    description *sort;
    TRY(describe(plan, map, buffers, &sort));
    return library_status(rowsort_workspace_size(&sort->job, size));
}

static status sort_on_cpu(rowsort_job *sort, int threads, thread_buffers *buffers) {
    IN_STAGE(STAGE_SORT);
    sort->threads = threads;
    TRY(note_method(sort, buffers));
    TRY(library_status(rowsort_workspace_size(sort, &sort->workspace_size)));
    TRY(buffer_reserve(&buffers->workspace, sort->workspace_size));
    sort->workspace = buffers->workspace.data;
    return library_status(rowsort_sort(sort));
}

static status sort_on_gpu(description *sort, thread_buffers *buffers) {
    char *mirror;
    TRY(gpu_stream_open(&buffers->stream, buffers->arena, buffers->arena_size, &mirror));
    point_at_mirror(sort, mirror);
    TRY(note_method(&sort->job, buffers));
    return gpu_sort(buffers->stream, &sort->job, &sort->traffic);
}

status batch_sort_relayed(void *received, thread_buffers *buffers) {
    description *sort = received;
    TRY(buffers_reserve(buffers, sort->arena_size));
    return sort_on_gpu(sort, buffers);
}

status batch_sort(const sort_plan *plan, const arena_map *map, bool on_gpu, int threads, thread_buffers *buffers) {
    if (map->elements == 0)
        return STATUS_OK;
    extract_keys(plan, map, buffers->arena);
    description *sort;
    TRY(describe(plan, map, buffers, &sort));
    if (!on_gpu)
        return sort_on_cpu(&sort->job, threads, buffers);
    return buffers->relay ? buffers->relay(sort, description_size(sort->job.field_count)) : sort_on_gpu(sort, buffers);
}
