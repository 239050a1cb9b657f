#include "cli/device/serials.h"

#include "base/file.h"
#include "base/text.h"
#include "cli/memory.h"
#include "format/bundle/key.h"

constexpr size_t MAX_LIST_SIZE = 1 << 20;
constexpr int MAX_DEVICES = 1000;

#define BLANKS " \t"

static char *trim_blanks(char *text)
{
    text += strspn(text, BLANKS);
    for (size_t length = strlen(text); length && strchr(BLANKS, text[length - 1]);)
        text[--length] = 0;
    return text;
}

static void strip_comment(char *line)
{
    for (char *mark = line; (mark = strchr(mark, '#')); mark++)
        if (mark == line || strchr(BLANKS, mark[-1])) {
            *mark = 0;
            return;
        }
}

/* Returns the length of the adb state that `text` starts with, or 0. Only the attributes of
 * `adb devices -l` may follow it: anything else may be a second serial, which must not be dropped.
 */
static size_t get_state_length(const char *text)
{
    static const char *const states[] = {
        "authorizing", "bootloader", "connecting", "detached", "device",       "host",
        "offline",     "recovery",   "rescue",     "sideload", "unauthorized", "unknown",
    };
    static const char *const attributes[] = {"usb:", "product:", "model:", "transport_id:"};
    if (text_starts_with(text, NO_PERMISSIONS))
        return strlen(text);
    size_t length = strcspn(text, BLANKS);
    bool has_valid_suffix = !text[length];
    for (size_t i = 0; i < COUNT_OF(attributes); i++)
        has_valid_suffix |= strstr(text + length, attributes[i]) != nullptr;
    for (size_t i = 0; has_valid_suffix && i < COUNT_OF(states); i++)
        if (strlen(states[i]) == length && text_starts_with(text, states[i]))
            return length;
    return 0;
}

/* Terminates the serial in `line`, and returns the text after it. A serial may contain spaces, so
 * it ends at a tab or before a state. */
static char *split_state(char *line)
{
    for (char *blank = line; (blank = strpbrk(blank, BLANKS));) {
        char *word = blank + strspn(blank, BLANKS);
        size_t state_length = get_state_length(word);
        if (state_length)
            word[state_length] = 0;
        if (state_length || memchr(blank, '\t', (size_t)(word - blank))) {
            *blank = 0;
            return word;
        }
        blank = word;
    }
    return line + strlen(line);
}

static bool parse_line(char *line, serial_list *serials, struct error *error)
{
    strip_comment(line);
    char *name = trim_blanks(line);
    const char *state = split_state(name);
    if (!*name || text_equal(name, "List of devices attached") ||
        text_starts_with(name, "* daemon "))
        return true;
    struct serial *existing = serials_find(serials, name);
    if (existing) {
        existing->is_duplicate = true;
        return true;
    }
    if (serials->count == MAX_DEVICES)
        return FAIL(error, ERROR_LIMIT, "more than %d devices are listed", MAX_DEVICES);
    xarray_push(serials, (struct serial){xstrdup(name), xstrdup(state), false});
    return true;
}

bool serials_parse(char *text, serial_list *serials, struct error *error)
{
    for (char *line; (line = strsep(&text, "\r\n"));)
        if (!parse_line(line, serials, error))
            return false;
    return true;
}

static bool parse_file(struct span contents, serial_list *serials, struct error *error)
{
    if (memchr(contents.data, 0, contents.size))
        return FAIL(error, ERROR_MALFORMED, "not plain text (UTF-16?): save it as UTF-8");
    key_normalize_text((char *)contents.data);
    if (!serials_parse((char *)contents.data, serials, error))
        return false;
    FOR_EACH (serial, serials)
        if (*serial->state && !get_state_length(serial->state))
            return FAIL(error, ERROR_MALFORMED,
                        "'%s' follows %s: put one serial on each line, and # before a comment",
                        serial->state, serial->name);
    return serials->count || FAIL(error, ERROR_MALFORMED, "no device is listed");
}

bool serials_read(const char *path, serial_list *serials, struct error *error)
{
    CLEANUP(buffer_free) struct buffer contents = {};
    return file_read(path, MAX_LIST_SIZE, &contents, error) &&
           (parse_file(buffer_span(&contents), serials, error) || FAIL_IN(error, "%s", path));
}

struct serial *serials_find(const serial_list *serials, const char *name)
{
    FOR_EACH (serial, serials)
        if (text_equal(serial->name, name))
            return serial;
    return nullptr;
}

void serials_free(serial_list *serials)
{
    FOR_EACH (serial, serials) {
        free(serial->name);
        free(serial->state);
    }
    array_free(serials);
}
