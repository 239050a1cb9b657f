/* Parses trusted_keys, which lists the packages that each public key may sign for. */
#pragma once

#include "common/line_reader.h"
#include "format/bundle/key.h"

#define TRUSTED_KEYS_FILE "trusted_keys"

struct grant {
    struct public_key key;
    const char *pattern;
};

struct trust {
    struct line_reader file;
    ARRAY_OF(struct grant) grants;
    void *keys_by_id;   /* a tsearch tree of struct public_key */
    bool is_loaded;     /* false until the file has been read, or found missing */
    struct error error; /* the first error in the file, or ERROR_NONE */
};

/* Replaces the contents of `trust`, which starts as {}. Skips invalid lines, so that one typo does
 * not withdraw every patch; a missing file trusts no key. After any other read error, keeps the
 * previous keys, sets trust->error and returns false. */
bool trust_load(struct trust *trust, const char *path);
void trust_free(struct trust *trust);

const struct public_key *trust_find_key(const struct trust *trust, const uint8_t id[KEY_ID_SIZE]);
bool trust_allows_package(const struct trust *trust, const struct public_key *key,
                          const char *package);
