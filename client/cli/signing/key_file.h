/* Reads key and signature files in minisign's and OpenSSL's formats. The readers accept any line
 * endings, a byte-order mark, extra whitespace and a missing comment line. If a file is of another
 * type than expected, the error names that type. */
#pragma once

#include "base/buffer.h"
#include "format/bundle/bundle.h"

constexpr size_t SECRET_KEY_FILE_SIZE = 158; /* after base64 decoding */
constexpr size_t PUBLIC_KEY_LINE_SIZE = 57;  /* with the NUL */

/* Reads a file of at most 32 KiB. Call secret_free, which zeroes `contents`, also on failure. */
[[nodiscard]] bool secret_read(const char *path, struct buffer *contents, struct error *error);
void secret_free(struct buffer *contents);
/* Fails on a UTF-16 byte-order mark, which redirection in Windows PowerShell writes. */
[[nodiscard]] bool check_not_utf16(struct span contents, const char *path, struct error *error);

[[nodiscard]] bool key_file_read_secret(const char *path, uint8_t raw[SECRET_KEY_FILE_SIZE],
                                        struct error *error);
/* Accepts minisign's format or PEM. A PEM key has no id, so the id is derived from its hash. */
[[nodiscard]] bool key_file_read_public(const char *path, struct public_key *key,
                                        struct error *error);
/* Accepts minisign's format, or the bare 64 bytes, raw or in base64. */
[[nodiscard]] bool key_file_read_signature(const char *path, uint8_t signature[SIGNATURE_SIZE],
                                           struct error *error);
/* Returns whether `file` starts like a key or a minisign signature. */
bool key_file_detect(struct span file);

/* Writes the base64 form that trusted_keys and minisign's .pub files use. Returns `line`. */
const char *public_key_encode(const struct public_key *key, char line[PUBLIC_KEY_LINE_SIZE]);
