/* Decides whether a job's rows are too long for batches, and if so how they are cut into runs. The choices
 * are stored with the journal, so these rules are free to change. */
#include <math.h>

#include "batch/keys.h"
#include "pass/pass.h"
#include "runtime/progress.h"
#include "table/layout.h"
#include "table/order.h"

enum {
    LONG_ROW = 16 << 20, /* a shorter row is not worth sharing among threads */
    SMALLEST_SHARE =
        4 << 20,            /* of the memory; fewer threads with longer runs are faster than smaller shares */
    SMALLEST_RUN = 1 << 20, /* however many threads that leaves idle */
    USUAL_RUN = 4 << 20,
    LARGEST_RUN = 1000 << 20, /* a signal waits for a run's sorting */
    LARGEST_SLAB = 2000 << 20,
    LARGEST_BLOCK = 256 << 10,
    FEWEST_RECORDS = 64, /* in a run of each row of a bundle */
    /* What a slab would best read from each run, and the least that is worth a read from memory, from the
     * page cache and from a disk. */
    GOOD_PIECE = 64 << 10,
    PIECE_IN_MEMORY = 256,
    CACHED_PIECE = 4 << 10,
    UNCACHED_PIECE = 256 << 10,
    LARGEST_FAN_IN = 8192, /* the split's work grows with its square */
    BLOCKS_PER_PIECE = 8   /* a slab sorts two blocks too many of each run, so this makes that a quarter */
};
/* A job of this size is unlikely to stay in the page cache, so small reads would cost it seeks. */
#define UNCACHED_BYTES ((uint64_t)64 << 30)

/* Sorting a narrow key may take many times its own size. A quarter of the memory is left for the rest. */
static bool outgrows_batch(const sort_task *task, const schedule_request *request, uint64_t width) {
    const sort_schedule one_batch = {
        .most_elements = task->longest * width, .most_rows = width, .most_inner = width};
    memory_needs needs = {0};
    return batch_memory(task, &one_batch, 1, &needs) == STATUS_OK &&
           memory_per_thread(&needs) > max_u64(request->memory / 4 * 3, SMALLEST_SHARE / 2);
}

bool rows_are_long_at_width(const sort_task *task, const schedule_request *request, uint64_t width) {
    /* Groups and their windows need whole rows. */
    if (task->key_count == 0 || task_weight(task) == 0 || longest_span(task) < 2 || task->groups.count)
        return false;
    const uint64_t bytes = longest_span(task) * element_weight(task) * width;
    /* Records that are too large for runs may still make rows that fit. */
    if (element_weight(task) > request->memory / BUFFERS_PER_BATCH)
        return bytes / width > request->memory;
    if (bytes > request->memory / BUFFERS_PER_BATCH || outgrows_batch(task, request, width))
        return true;
    if (task->operation == ROWSORT_RANKS) /* they cost two sorts when they are long */
        return false;
    const uint64_t ranks = (uint64_t)request->ranks, threads = (uint64_t)request->threads;
    const uint64_t at_once =
        min_u64(task_weight(task) / bytes, ranks * min_u64(threads, request->memory / bytes / 3));
    return bytes > LONG_ROW && 2 * max_u64(1, at_once) <= ranks * threads;
}

bool rows_are_long(const sort_task *task, const schedule_request *request) {
    return rows_are_long_at_width(task, request,
                                  request->batch_size ? 1 : rows_per_read(task, SMALLEST_READ));
}

typedef struct chooser {
    const sort_task *task;
    const schedule_request *request;
    const sort_schedule *schedule;
    uint64_t fixed_bytes, bytes_per_element; /* of a thread's memory */
    uint64_t shortest_run;                   /* that reads and writes whole chunks */
    uint64_t column_chunk, sink_chunk;       /* the longest, along the sorted axis */
} chooser;

/* An estimate that sizes the runs. The memory model then says exactly how many threads fit. */
static status estimate_memory(chooser *state) {
    enum { SAMPLE_LENGTH = 1 << 20, WRITE_SPACE = 256 << 10 };
    const sort_task *task = state->task;
    const route_kind *route = task->route;
    const key_order order = order_lay_out(task, 1, SAMPLE_LENGTH, 1, SAMPLE_LENGTH);
    size_t workspace;
    TRY(order_cpu_workspace(task, &order, 1, &workspace));
    memory_needs needs = {0};
    passes_need_codecs(task, &needs);
    if (route->need_memory)
        route->need_memory(task, 0, &needs);
    state->fixed_bytes = memory_per_thread(&needs) + WRITE_SPACE;
    /* The run itself, a slab's records with their surplus, and on the chunked route its chunks. */
    state->bytes_per_element =
        divide_up(order.end + workspace, SAMPLE_LENGTH) + (route->finish ? 3 : 2) * element_weight(task);
    return STATUS_OK;
}

