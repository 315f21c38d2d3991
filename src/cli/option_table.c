/* Every option, with its help and how its value is read. */
#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

#include "base/codec.h"
#include "cli/options.h"
#include "plan/split.h"

static bool parse_count(const char *text, uint64_t *count, const char **rest) {
    char *end = NULL;
    errno = 0;
    *count = strtoull(text, &end, 10);
    *rest = end;
    return isdigit((unsigned char)*text) && errno == 0;
}

bool parse_size(const char *text, uint64_t *size) {
    static const char units[] = "KMGT";
    const char *rest;
    if (!parse_count(text, size, &rest))
        return false;
    long double amount = (long double)*size, place = 1;
    if (*rest == '.' && isdigit((unsigned char)rest[1]))
        for (rest++; isdigit((unsigned char)*rest); rest++)
            amount += (*rest - '0') * (place /= 10);
    const char *unit = *rest ? strchr(units, toupper((unsigned char)*rest)) : NULL;
    if (unit) {
        amount *= (long double)((uint64_t)1 << 10 * (unit - units + 1));
        rest += 1 + (strcasecmp(rest + 1, "iB") == 0);
    }
    if ((*rest && strcasecmp(rest, "B") != 0) || amount < 1 || amount > (long double)((uint64_t)1 << 60))
        return false;
    *size = (uint64_t)amount;
    return true;
}

static status read_count(void *field, const char *value, uint64_t least, uint64_t most) {
    uint64_t *count = field;
    const char *rest;
    if (parse_count(value, count, &rest) && !*rest && *count >= least && *count <= most)
        return STATUS_OK;
    if (most >= INT64_MAX)
        return fail(STATUS_BAD_INPUT, "it takes a whole number of at least %" PRIu64, least);
    return fail(STATUS_BAD_INPUT, "it takes a whole number from %" PRIu64 " to %" PRIu64, least, most);
}

#define SETTER(name)                                                                                         \
    static status name(command_options *all __attribute__((unused)), void *field, const char *value)

SETTER(set_flag) {
    (void)value;
    *(bool *)field = true;
    return STATUS_OK;
}

SETTER(set_text) {
    *(const char **)field = value;
    return STATUS_OK;
}

SETTER(add_text) {
    return text_list_add(all->owner, field, value);
}

SETTER(set_count) {
    return read_count(field, value, 0, UINT64_MAX);
}

SETTER(set_shuffle) {
    shuffle_seed *shuffle = field;
    shuffle->given = true;
    return read_count(&shuffle->seed, value, 0, UINT64_MAX);
}

SETTER(set_positive) {
    return read_count(field, value, 1, INT64_MAX);
}

SETTER(set_threads) {
    return read_count(field, value, 1, 4096);
}

SETTER(set_fields) {
    return read_count(field, value, 0, MAX_CARRIED);
}

SETTER(set_size) {
    return parse_size(value, field) ? STATUS_OK
                                    : fail(STATUS_BAD_INPUT, "it takes a size such as 512M or 4G");
}

SETTER(set_stack) {
    if (!*value || strchr(value, '/') || strcmp(value, ".") == 0)
        return fail(STATUS_BAD_INPUT, "it takes a name for the new axis, such as member");
    all->spec.concat = true;
    return set_text(all, field, value);
}

SETTER(set_axis) {
    uint64_t distance;
    all->spec.axis_given = true;
    if (!strchr("+-0123456789", *value) || value[strspn(value, "+-.0123456789")]) {
        all->spec.axis_name = value;
        return STATUS_OK;
    }
    if (read_count(&distance, value + (*value == '-'), 0, MAX_DIMS) != STATUS_OK)
        return fail(STATUS_BAD_INPUT, "it takes an axis such as 0, -1 for the last, or a dimension's name");
    *(int *)field = *value == '-' ? -(int)distance : (int)distance;
    return STATUS_OK;
}

