/* Predicts the check of Tinker's loader that every meta file is a JAR entry signed with the app's
 * certificate. It detects mistakes such as the wrong keystore or a file edited after signing. Only
 * the loader verifies the public-key signature. */
#include <fnmatch.h>
#include <sha1.h>
#include <sha2.h>
#include <sodium.h>

#include "base/cursor.h"
#include "base/text.h"
#include "base/zip_end.h"
#include "pack/tinker/builder.h"

#define BLOCK_MAGIC "APK Sig Block 42"

constexpr uint32_t SCHEME_V2 = 0x7109871A;
constexpr uint32_t SCHEME_V3 = 0xF05368C0;
constexpr uint32_t PROOF_OF_ROTATION = 0x3BA06F8C;
constexpr size_t BLOCK_FOOTER_SIZE = 24;
constexpr size_t NAME_SIZE = 512;

/* Returns whether the zip entry `name` is the PKCS #7 block of a JAR signer. */
static bool is_signature_block(const char *name)
{
    return !fnmatch("META-INF/*.[RD]SA", name, FNM_PATHNAME) ||
           !fnmatch("META-INF/*.EC", name, FNM_PATHNAME);
}

/* Reads a field with a 32-bit length prefix, and returns a cursor over its contents. */
static struct cursor read_field(struct cursor *cursor)
{
    return cursor_at(cursor_take(cursor, cursor_u32(cursor)), 0);
}

/* Descends into the first length-prefixed field `depth` times, and returns its contents. */
static struct span get_first_field(struct cursor cursor, int depth)
{
    while (depth--)
        cursor = read_field(&cursor);
    return (struct span){cursor.data, cursor.size};
}

/* Returns the value with the id `scheme` in the APK Signing Block, which directly precedes the
 * central directory. The cursor is empty if there is none. */
static struct cursor find_scheme(struct span apk, uint32_t scheme)
{
    struct zip_end end;
    struct error unused;
    uint64_t directory_offset =
        zip_end_find(apk, &end, &unused) ? (size_t)(end.directory.data - apk.data) : 0;
    struct cursor footer = cursor_at(apk, directory_offset - BLOCK_FOOTER_SIZE);
    uint64_t size = cursor_u64(&footer);
    if (!span_equal(cursor_take(&footer, strlen(BLOCK_MAGIC)), SPAN_OF(BLOCK_MAGIC)))
        return (struct cursor){};
    struct cursor block = cursor_at(apk, directory_offset - size);
    struct cursor pairs = cursor_at(cursor_take(&block, size - BLOCK_FOOTER_SIZE), 0);
    while (cursor_left(&pairs)) {
        struct cursor pair = cursor_at(cursor_take(&pairs, cursor_u64(&pairs)), 0);
        if (cursor_u32(&pair) == scheme)
            return pair;
    }
    return (struct cursor){};
}

static struct span find_scheme_certificate(struct span apk, uint32_t scheme)
{
    struct cursor signed_data = cursor_at(get_first_field(find_scheme(apk, scheme), 3), 0);
    read_field(&signed_data); /* the digests */
    struct span certificate = get_first_field(read_field(&signed_data), 1);
    if (scheme != SCHEME_V3)
        return certificate;
    cursor_skip(&signed_data, 8); /* the SDK range */
    for (struct cursor attributes = read_field(&signed_data); cursor_left(&attributes);) {
        struct cursor attribute = read_field(&attributes);
        bool is_rotation_proof = cursor_u32(&attribute) == PROOF_OF_ROTATION;
        cursor_skip(&attribute, 4); /* its version */
        if (is_rotation_proof)
            return get_first_field(attribute, 3);
    }
    return certificate;
}

/* Reads one DER element, and returns a cursor over its contents. */
static struct cursor read_der_element(struct cursor *cursor)
{
    cursor_u8(cursor);
    uint64_t size = cursor_u8(cursor);
    if (size & 0x80) {
        unsigned length_bytes = size & 0x7F;
        for (size = 0; length_bytes; length_bytes--)
            size = size << 8 | cursor_u8(cursor);
    }
    return cursor_at(cursor_take(cursor, size), 0);
}

static struct span find_pkcs7_certificate(struct span block)
{
    /* The number of DER elements to skip at each level: the file, the ContentInfo, its content and
     * the SignedData. */
    static const int skip_counts[] = {0, 1, 0, 3};
    struct cursor cursor = cursor_at(block, 0);
    for (size_t level = 0; level < COUNT_OF(skip_counts); level++) {
        for (int skipped = 0; skipped < skip_counts[level]; skipped++)
            read_der_element(&cursor);
        cursor = read_der_element(&cursor);
    }
    read_der_element(&cursor);
    return (struct span){cursor.data, cursor.failed ? 0 : cursor.at};
}

/* Appends, in DER, the certificate that Android reports to the app as its own: the first signer's
 * or, after a key rotation, the oldest. Appends nothing if `apk` is not signed. */
