/* A streak is a series of groups, each of which has the places of the one before it plus 1, as the days of
 * the year do. Their windows are then made of the same columns: column c has the first group's places plus
 * c - window / 2, and group g has the columns g to g + window - 1. */
#ifndef ROWSORT_CPU_STREAK_H
#define ROWSORT_CPU_STREAK_H

#include "batch.h"

typedef struct group_streak {
    const sort_task *task;
    size_t row, first_group, count;
    void *workspace;
} group_streak;

/* These change the speed and never the result. */
enum {
    /* Sliding costs more for each quantile, and copying for each element. */
    MOST_SLID_QUANTILES = 7,
    ELEMENTS_PER_SLID_QUANTILE = 48,
    /* A streak's start costs about as much as this many of its groups, and one more for each 16 columns. */
    SHORTEST_STREAK = 4,
    /* The words in a streak's columns, unless that is less than four windows. */
    STREAK_CAPACITY = 16384,
    LONGEST_SLID_GROUP = 4096,
    /* Beside its words, each column has two that mark its ends, and this many of bookkeeping. */
    WORDS_PER_COLUMN = 8,
};

static inline size_t group_length(const rowsort_job *job, size_t group) {
    return (size_t)(job->group_offsets[group + 1] - job->group_offsets[group]);
}

static inline bool is_worth_sliding(const rowsort_job *job, size_t length) {
    return job->window > 1 && job->quantile_count <= MOST_SLID_QUANTILES &&
           length * job->window >= ELEMENTS_PER_SLID_QUANTILE * job->quantile_count &&
           job->window <= job->row_length && length <= LONGEST_SLID_GROUP;
}

/* The words that the columns may take. As many again hold them before they are turned. */
static inline size_t streak_capacity(const rowsort_job *job) {
    return larger(STREAK_CAPACITY,
                  4 * job->window * (smaller(job->longest_group, LONGEST_SLID_GROUP) + WORDS_PER_COLUMN));
}

static inline size_t streak_workspace(const sort_task *task) {
    const rowsort_job *job = &task->job;
    const size_t word_size = larger(task->keys[0].width, sizeof(int32_t));
    return is_worth_sliding(job, smaller(job->longest_group, LONGEST_SLID_GROUP))
               ? 2 * streak_capacity(job) * word_size
               : 0;
}

/* How many groups from this one on, up to `limit`, make a streak. It is 0 if they are better copied. */
static inline size_t streak_length(const sort_task *task, size_t group, size_t limit) {
    const rowsort_job *job = &task->job;
    const size_t length = group_length(job, group);
    if (!is_worth_sliding(job, length))
        return 0;
    const size_t most_columns = streak_capacity(job) / (length + WORDS_PER_COLUMN);
    limit = smaller(smaller(limit, job->group_count - group), most_columns - job->window + 1);
    const int64_t *places = job->group_places + job->group_offsets[group];
    size_t count = 1;
    for (; count < limit && group_length(job, group + count) == length; count++, places += length) {
        int64_t differences = 0;
        for (size_t i = 0; i < length; i++)
            differences |= (places[length + i] - places[i]) ^ 1;
        if (differences != 0)
            break;
    }
    return count >= SHORTEST_STREAK + job->window / 16 ? count : 0;
}

#endif
