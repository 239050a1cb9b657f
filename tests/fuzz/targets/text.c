/* Fuzzes the parsers of small text files: keys, signatures, passwords, trusted_keys and
 * packages.list. Input parts: a letter that selects the parser, and the file contents. */
#include "base/text.h"
#include "base/names.h"
#include "cli/signing/password.h"
#include "cli/signing/secret_key.h"
#include "device/packages.h"
#include "device/trust.h"
#include "harness.h"

/* A key file sets its own scrypt cost, which can take seconds. Costly keys are not decrypted. */
constexpr size_t SCRYPT_OPERATIONS_OFFSET = 38;
constexpr uint64_t MAX_SCRYPT_OPERATIONS = 1 << 15;

static struct span make_text_span(const char *text)
{
    return (struct span){(const uint8_t *)text, strlen(text)};
}

static void read_key_file(struct span contents)
{
    struct error error;
    const char *path = fuzz_create_file(contents);
    key_file_detect(contents);
    struct public_key key, reparsed;
    if (fuzz_check_result(key_file_read_public(path, &key, &error), &error)) {
        char line[PUBLIC_KEY_LINE_SIZE];
        REQUIRE(public_key_parse(public_key_encode(&key, line), &reparsed, &error));
        REQUIRE(!memcmp(&key, &reparsed, sizeof key));
    }
    uint8_t raw[SECRET_KEY_FILE_SIZE];
    fuzz_check_result(key_file_read_signature(path, raw, &error), &error);
    struct secret_key secret;
    if (fuzz_check_result(key_file_read_secret(path, raw, &error), &error) &&
        load_u64(raw + SCRYPT_OPERATIONS_OFFSET) <= MAX_SCRYPT_OPERATIONS)
        fuzz_check_result(
            secret_key_load(path, fuzz_create_file(make_text_span("password")), &secret, &error),
            &error);
    char password[PASSWORD_SIZE];
    fuzz_check_result(password_read(path, "", password, &error), &error);
}

static void read_as_base64(struct span bytes)
{
    char text[2 * SECRET_KEY_LINE_SIZE];
    sodium_bin2base64(text, sizeof text, bytes.data, min_size(bytes.size, SECRET_KEY_LINE_SIZE),
                      sodium_base64_VARIANT_ORIGINAL);
    read_key_file(make_text_span(text));
}

/* Returns `text` with a byte-order mark, CRLF line endings and extra whitespace. */
static struct span convert_to_windows_text(struct span text)
{
    struct buffer converted = {};
    buffer_printf(&converted, "\xEF\xBB\xBF");
    text = text_without_bom(text);
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == '\n')
            buffer_printf(&converted, " \r\n\t");
        else
            buffer_u8(&converted, text.data[i]);
    }
    return fuzz_take_buffer(&converted);
}

static void read_trusted_keys(struct span contents)
{
    struct trust trust = {}, reparsed = {};
    trust_load(&trust, fuzz_create_file(contents));
    fuzz_check_result(!trust.error.code, &trust.error);
    trust_load(&reparsed, fuzz_create_file(convert_to_windows_text(contents)));
    REQUIRE(trust.grants.count == reparsed.grants.count);
    for (size_t i = 0; i < trust.grants.count; i++) {
        const struct grant *grant = &trust.grants.items[i];
        REQUIRE(text_equal(grant->pattern, reparsed.grants.items[i].pattern));
        REQUIRE(!memcmp(trust_find_key(&trust, grant->key.id), &grant->key, sizeof grant->key));
        REQUIRE(trust_allows_package(&trust, &grant->key, grant->pattern));
        trust_allows_package(&trust, &grant->key, "com.example.sample");
    }
    trust_free(&trust);
    trust_free(&reparsed);
}

static void read_packages(struct span contents)
{
    struct error error;
    struct package_list list = {};
    fuzz_check_result(package_list_load(&list, fuzz_create_file(contents), &error), &error);
    for (size_t i = 0; i < list.entries.count; i++) {
        const struct listed_package *package = &list.entries.items[i];
        REQUIRE(name_is_package(package->name) && package_list_find(&list, package->name));
        REQUIRE(package->app_id && package->app_id < UIDS_PER_USER);
        REQUIRE(name_is_staged_path(package->volume));
    }
    package_list_free(&list);
}

void fuzz_run_input(struct span input)
{
    struct cursor parts = cursor_at(input, 0);
    uint8_t kind = fuzz_read_selector(&parts);
    struct span contents = fuzz_copy_part(&parts);
    switch (kind) {
    case 'k':
        return read_key_file(contents);
    case 'b':
        return read_as_base64(contents);
    case 't':
        return read_trusted_keys(contents);
    default:
        return read_packages(contents);
    }
}
