/* Registers our codecs as HDF5 filters, so that HDF5 itself can read and write them without a plugin. */
#ifndef HDF5_CODEC_FILTERS_H
#define HDF5_CODEC_FILTERS_H

#include <hdf5.h>

/* Returns a negative value on failure, as HDF5's own functions do. */
herr_t codec_filters_register(void);

#endif
