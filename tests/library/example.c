/* Sorts two rows of scores, highest first, and carries a letter along with each score. */
#include <stdio.h>
#include <stdlib.h>

#include <rowsort.h>

int main(void) {
    float scores[2][4] = {{0.5f, 2.0f, -1.0f, 2.0f}, {3.0f, 1.0f, 4.0f, 1.5f}};
    char letters[2][4] = {{'a', 'b', 'c', 'd'}, {'e', 'f', 'g', 'h'}};
    int32_t indices[2][4];

    const rowsort_key key = {.struct_size = sizeof key,
                             .input = scores,
                             .output = scores,
                             .type = ROWSORT_FLOAT32,
                             .descending = 1};
    const rowsort_field field = {
        .struct_size = sizeof field, .input = letters, .output = letters, .element_size = 1};
    rowsort_job job = {.struct_size = sizeof job,
                       .device = ROWSORT_CPU,
                       .row_count = 2,
                       .row_length = 4,
                       .keys = &key,
                       .key_count = 1,
                       .fields = &field,
                       .field_count = 1,
                       .indices = indices,
                       .index_type = ROWSORT_INT32};

    rowsort_status status = rowsort_workspace_size(&job, &job.workspace_size);
    if (status == ROWSORT_OK) {
        job.workspace = job.workspace_size != 0 ? malloc(job.workspace_size) : NULL;
        status = rowsort_sort(&job);
        free(job.workspace);
    }
    if (status != ROWSORT_OK) {
        fprintf(stderr, "rowsort: %s\n", rowsort_last_error());
        return EXIT_FAILURE;
    }

    for (int row = 0; row < 2; row++)
        for (int i = 0; i < 4; i++)
            printf("%c[%d]=%g%c", letters[row][i], indices[row][i], scores[row][i], i < 3 ? ' ' : '\n');
    return EXIT_SUCCESS;
}
