/* Reads a call's operands in bounded memory, and gives their values as the format's reader shows them. */
#include <math.h>

#include "base/stage.h"
#include "plan/keys/functions.h"
#include "plan/rows/string_numbers.h"
#include "runtime/threads.h"

enum { TILE_BYTES = 512 << 10 };

static size_t item_size(const operand *from) {
    const selection *value = &from->source.value;
    const box *shape = &value->data.extent;
    return product(shape->count, value->dims, shape->dims) * value->data.element_size;
}

operand_tiles operands_cut(const computed *call, const box *area) {
    const array *values = &call->result.value.data;
    operand_tiles cut = {.area = *area};
    uint64_t place_bytes = sizeof(uint64_t);
    for (size_t o = 0; o < call->function->operand_count; o++)
        place_bytes += item_size(&call->operands[o]);
    for (int d = 0; d < area->dims; d++) {
        cut.chunk[d] = max_u64(1, values->chunk[d]);
        cut.chunks_in_tile[d] = 1;
    }
    if (box_volume(area) == 0)
        return cut;
    const uint64_t chunk_bytes = product(cut.chunk, 0, area->dims) * place_bytes;
    box from_zero = cut.chunks = box_tiles(area, cut.chunk);
    memset(from_zero.start, 0, sizeof from_zero.start);
    tile_grow(cut.chunks_in_tile, &from_zero,
              max_u64(TILE_BYTES, 2 * values->source_chunk_bytes) / chunk_bytes);
    cut.tiles = box_tiles(&from_zero, cut.chunks_in_tile);
    cut.count = box_volume(&cut.tiles);
    cut.bytes = (product(cut.chunks_in_tile, 0, area->dims) + 2) * chunk_bytes;
    return cut;
}

box operands_tile(const operand_tiles *cut, uint64_t n) {
    box tile = box_tile(&cut->tiles, cut->chunks_in_tile, n);
    for (int d = 0; d < tile.dims; d++) {
        tile.start[d] = (cut->chunks.start[d] + tile.start[d]) * cut->chunk[d];
        tile.count[d] *= cut->chunk[d];
    }
    return box_intersect(&tile, &cut->area);
}

typedef struct operand_reader {
    const operand *from;
    buffer space, mask;
    const char *items;
    string_numbers strings;
} operand_reader;

typedef struct operand_readers {
    operand_reader each[MOST_ARGUMENTS];
    value_strip strips[MOST_COMPONENTS];
} operand_readers;

static void free_readers(operand_readers *readers) {
    for (operand_reader *reader = readers->each; reader < readers->each + MOST_ARGUMENTS; reader++) {
        buffer_free(&reader->space);
        buffer_free(&reader->mask);
        string_numbers_free(&reader->strings);
    }
}

/* Two members of one compound are read once. */
static status read_tile(operand_reader *reader, const operand_reader *before, const box *tile,
                        chunk_space *space) {
    const operand *from = reader->from;
    const array *data = &from->source.value.data;
    const box part = box_complete(tile, &data->extent);
    const uint64_t places = box_volume(tile);
    if (from->source.meaning.mask) {
        TRY(buffer_reserve(&reader->mask, places));
        TRY(array_read(&from->mask, tile, reader->mask.data, space));
    }
    if (before && !from->call && location_same(&before->from->source.value.data.place, &data->place)) {
        reader->items = before->items;
        return STATUS_OK;
    }
    TRY(buffer_reserve(&reader->space, places * (from->is_text ? sizeof(int64_t) : item_size(from))));
    reader->items = reader->space.data;
    return from->is_text ? string_numbers_read(&reader->strings, &part, (int64_t *)reader->space.data)
                         : array_read(data, &part, reader->space.data, space);
}

#define LOAD_REALS(type)                                                                                     \
    for (size_t i = 0; i < count; i++) {                                                                     \
        type value;                                                                                          \
        memcpy(&value, stored + i * stride, sizeof value);                                                   \
        strip->reals[i] = value;                                                                             \
    }

static void load_reals(const operand *from, const char *stored, size_t stride, size_t count,
                       value_strip *strip) {
    const number_format *format = &from->source.value.format;
    const value_meaning *meaning = &from->source.meaning;
    const bool is_native = format->size >= sizeof(float) && number_name(format) && !number_is_swapped(format);
    if (is_native && format->size == sizeof(float)) {
        LOAD_REALS(float)
    } else if (is_native) {
        LOAD_REALS(double)
    } else {
        for (size_t i = 0; i < count; i++)
            strip->reals[i] = (double)number_load(format, stored + i * stride);
    }
    const bool has_gap_values = meaning->gap_count > 0 || meaning->has_range;
    for (size_t i = 0; i < count; i++)
        strip->gaps[i] =
            has_gap_values && gap_test_matches(&from->gaps, number_ordinal(format, stored + i * stride));
}

