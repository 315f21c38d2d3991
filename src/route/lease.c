#include "route/lease.h"

#include <endian.h>
#include <fcntl.h>

/* What the record runs ahead by, which is what a kill wastes. */
enum { SMALLEST_ADVANCE = 256 << 10, LEASED_PER_ADVANCE = 64 };

static status write_record(const lease_table *table, uint64_t end) {
    SCOPED_POOL(scope);
    raw_file file;
    const char *path = claim_fenced_path(&scope, &table->partial->hold->holder, table->partial->folder,
                                         path_name(table->record));
    TRY_ALLOC(path);
    status outcome = raw_open(&scope, path, O_WRONLY | O_CREAT, &file);
    file.path = table->record; /* for messages */
    if (outcome == STATUS_OK)
        outcome = raw_write(&file, 0, &(uint64_t){htole64(end)}, sizeof end);
    if (outcome == STATUS_OK && table->ranks->spans_nodes)
        outcome = raw_sync(&file);
    TRY(partial_check_claim(table->partial)); /* so whoever takes over from now on has seen it */
    return outcome;
}

static status read_record(const lease_table *table, uint64_t *end) {
    SCOPED_POOL(scope);
    raw_file file;
    if (raw_open(&scope, table->record, O_RDONLY, &file) != STATUS_OK)
        return errno == ENOENT ? STATUS_OK : STATUS_FAILED;
    raw_forget_pages(&file);
    const status outcome = raw_read(&file, 0, end, sizeof *end);
    *end = outcome == STATUS_OK ? le64toh(*end) : 0;
    return outcome == STATUS_DAMAGED ? STATUS_OK : outcome;
}

status leases_begin(lease_table *table, uint64_t layout_size, bool resumed) {
    SCOPED_POOL(scope);
    table->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    table->begin = table->end = table->recorded_end = layout_size;
    if (!resumed)
        return STATUS_OK;
    raw_file output;
    uint64_t recorded = 0, size;
    TRY(read_record(table, &recorded));
    TRY(raw_open(&scope, table->partial->unfinished, O_WRONLY, &output));
    TRY(raw_size(&output, &size));
    table->end = table->recorded_end = max_u64(size, recorded);
    return raw_resize(&output, table->end);
}

void leases_end(lease_table *table) {
    KEEPING_MESSAGE;
    if (table->record && table->recorded_end > table->end)
        write_record(table, table->end); /* a failure only wastes that space */
}

static status grant(void *context, uint64_t size, uint64_t *address) {
    lease_table *table = context;
    status outcome = STATUS_OK;
    pthread_mutex_lock(&table->lock);
    *address = table->end;
    const uint64_t end = table->end + size;
    if (table->record && end > table->recorded_end) {
        const uint64_t ahead = end + max_u64(SMALLEST_ADVANCE, (end - table->begin) / LEASED_PER_ADVANCE);
        outcome = write_record(table, ahead);
        table->recorded_end = outcome == STATUS_OK ? ahead : table->recorded_end;
    }
    table->end = outcome == STATUS_OK ? end : table->end;
    pthread_mutex_unlock(&table->lock);
    return outcome;
}

status lease_take(lease_table *table, uint64_t size, uint64_t *address) {
    return is_root(table->ranks) ? grant(table, size, address) : exchange_ask_root(size, address);
}

exchange_service lease_service(lease_table *table) {
    return (exchange_service){grant, table};
}
