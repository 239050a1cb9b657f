/* Ed25519 secret keys in minisign's format, optionally encrypted with a password. */
#pragma once

#include <sodium.h>

#include "cli/signing/key_file.h"

/* Zero it with sodium_memzero after use. */
struct secret_key {
    uint8_t id[KEY_ID_SIZE];
    uint8_t bytes[crypto_sign_SECRETKEYBYTES];
};

constexpr size_t SECRET_KEY_LINE_SIZE =
    sodium_base64_ENCODED_LEN(SECRET_KEY_FILE_SIZE, sodium_base64_VARIANT_ORIGINAL);

[[nodiscard]] bool secret_key_generate(struct secret_key *key, struct public_key *public_key,
                                       struct error *error);
/* Writes the base64 line of the key file. If `password` is nullptr, the key is not encrypted. */
[[nodiscard]] bool secret_key_encode(const struct secret_key *key, const char *password,
                                     char line[SECRET_KEY_LINE_SIZE], struct error *error);
/* Prompts for the password if the key is encrypted and `password_path` is nullptr. */
[[nodiscard]] bool secret_key_load(const char *path, const char *password_path,
                                   struct secret_key *key, struct error *error);
