#include "format/bundle/bundle.h"

#include <inttypes.h>
#include <sodium.h>

#include "base/cursor.h"
#include "format/bundle/manifest.h"

static void compute_manifest_digest(struct span manifest, uint8_t digest[BUNDLE_DIGEST_SIZE])
{
    struct span tag = SPAN_OF(BUNDLE_DOMAIN_TAG);
    crypto_generichash_state state;
    crypto_generichash_init(&state, nullptr, 0, BUNDLE_DIGEST_SIZE);
    crypto_generichash_update(&state, tag.data, tag.size);
    crypto_generichash_update(&state, manifest.data, manifest.size);
    crypto_generichash_final(&state, digest, BUNDLE_DIGEST_SIZE);
}

bool bundle_open(struct span bytes, struct bundle *bundle, struct error *error)
{
    *bundle = (struct bundle){};
    if (span_starts_with(bytes, SPAN_OF("PK\3\4")))
        return FAIL(error, ERROR_MALFORMED,
                    "this is a zip or an APK, not a patchd bundle: make one with `patchctl pack`");
    if (!span_starts_with(bytes, SPAN_OF(BUNDLE_MAGIC)))
        return FAIL(error, ERROR_MALFORMED, "not a patchd bundle or signed command");
    struct cursor cursor = cursor_at(bytes, HEAD_VERSION_OFFSET);
    uint32_t version = cursor_u32(&cursor);
    bundle->key_id = cursor_take(&cursor, KEY_ID_SIZE).data;
    bundle->signature = cursor_take(&cursor, SIGNATURE_SIZE).data;
    uint32_t manifest_size = cursor_u32(&cursor);
    if (!cursor.failed && version != BUNDLE_VERSION)
        return FAIL(error, ERROR_UNSUPPORTED,
                    "the bundle has format %" PRIu32 ", and this release reads format %d", version,
                    BUNDLE_VERSION);
    if (manifest_size > MAX_MANIFEST_SIZE)
        return FAIL(error, ERROR_LIMIT, "the manifest has %" PRIu32 " bytes; the limit is %d",
                    manifest_size, MAX_MANIFEST_SIZE);
    bundle->manifest_bytes = cursor_take(&cursor, manifest_size);
    if (cursor.failed)
        return FAIL(error, ERROR_MALFORMED, "the bundle is cut short inside its manifest");
    bundle->head = (struct span){bytes.data, cursor.at};
    compute_manifest_digest(bundle->manifest_bytes, bundle->digest);
    return true;
}

bool bundle_is_signed(const struct bundle *bundle)
{
    return !sodium_is_zero(bundle->signature, SIGNATURE_SIZE);
}

bool bundle_verify(const struct bundle *bundle, const struct public_key *key, struct error *error)
{
    if (!crypto_sign_verify_detached(bundle->signature, bundle->digest, sizeof bundle->digest,
                                     key->bytes))
        return true;
    char id[KEY_ID_TEXT_SIZE];
    return FAIL(error, ERROR_UNTRUSTED,
                "the signature of key %s does not match: the file is damaged or was changed after "
                "signing",
                key_format_id(key->id, id));
}

bool bundle_parse(struct bundle *bundle, struct error *error)
{
    bundle->manifest = message_parse(&patchd__manifest__descriptor, bundle->manifest_bytes, error);
    if (bundle->manifest && manifest_check(bundle->manifest, error))
        return true;
    bundle_close(bundle);
    return false;
}

void bundle_close(struct bundle *bundle)
{
    message_free(bundle->manifest);
    bundle->manifest = nullptr;
}

const char *bundle_get_package(const struct bundle *bundle)
{
    return manifest_get_subject(bundle->manifest).package;
}

uint64_t bundle_get_number(const struct bundle *bundle)
{
    return manifest_get_subject(bundle->manifest).number;
}

const Patchd__Patch *bundle_get_patch(const struct bundle *bundle)
{
    const Patchd__Manifest *manifest = bundle->manifest;
    return manifest->body_case == PATCHD__MANIFEST__BODY_PATCH ? manifest->patch : nullptr;
}

