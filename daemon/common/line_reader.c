#include "common/line_reader.h"

#include <errno.h>

#include "base/file.h"
#include "base/text.h"

#define SPACES " \t"

constexpr int MAX_TEXT_SIZE = 16 << 20;

bool line_reader_open(struct line_reader *reader, const char *path, struct error *error)
{
    *reader = (struct line_reader){};
    if (!file_read(path, MAX_TEXT_SIZE, &reader->text, error))
        return false;
    if (memchr(reader->text.data, 0, reader->text.size))
        return FAIL(error, ERROR_MALFORMED, "%s is not plain text: save it as UTF-8, not UTF-16",
                    path);
    reader->rest = (char *)text_without_bom(buffer_span(&reader->text)).data;
    return true;
}

bool line_reader_next_line(struct line_reader *reader)
{
    while (*reader->rest) {
        reader->line = reader->rest;
        reader->rest += strcspn(reader->rest, "\r\n");
        reader->rest += text_starts_with(reader->rest, "\r\n") ? 2 : *reader->rest != 0;
        reader->number++;
        reader->line[strcspn(reader->line, "#\r\n")] = 0;
        if (reader->line[strspn(reader->line, SPACES)])
            return true;
    }
    return false;
}

char *line_reader_next_word(struct line_reader *reader)
{
    char *word;
    do
        word = strsep(&reader->line, SPACES);
    while (word && !*word);
    return word;
}

void line_reader_close(struct line_reader *reader)
{
    buffer_free(&reader->text);
}

bool line_reader_find_word(const char *path, const char *word, struct error *error)
{
    struct line_reader reader;
    bool found = false;
    bool is_open = line_reader_open(&reader, path, error);
    while (is_open && !found && line_reader_next_line(&reader))
        found = text_equal(line_reader_next_word(&reader), word);
    line_reader_close(&reader);
    return is_open && (found || FAIL(error, ERROR_NOT_FOUND, "%s does not list %s", path, word));
}

bool is_transient_read_error(const struct error *error)
{
    return error->code == ERROR_SYSTEM && error->os_error != ENOENT && error->os_error != ENOTDIR &&
           error->os_error != EACCES;
}
