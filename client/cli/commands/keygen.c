#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/print.h"
#include "cli/signing/output_file.h"
#include "cli/signing/password.h"
#include "cli/signing/secret_key.h"

constexpr size_t KEY_TEXT_SIZE = 512;

struct key_paths {
    char secret[PATH_MAX], public[PATH_MAX];
};

static bool make_unused_path(char path[PATH_MAX], const char *name, const char *suffix,
                             struct error *error)
{
    struct stat status;
    if (!text_format(path, PATH_MAX, "%s%s", name, suffix))
        return FAIL(error, ERROR_LIMIT, "the name is too long");
    return lstat(path, &status) != 0 ||
           FAIL(error, ERROR_REFUSED,
                "%s already exists, and a key is never overwritten: choose another name", path);
}

static bool read_new_password(const char *path, char password[PASSWORD_SIZE], struct error *error)
{
    if (!password_read(path, "Password for the new key: ", password, error))
        return false;
    if (!*password)
        return FAIL(error, ERROR_REFUSED,
                    "the password is empty: type one at a terminal, or give --password-file or "
                    "--no-password");
    if (path)
        return !password_has_outer_space(password) ||
               FAIL(error, ERROR_REFUSED,
                    "the password in %s starts or ends with a space, which would count as part of "
                    "it: remove the space",
                    path);
    char confirmation[PASSWORD_SIZE];
    bool ok =
        password_read(nullptr, "The same again: ", confirmation, error) &&
        (text_equal(password, confirmation) || FAIL(error, ERROR_REFUSED, "the passwords differ"));
    sodium_memzero(confirmation, sizeof confirmation);
    return ok;
}

static bool write_key_file(const char *path, const char *kind, const uint8_t *id, const char *line,
                           mode_t mode, struct error *error)
{
    char text[KEY_TEXT_SIZE], id_text[KEY_ID_TEXT_SIZE];
    text_format(text, sizeof text, "untrusted comment: minisign %s key %s\n%s\n", kind,
                key_format_id(id, id_text), line);
    bool ok =
        output_file_create(path, (struct span){(const uint8_t *)text, strlen(text)}, mode, error);
    sodium_memzero(text, sizeof text);
    return ok;
}

static bool create_key_pair(const struct key_paths *paths, const char *password,
                            struct public_key *public_key, struct error *error)
{
    struct secret_key key;
    char line[SECRET_KEY_LINE_SIZE];
    bool ok = secret_key_generate(&key, public_key, error) &&
              secret_key_encode(&key, password, line, error) &&
              write_key_file(paths->secret, password ? "encrypted secret" : "secret", key.id, line,
                             0600, error);
    sodium_memzero(&key, sizeof key);
    sodium_memzero(line, sizeof line);
    if (!ok)
        return false;
    if (write_key_file(paths->public, "public", public_key->id, public_key_encode(public_key, line),
                       0644, error))
        return true;
    unlink(paths->secret);
    return false;
}

static enum exit_status run_keygen(const struct arguments *arguments)
{
    const char *name = arguments->operands[0];
    const char *password_path = flag_get_text(arguments, "password-file");
    bool is_encrypted = !flag_is_set(arguments, "no-password");
    if (password_path && !is_encrypted)
        return fail_usage(arguments, "give --password-file or --no-password, not both");
    if (!*name || text_ends_with(name, "/"))
        return fail_usage(arguments, "NAME must end with a name for the two files");

    struct error error;
    struct key_paths paths;
    struct public_key key;
    char password[PASSWORD_SIZE];
    bool ok = make_unused_path(paths.secret, name, ".key", &error) &&
              make_unused_path(paths.public, name, ".pub", &error) &&
              (!is_encrypted || read_new_password(password_path, password, &error)) &&
              create_key_pair(&paths, is_encrypted ? password : nullptr, &key, &error);
    sodium_memzero(password, sizeof password);
    if (!ok)
        return print_failure(&error);

    char id[KEY_ID_TEXT_SIZE], line[PUBLIC_KEY_LINE_SIZE];
    print_line("Made key %s: %s is secret, %s is public.", key_format_id(key.id, id), paths.secret,
               paths.public);
    print_line("For devices to trust it, add this to trusted_keys, with your own packages:");
    print_line("%s com.example.*", public_key_encode(&key, line));
    return EXIT_DONE;
}

static const struct flag flags[] = {
    {.name = "no-password", .help = "leave the secret key unencrypted"},
    {.name = "password-file", .value = "FILE", .help = "the key's password, instead of asking"},
    {},
};

const struct command keygen_command = {
    .name = "keygen",
    .synopsis = "NAME [--no-password | --password-file FILE]",
    .summary = "Make a signing key",
    .details = "Writes NAME.key and NAME.pub in minisign's formats, and never overwrites either.\n",
    .flags = {flags},
    .required_operand = "NAME",
    .max_operands = 1,
    .run = run_keygen,
};
