#include "format/bundle/key.h"

#include <inttypes.h>
#include <sodium.h>

#include "base/text.h"

void key_normalize_text(char *text)
{
    char *output = text;
    while (*text) {
        if (text_starts_with(text, "\u00A0")) {
            text += strlen("\u00A0");
            *output++ = ' ';
        } else if (text_starts_with(text, "\u200B") || text_starts_with(text, "\uFEFF")) {
            text += strlen("\uFEFF");
        } else {
            *output++ = *text++;
        }
    }
    *output = 0;
}

bool public_key_parse(const char *base64, struct public_key *key, struct error *error)
{
    constexpr int ALGORITHM_SIZE = 2;
    constexpr int SECRET_KEY_FILE_SIZE = 158;
    uint8_t raw[SECRET_KEY_FILE_SIZE];
    size_t size = 0;
    bool is_decoded = sodium_base642bin(raw, sizeof raw, base64, strlen(base64), nullptr, &size,
                                        nullptr, sodium_base64_VARIANT_ORIGINAL) == 0;
    if (is_decoded && size == SECRET_KEY_FILE_SIZE)
        return FAIL(error, ERROR_MALFORMED,
                    "this is a secret key: use the line from its .pub file");
    if (!is_decoded || size != ALGORITHM_SIZE + sizeof *key ||
        memcmp(raw, "Ed", ALGORITHM_SIZE) != 0)
        return FAIL(error, ERROR_MALFORMED,
                    "not a minisign public key, which is 56 characters that start with RW");
    memcpy(key, raw + ALGORITHM_SIZE, sizeof *key);
    return true;
}

const char *key_format_id(const uint8_t id[KEY_ID_SIZE], char text[KEY_ID_TEXT_SIZE])
{
    text_format(text, KEY_ID_TEXT_SIZE, "%016" PRIX64, load_u64(id));
    return text;
}
