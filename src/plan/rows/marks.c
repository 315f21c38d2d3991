#include "plan/rows/marks.h"

#include "base/stage.h"
#include "runtime/threads.h"

/* Stored schedules cut their batches at marks, so these two are part of their format. */
enum { SHORTEST_STRIDE = 256, MOST_MARKS = 1 << 18 };
enum { SURVEY_BYTES = 32 << 20, BYTES_PER_ROW = 32 };

static status read_between(const void *context, uint64_t first, uint64_t count, int64_t *lengths,
                           offsets_reader *reader) {
    int64_t start = 0;
    if (first > 0)
        TRY(offsets_read(context, first - 1, 1, &start, &reader->stored, &reader->chunks));
    TRY(offsets_read(context, first, count, lengths, &reader->stored, &reader->chunks));
    for (uint64_t i = 0; i < count; i++) {
        const int64_t end = lengths[i];
        lengths[i] = start < 0 || end < start ? -1 : end - start;
        start = end;
    }
    return STATUS_OK;
}

row_lengths lengths_between(const selection *offsets, uint64_t limit) {
    return (row_lengths){read_between, offsets, offsets->data.extent.count[0],
                         offsets_block(&offsets->data, offsets), .limit = limit};
}

static status read_lengths(const row_lengths *lengths, uint64_t first, uint64_t count,
                           offsets_reader *reader) {
    TRY(stop_check());
    TRY(buffer_reserve(&reader->ends, count * sizeof(int64_t)));
    return lengths->read(lengths->context, first, count, (int64_t *)reader->ends.data, reader);
}

typedef struct marker {
    const rank_group *ranks;
    row_lengths *lengths;
    _Atomic uint64_t next;
    pthread_mutex_t lock;
    uint64_t longest; /* a negative length counts as a huge one */
} marker;

/* Until all blocks are done, each mark has only the rows since the one before. */
static void add_block(marker *state, uint64_t first, uint64_t count, const uint64_t *lengths) {
    const row_marks *marks = &state->lengths->marks;
    const uint64_t too_long = state->lengths->limit + 1;
    for (uint64_t i = 0; i < count;) {
        const uint64_t m = (first + i) / marks->stride + 1, end = min_u64(count, m * marks->stride - first);
        row_mark sum = {0};
        uint64_t longest = 0;
        for (; i < end; i++) {
            longest = max_u64(longest, lengths[i]);
            sum.end = min_u64(sum.end + min_u64(lengths[i], too_long), too_long);
            sum.kept_end += min_u64(lengths[i], marks->top);
        }
        pthread_mutex_lock(&state->lock);
        marks->items[m].end += sum.end;
        marks->items[m].kept_end += sum.kept_end;
        state->longest = max_u64(state->longest, longest);
        pthread_mutex_unlock(&state->lock);
    }
}

static status add_blocks(void *context, int thread) {
    (void)thread;
    IN_STAGE(STAGE_READ);
    SCOPED_OFFSETS_READER(reader);
    marker *state = context;
    const row_lengths *lengths = state->lengths;
    const uint64_t rank = (uint64_t)state->ranks->rank, ranks = (uint64_t)state->ranks->size;
    for (uint64_t first; (first = (state->next++ * ranks + rank) * lengths->block) < lengths->count;) {
        const uint64_t count = min_u64(lengths->block, lengths->count - first);
        TRY(read_lengths(lengths, first, count, &reader));
        add_block(state, first, count, (const uint64_t *)reader.ends.data);
    }
    return STATUS_OK;
}

static status allocate(pool *owner, row_marks *marks) {
    TRY_ALLOC(marks->items = pool_alloc(owner, marks->count, sizeof *marks->items));
    return STATUS_OK;
}

status marks_take(const survey_crew *crew, pool *owner, uint64_t top, row_lengths *lengths) {
    const rank_group *ranks = crew->ranks;
    row_marks *marks = &lengths->marks;
    const uint64_t stride = max_u64(SHORTEST_STRIDE, divide_up(lengths->count, MOST_MARKS));
    *marks = (row_marks){.stride = stride, .count = divide_up(lengths->count, stride) + 1, .top = top};
    TOGETHER(ranks, allocate(owner, marks));
    marker state = {ranks, lengths, .lock = PTHREAD_MUTEX_INITIALIZER};
    const uint64_t fitting = max_u64(1, min_u64(crew->memory, SURVEY_BYTES) / BYTES_PER_ROW / lengths->block);
    const uint64_t wanted = divide_up(divide_up(lengths->count, lengths->block), (uint64_t)ranks->size);
    const int threads = (int)min_u64((uint64_t)crew->threads, min_u64(fitting, wanted));
    TRY(threads_run(ranks, &(thread_task){.run = add_blocks, .context = &state, .thread_count = threads}));
    ranks_sum(ranks, &marks->items->end, 2 * (int)marks->count);
    marks->longest = ~ranks_min(ranks, ~state.longest);
    for (row_mark *mark = marks->items + 1; marks->items && mark < marks->items + marks->count; mark++) {
        *mark = (row_mark){mark[-1].end + mark->end, mark[-1].kept_end + mark->kept_end};
        marks->items = mark->end > lengths->limit ? NULL : marks->items;
    }
    return STATUS_OK;
}

status marks_compute_bounds(const array *self, const box *part, char *data, chunk_space *space) {
    (void)space;
    SCOPED_OFFSETS_READER(reader);
    const row_lengths *lengths = self->compute_context;
    const row_marks *marks = &lengths->marks;
    if (!marks->items)
        return fail(STATUS_BAD_INPUT, "the offsets %s changed while they were being read", self->place.path);
    const uint64_t first = part->start[0], last = first + part->count[0] - 1;
    uint64_t row = first - first % marks->stride, bound = marks->items[row / marks->stride].end;
    memcpy(data, &bound, sizeof bound);
    while (row < last) {
        const uint64_t count = min_u64(last - row, lengths->block - row % lengths->block);
        TRY(read_lengths(lengths, row, count, &reader));
        for (uint64_t i = 0; i < count; i++) {
            bound += ((const uint64_t *)reader.ends.data)[i];
            if (++row >= first)
                memcpy(data + (row - first) * sizeof bound, &bound, sizeof bound);
        }
    }
    return STATUS_OK;
}
