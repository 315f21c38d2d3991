/* Words for the commands that messages suggest. */
#ifndef RUNTIME_SHELL_H
#define RUNTIME_SHELL_H

#include "base/pool.h"

/* The word itself, or a quoted copy if a shell needs that. NULL if memory runs out. */
const char *shell_word(pool *owner, const char *word);

#endif
