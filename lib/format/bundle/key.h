/* Ed25519 public keys in minisign's format. */
#pragma once

#include <stdint.h>

#include "base/error.h"

constexpr int KEY_ID_SIZE = 8;
constexpr int KEY_ID_TEXT_SIZE = 17;
constexpr int PUBLIC_KEY_SIZE = 32;

struct public_key {
    uint8_t id[KEY_ID_SIZE];
    uint8_t bytes[PUBLIC_KEY_SIZE];
};
static_assert(sizeof(struct public_key) == KEY_ID_SIZE + PUBLIC_KEY_SIZE,
              "a public_key is compared and stored as bytes, so it must have no padding");

/* Replaces no-break spaces with spaces and removes zero-width spaces and byte-order marks, in
 * place. Copying from a web page or concatenating Windows files adds these characters. */
void key_normalize_text(char *text);
/* Reads the base64 line of a minisign public key. */
[[nodiscard]] bool public_key_parse(const char *base64, struct public_key *key,
                                    struct error *error);
/* Formats `id` as 16 hex digits, as minisign prints it. Returns `text`. */
const char *key_format_id(const uint8_t id[KEY_ID_SIZE], char text[KEY_ID_TEXT_SIZE]);
