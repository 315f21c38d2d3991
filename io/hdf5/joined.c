#include "hdf5/joined.h"

#include <fcntl.h>

#include "hdf5/identity.h"

/* HDF5 holds about a megabyte for each open file. */
enum { MOST_IDLE_FILES = 16 };

typedef struct joined_file {
    const char *path;
    struct stat facts;
    bool seen;

    /* While HDF5 has it open. The HDF5 lock guards these. */
    pool scope;
    input opened;
    array *arrays; /* for each joined array; one whose type is 0 has not been opened yet */
    size_t readers;
} joined_file;

struct joined_files {
    pool *owner;
    joined_file *items;
    size_t count, array_count;
    joined_file *idle[MOST_IDLE_FILES]; /* open without readers, longest unused first */
    size_t idle_count;
};

typedef struct joined_part {
    joined_file *file;
    uint64_t start, length; /* along the joined axis */
    uint64_t address;       /* of contiguous data, which is read without HDF5 */
    uint64_t skipped;       /* places at the dataset's start */
    int64_t shift;          /* of offsets */
    size_t element_size;
    const aligned_view *aligned; /* or NULL */
} joined_part;

typedef struct joined_array {
    joined_files *files;
    size_t number;
    const char *path;
    int axis;
    joined_part *parts;
    size_t part_count;
    bool is_variable, are_offsets;
    uint64_t last_offset;
    const array_view *const *views; /* for each file, or NULL */
} joined_array;

static void close_file(joined_file *file) {
    pool_free(&file->scope);
    file->arrays = NULL;
}

static void close_files(int64_t handle) {
    const joined_files *files = (const joined_files *)(intptr_t)handle; // NOLINT(performance-no-int-to-ptr)
    for (size_t i = 0; i < files->count; i++)
        close_file(&files->items[i]);
}

status joined_files_create(pool *owner, const text_list *paths, joined_files **files) {
    TRY_ALLOC(*files = pool_alloc(owner, 1, sizeof **files));
    **files = (joined_files){.owner = owner, .count = paths->count};
    TRY_ALLOC((*files)->items = pool_alloc(owner, paths->count, sizeof(joined_file)));
    for (size_t i = 0; i < paths->count; i++)
        (*files)->items[i].path = paths->items[i];
    return pool_adopt(owner, close_files, (intptr_t)*files);
}

static status open_file(joined_file *file, pool *scope, input *opened) {
    TRY(input_open(scope, file->path, opened));
    if (file->seen)
        return file_check_unchanged(file->path, &file->facts);
    file->facts = opened->facts;
    file->seen = true;
    return STATUS_OK;
}

status joined_files_open(joined_files *files, size_t number, pool *scope, input *file) {
    return open_file(&files->items[number], scope, file);
}

status joined_blame(const char *path, status outcome) {
    if (outcome != STATUS_OK && !strstr(status_message(), path))
        status_set_message("%s: %s", path, status_message());
    return outcome;
}

status joined_files_check_unchanged(const joined_files *files) {
    for (size_t i = 0; i < files->count; i++)
        if (files->items[i].seen)
            TRY(file_check_unchanged(files->items[i].path, &files->items[i].facts));
    return STATUS_OK;
}

static void remove_idle(joined_files *files, size_t position) {
    files->idle_count--;
    for (size_t i = position; i < files->idle_count; i++)
        files->idle[i] = files->idle[i + 1];
}

/* Call end_reading whether or not this succeeds. */
static status begin_reading(const array *whole, const joined_part *part, const array **stored) {
    H5_LOCKED;
    joined_file *file = part->file;
    const joined_array *joined = whole->compute_context;
    joined_files *files = joined->files;
    file->readers++;
    for (size_t i = 0; i < files->idle_count; i++)
        if (files->idle[i] == file)
            remove_idle(files, i);
    if (!file->arrays) {
        TRY(open_file(file, &file->scope, &file->opened));
        TRY_ALLOC(file->arrays = pool_alloc(&file->scope, files->array_count, sizeof *file->arrays));
    }
    if (!file->arrays[joined->number].type) {
        array opened = array_as_bytes(whole, NULL, NO_ADDRESS);
        opened.extent.count[joined->axis] = part->skipped + part->length;
        TRY(part->aligned ? aligned_open(&file->opened, part->aligned, &opened)
                          : array_open_path(&file->opened, joined->path, &opened));
        TRY(array_check_readable(&file->opened, &opened));
        file->arrays[joined->number] = opened;
    }
    *stored = &file->arrays[joined->number];
    return STATUS_OK;
}

