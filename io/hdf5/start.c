#include <stdlib.h>

#include "hdf5/codec_filters.h"
#include "hdf5/datatype.h"

status h5_start(void) {
    /* HDF5's exit handler crashes on a file whose close failed, as on a full disk. */
    H5dont_atexit();
    /* Cluster file systems often have no locks. Only the variable also reaches the files behind a file. */
    setenv("HDF5_USE_FILE_LOCKING", "FALSE", 1);
    H5_LOCKED;
    H5_TRY(H5_WRITING, H5open(), "start", "HDF5");
    H5_TRY(H5_WRITING, codec_filters_register(), "register", "the compression filters");
    return types_start();
}
