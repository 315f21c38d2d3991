/* libFuzzer's entry to every parser that is ours. The first byte picks one. Run it in an empty folder. */
#include "fuzz.h"
#include "hdf5/attribute.h"
#include "target/target.h"

static pool lasting;
static command_options sample_options;
input sample;
sort_plan sample_plan;

static void create_list(hid_t file, const char *name, hsize_t length, const int *values) {
    H5_SCOPED space = H5Screate_simple(1, &length, NULL);
    H5_SCOPED naming = h5_link_creation(name);
    H5_SCOPED dataset = H5Dcreate2(file, name, H5T_NATIVE_INT, space, naming, H5P_DEFAULT, H5P_DEFAULT);
    REQUIRE(H5Dwrite(dataset, H5T_NATIVE_INT, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) >= 0);
}

static void create_dataset(hid_t file, const char *name, hid_t type) {
    H5_SCOPED space = H5Screate_simple(3, (hsize_t[]){4, 5, 3}, NULL);
    H5_SCOPED creation = H5Pcreate(H5P_DATASET_CREATE);
    H5_SCOPED naming = h5_link_creation(name);
    H5Pset_chunk(creation, 3, (hsize_t[]){2, 2, 2});
    H5_SCOPED dataset = H5Dcreate2(file, name, type, space, naming, creation, H5P_DEFAULT);
    REQUIRE(dataset >= 0);
}

void create_sample(const char *path) {
    H5_SCOPED file = H5Fcreate(path, H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT);
    H5_SCOPED vector = H5Tarray_create2(H5T_NATIVE_SHORT, 1, (hsize_t[]){3});
    H5_SCOPED inner = H5Tcreate(H5T_COMPOUND, 6);
    H5_SCOPED outer = H5Tcreate(H5T_COMPOUND, 10);
    H5Tinsert(inner, "v", 0, vector);
    H5Tinsert(outer, "i", 0, inner);
    H5Tinsert(outer, "x/[1]", 6, H5T_NATIVE_FLOAT);
    create_dataset(file, "t", outer);
    create_dataset(file, "g/k", H5T_NATIVE_INT);
    create_list(file, "obs/codes", 3, (int[]){2, -1, 0});
    create_list(file, "obs/mask", 3, (int[]){1, 1, 2});
    create_list(file, "X/indptr", 4, (int[]){0, 2, 2, 5});
    create_list(file, "X/indices", 5, (int[]){1, 0, 2, 0, 1});
    create_list(file, "X/data", 5, (int[]){7, 7, 8, 9, 9});
    create_list(file, "a,(b", 3, (int[]){-1, 0, 59});
    H5_SCOPED times = H5Oopen(file, "a,(b", H5P_DEFAULT);
    REQUIRE(attribute_set_text(times, "units", "days since 1582-10-15") == STATUS_OK);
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

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static fuzz_part *const parsers[] = {fuzz_options,  fuzz_size,      fuzz_key_path, fuzz_journal,
                                         fuzz_schedule, fuzz_piece,     fuzz_chunk,    fuzz_attributes,
                                         fuzz_manifest, fuzz_expression};
    SCOPED_POOL(scope);
    if (!lasting.latest)
        start();
    char *text = size ? pool_alloc(&scope, size, 1) : NULL;
    if (text) {
        memcpy(text, data + 1, size - 1);
        parsers[data[0] % (sizeof parsers / sizeof(fuzz_part *))](&scope, text, size - 1);
    }
    return 0;
}
