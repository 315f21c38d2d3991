#include "hdf5/file_format.h"

status file_format_read(hid_t object, const char *name, file_format *format) {
    H5_LOCKED;
    H5_SCOPED file = H5Iget_file_id(object);
    H5_READ(file, name);
    H5_SCOPED creation = H5Fget_create_plist(file);
    H5_READ(creation, name);
    H5F_info2_t info;
    unsigned shared_indexes = 0;
    hbool_t persists = false;
    size_t length_size = 0;
    H5_READ(H5Fget_info2(file, &info), name);
    H5_READ(H5Pget_sizes(creation, NULL, &length_size), name);
    H5_READ(H5Pget_shared_mesg_nindexes(creation, &shared_indexes), name);
    H5_READ(H5Pget_file_space_strategy(creation, NULL, &persists, NULL), name);
    *format = (file_format){info.super.version, length_size, shared_indexes > 0, persists};
    return STATUS_OK;
}
