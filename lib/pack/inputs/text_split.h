/* Splits mutable text in place, for the parsers of mapping files. */
#pragma once

#include <string.h>

/* Terminates `text` at the first `separator`. Returns the text after it, or nullptr. */
static inline char *text_split(char *text, const char *separator)
{
    char *found = strstr(text, separator);
    if (!found)
        return nullptr;
    *found = 0;
    return found + strlen(separator);
}

/* Like text_split, with the first LF, CRLF or CR as the separator. */
static inline char *text_split_line(char *text)
{
    char *end = strpbrk(text, "\r\n");
    if (!end)
        return nullptr;
    bool is_crlf = end[0] == '\r' && end[1] == '\n';
    *end = 0;
    return end + 1 + is_crlf;
}
