#include "hdf5/identity.h"

#include <fcntl.h>
#include <xxhash.h>

/* Stamps and plans store the digests, so these numbers are part of their formats. */
enum { BLOCK_SIZE = 4096, BLOCKS_OF_INPUT = 32, BLOCKS_OF_SOURCE = 4 };

/* The first block starts the file and the last ends it. A file that the blocks would cover is read whole. */
static status sample_file(const raw_file *file, uint64_t size, uint64_t blocks, uint64_t *digest) {
    SCOPED_BUFFER(sample);
    const size_t length = min_u64(size, blocks * BLOCK_SIZE);
    TRY(buffer_reserve(&sample, length));
    if (length == size)
        TRY(raw_read(file, 0, sample.data, length));
    for (uint64_t b = 0; length < size && b < blocks; b++) {
        const uint64_t offset = b == blocks - 1 ? size - BLOCK_SIZE : (size - BLOCK_SIZE) / (blocks - 1) * b;
        TRY(raw_read(file, offset, sample.data + b * BLOCK_SIZE, BLOCK_SIZE));
    }
    *digest = XXH3_64bits_withSeed(sample.data, length, *digest);
    return STATUS_OK;
}

static status digest_source(const char *path, input_digests *digests) {
    SCOPED_POOL(scope);
    struct stat facts;
    raw_file file;
    TRY(path_stat(path, &facts));
    const int64_t marks[] = {facts.st_size, facts.st_mtim.tv_sec, facts.st_mtim.tv_nsec};
    digests->sources += XXH3_64bits(marks, sizeof marks);
    if (!S_ISREG(facts.st_mode))
        return STATUS_OK;
    if (raw_open(&scope, path, O_RDONLY, &file) != STATUS_OK)
        return status_of_errno();
    return sample_file(&file, (uint64_t)facts.st_size, BLOCKS_OF_SOURCE, &digests->sample);
}

status input_digest(const input *file, input_digests *digests) {
    *digests = (input_digests){0};
    TRY(sample_file(&file->bytes, (uint64_t)file->facts.st_size, BLOCKS_OF_INPUT, &digests->sample));
    for (size_t i = 0; i < file->behind.count; i++)
        TRY(digest_source(file->behind.items[i], digests));
    return STATUS_OK;
}

static status fail_as_changed(const char *path) {
    return fail(STATUS_BAD_INPUT, "%s changed while it was being sorted; run again once nothing writes it",
                path);
}

status file_check_unchanged(const char *path, const struct stat *then) {
    struct stat now;
    TRY(path_stat(path, &now));
    const bool same = now.st_ino == then->st_ino && now.st_size == then->st_size &&
                      now.st_mtim.tv_sec == then->st_mtim.tv_sec &&
                      now.st_mtim.tv_nsec == then->st_mtim.tv_nsec;
    return same ? STATUS_OK : fail_as_changed(path);
}

status input_check_unchanged(const input *file, const input_digests *earlier) {
    input_digests digests;
    TRY(file_check_unchanged(file->path, &file->facts));
    TRY(input_digest(file, &digests));
    const bool same = digests.sources == earlier->sources && digests.sample == earlier->sample;
    return same ? STATUS_OK : fail_as_changed(file->path);
}

status input_uses(const input *file, const char *path, bool *uses) {
    TRY(paths_are_one_file(file->path, path, uses));
    for (size_t i = 0; !*uses && i < file->behind.count; i++)
        TRY(paths_are_one_file(file->behind.items[i], path, uses));
    return STATUS_OK;
}
