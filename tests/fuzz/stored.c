/* The files of a partial folder, and encoded chunks. */
#include <fcntl.h>
#include <xxhash.h>

#include "fuzz.h"
#include "job/manifest.h"
#include "table/layout.h"

static status ignore_entry(void *context, const journal_entry *entry, const char *packed) {
    (void)context, (void)entry, (void)packed;
    return STATUS_OK;
}

/* Most slots get a true checksum, or nothing behind it would ever be reached. */
void fuzz_journal(pool *scope, char *text, size_t size) {
    enum { SLOT = 48, CHECKED = 40, RUN = 7 };
    SCOPED_BUFFER(packed);
    for (size_t at = 0; at + SLOT <= size; at += SLOT)
        if (text[at + CHECKED] % 8 != 1)
            memcpy(text + at + CHECKED, &(uint64_t){XXH3_64bits_withSeed(text + at, CHECKED, RUN)},
                   SLOT - CHECKED);
    for (int pieces = 0; pieces < 2; pieces++) {
        raw_file file;
        REQUIRE(raw_open(scope, pieces ? "pieces-0-0" : "done-0-0", O_WRONLY | O_CREAT, &file) == STATUS_OK);
        REQUIRE(raw_write(&file, 0, text, size) == STATUS_OK && raw_resize(&file, size) == STATUS_OK);
    }
    journal_cursor cursor = {{".", RUN, 0, 0}, 0};
    REQUIRE(journal_read(&cursor, &(journal_visitor){ignore_entry, .boot = 1, .reads_pieces = true},
                         &packed) == STATUS_OK);
}

/* Whatever is accepted must give batches that fit their buffers and own every element once, and runs
 * that fit their places. */
void fuzz_schedule(pool *scope, char *text, size_t size) {
    (void)size;
    sort_plan plan = sample_plan;
    sort_schedule schedule;
    json_auto_t *choices = json_loads(text, 0, NULL);
    plan.owner = scope;
    sort_task task;
    REQUIRE(plan_task(&plan, &task) == STATUS_OK);
    if (schedule_restore(&task, choices, &schedule) != STATUS_OK)
        return;
    const schedule_pass *pass = schedule_sort_pass(&schedule);
    uint64_t owned = 0;
    for (uint64_t n = 0; n < box_volume(&pass->tiles); n++) {
        const box tile = box_tile(&pass->tiles, (uint64_t[]){1, 1, 1}, n);
        const batch_extent rows = schedule_batch(&task, &schedule, &tile);
        REQUIRE(box_volume(&rows.in) <= largest_batch(&schedule));
        owned += box_volume(&rows.owned);
    }
    REQUIRE(owned == box_volume(&task.shape));
    const long_row_set *set = &schedule.long_rows;
    for (int level = 0; level < set->levels; level++) {
        for (uint64_t item = 0; item < set->item_count[SPILL_SEGMENTS][level]; item++) {
            const spill_place place = spill_place_of(&task, set, SPILL_SEGMENTS, level, item);
            const block_list last = segment_layout(&task, set, level, &place, set->width - 1).samples;
            REQUIRE(last.item == item && last.offset + block_offset(&last, block_count(&last)) <=
                                             spill_stride(&task, set, SPILL_SEGMENTS, level));
        }
    }
}

static status touch_record(void *context, const array *to, const array_block *item) {
    (void)context;
    const box inside = box_intersect(&item->part, &to->extent);
    REQUIRE(box_volume(&inside) == box_volume(&item->part));
    volatile int last = item->address ? 0 : (unsigned char)item->data[item->size - 1];
    (void)last;
    return STATUS_OK;
}

static status check_block(void *context, const written_block *block) {
    (void)context;
    REQUIRE(block->part.dims >= 1 && block->part.dims <= MAX_DIMS);
    return STATUS_OK;
}

void fuzz_piece(pool *scope, char *text, size_t size) {
    (void)scope;
    piece_unpack(text, size, &sample_plan.targets[0].layout, 1, touch_record, NULL);
    piece_visit_checksums(text, size, &sample_plan.targets[0].layout, 1, check_block, NULL);
}

/* Decodes the bytes as a chunk; then encodes them, and requires them back. */
void fuzz_chunk(pool *scope, char *text, size_t size) {
    static const int ids[] = {FILTER_GZIP,  FILTER_SHUFFLE, FILTER_FLETCHER32, FILTER_LZF,
                              FILTER_BLOSC, FILTER_LZ4,     FILTER_ZSTD};
    filter_list filters = {0};
    chunk_space space = {0};
    if (size <= 2)
        return;
    const int id = ids[(unsigned char)text[0] % (sizeof ids / sizeof *ids)];
    REQUIRE(filter_list_add(scope, &filters, id, 1 + (unsigned char)text[1] % 9) == STATUS_OK);
    text += 2;
    size -= 2;
    size_t stored = 0;
    for (int encoding = 0; encoding < 2; encoding++) {
        REQUIRE(buffer_reserve(&space.front, size) == STATUS_OK);
        memcpy(space.front.data, text, size);
        if (encoding)
            REQUIRE(filter_encode(&filters, &space, size, &stored) == STATUS_OK);
        else
            filter_decode(&filters, &space, size, 0, 100);
    }
    REQUIRE(filter_decode(&filters, &space, stored, 0, size) == STATUS_OK &&
            memcmp(space.front.data, text, size) == 0);
    chunk_space_free(&space);
}

/* The text replaces members of a sound manifest, which then gets a true checksum. */
void fuzz_manifest(pool *scope, char *text, size_t size) {
    (void)size;
    const char *outputs[] = {"a.h5", "b.h5"}, *written;
    const process_state process = {
        .spec = &sample_plan.spec, .settings = &(job_settings){.no_sync = true}, .outputs = {outputs, 2}};
    manifest record;
    REQUIRE(manifest_create(scope, &process, &record) == STATUS_OK);
    REQUIRE(partial_take(&record.folder, true) == STATUS_OK && manifest_store(&record) == STATUS_OK);
    json_auto_t *stored = json_load_file(record.folder.plan, 0, NULL), *changes = json_loads(text, 0, NULL);
    json_object_update(stored, changes);
    json_object_del(stored, "checksum");
    REQUIRE(json_to_text(scope, stored, JSON_COMPACT | JSON_SORT_KEYS, &written) == STATUS_OK);
    json_object_set_new(stored, "checksum", json_hex(XXH3_64bits(written, strlen(written))));
    REQUIRE(json_dump_file(stored, record.folder.plan, 0) == 0);
    const status outcome = manifest_load(&record);
    REQUIRE(outcome == STATUS_OK || outcome == STATUS_BAD_INPUT);
    partial_finish(&record.folder, false);
    folder_hold_release(&record.hold);
}
