/* Top-k. Rows are sorted, and only their first k elements are stored. Where it pays, those elements are
 * selected first. Only the first key can be cut short, so the rows are sorted whole by any others. */
#include <algorithm>

#include "collectives.cuh"
#include "copy_first.cuh"
#include "gather.cuh"
#include "scan.cuh"
#include "select.cuh"
#include "sort.cuh"

namespace rowsort {
namespace {

constexpr int THREADS = 256;

/* Lists the first k places of each row that the sort of short rows leaves out. */
__global__ void __launch_bounds__(THREADS)
    list_long_rows(const Rows rows, const Kept kept, const TileList list) {
    for (size_t number = grid_thread(); number < rows.count; number += grid_threads()) {
        const Span row = rows.at(number);
        if (row.length <= kept.longest)
            continue;
        if (const size_t index = atomicAdd(list.count, 1ull); index < list.capacity) {
            list.rows[index] = {row.begin, kept.count};
            list.row_numbers[index] = number;
        }
    }
}

/* A sort of selected elements gives their indices among those. This makes them indices in the input's rows.
 */
template <class Index>
__global__ void __launch_bounds__(THREADS)
    restore_positions(const Work work, const Kept kept, const uint32_t *__restrict__ positions,
                      Index *indices) {
    const size_t count = work.tile_count() * kept.count;
    for (size_t element = grid_thread(); element < count; element += grid_threads()) {
        const size_t index = element / kept.count, place = element - index * kept.count;
        const Span row = work.row(index), target = kept.target(work, index, row);
        /* Only bad offsets can make either bound matter. */
        if (place < target.length)
            indices[target.begin + place] =
                positions[row.begin + smaller(indices[target.begin + place], kept.count - 1)];
    }
}

/* One key's sort into the outputs of a top-k job. */
class FirstOfKey {
  public:
    FirstOfKey(Queue &queue, const sort_task &task)
        : queue(queue), task(task), rows(rows_of(task.job)), k(task.job.k), width(task.keys[0].width),
          block_length(block_capacity(queue, width, !task.lone_key)),
          suits_tiles(k <= largest_k_for_tiles(queue, width)) {}

    /* The key has no gap values. Without an order, it is a lone key. */
    void write(const sort_key &key, Indices order) {
        const KeySort sort = {
            key.input, key.output, order, key.rule, {k, 0, task.job.output_offsets, task.output_count}};
        const SelectTask selection = {rows, key, task.lone_key, k};
        if (rows.offsets != nullptr)
            write_uneven(sort, selection);
        else if (rows.length == k)
            sort_by_key(queue, rows, width, {key.input, key.output, order, key.rule});
        else if (sort_is_quickest())
            sort_by_key(queue, rows, width, sort);
        else if (suits_small_k(rows, k))
            sort_small_k(queue, rows, width, sort);
        else if (selection_pays())
            write_selected(sort, selection);
        else
            sort_by_key(queue, rows, width, sort);
    }

  private:
    Queue &queue;
    const sort_task &task;
    const Rows rows;
    const size_t k, width, block_length;
    const bool suits_tiles;

    /* A job that cannot fill the GPU takes as long as its longest chain of steps. A selection has three
     * kernels or more, and for a small k one thread goes through a quarter of a row. */
    bool sort_is_quickest() const {
        const size_t elements = rows.element_count, length = rows.length;
        if (elements > 1 << 21)
            return false;
        if (length <= 256)
            return length <= 64 || !suits_small_k(rows, k);
        if (length <= 4096 && elements <= (length <= 1024 ? 1 << 20 : 1 << 19))
            return true;
        const size_t most_selected = length <= 4096    ? 256
                                     : length <= 8192  ? 512
                                     : length <= 32768 ? 4096
                                                       : 2048;
        return k > (elements <= 1 << 20 ? most_selected : 2 * most_selected);
    }

    /* The longer a row is, the more its sort costs. A threshold takes many kernels, which shows in small
     * jobs. */
    bool selection_pays() const {
        if (rows.length <= 128 || rows.length > MAX_INDEXED_LENGTH)
            return false;
        if (!suits_tiles)
            return rows.length > block_length && k <= rows.length / 3 && rows.element_count > 1 << 22;
        return k <= rows.length / (rows.length <= 4096 ? 8 : 4);
    }

    void write_selected(const KeySort &sort, const SelectTask &selection) {
        const Selected selected = (suits_tiles ? select_in_tiles : select_by_threshold)(queue, selection);
        const Rows shortened = even_rows(rows.count, k);
        sort_by_key(queue, shortened, width, {selected.keys, sort.output, sort.indices, sort.rule});
        restore({shortened, 1, {}}, sort, selected);
    }