/* Makes a bundle span the chunks that are not staged, and finds their lengths. */
static void follow_chunks(chooser *state, uint64_t *sides) {
    const sort_task *task = state->task;
    const int axis = task->axis;
    for (int d = 0; d < task->shape.dims; d++)
        sides[d] = 1;
    const sort_schedule columns_only = {.staged_columns = state->schedule->staged_columns,
                                        .staged_sinks = true};
    cover_chunks(task, &columns_only, sides);
    state->column_chunk = state->shortest_run = sides[axis];
    for (size_t c = 0; !columns_only.staged_columns && c < task->column_count; c++)
        state->shortest_run =
            max_u64(state->shortest_run, task->columns[c].data.source_chunk_bytes /
                                             max_u64(1, task->columns[c].item_size) /
                                             product(task->shape.count, axis + 1, task->shape.dims));
    uint64_t multiple[MAX_DIMS];
    state->sink_chunk = 1;
    for (int d = 0; d < task->shape.dims; d++) {
        multiple[d] = 1;
        for (size_t t = 0; t < task->sink_count; t++) {
            if (!sorted_into_chunks(task, state->schedule, t))
                continue;
            const uint64_t chunk = min_u64(task->sinks[t].layout->chunk[d], task->out_shape.count[d]);
            if (multiple[d] < task->shape.count[d])
                multiple[d] = common_multiple(multiple[d], task->sinks[t].layout->chunk[d]);
            state->sink_chunk = max_u64(state->sink_chunk, d == axis ? chunk : 1);
        }
        sides[d] = d == axis ? 1 : min_u64(task->shape.count[d], round_up(sides[d], multiple[d]));
    }
    state->shortest_run = min_u64(task->longest, max_u64(state->shortest_run, state->sink_chunk * 4 / 3));
}

/* The elements that fit each of this many threads. */
static uint64_t fitting_elements(const chooser *state, int threads) {
    const uint64_t share = state->request->memory / (uint64_t)threads;
    return max_u64(1,
                   max_u64(share / 2, share - min_u64(share, state->fixed_bytes)) / state->bytes_per_element);
}

/* Adds neighbouring rows until a read of the bundle is worthwhile. */
static void widen(const chooser *state, uint64_t elements, uint64_t *sides) {
    const sort_task *task = state->task;
    box room = task->shape;
    for (int d = 0; d <= task->axis; d++)
        room.count[d] = sides[d];
    const uint64_t wanted = product(sides, 0, task->axis) * rows_per_read(task, SMALLEST_READ);
    tile_grow(sides, &room, min_u64(wanted, elements / max_u64(state->shortest_run, FEWEST_RECORDS)));
}

/* Whether a slab is likely to read its pieces from a disk or a server, and not from this node's memory. */
static bool pieces_are_far(const chooser *state) {
    const uint64_t bytes = task_weight(state->task), ranks = (uint64_t)state->request->ranks;
    return bytes > UNCACHED_BYTES || (state->request->spans_nodes && bytes / ranks > state->request->memory);
}

/* Of a run or a slab. Large pieces are worth more than a short first read. */
static uint64_t most_bytes(const chooser *state) {
    return pieces_are_far(state) ? UINT64_MAX : most_bytes_at_once(state->task, state->request);
}

static uint64_t run_records(const chooser *state, uint64_t elements, uint64_t width) {
    const sort_task *task = state->task;
    const schedule_request *request = state->request;
    const uint64_t weight = element_weight(task),
                   all_threads = (uint64_t)request->ranks * (uint64_t)request->threads;
    /* A piece is about run x slab / row. */
    const double wanted_piece = pieces_are_far(state) ? 2 * UNCACHED_PIECE : GOOD_PIECE;
    uint64_t bytes = (uint64_t)sqrt((double)task->longest * (double)weight * wanted_piece) * width;
    bytes = min_u64(min_u64(max_u64(bytes, USUAL_RUN), LARGEST_RUN),
                    max_u64(SMALLEST_RUN, task_weight(task) / (2 * all_threads)));
    bytes = min_u64(bytes, max_u64(SMALLEST_RUN, most_bytes(state)));
    const uint64_t wanted =
        min_u64(elements,
                (request->batch_size ? min_u64(request->batch_size, LARGEST_RUN) : bytes) / weight) /
        width;
    /* Two runs that shared a chunk would both read it. */
    const uint64_t whole = round_up(state->shortest_run, state->column_chunk);
    const uint64_t shortest = whole * width <= elements ? whole : state->shortest_run;
    const uint64_t run = max_u64(wanted, shortest);
    /* Of uneven rows, at least the longest must be cut. */
    return max_u64(1, min_u64(max_u64(run / state->column_chunk * state->column_chunk, shortest),
                              longest_span(task) - 1));
}

