#include "cli/print.h"

#include "base/text.h"

char *vformat_printable(const char *format, va_list values)
{
    char *text;
    if (vasprintf(&text, format, values) < 0)
        text = nullptr;
    text_make_printable(require_allocation(text));
    return text;
}

char *format_printable(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    char *text = vformat_printable(format, values);
    va_end(values);
    return text;
}

void print_line(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    AUTO_FREE char *text = vformat_printable(format, values);
    va_end(values);
    puts(text);
}

void print_note(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    AUTO_FREE char *text = vformat_printable(format, values);
    va_end(values);
    fflush(stdout); /* preserves the line order if both streams go to one file */
    fprintf(stderr, "patchctl: %s\n", text);
}

enum exit_status print_failure(const struct error *error)
{
    print_note("%s", error->message);
    return EXIT_FAILED;
}

json_t *json_from_text(const char *text)
{
    AUTO_FREE char *sanitized = format_printable("%s", text);
    return json_string(sanitized);
}

void print_json(json_t *document)
{
    json_dumpf(document, stdout, JSON_INDENT(2));
    putchar('\n');
    json_decref(document);
}
