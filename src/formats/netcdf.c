/* netCDF-4 and the CF conventions. */
#include "formats/netcdf.h"

bool netcdf_wrote(const node *variable) {
    const node *root = node_root(variable);
    return node_find_attribute(root, "_NCProperties") || node_find_attribute(root, "_nc3_strict") ||
           node_find_attribute(variable, "_Netcdf4Dimid") ||
           node_find_attribute(variable, "_Netcdf4Coordinates");
}

const format_rules netcdf_format = {.read_values = netcdf_read_values};
