/* Splits text files into lines and words: packages.list, build.prop and patchd's configuration. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "common/definitions.h"

struct line_reader {
    struct buffer text; /* owns the words */
    char *rest;
    char *line;
    unsigned number;
};

/* line_reader_close is valid after a failure too. */
[[nodiscard]] bool line_reader_open(struct line_reader *reader, const char *path,
                                    struct error *error);
/* Moves to the next line that has a word outside a # comment. */
bool line_reader_next_line(struct line_reader *reader);
/* The line's next word, or nullptr. */
char *line_reader_next_word(struct line_reader *reader);
void line_reader_close(struct line_reader *reader);

/* Fails unless the file can be read and has a line that starts with `word`. */
[[nodiscard]] bool line_reader_find_word(const char *path, const char *word, struct error *error);

/* Whether `error` is independent of the path's contents, as EMFILE and EIO are. */
[[nodiscard]] bool is_transient_read_error(const struct error *error);