SETTER(set_quantiles) {
    quantile_list *list = field;
    for (char *end = NULL; !end || *end; value = end + 1) {
        const double quantile = strtod(value, &end);
        if (end == value || (*end && *end != ',') || !(quantile >= 0 && quantile <= 1))
            return fail(STATUS_BAD_INPUT, "it takes numbers from 0 to 1, such as 0.1,0.5,0.9");
        if (list->count == MAX_QUANTILES)
            return fail(STATUS_BAD_INPUT, "the limit is %d quantiles", MAX_QUANTILES);
        TRY(POOL_EXTEND(all->owner, list->values, list->count));
        list->values[list->count++] = quantile == 0 ? 0 : quantile; /* never -0.0 */
    }
    return STATUS_OK;
}

SETTER(set_split) {
    *(const char **)field = value;
    return split_check(value);
}

SETTER(add_key) {
    key_list *keys = field;
    if (keys->count == ROWSORT_MAX_KEYS)
        return fail(STATUS_BAD_INPUT, "the limit is %d keys; --carry moves more datasets", ROWSORT_MAX_KEYS);
    keys->paths[keys->count++] = value;
    return STATUS_OK;
}

SETTER(add_descending_key) {
    key_list *keys = field;
    TRY(add_key(all, field, value));
    keys->descending[keys->count - 1] = true;
    return STATUS_OK;
}

SETTER(set_compression) {
    static const struct {
        const char *name;
        int filter;
        uint64_t least, usual, most;
    } kinds[] = {{"gzip", FILTER_GZIP, 0, 4, 9}, {"zstd", FILTER_ZSTD, 1, 3, 22}};
    compression *chosen = field;
    chosen->changed = strcmp(value, "keep") != 0;
    if (!chosen->changed || strcmp(value, "none") == 0)
        return STATUS_OK;
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        const size_t length = strlen(kinds[i].name);
        if (strncmp(value, kinds[i].name, length) != 0 || (value[length] && value[length] != ':'))
            continue;
        uint64_t level = kinds[i].usual;
        if (value[length])
            TRY(read_count(&level, value + length + 1, kinds[i].least, kinds[i].most));
        *chosen = (compression){true, kinds[i].filter, (unsigned)level};
        return STATUS_OK;
    }
    return fail(STATUS_BAD_INPUT, "it takes keep, none, gzip[:LEVEL] or zstd[:LEVEL]");
}

bool option_repeats(const option *entry) {
    return entry->set == add_text || entry->set == add_key || entry->set == add_descending_key;
}

/* verify takes a sort's options, so that a script can pass both the same list. */
enum {
    SORTS = COMMAND_SORT | COMMAND_VERIFY,
    WRITES = COMMAND_SORT | COMMAND_GENERATE,
    RUNS = SORTS | COMMAND_GENERATE,
    ANY = RUNS | COMMAND_INSPECT
};
#define AT(member) offsetof(command_options, member)

