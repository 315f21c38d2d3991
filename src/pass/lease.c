#include "pass/lease.h"

#include <endian.h>
#include <fcntl.h>

/* What the record runs ahead by, which is what a kill wastes. */
enum { SMALLEST_ADVANCE = 256 << 10, LEASED_PER_ADVANCE = 64, LEASES_AHEAD_PER_RANK = 6 };

static status write_record(const lease_table *table, size_t output, uint64_t end) {
    SCOPED_POOL(scope);
    raw_file file;
    const char *path = claim_fenced_path(&scope, &table->partial->hold->holder, table->partial->folder,
                                         path_name(table->record));
    TRY_ALLOC(path);
    status outcome = raw_open(&scope, path, O_WRONLY | O_CREAT, &file);
    file.path = table->record; /* for messages */
    if (outcome == STATUS_OK)
        outcome = raw_write(&file, output * sizeof end, &(uint64_t){htole64(end)}, sizeof end);
    if (outcome == STATUS_OK && table->ranks->spans_nodes)
        outcome = raw_sync(&file);
    TRY(partial_check_claim(table->partial)); /* so whoever takes over from now on has seen it */
    return outcome;
}

static status read_record(const lease_table *table, size_t output, uint64_t *end) {
    SCOPED_POOL(scope);
    raw_file file;
    if (raw_open(&scope, table->record, O_RDONLY, &file) != STATUS_OK)
        return errno == ENOENT ? STATUS_OK : STATUS_FAILED;
    raw_forget_pages(&file);
    const status outcome = raw_read(&file, output * sizeof *end, end, sizeof *end);
    *end = outcome == STATUS_OK ? le64toh(*end) : 0;
    return outcome == STATUS_DAMAGED ? STATUS_OK : outcome;
}

status leases_begin(lease_table *table, size_t output, const char *path, uint64_t layout_size, bool resumed) {
    SCOPED_POOL(scope);
    leased_space *space = &table->spaces[output];
    *space = (leased_space){layout_size, layout_size, layout_size};
    if (!resumed)
        return STATUS_OK;
    raw_file file;
    uint64_t recorded = 0, size;
    TRY(read_record(table, output, &recorded));
    TRY(raw_open(&scope, path, O_WRONLY, &file));
    TRY(raw_size(&file, &size));
    space->recorded_end = max_u64(size, recorded);
    space->end = space->recorded_end;
    return raw_resize(&file, space->end);
}

void leases_end(lease_table *table) {
    KEEPING_MESSAGE;
    for (size_t output = 0; table->record && output < table->count; output++)
        if (table->spaces[output].recorded_end > table->spaces[output].end)
            write_record(table, output, table->spaces[output].end); /* a failure only wastes that space */
}

/* Makes the record reach `wanted`, unless it reaches `needed` already. */
static status extend_record(lease_table *table, size_t output, uint64_t needed, uint64_t wanted) {
    leased_space *space = &table->spaces[output];
    status outcome = STATUS_OK;
    pthread_mutex_lock(&table->record_lock);
    if (needed > space->recorded_end && (outcome = write_record(table, output, wanted)) == STATUS_OK)
        space->recorded_end = wanted;
    pthread_mutex_unlock(&table->record_lock);
    return outcome;
}

status leases_renew(lease_table *table) {
    pthread_mutex_lock(&table->lock);
    const uint64_t reserve = table->reserve, end = reserve ? table->spaces->end : 0;
    pthread_mutex_unlock(&table->lock);
    return reserve ? extend_record(table, 0, end + reserve / 2, end + reserve) : STATUS_OK;
}

/* A question is one number, which holds both the size and the output. */
static status grant(void *context, uint64_t question, uint64_t *address) {
    lease_table *table = context;
    const size_t output = question % table->count;
    leased_space *space = &table->spaces[output];
    status outcome = STATUS_OK;
    pthread_mutex_lock(&table->lock);
    *address = space->end;
    const uint64_t size = question / table->count, end = space->end + size;
    uint64_t ahead = max_u64(SMALLEST_ADVANCE / table->count, (end - space->begin) / LEASED_PER_ADVANCE);
    if (table->record && table->ranks->spans_nodes && table->count == 1)
        ahead = table->reserve = max_u64(ahead, size * LEASES_AHEAD_PER_RANK * (uint64_t)table->ranks->size);
    if (table->record && end > space->recorded_end)
        outcome = extend_record(table, output, end, end + ahead);
    space->end = outcome == STATUS_OK ? end : space->end;
    pthread_mutex_unlock(&table->lock);
    return outcome;
}

status lease_take(lease_table *table, size_t output, uint64_t size, uint64_t *address) {
    const uint64_t question = size * table->count + output;
    return is_root(table->ranks) ? grant(table, question, address) : exchange_ask_root(question, address);
}

exchange_service lease_service(lease_table *table) {
    return (exchange_service){grant, table};
}