    void write_uneven(KeySort sort, SelectTask selection) {
        if (sort.kept.offsets == nullptr && sort.output != nullptr)
            queue.zero(sort.output, task.output_count * width);
        if (sort.kept.offsets == nullptr && sort.indices.data != nullptr)
            queue.fill(sort.indices.data, 0xff, task.output_count * sort.indices.width);
        if (!suits_tiles || 4 * k > block_length || rows.element_count > MAX_INDEXED_LENGTH)
            return sort_by_key(queue, rows, width, sort);
        sort.kept.longest = 256;
        while (sort.kept.longest < 4 * k)
            sort.kept.longest *= 2;
        sort_by_key(queue, rows, width, sort);

        const size_t most_long_rows = rows.most_longer_than(sort.kept.longest);
        if (most_long_rows == 0)
            return;
        selection.skipped_length = sort.kept.longest;
        const Selected selected = select_in_tiles(queue, selection);
        const TileList list = {queue.take<Span>(most_long_rows), nullptr, queue.take<unsigned long long>(1),
                               most_long_rows, queue.take<size_t>(most_long_rows)};
        queue.zero(list.count, sizeof *list.count);
        queue.launch(list_long_rows, divide_up(rows.count, 4 * THREADS), THREADS, 0, rows, sort.kept, list);
        sort.input = selected.keys;
        sort_listed(queue, {rows, 1, list}, k, width, sort);
        restore({rows, 1, list}, sort, selected);
    }

    void restore(const Work &work, const KeySort &sort, const Selected &selected) {
        if (sort.indices.data == nullptr)
            return;
        const size_t blocks =
            smaller(divide_up(work.most_tiles() * k, THREADS), 64 * queue.multiprocessors());
        with_word(sort.indices.width, [&](auto word) {
            using Index = decltype(word);
            queue.launch(restore_positions<Index>, blocks, THREADS, 0, work, sort.kept,
                         static_cast<const uint32_t *>(selected.positions),
                         static_cast<Index *>(sort.indices.data));
        });
    }
};

/* Writes every output, except the first key's if a sort has written that. */
void copy_columns(Queue &queue, const sort_task &task, const Sources &sources, bool has_first_key) {
    for (size_t k = 0; k < task.job.key_count; k++) {
        const sort_key &key = task.keys[k];
        copy_first(queue, sources, key.input, k == 0 && has_first_key ? nullptr : key.output, key.width,
                   k == 0 ? indices_of(task.job) : Indices{});
    }
    for (size_t i = 0; i < task.job.field_count; i++) {
        const rowsort_field field = task.job.fields[i];
        copy_first(queue, sources, field.input, field.output, field.element_size);
    }
}

/* Finds the first k indices of even rows with several keys. */
void find_first_by_keys(Queue &queue, const sort_task &task, const Rows &output, Indices order) {
    const Rows rows = rows_of(task.job);
    const size_t taken = queue.taken;
    sort_task later_keys = task;
    std::copy(task.keys + 1, task.keys + task.job.key_count, later_keys.keys);
    later_keys.job.key_count--;
    const Indices so_far = {queue.take<char>(rows.element_count * order.width), order.width};
    find_order(queue, later_keys, so_far);

    sort_key codes = {};
    codes.width = task.keys[0].width;
    codes.input = queue.take<char>(rows.element_count * codes.width);
    gather_codes(queue, rows, so_far, task.keys[0], const_cast<void *>(codes.input));
    const Indices step = {queue.take<char>(output.element_count * order.width), order.width};
    FirstOfKey(queue, task).write(codes, step);
    gather(queue, output, step, so_far.data, order.data, order.width, rows.length - output.length);
    queue.taken = taken;
}

/* Even rows need no padding, so their other outputs are gathered as a sort's are. */
void write_even_rows(Queue &queue, const sort_task &task, const Rows &output) {
    const rowsort_job &job = task.job;
    const Indices order = job.indices != nullptr || task.lone_key
                              ? indices_of(job)
                              : Indices{queue.take<uint32_t>(output.element_count), sizeof(uint32_t)};
    size_t written_columns = 0;
    if (job.key_count == 1) {
        const sort_key key = without_gap_values(queue, task.keys[0], job.element_count);
        FirstOfKey(queue, task).write(key, order);
        written_columns = key.output != nullptr;
    } else {
        find_first_by_keys(queue, task, output, order);
    }
    for (size_t c = written_columns; c < column_count(&task); c++)
        if (const rowsort_field column = rowsort_task_column(&task, c); column.output != nullptr)
            gather(queue, output, order, column.input, column.output, column.element_size,
                   job.row_length - job.k);
}

} // namespace

void queue_top_k(Queue &queue, const sort_task &task) {
    const rowsort_job &job = task.job;
    const Rows rows = rows_of(job),
               output = {rows.count, task.output_length, job.output_offsets, task.output_count};
    if (job.output_offsets != nullptr)
        write_offsets_of_first(queue, rows, job.k, job.output_offsets);
    if (task.output_count == 0)
        return;
    if (rows.element_count == 0)
        return copy_columns(queue, task, {rows, output, rows, nullptr}, false);

    if (rows.offsets == nullptr)
        return write_even_rows(queue, task, output);

    const sort_key &first = task.keys[0];
    if (job.key_count == 1) {
        FirstOfKey first_of_key(queue, task);
        const sort_key key = without_gap_values(queue, first, rows.element_count);
        const bool has_key = key.output == first.output;
        /* Without indices, a key is sorted as a lone one, whose zeros and NaNs follow their bits. */
        if (has_key && job.field_count == 0 && (task.lone_key || job.indices != nullptr))
            return first_of_key.write(key, indices_of(job));
        uint32_t *order = queue.take<uint32_t>(task.output_count);
        first_of_key.write(key, {order, sizeof *order});
        copy_columns(queue, task, {rows, output, output, order}, has_key);
    } else {
        uint32_t *order = queue.take<uint32_t>(rows.element_count);
        find_order(queue, task, {order, sizeof *order});
        copy_columns(queue, task, {rows, output, rows, order}, false);
    }
}

} // namespace rowsort
