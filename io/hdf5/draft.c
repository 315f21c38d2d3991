#include "hdf5/draft.h"

#include <fcntl.h>

enum { PAGE = 4096 };

typedef enum stretch_kind { STRETCH_STORED, STRETCH_ORIGINAL, STRETCH_ZEROS } stretch_kind;

static bool is_stored(const output_draft *file, uint64_t offset) {
    return offset >= file->original_size || bit_is_set(file->written, offset / PAGE);
}

/* The first wanted range that ends after the offset, or NULL. */
static const byte_range *next_wanted(const output_draft *file, uint64_t offset) {
    size_t low = 0, high = file->wanted_count;
    while (low < high) {
        const size_t middle = (low + high) / 2;
        if (file->wanted[middle].end > offset)
            high = middle;
        else
            low = middle + 1;
    }
    return low < file->wanted_count ? &file->wanted[low] : NULL;
}

/* Says where the range's first bytes are, and shortens it to those. */
static stretch_kind first_stretch(const output_draft *file, byte_range *range) {
    const bool is_new = range->begin >= file->original_size, stored = is_stored(file, range->begin);
    const byte_range *wanted = next_wanted(file, range->begin);
    const bool is_wanted = wanted && wanted->begin <= range->begin;
    if (wanted && (is_new || !stored))
        range->end = min_u64(range->end, is_wanted ? wanted->end : wanted->begin);
    if (is_new)
        return is_wanted ? STRETCH_STORED : STRETCH_ZEROS;
    range->end = min_u64(range->end, file->original_size);
    uint64_t end = round_up(range->begin + 1, PAGE);
    while (end < range->end && is_stored(file, end) == stored)
        end += PAGE;
    range->end = min_u64(range->end, end);
    return stored ? STRETCH_STORED : is_wanted ? STRETCH_ORIGINAL : STRETCH_ZEROS;
}

static status read_range(const output_draft *file, uint64_t offset, char *data, size_t size) {
    for (byte_range part = {offset, offset}; part.end < offset + size;) {
        part = (byte_range){part.end, offset + size};
        const stretch_kind kind = first_stretch(file, &part);
        char *to = data + (part.begin - offset);
        if (kind == STRETCH_ZEROS)
            memset(to, 0, part.end - part.begin);
        else
            TRY(raw_read(kind == STRETCH_STORED ? &file->stored : file->original, part.begin, to,
                         part.end - part.begin));
    }
    return STATUS_OK;
}

/* Before a write to a part of the page that holds this offset. */
static status store_page(output_draft *file, uint64_t offset) {
    char page[PAGE];
    if (offset % PAGE == 0 || is_stored(file, offset))
        return STATUS_OK;
    const uint64_t begin = offset - offset % PAGE, size = min_u64(PAGE, file->original_size - begin);
    TRY(read_range(file, begin, page, size));
    TRY(raw_write(&file->stored, begin, page, size));
    set_bit(file->written, begin / PAGE);
    return STATUS_OK;
}

static status write_range(output_draft *file, uint64_t offset, const char *data, size_t size) {
    TRY(store_page(file, offset));
    TRY(store_page(file, offset + size));
    for (uint64_t page = offset / PAGE; page * PAGE < min_u64(offset + size, file->original_size); page++)
        if (page * PAGE >= offset)
            set_bit(file->written, page);
    file->stored.keeps_holes = file->bytes.keeps_holes;
    if (file->stored.keeps_holes && offset + size > file->driver.size) /* a hole would not lengthen it */
        TRY(raw_resize(&file->stored, offset + size));
    file->driver.size = max_u64(file->driver.size, offset + size);
    return raw_write(&file->stored, offset, data, size);
}

static status read_for_hdf5(file_driver *self, bool is_data, uint64_t offset, void *data, size_t size) {
    output_draft *file = (output_draft *)self;
    if (!is_data || offset < file->defers.begin || offset >= file->defers.end)
        return read_range(file, offset, data, size);
    if (file->deferred_buffer) /* HDF5 wanted the last one for itself */
        return STATUS_DAMAGED;
    file->deferred_buffer = data;
    file->deferred = (byte_range){offset, offset + size};
    return STATUS_OK;
}

static status write_for_hdf5(file_driver *self, bool is_data, uint64_t offset, const void *data,
                             size_t size) {
    (void)is_data;
    return write_range((output_draft *)self, offset, data, size);
}

static status resize(file_driver *self, uint64_t size) {
    output_draft *file = (output_draft *)self;
    file->original_size = min_u64(file->original_size, size);
    return size == self->size ? STATUS_OK : raw_resize(&file->stored, size);
}

