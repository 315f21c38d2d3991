/* What netcdf.c and netcdf_values.c share. */
#ifndef FORMATS_NETCDF_H
#define FORMATS_NETCDF_H

#include "formats/format.h"

bool netcdf_wrote(const node *variable);
status netcdf_read_values(value_query *query);
/* Whether a `coordinates` attribute in its group names it. */
bool netcdf_is_auxiliary(node *variable);

#endif
