#include "cli/shell_quote.h"

#define SAFE_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./"

void shell_append_quoted(struct buffer *line, const char *word)
{
    const char *quote = *word && !word[strspn(word, SAFE_CHARACTERS)] ? "" : "'";
    buffer_printf(line, "%s", quote);
    for (; *word; word++)
        if (*word == '\'')
            buffer_printf(line, "'\\''");
        else
            buffer_printf(line, "%c", *word);
    buffer_printf(line, "%s", quote);
}
