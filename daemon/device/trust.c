#include "device/trust.h"

#include <errno.h>
#include <fnmatch.h>
#include <search.h>

#include "base/text.h"

#define PATTERN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.*"

static int compare_key_ids(const void *a, const void *b)
{
    return memcmp(((const struct public_key *)a)->id, ((const struct public_key *)b)->id,
                  KEY_ID_SIZE);
}

static bool index_key(struct trust *trust, const struct public_key *key, struct error *error)
{
    struct public_key *copy = malloc(sizeof *copy);
    if (!copy)
        return FAIL_MEMORY(error);
    *copy = *key;
    if (tsearch(copy, &trust->keys_by_id, compare_key_ids))
        return true;
    free(copy);
    return FAIL_MEMORY(error);
}

static bool read_patterns(struct trust *trust, struct grant *grant, struct error *error)
{
    size_t initial_count = trust->grants.count;
    for (char *word; (word = line_reader_next_word(&trust->file));) {
        for (char *pattern; (pattern = strsep(&word, ","));) {
            if (pattern[strspn(pattern, PATTERN_CHARACTERS)]) {
                trust->grants.count = initial_count;
                return FAIL(error, ERROR_MALFORMED,
                            "'%s' is not a package pattern, such as com.example.*", pattern);
            }
            grant->pattern = pattern;
            if (*pattern)
                array_push(&trust->grants, *grant);
        }
    }
    if (!array_check(&trust->grants, error))
        return false;
    return trust->grants.count > initial_count ||
           FAIL(error, ERROR_MALFORMED,
                "the key has no package patterns after it, such as com.example.*");
}

static bool read_line(struct trust *trust, struct error *error)
{
    const char *first = line_reader_next_word(&trust->file);
    /* The first line of a pasted .pub file. */
    if (text_equal(first, "untrusted"))
        return true;
    struct grant grant;
    if (!public_key_parse(first, &grant.key, error))
        return false;
    const struct public_key *same_id = trust_find_key(trust, grant.key.id);
    if (same_id && memcmp(same_id, &grant.key, sizeof grant.key) != 0)
        return FAIL(error, ERROR_MALFORMED, "an earlier line has another key with the same id");
    return read_patterns(trust, &grant, error) && (same_id || index_key(trust, &grant.key, error));
}

/* Sets trust->error to the first invalid line's error, or to a system error. */
static void read_file(struct trust *trust, const char *path)
{
    if (!line_reader_open(&trust->file, path, &trust->error))
        return;
    key_normalize_text(trust->file.rest);
    while (line_reader_next_line(&trust->file)) {
        struct error error;
        if (!read_line(trust, &error) && (!trust->error.code || error.code == ERROR_SYSTEM)) {
            trust->error = error;
            error_prefix(&trust->error, "%s, line %u", path, trust->file.number);
        }
    }
}

bool trust_load(struct trust *trust, const char *path)
{
    struct trust loaded = {.is_loaded = true};
    read_file(&loaded, path);
    /* A file that is replaced in place can have the wrong mode or label for a moment. */
    if (is_transient_read_error(&loaded.error) || loaded.error.os_error == EACCES) {
        trust->error = loaded.error;
        trust_free(&loaded);
        return false;
    }
    trust_free(trust);
    *trust = loaded;
    return true;
}

void trust_free(struct trust *trust)
{
    line_reader_close(&trust->file);
    array_free(&trust->grants);
    tdestroy(trust->keys_by_id, free);
    *trust = (struct trust){};
}

const struct public_key *trust_find_key(const struct trust *trust, const uint8_t id[KEY_ID_SIZE])
{
    struct public_key query = {};
    memcpy(query.id, id, KEY_ID_SIZE);
    const struct public_key *const *node = tfind(&query, &trust->keys_by_id, compare_key_ids);
    return node ? *node : nullptr;
}

bool trust_allows_package(const struct trust *trust, const struct public_key *key,
                          const char *package)
{
    FOR_EACH (grant, &trust->grants)
        if (memcmp(grant->key.bytes, key->bytes, PUBLIC_KEY_SIZE) == 0 &&
            fnmatch(grant->pattern, package, 0) == 0)
            return true;
    return false;
}
