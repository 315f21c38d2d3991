/* Quantiles: chooses the method. The general one sorts the rows in the workspace and reads from there. */
#include "quantiles.cuh"

#include "collectives.cuh"
#include "radix_select.cuh"
#include "short_rows.cuh"
#include "sort.cuh"

namespace rowsort {
namespace {

constexpr int THREADS = 256;

template <class Key>
__global__ void __launch_bounds__(THREADS)
    read_quantiles(const Rows rows, const Key *sorted, const key_rule rule,
                   const __grid_constant__ Quantiles quantiles) {
    for (size_t index = grid_thread(); index < rows.count * quantiles.count; index += grid_threads()) {
        const size_t number = index / quantiles.count;
        const int which = int(index % quantiles.count);
        const Span row = rows.at(number);
        const auto code_at = [&](size_t place, bool = false) {
            return exact_code(rule, sorted[row.begin + place]);
        };
        quantiles.store(quantiles.element(number, which), which, quantiles.count_values(row.length, code_at),
                        row.length, code_at);
    }
}

} // namespace

void queue_quantiles(Queue &queue, const sort_task &task) {
    if (suits_short_rows(task))
        return queue_short_rows(queue, task);
    const Rows rows = rows_of(task.job);
    const sort_key key = without_gap_values(queue, task.keys[0], rows.element_count);
    if (suits_radix_select(task))
        return radix_select(queue, rows, key, Quantiles(task, 0));

    with_word(key.width, [&](auto word) {
        using Key = decltype(word);
        const bool is_in_workspace = task.keys[0].rule.gap_count != 0;
        const Key *sorted =
            is_in_workspace ? static_cast<const Key *>(key.input) : queue.take<Key>(rows.element_count);
        if (rows.element_count != 0)
            sort_by_key(queue, rows, key.width, {key.input, const_cast<Key *>(sorted), {}, key.rule});
        for (size_t first = 0; first < task.job.quantile_count; first += Quantiles::MOST) {
            const Quantiles quantiles(task, first);
            queue.launch(read_quantiles<Key>, divide_up(rows.count * quantiles.count, THREADS), THREADS, 0,
                         rows, sorted, key.rule, quantiles);
        }
    });
}

} // namespace rowsort
