#include "unit.h"

#include <sodium.h>

#include "format/bundle/bundle.h"
#include "format/bundle/manifest.h"

struct sample {
    Patchd__Manifest manifest;
    Patchd__Patch patch;
    Patchd__BaseApk apk;
    Patchd__BaseApk *apks[1];
    Patchd__Output outputs[2];
    Patchd__Output *output_pointers[2];
};

static void init_sample(struct sample *sample)
{
    *sample = (struct sample){
        PATCHD__MANIFEST__INIT,
        PATCHD__PATCH__INIT,
        PATCHD__BASE_APK__INIT,
        {&sample->apk},
        {PATCHD__OUTPUT__INIT, PATCHD__OUTPUT__INIT},
        {&sample->outputs[0], &sample->outputs[1]},
    };
    sample->manifest.body_case = PATCHD__MANIFEST__BODY_PATCH;
    sample->manifest.patch = &sample->patch;
    sample->patch.package = "com.example.mail";
    sample->patch.number = 7;
    sample->patch.apks = sample->apks;
    sample->patch.n_apks = 1;
    sample->patch.outputs = sample->output_pointers;
    sample->patch.n_outputs = 2;
    sample->apk.identity = span_to_field(SPAN_OF("0123456789abcdef"));
    sample->outputs[0].path = "dex/classes.dex";
    sample->outputs[1].path = "dex/classes.dex2";
}

static bool is_bundle_accepted(struct span file, const struct public_key *key)
{
    struct error error;
    struct bundle bundle;
    bool ok = bundle_open(file, &bundle, &error) &&
              memcmp(bundle.key_id, key->id, KEY_ID_SIZE) == 0 &&
              bundle_verify(&bundle, key, &error) && bundle_parse(&bundle, &error) &&
              bundle_check_payload(&bundle, file, &error);
    bundle_close(&bundle);
    return ok;
}

TEST(any_changed_or_missing_byte_is_detected)
{
    assert_true(sodium_init() >= 0);
    struct public_key key = {.id = {1, 2, 3}};
    uint8_t secret[crypto_sign_SECRETKEYBYTES];
    crypto_sign_seed_keypair(key.bytes, secret, (const uint8_t[crypto_sign_SEEDBYTES]){9});
    static const uint8_t payload[CHUNK_SIZE + 10];
    struct buffer hashes = {};
    chunk_append_hashes(&hashes, (struct span){payload, sizeof payload});
    struct sample sample;
    init_sample(&sample);
    sample.patch.payload_size = sizeof payload;
    sample.patch.chunk_hashes = span_to_field(buffer_span(&hashes));

    struct error error;
    struct buffer file = {};
    struct bundle bundle;
    uint8_t signature[SIGNATURE_SIZE];
    bundle_append_head(&file, &sample.manifest);
    size_t head_size = file.size;
    buffer_append(&file, payload, sizeof payload);
    assert_ok(bundle_open(buffer_span(&file), &bundle, &error));
    assert_false(bundle_is_signed(&bundle));
    crypto_sign_detached(signature, nullptr, bundle.digest, sizeof bundle.digest, secret);
    bundle_set_signature(file.data, key.id, signature);
    assert_true(is_bundle_accepted(buffer_span(&file), &key));

    for (size_t offset = 0; offset < file.size;
         offset += offset < head_size ? 1 : CHUNK_SIZE / 16) {
        assert_false(is_bundle_accepted((struct span){file.data, offset}, &key));
        file.data[offset] ^= 0x10;
        assert_false(is_bundle_accepted(buffer_span(&file), &key));
        file.data[offset] ^= 0x10;
    }
    buffer_free(&file);
    buffer_free(&hashes);
}

TEST(invalid_manifests_are_refused)
{
    struct error error;
    struct sample sample;
#define ASSERT_REFUSED(change, code, expected_message)                                             \
    init_sample(&sample);                                                                          \
    (change);                                                                                      \
    assert_error(manifest_check(&sample.manifest, &error), code, expected_message)

    init_sample(&sample);
    assert_ok(manifest_check(&sample.manifest, &error));
    ASSERT_REFUSED(sample.patch.package = "../x", ERROR_MALFORMED, "not a package name");
    ASSERT_REFUSED(sample.patch.number = 0, ERROR_LIMIT, "number");
    ASSERT_REFUSED(sample.patch.n_apks = 0, ERROR_MALFORMED, "base APK");
    ASSERT_REFUSED(sample.apk.identity.len = 3, ERROR_MALFORMED, "not valid");
    ASSERT_REFUSED(sample.patch.payload_size = 1, ERROR_MALFORMED, "do not cover");
    ASSERT_REFUSED(sample.patch.payload_size = UINT64_C(1) << 31, ERROR_LIMIT, "limit");
    ASSERT_REFUSED(sample.patch.payload_size = UINT64_C(1) << 32, ERROR_LIMIT, "limit");
    ASSERT_REFUSED(sample.patch.payload_size = UINT64_MAX, ERROR_LIMIT, "limit");
    ASSERT_REFUSED(sample.patch.rollout_percent = 101, ERROR_MALFORMED, "101%");
    ASSERT_REFUSED(sample.patch.loader = (Patchd__Loader)9, ERROR_UNSUPPORTED, "loader");
    ASSERT_REFUSED(sample.outputs[1].role = (Patchd__Role)99, ERROR_UNSUPPORTED, "kind of file");
    ASSERT_REFUSED(sample.outputs[1].split = "extra", ERROR_MALFORMED, "split 'extra'");
    ASSERT_REFUSED(sample.outputs[1].path = "dex/classes.dex", ERROR_MALFORMED, "twice");
    ASSERT_REFUSED(sample.outputs[1].path = "dex", ERROR_MALFORMED, "twice");
    ASSERT_REFUSED(sample.manifest.body_case = PATCHD__MANIFEST__BODY__NOT_SET, ERROR_UNSUPPORTED,
                   "neither");
}

RUN_TESTS(cmocka_unit_test(any_changed_or_missing_byte_is_detected),
          cmocka_unit_test(invalid_manifests_are_refused))
