#include "base/file.h"
#include "cli/commands/commands.h"
#include "cli/print.h"
#include "cli/signing/key_file.h"
#include "cli/signing/output_file.h"
#include "cli/signing/signer.h"

static bool check_signature(const struct arguments *arguments, const struct bundle *bundle,
                            const struct public_key *key, struct error *error)
{
    const char *path = arguments->operands[0];
    return bundle_verify(bundle, key, error) ||
           FAIL(error, ERROR_UNTRUSTED,
                "%s is not a signature of %s by %s: with that key, minisign must sign "
                "%s" MESSAGE_SUFFIX ", or openssl %s" DIGEST_SUFFIX,
                flag_get_text(arguments, "signature"), path, flag_get_text(arguments, "public-key"),
                path, path);
}

static bool attach_signature(const struct arguments *arguments, struct error *error)
{
    CLEANUP(buffer_free) struct buffer file = {};
    CLEANUP(bundle_close) struct bundle bundle = {};
    const char *path = arguments->operands[0];
    struct public_key key;
    uint8_t signature[SIGNATURE_SIZE];
    if (!key_file_read_public(flag_get_text(arguments, "public-key"), &key, error) ||
        !key_file_read_signature(flag_get_text(arguments, "signature"), signature, error) ||
        !file_read(path, HEAD_FIXED_SIZE + MAX_MANIFEST_SIZE + MAX_PAYLOAD_SIZE, &file, error))
        return false;
    if (!bundle_open(buffer_span(&file), &bundle, error) || !bundle_parse(&bundle, error) ||
        !bundle_check_payload(&bundle, buffer_span(&file), error))
        return FAIL_IN(error, "%s", path);

    const char *output = flag_get_text(arguments, "output");
    if (!output && bundle_is_signed(&bundle))
        return FAIL(error, ERROR_REFUSED,
                    "%s is signed already: give -o FILE for a copy with the new signature", path);
    bundle_set_signature(file.data, key.id, signature);
    if (!check_signature(arguments, &bundle, &key, error) ||
        !(output ? signer_write_file(arguments, output, buffer_span(&file), error)
                 : output_file_replace(path, buffer_span(&file), error)))
        return false;

    char id[KEY_ID_TEXT_SIZE], line[PUBLIC_KEY_LINE_SIZE];
    print_line("%s is signed by key %s.", output ? output : path, key_format_id(key.id, id));
    print_line("Devices accept it if their trusted_keys has this key:");
    print_line("%s %s", public_key_encode(&key, line), bundle_get_package(&bundle));
    return true;
}

static enum exit_status run_attach(const struct arguments *arguments)
{
    struct error error;
    return attach_signature(arguments, &error) ? EXIT_DONE : print_failure(&error);
}

static const struct flag flags[] = {
    {.name = "signature",
     .value = "FILE",
     .help = "minisign's, or 64 bytes, raw or in base64",
     .required = true},
    {.name = "public-key",
     .value = "KEY",
     .help = "the signer's: minisign's .pub file, or PEM",
     .required = true},
    {.name = "output", .letter = 'o', .value = "FILE", .help = "write here, instead of in place"},
    {},
};

const struct command attach_command = {
    .name = "attach",
    .synopsis = "FILE --signature FILE --public-key KEY [-o FILE]",
    .summary = "Add a signature that was made elsewhere",
    .details =
        "FILE is a bundle or a signed command made with --unsigned. Sign it with either:\n"
        "  minisign -S -s KEY -m FILE" MESSAGE_SUFFIX " -x SIG\n"
        "  openssl pkeyutl -sign -rawin -inkey KEY -in FILE" DIGEST_SUFFIX " -out SIG\n"
        "For a PEM key, `openssl pkey -pubout` writes the public key, and `patchctl inspect`\n"
        "of that prints its line for trusted_keys.\n",
    .flags = {flags},
    .required_operand = "FILE",
    .max_operands = 1,
    .run = run_attach,
};
