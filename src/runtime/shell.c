#include "runtime/shell.h"

#include <stdio.h>
#include <string.h>

#include "base/printable.h"

const char *shell_word(pool *owner, const char *word) {
    static const char safe[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./=:,@%";
    if (*word && !word[strspn(word, safe)])
        return word;
    const size_t capacity = PRINTABLE_GROWTH * (strlen(word) + 1);
    char *quoted = pool_alloc(owner, capacity, 1), *out = quoted;
    if (!quoted)
        return NULL;
    /* Control characters will be printed as \x1b, which a shell reads back between $' and '. */
    printable_copy(quoted, capacity, word);
    const bool has_controls = strcmp(quoted, word) != 0;
    memset(quoted, 0, capacity);
    for (out = stpcpy(out, has_controls ? "$'" : "'"); *word; word++) {
        if (has_controls && (*word == '\'' || *word == '\\'))
            *out++ = '\\';
        out = *word == '\'' && !has_controls ? stpcpy(out, "'\\''") : (char *)mempcpy(out, word, 1);
    }
    *out = '\'';
    return quoted;
}
