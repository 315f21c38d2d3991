/* Rows along a middle axis. The keys are transposed into the workspace, the operation runs there, and its
 * outputs are transposed back. Fields move directly, by the transposed indices. */
#include "collectives.cuh"
#include "short_rows.cuh"

namespace rowsort {
namespace {

constexpr int THREADS = 256, TILE_BITS = 12, COUNT = (1 << TILE_BITS) / THREADS;

/* A place in an array of matrices, or the size of such an array. */
template <class Index>
struct Place {
    Index matrix, line, column;
};

/* A tile is as square as the matrices allow, and spans several of them if they are small. */
struct Transposition {
    Place<size_t> size, tiles;
    int line_bits, column_bits;

    /* The n-th place of a tile, in the source's order or in the target's. */
    HOST_DEVICE_INLINE Place<unsigned> place(unsigned n, bool of_target) const {
        const unsigned line = of_target ? n : n >> column_bits, column = of_target ? n >> line_bits : n;
        return {n >> (line_bits + column_bits), line & ((1u << line_bits) - 1),
                column & ((1u << column_bits) - 1)};
    }
    template <class Index>
    HOST_DEVICE_INLINE size_t offset(Place<Index> at, bool of_target) const {
        return of_target ? (at.matrix * size.column + at.column) * size.line + at.line
                         : (at.matrix * size.line + at.line) * size.column + at.column;
    }
    HOST_DEVICE_INLINE unsigned slot(Place<unsigned> at) const {
        const unsigned n = (at.matrix << line_bits | at.line) << column_bits | at.column;
        return n + (n >> (column_bits > 5 ? column_bits : 5));
    }

    /* Calls visit(i, offset, slot) for the thread's places in the tile. Each is the sum of the thread's first
     * place and one that all threads share, and so are its offset and its slot. */
    template <class Visit>
    DEVICE_INLINE void for_each_place(Place<size_t> corner, bool of_target, Visit visit) const {
        const Place<unsigned> own = place(threadIdx.x, of_target);
        const auto room = [](size_t total, size_t start, unsigned taken) {
            return int(smaller(total - start, 1 << TILE_BITS)) - int(taken);
        };
        const Place<int> left = {room(size.matrix, corner.matrix, own.matrix),
                                 room(size.line, corner.line, own.line),
                                 room(size.column, corner.column, own.column)};
        const size_t first = offset(corner, of_target) + offset(own, of_target);
#pragma unroll
        for (int i = 0; i < COUNT; i++) {
            const Step &step = steps[of_target][i];
            if ((step.place.matrix < left.matrix) & (step.place.line < left.line) &
                (step.place.column < left.column))
                visit(i, first + step.offset, slot(own) + step.slot);
        }
    }

