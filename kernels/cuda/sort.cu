/* The sort of a task. One key without gap values is sorted directly. Otherwise a permutation is found key by
 * key, and the keys are gathered by it. Fields are always gathered. */
#include "sort.cuh"

#include "gather.cuh"
#include "key_sort.cuh"
#include "radix_sort.cuh"

namespace rowsort {
namespace {

/* Calls visit(KeySorter<...>()) with the sorter for keys of this width. */
template <class Visit>
auto with_sorter(size_t width, bool indexed, Visit visit) {
    return with_word(width, [&](auto word) {
        using Key = decltype(word);
        return indexed ? visit(KeySorter<Codec<Key, true>>()) : visit(KeySorter<Codec<Key, false>>());
    });
}

Indices take_indices(Queue &queue, const Rows &rows, int width) {
    return {queue.take<char>(rows.element_count * width), width};
}

/* Sorts stably by each key's codes, the last key first, and composes the permutations into `result`. */
void compose_orders(Queue &queue, const Rows &rows, const sort_task &task, Indices result) {
    const size_t taken = queue.taken, key_count = task.job.key_count;
    Indices step = {}, orders[2] = {result, {}}, so_far = {};
    if (key_count > 1) {
        step = take_indices(queue, rows, result.width);
        orders[1] = take_indices(queue, rows, result.width);
    }
    const size_t taken_before_codes = queue.taken;
    for (size_t k = key_count; k-- > 0;) {
        const sort_key &key = task.keys[k];
        const Indices next = orders[k % 2];
        const bool is_first_sort = k + 1 == key_count;
        void *codes = queue.take<char>(rows.element_count * key.width);
        gather_codes(queue, rows, so_far, key, codes);
        sort_by_key(queue, rows, key.width, {codes, nullptr, is_first_sort ? next : step, key_rule{}});
        if (!is_first_sort)
            gather(queue, rows, step, so_far.data, next.data, next.width);
        so_far = next;
        queue.taken = taken_before_codes;
    }
    queue.taken = taken;
}

void move(Queue &queue, const Rows &rows, Indices order, const void *input, void *output,
          size_t element_size) {
    if (input != output)
        return gather(queue, rows, order, input, output, element_size);
    const size_t taken = queue.taken;
    void *moved = queue.take<char>(rows.element_count * element_size);
    gather(queue, rows, order, input, moved, element_size);
    gather(queue, rows, {}, moved, output, element_size);
    queue.taken = taken;
}

bool is_one_plain_key(const sort_task &task) {
    return task.job.key_count == 1 && task.keys[0].rule.gap_count == 0;
}

} // namespace

void sort_by_key(Queue &queue, const Rows &rows, size_t width, const KeySort &key_sort) {
    if (suits_radix_sort(queue, rows, width, key_sort))
        return radix_sort(queue, rows, width, key_sort);
    with_sorter(width, key_sort.indices.data != nullptr,
                [&](auto sorter) { sorter.sort(queue, rows, key_sort); });
}

size_t block_capacity(const Queue &queue, size_t width, bool indexed) {
    return with_sorter(width, indexed, [&](auto sorter) { return sorter.block_capacity(queue); });
}

void sort_listed(Queue &queue, const Work &work, size_t length, size_t width, const KeySort &key_sort) {
    with_sorter(width, key_sort.indices.data != nullptr,
                [&](auto sorter) { sorter.sort_listed(queue, work, length, key_sort); });
}

void find_order(Queue &queue, const sort_task &task, Indices order) {
    const sort_key &first = task.keys[0];
    if (is_one_plain_key(task))
        sort_by_key(queue, rows_of(task.job), first.width, {first.input, nullptr, order, first.rule});
    else
        compose_orders(queue, rows_of(task.job), task, order);
}

sort_key without_gap_values(Queue &queue, const sort_key &key, size_t element_count) {
    if (key.rule.gap_count == 0)
        return key;
    sort_key codes = {};
    void *buffer = queue.take<char>(element_count * key.width);
    gather_codes(queue, even_rows(1, element_count), {}, key, buffer);
    codes.input = buffer;
    codes.width = key.width;
    return codes;
}

void move_fields(Queue &queue, const sort_task &task, Indices order) {
    for (size_t i = 0; i < task.job.field_count; i++) {
        const rowsort_field field = task.job.fields[i];
        move(queue, rows_of(task.job), order, field.input, field.output, field.element_size);
    }
}

void queue_sort(Queue &queue, const sort_task &task) {
    const Rows rows = rows_of(task.job);
    const sort_key &first = task.keys[0];
    if (task.lone_key)
        return sort_by_key(queue, rows, first.width, {first.input, first.output, {}, first.rule});

    const Indices order =
        task.job.indices != nullptr ? indices_of(task.job) : take_indices(queue, rows, sizeof(uint32_t));
    if (is_one_plain_key(task)) {
        sort_by_key(queue, rows, first.width, {first.input, first.output, order, first.rule});
    } else {
        compose_orders(queue, rows, task, order);
        for (size_t k = 0; k < task.job.key_count; k++)
            if (const sort_key &key = task.keys[k]; key.output != nullptr)
                move(queue, rows, order, key.input, key.output, key.width);
    }
    move_fields(queue, task, order);
}

const char *sort_method(const Queue &queue, const sort_task &task) {
    return with_sorter(task.keys[0].width, !task.lone_key,
                       [&](auto sorter) { return sorter.method(queue, rows_of(task.job)); });
}

} // namespace rowsort
