#include "base/file.h"
#include "cli/commands/commands.h"
#include "cli/describe.h"
#include "cli/print.h"
#include "cli/signing/key_file.h"

static bool inspect_key(const struct arguments *arguments, struct error *error)
{
    const char *path = arguments->operands[0];
    struct public_key key;
    if (!key_file_read_public(path, &key, error))
        return false;
    char id[KEY_ID_TEXT_SIZE], line[PUBLIC_KEY_LINE_SIZE];
    key_format_id(key.id, id);
    public_key_encode(&key, line);
    if (flag_is_set(arguments, "json")) {
        print_json(json_pack("{ss ss ss}", "kind", "public_key", "key", id, "public_key", line));
    } else {
        print_line("%s: public key %s. In trusted_keys, the packages that it may patch follow it:",
                   path, id);
        print_line("%s", line);
    }
    return true;
}

static bool check_signer(const struct bundle *bundle, const char *key_path, struct error *error)
{
    struct public_key key;
    if (!key_file_read_public(key_path, &key, error))
        return false;
    if (!bundle_is_signed(bundle))
        return FAIL(error, ERROR_UNTRUSTED, "it is not signed");
    char signer[KEY_ID_TEXT_SIZE], expected[KEY_ID_TEXT_SIZE];
    if (memcmp(bundle->key_id, key.id, KEY_ID_SIZE) != 0)
        return FAIL(error, ERROR_UNTRUSTED, "it names the key %s, and %s is key %s",
                    key_format_id(bundle->key_id, signer), key_path,
                    key_format_id(key.id, expected));
    return bundle_verify(bundle, &key, error);
}

static bool print_description(const struct arguments *arguments, const struct bundle *bundle,
                              struct error *error)
{
    bool is_verified = flag_is_set(arguments, "public-key");
    if (flag_is_set(arguments, "json")) {
        json_t *document = describe_as_json(bundle, error);
        if (!document)
            return false;
        json_object_set_new(document, "verified", json_boolean(is_verified));
        print_json(document);
        return true;
    }
    if (!describe_as_text(arguments->operands[0], bundle, error))
        return false;
    if (bundle_is_signed(bundle))
        print_line("           %s", is_verified
                                        ? "the signature is valid"
                                        : "the signature is not checked without --public-key");
    return true;
}

static bool inspect_bundle(const struct arguments *arguments, struct span file, struct error *error)
{
    const char *key_path = flag_get_text(arguments, "public-key");
    CLEANUP(bundle_close) struct bundle bundle = {};
    bool ok = bundle_open(file, &bundle, error) &&
              (!key_path || check_signer(&bundle, key_path, error)) &&
              bundle_parse(&bundle, error) && bundle_check_payload(&bundle, file, error) &&
              print_description(arguments, &bundle, error);
    return ok || FAIL_IN(error, "%s", arguments->operands[0]);
}

static enum exit_status run_inspect(const struct arguments *arguments)
{
    struct error error;
    CLEANUP(file_unmap) struct span file = {};
    bool ok = file_map(arguments->operands[0], &file, &error) &&
              (key_file_detect(file) ? inspect_key(arguments, &error)
                                     : inspect_bundle(arguments, file, &error));
    return ok ? EXIT_DONE : print_failure(&error);
}

static const struct flag flags[] = {
    {.name = "json", .help = "print JSON"},
    {.name = "public-key", .value = "KEY", .help = "also check the signature, against this key"},
    {},
};

const struct command inspect_command = {
    .name = "inspect",
    .synopsis = "FILE [--json] [--public-key KEY]",
    .summary = "Describe a bundle, a signed command or a public key",
    .details = "Checks the payload against the manifest's hashes.\n"
               "For a public key, minisign's or PEM, it prints the form that trusted_keys takes.\n",
    .flags = {flags},
    .required_operand = "FILE",
    .max_operands = 1,
    .run = run_inspect,
};