static void load_numbers(const operand *from, const char *stored, size_t stride, size_t count,
                         value_strip *strip) {
    const number_format *format = &from->source.value.format;
    const value_meaning *meaning = &from->source.meaning;
    if (format->kind == NUMBER_FLOAT)
        load_reals(from, stored, stride, count, strip);
    for (size_t i = 0; format->kind != NUMBER_FLOAT && i < count; i++) {
        const ordinal value = number_ordinal(format, stored + i * stride);
        strip->gaps[i] = gap_test_matches(&from->gaps, value);
        if (from->kind != NUMBER_FLOAT)
            strip->words[i] = (uint64_t)value;
        else
            strip->reals[i] =
                format->kind == NUMBER_SIGNED ? (double)(int64_t)value : (double)(uint64_t)value;
    }
    for (size_t i = 0; from->kind == NUMBER_FLOAT && i < count; i++) {
        const double value = meaning_unpack(meaning, strip->reals[i]);
        strip->gaps[i] |= isnan(value) != 0;
        strip->reals[i] = strip->gaps[i] ? 0 : value;
    }
}

static value_strip *load_strips(const operand_reader *reader, uint64_t first, size_t count,
                                value_strip *strip) {
    const operand *from = reader->from;
    const size_t stride = item_size(from);
    for (size_t c = 0; c < from->components; c++, strip++) {
        if (from->is_text) {
            memcpy(strip->words, reader->items + first * sizeof(int64_t), count * sizeof(int64_t));
            memset(strip->gaps, 0, count);
        } else {
            load_numbers(from,
                         reader->items + first * stride + from->source.value.offset + c * from->component_gap,
                         stride, count, strip);
        }
        for (size_t i = 0; from->source.meaning.mask && i < count; i++)
            strip->gaps[i] |= reader->mask.data[first + i] != 0;
    }
    return strip;
}

status operands_scan(const computed *call, const box *area, chunk_space *space, strip_visitor visit,
                     void *context) {
    __attribute__((cleanup(free_readers))) operand_readers readers = {0};
    static const text_list no_gaps; /* the text that marks one is one value anyway */
    const size_t operands = call->function->operand_count;
    const operand_tiles cut = operands_cut(call, area);
    for (size_t o = 0; o < operands; o++) {
        readers.each[o].from = &call->operands[o];
        if (call->operands[o].is_text)
            string_numbers_begin(&call->operands[o].source.value, &no_gaps, &readers.each[o].strings);
    }
    for (uint64_t n = 0; n < cut.count; n++) {
        const box tile = operands_tile(&cut, n);
        TRY(stop_check());
        for (size_t o = 0; o < operands; o++)
            TRY(read_tile(&readers.each[o], o ? &readers.each[o - 1] : NULL, &tile, space));
        IN_STAGE(STAGE_ARRANGE);
        for (uint64_t first = 0, places = box_volume(&tile); first < places; first += STRIP_LENGTH) {
            const size_t count = min_u64(STRIP_LENGTH, places - first);
            value_strip *strip = readers.strips;
            for (size_t o = 0; o < operands; o++)
                strip = load_strips(&readers.each[o], first, count, strip);
            TRY(visit(context, readers.strips, &tile, first, count));
        }
    }
    return STATUS_OK;
}

typedef struct unit_queue {
    const rank_group *ranks;
    uint64_t units;
    survey_unit run;
    void *context;
    _Atomic uint64_t next_turn;
    progress meter;
} unit_queue;

static status take_units(void *context, int thread) {
    (void)thread;
    unit_queue *queue = context;
    __attribute__((cleanup(chunk_space_free))) chunk_space space = {0};
    for (;; queue->meter.done++) {
        const uint64_t unit =
            queue->next_turn++ * (uint64_t)queue->ranks->size + (uint64_t)queue->ranks->rank;
        if (unit >= queue->units)
            return STATUS_OK;
        TRY(queue->run(queue->context, unit, &space));
    }
}

status operands_survey(const computed *call, const survey_crew *crew, uint64_t units, survey_unit run,
                       void *context) {
    const uint64_t bytes = operands_cut(call, &call->result.value.data.extent).bytes;
    const uint64_t fitting = max_u64(1, crew->memory / max_u64(1, bytes));
    unit_queue queue = {crew->ranks, units, run, context,
                        .meter = progress_begin("surveying", units, 0, array_bytes(&call->reads->data))};
    const int threads = (int)min_u64(min_u64((uint64_t)crew->threads, fitting), units);
    return threads_run(crew->ranks, &(thread_task){take_units, NULL, &queue, threads, &queue.meter});
}
