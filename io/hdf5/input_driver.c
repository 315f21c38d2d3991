#include "hdf5/input_driver.h"

#include "base/traffic.h"

#if H5_VERSION_GE(1, 13, 2)
#include <H5FDdevelop.h>
#endif

/* HDF5's lock guards both. */
static H5FD_class_t plain;
static stored_chunk *wanted;

static herr_t read_or_note(H5FD_t *file, H5FD_mem_t type, hid_t transfer, haddr_t offset, size_t size,
                           void *data) {
    void *descriptor;
    if (wanted && type == H5FD_MEM_DRAW && plain.get_handle(file, H5P_DEFAULT, &descriptor) >= 0) {
        *wanted = (stored_chunk){{.path = "the input", .descriptor = *(int *)descriptor}, offset, true};
        return 0;
    }
    traffic_add(TRAFFIC_READ, size);
    return plain.read(file, type, transfer, offset, size, data);
}

/* Only an open file shows its driver's functions. */
static hid_t register_driver(void) {
    enum { PRIVATE_NUMBER = 257 };
    H5_SCOPED access = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_fapl_sec2(access);
    H5FD_t *sample = H5FDopen("/dev/null", H5F_ACC_RDONLY, access, HADDR_UNDEF);
    if (!sample)
        return H5I_INVALID_HID;
    H5FD_class_t class = plain = *sample->cls;
    H5FDclose(sample);
#if H5_VERSION_GE(1, 13, 2)
    class.value = PRIVATE_NUMBER;
#endif
    class.name = "rowsort-input";
    class.terminate = NULL;
    class.read = read_or_note;
    return H5FDregister(&class);
}

hid_t input_driver_access(void) {
    static hid_t registered;
    registered = registered > 0 ? registered : register_driver();
    const hid_t access = registered > 0 ? h5_file_access() : H5I_INVALID_HID;
    if (access < 0 || H5Pset_driver(access, registered, NULL) >= 0)
        return access;
    h5_release(access);
    return H5I_INVALID_HID;
}

herr_t input_driver_find_chunk(hid_t dataset, const hsize_t *corner, uint32_t *skipped, void *data,
                               stored_chunk *place) {
    *place = (stored_chunk){0};
    wanted = place;
    const herr_t outcome = H5Dread_chunk(dataset, H5P_DEFAULT, corner, skipped, data);
    wanted = NULL;
    return outcome;
}
