/* Folders of shards. A shard's name is "RUN-N.h5", where RUN is 16 hexadecimal digits and never 0. */
#ifndef STORE_SHARDS_H
#define STORE_SHARDS_H

#include "base/pool.h"

#define EVERY_RUN 0

/* The run in a shard's name, or 0 for any other name. */
uint64_t shard_set(const char *name);
/* The paths of a run's shards in a folder. */
status shards_list(pool *owner, const char *folder, uint64_t run, text_list *paths);
status shards_create_folder(const char *folder, bool private);
status shards_move(const text_list *paths, const char *to_folder);
/* Also removes the folder, if that leaves it empty. */
status shards_remove(const char *folder, uint64_t run);

#endif
