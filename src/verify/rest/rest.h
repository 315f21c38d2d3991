/* What rest.c and attributes.c share. */
#ifndef VERIFY_REST_H
#define VERIFY_REST_H

#include "verify/rest/compare.h"

typedef struct file_pair {
    const verification *check;
    const input *original, *sorted;
    bool has_rest; /* false under --only */
    bool is_part;  /* of the outputs of --concat */
    counterpart_list objects;
    /* Of this one file: the check's own plan, and then the recorded ones. A part without the key has none. */
    sort_plan *plans;
    size_t plan_count;
} file_pair;

/* One of the input's objects, and the target that replaces it. It has no plan if it stays as it is. */
typedef struct changed_object {
    const sort_plan *plan;
    size_t target;
    bool was_external;
    bool is_copy; /* that --only keeps */
} changed_object;

/* The check's own plan, and then the recorded ones. */
static inline size_t plan_count(const verification *check) {
    return 1 + check->recorded_count;
}

static inline const sort_plan *plan_at(const verification *check, size_t p) {
    return p == 0 ? check->plan : &check->recorded[p - 1];
}

status compare_attributes(const file_pair *files, hid_t original, hid_t sorted, const char *path,
                          const changed_object *change);
/* Checks the attributes that the check's own plan changes on purpose. */
status check_edits(const file_pair *files);
/* Checks that each axis has these scales. */
status check_axes(const input *sorted, const char *path, const target_axis *axes);

#endif
