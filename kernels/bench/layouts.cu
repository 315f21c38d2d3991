/* The same work on two fields stored apart (a structure of arrays) and as records (an array of structures).
 */
#include "gpu.cuh"

constexpr uint32_t KEY_STEP = 10, COLUMN_STEP = 20;

void make_records(const trial *given) {
    const trial sort = *given;
    for_each_element(sort, [=] __device__(size_t i) {
        sort.records[2 * i] = static_cast<const int32_t *>(sort.input)[i];
        sort.records[2 * i + 1] = sort.columns[i];
    });
}

template <int STRIDE>
static void update(const trial &sort, const void *keys, const int32_t *columns) {
    for_each_element(sort, [=] __device__(size_t i) {
        const uint32_t key = static_cast<const uint32_t *>(keys)[STRIDE * i], column = columns[STRIDE * i];
        static_cast<uint32_t *>(sort.output)[STRIDE * i] = key + KEY_STEP;
        sort.indices[STRIDE * i] = column + COLUMN_STEP;
    });
}

const char *update_fields(const trial *sort, void *workspace, size_t *) {
    if (workspace != nullptr)
        update<1>(*sort, sort->input, sort->columns);
    return nullptr;
}

const char *update_records(const trial *sort, void *workspace, size_t *) {
    if (workspace != nullptr)
        update<2>(*sort, sort->records, sort->records + 1);
    return nullptr;
}

bool is_updated(const trial *given) {
    const trial sort = *given;
    return all_elements(sort, [=] __device__(size_t i) {
        const size_t place = i * sort.output_stride;
        return read_key(sort.output, 32, place) == uint32_t(read_key(sort.input, 32, i) + KEY_STEP) &&
               uint32_t(sort.indices[place]) == sort.columns[i] + COLUMN_STEP;
    });
}

static const char *sort_with_field(const trial *sort, const void *keys, void *sorted_keys,
                                   rowsort_field field, void *workspace, size_t *size) {
    rowsort_key key;
    rowsort_job job = job_for(sort, &key);
    key.input = keys;
    key.output = sorted_keys;
    job.indices = nullptr;
    job.fields = &field;
    job.field_count = 1;
    return run_job(&job, workspace, size);
}

const char *sort_fields(const trial *sort, void *workspace, size_t *size) {
    const rowsort_field columns = {sizeof columns, sort->columns, sort->indices, sizeof(int32_t)};
    return sort_with_field(sort, sort->input, sort->output, columns, workspace, size);
}

/* The keys must first be copied out of the records, to the start of the workspace. */
const char *sort_records(const trial *sort, void *workspace, size_t *size) {
    const rowsort_field whole = {sizeof whole, sort->records, sort->output, 2 * sizeof(int32_t)};
    const size_t key_bytes = sort->element_count * sizeof(int32_t);
    if (workspace == nullptr) {
        const char *failure = sort_with_field(sort, sort->input, nullptr, whole, nullptr, size);
        *size += key_bytes;
        return failure;
    }
    int32_t *keys = static_cast<int32_t *>(workspace);
    const int32_t *records = sort->records;
    for_each_element(*sort, [=] __device__(size_t i) { keys[i] = records[2 * i]; });
    size_t rest = *size - key_bytes;
    return sort_with_field(sort, keys, nullptr, whole, keys + sort->element_count, &rest);
}