bool bundle_check_size(const struct bundle *bundle, uint64_t file_size, struct error *error)
{
    const Patchd__Patch *patch = bundle_get_patch(bundle);
    uint64_t signed_size = bundle->head.size + (patch ? patch->payload_size : 0);
    if (file_size == signed_size)
        return true;
    return FAIL(error, ERROR_UNTRUSTED,
                "the file %s: it has %" PRIu64 " bytes, and %" PRIu64 " were signed",
                file_size < signed_size ? "is cut short" : "has bytes after its end", file_size,
                signed_size);
}

bool bundle_check_payload(const struct bundle *bundle, struct span file, struct error *error)
{
    if (!bundle_check_size(bundle, file.size, error))
        return false;
    const Patchd__Patch *patch = bundle_get_patch(bundle);
    struct cursor payload = cursor_at(file, bundle->head.size);
    for (size_t i = 0; patch && i < chunk_get_count(patch); i++)
        if (!chunk_check(patch, i, cursor_take(&payload, chunk_get_size(patch, i)), error))
            return false;
    return true;
}

size_t chunk_get_count(const Patchd__Patch *patch)
{
    return (size_t)((patch->payload_size + CHUNK_SIZE - 1) / CHUNK_SIZE);
}

size_t chunk_get_size(const Patchd__Patch *patch, size_t index)
{
    return min_size((size_t)patch->payload_size - index * CHUNK_SIZE, CHUNK_SIZE);
}

static void hash_chunk(struct span chunk, uint8_t hash[CHUNK_HASH_SIZE])
{
    crypto_generichash(hash, CHUNK_HASH_SIZE, chunk.data, chunk.size, nullptr, 0);
}

bool chunk_check(const Patchd__Patch *patch, size_t index, struct span chunk, struct error *error)
{
    uint8_t hash[CHUNK_HASH_SIZE];
    hash_chunk(chunk, hash);
    if (memcmp(hash, patch->chunk_hashes.data + index * CHUNK_HASH_SIZE, sizeof hash) == 0)
        return true;
    return FAIL(error, ERROR_UNTRUSTED,
                "chunk %zu of %zu of the payload does not match its signed hash: the file is "
                "damaged or was changed after signing",
                index + 1, chunk_get_count(patch));
}

const char *bundle_format_identity(const uint8_t *identity, char text[BASE_TEXT_SIZE])
{
    return sodium_bin2hex(text, BASE_TEXT_SIZE, identity, BASE_TEXT_SIZE / 2);
}

void chunk_append_hashes(struct buffer *hashes, struct span payload)
{
    for (struct cursor rest = cursor_at(payload, 0); cursor_left(&rest);) {
        uint8_t hash[CHUNK_HASH_SIZE];
        hash_chunk(cursor_take(&rest, min_size(cursor_left(&rest), CHUNK_SIZE)), hash);
        buffer_append(hashes, hash, sizeof hash);
    }
}

void bundle_append_head(struct buffer *file, const Patchd__Manifest *manifest)
{
    uint8_t fixed[HEAD_FIXED_SIZE] = BUNDLE_MAGIC;
    store_u32(fixed + HEAD_VERSION_OFFSET, BUNDLE_VERSION);
    store_u32(fixed + HEAD_MANIFEST_SIZE_OFFSET,
              (uint32_t)patchd__manifest__get_packed_size(manifest));
    buffer_append(file, fixed, sizeof fixed);
    message_append(file, manifest);
}

void bundle_set_signature(uint8_t *head, const uint8_t key_id[KEY_ID_SIZE],
                          const uint8_t signature[SIGNATURE_SIZE])
{
    memcpy(head + HEAD_KEY_ID_OFFSET, key_id, KEY_ID_SIZE);
    memcpy(head + HEAD_SIGNATURE_OFFSET, signature, SIGNATURE_SIZE);
}
