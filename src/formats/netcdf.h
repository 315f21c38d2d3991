/* What netcdf.c and netcdf_values.c share. */
#ifndef FORMATS_NETCDF_H
#define FORMATS_NETCDF_H

#include "formats/format.h"

bool netcdf_wrote(const node *variable);
status netcdf_read_values(value_query *query);
/* Whether a `coordinates` attribute in its group names it. */
bool netcdf_is_auxiliary(node *variable);
/* Whether it stands for a dimension that has no coordinate. */
bool netcdf_is_bare_dimension(const node *item);
/* Whether it holds strings as characters along its last axis. As in xarray, that dimension must serve nothing
 * else. */
bool netcdf_has_string_axis(node *variable);

#endif
