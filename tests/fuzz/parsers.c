/* libFuzzer's entry to every parser that is ours. The first byte picks one. Run it in an empty folder. */
#include <fcntl.h>
#include <stdlib.h>
#include <xxhash.h>

#include "cli/options.h"
#include "job/job.h"
#include "target/target.h"

#define REQUIRE(condition) ((condition) ? (void)0 : abort())

static pool lasting;
static input sample;
static command_options sample_options;
static sort_plan sample_plan;

static void create_dataset(hid_t file, const char *name, hid_t type) {
    H5_SCOPED space = H5Screate_simple(3, (hsize_t[]){4, 5, 3}, NULL);
    H5_SCOPED creation = H5Pcreate(H5P_DATASET_CREATE);
    H5_SCOPED naming = h5_link_creation(name);
    H5Pset_chunk(creation, 3, (hsize_t[]){2, 2, 2});
    H5_SCOPED dataset = H5Dcreate2(file, name, type, space, naming, creation, H5P_DEFAULT);
    REQUIRE(dataset >= 0);
}

static void create_sample(const char *path) {
    H5_SCOPED file = H5Fcreate(path, H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT);
    H5_SCOPED vector = H5Tarray_create2(H5T_NATIVE_SHORT, 1, (hsize_t[]){3});
    H5_SCOPED inner = H5Tcreate(H5T_COMPOUND, 6);
    H5_SCOPED outer = H5Tcreate(H5T_COMPOUND, 10);
    H5Tinsert(inner, "v", 0, vector);
    H5Tinsert(outer, "i", 0, inner);
    H5Tinsert(outer, "x/[1]", 6, H5T_NATIVE_FLOAT);
    create_dataset(file, "t", outer);
    create_dataset(file, "g/k", H5T_NATIVE_INT);
    H5Lcreate_soft("g", file, "s", H5P_DEFAULT, H5P_DEFAULT);
    H5Lcreate_soft("l", file, "l", H5P_DEFAULT, H5P_DEFAULT);
}

static void start(void) {
    static const char *const words[] = {"sort",  "sample.h5", "-o",        "out.h5",
                                        "--key", "g/k",       "--indices", "i"};
    REQUIRE(h5_start() == STATUS_OK);
    create_sample(words[1]);
    REQUIRE(options_parse(&lasting, sizeof words / sizeof *words, words, &sample_options) == STATUS_OK);
    REQUIRE(input_open(&lasting, words[1], &sample) == STATUS_OK);
    REQUIRE(plan_describe(&sample_options.spec, &sample, &sample_plan) == STATUS_OK);
    REQUIRE(targets_add(&sample_plan) == STATUS_OK);
}

static void fuzz_options(pool *scope, char *text, size_t size) {
    text_list words = {0};
    command_options parsed;
    for (size_t at = 0; at < size; at += strlen(text + at) + 1)
        REQUIRE(text_list_add(scope, &words, text + at) == STATUS_OK);
    const status outcome = options_parse(scope, (int)words.count, words.items, &parsed);
    REQUIRE(outcome == STATUS_OK || (outcome == STATUS_BAD_INPUT && *status_message()));
}

static void fuzz_size(pool *scope, char *text, size_t size) {
    (void)scope, (void)size;
    uint64_t bytes = 0;
    REQUIRE(!parse_size(text, &bytes) || (bytes > 0 && bytes <= INT64_MAX));
}

static void fuzz_key_path(pool *scope, char *text, size_t size) {
    (void)size;
    input view = input_view(&sample, scope);
    selection found;
    if (select_number(&view, text, &found) != STATUS_OK)
        return;
    const box *shape = &found.data.extent;
    REQUIRE(found.offset + found.format.size <=
            product(shape->count, found.dims, shape->dims) * found.data.element_size);
}

static status ignore_entry(void *context, const journal_entry *entry, const char *packed) {
    (void)context, (void)entry, (void)packed;
    return STATUS_OK;
}

/* Most slots get a true checksum, or nothing behind it would ever be reached. */
static void fuzz_journal(pool *scope, char *text, size_t size) {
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

/* Whatever is accepted must give batches that fit their buffers and own every element once. */
static void fuzz_schedule(pool *scope, char *text, size_t size) {
    (void)size;
    sort_plan plan = sample_plan;
    sort_schedule schedule;
    json_auto_t *choices = json_loads(text, 0, NULL);
    plan.owner = scope;
    if (schedule_restore(&plan, choices, &schedule) != STATUS_OK)
        return;
    const schedule_pass *pass = schedule_sort_pass(&schedule);
    uint64_t owned = 0;
    for (uint64_t n = 0; n < box_volume(&pass->tiles); n++) {
        const box tile = box_tile(&pass->tiles, (uint64_t[]){1, 1, 1}, n);
        const batch_extent rows = schedule_batch(&plan, &schedule, &tile);
        REQUIRE(box_volume(&rows.in) <= schedule.most_elements);
        owned += box_volume(&rows.owned);
    }
    REQUIRE(owned == box_volume(&plan.shape));
}

static status touch_record(const array *to, const array_block *item) {
    const box inside = box_intersect(&item->part, &to->extent);
    REQUIRE(box_volume(&inside) == box_volume(&item->part));
    volatile char last = item->data[item->size - 1];
    (void)last;
    return STATUS_OK;
}

static void fuzz_piece(pool *scope, char *text, size_t size) {
    (void)scope;
    piece_unpack(text, size, &sample_plan.targets[0].layout, 1, touch_record);
}

/* Decodes the bytes as a chunk; then encodes them, and requires them back. */
static void fuzz_chunk(pool *scope, char *text, size_t size) {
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

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static void (*const parsers[])(pool *, char *, size_t) = {
        fuzz_options, fuzz_size, fuzz_key_path, fuzz_journal, fuzz_schedule, fuzz_piece, fuzz_chunk};
    SCOPED_POOL(scope);
    if (!lasting.latest)
        start();
    char *text = size ? pool_alloc(&scope, size, 1) : NULL;
    if (text) {
        memcpy(text, data + 1, size - 1);
        parsers[data[0] % (sizeof parsers / sizeof *parsers)](&scope, text, size - 1);
    }
    return 0;
}
