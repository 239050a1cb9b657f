/* Rebuilds an entry on the publisher's machine and checks its MD5. Records what a device needs to
 * get the same bytes without MD5 or SHA-1: DexDiff hints, the dex signature and a content hash. */
#include <md5.h>
#include <sha1.h>

#include "base/text.h"
#include "pack/tinker/builder.h"

static void write_dex_checksums(struct builder_entry *entry, struct block dex)
{
    SHA1_CTX sha1;
    SHA1Init(&sha1);
    SHA1Update(&sha1, dex.data + DEX_FILE_SIZE_OFFSET, dex.size - DEX_FILE_SIZE_OFFSET);
    SHA1Final(entry->dex_signature, &sha1);
    dex_write_checksums(dex.data, dex.size, entry->dex_signature);
    entry->message.dex_signature = (ProtobufCBinaryData){DEX_SIGNATURE_SIZE, entry->dex_signature};
}

static bool check_md5(const struct builder_entry *entry, struct span result, struct error *error)
{
    struct block inner = {};
    bool ok = !entry->md5_is_nested || tinker_extract_nested_dex(result, &inner, error);
    struct span hashed_bytes = entry->md5_is_nested ? block_get_span(inner) : result;
    char md5[MD5_DIGEST_STRING_LENGTH];
    if (ok && !text_equal(MD5Data(hashed_bytes.data, hashed_bytes.size, md5), entry->md5))
        ok = FAIL(error, ERROR_MALFORMED, "its MD5 is %s, and the patch expects %s", md5,
                  entry->md5);
    block_free(&inner);
    return ok;
}

static bool rebuild_and_check(const struct tinker_inputs *inputs, struct builder_entry *entry,
                              struct error *error)
{
    struct block result = {};
    bool ok = tinker_decode_entry(inputs, &entry->message, &result, error);
    if (ok && entry->message.method == PATCHD__TINKER_ENTRY__METHOD__METHOD_DXDIFF)
        write_dex_checksums(entry, result);
    ok = ok && check_md5(entry, block_get_span(result), error) &&
         content_hash_compute(block_get_span(result), entry->hash, error);
    entry->message.hash = (ProtobufCBinaryData){sizeof entry->hash, entry->hash};
    block_free(&result);
    return ok;
}

bool tinker_verify_entry(const struct tinker_inputs *inputs, struct builder_entry *entry,
                         struct error *error)
{
    /* The patch does not record the hints, so each combination is tried until the MD5 matches. The
     * last one supplies the error message, and is the only one for other methods. */
    static const struct dxdiff_hints candidates[] = {
        {false, true}, {true, true}, {true, false}, {}};
    bool is_dex = entry->message.method == PATCHD__TINKER_ENTRY__METHOD__METHOD_DXDIFF;
    for (size_t i = is_dex ? 0 : COUNT_OF(candidates) - 1; i < COUNT_OF(candidates); i++) {
        entry->message.sort_classes = candidates[i].sort_classes;
        entry->message.same_indices = candidates[i].same_indices;
        if (rebuild_and_check(inputs, entry, error))
            return true;
    }
    return FAIL_IN(error, "cannot rebuild %s", entry->message.source);
}