static status write_for_us(raw_file *bytes, uint64_t offset, const char *data, size_t size) {
    return write_range(bytes->writer_state, offset, data, size);
}

/* So only the file that was opened is left to copy from. */
static status take_over_edits(const output_draft *edits, output_draft *file) {
    file->original_size = edits->original_size;
    file->driver.size = edits->driver.size;
    memcpy(file->written, edits->written, edits->original_size / PAGE / 8 + 1);
    return draft_copy_range(edits, (byte_range){0, edits->driver.size}, &file->stored, 0, NULL);
}

status draft_create(pool *owner, const input *original, const char *path, output_draft *created) {
    static const raw_writer through_draft = {write_for_us, NULL};
    const uint64_t size = (uint64_t)original->facts.st_size;
    *created = (output_draft){.driver = {read_for_hdf5, write_for_hdf5, resize, .size = size},
                              .owner = owner,
                              .original = &original->bytes,
                              .original_size = size,
                              .wanted_count = 1};
    TRY_ALLOC(created->written = pool_alloc(owner, size / PAGE / 8 + 1, 1));
    TRY_ALLOC(created->wanted = pool_alloc(owner, 1, sizeof *created->wanted));
    *created->wanted = (byte_range){0, UINT64_MAX};
    TRY(raw_open(owner, path, O_RDWR | O_CREAT, &created->stored));
    created->bytes = created->stored;
    created->bytes.writer = &through_draft;
    created->bytes.writer_state = created;
    TRY(raw_resize(&created->stored, original->edits ? original->edits->driver.size : size));
    return original->edits ? take_over_edits(original->edits, created) : STATUS_OK;
}

bool draft_keeps(const output_draft *file, byte_range range) {
    const uint64_t end = range.end;
    return first_stretch(file, &range) == STRETCH_ORIGINAL && range.end == end;
}

status draft_leave_out(output_draft *file, const byte_range *ranges, size_t count) {
    byte_range *all = pool_alloc(file->owner, file->wanted_count + count + 3, sizeof *all);
    TRY_ALLOC(all);
    memcpy(all, file->wanted, file->wanted_count * sizeof *all);
    const size_t earlier = byte_ranges_invert(all, file->wanted_count, UINT64_MAX);
    memcpy(all + earlier, ranges, count * sizeof *all);
    file->wanted_count = byte_ranges_invert(all, earlier + count, UINT64_MAX);
    file->wanted = all;
    return STATUS_OK;
}

status draft_open(pool *owner, output_draft *file, input *opened) {
    H5_LOCKED;
    *opened = (input){.owner = owner, .path = file->stored.path, .bytes = file->stored};
    opened->facts.st_size = (off_t)file->driver.size;
    H5_SCOPED access = driver_access(&file->driver);
    H5_READ(opened->id = H5Fopen(opened->path, H5F_ACC_RDONLY, access), opened->path);
    return pool_adopt(owner, h5_release, opened->id);
}

static status list_copy(pool *owner, copy_list *copies, copied_range added) {
    copied_range *last = copies->count ? &copies->items[copies->count - 1] : NULL;
    if (last && last->from + last->size == added.from && last->to + last->size == added.to) {
        last->size += added.size;
        return STATUS_OK;
    }
    TRY(POOL_EXTEND(owner, copies->items, copies->count));
    copies->items[copies->count++] = added;
    return STATUS_OK;
}

status draft_copy_range(const output_draft *file, byte_range range, raw_file *to, uint64_t address,
                        copy_list *copies) {
    for (byte_range part = {range.begin, range.begin}; part.end < range.end;) {
        part = (byte_range){part.end, range.end};
        const stretch_kind kind = first_stretch(file, &part);
        const copied_range moved = {part.begin, address + (part.begin - range.begin), part.end - part.begin};
        if (kind == STRETCH_ORIGINAL && copies)
            TRY(list_copy(file->owner, copies, moved));
        else if (kind == STRETCH_STORED && to)
            TRY(raw_copy(&file->stored, moved.from, to, moved.to, moved.size));
    }
    return STATUS_OK;
}

status draft_list_missing(const output_draft *file, copy_list *copies) {
    return draft_copy_range(file, (byte_range){0, file->original_size}, NULL, 0, copies);
}

bool draft_take_deferred(output_draft *file, const void *data, size_t size, byte_range *range) {
    if (!data || data != file->deferred_buffer || size < file->deferred.end - file->deferred.begin)
        return false;
    file->deferred_buffer = NULL;
    *range = file->deferred;
    return true;
}