static uint64_t largest_fan_in(const chooser *state, const run_geometry *geometry) {
    const sort_task *task = state->task;
    const uint64_t weight = element_weight(task), slab = geometry->slab;
    const uint64_t bytes =
        task_weight(task) / geometry->run * min_u64(geometry->run, task->top); /* of the runs */
    const uint64_t smallest = bytes / (uint64_t)state->request->ranks <= state->request->memory / 2
                                  ? PIECE_IN_MEMORY
                              : bytes <= UNCACHED_BYTES ? CACHED_PIECE
                                                        : UNCACHED_PIECE;
    /* A piece is never less than a record. */
    return weight >= smallest ? LARGEST_FAN_IN
                              : min_u64(LARGEST_FAN_IN, max_u64(SMALLEST_FAN_IN, slab * weight / smallest));
}

/* Every thread gets a share of the split. But it reads a window of the samples at a time, and to find where
 * its share begins takes it a read from each run for each doubling of the windows, so a share must be worth
 * that. Reads from memory are cheaper. */
static uint64_t choose_share(const chooser *state, const run_geometry *geometry) {
    const sort_task *task = state->task;
    const uint64_t longest = max_u64(1, task->longest), width = product(geometry->sides, 0, task->shape.dims),
                   held = long_rows_held_records(&(long_row_set){.geometry = *geometry});
    const uint64_t in_window =
        geometry->block * max_u64(1, split_window_bytes(held * width * element_weight(task)) /
                                         (task->key_count * sizeof(uint64_t)));
    const uint64_t windows = 1 + (uint64_t)log2((double)divide_up(longest, in_window)) / 2;
    const uint64_t threads = (uint64_t)state->request->ranks * (uint64_t)state->request->threads;
    const uint64_t kept = box_volume(&task->shape) / longest * min_u64(longest, task->top);
    return divide_up(max_u64(windows * in_window / (pieces_are_far(state) ? 1 : 4), divide_up(kept, threads)),
                     geometry->slab);
}

/* Takes the fewest levels that the pieces allow, and then the smallest fan-in that needs no more. */
static int choose_merges(const chooser *state, run_geometry *geometry) {
    const uint64_t longest = state->task->longest;
    geometry->fan_in = largest_fan_in(state, geometry);
    const int levels = long_rows_levels(geometry, longest);
    geometry->fan_in = max_u64(2, (uint64_t)pow((double)divide_up(longest, geometry->run), 1.0 / levels));
    while (long_rows_levels(geometry, longest) > levels)
        geometry->fan_in++;
    geometry->block = max_u64(1, min_u64(geometry->slab / (BLOCKS_PER_PIECE * geometry->fan_in),
                                         LARGEST_BLOCK / element_weight(state->task)));
    if (geometry->on_gpu) /* a thread stores the blocks of a whole block of samples at a time */
        geometry->block = max_u64(1, min_u64(geometry->block, geometry->slab / SAMPLES_PER_BLOCK));
    if (levels > 1)
        geometry->slab -= geometry->slab % geometry->block;
    geometry->share = choose_share(state, geometry);
    return levels;
}

/* Returns the levels, or 0 if this many threads have no room for the chunks. */
static int try_threads(chooser *state, int threads, run_geometry *geometry) {
    const uint64_t elements = fitting_elements(state, threads);
    follow_chunks(state, geometry->sides);
    widen(state, elements, geometry->sides);
    const uint64_t width = product(geometry->sides, 0, state->task->shape.dims);
    if (state->shortest_run * width > min_u64(elements, INT32_MAX))
        return 0;
    geometry->run = run_records(state, elements, width);
    const uint64_t chunk = state->sink_chunk;
    const uint64_t most = most_bytes(state) / element_weight(state->task) / width;
    geometry->slab = max_u64(chunk, min_u64(geometry->run * 3 / 4, most) / chunk * chunk);
    return choose_merges(state, geometry);
}

/* Whether a slab would send the nodes' file system small requests. */
static bool pieces_are_small(const chooser *state, const run_geometry *geometry) {
    return state->request->spans_nodes && pieces_are_far(state) &&
           geometry->slab * element_weight(state->task) / geometry->fan_in < UNCACHED_PIECE;
}

/* Up to three quarters of the threads may be given up to save a level, to make room for chunks, or for larger
 * requests. */
