#include "cli/signing/key_file.h"

#include <sodium.h>

#include "base/file.h"
#include "base/text.h"

#define WHITESPACE " \t\r\n"
#define COMMENT_PREFIX "untrusted comment:"
#define PEM_BEGIN "-----BEGIN"
#define BARE_KEY_START "RW"
#define BASE64_DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
/* The DER prefix of an Ed25519 SubjectPublicKeyInfo (RFC 8410). */
#define DER_PREFIX "\x30\x2A\x30\x05\x06\x03\x2B\x65\x70\x03\x21\x00"

constexpr size_t MAX_FILE_SIZE = 32 << 10;
constexpr size_t ALGORITHM_SIZE = 2;

enum file_type { UNKNOWN, SECRET_KEY, PUBLIC_KEY, SIGNATURE, PEM_SECRET_KEY, PEM_OTHER };

static const char *const type_names[] = {
    [UNKNOWN] = "some other file, or its base64 line has a stray or missing character",
    [SECRET_KEY] = "a secret key",
    [PUBLIC_KEY] = "a public key",
    [SIGNATURE] = "a signature",
    [PEM_SECRET_KEY] = "a private key in PEM: `patchctl attach --help` says how to sign with one",
    [PEM_OTHER] = "a PEM file, but no Ed25519 key",
};

struct decoded_file {
    uint8_t bytes[SECRET_KEY_FILE_SIZE];
    size_t size;
};

bool secret_read(const char *path, struct buffer *contents, struct error *error)
{
    /* Prevents reallocation, which would leave a copy of the secret in freed memory. */
    buffer_reserve(contents, 2 * MAX_FILE_SIZE);
    return file_read(path, MAX_FILE_SIZE, contents, error);
}

void secret_free(struct buffer *contents)
{
    if (contents->data)
        sodium_memzero(contents->data, contents->capacity);
    buffer_free(contents);
}

bool check_not_utf16(struct span contents, const char *path, struct error *error)
{
    if (span_starts_with(contents, SPAN_OF("\xFF\xFE")) ||
        span_starts_with(contents, SPAN_OF("\xFE\xFF")))
        return FAIL(error, ERROR_MALFORMED, "%s is UTF-16 text: save it as UTF-8", path);
    return true;
}

static const char *skip_whitespace(const char *text)
{
    return text + strspn(text, WHITESPACE);
}

static bool is_header_line(const char *line)
{
    return text_starts_with(line, COMMENT_PREFIX) || text_starts_with(line, PEM_BEGIN);
}

/* Decodes the base64 between the optional header line and the trusted comment or PEM footer. Sets
 * decoded->size to 0 if it is invalid. */
static void decode_text(const char *text, struct decoded_file *decoded)
{
    text = skip_whitespace(text);
    if (is_header_line(text))
        text += strcspn(text, "\r\n");
    const char *end = strstr(text, "trusted comment:");
    if (!end)
        end = strchrnul(text, '-');
    if (sodium_base642bin(decoded->bytes, sizeof decoded->bytes, text, (size_t)(end - text),
                          WHITESPACE, &decoded->size, nullptr, sodium_base64_VARIANT_ORIGINAL))
        decoded->size = 0;
}

static enum file_type detect_type(const char *text, const struct decoded_file *decoded)
{
    struct span bytes = {decoded->bytes, decoded->size};
    bool is_minisign = span_starts_with(bytes, SPAN_OF("Ed"));
    if (span_starts_with(bytes, SPAN_OF(DER_PREFIX)) &&
        bytes.size == sizeof DER_PREFIX - 1 + PUBLIC_KEY_SIZE)
        return PUBLIC_KEY;
    if (strstr(text, PEM_BEGIN))
        return strstr(text, "PRIVATE KEY-----") ? PEM_SECRET_KEY : PEM_OTHER;
    if (is_minisign && bytes.size == SECRET_KEY_FILE_SIZE)
        return SECRET_KEY;
    if (is_minisign && bytes.size == ALGORITHM_SIZE + sizeof(struct public_key))
        return PUBLIC_KEY;
    if (bytes.size == SIGNATURE_SIZE || bytes.size == ALGORITHM_SIZE + KEY_ID_SIZE + SIGNATURE_SIZE)
        return SIGNATURE;
    return UNKNOWN;
}

