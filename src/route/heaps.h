/* Has all ranks write the variable-length targets that the root rank has left empty. It is the last part of
 * laying out an output, so a stop starts it over.
 *
 * While HDF5 has the file closed, each thread takes a stretch of a target. It writes the strings as
 * collections of the global heap, in space that it leases past the file's end, and then the elements that
 * point to them. At the end the root rank tells HDF5 where those lie, as on the chunked route. */
#ifndef ROUTE_HEAPS_H
#define ROUTE_HEAPS_H

#include "route/route.h"
#include "target/variable.h"

/* Collective. The list is the root rank's, but every rank has its count. Moves the root rank's layout_size to
 * the new end, and gives all ranks the bytes that the threads wrote. */
status heaps_write(output_build *build, int threads, const left_targets *left, byte_range *written);

#endif