static void end_reading(joined_files *files, joined_file *file) {
    H5_LOCKED;
    if (--file->readers > 0)
        return;
    if (files->idle_count == MOST_IDLE_FILES) {
        close_file(files->idle[0]);
        remove_idle(files, 0);
    }
    files->idle[files->idle_count++] = file;
}

typedef struct joined_read {
    const array *whole;
    const joined_part *part;
    chunk_space *space;
    dataset_reader read;
    void *context;
    bool by_dataset; /* the reader takes no view */
} joined_read;

static const array_view *view_of(const joined_read *how) {
    const joined_array *joined = how->whole->compute_context;
    return joined->views ? joined->views[how->part->file - joined->files->items] : NULL;
}

/* The boxes are in the part's own coordinates. */
static status read_part(const joined_read *how, const box *wanted, const box *frame, char *data) {
    const joined_array *joined = how->whole->compute_context;
    const joined_part *part = how->part;
    if (part->address != NO_ADDRESS && !joined->is_variable) {
        SCOPED_POOL(scope);
        raw_file file;
        TRY(raw_open(&scope, part->file->path, O_RDONLY, &file));
        array bytes = array_as_bytes(how->whole, &file, part->address);
        bytes.extent.count[joined->axis] = part->length;
        bytes.element_size = part->element_size;
        return how->read(how->context, &bytes, wanted, frame, data);
    }
    const array *stored = NULL;
    status outcome = begin_reading(how->whole, part, &stored);
    if (outcome == STATUS_OK)
        outcome = part->aligned && how->by_dataset
                      ? aligned_read_datasets(stored, wanted, frame, data, how->read, how->context)
                      : how->read(how->context, stored, wanted, frame, data);
    end_reading(joined->files, part->file);
    return outcome;
}

static status read_elements(void *context, const array *stored, const box *part, const box *frame,
                            char *data) {
    const joined_read *how = context;
    const joined_array *joined = how->whole->compute_context;
    if (joined->are_offsets)
        return offsets_read_shifted(stored, part, how->part->shift, how->whole, data, how->space);
    if (view_of(how))
        return view_read(view_of(how), stored, how->whole, part, frame, data, how->space);
    if (!joined->is_variable && !stored->compute)
        return array_read_into(stored, part, frame, data, how->space);
    if (!joined->is_variable)
        return view_read(&(array_view){0}, stored, stored, part, frame, data, how->space);
    /* The joined array is one from variable_leave_out, so HDF5 picks out the members that its type has. */
    array fixed = *stored;
    fixed.type = how->whole->type;
    fixed.address = NO_ADDRESS;
    fixed.direct_chunks = false;
    return view_read(&(array_view){0}, &fixed, &fixed, part, frame, data, how->space);
}

static const joined_part *find_part(const joined_array *joined, uint64_t position) {
    size_t low = 0;
    for (size_t high = joined->part_count; high - low > 1;) {
        const size_t middle = (low + high) / 2;
        *(joined->parts[middle].start <= position ? &low : &high) = middle;
    }
    return &joined->parts[low];
}

static status read_parts(joined_read *how, const box *wanted, char *data) {
    const joined_array *joined = how->whole->compute_context;
    const int axis = joined->axis;
    const uint64_t first = wanted->start[axis], end = first + wanted->count[axis];
    const uint64_t step_bytes = product(wanted->count, axis + 1, wanted->dims) * how->whole->element_size;
    const joined_part *part = find_part(joined, first);
    for (uint64_t at = first; at < end; at = part->start + part->length, part++) {
        TRY(stop_check());
        /* The frame keeps the strides of `data`, but begins where this part's elements do. */
        box frame = *wanted;
        frame.start[axis] = at - part->start + part->skipped;
        box piece = frame;
        piece.count[axis] = min_u64(end, part->start + part->length) - at;
        if (product(piece.count, 0, axis) == 1) /* it is one run there, so a view needs no buffer */
            frame = piece;
        how->part = part;
        TRY(joined_blame(part->file->path, read_part(how, &piece, &frame, data + (at - first) * step_bytes)));
    }
    return STATUS_OK;
}