    struct Step {
        Place<int> place;
        unsigned slot;
        size_t offset;
    } steps[2][COUNT];
};

template <class Word>
__global__ void __launch_bounds__(THREADS)
    transpose_tiles(const __grid_constant__ Transposition plan, const Word *source, Word *target) {
    __shared__ Word slots[(1 << TILE_BITS) + (1 << TILE_BITS) / WARP];
    const size_t tiles_per_matrix = plan.tiles.line * plan.tiles.column;
    for (size_t tile = blockIdx.x; tile < plan.tiles.matrix * tiles_per_matrix; tile += gridDim.x) {
        /* Neighbouring tiles lie along the shorter side, so that sectors that they share stay in the cache.
         */
        const size_t within = tile % tiles_per_matrix, shorter = smaller(plan.tiles.line, plan.tiles.column);
        const size_t fast = within % shorter, slow = within / shorter;
        const bool is_wide = plan.tiles.line == shorter;
        const Place<size_t> corner = {
            tile / tiles_per_matrix << (TILE_BITS - plan.line_bits - plan.column_bits),
            (is_wide ? fast : slow) << plan.line_bits, (is_wide ? slow : fast) << plan.column_bits};
        Word words[COUNT] = {};
        plan.for_each_place(corner, false,
                            [&](int i, size_t offset, unsigned) { words[i] = source[offset]; });
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            slots[plan.slot(plan.place(threadIdx.x, false)) + plan.steps[0][i].slot] = words[i];
        __syncthreads();
        plan.for_each_place(corner, true,
                            [&](int, size_t offset, unsigned slot) { target[offset] = slots[slot]; });
        __syncthreads();
    }
}

int bits_for(size_t count, int most) {
    int bits = 0;
    while (bits < most && size_t(1) << bits < count)
        bits++;
    return bits;
}

/* Swaps the last two axes of the source. */
void transpose(Queue &queue, Place<size_t> size, size_t width, const void *source, void *target) {
    Transposition plan = {};
    plan.size = size;
    plan.column_bits = bits_for(size.column, TILE_BITS - bits_for(size.line, TILE_BITS / 2));
    plan.line_bits = bits_for(size.line, TILE_BITS - plan.column_bits);
    plan.tiles = {divide_up(size.matrix, size_t(1) << (TILE_BITS - plan.line_bits - plan.column_bits)),
                  divide_up(size.line, size_t(1) << plan.line_bits),
                  divide_up(size.column, size_t(1) << plan.column_bits)};
    for (bool of_target : {false, true})
        for (int i = 0; i < COUNT; i++) {
            const Place<unsigned> at = plan.place(i * THREADS, of_target);
            plan.steps[of_target][i] = {
                {int(at.matrix), int(at.line), int(at.column)}, plan.slot(at), plan.offset(at, of_target)};
        }
    with_word(width, [&](auto word) {
        using Word = decltype(word);
        queue.launch(transpose_tiles<Word>, plan.tiles.matrix * plan.tiles.line * plan.tiles.column, THREADS,
                     0, plan, static_cast<const Word *>(source), static_cast<Word *>(target));
    });
}

/* The output and its indices have this size, and the input has input_length lines instead. */
template <class Unit>
__global__ void __launch_bounds__(THREADS)
    gather_lines(const Place<size_t> size, size_t input_length, const Indices order, const Unit *input,
                 Unit *output, size_t units_per_element) {
    const size_t units_per_line = size.column * units_per_element;
    for (size_t unit = grid_thread(); unit < size.matrix * size.line * units_per_line;
         unit += grid_threads()) {
        const size_t line = unit / units_per_line, element = unit / units_per_element;
        const size_t index = with_word(order.width, [&](auto word) {
            return size_t(static_cast<const decltype(word) *>(order.data)[element]);
        });
        output[unit] =
            input[(line / size.line * input_length + index) * units_per_line + unit % units_per_line];
    }
}

void move_field(Queue &queue, Place<size_t> size, size_t input_length, Indices order,
                const rowsort_field &field) {
    const size_t taken = queue.taken, bytes = size.matrix * size.line * size.column * field.element_size;
    void *output = field.input == field.output ? queue.take<char>(bytes) : field.output;
    const uintptr_t bits = reinterpret_cast<uintptr_t>(field.input) | reinterpret_cast<uintptr_t>(output) |
                           field.element_size | sizeof(uint64_t);
    with_word(bits & (0 - bits), [&](auto unit) {
        using Unit = decltype(unit);
        queue.launch(gather_lines<Unit>, divide_up(bytes / sizeof(Unit), THREADS), THREADS, 0, size,
                     input_length, order, static_cast<const Unit *>(field.input), static_cast<Unit *>(output),
                     field.element_size / sizeof(Unit));
    });
    if (field.input == field.output)
        queue.copy(field.output, output, bytes);
    queue.taken = taken;
}

} // namespace

void queue_along_middle_axis(Queue &queue, const sort_task &task) {
    if (suits_short_rows(task))
        return queue_short_rows(queue, task);
    const rowsort_job &job = task.job;
    const size_t outer = job.row_count / job.inner;
    const auto take_output = [&](size_t width) { return queue.take<char>(task.output_count * width); };
    const auto transpose_back = [&](size_t width, const void *source, void *target) {
        if (target != nullptr)
            transpose(queue, {outer, job.inner, task.output_length}, width, source, target);
    };
    Indices order = indices_of(job);
    if (job.indices == nullptr && job.field_count != 0)
        order = {take_output(sizeof(int32_t)), sizeof(int32_t)};
    const size_t taken = queue.taken;

    sort_task transposed = task;
    transposed.job.inner = 1;
    transposed.job.field_count = 0;
    transposed.job.index_type = job.indices != nullptr ? job.index_type : ROWSORT_UINT32;
    if (order.data != nullptr)
        transposed.job.indices = take_output(order.width);
    const bool has_results = job.operation == ROWSORT_QUANTILES || job.operation == ROWSORT_RANKS;
    if (has_results)
        transposed.job.results = take_output(rowsort_type_size(job.result_type));
    for (size_t k = 0; k < job.key_count; k++) {
        sort_key &key = transposed.keys[k];
        void *copy = queue.take<char>(job.element_count * key.width);
        transpose(queue, {outer, job.row_length, job.inner}, key.width, key.input, copy);
        key.input = copy;
        if (key.output != nullptr)
            key.output = job.operation == ROWSORT_SORT ? copy : take_output(key.width);
    }
    queue_operation(queue, transposed);

    for (size_t k = 0; k < job.key_count; k++)
        transpose_back(task.keys[k].width, transposed.keys[k].output, task.keys[k].output);
    transpose_back(order.width, transposed.job.indices, order.data);
    transpose_back(rowsort_type_size(job.result_type), transposed.job.results, job.results);
    queue.taken = taken;
    for (size_t i = 0; i < job.field_count; i++)
        move_field(queue, {outer, task.output_length, job.inner}, job.row_length, order, task.job.fields[i]);
}

} // namespace rowsort
