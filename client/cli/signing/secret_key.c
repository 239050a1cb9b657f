#include "cli/signing/secret_key.h"

#include "base/text.h"
#include "cli/signing/password.h"

/* The scrypt parameters that minisign uses: 1 GiB of memory and a few seconds. */
constexpr uint64_t SCRYPT_OPERATIONS = crypto_pwhash_scryptsalsa208sha256_OPSLIMIT_SENSITIVE;
constexpr uint64_t SCRYPT_MEMORY = crypto_pwhash_scryptsalsa208sha256_MEMLIMIT_SENSITIVE;

struct secret_part {
    struct secret_key key;
    uint8_t checksum[crypto_generichash_BYTES]; /* minisign leaves it zero without a password */
};

struct stored_key {
    char algorithm[2], kdf[2], checksum_algorithm[2];
    uint8_t salt[crypto_pwhash_scryptsalsa208sha256_SALTBYTES];
    uint8_t operations[8], memory[8];
    struct secret_part secret;
};

static_assert(sizeof(struct stored_key) == SECRET_KEY_FILE_SIZE, "the file has no padding");

static bool init_sodium(struct error *error)
{
    return sodium_init() >= 0 || FAIL(error, ERROR_SYSTEM, "libsodium cannot start");
}

static void compute_checksum(const struct stored_key *stored,
                             uint8_t checksum[crypto_generichash_BYTES])
{
    crypto_generichash_state state;
    crypto_generichash_init(&state, nullptr, 0, crypto_generichash_BYTES);
    crypto_generichash_update(&state, (const uint8_t *)stored->algorithm, sizeof stored->algorithm);
    crypto_generichash_update(&state, (const uint8_t *)&stored->secret.key,
                              sizeof stored->secret.key);
    crypto_generichash_final(&state, checksum, crypto_generichash_BYTES);
}

/* Encrypts or decrypts stored->secret, by XOR with the scrypt output. */
static bool apply_key_stream(struct stored_key *stored, const char *password, struct error *error)
{
    uint8_t stream[sizeof stored->secret];
    if (crypto_pwhash_scryptsalsa208sha256(stream, sizeof stream, password, strlen(password),
                                           stored->salt, load_u64(stored->operations),
                                           (size_t)load_u64(stored->memory)))
        return FAIL_ERRNO(error, "cannot derive a key from the password, which takes 1 GiB");
    for (size_t i = 0; i < sizeof stream; i++)
        ((uint8_t *)&stored->secret)[i] ^= stream[i];
    sodium_memzero(stream, sizeof stream);
    return true;
}

bool secret_key_generate(struct secret_key *key, struct public_key *public_key, struct error *error)
{
    if (!init_sodium(error))
        return false;
    randombytes_buf(key->id, sizeof key->id);
    memcpy(public_key->id, key->id, sizeof key->id);
    crypto_sign_keypair(public_key->bytes, key->bytes);
    return true;
}

bool secret_key_encode(const struct secret_key *key, const char *password,
                       char line[SECRET_KEY_LINE_SIZE], struct error *error)
{
    struct stored_key stored = {
        .algorithm = {'E', 'd'}, .checksum_algorithm = {'B', '2'}, .secret.key = *key};
    compute_checksum(&stored, stored.secret.checksum);
    if (password) {
        memcpy(stored.kdf, "Sc", sizeof stored.kdf);
        randombytes_buf(stored.salt, sizeof stored.salt);
        store_u64(stored.operations, SCRYPT_OPERATIONS);
        store_u64(stored.memory, SCRYPT_MEMORY);
    }
    bool ok = !password || apply_key_stream(&stored, password, error);
    if (ok)
        sodium_bin2base64(line, SECRET_KEY_LINE_SIZE, (const uint8_t *)&stored, sizeof stored,
                          sodium_base64_VARIANT_ORIGINAL);
    sodium_memzero(&stored, sizeof stored);
    return ok;
}

/* Verifies the checksum, and that the stored public key matches the seed: signing one message with
 * two different public keys reveals the secret key. */
static bool is_key_valid(const struct stored_key *stored)
{
    const struct secret_part *secret = &stored->secret;
    uint8_t checksum[sizeof secret->checksum];
    compute_checksum(stored, checksum);
    uint8_t public_key[PUBLIC_KEY_SIZE];
    uint8_t derived[sizeof secret->key.bytes];
    crypto_sign_seed_keypair(public_key, derived, secret->key.bytes);
    bool is_pair_consistent = sodium_memcmp(derived, secret->key.bytes, sizeof derived) == 0;
    sodium_memzero(derived, sizeof derived);
    return is_pair_consistent && (sodium_is_zero(secret->checksum, sizeof checksum) ||
                                  sodium_memcmp(checksum, secret->checksum, sizeof checksum) == 0);
}

static bool fail_wrong_password(const char *path, const char *password, struct error *error)
{
    if (!*password)
        return FAIL(error, ERROR_DENIED,
                    "%s needs its password: type it at a terminal, or give --password-file", path);
    return FAIL(error, ERROR_DENIED, "wrong password for %s%s", path,
                password_has_outer_space(password)
                    ? ": the one given starts or ends with a space, which counts as part of it"
                    : "");
}

static bool decrypt_key(struct stored_key *stored, const char *path, const char *password_path,
                        struct error *error)
{
    if (sodium_is_zero((const uint8_t *)stored->kdf, sizeof stored->kdf))
        return is_key_valid(stored) ||
               FAIL(error, ERROR_MALFORMED, "the key in %s is damaged", path);
    if (memcmp(stored->kdf, "Sc", sizeof stored->kdf) != 0 ||
        load_u64(stored->operations) > SCRYPT_OPERATIONS ||
        load_u64(stored->memory) > SCRYPT_MEMORY)
        return FAIL(error, ERROR_UNSUPPORTED,
                    "the key in %s is damaged, or protected in a way that minisign does not use",
                    path);
    char prompt[ERROR_MESSAGE_SIZE];
    text_format(prompt, sizeof prompt, "Password for %s: ", path);
    text_make_printable(prompt);
    char password[PASSWORD_SIZE];
    bool ok = password_read(password_path, prompt, password, error) &&
              apply_key_stream(stored, password, error) &&
              (is_key_valid(stored) || fail_wrong_password(path, password, error));
    sodium_memzero(password, sizeof password);
    return ok;
}

bool secret_key_load(const char *path, const char *password_path, struct secret_key *key,
                     struct error *error)
{
    struct stored_key stored;
    bool ok = init_sodium(error) && key_file_read_secret(path, (uint8_t *)&stored, error) &&
              decrypt_key(&stored, path, password_path, error);
    if (ok)
        *key = stored.secret.key;
    sodium_memzero(&stored, sizeof stored);
    return ok;
}