/* Describes a file type that is commonly mistaken for a key, or returns nullptr. */
static const char *describe_other_file(struct span file)
{
    /* A PKCS #12 file is a DER sequence with a two-byte length, whose first element is version 3.
     */
    bool is_pkcs12 = file.size > 7 && span_starts_with(file, SPAN_OF("\x30\x82")) &&
                     !memcmp(file.data + 4, "\2\1\3", 3);
    if (is_pkcs12 || span_starts_with(file, SPAN_OF("\xFE\xED\xFE\xED")))
        return "a Java keystore: patches have keys of their own, from `patchctl keygen`";
    if (span_starts_with(file, SPAN_OF("ssh-")) ||
        span_starts_with(file, SPAN_OF(PEM_BEGIN " OPENSSH")))
        return "an SSH key: patches have keys of their own, from `patchctl keygen`";
    if (span_starts_with(file, SPAN_OF("PK\3\4")))
        return "a zip or an APK";
    if (span_starts_with(file, SPAN_OF(BUNDLE_MAGIC)))
        return "a bundle or a signed command";
    return file.size ? nullptr : "empty";
}

static bool decode_file(struct buffer *contents, const char *path, enum file_type expected,
                        struct decoded_file *decoded, struct error *error)
{
    if (expected == SIGNATURE && contents->size == SIGNATURE_SIZE) {
        decoded->size = contents->size;
        memcpy(decoded->bytes, contents->data, contents->size);
        return true;
    }
    if (!check_not_utf16(buffer_span(contents), path, error))
        return false;
    const char *other_type = describe_other_file(buffer_span(contents));
    char *text = (char *)contents->data;
    key_normalize_text(text);
    decode_text(text, decoded);
    enum file_type type = detect_type(text, decoded);
    return type == expected ||
           FAIL(error, ERROR_MALFORMED, "%s should be %s, but it is %s", path, type_names[expected],
                other_type ? other_type : type_names[type]);
}

static bool read_typed_file(const char *path, enum file_type expected, struct decoded_file *decoded,
                            struct error *error)
{
    CLEANUP(secret_free) struct buffer contents = {};
    if (secret_read(path, &contents, error))
        return decode_file(&contents, path, expected, decoded, error);
    if (error->code == ERROR_LIMIT)
        error_set(error, ERROR_MALFORMED, "%s is too large to be %s", path, type_names[expected]);
    return false;
}

bool key_file_read_secret(const char *path, uint8_t raw[SECRET_KEY_FILE_SIZE], struct error *error)
{
    struct decoded_file decoded;
    bool ok = read_typed_file(path, SECRET_KEY, &decoded, error);
    if (ok)
        memcpy(raw, decoded.bytes, SECRET_KEY_FILE_SIZE);
    sodium_memzero(&decoded, sizeof decoded);
    return ok;
}

bool key_file_read_public(const char *path, struct public_key *key, struct error *error)
{
    struct decoded_file decoded;
    if (!read_typed_file(path, PUBLIC_KEY, &decoded, error))
        return false;
    memcpy(key, decoded.bytes + decoded.size - sizeof *key, sizeof *key);
    if (decoded.size != ALGORITHM_SIZE + sizeof *key) {
        uint8_t hash[crypto_generichash_BYTES];
        crypto_generichash(hash, sizeof hash, key->bytes, sizeof key->bytes, nullptr, 0);
        memcpy(key->id, hash, sizeof key->id);
    }
    return true;
}

bool key_file_read_signature(const char *path, uint8_t signature[SIGNATURE_SIZE],
                             struct error *error)
{
    struct decoded_file decoded;
    if (!read_typed_file(path, SIGNATURE, &decoded, error))
        return false;
    memcpy(signature, decoded.bytes + decoded.size - SIGNATURE_SIZE, SIGNATURE_SIZE);
    return true;
}

bool key_file_detect(struct span file)
{
    char start[128] = "";
    memcpy(start, file.data, min_size(file.size, sizeof start - 1));
    key_normalize_text(start);
    const char *word = skip_whitespace(start);
    return is_header_line(word) || (text_starts_with(word, BARE_KEY_START) &&
                                    strspn(word, BASE64_DIGITS) >= PUBLIC_KEY_LINE_SIZE - 1);
}

const char *public_key_encode(const struct public_key *key, char line[PUBLIC_KEY_LINE_SIZE])
{
    uint8_t raw[ALGORITHM_SIZE + sizeof *key] = "Ed";
    memcpy(raw + ALGORITHM_SIZE, key, sizeof *key);
    return sodium_bin2base64(line, PUBLIC_KEY_LINE_SIZE, raw, sizeof raw,
                             sodium_base64_VARIANT_ORIGINAL);
}
