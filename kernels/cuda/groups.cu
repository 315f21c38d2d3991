/* The general way: copies the windows of some rows at a time into the workspace, where each group is an
 * uneven row, and runs the operation on those. */
#include "groups.cuh"

#include "collectives.cuh"
#include "scan.cuh"

namespace rowsort {
namespace {

constexpr int THREADS = 256;
/* The elements that are copied at a time, unless one row has more. Enough to fill a GPU. */
constexpr size_t MOST_COPIED = size_t(1) << 25;

__global__ void __launch_bounds__(THREADS) measure_windows(const Groups groups, int64_t *lengths) {
    for (size_t index = grid_thread(); index <= groups.row_length; index += grid_threads())
        lengths[index] = index < groups.row_length ? int64_t(groups.window_of(index).length) : 0;
}

/* `starts` has where each window begins in its row's copy, and then that copy's length. */
__global__ void __launch_bounds__(THREADS)
    find_offsets(const Groups groups, const int64_t *starts, size_t row_count, int64_t *offsets) {
    for (size_t number = grid_thread(); number <= row_count * groups.count; number += grid_threads())
        offsets[number] =
            int64_t(number / groups.count) * starts[groups.row_length] +
            (number < row_count * groups.count ? starts[groups.start(number % groups.count)] : 0);
}

template <class Word>
__global__ void __launch_bounds__(THREADS)
    copy_windows(const Groups groups, const int64_t *starts, size_t widest, size_t row_count, Word *rows,
                 Word *copies, bool is_back) {
    for (size_t slot = grid_thread(); slot < row_count * groups.row_length * widest; slot += grid_threads()) {
        const size_t within = slot % widest, index = slot / widest % groups.row_length;
        const size_t row = slot / widest / groups.row_length;
        const Span window = groups.window_of(index);
        if (within >= window.length)
            continue;
        Word &in_row = rows[row * groups.row_length + window.begin + within];
        Word &in_copy = copies[row * size_t(starts[groups.row_length]) + size_t(starts[index]) + within];
        if (is_back)
            in_row = in_copy;
        else
            in_copy = in_row;
    }
}

} // namespace

void queue_groups(Queue &queue, const sort_task &task) {
    const rowsort_job &job = task.job;
    const Groups groups(job);
    const size_t widest = widest_window(&job), row_room = job.row_length * widest;
    const size_t result_size = rowsort_type_size(job.result_type);
    const bool has_ranks = job.operation == ROWSORT_RANKS;
    int64_t *starts = queue.take<int64_t>(job.row_length + 1);
    queue.launch(measure_windows, divide_up(job.row_length + 1, THREADS), THREADS, 0, groups, starts);
    sum_in_place(queue, starts, job.row_length + 1);

    const size_t taken = queue.taken, step = max(MOST_COPIED / (row_room + job.group_count), size_t(1));
    for (size_t first = 0; first < job.row_count; first += step, queue.taken = taken) {
        const size_t row_count = smaller(step, job.row_count - first), room = row_count * row_room;
        const auto copy = [&](size_t width, const void *rows, void *copies, bool is_back) {
            with_word(width, [&](auto word) {
                using Word = decltype(word);
                queue.launch(copy_windows<Word>, divide_up(room, THREADS), THREADS, 0, groups,
                             static_cast<const int64_t *>(starts), widest, row_count,
                             static_cast<Word *>(const_cast<void *>(rows)) + first * job.row_length,
                             static_cast<Word *>(copies), is_back);
            });
        };
        sort_task part = task;
        part.job.group_count = part.job.row_length = 0;
        part.job.row_count = row_count * job.group_count;
        part.job.element_count = room;
        part.output_length = job.quantile_count;
        part.output_count = has_ranks ? room : part.job.row_count * job.quantile_count;
        part.job.results = has_ranks
                               ? queue.take<char>(room * result_size)
                               : static_cast<char *>(job.results) + first * task.output_length * result_size;
        int64_t *offsets = queue.take<int64_t>(part.job.row_count + 1);
        part.job.offsets = offsets;
        queue.launch(find_offsets, divide_up(part.job.row_count + 1, THREADS), THREADS, 0, groups,
                     static_cast<const int64_t *>(starts), row_count, offsets);
        for (size_t k = 0; k < job.key_count; k++) {
            void *copies = queue.take<char>(room * task.keys[k].width);
            copy(task.keys[k].width, task.keys[k].input, copies, false);
            part.keys[k].input = copies;
        }
        queue_operation(queue, part);
        if (has_ranks)
            copy(result_size, job.results, part.job.results, true);
    }
}

} // namespace rowsort
