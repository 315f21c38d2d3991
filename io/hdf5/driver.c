#include "hdf5/driver.h"

#include <stdlib.h>

#if H5_VERSION_GE(1, 13, 2)
#include <H5FDdevelop.h>
#endif

typedef struct open_file {
    H5FD_t base;
    file_driver *driver;
    haddr_t end; /* of the space that HDF5 has taken */
} open_file;

/* In the words of HDF5's own driver, which h5_last_error reads. */
static herr_t report(status outcome) {
    if (outcome == STATUS_OK)
        return 0;
    const int cause = outcome == STATUS_DAMAGED || !errno ? EIO : errno;
    H5Epush2(H5E_DEFAULT, __FILE__, __func__, __LINE__, H5E_ERR_CLS, H5E_IO, H5E_WRITEERROR,
             "errno = %d, error message = '%s'", cause, strerror(cause));
    errno = cause;
    return -1;
}

/* The list that HDF5 derives for a linked file has no driver of ours in it. */
static H5FD_t *open_own(const char *name, unsigned flags, hid_t access, haddr_t largest) {
    (void)name, (void)flags, (void)largest;
    file_driver *const *driver = (file_driver *const *)H5Pget_driver_info(access);
    open_file *file = driver ? calloc(1, sizeof *file) : NULL;
    if (!file)
        return NULL;
    file->driver = *driver;
    return &file->base;
}

static herr_t close_own(H5FD_t *file) {
    free(file);
    return 0;
}

/* HDF5 would put a small chunk into a block that it has set aside, and not ask for its address. */
static herr_t query(const H5FD_t *base, unsigned long *features) {
    const bool aggregates = !base || !((const open_file *)base)->driver->floor;
    *features = H5FD_FEAT_ACCUMULATE_METADATA |
                (aggregates ? H5FD_FEAT_AGGREGATE_METADATA | H5FD_FEAT_AGGREGATE_SMALLDATA : 0);
    return 0;
}

static haddr_t get_end(const H5FD_t *base, H5FD_mem_t type) {
    (void)type;
    return ((const open_file *)base)->end;
}

static herr_t set_end(H5FD_t *base, H5FD_mem_t type, haddr_t end) {
    (void)type;
    open_file *file = (open_file *)base;
    file->end = max_u64(end, file->driver->floor);
    return 0;
}

static haddr_t get_size(const H5FD_t *base, H5FD_mem_t type) {
    (void)type;
    return ((const open_file *)base)->driver->size;
}

static haddr_t allocate(H5FD_t *base, H5FD_mem_t type, hid_t transfer, hsize_t size) {
    (void)transfer;
    open_file *file = (open_file *)base;
    if (type == H5FD_MEM_DRAW && file->driver->next_data)
        return file->driver->next_data;
    file->end += size;
    return file->end - size;
}

static herr_t read_own(H5FD_t *base, H5FD_mem_t type, hid_t transfer, haddr_t offset, size_t size,
                       void *data) {
    (void)transfer;
    file_driver *driver = ((open_file *)base)->driver;
    const size_t stored = min_u64(size, driver->size - min_u64(driver->size, offset));
    memset((char *)data + stored, 0, size - stored);
    return report(stored ? driver->read(driver, type == H5FD_MEM_DRAW, offset, data, stored) : STATUS_OK);
}

static herr_t write_own(H5FD_t *base, H5FD_mem_t type, hid_t transfer, haddr_t offset, size_t size,
                        const void *data) {
    (void)transfer;
    file_driver *driver = ((open_file *)base)->driver;
    const status outcome = driver->write(driver, type == H5FD_MEM_DRAW, offset, data, size);
    driver->size = max_u64(driver->size, offset + size);
    return report(outcome);
}

static herr_t fit_size(H5FD_t *base, hid_t transfer, hbool_t closing) {
    (void)transfer, (void)closing;
    open_file *file = (open_file *)base;
    const status outcome = file->driver->resize(file->driver, file->end);
    file->driver->size = file->end;
    return report(outcome);
}

hid_t driver_access(file_driver *driver) {
    enum { FIRST_PRIVATE_NUMBER = 256 };
    static const H5FD_class_t class = {
#if H5_VERSION_GE(1, 13, 2)
        .version = H5FD_CLASS_VERSION,
        .value = FIRST_PRIVATE_NUMBER,
#endif
        .name = "rowsort",
        .maxaddr = INT64_MAX,
        .fc_degree = H5F_CLOSE_WEAK,
        .fapl_size = sizeof(file_driver *),
        .open = open_own,
        .close = close_own,
        .query = query,
        .alloc = allocate,
        .get_eoa = get_end,
        .set_eoa = set_end,
        .get_eof = get_size,
        .read = read_own,
        .write = write_own,
        .truncate = fit_size,
        .fl_map = H5FD_FLMAP_DICHOTOMY
    };
    static hid_t registered;
    registered = registered > 0 ? registered : H5FDregister(&class);
    const hid_t access = h5_output_access();
    if (H5Pset_driver(access, registered, (const void *)&driver) >= 0)
        return access;
    h5_release(access);
    return H5I_INVALID_HID;
}