static bool try_staging(chooser *state, run_geometry *best) {
    const int most =
        (int)max_u64(1, min_u64((uint64_t)state->request->threads, state->request->memory / SMALLEST_SHARE));
    int fewest_levels = 0;
    for (int threads = most; threads > 0 && 4 * threads >= most; threads /= 2) {
        run_geometry geometry = {0};
        const int levels = try_threads(state, threads, &geometry);
        if (levels > 0 && (fewest_levels == 0 || levels < fewest_levels ||
                           (levels == fewest_levels && pieces_are_small(state, best)))) {
            fewest_levels = levels;
            *best = geometry;
        }
    }
    return fewest_levels > 0;
}

status runs_choose(const sort_task *task, const schedule_request *request, sort_schedule *schedule) {
    enum { FILES_IN_ALL = 256 };
    if (element_weight(task) > request->memory / BUFFERS_PER_BATCH)
        return fail(
            STATUS_BAD_INPUT,
            "one record, of %s, must fit a sixth of one rank's memory, which is %s; --memory %s would do",
            format_bytes((double)element_weight(task)).text, format_option_size(request->memory).text,
            format_option_size(BUFFERS_PER_BATCH * element_weight(task)).text);
    chooser state = {.task = task, .request = request, .schedule = schedule};
    run_geometry *geometry = &schedule->long_rows.geometry;
    TRY(estimate_memory(&state));
    const bool columns = has_chunked_columns(task), sinks = has_chunked_sinks(task);
    /* With both staged there are no chunks to follow, which always succeeds. */
    for (int staged = 0; staged < 4; staged++) {
        schedule->staged_columns = columns && (staged & 1);
        /* A chunk could reach from a long uneven row into its neighbours. */
        schedule->staged_sinks = sinks && (staged & 2 || task->offsets);
        if (try_staging(&state, geometry))
            break;
    }
    /* Threads that write one file wait for each other, and every reader opens all files. */
    const uint64_t ranks = (uint64_t)request->ranks;
    geometry->files = ranks * max_u64(1, min_u64((uint64_t)request->threads, FILES_IN_ALL / ranks));
    return STATUS_OK;
}

bool runs_may_be_resident(const sort_task *task) {
    return rows_may_be_resident(task) && task->shape.dims == 1 && task_sorts(task);
}

static status longest_gpu_run(const sort_task *task, uint64_t budget, uint64_t *longest) {
    uint64_t too_long = min_u64(min_u64(task->longest, INT32_MAX / 2), budget / element_weight(task) + 1);
    for (*longest = 0; too_long - *longest > 1 + *longest / 256;) {
        const uint64_t middle = (*longest + too_long) / 2;
        uint64_t bytes;
        TRY(resident_measure(task, &(box){1, {0}, {middle}}, WAITS_IN_GPU, 1, &bytes));
        *(bytes <= budget ? longest : &too_long) = middle;
    }
    return STATUS_OK;
}

/* A larger slab can merge more runs. As in try_staging, a level saved is worth most of the threads. */
static status widen_slabs(chooser *state, run_geometry *geometry) {
    const int most = state->request->threads;
    int levels = choose_merges(state, geometry);
    TRY(estimate_memory(state));
    follow_chunks(state, geometry->sides);
    for (int threads = most; levels > 1 && threads > 0 && 4 * threads >= most; threads /= 2) {
        run_geometry wider = *geometry;
        const uint64_t fitting =
            min_u64(fitting_elements(state, threads) * 3 / 4, LARGEST_SLAB / element_weight(state->task));
        wider.slab = max_u64(wider.slab, min_u64(fitting, min_u64(wider.run, INT32_MAX / 2)) /
                                             state->sink_chunk * state->sink_chunk);
        const int fewer = choose_merges(state, &wider);
        *geometry = fewer < levels ? wider : *geometry;
        levels = fewer < levels ? fewer : levels;
    }
    return STATUS_OK;
}

status runs_lengthen_on_gpu(const sort_task *task, const schedule_request *request, sort_schedule *schedule) {
    run_geometry *geometry = &schedule->long_rows.geometry;
    /* Shorter runs are worth it if the finished ones can then stay on the GPU too, with their samples. */
    const uint64_t ranks = (uint64_t)request->ranks, share = task_weight(task) / ranks / 10 * 11;
    const uint64_t kept = share > request->memory / 2 && share <= request->gpu_memory / 10 * 9 ? share : 0;
    uint64_t longest;
    TRY(longest_gpu_run(task, request->gpu_memory - kept, &longest));
    const uint64_t run =
        divide_up(task->longest, round_up(divide_up(task->longest, max_u64(1, longest)), ranks));
    if (run == 0 || run < 2 * geometry->run || run > longest)
        return STATUS_OK;
    geometry->run = run;
    geometry->on_gpu = true;
    return widen_slabs(&(chooser){.task = task, .request = request, .schedule = schedule}, geometry);
}
