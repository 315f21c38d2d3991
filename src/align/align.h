/* Gives the files of a collection one structure, so that they can be joined: the same columns, the same
 * labels along the other axes, and under --stack the new axis.
 *
 * A survey reads each file's structure and labels once. From then on a file is opened as if it had been saved
 * with that structure. Its metadata is edited in memory (hdf5/edited.h), and its data is read through views
 * (hdf5/aligned.h).
 *
 * Example: a.h5ad has the genes A B and the column obs/age, and b.h5ad has the genes C A. Under --join outer
 * both open with the genes A B C, and b.h5ad has an obs/age of gaps. */
#ifndef ALIGN_ALIGN_H
#define ALIGN_ALIGN_H

#include "formats/node.h"
#include "hdf5/joined.h"
#include "plan/spec.h"

typedef struct alignment alignment;

/* Passes over the files that lack this group. What cannot be aligned is left for the comparison to refuse. */
status alignment_survey(const sort_spec *spec, pool *owner, const text_list *paths, joined_files *files,
                        const char *key_group, alignment **made);
/* Makes one of the files, which is open, show that structure. It gets substitutes for the datasets that read
 * through views. If an output starts from it, those that are labels or describe them are real datasets
 * instead. The alignment may be NULL. */
status alignment_apply(alignment *all, size_t number, bool for_output, input *file);

/* Whether the dataset, or its column, has one value for each label, on which all the files agree. */
bool alignment_has_merged(const alignment *all, node *dataset);
/* The values of --join that would settle a column that some files lack, in words; NULL if none would. */
const char *alignment_joins(const alignment *all, node *dataset);
/* Adds to a refusal's message why two files were not aligned, if that may be its cause. */
void alignment_explain(const alignment *all, size_t first, size_t second);
/* Begins that message with the --axis that the user seems to mean, if there is one. */
void alignment_suggest_axis(const alignment *all);
/* Refuses to replace the files if they would lose labels or columns. Each must have been opened once. */
status alignment_check_in_place(const alignment *all);
/* What the file has lost because it could not follow the labels, or is not in all the files. */
text_list alignment_omitted(const alignment *all, size_t number);

#endif
