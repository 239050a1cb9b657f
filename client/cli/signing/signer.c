#include "cli/signing/signer.h"

#include <sys/stat.h>

#include "cli/print.h"
#include "cli/shell_quote.h"
#include "cli/signing/output_file.h"
#include "cli/signing/secret_key.h"

const struct flag signer_flags[] = {
    {.name = "key", .value = "KEY", .help = "sign with this secret key"},
    {.name = "password-file", .value = "FILE", .help = "the key's password, instead of asking"},
    {.name = "unsigned", .help = "write the bytes to sign, for `patchctl attach`"},
    {},
};

enum exit_status signer_check_flags(const struct arguments *arguments)
{
    bool has_key = flag_is_set(arguments, "key");
    if (has_key && flag_is_set(arguments, "unsigned"))
        return fail_usage(arguments, "give --key or --unsigned, not both");
    if (!has_key && !flag_is_set(arguments, "unsigned"))
        return fail_usage(arguments, "missing --key KEY, or --unsigned to sign elsewhere");
    if (!has_key && flag_is_set(arguments, "password-file"))
        return fail_usage(arguments, "--password-file needs --key");
    return EXIT_DONE;
}

bool signer_sign_file(const struct arguments *arguments, struct buffer *file, struct error *error)
{
    if (!buffer_check(file, error))
        return false;
    const char *key_path = flag_get_text(arguments, "key");
    if (!key_path)
        return true;
    struct bundle bundle;
    struct secret_key key;
    if (!bundle_open(buffer_span(file), &bundle, error) ||
        !secret_key_load(key_path, flag_get_text(arguments, "password-file"), &key, error))
        return false;
    uint8_t signature[SIGNATURE_SIZE];
    crypto_sign_detached(signature, nullptr, bundle.digest, sizeof bundle.digest, key.bytes);
    bundle_set_signature(file->data, key.id, signature);
    sodium_memzero(&key, sizeof key);
    return true;
}

static bool write_sidecar_file(const char *path, const char *suffix, struct span bytes,
                               struct error *error)
{
    CLEANUP(buffer_free) struct buffer name = {};
    buffer_printf(&name, "%s%s", path, suffix);
    return buffer_check(&name, error) && output_file_replace((const char *)name.data, bytes, error);
}

static bool print_signing_commands(const char *path, struct error *error)
{
    CLEANUP(buffer_free) struct buffer quoted = {};
    shell_append_quoted(&quoted, path);
    if (!buffer_check(&quoted, error))
        return false;
    print_note("%s is not signed yet. Run one of these, then `patchctl attach`:", path);
    print_note("  minisign -S -s KEY -m %s" MESSAGE_SUFFIX " -x SIG", quoted.data);
    print_note("  openssl pkeyutl -sign -rawin -inkey KEY -in %s" DIGEST_SUFFIX " -out SIG",
               quoted.data);
    return true;
}

static bool write_bytes_to_sign(const char *path, struct span file, struct error *error)
{
    struct bundle bundle;
    if (!bundle_open(file, &bundle, error))
        return false;
    CLEANUP(buffer_free) struct buffer message = {};
    buffer_printf(&message, BUNDLE_DOMAIN_TAG);
    buffer_append(&message, bundle.manifest_bytes.data, bundle.manifest_bytes.size);
    return buffer_check(&message, error) &&
           write_sidecar_file(path, MESSAGE_SUFFIX, buffer_span(&message), error) &&
           write_sidecar_file(path, DIGEST_SUFFIX,
                              (struct span){bundle.digest, sizeof bundle.digest}, error) &&
           print_signing_commands(path, error);
}

static bool is_same_file(const char *a, const char *b)
{
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

bool signer_write_file(const struct arguments *arguments, const char *path, struct span file,
                       struct error *error)
{
    FOR_EACH (parsed, &arguments->flags)
        if (parsed->value && parsed->value != path && !parsed->flag->max &&
            is_same_file(parsed->value, path))
            return FAIL(error, ERROR_REFUSED,
                        "%s is also given as --%s: choose another name for -o", path,
                        parsed->flag->name);
    return output_file_replace(path, file, error) &&
           (!flag_is_set(arguments, "unsigned") || write_bytes_to_sign(path, file, error));
}
