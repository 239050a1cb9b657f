/* The container of bundles and signed commands (docs/formats/bundle.md): a signed head, then the
 * payload. Read one with bundle_open, bundle_verify and bundle_parse, in that order. */
#pragma once

#include "format/bundle/key.h"
#include "ipc/head.h"
#include "ipc/message.h"
#include "manifest.pb-c.h"

#define BUNDLE_DOMAIN_TAG "patchd manifest v1\n"
/* The largest integer that every JSON reader represents exactly. */
constexpr uint64_t MAX_PATCH_NUMBER = (UINT64_C(1) << 53) - 1;

constexpr int BUNDLE_VERSION = 1;
constexpr int BUNDLE_DIGEST_SIZE = 64;
constexpr int SIGNATURE_SIZE = 64;
constexpr int BASE_IDENTITY_SIZE = 16;
constexpr int BASE_TEXT_SIZE = 9;
constexpr int CHUNK_SIZE = 256 << 10;
constexpr int CHUNK_HASH_SIZE = 32;
constexpr int MAX_PAYLOAD_SIZE = 512 << 20;
constexpr int MAX_OUTPUTS = 512;
constexpr int MAX_SPLITS = 256;

struct bundle {
    struct span head; /* the caller's bytes, up to the end of the manifest */
    struct span manifest_bytes;
    const uint8_t *key_id;
    const uint8_t *signature;
    uint8_t digest[BUNDLE_DIGEST_SIZE]; /* the signed message; identifies the bundle */
    Patchd__Manifest *manifest;         /* nullptr until bundle_parse */
};

/* Locates the head at the start of `bytes` and computes the digest, without parsing the manifest.
 * `bytes` must outlive `bundle`. bundle_close is safe after a failure. */
[[nodiscard]] bool bundle_open(struct span bytes, struct bundle *bundle, struct error *error);
bool bundle_is_signed(const struct bundle *bundle);
[[nodiscard]] bool bundle_verify(const struct bundle *bundle, const struct public_key *key,
                                 struct error *error);
/* Parses the manifest and validates it with manifest_check. */
[[nodiscard]] bool bundle_parse(struct bundle *bundle, struct error *error);
void bundle_close(struct bundle *bundle);

/* The functions below need a parsed bundle. A retire command has package "" and number 0. */
const char *bundle_get_package(const struct bundle *bundle);
uint64_t bundle_get_number(const struct bundle *bundle);
/* Returns nullptr for a signed command. */
const Patchd__Patch *bundle_get_patch(const struct bundle *bundle);
[[nodiscard]] bool bundle_check_size(const struct bundle *bundle, uint64_t file_size,
                                     struct error *error);
/* Checks the size of `file`, which includes the head, and the hash of every chunk. */
[[nodiscard]] bool bundle_check_payload(const struct bundle *bundle, struct span file,
                                        struct error *error);

/* The payload is hashed in chunks of CHUNK_SIZE bytes; the last may be shorter. */
size_t chunk_get_count(const Patchd__Patch *patch);
size_t chunk_get_size(const Patchd__Patch *patch, size_t index);
[[nodiscard]] bool chunk_check(const Patchd__Patch *patch, size_t index, struct span chunk,
                               struct error *error);

/* Formats the first 4 bytes of a base identity in hex, for messages. Returns `text`. */
const char *bundle_format_identity(const uint8_t *identity, char text[BASE_TEXT_SIZE]);

/* To write a bundle: hash the payload, append the head, sign its digest, append the payload. */
void chunk_append_hashes(struct buffer *hashes, struct span payload);
void bundle_append_head(struct buffer *file, const Patchd__Manifest *manifest);
void bundle_set_signature(uint8_t *head, const uint8_t key_id[KEY_ID_SIZE],
                          const uint8_t signature[SIGNATURE_SIZE]);
