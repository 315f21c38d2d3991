/* Finds a batch's stable order, writes it as indices, and moves the keys and fields by it. */
#include "move.h"
#include "packing.h"

static void fill_row_starts(const row_batch *batch) {
    const rowsort_job job = batch->task->job;
    uint16_t *starts = batch->row_starts;
    size_t start = 0;
    for (size_t row = batch->first_row; row < batch->end_row; row++) {
        /* Whole steps run into the next row, which then overwrites them. */
        const size_t end = start + row_length(&job, row);
        size_t step = start;
        do {
            for (size_t i = 0; i < ROW_STARTS_SLACK; i++)
                starts[step + i] = (uint16_t)start;
            step += ROW_STARTS_SLACK;
        } while (step < end);
        start = end;
    }
}

/* For one key width, defines pack_keys, which fills the batch's words from its first key. */
#define DEFINE_PACK_KEYS(bits, packed_bits)                                                                  \
    ALWAYS_INLINE packing encode##bits(const row_batch *batch, key_rule rule, uint32_t gap_count,            \
                                       uint##bits##_t *codes) {                                              \
        const uint##bits##_t *keys = (const uint##bits##_t *)batch->task->keys[0].input + batch->first;      \
        uint##bits##_t lowest = UINT##bits##_MAX, ceiling = 0;                                               \
        rule.gap_count = gap_count; /* as a constant, it lets the loop be vectorised */                      \
        for (size_t i = 0, count = batch->count; i < count; i++) {                                           \
            const uint##bits##_t code = key_stable_code##bits(&rule, keys[i]),                               \
                                 above = (uint##bits##_t)(code + 1);                                         \
            codes[i] = code;                                                                                 \
            lowest = code < lowest ? code : lowest;                                                          \
            ceiling = above > ceiling ? above : ceiling;                                                     \
        }                                                                                                    \
        return plan_packing(lowest, ceiling, index_bits_of(batch));                                          \
    }                                                                                                        \
    static packing pack_keys##bits(const row_batch *batch) {                                                 \
        const key_rule *rule = &batch->task->keys[0].rule;                                                   \
        word *words = batch->words;                                                                          \
        uint##bits##_t *codes = (bits) == WORD_BITS ? batch->words : batch->scratch;                         \
        const packing plan = rule->gap_count == 0   ? encode##bits(batch, *rule, 0, codes)                   \
                             : rule->gap_count == 1 ? encode##bits(batch, *rule, 1, codes)                   \
                                                    : encode##bits(batch, *rule, rule->gap_count, codes);    \
        const uint16_t *starts = batch->row_starts;                                                          \
        ELEMENTWISE for (size_t i = 0, count = batch->count; i < count; i++) {                               \
            words[i] = pack_word##packed_bits(plan, codes[i], (unsigned_word)i - (starts ? starts[i] : 0));  \
        }                                                                                                    \
        return plan;                                                                                         \
    }

DEFINE_PACK_KEYS(8, 32)
DEFINE_PACK_KEYS(16, 32)
DEFINE_PACK_KEYS(32, 32)
DEFINE_PACK_KEYS(64, 64)

static packing pack_keys(const row_batch *batch) {
    switch (batch->task->keys[0].width) {
    case 1:
        return pack_keys8(batch);
    case 2:
        return pack_keys16(batch);
    case 4:
        return pack_keys32(batch);
    default:
        return pack_keys64(batch);
    }
}

static void write_indices(const row_batch *batch, word mask) {
    const rowsort_job *job = &batch->task->job;
    const word *words = batch->words;
    const size_t first = batch->first, count = batch->count;
    void *indices = job->indices;
#define WRITE_AS(type)                                                                                       \
    for (size_t i = 0; i < count; i++)                                                                       \
    ((type *)indices)[first + i] = (type)(words[i] & mask)
    switch (job->index_type) {
    case ROWSORT_UINT8:
        WRITE_AS(uint8_t);
        break;
    case ROWSORT_UINT16:
        WRITE_AS(uint16_t);
        break;
    case ROWSORT_INT32:
        WRITE_AS(int32_t);
        break;
    default:
        WRITE_AS(int64_t);
    }
}

/* Turns each word into the position, within the batch, of the element that belongs there. */
static void unpack_sources(const row_batch *batch, word mask) {
    const uint16_t *starts = batch->row_starts;
    const size_t count = batch->count;
    word *words = batch->words;
    for (size_t i = 0; i < count; i++)
        words[i] = (words[i] & mask) + (starts ? starts[i] : 0);
}

row_order VARIANT(order)(const row_batch *batch) {
    if (batch->row_starts != NULL)
        fill_row_starts(batch);
    const packing plan = pack_keys(batch);
    sort_rows(batch, batch->words, LARGEST_WORD);
    settle_ties(batch, plan);
    return (row_order){batch->words, sizeof(word), (uint64_t)index_mask(plan.index_bits)};
}

static bool moves_columns(const sort_task *task) {
    bool found = false;
    for (size_t c = 0; c < column_count(task); c++)
        found |= rowsort_task_column(task, c).output != NULL;
    return found;
}

void VARIANT(apply_order)(const row_batch *batch, row_order order) {
    if (batch->task->job.indices != NULL)
        write_indices(batch, (word)order.mask);
    if (!moves_columns(batch->task))
        return;
    /* The shortcuts have no use for the row starts. */
    if (order.mask == BARE_INDICES && batch->row_starts != NULL)
        fill_row_starts(batch);
    unpack_sources(batch, (word)order.mask);
    rowsort_cpu_move_columns(batch, sizeof(word), batch->first, batch->count);
}