static status read_joined(const array *whole, const box *wanted, char *data, chunk_space *space) {
    joined_read how = {.whole = whole, .space = space, .read = read_elements, .context = &how};
    return read_parts(&how, wanted, data);
}

status joined_read_datasets(const array *whole, const box *wanted, char *data, dataset_reader read,
                            void *context) {
    return read_parts(&(joined_read){.whole = whole, .read = read, .context = context, .by_dataset = true},
                      wanted, data);
}

status joined_begin(joined_files *files, const array *model, int axis, array *joined) {
    joined_array *context = pool_alloc(files->owner, 1, sizeof *context);
    TRY_ALLOC(context);
    *context = (joined_array){.files = files,
                              .number = files->array_count++,
                              .path = model->place.path,
                              .axis = axis,
                              .is_variable = type_is_variable(model->type)};
    *joined = *model;
    joined->extent.count[axis] = 0;
    joined->file = NULL;
    joined->address = NO_ADDRESS;
    joined->compute = read_joined;
    joined->compute_context = context;
    return STATUS_OK;
}

/* Batches follow an array's chunks, so a joined array shows those of its part that costs most to read in
 * pieces: a compressed one before a plain one, and then the one with the largest chunks. */
static status show_storage(pool *owner, array *joined, const array *part) {
    joined->source_chunk_bytes = max_u64(joined->source_chunk_bytes, part->source_chunk_bytes);
    if (part->storage == STORAGE_VIRTUAL && joined->storage != STORAGE_CHUNKED)
        joined->storage = STORAGE_VIRTUAL;
    const bool compressed = part->filters.count > 0;
    const bool costlier = compressed == (joined->filters.count > 0)
                              ? array_chunk_bytes(part) > array_chunk_bytes(joined)
                              : compressed;
    if (!costlier)
        return STATUS_OK;
    joined->storage = STORAGE_CHUNKED;
    memcpy(joined->chunk, part->chunk, sizeof joined->chunk);
    joined->direct_chunks = part->direct_chunks;
    TRY(filter_list_copy(owner, &part->filters, &joined->filters));
    return part->element_size == joined->element_size ? STATUS_OK : array_retype(owner, joined->type, joined);
}

static status append(array *joined, size_t number, const array *part, joined_part added) {
    joined_array *context = (joined_array *)joined->compute_context;
    pool *owner = context->files->owner;
    const int axis = context->axis;
    const uint64_t start = joined->extent.count[axis], length = part->extent.count[axis] - added.skipped;
    if (length == 0)
        return STATUS_OK;
    if (length > INT64_MAX - start)
        return fail(STATUS_BAD_INPUT, "%s is too long to be joined", part->place.path);
    TRY(POOL_EXTEND(owner, context->parts, context->part_count));
    added.file = &context->files->items[number];
    added.start = start;
    added.element_size = part->element_size;
    added.aligned = aligned_view_of(part);
    added.length = length;
    context->parts[context->part_count++] = added;
    joined->extent.count[axis] += length;
    if (joined->max_sides[axis] != UNLIMITED)
        joined->max_sides[axis] = joined->extent.count[axis];
    return show_storage(owner, joined, part);
}

status joined_append(array *joined, size_t number, const array *part) {
    return append(joined, number, part,
                  (joined_part){.address = aligned_view_of(part) ? aligned_address(part) : part->address});
}

status joined_append_offsets(array *joined, size_t number, const array *part, bool leading_zero,
                             uint64_t last) {
    joined_array *context = (joined_array *)joined->compute_context;
    const joined_part added = {.address = NO_ADDRESS,
                               .skipped = leading_zero && context->part_count > 0,
                               .shift = (int64_t)context->last_offset};
    if (last > INT64_MAX - context->last_offset)
        return fail(STATUS_BAD_INPUT, "the rows of %s are too long to be joined", part->place.path);
    context->are_offsets = true;
    context->last_offset += last;
    TRY(append(joined, number, part, added));
    return offsets_make_room(context->files->owner, context->last_offset, joined);
}

void joined_set_views(array *joined, const array_view *const *views) {
    joined_array *context = (joined_array *)joined->compute_context;
    context->views = views;
    context->is_variable = type_is_variable(joined->type);
}
