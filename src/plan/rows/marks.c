#include "plan/rows/marks.h"

#include "base/stage.h"
#include "runtime/threads.h"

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
    return (row_lengths){read_between, offsets, offsets->data.extent.count[0], offsets_block(offsets),
                         .limit = limit};
}

static status read_lengths(const row_lengths *lengths, uint64_t first, uint64_t count,
                           offsets_reader *reader) {
    TRY(stop_check());
    TRY(buffer_reserve(&reader->ends, count * sizeof(int64_t)));
    return lengths->read(lengths->context, first, count, (int64_t *)reader->ends.data, reader);
}

typedef struct part_queue {
    const rank_group *ranks;
    uint64_t parts;
    status (*run)(void *context, uint64_t part, offsets_reader *reader);
    void *context;
    _Atomic uint64_t next;
} part_queue;

static status take_parts(void *context, int thread) {
    (void)thread;
    IN_STAGE(STAGE_READ);
    SCOPED_OFFSETS_READER(reader);
    part_queue *queue = context;
    const uint64_t rank = (uint64_t)queue->ranks->rank, ranks = (uint64_t)queue->ranks->size;
    for (uint64_t part; (part = queue->next++ * ranks + rank) < queue->parts;)
        TRY(queue->run(queue->context, part, &reader));
    return STATUS_OK;
}

status survey_run(const survey_crew *crew, uint64_t parts, uint64_t thread_bytes,
                  status (*run)(void *context, uint64_t part, offsets_reader *reader), void *context) {
    part_queue queue = {crew->ranks, parts, run, context, 0};
    const uint64_t fitting = max_u64(1, crew->memory / thread_bytes),
                   wanted = divide_up(parts, (uint64_t)crew->ranks->size);
    const int threads = (int)min_u64((uint64_t)crew->threads, min_u64(fitting, wanted));
    return threads_run(crew->ranks,
                       &(thread_task){.run = take_parts, .context = &queue, .thread_count = threads});
}

status marks_begin(pool *owner, uint64_t top, row_lengths *lengths) {
    row_marks *marks = &lengths->marks;
    const uint64_t stride =
        max_u64(lengths->marks_closely ? 1 : SHORTEST_STRIDE, divide_up(lengths->count, MOST_MARKS));
    *marks = (row_marks){.stride = stride, .count = divide_up(lengths->count, stride) + 1, .top = top};
    lengths->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    TRY_ALLOC(marks->items = pool_alloc(owner, marks->count, sizeof *marks->items));
    return STATUS_OK;
}

/* Until they are finished, each mark has only the rows since the one before. */
void marks_add(row_lengths *lengths, uint64_t first, uint64_t count, const uint64_t *values) {
    row_marks *marks = &lengths->marks;
    const uint64_t too_long = lengths->limit + 1;
    for (uint64_t i = 0; i < count;) {
        const uint64_t m = (first + i) / marks->stride + 1, end = min_u64(count, m * marks->stride - first);
        row_mark sum = {0};
        uint64_t longest = 0; /* a negative length counts as a huge one */
        for (; i < end; i++) {
            longest = max_u64(longest, values[i]);
            sum.end = min_u64(sum.end + min_u64(values[i], too_long), too_long);
            sum.kept_end += min_u64(values[i], marks->top);
        }
        pthread_mutex_lock(&lengths->lock);
        marks->items[m].end += sum.end;
        marks->items[m].kept_end += sum.kept_end;
        marks->longest = max_u64(marks->longest, longest);
        pthread_mutex_unlock(&lengths->lock);
    }
}

void marks_finish(const rank_group *ranks, row_lengths *lengths) {
    row_marks *marks = &lengths->marks;
    ranks_sum(ranks, &marks->items->end, 2 * (int)marks->count);
    marks->longest = ~ranks_min(ranks, ~marks->longest);
    for (row_mark *mark = marks->items + 1; marks->items && mark < marks->items + marks->count; mark++) {
        *mark = (row_mark){mark[-1].end + mark->end, mark[-1].kept_end + mark->kept_end};
        marks->items = mark->end > lengths->limit ? NULL : marks->items;
    }
}

static status add_block(void *context, uint64_t block, offsets_reader *reader) {
    row_lengths *lengths = context;
    const uint64_t first = block * lengths->block, count = min_u64(lengths->block, lengths->count - first);
    TRY(read_lengths(lengths, first, count, reader));
    marks_add(lengths, first, count, (const uint64_t *)reader->ends.data);
    return STATUS_OK;
}

status marks_take(const survey_crew *crew, pool *owner, uint64_t top, row_lengths *lengths) {
    const survey_crew sparing = {crew->ranks, crew->threads, min_u64(crew->memory, SURVEY_BYTES)};
    TOGETHER(crew->ranks, marks_begin(owner, top, lengths));
    TRY(survey_run(&sparing, divide_up(lengths->count, lengths->block),
                   BYTES_PER_ROW * lengths->block + lengths->read_bytes, add_block, lengths));
    marks_finish(crew->ranks, lengths);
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
