#include "base/text.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool is_printable(uint32_t code_point)
{
    bool control = code_point < 0x20 || (code_point >= 0x7F && code_point < 0xA0);
    bool layout = (code_point >= 0x2028 && code_point <= 0x202E) ||
                  (code_point >= 0x2066 && code_point <= 0x2069);
    bool surrogate = code_point >= 0xD800 && code_point <= 0xDFFF;
    return !control && !layout && !surrogate && code_point <= 0x10FFFF;
}

/* Returns the byte length of the printable character at `text`, or 0. mbrtowc is unusable: it
 * depends on a locale, which a library must not set and a static program may lack. */
static size_t get_printable_length(const unsigned char *text)
{
    static const uint32_t min_code_point[] = {0, 0, 0x80, 0x800, 0x10000};
    if (text[0] < 0x80)
        return is_printable(text[0]);
    if (text[0] < 0xC0 || text[0] >= 0xF8)
        return 0;
    size_t length = 2 + (size_t)(text[0] >= 0xE0) + (size_t)(text[0] >= 0xF0);
    uint32_t code_point = text[0] & (0x7FU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xC0) != 0x80)
            return 0;
        code_point = code_point << 6 | (text[i] & 0x3F);
    }
    return code_point >= min_code_point[length] && is_printable(code_point) ? length : 0;
}

void text_make_printable(char *text)
{
    while (*text) {
        size_t length = get_printable_length((const unsigned char *)text);
        if (length)
            text += length;
        else
            *text++ = '?';
    }
}

bool text_format(char *text, size_t capacity, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(text, capacity, format, arguments);
    va_end(arguments);
    return length >= 0 && (size_t)length < capacity;
}

bool text_append(char *text, size_t capacity, const char *format, ...)
{
    size_t used = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(text + used, capacity - used, format, arguments);
    va_end(arguments);
    return length >= 0 && (size_t)length < capacity - used;
}

bool text_equal(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text);
    size_t suffix_length = strlen(suffix);
    return length >= suffix_length && text_equal(text + length - suffix_length, suffix);
}

bool text_to_number(const char *text, uint64_t max, uint64_t *number)
{
    if (*text < '0' || *text > '9')
        return false;
    char *end;
    errno = 0;
    *number = strtoull(text, &end, 10);
    return !errno && !*end && *number <= max;
}

struct span text_without_bom(struct span contents)
{
    if (!span_starts_with(contents, SPAN_OF("\xEF\xBB\xBF")))
        return contents;
    return (struct span){contents.data + 3, contents.size - 3};
}
