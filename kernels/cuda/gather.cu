#include "gather.cuh"

namespace rowsort {
namespace {

constexpr int THREADS = 256, UNITS_PER_THREAD = 8, UNITS_PER_BLOCK = THREADS * UNITS_PER_THREAD;
constexpr size_t NOWHERE = ~size_t(0);

struct Unchanged {
    template <class Unit>
    DEVICE_INLINE Unit operator()(Unit unit) const {
        return unit;
    }
};

struct StableCode {
    key_rule rule;

    template <class Key>
    DEVICE_INLINE Key operator()(Key key) const {
        return stable_code(rule, key);
    }
};

/* An element is one or more units, and neighbouring threads write neighbouring units. */
template <class Unit, class Convert>
struct Gather {
    Rows rows;
    size_t left_out; /* of each even row of the input, which is that much longer */
    Indices order;
    const Unit *input;
    Unit *output;
    size_t units_per_element;
    Convert convert;

    DEVICE_INLINE size_t element_of(size_t unit) const {
        return units_per_element == 1 ? unit : unit / units_per_element;
    }

    DEVICE_INLINE void read_indices(size_t (&indices)[UNITS_PER_THREAD], size_t first_unit) const {
        with_word(order.width, [&](auto word) {
#pragma unroll
            for (int i = 0; i < UNITS_PER_THREAD; i++) {
                const size_t element = smaller(element_of(first_unit + i * THREADS), rows.element_count - 1);
                indices[i] = static_cast<const decltype(word) *>(order.data)[element];
            }
        });
    }

    /* The unit's row is known to be within first_row..last_row. */
    DEVICE_INLINE size_t source_of(size_t unit, size_t given_index, size_t first_row, size_t last_row) const {
        const size_t element = element_of(unit);
        if (element >= rows.element_count)
            return NOWHERE;
        const size_t number =
            rows.offsets != nullptr ? rows.find(element, first_row, last_row) : element / rows.length;
        const Span row = rows.at(number);
        const size_t column = element - row.begin;
        if (column >= row.length)
            return NOWHERE;
        const size_t index = order.data != nullptr ? given_index : column;
        return index < row.length + left_out ? unit + (number * left_out + index - column) * units_per_element
                                             : NOWHERE;
    }
};

template <class Unit, class Convert>
__global__ void __launch_bounds__(THREADS)
    gather_units(const __grid_constant__ Gather<Unit, Convert> gather) {
    const Rows &rows = gather.rows;
    __shared__ size_t end_rows[2];
    for (size_t first = size_t(blockIdx.x) * UNITS_PER_BLOCK;
         first < rows.element_count * gather.units_per_element;
         first += size_t(gridDim.x) * UNITS_PER_BLOCK) {
        size_t first_row = 0, last_row = 0;
        if (rows.offsets != nullptr) {
            if (threadIdx.x < 2)
                end_rows[threadIdx.x] = rows.find(
                    gather.element_of(first + threadIdx.x * (UNITS_PER_BLOCK - 1)), 0, rows.count - 1);
            __syncthreads();
            first_row = end_rows[0];
            last_row = end_rows[1];
            __syncthreads();
        }

        /* One step at a time for all of a thread's units, so that their loads are in flight together. */
        size_t indices[UNITS_PER_THREAD] = {}, sources[UNITS_PER_THREAD];
        Unit units[UNITS_PER_THREAD];
        if (gather.order.data != nullptr)
            gather.read_indices(indices, first + threadIdx.x);
#pragma unroll
        for (int i = 0; i < UNITS_PER_THREAD; i++)
            sources[i] = gather.source_of(first + i * THREADS + threadIdx.x, indices[i], first_row, last_row);
#pragma unroll
        for (int i = 0; i < UNITS_PER_THREAD; i++)
            units[i] = sources[i] != NOWHERE ? gather.input[sources[i]] : Unit();
#pragma unroll
        for (int i = 0; i < UNITS_PER_THREAD; i++)
            if (sources[i] != NOWHERE)
                gather.output[first + i * THREADS + threadIdx.x] = gather.convert(units[i]);
    }
}

template <class Unit, class Convert>
void launch_gather(Queue &queue, const Rows &rows, Indices order, const void *input, void *output,
                   size_t element_size, const Convert &convert, size_t left_out = 0) {
    const Gather<Unit, Convert> gather = {rows,
                                          left_out,
                                          order,
                                          static_cast<const Unit *>(input),
                                          static_cast<Unit *>(output),
                                          element_size / sizeof(Unit),
                                          convert};
    queue.launch(gather_units<Unit, Convert>,
                 divide_up(rows.element_count * gather.units_per_element, UNITS_PER_BLOCK), THREADS, 0,
                 gather);
}

} // namespace

void gather(Queue &queue, const Rows &rows, Indices order, const void *input, void *output,
            size_t element_size, size_t left_out) {
    if (order.data == nullptr && rows.offsets == nullptr)
        return queue.copy(output, input, rows.element_count * element_size);
    const uintptr_t bits = reinterpret_cast<uintptr_t>(input) | reinterpret_cast<uintptr_t>(output) |
                           element_size | sizeof(uint64_t);
    const size_t widest_aligned_unit = bits & (0 - bits);
    with_word(widest_aligned_unit, [&](auto unit) {
        launch_gather<decltype(unit)>(queue, rows, order, input, output, element_size, Unchanged(), left_out);
    });
}

void gather_codes(Queue &queue, const Rows &rows, Indices order, const sort_key &key, void *codes) {
    with_word(key.width, [&](auto word) {
        launch_gather<decltype(word)>(queue, rows, order, key.input, codes, key.width, StableCode{key.rule});
    });
}

} // namespace rowsort