const option option_table[] = {
    {"against", "INPUT", COMMAND_VERIFY, add_text, AT(against),
     "an input to compare with, or the inputs' folder", "What to check"},
    {"recorded", NULL, COMMAND_VERIFY, set_flag, AT(recorded),
     "take the options from each FILE's rowsort attribute", NULL},

    {"rows", "N", COMMAND_GENERATE, set_count, AT(generate.rows), "default 600000", "What to generate"},
    {"cols", "N", COMMAND_GENERATE, set_count, AT(generate.cols), "default 100", NULL},
    {"type", "int32|int64|int16|int8|uint32|uint64|uint16|uint8|float32|float64|float16|bfloat16",
     COMMAND_GENERATE, set_text, AT(generate.type), "default int32", NULL},
    {"fields", "N", COMMAND_GENERATE, set_fields, AT(generate.fields),
     "also write N more matrices: /field0, /field1, ...", NULL},
    {"seed", "N", COMMAND_GENERATE, set_count, AT(generate.seed), "default 0", NULL},
    {"distribution", "uniform|gamma|full", COMMAND_GENERATE, set_text, AT(generate.distribution),
     "0..9999 (default), gamma(2, 3) to two decimals, or any integer and floats in 0..1", NULL},
    {"chunk-rows", "N", COMMAND_GENERATE, set_positive, AT(generate.chunk_rows), "store in chunks of N rows",
     NULL},

    {"key", "PATH", SORTS, add_key, AT(spec.keys),
     "a dataset, table/member, 'vectors[2]', a function of those, or '*' for each", "Choose the order"},
    {"key-desc", "PATH", SORTS, add_descending_key, AT(spec.keys), "a key that sorts largest first", NULL},
    {"descending", NULL, SORTS, set_flag, AT(descending), "make every --key a --key-desc", NULL},
    {"shuffle", "SEED", SORTS, set_shuffle, AT(spec.shuffle),
     "put the records in a random order; a --key may say which they are", NULL},
    {"missing", "VALUE", SORTS, add_text, AT(spec.missing), "a value of the first key that sorts last", NULL},
    {"raw", NULL, SORTS, set_flag, AT(spec.raw),
     "order the stored numbers, whatever the file's attributes say", NULL},

    {"axis", "N", SORTS, set_axis, AT(spec.axis),
     "a dimension's name, or its number as h5dump counts (default -1, the last)",
     "Say where the rows are (a table is one row, and needs none of these)"},
    {"offsets", "PATH", SORTS, set_text, AT(spec.offsets),
     "the end positions of uneven rows, as in CSR's indptr", NULL},
    {"counts", "PATH", SORTS, set_text, AT(spec.counts), "the lengths of uneven rows", NULL},
    {"group-by", "PATH", SORTS, add_text, AT(spec.group_by), "the records with equal values here are a row",
     NULL},
    {"concat", NULL, SORTS, set_flag, AT(spec.concat),
     "the files are one dataset, joined along the sorted axis", NULL},
    {"stack", "NAME", SORTS, set_stack, AT(spec.stack),
     "like --concat, but each file is one place on a new first axis", NULL},
    {"join", "inner|outer", SORTS, set_text, AT(spec.join),
     "keep the labels and columns that all the files have, or that any has", NULL},
    {"write-source", "PATH", SORTS, set_text, AT(spec.write_source),
     "with --concat, also write which file each record came from", NULL},

    {"carry", "PATH", SORTS, add_text, AT(spec.carry), "move this dataset, or a group's, with the keys",
     "Move other data with the keys"},
    {"carry-uneven", "PATH[=OFFSETS]", SORTS, add_text, AT(spec.carry_uneven),
     "move the uneven row that each record owns here", NULL},
    {"carry-all", "GROUP", SORTS, add_text, AT(spec.carry_all),
     "move all of the records' data below this group", NULL},
    {"remap", "PATH", SORTS, add_text, AT(spec.remap), "update these stored positions to the new order",
     NULL},
    {"leave", "PATH[@NAME]", SORTS, add_text, AT(spec.leave),
     "keep this dataset, group or attribute as it is", NULL},
    {"indices", "PATH", SORTS, set_text, AT(spec.indices), "also write where each element came from", NULL},
    {"index-type", "int32|int64|uint8|uint16", SORTS, set_text, AT(spec.index_type),
     "default int32, or int64 when a row needs it", NULL},

    {"top", "K", SORTS, set_positive, AT(spec.top), "keep the first K of each sorted row",
     "Keep the top, or write quantiles or ranks"},
    {"pad", "[PATH=]VALUE", SORTS, add_text, AT(spec.pad), "with --top K, fill every row up to K places",
     NULL},
    {"mask", "PATH", SORTS, set_text, AT(spec.mask), "with --pad, also write which places are real", NULL},
    {"write-offsets", "PATH", SORTS, set_text, AT(spec.write_offsets),
     "also write the offsets of the output's uneven rows", NULL},
    {"quantiles", "Q,...", SORTS, set_quantiles, AT(spec.quantiles),
     "write these quantiles instead of the sorted rows", NULL},
    {"quantile-method",
     "linear|lower|higher|nearest|midpoint|inverted_cdf|averaged_inverted_cdf|closest_observation|"
     "interpolated_inverted_cdf|hazen|weibull|median_unbiased|normal_unbiased",
     SORTS, set_text, AT(spec.quantile_method), "as in NumPy (default linear)", NULL},
    {"window", "N", SORTS, set_positive, AT(spec.window),
     "for quantiles of an axis's groups: each place brings its N nearest", NULL},
    {"write-ranks", "PATH", SORTS, set_text, AT(spec.write_ranks),
     "write each element's rank in its row, and move nothing", NULL},
    {"ties", "average|min|max|dense|ordinal", SORTS, set_text, AT(spec.ties),
     "the rank of equal elements, as in SciPy (default average)", NULL},

    {"output", "PATH", WRITES, set_text, AT(settings.output), "the output file, or a folder",
     "Store the output"},
    {"in-place", NULL, COMMAND_SORT, set_flag, AT(settings.in_place),
     "replace the input, once the output is whole and checked", NULL},
    {"split", "HOW", SORTS, set_split, AT(spec.split),
     "cut a sorted table into files in -o DIR/: N, NAME=SHARE,... or groups", NULL},
    {"force", NULL, RUNS | IGNORED_BY_VERIFY, set_flag, AT(settings.force), "replace an existing output",
     NULL},
    {"only", NULL, SORTS, set_flag, AT(spec.only), "write just the result, and what its reader needs", NULL},
    {"compress", "FILTER", RUNS, set_compression, AT(spec.compress),
     "keep (default), none, gzip[:LEVEL] or zstd[:LEVEL]", NULL},
    {"to-soa", NULL, SORTS, set_flag, AT(spec.to_soa),
     "write a compound as a group with a dataset per member", NULL},
    {"shards", NULL, SORTS, set_flag, AT(spec.shards), "write the data to many files under OUTPUT.shards/",
     NULL},
    {"no-sync", NULL, RUNS | IGNORED_BY_VERIFY, set_flag, AT(settings.no_sync),
     "do not wait for the data to reach the disk", NULL},

    {"device", "auto|gpu|cpu", SORTS, set_text, AT(settings.device),
     "auto (default) takes a GPU if that will save time", "Run, stop and resume"},
    {"threads", "N", RUNS, set_threads, AT(settings.threads),
     "for each MPI rank (default: its share of the cores)", NULL},
    {"memory", "SIZE", RUNS, set_size, AT(settings.memory),
     "for each MPI rank; the data may be any size (default: half its share of a job's limit, else 2G)", NULL},
    {"gpu-memory", "SIZE", SORTS, set_size, AT(settings.gpu_memory),
     "the most that a rank keeps on its GPU (default: its share of what is free)", NULL},
    {"batch-size", "SIZE", RUNS, set_size, AT(settings.batch_size),
     "data that a thread takes at once (default 4M)", NULL},
    {"scratch", "DIR", SORTS, set_text, AT(settings.scratch),
     "for scratch data, shared or on each node (default: beside the output)", NULL},
    {"verify", NULL, SORTS | IGNORED_BY_VERIFY, set_flag, AT(settings.verify),
     "check the output before it gets its name", NULL},
    {"resume", NULL, SORTS | IGNORED_BY_VERIFY, set_flag, AT(settings.resume),
     "continue a stopped run, and skip finished outputs", NULL},
    {"report", "FILE", RUNS, set_text, AT(settings.report), "write versions, devices and timings as JSON",
     NULL},
    {"dry-run", NULL, COMMAND_SORT, set_flag, AT(settings.dry_run), "print the plan and write nothing", NULL},
    {"quiet", NULL, RUNS, set_flag, AT(settings.quiet), "no progress or summary", NULL},

    {"json", NULL, COMMAND_INSPECT, set_flag, AT(json), "print JSON", "Options"},
    {"help", NULL, ANY, set_flag, AT(help), "print this help", NULL},
    {"version", NULL, ANY, set_flag, AT(version), "print the versions of rowsort, CUDA, MPI and HDF5", NULL},
};
const size_t option_count = sizeof option_table / sizeof *option_table;
