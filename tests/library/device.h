/* Memory on the device under test, mirrored on the host, so that one test serves the CPU and the GPU. */
#ifndef ROWSORT_TESTS_DEVICE_H
#define ROWSORT_TESTS_DEVICE_H

#include <stdbool.h>

#include <rowsort.h>

/* One thread's view of the device. */
typedef struct test_device {
    rowsort_device kind;
    void *stream;
} test_device;

/* A buffer between guard bytes. A test writes its contents at `host`, uploads them, changes them into
 * what it expects, and then asks whether the device agrees. */
typedef struct mirror {
    unsigned char *host;
    unsigned char *device;
    size_t size;
    size_t guard_before;
    size_t guard_after;
} mirror;

/* These end the program when the device or memory fails, since no later result could be trusted. */
void *allocate(size_t count, size_t size);
test_device device_open(rowsort_device kind);
void device_close(const test_device *device);

/* Whether all queued work ended well; if not, the GPU is lost to this process. */
bool device_wait(const test_device *device);

/* Starts out full of guard bytes. The guard before it sets its alignment. */
mirror mirror_create(const test_device *device, size_t size, size_t guard_before, size_t guard_after);
void mirror_upload(const test_device *device, const mirror *buffer);
void mirror_download(const test_device *device, const mirror *buffer);

/* Compares the guards too, so the first differing byte may be negative or past the end. */
bool mirror_differs(const test_device *device, const mirror *buffer, ptrdiff_t *first_byte);

/* Accepts a zeroed mirror. */
void mirror_destroy(const test_device *device, const mirror *buffer);

#endif