static bool read_app_certificate(const struct zip *apk, struct buffer *certificate,
                                 struct error *error)
{
    struct span found = find_scheme_certificate(apk->bytes, SCHEME_V3);
    if (!found.size)
        found = find_scheme_certificate(apk->bytes, SCHEME_V2);
    CLEANUP(buffer_free) struct buffer block = {};
    for (size_t i = 0; !found.size && i < apk->count; i++) {
        if (!is_signature_block(apk->entries[i].name))
            continue;
        block.size = 0;
        if (!zip_extract(apk, &apk->entries[i], &block, error))
            return false;
        found = find_pkcs7_certificate(buffer_span(&block));
    }
    buffer_append(certificate, found.data, found.size);
    return buffer_check(certificate, error);
}

/* Joins continued lines and drops CRs, so that a section can be searched for as text. */
static bool read_manifest(struct tinker_builder *builder, const char *name, char **text,
                          struct error *error)
{
    if (!tinker_read_text(builder, name, text, error))
        return false;
    char *to = *text;
    for (const char *from = *text; from && *from; from++) {
        if (from[0] == '\n' && from[1] == ' ')
            from++;
        else if (*from != '\r')
            *to++ = *from;
    }
    if (to)
        *to = 0;
    return true;
}

static struct span find_section(const char *manifest, const char *name)
{
    char heading[NAME_SIZE];
    text_format(heading, sizeof heading, "\nName: %s\n", name);
    const char *start = manifest ? strstr(manifest, heading) : nullptr;
    if (!start)
        return (struct span){};
    const char *end = strstr(start, "\n\n");
    return (struct span){(const uint8_t *)start, end ? (size_t)(end - start) : strlen(start)};
}

/* Returns whether `section` contains a SHA-1 or SHA-2 digest of `contents` in base64. */
static bool has_digest(struct span section, struct span contents)
{
    static char *(*const algorithms[])(const uint8_t *, size_t, char *) = {SHA1Data, SHA256Data,
                                                                           SHA384Data, SHA512Data};
    for (size_t i = 0; i < COUNT_OF(algorithms); i++) {
        char text[SHA512_DIGEST_STRING_LENGTH];
        uint8_t digest[SHA512_DIGEST_LENGTH];
        size_t size;
        algorithms[i](contents.data, contents.size, text);
        sodium_hex2bin(digest, sizeof digest, text, strlen(text), nullptr, &size, nullptr);
        sodium_bin2base64(text, sizeof text, digest, size, sodium_base64_VARIANT_ORIGINAL);
        if (memmem(section.data, section.size, text, strlen(text)))
            return true;
    }
    return false;
}

static bool check_meta_files(struct tinker_builder *builder, const char *block_name,
                             struct error *error)
{
    char name[NAME_SIZE];
    text_format(name, sizeof name, "%.*s.SF", (int)(strrchr(block_name, '.') - block_name),
                block_name);
    char *signature_file;
    char *manifest;
    if (!read_manifest(builder, name, &signature_file, error) ||
        !read_manifest(builder, "META-INF/MANIFEST.MF", &manifest, error))
        return false;
    const struct zip *patch = &builder->inputs.patch;
    for (size_t i = 0; i < patch->count; i++) {
        const char *meta_name = patch->entries[i].name;
        if (!text_ends_with(meta_name, "meta.txt") || text_starts_with(meta_name, "META-INF/"))
            continue;
        CLEANUP(buffer_free) struct buffer contents = {};
        struct span section = find_section(manifest, meta_name);
        if (!zip_extract(patch, &patch->entries[i], &contents, error))
            return false;
        if (!section.size || !find_section(signature_file, meta_name).size ||
            !has_digest(section, buffer_span(&contents)))
            return tinker_report_check(builder, TINKER_CHECK_SIGNATURE, error,
                                       "%s was changed or added after the Tinker "
                                       "patch was signed: sign it again",
                                       meta_name);
    }
    return true;
}

static bool check_signers(struct tinker_builder *builder, struct span certificate,
                          struct error *error)
{
    const struct zip *patch = &builder->inputs.patch;
    bool is_signed = false;
    for (size_t i = 0; i < patch->count; i++) {
        if (!is_signature_block(patch->entries[i].name))
            continue;
        is_signed = true;
        CLEANUP(buffer_free) struct buffer block = {};
        if (!zip_extract(patch, &patch->entries[i], &block, error))
            return false;
        if (certificate.size && block.size &&
            memmem(block.data, block.size, certificate.data, certificate.size))
            return check_meta_files(builder, patch->entries[i].name, error);
    }
    if (!is_signed)
        return tinker_report_check(builder, TINKER_CHECK_SIGNATURE, error,
                                   "the Tinker patch is not signed as a JAR, and the loader "
                                   "knows no other signature: use patch_signed.apk");
    if (!certificate.size)
        return tinker_report_check(
            builder, TINKER_CHECK_SIGNATURE, error,
            "the base APK is not signed, so the Tinker patch's signer "
            "cannot be compared with the app's: use the APK that you released");
    return tinker_report_check(builder, TINKER_CHECK_SIGNATURE, error,
                               "the Tinker patch has a signer other than the app's: sign it "
                               "with the certificate of the base APK");
}

bool tinker_check_signer(struct tinker_builder *builder, struct error *error)
{
    CLEANUP(buffer_free) struct buffer certificate = {};
    return read_app_certificate(builder->inputs.base, &certificate, error) &&
           check_signers(builder, buffer_span(&certificate), error);
}
