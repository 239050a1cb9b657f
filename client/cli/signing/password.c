#include "cli/signing/password.h"

#include <ctype.h>
#include <sodium.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/signing/key_file.h"

static bool copy_first_line(const char *text, char password[PASSWORD_SIZE], struct error *error)
{
    text += strspn(text, "\r\n");
    size_t length = strcspn(text, "\r\n");
    if (length >= PASSWORD_SIZE)
        return FAIL(error, ERROR_LIMIT, "the password is longer than %d bytes", PASSWORD_SIZE - 1);
    memcpy(password, text, length);
    password[length] = 0;
    return true;
}

static bool prompt_for_password(const char *prompt, char password[PASSWORD_SIZE],
                                struct error *error)
{
    char *input = getpass(prompt);
    if (!input)
        return FAIL_ERRNO(error, "cannot read a password");
    bool ok = copy_first_line(input, password, error);
    sodium_memzero(input, strlen(input));
    return ok;
}

bool password_read(const char *path, const char *prompt, char password[PASSWORD_SIZE],
                   struct error *error)
{
    if (!path)
        return prompt_for_password(prompt, password, error);
    CLEANUP(secret_free) struct buffer file = {};
    return secret_read(path, &file, error) && check_not_utf16(buffer_span(&file), path, error) &&
           (copy_first_line((const char *)text_without_bom(buffer_span(&file)).data, password,
                            error) ||
            FAIL_IN(error, "%s", path));
}

bool password_has_outer_space(const char *password)
{
    return *password && (isspace((unsigned char)*password) ||
                         isspace((unsigned char)password[strlen(password) - 1]));
}
