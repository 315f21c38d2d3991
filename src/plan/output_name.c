/* An output's name tells people and programs which reader to open it with. */
#include "plan/plan.h"

status plan_check_output_name(const sort_plan *plan, const char *output_path) {
    const char *ending = strrchr(path_name(output_path), '.');
    if (!ending)
        return STATUS_OK;
    if (plan->format_lost && name_is_one_of(ending + 1, "h5ad h5mu nwb loom"))
        return fail(STATUS_BAD_INPUT, "%s would be plain HDF5, since %s; give it a name that ends in .h5",
                    output_path, plan->format_lost);
    return STATUS_OK;
}
