/* Top-k: selects each row's first k elements where that pays, sorts what is left, and copies the outputs. */
#include "collectives.cuh"
#include "scan.cuh"
#include "select.cuh"
#include "sort.cuh"

namespace rowsort {
namespace {

constexpr int THREADS = 256, UNITS_PER_THREAD = 4, UNITS_PER_BLOCK = THREADS * UNITS_PER_THREAD;

/* Says which element of an input row belongs at each place of an output row. */
struct Sources {
    Rows input, output;
    Rows sorted;               /* the rows of `order` and `positions` */
    const uint32_t *order;     /* null if the input is sorted already */
    const uint32_t *positions; /* of the selected elements; null if all were sorted */
};

/* An element is one or more units. Without an input, the output is the indices. */
template <class Unit>
__global__ void __launch_bounds__(THREADS)
    copy_first(const __grid_constant__ Sources sources, const Unit *input, Unit *output,
               size_t units_per_element) {
    constexpr size_t NOWHERE = ~size_t(0);
    const Rows &targets = sources.output;
    const size_t element_count = targets.offsets != nullptr
                                     ? smaller(size_t(targets.offsets[targets.count]), targets.element_count)
                                     : targets.element_count;
    const size_t unit_count = element_count * units_per_element;
    for (size_t first = size_t(blockIdx.x) * UNITS_PER_BLOCK + threadIdx.x; first < unit_count;
         first += size_t(gridDim.x) * UNITS_PER_BLOCK) {
        /* One step at a time for all of a thread's units, so that their loads are in flight together. */
        Span rows[UNITS_PER_THREAD], sorted[UNITS_PER_THREAD];
        size_t indices[UNITS_PER_THREAD], parts[UNITS_PER_THREAD];
#pragma unroll
        for (int i = 0; i < UNITS_PER_THREAD; i++) {
            const size_t unit = smaller(first + i * THREADS, unit_count - 1);
            const size_t element = units_per_element == 1 ? unit : unit / units_per_element;
            const size_t row = targets.find(element);
            parts[i] = unit - element * units_per_element;
            indices[i] = element - (targets.offsets != nullptr ? targets.offsets[row] : row * targets.length);
            rows[i] = sources.input.at(row);
            sorted[i] = sources.sorted.at(row);
        }
        for (const uint32_t *map : {sources.order, sources.positions}) {
            if (map == nullptr)
                continue;
#pragma unroll
            for (int i = 0; i < UNITS_PER_THREAD; i++)
                indices[i] = indices[i] < sorted[i].length ? map[sorted[i].begin + indices[i]] : NOWHERE;
        }
        Unit units[UNITS_PER_THREAD];
#pragma unroll
        for (int i = 0; i < UNITS_PER_THREAD; i++) {
            const bool is_padding = indices[i] >= rows[i].length;
            if (input == nullptr)
                units[i] = Unit(is_padding ? NOWHERE : indices[i]);
            else
                units[i] =
                    is_padding ? 0 : input[(rows[i].begin + indices[i]) * units_per_element + parts[i]];
        }
#pragma unroll
        for (int i = 0; i < UNITS_PER_THREAD; i++)
            if (first + i * THREADS < unit_count)
                output[first + i * THREADS] = units[i];
    }
}

void copy_column(Queue &queue, const Sources &sources, const void *input, void *output, size_t element_size) {
    if (output == nullptr)
        return;
    const uintptr_t bits = reinterpret_cast<uintptr_t>(input) | reinterpret_cast<uintptr_t>(output) |
                           element_size | sizeof(uint64_t);
    with_word(bits & (0 - bits), [&](auto unit) {
        using Unit = decltype(unit);
        const size_t units = element_size / sizeof(Unit);
        queue.launch(copy_first<Unit>, divide_up(sources.output.element_count * units, UNITS_PER_BLOCK),
                     THREADS, 0, sources, static_cast<const Unit *>(input), static_cast<Unit *>(output),
                     units);
    });
}

__global__ void __launch_bounds__(THREADS) write_lengths(const Rows rows, size_t k, int64_t *lengths) {
    for (size_t row = grid_thread(); row <= rows.count; row += grid_threads())
        lengths[row] = row < rows.count ? int64_t(smaller(rows.at(row).length, k)) : 0;
}

/* The inputs of a job without elements may be null, which copy_first would take for a wish for indices. */
void write_only_padding(Queue &queue, const sort_task &task) {
    const Rows empty = even_rows(task.job.row_count, 0);
    const Sources sources = {empty, even_rows(task.job.row_count, task.output_length), empty, nullptr,
                             nullptr};
    copy_column(queue, sources, nullptr, task.job.indices, rowsort_type_size(task.job.index_type));
    for (size_t k = 0; k < task.job.key_count; k++)
        if (task.keys[k].output != nullptr)
            queue.zero(task.keys[k].output, task.output_count * task.keys[k].width);
    for (size_t i = 0; i < task.job.field_count; i++) {
        const rowsort_field field = rowsort_task_field(&task, i);
        queue.zero(field.output, task.output_count * field.element_size);
    }
}

/* The outputs that a sort has written by itself. */
struct Written {
    bool key = false, indices = false;
};

Indices take_order(Queue &queue, Sources &sources) {
    uint32_t *order = queue.take<uint32_t>(sources.sorted.element_count);
    sources.order = order;
    return {order, sizeof *order};
}

/* Sorts as little as will do, and completes the sources. */
Written sort_one_key(Queue &queue, const sort_task &task, Sources &sources) {
    const rowsort_job &job = task.job;
    const Rows rows = sources.input;
    const sort_key key = without_gap_values(queue, task.keys[0], rows.element_count);
    if (suits_small_k(rows, job.k)) {
        sources.sorted = sources.output;
        const bool needs_order = job.field_count != 0 || key.output != task.keys[0].output;
        const Indices order = needs_order ? take_order(queue, sources) : indices_of(job);
        sort_small_k(queue, rows, key.width, {key.input, key.output, order, key.rule}, job.k);
        return {key.output != nullptr, !needs_order};
    }

    const void *keys = key.input;
    void *sorted_keys = nullptr;
    if (suits_selection(queue, rows, key.width, job.k)) {
        const Selected selected = select_first(queue, rows, key, task.lone_key, job.k);
        sources.sorted = selected.rows;
        sources.positions = selected.positions;
        keys = sorted_keys = selected.keys;
    } else if (task.lone_key) {
        sorted_keys = queue.take<char>(rows.element_count * key.width);
    }
    const bool has_output_shape = sources.sorted.offsets == nullptr && sources.sorted.length == job.k;
    if (has_output_shape || !task.lone_key)
        sorted_keys = has_output_shape ? key.output : nullptr;
    const Indices order = task.lone_key ? Indices{} : take_order(queue, sources);
    sort_by_key(queue, sources.sorted, key.width, {keys, sorted_keys, order, key.rule});
    if (task.lone_key && !has_output_shape)
        copy_column(queue, {sources.sorted, sources.output, sources.sorted, nullptr, nullptr}, sorted_keys,
                    key.output, key.width);
    return {sorted_keys != nullptr, false};
}

} // namespace

void queue_top_k(Queue &queue, const sort_task &task) {
    const rowsort_job &job = task.job;
    const Rows rows = rows_of(job);
    if (job.output_offsets != nullptr) {
        queue.launch(write_lengths, divide_up(rows.count + 1, THREADS), THREADS, 0, rows, job.k,
                     job.output_offsets);
        sum_in_place(queue, job.output_offsets, rows.count + 1);
    }
    if (task.output_count == 0)
        return;
    if (rows.element_count == 0)
        return write_only_padding(queue, task);

    Sources sources = {rows,
                       {rows.count, task.output_length, job.output_offsets, task.output_count},
                       rows,
                       nullptr,
                       nullptr};
    Written written;
    if (job.key_count == 1)
        written = sort_one_key(queue, task, sources);
    else
        find_order(queue, task, take_order(queue, sources));

    if (!written.indices)
        copy_column(queue, sources, nullptr, job.indices, rowsort_type_size(job.index_type));
    for (size_t k = written.key ? 1 : 0; k < job.key_count; k++)
        copy_column(queue, sources, task.keys[k].input, task.keys[k].output, task.keys[k].width);
    for (size_t i = 0; i < job.field_count; i++) {
        const rowsort_field field = rowsort_task_field(&task, i);
        copy_column(queue, sources, field.input, field.output, field.element_size);
    }
}

} // namespace rowsort
